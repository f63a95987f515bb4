"""Causes name what a converter must fix, in every report format."""

import json
import re
from functools import cache

import pytest
from msgspec.structs import replace

from gemini_conformance import compare, render, render_comparison, run, run_report
from gemini_conformance.report.github import _MAX_MESSAGE_LENGTH
from gemini_conformance.suite.converters import Function
from gemini_conformance.suite.features.detection import FEATURES, find_features
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES

AREAS = ("authored/rewind", "authored/usage", "authored/calls", "authored/messages", "authored/reasoning")
SELECTED_CASES = [case for name, case in CASES.items() if name.startswith(AREAS)]


def make_converter(ignored_key, *mutation_names):
    """Return the reference with these mutations, which skips the lines with `ignored_key` and declares that."""

    def convert(input_directory, output_directory):
        visible_directory = output_directory.with_name("visible")
        for path in input_directory.rglob("*"):
            if path.is_file():
                copy = visible_directory / path.relative_to(input_directory)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(re.sub(rb'(?m)^\{"%b".*' % re.escape(ignored_key.encode()), b"", path.read_bytes()))
        make_mutant_converter(*mutation_names)(visible_directory, output_directory)
        for path in output_directory.glob("*.jsonl"):
            path.write_text(path.read_text().replace('"missing": [', '"missing": ["revision_history", ', 1))

    return Function(convert)


@cache
def build_report(ignored_key, *mutation_names):
    return run_report(run(make_converter(ignored_key, *mutation_names), SELECTED_CASES))


def test_feature_that_separates_the_failing_cases_is_the_only_cause():
    report = build_report("$rewindTo")
    (cause,) = report.causes
    assert (cause.feature, cause.cases) == ("rewind", {name for name, v in report.cases.items() if not v.passed})
    assert cause.pass_count == len(cause.cases)
    assert f"none of the other {sum('rewind' not in find_features(case) for case in SELECTED_CASES)}" in cause.summary


def test_unrelated_bugs_are_separate_causes_ranked_by_the_cases_that_then_pass():
    report = build_report("$rewindTo", "wrong-name", "undeclared-usage")
    causes = json.loads(render(report, "json"))["causes"]
    assert causes[0]["summary"].startswith("Declaring `usage`")
    assert {(cause["feature"], cause["field"]) for cause in causes[1:]} == {("rewind", None), (None, "name")}
    assert sum(cause["passCount"] for cause in causes) == sum(not verdict.passed for verdict in report.cases.values())
    assert causes[1]["passCount"] >= causes[2]["passCount"]


def test_no_feature_is_claimed_without_passing_cases_to_compare():
    report = run_report(run(make_converter("$rewindTo"), [CASES["authored/rewind/no-snapshot"]]))
    assert {cause.feature for cause in report.causes} == {None}


def test_finding_gets_the_hint_of_its_feature():
    findings = json.loads(render(build_report("$rewindTo"), "json"))["findings"]
    assert {f["hint"].startswith(FEATURES["rewind"].advice) for f in findings if f["severity"] == "error"} == {True}


@pytest.mark.parametrize("format_name", ["json", "junit", "markdown", "github"])
def test_report_starts_with_the_causes(format_name):
    rendered = render(build_report("$rewindTo"), format_name)
    assert 0 <= rendered.find("`rewind`: ") < rendered.find("chats/session")


def test_terminal_output_is_short_and_ends_with_the_causes():
    report = build_report("$rewindTo", "wrong-name", "wrong-count", "wrong-prompt", "doubled-usage", "no-results")
    output = render(report)
    assert output.count("\n") <= 60 < render(report, verbose=True).count("\n")
    assert output.split("\n\n")[-2].startswith("Causes\n  1. ")


@pytest.mark.parametrize("format_name", ["text", "json", "markdown"])
def test_comparison_has_the_causes_of_each_converter(format_name):
    comparison = compare({"reference": (), "mine": make_converter("$rewindTo")}, SELECTED_CASES)
    assert "`rewind`: " in render_comparison(comparison, format_name)


def test_annotation_fits_the_limit_with_its_hint():
    report = build_report("$rewindTo", "wrong-count")
    findings = [replace(finding, message="%" * 3000) for finding in report.findings]
    annotations = re.findall(r"(?m)^::error title=usage.*?::(.*)", render(replace(report, findings=findings), "github"))
    assert annotations
    assert max(map(len, annotations)) <= _MAX_MESSAGE_LENGTH
    assert any(finding.hint[:20] in annotations[0] for finding in findings)
