"""Recover the intact values of a header or a legacy document that is not valid JSON."""

import re
from typing import Any, Final

from gemini_conformance.native.events import MESSAGE_TYPES
from gemini_conformance.util.jsonio import NO_VALUE, JsonObject, decode_at

_OBJECT_START: Final = re.compile(r"\s*\{")
_KEY: Final = re.compile(r'\s*,?\s*"([^"\\]*)"\s*:\s*')
_VALUE_END: Final = re.compile(r'\s*[,}]|(?<=")\s*\Z')
_INDENTED_MESSAGES: Final = re.compile(r'\n[ \t]+"messages": ?\[')
_NEXT_ENTRY: Final = re.compile(r"\s*,?\s*")
_MESSAGE_START: Final = re.compile(r'\{\s*"id"\s*:')


def recover_document(data: bytes, *, with_messages: bool = True) -> tuple[JsonObject, list[Any] | None]:
    """Return the session fields and the messages, in which NO_VALUE marks one or more unreadable ones."""
    text = data.decode(errors="surrogateescape")
    fields: JsonObject = {}
    messages = None
    offset = opening.end() if (opening := _OBJECT_START.match(text)) else len(text)
    while key := _KEY.match(text, offset):
        if key[1] == "messages" and text.startswith("[", key.end()):
            messages, offset = _recover_messages(text, key.end() + 1) if with_messages else ([], len(text))
            continue
        value, offset = decode_at(text, key.end())
        if value is NO_VALUE or not _VALUE_END.match(text, offset):  # Truncated, or merged with the next record.
            break
        fields[key[1]] = value
    if messages is None and (array := _INDENTED_MESSAGES.search(text)):  # The damage is in a document's header.
        messages = _recover_messages(text, array.end())[0] if with_messages else []
    return fields, messages


def _recover_messages(text: str, offset: int) -> tuple[list[Any], int]:
    """Return the array entries from `offset` on, and the array's end. Parsing resumes after a corrupt entry."""
    messages: list[Any] = []
    while True:
        offset = comma.end() if (comma := _NEXT_ENTRY.match(text, offset)) else offset
        if text.startswith("]", offset):
            return messages, offset + 1
        message, offset = decode_at(text, offset)
        messages.append(message)
        if message is NO_VALUE and (offset := _find_next_message(text, offset)) == len(text):
            return messages, offset


def _find_next_message(text: str, offset: int) -> int:
    while start := _MESSAGE_START.search(text, offset):
        record, offset = decode_at(text, start.start())
        if is_message(record) and "timestamp" in record:
            return start.start()
    return len(text)


def is_message(record: Any) -> bool:
    """Return whether `record` has an ID and one of gemini-cli's message types."""
    if not isinstance(record, dict) or not isinstance(record.get("id"), str):
        return False
    return isinstance(record.get("type"), str) and record["type"] in MESSAGE_TYPES
