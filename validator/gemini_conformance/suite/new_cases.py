"""Create a temporary or permanent case from recordings."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from gemini_conformance.conversion.runner import convert
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.native.layout import get_segment_name
from gemini_conformance.suite.cases import Case, Manifest, format_manifest
from gemini_conformance.util.errors import SetupError, format_os_error
from gemini_conformance.util.temporary import create_temporary_directory


def compute_files_digest(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name, data in files.items():
        digest.update(f"{name!a} {len(data)} ".encode())
        digest.update(data)
    return digest.hexdigest()


def write_files(files: Mapping[str, bytes], directory: Path) -> None:
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)


def write_case(files: Mapping[str, bytes], directory: Path, why: str = "", rules: list[str] | None = None) -> Case:
    """Write the recordings `files`, and the reference converter's output for them, to `directory`."""
    write_files(files, directory)
    (directory / "expected").mkdir()
    (directory / "chats").mkdir(exist_ok=True)
    unconvertible_files = set()
    with suppress(SetupError):  # There are only empty files.
        for finding in convert(directory / "chats", directory / "expected", use_cache=False).findings:
            if finding.severity == "error" and finding.output:
                raise OSError(0, finding.message)
            if finding.severity == "error" and finding.recording:
                unconvertible_files.add(Path(finding.recording.file).relative_to(directory).as_posix())
    manifest = Manifest(why, "authored", rules or [], unconvertible=sorted(unconvertible_files))
    return Case(directory.name, directory, directory / "expected", manifest)


def save_case(files: Mapping[str, bytes], parent: Path, why: str, rules: list[str]) -> Case:
    """Atomically create a case directory under `parent`, named after the first of `rules`. Raises SetupError."""
    prefix = rules[0].replace("/", "-") if rules else "session"
    name = f"{prefix}-{compute_files_digest(files)[:8]}"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with create_temporary_directory(parent) as temporary_directory:
            case = write_case(files, temporary_directory / name, why, rules)
            (case.folder / "case.toml").write_bytes(format_manifest(case.manifest))
            directory = _rename_uniquely(case.folder, parent / name)
    except OSError as error:
        raise SetupError(f"Cannot save a case in {parent}: {error.strerror}.") from None
    return Case(directory.name, directory, directory / "expected", case.manifest)


def _rename_uniquely(source: Path, target: Path) -> Path:
    """Rename `source` to the first free of `target`, `target-2` and so on, which another process may also claim."""
    path, suffixes = target, count(2)
    while True:
        try:
            if not path.exists():
                return source.rename(path)
        except OSError:
            if not path.exists():
                raise
        path = target.with_name(f"{target.name}-{next(suffixes)}")


@contextmanager
def cases_from(recordings: str | Path) -> Iterator[list[Case]]:
    """Yield a temporary copy of each project in `recordings` as a case. Raises SetupError if there is no session."""
    projects: dict[Path, dict[str, Path]] = {}
    for session in discover_sessions([Path(recordings)]).sessions:
        for segment in session.segments:
            name = get_segment_name(segment.path)
            project = _make_absolute(segment.path).parents[name.count("/")]
            projects.setdefault(project, {})[name.removeprefix("chats/")] = segment.path
    if not projects:
        raise SetupError(f"There are no sessions in {recordings}.")
    with create_temporary_directory() as directory:
        try:
            cases = [
                _copy_as_case(project, files, Path(recordings), directory / str(index))
                for index, (project, files) in enumerate(sorted(projects.items()))
            ]
        except OSError as error:
            raise SetupError(f"Cannot copy the recordings in {recordings}. {format_os_error(error)}") from None
        yield cases


def _copy_as_case(project: Path, files: dict[str, Path], requested_path: Path, directory: Path) -> Case:
    """Copy `files`, because gemini-cli may append to them, or all of `chats` if it is under `requested_path`."""
    chats = directory / "chats"
    if (project / "chats").is_dir() and (project / "chats").is_relative_to(_make_absolute(requested_path)):
        files = {str(path.relative_to(project / "chats")): path for path in project.glob("chats/**/*")} | files
    for name, path in files.items():
        if path.is_file():
            (chats / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, chats / name)
    if (project / ".project_root").is_file():
        shutil.copyfile(project / ".project_root", directory / ".project_root")
    findings = convert(chats, directory / "expected", use_cache=False).findings
    errors = [finding.message for finding in findings if finding.severity == "error"]
    manifest = Manifest("Your own.", "capture", [], unconvertible=errors)
    return Case(str(project), directory, directory / "expected", manifest)


def _make_absolute(path: Path) -> Path:
    """Normalize `..` without resolving symbolic links, as segment names do."""
    return Path(os.path.normpath(path.absolute()))
