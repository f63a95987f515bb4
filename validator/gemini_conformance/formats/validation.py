"""Validate many files and directories. A path that cannot be read does not stop the others."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from gemini_conformance.findings import Finding, Place
from gemini_conformance.formats.asr import rules
from gemini_conformance.formats.detection import OutputFile, identify_file
from gemini_conformance.formats.registry import list_file_paths, select_outputs, validate
from gemini_conformance.util.errors import SetupError

_UNREADABLE = structs.replace(rules.FRAMING, hint="Name a readable session stream, or a directory that contains one.")


class Validation(Struct):
    files: int = 0
    """The number of files that were read."""
    findings: list[Finding] = []
    unread: list[Finding] = []
    """An error for each path that could not be read."""


def validate_paths(paths: Iterable[Path]) -> Validation:
    validation = Validation()
    for path in paths:
        # Path.is_dir raises when a parent directory is not accessible.
        files, errors = _find_streams(path) if os.path.isdir(path) else ([path], {})  # noqa: PTH112
        for file in files:
            try:
                validation.findings += validate(file)
                validation.files += 1
            except SetupError as error:
                errors[str(file)] = str(error)
        validation.unread += [Finding(_UNREADABLE, message, Place(name)) for name, message in errors.items()]
    return validation


def _find_streams(directory: Path) -> tuple[list[Path], dict[str, str]]:
    """Return the session streams in `directory`, and an error message for each path that cannot be listed."""
    errors: list[OSError] = []
    streams = [
        file.path for file in select_outputs(list(map(_identify_file, list_file_paths(directory, errors.append))))
    ]
    # A pipe or a device might never end.
    files = [path for path in streams if os.path.isfile(path) or not os.path.exists(path)]  # noqa: PTH110, PTH113
    if not files and not errors:
        return [], {str(directory): f"There is no .jsonl session stream or ATIF document in {directory}."}
    return files, {str(Path(error.filename)): f"Cannot read {error.filename}: {error.strerror}." for error in errors}


def _identify_file(path: Path) -> OutputFile:
    """A file that cannot be read is reported when it is validated."""
    with suppress(SetupError):
        if os.path.isfile(path):  # noqa: PTH113
            return identify_file(path, str(path))
    return OutputFile(str(path), path, None)
