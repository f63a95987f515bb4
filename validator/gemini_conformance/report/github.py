"""Render a report for a GitHub Actions log: annotations for the causes and each rule, then the text report."""

import os
import re

from gemini_conformance.findings import Finding, format_count
from gemini_conformance.report import text
from gemini_conformance.report.grouping import get_case_names, group_by_severity
from gemini_conformance.report.model import Report

_MAX_MESSAGE_LENGTH = 4096
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report, *, verbose: bool = False) -> str:
    """GitHub displays few annotations for a step, so the rules with the most cases come first."""
    annotations = [_format_annotation(report, group) for group in group_by_severity(report.findings)]
    if causes := "\n".join(map(text.escape_text, text.format_causes(report))).rstrip():
        annotations.insert(0, f"::notice title=Causes::{_escape_message(causes)}\n")
    return "".join(annotations) + text.render(report, verbose=verbose)


def _format_annotation(report: Report, findings: list[Finding]) -> str:
    first, cases = findings[0], get_case_names(findings)
    properties = {"title": first.rule.id + (f" in {format_count(len(cases), 'case')}" if cases else "")}
    if not first.case and (location := first.output or first.recording):  # A case's files are not in the repository.
        properties["file"] = text.escape_text(location.file.replace(os.sep, "/"))
        if location.line:
            properties["line"] = str(location.line)
    parameters = ",".join(f"{name}={value.translate(_PROPERTY_ESCAPES)}" for name, value in properties.items())
    examples = (text.format_finding_group(report, findings, limit) for limit in (3, 2, 1))
    fitting = (message for message in examples if len(message.translate(_MESSAGE_ESCAPES)) <= _MAX_MESSAGE_LENGTH)
    # The hint comes first if even one example is too long.
    message = next(fitting, None) or "\n".join(map(text.escape_text, (report.get_hint(first), first.full_message)))
    return f"::{first.severity} {parameters}::{_escape_message(message)}\n"


def _escape_message(message: str) -> str:
    """Escape `message`, and truncate it to the length that GitHub displays, but never inside an escape."""
    escaped = message.translate(_MESSAGE_ESCAPES)
    if len(escaped) <= _MAX_MESSAGE_LENGTH:
        return escaped
    return re.sub(r"%.?\Z", "", escaped[: _MAX_MESSAGE_LENGTH - 1]) + "…"
