"""Render a report as one JSON object, which `report.schema.json` describes."""

import json
from collections.abc import Collection

from msgspec.structs import asdict

from gemini_conformance.findings import Finding, Place
from gemini_conformance.judge.verdict import Tally, Verdict
from gemini_conformance.redaction import redact
from gemini_conformance.report.causes import Cause
from gemini_conformance.report.losses import LossGroup
from gemini_conformance.report.model import Report
from gemini_conformance.util.jsonio import JsonObject
from gemini_conformance.version import __version__

FORMAT_VERSION = 1


def render(report: Report) -> str:
    return format_json(serialize_report(report))


def serialize_report(report: Report) -> JsonObject:
    fields: JsonObject = {
        "formatVersion": FORMAT_VERSION,
        "kitVersion": __version__,
        "command": report.command,
        "passed": report.passed,
        "summary": report.summary,
        "causes": list(map(_serialize_cause, report.causes)),
        "findings": [_serialize_finding(finding) | {"hint": report.get_hint(finding)} for finding in report.findings],
    }
    if report.cases is not None:
        if report.judged:
            fields["conformance"] = _count_passed(report.cases, report.cases)
        for writer in report.writers:
            counts = _count_passed(report.cases, writer.cases)
            fields.setdefault("writers", []).append({"version": writer.version, "dialect": writer.dialect, **counts})
        fields["leftOut"] = [name for writer in report.left_out for name in writer.cases]
        fields |= {"partial": bool(report.scope), "scope": report.scope}
        fields["cases"] = []
        for name, status in report.statuses.items():
            passed, fidelity = report.cases[name].passed, _serialize_tally(report.cases[name].total)
            case = {"name": name, "passed": passed, "status": status, "fidelity": fidelity}
            fields["cases"].append(case | {"kept": asdict(report.kept[name])} if name in report.kept else case)
        fields["knownFailures"] = [_serialize_finding(finding) for finding in report.known]
        fields["newCases"] = report.new
    if report.verdict is not None:
        areas = {area: _serialize_tally(tally) for area, tally in report.verdict.areas.items() if tally.expected}
        fields["fidelity"] = _serialize_tally(report.verdict.total) | {"areas": areas}
        fields["losses"] = [_serialize_loss(loss, with_facts=report.show_lost) for loss in report.losses]
    if report.files is not None:
        fields["files"] = report.files
    return fields


def format_json(fields: JsonObject) -> str:
    # GitHub Actions interprets `##[` anywhere in a log line as a command.
    return json.dumps(redact(fields), indent=2).replace("##", "#\\u0023") + "\n"


def _count_passed(verdicts: dict[str, Verdict], names: Collection[str]) -> JsonObject:
    return {"passed": sum(verdicts[name].passed for name in names), "cases": len(names)}


def _serialize_cause(cause: Cause) -> JsonObject:
    example = cause.example
    return {
        "summary": cause.description,
        "feature": cause.feature,
        "field": None if cause.feature else example.field,
        "rules": cause.rules,
        "caseCount": len(cause.cases),
        "passCount": cause.pass_count,
        "case": example.case,
        "hint": cause.hint,
    }


def _serialize_finding(finding: Finding) -> JsonObject:
    location, output = finding.output or finding.recording, _serialize_location(finding.output)
    return {
        "rule": finding.rule.id,
        "severity": finding.severity,
        "message": finding.full_message,
        "hint": finding.hint,
        "file": location and location.file,
        "line": location and location.line,
        "recording": _serialize_location(finding.recording),
        "output": output and output | {"pointer": finding.output and finding.output.json_pointer},
        "session": finding.session,
        "case": finding.case,
        "entity": finding.entity_key,
        "field": finding.field,
    }


def _serialize_loss(group: LossGroup, *, with_facts: bool) -> JsonObject:
    fields: JsonObject = {
        "rule": group.name,
        "count": group.count,
        "hint": group.hints[0],
        "case": group.losses[0].case,
    }
    if with_facts:
        facts = fields["facts"] = []
        for loss in group.losses:
            fact, location = loss.fact, _serialize_location(loss.fact.recording)
            facts.append({"message": fact.message, "recording": location, "session": fact.session, "case": loss.case})
    return fields


def _serialize_tally(tally: Tally) -> JsonObject:
    return asdict(tally) | {"expected": tally.expected}


def _serialize_location(location: Place | None) -> JsonObject | None:
    if location is None:
        return None
    return {"file": location.file, "line": location.line, "index": location.index, "again": list(location.again)}
