"""Stream the events of a segment. Record kinds are tested in the same order as in gemini-cli's loader."""

import re
from collections.abc import Iterable, Iterator
from io import FileIO
from itertools import chain
from typing import Any, BinaryIO, Final

from gemini_conformance.model.entities import UNTERMINATED_LINE_DETAIL
from gemini_conformance.model.positions import Position
from gemini_conformance.native import events
from gemini_conformance.native.consistent_read import read_consistently
from gemini_conformance.native.events import Damage, Event, Member, MessageEvent, Patch, UnknownRecord, Update
from gemini_conformance.native.framing import Frame, decode_frame, read_frames
from gemini_conformance.native.messages import read_message, try_read_message, try_read_snapshot
from gemini_conformance.native.parts import sanitize_json
from gemini_conformance.native.record_keys import PATCH_LIST_KEYS, RECORD_KINDS, UPDATE_KEYS
from gemini_conformance.native.segments import ByteRange, Segment, is_header, recover_header
from gemini_conformance.util.jsonio import NO_VALUE, TOO_DEEP, JsonObject, NotJsonError, TooDeepError
lazy from gemini_conformance.native.recovery import recover_document

_REWRITE_TIMEOUT_SECONDS: Final = 2.0
"""For a document that was complete when it was discovered."""
# Nearly half of all lines only update `lastUpdated`.
_is_timestamp_update: Final = re.compile(rb'\{"\$set":\{"lastUpdated":"[0-9TZ:.-]*"\}\}\s*').fullmatch


def read_events(segment: Segment, spans: list[ByteRange], *, open_tail_is_gap: bool = False) -> Iterator[Event]:
    """Yield the events in `spans`. With `open_tail_is_gap`, a last line without a newline becomes a Damage."""
    gap_offset = segment.unterminated_line_offset if open_tail_is_gap else None
    with FileIO(segment.path) as file:
        frames: Iterable[Frame]
        if segment.is_rewritable and not segment.shared_spans:
            timeout = 0 if segment.is_recovered else _REWRITE_TIMEOUT_SECONDS
            frames = read_consistently(segment.path, _read_all_frames, timeout)
        else:
            frames = chain.from_iterable([read_frames(file, span.start, span.end, span.line) for span in spans])
        for offset, line, data in frames:
            if offset == gap_offset:
                yield Damage(UNTERMINATED_LINE_DETAIL, Position(segment.name, line))
            elif data.startswith(b'{"id"') and (message := try_read_message(data, Position(segment.name, line))):
                yield message
            elif not _is_timestamp_update(data):
                position = Position(segment.name, line)
                if data.startswith(b'{"$set":{"messages"') and (snapshot := try_read_snapshot(data, position)):
                    yield snapshot
                    snapshot = None  # It can be large, and the next one may be far off.
                else:
                    yield from _read_frame(data, position)


def _read_all_frames(file: BinaryIO, size: int) -> list[Frame]:
    return list(read_frames(file, 0, size, 1))


def _read_frame(data: bytes, position: Position) -> list[Event]:
    try:
        try:
            record = decode_frame(data)
        except NotJsonError as error:
            return _recover_events(data, position, error)
        if not isinstance(record, dict):
            return [Damage("The line is JSON but no object.", position)]
        return _read_record(record, position)
    except TooDeepError:
        return [Damage(f"The line is {TOO_DEEP}.", position)]


def _recover_events(data: bytes, position: Position, error: NotJsonError) -> list[Event]:
    """Recover the intact fields of a truncated header, and the intact messages of a corrupt document."""
    if not recover_header(data):
        return [Damage(f"The line is {error}.", position)]
    fields, messages = recover_document(data)
    parsed = _read_session_fields(fields, position, None)
    if messages is None:
        return [*parsed, Damage(f"The line is {error}.", position)]
    cause = f"From line {(position.line or 1) + error.line - 1} the document is {error}."
    entries: list[Member | Damage] = []
    for index, message in enumerate(messages if NO_VALUE in messages else [*messages, NO_VALUE]):
        entry_position = Position(position.segment, None, index)
        is_lost = message is NO_VALUE
        entries += [Damage(cause, entry_position, counted=False)] if is_lost else read_message(message, entry_position)
    return [*parsed, events.Document(entries)]


def _read_record(record: JsonObject, position: Position) -> list[Event]:
    if isinstance(first_removed := record.get("$rewindTo"), str):
        return [events.RewindEvent(first_removed, position), *_read_extra_fields(record, "$rewindTo", position)]
    if isinstance(patch := record.get("$patch"), dict):
        _, unknown = _partition_fields(patch, UPDATE_KEYS + PATCH_LIST_KEYS)
        others = [UnknownRecord(sanitize_json({"$patch": unknown}), position)] if unknown else []
        return [_read_patch(patch, position), *others, *_read_extra_fields(record, "$patch", position)]
    if isinstance(record.get("id"), str):
        return [*read_message(record, position)]
    if isinstance(fields := record.get("$set"), dict):
        return [*_read_session_fields(fields, position, position.line), *_read_extra_fields(record, "$set", position)]
    if is_header(record):
        return _read_session_fields(record, position, None)
    if all(kind == "header" for key, kind in RECORD_KINDS.items() if key in record):
        return [UnknownRecord(sanitize_json(record), position)]
    return [Damage("The field that gives the line's kind has the wrong type.", position, sanitize_json(record))]


def _read_extra_fields(record: JsonObject, kind_key: str, position: Position) -> list[UnknownRecord]:
    """Return the fields of `record` other than `kind_key` and `lastUpdated` as an unknown record, if there are any."""
    _, extra_fields = _partition_fields(record, (kind_key, "lastUpdated"))
    return [UnknownRecord(sanitize_json(extra_fields), position)] if extra_fields else []


def _read_session_fields(fields: JsonObject, position: Position, snapshot_line: int | None) -> list[Event]:
    """Read the `fields` of a `$set` on `snapshot_line`, or of a header, where messages make it a legacy document."""
    fields.pop("lastUpdated", None)
    messages = fields.pop("messages", None)
    parsed: list[Event] = [events.Metadata(sanitize_json(fields), position)] if fields else []
    if isinstance(messages, list):
        entries: list[Member | Damage] = []
        for index, message in enumerate(messages):
            entries += read_message(message, Position(position.segment, snapshot_line, index))
        parsed.append(events.Snapshot(entries, position) if snapshot_line else events.Document(entries))
    elif messages is not None:
        parsed.append(_make_wrong_type_damage("messages", messages, position))
    return parsed


def _make_wrong_type_damage(field: str, value: Any, position: Position) -> Damage:
    return Damage(f"The field {field} has the wrong type.", position, sanitize_json({field: value}))


def _read_patch(native: JsonObject, position: Position) -> Patch:
    patch = Patch([], [], [], position)
    lists: dict[str, list[Any]] = {}
    for field in PATCH_LIST_KEYS:
        value = native.get(field)
        items = value if isinstance(value, list) else []
        lists[field] = items if field == "updates" else [item for item in items if isinstance(item, str)]
        if value is not None and lists[field] != value:
            patch.updates.append(_make_wrong_type_damage(field, value, position))
    if inline_update := {key: native[key] for key in UPDATE_KEYS if key in native}:
        lists["updates"].insert(0, inline_update)
    for update in lists["updates"]:
        patch.updates += _read_update(update, position)
    patch.remove_ids, patch.order_ids = lists["removeIds"], lists["orderIds"]
    return patch


def _read_update(update: Any, position: Position) -> list[Update | Damage | UnknownRecord]:
    """Read one `update` of a patch. gemini-cli's loader applies only its content and its tool calls' results."""
    parsed: list[Update | Damage | UnknownRecord] = []
    if isinstance(update, dict):
        update, unknown = _partition_fields(update, UPDATE_KEYS)
        if isinstance(update.get("toolCalls"), list):
            calls, keys = update["toolCalls"], ("id", "result")
            entries = [_partition_fields(call, keys) if isinstance(call, dict) else (call, {}) for call in calls]
            update["toolCalls"] = [entry for entry, _ in entries]
            if others := [{"id": entry.get("id"), **other} for entry, other in entries if other]:
                unknown["toolCalls"] = others
        if unknown:
            record = {"$patch": {"updates": [{"id": update.get("id"), **unknown}]}}
            parsed.append(UnknownRecord(sanitize_json(record), position))
    for event in read_message(update, position, requires_type=False):
        if isinstance(event, MessageEvent):
            parsed.append(Update(event, sanitize_json(update)))
        elif isinstance(event, Damage):
            parsed.append(event)
    return parsed


def _partition_fields(fields: JsonObject, keys: tuple[str, ...]) -> tuple[JsonObject, JsonObject]:
    """Split `fields` into those with one of `keys` and the rest."""
    selected = {key: value for key, value in fields.items() if key in keys}
    return selected, {key: value for key, value in fields.items() if key not in keys}
