"""Where a recording has two valid interpretations, both pass, and any other fails."""

import pytest

from gemini_conformance import check
from tests.converters.kit import ensure_extension, make_text_part
from tests.converters.variations import omit_extension
from tests.judge.samples import apply_all
from tests.support.files import PROJECT, filter_by_type
from tests.support.native import (
    make_call_entry,
    make_reply,
    make_reply_without_usage,
    make_response,
    make_snapshot,
    make_user_message,
)

TWO_ORIGINALS = [
    make_user_message("u", "Again"),
    make_reply("g", "A"),
    make_user_message("v", "Again"),
    make_snapshot(make_user_message("n", "Again")),
]
TWO_OF_EACH = [*TWO_ORIGINALS[:3], make_snapshot(make_user_message("m", "Again"), make_user_message("n", "Again"))]
ONE_STAYS = [*TWO_ORIGINALS[:3], make_snapshot(make_user_message("v", "Again"), make_user_message("n", "Again"))]
TWO_ADDED = [
    make_user_message("u", "Again"),
    make_reply("g", "A"),
    make_snapshot(make_user_message("m", "Again"), make_reply_without_usage("h", "A"), make_user_message("n", "Again")),
]
TYPED_LATER = [
    make_user_message("u", "Again"),
    make_snapshot(make_user_message("m", "Again")),
    make_user_message("n", "Again"),
    make_reply("g", "A"),
]
RESPONSE_MESSAGES = [make_user_message(message_id, [make_response("c")]) for message_id in ("r", "m", "n")]
REPLY_WITH_CALL = make_reply("g", toolCalls=[make_call_entry("c")])
TWO_RESPONSES = [REPLY_WITH_CALL, *RESPONSE_MESSAGES, make_snapshot(REPLY_WITH_CALL, *RESPONSE_MESSAGES[1:])]


def set_original_ids(*message_ids):
    def change(records):
        for record, message_id in zip(filter_by_type(records, "/restated"), message_ids, strict=True):
            ensure_extension(record)["repeats"] = [message_id]

    return change


def swap_duplicate_and_new_message(records):
    """Swap the record types of `m` and `n`, keeping their positions."""
    duplicate = next(record for record in filter_by_type(records, "/restated") if record["id"] in "mn")
    other = next(
        record
        for record in records
        if record is not duplicate and {record["id"], *ensure_extension(record).get("ids", ())} & {"m", "n"}
    )
    message_id, repeats = {"m": "n", "n": "m"}[duplicate["id"]], ensure_extension(duplicate).pop("repeats")
    if other["type"] == "message":
        duplicate.update(type="message", role="user", content=[make_text_part("Again")])
    else:
        duplicate["type"] = other["type"]
        ensure_extension(duplicate).update(ids=[duplicate["id"]], after={"m": "r", "n": "m"}[duplicate["id"]])
    other.update(type="com.google.gemini-cli/restated", id=message_id)
    ensure_extension(other)["repeats"] = repeats


def remove_by_id(message_id):
    return lambda records: records.remove(next(record for record in records if record["id"] == message_id))


def add_second_duplicate(message_id):
    def change(records):
        ensure_extension(filter_by_type(records, "/restated")[0])["repeats"] = ["e"]
        last_record = next(record for record in records if record["id"] == "n")
        last_record.pop("role", None), last_record.pop("content", None)
        last_record["type"], ensure_extension(last_record)["repeats"] = "com.google.gemini-cli/restated", [message_id]

    return change


SKILL = make_call_entry("activate_skill-1798797600070-b14d2c11807f8", message_id="activate_skill")
SKILL_CALL_PART = {"functionCall": {"name": "activate_skill", "args": SKILL["args"]}}
CLI_INITIATED_CALL = [
    make_user_message("u", "Hi"),
    make_reply_without_usage("e", "") | {"toolCalls": [SKILL]},
    make_reply_without_usage("f", [SKILL_CALL_PART]),
    make_snapshot(
        make_reply_without_usage("m", [{"functionCall": SKILL_CALL_PART["functionCall"] | {"id": SKILL["id"]}}]),
        make_reply_without_usage("n", [SKILL_CALL_PART]),
    ),
]
RESTATEMENT_VIOLATION = ["history/restatement"]
CASES = {
    "the first of two equal originals": (TWO_ORIGINALS, set_original_ids("u"), []),
    "the last of two equal originals": (TWO_ORIGINALS, set_original_ids("v"), []),
    "an original with other text": (TWO_ORIGINALS, set_original_ids("g"), RESTATEMENT_VIOLATION),
    "two originals, crossed": (TWO_OF_EACH, set_original_ids("v", "u"), []),
    "one original twice": (TWO_OF_EACH, set_original_ids("u", "u"), RESTATEMENT_VIOLATION),
    "an equal message that stays": (ONE_STAYS, set_original_ids("v"), RESTATEMENT_VIOLATION),
    "the other of two equal added messages": (TWO_ADDED, swap_duplicate_and_new_message, []),
    "the same, with no extension": (TWO_ADDED, apply_all(swap_duplicate_and_new_message, omit_extension), []),
    "neither of two equal added messages": (
        TWO_ADDED,
        apply_all(omit_extension, remove_by_id("n")),
        ["messages/prompt-kept"],
    ),
    "an equal prompt after the rewrite": (
        TYPED_LATER,
        swap_duplicate_and_new_message,
        ["messages/prompt-kept", "positions/source"],
    ),
    "an empty reply, of the second record of the CLI's own call": (CLI_INITIATED_CALL, add_second_duplicate("f"), []),
    "an empty reply, of a prompt": (CLI_INITIATED_CALL, add_second_duplicate("u"), RESTATEMENT_VIOLATION),
    "the other of two equal responses": (TWO_RESPONSES, swap_duplicate_and_new_message, []),
}


@pytest.mark.parametrize(("lines", "change", "expected_rules"), CASES.values(), ids=CASES)
def test_ambiguous_duplicate(lines, change, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, None, change) == expected_rules


@pytest.mark.parametrize("name", ["call-ts", "compress-keeps-tail", "each-used-once", "resume-twice-then-mask"])
def test_independent_converter_output_passes(name):
    directory = PROJECT / "tests" / "inputs" / "judge" / name
    assert check(directory / "chats", directory / "output").passed
