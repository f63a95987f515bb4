"""`convert` starts without the modules of the other commands."""

import subprocess
import sys

from tests.support.files import write_lines
from tests.support.native import make_header, make_user_message

CODE = "import atexit, sys, gemini_conformance.cli as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"


def test_convert_imports_no_judge_and_no_other_command(tmp_path):
    source = write_lines(tmp_path / "session.jsonl", [make_header(), make_user_message("u", "Hello")])
    command = [sys.executable, "-c", CODE, "convert", source, "-o", tmp_path / "out"]
    modules = {name.removeprefix("gemini_conformance.") for name in subprocess.check_output(command, text=True).split()}
    assert "reference.fold" in modules
    assert modules & {"judge", "suite", "cli.run", "cli.check", "atif", "pydantic", "jinja2"} == set()
