"""Convert one native message to an event."""

from itertools import chain
from sys import intern
from typing import Any, Final

import msgspec

from gemini_conformance.model.positions import Position
from gemini_conformance.native import events
from gemini_conformance.native.events import Damage, Member, MessageEvent, MessageFields
from gemini_conformance.native.markers import split_flattened_text, split_hook_prefix
from gemini_conformance.native.parts import classify_parts, normalize_parts, sanitize_json
from gemini_conformance.native.record_keys import CELL_KEYS
from gemini_conformance.util.jsonio import TOO_DEEP, JsonObject, TooDeepError, make_portable

_decode_snapshot: Final = msgspec.json.Decoder(events.SnapshotLine).decode
_decode_fields: Final = msgspec.json.Decoder(MessageFields).decode


def read_message(record: Any, position: Position, *, requires_type: bool = True) -> list[Member | Damage]:
    """Convert `record` to a message, plus a Damage for invalid fields. A patch's update sets `requires_type` false."""
    try:
        if not isinstance(record, dict) or not isinstance(record.get("id"), str):
            return [Damage("The entry is no message with an ID.", position, sanitize_json({"entry": record}))]
        if requires_type and not (isinstance(record.get("type"), str) and record["type"] in events.MESSAGE_TYPES):
            return [events.UnknownMessage(record["id"], position, sanitize_json(record))]
        tokens = record.get("tokens")
        fields, damages = _validate_fields({**record, "tokens": None} if isinstance(tokens, dict) else record, position)
        if isinstance(tokens, dict):  # Unlike the fast path, keep the invalid counts.
            fields.tokens = _normalize_token_counts(tokens)
        return [_build_message(fields, position), *damages]
    except TooDeepError:
        return [Damage(f"The line is {TOO_DEEP}.", position)]


def try_read_message(line: bytes | msgspec.Raw, position: Position) -> MessageEvent | None:
    """Fast path: decode a `line` that is a valid message with only known fields. Return None for any other line."""
    try:
        fields = _decode_fields(line)
        return _build_message(fields, position) if fields.type in events.MESSAGE_TYPES else None
    except ValueError, RecursionError, TooDeepError:
        return None


def try_read_snapshot(line: bytes, position: Position) -> events.Snapshot | None:
    """Fast path for a snapshot `line`. To save memory, it decodes one message at a time and shares equal outputs."""
    try:
        entries = _decode_snapshot(line).fields.messages
    except ValueError, RecursionError:
        return None
    snapshot = events.Snapshot([], position)
    embedded_responses: dict[str | None, events.Response] = {}
    for index, raw in enumerate(entries):
        if not (message := try_read_message(raw, Position(position.segment, position.line, index))):
            return None
        for response in message.parts.responses:
            if (embedded_response := embedded_responses.get(response.id)) and embedded_response.parts == response.parts:
                response.parts = embedded_response.parts.copy()
        if message.entries:
            results = [entry.result for entry in message.entries if entry.result]
            embedded_responses = {response.id: response for result in results for response in result.responses}
        snapshot.entries.append(message)
    return snapshot


def _validate_fields(record: JsonObject, position: Position) -> tuple[MessageFields, list[Damage]]:
    """Return the valid fields of `record`, and a Damage for the others."""
    try:
        return msgspec.convert(record, MessageFields), []
    except msgspec.ValidationError, UnicodeError:
        known = _separate_unknown_fields(record, MessageFields)
    for field, item_type in (("thoughts", events.NativeThought), ("toolCalls", events.EntryFields)):
        if isinstance(known.get(field), list):
            known[field] = [_separate_unknown_fields(item, item_type) for item in known[field]]
    try:
        return msgspec.convert(known, MessageFields), []
    except (msgspec.ValidationError, UnicodeError) as error:
        cause = f"A field has the wrong type: {error}."
    invalid_fields = {key: record[key] for key, value in known.items() if not _is_valid_field(key, value)}
    fields = msgspec.convert({key: value for key, value in known.items() if key not in invalid_fields}, MessageFields)
    return fields, [Damage(cause, position, sanitize_json(invalid_fields))]


def _separate_unknown_fields(record: Any, struct_type: type[msgspec.Struct]) -> Any:
    """Move the fields that `struct_type` lacks, and a tool call's non-string `description`, under `unknown`."""
    if not isinstance(record, dict):
        return record
    known_keys = set(struct_type.__struct_encode_fields__) - {"unknown"}
    known = {key: value for key, value in record.items() if key in known_keys}
    if struct_type is events.EntryFields and not isinstance(known.get("description"), str):
        known.pop("description", None)
    unknown = sanitize_json({key: value for key, value in record.items() if key not in known})
    return {**known, "unknown": events.UnknownFields(unknown)} if unknown else known


def _is_valid_field(field: str, value: Any) -> bool:
    try:
        msgspec.convert({"id": "", field: value}, MessageFields)
    except msgspec.ValidationError, UnicodeError:
        return False
    return True


def _build_message(fields: MessageFields, position: Position) -> MessageEvent:
    return MessageEvent(
        fields.id,
        position,
        fields.type and intern(fields.type),
        fields.timestamp,
        _classify_user_parts(fields.content) if fields.type == "user" else classify_parts(fields.content),
        normalize_parts(fields.display_content) if fields.display_content else None,
        fields.thoughts or None,
        fields.tokens,
        intern(fields.model) if fields.model else None,
        [_build_entry(entry) for entry in fields.tool_calls] if fields.tool_calls else None,
        fields.unknown,
    )


def _classify_user_parts(content: events.Content) -> events.ClassifiedParts:
    """Like `classify_parts`, but split a text in which gemini-cli concatenated its own words with the prompt."""
    parts = classify_parts(content)
    if parts.content and isinstance(text := parts.content[0], str):
        parts.content[:1] = split_flattened_text(text) if isinstance(content, str) else split_hook_prefix(text)
    return parts


def _normalize_token_counts(tokens: JsonObject) -> Any:
    """Convert integral floats to integers, and drop null counts."""
    integers = {name: int(count) for name, count in tokens.items() if isinstance(count, float) and count.is_integer()}
    return sanitize_json({name: count for name, count in (tokens | integers).items() if count is not None})


def _build_entry(fields: events.EntryFields) -> events.ToolCallEntry:
    return events.ToolCallEntry(
        fields.id,
        fields.name,
        make_portable(fields.args),
        None if fields.result is None else classify_parts(fields.result, is_result=True),
        fields.status or None,
        fields.timestamp,
        fields.agent_id or None,
        fields.description or None,
        None if fields.result_display is None else _normalize_display(fields.result_display),
        fields.unknown,
        None if fields.status in events.FINAL_STATUSES else sanitize_json(fields.result),
    )


def _normalize_display(display: Any) -> Any:
    text = display if isinstance(display, str) else extract_screen_text(display)
    return sanitize_json(display) if text is None else text or None


def extract_screen_text(display: Any) -> str | None:
    """Return the text of a terminal screen (rows of styled cells), or None if `display` is not one."""
    if not isinstance(display, list) or not all(isinstance(row, list) for row in display):
        return None
    for cell in chain.from_iterable(display):
        if not (isinstance(cell, dict) and isinstance(cell.get("text"), str) and cell.keys() <= CELL_KEYS):
            return None
    return "\n".join(["".join([cell["text"] for cell in row]).rstrip() for row in display]).rstrip()
