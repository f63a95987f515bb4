"""A verdict does not depend on the process that judges."""

import sys
from pathlib import Path

import pytest

import gemini_conformance as kit
from gemini_conformance.suite import judge_pool, output_check
from gemini_conformance.util import forks

EXAMPLE_CONVERTER = Path(__file__).parents[2] / "docs" / "example_converter.py"


@pytest.mark.parametrize(("scope_name", "may_fork"), [("core-only", True), ("surviving", False)])
def test_workers_give_same_verdicts(monkeypatch, scope_name, may_fork):
    cases = kit.load_cases(["secrets/credentials", "boundaries/symbolic-link", "legacy/flattened-mention"])
    converter = kit.load_converter(
        [sys.executable, str(EXAMPLE_CONVERTER), "--serve"], keep_alive=True, scope=scope_name
    )
    expected = kit.run(converter, cases, jobs=1).verdict
    monkeypatch.setattr(judge_pool, "_MIN_CASES_PER_WORKER", 1)
    monkeypatch.setattr(judge_pool, "get_cpu_count", lambda: 2)
    if not may_fork:
        monkeypatch.setattr(forks, "can_fork", lambda: False)
        monkeypatch.delattr(output_check, "read_session")  # Only a new interpreter can judge now.
    actual = kit.run(converter, cases, jobs=2).verdict
    assert expected.findings
    assert (actual.findings, actual.rules, actual.lost) == (expected.findings, expected.rules, expected.lost)
