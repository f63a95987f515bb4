"""The view model of the HTML report: causes, failing rules, losses, fidelity and cases, in display order."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from gemini_conformance.findings import Finding
from gemini_conformance.judge.verdict import Tally, Verdict, merge_verdicts
from gemini_conformance.report import triage
from gemini_conformance.report.causes import Cause
from gemini_conformance.report.grouping import group_by, group_by_case
from gemini_conformance.report.losses import LossGroup, group_losses
from gemini_conformance.report.model import Report
from gemini_conformance.report.text import format_excluded_cases
from gemini_conformance.report.topics import CONTENT, EXTRAS, Topic, group_by_topic
from gemini_conformance.suite.excerpts import attach_excerpts
from gemini_conformance.suite.runner import EXCERPTS

_MAX_FINDINGS_WITHOUT_CASE = 50


class ExampleView(Struct):
    """The findings of one rule in one case."""

    anchor: str
    case: str | None
    findings: list[Finding]
    total: int
    hints: list[str]


class RuleCard(Struct):
    """One rule with errors, known failures or warnings."""

    anchor: str
    outcome: str
    group: triage.FindingGroup
    examples: list[ExampleView]


class SectionView(Struct):
    anchor: str
    heading: str
    cards: list[RuleCard]


class LossCard(Struct):
    group: LossGroup
    example: ExampleView
    cases: Counter[str]
    rules: Counter[str]


class CaseView(Struct):
    name: str
    verdict: Verdict
    status: str
    """`failed`, `known`, `warned`, `lossy` or `lossless`."""
    findings: list[tuple[RuleCard, ExampleView]]
    losses: Counter[str]
    hidden: triage.HiddenFacts | None


class ReportView:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._hidden = triage.find_hidden_facts(report)
        self.unjudged = merge_verdicts(hidden.facts for hidden in self._hidden.values())
        self.sections = list(self._build_sections())
        self.errors = [card for section in self.sections for card in section.cards if card.outcome == "error"]
        self.losses = self._build_loss_cards()
        self._attach_excerpts()
        self.cases = list(self._build_case_views())
        self.cases_by_directory = group_by(self.cases, lambda case: case.name.rpartition("/")[0])
        self.excluded_cases = format_excluded_cases(report)

    @property
    def fidelity(self) -> dict[str, list[tuple[Topic, Tally, Tally]]]:
        """`(topic, all facts, hidden facts)` rows by heading. Hidden facts count as neither lost nor violated."""
        if not (verdict := self._report.verdict) or not verdict.total.expected:
            return {}
        tallies, hidden = group_by_topic(verdict), group_by_topic(self.unjudged)
        return {
            heading: [(topic, tallies[topic], hidden[topic]) for topic in topics if tallies[topic].expected]
            for heading, topics in (("Content", CONTENT), ("Links and extras", EXTRAS))
        }

    def list_examples(self, cause: Cause) -> list[tuple[str, ExampleView]]:
        """Return the ID of each rule of `cause`, with the example in its smallest case."""
        findings = group_by(cause.findings, lambda finding: finding.rule.id)
        examples = {(card.group.rule.id, example.case): example for card in self.errors for example in card.examples}
        keys = ((rule_id, findings[rule_id][0].case) for rule_id in cause.rules)
        return [(key[0], examples[key]) for key in keys if key in examples]

    def _build_sections(self) -> Iterator[SectionView]:
        report = self._report
        errors = [finding for finding in report.findings if finding.severity == "error"]
        warnings = [finding for finding in report.findings if finding.severity == "warning"]
        sections = [(f"part-{number}", part.heading, part.findings) for number, part in enumerate(report.sections, 1)]
        sections = sections or [("broken", "Broken rules", errors), ("warnings", "Warnings", warnings)]
        failing_rules = {finding.rule.id for finding in errors}
        for section_anchor, heading, findings in [*sections, ("known", "Known failures", report.known)]:
            cards = []
            for group in triage.rank_findings(report, findings):
                # A rule can have an error, a known failure and a warning. The error gets the unprefixed anchor.
                outcome, rule_id = "known" if section_anchor == "known" else group.rule.severity, group.rule.id
                needs_prefix = outcome == "known" or (outcome == "warning" and rule_id in failing_rules)
                anchor = f"{outcome}:{rule_id}" if needs_prefix else rule_id
                cards.append(RuleCard(anchor, outcome, group, list(_build_examples(report, group, anchor))))
            if cards:
                yield SectionView(section_anchor, heading, cards)

    def _build_loss_cards(self) -> list[LossCard]:
        """Exclude the facts that are absent only because the output was unreadable."""
        unreadable_cases = {case for case, hidden in self._hidden.items() if hidden.facts.total.lost}
        cards = []
        for group in group_losses(loss for loss in self._report.iter_losses() if loss.case not in unreadable_cases):
            loss = group.example
            example = ExampleView(f"lost:{group.name}", loss.case, [loss.to_finding()], 1, group.hints)
            cases = Counter(loss.case for loss in group.losses if loss.case)
            cards.append(LossCard(group, example, cases, Counter(loss.fact.rule.id for loss in group.losses)))
        return cards

    def _attach_excerpts(self) -> None:
        """Read each file once. A case's findings already have excerpts, because its output is deleted."""
        examples = [example for section in self.sections for card in section.cards for example in card.examples]
        examples = [example for example in examples if not example.case] + [card.example for card in self.losses]
        for case, case_examples in group_by(examples, lambda example: example.case).items():
            source = self._report.sources.get(case or "")
            findings = [*example.findings for example in case_examples]
            attached = iter(attach_excerpts(findings, len(findings), source.folder.joinpath if source else Path))
            for example in case_examples:
                example.findings = [next(attached) for _ in example.findings]

    def _build_case_views(self) -> Iterator[CaseView]:
        pairs = ((card, example) for section in self.sections for card in section.cards for example in card.examples)
        findings_by_case, statuses = group_by(pairs, lambda pair: pair[1].case), self._report.statuses
        for name, verdict in sorted((self._report.cases or {}).items()):
            findings = findings_by_case.get(name, [])
            losses = Counter({card.group.name: card.cases[name] for card in self.losses if name in card.cases})
            passing_status = "warned" if findings else "lossy" if losses else "lossless"
            status = passing_status if statuses[name] == "passed" else statuses[name]
            yield CaseView(name, verdict, status, findings, losses, self._hidden.get(name))


def _build_examples(report: Report, group: triage.FindingGroup, anchor: str) -> Iterator[ExampleView]:
    for case, findings in group_by_case(group.findings).items():
        displayed = findings[: EXCERPTS if case else _MAX_FINDINGS_WITHOUT_CASE]
        hints = list(dict.fromkeys(map(report.get_hint, displayed)))[:EXCERPTS]
        yield ExampleView(f"{anchor}@{case or ''}", case, displayed, len(findings), hints)
