"""Scenarios that rewrite the history: rewinds, compression, masking and checkpoints, alone and combined."""

from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import edit_file, read_file, request_tools, run_shell, write_file
from gemini_conformance.capture.script import AwaitFile, Headless, Interactive, MockReply, Scenario, Submit

_QUESTION_WITH_CALL = Submit("first question", [common.READ_REPLY, MockReply("ANSWER-ONE")])
_THIRD_QUESTION = Submit("third question", [MockReply("ANSWER-THREE")])
_RESUME_OPTIONS = (*common.YOLO, *common.RESUME)
_SHORT_PADDING = " word" * 60
_LONG_PADDING = " word" * 120


def _make_large_text(index: int) -> str:
    return "".join(f"file {index:02} line {line:03} {'x' * 72}\n" for line in range(400))


def _make_coding_turn(index: int) -> Submit:
    """Return a typical turn that reads, writes, edits, tests and commits."""
    name, call = f"part{index}.py", f"f{index}"
    reads = read_file(f"{call}a", "a.txt"), read_file(f"{call}b", "b.txt")
    replies = [
        request_tools(*reads, thought=f"**Look** Before part {index}."),
        request_tools(write_file(f"{call}c", name, f"print('prat {index}')\n"), text=f"Writing part {index}."),
        request_tools(edit_file(f"{call}d", name, "prat", "part")),
        request_tools(run_shell(f"{call}e", f"grep -c prat {name}")),
        request_tools(run_shell(f"{call}f", f"git add {name} && git commit -m 'Add part {index}'")),
        MockReply(f"PART-{index}-DONE{_SHORT_PADDING}"),
    ]
    return Submit(f"add part {index}", replies)


SCENARIOS = [
    Scenario(
        "history/chat-resume", "Interactive: a turn with a call, /chat save, another turn, /chat resume, another turn."
    ).add_interactive(
        _QUESTION_WITH_CALL,
        Submit("/chat save t1", until="checkpoint saved"),
        common.SECOND_QUESTION,
        Submit("/chat resume t1", until="Type your message"),
        AwaitFile(common.JOURNAL_GLOB, r"(?s)ANSWER-TWO.*ANSWER-ONE"),
        _THIRD_QUESTION,
    ),
    Scenario(
        "history/compress", "Interactive: three turns, the first with a call; /compress; one more turn."
    ).add_interactive(
        Submit("first question", [common.READ_REPLY, MockReply(f"ANSWER-ONE{_LONG_PADDING}")]),
        Submit("second question", [MockReply(f"ANSWER-TWO{_LONG_PADDING}", ["**Again** Say more."])]),
        _THIRD_QUESTION,
        Submit("/compress", until="compressed from"),
        Submit("fourth question", [MockReply("ANSWER-FOUR")]),
    ),
    Scenario(
        "history/compress-mid-turn",
        "Headless: the third call reports 600000 prompt tokens, so that compression runs before its response.",
        files={"c.txt": "gamma " * 300 + "\n"},
    ).add_headless(
        "Work",
        request_tools(read_file("k1", "c.txt")),
        request_tools(read_file("k2", "a.txt")),
        MockReply("", ["**Full** One more."], [read_file("k3", "b.txt")], prompt_tokens=600_000),
        MockReply("After compression."),
    ),
    Scenario(
        "history/masking",
        "Headless, with default thresholds: a command prints 36 KB, then twelve reads of 36 KB each.",
        files={f"f{index}.txt": _make_large_text(index) for index in range(13)},
    ).add_headless(
        "Read all",
        request_tools(run_shell("m0", "cat f0.txt"), thought="**Plan** One file at a time."),
        *(request_tools(read_file(f"m{index}", f"f{index}.txt")) for index in range(1, 13)),
        MockReply("All read."),
        options=common.YOLO,
    ),
    Scenario(
        "history/rewind", "Interactive: three turns, the first with a call; /rewind to the second prompt; a new prompt."
    ).add_interactive(
        _QUESTION_WITH_CALL,
        Submit("second question", [MockReply("ANSWER-TWO", ["**Again** Say more."])]),
        _THIRD_QUESTION,
        *common.rewind_to("second question"),
        Submit("replacement question", [MockReply("ANSWER-NEW")]),
    ),
    Scenario(
        "history/rewind-everything",
        "Interactive: one turn, and /rewind to its prompt. The CLI is killed, since quitting deletes the file.",
    ).add_interactive(common.FIRST_QUESTION, *common.rewind_to("first question"), quits=False),
    Scenario(
        "history/rewind-reverts-edits",
        "Interactive: a turn, a turn that edits a.txt, a /rewind that reverts the edit, and a read of the file.",
    ).add_interactive(
        common.FIRST_QUESTION,
        Submit("change the file", [request_tools(edit_file("w1", "a.txt", "alpha", "omega")), MockReply("CHANGED-IT")]),
        *common.rewind_to("change the file"),
        AwaitFile("project/a.txt", "alpha"),
        Submit("read it", [common.READ_REPLY, MockReply("STILL-ALPHA")]),
        options=common.YOLO,
    ),
    Scenario(
        "history/snapshot-every-turn",
        "Headless with experimental.contextManagement: two parallel calls with no ID, one with an ID, then text.",
        settings={"experimental.contextManagement": True},
    ).add_headless(
        "Read",
        request_tools(read_file(None, "a.txt"), read_file(None, "b.txt"), thought="**Plan** Both at once."),
        request_tools(read_file("c1", "a.txt")),
        MockReply("Done."),
    ),
    Scenario(
        "history/compress-between-turns",
        "Interactive: five turns, of which the fourth reports 600000 prompt tokens, which starts compression.",
    ).add_interactive(
        *(Submit(f"question {index}", [MockReply(f"ANSWER-{index}{_LONG_PADDING}")]) for index in (1, 2, 3)),
        Submit("question 4", [MockReply("ANSWER-4", prompt_tokens=600_000)]),
        Submit("question 5", [MockReply("ANSWER-5")]),
    ),
    Scenario(
        "mixed/long-session",
        "Interactive: edits and commits, an @file, a !command, a subagent, a skill, a rewind and /compress; then two "
        "resumes with more of the same.",
        [
            Interactive(
                [
                    _make_coding_turn(1),
                    Submit("explain @b.txt please", [MockReply("EXPLAINED")]),
                    _make_coding_turn(2),
                    *common.run_shell_mode("cat part2.py", "part 2"),
                    Submit("ask an agent", common.SUBAGENT_REPLIES),
                    _make_coding_turn(3),
                    _make_coding_turn(4),
                    Submit("wrong turn", [MockReply("WRONG-ANSWER")]),
                    *common.rewind_to("wrong turn"),
                    Submit("/review part3.py", [MockReply("REVIEWED")]),
                    _make_coding_turn(5),
                    _make_coding_turn(6),
                    Submit("/compress", until="compressed from"),
                    _make_coding_turn(7),
                    _make_coding_turn(8),
                ],
                options=common.YOLO,
            ),
            Headless("add part 9", _make_coding_turn(9).replies, options=_RESUME_OPTIONS),
            Headless(
                "add part 10", _make_coding_turn(10).replies, options=_RESUME_OPTIONS, model="gemini-2.5-flash-lite"
            ),
        ],
        files=common.SKILL_FILES,
        git=True,
        export_all_files=True,
    ),
]
