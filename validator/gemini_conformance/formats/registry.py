"""Find a converter's output files, and pass each to the format that its header names."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from gemini_conformance.findings import Finding, Place
from gemini_conformance.formats.asr import outputs as asr_outputs
from gemini_conformance.formats.asr import rules as asr_rules
from gemini_conformance.formats.asr import stream as asr_stream
from gemini_conformance.formats.atif import rules as atif_rules
from gemini_conformance.formats.detection import OutputFile, has_atif_version, identify_file
from gemini_conformance.formats.unreadable import UnreadableOutput
from gemini_conformance.judge.protocols import Output
from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.formats.atif import outputs as atif_outputs
lazy from gemini_conformance.formats.atif import parser as atif_parser

RAW_DIRECTORY = "raw"
"""The subdirectory in which an adapter keeps a tool's own output."""
_SUPERSEDED_DIRECTORY = "superseded"
_ATIF_SUFFIXES = (".atif.jsonl", ".atif-e.jsonl")


def find_outputs(path: Path, *, relative: bool = False) -> list[Output]:
    """Return the sessions in the file or directory `path`. Their names are `relative` to it, or full."""
    if not path.exists():
        raise SetupError(f"{path} does not exist.")
    paths = [file for file in list_file_paths(path) if file.is_file()] if path.is_dir() else [path]
    files = [identify_file(file, file.relative_to(path).as_posix() if relative else str(file)) for file in paths]
    return _create_outputs(select_outputs(files), path) if path.is_dir() else _open_single_file(files[0])


def split_outputs(path: Path, name: str) -> list[Output]:
    """Return the sessions of a file that contains one after another, as standard output does."""
    file = identify_file(path, name)
    is_asr = file.encoding == "UTF-8" and not _is_atif_stream(file)
    return list(asr_outputs.split_outputs(path, name)) if is_asr else _open_single_file(file)


def validate(path: str | Path) -> list[Finding]:
    """Return every error and warning of the ASR or ATIF file at `path`. Raise SetupError if it cannot be read."""
    if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises when a parent directory is not accessible.
        file = identify_file(Path(path), str(path))
        if file.encoding != "UTF-8":
            return [_report_encoding(file)]
        if _is_atif(file):
            return atif_parser.validate_file(Path(path))
    return asr_stream.validate(path)


def list_file_paths(directory: Path, on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    """Return the paths under `directory` in order, except annotations and those that are not current output."""
    paths: list[Path] = []
    for root, subdirectories, names in directory.walk(on_error=on_error):
        excluded = {_SUPERSEDED_DIRECTORY, RAW_DIRECTORY} if root == directory else {_SUPERSEDED_DIRECTORY}
        subdirectories[:] = set(subdirectories) - excluded
        paths += [root / name for name in names if not name.endswith((asr_stream.ANNOTATIONS_SUFFIX, ".partial"))]
    return sorted(paths)


def _has_output_name(path: Path) -> bool:
    """Whether `path` is taken for output even without a header."""
    return path.suffix == ".jsonl" and not path.name.startswith(".")


def select_outputs(files: Sequence[OutputFile]) -> list[OutputFile]:
    """Beside ATIF, a `.jsonl` file with no header is unrelated. Otherwise it is invalid ASR."""
    has_only_atif = {file.format_name for file in files} - {None} == {"atif"}
    return [
        file
        for file in files
        if file.format_name or (_has_output_name(file.path) and (_is_atif(file) or not has_only_atif))
    ]


def _is_atif(file: OutputFile) -> bool:
    return file.format_name == "atif" or (file.format_name is None and file.path.name.endswith(_ATIF_SUFFIXES))


def _is_atif_stream(file: OutputFile) -> bool:
    """Standard output may start with log lines."""
    return _is_atif(file) or (file.format_name is None and has_atif_version(file.path))


def _open_single_file(file: OutputFile) -> list[Output]:
    """A single file may be redirected standard output, with several sessions and with log lines."""
    if file.encoding == "UTF-8" and _is_atif_stream(file):
        return atif_outputs.find_outputs([(file.name, file.path)], file.path.parent, is_stream=True)
    return _create_outputs([file], file.path.parent)


def _create_outputs(files: Sequence[OutputFile], directory: Path) -> list[Output]:
    outputs: list[Output] = []
    atif_files = []
    for file in files:
        if file.encoding != "UTF-8":
            outputs.append(UnreadableOutput(file.name, file.path, [_report_encoding(file)]))
        elif _is_atif(file):
            atif_files.append((file.name, file.path))
        else:
            outputs.append(asr_outputs.open_output(file.name, file.path))
    return outputs + atif_outputs.find_outputs(atif_files, directory, is_stream=False) if atif_files else outputs


def _report_encoding(file: OutputFile) -> Finding:
    advice = "Write UTF-8. The `>` operator of Windows PowerShell 5.1 writes UTF-16: use cmd or PowerShell 7."
    message = f"The output is encoded as {file.encoding}, and must be UTF-8."
    return Finding(
        atif_rules.FRAMING if _is_atif(file) else asr_rules.FRAMING, message, Place(file.name, 1), advice=advice
    )
