"""Secondary output files: reports, and lists of accepted drift."""

import os
import resource
import stat
import subprocess
import sys

import pytest

from tests.support.files import CASES

CASE = CASES["authored/messages/typed-twice"]
RUN = ("run", "--case", CASE.name)


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "chats", CASE.expected, "--report", "json=chats/session-2027-01-01T10-00-a.jsonl"],
        [*RUN, "--baseline", "known.toml", "--report", "text=./known.toml"],
        [*RUN, "--report", "json=report", "--report", "junit=report"],
        [*RUN, "--report", "json=chats"],
        ["drift", "chats", "--accept-new", "--accept", "chats/session-2027-01-01T10-00-a.jsonl"],
        [*RUN, "--config", "settings.toml", "--report", "json=./settings.toml"],
        ["validate", CASE.expected, "--report", "json=pyproject.toml"],
    ],
    ids=["recording", "baseline", "twice", "directory", "accepted", "settings", "default-settings"],
)
def test_conflicting_output_path_overwrites_no_file(arguments, command, tmp_path):
    CASE.copy_input(tmp_path)
    (tmp_path / "known.toml").write_text("version = 1")
    for name in ("settings.toml", "pyproject.toml"):
        (tmp_path / name).write_text("[tool.gemini-conformance]\njobs = 1")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    process = command(*arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_report_does_not_replace_a_session_that_the_same_command_converts(command, tmp_path):
    (name,) = (path.name for path in CASE.expected.glob("*.jsonl"))
    assert command("convert", CASE.folder, "-o", "output", "--report", f"json=output/{name}").returncode == 2
    assert command("validate", f"output/{name}").returncode == 0


def test_step_summary_is_appended_to(command, tmp_path):
    for name in ("summary.md", "other.md"):
        (tmp_path / name).write_text("Earlier\n")
    reports = ("--report", "markdown=summary.md", "--report", "markdown=other.md")
    command(*RUN, *reports, env={**os.environ, "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")})
    assert (tmp_path / "summary.md").read_text() == "Earlier\n\n" + (tmp_path / "other.md").read_text()


def test_failed_write_preserves_the_existing_report(command, tmp_path):
    (tmp_path / "report.html").write_text("Old")
    process = command(
        *("check", CASE.folder, CASE.expected, "--report", "html=report.html"),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (process.returncode, [path.read_text() for path in tmp_path.iterdir()]) == (2, ["Old"])


def test_only_a_new_report_on_own_recordings_is_private(command, tmp_path):
    (tmp_path / "old").touch()
    (tmp_path / "old").chmod(0o640)
    command("check", CASE.folder, CASE.expected, "--report", "html=own", "--report", "html=old", umask=0o022)
    command(*RUN, "--report", "junit=corpus", umask=0o022)
    command("drift", CASE.folder, "--report", "html=drift", umask=0o022)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"own": 0o600, "drift": 0o600, "old": 0o640, "corpus": 0o644}


def test_report_can_go_to_a_device(command):
    assert "<testsuites" in command(*RUN, "--report", "junit=/dev/stderr").stderr


def test_closed_pipe_changes_neither_the_files_nor_the_status(tmp_path):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command_line = [
        sys.executable,
        "-m",
        "gemini_conformance",
        "validate",
        CASE.expected,
        "--report",
        "junit=junit.xml",
    ]
    process = subprocess.run(command_line, cwd=tmp_path, stdout=write_descriptor, stderr=subprocess.PIPE, check=False)
    os.close(write_descriptor)
    assert (process.returncode, process.stderr, (tmp_path / "junit.xml").exists()) == (0, b"", True)
