"""Every value of a recording is in the output, repeats one that is, or is in a declared gap."""

import copy
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.suite.new_cases import write_files
from tests.support.files import (
    PROJECT,
    SHARED,
    convert_with_reference,
    encode_jsonl,
    needs_shared,
    parametrize_cases,
    walk_paths,
    write_lines,
)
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
from tests.support.strategies import make_sequence_strategy
from tests.support.values import find_missing_values, read_native_records

property_settings = settings(max_examples=60, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def find_lost_values(directory):
    files = [
        path for path in directory.rglob("*.json*") if "chats" in path.parts and path.suffix in (".json", ".jsonl")
    ]
    return find_missing_values([path for path in files if is_recording(path)], convert_with_reference(directory))


def is_recording(path):
    records = [record for _, record in read_native_records(path)]
    return any("sessionId" in record and ("projectHash" in record or len(records) > 1) for record in records)


@parametrize_cases()
def test_no_value_is_lost_in_corpus(case):
    assert find_lost_values(case.folder) == []


@pytest.mark.parametrize("directory", sorted(PROJECT.glob("tests/inputs/*/*/")), ids=lambda path: path.name)
def test_no_value_is_lost_in_regression_inputs(directory):
    assert find_lost_values(directory) == []


@needs_shared
def test_no_value_is_lost_in_external_recordings():
    directories = SHARED.glob("recordings/*/*")
    assert {directory.name: lost for directory in directories if (lost := find_lost_values(directory))} == {}


@seed(0)
@property_settings
@given(make_sequence_strategy(patches=True))
def test_no_value_is_lost_in_generated_recordings(sequence):
    with TemporaryDirectory() as directory:
        write_files(simulate_operations(sequence).project.files, Path(directory))
        assert find_lost_values(Path(directory)) == []


PNG = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
THOUGHT = {"subject": "Plan", "description": "Read it", "timestamp": "2027-01-01T10:00:01.000Z"}
DIFF = {"filePath": "/a", "fileName": "a", "fileDiff": "+x", "newContent": "x", "originalContent": "y"}
ENTRIES = [
    make_call_entry(
        "c1", description="Look", resultDisplay="Shown", agentId="child", timestamp="2027-01-01T10:00:02.000Z"
    ),
    make_call_entry(
        "c2", name="write_file", resultDisplay=DIFF, result=[make_response("c1"), make_response("c2"), PNG]
    ),
    make_call_entry("c3", status="executing", resultDisplay="So far", timestamp="2027-01-01T10:00:03.000Z"),
]
PROMPT = make_user_message(
    "u", [{"text": "Hi"}, PNG, {"fileData": {"fileUri": "gs://a"}}], displayContent=[{"text": "Typed"}]
)
REPLY = make_reply("g", [{"text": "Hello"}], thoughts=[THOUGHT], toolCalls=ENTRIES)
RESPONSES = make_user_message("r", [make_response("c1"), make_response("c2"), PNG])
AS_PARTS = [{"text": "**Plan** Read it", "thought": True}, {"text": "Hello"}, *map(make_call_part, ("c1", "c2", "c3"))]
DUPLICATES = [{**PROMPT, "id": "u2"}, make_reply_without_usage("g2", AS_PARTS), {**RESPONSES, "id": "r2"}]
UPDATE = {"id": "g2", "content": AS_PARTS, "toolCalls": [{"id": "c1", "result": [make_response("c1")]}]}
JOURNAL = [
    make_header(),
    *(PROMPT, REPLY, RESPONSES) * 2,
    *[{"$set": {"summary": "Title", "directories": ["/a"]}}] * 2,
    make_header(),
    make_snapshot(PROMPT, {**REPLY, "content": AS_PARTS}, RESPONSES),
    *DUPLICATES,
    make_snapshot(*DUPLICATES),
    {"$patch": {"updates": [UPDATE], "removeIds": ["r2"], "orderIds": ["u2", "g2"]}},
    {"$rewindTo": "g2"},
]


def insert_token(journal, path, token):
    """Return a copy of `journal` with `token` as a new field of the object at `path`, or replacing the string."""
    lines = [copy.deepcopy(line) for line in journal]
    container = lines
    for step in path[:-1]:
        container = container[step]
    if isinstance(container[path[-1]], dict):
        container[path[-1]]["new"] = token
    elif isinstance(container[path[-1]], str):
        container[path[-1]] = token
    return lines


@pytest.mark.parametrize("line", range(len(JOURNAL)))
def test_new_value_at_any_path_is_kept(line, tmp_path):
    for path in [(line,), *walk_paths(JOURNAL[line], (line,))]:
        write_lines(tmp_path / "chats" / "a.jsonl", insert_token(JOURNAL, path, "UNIQUE"))
        assert find_lost_values(tmp_path) == [], path


@seed(0)
@property_settings
@given(st.lists(st.sampled_from(list(walk_paths(JOURNAL))), min_size=2, max_size=12))
def test_several_new_values_are_kept(paths):
    journal = JOURNAL
    for index, path in enumerate(paths):
        journal = insert_token(journal, path, f"UNIQUE{index}!")
    with TemporaryDirectory() as directory:
        write_lines(Path(directory, "chats", "a.jsonl"), journal)
        assert find_lost_values(Path(directory)) == []


def test_repeated_value_is_written_once(converted):
    displayed_entry = make_call_entry(
        "c", "Output: PRINTED\n", args={"command": "COMMAND"}, description="COMMAND", resultDisplay="PRINTED"
    )
    other_entry = make_call_entry(
        "d", description="DESCRIBED", resultDisplay=[[{"text": "CELLS ", "bold": True}]], new="UNKNOWN"
    )
    reply = make_reply("g", toolCalls=[displayed_entry, other_entry])
    output = encode_jsonl(converted(reply, reply, make_snapshot(reply), make_snapshot(reply)))
    assert [output.count(word) for word in (b"PRINTED", b"COMMAND", b"DESCRIBED", b"CELLS", b"UNKNOWN")] == [1] * 5


def test_find_missing_values_detects_a_dropped_value(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "Hi")])
    sessions = convert_with_reference(path)
    write_lines(path, [make_header(), make_user_message("u", "Hi", more=["gone", 77])])
    assert [value for *_, value in find_missing_values([path], sessions)] == ["gone", 77]
