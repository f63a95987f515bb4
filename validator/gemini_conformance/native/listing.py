"""List the files that may be recordings, without opening them."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from gemini_conformance.findings import Finding, Place
from gemini_conformance.native import diagnostics, layout
from gemini_conformance.native.layout import PROJECT_MARKER_NAMES, read_directory_info
from gemini_conformance.util.errors import SetupError


class ListedFile(Struct):
    path: str
    directory: str
    segment_name: str
    project_root: str | None
    """The path in its project's `.project_root` file."""
    is_explicit: bool
    """Whether it was named, and not found in a directory."""
    status: os.stat_result | None


class Listing(Struct):
    files: list[ListedFile]
    findings: list[Finding]


def resolve_roots(paths: Iterable[str | Path] | str | Path) -> list[Path]:
    """Return `paths`, or gemini-cli's default directories if it is empty. Raises SetupError if there are none."""
    roots = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    defaults = [] if roots else layout.get_default_directories()
    if not (roots := roots or [directory for directory in defaults if directory.is_dir()]):
        raise SetupError(f"There are no recordings in {defaults[0]}. Pass a file or a directory.")
    return roots


def list_files(paths: Iterable[Path]) -> Listing:
    """List the files of `paths`, and the JSON files in its directories. Raises SetupError if a path does not exist."""
    findings: list[Finding] = []
    files: dict[object, ListedFile] = {}
    for path in paths:
        if path.is_dir():
            for file in _find_json_files(path, findings):
                if file.status is None or stat.S_ISREG(file.status.st_mode):
                    files.setdefault(_get_file_identity(file), file)
        elif path.is_file():
            prefix, project_root = read_directory_info(path.parent)
            file = ListedFile(str(path), str(path.parent), prefix + path.name, project_root, True, read_status(path))
            files[_get_file_identity(file)] = file
        else:
            problem = "is not a regular file or a directory" if path.exists() else "does not exist"
            raise SetupError(f"{path} {problem}.")
    return Listing(list(files.values()), findings)


def read_status(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError:
        return None


def make_unreadable_finding(error: OSError, path: Path) -> Finding:
    location = Place(str(error.filename or path))
    return Finding(diagnostics.UNREADABLE, f"Skipped: {error.strerror}.", recording=location)


def _find_json_files(root: Path, findings: list[Finding]) -> Iterator[ListedFile]:
    visited = set()
    for directory, subdirectories, names in os.walk(
        root, onerror=lambda error: findings.append(make_unreadable_finding(error, root)), followlinks=True
    ):
        if (real_path := os.path.realpath(directory)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        is_project = not PROJECT_MARKER_NAMES.isdisjoint(subdirectories + names)
        subdirectories[:] = sorted(
            name for name in subdirectories if not (is_project and _is_excluded(directory, name))
        )
        path_prefix, directory_info = str(Path(directory, "_"))[:-1], None  # A Path for each file is much slower.
        for name in sorted(names):
            # `._NAME` is an AppleDouble file, which macOS creates on foreign file systems.
            if name.lower().endswith((".json", ".jsonl")) and not name.startswith("._"):
                prefix, project_root = directory_info = directory_info or read_directory_info(directory)
                path = path_prefix + name
                yield ListedFile(path, directory, prefix + name, project_root, False, read_status(path))


def _is_excluded(project: str, name: str) -> bool:
    """Return whether to skip `project`'s subdirectory `name`. It may itself be a project called `logs`."""
    marker_paths = (Path(project, name, marker) for marker in PROJECT_MARKER_NAMES)
    return name in layout.NON_RECORDING_DIRECTORIES and not any(path.exists() for path in marker_paths)


def _get_file_identity(file: ListedFile) -> object:
    """Return a key that is equal for all links to one file."""
    return (file.status.st_dev, file.status.st_ino) if file.status and file.status.st_ino else file.path
