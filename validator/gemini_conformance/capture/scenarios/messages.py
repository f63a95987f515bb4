"""Scenarios for prompts, replies, media, session identity and CLI-generated messages."""

import json

from gemini_conformance.capture import script
from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import read_file, request_tools, run_shell, write_file
from gemini_conformance.capture.script import Acp, AwaitFile, Headless, MockReply, Scenario, Submit, Touch

_UNICODE_TEXT = "é 😀 lone:\ud83d ls:\u2028 ps:\u2029 nel:\x85 nul:\0 end"
_OPEN_FILE = {"path": "/work/a.txt", "timestamp": 1, "isActive": True, "selectedText": "alpha"}
_IDE_ENVIRONMENT = {
    "TERM_PROGRAM": "Zed",
    "GEMINI_CLI_IDE_WORKSPACE_PATH": ".",
    "GEMINI_CLI_IDE_SERVER_STDIO_COMMAND": "node",
    "GEMINI_CLI_IDE_SERVER_STDIO_ARGS": json.dumps(
        [common.MCP_SERVER, json.dumps({"workspaceState": {"openFiles": [_OPEN_FILE]}})]
    ),
}
_RETRY_HOOK_SETTINGS = {
    "hooks.AfterAgent": common.make_hook({"decision": "deny", "reason": "Say more."}, unless="better")
}
_BUFFER_RESOURCE = {"type": "resource", "resource": {"uri": "buffer://1", "text": "An unsaved line."}}
_WAIT_FOR_GO = "touch started; until [ -e go ]; do sleep 0.1; done"

SCENARIOS = [
    Scenario(
        "basics/plain",
        "Headless: one answer, streamed as two thoughts and two pieces of text, with all six token counts.",
    ).add_headless("Say hello", MockReply("Hello there.", ["**Greeting** Thinking it over.", "**Tone** Be brief."])),
    Scenario("basics/router", "Headless with no model named, so that the router picks one.").add_headless(
        "Say hello", MockReply("Hello there."), model=None
    ),
    Scenario("identity/chosen-id", "Headless with --session-id; every chunk carries the token report.").add_headless(
        "Say hello",
        MockReply("Hello there.", usage_on="every"),
        options=["--session-id", "11111111-2222-4333-8444-555555555555"],
    ),
    Scenario("identity/clear", "Interactive: one turn, /clear, one turn.").add_interactive(
        common.FIRST_QUESTION, Submit("/clear", until=r"\A(?!.*ANSWER-ONE).*Type your"), common.SECOND_QUESTION
    ),
    Scenario(
        "metadata/summary",
        "A headless turn with a call, then --list-sessions, which generates the summary.",
        [
            Headless("Read a.txt", [common.READ_REPLY, MockReply("It says alpha.")]),
            Headless(None, options=["--list-sessions"]),
        ],
    ),
    Scenario(
        "messages/dir-add-and-shell",
        "Interactive: one turn, /dir add, one turn, and a !command.",
        files={"../other/c.txt": "gamma\n"},
    ).add_interactive(
        common.FIRST_QUESTION,
        Submit("/dir add ../other/", until="Successfully added directories"),
        common.SECOND_QUESTION,
        *common.run_shell_mode("cat a.txt", "alpha"),
    ),
    Scenario(
        "messages/hook-after-address",
        "Headless: an AfterAgent hook refuses the first answer to a prompt that contains an email address.",
        settings={"hooks.AfterAgent": common.make_hook({"decision": "deny", "reason": "Try harder"}, unless="Two")},
    ).add_headless("Mail bob@example.com", MockReply("One."), MockReply("Two.")),
    Scenario(
        "messages/hook-context",
        "Headless, with SessionStart and BeforeAgent hooks that add context, and a GEMINI.md.",
        files={"GEMINI.md": "Be brief.\n"},
        settings={
            "hooks.SessionStart": common.make_hook(common.make_context_output("from start")),
            "hooks.BeforeAgent": common.make_hook(common.make_context_output("from before")),
        },
    ).add_headless("Hi", MockReply("Hello.")),
    Scenario(
        "messages/same-prompt-twice",
        "Headless: a prompt and its reply, then a resume with the same prompt and the same reply.",
        [
            Headless("Go on", [MockReply("Going on.")]),
            Headless("Go on", [MockReply("Going on.")], options=common.RESUME),
        ],
    ),
    Scenario(
        "messages/thought-only",
        "Headless: a response that holds only a thought. A good answer waits, in case of a retry.",
    ).add_headless("Try", MockReply(thoughts=["**Stuck** Nothing to say."]), MockReply("Good answer.", spare=True)),
    Scenario(
        "messages/unicode",
        "Headless: Unicode line breaks, NUL and a lone surrogate in text, a thought and arguments; bad UTF-8.",
        files={"bad.txt": b"good, then \xff\xfe bad, then good again\n"},
    ).add_headless(
        "héllo 日本語 😀 \u2028 sep",
        request_tools(write_file("u1", "ü.txt", "x\ud83d"), thought=f"**Ünï** low:\udc00 {_UNICODE_TEXT}"),
        request_tools(read_file("u2", "bad.txt")),
        MockReply(_UNICODE_TEXT),
        options=common.YOLO,
    ),
    Scenario(
        "media/nested", "Headless with a Gemini 3 model: read_file on a PNG.", files={"dot.png": common.PNG}
    ).add_headless(
        "Look", request_tools(read_file("i1", "dot.png")), MockReply("A dot."), model="gemini-3-flash-preview"
    ),
    Scenario(
        "media/pdf", "Headless: read_file on a PDF.", files={"paper.pdf": b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n%%EOF\n"}
    ).add_headless("Read the paper", request_tools(read_file("i1", "paper.pdf")), MockReply("It is empty.")),
    Scenario(
        "media/siblings-and-audio",
        "Headless: @dot.png and @a.txt in the prompt, then read_file on the PNG and on an MP3.",
        files={"dot.png": common.PNG, "s.mp3": b"ID3\x03" + bytes(20)},
    ).add_headless(
        "Describe @dot.png and @a.txt",
        request_tools(read_file("i1", "dot.png")),
        request_tools(read_file("i2", "s.mp3")),
        MockReply("A dot."),
    ),
    Scenario(
        "messages/after-agent-hook",
        "Headless: an AfterAgent hook refuses the first answer, and its reason is sent as the next prompt.",
        settings=_RETRY_HOOK_SETTINGS,
    ).add_headless("Answer", MockReply("Too short."), MockReply("A better answer.")),
    Scenario(
        "messages/at-files",
        "Interactive: a prompt that mentions a file, a folder, and a file with a line too long to send.",
        files={"docs/c.txt": "--- End of content ---\n", "wide.txt": "x" * 2100},
        export_all_files=True,
    ).add_interactive(Submit("compare @a.txt with @docs and @wide.txt please", [MockReply("THEY-DIFFER")])),
    Scenario(
        "messages/editor-buffer",
        "Over the Agent Client Protocol: a prompt with the text of an editor's buffer attached.",
        [Acp("Explain", [MockReply("It is unsaved.")], attachments=[_BUFFER_RESOURCE])],
    ),
    Scenario(
        "messages/editor-context",
        "Interactive, beside a mock editor with an open file and a selection: two turns.",
        settings={"ide.enabled": True},
        environment=_IDE_ENVIRONMENT,
    ).add_interactive(Submit("/ide status", until="Connected to"), common.FIRST_QUESTION, common.SECOND_QUESTION),
    Scenario(
        "messages/empty-after-call",
        "Interactive: a call, then a response with nothing in it. A good answer waits, in case the CLI asks again.",
    ).add_interactive(
        Submit("read it", [common.READ_REPLY, MockReply(), MockReply("AT-LAST", spare=True)], until="a.txt"),
        common.SECOND_QUESTION,
    ),
    Scenario(
        "messages/loop-warning",
        "Headless: the model makes the same call five times, and the CLI warns it.",
        settings={"model.disableLoopDetection": False},
    ).add_headless(
        "Read on", *(request_tools(read_file(f"l{index}", "a.txt")) for index in range(1, 6)), MockReply("I will stop.")
    ),
    Scenario(
        "messages/please-continue",
        "Headless: the next-speaker check sends 'Please continue.'; after a resume, a person types the same.",
        [
            Headless("Begin", [MockReply(f"First, {script.CONTINUATION_MARKER}"), MockReply("The rest.")]),
            Headless("Please continue.", [MockReply("That was all.")], options=common.RESUME),
        ],
        settings={"model.skipNextSpeakerCheck": False},
    ),
    Scenario(
        "messages/steering",
        "Interactive, with experimental.modelSteering: a hint is typed while a command runs.",
        settings={"experimental.modelSteering": True},
    ).add_interactive(
        Submit("work on it", [request_tools(run_shell("s1", _WAIT_FOR_GO))], until="until"),
        AwaitFile("project/started"),
        Submit("use b.txt", [MockReply("AS-YOU-SAY", spare=True)], until="Type your message", while_busy=True),
        Touch("project/go"),
        AwaitFile(common.JOURNAL_GLOB, "AS-YOU-SAY"),
        options=common.YOLO,
    ),
    Scenario(
        "messages/after-agent-hook-and-call",
        "Interactive: a call and an answer that an AfterAgent hook refuses, so that its reason follows a response.",
        settings=_RETRY_HOOK_SETTINGS,
    ).add_interactive(Submit("read it", [common.READ_REPLY, MockReply("TOO-SHORT"), MockReply("A better answer.")])),
]
