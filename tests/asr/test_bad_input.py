"""Malformed files give findings, and an unreadable path does not hide the findings of other paths."""

import json
import os

import pytest

from gemini_conformance import validate
from tests.support.files import write_lines

HEADER = (
    b'{"type":"session","id":"h","formatVersion":"0.1","agent":{"name":"zed"},"sessionId":"s",'
    b'"producer":{"name":"p","version":"1","method":"native"}}\n'
)


def make_gap(fields):
    return b'{"type":"gap","id":"g","reason":"unknown",%b}\n' % fields


def make_nested_array(depth):
    return b"[" * depth + b"]" * depth


LINES = {
    "binary": (bytes(range(11, 256)) + b"\n", ["asr/framing"]),
    "encoded surrogate": (make_gap(b'"detail":"\xed\xa0\x80"'), ["asr/framing"]),
    "two records": (make_gap(b'"a":1').rstrip() + make_gap(b'"a":1'), ["asr/framing"]),
    "escaped key twice": (make_gap(b'"a":[{"b":1,"\\u0062":1}]'), ["asr/framing"]),
    "too deep to read": (make_gap(b'"a":' + make_nested_array(200_000)), ["asr/framing"]),
    "deep and unknown": (make_gap(b'"a":' + make_nested_array(249)), []),
    "deeper than the limit": (make_gap(b'"a":' + make_nested_array(250)), ["asr/framing"]),
    "deep and wrong": (make_gap(b'"detail":' + make_nested_array(249)), ["asr/shape"]),
    "surrogate and wrong": (make_gap(b'"\\ud800":1,"count":"\\udfff"'), ["asr/shape"]),
    "long integer": (make_gap(b'"count":' + b"9" * 5000), []),
    "long negative integer": (make_gap(b'"count":-' + b"9" * 5000), ["asr/shape"]),
    "huge exponent": (make_gap(b'"count":1e999'), []),
    "huge number for text": (make_gap(b'"detail":1e999'), ["asr/shape"]),
    "CRLF": (make_gap(b'"a":1').replace(b"\n", b"\r\n"), []),
}


@pytest.mark.parametrize("name", LINES)
def test_malformed_line(name, tmp_path):
    line, rule_ids = LINES[name]
    findings = validate(write_lines(tmp_path / "a.jsonl", [HEADER, line]))
    assert [(finding.rule.id, finding.output.line) for finding in findings] == [(rule, 2) for rule in rule_ids]


def test_after_many_invalid_records_each_gets_its_first_error(tmp_path):
    records = [{"type": "gap", "id": f"{index:0200}", "reason": 1, "count": -1} for index in range(600)]
    lines = [finding.output.line for finding in validate(write_lines(tmp_path / "a.jsonl", [HEADER, *records]))]
    assert set(lines) == set(range(2, 602))
    assert (lines.count(2), lines.count(601)) == (2, 1)


@pytest.mark.parametrize(("part_count", "error_count"), [(1000, 50), (100_000, 1)])
def test_errors_of_one_record_are_bounded(part_count, error_count, tmp_path):
    record = {"type": "message", "id": "m", "role": "user", "content": [1] * part_count}
    findings = validate(write_lines(tmp_path / "a.jsonl", [HEADER, record]))
    assert len(findings) == error_count
    assert findings[0].message == "At /content/0: 1 must be of type object."


@pytest.mark.parametrize(
    "path", ["absent.jsonl", "empty", "a.annotations.jsonl", "x" * 300], ids=lambda path: path[:20]
)
def test_unreadable_path_does_not_hide_other_findings(path, command, tmp_path):
    write_lines(tmp_path / "a.jsonl", [HEADER, b"\n"])
    write_lines(tmp_path / "a.annotations.jsonl", [])
    (tmp_path / "empty").mkdir()
    result = command("validate", path, "a.jsonl", "--format", "json")
    assert result.returncode == 2
    assert path in result.stderr
    assert [(f["file"], f["line"]) for f in json.loads(result.stdout)["findings"]] == [("a.jsonl", 2), (path, None)]


def test_directory_expands_to_its_session_streams(command, tmp_path):
    write_lines(tmp_path / "directory.jsonl" / "a.jsonl", [HEADER])
    write_lines(tmp_path / "a.annotations.jsonl", [{"type": "annotation", "id": "a"}])
    (tmp_path / "device.jsonl").symlink_to(os.devnull)
    result = command("validate", ".")
    assert (result.returncode, result.stdout) == (0, "PASSED  Validated 1 file. 0 errors, 0 warnings.\n")
