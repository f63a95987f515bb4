"""Invocations of `capture` and `drift` that must exit before they install or start anything."""

import json
import os

import pytest

from gemini_conformance import SetupError, load_scenarios
from gemini_conformance.capture import releases


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        pytest.param(
            ["capture", "-o", "out"],
            "needs Node.js 26 or later with npm, and `node` is not on PATH",
            id="capture-without-node",
        ),
        pytest.param(["drift", "--writer", "0.52.0"], "`node` is not on PATH", id="drift-without-node"),
        pytest.param(["capture", "-o", "."], "must be a new or empty directory", id="non-empty-directory"),
        pytest.param(
            ["capture", "-o", "out", "--scenario", "absent"], "No scenario matches absent", id="unknown-scenario"
        ),
        pytest.param(
            ["drift", "--writer", "0.52.0", "--", "no-such-converter", "{input}"],
            "Cannot start no-such-converter",
            id="no-such-converter",
        ),
        pytest.param(
            ["drift", "--writer", "0.52.0", "--accept", "absent.txt"], "Cannot read absent.txt", id="absent-accept-file"
        ),
        pytest.param(["drift", ".", "--accept-new"], "needs --accept", id="accept-new-alone"),
        pytest.param(["drift", ".", "-o", "out"], "need --writer", id="output-without-writer"),
        pytest.param(
            ["drift", ".", "--", "converter", "{input}"], "A command needs --writer", id="command-without-writer"
        ),
        pytest.param(["capture", "-o", "mine.txt"], "must be a new or empty directory", id="output-is-a-file"),
        pytest.param(["drift", "absent"], "does not exist", id="absent-path"),
    ],
)
def test_invalid_setup_exits_2(command, tmp_path, arguments, expected_text):
    (tmp_path / "mine.txt").touch()
    result = command(*arguments, env={**os.environ, "PATH": str(tmp_path)})
    assert (result.returncode, result.stdout) == (2, "")
    assert expected_text in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_scenarios_are_listed_without_node(command, tmp_path):
    result = command("capture", "--list", env={**os.environ, "PATH": str(tmp_path)})
    assert [line.split()[0] for line in result.stdout.splitlines()] == [scenario.name for scenario in load_scenarios()]


def test_installed_cli_is_found_by_relative_path_and_needs_valid_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(releases, "find_required_program", lambda _: "false")
    (tmp_path / "build" / "bundle").mkdir(parents=True)
    (tmp_path / "build" / "bundle" / "gemini.js").touch()
    (tmp_path / "build" / "package.json").write_text(json.dumps({"name": releases.PACKAGE, "version": "9.0.0"}))
    assert releases.find_release("build").version == "9.0.0"
    (tmp_path / "build" / "package.json").write_text(json.dumps({"name": releases.PACKAGE, "version": "dev"}))
    with pytest.raises(SetupError, match="The version dev"):
        releases.find_release("./build")
