"""`Failure.kind` identifies the cause of a failure, independently of the converter's output."""

import sys

import pytest

from gemini_conformance.suite.process import Command


@pytest.mark.parametrize(
    ("code", "timeout", "kind"),
    [
        ("print('a', file=sys.stderr); sys.exit(3)", 60, "exit status 3"),
        ("print('b'); sys.exit(3)", 60, "exit status 3"),
        ("sys.exit(4)", 60, "exit status 4"),
        ("time.sleep(60)", 0.1, "timeout"),
        ("print('x' * (40 << 20))", 60, "output limit"),
    ],
)
def test_kind_names_the_cause(tmp_path, code, timeout, kind):
    for name in ("input", "output"):
        (tmp_path / name).mkdir()
    command = Command([sys.executable, "-c", f"import sys, time; {code}", "{input}", "{output}"], timeout)
    assert command.convert(tmp_path / "input", tmp_path / "output").kind == kind
