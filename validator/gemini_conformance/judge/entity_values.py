"""Extract comparable values from entities, and select the recorded value that a candidate's entity contains."""

import posixpath
from collections.abc import Sequence

from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.value_match import is_equivalent
from gemini_conformance.model import entities
from gemini_conformance.model.entities import ContentEntity, Entity, Header, Message, ToolCall, ToolResult, Usage
from gemini_conformance.model.history import Prune, Reorder, Rewind
from gemini_conformance.util.jsonio import JsonObject, to_canonical_json


def get_thought_texts(entity: Entity | None) -> list[str]:
    thoughts = entity.thoughts if isinstance(entity, ContentEntity) else ()
    return [thought.description for thought in thoughts if thought.description]


def get_native_counts(usage: Usage | None) -> JsonObject:
    return usage.native_counts if usage and isinstance(usage.native_counts, dict) else {}


def get_visible_texts(result: ToolResult | None) -> list[str]:
    """Return the texts of `result` that were sent to the model or displayed."""
    values = [result.text, result.error_message, *iter_leaves(result.display)] if result else []
    return [value for value in values if isinstance(value, str) and value]


def get_result_text(result: ToolResult) -> str:
    return result.text or result.error_message or ""


def get_result_key(result: ToolResult) -> tuple[str, str]:
    return result.status, get_result_text(result)


def get_request_key(call: ToolCall) -> str:
    return to_canonical_json([call.name, call.input or {}])


def get_listed_ids(event: Rewind | Prune | Reorder) -> Sequence[str] | None:
    return event.ordered_ids if isinstance(event, Reorder) else event.removed_ids


def strip_whitespace(*messages: Entity | None) -> str:
    """Return the concatenated text of `messages` without any whitespace."""
    return "".join([*message.text.split() for message in messages if isinstance(message, ContentEntity)])


def resolve_path(header: Header, path: str) -> str:
    """A backslash is a separator, except in a path that is absolute by POSIX's rules."""
    is_posix = path.startswith("/") or ((header.cwd or "").startswith("/") and ":" not in path)
    return posixpath.normpath(posixpath.join(header.cwd or "", path if is_posix else path.replace("\\", "/")))


def is_conversation_turn(entity: Entity | None) -> bool:
    return isinstance(entity, Message) and bool(entity.text) and not entity.is_harness


def is_truncation(full_text: str, text: str, entity: Entity) -> bool:
    """Whether `text` is a proper prefix of `full_text`, in an `entity` that is marked as truncated."""
    return entity.is_truncated and bool(text) and text != full_text and full_text.startswith(text)


def is_consistent(expected: Entity, actual: Entity) -> bool:
    """Whether no value of `actual` contradicts `expected`."""
    match expected, actual:
        case Message(), Message():
            return (
                (expected.is_harness or expected.role == actual.role)
                and is_equivalent(expected.text.strip(), actual.text.strip())
                and _get_payloads(actual) <= _get_payloads(expected)
                and (expected.model is None or _is_absent_or_equivalent(expected.model, actual.model))
                and (not actual.thoughts or contains_thoughts("".join(get_thought_texts(actual)), expected))
            )
        case ToolResult(), ToolResult():
            error, text = expected.error_message or "", actual.text
            return (
                expected.status == actual.status
                and (
                    not text
                    or is_truncation(expected.text, text, actual)
                    or is_equivalent(expected.text, text)
                    or is_equivalent(expected.text, text.removesuffix(error).rstrip("\n"))
                )
                and (
                    _is_absent_or_equivalent(error, actual.error_message)
                    or is_truncation(error, actual.error_message or "", actual)
                )
                and _get_payloads(actual) <= _get_payloads(expected)
            )
        case ToolCall(), ToolCall():
            return all(map(_is_absent_or_equivalent, (expected.name, expected.input), (actual.name, actual.input)))
        case Usage(), Usage():
            native_counts = get_native_counts(expected)
            return (
                all(map(_is_absent_or_equivalent, expected.counts, actual.counts))
                and _is_absent_or_equivalent(expected.requested_model, actual.requested_model)
                and all(is_equivalent(native_counts.get(key), n) for key, n in get_native_counts(actual).items())
            )
        case Header() | entities.SessionUpdate(), Header() | entities.SessionUpdate():
            if not is_equivalent(expected.title, actual.title):
                return False
    return _is_absent_or_equivalent(expected.native, actual.native)


def list_omissions(expected: Entity, actual: Entity, core_value: Entity) -> set[str | None]:
    """Return the loss names for what the revision `actual` omits from `expected`. None is an omission with no name."""

    def is_omitted(field: str) -> bool:  # A value that `expected` shares with `core_value` may be omitted.
        expected_value, shared_value = getattr(expected, field, None), getattr(core_value, field, None)
        return expected_value not in (None, shared_value) and getattr(actual, field, None) is None

    losses: set[str | None] = set()
    if isinstance(expected, ContentEntity) and isinstance(actual, ContentEntity):
        text, error = expected.text, getattr(actual, "error_message", None)
        if text and (not (actual.text or error) or (is_truncation(text, actual.text, actual) and text != error)):
            losses.add("tool_output")
        if is_omitted("error_message") and actual.text == text != getattr(expected, "error_message", None):
            losses.add("tool_output")
        if not get_thought_texts(actual) and get_thought_texts(expected) not in ([], get_thought_texts(core_value)):
            losses.add("reasoning")
        if _get_payloads(expected) - _get_payloads(actual) - _get_payloads(core_value):
            losses.add("tool_output" if isinstance(expected, ToolResult) and not actual.parts else "media")
    if isinstance(expected, Usage) and isinstance(actual, Usage):
        losses.update(["usage"] if actual.counts.count(None) != expected.counts.count(None) else [])
    if any(map(is_omitted, ("name", "input", "requested_model"))) and not getattr(actual, "served_model", None):
        losses.add(None)
    return losses


def differs_only_in_model(first: Entity, second: Entity) -> bool:
    """Whether two values of a message differ only in `model`."""
    if not (isinstance(first, Message) and isinstance(second, Message)) or first.model == second.model:
        return False
    fields = ("role", "author", "origin", "is_truncated", "parts")
    return all(getattr(first, field) == getattr(second, field) for field in fields)


def contains_thoughts(reasoning: str, expected: Entity) -> bool:
    texts = get_thought_texts(expected)
    return all(text in reasoning for text in texts) or is_equivalent("".join(texts), reasoning)


def _is_absent_or_equivalent(expected: object, actual: object) -> bool:
    return actual is None or is_equivalent(expected, actual)


def _get_payloads(entity: Entity) -> set[str | None]:
    return {media.payload for media in entity.media} - {None} if isinstance(entity, ContentEntity) else set()
