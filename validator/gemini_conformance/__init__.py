"""A conformance kit for converters of Gemini CLI chat recordings. This module lists the public API."""

lazy from gemini_conformance.adapters.base import Adapter, Tool
lazy from gemini_conformance.adapters.registry import load_adapter
lazy from gemini_conformance.capture.recording import Capture, capture_writer
lazy from gemini_conformance.capture.scenarios import load_scenarios
lazy from gemini_conformance.catalog import all_rules, explain
lazy from gemini_conformance.comparison import Comparison, compare
lazy from gemini_conformance.conversion.runner import Conversion, convert
lazy from gemini_conformance.converter_factory import load_converter
lazy from gemini_conformance.drift.changes import Drift
lazy from gemini_conformance.drift.releases import drift_of_writer
lazy from gemini_conformance.drift.schema_drift import drift_in
lazy from gemini_conformance.findings import Finding, Place, Rule
lazy from gemini_conformance.formats.asr.history import surviving_history
lazy from gemini_conformance.formats.registry import validate
lazy from gemini_conformance.fuzz.search import Fuzzing, fuzz_converter
lazy from gemini_conformance.judge.verdict import Tally, Verdict
lazy from gemini_conformance.report.formats import render
lazy from gemini_conformance.report.model import Report, run_report
lazy from gemini_conformance.report.scoreboard import render_comparison
lazy from gemini_conformance.sharing.case_creation import AddedCase, Addition, add_cases
lazy from gemini_conformance.suite.cases import Case, export_cases, load_cases
lazy from gemini_conformance.suite.gate import Decision, Gate
lazy from gemini_conformance.suite.named_scopes import named_scope
lazy from gemini_conformance.suite.new_cases import cases_from
lazy from gemini_conformance.suite.output_check import check
lazy from gemini_conformance.suite.runner import CaseResult, Run, run
lazy from gemini_conformance.suite.scope import Limit, Scope
lazy from gemini_conformance.suite.selection import select_cases
lazy from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.version import PINNED_WRITER, __version__

__all__ = [
    "PINNED_WRITER",
    "Adapter",
    "AddedCase",
    "Addition",
    "Capture",
    "Case",
    "CaseResult",
    "Comparison",
    "Conversion",
    "Decision",
    "Drift",
    "Finding",
    "Fuzzing",
    "Gate",
    "Limit",
    "Place",
    "Report",
    "Rule",
    "Run",
    "Scope",
    "SetupError",
    "Tally",
    "Tool",
    "Verdict",
    "__version__",
    "add_cases",
    "all_rules",
    "capture_writer",
    "cases_from",
    "check",
    "compare",
    "convert",
    "drift_in",
    "drift_of_writer",
    "explain",
    "export_cases",
    "fuzz_converter",
    "load_adapter",
    "load_cases",
    "load_converter",
    "load_scenarios",
    "named_scope",
    "render",
    "render_comparison",
    "run",
    "run_report",
    "select_cases",
    "surviving_history",
    "validate",
]
