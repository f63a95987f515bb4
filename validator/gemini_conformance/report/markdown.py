"""Render a report as GitHub-flavoured Markdown, for a job summary or a comment."""

import re

from gemini_conformance.report import text
from gemini_conformance.report.grouping import get_case_names, group_by_severity
from gemini_conformance.report.model import Report


def render(report: Report) -> str:
    lines = [f"## {report.title}: {'passed' if report.passed else 'failed'}", ""]
    outcome = [
        *text.format_causes(report),
        *text.format_writers(report),
        *text.format_scope(report),
        text.format_conclusion(report),
    ]
    lines += [wrap_in_fence("\n".join(map(text.escape_text, outcome))), ""]
    groups = group_by_severity(report.findings)
    outcomes = [(group, group[0].severity) for group in groups]
    if rule_rows := [*outcomes, *((group, "known") for group in group_by_severity(report.known))]:
        lines += ["| Rule | Outcome | Cases | Findings |", "|---|---|--:|--:|"]
        for group, label in rule_rows:
            lines.append(f"| `{group[0].rule.id}` | {label} | {len(get_case_names(group)) or ''} | {len(group)} |")
        lines.append("")
    if report.verdict and (rows := text.get_fidelity_rows(report.verdict)):
        lines += ["| Area | Kept | Lost | Violated | Fidelity |", "|---|--:|--:|--:|--:|"]
        for area, tally in rows:
            lines.append(f"| {area} | {tally.kept} | {tally.lost} | {tally.violated} | {text.format_percent(tally)} |")
        lines.append("")
    if losses := "\n".join(map(text.escape_text, text.format_losses(report))).rstrip():
        lines += [wrap_in_fence(losses), ""]
    for group in groups:
        lines += [f"<details><summary><code>{group[0].rule.id}</code></summary>", ""]
        lines += [wrap_in_fence(text.format_finding_group(report, group, limit=3)), "", "</details>", ""]
    return "\n".join(lines)


def wrap_in_fence(content: str) -> str:
    """Wrap untrusted `content` in a fence that it cannot close, so that it creates no link, mention or markup."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}text\n{content}\n{fence}"
