"""Tests that need Node.js and npm. Plain `pytest` does not collect this file; `nox -s writer` runs it."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from gemini_conformance import PINNED_WRITER, capture_writer, check, convert, drift_in, load_scenarios, run
from gemini_conformance.capture.releases import find_release
from gemini_conformance.capture.script import Headless, MockReply, Scenario
from gemini_conformance.native.diagnostics import DAMAGED

CONVERT = [sys.executable, "-m", "gemini_conformance", "convert", "{input}", "-o", "{output}"]


@pytest.fixture
def install_fake_cli(tmp_path):
    """A function that creates a gemini-cli package whose entry point is the JavaScript `code`."""

    def install(code):
        (tmp_path / "cli" / "bundle").mkdir(parents=True)
        (tmp_path / "cli" / "package.json").write_text('{"name": "@google/gemini-cli", "version": "9.9.9"}')
        (tmp_path / "cli" / "bundle" / "gemini.js").write_text(code)
        return tmp_path / "cli"

    return install


def test_pinned_writer_has_no_drift(command, tmp_path):
    names = ["history/rewind", "lineage/subagent", "resume/acp-load", "resume/later-minute", "tools/edit-and-commit"]
    selection = [argument for name in names for argument in ("--scenario", name)]
    result = command("drift", "--writer", PINNED_WRITER, *selection, "--format", "json", "--", *CONVERT)
    report = json.loads(result.stdout)
    assert (result.returncode, report["findings"]) == (0, [])
    assert [case["name"] for case in report["cases"]] == names


def test_home_directory_has_no_findings_except_scripted_truncation(tmp_path, request):
    """Uses a few scenarios, or all with `--whole-corpus`."""
    default_names = ["shell-mode", "after-torn-line", "background-shell", "commands/restore", "long-output"]
    scenarios = load_scenarios([] if request.config.getoption("whole_corpus") else default_names)

    def copy_home(scenario, home):
        shutil.copytree(home, tmp_path / "homes" / scenario.name, symlinks=True)

    assert capture_writer(PINNED_WRITER, tmp_path / "cases", scenarios, on_home=copy_home).passed
    messages = {}
    for scenario in scenarios:
        for directory in ("", ".gemini/tmp"):
            home, output = (
                tmp_path / "homes" / scenario.name / directory,
                tmp_path / "out" / scenario.name / str(len(directory)),
            )
            findings = [*convert(home, output).findings, *check(home, output).findings, *drift_in(home).findings]
            messages |= {(scenario.name, finding.rule.id): finding.message for finding in findings}
    assert messages.keys() == {("resume/after-torn-line", DAMAGED.id)}, messages


def test_failing_converter_fails_drift_check(command):
    result = command("drift", "--writer", PINNED_WRITER, "--scenario", "plain", "--", "true", "{input}", "{output}")
    assert result.returncode == 1
    assert "FAIL basics/plain   identity/session-present" in result.stdout


def test_capture_from_path_is_valid_corpus_and_does_not_write_user_settings(tmp_path, monkeypatch):
    release = find_release(PINNED_WRITER)
    (home := tmp_path / "home").mkdir()
    for name in ("HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(home))
    result = capture_writer(release.entry, tmp_path / "out", load_scenarios(["plain"]))
    assert (result.writer, result.findings) == (PINNED_WRITER, [])
    assert run(cases=result.cases).passed
    assert not (home / ".gemini").exists()


@pytest.mark.parametrize(
    ("replies", "expected_text"),
    [([], "more replies than the script has"), ([MockReply("A"), MockReply("B")], "1 model call early")],
)
def test_reply_count_mismatch_is_an_error(tmp_path, replies, expected_text):
    result = capture_writer(
        PINNED_WRITER, tmp_path, [Scenario("a/b", "Mismatched replies.", [Headless("Hi", replies)])]
    )
    assert (result.passed, result.cases, list(tmp_path.iterdir())) == (False, [], [])
    assert expected_text in result.findings[0].message


def test_release_that_runs_no_scenario_fails(command, install_fake_cli):
    result = command(
        "drift", "--writer", install_fake_cli("console.log('Bye')"), "--scenario", "plain", "--scenario", "clear"
    )
    assert result.returncode == 1
    assert result.stdout.count("capture/not-driven") == 2


def test_cli_inherits_no_secrets_and_connects_only_to_mock(install_fake_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "the user's")
    monkeypatch.setenv("A_SECRET", "the user's")
    with socket.create_server(("127.0.0.1", 0)) as other_server:
        cli = install_fake_cli(f"""
            require('dns').promises.lookup('localhost').catch((error) => console.log('lookup:', error.message));
            fetch('http://127.0.0.1:{other_server.getsockname()[1]}', {{signal: AbortSignal.timeout(5000)}})
              .catch((error) => console.log(error.cause?.message, process.env.GEMINI_API_KEY, process.env.A_SECRET));
        """)
        (finding,) = capture_writer(cli, tmp_path / "out", load_scenarios(["plain"])).findings
        assert "A capture may reach only its mock model. mock undefined" in finding.message
        assert "lookup: A capture may reach only" in finding.message
        other_server.setblocking(False)
        with pytest.raises(BlockingIOError):
            other_server.accept()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_running(process_id):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process_id)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_cli_process_exits_when_capture_is_signalled(install_fake_cli, tmp_path, signal_number):
    pid_file = tmp_path / "pid"
    cli = install_fake_cli(f"""
        require('fs').writeFileSync({json.dumps(str(pid_file))}, `${{process.pid}} ${{process.cwd()}}\\n`);
        setTimeout(() => {{}}, 100_000);
    """)
    arguments = [sys.executable, "-m", "gemini_conformance", "capture", "--writer", cli, "--scenario", "plain"]
    arguments += ["-o", tmp_path / "out"]
    reset_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=reset_sigint) as process:
        wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"))
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
    process_id, project = pid_file.read_text().split()
    wait_until(lambda: not is_running(process_id))
    assert Path(project).exists() == (signal_number == signal.SIGKILL)
    shutil.rmtree(Path(project).parent, ignore_errors=True)
