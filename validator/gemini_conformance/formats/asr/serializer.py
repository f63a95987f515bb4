"""Serialize model entities as ASR records. An attribute that is None or false has no field, and `claims` have none."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Final

from msgspec import to_builtins

from gemini_conformance.formats.asr import vocabulary
from gemini_conformance.formats.asr.vocabulary import EXTENSION, NATIVE, format_session_reference
from gemini_conformance.model import entities, history
from gemini_conformance.model.entities import Entity, Header
from gemini_conformance.model.parts import MediaPart, Part, TextPart, Thought
from gemini_conformance.model.session import Session
from gemini_conformance.util.jsonio import JsonObject, encode_lines
from gemini_conformance.version import __version__

PRODUCER: Final = "gemini-conformance"


def write_session(session: Session) -> bytes:
    """Return the ASR file for `session`, without redaction."""
    return encode_lines([to_header_record(session.header, session.declared_losses), *map(to_record, session.entities)])


class Serializer:
    """Implements `conversion.output_formats.Serializer`."""

    NEEDS_ALL_ENTITIES: ClassVar[bool] = False

    def __init__(self, header: Header) -> None:
        self._header = header

    def to_header_record(self, losses: Iterable[str]) -> JsonObject:
        return to_header_record(self._header, losses)

    def serialize_entities(self, entities: Sequence[Entity]) -> bytes:
        return encode_lines([_build_record(entity) for entity in entities])

    def serialize_end(self, shard_index: int, shard_count: int) -> Iterator[bytes]:
        return iter(())

    @staticmethod
    def mark_redacted(original: JsonObject, redacted: JsonObject) -> JsonObject:
        return {**redacted, "truncated": True}

    @staticmethod
    def is_own_header(record: JsonObject) -> bool:
        return bool(record["producer"]["name"] == PRODUCER)


def to_header_record(header: Header, losses: Iterable[str]) -> JsonObject:
    source, parent = header.source, None
    if header.parent_session_id is not None:
        reference = format_session_reference(header.parent_session_id)
        parent = _omit_none(kind="subagent", session=reference, callId=header.parent_call_id, role=header.subagent_role)
    record = _omit_none(
        type="session",
        id=header.key,
        formatVersion="0.1",
        agent={"name": header.agent_name},
        sessionId=header.session_id,
        producer=_omit_none(name=PRODUCER, version=__version__, method="converter", source=header.source_format),
        startedAt=header.timestamp,
        title=header.title,
        cwd=header.cwd,
        parent=parent,
        truncated=header.is_truncated or None,
    )
    extension = _omit_none(
        assembly=header.assembly,
        source=source and {"segment": source.segment, "line": source.line},
        projectId=header.project_id,
        scope=header.scope,
        lineage=header.lineage,
        segments=header.segments or None,
        native=header.native,
        also=header.other_values,
        supersedes=header.supersedes_key,
    )
    return record | {"missing": sorted(losses), "extensions": [EXTENSION], "_meta": {EXTENSION: extension}}


def to_record(entity: Entity) -> JsonObject:
    """Return the record for `entity`, which shares its free-form values. A `Header` declares no losses here."""
    if isinstance(entity, Header):
        return to_header_record(entity, ())
    record = _build_record(entity)
    if entity.source is not None:
        record["_meta"][EXTENSION]["source"] = to_builtins(entity.source)
    return record


def _build_record(entity: Entity) -> JsonObject:
    """Like `to_record`, but `source` stays a `Position`, which the encoder serializes faster."""
    record_type, add_fields = _RECORD_TYPES.get(type(entity), _NATIVE_RECORD_TYPE)
    record: JsonObject = {"type": record_type, "id": entity.key}
    if entity.timestamp is not None:
        record["ts"] = entity.timestamp
    extension: JsonObject = {} if entity.source is None else {"source": entity.source}
    add_fields(entity, record, extension)
    if entity.native is not None:
        extension["native"] = entity.native
    if entity.is_truncated:
        record["truncated"] = True
    if entity.other_values:
        extension["also"] = entity.other_values
    if entity.repeated_lines:
        extension["again"] = list(entity.repeated_lines)
    if entity.whitespace_varies:
        extension["whitespaceVaries"] = True
    if (native_id := getattr(entity, "native_id", entity.key)) != entity.key:
        extension["id"] = native_id
    if entity.supersedes_key is not None:
        extension["supersedes"] = entity.supersedes_key
    if entity.assembly is not None:
        extension["assembly"] = entity.assembly
    if entity.invalid_timestamp is not None:
        extension["timestamp"] = entity.invalid_timestamp
    if extension:
        record["_meta"] = {EXTENSION: extension}
    return record


def _omit_none(**fields: Any) -> JsonObject:
    """Frequent record types test each attribute inline instead, which is faster."""
    return {name: value for name, value in fields.items() if value is not None}


def _serialize_parts(parts: Sequence[Part]) -> list[JsonObject]:
    content = []
    for part in parts:
        extension: JsonObject = {}
        if type(part) is TextPart:
            fields: JsonObject = {"type": "text", "text": part.text}
        elif isinstance(part, Thought):
            summary = [] if part.description is None else [part.description]
            fields = {"type": "reasoning", "summary": summary, "visibility": "summary"}
            if part.subject is not None:
                extension["subject"] = part.subject
            if part.timestamp is not None:
                extension["timestamp"] = part.timestamp
        else:
            fields = _serialize_media(part) if isinstance(part, MediaPart) else {"type": NATIVE}
        if part.author is not None or part.origin is not None:
            fields |= _omit_none(author=part.author, origin=part.origin)
        if part.native is not None:
            extension["native"] = part.native
        if extension:
            fields["_meta"] = {EXTENSION: extension}
        content.append(fields)
    return content


def _serialize_media(part: MediaPart) -> JsonObject:
    if part.kind == "link":
        return _omit_none(type="resource_link", uri=part.uri, name=part.name, mimeType=part.mime_type)
    if part.kind == "file":
        return {"type": "resource", "resource": _omit_none(uri=part.uri, mimeType=part.mime_type, blob=part.data)}
    return _omit_none(type=part.kind, mimeType=part.mime_type, data=part.data, uri=part.uri)


def _add_message_fields(message: entities.Message, record: JsonObject, extension: JsonObject) -> None:
    record["role"] = message.role
    if message.author is not None:
        record["author"] = message.author
    if message.origin is not None:
        record["origin"] = message.origin
    if message.usage_key is not None:
        record["inferenceId"] = message.usage_key
    record["content"] = _serialize_parts(message.parts)
    if message.native_type is not None:
        extension["type"] = message.native_type
    if message.display_parts is not None:
        extension["displayContent"] = _serialize_parts(message.display_parts)
    if message.model is not None:
        extension["model"] = message.model


def _add_usage_fields(usage: entities.Usage, record: JsonObject, extension: JsonObject) -> None:
    if usage.requested_model is not None:
        record["model"] = {"requested": usage.requested_model}
    counts = {
        "inputTokens": usage.input_tokens,
        "cacheReadTokens": usage.cache_read_tokens,
        "outputTokens": usage.output_tokens,
        "reasoningTokens": usage.reasoning_tokens,
    }
    if counts := _omit_none(**counts) if None in counts.values() else counts:
        record["usage"] = counts
    if usage.native_counts is not None:
        extension["usage"] = usage.native_counts


def _add_call_fields(call: entities.ToolCall, record: JsonObject, extension: JsonObject) -> None:
    record["callId"] = call.call_id
    if call.name is not None:
        record["name"] = call.name
    if call.kind is not None:
        record["kind"] = call.kind
    if call.input is not None:
        record["input"] = call.input
    if call.subagent_session_id is not None:
        record["subagent"] = {"session": format_session_reference(call.subagent_session_id)}
    if call.requested_by is not None:
        record["requestedBy"] = call.requested_by
    if call.usage_key is not None:
        record["inferenceId"] = call.usage_key
    if call.message_id is not None:
        extension["message"] = call.message_id
    if call.is_call_id_derived:
        extension["derivedCallId"] = True
    if call.function_parts is not None:
        extension["functionParts"] = call.function_parts
    if call.native_status is not None:  # The partial result of an unfinished call follows its status.
        extension |= _omit_none(status=call.native_status, native=call.native)
    if call.description is not None:
        extension["description"] = call.description
    if call.display is not None:
        extension["display"] = call.display


def _add_result_fields(result: entities.ToolResult, record: JsonObject, extension: JsonObject) -> None:
    if result.call_id is not None:
        record["callId"] = result.call_id
    record["status"] = result.status
    if result.parts or not result.omits_content:
        record["content"] = _serialize_parts(result.parts)
    if result.error_message is not None:
        record["error"] = {"message": result.error_message}
    if result.call_key is not None:
        extension["call"] = result.call_key
    if result.native_status is not None:
        extension["status"] = result.native_status
    if result.is_masked:
        extension["masked"] = True
    if result.is_structured:
        extension["structured"] = True
    if result.function_parts is not None:
        extension["functionParts"] = result.function_parts
    if result.display is not None:
        extension["display"] = result.display


def _add_file_change_fields(change: entities.FileChange, record: JsonObject, extension: JsonObject) -> None:
    record |= _omit_none(path=change.path, op=change.operation, status=change.status)
    record |= _omit_none(before=_omit_none(text=change.text_before) or None)
    record |= _omit_none(after=_omit_none(text=change.text_after) or None, patch=change.patch, callId=change.call_id)
    extension |= _omit_none(native=change.native, call=change.call_key)


def _add_vcs_fields(vcs: entities.VcsAction, record: JsonObject, extension: JsonObject) -> None:
    record |= _omit_none(action=vcs.action, status=vcs.status, evidence=vcs.evidence, commit=vcs.commit)
    record |= _omit_none(commitPrefix=vcs.commit_prefix, subject=vcs.subject, branch=vcs.branch, callId=vcs.call_id)
    extension |= _omit_none(native=vcs.native, call=vcs.call_key)


def _add_gap_fields(gap: entities.Gap, record: JsonObject, extension: JsonObject) -> None:
    record |= _omit_none(reason=gap.reason, count=gap.count, detail=gap.detail)
    extension |= _omit_none(partial=gap.is_partial or None)


def _add_update_fields(update: entities.SessionUpdate, record: JsonObject, extension: JsonObject) -> None:
    """ASR requires at least one session field, so an update without a title has an empty `missing`."""
    record |= _omit_none(title=update.title) or {"missing": []}


def _add_revision_fields(revision: entities.Revision, record: JsonObject, extension: JsonObject) -> None:
    """A legacy document does not order its values, so its revision is a native record."""
    value_type, add_fields = _RECORD_TYPES[type(revision.value)]
    value: JsonObject = {"type": value_type}
    value_extension: JsonObject = {}
    add_fields(revision.value, value, value_extension)
    value |= _omit_none(truncated=revision.value.is_truncated or None)
    if value_extension := value_extension | _omit_none(native=revision.value.native):
        value["_meta"] = {EXTENSION: value_extension}
    is_legacy = revision.assembly == "snapshot"
    record["type"] = NATIVE if is_legacy else vocabulary.REVISION
    extension |= {"of": revision.entity_key, "native" if is_legacy else "value": value}


def _add_event_fields(event: Entity, record: JsonObject, extension: JsonObject) -> None:
    if isinstance(event, history.Insertion):
        extension["ids"], extension["after"] = event.message_ids, event.after_id
        if event.is_reordering:
            extension["reorders"] = True
    elif isinstance(event, history.Rewind):
        extension["rewindTo"], extension["target"] = event.rewind_to, event.target_id
        extension |= _omit_none(removed=event.removed_ids)
    elif isinstance(event, history.Prune):
        extension["removed"] = event.removed_ids
    elif isinstance(event, history.Reorder):
        extension["order"] = event.ordered_ids
    elif isinstance(event, history.DuplicateMessage):
        extension["repeats"] = event.original_ids


_NATIVE_RECORD_TYPE: Final = (NATIVE, _add_event_fields)
_RECORD_TYPES: Final[dict[type, tuple[str, Callable[[Any, JsonObject, JsonObject], None]]]] = {
    entities.Message: ("message", _add_message_fields),
    entities.Usage: ("inference", _add_usage_fields),
    entities.ToolCall: ("tool_call", _add_call_fields),
    entities.ToolResult: ("tool_result", _add_result_fields),
    entities.FileChange: ("file_change", _add_file_change_fields),
    entities.VcsAction: ("vcs", _add_vcs_fields),
    entities.Gap: ("gap", _add_gap_fields),
    entities.SessionUpdate: ("session_info", _add_update_fields),
    entities.Revision: (vocabulary.REVISION, _add_revision_fields),
    history.Insertion: (vocabulary.MEMBERS, _add_event_fields),
    history.Rewind: (vocabulary.REWIND, _add_event_fields),
    history.Prune: (vocabulary.PRUNE, _add_event_fields),
    history.Reorder: (vocabulary.ORDER, _add_event_fields),
    history.DuplicateMessage: (vocabulary.RESTATED, _add_event_fields),
}
