"""The reference's ATIF is valid, has the SDK's totals, and contains every fact of the recording once."""

import json
import subprocess
import sys
from collections import Counter

import atif
import pytest

from gemini_conformance import convert
from gemini_conformance.conversion.serializer import build_session, serialize_to_lines
from gemini_conformance.formats.asr import serializer as asr_serializer
from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif.event_stream import iter_event_records
from gemini_conformance.formats.atif.extension import to_asr_record, to_extension_data
from gemini_conformance.formats.atif.serializer import write_session
from gemini_conformance.formats.atif.step_groups import EntityGroups
from gemini_conformance.fuzz.generator import generate_operations
from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.model.entities import Message, ToolCall, ToolResult, Usage
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.suite.new_cases import write_files
from tests.support.files import (
    BOUNDARY_CASES,
    CASES,
    convert_with_reference,
    encode_jsonl,
    parametrize_cases,
    read_records,
    write_lines,
)
from tests.support.native import (
    TOKENS,
    make_call_entry,
    make_header,
    make_reply,
    make_response,
    make_snapshot,
    make_user_message,
)
from tests.support.values import AtifOutputIndex, find_missing_values

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
DERIVED_FIELDS = ("start_time", "end_time", "final_metrics", "step_count", "first_step_id", "parent_step_id")
SUMMARY = "<state_snapshot>\nSummary.\n</state_snapshot>"


def select_payloads(records, record_type):
    return [record[record_type] for record in records if record["type"] == record_type]


def assert_valid_with_sdk_totals(data):
    """Strict validation has no finding, and the SDK derives the same values from the steps."""
    assert atif.validate_bytes(data) == []
    document = atif.loads(data)
    actual = [item.session for item in document.sessions] + [item.trajectory for item in document.trajectories]
    document = atif.loads(data)
    for item in [item.session for item in document.sessions] + [item.trajectory for item in document.trajectories]:
        item.start_time = item.end_time = item.final_metrics = None
    document = atif.hydrate(document, recompute=True)
    expected = [item.session for item in document.sessions] + [item.trajectory for item in document.trajectories]
    for name in DERIVED_FIELDS:
        assert [getattr(item, name, None) for item in actual] == [getattr(item, name, None) for item in expected]


def assert_each_fact_once(records, session):
    """A consumer that ignores the extension counts what the session has."""
    entities = {
        kind: [entity for entity in session.entities if type(entity) is kind]
        for kind in (Message, ToolCall, ToolResult, Usage)
    }
    steps = select_payloads(records, "step")
    actions = [*step.get("actions", ()) for step in steps]
    for source, role in [("user", "user"), ("agent", "assistant")]:
        expected = [
            message.native_id for message in entities[Message] if (message.role, message.is_harness) == (role, False)
        ]
        actual = [*step.get("event_ids", ()) for step in steps if step["source"] == source]
        assert len(actual) == len(list(filter(None, expected)))
    assert Counter(action["name"] for action in actions if action["type"] == "tool") == Counter(
        call.name or "unknown" for call in entities[ToolCall]
    )
    assert sum("output" in action for action in actions) == sum(not r.omits_content for r in entities[ToolResult])
    totals = records[1]["session"].get("final_metrics", {})
    assert totals.get("total_output_tokens", 0) == sum(usage.output_tokens or 0 for usage in entities[Usage])
    assert totals.get("total_input_tokens", 0) == sum(
        usage.input_tokens + (usage.native_counts.get("tool") or 0)
        for usage in entities[Usage]
        if usage.input_tokens is not None
    )


def check_recordings(directory):
    """Assert every invariant for the sessions under `directory`, and return their records by session ID."""
    outputs, files = {}, []
    for session in discover_sessions([directory]).sessions:
        lines = serialize_to_lines(session, output_format="atif")
        records = outputs[session.id] = [json.loads(line) for line in lines]
        assert_valid_with_sdk_totals(b"".join(lines))
        assert_each_fact_once(records, build_session(session))
        files += [segment.path for segment in session.segments]
    assert find_missing_values(files, outputs, AtifOutputIndex) == []
    return outputs


@pytest.fixture
def convert_lines(tmp_path):
    def convert_journal(*lines):
        write_lines(tmp_path / "chats" / "session-a.jsonl", [make_header(), *lines])
        return check_recordings(tmp_path)["s"]

    return convert_journal


def summarize_trajectories(records):
    """By trajectory ID: its parent, its fork step, and the message ID of each step by `step_id`."""
    trajectories = {}
    for record in records:
        if trajectory := record.get("trajectory"):
            parent = trajectory.get("parent_trajectory_id"), trajectory.get("parent_step_id")
            trajectories[record["trajectory_id"]] = (*parent, {})
        elif step := record.get("step"):
            trajectories[record["trajectory_id"]][2][step["step_id"]] = step.get("event_ids", [None])[0]
    return trajectories


def make_turns(count):
    return [
        message
        for number in range(1, count + 1)
        for message in (make_user_message(f"u{number}", f"Question {number}"), make_reply(f"g{number}", f"A{number}"))
    ]


@parametrize_cases()
def test_case_satisfies_invariants(case):
    check_recordings(case.folder)


def test_boundary_cases_are_valid(request, tmp_path):
    cases = [
        case for case in BOUNDARY_CASES.values() if request.config.getoption("--whole-corpus") or not case.is_generated
    ]
    for case in cases:
        case.copy_input(tmp_path / case.name)
        for session in discover_sessions([tmp_path / case.name]).sessions:
            assert_valid_with_sdk_totals(b"".join(serialize_to_lines(session, output_format="atif")))


def test_generated_recordings_satisfy_invariants(request, tmp_path):
    count = 1000 if request.config.getoption("--whole-corpus") else 25
    for index, operations in enumerate(generate_operations(count, 0, all_writers=True)):
        write_files(simulate_operations(operations).project.files, tmp_path / str(index))
        assert check_recordings(tmp_path / str(index))


def test_later_rewind_becomes_parent_of_earlier_branch(convert_lines):
    records = convert_lines(*make_turns(3), {"$rewindTo": "u3"}, {"$rewindTo": "u2"}, make_user_message("u4", "New"))
    assert summarize_trajectories(records) == {
        "s": (None, None, {1: "u1", 2: "g1", 3: "u4"}),
        "s#rewind-2": ("s", 2, {3: "u2", 4: "g2"}),
        "s#rewind-1": ("s#rewind-2", 4, {5: "u3", 6: "g3"}),
    }


def test_rewind_of_first_message_is_self_contained(convert_lines):
    records = convert_lines(*make_turns(1), {"$rewindTo": "u1"})
    assert summarize_trajectories(records) == {"s": (None, None, {}), "s#rewind-1": ("s", None, {1: "u1", 2: "g1"})}


def test_rewind_of_duplicate_moves_original_step(convert_lines):
    turns = make_turns(2)
    duplicates = [{**message, "id": f"n{index}", "tokens": None, "model": None} for index, message in enumerate(turns)]
    records = convert_lines(*turns, make_snapshot(*duplicates), {"$rewindTo": "n2"})
    assert summarize_trajectories(records)["s#rewind-1"] == ("s", 2, {3: "u2", 4: "g2"})


@pytest.mark.parametrize(
    ("kept_ids", "expected"),
    [
        (["u2", "g2"], [{"trigger": "pruning", "boundary": "truncate", "step_id_start": 1, "step_id_end": 2}]),
        (["g1", "g2"], []),
        (["summary", "g2"], [{"boundary": "replace", "summary": SUMMARY, "step_id_start": 1, "step_id_end": 3}]),
        (["summary", "g1"], [{"boundary": "replace", "summary": SUMMARY}]),
    ],
)
def test_compaction_has_range_only_if_contiguous(convert_lines, kept_ids, expected):
    messages = {message["id"]: message for message in [*make_turns(2), make_user_message("summary", SUMMARY)]}
    records = convert_lines(*make_turns(2), make_snapshot(*map(messages.get, kept_ids)))
    assert [step["compaction"] for step in select_payloads(records, "step") if "compaction" in step] == expected


def test_decreasing_timestamps_remain_valid(convert_lines):
    early, late = "2027-01-01T10:30:00+01:00", "2027-01-01T10:00:05.123456789Z"
    reply = make_reply(
        "g1", "Done", timestamp=early, toolCalls=[make_call_entry("c1", timestamp="2026-01-01T00:00:00Z")]
    )
    first, second = select_payloads(convert_lines(make_user_message("u1", "Go", timestamp=late), reply), "step")
    assert (first["start_time"], second.get("start_time"), second["end_time"]) == (late, None, early)
    assert second["actions"][0]["extensions"][EXTENSION]["ts"] == early


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ({**TOKENS, "tool": 7}, {"input": 107, "output": 15, "cache_read": 20, "reasoning": 5}),
        ({**TOKENS, "cached": 101}, {"input": 100, "output": 15, "reasoning": 5}),
        ({"cached": 3, "thoughts": 4}, {}),
    ],
)
def test_metrics_are_inclusive(convert_lines, tokens, expected):
    (step,) = select_payloads(convert_lines(make_reply("g1", "Done", tokens=tokens)), "step")
    assert step["metrics"].pop("extensions")[EXTENSION]["usage"] == tokens
    assert step["metrics"] == {f"{name}_tokens": count for name, count in expected.items()}


def test_result_without_call_is_not_a_tool_action(convert_lines):
    (step,) = select_payloads(convert_lines(make_user_message("r1", [make_response("c1")])), "step")
    (action,) = step["actions"]
    assert (step["source"], action["type"], action["output"][0]["text"]) == ("system", "system", "alpha")


def test_redaction_marks_innermost_field(convert_lines):
    call = make_call_entry("c1", f"Found {TOKEN}", args={"file_path": "a.txt", "note": TOKEN})
    records = convert_lines(make_reply("g1", "Done", toolCalls=[call]), {"unknown": TOKEN})
    assert TOKEN not in json.dumps(records)
    assert "redacted_content" in records[0]["meta"]["extensions"][EXTENSION]["missing"]
    (step,) = select_payloads(records, "step")
    (action,) = step["actions"]
    redaction = {"redactions": [{"strategy": "masked", "reason": "secret"}]}
    assert "modified_fields" not in step | step["content"][0]
    assert action["modified_fields"] == {"arguments": redaction}
    assert action["output"][0]["modified_fields"] == {"text": redaction}
    assert records[-1]["extension"]["data"]["truncated"] is True


def test_redaction_keeps_base64_media(convert_lines):
    data = "AAAA+AKIA" + "Q3ZT7XJ2M5NB6WRD" + "+AA"
    message = make_user_message("u1", [{"inlineData": {"mimeType": "image/png", "data": data}}])
    (step,) = select_payloads(convert_lines(message), "step")
    assert step["content"][0]["source"] == {"media_type": "image/png", "uri": f"data:image/png;base64,{data}"}


@pytest.mark.parametrize("name", ["captured/history/rewind-reverts-edits", "captured/history/compress"])
def test_dangling_links_and_duplicate_ids_remain_valid(name):
    (records,) = convert_with_reference(CASES[name].folder).values()
    for index in range(1, len(records)):
        for mutated in (records[:index] + records[index + 1 :], [*records, records[index]]):
            assert atif.validate_bytes(write_session(read_session(mutated))) == []


@parametrize_cases(lambda case: case.name.startswith(("captured/history", "captured/lineage", "authored/rewind")))
def test_events_consolidate_to_same_steps_and_tokens(case):
    for session in discover_sessions([case.folder]).sessions:
        records = [json.loads(line) for line in serialize_to_lines(session, output_format="atif")]
        events = encode_jsonl(iter_event_records(records))
        assert atif.validate_bytes(events) == []
        consolidated = [json.loads(line) for line in atif.dumps(atif.consolidate(atif.loads(events))).splitlines()]
        actual, expected = (
            {
                record["trajectory_id"]: [
                    record["trajectory"]["step_count"],
                    record["trajectory"].get("final_metrics", {}).get("total_input_tokens"),
                ]
                for record in document
                if record["type"] == "trajectory"
            }
            for document in (consolidated, records)
        )
        assert actual == expected


@parametrize_cases(lambda case: case.name.startswith(("authored/effects", "authored/damage", "authored/revisions")))
def test_extension_data_round_trips(case):
    for session in map(build_session, discover_sessions([case.folder]).sessions):
        entities = EntityGroups(session.entities).other_entities
        actual = [to_asr_record(to_extension_data(entity)) for entity in entities]
        assert actual == list(map(asr_serializer.to_record, entities))


def test_sharded_output_equals_buffered_output(tmp_path, monkeypatch):
    directory = CASES["captured/history/rewind"].folder
    (buffered_path,) = convert(directory, tmp_path / "buffered", output_format="atif").files.values()
    monkeypatch.setattr("gemini_conformance.conversion.output_files.MAX_BUFFERED_BYTES", 0)
    (sharded_path,) = convert(directory, tmp_path / "sharded", output_format="atif", jobs=3).files.values()
    assert read_records(sharded_path) == read_records(buffered_path)
    assert atif.validate(sharded_path) == []


def test_conversion_does_not_import_sdk(tmp_path):
    program = (
        "import sys, gemini_conformance as kit; assert kit.convert(*sys.argv[1:], output_format='atif').files; "
        "assert not {'atif', 'pydantic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, CASES["captured/history/rewind"].folder, tmp_path], check=True)
