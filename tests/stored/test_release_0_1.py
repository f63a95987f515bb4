"""What release 0.1.0 wrote still opens. That release made each file in `0.1.0/`, which is never regenerated."""

import json
import shutil
import tomllib
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

import gemini_conformance.report as report
from gemini_conformance import Capture, Gate, check, convert, run, select_cases, validate
from gemini_conformance.drift.releases import compare_captures
from gemini_conformance.suite.converters import Function
from tests.suite.test_gating import A, B, entries, found, ran
from tests.support.converters import make_command, make_mutant_converter
from tests.support.files import CASES

ZEROS, LATER = "authored/usage/zeros", "authored/usage/null-counts"
LISTED = [A, B, ZEROS]


@pytest.fixture(autouse=True)
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("0.1.0"), tmp_path, dirs_exist_ok=True)


@pytest.fixture
def baseline(stored):
    return stored / "known-failures.toml"


def test_baseline_gates_as_it_did_and_asks_for_an_upgrade(baseline):
    decision = Gate(baseline).decide(ran("doubled-usage", "no-times", cases=LISTED))
    assert (decision.passed, found(decision)) == (True, [("", "baseline/outdated")])
    assert not Gate(baseline).decide(ran("doubled-usage", "wrong-prompt", cases=LISTED)).passed
    assert not Gate(baseline).decide(ran("doubled-usage", cases=["authored/usage/equal-reports"])).passed
    assert (A, "baseline/unexpected-pass") in found(Gate(baseline).decide(ran(cases=LISTED)))


def test_known_bug_in_a_later_case_only_warns(baseline):
    decision = Gate(baseline).decide(ran("doubled-usage", cases=[LATER]))
    assert (decision.passed, decision.new) == (True, [LATER])
    assert (LATER, "usage/counted-once") in found(decision)


def test_baseline_upgrades_shard_by_shard_and_keeps_its_notes(baseline):
    before = entries(baseline)
    for shard in ([A], [B, ZEROS]):
        Gate(baseline, write=True).decide(ran("doubled-usage", cases=shard))
        assert entries(baseline) == before
        assert Gate(baseline).decide(ran("doubled-usage", cases=LISTED)).passed
    upgraded = tomllib.loads(baseline.read_text())
    assert upgraded["version"] == 3
    assert upgraded["failures"]["usage/counted-once"]["notes"] == {A: "Reported upstream", B: "Zeros count twice too"}
    assert not Gate(baseline).decide(ran("doubled-usage", "no-times", cases=LISTED)).passed


def test_settings_give_a_report_with_all_that_the_old_one_said(command, stored):
    old = json.loads((stored / "report.json").read_bytes())
    jsonschema.validate(old, json.loads(Path(report.__file__).with_name("report.schema.json").read_bytes()))
    new = json.loads(command("run", "--", *make_command("doubled-usage")).stdout)
    assert new.keys() >= old.keys()
    for field in ("formatVersion", "passed", "conformance", "partial"):
        assert new[field] == old[field]
    for field, names in {"cases": ("name", "status"), "knownFailures": ("rule", "case", "recording")}.items():
        assert new[field][0].keys() >= old[field][0].keys()
        assert [[each[name] for name in names] for each in new[field]] == [
            [each[name] for name in names] for each in old[field]
        ]


def test_saved_cases_are_judged_by_todays_reference_and_left_as_they_are(stored):
    before = {path: path.read_bytes() for path in stored.rglob("*.jsonl")}
    cases = select_cases(corpus=stored / "cases")
    verdict = run((), cases).verdict
    assert (len(cases), verdict.findings, verdict.total.fidelity) == (2, [], 1)
    assert not any(
        result.verdict.passed for result in run(Function(make_mutant_converter("doubled-usage")), cases).results
    )
    assert {path: path.read_bytes() for path in stored.rglob("*.jsonl")} == before


@pytest.mark.parametrize("release", ["0.1.0", "this"])
def test_only_this_release_goes_by_the_stored_expectation(release, stored):
    case = stored / "cases" / "hook-context"
    if release == "this":
        convert(case / "chats", case / "expected", use_cache=False)
    (expected,) = (case / "expected").iterdir()
    lines = expected.read_bytes().splitlines(keepends=True)
    expected.write_bytes(
        b"".join(line for line in lines if b'"type":"inference"' not in line and b"assistant" not in line)
    )
    assert run((), select_cases(corpus=case)).passed == (release != "this")


def test_converted_file_is_valid_faithful_and_replaced_by_a_new_one(stored):
    (file,), recordings = (stored / "converted").iterdir(), stored / "cases" / "hook-context"
    assert validate(file) == []
    assert check(recordings / "chats", file).passed
    assert list(convert(recordings / "chats", file.parent).files.values()) == [file]


def test_accepted_drift_still_accepts_the_same_changes(stored):
    names = ("plain", "rewind", "cancel", "killed", "tools", "subagent")
    cases = [CASES[f"captured/patch-writer/{name}"] for name in names]
    drift = compare_captures(Capture("0.72.0", [replace(case, name=case.manifest.script) for case in cases], []))
    assert not drift.passed
    drift.accept(stored / "accepted-drift.txt")
    assert [finding.message for finding in drift.findings if finding.severity == "error"] == []
