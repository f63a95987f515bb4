"""`--adapter FILE.py`."""

import sys

import pytest

from gemini_conformance import SetupError, load_adapter, run
from tests.support.files import CASES

COMMAND = [sys.executable, "-c", "", "{input}"]
ADAPTER = """\
import gemini_conformance as kit
from gemini_conformance.adapters.atif import Atif

class Base(kit.Adapter):
    scope = kit.named_scope(["usage-totals"])

class Mine(Base):
    def read(self, raw):
        return {}
"""


def test_adapter_file_can_import_sibling_modules(command, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "beside_the_adapter.py").write_text("SESSIONS = []")
    (tmp_path / "tools" / "mine.py").write_text(ADAPTER.format("__import__('beside_the_adapter').SESSIONS"))
    result = command("run", "--adapter", "tools/mine.py", "--case", "all-counts", "--", *COMMAND)
    assert result.returncode == 1
    assert 'Session "session-a" has no output' in result.stdout
    assert "partial" in result.stdout


def test_adapter_exception_reports_its_line(tmp_path):
    (file := tmp_path / "mine.py").write_text(ADAPTER.format("sesions"))
    (finding,) = run(load_adapter(file, COMMAND), [CASES["authored/usage/all-counts"]]).verdict.findings
    assert f"NameError at {file}:9" in finding.message


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (None, "There is no adapter file"),
        ("", "It has: none"),
        ("class A(", r"SyntaxError.*mine.py, line 1"),
        ("import json\njson.loads('')", r"JSONDecodeError at .*mine.py:2"),
        (ADAPTER.format("[]") + "class Other(Base): pass", "It has: Mine, Other"),
        (ADAPTER.format("[]").replace("def read", "def raed"), "abstract method"),
        (ADAPTER.format("[]").replace("usage-totals", "totals"), "There is no scope totals"),
    ],
    ids=["no file", "no adapter", "bad syntax", "raises", "two adapters", "no read", "unknown scope"],
)
def test_invalid_adapter_file_raises_setup_error(tmp_path, source, expected_message):
    if source is not None:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SetupError, match=expected_message):
        load_adapter(tmp_path / "mine.py", COMMAND)
