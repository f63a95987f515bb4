"""Find which format a converter writes, for a case on which it wrote nothing."""

from pathlib import Path

from gemini_conformance.formats.registry import find_outputs, split_outputs
from gemini_conformance.judge.protocols import Output, OutputFormat
from gemini_conformance.suite import homes
from gemini_conformance.suite.cases import load_cases
from gemini_conformance.suite.converters import STREAM, Converter
from gemini_conformance.util.temporary import create_temporary_directory

_PROBE_CASE = "captured/tools/errors"


def read_outputs(output_directory: Path) -> list[Output]:
    """Return the sessions in a converter's standard output if that was captured, or else in its files."""
    if (output_directory / STREAM).is_file():
        return split_outputs(output_directory / STREAM, "stdout")
    return find_outputs(output_directory, relative=True) if output_directory.is_dir() else []


def probe_format(converter: Converter) -> OutputFormat | None:
    """Return the format in which `converter` writes an ordinary session, or None if it writes nothing."""
    case = next(case for case in load_cases() if case.name == _PROBE_CASE)
    with create_temporary_directory() as directory, create_temporary_directory() as output_directory:
        homes.copy_input(case, directory / "input", converter)
        converter.convert(directory / "input", output_directory)
        return next((output.output_format for output in read_outputs(output_directory)), None)
