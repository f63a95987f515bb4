"""Build the tables of a comparison, as rows of strings."""

from msgspec import Struct

from gemini_conformance.comparison import Comparison, ImplementationResult, RuleFailure
from gemini_conformance.findings import format_count
from gemini_conformance.report.causes import Cause
from gemini_conformance.report.model import run_report
from gemini_conformance.report.text import format_percent
from gemini_conformance.report.topics import CONTENT, EXTRAS, group_by_topic

_EVIDENCE_LABELS = {"capture": "captured", "authored": "authored"}
MAX_CAUSES = 5
EMPTY_CELL = "-"
NOTES = (
    "A case passes when it has no violation. Fidelity is the share of the expected facts that was kept. "
    "A partial result covers only what is in that tool's scope, so it is never conformant, and its figures "
    "do not rank it against a tool with another scope. A dash means that nothing of that kind is in scope."
)


class ComparisonTable(Struct):
    """A table with one column for each implementation. The first cell of each row is its name."""

    title: str
    rows: list[list[str]]
    meanings: dict[str, str] = {}
    """The description of each row, by name."""


def build_tables(comparison: Comparison) -> list[ComparisonTable]:
    results = comparison.standings
    verdicts = [result.run.verdict for result in results]
    conformance = [
        ["Version", *(result.version or EMPTY_CELL for result in results)],
        ["Result", *(result.label for result in results)],
        ["Captured cases passed", *(_format_pass_count(result, "capture") for result in results)],
        ["Authored cases passed", *(_format_pass_count(result, "authored") for result in results)],
        ["Cases out of scope", *(str(len(comparison.cases) - len(result.run.results)) for result in results)],
        ["Facts in scope", *(str(verdict.total.expected) for verdict in verdicts)],
        ["Rules broken", *(str(len(result.faults)) for result in results)],
        ["Fidelity", *(format_percent(verdict.total, EMPTY_CELL) for verdict in verdicts)],
    ]
    tallies = [group_by_topic(verdict) for verdict in verdicts]
    tables = [ComparisonTable("Conformance", conformance)]
    for title, all_topics in (("Content kept", CONTENT), ("Links and extras kept", EXTRAS)):
        if topics := [topic for topic in all_topics if any(counts[topic].expected for counts in tallies)]:
            rows = [[topic.name, *(format_percent(tally[topic], EMPTY_CELL) for tally in tallies)] for topic in topics]
            tables.append(ComparisonTable(title, rows, {topic.name: topic.meaning for topic in topics}))
    return tables


def find_leading_causes(result: ImplementationResult) -> list[Cause]:
    return run_report(result.run).causes[:MAX_CAUSES]


def format_case_counts(failure: RuleFailure) -> str:
    """Return, for example, `2 captured, 1 authored`."""
    kinds = [case.manifest.evidence for case in failure.cases]
    return ", ".join(f"{kinds.count(kind)} {name}" for kind, name in _EVIDENCE_LABELS.items() if kind in kinds)


def find_unexplained_rules(result: ImplementationResult) -> set[str]:
    """Return the failing rules that no known cause explains. Return none if the release has no known causes."""
    explained = {rule_id for cause in result.causes for rule_id in cause.shown_by}
    return {failure.example.rule.id for failure in result.faults} - explained if explained else set()


def format_conclusion(comparison: Comparison) -> str:
    failed = sum(not result.run.passed for result in comparison.standings)
    implementations = format_count(len(comparison.standings), "implementation")
    cases = format_count(len(comparison.cases), "case")
    return f"Compared {implementations} on {cases}: {failed or 'none'} with violations."


def _format_pass_count(result: ImplementationResult, evidence: str) -> str:
    verdicts = [judged.verdict for judged in result.run.results if judged.case.manifest.evidence == evidence]
    return f"{sum(verdict.passed for verdict in verdicts)} of {len(verdicts)}" if verdicts else EMPTY_CELL
