"""Group findings."""

from collections.abc import Callable, Iterable

from gemini_conformance.findings import Finding


def group_by[T, K](items: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return groups


def group_by_rule(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group `findings` by rule and severity. Errors come last, so that they are at the end of a log."""
    groups = group_by(findings, lambda finding: (finding.severity, finding.rule.id))
    return sorted(groups.values(), key=lambda group: group[0].severity == "error")


def group_by_severity(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group `findings` by rule, with errors first, and then by descending case count."""
    groups = group_by_rule(findings)
    return sorted(groups, key=lambda group: (group[0].severity != "error", -len(get_case_names(group))))


def group_by_case(findings: Iterable[Finding]) -> dict[str | None, list[Finding]]:
    return group_by(findings, lambda finding: finding.case)


def get_case_names(findings: Iterable[Finding]) -> set[str]:
    return {finding.case for finding in findings if finding.case}
