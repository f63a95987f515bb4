"""The reference converter's output equals the snapshots, which are the expectations that `run` uses."""

import re

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension

from gemini_conformance import convert
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.suite.output_check import list_alternatives
from gemini_conformance.util.jsonio import encode_lines
from tests.support.files import ALL_CASES, PROJECT, parametrize_cases

STORED_CASES = {name: case for name, case in ALL_CASES.items() if not case.is_generated}
ATIF_DIRECTORY = PROJECT / "snapshots" / "atif"


def make_snapshot_extension(path):
    class JsonLinesSnapshot(SingleFileSnapshotExtension):
        file_extension = "jsonl"

        @classmethod
        def dirname(cls, *, test_location):
            return str(path.parent)

        @classmethod
        def get_snapshot_name(cls, *, test_location, index=0):
            return path.stem

        @classmethod
        def get_file_basename(cls, *, test_location, index):
            return path.stem

        def matches(self, *, serialized_data, snapshot_data):
            return _remove_kit_version(serialized_data) == _remove_kit_version(snapshot_data)

        def diff_lines(self, serialized_data, snapshot_data):
            return super().diff_lines(serialized_data.decode(), snapshot_data.decode())

    return JsonLinesSnapshot


def _remove_kit_version(data):
    """A release of the kit alone changes no expectation."""
    return re.sub(rb'"version":"[^"]*"', b"", data, count=1)


@parametrize_cases(among=STORED_CASES)
@pytest.mark.parametrize("output_format", ["asr", "atif"])
def test_output_equals_snapshot(case, output_format, snapshot, tmp_path):
    case.copy_input(tmp_path / "input")
    files = convert(tmp_path / "input", tmp_path / "output", output_format=output_format).files.values()
    directory = case.expected if output_format == "asr" else ATIF_DIRECTORY / case.name
    for file in files:
        assert file.read_bytes() == snapshot(extension_class=make_snapshot_extension(directory / file.name))
    if not snapshot.update_snapshots:
        assert {path.name for path in directory.iterdir()} == {file.name for file in files}


@parametrize_cases(among=STORED_CASES)
def test_alternatives_equal_their_snapshots(case, snapshot):
    loads = [
        load
        for session in discover_sessions([case.recordings_directory]).sessions
        for load in list_alternatives(session)
    ]
    paths = [case.alternatives_directory / f"{index}.jsonl" for index in range(1, len(loads) + 1)]
    for load, path in zip(loads, paths, strict=True):
        assert encode_lines(load()) == snapshot(extension_class=make_snapshot_extension(path))
    if not snapshot.update_snapshots:
        assert sorted(case.alternatives_directory.glob("*")) == paths


def test_every_snapshot_belongs_to_a_case():
    cases = list(STORED_CASES.values())
    root = next(directory for directory in cases[0].expected.parents if directory.name == "snapshots")
    directories = {path.parent for path in root.rglob("*") if path.is_file()}
    expected = {case.expected for case in cases} | {ATIF_DIRECTORY / case.name for case in cases}
    assert directories - {case.alternatives_directory for case in cases} == expected
