"""Findings and lost facts identify the entity, the model field, and the value in the candidate's file."""

import pytest

from tests.converters.kit import ensure_extension
from tests.judge.samples import (
    LATER_TIMESTAMP,
    PROMPT,
    SIMPLE_CALL,
    add_records,
    drop_types,
    modify_last,
    remove_fields,
    set_fields,
    set_text,
)
from tests.support.files import filter_by_type

LINES = [PROMPT, *SIMPLE_CALL]
EXTENSION_POINTER = "/_meta/com.google.gemini-cli"
WRONG_VALUES = {
    "title": ("session", set_fields(title="Other"), "title", "/title"),
    "start time": ("session", set_fields(startedAt=LATER_TIMESTAMP), "timestamp", "/startedAt"),
    "role": ("message", set_fields(role="user"), "role", "/role"),
    "author": ("message", set_fields(author="human"), "author", "/author"),
    "message time": ("message", set_fields(ts=LATER_TIMESTAMP), "timestamp", "/ts"),
    "message ID": ("message", set_fields(id="other"), "key", "/id"),
    "input": ("tool_call", set_fields(input={"a": 1}), "input", "/input"),
    "name": ("tool_call", set_fields(name="other"), "name", "/name"),
    "usage link": ("tool_call", set_fields(inferenceId="u"), "usage_key", "/inferenceId"),
    "status": ("tool_result", set_fields(status="failed"), "status", "/status"),
    "output": ("tool_result", set_text("Other"), "text", "/content"),
    "error": ("tool_result", set_fields(error={"message": "Oops"}), "error_message", "/error/message"),
    "truncated": ("tool_result", set_fields(truncated=True), "is_truncated", "/truncated"),
    "count": ("inference", lambda record: record["usage"].update(inputTokens=1), "input_tokens", "/usage/inputTokens"),
    "position": (
        "tool_call",
        lambda record: ensure_extension(record)["source"].update(line=9),
        "source",
        f"{EXTENSION_POINTER}/source",
    ),
}


@pytest.mark.parametrize(("record_type", "change", "field", "json_pointer"), WRONG_VALUES.values(), ids=WRONG_VALUES)
def test_wrong_value(record_type, change, field, json_pointer, converted, judge_change):
    lines = [PROMPT, {**SIMPLE_CALL[0], "content": "Reading"}]
    records = converted(*lines)
    record = filter_by_type(records, record_type)[-1]
    (finding,) = judge_change(lines, record_type, change).findings
    assert (finding.entity_key, finding.field) == (record["id"], field)
    assert (finding.output.line, finding.output.json_pointer) == (records.index(record) + 1, json_pointer)


def test_absent_entity_has_expected_key_and_no_field(converted, judge_change):
    (result,) = filter_by_type(converted(*LINES), "tool_result")
    (finding,) = judge_change(LINES, None, drop_types("tool_result")).findings
    assert (finding.entity_key, finding.field, finding.output.json_pointer) == (result["id"], None, None)


def test_unexpected_entity_has_key_relative_to_expected_entity(converted, judge_change):
    call = {"type": "tool_call", "id": "extra", "callId": "d", "name": "other"}
    (finding,) = judge_change(LINES, None, add_records(call)).findings
    expected_key = f"{converted(*LINES)[-1]['id']}+1"
    assert (finding.entity_key, finding.field, finding.output.json_pointer) == (expected_key, None, "")


def test_lost_fact_has_key_and_field(judge_change):
    (fact,) = judge_change([PROMPT], None, modify_last("message", remove_fields("ts")), "timestamps").lost
    assert (fact.entity_key, fact.field) == (PROMPT["id"], "timestamp")
