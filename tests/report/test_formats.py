import json
import re
from importlib.resources import files
from xml.etree import ElementTree

import jsonschema
import pytest

from gemini_conformance import Finding, Place, Report, explain, render, run, run_report
from gemini_conformance.cli.report_options import FORMATS
from gemini_conformance.findings import format_excerpt
from gemini_conformance.suite.converters import Function
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES, write_lines
from tests.support.native import make_header, make_user_message

SCHEMA = json.loads((files("gemini_conformance.report") / "report.schema.json").read_bytes())


def test_json_distinguishes_known_failures_from_new_ones(gated_report):
    report = json.loads(render(gated_report, "json"))
    jsonschema.validate(report, SCHEMA)
    assert report.keys() <= SCHEMA["properties"].keys()
    assert [(case["passed"], case["status"]) for case in report["cases"]] == [
        (True, "passed"),
        (False, "known"),
        (False, "failed"),
    ]
    assert {finding["rule"] for finding in report["findings"]} == {"messages/text-exact"}
    assert {finding["rule"] for finding in report["knownFailures"]} == {"usage/counted-once"}
    report["findings"][0]["severity"] = "fatal"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, SCHEMA)


def test_json_finding_has_entity_field_and_pointer():
    rule, output = explain("messages/text-exact"), Place("out.jsonl", 2, json_pointer="/content/0/text")
    findings = [Finding(rule, "Wrong.", output, entity_key="u1", field="text"), Finding(rule, "Wrong.")]
    report = json.loads(render(Report("check", findings, ""), "json"))
    jsonschema.validate(report, SCHEMA)
    located, unlocated = report["findings"]
    assert (located["entity"], located["field"], located["output"]["pointer"]) == ("u1", "text", "/content/0/text")
    assert (unlocated["entity"], unlocated["field"], unlocated["output"]) == (None, None, None)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_shows_the_log_of_a_crash(name):
    completed_run = run(["sh", "-c", "echo disk full >&2; exit 1", "{input}"], [CASES["authored/usage/all-counts"]])
    assert completed_run.verdict.findings[0].message == "The converter exited with status 1."
    assert "disk full" in render(run_report(completed_run), name)


def test_junit_has_a_test_for_each_case(gated_report):
    suite = ElementTree.fromstring(render(gated_report, "junit")).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert {test.get("name"): [child.tag for child in test] for test in suite.iter("testcase")} == dict(
        zip(gated_report.cases, [[], ["skipped"], ["failure"]], strict=True)
    )
    assert "session-2027-01-01T10-00-a.jsonl:2" in suite.find("*/failure").text


def test_known_failures_are_listed_on_request(gated_report):
    assert "usage/counted-once" not in render(gated_report)
    assert "KNOWN authored/usage/all-counts   usage/counted-once" in render(gated_report, verbose=True)
    assert "| `usage/counted-once` | known | 2 |" in render(gated_report, "markdown")


def test_github_gets_one_annotation_for_a_rule(gated_report):
    (annotation,) = [line for line in render(gated_report, "github").splitlines() if line.startswith("::error")]
    assert annotation.startswith("::error title=messages/text-exact in 1 case::FAIL authored/messages/typed-twice")


@pytest.mark.parametrize(
    "arguments",
    [["convert", "in", "-o", "out"], ["validate", "in"], ["check", "in", "in/b,c.jsonl"]],
    ids=lambda arguments: arguments[0],
)
def test_every_command_has_every_format(arguments, command, tmp_path):
    write_lines(tmp_path / "in" / "a.jsonl", [make_header(), make_user_message("u", "Hi")])
    write_lines(tmp_path / "in" / "b,c.jsonl", [make_user_message("u", "No header")])
    process = command(*arguments, *(f"--report={name}={name}" for name in FORMATS))
    assert process.returncode == 1
    written = {name: (tmp_path / name).read_text(encoding="utf-8") for name in FORMATS}
    report = json.loads(written["json"])
    jsonschema.validate(report, SCHEMA)
    assert [name for name, text in written.items() if report["findings"][0]["rule"] not in text] == []
    assert int(ElementTree.fromstring(written["junit"]).get("failures")) > 0
    assert re.search(r"^::error title=[^,]+,file=in/(a|b%2Cc)\.jsonl", written["github"], re.MULTILINE)
    assert "No header" in written["html"] or arguments[0] == "convert"


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_escapes_controls_and_redacts_credentials(name, unsafe_report):
    text = render(unsafe_report, name)
    text.encode()
    assert ", end" in text
    assert not [
        sequence for sequence in ("\x1b", "\x00", "\r", "\u202e", "\uffff", "##[", "##vso[", "AKIA") if sequence in text
    ]
    commands = [line.split()[0] for line in text.splitlines() if line.lstrip().startswith("::")]
    assert commands == (["::notice", "::error"] if name == "github" else [])


def test_each_format_keeps_its_own_structure(unsafe_report):
    jsonschema.validate(report := json.loads(render(unsafe_report, "json")), SCHEMA)
    assert "##[error]" in report["findings"][0]["message"]
    failures = ElementTree.fromstring(render(unsafe_report, "junit")).findall("*/*/failure")
    assert ["]]>" in failure.text and "[[ATTACHMENT" not in failure.text for failure in failures] == [True, True]
    assert "%250A" in render(unsafe_report, "github").splitlines()[1]
    outside_fences = re.sub(r"(?ms)^(`{3,})text\n.*?^ {0,3}\1`*$", "", render(unsafe_report, "markdown"))
    assert "<details>" in outside_fences
    assert "<img" not in outside_fences + render(unsafe_report, "html")


@pytest.mark.parametrize("name", ["authored/legacy/string-content", "authored/snapshots/only-source"])
def test_excerpt_of_a_message_array_is_the_one_entry(name):
    findings = run(Function(make_mutant_converter("wrong-prompt")), [CASES[name]]).verdict.findings
    finding = next(finding for finding in findings if finding.recording.index is not None)
    excerpts = (finding.recording.text, finding.expected, finding.output.text)
    assert len({json.loads(excerpt)["id"] for excerpt in excerpts}) == 1


def test_excerpts_are_truncated():
    def append_long_line(input_directory, output_directory):
        make_mutant_converter()(input_directory, output_directory)
        with next(output_directory.iterdir()).open("a") as file:
            file.write(f"AKIAIOSFODNN7EXAMPLE {'x' * 100_000}\n")

    (finding,) = run(Function(append_long_line), [CASES["authored/messages/typed-twice"]]).verdict.findings
    assert (finding.output.text[:10], len(finding.output.text)) == ("[REDACTED:", 4000)


def test_excerpt_of_a_long_record_keeps_each_field():
    record = {"text": "x" * 100_000, "rows": list(range(5000)), "last": True}
    assert len(format_excerpt(record)) <= 4000
    excerpt = json.loads(format_excerpt(record))
    assert (excerpt["text"][-19:], excerpt["rows"][-1], excerpt["last"]) == (
        "… 100000 characters",
        "… 5000 items",
        True,
    )
