"""Classify GenAI content as text and media, thoughts, function calls and function responses."""

from typing import Any, Final

from gemini_conformance.native import events
from gemini_conformance.native.events import ClassifiedParts, ContentItem, FunctionCall, NativeThought, Response
from gemini_conformance.native.markers import is_masked
from gemini_conformance.util.jsonio import JsonObject, encode, make_portable

_INJECTED_MEDIA_KEY: Final = "__binary_injection__"
_SIGNATURE_KEY: Final = "thoughtSignature"


def classify_parts(content: events.Content, *, is_result: bool = False) -> ClassifiedParts:
    """Group the parts of `content` by role. If `is_result`, thoughts and calls are treated as ordinary parts."""
    if isinstance(content, str):
        return ClassifiedParts([content] if content else [], [], [], [])
    parts = ClassifiedParts([], [], [], [])
    target = parts.content
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            _append_part(part, target)
        elif isinstance(text := part.get("text"), str) and text:
            if len(part) == 1:
                target.append(text)
            elif part.get("thought") and not is_result:
                unknown_fields = events.UnknownFields(_get_fields_except(part, "text", "thought"))
                parts.thoughts.append(NativeThought(text, unknown=unknown_fields or None))
            else:
                _append_part(part, target)
        elif isinstance(native := part.get("functionResponse"), dict):
            response = _parse_response(native, part)
            parts.responses.append(response)
            target = response.siblings
        elif isinstance(native := part.get("functionCall"), dict) and not is_result:
            unknown = _get_unknown_fields(part, "functionCall", "args")
            call_id, name = _get_nonempty_string(native, "id"), _get_nonempty_string(native, "name")
            parts.calls.append(FunctionCall(call_id, name, make_portable(native.get("args")), unknown))
        else:
            _append_part(part, target)
    return parts


def normalize_parts(content: Any) -> list[ContentItem]:
    """Return the parts of `content`, such as `displayContent`, without grouping them by role."""
    parts: list[ContentItem] = []
    for part in content if isinstance(content, list) else [content]:
        _append_part(part, parts)
    return parts


def _append_part(part: Any, parts: list[ContentItem]) -> None:
    if not isinstance(part, dict):
        if part is not None and part != "":
            parts.append(part if isinstance(part, str) else {"value": sanitize_json(part)})
    elif isinstance(text := part.get("text"), str) and text:
        unknown = _get_fields_except(part, "text", "thought")
        parts += [text, {events.NOTE: unknown}] if unknown else [text]
    elif _get_fields_except(part, "text" if text == "" else "thought", "thought"):
        parts.append(sanitize_json(part))


def _get_fields_except(fields: JsonObject, *excluded_keys: str) -> JsonObject:
    remaining: JsonObject = sanitize_json({key: value for key, value in fields.items() if key not in excluded_keys})
    return remaining


def _get_unknown_fields(part: JsonObject, function_key: str, *payload_keys: str) -> JsonObject | None:
    """Return the uninterpreted fields of `part` and of its object under `function_key`."""
    unknown = _get_fields_except(part, function_key, "thought") if len(part) > 1 else {}
    for key, value in part[function_key].items():
        if key not in payload_keys and not ((key == "id" or key == "name") and isinstance(value, str)):
            unknown |= sanitize_json({key: value})
    return unknown or None


def join_text(parts: list[ContentItem]) -> str:
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return "".join([part for part in parts if isinstance(part, str)])


def get_attachments(parts: list[ContentItem]) -> list[JsonObject]:
    return [part for part in parts if not isinstance(part, str)]


def is_note(part: ContentItem) -> bool:
    """Return whether `part` only carries the unknown fields of the preceding text part."""
    return not isinstance(part, str) and events.NOTE in part and len(part) == 1


def sanitize_json(value: Any) -> Any:
    """Make `value` portable JSON, and remove the provider's opaque thought signatures (ASR-015)."""
    return make_portable(value, without=_SIGNATURE_KEY)


def _get_nonempty_string(fields: JsonObject, key: str) -> str | None:
    value = fields.get(key)
    return value if isinstance(value, str) and value else None


def _parse_response(native: JsonObject, part: JsonObject) -> Response:
    """Parse the `functionResponse` object `native`, with a fast path for a plain text output."""
    call_id, name, body = native.get("id"), native.get("name"), native.get("response")
    output = body.get("output") if isinstance(body, dict) and len(body) == len(part) == 1 else None
    if isinstance(output, str) and isinstance(call_id, str) and isinstance(name, str) and len(native) == 3:
        return Response(call_id or None, name or None, [output] if output else [], [], None, is_masked(output))
    response = Response(_get_nonempty_string(native, "id"), _get_nonempty_string(native, "name"), [], [])
    response.unknown = _get_unknown_fields(part, "functionResponse", "response", "parts")
    rest = dict(body) if isinstance(body, dict) else {"output": body}
    output, error, injected = (rest.pop("output", None), rest.pop("error", None), rest.pop(_INJECTED_MEDIA_KEY, None))
    if error is not None:
        response.error = error if isinstance(error, str) else _serialize_json(error)
        response.structured = not isinstance(error, str)
    if isinstance(output, str):
        response.masked = isinstance(body, dict) and is_masked(output)
        response.parts = [output] if output else []
        response.other_fields = sanitize_json(rest) if rest else None
    elif output is not None or rest:
        value = rest if output is None else {"output": output, **rest} if rest else output
        response.parts = [_serialize_json(value)]
        response.structured = True
    response.parts += normalize_parts(native.get("parts")) + normalize_parts(injected)
    return response


def _serialize_json(value: Any) -> str:
    return encode(make_portable(value, without=_SIGNATURE_KEY, safe_integers=False)).decode()
