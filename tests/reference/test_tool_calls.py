"""Folding of calls and responses that are repeated, revised or have no ID."""

import pytest

from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.support.files import filter_by_type
from tests.support.native import (
    MASKED,
    make_call_entry,
    make_call_part,
    make_reply,
    make_reply_without_usage,
    make_response,
    make_snapshot,
    make_user_message,
)
from tests.support.summaries import summarize_records

PNG = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
OTHER_ARGS = {"args": {"file_path": "b.txt"}}
CALL = "call c1 a.txt"
COMPLETED_CALL = f"{CALL} | c1 completed alpha"
TWO_CALLS = "call c1 a.txt | g:call:1 completed alpha | call c1 b.txt | h:call:1 completed beta"


def make_tool_reply(*entries, content="", **fields):
    return make_reply("g", content, toolCalls=list(entries), **fields)


def make_response_message(*parts):
    return make_user_message("r", list(parts))


def make_failed_entry(call_id, output, error):
    return make_call_entry(call_id, result=[make_response(call_id, output, error=error)])


def rename_tool(part, name):
    return {kind: {**fields, "name": name} for kind, fields in part.items()}


SHARED_ID = [
    make_tool_reply(make_call_entry("c1")),
    make_reply("h", toolCalls=[make_call_entry("c1", "beta", **OTHER_ARGS)]),
]
RESULT_PATCH = {
    "$patch": {"updates": [{"id": "g", "toolCalls": [{"id": "c2", "result": [make_response("c2", "late")]}]}]}
}

CASES = {
    "output grows": (
        [make_tool_reply(make_call_entry("c1", "al")), make_tool_reply(make_call_entry("c1"))],
        COMPLETED_CALL,
    ),
    "output grows in a rewrite": (
        [make_tool_reply(make_call_entry("c1", "al")), make_snapshot(make_tool_reply(make_call_entry("c1")))],
        f"{CALL} | c1 completed al | also c1 completed alpha",
    ),
    "empty output is filled by a rewrite": (
        [make_tool_reply(make_call_entry("c1", "")), make_snapshot(make_tool_reply(make_call_entry("c1")))],
        COMPLETED_CALL,
    ),
    "error is added": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply(make_failed_entry("c1", "alpha", "E"))],
        f"{COMPLETED_CALL} !E",
    ),
    "error is omitted later": (
        [make_tool_reply(make_failed_entry("c1", "alpha", "E")), make_tool_reply(make_call_entry("c1"))],
        f"{COMPLETED_CALL} !E",
    ),
    "error changes": (
        [make_tool_reply(make_failed_entry("c1", "a", "E")), make_tool_reply(make_failed_entry("c1", "a", "F"))],
        f"{CALL} | also c1 completed a !E | c1 completed a !F",
    ),
    "error replaces the output": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply(make_failed_entry("c1", None, "E"))],
        f"{CALL} | also c1 completed alpha | c1 completed E !E",
    ),
    "error comes with other output": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply(make_failed_entry("c1", "b", "E"))],
        f"{CALL} | also c1 completed alpha | c1 completed b !E",
    ),
    "output replaces the error in a rewrite": (
        [
            make_tool_reply(make_failed_entry("c1", None, "E")),
            make_snapshot(make_tool_reply(make_failed_entry("c1", "a", "E"))),
        ],
        f"{CALL} | c1 completed E !E | also c1 completed a !E",
    ),
    "status alone changes": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply(make_call_entry("c1", status="error"))],
        f"{CALL} | also c1 completed alpha | c1 failed alpha",
    ),
    "status falls back": (
        [
            make_tool_reply(make_call_entry("c1")),
            make_tool_reply(make_call_entry("c1", status="new")),
            make_tool_reply(make_call_entry("c1", status="executing")),
        ],
        COMPLETED_CALL,
    ),
    "reused ID overwrites the entry": (
        [
            make_tool_reply(make_call_entry("c1")),
            make_tool_reply(make_call_entry("c1", status="scheduled", **OTHER_ARGS)),
            make_tool_reply(make_call_entry("c1", "beta", **OTHER_ARGS)),
        ],
        "call c1 a.txt | g:call:1 completed alpha | call c1 b.txt | g:call:2 completed beta",
    ),
    "reused ID overwrites the entry with equal input": (
        [
            make_tool_reply(make_call_entry("c1", timestamp="2027-01-01T10:00:01Z")),
            make_tool_reply(make_call_entry("c1", status="scheduled", timestamp="2027-01-01T10:00:02Z")),
            make_tool_reply(make_call_entry("c1", "beta", timestamp="2027-01-01T10:00:03Z")),
        ],
        "call c1 a.txt | g:call:1 completed alpha | call c1 a.txt | g:call:2 completed beta",
    ),
    "finished call is scheduled again in a stale copy": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply(make_call_entry("c1", status="scheduled"))],
        COMPLETED_CALL,
    ),
    "unknown status becomes final": (
        [make_tool_reply(make_call_entry("c1", status="new")), make_tool_reply(make_call_entry("c1"))],
        COMPLETED_CALL,
    ),
    "unknown status with no result": ([make_tool_reply(make_call_entry("c1", status="new", result=None))], CALL),
    "partial output is no result": ([make_tool_reply(make_call_entry("c1", status="executing"))], CALL),
    "status comes before the response": (
        [
            make_tool_reply(make_call_entry("c1", result=None)),
            make_response_message(make_response("c1")),
            make_tool_reply(make_call_entry("c1", result=None)),
        ],
        COMPLETED_CALL,
    ),
    "status first seen in a rewrite that masks": (
        [
            make_reply("g", [make_call_part("c1")]),
            make_response_message(make_response("c1")),
            make_snapshot(make_tool_reply(make_call_entry("c1", MASKED))),
        ],
        f"{COMPLETED_CALL} | also c1 completed MASKED",
    ),
    "name and input are omitted later": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply({"id": "c1", "status": "success"})],
        COMPLETED_CALL,
    ),
    "text before the response": (
        [make_tool_reply(make_call_entry("c1", result=["see ", make_response("c1")]))],
        f"{CALL} | c1 completed see alpha",
    ),
    "sibling text is repeated": (
        [
            make_tool_reply(make_call_entry("c1", result=[make_response("c1"), "!"])),
            make_response_message(make_response("c1"), "!", PNG),
        ],
        f"{COMPLETED_CALL}!+",
    ),
    "sibling text is added live": (
        [
            make_tool_reply(make_call_entry("c1")),
            make_tool_reply(make_call_entry("c1", result=[make_response("c1"), "!"])),
        ],
        f"{COMPLETED_CALL}!",
    ),
    "prompt beside a response with no call": (
        [make_response_message(make_response("c9"), PNG, "Go", PNG)],
        "c9 unknown alpha+ | r:Go+",
    ),
    "ID only on the response": ([make_tool_reply(make_call_entry(None, result=[make_response("c1")]))], COMPLETED_CALL),
    "ID arrives later": (
        [
            make_tool_reply(make_call_entry(None, result=None, status="executing")),
            make_tool_reply(make_call_entry("c1")),
        ],
        COMPLETED_CALL,
    ),
    "ID is omitted later": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply(make_call_entry(None))],
        COMPLETED_CALL,
    ),
    "another ID with equal input": (
        [make_tool_reply(make_call_entry("c1")), make_tool_reply(make_call_entry("c2"))],
        f"{COMPLETED_CALL} | call c2 a.txt | c2 completed alpha",
    ),
    "response only in a sibling's entry": (
        [
            make_tool_reply(
                make_call_entry("c1", result=[make_response("c1"), make_response("c2", "beta")]),
                make_call_entry("c2", status="executing", result=None),
            )
        ],
        f"{CALL} | call c2 a.txt | c1 completed alpha | c2 unknown beta",
    ),
    "sibling's copy differs": (
        [
            make_tool_reply(
                make_call_entry("c1", result=[make_response("c1"), make_response("c2", "x")]),
                make_call_entry("c2", "beta"),
            )
        ],
        f"{CALL} | call c2 a.txt | c1 completed alpha | c2 completed beta",
    ),
    "response under another ID is repeated": (
        [
            make_tool_reply(make_call_entry("c1", result=[make_response("x")])),
            make_response_message(make_response("x"), make_response("y")),
        ],
        f"{COMPLETED_CALL} | y unknown alpha",
    ),
    "response comes before its call": (
        [make_response_message(make_response("c1")), make_tool_reply(make_call_entry("c1"))],
        COMPLETED_CALL,
    ),
    "response with no call is repeated": (
        [make_response_message(make_response("c9")), make_user_message("s", [make_response("c9")])],
        "c9 unknown alpha",
    ),
    "response with no ID differs": (
        [
            make_tool_reply(make_call_entry("c1")),
            make_response_message(make_response(None, "alpha", error="E"), rename_tool(make_response(None), "other")),
        ],
        f"{COMPLETED_CALL} | - unknown alpha !E | - unknown alpha",
    ),
    "response with no ID repeats a string": (
        [make_tool_reply(make_call_entry("c1", result="alpha")), make_response_message(make_response(None))],
        COMPLETED_CALL,
    ),
    "response with no ID repeats siblings": (
        [
            make_tool_reply(make_call_entry("c1", result=[make_response("c1"), "!"])),
            make_response_message(make_response(None), "!"),
        ],
        f"{COMPLETED_CALL}!",
    ),
    "responses with no ID are repeated": (
        [
            make_response_message(make_response(None), make_response(None, "beta")),
            make_snapshot(make_response_message(make_response("synth_1", MASKED), make_response("synth_2", "beta"))),
        ],
        "- unknown alpha | - unknown beta | also - unknown MASKED",
    ),
    "equal responses with no ID": (
        [make_response_message(make_response(None), make_response(None))],
        "- unknown alpha | - unknown alpha",
    ),
    "rewrite synthesizes a call's ID": (
        [make_reply("g", [make_call_part(None)]), make_snapshot(make_reply("g", [make_call_part("synth_1")]))],
        "call ? a.txt",
    ),
    "part has another ID than its entry": (
        [
            make_tool_reply(make_call_entry("c1")),
            make_snapshot(
                make_tool_reply(make_call_entry("c1"), content=[make_call_part("k")]),
                make_response_message(make_response("k", MASKED)),
            ),
        ],
        f"{COMPLETED_CALL} | also c1 completed MASKED",
    ),
    "part has no ID": (
        [make_tool_reply(make_call_entry("c1"), content=[make_call_part(None), make_call_part(None, "b.txt")])],
        f"{COMPLETED_CALL} | call ? b.txt",
    ),
    "part of another tool": (
        [make_tool_reply(make_call_entry("c1"), content=[rename_tool(make_call_part(None), "other")])],
        f"{COMPLETED_CALL} | call ? a.txt",
    ),
    "part has other input than its entry": (
        [make_tool_reply(make_call_entry("c1"), content=[make_call_part("c1", "b.txt")])],
        f"{COMPLETED_CALL} | also call c1 b.txt",
    ),
    "part changes live": (
        [make_reply("g", [make_call_part("c1")]), make_reply("g", [make_call_part("c1", "b.txt")])],
        f"also {CALL} | call c1 b.txt",
    ),
    "part changes in a rewrite": (
        [make_reply("g", [make_call_part("c1")]), make_snapshot(make_reply("g", [make_call_part("c1", "b.txt")]))],
        f"{CALL} | also call c1 b.txt",
    ),
    "masked line whose snapshot was never written": (
        [make_tool_reply(make_call_entry("c1")), make_response_message(make_response("c1", MASKED))],
        f"{COMPLETED_CALL} | also c1 completed MASKED",
    ),
    "masked line before a patch that restates nothing": (
        [make_tool_reply(make_call_entry("c1")), make_response_message(make_response("c1", MASKED)), {"$patch": {}}],
        f"{COMPLETED_CALL} | also c1 completed MASKED",
    ),
    "other response in a line before a patch": (
        [make_tool_reply(make_call_entry("c1")), make_response_message(make_response("c1", "beta")), {"$patch": {}}],
        f"{CALL} | also c1 completed alpha | c1 completed beta",
    ),
    "part twice in a message": ([make_reply("g", [make_call_part("c1"), make_call_part("c1")])], CALL),
    "equal parts with no ID": (
        [make_reply("g", [make_call_part(None), make_call_part(None)])],
        "call ? a.txt | call ? a.txt",
    ),
    "part in a message without usage": (
        [make_tool_reply(make_call_entry("c1")), make_reply_without_usage("n", [make_call_part("c1")])],
        COMPLETED_CALL,
    ),
    "part in a message with usage": (
        [make_reply("g", [make_call_part("c1")]), make_reply("h", [make_call_part("c1")])],
        f"{CALL} | {CALL}",
    ),
    "part moves to the earlier message with usage": (
        [
            make_reply("h"),
            make_tool_reply(make_call_entry("c1")),
            make_snapshot(make_reply("h", [make_call_part("c1")])),
        ],
        COMPLETED_CALL,
    ),
    "entry with other input than a part": (
        [make_reply("h", [make_call_part("c1", "b.txt")]), make_tool_reply(make_call_entry("c1"))],
        f"call c1 b.txt | {CALL} | g:call:1 completed alpha",
    ),
    "entry after a part is repeated": (
        [
            make_reply("h", [make_call_part("c1")]),
            make_tool_reply(make_call_entry("c1")),
            make_tool_reply(make_call_entry("c1")),
        ],
        COMPLETED_CALL,
    ),
    "call and response in one message": (
        [make_reply("g", [make_call_part("c1"), make_response("c1")])],
        f"{CALL} | c1 unknown alpha",
    ),
    "one ID twice in a message": (
        [
            make_tool_reply(make_call_entry("c1"), make_call_entry("c1", "beta", **OTHER_ARGS)),
            make_response_message(make_response("c1"), make_response("c1", "beta")),
            make_snapshot(
                make_tool_reply(
                    *(
                        make_call_entry("c1", result=[make_response("c1"), make_response("c1", "beta")], **args)
                        for args in ({}, OTHER_ARGS)
                    )
                )
            ),
        ],
        f"{CALL} | call c1 b.txt | g:call:1 completed alpha | g:call:2 completed beta",
    ),
    "duplicated responses are masked": (
        [
            make_tool_reply(make_call_entry("c1")),
            make_snapshot(make_tool_reply(make_call_entry("c1", result=[make_response("c1", MASKED)] * 2))),
        ],
        f"{COMPLETED_CALL} | also c1 completed MASKED",
    ),
    "shared ID, live response of neither": (
        [*SHARED_ID, make_response_message(make_response("c1", "gamma"))],
        f"{TWO_CALLS} | - unknown gamma",
    ),
    "shared ID, rewritten response of neither": (
        [*SHARED_ID, make_snapshot(make_response_message(make_response("c1", MASKED)))],
        f"{TWO_CALLS} | also h:call:1 completed MASKED",
    ),
    "shared ID, a message later contains the other tool's response": (
        [
            *(make_tool_reply(make_call_entry("c1")), make_response_message(make_response("c1"))),
            make_reply(
                "h",
                toolCalls=[
                    make_call_entry(
                        "c1", name="other", result=[rename_tool(make_response("c1", "beta"), "other")], **OTHER_ARGS
                    )
                ],
            ),
            make_snapshot(make_response_message(rename_tool(make_response("c1", MASKED), "other"))),
        ],
        f"{TWO_CALLS} | also h:call:1 completed MASKED",
    ),
    "shared ID, a message later contains the other call's response": (
        [
            SHARED_ID[0],
            make_response_message(make_response("c1")),
            SHARED_ID[1],
            make_snapshot(make_response_message(make_response("c1", "beta"))),
        ],
        TWO_CALLS,
    ),
    "shared ID and equal results, duplicated by a resume and then masked": (
        [
            *(make_tool_reply(make_call_entry("c1")), make_reply("h", toolCalls=[make_call_entry("c1", **OTHER_ARGS)])),
            make_snapshot(
                make_tool_reply(),
                make_user_message("g_response", [make_response("c1")]),
                make_reply("h"),
                make_user_message("h_response", [make_response("c1")]),
            ),
            make_snapshot(
                *(
                    make_reply_without_usage("m", [make_call_part("c1")]),
                    *(make_user_message(n, [make_response("c1", MASKED)]) for n in ("n", "o")),
                ),
                *(
                    make_reply_without_usage("p", [make_call_part("c1", "b.txt")]),
                    make_user_message("q", [make_response("c1", MASKED)]),
                ),
            ),
        ],
        TWO_CALLS.replace("beta", "alpha") + " | m=g | also g:call:1 completed MASKED | n=g_response"
        " | p=h | also h:call:1 completed MASKED | q=h_response",
    ),
    "shared ID, one call unanswered": (
        [
            make_tool_reply(make_call_entry("c1")),
            make_reply("h", [make_call_part("c1", "b.txt")]),
            make_response_message(make_response("c1", "beta")),
        ],
        TWO_CALLS.replace("completed beta", "unknown beta"),
    ),
    "patch adds a result": (
        [make_tool_reply(make_call_entry("c1"), make_call_entry("c2", status="scheduled", result=None)), RESULT_PATCH],
        f"{CALL} | call c2 a.txt | c1 completed alpha | c2 unknown late",
    ),
    "patch ignores a part": ([make_reply("g", [make_call_part("c2")]), RESULT_PATCH], "call c2 a.txt | native"),
}


@pytest.mark.parametrize("name", CASES)
def test_output_summary(name, converted):
    lines, expected = CASES[name]
    assert summarize_records(converted(*lines)) == expected


def test_native_status_and_response_fields_are_kept(converted):
    records = converted(
        make_tool_reply(make_call_entry("c1", status="new", result=[make_response("c1", more=1)], agentId="a")),
        make_tool_reply(make_call_entry("c1", status="new")),
    )
    (call,), (result,) = filter_by_type(records, "tool_call"), filter_by_type(records, "tool_result")
    assert call["subagent"] == {"session": "gemini-cli:a"}
    assert get_extension(result)["status"] == "new"
    assert get_extension(result)["functionParts"][0]["functionResponse"]["response"] == {"more": 1}


def make_write_entry(**fields):
    return make_call_entry("c1", name="write_file", args={"file_path": "a\\b.py"}, **fields)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        pytest.param(
            [make_tool_reply(make_write_entry(resultDisplay="Done"))],
            [("a/b.py", "unknown", None)],
            id="display-is-text",
        ),
        pytest.param(
            [
                make_tool_reply(make_write_entry(resultDisplay={"newContent": "1"})),
                make_tool_reply(make_write_entry(resultDisplay={"newContent": "2"})),
            ],
            [("a/b.py", "unknown", "2")],
            id="later-live-value",
        ),
        pytest.param(
            [
                make_tool_reply(make_write_entry(resultDisplay={"newContent": "1"})),
                make_snapshot(make_tool_reply(make_write_entry(resultDisplay={"newContent": "2"}))),
            ],
            [("a/b.py", "unknown", "1")],
            id="snapshot-does-not-replace",
        ),
        pytest.param(
            [
                make_snapshot(
                    make_tool_reply(make_write_entry(resultDisplay={"newContent": "2", "originalContent": "1"}))
                )
            ],
            [("a/b.py", "modify", "2")],
            id="only-in-a-snapshot",
        ),
        pytest.param(
            [
                make_tool_reply(make_write_entry()),
                make_snapshot(make_tool_reply(make_write_entry(result=[make_response("c1", MASKED)]))),
            ],
            [("a/b.py", "unknown", None)],
            id="masked-later",
        ),
        pytest.param([make_response_message(make_response("c9"))], [], id="no-call"),
    ],
)
def test_file_changes(lines, expected, converted):
    changes = filter_by_type(converted(*lines), "file_change")
    assert [(change["path"], change["op"], change.get("after", {}).get("text")) for change in changes] == expected


def test_commit_with_full_hash_detached_head_and_shared_call_id(converted):
    commit_entry = make_call_entry(
        "c1", f"[detached HEAD {'a' * 40}] Fix", name="run_shell_command", args={"command": "git commit"}
    )
    (commit,) = filter_by_type(
        converted(make_tool_reply(make_call_entry("c1")), make_reply("h", toolCalls=[commit_entry])), "vcs"
    )
    assert (commit["commit"], get_extension(commit)["call"]) == ("a" * 40, "h:call:1")
    assert commit.keys().isdisjoint({"branch", "callId", "commitPrefix"})
