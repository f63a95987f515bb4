"""The `--keep` directory, which has the input and output of each failing case."""

import shutil
from contextlib import suppress
from pathlib import Path

from gemini_conformance.suite import homes
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.converters import STREAM, Converter, Failure
from gemini_conformance.suite.new_cases import write_files
from gemini_conformance.util.errors import SetupError

# Existing directories are recognized by these exact bytes.
_MARKER_CONTENT = b"# Made by gemini-conformance, which replaces a case's folder each time that it runs the case.\n*\n"


def claim_directory(directory: Path) -> None:
    """Mark `directory` as an artifact directory. Raise SetupError unless it is new, empty or already marked."""
    marker_file = directory / ".gitignore"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if any(directory.iterdir()) and not (marker_file.is_file() and marker_file.read_bytes() == _MARKER_CONTENT):
            raise SetupError(f"{directory} contains other files. Specify a new directory for --keep.")
        marker_file.write_bytes(_MARKER_CONTENT)
    except OSError as error:
        raise SetupError(f"Cannot keep cases in {directory}: {error.strerror}.") from None


def save_artifacts(
    target: Path,
    converter: Converter,
    case: Case,
    output_directory: Path,
    failure: Failure | None,
    earlier_files: dict[str, bytes] | None = None,
) -> None:
    """Save one conversion of `case` in `target`. `earlier_files` are those that differed in a preceding read."""
    homes.copy_input(case, target / "input", converter)
    if earlier_files:
        write_files(earlier_files, homes.copy_input(case, target / "first-input", converter))
    if case.expected.is_dir():
        shutil.copytree(case.expected, target / "expected", copy_function=shutil.copyfile)
    with suppress(OSError):  # The converter may have created a pipe, or deleted the directory.
        shutil.copytree(output_directory, target / "output", symlinks=True)
        (target / "output" / STREAM).rename(target / "output" / "stdout")
    if failure and failure.log:
        (target / "stderr.txt").write_text(failure.log, encoding="utf-8", errors="backslashreplace")
