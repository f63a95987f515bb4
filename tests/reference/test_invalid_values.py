"""Values that ASR cannot represent, and fields of the wrong type."""

import copy
import json

import pytest

from gemini_conformance import surviving_history
from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.support.files import convert_with_reference, encode_jsonl, filter_by_type, get_text, walk_paths
from tests.support.native import (
    make_call_entry,
    make_call_part,
    make_header,
    make_reply,
    make_response,
    make_snapshot,
    make_user_message,
)

FULL_REPLY = make_reply(
    "g",
    [
        {"text": "Hello"},
        {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
        make_call_part("c2"),
        make_response("c3"),
    ],
    thoughts=[{"subject": "S", "description": "D", "timestamp": "2027-01-01T10:00:01.000Z"}],
    displayContent="Shown",
    toolCalls=[
        make_call_entry("c1", name="write_file", agentId="child", timestamp="x", resultDisplay={"filePath": "/a"})
    ],
)


@pytest.mark.parametrize("invalid_value", [None, 7, -1.5, True, "", "\ud800", [], [[]], {}, {"a": 1}], ids=repr)
def test_wrong_field_type_affects_only_its_line(invalid_value, converted):
    patch = {"$patch": {"updates": [{"id": "u", "content": "Hi", "toolCalls": []}], "orderIds": ["u"]}}
    for line in (
        FULL_REPLY,
        make_snapshot(make_user_message("u", "Hi"), FULL_REPLY),
        patch,
        {"$rewindTo": "u"},
        {"$set": {"summary": "T"}},
    ):
        for *parents, key in walk_paths(line):
            container = invalid_line = copy.deepcopy(line)
            for step in parents:
                container = container[step]
            container[key] = invalid_value
            records = converted(make_user_message("u", "Hi"), invalid_line, make_user_message("v", "Bye"))
            messages = list(map(get_text, filter_by_type(records, "message")))
            assert (messages[0], messages[-1]) == ("Hi", "Bye")


@pytest.mark.parametrize(
    "message_id",
    [pytest.param("", id="empty"), pytest.param("a\nb", id="line-end"), pytest.param("x" * 300, id="too-long")],
)
def test_message_id_that_asr_forbids_is_kept_in_the_extension(message_id, converted):
    records = converted(make_reply(message_id, "Hello", toolCalls=[make_call_entry("c1")]))
    assert get_extension(filter_by_type(records, "message")[0])["id"] == message_id
    assert surviving_history(records) == {"journal.jsonl": [message_id]}


def test_invalid_timestamp_is_kept_in_the_extension(converted):
    header, message = converted(make_user_message("u", "Hi", timestamp="yesterday"))
    assert ("ts" in message, get_extension(message)["timestamp"]) == (False, "yesterday")
    assert "timestamps" in header["missing"]


def test_unsafe_integer_count_is_a_native_string(converted):
    records = converted(make_reply("g", tokens={"input": 2**53 + 1, "output": 3}))
    (inference,) = filter_by_type(records, "inference")
    assert (inference["usage"], get_extension(inference)["usage"]["input"]) == ({"outputTokens": 3}, "9007199254740993")
    assert "usage" in records[0]["missing"]


def test_repeated_id_in_legacy_document_is_a_native_record(tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps({**make_header(), "messages": [make_user_message("u", "Old"), make_user_message("u", "New")]})
    )
    (records,) = convert_with_reference(tmp_path).values()
    assert list(map(get_text, filter_by_type(records, "message"))) == ["New"]
    assert [get_text(get_extension(record)["native"]) for record in filter_by_type(records, "/native")] == ["Old"]
    assert "supersedes" not in json.dumps(records)
    assert "revision_history" in records[0]["missing"]


def test_integral_float_is_a_token_count(converted):
    assert converted(make_reply("g", tokens={"input": 100.0})) == converted(make_reply("g", tokens={"input": 100}))


@pytest.mark.parametrize("text", ["plain", "\ud800 https://example.com"])
def test_float_overflow_is_kept_as_a_string(text, converted):
    line = encode_jsonl([make_reply("g", toolCalls=[make_call_entry("c", args={"size": "HUGE", "text": text})])])
    (call,) = filter_by_type(converted(line.replace(b'"HUGE"', b"-1e999")), "tool_call")
    assert call["input"] == {"size": "-1e999", "text": text}
