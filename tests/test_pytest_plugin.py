import os
import re
import subprocess
import sys
import tomllib

import pytest

from tests.support.converters import make_command, make_keep_alive_command
from tests.support.files import PROJECT

A, B = "authored/messages/typed-twice", "authored/usage/all-counts"
TEST = """
import pytest
from tests.support.converters import make_mutant_converter

@pytest.mark.gemini_conformance({marker})
def test_conformance(gemini_case):
    gemini_case.check({converter})
"""


@pytest.fixture
def run_pytest(tmp_path):
    """Run pytest on a project with one conformance test, and return its counts and its output."""
    (tmp_path / "pyproject.toml").write_text(
        f"[tool.pytest.ini_options]\n[tool.gemini-conformance]\ncase = ['{A}', '{B}']\n"
    )

    def run(converter, marker="", *options):
        (tmp_path / "test_it.py").write_text(TEST.format(marker=marker, converter=converter))
        command_line = [sys.executable, "-B", "-m", "pytest", "--strict-markers", "-p", "no:hypothesispytest", *options]
        environment = {**os.environ, "PYTHONPATH": str(PROJECT)}
        stdout = subprocess.run(
            command_line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        ).stdout
        return re.search(r"=+ (.*) in [\d.]+s", stdout)[1], stdout

    return run


def test_each_case_is_a_test_whose_failure_names_the_rule(run_pytest):
    assert run_pytest("make_mutant_converter()")[0] == "2 passed"
    counts, stdout = run_pytest(make_command("wrong-prompt"), "case=['typed-twice']")
    assert counts == "1 failed"
    assert f"test_conformance[{A}]" in stdout
    assert f"FAIL {A}   messages/text-exact" in stdout


def test_exception_fails_with_its_traceback(run_pytest):
    counts, stdout = run_pytest("make_mutant_converter('crash')")
    assert counts == "2 failed"
    assert 'raise ValueError("no good")' in stdout


def test_baseline_works_as_on_the_command_line(run_pytest, tmp_path):
    marker, file = "baseline='known.toml'", tmp_path / "known.toml"
    assert run_pytest("make_mutant_converter('doubled-usage')", marker, "--gemini-write-baseline")[0] == "2 xfailed"
    assert tomllib.loads(file.read_text())["failures"]["usage/counted-once"]["cases"].keys() == {A, B}
    assert run_pytest("make_mutant_converter('doubled-usage')", marker)[0] == "2 xfailed"

    file.write_text(file.read_text().replace(B, "authored/gone"))
    counts, stdout = run_pytest("make_mutant_converter()", marker)
    assert counts == "1 failed, 1 passed, 1 error"
    assert "baseline/unexpected-pass" in stdout
    assert "no case authored/gone" in stdout


def test_invalid_marker_is_an_error_without_a_traceback(run_pytest):
    counts, stdout = run_pytest("make_mutant_converter()", "case=['absent']")
    assert counts == "1 error"
    assert "No case matches absent" in stdout
    assert "pytest_plugin.py" not in stdout


def test_marker_accepts_a_scalar_only_as_a_keyword(run_pytest):
    assert run_pytest("make_mutant_converter()", "case='typed-twice'")[0] == "1 passed"
    assert run_pytest("make_mutant_converter()", "'known.toml'")[0] == "1 error"


def test_converter_and_scope_come_from_the_settings(run_pytest, tmp_path):
    assert "There is no converter" in run_pytest("")[1]
    with (tmp_path / "pyproject.toml").open("a") as settings:
        settings.write(f"command = {make_keep_alive_command('doubled-usage')}\nkeep-alive = true\n")
    counts, stdout = run_pytest("")
    assert (counts, "usage/counted-once" in stdout) == ("2 failed", True)
    assert run_pytest(make_command())[0] == "2 passed"
    assert run_pytest("make_mutant_converter('undeclared-usage')")[0] == "2 failed"
    assert run_pytest("make_mutant_converter('undeclared-usage')", "scope='no-usage'")[0] == "2 passed"


def test_new_loss_fails_and_an_improvement_prints_a_hint(run_pytest):
    marker = "baseline='known.toml'"
    assert run_pytest("make_mutant_converter('no-times')", marker, "--gemini-write-baseline")[0] == "2 passed"
    counts, stdout = run_pytest("make_mutant_converter('declared-usage')", marker)
    assert (counts, "A new loss: The token usage" in stdout) == ("2 failed", True)
    counts, stdout = run_pytest("make_mutant_converter()", marker, "-Werror::UserWarning")
    assert (counts, "Run once with `--gemini-write-baseline`" in stdout) == ("2 passed", True)


def test_markers_are_merged_and_the_closest_wins(run_pytest):
    converter = "make_mutant_converter('undeclared-usage'))\npytestmark = pytest.mark.gemini_conformance("
    assert run_pytest(f"{converter}scope='no-usage', case='zeros'", f"case={[A, B]}")[0] == "2 passed"


def test_baseline_hints_are_printed_under_xdist(run_pytest):
    run_pytest("make_mutant_converter('no-times')", "baseline='known.toml'", "--gemini-write-baseline")
    assert "baseline/improved" in run_pytest("make_mutant_converter()", "baseline='known.toml'", "-n1")[1]


def test_added_case_is_forgiven_unless_every_case_fails(run_pytest, tmp_path):
    (tmp_path / "known.toml").write_text("version = 1")
    marker = "baseline='known.toml', case=['usage/null-counts', 'typed-twice']"
    assert run_pytest("make_mutant_converter('crash')", marker)[0] == "2 failed"
    has_null = "b'null' in next(i.rglob('*.jsonl')).read_bytes()"
    converter = f"lambda i, o: make_mutant_converter(*['crash'] * ({has_null}))(i, o)"
    assert run_pytest(converter, marker)[0] == "2 passed"


def test_unused_plugin_does_not_import_dependencies(tmp_path):
    (tmp_path / "test_it.py").write_text("import sys\ndef test_it():\n    assert 'msgspec' not in sys.modules\n")
    subprocess.run([sys.executable, "-B", "-m", "pytest"], cwd=tmp_path, capture_output=True, check=True)
