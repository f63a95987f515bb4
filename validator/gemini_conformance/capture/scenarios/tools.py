"""Scenarios for tool calls: their outcomes, and approval dialogs."""

from gemini_conformance.capture import script
from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import edit_file, read_file, request_tools, run_shell, write_file
from gemini_conformance.capture.script import Acp, AwaitFile, Call, Choose, Headless, MockReply, Press, Scenario, Submit

_RESUME_SAME_MINUTE = Headless("Again", [MockReply("Again done.")], options=common.RESUME, same_minute=True)
_READS_WITH_ONE_ID = [request_tools(read_file("same", path)) for path in ("a.txt", "b.txt")]
_READ_A, _READ_B = read_file(None, "a.txt"), read_file(None, "b.txt")
_READS_WITHOUT_IDS = [request_tools(_READ_A, _READ_B), request_tools(_READ_A)]
_WAIT_FOR_PARENT = "touch started; while kill -0 $PPID; do sleep 1; done"  # It cannot outlive the CLI.
_WAIT_FOR_GO = "until [ -e go ]; do sleep 0.1; done; echo served; touch ended"
_DENY_TOUCH = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 900\n'
_IMAGE = {"type": "image", "mimeType": "image/png", "data": common.PNG_BASE64}
_MCP_RESULT = {"content": [{"type": "text", "text": "A dot."}, _IMAGE]}
_MCP_ERROR = {"isError": True, "content": [{"type": "text", "text": "No such page."}]}

_COMMIT = "git commit --allow-empty"
_COMMIT_FORMS = (
    f"env X=1 {_COMMIT} -m one",
    f"bash -c '{_COMMIT} -m two'",
    f'{_COMMIT} -m "Explain --amend"',
    f"{_COMMIT} -m four && {_COMMIT} --amend -m five",
    f"{_COMMIT} -F - <<'EOF'\nsix\n\nNever git commit --amend.\nEOF",
    f"{_COMMIT} -m seven; exit 1",
    f"git checkout -q --detach && {_COMMIT} -m eight",
    f"{_COMMIT} -q -m nine",
)
_COLOUR_OPTIONS = [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}]
_COLOUR_QUESTION = {"question": "Which colour?", "header": "Colour", "type": "choice", "options": _COLOUR_OPTIONS}
_EDITOR_SCRIPT = '#!/bin/sh\nfor proposed; do :; done\necho mine > "$proposed"\n'
_PROPOSE_EDIT = Submit("fix it", [request_tools(edit_file("d1", "a.txt", "alpha", "omega"))], until="Allow once")


def _write_todos(call_id: str, *statuses: str) -> Call:
    todos = [{"description": f"Step {index}", "status": status} for index, status in enumerate(statuses, 1)]
    return Call(call_id, "write_todos", {"todos": todos})


_TAIL_CALL = {"name": "write_file", "args": {"file_path": "tail.txt", "content": "tail"}}
_TAIL_CALL_OUTPUT = {"hookSpecificOutput": {"tailToolCallRequest": _TAIL_CALL}}

SCENARIOS = [
    Scenario(
        "tools/cancel",
        "Interactive: Esc at an approval; an approved write; Esc in a running command; Esc mid-stream; HTTP 400; "
        "a last good turn.",
    ).add_interactive(
        Submit("deny this", [request_tools(run_shell("n1", "touch x"), text="I will run it.")], until="Allow once"),
        Press(script.ESCAPE, until="deny this.*Request cancelled"),
        Submit("approve this", [request_tools(write_file("n2", "w.txt", "w\n"))], until="Allow once"),
        Press(script.ENTER, until="WROTE-IT", replies=[MockReply("WROTE-IT")]),
        Submit("interrupt tool", [request_tools(run_shell("n3", _WAIT_FOR_PARENT))], until="Allow once"),
        Press(script.ENTER, until=r"\A(?!.*Allow once)"),
        AwaitFile("project/started"),
        Press(script.ESCAPE, until="interrupt tool.*Request cancelled"),
        AwaitFile(common.JOURNAL_GLOB, r'"content":\[\{"functionResponse":\{"id":"\w*n3"'),
        Submit("interrupt stream", [MockReply("HALF-WAY", ["**Slow** This takes a while."], stalls=True)]),
        Press(script.ESCAPE, until="interrupt stream.*Request cancelled"),
        Submit("api error", [MockReply(status=400)], until="mock error 400"),
        Submit("last question", [MockReply("ANSWER-LAST")]),
    ),
    Scenario(
        "tools/edit-and-commit",
        "Headless in a git repository: write_file, replace, read_file, a commit, and a last text.",
        git=True,
    ).add_headless(
        "Create hello.py, fix it and commit",
        request_tools(write_file("c1", "hello.py", 'print("helo")\n'), thought="**Plan** Write the file first."),
        request_tools(edit_file("c2", "hello.py", "helo", "hello"), text="Fixing the typo."),
        request_tools(read_file("c3", "hello.py")),
        request_tools(run_shell("c4", 'git add hello.py && git commit -m "Add hello"')),
        MockReply("Committed."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/errors",
        "Headless: a missing file, an unknown tool, bad arguments, a command that exits 3, a replace with no match.",
    ).add_headless(
        "Fail",
        request_tools(read_file("e1", "nope.txt")),
        request_tools(Call("e2", "no_such_tool", {"x": 1})),
        request_tools(Call("e3", "read_file", {})),
        request_tools(run_shell("e4", "echo oops >&2; exit 3")),
        request_tools(edit_file("e5", "a.txt", "zzz", "y")),
        MockReply("All failed."),
        options=common.YOLO,
    ),
    Scenario("tools/killed", "Headless: a command kills the CLI, so its call never ends.").add_headless(
        "Crash", request_tools(run_shell("k1", "kill -9 $PPID"), text="Stopping."), may_fail=True, options=common.YOLO
    ),
    Scenario(
        "tools/long-output",
        "Headless: a command prints 109 KB, then read_file reads a file of 3000 lines.",
        files={"long.txt": "".join(f"line {index}\n" for index in range(3000))},
    ).add_headless(
        "Big",
        request_tools(run_shell("h1", "seq 1 20000")),
        request_tools(read_file("h2", "long.txt")),
        MockReply("Big indeed."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/mcp",
        "Headless: an MCP tool returns text with an image, and then an error.",
        settings=common.MCP_SETTINGS,
    ).add_headless(
        "Ask the server",
        request_tools(Call("m1", "mcp_demo_echo", {"result": _MCP_RESULT})),
        request_tools(Call("m2", "mcp_demo_echo", {"result": _MCP_ERROR})),
        MockReply("One worked."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/overwrite-and-amend",
        "Headless in a git repository: a commit, write_file over an existing file, and an amended commit.",
        git=True,
    ).add_headless(
        "Commit, then think better of it",
        request_tools(run_shell("o1", 'git add a.txt && git commit -m "Add a"')),
        request_tools(write_file("o2", "a.txt", "omega\n")),
        request_tools(run_shell("o3", 'git commit -a --amend -m "Add a better a"')),
        MockReply("Amended."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/parallel", "Headless: three calls in one response, of which only the first has a thoughtSignature."
    ).add_headless(
        "Read both",
        request_tools(
            read_file("p1", "a.txt"),
            read_file("p2", "b.txt"),
            Call("p3", "list_directory", {"dir_path": "."}),
            text="Reading.",
            thought="**Plan** All at once.",
        ),
        MockReply("Done."),
    ),
    Scenario(
        "tools/policy-denial",
        "Headless: a policy file denies a command.",
        files={"../home/.gemini/policies/deny.toml": _DENY_TOUCH},
    ).add_headless(
        "Touch x", request_tools(run_shell("d1", "touch x")), MockReply("Not allowed."), options=common.YOLO
    ),
    Scenario(
        "tools/reused-call-id",
        "Headless: the model uses one call ID in two turns; then a resume in the same minute.",
        [Headless("Read", [*_READS_WITH_ONE_ID, MockReply("Done.")]), _RESUME_SAME_MINUTE],
    ),
    Scenario("tools/search", "Headless: glob, then grep_search, whose display is a structure.").add_headless(
        "Find alpha",
        request_tools(Call("g1", "glob", {"pattern": "a.*"})),
        request_tools(Call("g2", "grep_search", {"pattern": "alpha"})),
        MockReply("It is in a.txt."),
    ),
    Scenario("tools/thought-and-call", "Headless: a response of only a thought and a call, then text.").add_headless(
        "Read a.txt", common.READ_REPLY, MockReply("It says alpha.")
    ),
    Scenario(
        "tools/writer-made-ids",
        "Headless: calls with no ID, two in parallel and then one; then a resume in the same minute.",
        [Headless("Read", [*_READS_WITHOUT_IDS, MockReply("Done.")]), _RESUME_SAME_MINUTE],
    ),
    Scenario(
        "tools/background-shell",
        "Headless: a command is started in the background, and ends while the next one waits for it.",
    ).add_headless(
        "Start the server",
        request_tools(Call("b1", "run_shell_command", {"command": _WAIT_FOR_GO, "is_background": True})),
        request_tools(run_shell("b2", "touch go; until [ -e ended ]; do sleep 0.1; done")),
        MockReply("It has ended."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/commit-forms",
        "Headless: git commit behind env and bash -c, with an amend in the same call, with a here-document, before a "
        "failure, on a detached HEAD, and quietly.",
        git=True,
    ).add_headless(
        "Commit in every way",
        *(request_tools(run_shell(f"c{index}", command)) for index, command in enumerate(_COMMIT_FORMS, 1)),
        MockReply("Done."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/commit-by-script",
        "Headless: a script makes a commit, so the command does not show who printed git's summary.",
        files={"../bin/release": "#!/bin/sh\ngit add a.txt && git commit -m Release\n"},
        git=True,
    ).add_headless("Release", request_tools(run_shell("c1", "release")), MockReply("Released."), options=common.YOLO),
    Scenario(
        "tools/cut-by-tools",
        "Headless: grep_search meets its limit and a long line, and then a file that quotes its marker is read.",
        files={
            "hay.txt": "hay\n" * 5,
            "wide.txt": f"needle {'x' * 2100}\n",
            "quote.txt": "Found 2 matches (results limited to 2 matches for performance):\n",
        },
    ).add_headless(
        "Search",
        request_tools(Call("g1", "grep_search", {"pattern": "hay", "total_max_matches": 2})),
        request_tools(Call("g2", "grep_search", {"pattern": "needle"})),
        request_tools(read_file("g3", "quote.txt")),
        MockReply("Two were cut."),
    ),
    Scenario(
        "tools/acp-unknown-tool",
        "Over the Agent Client Protocol: one response calls a tool that does not exist, and read_file.",
        [Acp("Go", [request_tools(Call("n1", "no_such_tool", {}), read_file("r1", "a.txt")), MockReply("Done.")])],
    ),
    Scenario(
        "tools/crlf-edit",
        "Headless: replace edits a file with CRLF line endings, and write_file overwrites it.",
        files={"dos.txt": "one\r\ntwo\r\n"},
    ).add_headless(
        "Edit it",
        request_tools(edit_file("e1", "dos.txt", "two", "three")),
        request_tools(write_file("w1", "dos.txt", "four\nfive\n")),
        request_tools(read_file("r1", "dos.txt")),
        MockReply("Edited."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/hook-blocks-result",
        "Headless: an AfterTool hook denies the result of write_file, and a read shows that the file was written.",
        settings={"hooks.AfterTool": common.make_hook({"decision": "deny", "reason": "Hidden."}, unless="read_file")},
    ).add_headless(
        "Write it",
        request_tools(write_file("w1", "x.txt", "x\n")),
        request_tools(read_file("r1", "x.txt")),
        MockReply("It was written."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/hook-tail-call",
        "Headless: after a read, an AfterTool hook requests a tail call that writes a file.",
        settings={"hooks.AfterTool": common.make_hook(_TAIL_CALL_OUTPUT, unless="write_file")},
    ).add_headless("Read it", common.READ_REPLY, MockReply("Done."), options=common.YOLO),
    Scenario(
        "tools/hooked",
        "Headless: a BeforeTool hook blocks a write, and an AfterTool hook adds context to a read.",
        settings={
            "hooks.BeforeTool": common.make_hook({"decision": "deny", "reason": "No writes."}, unless="read_file"),
            "hooks.AfterTool": common.make_hook(common.make_context_output("from after"), unless="write_file"),
        },
    ).add_headless(
        "Try both",
        request_tools(write_file("h1", "x.txt", "x\n")),
        common.READ_REPLY,
        MockReply("One was blocked."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/skill-by-model", "Headless: the model itself activates a skill.", files=common.SKILL_FILES
    ).add_headless(
        "Review",
        request_tools(Call("k1", "activate_skill", {"name": "review"})),
        MockReply("Twice."),
        options=common.YOLO,
    ),
    Scenario("tools/todos", "Headless: write_todos starts a list, and ends it.").add_headless(
        "Plan it",
        request_tools(_write_todos("t1", "in_progress", "pending")),
        request_tools(_write_todos("t2", "completed", "cancelled")),
        MockReply("All done."),
        options=common.YOLO,
    ),
    Scenario(
        "tools/web",
        "Headless: google_web_search and web_fetch, both of which ask the model, in calls that are never recorded.",
    ).add_headless(
        "Look it up",
        request_tools(Call("w1", "google_web_search", {"query": "alpha"})),
        request_tools(Call("w2", "web_fetch", {"prompt": "Sum up https://docs.example/alpha"})),
        MockReply("It says alpha."),
        options=common.YOLO,
    ),
    Scenario("tools/ask-user", "Interactive: ask_user offers two choices, and the first is taken.").add_interactive(
        Submit("ask me", [request_tools(Call("q1", "ask_user", {"questions": [_COLOUR_QUESTION]}))], until="Blue"),
        Press(script.ENTER, until="RED-IT-IS", replies=[MockReply("RED-IT-IS")]),
    ),
    Scenario(
        "tools/modified-edit",
        "Interactive: a proposed edit is changed in an external editor, and then allowed.",
        files={"../bin/code": _EDITOR_SCRIPT},
        settings={"general.preferredEditor": "vscode"},
    ).add_interactive(
        _PROPOSE_EDIT,
        Choose("3. Modify with external editor"),
        Press(script.ENTER, until=r"\+ mine.*Allow once"),
        Choose("1. Allow once"),
        Press(script.ENTER, until="AS-YOU-LIKE", replies=[MockReply("AS-YOU-LIKE")]),
    ),
    Scenario(
        "tools/plan-mode",
        "Interactive, in plan mode: a plan is written and approved; then /plan, and Shift+Tab to leave it by hand.",
        export_all_files=True,
    ).add_interactive(
        Submit(
            "plan it",
            [
                request_tools(write_file("p1", "plan.md", "# Plan\n\nRead a.txt.\n")),
                request_tools(Call("p2", "exit_plan_mode", {"plan_filename": "plan.md"})),
            ],
            until="Yes, manually accept edits",
        ),
        Press(script.ENTER, until="PLAN-APPROVED", replies=[MockReply("PLAN-APPROVED")]),
        Submit("/plan", until="Switched to Plan Mode"),
        Press(script.SHIFT_TAB, until="Type your message"),
        AwaitFile(common.JOURNAL_GLOB, "manually exited Plan Mode"),
        common.SECOND_QUESTION,
        options=["--approval-mode", "plan", "--session-id", "22222222-3333-4444-8555-666666666666"],
    ),
    Scenario(
        "tools/refused-edit", "Interactive: one turn, a proposed edit that is refused, and another turn."
    ).add_interactive(
        common.FIRST_QUESTION, _PROPOSE_EDIT, Press(script.ESCAPE, until="Request cancelled"), common.SECOND_QUESTION
    ),
]
