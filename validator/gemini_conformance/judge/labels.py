"""Describe entities in findings."""

import re
from collections.abc import Mapping

from msgspec import Struct

from gemini_conformance.findings import quote_value
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model import entities
from gemini_conformance.redaction.session_secrets import redact_quoted

# The documented names that differ from the class names.
_RECORD_NAMES = {"Reorder": "order", "Insertion": "members", "DuplicateMessage": "restated", "NativeRecord": "native"}
_VALUE_OR_FIELD_NAME = re.compile(r'"(?:\\.|[^"\\…])*["…]|`([^`]+)`')


class Label(Struct, frozen=True, gc=False):
    """A lower-case phrase for an entity. It is formatted lazily, because most labels are never shown."""

    template: str
    values: tuple[object, ...] = ()
    max_length: int = 44

    def __str__(self) -> str:
        return self.template.format(*(quote_value(value, self.max_length) for value in self.values))


def format_label(entity: entities.Entity, index: SessionIndex | None = None) -> Label:
    """With `index`, a usage is described by its message, and a result is not described by a derived call ID."""
    call = index.get_call(entity) if index else None
    match entity:
        case entities.Header() | entities.SessionUpdate():
            return Label("the session")
        case entities.Message():
            noun = {"user": "prompt", "assistant": "reply"}.get(entity.role, "message")
            return Label(f"{'harness message' if entity.is_harness else noun} {{}}", (entity.native_id,))
        case entities.ToolCall() if entity.is_call_id_derived and entity.message_id is not None:
            return Label("the {} call of message {}", (entity.name, entity.message_id))
        case entities.ToolCall():
            return Label("call {}", (entity.call_id,), 60)
        case entities.ToolResult() if entity.call_id is not None and not (call and call.is_call_id_derived):
            return Label("the result of call {}", (entity.call_id,), 60)
        case entities.ToolResult():
            return Label("the result {}", (redact_quoted(entity.text)[:40],), 40)
        case entities.Usage():
            return Label("the token usage of {}", ((index and index.get_message_id(entity)) or entity.key,))
        case entities.FileChange():
            return Label("the change to {}", (entity.path,), 80)
        case entities.VcsAction(commit_id=commit_id):
            return Label("the commit {}", (commit_id,), 80) if commit_id else Label("the action {}", (entity.action,))
        case entities.UnknownEntity():
            return Label("the {} record", (entity.kind,))
    class_name = type(entity).__name__
    return Label(f"the {_RECORD_NAMES.get(class_name, class_name.lower())} record")


def get_line(actual: entities.Entity | None) -> int:
    """Return the line of a candidate's entity in its output file."""
    return actual.location.line if actual and actual.location else 0


def format_call_link(entity: entities.ToolResult | entities.Effect) -> str:
    return " and ".join(quote_value(link) for link in (entity.call_id, entity.call_key) if link is not None)


def rename_fields(text: str, field_names: Mapping[str, str]) -> str:
    """Replace each name in backticks that is a key of `field_names`, except inside a quoted value."""
    if not field_names:
        return text
    return _VALUE_OR_FIELD_NAME.sub(lambda m: f"`{field_names[m[1]]}`" if m[1] in field_names else m[0], text)


def capitalize(text: str) -> str:
    """Unlike `str.capitalize`, this keeps the case of the other characters."""
    return text[:1].upper() + text[1:]
