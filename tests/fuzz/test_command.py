import json
import re
import shlex
import sys

import pytest

from gemini_conformance import SetupError, convert, fuzz_converter, load_cases, run
from gemini_conformance.suite import new_cases
from tests.support.files import PROJECT, read_records, write_lines

EXAMPLE = PROJECT / "docs" / "example_converter.py"
FAILS_ON_A_REWIND = f"""
import pathlib, runpy, sys
if any(b'"$rewindTo":' in path.read_bytes() for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl")):
    sys.exit("What is a rewind?")
runpy.run_path({str(EXAMPLE)!r}, run_name="__main__")
"""
WRITES_NOTHING = [sys.executable, "-S", "-c", "", "{input}"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_reference_passes_and_writes_no_files(command, tmp_path):
    result = command("fuzz", "--examples", 15, "--all-writers", "--format", "json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["findings"]) == (0, [])
    assert report["fidelity"]["kept"] == report["fidelity"]["expected"] > 100
    assert list(tmp_path.iterdir()) == []


def test_failure_shrinks_to_minimal_recording(tmp_path):
    script = tmp_path / "converter.py"
    script.write_text(FAILS_ON_A_REWIND)
    converter = [sys.executable, "-S", str(script), "{input}", "{output}"]
    result = fuzz_converter(converter, save=tmp_path / "saved", shrink_time=600)
    (journal,) = (result.saved / "chats").iterdir()
    lines = [line for line in read_records(journal) if "$set" not in line]
    assert [line.get("content") or next(iter(line)) for line in lines] == ["sessionId", [{"text": "a"}], "$rewindTo"]
    cases = load_cases(corpus=result.saved)
    assert [finding.rule.id for finding in run(converter, cases).verdict.findings] == ["run/finishes"]
    assert run((), cases).passed


def test_printed_command_reproduces_failure(command, tmp_path):
    (tmp_path / "gemini-conformance.toml").write_text("skip = ['rewind']")
    result = command("fuzz", "--save", "my failures", "--", *WRITES_NOTHING)
    rerun = command(*shlex.split(re.search("`gemini-conformance (run .*)`", result.stdout)[1]))
    assert result.returncode == rerun.returncode == 1
    assert "identity/session-present" in rerun.stdout


def test_saved_case_is_not_overwritten(tmp_path):
    first = fuzz_converter(WRITES_NOTHING, save=tmp_path, shrink_time=0).saved
    (first / "case.toml").write_text("# Mine now.")
    before = read_files(first)
    assert fuzz_converter(WRITES_NOTHING, save=tmp_path, shrink_time=0).saved.name == f"{first.name}-2"
    assert read_files(first) == before


def test_recordings_are_determined_by_seed(tmp_path):
    rule_counts = [fuzz_converter(examples=8, seed=seed, save=tmp_path).verdict.rules for seed in (1, 1, 2)]
    assert rule_counts[0] == rule_counts[1] != rule_counts[2]


@pytest.fixture
def reference_without_usage(monkeypatch):
    def convert_without_usage(recordings, output, **options):
        conversion = convert(recordings, output, **options)
        for path in conversion.files.values():
            write_lines(path, [record for record in read_records(path) if record["type"] != "inference"])
        return conversion

    monkeypatch.setattr(new_cases, "convert", convert_without_usage)


@pytest.mark.usefixtures("reference_without_usage")
def test_incorrect_reference_fails_against_ground_truth(tmp_path):
    (finding,) = fuzz_converter(save=tmp_path, shrink_time=0).verdict.findings
    assert finding.rule.id == "fuzz/reference-agrees"
    assert "`token_counts`" in finding.message


@pytest.mark.usefixtures("reference_without_usage")
def test_incorrect_reference_does_not_fail_converter(tmp_path):
    assert fuzz_converter([sys.executable, "-S", str(EXAMPLE), "{input}", "{output}"], examples=8, save=tmp_path).passed


@pytest.mark.parametrize(
    "converter",
    [
        pytest.param(["no-such-converter", "{input}"], id="no-such-program"),
        pytest.param([sys.executable], id="no-input"),
    ],
)
def test_invalid_command_raises_setup_error(converter, tmp_path):
    with pytest.raises(SetupError):
        fuzz_converter(converter, save=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_uncreatable_save_directory_exits_2(command, tmp_path):
    (tmp_path / "file").touch()
    result = command("fuzz", "--save", "file/below", "--", *WRITES_NOTHING)
    assert result.returncode == 2
    assert "Cannot save" in result.stderr


def test_result_is_independent_of_job_count(tmp_path):
    serial, parallel = (fuzz_converter(examples=40, jobs=jobs, shrink_time=0, save=tmp_path) for jobs in (1, 2))
    assert (serial.examples, serial.verdict.rules) == (parallel.examples, parallel.verdict.rules)
