"""Outputs that the ASR project's own tools wrote."""

import pytest

from gemini_conformance import check
from tests.support.files import SHARED, needs_shared

pytestmark = needs_shared


def get_errors(name):
    directory = SHARED / "asr" / "gemini" / name
    findings = check(directory / "native.jsonl", directory / "asr.jsonl").findings
    return [(finding.rule.id, finding.recording.line) for finding in findings if finding.severity == "error"]


@pytest.mark.parametrize("name", ["convert-w1-conv-a", "doc-worked-example", "convert-vendor-content"])
def test_conforming_output_passes(name):
    assert get_errors(name) == []


def test_export_that_hides_a_rewind_fails():
    assert get_errors("upstream-native-export") == [
        ("identity/producer-method", 1),
        ("identity/source-format", 1),
        ("history/rewind-shown", 6),
    ]
