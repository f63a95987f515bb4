import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.converters import make_command

CASE = "authored/messages/typed-twice"


def test_baseline_is_written_once_and_then_gates(command):
    def run_gate(option, *faults):
        return command("run", "--case", CASE, option, "known.toml", "--", *make_command(*faults))

    assert run_gate("--baseline", "doubled-usage").returncode == 2
    assert run_gate("--write-baseline", "doubled-usage").returncode == 0
    assert command("run", "--write-baseline", "known.toml").returncode == 2
    assert command("run", "--write-baseline", "--", *make_command()).returncode == 2
    assert (
        "Wrote known.toml"
        in command(
            "run", "--case", CASE, "--baseline", "known.toml", "--write-baseline", "--", *make_command("doubled-usage")
        ).stdout
    )
    known = run_gate("--baseline", "doubled-usage")
    assert known.returncode == 0
    assert "Conformance: 0 of 1 case. Known failures in 1 case." in known.stdout
    assert run_gate("--baseline").returncode == 1


def test_baseline_gates_a_run_that_writes_another_file(command, tmp_path):
    command("run", "--case", CASE, "--write-baseline", "a.toml", "--", *make_command())
    (tmp_path / "a.toml").write_text(text := "# Comment\n" + (tmp_path / "a.toml").read_text())
    arguments = ["--case", CASE, "--write-baseline", "b.toml", "--", *make_command("wrong-prompt")]
    assert command("run", "--baseline", "absent.toml", *arguments).returncode == 2
    assert command("run", "--baseline", "a.toml", *arguments).returncode == 1
    assert (tmp_path / "a.toml").read_text() == text
    assert "# Comment" in (tmp_path / "b.toml").read_text()
    assert "messages/text-exact" in (tmp_path / "b.toml").read_text()


@pytest.mark.parametrize("name", ["pyproject.toml", "gemini-conformance.toml"])
@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"command = 'false {input}'\n[tool.gemini-conformance]\njobs = 1", "`command` outside"),
        (b"[tool.other]\ncommand = 'false {input}'\n[tool.gemini-conformance]\njobs = 1", "`command` outside"),
        ("[tool.gemini-conformance]\ncommand = 'false {input}'".encode("utf-16"), "UTF-16"),
        (b"[tool.gemini-conformance]\ncase = " + b"[" * 5000 + b"]" * 5000, "nested too deeply"),
    ],
    ids=["above-header", "in-preceding-table", "utf-16", "deep-nesting"],
)
def test_unusable_settings_are_never_ignored(name, data, expected_message, command, tmp_path):
    (tmp_path / name).write_bytes(data)
    process = command("run", "--case", CASE)
    assert (process.returncode, expected_message in process.stderr) == (2, True)


def test_rerun_command_shows_the_same_failure_and_touches_no_report(command, tmp_path):
    settings = {"command": make_command("declared-usage"), "forbid-loss": ["usage"], "report": ["json=report.json"]}
    (tmp_path / "gemini-conformance.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    )
    output = command("run", "--case", CASE, "--keep", "kept").stdout
    first = json.loads((tmp_path / "report.json").read_bytes())
    kept = first["cases"][0]["kept"]
    assert f"  rerun      {kept['rerun']}\n" in output
    assert command("check", f"{kept['folder']}/input", f"{kept['folder']}/output").returncode == 0

    (tmp_path / "report.json").unlink()
    _, run, *arguments = shlex.split(kept["rerun"])
    assert json.loads(command(run, "--format", "json", *arguments).stdout)["findings"] == first["findings"] != []
    assert not (tmp_path / "report.json").exists()


def test_options_override_settings(command, tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        f"[tool.gemini-conformance]\ncommand = {json.dumps(shlex.join(make_command('declared-usage')))}\n"
        f"case = ['{CASE}']\nmin-fidelity = 100\nformat = 'json'\njobs = 1\ntimeout = 30\n"
    )
    assert [finding["rule"] for finding in json.loads(command("run").stdout)["findings"]] == ["gate/fidelity"]
    assert command("run", "--min-fidelity", "10").returncode == 0
    assert command("run", "--", *make_command()).returncode == 0
    assert "the reference converter is judged" in command("run", "--config", "none", "--case", CASE).stderr


def test_paths_are_relative_to_the_settings_file(command, tmp_path):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci" / "known.toml").write_text("version = 1")
    (tmp_path / "ci" / "gate.toml").write_text(f"case = ['{CASE}']\nbaseline = 'known.toml'\nreport = ['junit=j.xml']")
    assert command("run", "--config", "ci/gate.toml").returncode == 0
    assert (tmp_path / "ci" / "j.xml").exists()


@pytest.mark.parametrize(
    "text", ["baselin = 'x'", "jobs = 0", "case = 'x'", "format = 'yaml'", 'command = "a \'b"', "[", "report = ['x']"]
)
def test_invalid_settings_exit_2(text, command, tmp_path):
    (tmp_path / "gemini-conformance.toml").write_text(text)
    process = command("run")
    assert (process.returncode, process.stdout, process.stderr.count("Error: ")) == (2, "", 1)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[tool.gemini_conformance]\ncommand = 'false {input}'", "Call it [tool.gemini-conformance]"),
        ("[tool.gemini-conformance]\nforbid_loss = ['usage']", "The nearest is `forbid-loss`"),
        ("[tool.gemini-conformance]\ncommand = []", "`command` is empty"),
        ('[tool.gemini-conformance]\nkeep = "a\\u0000"', "null character"),
        ("[tool.gemini-conformance]\nformat = 'yaml'", "The setting `format` is wrong"),
        ("[tool.gemini-conformance]\nreport = 'junit'", "The setting `report` is wrong"),
    ],
)
def test_error_names_the_invalid_setting(text, expected_message, command, tmp_path):
    (tmp_path / "pyproject.toml").write_text(text)
    process = command("run")
    assert (process.returncode, expected_message in process.stderr) == (2, True)


def test_min_fidelity_with_shard_is_rejected(command):
    assert command("run", "--shard", "1/2", "--min-fidelity", "50").returncode == 2


@pytest.mark.parametrize(
    ("environment", "coloured"),
    [
        pytest.param({}, True, id="default"),
        pytest.param({"NO_COLOR": "1"}, False, id="no-color"),
        pytest.param({"TERM": "dumb"}, False, id="dumb-terminal"),
    ],
)
def test_terminal_gets_progress_and_colour_unless_disabled(environment, coloured, tmp_path):
    controller, terminal = pty.openpty()
    command_line = [sys.executable, "-m", "gemini_conformance", "run", "--case", CASE]
    output = b""
    with (
        subprocess.Popen(command_line, stdout=terminal, stderr=terminal, env=environment, cwd=tmp_path),
        suppress(OSError),
    ):
        os.close(terminal)
        while data := os.read(controller, 4096):
            output += data
    os.close(controller)
    assert b"1/1" in output
    assert b"PASSED" in output
    assert (b"\x1b[32m" in output, b"\x1b[1m" in output) == (coloured, coloured)
