"""The data of a report, independent of its format."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct

from gemini_conformance.findings import Finding, format_count, has_no_errors
from gemini_conformance.redaction.session_secrets import SessionSecrets
from gemini_conformance.report.grouping import get_case_names, group_by
lazy from gemini_conformance.judge.verdict import Tally, Verdict, merge_verdicts
lazy from gemini_conformance.native.releases import get_dialect, parse_minor_version
lazy from gemini_conformance.report.causes import Cause, find_causes
lazy from gemini_conformance.report.losses import Loss, LossGroup, group_losses, iter_losses
lazy from gemini_conformance.suite.cases import Case
lazy from gemini_conformance.suite.gate import Decision
lazy from gemini_conformance.suite.runner import Run

type CaseStatus = Literal["passed", "failed", "known"]
# An alias is evaluated lazily, so defining a Struct with it imports neither the suite nor the judge.
type _CasesByName = dict[str, Case]
type _Verdict = Verdict


class FailureArtifacts(Struct, frozen=True):
    """A failing case's saved files, and the command line that runs it again."""

    folder: str
    rerun: str


class ReportSection(Struct, frozen=True):
    heading: str
    findings: list[Finding]
    brief: bool = False
    """Whether each finding is rendered as one line."""


class WriterGroup(Struct, frozen=True):
    """The cases that one release of gemini-cli wrote, or the authored ones."""

    version: str | None
    dialect: str
    cases: list[str]


class Report(Struct, dict=True):
    command: str
    findings: list[Finding]
    summary: str
    """One sentence that describes what the command did."""
    verdict: _Verdict | None = None
    cases: dict[str, _Verdict] | None = None
    files: dict[str, str] | None = None
    """The file written for each session ID."""
    known: list[Finding] = []
    """Failures that the baseline lists. They are not in `findings`."""
    new: list[str] = []
    """The cases that are not in the baseline. Their findings are not regressions."""
    seconds: dict[str, float] = {}
    """The converter's time, by case."""
    kept: dict[str, FailureArtifacts] = {}
    scope: list[str] = []
    """Descriptions of the scope's limits. If there are any, the result is partial."""
    show_lost: bool = False
    """Whether to list each lost fact, and not only the largest losses."""
    sections: list[ReportSection] = []
    """All findings in reading order, for a report that is not grouped by rule."""
    judged: bool = True
    """Whether `cases` contains a converter's verdicts."""
    writers: list[WriterGroup] = []
    """The writers of the cases, oldest first."""
    left_out: list[WriterGroup] = []
    """The cases that match the selection, but need `--all-writers`."""
    converter: str = ""
    """The converter's display name."""
    sources: _CasesByName = {}
    rerun: Callable[[str], str] | None = None
    """Returns the command line that runs only the named case."""
    share: str = ""
    """The command line that creates a shareable case from a failure on private recordings."""
    secrets: list[SessionSecrets] = []
    """What to mask in excerpts, if there is no verdict."""

    @cached_property
    def causes(self) -> list[Cause]:
        """What explains the errors of a judged converter, in the order in which to fix them."""
        errors = [finding for finding in self.findings if finding.severity == "error"]
        if not errors or self.verdict is None:
            return []
        verdicts = {name: verdict for name, verdict in (self.cases or {}).items() if name in self.sources}
        return find_causes(errors, verdicts, self.sources)

    @cached_property
    def _feature_hints(self) -> dict[int, str]:
        return {id(finding): cause.hint for cause in self.causes if cause.feature for finding in cause.findings}

    def get_hint(self, finding: Finding) -> str:
        """Return the hint of the feature that explains `finding`, or else its own."""
        return self._feature_hints.get(id(finding)) or finding.hint

    def iter_losses(self) -> Iterator[Loss]:
        """Yield the lost facts, starting with the case that has the fewest facts."""
        verdicts: list[tuple[str | None, Verdict]] = [(None, self.verdict)] if self.verdict else []
        if self.cases:
            verdicts = sorted(self.cases.items(), key=lambda case: (case[1].total.expected, case[0]))
        return (loss for case, verdict in verdicts for loss in iter_losses(case, verdict))

    @property
    def losses(self) -> list[LossGroup]:
        """The lost facts grouped by rule, largest group first."""
        return group_losses(self.iter_losses(), lambda loss: loss.fact.rule.id)

    @property
    def writer_results(self) -> Iterator[tuple[WriterGroup, int, Tally]]:
        """`(writer, failing case count, fact counts)` for each writer version."""
        cases = self.cases or {}
        for writer in self.writers if cases else ():
            verdicts = [cases[name] for name in writer.cases]
            yield writer, sum(not verdict.passed for verdict in verdicts), merge_verdicts(verdicts).total

    @property
    def title(self) -> str:
        return f"gemini-conformance {self.command}{' (partial)' if self.scope else ''}"

    @property
    def passed(self) -> bool:
        return has_no_errors(self.findings)

    @property
    def statuses(self) -> dict[str, CaseStatus]:
        """The gate's status for each case."""
        failed = {finding.case for finding in self.findings if finding.severity == "error"}
        known = {finding.case for finding in self.known}
        names = self.cases or ()
        return {name: "failed" if name in failed else "known" if name in known else "passed" for name in names}


def run_report(run: Run, decision: Decision | None = None) -> Report:
    """Build the report of `run`, with the gate's `decision` if there is one."""
    verdict, cases = run.verdict, {result.case.name: result.verdict for result in run.results}
    findings, known = (decision.findings, decision.known) if decision else (verdict.findings, [])
    scope = [limit.why for limit in run.scope.limits]
    passed = f"{sum(case_verdict.passed for case_verdict in cases.values())} of {format_count(len(cases), 'case')}"
    summary = f"A partial result: {passed} in scope." if scope else f"Conformance: {passed}."
    if known:
        summary += f" Known failures in {format_count(len(get_case_names(known)), 'case')}."
    if new := decision.new if decision else []:
        failing = sum(not cases[name].passed for name in new)
        summary += f" New to the baseline: {format_count(len(new), 'case')}{f', {failing} failing' if failing else ''}."
    seconds = {result.case.name: result.seconds for result in run.results}
    report = Report("run", findings, summary, verdict, cases, known=known, new=new, seconds=seconds, scope=scope)
    report.sources = {result.case.name: result.case for result in run.results}
    return report


def group_by_writer(cases: Iterable[Case]) -> list[WriterGroup]:
    groups = [
        WriterGroup(version, get_dialect(version) if version else "authored", [case.name for case in group])
        for version, group in group_by(cases, lambda case: case.manifest.writer).items()
    ]
    return sorted(groups, key=lambda item: (not item.version, parse_minor_version(item.version or ""), item.version))
