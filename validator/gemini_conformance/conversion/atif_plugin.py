"""The `gemini-cli` adapter of the ATIF SDK, under the entry point `atif.adapters`. Only the SDK imports this module."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

from atif.adapters import ConvertOptions, ConvertResult, Finding, SessionRef, Severity, StoreSession

from gemini_conformance import findings
from gemini_conformance.conversion.families import group_families
from gemini_conformance.conversion.runner import convert
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif.event_stream import iter_event_records
from gemini_conformance.model.session import AGENT
from gemini_conformance.native.discovery import RecordedSession, discover_sessions
from gemini_conformance.native.layout import get_default_directories
from gemini_conformance.redaction import redact_text
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject, decode, encode_lines
from gemini_conformance.util.temporary import create_temporary_directory
from gemini_conformance.version import __version__


class _SessionSource(NamedTuple):
    session_id: str
    family_paths: tuple[Path, ...]
    """The files of the session, its parent and its subagents. A secret in one is redacted in all."""


_discovered_sources: dict[Path, _SessionSource] = {}
"""By `SessionRef.path`, which is all that the SDK passes to `import_stream`. It saves a discovery for each session."""


class GeminiCliAdapter:
    format = AGENT
    label = "Gemini CLI"
    description = "Gemini CLI chat recordings, with credentials redacted."
    version = __version__
    emits_format = "atif@2.0"

    @property
    def default_locations(self) -> tuple[str, ...]:
        return tuple(map(str, get_default_directories()))

    def detect(self, sample: bytes, *, filename: str | None = None) -> bool:
        return b'"sessionId"' in sample[:2048] and b'"projectHash"' in sample[:2048]

    def open(self, location: str | PathLike[str] | None = None) -> AbstractContextManager[StoreSession]:
        roots = get_default_directories() if location is None else [Path(location).expanduser()]
        return closing(_Store([root for root in roots if root.exists()]))

    def import_stream(
        self, source: BinaryIO, destination: BinaryIO, *, options: ConvertOptions | None = None
    ) -> ConvertResult:
        """Convert the sessions in `source`. If it is a file in `chats`, include their other segments."""
        data = source.read()
        path = Path(options.filename if options and options.filename else "recording.jsonl").absolute()
        with create_temporary_directory() as directory:
            if not (options and options.filename and path.is_file() and path.read_bytes().startswith(data)):
                path = directory / path.name.removesuffix(".gz")
                path.write_bytes(data)
            cached = _discovered_sources.pop(path, None)
            records, conversion_findings = _convert_sources([cached] if cached else _find_sources(path), options)
        destination.write(encode_lines(records))
        return ConvertResult(records_written=len(records), findings=conversion_findings)


class _Store:
    def __init__(self, roots: list[Path]) -> None:
        self._roots = roots

    def discover(self) -> list[SessionRef]:
        discovery = discover_sessions(self._roots)
        for finding in discovery.findings:
            if finding.severity == "error":
                warnings.warn(_format_message(finding), RuntimeWarning, stacklevel=1)
        session_counts = Counter([*_list_paths(session) for session in discovery.sessions])
        references = []
        for session, source in _iter_sources(discovery.sessions):
            # A file that contains several sessions identifies none. Without a path, the SDK calls `import_session`.
            path = next((path for path in _list_paths(session) if session_counts[path] == 1), None)
            if path is not None:
                _discovered_sources[path] = source
            reference = SessionRef(
                session_id=redact_text(session.id),
                agent=AGENT,
                parent_session_id=session.enclosing_session and redact_text(session.enclosing_session),
                etag=_compute_etag(source.family_paths),
                modified_at=max(segment.path.stat().st_mtime for segment in session.segments),
                size=session.size,
                path=path,
                extra={EXTENSION: source},
            )
            references.append(reference)
        return sorted(references, key=lambda reference: reference.modified_at or 0, reverse=True)

    def import_session(
        self, ref: SessionRef, destination: BinaryIO, *, options: ConvertOptions | None = None
    ) -> ConvertResult:
        records, conversion_findings = _convert_sources([ref.extra[EXTENSION]], options)
        destination.write(encode_lines(list(iter_event_records(records))))
        return ConvertResult(records_written=len(records), findings=conversion_findings)

    def iter_events(self, ref: SessionRef, *, options: ConvertOptions | None = None) -> Iterator[JsonObject]:
        records, _ = _convert_sources([ref.extra[EXTENSION]], options)
        return iter_event_records(records[1:])

    def close(self) -> None:
        pass


def _list_paths(session: RecordedSession) -> list[Path]:
    """Return the distinct files of `session`: its segments, and then their copies."""
    segments = [*session.segments, *[*segment.copies for segment in session.segments]]
    return list(dict.fromkeys(segment.path.absolute() for segment in segments))


def _compute_etag(paths: tuple[Path, ...]) -> str:
    statuses = [path.stat() for path in paths if path.exists()]
    return compute_sha256(repr([(status.st_size, status.st_mtime_ns) for status in statuses]))


def _iter_sources(sessions: list[RecordedSession]) -> Iterator[tuple[RecordedSession, _SessionSource]]:
    for family in group_families(sessions):
        family_paths = tuple(dict.fromkeys([*_list_paths(session) for session in family.sessions]))
        yield from ((session, _SessionSource(session.id, family_paths)) for session in family.sessions)


def _find_sources(path: Path) -> list[_SessionSource]:
    """Return the sessions in the file `path`, with their other files in the same `chats` directory."""
    sessions = discover_sessions([path, *[parent for parent in path.parents[:2] if parent.name == "chats"]]).sessions
    return [source for session, source in _iter_sources(sessions) if path in _list_paths(session)]


@lru_cache(maxsize=1)
def _convert_family(paths: tuple[Path, ...], etag: str) -> tuple[dict[str, bytes], list[findings.Finding]]:
    """Return the output of each session in `paths`, and the findings. `etag` invalidates the cached result."""
    with create_temporary_directory() as directory:
        try:
            conversion = convert(paths, directory, output_format="atif", use_cache=False)
        except SetupError as error:
            raise OSError(str(error)) from None  # The SDK reports this type, and continues with the next session.
        return {session_id: path.read_bytes() for session_id, path in conversion.files.items()}, conversion.findings


def _convert_sources(
    sources: list[_SessionSource], options: ConvertOptions | None
) -> tuple[list[JsonObject], tuple[Finding, ...]]:
    """Return one document for all of `sources`, and the findings. Without a session there are no records."""
    records: list[JsonObject] = []
    found: list[findings.Finding] = []
    for session_id, paths in sources:
        outputs, family_findings = _convert_family(paths, _compute_etag(paths))
        found += [finding for finding in family_findings if finding.session in (None, session_id)]
        if session_id in outputs:
            meta, *body = map(decode, outputs[session_id].splitlines())
            extension = (records[0] if records else meta)["meta"]["extensions"][EXTENSION]
            extension["missing"] = sorted({*extension["missing"], *meta["meta"]["extensions"][EXTENSION]["missing"]})
            records += body if records else [meta, *body]
    for agent in (record["trajectory"]["agent"] for record in records if record["type"] == "trajectory"):
        agent |= {"version": options.agent_version} if options and options.agent_version else {}
        agent |= {"model": {"name": options.model}} if options and options.model else {}
    return records, tuple(
        Finding(item.rule.id, Severity[item.severity.upper()], _format_message(item)) for item in found
    )


def _format_message(finding: findings.Finding) -> str:
    if (location := finding.recording) is None:
        return finding.message
    return f"{location.file}{f':{location.line}' if location.line else ''}: {finding.message}"
