"""Find the sessions in a file and their byte ranges, decoding only the lines that contain a session ID."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct

from gemini_conformance.native.consistent_read import read_consistently
from gemini_conformance.native.framing import Frame, decode_frame, read_frames
from gemini_conformance.native.record_keys import get_message_list
from gemini_conformance.util.jsonio import JsonObject, NotJsonError, decode, read_chunks
from gemini_conformance.util.scanning import Scanner
lazy from gemini_conformance.native.recovery import is_message, recover_document

_SESSION_KEY = b'"sessionId"'
_SESSION_KEY_SCANNER = Scanner([[_SESSION_KEY.decode()]])
_PROJECT_KEY = b'"projectHash"'
_HEAD_BYTES = 256
_MAX_HEADER_BYTES = 4096
_REWRITE_TIMEOUT_SECONDS = 0.05
"""Short, because each newly copied damaged document delays discovery by this much."""
_HEADER_ADVICE = (
    'To convert it, add the first line {"sessionId":"ID","projectHash":"HASH"} to a copy. '
    "The file name ends with the first 8 characters of the ID."
)


class ByteRange(Struct):
    """A byte range of a file, and the line that it starts on."""

    start: int
    end: int
    line: int


class Segment(Struct, eq=False):
    """The part of one file that belongs to one session."""

    path: Path
    name: str
    session_id: str
    start_time: Any
    spans: list[ByteRange]
    unterminated_line_offset: int | None = None
    """The offset of a last journal line that has no newline."""
    project_hash: str = ""
    project_root: str | None = None
    """The path in its project's `.project_root` file or, if there is none, the registered path with `project_hash`."""
    is_document: bool = False
    is_rewritable: bool = False
    """Whether it is a whole legacy document, which gemini-cli rewrites in place. `spans` can then be stale."""
    has_complete_header: bool = False
    """Whether its header has the fields that only gemini-cli writes. Other JSON files have a `sessionId` too."""
    is_recovered: bool = False
    """Whether gemini-cli would not load it: its header is truncated, or a journal supersedes it."""
    copies: list[Segment] = []
    """Older or equal copies, which add nothing."""
    shared_spans: list[ByteRange] = []
    """The lines before `spans` that an earlier segment starts with too, since both are copies of one file."""

    @property
    def size(self) -> int:
        return sum(span.end - span.start for span in self.spans)

    def get_project_roots(self) -> list[str]:
        return [segment.project_root for segment in (self, *self.copies) if segment.project_root]


class NoSessionError(Exception):
    """The file has no session ID."""

    def __init__(self, cause: str, line: int = 1, *, has_messages: bool = False, is_json: bool = False) -> None:
        super().__init__(cause)
        self.line, self.has_messages, self.is_json = line, has_messages, is_json
        self.advice: str | None = None


def has_messages(path: Path, span: ByteRange) -> bool:
    """Return whether one of the first 50 records in `span` is a gemini-cli message, or has a list of them."""
    with path.open("rb", buffering=0) as file:
        for _, _, data in islice(read_frames(file, span.start, span.end, span.line), 50):
            record = _decode_or_none(data)
            if any(map(is_message, get_message_list(record) or [record])):
                return True
    return False


def is_header(record: Any) -> bool:
    """Return whether `record` starts a session. Logs and ASR files have session IDs too, but also a `type`."""
    if not isinstance(record, dict) or isinstance(record.get("id"), str):
        return False
    return _has_session_id(record) and ("projectHash" in record or "type" not in record)


def find_segments(path: Path, name: str) -> list[Segment]:
    """Return the segments of `path`: none if it is blank, several if it is a concatenation. Raises NoSessionError."""
    scan_file = partial(_scan_file, path, name)
    runs, first_frame, last_frame, size = read_consistently(path, scan_file, _REWRITE_TIMEOUT_SECONDS)
    if first_frame is None or last_frame is None:
        return []
    if not runs:
        with path.open("rb") as file:
            error = _make_no_session_error(first_frame, file.read(_MAX_HEADER_BYTES))
        error.has_messages |= has_messages(path, ByteRange(0, size, 1))
        raise error
    runs[0].spans[0].start, runs[0].spans[0].line = 0, 1
    last_offset, _, last_data = last_frame
    if last_frame is not first_frame and last_offset > runs[-1].spans[0].start and last_data and b"\n" not in last_data:
        runs[-1].unterminated_line_offset = last_offset
    runs[0].is_rewritable = len(runs) == 1 and runs[0].is_document and path.suffix == ".json"
    return _merge_runs(runs)


def _scan_file(
    path: Path, name: str, file: BinaryIO, size: int
) -> tuple[list[Segment], Frame | None, Frame | None, int]:
    """Return the runs in the first `size` bytes of `file`, the first and the last frame that were read, and `size`."""
    scan_end = _find_scan_end(file, size)
    runs: list[Segment] = []
    first_frame = last_frame = None
    for last_frame in read_frames(file, 0, size, 1):
        first_frame = first_frame or last_frame
        data = last_frame[2]
        # A header's session ID is near one end of its frame, even if it is appended to another record.
        has_session_key = _SESSION_KEY in data[:_HEAD_BYTES] or _SESSION_KEY in data[-_MAX_HEADER_BYTES:]
        if has_session_key or last_frame is first_frame:
            for offset, line, record, is_truncated in _decode_records(last_frame):
                run = Segment(path, name, "", None, [ByteRange(offset, size, line)], is_recovered=is_truncated)
                _update_runs(runs, record, run)
        if last_frame[0] + len(data) >= scan_end:
            break
    return runs, first_frame, last_frame, size


def _find_scan_end(file: BinaryIO, size: int) -> int:
    """Return the offset of the last session ID key in `file`, or `size` if the last line has no newline."""
    scan_end, offset, tail = 0, 0, b""
    for chunk in read_chunks(file, size):
        if key_ends := _SESSION_KEY_SCANNER.find(chunk):
            scan_end = offset + key_ends[0][-1]
        elif _SESSION_KEY in tail + chunk[: len(_SESSION_KEY)]:  # The key crosses a chunk boundary.
            scan_end = offset + 1
        offset += len(chunk)
        tail = (tail + chunk[-len(_SESSION_KEY) :])[-len(_SESSION_KEY) :]
    return scan_end if tail.endswith(b"\n") else size


def _has_session_id(fields: JsonObject) -> bool:
    return isinstance(fields.get("sessionId"), str) and fields["sessionId"] != ""


def _update_runs(runs: list[Segment], record: Any, run: Segment) -> None:
    """Append `run` if `record` is a header. A `$set` changes the last run's session ID, as in gemini-cli's loader."""
    if is_header(record):
        run.session_id, run.start_time = record["sessionId"], record.get("startTime")
        run.project_hash = str(record.get("projectHash"))
        run.is_document = isinstance(record.get("messages"), list)
        run.has_complete_header = "projectHash" in record and (run.is_document or "startTime" in record)
        if runs:
            runs[-1].spans[0].end = run.spans[0].start
        runs.append(run)
    elif isinstance(record, dict) and isinstance(update := record.get("$set"), dict) and _has_session_id(update):
        if not runs:
            runs.append(run)
        runs[-1].session_id, runs[-1].is_recovered = update["sessionId"], False


def _decode_records(frame: Frame) -> list[tuple[int, int, Any, bool]]:
    """Return `(offset, line, record, is_truncated)` for each record in `frame`.

    A frame has several if a file without a final newline was concatenated with another, whose header then follows.
    """
    offset, line, data = frame
    records = []
    while data:
        if (record := _decode_or_none(data)) is not None:
            records.append((offset, line, record, False))
            break
        header_start = data.rfind(b"{", 0, max(data.rfind(_SESSION_KEY), 0))
        header = _decode_or_none(data[header_start:]) if header_start > 0 else {}
        if not is_header(header) or header.keys().isdisjoint({"projectHash", "startTime"}):
            if partial_header := recover_header(data):
                records.append((offset, line, partial_header, True))
            break
        data = data[:header_start].removesuffix(BOM_UTF8)
        records.append((offset + len(data), line + data.count(b"\n"), header, False))
    return records[::-1]


def recover_header(data: bytes) -> JsonObject | None:
    """Return the intact fields of `data`, which is invalid JSON, if it starts like a header with a session ID."""
    if _SESSION_KEY not in data[:_HEAD_BYTES]:
        return None
    fields, messages = recover_document(data[:_MAX_HEADER_BYTES], with_messages=False)
    if not is_header(fields):
        return None
    return fields if messages is None else {**fields, "messages": messages}


def _decode_or_none(data: bytes) -> Any:
    try:
        return decode(data)
    except NotJsonError:
        return None


def _merge_runs(runs: list[Segment]) -> list[Segment]:
    """Merge the `runs` (contiguous byte ranges of one session) into one segment for each session ID."""
    segments: dict[str, Segment] = {}
    for run in runs:
        segment = segments.setdefault(run.session_id, run)
        if segment is not run:
            segment.spans += run.spans
            segment.unterminated_line_offset, segment.is_document = run.unterminated_line_offset, False
            segment.has_complete_header |= run.has_complete_header
            segment.is_recovered &= run.is_recovered
    return list(segments.values())


def _make_no_session_error(first_frame: Frame, head: bytes) -> NoSessionError:
    _, line, data = first_frame
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE, b"{\0", b"\0{")):
        has_project_hash = _PROJECT_KEY in head.replace(b"\0", b"")
        return NoSessionError("it is UTF-16 or UTF-32 text, and recordings are UTF-8", has_messages=has_project_hash)
    try:
        record = decode_frame(data)
    except NotJsonError as error:
        subject = "it is one document, which is" if b"\n" in data.rstrip() else "its header is"
        is_array = data.lstrip().startswith(b"[")  # Only objects are framed, so even a valid array fails.
        has_project_hash = not is_array and _PROJECT_KEY in data
        line += error.line - 1
        return NoSessionError(f"{subject} {error}", line, has_messages=has_project_hash, is_json=is_array)
    if is_message(record) or (isinstance(record, dict) and record.keys() & {"$set", "$patch", "$rewindTo"}):
        cause = "it has no header: gemini-cli recreates a journal without one if it is deleted during its session"
        headerless_error = NoSessionError(cause, line, is_json=True)
        headerless_error.advice = _HEADER_ADVICE
        return headerless_error
    has_project_hash = isinstance(record, dict) and "projectHash" in record
    return NoSessionError("no header in it has a sessionId", line, has_messages=has_project_hash, is_json=True)
