"""Bring the expected session and an ATIF candidate to the same conventions, before they are aligned."""

from base64 import b64decode
from collections import Counter
from functools import partial

from msgspec.structs import replace

from gemini_conformance.formats.atif.parts import DIGEST_PREFIX
from gemini_conformance.formats.atif.records import get_origin
from gemini_conformance.formats.atif.sessions import AtifSession
from gemini_conformance.judge import filters
from gemini_conformance.judge.entity_values import get_native_counts, get_result_text
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import ContentEntity, Entity, Message, Revision, ToolCall, ToolResult, Usage
from gemini_conformance.model.history import DuplicateMessage
from gemini_conformance.model.parts import NO_CLAIMS, MediaPart, Part
from gemini_conformance.model.session import STANDING_LOSSES, Session
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER

V1_FILTERS = (filters.drop_rewound_messages, partial(filters.drop_rewound_messages, includes_originals=True))
"""v1 has no branches, so rewound steps may be absent."""


def adapt_sessions(source: AtifSession, expected: Session, actual: Session) -> tuple[Session, Session]:
    """Return the adapted `expected` and `actual`, which was read from `source`."""
    index, is_v1 = SessionIndex(expected), source.trunk.is_v1
    actual = _select_native_ids(index, actual)
    actual = _restore_canned_replies(index, actual)
    actual = _resolve_media(index, actual)
    actual = _detach_results(index, actual)
    expected = _allow_derived_call_ids(index, actual)
    expected, actual = _add_tool_tokens(expected, actual, is_v1=is_v1)
    # Only the extension can declare a loss, so none of the recording's own must be declared. v1 cannot mark redaction.
    implied_losses = {*STANDING_LOSSES, *(["redacted_content"] if is_v1 else [])}
    expected_losses = expected.declared_losses - ({"tool_output"} - actual.declared_losses)
    return (
        replace(expected, declared_losses=expected_losses | implied_losses),
        replace(actual, declared_losses=actual.declared_losses | implied_losses),
    )


def _select_native_ids(expected: SessionIndex, actual: Session) -> Session:
    """One message can become several events, and then any of its step's `event_ids` may be the native ID."""
    native_ids = {entity.native_id for entity in expected.get_all(Message) + expected.get_all(DuplicateMessage)}

    def select_id(message: Message) -> Message:
        if message.native_id in native_ids or not (origin := get_origin(message)) or not origin.step:
            return message
        native_id = next((key for key in origin.step.fields.get("event_ids", ()) if key in native_ids), None)
        return message if native_id is None else replace(message, key=native_id, native_id=native_id)

    return filters.map_entities(Message, select_id, actual)


def _restore_canned_replies(expected: SessionIndex, actual: Session) -> Session:
    """A reply that the CLI wrote is a system step. Without an ID, it is matched by its role and text."""
    texts = {reply.text for reply in expected.get_all(Message) if reply.is_harness and reply.role == "assistant"} - {""}

    def restore_role(message: Message) -> Message:
        is_canned = message.role == "system" and message.text in texts and not expected.get_by_key(message.native_id)
        return replace(message, role="assistant") if is_canned else message

    return filters.map_entities(Message, restore_role, actual) if texts else actual


def compute_media_digest(data: str) -> str | None:
    """Return the digest URN of the Base64 `data`, or None if it cannot be decoded."""
    try:
        return DIGEST_PREFIX + compute_sha256(b64decode(data.replace("-", "+").replace("_", "/") + "=="))
    except ValueError:
        return None


def list_media(session: SessionIndex) -> list[MediaPart]:
    values = (entity.value if isinstance(entity, Revision) else entity for entity in session.entities)
    return [*value.media for value in values if isinstance(value, ContentEntity)]


def _resolve_media(expected: SessionIndex, actual: Session) -> Session:
    """Give media that is a digest, or equal bytes in another encoding, the expected payload."""
    if not (media := sorted(list_media(expected), key=lambda part: bool(part.mime_type))):
        return actual
    # One payload can be recorded both with and without a type. The typed part is the default match.
    untyped_by_payload = {part.payload: part for part in media if not part.mime_type}
    by_payload = {part.payload: part for part in media}
    # A recorded link can itself be a `data:` URL, which is read as inline data.
    by_payload = {
        part.uri.partition(";base64,")[2]: part for part in media if part.uri and part.uri.startswith("data:")
    } | by_payload
    by_digest = {compute_media_digest(part.data): part for part in media if part.data is not None}

    def resolve_part(part: Part) -> Part:
        if not isinstance(part, MediaPart) or part.is_wrapped or part.payload is None:
            return part
        match = by_payload.get(part.payload) or by_digest.get(part.payload)
        if not match and part.data is not None and (digest := compute_media_digest(part.data)):
            match = by_digest.get(digest)
        if match is None:
            return part
        if part.mime_type == "application/octet-stream":
            match = untyped_by_payload.get(match.payload, match)
        mime_type = part.mime_type if match.mime_type else match.mime_type  # ATIF requires one.
        if match.kind == "link" and part.data:
            return replace(part, kind="link", data=None, uri=match.uri, mime_type=mime_type, claims=NO_CLAIMS)
        return replace(part, data=part.data and match.data, mime_type=mime_type)

    return filters.map_entities(ContentEntity, lambda e: replace(e, parts=list(map(resolve_part, e.parts))), actual)


def _detach_results(expected: SessionIndex, actual: Session) -> Session:
    """A result without a call needs an action, whose ID may be derived and which may look like a call."""
    orphans = [result for result in expected.get_all(ToolResult) if expected.get_call(result) is None]
    orphan_ids, orphan_texts = {result.call_id for result in orphans}, set(map(get_result_text, orphans))
    expected_requests = {(call.name, not call.input) for call in expected.get_all(ToolCall) if call.is_call_id_derived}
    index = SessionIndex(actual)
    replacements: dict[Entity, list[Entity]] = {}
    for result in index.get_all(ToolResult):
        call, origin = index.get_call(result), get_origin(result)
        if not origin or origin.seq is not None or result.call_id in expected.calls_by_id:
            continue
        is_orphan = result.call_id in orphan_ids or get_result_text(result) in orphan_texts
        if call is None or (is_orphan and not call.input and (call.name, True) not in expected_requests):
            replacements[result] = [result if result.call_id in orphan_ids else replace(result, call_id=None)]
            replacements |= {call: []} if call else {}
    return replace(actual, entities=[*replacements.get(entity, [entity]) for entity in actual.entities])


def _allow_derived_call_ids(expected: SessionIndex, actual: Session) -> Session:
    """An `action_id` must be unique, so a reused call ID is replaced, unless the extension restores it."""
    actual_counts = Counter(entity.call_id for entity in actual.entities if isinstance(entity, ToolCall))
    shared_ids = {key for key, call in expected.calls_by_id.items() if call is None and actual_counts[key or ""] < 2}

    def mark_derived(call: ToolCall) -> ToolCall:
        return replace(call, is_call_id_derived=True) if call.call_id in shared_ids else call

    return filters.map_entities(ToolCall, mark_derived, expected.session) if shared_ids else expected.session


def _add_tool_tokens(expected: Session, actual: Session, *, is_v1: bool) -> tuple[Session, Session]:
    """v2 counts tool tokens as input. v1 does not say, so use the convention that matches most of `actual`."""
    field: str | None = "input_tokens"
    if is_v1:
        usages = [entity for entity in expected.entities if isinstance(entity, Usage)]
        actual_counts = {entity.counts[:2] for entity in actual.entities if isinstance(entity, Usage)}
        field = max(
            (None, "input_tokens", "output_tokens"),
            key=lambda field: sum(_add_to_count(field, usage).counts[:2] in actual_counts for usage in usages),
        )
    add_to_count = partial(_add_to_count, field)
    entities = [  # A revision in the extension has the counts of ASR.
        replace(entity, value=add_to_count(entity.value))
        if isinstance(entity, Revision) and isinstance(entity.value, Usage)
        else entity
        for entity in actual.entities
    ]
    return filters.map_entities(Usage, add_to_count, expected), replace(actual, entities=entities)


def _add_to_count(field: str | None, usage: Usage) -> Usage:
    """Add the tool tokens to the count `field`. The claim `recorded` is the usage without them."""
    tool_tokens = get_native_counts(usage).get("tool")
    if (
        not field
        or getattr(usage, field) is None
        or type(tool_tokens) is not int
        or not 0 < tool_tokens <= MAX_SAFE_INTEGER
    ):
        return usage
    return replace(usage, **{field: getattr(usage, field) + tool_tokens}, claims={**usage.claims, "recorded": usage})
