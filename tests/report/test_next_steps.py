"""A failing run ends with a command that reproduces the first cause, and the causes."""

import re
import shlex
import sys

from gemini_conformance import all_rules, render, run, run_report
from gemini_conformance.report.triage import BLOCKING_RULES
from tests.support.converters import make_command
from tests.support.files import CASES

LARGE, SMALL = "captured/tools/edit-and-commit", "captured/basics/plain"


def test_failing_run_ends_with_a_hint_and_a_rerun_command(command):
    result = command("run", "--case", LARGE, "--case", SMALL, "--", *make_command("doubled-usage"))
    *_, steps, causes, verdict = result.stdout.split("\n\n")
    _, smallest, *_ = steps.splitlines()
    assert re.match(
        r"Causes\n  1\. `usage/counted-once`: \d+ findings in 2 cases\. .*Then 2 more cases would pass", causes
    )
    assert all_rules()["usage/counted-once"].hint in causes
    assert verdict.startswith("FAILED")
    assert "Fidelity" not in result.stdout
    rerun = command(*shlex.split(smallest)[2:])
    assert f"FAIL {SMALL}   usage/counted-once" in rerun.stdout
    assert LARGE not in rerun.stdout


def test_failing_check_names_the_command_that_makes_a_case(command, tmp_path):
    CASES[SMALL].copy_input(tmp_path / "my project")
    result = command("check", "my project", "--", *make_command("doubled-usage"))
    line = result.stdout.partition("safe to share: ")[2].splitlines()[0]
    assert shlex.split(line)[1:] == [
        "cases",
        "add",
        "my project",
        "--to",
        "cases",
        "--",
        *make_command("doubled-usage"),
    ]


def test_fidelity_table_is_shown_without_violations(command):
    lossy = ["--case", SMALL, "--", *make_command("declared-usage")]
    passing, below_minimum = command("run", *lossy).stdout, command("run", "--min-fidelity", "100", *lossy).stdout
    assert ("Fidelity" in passing, "Causes" in passing) == (True, False)
    assert ("Fidelity" in below_minimum, "1. `gate/fidelity`" in below_minimum) == (True, True)


def test_crash_is_shown_as_it_was_printed():
    crash = r"import sys; sys.exit('\x1b[31mfirst\x1b[0m\n::error::second\n    at frame')"
    result = run([sys.executable, "-c", crash, "{input}", "{output}"], [CASES[SMALL]])
    assert render(run_report(result)).splitlines()[1:4] == [
        "  The converter exited with status 1.",
        "  printed    first",
        r"             \u003a:error::second",
    ]


def test_blocking_rules_exist():
    assert set(BLOCKING_RULES) <= all_rules().keys()
