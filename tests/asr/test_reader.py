"""Sessions survive a round trip through ASR, and findings point to the wrong value."""

import pytest

from gemini_conformance.conversion.serializer import build_session
from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.formats.asr.serializer import write_session
from gemini_conformance.formats.asr.vocabulary import EXTENSION, REVISION, get_extension
from gemini_conformance.formats.registry import find_outputs
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.suite.output_check import check_case
from gemini_conformance.util.jsonio import decode
from tests.converters.kit import get_reference_output
from tests.judge.harness import judge_lines
from tests.support.files import CASES

EXTENSION_POINTER = f"/_meta/{EXTENSION}"


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_the_judge_passes_each_session_that_the_format_writes(case, tmp_path):
    for index, recorded_session in enumerate(discover_sessions([case.folder / "chats"]).sessions):
        (tmp_path / f"{index}.jsonl").write_bytes(write_session(build_session(recorded_session)))
    verdict = check_case(case, find_outputs(tmp_path))
    # `write_session` does not redact, so credentials get their warning.
    assert {finding.rule.id for finding in verdict.findings} <= {"secrets/redacted"}
    assert verdict.total.lost == 0


@pytest.mark.parametrize(
    ("record_type", "change", "field", "json_pointer"),
    [
        ("tool_call", lambda record: record.update(name="other"), "name", "/name"),
        ("tool_call", lambda record: record.update(inputText=f"[{len(record.pop('input'))}]"), "input", "/inputText"),
        ("tool_call", lambda record: record.pop("name"), "name", ""),
        ("tool_result", lambda record: record.update(exec={"exitCode": 7}), "exit_code", "/exec/exitCode"),
        ("tool_call", lambda record: get_extension(record).update(model="x"), "model", f"{EXTENSION_POINTER}/model"),
        ("tool_call", lambda record: get_extension(record).update(model=7), None, f"{EXTENSION_POINTER}/model"),
        ("tool_call", lambda record: record.update(name=7), "/name", "/name"),
        (REVISION, lambda record: record.update(turnId="other"), "turn_id", "/turnId"),
        (
            REVISION,
            lambda record: get_extension(record)["value"].update(turnId="other"),
            "turn_id",
            f"{EXTENSION_POINTER}/value/turnId",
        ),
    ],
    ids=["attribute", "alias", "absent", "claim", "extension", "extension-schema", "schema", "revision", "value"],
)
def test_a_finding_has_the_field_and_its_json_pointer(record_type, change, field, json_pointer):
    case = CASES["authored/revisions/input-changes"]
    (expected,), (actual,) = get_reference_output(case), get_reference_output(case)
    change(next(record for record in actual if record["type"] == record_type))
    findings = judge_lines(expected, actual).findings
    assert [(finding.field, finding.output.json_pointer) for finding in findings] == [(field, json_pointer)]


def test_truncated_survives_a_round_trip_on_every_record():
    (records,) = get_reference_output(CASES["authored/revisions/input-changes"])
    session = read_session(record | {"truncated": True} for record in records)
    written_records = [decode(line) for line in write_session(session).splitlines()]
    assert [record.get("truncated") for record in written_records] == [True] * len(records)
