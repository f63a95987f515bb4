import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support.converters import make_command
from tests.support.files import PROJECT

ACTION_DIRECTORY = PROJECT / ".github" / "actions" / "gate"
ACTION = yaml.safe_load((ACTION_DIRECTORY / "action.yml").read_bytes())
GITHUB, GITLAB = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs" / "ci.md").read_text(encoding="utf-8"), re.DOTALL)


def run_action(directory, **inputs):
    environment = {f"GATE_{name.upper()}": inputs.get(name, "") for name in ("command", "baseline", "options")}
    environment["GITHUB_STEP_SUMMARY"] = str(directory / "summary.md")
    arguments = [sys.executable, ACTION_DIRECTORY / "gate.py"]
    return subprocess.run(arguments, cwd=directory, env=environment, capture_output=True, text=True, check=False)


def test_action_annotates_and_writes_the_summary(tmp_path):
    options = "--case typed-twice --report 'junit=$(touch run) a.xml'"
    process = run_action(tmp_path, command=shlex.join(make_command("wrong-prompt")), options=options)
    assert process.returncode == 1
    assert process.stdout.splitlines()[1].startswith("::error title=messages/text-exact")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["$(touch run) a.xml", "summary.md"]
    assert "`messages/text-exact`" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize(
    "inputs",
    [
        pytest.param({}, id="no-converter"),
        pytest.param({"command": "a 'b"}, id="open-quote"),
        pytest.param({"command": "true {input}", "baseline": "absent"}, id="absent-baseline"),
    ],
)
def test_action_with_wrong_inputs_exits_2(inputs, tmp_path):
    process = run_action(tmp_path, **inputs)
    assert (process.returncode, "Traceback" in process.stderr) == (2, False)


def test_action_takes_the_converter_of_the_settings(tmp_path):
    (tmp_path / "gemini-conformance.toml").write_text(f"command = {make_command('wrong-prompt')}\ncase = 'typed-twice'")
    assert run_action(tmp_path).returncode == 1
    assert run_action(tmp_path, options="--config none").returncode == 2


def test_only_the_kit_gets_the_library_path_of_its_python(tmp_path):
    """The step's own script, with a fake Python that logs LD_LIBRARY_PATH and skips the installation."""
    fake_python = tmp_path / "gemini-conformance" / "bin" / "python"
    fake_python.parent.mkdir(parents=True)
    fake_python.write_text(
        f'#!/bin/sh\necho "$LD_LIBRARY_PATH" >> kit.log\n[ "$1" = -m ] || exec {shlex.quote(sys.executable)} "$@"\n'
    )
    fake_python.chmod(0o755)
    environment = {
        "PATH": os.environ["PATH"],
        "LD_LIBRARY_PATH": "/job/lib",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_ACTION_PATH": str(ACTION_DIRECTORY),
        "GITHUB_STEP_SUMMARY": "summary.md",
        "GATE_PYTHON": str(fake_python),
        "GATE_COMMAND": f"sh -c 'printenv LD_LIBRARY_PATH > {tmp_path}/converter.log' {{input}}",
        "GATE_BASELINE": "",
        "GATE_OPTIONS": "--case typed-twice",
    }
    subprocess.run(["bash", "-e", "-c", ACTION["runs"]["steps"][-1]["run"]], cwd=tmp_path, env=environment, check=False)
    assert (tmp_path / "kit.log").read_text().split() == [f"{tmp_path}/gemini-conformance/lib:/job/lib"] * 3
    assert (tmp_path / "converter.log").read_text() == "/job/lib\n"


def test_no_input_is_pasted_into_a_script():
    assert [step["run"].count("${{") for step in ACTION["runs"]["steps"] if "run" in step] == [0]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_actionlint_accepts_the_action_and_its_example(tmp_path):
    """actionlint reads steps only in a workflow, so the action's own are put into one."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copytree(ACTION_DIRECTORY, tmp_path / "gate")
    (workflows / "steps.yml").write_text(json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}))
    example, replaced = re.subn(r"\S+/\.github/actions/gate@\S+", "./gate", GITHUB)
    (workflows / "example.yml").write_text(example)
    process = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (replaced, process.returncode, process.stdout) == (1, 0, "")


def test_gitlab_example_writes_the_reports_that_it_names(tmp_path):
    job = yaml.safe_load(GITLAB)["conformance"]
    script = job["script"][-1].replace("gemini-conformance run", '"$PYTHON" -m gemini_conformance run')
    script = script.replace("python convert.py {input} {output}", shlex.join(make_command()))
    (tmp_path / "known-failures.toml").write_text("version = 1")
    environment = {"PYTHON": sys.executable, "CI_NODE_INDEX": "1", "CI_NODE_TOTAL": "100"}
    subprocess.run(script, shell=True, cwd=tmp_path, env=environment, capture_output=True, check=True)
    artifact_names = [job["artifacts"]["reports"]["junit"], *job["artifacts"]["paths"]]
    assert [(tmp_path / name).exists() for name in artifact_names] == [True, True]
