import fnmatch
import json
import re
import shlex
import sys
from importlib.resources import files

import jsonschema
import pytest
from msgspec.structs import replace

from gemini_conformance import Tally, all_rules, compare, load_adapter, render, render_comparison, run, run_report
from gemini_conformance.cli.report_options import FORMATS
from gemini_conformance.report.topics import group_by_topic
from gemini_conformance.suite.converters import Function
from tests.support.converters import make_command, make_mutant_converter
from tests.support.files import CASES

ALL_COUNTS, RETRIES = CASES["authored/usage/all-counts"], CASES["captured/usage/retries"]
SCHEMA = json.loads((files("gemini_conformance.report") / "report.schema.json").read_text())


@pytest.fixture
def comparison(ccusage):
    ccusage()
    converters = {
        "reference": (),
        "doubler": Function(make_mutant_converter("doubled-usage")),
        "counter": load_adapter("ccusage"),
    }
    return compare(converters, [RETRIES, ALL_COUNTS, CASES["authored/identity/header-only"]])


def test_one_bug_is_one_entry_with_its_smallest_case(comparison):
    assert [standing.label for standing in comparison.standings] == ["conformant", "not conformant", "partial"]
    (fault,) = comparison.standings[1].faults
    assert (fault.example.rule.id, fault.example.case) == ("usage/counted-once", ALL_COUNTS.name)
    assert [case.name for case in fault.cases] == [ALL_COUNTS.name, RETRIES.name]


def test_markdown_tables(comparison):
    page = render_comparison(comparison, "markdown")
    assert "| Version | - | - | 9.9.9 |" in page
    assert "| Authored cases passed | 2 of 2 | 1 of 2 | 1 of 1 |" in page
    assert "| Cases out of scope | 0 | 0 | 1 |" in page
    assert "| prompts and replies | 100.0% | 100.0% | - |" in page
    assert "1. `usage/counted-once`" in page
    assert re.search(r"(?m)^Scope: `usage-totals`.*\.$", page)


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_token_counts_are_separate_from_links_and_native_counts(name):
    example = [sys.executable, "docs/example_converter.py", "{input}", "{output}"]
    result = compare({"example": example}, [ALL_COUNTS])
    assert result.standings[0].run.verdict.areas["usage"].fidelity < 1
    page = " ".join(re.sub("<small.*?</small>|<.*?>|[|]", " ", render_comparison(result, name)).split())
    assert " token counts 100.0%" in page
    assert "native token counts 0.0%" in page
    assert "cached and thought tokens" in render_comparison(result, name)


def test_every_fact_is_in_one_topic_and_every_topic_names_real_rules(comparison):
    verdict = comparison.standings[0].run.verdict
    assert sum(group_by_topic(verdict).values(), Tally()) == verdict.total
    assert [
        pattern
        for topic in group_by_topic(verdict)
        for pattern in topic.rules
        if not fnmatch.filter(all_rules(), pattern)
    ] == []


def test_json_report_matches_schema(comparison):
    report = json.loads(render_comparison(comparison, "json"))
    jsonschema.validate(report, SCHEMA)
    assert (report["passed"], report["findings"][0]["implementation"]) == (False, "doubler")
    assert [implementation["result"] for implementation in report["implementations"]] == [
        "conformant",
        "not conformant",
        "partial",
    ]


@pytest.mark.parametrize("name", ["text", "markdown", "html", "json"])
def test_untrusted_text_is_escaped(comparison, name):
    untrusted_text = "\x1b[2J\ud800\n::error::a ##[error]b ` | \\| <img src=x> AKIAIOSFODNN7EXAMPLE"
    standing = comparison.standings[1]
    standing.name, standing.faults[0].example = (
        untrusted_text,
        replace(standing.faults[0].example, message=untrusted_text),
    )
    page = render_comparison(comparison, name)
    page.encode()
    assert [part for part in ("\x1b", "\n::", "##[", "AKIAIOSFODNN7EXAMPLE") if part in page] == []
    if name == "html":
        assert "<img" not in page
    if name == "markdown":
        row = next(line for line in page.splitlines() if line.startswith("|"))
        assert row.replace("\\|", "").count("|") == 5
        assert row.count("``") == 2


@pytest.mark.parametrize(("version", "cause_count"), [("20.0.24", 1), ("20.0.25", 0)])
def test_cause_is_shown_only_for_its_version(ccusage, version, cause_count):
    ccusage(version, sessionId=next(RETRIES.read_expected_sessions())[0]["sessionId"])
    (standing,) = compare({"it": load_adapter("ccusage")}, [RETRIES]).standings
    assert [cause.case for cause in standing.causes] == [RETRIES.name] * cause_count


def test_rule_without_known_cause_is_marked(ccusage):
    ccusage("20.0.24", sessionId=next(RETRIES.read_expected_sessions())[0]["sessionId"])
    page = render_comparison(compare({"it": load_adapter("ccusage")}, [RETRIES, ALL_COUNTS]), "markdown")
    (line,) = re.findall("(?m)^Not yet checked: .*", page)
    assert "`identity/session-present`" in line
    assert "usage/totals" not in line


@pytest.mark.parametrize("name", FORMATS)
def test_passing_scoped_run_is_partial_in_every_format(ccusage, name):
    ccusage()
    page = render(run_report(run(load_adapter("ccusage"), [ALL_COUNTS])), name)
    assert "partial" in page
    assert "Conformance:" not in page


def test_run_with_an_adapter(ccusage, command, tmp_path):
    ccusage(outputTokens=49)
    result = command("run", "--adapter", "ccusage", "--case", "all-counts", "--keep", "kept", "--format", "json")
    report = json.loads(result.stdout)
    jsonschema.validate(report, SCHEMA)
    assert (result.returncode, report["partial"]) == (1, True)
    assert "--adapter ccusage" in report["cases"][0]["kept"]["rerun"]
    assert list((tmp_path / "kept" / ALL_COUNTS.name / "output" / "raw").iterdir())

    ccusage()
    (tmp_path / "gemini-conformance.toml").write_text('adapter = "ccusage"\ncase = ["all-counts"]\n')
    assert "PASSED  A partial result: 1 of 1 case in scope." in command("run").stdout


def test_compare_command(ccusage, command, tmp_path):
    ccusage()
    assert command("compare", "reference", "ccusage", "--case", "all-counts").returncode == 0
    implementation_argument = f"mine={shlex.join(make_command('doubled-usage'))}"
    result = command(
        "compare", implementation_argument, "ccusage", "--case", "all-counts", "--report", "html=out/page.html"
    )
    assert result.returncode == 1
    assert "usage/counted-once in 1 authored; smallest: authored/usage/all-counts" in result.stdout
    assert "usage/counted-once" in (tmp_path / "out" / "page.html").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(["nothing"], id="unknown-name"),
        pytest.param(["a="], id="empty-command"),
        pytest.param(["a=x 'y"], id="open-quote"),
        pytest.param(["a=no-such-program {input}"], id="no-such-program"),
        pytest.param(["a:atif"], id="adapter-without-command"),
        pytest.param(["reference", "reference"], id="same-name-twice"),
        pytest.param([], id="nothing"),
    ],
)
def test_invalid_arguments_exit_2(command, arguments):
    result = command("compare", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
