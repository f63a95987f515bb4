import os
import sys

import pytest


@pytest.fixture
def install_fake_tool(tmp_path, monkeypatch):
    """Return a function that puts a fake tool on PATH. Its Python `body` can use `argv`, `home`, `json` and `os`."""
    directory = tmp_path / "bin"
    directory.mkdir()
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")

    def install(name, body, version="9.9.9"):
        (directory / name).write_text(
            f"#!{sys.executable}\n"
            "import json, os, pathlib, sys\n"
            "argv, home = sys.argv[1:], pathlib.Path.home()\n"
            f"if '--version' in argv:\n    print('{name} v{version}')\n    sys.exit()\n{body}\n"
        )
        (directory / name).chmod(0o755)

    return install


@pytest.fixture
def ccusage(install_fake_tool):
    """Return a function that installs a fake ccusage. Its default counts are those of authored/usage/all-counts."""

    def install(version="9.9.9", **counts):
        row = {"inputTokens": 207, "cacheReadTokens": 800, "outputTokens": 50, "totalTokens": 1087} | counts
        sessions = [{"sessionId": "session-a", "cacheCreationTokens": 0, **row}]
        install_fake_tool("ccusage", f"print(json.dumps({{'sessions': {sessions!r}}}))", version)

    return install
