"""Define a modified converter as a function of the reference output, and judge it on a case."""

import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cache

from gemini_conformance.formats.asr.vocabulary import EXTENSION, get_extension
from gemini_conformance.util.temporary import create_temporary_directory
from tests.converters.in_memory import judge_files
from tests.support.files import convert_with_reference, encode_jsonl, filter_by_type, read_records


@dataclass(frozen=True)
class ModifiedConverter:
    name: str
    write: Callable
    """Maps a case to the bytes of each output file."""
    rule: str | None = None
    """The ID of the rule that must detect a mutant."""
    also: tuple[str, ...] = ()
    """The IDs of the other rules that the same bug violates."""

    def judge(self, case):
        """Return the verdict for `case`, or None if the output equals the reference output."""
        files = self.write(case)
        return None if files == encode_reference_output(case) else judge_files(case, files)


@cache
def _pickle_snapshots(directory):
    return pickle.dumps([read_records(path) for path in sorted(directory.iterdir())])


@cache
def _encode_snapshots(directory):
    return tuple(map(encode_jsonl, pickle.loads(_pickle_snapshots(directory))))


def get_reference_output(case):
    """Return a mutable copy of the expected records of each session of `case`."""
    return pickle.loads(_pickle_snapshots(case.expected))


def encode_reference_output(case):
    return list(_encode_snapshots(case.expected))


def modify_sessions(change):
    """`change(sessions)` edits the list of sessions in place."""

    def write(case):
        sessions = get_reference_output(case)
        change(sessions)
        return [encode_jsonl(records) for records in sessions]

    return write


def modify_records(change):
    """`change(records)` edits each session in place."""
    return modify_sessions(lambda sessions: [change(records) for records in sessions])


def modify_each_record(kind):
    """`change(record)` edits each record of a type in place."""
    return lambda change: modify_records(lambda records: [change(record) for record in filter_by_type(records, kind)])


def modify_bytes(change):
    """`change(data)` returns the modified bytes of an output file."""
    return lambda case: list(map(change, encode_reference_output(case)))


def modify_input_files(change):
    """`change(directory)` edits a copy of the input, to simulate a bug in a converter's parser."""

    def write(case):
        with create_temporary_directory() as directory:
            case.copy_input(directory)
            before = {path: path.read_bytes() for path in directory.rglob("*.json*")}
            change(directory)
            if before == {path: path.read_bytes() for path in directory.rglob("*.json*")}:
                return encode_reference_output(case)
            sessions = list(
                convert_with_reference(directory / case.recordings_directory.relative_to(case.folder)).values()
            )
        for records in sessions:
            remove_optional_history(records)
        return [encode_jsonl(records) for records in sessions]

    write.runs_reference = True
    return write


def modify_input_lines(change):
    """`change(lines)` edits the records of each journal in place. An empty record is a skipped line."""

    def modify_files(directory):
        for path in directory.rglob("*.jsonl"):
            with suppress(ValueError):
                lines = [json.loads(line) for line in path.read_bytes().split(b"\n") if line]
                before = deepcopy(lines)
                if all(isinstance(line, dict) for line in lines):
                    change(lines)
                if lines != before:
                    path.write_bytes(encode_jsonl(line or b"\n" for line in lines))

    return modify_input_files(modify_files)


def ensure_extension(record):
    """Return the extension fields of `record`, creating them if absent."""
    return record.setdefault("_meta", {}).setdefault(EXTENSION, {})


def remove_records(records, predicate):
    """Remove the records that match `predicate`, their revisions, and the links to them."""
    removed_ids = {record["id"] for record in records if predicate(record)}
    removed_ids |= {
        record["id"] for record in filter_by_type(records, "/revision") if ensure_extension(record)["of"] in removed_ids
    }
    records[:] = [record for record in records if record["id"] not in removed_ids]
    for record in records:
        for fields in (record, get_extension(record).get("value", {})):
            if fields.get("inferenceId") in removed_ids:
                del fields["inferenceId"]
        for field in ("supersedes", "call"):
            if get_extension(record).get(field) in removed_ids:
                del ensure_extension(record)[field]


def remove_types(records, *kinds):
    remove_records(records, lambda record: record["type"].removeprefix(EXTENSION) in kinds)


def remove_optional_history(records):
    remove_types(records, "/prune", "/members", "/order", "/restated")
    for record in records:
        for field in ("source", "again", "segments"):
            get_extension(record).pop(field, None)


def declare_losses(records, *losses):
    records[0]["missing"] = sorted({*records[0]["missing"], *losses})


def undeclare_losses(records, *losses):
    records[0]["missing"] = [name for name in records[0]["missing"] if name not in losses]


def get_parts(record, *kinds):
    return [part for part in record.get("content", ()) if part["type"] in kinds]


def remove_parts(record, *kinds):
    if "content" in record:
        record["content"] = [part for part in record["content"] if part["type"] not in kinds]


def make_text_part(text):
    return {"type": "text", "text": text}


def is_harness(record):
    return record.get("author") == "harness"


def get_text_messages(records, role):
    return [
        message
        for message in filter_by_type(records, "message")
        if message["role"] == role and not is_harness(message) and get_parts(message, "text")
    ]


def duplicate_record(records, record, suffix="again"):
    """Insert a copy of `record` after it, with `suffix` appended to its ID, and return the copy."""
    copy = {**json.loads(json.dumps(record)), "id": f"{record['id']}:{suffix}"}
    get_extension(copy).pop("supersedes", None)
    records.insert(records.index(record) + 1, copy)
    return copy
