"""Find the segments in the listed files, and group them into sessions."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from msgspec import Struct

from gemini_conformance.findings import Finding, Place, format_count
from gemini_conformance.native import diagnostics, layout
from gemini_conformance.native.listing import Listing, list_files, make_unreadable_finding
from gemini_conformance.native.segments import NoSessionError, Segment, find_segments, has_messages
lazy from gemini_conformance.native.copies import deduplicate_segments


class RecordedSession(Struct):
    id: str
    segments: list[Segment]
    """Sorted by start time, then name."""
    enclosing_session: str | None = None
    """The session whose directory contains the first segment. This alone does not prove that it is the parent."""

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)


class Discovery(Struct):
    sessions: list[RecordedSession]
    findings: list[Finding]


def discover_sessions(paths: Iterable[Path]) -> Discovery:
    """Find the sessions in the files and directories of `paths`. Raises SetupError if a path does not exist."""
    return discover_listed_sessions(list_files(paths))


def discover_listed_sessions(listing: Listing) -> Discovery:
    findings = list(listing.findings)
    by_session: dict[str, list[Segment]] = {}
    empty_files: list[Path] = []
    read_registered_roots = cache(layout.read_registered_roots)
    get_registry_directory = cache(layout.get_registry_directory)
    for listed in listing.files:
        file, project_root = Path(listed.path), listed.project_root
        for segment in _find_recorded_segments(file, listed.segment_name, listed.is_explicit, findings, empty_files):
            segment.project_root = project_root
            if project_root is None and (registry_directory := get_registry_directory(listed.directory)):
                segment.project_root = read_registered_roots(registry_directory).get(segment.project_hash)
            by_session.setdefault(segment.session_id, []).append(segment)
    if empty_files:
        message = f"Skipped {format_count(len(empty_files), 'empty file')}. This is the first."
        findings.append(Finding(diagnostics.EMPTY, message, recording=Place(str(empty_files[0]))))

    sessions = []
    for session_id, segments in sorted(by_session.items()):
        try:
            distinct = deduplicate_segments(segments) if len(segments) > 1 else segments
            sessions.append(RecordedSession(session_id, distinct))
        except OSError as error:
            findings.append(make_unreadable_finding(error, segments[0].path))
    _set_enclosing_sessions(sessions)
    return Discovery(sessions, findings)


def _find_recorded_segments(
    file: Path, name: str, is_explicit: bool, findings: list[Finding], empty_files: list[Path]
) -> list[Segment]:
    """Return the segments of `file`. Unrelated JSON is skipped without a finding, unless `is_explicit`."""
    is_recording_name = is_explicit or (name.startswith(("chats/", "session-")) and "/checkpoint-" not in name)
    is_session_name = name.startswith("chats/session-")
    try:
        segments = find_segments(file, name)
        if is_recording_name and not segments:
            empty_files.append(file)
        if is_explicit or is_session_name:
            return segments
        return [segment for segment in segments if segment.has_complete_header or has_messages(file, segment.spans[0])]
    except NoSessionError as error:
        if is_explicit or error.has_messages or (is_recording_name and (not error.is_json or is_session_name)):
            message, location = f"Skipped: {error}.", Place(str(file), error.line)
            findings.append(Finding(diagnostics.NO_SESSION, message, recording=location, advice=error.advice))
    except OSError as error:
        findings.append(make_unreadable_finding(error, file))
    return []


def _set_enclosing_sessions(sessions: list[RecordedSession]) -> None:
    ids = {session.id for session in sessions}
    ids_by_directory = {layout.to_directory_name(session_id): session_id for session_id in sorted(ids)}
    for session in sessions:
        parts = session.segments[0].name.split("/")  # `chats/<parent>/<file>`
        if len(parts) == 3 and (directory := parts[1]) != "archives":  # Users keep old recordings in `archives`.
            enclosing = directory if directory in ids else ids_by_directory.get(directory, directory)
            session.enclosing_session = enclosing if enclosing != session.id else None
