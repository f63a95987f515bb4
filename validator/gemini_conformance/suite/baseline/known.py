"""Match known failures by rule alone, for recordings that are not corpus cases."""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from gemini_conformance.findings import Finding
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.suite.baseline import file
from gemini_conformance.suite.keep_alive import STATELESS
from gemini_conformance.suite.runner import FINISHES, CaseResult, count_errors_by_rule


def read_known_rules(baseline: str | Path | None, cases: Collection[str] | None = None) -> frozenset[str]:
    """Return the IDs of the rules that `baseline` lists as failing in any of `cases` (default: all)."""
    recorded = file.read_baseline(Path(baseline)).cases if baseline else {}
    return frozenset(
        rule for name in recorded if cases is None or name in cases for rule in recorded[name].failed_rules
    )


def suggest_known_rules(findings: list[Finding], baseline_rules: Collection[str]) -> list[Finding]:
    """Return `findings`, with a hint to use `--known-rule` in each error of `baseline_rules`."""
    hint = "The baseline lists this rule for corpus cases only. To search past it, add `--known-rule {}`."
    return [
        replace(finding, advice=f"{finding.advice or finding.rule.hint} {hint.format(finding.rule.id)}")
        if finding.severity == "error" and finding.rule.id in baseline_rules
        else finding
        for finding in findings
    ]


def require_kept_facts(verdict: Verdict, known: list[Finding]) -> list[Finding]:
    """Return `known`, or move it into `verdict` if no fact was kept: a converter that fails everything must fail."""
    if verdict.total.kept:
        return known
    verdict.findings += known
    return []


def get_waivable_rules(result: CaseResult) -> set[str]:
    """Return the failed rules that a baseline may list. Timeouts, signals and state leaks are too flaky."""
    failed_rules = count_errors_by_rule(result.verdict).keys() - {STATELESS.id}
    return failed_rules - {FINISHES.id} if result.failure and not result.failure.orderly else failed_rules


def partition_result_findings(result: CaseResult, rules: Collection[str]) -> tuple[list[Finding], list[Finding]]:
    return partition_findings(result.verdict.findings, get_waivable_rules(result).intersection(rules))


def partition_findings(findings: list[Finding], rules: Collection[str]) -> tuple[list[Finding], list[Finding]]:
    """Return `(reported, known)`, where `known` has the errors of `rules`."""
    reported: list[Finding] = []
    known: list[Finding] = []
    for finding in findings:
        (known if finding.rule.id in rules and finding.severity == "error" else reported).append(finding)
    return reported, known
