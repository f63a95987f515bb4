"""Recordings with similar facts, where the judge must determine which one a record contains."""

import pytest

from tests.converters.kit import duplicate_record, ensure_extension, make_text_part, remove_parts, remove_types
from tests.converters.variations import omit_extension, swap_with_revision
from tests.judge.samples import (
    CONTEXT,
    ERROR_REVISIONS,
    LATER_TIMESTAMP,
    PNG,
    PROMPT,
    SECRET,
    SIMPLE_CALL,
    THOUGHT_REVISIONS,
    USAGE_REVISIONS,
    add_records,
    apply_all,
    convert_to_message,
    make_call_lines,
    modify_last,
    move_last,
    remove_fields,
    remove_revision_field,
    set_fields,
    set_revision_fields,
    set_text,
)
from tests.support.files import filter_by_type
from tests.support.native import make_reply, make_response, make_snapshot, make_user_message

OTHER_PNG = {"inlineData": {"mimeType": "image/png", "data": "BBBB"}}
IMAGE = {"type": "image", "mimeType": "image/png", "data": "BBBB"}
REVISION_KEPT, ORDER = "history/revision-kept", "order/source-order"


def parametrize_changes(cases):
    return pytest.mark.parametrize(("lines", "change", "losses", "expected_rules"), cases.values(), ids=cases)


def remove_first(kind):
    return lambda records: records.remove(filter_by_type(records, kind)[0])


def swap_first_revision(records):
    swap_with_revision(records, lambda revisions: revisions[0])


def remove_positions(records):
    for record in records:
        ensure_extension(record).pop("source", None)


def make_reply_with_two_calls(path):
    return make_reply("g", toolCalls=[{"id": "a", "name": "x", "args": {"path": path}}, {"id": "b", "name": "x"}])


def reorder_calls(*call_ids):
    def change(records):
        calls = {call["callId"]: call for call in filter_by_type(records, "tool_call")}
        records[:] = [record for record in records if record["type"] != "tool_call"] + [*map(calls.get, call_ids)]

    return change


DUPLICATED_PROMPT = [PROMPT, make_reply("g", "A"), make_snapshot(make_user_message("n", "Hi"))]


@parametrize_changes(
    {
        "prompt first seen in a snapshot is moved": (
            [make_reply("g", "A"), make_snapshot(make_reply("g", "A"), PROMPT)],
            move_last("message", 1),
            [],
            [ORDER],
        ),
        "restated record is moved": (DUPLICATED_PROMPT, move_last("/restated", 1), [], [ORDER]),
        "call with its first input stays first": (
            [make_reply_with_two_calls("old"), make_reply_with_two_calls("new")],
            apply_all(swap_first_revision, reorder_calls("a", "b")),
            [],
            [],
        ),
        "call with a snapshot's input comes last": (
            [make_reply_with_two_calls("old"), make_snapshot(make_reply_with_two_calls("new"))],
            apply_all(swap_first_revision, reorder_calls("b", "a")),
            [],
            [],
        ),
        "gap for a corrupt line has another reason": (
            [b"truncated\n"],
            modify_last("gap", set_fields(reason="deleted")),
            [],
            ["damage/gap"],
        ),
    }
)
def test_record_order(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, None, change, *losses) == expected_rules


def add_duplicate_prompt(**fields):
    return add_records({"type": "message", "role": "user", "content": [make_text_part("Hi")], **fields})


JOINED = [
    make_user_message("u", f"One {SECRET}"),
    make_user_message("v", "Two"),
    make_snapshot(make_user_message("n", [f"One {SECRET}", "Two"])),
]
ONLY_RESPONSES = [
    *SIMPLE_CALL,
    make_user_message("r", [make_response("c")]),
    make_snapshot(*SIMPLE_CALL, make_user_message("n", [make_response("c")])),
]


@parametrize_changes(
    {
        "has another time": (
            DUPLICATED_PROMPT,
            modify_last("/restated", apply_all(convert_to_message("Hi"), set_fields(ts=LATER_TIMESTAMP))),
            [],
            ["times/other"],
        ),
        "has other spaces": (
            DUPLICATED_PROMPT,
            modify_last("/restated", convert_to_message("H i")),
            [],
            ["messages/not-invented"],
        ),
        "is written twice": (
            DUPLICATED_PROMPT,
            apply_all(omit_extension, add_duplicate_prompt(), add_duplicate_prompt(id="y")),
            [],
            ["messages/once"],
        ),
        "is written with its time, and again without": (
            DUPLICATED_PROMPT,
            apply_all(omit_extension, add_duplicate_prompt(ts=PROMPT["timestamp"]), add_duplicate_prompt(id="y")),
            [],
            ["messages/once"],
        ),
        "is written by its ID, and again": (
            DUPLICATED_PROMPT,
            apply_all(modify_last("/restated", convert_to_message("Hi")), add_duplicate_prompt()),
            [],
            ["messages/once"],
        ),
        "is written with a derived ID, and by its own": (
            DUPLICATED_PROMPT,
            apply_all(omit_extension, add_duplicate_prompt(), add_duplicate_prompt(id="n")),
            [],
            ["messages/once"],
        ),
        "is two, one timed and one not": (
            [
                PROMPT,
                make_user_message("v", "Hi"),
                make_snapshot(make_user_message("m", "Hi"), make_user_message("n", "Hi")),
            ],
            apply_all(omit_extension, add_duplicate_prompt(ts=PROMPT["timestamp"]), add_duplicate_prompt(id="y")),
            [],
            [],
        ),
        "is two, of which one is a record of the extension": (
            [
                PROMPT,
                make_user_message("v", "Hi"),
                make_snapshot(make_user_message("m", "Hi"), make_user_message("n", "Hi")),
            ],
            modify_last("/restated", apply_all(convert_to_message("Hi"), set_fields(id="derived"))),
            [],
            [],
        ),
        "joins texts, with another marker for a credential": (
            JOINED,
            modify_last("/restated", convert_to_message("One ***", "Two")),
            [],
            [],
        ),
        "joins other texts of the same length": (
            [
                make_user_message("u", "One"),
                make_user_message("v", "Two"),
                make_snapshot(make_user_message("n", ["One", "Two"])),
            ],
            modify_last("/restated", convert_to_message("Two", "One")),
            [],
            ["messages/not-invented"],
        ),
        "is written under the original's ID": (
            DUPLICATED_PROMPT,
            apply_all(omit_extension, add_duplicate_prompt(id="u")),
            [],
            ["asr/unique-ids", "messages/once"],
        ),
        "is none, when context returns to its own segment": (
            [CONTEXT, make_snapshot(), make_snapshot(CONTEXT)],
            add_duplicate_prompt(content=[make_text_part(CONTEXT["content"])]),
            [],
            ["messages/once"],
        ),
        "is none, when a message has its ID again with other text": (
            [PROMPT],
            add_duplicate_prompt(id="u", content=[make_text_part("H")]),
            [],
            ["asr/unique-ids", "messages/once"],
        ),
        "only carries responses": (
            ONLY_RESPONSES,
            modify_last("/restated", convert_to_message("alpha")),
            [],
            ["messages/responses-are-no-prompt"],
        ),
    }
)
def test_duplicate_message(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, None, change, *losses) == expected_rules


change_last_message_id = modify_last("message", apply_all(set_fields(id="other"), remove_fields("ts")))


@parametrize_changes(
    {
        "renamed, with only media": (
            [make_user_message("u", [PNG]), make_user_message("v", [OTHER_PNG])],
            apply_all(change_last_message_id, remove_first("message")),
            ["media", "timestamps"],
            ["messages/native-id"],
        ),
        "renamed, without its media": (
            [make_user_message("u", ["See", PNG])],
            apply_all(change_last_message_id, modify_last("message", set_text("See"))),
            ["media", "timestamps"],
            ["messages/native-id"],
        ),
        "renamed, with only spaces": (
            [make_user_message("u", " ")],
            change_last_message_id,
            ["timestamps"],
            ["messages/native-id"],
        ),
        "other text before its media": (
            [make_user_message("u", ["See", PNG])],
            modify_last("message", lambda prompt: prompt["content"].insert(0, make_text_part("Do "))),
            [],
            ["messages/text-exact"],
        ),
        "media that a notice has too is dropped": (
            [make_user_message("i", [PNG], type="info"), make_user_message("u", ["See", PNG])],
            modify_last("message", lambda prompt: remove_parts(prompt, "image")),
            [],
            ["media/kept"],
        ),
        "same image twice": (make_call_lines(make_response("c"), PNG, PNG), apply_all(), [], []),
        "cut output has other text": (
            make_call_lines(
                make_response("c", "Output too large. Showing first 1 and last 4 characters. For full output see: x\n")
            ),
            modify_last("tool_result", set_text("Other", truncated=False)),
            [],
            ["results/output"],
        ),
        "credential is kept beside whole output": (
            make_call_lines(make_response("c", "out", error=SECRET)),
            modify_last("tool_result", set_fields(error={"message": SECRET}, truncated=False)),
            [],
            ["secrets/redacted"],
        ),
    }
)
def test_content_matching(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, None, change, *losses) == expected_rules


REVERTED_TEXT = [make_reply("g", text) for text in ("One", "Two", "One")]
FAILURES = [
    line
    for error in ("Oops", "Ouch")
    for line in make_call_lines(make_response("c", None, error=error), status="error")
]
PATCHED = [PROMPT, {"$patch": {"updates": [{"id": "u", "content": [{"text": "Ho"}]}]}}]
IMAGE_ADDED_BY_SNAPSHOT = [*SIMPLE_CALL, make_snapshot(*make_call_lines(make_response("c", "beta"), OTHER_PNG))]
ERROR_THEN_OUTPUTS = [
    *ERROR_REVISIONS[:1],
    *(line for output in ("other", "out", "last") for line in make_call_lines(make_response("c", output))),
]


def reverse_revisions(records):
    revisions = filter_by_type(records, "/revision")
    records[:] = [record for record in records if record not in revisions] + revisions[::-1]


@parametrize_changes(
    {
        "first of two equal values, matched by its chain": (
            REVERTED_TEXT,
            apply_all(swap_first_revision, remove_positions),
            [],
            [],
        ),
        "last of two equal values, matched by its position": (
            [{**line, "timestamp": LATER_TIMESTAMP} for line in REVERTED_TEXT],
            lambda records: remove_types(records, "/revision"),
            ["revision_history"],
            [],
        ),
        "first of two equal values, matched by its position": (
            REVERTED_TEXT,
            apply_all(swap_first_revision, lambda records: remove_types(records, "/revision")),
            ["revision_history"],
            [],
        ),
        "patched text, with the message's own time": (
            PATCHED,
            apply_all(swap_first_revision, modify_last("message", set_fields(ts=PROMPT["timestamp"]))),
            [],
            [],
        ),
        "patched text, with another time": (
            PATCHED,
            apply_all(swap_first_revision, modify_last("message", set_fields(ts=LATER_TIMESTAMP))),
            [],
            ["times/recorded"],
        ),
        "one value is part of another": (ERROR_THEN_OUTPUTS, reverse_revisions, [], []),
        "other thought": (
            THOUGHT_REVISIONS,
            set_revision_fields(content=[{"type": "reasoning", "text": "else"}, make_text_part("One")]),
            [],
            [REVISION_KEPT],
        ),
        "other media": (
            ERROR_REVISIONS,
            set_revision_fields(content=[make_text_part("out"), IMAGE]),
            [],
            [REVISION_KEPT],
        ),
        "other native counts": (
            USAGE_REVISIONS,
            modify_last(
                "/revision",
                lambda revision: ensure_extension(ensure_extension(revision)["value"])["usage"].update(input=9),
            ),
            [],
            [REVISION_KEPT],
        ),
        "no counts": (USAGE_REVISIONS, remove_revision_field("usage"), ["usage"], []),
        "error beside the output": (ERROR_REVISIONS, apply_all(), [], []),
        "error alone": (FAILURES, remove_revision_field("content"), [], []),
        "no content, and so no media": (IMAGE_ADDED_BY_SNAPSHOT, remove_revision_field("content"), ["tool_output"], []),
        "output without its media": (
            IMAGE_ADDED_BY_SNAPSHOT,
            set_revision_fields(content=[make_text_part("beta")]),
            ["tool_output"],
            [REVISION_KEPT],
        ),
        "prompt without its media": (
            [make_user_message("u", [PNG]), make_user_message("u", "Hi")],
            set_revision_fields(content=[]),
            ["media"],
            [],
        ),
    }
)
def test_revision_matching(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, None, change, *losses) == expected_rules


def link_call_to_second_inference(records):
    extra = duplicate_record(records, filter_by_type(records, "inference")[0])
    extra["usage"], filter_by_type(records, "tool_call")[0]["inferenceId"] = {"inputTokens": 1}, extra["id"]


@parametrize_changes(
    {
        "second inference with other counts": (SIMPLE_CALL, link_call_to_second_inference, [], ["usage/counted-once"]),
        "only an output count, and no thoughts": (
            [make_reply("g", "A", tokens={"output": 2})],
            modify_last("inference", remove_fields("usage")),
            [],
            [],
        ),
        "count that is no integer is read": (
            [make_reply("g", "A", tokens={"input": "5", "output": 2})],
            modify_last("inference", lambda inference: inference["usage"].update(inputTokens=5)),
            [],
            [],
        ),
        "wrong total before another update": (
            SIMPLE_CALL,
            add_records({"type": "session_info", "usage": {"inputTokens": 1}}, {"type": "session_info", "missing": []}),
            [],
            ["usage/totals"],
        ),
        "inference of the wrong shape is named": (
            SIMPLE_CALL,
            modify_last("inference", set_fields(usage=1)),
            [],
            ["asr/shape"],
        ),
    }
)
def test_usage_matching(lines, change, losses, expected_rules, get_violated_rules):
    assert get_violated_rules(lines, None, change, *losses) == expected_rules
