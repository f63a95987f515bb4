"""The ATIF field of each attribute of the session model."""

from gemini_conformance.formats.asr import fields as asr_fields
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif.document import V1_NAMES
from gemini_conformance.formats.atif.records import COUNT_NAMES, get_origin
from gemini_conformance.model.entities import Entity, FileChange, Header, Message, ToolCall, ToolResult, Usage

_STANDARD_FIELDS: dict[type, dict[str, str]] = {
    Header: {
        "agent_name": "agent.name",
        "subagent_role": "agent.name",
        "title": "title",
        "cwd": "environments",
        "parent_session_id": "parent_trajectory_id",
        "parent_call_id": "parent_action_id",
        "is_truncated": "modified_fields",
    },
    Message: {
        **dict.fromkeys(("text", "parts"), "content"),
        **dict.fromkeys(("role", "author"), "source"),
        "key": "event_ids",
        "origin": "compaction",
        "timestamp": "start_time",
        "model": "model.name",
        "usage_key": "metrics",
        "is_truncated": "modified_fields",
    },
    Usage: {name: name for name in COUNT_NAMES},
    ToolCall: {
        "call_id": "action_id",
        "name": "name",
        "input": "arguments",
        "timestamp": "start_time",
        "subagent_session_id": "canonical.subagent",
        "is_truncated": "modified_fields",
    },
    ToolResult: {
        **dict.fromkeys(("text", "parts"), "output"),
        "call_id": "action_id",
        "status": "errored",
        "error_message": "error.message",
        "timestamp": "end_time",
        "is_truncated": "modified_fields",
    },
    FileChange: {
        "path": "canonical.file_write.path",
        "operation": "canonical.file_write.operation",
        "patch": "canonical.file_write.diff",
    },
}
"""By class and attribute, the path from the entity's object. Any other attribute is in the extension."""

_EXTENSION_FIELDS = ("call", "native", "also", "type", "status", "timestamp", "description")
V2_MESSAGE_NAMES = {
    **{asr_name: name for name, asr_name in COUNT_NAMES.items()},
    **{f"ext.{name}": f'extensions["{EXTENSION}"].{name}' for name in _EXTENSION_FIELDS},
    "missing": f'extensions["{EXTENSION}"].missing',
    "ext.model": "model.name",
    "truncated": "modified_fields",
    "truncated: true": "modified_fields",
    "callId": "action_id",
    "inferenceId": "metrics",
    "origin: compaction": "compaction",
}
"""By a name in the judge's messages, the v2 name."""
V1_MESSAGE_NAMES = {key: V1_NAMES.get(name, name) for key, name in V2_MESSAGE_NAMES.items()} | {
    "missing": f'extra["{EXTENSION}"].missing',
    "ext.model": "model_name",
    "callId": "source_call_id",
}


def get_field_name(model_class: type, field: str) -> str:
    return _STANDARD_FIELDS.get(model_class, {}).get(field) or asr_fields.get_field_name(model_class, field)


def get_json_pointer(entity: Entity, field: str | None) -> str:
    """Return the pointer to the attribute `field` in the entity's line or, if it is absent, to the entity."""
    if (origin := get_origin(entity)) is None or field is None:
        return entity.location.json_pointer if entity.location else ""
    node = origin.node
    asr_keys = asr_fields.get_field_name(type(entity), field).split(".")
    paths = [[*origin.extension_path, *asr_keys[1:]] if asr_keys[0] == "ext" else asr_keys]
    paths.append([*origin.extension_path, asr_keys[0]])
    if standard_path := _STANDARD_FIELDS.get(type(entity), {}).get(field):
        has_only_thoughts = field == "parts" and isinstance(node.value, dict) and "reasoning_content" in node.value
        paths.insert(0, ["reasoning"] if has_only_thoughts else standard_path.split("."))
    for path in paths:
        pointer = node.descend(path).location.json_pointer
        depth = pointer.count("/") - node.location.json_pointer.count("/")
        if depth == len(path) or (depth and path is paths[0] and standard_path):
            return pointer
    return node.location.json_pointer
