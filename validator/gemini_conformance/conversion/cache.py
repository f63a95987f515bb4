"""The record of earlier conversions into a directory, with which the next one skips unchanged sessions.

A file's signature is its inode, size, and modification and change times. A family is skipped if the signatures of its
recordings and outputs are unchanged. If those of all listed files are, no recording is opened.
"""

import os
import time
from _blake2 import blake2b  # `hashlib` also loads OpenSSL, which takes longer than all the hashing.
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from gemini_conformance import version
from gemini_conformance.findings import Finding
from gemini_conformance.native.diagnostics import UNREADABLE
from gemini_conformance.native.layout import REGISTRY_NAMES, get_registry_directory
from gemini_conformance.native.listing import list_files, read_status
from gemini_conformance.util.atomic_file import AtomicFile
from gemini_conformance.util.jsonio import decode, encode
lazy from gemini_conformance.native.discovery import RecordedSession
lazy from gemini_conformance.redaction.known_secrets import KnownSecrets

_SECOND_NS = 10**9
_FINE_RESOLUTION_NS = 20_000_000
"""The clock of a file system with fractional timestamps ticks at least this often."""
_COARSE_RESOLUTION_NS = 2 * _SECOND_NS + _FINE_RESOLUTION_NS
"""FAT stores even seconds."""


class SessionResult(msgspec.Struct):
    session_id: str
    file_name: str | None
    """None if the session was not written."""
    output_signature: str | None
    """None if the result must not be cached."""
    findings: list[Finding]
    one_time_findings: list[Finding]
    """The findings that a second conversion does not report again."""


class SignedListing:
    """The files under `roots`, with their signatures from before they are read."""

    def __init__(self, roots: list[Path]) -> None:
        self._start_ns = time.time_ns()
        self.listing = list_files(roots)
        files = self.listing.files
        self.size = sum(file.status.st_size for file in files if file.status)
        self._signatures = {file.path: self._sign_input(file.status) for file in files}
        directories = dict.fromkeys(map(get_registry_directory, dict.fromkeys(file.directory for file in files)))
        statuses = [read_status(directory / name) for directory in directories if directory for name in REGISTRY_NAMES]
        signatures = [*self._signatures.values(), *(self._sign_input(item) if item else "absent" for item in statuses)]
        details = [(file.path, file.segment_name, file.project_root, file.is_explicit) for file in files]
        self.key = _compute_key(signatures, details) if not self.listing.findings else None
        """Identifies everything that discovery reads. None if a file could change and keep its signature."""

    def compute_family_key(self, sessions: list[RecordedSession]) -> str | None:
        """Identify everything that converting `sessions` reads. `project_root` stands for the registry files."""
        signatures: list[str | None] = []
        details: list[object] = []
        for session in sessions:
            details += [session.id, session.enclosing_session]
            for segment in [*(segment, *segment.copies) for segment in session.segments]:
                signatures.append(self._signatures[path := str(segment.path)])
                details.append((path, segment.name, segment.project_root))
        return _compute_key(signatures, details)

    def _sign_input(self, status: os.stat_result | None) -> str | None:
        """Return None if a later write could get the same timestamps, because their clock has not advanced."""
        if status is None:
            return None
        for timestamp in (status.st_mtime_ns, status.st_ctime_ns):
            if self._start_ns - timestamp < (_FINE_RESOLUTION_NS if timestamp % _SECOND_NS else _COARSE_RESOLUTION_NS):
                return None
        return _format_signature(status)


def sign_output(path: Path) -> str | None:
    """Return the signature of a new output. Backdate it by one tick, so that even an immediate edit changes that."""
    try:
        status = path.stat()
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - 1))
        backdated = path.stat()
    except OSError:
        return None
    return _format_signature(backdated) if backdated.st_mtime_ns < status.st_mtime_ns else None


def contains_secret(value: object, secrets: KnownSecrets) -> bool:
    fields = decode(encode(value))
    return bool(secrets.redact(fields) != fields)


class ConversionCache:
    """A hidden, private file in `directory`: a checksum, then JSON. The caller holds the directory's lock.

    The checksum also covers the options and the installation, so a file that does not apply counts as corrupt.
    """

    def __init__(self, directory: Path, output_format: str, redact: bool) -> None:
        self._path = directory / f".gemini-conformance.{output_format}.cache"
        self._path_prefix = f"{directory}{os.sep}"
        installation = read_status(version.__file__)  # Builds between two releases have the same version.
        self._options = repr((version.__version__, installation and installation.st_mtime_ns, redact)).encode()
        self._run: list[Any] | None = None
        """The listing's key, the findings of discovery, and the families' keys."""
        self._families: dict[str, list[list[Any]]] = {}
        """By family key, each session's ID, file name, output signature and findings."""

    def load(self) -> None:
        with suppress(OSError):
            checksum, _, body = (self._path.read_bytes() if self._path.is_file() else b"").partition(b"\n")
            if checksum == self._compute_checksum(body):
                self._run, self._families = decode(body)

    def get_run(self, listing: SignedListing) -> tuple[list[Finding], list[SessionResult]] | None:
        """Return the findings of discovery and all results, if no input or output has changed since the last run."""
        if self._run is None or self._run[0] != listing.key:
            return None
        _, findings, keys = self._run
        families = list(map(self.get_family, keys))
        return (_load_findings(findings), [*results for results in families]) if all(families) else None

    def get_family(self, key: str | None) -> list[SessionResult]:
        """Return the results for the family with `key`, or none if it is unknown or one of its outputs has changed."""
        results = []
        for session_id, file_name, signature, findings in self._families.get(key or "", ()):
            try:
                if _format_signature(os.lstat(self._path_prefix + file_name)) != signature:
                    return []
            except OSError:
                return []
            results.append(SessionResult(session_id, file_name, signature, _load_findings(findings), []))
        return results

    def save(
        self, listing: SignedListing, findings: list[Finding], families: list[tuple[str | None, list[SessionResult]]]
    ) -> None:
        """Record a run with the discovery `findings`. Keep the entries of sessions that other paths contain."""
        session_ids = {result.session_id for _, results in families for result in results}
        entries = {key: rows for key, rows in self._families.items() if not any(row[0] in session_ids for row in rows)}
        keys = []
        for key, results in families:
            if key and all(result.output_signature for result in results):
                keys.append(key)
                entries[key] = [[r.session_id, r.file_name, r.output_signature, r.findings] for r in results]
        is_complete = listing.key and len(keys) == len(families) and _can_cache(findings)
        body = encode([[listing.key, findings, keys] if is_complete else None, entries])
        with suppress(OSError), AtomicFile(self._path) as temporary:
            temporary.file.write(self._compute_checksum(body) + b"\n" + body)
            temporary.commit(self._path)

    def _compute_checksum(self, body: bytes) -> bytes:
        return _compute_digest(self._options + body).encode()


def _can_cache(findings: list[Finding]) -> bool:
    """A read error can be temporary."""
    if any(finding.rule == UNREADABLE for finding in findings):
        return False
    return not (findings and contains_secret(findings, KnownSecrets()))


def _load_findings(findings: list[Any]) -> list[Finding]:
    return msgspec.convert(findings, list[Finding]) if findings else []


def _format_signature(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _compute_key(signatures: list[str | None], details: Iterable[object]) -> str | None:
    return None if None in signatures else _compute_digest(encode([signatures, details]))


def _compute_digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()
