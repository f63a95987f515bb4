import json

import jsonschema
import pytest

from gemini_conformance import validate
from gemini_conformance.formats.asr.schema_validation import SCHEMAS
from tests.support.files import SHARED, needs_shared, write_lines

HEADER = {
    "type": "session",
    "id": "header",
    "formatVersion": "0.1",
    "agent": {"name": "gemini-cli"},
    "sessionId": "s",
    "producer": {"name": "test", "version": "1", "method": "converter"},
}
MESSAGE = {"type": "message", "id": "m", "role": "user", "content": []}
CALL = {"type": "tool_call", "id": "c", "callId": "1", "name": "read"}
RESULT = {"type": "tool_result", "id": "r", "callId": "1", "status": "completed"}


@pytest.mark.parametrize("path", sorted(SCHEMAS.iterdir()), ids=lambda path: path.name)
def test_schema_is_valid(path):
    jsonschema.Draft202012Validator.check_schema(json.loads(path.read_bytes()))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        pytest.param([HEADER, MESSAGE, CALL, RESULT], [], id="valid"),
        pytest.param(
            [HEADER, {**MESSAGE, "role": "_new", "extra": 1, "content": [{"type": "text", "text": "\ud800"}]}],
            [],
            id="vendor-values",
        ),
        pytest.param([], [("asr/header", 1)], id="empty"),
        pytest.param([MESSAGE, HEADER], [("asr/header", 1), ("asr/header", 2)], id="header-second"),
        pytest.param(
            [HEADER, b"\n", b"[]\n", b'{"a":NaN}\n'],
            [("asr/framing", 2), ("asr/framing", 3), ("asr/framing", 4)],
            id="no-objects",
        ),
        pytest.param([b"\xef\xbb\xbf", HEADER], [("asr/framing", 1)], id="byte-order-mark"),
        pytest.param([HEADER, {**MESSAGE, "id": "m\n"}], [("asr/shape", 2)], id="control-in-id"),
        pytest.param([HEADER, {**MESSAGE, "ts": "2027-02-30T00:00:00Z"}], [("asr/shape", 2)], id="impossible-date"),
        pytest.param([HEADER, MESSAGE, MESSAGE], [("asr/unique-ids", 3)], id="same-id-twice"),
        pytest.param(
            [HEADER, CALL, RESULT, {**RESULT, "id": "r2"}], [("asr/one-result-per-call", 4)], id="two-results"
        ),
        pytest.param([HEADER, CALL], [("asr/unpaired", 2)], id="no-result"),
        pytest.param([HEADER, b'{"type":'], [("asr/last-line", 2)], id="truncated-last-line"),
        pytest.param([HEADER, {"type": "com.example/note", "id": "n"}], [("asr/unfamiliar", 2)], id="vendor-record"),
        pytest.param([HEADER, {"type": "inference", "id": "i"}], [("asr/model-declared", 2)], id="no-model"),
        pytest.param(
            [HEADER, {"type": "inference", "id": "i"}, {"type": "session_info", "id": "s", "missing": ["model"]}],
            [],
            id="model-declared-later",
        ),
    ],
)
def test_findings(lines, expected, tmp_path):
    findings = validate(write_lines(tmp_path / "a.jsonl", lines))
    assert [(finding.rule.id, finding.output.line) for finding in findings] == expected


@needs_shared
@pytest.mark.parametrize("directory", sorted(SHARED.glob("asr/fixtures/*")), ids=lambda path: path.name)
def test_agrees_with_upstreams_fixture(directory):
    actual = sorted((finding.output.line, finding.severity) for finding in validate(directory / "stream.jsonl"))
    if (directory / "expected.json").exists():
        expected = json.loads((directory / "expected.json").read_bytes())
        assert actual == sorted((finding["line"], finding["severity"]) for finding in expected)
    else:
        assert actual == ([(2, "error")] if directory.name == "move-origin" else [])
