import shlex

import pytest

from gemini_conformance.suite import command_lines
from gemini_conformance.suite.command_lines import split_words, to_popen_arguments


@pytest.fixture
def windows(monkeypatch, tmp_path):
    """Simulate Windows, with fake programs in a directory on PATH."""
    monkeypatch.setattr(command_lines, "WINDOWS", True)
    for name, value in {"PATH": str(tmp_path), "PATHEXT": ".exe;.cmd", "COMSPEC": "cmd.exe"}.items():
        monkeypatch.setenv(name, value)
    for name in ("npx", "npx.cmd", "node.exe"):
        (tmp_path / name).touch(0o755)


@pytest.mark.parametrize("line", [r"a\ b 'c d' #e", r'"a \" b" {input}', "a  ''"])
def test_split_words_matches_shlex(line):
    assert split_words(line) == shlex.split(line)


@pytest.mark.usefixtures("windows")
def test_windows_keeps_backslashes():
    line = r'"C:\Program Files\node.exe" .\src\convert.js \\host\share\ {input}'
    assert split_words(line) == [r"C:\Program Files\node.exe", r".\src\convert.js", "\\\\host\\share\\", "{input}"]


@pytest.mark.usefixtures("windows")
def test_windows_quotes_each_argument_of_a_cmd_file(tmp_path):
    assert to_popen_arguments(["node", "a b"]) == [str(tmp_path / "node.exe"), "a b"]
    assert to_popen_arguments(["npx", "tsx", r"C:\R&D\in", "C:\\a b\\", ""]) == (
        f'"cmd.exe" /d /v:off /s /c "{tmp_path}/npx.cmd tsx "C:\\R&D\\in" "C:\\a b\\\\" """'
    )
