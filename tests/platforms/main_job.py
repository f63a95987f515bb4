"""The installed command's main job, with nothing that needs POSIX. `nox -s package` and `nox -s windows` run it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from html import unescape
from pathlib import Path

import psutil
import pytest

import gemini_conformance as kit

KIT = shutil.which("gemini-conformance", path=sysconfig.get_path("scripts"))
EXAMPLE = Path(__file__).parents[2] / "docs" / "example_converter.py"
CONVERTER = [sys.executable, str(EXAMPLE), "{input}", "{output}"]
FEW_CASES = ["--case", "captured/messages", "--case", "captured/lineage/subagent", "--case", "saved-on-windows"]
on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows has this")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    (path := tmp_path / "R&D é 日本").mkdir()
    monkeypatch.chdir(path)
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(path))
    return path


@pytest.fixture
def run_kit(working_directory):
    """Run the command, expect an exit status, and return what it printed, which must be UTF-8."""

    def run(*arguments, status=0):
        process = subprocess.run([KIT, *map(str, arguments)], capture_output=True, check=False)
        assert process.returncode == status, (process.stdout + process.stderr).decode(errors="replace")
        return process.stdout.decode()

    return run


def test_the_reference_passes_the_corpus_in_the_wheel(run_kit):
    assert "site-packages" in kit.__file__
    assert "PASSED" in run_kit("run", "--all-writers")


def test_a_converter_is_judged(run_kit):
    assert "PASSED" in run_kit("run", *FEW_CASES, "--", *CONVERTER)
    assert "PASSED" in run_kit("run", "--keep-alive", "--", sys.executable, EXAMPLE, "--serve")
    assert "PASSED" in run_kit("run", *FEW_CASES, "--", KIT, "convert", "{input}", "-o", "{output}")


def test_lines_printed_in_text_mode_are_read(run_kit, working_directory):
    (working_directory / "printer.py").write_text(
        "import json, pathlib, sys, tempfile, gemini_conformance as kit\n"
        "with tempfile.TemporaryDirectory() as output:\n"
        "    for file in kit.convert(sys.argv[1], output).files.values():\n"
        "        for line in pathlib.Path(file).read_bytes().splitlines():\n"
        "            print(json.dumps(json.loads(line)))\n"
    )
    assert "PASSED" in run_kit("run", *FEW_CASES, "--", sys.executable, "printer.py", "{input}")


def test_gate_fails_and_every_report_is_utf8(run_kit, working_directory):
    run_kit("run", *FEW_CASES, "--write-baseline", "baseline.toml", "--", *CONVERTER)
    run_kit("run", *FEW_CASES, "--baseline", "baseline.toml", "--", *CONVERTER)
    assert b"\r" not in (working_directory / "baseline.toml").read_bytes()
    broken = [sys.executable, "-c", "import sys; sys.stderr.buffer.write('é日😀'.encode()); sys.exit(1)", "{input}"]
    for name in ("text", "json", "junit", "markdown", "html", "github"):
        options = ["--baseline", "baseline.toml", "--keep", "kept", "--format", name, "--report", f"{name}=out/{name}"]
        printed = run_kit("run", *FEW_CASES, *options, "--", *broken, status=1)
        for report in (printed, (working_directory / "out" / name).read_text(encoding="utf-8")):
            assert "é日😀" in (json.loads(report)["findings"][0]["message"] if name == "json" else unescape(report))


def test_processes_share_a_conversion_and_its_check(run_kit, working_directory):
    (chats := working_directory / "home" / "chats").mkdir(parents=True)
    for session_id in ("CON", "a:b", "x", "X"):
        header = {"sessionId": session_id, "projectHash": "p", "startTime": "2027-01-01T10:00:00Z"}
        turns = [{"id": f"u{index}", "type": "user", "content": "é" * 2000} for index in range(200)]
        (chats / f"{session_id.encode().hex()}.jsonl").write_text(
            "".join(f"{json.dumps(x)}\n" for x in (header, *turns))
        )
    run_kit("convert", "home", "-o", "out", "-j", "2")
    assert len(list((working_directory / "out").glob("*.jsonl"))) == 4
    run_kit("check", "home", "out", "-j", "2")
    assert "partial" in run_kit("check", "home", "out", "-j", "2", "--scope", "surviving", "--scope", "no-subagents")


def test_a_recording_becomes_a_case(run_kit):
    (case,) = kit.load_cases(["captured/lineage/subagent"])
    run_kit("cases", "add", case.folder / "chats", "--to", "cases")
    assert "PASSED" in run_kit("run", "--corpus", "cases", "--", *CONVERTER)


def test_an_annotation_names_its_file_as_git_does(run_kit, working_directory):
    (working_directory / "out").mkdir()
    (working_directory / "out" / "a.jsonl").write_text("[]\n")
    assert "file=out/a.jsonl" in run_kit("validate", "out", "--format", "github", status=1)


def test_timeout_kills_a_converters_children(run_kit, working_directory):
    child = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(120)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    command = [sys.executable, "-c", parent, "{input}"]
    assert "did not end" in run_kit("run", "--case", "all-counts", "--timeout", "8", "--", *command, status=1)
    pid = int((working_directory / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_fuzzing(run_kit):
    assert "PASSED" in run_kit("fuzz", "--examples", "3", "--", *CONVERTER)


@on_windows
def test_a_cmd_file_starts_by_its_bare_name(run_kit, working_directory, tmp_path, monkeypatch):
    (tmp_path / "my-converter.cmd").write_text(f'@"{sys.executable}" "{EXAMPLE}" %*\n')
    (tmp_path / "my-converter").write_text("#!/bin/sh\n")  # npm writes both.
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "PASSED" in run_kit("run", *FEW_CASES, "--", "my-converter", "{input}", "{output}")
    assert "PASSED" in run_kit("run", *FEW_CASES, "--keep-alive", "--", "my-converter", "--serve")


@on_windows
def test_a_command_in_one_string_keeps_its_backslashes(run_kit, working_directory):
    (working_directory / "my tools").mkdir()
    shutil.copyfile(EXAMPLE, working_directory / "my tools" / "convert.py")
    line = rf'{sys.executable} "my tools\convert.py" {{input}} {{output}}'
    assert kit.run(line, kit.load_cases(["all-counts"])).passed
    run_kit("compare", f"mine={line}", "--case", "all-counts")


@on_windows
def test_an_installed_tool_gets_a_home_with_the_case(run_kit, tmp_path, monkeypatch):
    row = {
        "inputTokens": 207,
        "cacheReadTokens": 800,
        "outputTokens": 50,
        "totalTokens": 1087,
        "cacheCreationTokens": 0,
    }
    (tmp_path / "tool.py").write_text(
        "import json, pathlib\n"
        "files = pathlib.Path.home().glob('.gemini/tmp/*/chats/*')\n"
        "names = [json.loads(file.read_bytes().splitlines()[0])['sessionId'] for file in files]\n"
        f"print(json.dumps({{'sessions': [{{'sessionId': name, **{row}}} for name in names]}}))\n"
    )
    (tmp_path / "ccusage.cmd").write_text(f'@"{sys.executable}" "{tmp_path / "tool.py"}" %*\n')
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "PASSED" in run_kit("run", "--adapter", "ccusage", "--case", "all-counts")
