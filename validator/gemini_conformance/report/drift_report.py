"""Build the report of `drift`: the converter's verdict, then breaking changes, then harmless changes."""

from gemini_conformance.drift.changes import Drift
from gemini_conformance.drift.rules import HARMLESS
from gemini_conformance.findings import format_count
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.report.grouping import get_case_names
from gemini_conformance.report.model import Report, ReportSection
from gemini_conformance.version import PINNED_WRITER


def build_drift_report(drift: Drift) -> Report:
    findings = drift.findings
    if drift.writer is None:
        summary = f"Compared {format_count(drift.records, 'record')} with what {PINNED_WRITER} writes."
        return Report("drift", findings, summary, secrets=drift.secrets)
    harmless = [finding for finding in findings if finding.rule.id in HARMLESS]
    capture_errors = [finding for finding in findings if finding.rule.area == "capture"]
    breaking = [finding for finding in findings if finding.rule.area == "drift" and finding.rule.id not in HARMLESS]
    violations = [finding for finding in findings if finding.rule.area not in ("capture", "drift")]
    summary = f"Compared {drift.writer} with {PINNED_WRITER} in {format_count(len(drift.scenarios), 'scenario')}."
    if unaccepted := {finding.message for finding in breaking if finding.severity == "error"}:
        changes = format_count(len(unaccepted), "change")
        summary += f" {changes} can break a reader; --accept FILE --accept-new accepts them."
    sections = [
        ReportSection("Scenarios that could not be played", capture_errors),
        ReportSection("Changes that can break a reader", breaking),
        ReportSection("Changes of wording or model names, and features that did not come into play", harmless, True),
    ]
    sections = [section for section in sections if section.findings]
    if drift.verdicts is None:
        cases = {name: Verdict(drift.findings_in(name)) for name in drift.scenarios}
    else:
        cases, verdict = drift.verdicts, _format_verdict(drift, drift.verdicts)
        summary, sections = f"{verdict} {summary}", [ReportSection(verdict, violations), *sections]
    judged = drift.verdicts is not None
    return Report("drift", findings, summary, cases=cases or None, known=drift.known, sections=sections, judged=judged)


def _format_verdict(drift: Drift, verdicts: dict[str, Verdict]) -> str:
    if not verdicts:
        return f"Your converter was not tried: {drift.writer} left no recording."
    recordings = f"{format_count(len(verdicts), 'recording')} by gemini-cli {drift.writer}"
    if not (failed := sum(not verdict.passed for verdict in verdicts.values())):
        return f"Your converter conforms on {'all ' if len(verdicts) > 1 else 'the '}{recordings}."
    known = f" Its baseline knows of failures in {len(get_case_names(drift.known))}." if drift.known else ""
    return f"Your converter fails on {failed} of {recordings}.{known}"
