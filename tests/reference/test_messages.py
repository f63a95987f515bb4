"""Folding of messages that are extended, revised or duplicated under new IDs."""

import hashlib

import pytest

from gemini_conformance import convert, surviving_history
from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.support.files import convert_with_reference, filter_by_type, write_lines
from tests.support.native import (
    make_call_entry,
    make_call_part,
    make_header,
    make_reply,
    make_reply_without_usage,
    make_response,
    make_snapshot,
    make_user_message,
)
from tests.support.summaries import summarize_records

PNG = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
JPG = {"inlineData": {"mimeType": "image/jpeg", "data": "BBBB"}}
COMPACTION_REPLY = "Got it. Thanks for the additional context!"
COMMAND_ID = "read_file-1799075944851-b14d2c11807f8"
HI, HO = make_user_message("u", "Hi"), make_user_message("v", "Ho")


def make_reply_with_thoughts(*thoughts, content="A"):
    return make_reply("g", content, thoughts=[{"subject": subject, "description": text} for subject, text in thoughts])


def make_thought_part(text):
    return {"text": text, "thought": True}


def make_patch(**fields):
    return {"$patch": fields}


CASES = {
    "media is added": ([HI, make_user_message("u", ["Hi", PNG])], "u:Hi+"),
    "media is omitted later": ([make_user_message("u", ["Hi", PNG]), make_user_message("u", "Hi\n")], "u:Hi+"),
    "media changes": ([make_user_message("u", ["Hi", PNG]), make_user_message("u", ["Hi", JPG])], "also :Hi+ | u:Hi+"),
    "whitespace changes live": ([HI, make_user_message("u", " Hi")], "u: Hi"),
    "text is split differently": ([HI, HO, make_user_message("u", ["H", "i"])], "u:Hi | v:Ho"),
    "text shrinks in a rewrite to another's": (
        [make_user_message("u", "Hi Ho"), HO, make_snapshot(make_user_message("u", "Ho"))],
        "u:Hi Ho | v:Ho | also :Ho",
    ),
    "reply with a response in it": (
        [make_reply("g", [make_thought_part("x"), make_response("c9")])],
        "c9 unknown alpha | g:[x]",
    ),
    "equal texts, the next has other media": (
        [
            HO,
            make_user_message("u", ["Hi", PNG]),
            make_user_message("w", ["Hi", JPG]),
            make_snapshot(make_user_message("m", "Ho"), make_user_message("n", ["Hi", JPG])),
        ],
        "v:Ho | u:Hi+ | w:Hi+ | m=v | n=w",
    ),
    "text grows live into another's": ([HI, HO, make_user_message("u", "HiHo")], "v:Ho | u:HiHo"),
    "rewrite merges into one string": (
        [HI, HO, make_snapshot(make_user_message("u", "Hi\nHo"))],
        "u:Hi | v:Ho | also :Hi\nHo",
    ),
    "rewrite merges an image": (
        [HI, make_user_message("v", [PNG]), make_snapshot(make_user_message("u", ["Hi", PNG]))],
        "u:Hi | v:+ | also :Hi+",
    ),
    "rewrite returns to an earlier value": (
        [HI, *(make_snapshot(make_user_message("u", text)) for text in ("A", "B", "A"))],
        "u:Hi | also :A | also :B",
    ),
    "live line repeats a rewrite's value": (
        [HI, make_snapshot(make_user_message("u", "A")), make_user_message("u", "A")],
        "also :Hi | u:A",
    ),
    "thought is added": (
        [make_reply_with_thoughts(("S", "a")), make_reply_with_thoughts(("S", "a"), ("T", "b"))],
        "g:[a][b]A",
    ),
    "thought arrives late": ([make_reply("g", "A"), make_reply_with_thoughts(("S", "a"))], "g:[a]A"),
    "last thought grows": ([make_reply_with_thoughts(("S", "a")), make_reply_with_thoughts(("S", "ab"))], "g:[ab]A"),
    "earlier thought grows": (
        [make_reply_with_thoughts(("S", "a"), ("T", "b")), make_reply_with_thoughts(("S", "ax"), ("T", "b"))],
        "also :[a][b]A | g:[ax][b]A",
    ),
    "thought is omitted later": (
        [make_reply_with_thoughts(("S", "a"), ("T", "b")), make_reply_with_thoughts((None, "a"))],
        "g:[a][b]A",
    ),
    "subject changes": (
        [make_reply_with_thoughts(("S", "a")), make_reply_with_thoughts(("T", "a"))],
        "also :[a]A | g:[a]A",
    ),
    "thought part beside a thought": (
        [make_reply_with_thoughts(("S", "a"), content=[make_thought_part("**S** a"), make_thought_part("new"), "A"])],
        "g:[a][new]A",
    ),
    "thought part is repeated": (
        [make_reply("g", [make_thought_part("x")]), make_reply("g", [make_thought_part("x")])],
        "g:[x]",
    ),
    "equal thought parts in two replies": (
        [make_reply("g", [make_thought_part("x")]), make_snapshot(make_reply("h", [make_thought_part("x"), "B"]))],
        "g:[x] | h:[x]B",
    ),
    "rewrite merges in a thought": (
        [
            make_reply_with_thoughts(("S", "x")),
            make_reply("h", "B"),
            make_snapshot(make_reply("h", [make_thought_part("**S** x"), make_thought_part("y"), "B"])),
        ],
        "g:[x]A | h:[y]B",
    ),
    "duplicate adds a thought": (
        [make_reply("g", "A"), make_snapshot(make_reply_without_usage("n", [make_thought_part("x"), "A"]))],
        "g:[x]A | n=g",
    ),
    "duplicate adds media": (
        [make_user_message("u", ["Hi", PNG]), make_snapshot(make_user_message("n", ["Hi", JPG]))],
        "u:Hi+ | n=u | also :Hi+",
    ),
    "duplicate changes later": (
        [HI, make_snapshot(make_user_message("n", "Hi")), make_user_message("n", "Hi there")],
        "u:Hi | n=u | also :Hi there",
    ),
    "merged messages, one of them changed just before": (
        [
            make_user_message("u", "Old"),
            make_user_message("u", "One"),
            make_user_message("v", "Two"),
            make_snapshot(make_user_message("n", ["One", "Two"])),
        ],
        "also :Old | u:One | v:Two | n=u+v",
    ),
    "equal texts, other media": (
        [
            make_user_message("u", ["Hi", PNG]),
            make_user_message("v", ["Hi", JPG]),
            make_snapshot(make_user_message("n", ["Hi", JPG])),
        ],
        "u:Hi+ | v:Hi+ | n=v",
    ),
    "equal texts after a match": (
        [
            HI,
            make_reply("g", "A"),
            make_user_message("v", "Hi"),
            make_snapshot(make_reply_without_usage("m", "A"), make_user_message("n", "Hi")),
        ],
        "u:Hi | g:A | v:Hi | m=g | n=v",
    ),
    "audio notice is duplicated in the user's role": (
        [{**make_user_message("i", [PNG]), "type": "info"}, make_snapshot(make_user_message("n", [PNG]))],
        "i:+ (notice) | n=i",
    ),
    "text notice is not duplicated in the user's role": (
        [{**HI, "type": "info"}, make_snapshot(make_user_message("n", "Hi"))],
        "u:Hi (notice) | n:Hi",
    ),
    "other call IDs prevent a duplicate match": (
        [
            make_reply("g", ["A", make_call_part("c1")]),
            make_snapshot(make_reply_without_usage("n", ["A", make_call_part("c2")])),
        ],
        "g:A | call c1 a.txt | n:A | call c2 a.txt",
    ),
    "synthetic call IDs are ignored": (
        [
            make_reply("g", ["A", make_call_part(None)]),
            make_snapshot(make_reply_without_usage("n", ["A", make_call_part("synth_1")])),
        ],
        "g:A | call ? a.txt | n=g",
    ),
    "merge across a notice": (
        [
            make_reply("g", "A"),
            {**HI, "type": "info"},
            make_reply("e"),
            make_reply("h", [make_call_part("c1")]),
            make_snapshot(make_reply_without_usage("n", ["A", make_call_part("c1")])),
        ],
        "g:A | u:Hi (notice) | call c1 a.txt | n=g+h",
    ),
    "merge of a response and a prompt": (
        [
            make_user_message("r", [make_response("c9")]),
            HI,
            make_snapshot(make_user_message("n", [make_response("c9"), "Hi"])),
        ],
        "c9 unknown alpha | u:Hi | n=r+u",
    ),
    "an equal message is left to the merge that needs it": (
        [
            *(make_reply("g", "A"), make_reply("h", "A"), make_reply_without_usage("i", [make_call_part("c1")])),
            make_snapshot(
                make_user_message("s", "<state_snapshot>"),
                make_reply_without_usage("m", "A"),
                make_reply_without_usage("n", ["A", make_call_part("c1")]),
            ),
        ],
        "g:A | h:A | call c1 a.txt | s:<state_snapshot> (compaction) | m=g | n=h+i",
    ),
    "a command's call is duplicated where it was sent to the model": (
        [
            {**make_reply_without_usage("g", ""), "toolCalls": [make_call_entry(COMMAND_ID)]},
            make_reply_without_usage("h", [make_call_part(None)]),
            make_snapshot(make_reply_without_usage("n", [make_call_part("synth_1")])),
        ],
        f"call {COMMAND_ID} a.txt | {COMMAND_ID} completed alpha | n=h",
    ),
    "no merge of other text": ([HI, HO, make_snapshot(make_user_message("n", "HiHa"))], "u:Hi | v:Ho | n:HiHa"),
    "no merge of another type": (
        [make_reply("g", "Hi"), HO, make_snapshot(make_user_message("n", "HiHo"))],
        "g:Hi | v:Ho | n:HiHo",
    ),
    "no merge of a used message": (
        [HI, HO, make_snapshot(make_user_message("m", "Ho"), make_user_message("n", "HiHo"))],
        "u:Hi | v:Ho | m=v | n:HiHo",
    ),
    "no duplicate of a kept message": (
        [HI, make_user_message("n", "Hi"), make_snapshot(HI, make_user_message("n", "Hi"))],
        "u:Hi | n:Hi",
    ),
    "a model flushes the buffer": (
        [make_reply("g", "A"), make_reply("n", "A", tokens=None), make_snapshot(make_reply("n", "A", tokens=None))],
        "g:A | n:A",
    ),
    "tokens flush the buffer": (
        [make_reply("g", "A"), make_reply("n", "A", model=None), make_patch(removeIds=["g"])],
        "g:A | n:A",
    ),
    "a header flushes the buffer": (
        [make_reply("g"), HI, make_user_message("n", "Hi"), make_header(), make_patch(removeIds=["u"])],
        "u:Hi | n:Hi",
    ),
    "a title does not flush the buffer": (
        [HI, make_user_message("n", "Hi"), {"$set": {"summary": "T"}}, make_patch(removeIds=["u"])],
        "u:Hi | n=u",
    ),
    "summary in a snapshot": (
        [make_snapshot(make_user_message("s", "<intent_summary>"))],
        "s:<intent_summary> (compaction) | gap",
    ),
    "summary of what is recorded": (
        [HI, make_snapshot(make_user_message("s", "<intent_summary>"))],
        "u:Hi | s:<intent_summary> (compaction)",
    ),
    "summary typed": ([make_user_message("s", "<state_snapshot>")], "s:<state_snapshot>"),
    "summary known by its reply": (
        [make_user_message("s", "So: <state_snapshot>"), make_reply_without_usage("a", COMPACTION_REPLY)],
        f"s:So: <state_snapshot> (compaction) | gap | a:{COMPACTION_REPLY[:24]} (compaction)",
    ),
    "summary tags, other reply": (
        [make_user_message("s", "So: <state_snapshot>"), make_reply_without_usage("a", "No")],
        "s:So: <state_snapshot> | a:No",
    ),
    "canned reply with a model": ([make_reply("a", COMPACTION_REPLY, tokens=None)], f"a:{COMPACTION_REPLY[:24]}"),
    "patch moves a new prompt": ([make_reply("g", "A"), HI, make_patch(orderIds=["u", "g"])], "g:A | u:Hi | order"),
    "patch moves an old notice": (
        [{**HI, "type": "info"}, make_reply("g", "A"), make_patch(orderIds=["g", "u"])],
        "u:Hi (notice) | g:A | order",
    ),
    "patch places a duplicate": (
        [HI, make_reply("g", "A"), make_user_message("n", "Hi"), make_patch(removeIds=["u"], orderIds=["n", "g"])],
        "u:Hi | g:A | n=u",
    ),
    "damage in a snapshot and a patch": ([make_snapshot(7), make_patch(updates=[7])], "gap | gap"),
    "unknown message is repeated": ([{**HI, "type": "plan"}, make_snapshot({**HI, "type": "plan"})], "native"),
}


@pytest.mark.parametrize("name", CASES)
def test_output_summary(name, converted):
    lines, expected = CASES[name]
    assert summarize_records(converted(*lines)) == expected


@pytest.mark.parametrize(
    ("lines", "usage", "is_loss_declared"),
    [
        pytest.param([make_reply("g", tokens={"input": 1, "output": None})], {"inputTokens": 1}, False, id="null"),
        pytest.param(
            [make_reply("g", tokens={"input": 1}), make_reply("g", tokens={"output": 2})],
            {"inputTokens": 1, "outputTokens": 2},
            False,
            id="split-over-lines",
        ),
        pytest.param(
            [make_reply("g", tokens={"input": 1, "output": 2, "thoughts": "3"})],
            {"inputTokens": 1},
            True,
            id="text-as-count",
        ),
        pytest.param(
            [make_reply("g", tokens={"input": 1.5, "cached": -1, "output": 0, "new": "x"})],
            {"outputTokens": 0},
            True,
            id="invalid-numbers",
        ),
        pytest.param(
            [make_reply("g", tokens={"output": 2**53 - 1, "thoughts": 1})],
            {"reasoningTokens": 1},
            True,
            id="sum-too-large",
        ),
        pytest.param(
            [make_reply("g", tokens=None), make_reply("g", tokens={"input": 1}, model=None)],
            {"inputTokens": 1},
            False,
            id="arrives-later",
        ),
    ],
)
def test_token_counts(lines, usage, is_loss_declared, converted):
    records = converted(*lines)
    (inference,) = filter_by_type(records, "inference")
    assert (inference["usage"], inference["model"], "usage" in records[0]["missing"]) == (
        usage,
        {"requested": "m"},
        is_loss_declared,
    )


def test_truncation_links_and_unknown_fields(converted):
    link_part = {"fileData": {"fileUri": "gs://a", "displayName": "A"}}
    records = converted(
        make_user_message("u", ["[Message Normalized: Exceeded size limit]", link_part], a=1),
        make_user_message("u", "[Message Normalized: Exceeded size limit]", b=2),
        make_reply_without_usage("n", "A"),
        {"$set": {"directories": ["a"]}},
        {"$set": {"directories": ["b"]}},
    )
    prompt, reply = filter_by_type(records, "message")
    assert (prompt["truncated"], get_extension(prompt)["native"]) == (True, {"a": 1, "b": 2})
    assert prompt["content"][1] == {"type": "resource_link", "uri": "gs://a", "name": "A"}
    assert "author" not in reply
    assert get_extension(records[0])["native"] == {"directories": ["b"]}


def test_empty_prompt_is_an_ordinary_message(converted):
    assert [
        message.keys() & {"role", "origin"}
        for message in filter_by_type(converted(make_user_message("u", "")), "message")
    ] == [{"role"}]


def test_derived_ids_are_unique_and_within_the_length_limit(converted):
    long_id = "x" * 245
    records = converted(
        make_reply("g", "A"),
        make_reply("g", "B"),
        make_user_message("g:v1", "C"),
        make_user_message("g:v1~2", "D"),
        make_reply(long_id, toolCalls=[make_call_entry("c1")]),
    )
    assert surviving_history(records) == {"journal.jsonl": ["g", "g:v1", "g:v1~2", long_id]}
    assert len({record["id"] for record in records}) == len(records)


def test_header_omits_unverified_fields(tmp_path):
    (tmp_path / ".project_root").write_text("relative")
    fields = {"startTime": "today", "projectHash": hashlib.sha256(b"relative").hexdigest(), "kind": "other"}
    write_lines(tmp_path / "chats" / "parent" / "a.jsonl", [make_header(**fields)])
    ((header,),) = convert_with_reference(tmp_path).values()
    assert header.keys().isdisjoint({"cwd", "parent", "startedAt"})
    assert "timestamps" in header["missing"]


def test_damage_and_unknown_data_are_reported_with_their_lines(tmp_path):
    path = write_lines(
        tmp_path / "a.jsonl",
        [make_header(), b"torn\n", {"$new": 1}, {"$new": 2}, make_user_message("u", "See https://a.b")],
    )
    conversion = convert(path, tmp_path / "out")
    locations = [(finding.rule.id, finding.recording.line) for finding in conversion.findings]
    assert locations == [("recording/damaged", 2), ("recording/unknown-data", 3)]
    assert b"truncated" not in conversion.files["s"].read_bytes()
