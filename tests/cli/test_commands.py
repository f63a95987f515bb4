import json
import sys

import pytest

import gemini_conformance
from gemini_conformance.report.rulebook import render_markdown
from tests.support.files import ALL_CASES, CASES, PROJECT, filter_by_type, read_records, write_lines
from tests.support.native import make_header, make_user_message

TOOLS = CASES["captured/tools/edit-and-commit"]


def test_run_judges_the_installed_converter(command):
    converter = [sys.executable, "-m", "gemini_conformance", "convert", "{input}", "-o", "{output}"]
    process = command("run", "--case", "lineage/subagent", "--case", "no-session-id", "--", *converter)
    assert process.returncode == 0
    assert process.stdout.endswith("PASSED  Conformance: 2 of 2 cases. 0 errors, 0 warnings.\n")


def test_finding_names_the_rule_both_lines_and_a_fix(command, tmp_path):
    records = read_records(next(TOOLS.expected.iterdir()))
    write_lines(tmp_path / "any-name.jsonl", [*records, {**filter_by_type(records, "inference")[0], "id": "again"}])
    process = command("check", TOOLS.folder, "any-name.jsonl", "--report", "json=reports/check.json")
    assert process.returncode == 1
    for text in ("FAIL usage/counted-once", ".jsonl:5 (again at 7)", f"any-name.jsonl:{len(records) + 1}", "Fold by"):
        assert text in process.stdout
    (finding,) = json.loads((tmp_path / "reports" / "check.json").read_bytes())["findings"]
    assert (finding["rule"], finding["severity"]) == ("usage/counted-once", "error")
    assert (finding["line"], finding["recording"]["line"]) == (len(records) + 1, 5)


def test_convert_reports_damage_and_passes(command, tmp_path):
    write_lines(tmp_path / "a.jsonl", [make_header(), b"{torn\n", make_user_message("u", "Hi")])
    process = command("convert", "a.jsonl", "-o", "out", "--format", "json")
    report = json.loads(process.stdout)
    assert (process.returncode, report["files"]) == (0, {"s": "out/s.jsonl"})
    assert [(finding["severity"], finding["file"], finding["line"]) for finding in report["findings"]] == [
        ("warning", "a.jsonl", 2)
    ]
    assert command("validate", "out").returncode == 0


def test_failures_exit_1(command, tmp_path):
    write_lines(tmp_path / "a.jsonl", [make_user_message("u", "Hi")])
    assert command("convert", "a.jsonl", "-o", "out").returncode == 1
    assert command("validate", "a.jsonl").returncode == 1
    assert command("check", TOOLS.folder, "out").returncode == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["convert", ".", "-o", "out"],
        ["convert", TOOLS.folder, "-o", TOOLS.folder / "case.toml"],
        ["check", ".", "."],
        ["check", TOOLS.folder, "absent"],
        ["validate", "absent"],
        ["validate", "."],
        ["run", "--case", "absent"],
        ["run", "--report", "yaml=x"],
        ["run", "--", "no-such-converter", "{input}"],
        ["explain", "usage/counted-twice"],
    ],
    ids=lambda arguments: " ".join(str(argument)[-20:] for argument in arguments),
)
def test_usage_errors_exit_2(arguments, command):
    process = command(*arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert "Error: " in process.stderr


def test_text_from_files_is_escaped(command, tmp_path):
    write_lines(tmp_path / "a.jsonl", [make_header()])
    name = "\x1b[2J\n::error::x ##[error]y.jsonl"
    write_lines(tmp_path / "out" / name, [{"type": "session", "sessionId": "\x9b31m\u202e AKIAIOSFODNN7EXAMPLE"}])
    stdout = command("check", "a.jsonl", "out").stdout
    assert "FAIL identity/session-id" in stdout or "FAIL asr/shape" in stdout
    assert not [text for text in ("\x1b", "\x9b", "\u202e", "\n::", "##[", "AKIA") if text in stdout]


def test_cases_and_rules_can_be_read(command, tmp_path):
    assert [line.split()[0] for line in command("cases", "list").stdout.splitlines()] == list(ALL_CASES)
    assert len(json.loads(command("cases", "list", "--format", "json").stdout)["cases"]) == len(ALL_CASES)
    explained = command("explain", "usage/cached-counted-once").stdout
    assert "`usage` in `missing`" in explained
    assert "authored/usage/all-counts" in explained

    assert command("cases", "export", "cases", "--case", TOOLS.name).returncode == 0
    directory = tmp_path / "cases" / TOOLS.name
    assert command("check", directory, directory / "expected").returncode == 0


def test_every_public_name_exists():
    assert [name for name in gemini_conformance.__all__ if not hasattr(gemini_conformance, name)] == []


def test_rule_reference_is_current():
    assert (PROJECT / "docs" / "rules.md").read_text(encoding="utf-8") == render_markdown(), "run `nox -s docs`"
