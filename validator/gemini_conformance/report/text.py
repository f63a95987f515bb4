"""Render a report for a terminal or a log, grouped by rule. The other formats reuse these lines."""

import re
from collections.abc import Iterator
from itertools import zip_longest

import click
from msgspec.structs import replace

from gemini_conformance.findings import Finding, Place, filter_log_lines, format_count
from gemini_conformance.redaction import redact_text
from gemini_conformance.report.grouping import get_case_names, group_by, group_by_rule, group_by_severity
from gemini_conformance.report.model import Report, ReportSection
from gemini_conformance.version import PINNED_WRITER
lazy from gemini_conformance.judge.verdict import Tally, Verdict
lazy from gemini_conformance.report.losses import group_losses
lazy from gemini_conformance.report.triage import BLOCKING_RULES

# Control characters, line separators, bidi overrides, characters that are invalid in XML, and CI command prefixes.
_UNSAFE_CHARACTERS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    r"|#(?=#(?:vso|teamcity)?\[)|(?<!\S):(?=:)"
)
_MAX_EXAMPLES = {"error": 3, "warning": 1}
_LABELS = {"error": "FAIL", "warning": "WARN"}
_MAX_LOSSES, _MAX_CAUSES, _EXAMPLE_LINES = 5, 7, 30
_LOG_LINES, _LOG_WIDTH = 8, 600
_COLOURS = {"FAIL": "red", "FAILED": "red", "WARN": "yellow", "PASSED": "green"}
_COLOURS |= {"KNOWN": "blue", "NEW": "magenta", "LOST": "cyan"}


def escape_text(text: str) -> str:
    """Redact and escape `text` to one line that a terminal or CI service cannot interpret as a command."""
    return _UNSAFE_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", redact_text(text))


def render(report: Report, *, verbose: bool = False, colour: bool = False) -> str:
    """Unless `verbose`, show a few examples of each rule. A report without a verdict shows every error."""
    lines: list[str] = []
    for group in reversed(report.losses) if report.show_lost else ():
        lines += [*_format_group(report, [loss.to_finding() for loss in group.losses], label="LOST"), ""]
    for findings in group_by_rule(report.known if verbose else []):
        lines += [*_format_group(report, findings, label="KNOWN"), ""]
    new_cases = set(report.new)
    for findings in group_by_rule(finding for finding in report.findings if finding.case in new_cases):
        severity = findings[0].severity
        limit = None if verbose else _MAX_EXAMPLES[severity]
        lines += [*_format_group(report, findings, limit, f"NEW {_LABELS[severity]}"), ""]
    for section in report.sections:
        lines += _format_section(report, section, verbose)
    other_findings = [finding for finding in report.findings if finding.case not in new_cases]
    if report.causes and not (verbose or report.sections):
        lines += _format_examples(report, other_findings)
    else:
        for findings in () if report.sections else group_by_rule(other_findings):
            severity = findings[0].severity
            limit = _MAX_EXAMPLES[severity] if report.verdict else None if severity == "error" else 20
            lines += [*_format_group(report, findings, None if verbose else limit), ""]
    has_violations = any(finding.severity == "error" and finding.rule.area != "gate" for finding in report.findings)
    if report.verdict and (verbose or not has_violations):
        lines += [*_format_fidelity(report.verdict), *format_losses(report)]
    lines += [*format_writers(report), *format_scope(report), *_format_next_steps(report)]
    lines += [*format_causes(report, None if verbose else _MAX_CAUSES), format_conclusion(report)]
    return "".join(f"{_apply_colour(line) if colour else line}\n" for line in map(escape_text, lines))


def format_conclusion(report: Report) -> str:
    errors = sum(finding.severity == "error" for finding in report.findings)
    tally = f"{format_count(errors, 'error')}, {format_count(len(report.findings) - errors, 'warning')}"
    return f"{'PASSED' if report.passed else 'FAILED'}  {report.summary} {tally}."


def format_scope(report: Report) -> list[str]:
    return ["Scope", *(f"  {limit}" for limit in report.scope), ""] if report.scope else []


def format_writers(report: Report) -> Iterator[str]:
    """Yield the results for each writer version, and the versions that were excluded."""
    if report.writers and report.cases:
        yield f"{'Writer':<30}{'cases':>8}{'failing':>9}{'fidelity':>10}"
        for writer, failing_count, total in report.writer_results:
            name = writer.dialect if writer.version is None else f"{writer.version}  {writer.dialect}"
            name += " (pinned)" if writer.version == PINNED_WRITER else ""
            yield f"  {name:<28}{len(writer.cases):>8}{failing_count:>9}{format_percent(total):>10}"
        yield ""
    if report.left_out:
        yield from [format_excluded_cases(report), ""]


def format_excluded_cases(report: Report) -> str:
    cases = format_count(sum(len(writer.cases) for writer in report.left_out), "case")
    versions = ", ".join(str(writer.version) for writer in report.left_out)
    return f"Left out: {cases} by gemini-cli {versions}. The pin is {PINNED_WRITER}; --all-writers runs them too."


def _format_section(report: Report, section: ReportSection, verbose: bool) -> Iterator[str]:
    yield section.heading
    if section.brief:
        merged = _merge_across_scenarios(section.findings)
        yield from dict.fromkeys(f"  {finding.case}: {finding.full_message}" for finding in merged)
    yield ""
    groups = [] if section.brief else group_by_rule(section.findings)
    for findings in sorted(groups, key=lambda group: group[0].severity):
        limit = None if verbose or findings[0].rule.area == "drift" else _MAX_EXAMPLES[findings[0].severity]
        yield from [*_format_group(report, findings, limit), ""]


def format_finding_group(report: Report, findings: list[Finding], limit: int | None = None) -> str:
    """Return the escaped text of `findings`, which share one rule, with at most `limit` examples."""
    return "\n".join(map(escape_text, _format_group(report, findings, limit)))


def _format_group(report: Report, findings: list[Finding], limit: int | None = None, label: str = "") -> Iterator[str]:
    label = label or _LABELS[findings[0].severity]
    findings = findings if report.verdict else _merge_across_scenarios(findings)
    examples = findings if limit is None else _select_examples(findings)[:limit]
    for finding in examples:
        yield "   ".join(filter(None, [f"{label} {finding.case or finding.rule.id}", finding.case and finding.rule.id]))
        yield f"  {finding.message}"
        for index, line in enumerate(filter_log_lines(click.unstyle(finding.log))[-_LOG_LINES:]):
            yield f"  {'' if index else 'printed':<10} {line.expandtabs()[:_LOG_WIDTH]}"
        for name, location in (("recording", finding.recording), ("output", finding.output)):
            if location:
                yield f"  {name:<10} {format_location(location)}"
        if artifacts := report.kept.get(finding.case or ""):
            yield f"  kept       {artifacts.folder}"
            yield f"  rerun      {artifacts.rerun}"
    if rest := len(findings) - len(examples):
        cases = len(get_case_names(findings))
        yield f"  and        {rest} more{f', in {cases} cases in all' if cases > 1 else ''}; --verbose shows all"
    for hint in dict.fromkeys(map(report.get_hint, examples)):
        yield f"  hint       {hint}"


def _merge_across_scenarios(findings: list[Finding]) -> list[Finding]:
    """Merge findings with the same message in several scenarios into one, which lists the other scenarios."""
    duplicates = group_by(findings, lambda finding: finding.full_message if finding.case else id(finding))
    merged = []
    for first, *rest in duplicates.values():
        others = sorted(get_case_names(rest) - {first.case})
        names = ", ".join(others[:5]) + (", …" if others[5:] else ".")
        message = f"{first.message} Also in {format_count(len(others), 'more scenario')}: {names}"
        merged += [replace(first, message=message)] if others else [first, *rest]
    return merged


def _select_examples(findings: list[Finding]) -> list[Finding]:
    """Order `findings` round-robin by case, and drop repeats of a finding without a location, such as a crash."""
    ranked = [pair for group in group_by(findings, lambda finding: finding.case).values() for pair in enumerate(group)]
    distinct: dict[object, Finding] = {}
    for _, finding in sorted(ranked, key=lambda pair: pair[0]):
        distinct.setdefault(id(finding) if finding.output or finding.recording else finding.full_message, finding)
    return list(distinct.values())


def format_location(location: Place) -> str:
    text = location.file if location.line is None else f"{location.file}:{location.line}"
    if location.after:
        text += " (missing after this line)"
    if location.index is not None:
        text += f" messages[{location.index}]"
    return f"{text} (again at {', '.join(map(str, location.again[:5]))})" if location.again else text


def get_fidelity_rows(verdict: Verdict) -> list[tuple[str, Tally]]:
    return [(area, tally) for area, tally in (*verdict.areas.items(), ("all", verdict.total)) if tally.expected]


def format_percent(tally: Tally, default: str = "") -> str:
    """Format the fidelity of `tally`, rounded down so that 100% means that every fact was kept."""
    return f"{tally.kept * 1000 // tally.expected / 10:.1f}%" if tally.expected else default


def _format_fidelity(verdict: Verdict) -> Iterator[str]:
    if rows := get_fidelity_rows(verdict):
        yield f"{'Fidelity':<12}{'kept':>8}{'lost':>8}{'violated':>10}"
        for area, tally in rows:
            yield f"  {area:<10}{tally.kept:>8}{tally.lost:>8}{tally.violated:>10}{format_percent(tally):>9}"
        yield ""


def format_losses(report: Report) -> Iterator[str]:
    """Yield the largest losses by cause, each with an example and a hint. Yield nothing for a failing report."""
    if not (report.passed and (groups := group_losses(report.iter_losses()))):
        return
    yield "Largest losses"
    for group in groups[:_MAX_LOSSES]:
        example = group.example
        yield f"  {group.name}: {format_count(group.count, 'fact')}"
        yield f"    such as    {example.fact.message}"
        yield f"    in         {', '.join(filter(None, [example.case, format_location(example.fact.recording)]))}"
        yield f"    to keep    {example.hint}"
    rest = groups[_MAX_LOSSES:]
    remainder = (
        f"and {sum(group.count for group in rest)} more, with {format_count(len(rest), 'cause')}" if rest else ""
    )
    if footer := "; ".join(filter(None, [remainder, "" if report.show_lost else "--show-lost lists each lost fact"])):
        yield f"  {footer}"
    yield ""


def _format_examples(report: Report, findings: list[Finding]) -> list[str]:
    """Return as many examples of `findings` as fit in _EXAMPLE_LINES: one for each cause, then other rules."""
    selected = set(map(id, findings))
    groups_by_cause = (group_by_severity(f for f in cause.findings if id(f) in selected) for cause in report.causes)
    error_groups = [group for groups in zip_longest(*groups_by_cause) for group in groups if group]
    warning_groups = group_by_severity(finding for finding in findings if finding.severity != "error")
    limit = _MAX_EXAMPLES["error"] if len(error_groups) == 1 else 1
    lines: list[str] = []
    omitted_rules: list[str] = []
    for group in error_groups + warning_groups:
        block = [*_format_group(report, group, limit if group[0].severity == "error" else 1), ""]
        if lines and (omitted_rules or len(lines) + len(block) > _EXAMPLE_LINES):
            omitted_rules.append(group[0].rule.id)
        else:
            lines += block
    if rule_ids := list(dict.fromkeys(omitted_rules)):
        names = ", ".join(rule_ids[:8]) + (", …" if rule_ids[8:] else "")
        lines += [f"Also found: {names}; --verbose shows all", ""]
    return lines


def format_causes(report: Report, limit: int | None = _MAX_CAUSES) -> Iterator[str]:
    """Yield the first `limit` causes, each with its hint."""
    if not (causes := report.causes):
        return
    yield "Causes"
    for rank, cause in enumerate(causes[:limit], 1):
        yield f"  {rank}. {cause.description}"
        yield f"     {cause.hint}"
    if limit and causes[limit:]:
        yield f"  and {len(causes) - limit} more; --verbose shows all"
    yield ""


def _format_next_steps(report: Report) -> Iterator[str]:
    """Yield the commands that help to debug the first cause."""
    if not report.causes:
        return
    example = report.causes[0].findings[0]
    is_gate_rule = example.rule.area in ("baseline", "gate")
    yield "Next"
    if artifacts := report.kept.get(example.case or ""):
        yield f"  smallest   {artifacts.rerun}"
    elif example.case and report.rerun and not is_gate_rule:
        yield f"  smallest   {report.rerun(example.case)}"
    if report.command in ("run", "check"):
        yield "  see it     Add --report html=report.html for the recording beside the output, field by field."
    if report.share:
        yield f"  share it   To make a small case that is safe to share: {report.share}"
    if report.command == "run" and not (
        report.known or report.new or is_gate_rule or example.rule.id in BLOCKING_RULES
    ):
        yield "  for now    Add --write-baseline known-failures.toml to accept these, and fail only on what gets worse."
    yield ""


def _apply_colour(line: str) -> str:
    """Style `line` if it is a heading. Only headings start in the first column, so quoted text is never styled."""
    word, space, rest = line.partition(" ")
    if word in _COLOURS:
        return click.style(word, fg=_COLOURS[word], bold=True) + space + click.style(rest, bold=True)
    return click.style(line, bold=True) if word else line
