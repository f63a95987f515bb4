"""Render rules for the `explain` command and for the documentation's rule reference."""

from collections.abc import Iterable
from itertools import groupby

from gemini_conformance.catalog import all_rules, get_diagnostic_rules
from gemini_conformance.findings import Rule
from gemini_conformance.judge.losses import LOSS_DESCRIPTIONS
from gemini_conformance.suite.cases import Case
from gemini_conformance.util.jsonio import JsonObject
from gemini_conformance.version import PINNED_WRITER

_INTRODUCTION = """\
# Rules

<!-- Generated from the rules by `nox -s docs`. -->

Rule IDs are permanent. `gemini-conformance explain RULE` also lists the cases that exercise a rule.
An excuse covers absence only: a wrong, duplicated or unexpected value always fails. A warning never fails.

Every error has a source: a numbered MUST of the format, a part of the Gemini CLI profile, or a value that contradicts
the recording. A rule whose only source is ASR binds only ASR output.

| Evidence | Means |
|---|---|"""
_EVIDENCE = {
    "source": f"gemini-cli's source at the tag v{PINNED_WRITER}",
    "capture": f"recordings written by gemini-cli {PINNED_WRITER}, against a mock model",
    "authored": "authored cases, which test converters and prove nothing about the writer",
}


def to_json_object(rule: Rule, cases: Iterable[Case]) -> JsonObject:
    return {
        "rule": rule.id,
        "statement": rule.statement,
        "hint": rule.hint,
        "severity": rule.severity,
        "loss": rule.loss,
        "optional": rule.optional,
        "evidence": rule.evidence,
        "source": rule.source or None,
        "cases": [case.name for case in cases if rule.id in case.manifest.rules],
    }


def render_text(rule: Rule, cases: Iterable[Case]) -> str:
    rows = [("fix", rule.hint), ("severity", rule.severity)]
    if rule.id in all_rules():
        rows += [("source", _format_source(rule))]
        rows += [("excuse", _format_waiver(rule)), ("evidence", f"{rule.evidence}: {_EVIDENCE[rule.evidence]}")]
    rows += [("" if index else "cases", name) for index, name in enumerate(to_json_object(rule, cases)["cases"])]
    return "".join([f"{rule.id}\n  {rule.statement}\n\n", *(f"  {name:<9} {text}\n" for name, text in rows)])


def _format_source(rule: Rule) -> str:
    return rule.source or "none, so it only warns"


def _format_waiver(rule: Rule) -> str:
    return f"`{rule.loss}` in `missing`" if rule.loss else "may be absent" if rule.optional else "none"


def render_markdown() -> str:
    lines = [_INTRODUCTION, *(f"| `{label}` | {meaning} |" for label, meaning in _EVIDENCE.items())]
    lines += ["", "## Loss names", "", "| In `missing` | Excuses |", "|---|---|"]
    lines += [f"| `{name}` | {description} |" for name, description in LOSS_DESCRIPTIONS.items()]
    for area, rules in groupby(all_rules().values(), lambda rule: rule.area):
        lines += [
            "",
            f"## {area}",
            "",
            "| Rule | Requires | Fix | Source | Excuse | Evidence |",
            "|---|---|---|---|---|---|",
        ]
        lines += [f"{_format_row(r)} {_format_source(r)} | {_format_waiver(r)} | {r.evidence} |" for r in rules]
    lines += ["", "## Diagnostics", "", "These describe files and the gate, and are not part of conformance.", ""]
    lines += ["| ID | Means | Fix |", "|---|---|---|", *map(_format_row, get_diagnostic_rules().values())]
    return "\n".join(lines) + "\n"


def _format_row(rule: Rule) -> str:
    severity = " (warning)" if rule.severity == "warning" else ""
    return f"| `{rule.id}`{severity} | {rule.statement} | {rule.hint} |"
