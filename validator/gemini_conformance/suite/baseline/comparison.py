"""Compare the result of one case with its entry in a baseline."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from gemini_conformance.findings import Finding, Rule, format_count, has_no_errors
from gemini_conformance.suite.baseline import rules
from gemini_conformance.suite.baseline.contents import CaseBaseline, Item, count_by_rule, reduce_to_rules
from gemini_conformance.suite.baseline.identity import CaseIndex
from gemini_conformance.suite.baseline.known import get_waivable_rules, partition_result_findings
from gemini_conformance.suite.runner import CaseResult


def summarize_result(result: CaseResult, index: CaseIndex) -> CaseBaseline:
    _, errors = partition_result_findings(result, get_waivable_rules(result))
    lost = Counter(map(index.identify, result.verdict.lost))
    return CaseBaseline(index.fact_count, index.digest, Counter(map(index.identify, errors)), lost)


def make_finding(result: CaseResult, rule: Rule, message: str) -> Finding:
    return Finding(rule, message, case=result.case.name)


class CaseComparison:
    """Compares items by identity. If the entry has none, or indexes other records, it compares counts by rule."""

    def __init__(self, result: CaseResult, recorded: CaseBaseline, index: CaseIndex) -> None:
        self._result, self._index = result, index
        self._has_identities = recorded.digest == index.digest
        self._recorded, self._current = map(self._reduce_entry, (recorded, summarize_result(result, index)))
        self._added_fact_count = 0 if recorded.facts is None else index.fact_count - recorded.facts

    def classify_findings(self, path: Path) -> tuple[list[Finding], list[Finding]]:
        """Return `(reported, known)`. `path` names the baseline in messages."""
        differences: list[Finding] = []
        waived_items = Counter[Item]()
        for rule in sorted(self._recorded.failed_rules):
            recorded, current = (_filter_rule(entry.findings, rule) for entry in (self._recorded, self._current))
            outcome, message = self._compare_errors(rule, recorded, current, path) or (None, "")
            differences += [make_finding(self._result, outcome, message)] if outcome else []
            if outcome is not rules.MORE_FINDINGS:
                waived_items += current
            else:  # If a count rose, any of the findings with that identity may be the new one.
                waived_items.update(item for item in current if current[item] <= recorded[item])
        reported: list[Finding] = []
        known: list[Finding] = []
        for finding in self._result.verdict.findings:
            item = self._reduce_item(self._index.identify(finding))
            (known if finding.severity == "error" and item in waived_items else reported).append(finding)
        if has_no_errors(reported) and self._recorded.facts is not None:  # Errors can cause further losses.
            reported += self._compare_losses()
        return reported + differences, known

    def _reduce_item(self, item: Item) -> Item:
        return item if self._has_identities else Item(item.rule)

    def _reduce_entry(self, entry: CaseBaseline) -> CaseBaseline:
        if self._has_identities:
            return entry
        return replace(entry, findings=reduce_to_rules(entry.findings), lost=reduce_to_rules(entry.lost))

    def _is_explained_by_upgrade(self, recorded: Counter[Item], current: Counter[Item]) -> bool:
        """Return whether the case's facts changed, and `current` exceeds `recorded` by at most the added facts."""
        return bool(self._added_fact_count) and current.total() - recorded.total() <= max(self._added_fact_count, 0)

    def _compare_errors(
        self, rule: str, recorded: Counter[Item], current: Counter[Item], path: Path
    ) -> tuple[Rule, str] | None:
        if current == recorded or (current and self._recorded.facts is None):
            return None
        count = format_count(current.total(), "finding")
        message = f"{rule} has {count} here, where the baseline has {recorded.total()}."
        if self._is_explained_by_upgrade(recorded, current):
            return rules.OUTDATED, f"The case has changed. {message}"
        if not current:
            return rules.UNEXPECTED_PASS, f"{path} lists {rule}, which the case no longer breaks."
        if current < recorded:
            return rules.IMPROVED, message
        if self._has_identities:
            message = f"{rule} has {format_count((current - recorded).total(), 'finding')} that the baseline lacks."
        return rules.MORE_FINDINGS, message

    def _compare_losses(self) -> list[Finding]:
        result, recorded, current = self._result, self._recorded, self._current
        fixed_errors = recorded.findings - current.findings  # A fact that was wrong may now be lost.
        new_losses = current.lost - recorded.lost - fixed_errors
        if not new_losses:
            recovered = recorded.lost - current.lost
            message = f"The case loses fewer facts than the baseline: {_format_counts(recovered)}."
            return [make_finding(result, rules.IMPROVED, message)] if recovered else []
        if self._is_explained_by_upgrade(recorded.lost, current.lost):
            message = f"The case has new facts, and loses some: {_format_counts(new_losses)}."
            return [make_finding(result, rules.OUTDATED, message)]
        findings = list(self._report_new_losses(new_losses))
        reported_rules = {finding.rule.id for finding in findings}
        counts = _format_counts(Counter(item for item in new_losses.elements() if item.rule in reported_rules))
        return [*findings, make_finding(result, rules.NEW_LOSS, f"The case loses facts that it kept: {counts}.")]

    def _report_new_losses(self, new_losses: Counter[Item]) -> Iterator[Finding]:
        """Yield an error for each fact that may be newly lost, except for the fields of a lost record."""
        items = [(self._reduce_item(self._index.identify(fact)), fact) for fact in self._result.verdict.lost]
        items = [(item, fact) for item, fact in items if item in new_losses]
        lost_records = {(fact.session, fact.entity_key) for _, fact in items if fact.field is None}
        # Report entire records first: a link to a lost record is only a consequence.
        for item, fact in sorted(items, key=lambda pair: pair[1].field is not None):
            if fact.field is None or (fact.session, fact.entity_key) not in lost_records:
                total, count = self._current.lost[item], new_losses[item]
                label = "A new loss" if total == count else f"Of {total} such losses, {count} new"
                finding, rule = fact.finding(self._result.case.name), replace(fact.rule, severity="error")
                yield replace(finding, rule=rule, message=f"{label}: {finding.message}")


def _filter_rule(items: Counter[Item], rule: str) -> Counter[Item]:
    return Counter({item: count for item, count in items.items() if item.rule == rule})


def _format_counts(items: Counter[Item]) -> str:
    return ", ".join(f"{count} of {rule}" for rule, count in count_by_rule(items.elements()).most_common())
