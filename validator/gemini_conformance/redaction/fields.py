"""Replace the secrets in a JSON value, including those identified only by a key or by a sibling string."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import Any

from gemini_conformance.redaction import named_values
from gemini_conformance.redaction.patterns import SecretSpan, SecretValues, compile_regex
from gemini_conformance.redaction.texts import find_secrets, find_wrapped_secrets, redact_text, replace_spans
from gemini_conformance.redaction.values import is_random

_MEDIA_TYPE_KEYS = {"data": "mimeType", "blob": "mimeType", "uri": "media_type"}
_BASE64 = r"(?:data:[\w/.+-]++;base64,)?+[\w+/\s-]*+[=\s]*+$"
_has_secret = lru_cache(maxsize=1024)(find_secrets)
_is_secret_key = lru_cache(maxsize=1024)(named_values.contains_secret_keyword)


def find_secret_values(value: Any) -> SecretValues:
    """Return the secrets that `redact` replaces in the JSON `value`."""
    found: SecretValues = {}
    redact(value, found)
    return found


def redact(value: Any, found: SecretValues | None = None) -> Any:
    """Return a copy of the JSON `value` with every secret replaced, and add those secrets to `found`.

    Base64 media data is left unchanged.
    """
    if isinstance(value, str):
        return redact_text(value, found)
    if isinstance(value, list):
        return _redact_list(value, found)
    if isinstance(value, dict):
        is_tool_result = value.get("type") == "tool_result"
        return _redact_object(_redact_wrapped_screen(value) if is_tool_result else value, found)
    return value


def redact_field(key: str, value: Any, found: SecretValues | None = None) -> Any:
    """Redact the `value` of the field `key`. A key such as `password` identifies its value as a secret."""
    if not _is_secret_key(key):
        return redact(value, found)
    if isinstance(value, list):  # HTTP libraries store header and query values as lists.
        items = _redact_list(value, found)
        return [redact_field(key, item, found) if isinstance(item, str) else item for item in items]
    if isinstance(value, dict):
        return _redact_object(value, found, key)
    if type(value) is int:
        return value if (redacted := redact_field(key, str(value), found)) == str(value) else redacted
    if not isinstance(value, str):
        return value
    value = redact_text(value, found)
    if "\n" in (line := value.rstrip("\r\n")):
        return value
    quote = "'" if '"' in line else '"'
    prefix = f'"{key}":{quote}'
    spans = [(start - len(prefix), end - len(prefix), kind) for start, end, kind in find_secrets(prefix + line + quote)]
    return replace_spans(value, [span for span in spans if span[0] >= 0], found)


def _redact_object(fields: dict[str, Any], found: SecretValues | None, parent_key: str = "") -> dict[str, Any]:
    """Redact `fields`. A `value` field takes its name from a sibling `name` or `key` field, or from `parent_key`."""
    redacted, value_name = {}, None
    for key, item in fields.items():
        if _MEDIA_TYPE_KEYS.get(key) in fields and isinstance(item, str) and compile_regex(_BASE64).match(item):
            redacted[key] = item
            continue
        name = key
        if key.endswith(("value", "Value")) and not _is_secret_key(key):
            name = value_name = _get_value_name(fields, parent_key) if value_name is None else value_name
        redacted[redact_text(key, found) if _has_secret(key) else key] = redact_field(name, item, found)
    return redacted


def _get_value_name(fields: dict[str, Any], default: str) -> str:
    names = (name for key, name in fields.items() if key.endswith(("name", "Name", "key", "Key")))
    return next((name for name in names if isinstance(name, str) and len(name) <= 100), default)


def _redact_list(items: list[Any], found: SecretValues | None) -> list[Any]:
    items = [redact(item, found) for item in items]
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return items
    if any(item.startswith("-") for item in items):
        return _redact_command(items, found)
    is_header = len(items) == 2 and len(items[0]) <= 100 and is_random(items[1], 12)
    return [items[0], redact_field(items[0], items[1], found)] if is_header else items


def _redact_command(words: list[str], found: SecretValues | None) -> list[str]:
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    spans: list[list[SecretSpan]] = [[] for _ in words]
    for start, end, kind in find_secrets(" ".join(words)):
        index = bisect_right(starts, start) - 1
        if end < starts[index + 1]:
            spans[index].append((start - starts[index], end - starts[index], kind))
    return [replace_spans(word, word_spans, found) for word, word_spans in zip(words, spans, strict=True)]


def _redact_wrapped_screen(result: dict[str, Any]) -> dict[str, Any]:
    """Redact the secrets on the wrapped terminal rows in the `display` of the tool `result`."""
    match result:
        case {"content": content, "_meta": dict(meta)}:
            for name, extension in meta.items():
                match extension:
                    case {"display": str(screen)} if "\n" in screen:
                        spans = find_wrapped_secrets(screen, find_secret_values(content))
                        return result | {"_meta": meta | {name: extension | {"display": replace_spans(screen, spans)}}}
    return result
