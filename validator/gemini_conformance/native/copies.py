"""Order a session's segments, and drop the files that only duplicate another."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from gemini_conformance.native.events import Document, MessageEvent, Metadata, Snapshot, UnknownMessage
from gemini_conformance.native.framing import read_frames
from gemini_conformance.native.parts import join_text
from gemini_conformance.native.reader import read_events
from gemini_conformance.native.segments import Segment
from gemini_conformance.util.jsonio import NotJsonError, decode, encode
from gemini_conformance.util.times import parse_timestamp

_MAX_TIME = datetime.max.replace(tzinfo=UTC)


class _HashedLine(NamedTuple):
    digest: bytes
    """The hash of the segment up to and including this line, ignoring JSON white space."""
    offset: int
    line_number: int
    length: int


type _PrefixOwners = dict[bytes, tuple[Segment, _HashedLine | None]]
"""For the digest of a prefix: the longest segment that starts with it, and that segment's next line."""


def deduplicate_segments(segments: list[Segment]) -> list[Segment]:
    """Return the distinct `segments` by start time and name, and make their names unique. Raises OSError."""
    by_start_time: dict[str, list[Segment]] = {}
    for segment in sorted(segments, key=lambda segment: (_get_sort_key(segment), segment.size)):
        by_start_time.setdefault(str(segment.start_time), []).append(segment)
    distinct = [*(_drop_prefix_copies(group) if len(group) > 1 else group) for group in by_start_time.values()]
    distinct = _drop_superseded_documents(sorted(distinct, key=_get_sort_key))
    name_counts: Counter[str] = Counter()
    for segment in distinct:
        name_counts[segment.name] += 1
        if name_counts[segment.name] > 1:
            segment.name += f"#{name_counts[segment.name]}"
    return distinct


def _get_sort_key(segment: Segment) -> tuple[datetime, str]:
    return parse_timestamp(segment.start_time) or _MAX_TIME, segment.name


def _drop_prefix_copies(segments: list[Segment]) -> list[Segment]:
    """Drop each segment that is a prefix of another, and mark the leading lines that the remaining ones share."""

    lines_by_segment = {segment: _hash_lines(segment) for segment in segments}

    def get_priority(segment: Segment) -> tuple[int, int, bool]:
        lines = lines_by_segment[segment]
        return -len(lines), -lines[-1].length if lines else 0, segment.name.startswith("chats/archives/")

    prefix_owners: _PrefixOwners = {}
    for segment in sorted(segments, key=get_priority):
        lines = lines_by_segment[segment]
        if continuation := _find_continuation(segment, lines, prefix_owners):
            continuation.copies.append(segment)
            del lines_by_segment[segment]
            continue
        for prefix_digest, next_line in zip([b"", *(line.digest for line in lines)], [*lines, None], strict=True):
            prefix_owners.setdefault(prefix_digest, (segment, next_line))
    seen_digests: set[bytes] = set()
    for segment, lines in lines_by_segment.items():
        if (shared_count := sum(line.digest in seen_digests for line in lines)) > 1:
            _split_shared_prefix(segment, lines[shared_count])
        seen_digests.update(line.digest for line in lines)
    return list(lines_by_segment)


def _find_continuation(segment: Segment, lines: list[_HashedLine], prefix_owners: _PrefixOwners) -> Segment | None:
    """Return a segment that starts with all of `lines`. The last line may be truncated, if it was copied mid-write."""
    if not lines:
        return None
    if lines[-1].digest in prefix_owners:
        return prefix_owners[lines[-1].digest][0]
    longer, next_line = prefix_owners.get(lines[-2].digest if lines[1:] else b"", (None, None))
    if longer and next_line and _read_line(longer, next_line).startswith(_read_line(segment, lines[-1])):
        return longer
    return None


def _hash_lines(segment: Segment) -> list[_HashedLine]:
    lines, digest = [], blake2b(digest_size=16)
    with segment.path.open("rb", buffering=0) as file:
        for span in segment.spans:
            for offset, line_number, data in read_frames(file, span.start, span.end, span.line):
                data = normalized = data.rstrip()
                with suppress(NotJsonError, RecursionError):
                    normalized = encode(decode(data))
                digest.update(normalized + b"\n")
                lines.append(_HashedLine(digest.digest(), offset, line_number, len(data)))
    return lines


def _read_line(segment: Segment, line: _HashedLine) -> bytes:
    with segment.path.open("rb") as file:
        file.seek(line.offset)
        return file.read(line.length)


def _split_shared_prefix(segment: Segment, first_unshared_line: _HashedLine) -> None:
    offset, spans = first_unshared_line.offset, segment.spans
    segment.shared_spans = [replace(span, end=min(span.end, offset)) for span in spans if span.start < offset]
    segment.spans = [span for span in spans if span.end > offset]
    if segment.spans[0].start < offset:
        segment.spans[0] = replace(segment.spans[0], start=offset, line=first_unshared_line.line_number)


def _drop_superseded_documents(segments: list[Segment]) -> list[Segment]:
    """Drop each legacy document whose whole content is in a later copy, or in the journal it was migrated to."""
    by_stem: dict[str, list[Segment]] = {}
    for segment in segments:
        by_stem.setdefault(PurePosixPath(segment.name).stem, []).append(segment)
    dropped = set()
    message_counts: dict[Segment, int] = {}
    for group in by_stem.values():
        if len(group) == 1 or not any(segment.is_document for segment in group):
            continue
        kept: list[tuple[Segment, set[str]]] = []
        for segment in sorted(group, key=lambda segment: (segment.is_document, -segment.size)):
            content_keys = _collect_content_keys(segment)
            message_counts[segment] = sum(key.startswith("message ") for key in content_keys)
            supersets = (other for other, other_keys in kept if content_keys <= other_keys)
            if segment.is_document and (successor := next(supersets, None)):
                successor.copies += [segment, *segment.copies]
                dropped.add(segment)
            else:
                segment.is_recovered |= segment.is_document and any(not other.is_document for other, _ in kept)
                kept.append((segment, content_keys))
    distinct = [segment for segment in segments if segment not in dropped]
    # Masking can make the later of two copies the smaller file.
    return sorted(distinct, key=lambda segment: (_get_sort_key(segment), message_counts.get(segment, 0)))


def _collect_content_keys(segment: Segment) -> set[str]:
    """Return a key for each title, message, token usage, tool call and output that `segment` ever contained."""
    keys = set()
    for event in read_events(segment, segment.shared_spans + segment.spans):
        if isinstance(event, Metadata) and "summary" in event.fields:
            keys.add(f"title {event.fields['summary']}")
        for member in event.entries if isinstance(event, (Document, Snapshot)) else [event]:
            if isinstance(member, (MessageEvent, UnknownMessage)):
                keys.add(f"message {member.id}")
            if isinstance(member, MessageEvent):
                keys |= {f"tokens {member.id}"} if member.tokens else set()
                for index, entry in enumerate(member.entries or ()):
                    call = f"call {member.id} {entry.id or index}"
                    keys |= {call, f"result of {call}"} if entry.result else {call}
                    for response in entry.result.responses if entry.result else ():
                        keys.add(f"output of {call} {hash((join_text(response.parts), response.error))}")
    return keys
