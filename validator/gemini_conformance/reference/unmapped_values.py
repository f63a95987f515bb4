"""`Entity.other_values`: by native field, the recorded values that no attribute contains."""

from typing import Any

from gemini_conformance.native.parts import get_attachments
from gemini_conformance.reference.call_state import CallState, ResultState
from gemini_conformance.reference.message_state import MessageState
from gemini_conformance.reference.state import EntityState
from gemini_conformance.reference.thoughts import get_native_fields
from gemini_conformance.util.jsonio import JsonObject, to_canonical_json

type ValuesByField = dict[str, list[Any]]


def collect_unmapped_values(state: EntityState[Any], messages: dict[str, MessageState]) -> ValuesByField:
    """Return the values of `state` that neither its entity nor its revisions contain."""
    unmapped = _filter_other_values(state, messages)
    if isinstance(state, MessageState) and state.originals:  # A `DuplicateMessage` has no content.
        if len(state.originals) > 1:
            _add_values(unmapped, "content", state.filter_unrecorded([*get_attachments(state.value.content)]))
        if state.has_only_responses():  # It has no revisions either.
            for value in state.get_all_values():
                _add_values(unmapped, "content", state.filter_unrecorded(value.content))
        if all(state.value.display != original.value.display for original in state.originals):
            _add_values(unmapped, "displayContent", state.filter_unrecorded(state.value.display or []))
        _add_values(unmapped, "model", [state.value.model])
    return unmapped


def collect_response_values(
    response_messages: list[MessageState], timestamp: str | None, messages: dict[str, MessageState]
) -> ValuesByField:
    """Return the values of `response_messages`, whose only entity is an `Insertion` with `timestamp`."""
    unmapped: ValuesByField = {}
    for message in response_messages:
        primary = message.value
        has_other_fields = primary.display or primary.thoughts or primary.model or message.thought_parts
        has_other_values = message.other_values or message.unknown_fields or message.latest.previous
        if primary.timestamp == timestamp and not (has_other_fields or has_other_values):
            continue  # The common case.
        for name, values in _filter_other_values(message, messages).items():
            _add_values(unmapped, name, values)
        for value in message.get_all_values():
            _add_values(unmapped, "timestamp", [value.timestamp] if value.timestamp != timestamp else [])
            _add_values(unmapped, "content", message.filter_unrecorded(value.content))
            _add_values(unmapped, "displayContent", message.filter_unrecorded(value.display or []))
            _add_values(unmapped, "thoughts", [get_native_fields(thought) for thought in value.thoughts or ()])
            _add_values(unmapped, "model", [value.model])
        _add_values(unmapped, "thoughts", [get_native_fields(part) for part in (message.thought_parts or {}).values()])
        for name, field in (message.unknown_fields or {}).items():
            _add_values(unmapped, name, [field])
    for name, values in unmapped.items():
        unmapped[name] = list({to_canonical_json(value): value for value in values}.values())
    return unmapped


def _filter_other_values(state: EntityState[Any], messages: dict[str, MessageState]) -> ValuesByField:
    """Return `state.other_values` without the values that an attribute has taken since they were stored."""
    if not state.other_values:
        return {}
    mapped = {name: [value] for name, value in _get_mapped_fields(state).items()}
    mapped["timestamp"] = [value.timestamp for value in state.get_recent_values()]
    unmapped: ValuesByField = {}
    for name, stored in state.other_values.items():
        values = [value for value in stored.values() if value not in mapped.get(name, ())]
        if name == "content" and isinstance(state, CallState):
            values = messages[state.message_id].filter_unrecorded(values)
        _add_values(unmapped, name, values)
    return unmapped


def _get_mapped_fields(state: EntityState[Any]) -> JsonObject:
    fields = dict(state.unknown_fields or {})
    if isinstance(state, CallState):
        fields.update(id=state.id, agentId=state.agent_id, description=state.description, resultDisplay=state.display)
        if state.unfinished_entry:
            fields.update(status=state.unfinished_entry.status, result=state.unfinished_entry.partial_result)
    elif isinstance(state, ResultState) and state.call:
        fields.update(id=state.call.id, name=state.call.value.name)
    return fields


def _add_values(unmapped: ValuesByField, name: str, values: list[Any]) -> None:
    if values := [value for value in values if value is not None]:
        unmapped.setdefault(name, []).extend(values)
