"""Copies of docs/example_converter.py with edited source."""

from gemini_conformance.suite.converters import Function
from tests.support.files import PROJECT


def make_example_converter(*edits):
    """Each edit is `(old, new)`, where `old` occurs exactly once."""
    source = (PROJECT / "docs/example_converter.py").read_text()
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    namespace = {"__name__": __name__}
    exec(source, namespace)
    return Function(namespace["convert"])
