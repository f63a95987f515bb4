"""Signals, unreadable input and a full disk, through the command line."""

import os
import resource
import shutil
import signal
import sys

import pytest

from gemini_conformance import cli
from tests.support.converters import make_command
from tests.support.files import CASES

CASE = CASES["authored/messages/typed-twice"]


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "tmp").mkdir()
    return {**os.environ, "TMPDIR": str(tmp_path / "tmp"), "PYTHONDONTWRITEBYTECODE": "1"}


@pytest.mark.parametrize(
    ("signal_number", "expected_status"),
    [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGHUP, -signal.SIGHUP), (signal.SIGINT, 130)],
)
def test_signal_during_check_leaves_no_temporary_file(signal_number, expected_status, command, environment, tmp_path):
    script = f"import os, time; os.kill(os.getppid(), {int(signal_number)}); time.sleep(30)"
    process = command(
        *("check", CASE.folder, "--", sys.executable, "-c", script, "{input}"),
        env=environment,
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),
    )
    assert (process.returncode, list((tmp_path / "tmp").iterdir())) == (expected_status, [])


@pytest.mark.parametrize("name", cli.commands.list_commands(None))
def test_keyboard_interrupt_exits_130(name, monkeypatch):
    def raise_interrupt(*_arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(cli.commands.get_command(None, name), "parse_args", raise_interrupt)
    monkeypatch.setattr(cli.gc_control, "disable_automatic_gc", lambda: None)
    with pytest.raises(SystemExit, match="130"):
        cli.commands([name])


@pytest.mark.parametrize("arguments", [[CASE.expected], ["--", *make_command()]], ids=["output", "command"])
def test_failed_temporary_write_names_its_cause(arguments, command, environment, tmp_path):
    process = command(
        *("check", CASE.folder, *arguments),
        env=environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert process.returncode == 2
    assert "File too large" in process.stderr
    assert str(tmp_path / "tmp") in process.stderr


def test_check_with_a_command_reports_an_unreadable_recording(command, tmp_path):
    shutil.copytree(CASE.folder / "chats", tmp_path / "chats")
    (tmp_path / "chats" / "session-damaged.jsonl").write_text("not JSON\n")
    process = command("check", "chats", "--", *make_command())
    assert (process.returncode, "session-damaged.jsonl" in process.stdout) == (0, True)


def test_corpus_follows_symbolic_links_and_rejects_a_dangling_one(command, tmp_path):
    CASE.export(tmp_path / "corpus" / "direct")
    CASE.export(tmp_path / "elsewhere" / "case")
    (tmp_path / "corpus" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "corpus" / "cycle").symlink_to(tmp_path / "corpus")
    assert "2 of 2 cases" in command("run", "--corpus", "corpus").stdout
    shutil.rmtree(tmp_path / "elsewhere")
    process = command("run", "--corpus", "corpus")
    assert (process.returncode, "linked" in process.stderr) == (2, True)
