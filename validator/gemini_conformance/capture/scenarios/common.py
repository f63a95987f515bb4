"""Constants and step builders that several scenario modules use."""

import json
from base64 import b64decode

from gemini_conformance.capture import script
from gemini_conformance.capture.sandbox import NODE_SCRIPTS
from gemini_conformance.capture.scenarios.calls import complete_task, invoke_agent, read_file, request_tools
from gemini_conformance.capture.script import AwaitFile, Choose, MockReply, Press, Step, Submit
from gemini_conformance.util.jsonio import JsonObject

YOLO = ("--yolo",)
RESUME = ("--resume", "latest")
JOURNAL_GLOB = "home/.gemini/tmp/*/chats/*.jsonl"
MCP_SERVER = str(NODE_SCRIPTS / "mcp-server.mjs")
MCP_SETTINGS = {"mcpServers.demo": {"command": "node", "args": [MCP_SERVER]}}
SKILL_FILES = {
    ".gemini/skills/review/SKILL.md": "---\nname: review\ndescription: Reviews a file.\n---\nCheck it twice.\n"
}
PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
PNG = b64decode(PNG_BASE64)

READ_REPLY = request_tools(read_file("r1", "a.txt"), thought="**Look** Read the file first.")
SUBAGENT_REPLIES = [
    request_tools(invoke_agent("s1", "Read a.txt")),
    READ_REPLY,
    request_tools(complete_task("s2", "Alpha.")),
    MockReply("AGENT-DONE"),
]
FIRST_QUESTION = Submit("first question", [MockReply("ANSWER-ONE")])
SECOND_QUESTION = Submit("second question", [MockReply("ANSWER-TWO")])


def rewind_to(prompt: str) -> list[Step]:
    """Return the steps that rewind to `prompt` with the dialog's first option, which also reverts any edits."""
    return [
        Submit("/rewind", until="Stay at current position"),
        Choose(prompt),
        Press(script.ENTER, until="Do nothing"),
        Press(script.ENTER, until=rf"\A(?!.*Do nothing).*[>*] {prompt}"),
        AwaitFile(JOURNAL_GLOB, "rewindTo"),
        Press(script.CLEAR_INPUT, until="Type your message"),
    ]


def run_shell_mode(command: str, expected_output: str) -> list[Step]:
    """Return the steps that run `!command`, and wait until `expected_output` is recorded."""
    return [
        Press("!", until="Type your shell command"),
        Submit(command, until="Type your shell command"),
        AwaitFile(JOURNAL_GLOB, f"This produced the following result.*{expected_output}"),
        Press(script.ESCAPE, until="Type your message"),
    ]


def make_hook(response: JsonObject, unless: str = "^never$") -> list[JsonObject]:
    """Return the settings of a hook that prints `response`, unless its input matches the pattern `unless`."""
    command = f"grep '{unless}' >/dev/null || echo '{json.dumps(response)}'"
    return [{"hooks": [{"type": "command", "command": command}]}]


def make_context_output(context: str) -> JsonObject:
    return {"hookSpecificOutput": {"additionalContext": context}}
