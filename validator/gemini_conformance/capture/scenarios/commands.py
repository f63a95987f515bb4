"""Scenarios for slash commands and shell mode."""

from gemini_conformance.capture import script
from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import edit_file, request_tools, write_file
from gemini_conformance.capture.script import AwaitFile, Headless, Interactive, MockReply, Press, Scenario, Submit

_GREET_COMMAND = 'prompt = "Greet {{args}}. The file says !{cat a.txt}"\n'

SCENARIOS = [
    Scenario(
        "commands/custom",
        "Headless: a custom command, with an argument and a shell command in its prompt.",
        files={".gemini/commands/greet.toml": _GREET_COMMAND},
    ).add_headless("/greet world", MockReply("Hello, world."), options=common.YOLO),
    Scenario("commands/init", "Interactive: /init, for which the CLI sends a prompt of its own.").add_interactive(
        Submit("/init", [request_tools(write_file("i1", "GEMINI.md", "# Demo\n")), MockReply("WROTE-IT")]),
        options=common.YOLO,
    ),
    Scenario(
        "commands/mcp-prompt",
        "Interactive: a prompt that mentions an MCP server's resource, then the server's own prompt as a command.",
        settings=common.MCP_SETTINGS,
    ).add_interactive(
        common.FIRST_QUESTION,
        Submit("sum up @demo:note://one please", [MockReply("A-NOTE")]),
        Submit("/haiku", [MockReply("A-HAIKU")]),
    ),
    Scenario(
        "commands/shell-mode",
        "Interactive: one turn, a !command with long output, a !git commit, and /chat save.",
        git=True,
        export_all_files=True,
    ).add_interactive(
        common.FIRST_QUESTION,
        *common.run_shell_mode("seq -s , 2500", "truncated"),
        *common.run_shell_mode("git commit --allow-empty -m Mine", "Mine"),
        Submit("/chat save mine", until="checkpoint saved"),
    ),
    Scenario(
        "commands/skill",
        "Interactive: one turn, then /review, for which the CLI itself calls activate_skill.",
        files=common.SKILL_FILES,
    ).add_interactive(common.FIRST_QUESTION, Submit("/review a.txt", [MockReply("REVIEWED")]), options=common.YOLO),
    Scenario(
        "commands/skill-first",
        "Interactive: /review with no argument opens the session; later, a headless resume.",
        [
            Interactive([Submit("/review", [MockReply("REVIEWED")])], options=common.YOLO),
            Headless("Second", [MockReply("Second answer.")], options=common.RESUME),
        ],
        files=common.SKILL_FILES,
    ),
    Scenario(
        "commands/restore",
        "Interactive, with checkpoints: an edit is refused, and /restore has the CLI itself make it.",
        settings={"general.checkpointing.enabled": True},
        git=True,
    ).add_interactive(
        Submit("fix it", [request_tools(edit_file("e1", "a.txt", "alpha", "omega"))], until="Allow once"),
        AwaitFile("home/.gemini/tmp/*/checkpoints/*.json"),
        Press(script.ESCAPE, until="Request cancelled"),
        Press(script.paste_text("/restore 2"), until="a.txt-replace"),
        Press(script.ENTER, until="Restored project"),
        AwaitFile(common.JOURNAL_GLOB, r'"id":"replace-'),
        common.SECOND_QUESTION,
    ),
]
