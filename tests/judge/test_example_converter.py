"""The example in docs/ shares no code with the reference, and conforms by declaring its losses."""

import runpy
import subprocess
import sys

import pytest

from gemini_conformance import check
from gemini_conformance.formats.registry import find_outputs
from gemini_conformance.suite.output_check import check_case
from tests.support.files import ALL_CASES, CASES, PROJECT, parametrize_cases, read_records, write_lines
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

EXAMPLE = PROJECT / "docs" / "example_converter.py"
convert = runpy.run_path(str(EXAMPLE))["convert"]

PROMPT = make_user_message("u1", "Question")
EXTRA_RECORDINGS = {
    "forbidden-ids": [make_user_message("x" * 300, "Long"), make_user_message("a\nb", "Control")],
    "time-is-not-rfc-3339": [make_user_message("u2", "Again", timestamp="2027-01-01 10:00")],
    "snapshot-grows-text": [make_reply("g1", "An"), make_snapshot(PROMPT, make_reply("g1", "Answer"))],
    "thought-has-only-a-subject": [make_reply("g1", "Answer", thoughts=[{"subject": "Plan", "description": ""}])],
    "entry-finishes-a-part": [
        make_reply("g1", [make_call_part("c1")]),
        {**make_reply_without_usage("g2", ""), "toolCalls": [make_call_entry("c1")]},
    ],
    "duplicated-entry": [
        make_reply("g1", "Reading", toolCalls=[make_call_entry("c1")]),
        make_snapshot(PROMPT, {**make_reply_without_usage("g2", "Reading"), "toolCalls": [make_call_entry("c1")]}),
    ],
    "patch-adds-a-reply": [make_reply("g1"), {"$patch": {"updates": [{"id": "g1", "content": "Answer"}]}}],
    "patch-adds-a-result": [
        make_reply("g1", toolCalls=[make_call_entry("c1", status="executing", result=None)]),
        {"$patch": {"updates": [{"id": "g1", "toolCalls": [{"id": "c1", "result": [make_response("c1")]}]}]}},
    ],
}


def get_errors(verdict):
    return [(finding.rule.id, finding.message) for finding in verdict.findings if finding.severity == "error"]


@parametrize_cases(among=ALL_CASES)
def test_passes_every_case(case, tmp_path):
    convert(case.folder, tmp_path)
    assert get_errors(check_case(case, find_outputs(tmp_path))) == []


@pytest.mark.parametrize("name", EXTRA_RECORDINGS)
def test_passes_other_recordings(name, tmp_path):
    write_lines(tmp_path / "chats" / "session.jsonl", [make_header(), PROMPT, *EXTRA_RECORDINGS[name]])
    convert(tmp_path, tmp_path / "output")
    assert get_errors(check(tmp_path / "chats", tmp_path / "output")) == []


def test_loses_a_rewind_and_passes_only_by_declaring_it(tmp_path):
    case = CASES["captured/history/rewind"]
    subprocess.run([sys.executable, "-I", "-S", EXAMPLE, case.folder, tmp_path], check=True)
    verdict = check_case(case, find_outputs(tmp_path))
    assert verdict.passed
    assert verdict.total.lost > 0

    (path,) = tmp_path.iterdir()
    assert "com.google.gemini-cli" not in path.read_text()
    records = read_records(path)
    records[0]["missing"].remove("revision_history")
    write_lines(path, records)
    assert [rule for rule, _ in get_errors(check_case(case, find_outputs(tmp_path)))] == ["history/rewind-shown"]
