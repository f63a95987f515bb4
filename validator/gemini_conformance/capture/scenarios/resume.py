"""Scenarios in which several processes write one session."""

import json

from gemini_conformance.capture.scenarios import common
from gemini_conformance.capture.scenarios.calls import read_file, request_tools
from gemini_conformance.capture.script import Acp, Headless, MockReply, Scenario, TruncateJournal

_FIRST_TURN = [common.READ_REPLY, MockReply("First answer.")]
_PARALLEL_READS = request_tools(read_file("r1", "a.txt"), read_file("r2", "b.txt"), thought="**Look** Read both.")
_RESUMED_TURN = Headless("Second", [MockReply("Second answer.")], options=common.RESUME)
_OLD_SESSION = [
    {"sessionId": "old", "projectHash": "elsewhere", "kind": "main"},
    {"id": "u1", "timestamp": "2026-12-31T10:00:01.000Z", "type": "user", "content": [{"text": "First"}]},
    {"id": "g1", "timestamp": "2026-12-31T10:00:02.000Z", "type": "gemini", "content": "First answer."},
]

SCENARIOS = [
    Scenario(
        "resume/acp-load",
        "Over the Agent Client Protocol: session/new and a turn with a call; later, session/load and a turn.",
        [Acp("First", _FIRST_TURN), Acp("Second", [MockReply("Second answer.")], loads_session=True)],
    ),
    Scenario(
        "resume/after-torn-line",
        "A headless turn; the script cuts the last 20 bytes off the file; a resume in a later minute.",
        [Headless("First", [MockReply("First answer.")]), TruncateJournal(20), _RESUMED_TURN],
    ),
    Scenario(
        "resume/from-pinned",
        "0.52.0, which writes snapshots, records a turn with a call, and this release resumes it in a later minute.",
        [Headless("First", _FIRST_TURN, writer="0.52.0"), _RESUMED_TURN],
    ),
    Scenario(
        "resume/imported-file",
        "Headless with --session-file, which copies another session's turns into a new session.",
        files={"old.jsonl": "".join(f"{json.dumps(line)}\n" for line in _OLD_SESSION)},
    ).add_headless("Second", MockReply("Second answer."), options=["--session-file", "old.jsonl"]),
    Scenario(
        "resume/later-minute",
        "A headless turn with two parallel calls, then two resumes, each in a later minute.",
        [
            Headless("First", [_PARALLEL_READS, MockReply("First answer.", ["**Sum up** Both are short."])]),
            _RESUMED_TURN,
            Headless("Third", [MockReply("Third answer.")], options=common.RESUME),
        ],
    ),
    Scenario(
        "resume/legacy-migration",
        "0.36.0 writes a legacy document; this release resumes it in a later minute, and again in that minute.",
        [
            Headless("First", _FIRST_TURN, writer="0.36.0"),
            _RESUMED_TURN,
            Headless("Third", [MockReply("Third answer.")], options=common.RESUME, same_minute=True),
        ],
    ),
    Scenario(
        "resume/same-minute",
        "A headless turn with a call, then a resume in the same minute.",
        [
            Headless("First", _FIRST_TURN),
            Headless("Second", [MockReply("Second answer.")], options=common.RESUME, same_minute=True),
        ],
    ),
]
