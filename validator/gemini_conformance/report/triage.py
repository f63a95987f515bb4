"""Rank failing rules: first those that hide other failures, then in the order of their causes."""

from collections import Counter

from msgspec import Struct

from gemini_conformance.findings import Finding, Rule
from gemini_conformance.judge.verdict import Tally, Verdict, merge_verdicts
from gemini_conformance.report.grouping import get_case_names, group_by_case, group_by_rule
from gemini_conformance.report.model import Report

BLOCKING_RULES = (
    *("run/finishes", "identity/session-present", "identity/one-output"),
    *("asr/framing", "asr/header", "asr/shape", "asr/last-line", "extension/shape"),
)
"""The rules whose violation prevents records from being judged, the broadest first."""


class HiddenFacts(Struct):
    """The facts of a case that count as not kept only because its output was unreadable."""

    blocking_rule: str
    facts: Verdict


class FindingGroup(Struct):
    """The findings of one rule, smallest case first."""

    findings: list[Finding]
    hidden_count: int
    """The number of facts that could not be judged because of these findings."""

    @property
    def rule(self) -> Rule:
        return self.findings[0].rule

    @property
    def cases(self) -> set[str]:
        return get_case_names(self.findings)


def find_hidden_facts(report: Report) -> dict[str | None, HiddenFacts]:
    """Return the hidden facts by case name. The key is None if `report` has no cases."""
    all_findings = [*report.findings, *report.known]
    hidden = {}
    for case, findings in (group_by_case(all_findings) if report.cases else {None: all_findings}).items():
        finding_counts = Counter(finding.rule.id for finding in findings)
        verdict = report.cases.get(case or "") if report.cases else report.verdict
        if verdict and (blocking_rule := next((rule for rule in BLOCKING_RULES if rule in finding_counts), None)):
            is_unreadable = not verdict.total.kept
            unreported = {
                rule: Tally(0, tally.lost if is_unreadable else 0, max(tally.violated - finding_counts[rule], 0))
                for rule, tally in verdict.rules.items()
            }
            if (facts := Verdict(rules=unreported)).total.expected:
                hidden[case] = HiddenFacts(blocking_rule, facts)
    return hidden


def rank_findings(report: Report, findings: list[Finding]) -> list[FindingGroup]:
    """Group `findings`, a subset of those of `report`, by rule, in the order in which to fix them."""
    sizes = {name: verdict.total.expected for name, verdict in (report.cases or {}).items()}
    hidden_by_case = find_hidden_facts(report)
    groups = []
    for group in group_by_rule(findings):
        group.sort(key=lambda finding: (sizes.get(finding.case or "", 0), (finding.case or "") if sizes else ""))
        cases = get_case_names(group) if sizes else {None}
        hidden_in_cases = (hidden for case, hidden in hidden_by_case.items() if case in cases)
        blocked = merge_verdicts(hidden.facts for hidden in hidden_in_cases if hidden.blocking_rule == group[0].rule.id)
        groups.append(FindingGroup(group, blocked.total.expected))
    ranks = {rule_id: rank for rank, cause in reversed(list(enumerate(report.causes))) for rule_id in cause.rules}
    groups.sort(key=lambda group: (ranks.get(group.rule.id, len(report.causes)), -len(group.cases)))
    return sorted(groups, key=lambda group: (group.rule.severity != "error", -group.hidden_count))
