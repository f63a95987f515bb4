"""Whole homes, the converter's time zone, and the rule that recordings are read-only."""

import shutil
import sys
from pathlib import Path

import pytest

from gemini_conformance import SetupError, Tool, convert, run, select_cases
from gemini_conformance.suite.converters import Function
from tests.support.converters import make_command, make_mutant_converter
from tests.support.files import CASES, HOME_CASES, PROJECT

PROJECT_CASE = CASES["authored/metadata/project-root"]
HOME_CASE = HOME_CASES["authored/homes/three-projects"]
FIRST_PROJECT_SCRIPT = """import sys, pathlib, gemini_conformance
gemini_conformance.convert(min(pathlib.Path(sys.argv[1]).glob("**/chats")), sys.argv[2])"""


def list_errors(suite_run):
    return [finding for finding in suite_run.verdict.findings if finding.severity == "error"]


def test_home_cases_need_whole_home_except_for_the_reference():
    inputs, cases = [], [PROJECT_CASE, HOME_CASE]
    converter = Function(lambda source, _: inputs.append(sorted(path.name for path in source.iterdir())))
    assert len(run(converter, cases, whole_home=True).results) == 2
    assert len(run(converter, cases).results) == 1
    assert inputs == [[".gemini"], [".gemini"], [".project_root", "chats"]]
    assert len(run((), cases).results) == 2
    with pytest.raises(SetupError, match="--whole-home"):
        run(converter, [HOME_CASE])


@pytest.mark.parametrize(
    "command", [(), [sys.executable, str(PROJECT / "docs/example_converter.py"), "{input}", "{output}"]]
)
def test_reference_and_example_converter_pass_on_homes(command):
    assert list_errors(run(command, [PROJECT_CASE, *HOME_CASES.values()], whole_home=True)) == []


@pytest.mark.parametrize("feature", ["several-projects", "equal-file-names", "hash-directory"])
def test_home_feature_selects_only_some_home_cases(feature):
    cases = select_cases(["authored/homes", "authored/lineage"], features=[feature])
    assert {case.name for case in cases} < HOME_CASES.keys()


def test_finding_in_a_home_names_the_project_and_quotes_its_line():
    converter = Function(make_mutant_converter("wrong-prompt"))
    errors = list_errors(run(converter, [HOME_CASES["authored/homes/equal-names"]], whole_home=True))
    (location,) = {error.recording for error in errors if error.session == "session-b"}
    assert location.file.startswith(".gemini/tmp/site/chats/")
    assert "Question 1 in site" in location.text


def test_check_catches_a_converter_that_reads_only_the_first_project(command):
    converter = ["--", sys.executable, "-c", FIRST_PROJECT_SCRIPT, "{input}", "{output}"]
    process = command("check", HOME_CASE.folder, "--whole-home", *converter)
    assert process.returncode == 1
    assert "identity/session-present" in process.stdout


def test_check_copies_the_registry_and_no_other_settings(command, tmp_path):
    home = shutil.copytree(HOME_CASES["authored/homes/registry"].folder, tmp_path / "home")
    (home / ".gemini/settings.json").write_text("{}")
    script = "import os, sys; assert sorted(os.listdir(sys.argv[1] + '/.gemini')) == ['projects.json', 'tmp']\n"
    script += "import gemini_conformance; gemini_conformance.convert(*sys.argv[1:])"
    (tmp_path / "gemini-conformance.toml").write_text("whole-home = true")
    process = command("check", home, "--", sys.executable, "-c", script, "{input}", "{output}")
    assert process.returncode == 0, process.stdout


def test_tool_gets_homes_and_keeps_its_state_for_a_second_read():
    read_counts = []

    class Counter(Tool):
        package, program, install = "counter", sys.executable, ""
        arguments = ("-c", "import os; open(os.environ['GEMINI_CLI_HOME'] + '/.gemini/state/reads', 'a').write('x')")

        def prepare(self, home):
            (home / ".gemini/state").mkdir()

        def collect(self, home, raw):
            read_counts.append(len((home / ".gemini/state/reads").read_text()))

        def read(self, raw):
            return []

    run(Counter((), 60), [HOME_CASE], incremental=True)
    assert read_counts == [1, 1, 2, 1, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="Python ignores TZ on Windows")
def test_converter_runs_in_a_time_zone_with_a_partial_hour_offset():
    script = "import sys, time; sys.exit(time.strftime('%z'))"
    (result,) = run([sys.executable, "-c", script, "{input}"], [PROJECT_CASE]).results
    assert result.failure.log.strip() == "+0545"


@pytest.mark.parametrize(
    ("damage", "verb"),
    [(Path.unlink, "deleted"), (lambda path: path.write_bytes(path.read_bytes().swapcase()), "changed")],
)
@pytest.mark.parametrize("whole_home", [False, True])
def test_converter_that_damages_a_recording_fails(damage, verb, whole_home):
    def convert_and_damage(source, output):
        convert(source, output)
        damage(next(source.glob("**/chats/*")))

    (error,) = list_errors(run(Function(convert_and_damage), [PROJECT_CASE], whole_home=whole_home))
    assert error.rule.id == "run/read-only"
    assert error.message == f'The converter {verb} "chats/session-2027-01-01T10-00-a.jsonl".'


def test_converter_may_touch_a_recording_and_add_files():
    def convert_and_touch(source, output):
        convert(source, output)
        next(source.glob("chats/*")).touch()
        (source / "chats/index").touch()

    assert run(Function(convert_and_touch), [PROJECT_CASE]).passed


def test_run_reports_the_home_cases_that_it_skips(command):
    process = command("run", "--case", PROJECT_CASE.name, "--case", HOME_CASE.name, "--", *make_command())
    assert "--whole-home adds 1 case." in process.stdout
