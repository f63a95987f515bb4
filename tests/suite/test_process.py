import signal
import subprocess
import sys
import time

import psutil
import pytest

from gemini_conformance import SetupError, run
from tests.support.files import CASES

ONE_CASE = [CASES["authored/messages/typed-twice"]]
# Starts three children that each evade one detection method, writes their PIDs, and then waits or exits.
SPAWNING_SCRIPT = """
import os, subprocess, sys, time
def sleeper(**options):
    return subprocess.Popen(["/bin/sleep", "60"], **options).pid
pids = [os.getpid(), sleeper(start_new_session=True), sleeper(process_group=0), sleeper(env={})]
if sys.argv[2] == "wait":
    pids.append(sleeper(env={}, start_new_session=True))
open(sys.argv[1] + ".new", "w").write(" ".join(map(str, pids)))
os.rename(sys.argv[1] + ".new", sys.argv[1])
time.sleep(60 if sys.argv[2] == "wait" else 0)
"""


def make_spawning_command(file, mode):
    return [sys.executable, "-c", SPAWNING_SCRIPT, str(file), mode, "{input}"]


def wait_until(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_exited(file):
    return wait_until(lambda: not any(map(is_alive, file.read_text().split())))


def test_descendants_are_terminated_when_the_converter_exits(tmp_path):
    run(make_spawning_command(tmp_path / "pids", "exit"), ONE_CASE)
    assert wait_until_exited(tmp_path / "pids")


def test_timeout_terminates_all_descendants_and_no_other_process(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as unrelated_process:
        completed_run = run(make_spawning_command(tmp_path / "pids", "wait"), ONE_CASE, timeout=2)
        assert unrelated_process.poll() is None
    assert "did not end within 2 s" in completed_run.verdict.findings[0].message
    assert wait_until_exited(tmp_path / "pids")


@pytest.mark.parametrize("arguments", [["run", "-j1"], ["fuzz", "--examples=1"]], ids=["run", "fuzz"])
@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_signal_to_the_kit_ends_the_converter_and_removes_its_files(arguments, signal_number, status, tmp_path):
    (temporary_directory := tmp_path / "scratch").mkdir()
    command_line = [
        sys.executable,
        "-m",
        "gemini_conformance",
        *arguments,
        "--",
        *make_spawning_command(tmp_path / "pids", "wait"),
    ]
    with subprocess.Popen(
        command_line,
        env={"TMPDIR": str(temporary_directory)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),  # A background job inherits an ignored SIGINT.
    ) as kit:
        assert wait_until((tmp_path / "pids").exists)
        kit.send_signal(signal_number)
        assert (kit.communicate()[1], kit.returncode) == (b"", status)
    assert wait_until_exited(tmp_path / "pids")
    assert list(temporary_directory.iterdir()) == []


@pytest.mark.parametrize(
    ("script", "unit"),
    [
        ("yes", "MiB"),
        ("yes >&2", "MiB"),
        ('yes > "$0/chats/more"', "MiB"),
        ("yes | head -n 200000", "lines"),
    ],
)
def test_output_is_bounded(script, unit):
    (finding,) = run(["sh", "-c", script, "{input}"], ONE_CASE).verdict.findings
    assert finding.rule.id == "run/finishes"
    assert finding.message.startswith("The converter wrote more than")
    assert unit in finding.message


@pytest.mark.parametrize(
    ("first_line", "cause"),
    [("#!/no/such/interpreter", "interpreter"), ("#!/usr/bin/env no-such-interpreter", "127"), ("\0", "format")],
)
def test_script_that_cannot_start_is_a_setup_error(first_line, cause, tmp_path):
    (script := tmp_path / "converter").write_text(f"{first_line}\n")
    script.chmod(0o755)
    with pytest.raises(SetupError, match=f"Cannot start .*{cause}"):
        run([str(script), "{input}"])


def test_findings_are_bounded():
    findings = run(["sh", "-c", "yes | head -n 2000", "{input}"], ONE_CASE).verdict.findings
    assert [finding.rule.id for finding in findings].count("asr/framing") == 500


def test_converter_that_always_fails_violates_only_run_finishes():
    completed_run = run(["false", "{input}"], [*ONE_CASE, CASES["authored/identity/no-session-id"]])
    assert [finding.rule.id for finding in completed_run.verdict.findings] == ["run/finishes"] * 2
