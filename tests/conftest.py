import subprocess
import sys

import pytest

from gemini_conformance.formats.asr.stream import read_stream
from tests.support.files import convert_with_reference, encode_jsonl, write_lines
from tests.support.native import make_header


def pytest_addoption(parser):
    parser.addoption("--whole-corpus", action="store_true", help="try every mutant and valid variation on every case")


def pytest_configure(config):
    config.addinivalue_line("markers", "whole_corpus: the test runs only with --whole-corpus")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("whole_corpus"):
        items[:] = [item for item in items if not item.get_closest_marker("whole_corpus")]


@pytest.fixture
def converted(tmp_path):
    """Convert the lines of one journal, check that the output is valid, and return its records."""

    def convert(*lines):
        (records,) = convert_with_reference(write_lines(tmp_path / "journal.jsonl", [make_header(), *lines])).values()
        stream = read_stream("output", enumerate(encode_jsonl(records).splitlines(keepends=True), 1))
        assert [finding.message for finding in stream.findings if finding.severity == "error"] == []
        return records

    return convert


@pytest.fixture
def command(tmp_path):
    """Run the command line in a temporary directory. It must never end in a traceback."""

    def run(*arguments, **options):
        command_line = [sys.executable, "-m", "gemini_conformance", *map(str, arguments)]
        process = subprocess.run(
            command_line, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False, **options
        )
        assert "Traceback" not in process.stderr
        return process

    return run
