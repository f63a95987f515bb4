"""Render a side-by-side comparison of implementations. `tables` has the data that all formats share."""

import re
import textwrap
from collections.abc import Iterator

from msgspec.structs import asdict

from gemini_conformance.comparison import Comparison, ImplementationResult
from gemini_conformance.findings import format_count
from gemini_conformance.report.html import render_template
from gemini_conformance.report.json import format_json, serialize_report
from gemini_conformance.report.markdown import wrap_in_fence
from gemini_conformance.report.model import Report, run_report
from gemini_conformance.report.scoreboard import tables
from gemini_conformance.report.text import escape_text
from gemini_conformance.report.topics import group_by_topic
from gemini_conformance.suite.named_scopes import SCOPES
from gemini_conformance.suite.scope import Scope
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject

_WIDTH = 100


def render_comparison(comparison: Comparison, name: str = "text") -> str:
    if name == "html":
        reports = [run_report(result.run) for result in comparison.standings]
        return render_template("scoreboard/page.html.jinja", comparison=comparison, reports=reports, tables=tables)
    renderers = {"text": _render_text, "json": _render_json, "markdown": _render_markdown}
    if name not in renderers:
        raise SetupError(f"A comparison has no format {name}. It has: {', '.join(renderers)}, html.")
    return renderers[name](comparison)


def _render_text(comparison: Comparison) -> str:
    """Put the tables last, so that they stay visible in a terminal."""
    lines = [line for result in comparison.standings for line in _format_text_details(result)]
    names = [escape_text(result.name) for result in comparison.standings]
    all_tables = tables.build_tables(comparison)
    meanings = {name: meaning for table in all_tables for name, meaning in table.meanings.items()}
    blocks = [[[table.title, *names], *([f"  {row[0]}", *row[1:]] for row in table.rows)] for table in all_tables]
    widths = [max(map(len, column)) for column in zip(*(row for block in blocks for row in block), strict=True)]
    for block in blocks:
        for row in block:
            cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:]), meanings.get(row[0].strip(), "")]
            lines.append("  ".join(cells).rstrip())
        lines.append("")
    lines += textwrap.wrap(tables.NOTES, _WIDTH)
    lines.append(f"{'PASSED' if comparison.passed else 'FAILED'}  {tables.format_conclusion(comparison)}")
    return "".join(f"{escape_text(line)}\n" for line in lines)


def _format_text_details(result: ImplementationResult) -> Iterator[str]:
    if not (result.faults or result.scope.limits):
        return
    yield f"{' '.join(filter(None, [result.name, result.version]))}: {result.label}"
    for limit in result.scope.limits:
        yield from _wrap_entry("scope", limit.why)
    for cause in result.causes:
        yield from _wrap_entry("cause", f"{cause.what} See {cause.case}.")
    for rank, found in enumerate(tables.find_leading_causes(result), 1):
        yield from _wrap_entry(f"{rank}.", f"{found.description} {found.hint}")
    for failure in result.faults:
        case_counts = tables.format_case_counts(failure)
        yield f"  FAIL   {failure.example.rule.id} in {case_counts}; smallest: {failure.example.case}"
        yield f"         {failure.example.full_message}"
    yield ""


def _wrap_entry(label: str, text: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=f"  {label:<7}", subsequent_indent=" " * 9, break_on_hyphens=False
    )


def _render_markdown(comparison: Comparison) -> str:
    names = [_format_code(result.name) for result in comparison.standings]
    lines = [tables.format_conclusion(comparison), "", tables.NOTES, ""]
    for table in tables.build_tables(comparison):
        lines += [f"## {table.title}", "", *_format_table(["", *names], table.rows, "--:")]
        if table.meanings:
            lines += [" ".join(f"**{name}**: {meaning}." for name, meaning in table.meanings.items()), ""]
    for result in comparison.standings:
        lines += _format_markdown_details(result)
    return "\n".join(lines)


def _format_markdown_details(result: ImplementationResult) -> Iterator[str]:
    if not (result.faults or result.scope.limits):
        return
    yield f"## {' '.join(filter(None, [_format_code(result.name), result.version]))}: {result.label}\n"
    if leading_causes := tables.find_leading_causes(result):
        lines = (f"{rank}. {cause.description} {cause.hint}" for rank, cause in enumerate(leading_causes, 1))
        yield wrap_in_fence("\n".join(map(escape_text, lines))) + "\n"
    if result.causes:
        rows = [[cause.what, _format_code(cause.case)] for cause in result.causes]
        yield from _format_table(["Fault, checked in the raw output", "Shown by"], rows)
    if unexplained_rules := tables.find_unexplained_rules(result):
        yield f"Not yet checked: {', '.join(map(_format_code, sorted(unexplained_rules)))}.\n"
    if result.scope.limits:
        yield f"Scope: {_summarize_scope(result.scope)}.\n"


def _summarize_scope(scope: Scope) -> str:
    """List the named limits, and count the others."""
    names = [f"`{name}`" for name, limit in SCOPES.items() if limit in scope.limits]
    if other_count := len(scope.limits) - len(names):
        names.append(f"{format_count(other_count, 'limit')} of its adapter, which `compare` lists in a terminal")
    return ", ".join(names)


def _format_table(headers: list[str], rows: list[list[str]], alignment: str = "---") -> list[str]:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headers, *rows)]
    return [lines[0], "|---|" + f"{alignment}|" * (len(headers) - 1), *lines[1:], ""]


def _format_code(text: str) -> str:
    """Wrap untrusted `text` in a code span that it cannot close, so that it creates no link, mention or markup."""
    # A backslash before a pipe would undo the escape that keeps the pipe in its cell.
    text = escape_text(text).replace("\\|", "\\u005c|")
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _render_json(comparison: Comparison) -> str:
    """`findings` has one entry for each implementation and broken rule, from the smallest case."""
    failures = [(result, failure) for result in comparison.standings for failure in result.faults]
    examples = [failure.example for _, failure in failures]
    fields = serialize_report(Report("compare", examples, tables.format_conclusion(comparison)))
    for finding, (result, failure) in zip(fields["findings"], failures, strict=True):
        finding |= {"implementation": result.name, "cases": [case.name for case in failure.cases]}
    fields["implementations"] = [_serialize_result(result) for result in comparison.standings]
    return format_json(fields)


def _serialize_result(result: ImplementationResult) -> JsonObject:
    report = serialize_report(run_report(result.run))
    topics = group_by_topic(result.run.verdict)
    return {
        "name": result.name,
        "version": result.version,
        "result": result.label,
        **{key: report[key] for key in ("scope", "conformance", "fidelity")},
        "topics": {topic.name: asdict(tally) for topic, tally in topics.items() if tally.expected},
        "rankedCauses": report["causes"],
        "causes": [{"what": cause.what, "shownBy": cause.shown_by} for cause in result.causes],
    }
