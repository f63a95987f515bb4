"""The boundary cases are current, and their expected output is checked without the reference's reader."""

import json

import pytest

from gemini_conformance import export_cases, load_cases, run, select_cases
from gemini_conformance.boundaries import values
from gemini_conformance.boundaries.generated_cases import GENERATED_CASES
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.suite.converters import Function
from gemini_conformance.suite.output_check import list_alternatives
from tests.converters.kit import ModifiedConverter, modify_records
from tests.converters.variations import VARIATIONS
from tests.corpus.boundary_cases import DEFINITION_PATHS, DIRECTORY, FILES_BY_CASE, SCHEMA, TYPED_FIELDS
from tests.support.files import BOUNDARY_CASES, filter_by_type, get_text, parametrize_cases
from tests.support.values import find_missing_values


def read_sessions(name):
    sessions = BOUNDARY_CASES[f"authored/boundaries/{name}"].read_expected_sessions()
    return {records[0]["sessionId"]: records for records in sessions}


def test_stored_cases_are_current():
    """After a change, run `python -m tests.corpus.boundary_cases`, and update the snapshots."""
    actual = {path: path.read_bytes() for path in DIRECTORY.rglob("*") if path.is_file()}
    expected = {DIRECTORY / case / name: data for case, files in FILES_BY_CASE.items() for name, data in files.items()}
    assert actual == expected


def test_every_object_of_the_schema_has_field_variants():
    objects = {name for name, definition in SCHEMA.items() if "required" in definition or "properties" in definition}
    other_objects = {"header", "session", "message", "otherMessage", "rewind", "update", "memoryScratchpad"}
    assert objects - DEFINITION_PATHS.keys() == {*other_objects, "functionCall"}


@parametrize_cases(among=BOUNDARY_CASES)
def test_expected_output_has_every_value(case):
    files = [path for path in case.folder.glob("chats/**/*.json*") if path.is_file()]
    sessions = {records[0]["sessionId"]: records for records in case.read_expected_sessions()}
    assert find_missing_values(files, sessions) == []


@pytest.mark.parametrize("kind", values.TEXTS)
def test_expected_texts_are_exact(kind):
    records, texts = read_sessions(f"text-{kind}")["session-a"], values.TEXTS[kind]
    messages = filter_by_type(records, "message")
    assert [(message["role"], get_text(message)) for message in messages] == [
        (role, text) for text in texts for role in ("user", "assistant", "system")
    ]
    assert not any(message.keys() & {"origin", "truncated"} for message in messages if message["role"] != "system")
    assert [call["input"]["query"] for call in filter_by_type(records, "tool_call")][::2] == list(texts)
    results = filter_by_type(records, "tool_result")
    assert [(get_text(result), result.get("truncated")) for result in results[::2]] == [(text, None) for text in texts]
    assert [result["error"]["message"] for result in results[1::2]] == list(texts)


def test_each_wrong_type_and_corrupt_line_is_a_gap():
    for name, count in (("wrong-types", len(TYPED_FIELDS)), ("corrupt-lines", len(values.CORRUPT_LINES))):
        assert sum(len(filter_by_type(records, "gap")) for records in read_sessions(name).values()) == count


@parametrize_cases(lambda case: case.is_generated, BOUNDARY_CASES)
def test_generated_case_is_deterministic_and_has_one_correct_output(case):
    build_files = GENERATED_CASES[case.name][0]
    assert build_files() == build_files()
    assert not any(map(list_alternatives, discover_sessions([case.folder / "chats"]).sessions))


def test_reference_conforms():
    verdict = run(cases=BOUNDARY_CASES.values()).verdict
    assert (verdict.findings, verdict.total.fidelity) == ([], 1)


@pytest.mark.parametrize("output_format", ["asr", "atif"])
def test_exported_generated_cases_are_ordinary_cases(output_format, tmp_path):
    cases = export_cases(tmp_path, load_cases(["many-segments", "symbolic-link"]), output_format=output_format)
    assert {".atif." in path.name for path in tmp_path.glob("**/expected/*")} == {output_format == "atif"}
    exported = select_cases(corpus=tmp_path)
    assert [(case.name, case.manifest) for case in exported] == [(case.name, case.manifest) for case in cases]
    assert run(cases=exported).passed


def test_keep_saves_a_generated_case(tmp_path):
    (result,) = run(Function(lambda *_: None), load_cases(["symbolic-link"]), keep=tmp_path).results
    (recording,), (expected,) = result.kept.glob("input/chats/*.jsonl"), result.kept.glob("expected/*")
    assert recording.is_symlink()
    assert json.loads(recording.read_text().splitlines()[0])["sessionId"] == expected.stem


@parametrize_cases(lambda case: not case.is_generated, BOUNDARY_CASES)
def test_valid_variations_pass(case):
    # These assume that every session has usage, and that no call ID equals a record ID.
    variations = [v for v in VARIATIONS if v.__name__ not in ("add_totals_and_estimated_cost", "rename_derived_ids")]
    converter = ModifiedConverter("", modify_records(lambda records: [variation(records) for variation in variations]))
    assert [finding.message for finding in converter.judge(case).findings if finding.severity == "error"] == []
