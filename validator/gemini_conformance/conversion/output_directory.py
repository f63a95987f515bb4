"""The output directory: one current file for each session, and in `superseded/` the earlier ones with unique values."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
lazy from filecmp import cmp

from gemini_conformance.conversion.output_formats import FILE_SUFFIXES, get_serializer_type
from gemini_conformance.util.atomic_file import AtomicFile
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.file_lock import lock_file
from gemini_conformance.util.jsonio import MAX_LINE_BYTES, NotJsonError, decode, encode_lines
from gemini_conformance.version import __version__
lazy from gemini_conformance.conversion.output_diff import OutputDiff, decode_record, iter_lines
lazy from gemini_conformance.conversion.redactor import SessionRedactor
lazy from gemini_conformance.redaction import redact_text
lazy from gemini_conformance.redaction.known_secrets import KnownSecrets
lazy from gemini_conformance.redaction.patterns import SecretValues

SUPERSEDED = "superseded"
LOCK_NAME = ".gemini-conformance.lock"
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,99}")


def format_file_stem(session_id: str) -> str:
    """Return a stem with no path traversal or credential, and unique on a case-insensitive file system."""
    redacted_id = redact_text(session_id)
    if _PLAIN_NAME.fullmatch(redacted_id):
        return session_id
    slug = "-".join(re.findall(r"[a-z0-9]+", redacted_id.lower()))[:40]
    return f"{slug or 'session'}+{compute_sha256(session_id)[:16]}"


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Create the directory `path`, and wait until no other conversion uses it. Raises SetupError."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot create the directory {path}: {error.strerror}.") from None
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_file(path / LOCK_NAME))
        except OSError as error:
            raise SetupError(f"Cannot write to the directory {path}: {error.strerror}.") from None
        yield


class OutputDirectory:
    """The files of one format in `path`, each identified by its stem. The caller holds the directory's lock."""

    def __init__(self, path: Path, output_format: str) -> None:
        self.path, self.output_format, self._suffix = path, output_format, FILE_SUFFIXES[output_format]
        self._numbered_paths = self._list_numbered_outputs(path)
        """Release 0.2.0 wrote `STEM+N.jsonl` beside an output that it could not replace."""
        self._superseded_paths = self._list_numbered_outputs(path / SUPERSEDED)

    @property
    def has_numbered_outputs(self) -> bool:
        return bool(self._numbered_paths)

    def get_path(self, stem: str) -> Path:
        return self.path / f"{stem}{self._suffix}"

    def compare_outputs(self, stem: str, new_path: Path) -> dict[Path, OutputDiff]:
        """Compare `new_path` with each earlier output of `stem` that differs. Raises OSError for a foreign file."""
        paths = self._numbered_paths.get(stem, [])
        if os.path.lexists(current_path := self.get_path(stem)):
            if not self._is_own_output(current_path):
                raise OSError(errno.EEXIST, "a file that this kit did not write has that name")
            if not cmp(current_path, new_path, shallow=False):
                paths = [current_path, *paths]
        return {path: OutputDiff(path, new_path) for path in paths}

    def find_earlier_secrets(self, diffs: dict[Path, OutputDiff]) -> SecretValues:
        """Return the secrets that earlier outputs identify. The recordings may no longer have their context."""
        found: SecretValues = {}
        for path, diff in diffs.items():
            found |= diff.find_secrets()
            if f'"version":"{__version__}"'.encode() in _read_header(
                path
            ):  # An older release can have false positives.
                found |= diff.exposed_secrets
        return found

    def retire_outputs(self, stem: str, diffs: dict[Path, OutputDiff], secrets: KnownSecrets | None) -> list[Path]:
        """Copy each earlier output with unique values to `superseded/`, and return the new paths.

        All superseded outputs of `stem` are redacted, unless `secrets` is None.
        """
        retained_paths = self._superseded_paths.get(stem, [])
        if secrets is not None and secrets.values and diffs:
            for path in retained_paths:
                self._copy_output(path, path, secrets)
        added_paths: list[Path] = []
        for path, diff in diffs.items():
            if diff.has_unique_values(secrets, retained_paths + added_paths):
                added_paths.append(self._allocate_superseded_path(stem))
                self._copy_output(path, added_paths[-1], secrets)
        return added_paths

    def delete_numbered_outputs(self, stem: str) -> None:
        for path in self._numbered_paths.get(stem, ()):
            path.unlink()

    def migrate_numbered_outputs(self, session_ids: Iterable[str]) -> None:
        """Move the `STEM+N` files of the sessions that have no recordings left, and so are not in `session_ids`."""
        converted_stems = set(map(format_file_stem, session_ids if self._numbered_paths else ()))
        for stem, paths in self._numbered_paths.items():
            if stem not in converted_stems and self._is_own_output(self.get_path(stem)):
                for path in paths:
                    path.rename(self._allocate_superseded_path(stem))

    def _allocate_superseded_path(self, stem: str) -> Path:
        (directory := self.path / SUPERSEDED).mkdir(mode=0o700, exist_ok=True)
        paths = (directory / f"{stem}+{number}{self._suffix}" for number in count(1))
        return next(path for path in paths if not os.path.lexists(path))

    def _copy_output(self, source: Path, target: Path, secrets: KnownSecrets | None) -> None:
        lines = iter_lines(source)
        if secrets is not None:
            redactor = SessionRedactor(get_serializer_type(self.output_format), secrets, set())
            lines = (redactor.redact_lines(encode_lines([decode_record(line)])) for line in lines)
        with AtomicFile(target) as temporary:
            temporary.file.writelines(lines)
            temporary.commit(target)

    def _list_numbered_outputs(self, directory: Path) -> dict[str, list[Path]]:
        paths: dict[str, list[Path]] = {}
        pattern = re.compile(rf"([^.]+)\+\d{{1,9}}{re.escape(self._suffix)}")
        names = os.listdir(directory) if directory.is_dir() else ()  # noqa: PTH208
        for name in sorted(name for name in names if "+" in name):
            if (match := pattern.fullmatch(name)) and self._is_own_output(directory / name):
                paths.setdefault(match[1], []).append(directory / name)
        return paths

    def _is_own_output(self, path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        try:
            return get_serializer_type(self.output_format).is_own_header(decode(_read_header(path)))
        except NotJsonError, LookupError, TypeError, AttributeError:
            return False


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(MAX_LINE_BYTES)
