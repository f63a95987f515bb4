"""Do what a page of the docs tells its reader to do."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.files import PROJECT


def read_code_blocks(page):
    """Each fenced block's language and text, with the file that the text before it says to save it as."""
    text = (PROJECT / page).read_text(encoding="utf-8")
    found = re.findall(r"(?:as `([^`\n]+)`:\n\n)?^```(\w+)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    return [(language, body, name) for name, language, body in found]


def run_shell(line, directory):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    return subprocess.run(line, shell=True, cwd=directory, env=environment, capture_output=True, text=True, check=False)


def matches_output(expected_lines, printed):
    """`…` stands for any text in a line, and on a line of its own for any lines."""
    lines = (
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n" for line in expected_lines
    )
    return re.fullmatch("".join(lines), printed)


def apply_diff(diff, files):
    before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-")
    (path,) = (path for path in files if before in path.read_text())
    path.write_text(path.read_text().replace(before, after))
