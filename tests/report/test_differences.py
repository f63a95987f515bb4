"""The HTML report marks the field at a finding's JSON pointer."""

import json

import pytest

from gemini_conformance import Finding, Place, explain
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.report.html.differences import compare_fields, list_fields

CALL = {"type": "tool_call", "id": "a", "ts": "2027-01-01T10:00:00Z", "name": "read_file", "input": {"path": "a"}}


def compare_records(expected, actual, json_pointer, field="input", **options):
    output = Place("out", 1, text=json.dumps(actual), json_pointer=json_pointer)
    return compare_fields(
        Finding(explain("calls/name-and-input"), "", output, expected=json.dumps(expected), field=field, **options)
    )


def get_row_kinds(*arguments, **options):
    return {row.path: row.kind for row in compare_records(*arguments, **options) if row.kind != "same"}


@pytest.mark.parametrize(
    ("json_pointer", "marked", "dimmed"), [("/input", "input.path", "ts"), ("/ts", "ts", "input.path")]
)
def test_only_the_difference_at_the_pointer_is_marked(json_pointer, marked, dimmed):
    actual = CALL | {"id": "b", "ts": "2030-01-01T10:00:00Z", "input": {"path": "b"}, "custom": 1}
    assert get_row_kinds(CALL, actual, json_pointer) == {
        marked: "wrong",
        dimmed: "other",
        "id": "free",
        "custom": "free",
    }


def test_an_extension_field_is_marked():
    actual = CALL | {"_meta": {EXTENSION: {"model": "x", "status": "y"}}}
    assert get_row_kinds(CALL, actual, f"/_meta/{EXTENSION}/model") == {"ext.model": "wrong", "ext.status": "other"}


def test_an_absent_field_is_marked():
    actual = {"type": "tool_call", "id": "a", "input": {"path": "a"}}
    assert get_row_kinds(CALL, actual, "", "timestamp") == {"ts": "wrong", "name": "other"}


def test_extension_of_a_part_is_not_marked_with_its_text():
    expected = {"type": "message", "content": [{"type": "text", "text": "a", "_meta": {EXTENSION: {"author": "x"}}}]}
    actual = {"type": "message", "content": [{"type": "text", "text": "b"}]}
    assert get_row_kinds(expected, actual, "/content", "text") == {
        "content[0].text": "wrong",
        "content[0]._meta": "other",
    }


@pytest.mark.parametrize(
    ("record", "json_pointer"),
    [
        ({"type": "step", "step": {"source": "agent", "actions": [{"name": "b"}]}}, "/step/actions/0/name"),
        ({"source": "agent", "actions": [{"name": "b"}, {"name": "c"}]}, "/trajectory/steps/3/actions/0/name"),
    ],
)
def test_step_is_compared_with_or_without_its_envelope(record, json_pointer):
    expected = {"type": "step", "step": {"source": "user", "actions": [{"name": "a"}]}}
    kinds = get_row_kinds(expected, record, json_pointer, "name")
    assert [path for path, kind in kinds.items() if kind == "wrong"] == ["actions[0].name"]
    assert kinds["source"] == "other"


@pytest.mark.parametrize(("field", "path"), [("timestamp", "start_time"), ("input_tokens", "metrics.input_tokens")])
def test_absent_field_of_a_step_is_marked(field, path):
    expected = {"start_time": "t", "metrics": {"input_tokens": 1, "cost": 2}, "extensions": {"vendor": 1}}
    kinds = get_row_kinds(expected, {"metrics": {}}, "", field, is_absence=True)
    assert [name for name, kind in kinds.items() if kind == "wrong"] == [path]


def test_the_field_that_contains_the_pointer_is_marked_in_a_single_record():
    assert [path for path, _, is_marked in list_fields(json.dumps(CALL), "/input/path") if is_marked] == ["input"]


def test_records_of_two_types_are_not_compared():
    assert compare_records(CALL, {"type": "tool_result"}, "") is None


def test_long_texts_are_shown_from_their_first_difference():
    expected, actual = (CALL | {"input": {"path": f"{'x' * 900}{word}{'y' * 900}"}} for word in ("one", "two"))
    row = compare_records(expected, actual, "/input")[0]
    assert (row.expected.marked, row.actual.marked) == ("one", "two")
    assert len(row.actual.before + row.actual.after) < 200
