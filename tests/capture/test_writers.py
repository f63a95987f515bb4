"""The per-writer output of `run`, and the effects of changing `PINNED_WRITER`."""

import json
import subprocess
import sys

from gemini_conformance import PINNED_WRITER
from tests.support.files import CASES, PROJECT

NEXT_WRITER = "0.72.0"


def run_code_with_pin(version, code, *arguments):
    """Run `code` in a subprocess in which `PINNED_WRITER` is `version`."""
    script = f"import gemini_conformance.version as v; v.PINNED_WRITER = {version!r}; {code}"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def run_command_with_pin(version, *arguments):
    return run_code_with_pin(version, "from gemini_conformance.cli import main; main()", *arguments)


def test_run_reports_omitted_writers(command):
    result = command("run", "--case", "plain")
    assert "Left out: 2 cases by gemini-cli 0.39.0, 0.72.0." in result.stdout
    assert "Left out" not in command("run", "--case", "patch-writer/plain").stdout
    assert "Left out" not in command("run", "--case", "plain", "--skip", "*-*/plain").stdout


def test_all_writers_prints_one_row_per_writer(command):
    only_journals = "import sys, glob; sys.exit(not glob.glob(sys.argv[1] + '/chats/*.jsonl'))"
    selection = ("--all-writers", "--case", "captured/*/plain", "--case", "late-snapshot-writer/retries")
    rows = [line.split() for line in command("run", *selection).stdout.splitlines()[-7:-2]]
    assert [" ".join(row[1:-3]) for row in rows] == [
        *("legacy", "first journals", "snapshots (pinned)", "late snapshots", "patches")
    ]
    failing = command("run", *selection, "--format", "json", "--", sys.executable, "-c", only_journals, "{input}")
    oldest = json.loads(failing.stdout)["writers"][0]
    assert oldest == {
        "version": "0.36.0",
        "dialect": "legacy",
        "passed": 0,
        "cases": 1,
    }


def test_pin_selects_default_cases():
    assert f"pinned writer {NEXT_WRITER}" in run_command_with_pin(NEXT_WRITER, "--version").stdout
    report = json.loads(
        run_command_with_pin(NEXT_WRITER, "run", "--case", "captured/*/plain", "--format", "json").stdout
    )
    assert report["passed"]
    assert [CASES[case["name"]].manifest.writer for case in report["cases"]] == ["0.36.0", NEXT_WRITER]
    assert "captured/basics/plain" in report["leftOut"]


def test_pin_determines_schema_drift(command):
    directories = [case.folder / "chats" for case in CASES.values() if case.manifest.writer == NEXT_WRITER]
    assert command("drift", *directories).returncode == 1
    result = run_command_with_pin(NEXT_WRITER, "drift", *directories)
    assert result.returncode == 0, result.stdout
    assert f"with what {NEXT_WRITER} writes" in result.stdout


def test_pin_selects_comparison_captures():
    code = (
        "import gemini_conformance as kit, msgspec; from gemini_conformance.drift.releases import compare_captures;"
        "cases = [msgspec.structs.replace(c, name='tools/cancel') for c in kit.load_cases(['captured/*/cancel'])];"
        "print([compare_captures(kit.Capture(c.manifest.writer, [c], [])).passed for c in cases])"
    )
    assert run_code_with_pin(NEXT_WRITER, code).stdout == "[True, False]\n"  # patch-writer/cancel, and tools/cancel.
    assert run_code_with_pin(PINNED_WRITER, code).stdout == "[False, True]\n"


def test_pinned_version_is_defined_once():
    files = [PROJECT / "noxfile.py", *(PROJECT / "validator").rglob("*.py")]
    file_names = {path.name for path in files if PINNED_WRITER in path.read_text(encoding="utf-8")}
    # A scenario resumes that release's file, and the fuzzer's recorder simulates it. Neither follows the pin.
    assert file_names - {"resume.py", "recorder.py"} == {"version.py"}
