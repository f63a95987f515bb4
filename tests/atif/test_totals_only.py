"""A tool that reports only token totals can write them as a trajectory with no steps."""

import pytest

import gemini_conformance as kit
from tests.support.files import CASES, write_lines


@pytest.mark.parametrize(("output_tokens", "failing_rules"), [(80, set()), (81, {"usage/totals"})])
def test_final_metrics_without_steps_are_the_totals(output_tokens, failing_rules, tmp_path):
    metrics = {"total_input_tokens": 1007, "total_output_tokens": output_tokens}
    trajectory = {"agent": {"name": "gemini-cli"}, "final_metrics": metrics}
    records = [
        {"type": "meta", "meta": {"schema_version": "ATIF-v2.0", "document_type": "trajectories"}},
        {"type": "trajectory", "session_id": "session-a", "trajectory_id": "session-a", "trajectory": trajectory},
    ]
    output = write_lines(tmp_path / "totals.atif.jsonl", records)
    recordings = CASES["authored/usage/all-counts"].folder / "chats"
    verdict = kit.check(recordings, output, scope=kit.named_scope("usage-totals"))
    assert {finding.rule.id for finding in verdict.findings if finding.severity == "error"} == failing_rules
