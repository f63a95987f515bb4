import json
from pathlib import Path

import pytest

from gemini_conformance import load_cases
from gemini_conformance.conversion.serializer import serialize_to_records
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.native.discovery import discover_sessions

PROJECT = Path(__file__).parents[2]
SHARED = PROJECT.parent / "shared"
ALL_CASES = {case.name: case for case in load_cases()}
BOUNDARY_CASES = {name: case for name, case in ALL_CASES.items() if case.is_named("authored/boundaries")}
HOME_CASES = {name: case for name, case in ALL_CASES.items() if case.is_home}
CASES = {name: case for name, case in ALL_CASES.items() if name not in BOUNDARY_CASES | HOME_CASES}
"""The single-project cases that are small enough to combine with every mutant, variation and scope."""

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the outside reference data in ../shared")


def parametrize_cases(where=lambda case: True, among=CASES):
    cases = [case for case in among.values() if where(case)]
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def read_records(path):
    with path.open("rb") as file:
        return [json.loads(line) for line in file]


def encode_jsonl(lines):
    """Records as JSON Lines. Bytes pass through, so that a test can write a broken line."""
    return b"".join(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_jsonl(lines))
    return path


def convert_with_reference(path):
    """The reference converter's records for each session under a path."""
    return {session.id: serialize_to_records(session) for session in discover_sessions([path]).sessions}


def filter_by_type(records, kind):
    """The records of a core type, or of an extension type such as `/rewind`."""
    return [record for record in records if record["type"].removeprefix(EXTENSION) == kind]


def get_text(record):
    return "".join(part["text"] for part in record.get("content", ()) if part["type"] == "text")


def walk_paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from walk_paths(value[key], (*path, key))
