"""Traverse JSON values."""

from collections.abc import Iterator
from typing import Any

from gemini_conformance.util.jsonio import JsonObject, NotJsonError, decode


def decode_or_keep(text: str) -> Any:
    """Return the decoded value of `text`, or `text` itself if it is not JSON."""
    try:
        return decode(text.encode(errors="surrogatepass"))
    except NotJsonError:
        return text


def iter_leaves(value: Any) -> Iterator[Any]:
    """Yield each string, number, boolean and null in `value`, in order."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
        else:
            yield value


def iter_objects(value: Any, skip: tuple[str, ...] = ()) -> Iterator[JsonObject]:
    """Yield each object in `value`, except below the keys in `skip`."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += [item for key, item in value.items() if key not in skip and not isinstance(item, str)]
        elif isinstance(value, list):
            pending += value
