"""The corpus. A case is a directory of recordings, with a `case.toml` and an expected output."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from gemini_conformance.boundaries.generated_cases import GENERATED_CASES
from gemini_conformance.formats.asr.stream import validate
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.native.releases import LEGACY, get_dialect
from gemini_conformance.suite.scope import FULL, Scope
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject, decode
from gemini_conformance.util.toml_file import parse_toml
from gemini_conformance.version import PINNED_WRITER
lazy from gemini_conformance.boundaries.case_files import get_case_directory
lazy from gemini_conformance.conversion.runner import convert

_PACKAGED_DATA = Path(__file__).parents[1] / "data"
# A wheel has the corpus and the snapshots inside the package. A checkout has them at its root.
_DATA_DIRECTORY = _PACKAGED_DATA if _PACKAGED_DATA.is_dir() else _PACKAGED_DATA.parents[2]
_METADATA_NAMES = frozenset({"case.toml", "capture.json", "loader.json", "expected", ".git"})
BUILTIN = "builtin"

type Corpora = str | Path | Iterable[str | Path] | None
"""One or more case directories. `"builtin"` and None select the built-in corpus."""


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of `case.toml`."""

    why: str
    evidence: Literal["capture", "authored"]
    rules: list[str]
    writer: Annotated[str, msgspec.Meta(pattern=r"^[0-9]+\.[0-9]+\.")] | None = None
    """The gemini-cli release that wrote a captured case."""
    script: str | None = None
    """The name of the scenario that `capture` runs to record the case."""
    scenario: str | None = None
    """A description of the captured session."""
    unconvertible: list[str] = []
    """Files without a session ID. If there are any, the converter may exit with any status."""
    expect: JsonObject = {}
    """Literal values that the project's tests expect from the reference converter."""


class Case(msgspec.Struct, frozen=True):
    name: str
    folder: Path
    expected: Path
    manifest: Manifest
    scope: Scope = FULL

    @property
    def is_pinned(self) -> bool:
        """Whether the case is authored, or is in a format that the pinned writer writes or migrates."""
        writer = self.manifest.writer or PINNED_WRITER
        return writer == PINNED_WRITER or get_dialect(writer) == LEGACY

    @property
    def is_builtin(self) -> bool:
        return self.folder.is_relative_to(_DATA_DIRECTORY / "corpus") and self.expected.parent != self.folder

    @property
    def is_generated(self) -> bool:
        """Whether the case's files are generated at run time. Most such cases are large."""
        return isinstance(self, _GeneratedCase)

    @property
    def is_home(self) -> bool:
        """Whether the case is a home directory with `.gemini/`, and not one project's directory with `chats/`."""
        return not self.is_generated and (self.folder / ".gemini" / "tmp").is_dir()

    @property
    def recordings_directory(self) -> Path:
        return self.folder / (".gemini/tmp" if self.is_home else "chats")

    def is_named(self, pattern: str) -> bool:
        return matches_name(self.name, pattern)

    @property
    def alternatives_directory(self) -> Path:
        """The directory of a built-in case's other correct outputs for its damaged files."""
        return _DATA_DIRECTORY / "snapshots" / "alternatives" / self.name

    def list_expected_files(self) -> list[Path]:
        return sorted(self.expected.glob("*.jsonl"))

    def read_expected_sessions(self) -> Iterator[list[JsonObject]]:
        for path in self.list_expected_files():
            with path.open("rb") as file:
                yield [decode(line) for line in file]

    def is_within(self, scope: Scope) -> bool:
        return not scope.limits or any(
            records[0].get("type") != "session" or scope.narrow(records)[1] for records in self.read_expected_sessions()
        )

    def validate_files(self) -> None:
        """Raise SetupError unless the case has recordings, and the reference converter wrote its expected output."""
        if not self.recordings_directory.is_dir():
            raise SetupError(f"The case {self.folder} has no chats directory.")
        hint = f"`gemini-conformance convert {self.recordings_directory} -o DIR` writes the expected output."
        for path in self.list_expected_files():
            if path.name.endswith(".atif.jsonl"):  # A run replaces it with the reference's ASR.
                continue
            if errors := [finding for finding in validate(path) if finding.severity == "error"]:
                line = errors[0].output and errors[0].output.line
                raise SetupError(f"{path}:{line} is not valid ASR. {errors[0].message} {hint}")
            with path.open("rb") as file:
                if "segments" not in get_extension(decode(next(filter(bytes.strip, file)))):
                    raise SetupError(f"{path} is not an output of the reference converter. {hint}")

    def copy_input(self, target: Path) -> None:
        """Copy the converter's input, which is the project directory without the case's metadata, to `target`."""

        def get_ignored(directory: str, _names: list[str]) -> frozenset[str]:
            return _METADATA_NAMES if Path(directory) == self.folder else frozenset()

        shutil.copytree(self.folder, target, self.is_generated, get_ignored, shutil.copyfile, dirs_exist_ok=True)

    def export(self, target: Path, output_format: str = "asr") -> None:
        def get_ignored(directory: str, _names: list[str]) -> list[str]:
            return ["expected"] if Path(directory) == self.folder else []

        shutil.copytree(self.folder, target, copy_function=shutil.copyfile, ignore=get_ignored)
        (target / "expected").mkdir()
        if output_format == "asr":
            for file in self.expected.glob("*.jsonl"):
                shutil.copyfile(file, target / "expected" / file.name)
        else:  # Only ASR is stored.
            convert(self.recordings_directory, target / "expected", output_format=output_format, use_cache=False)


class _GeneratedCase(Case, frozen=True):
    """A built-in case whose files are written to a temporary directory on first access."""

    @property  # type: ignore[misc]
    def folder(self) -> Path:
        return get_case_directory(self.name, format_manifest(self.manifest))

    @property  # type: ignore[misc]
    def expected(self) -> Path:
        return self.folder / "expected"

    @property
    def is_builtin(self) -> bool:
        return True


def format_manifest(manifest: Manifest) -> bytes:
    """Return `case.toml` for `manifest`, without its empty optional fields."""
    fields = msgspec.to_builtins(manifest)
    return msgspec.toml.encode({key: value for key, value in fields.items() if value or key == "rules"})


def matches_name(name: str, pattern: str) -> bool:
    """Return whether the glob `pattern` matches complete, consecutive path components of `name`."""
    return fnmatchcase(f"/{name}/", f"*/{pattern.strip('/')}/*")


def to_string_list(values: Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


def load_cases(patterns: Iterable[str] = (), *, corpus: Corpora = None) -> list[Case]:
    """Return the cases of `corpus` that match any of `patterns` (names, directories or globs), or all of them.

    Raises SetupError if a pattern matches nothing, or if two cases have the same name.
    """
    cases_by_name: dict[str, Case] = {}
    for directory in list_corpus_directories(corpus):
        for case in _load_builtin_cases() if directory is None else _find_cases(directory):
            first = cases_by_name.setdefault(case.name, case)
            if first is not case and not first.folder.samefile(case.folder):
                raise SetupError(f"Two cases are called {case.name}: {first.folder} and {case.folder}. Rename one.")
    cases = list(cases_by_name.values())
    selected_names = find_matching_names(cases, patterns)
    return [case for case in cases if case.name in selected_names or not selected_names]


def list_corpus_directories(corpus: Corpora) -> list[Path | None]:
    """Return the directories of `corpus`, with None for the built-in corpus."""
    values = [corpus] if corpus is None or isinstance(corpus, str | os.PathLike) else list(corpus)
    return [None if value is None or value == BUILTIN else Path(value) for value in values] or [None]


@cache
def _load_builtin_cases() -> tuple[Case, ...]:
    cases = _find_cases(_DATA_DIRECTORY / "corpus")
    cases = [replace(case, expected=_DATA_DIRECTORY / "snapshots" / case.name) for case in cases]
    for name, (_, why, rule_ids) in GENERATED_CASES.items():
        cases.append(_GeneratedCase(name, Path(), Path(), Manifest(why, "authored", rule_ids)))
    return tuple(sorted(cases, key=lambda case: case.name.split("/")))


def _find_cases(root: Path) -> list[Case]:
    try:
        paths = sorted(_find_manifests(root)) if root.is_dir() else []
    except OSError as error:
        raise SetupError(f"Cannot read the corpus directory {error.filename}: {error.strerror}.") from None
    cases = []
    for path in paths:
        name = path.parent.relative_to(root).as_posix() if path.parent != root else root.resolve().name
        try:
            manifest = msgspec.convert(parse_toml(path.read_bytes()), Manifest)
        except (OSError, ValueError) as error:
            raise SetupError(f"{path} is not a valid case manifest: {error}") from None
        cases.append(Case(name, path.parent, path.parent / "expected", manifest))
    if not cases:
        raise SetupError(f"There is no case.toml under {root}.")
    return cases


def _find_manifests(directory: Path, ancestors: frozenset[tuple[int, int]] = frozenset()) -> Iterator[Path]:
    """Yield each `case.toml` under `directory`, following symbolic links. Raises OSError if one is unreadable."""
    status = directory.stat()
    if status.st_ino and (status.st_dev, status.st_ino) in ancestors:
        return
    for entry in list(os.scandir(directory)):
        if entry.name == "case.toml":
            yield Path(entry)
        elif entry.is_dir() or (entry.is_symlink() and not Path(entry).exists()):  # A dangling link raises.
            yield from _find_manifests(Path(entry), ancestors | {(status.st_dev, status.st_ino)})


def find_matching_names(
    cases: list[Case], patterns: Iterable[str], matches: Callable[[Case, str], bool] = Case.is_named, kind: str = "case"
) -> set[str]:
    """Return the names of the `cases` that match any of `patterns`. Raise SetupError if a pattern matches none."""
    matching_names: set[str] = set()
    for pattern in to_string_list(patterns):
        if not (names := {case.name for case in cases if matches(case, pattern)}):
            if kind == "case":
                raise SetupError(f"No case matches {pattern}. `gemini-conformance cases list` shows the names.")
            raise SetupError(f"No case tests the {kind} {pattern}. `gemini-conformance explain` lists the rules.")
        matching_names |= names
    return matching_names


def export_cases(folder: str | Path, cases: Iterable[Case] | None = None, *, output_format: str = "asr") -> list[Case]:
    """Copy `cases`, each with its expected output in `expected/`, to the new or empty directory `folder`."""
    target, cases = Path(folder), load_cases() if cases is None else list(cases)
    try:
        if target.exists() and any(target.iterdir()):
            raise SetupError(f"{target} is not empty. Specify a new directory.")
        for case in cases:
            case.export(target / case.name, output_format)
    except OSError as error:
        raise SetupError(f"Cannot export to {target}: {error.strerror or error}.") from None
    return cases
