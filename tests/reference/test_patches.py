"""`$patch`, which only gemini-cli versions after the pinned one write."""

import pytest

from gemini_conformance import surviving_history
from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.support.files import filter_by_type, get_text
from tests.support.native import (
    MASKED,
    make_call_entry,
    make_call_part,
    make_reply,
    make_reply_without_usage,
    make_response,
    make_user_message,
)

MESSAGES = [
    make_user_message("u1", "One"),
    make_reply("g1", "Two"),
    make_user_message("u2", "Three"),
    make_reply("g2", "Four"),
]


def is_reordering(record):
    return record["type"].endswith("/order") or get_extension(record).get("reorders", False)


@pytest.mark.parametrize(
    ("patch", "history", "reordered"),
    [
        pytest.param({"removeIds": ["u2", "absent", "u1"]}, ["g1", "g2"], False, id="removal"),
        pytest.param({"orderIds": ["u1", "g1", "u2", "g2"]}, ["u1", "g1", "u2", "g2"], False, id="same-order"),
        pytest.param({"orderIds": ["g1", "absent", "u1"]}, ["u2", "g2", "g1", "u1"], True, id="partial-order"),
        pytest.param(
            {"removeIds": ["g1"], "orderIds": ["g2", "g1", "u2"]}, ["u1", "g2", "u2"], True, id="removal-and-order"
        ),
    ],
)
def test_patch_changes_history(patch, history, reordered, converted):
    records = converted(*MESSAGES, {"$patch": patch})
    assert surviving_history(records) == {"journal.jsonl": history}
    assert ("ordering" in records[0]["missing"], any(map(is_reordering, records))) == (reordered, reordered)
    assert list(map(get_text, filter_by_type(records, "message"))) == ["One", "Two", "Three", "Four"]


def test_top_level_update_is_applied_before_updates(converted):
    records = converted(*MESSAGES, {"$patch": {"id": "g1", "content": "A", "updates": [{"id": "g1", "content": "B"}]}})
    assert [get_text(get_extension(record)["value"]) for record in filter_by_type(records, "/revision")] == ["A", "B"]


def test_update_of_an_absent_message_or_call_is_ignored(converted):
    updates = [
        {"id": "g2", "content": "Late"},
        {"id": "g1", "toolCalls": [{"id": "c9", "result": [make_response("c9")]}]},
    ]
    records = converted(*MESSAGES, {"$rewindTo": "u2"}, {"$patch": {"updates": updates}})
    assert filter_by_type(records, "/revision") + filter_by_type(records, "tool_result") == []


def test_masking_patch_does_not_replace_the_output(converted):
    masked = [make_response("c1", MASKED)]
    updates = [
        {"id": "g", "toolCalls": [{"id": "c1", "result": masked, "status": "error"}]},
        {"id": "r", "content": masked},
    ]
    records = converted(
        make_reply("g", toolCalls=[make_call_entry("c1")]),
        make_user_message("r", [make_response("c1")]),
        {"$patch": {"updates": updates}},
    )
    assert [(get_text(result), result["status"]) for result in filter_by_type(records, "tool_result")] == [
        ("alpha", "completed")
    ]
    (revision,) = [get_extension(record)["value"] for record in filter_by_type(records, "/revision")]
    assert (get_text(revision), revision["status"]) == (MASKED, "completed")
    assert "tool_output" not in records[0]["missing"]


def test_prompt_merged_into_a_response_message_stays_one_prompt(converted):
    merged = [make_response("c1"), {"text": "Next"}]
    updates = [{"id": "g", "toolCalls": [{"id": "c1", "result": merged}]}, {"id": "r", "content": merged}]
    records = converted(
        make_reply("g", toolCalls=[make_call_entry("c1")]),
        make_user_message("r", [make_response("c1")]),
        make_user_message("u", "Next"),
        {"$patch": {"updates": updates, "removeIds": ["u"]}},
    )
    assert [get_text(record) for record in records if get_text(record)] == ["alpha", "Next"]
    assert filter_by_type(records, "/revision") == []


def test_masked_response_without_an_original_is_a_rewrite(converted):
    records = converted(
        make_reply("g", toolCalls=[make_call_entry("c1")]),
        make_reply_without_usage("n1", [make_call_part("c1")]),
        make_user_message("n2", [make_response("c1", MASKED)]),
        {"$patch": {"removeIds": ["g"]}},
    )
    assert list(map(get_text, filter_by_type(records, "tool_result"))) == ["alpha"]


def test_unknown_patch_field_is_kept(converted):
    records = converted(*MESSAGES, {"$patch": {"pinIds": ["u1"]}})
    assert [get_extension(record)["native"] for record in filter_by_type(records, "/native")] == [
        {"$patch": {"pinIds": ["u1"]}}
    ]
    assert "unmapped_data" in records[0]["missing"]
