"""The format-neutral name of every field of ASR 0.1 and of the extension.

A name is an attribute if the entity's class has it, and otherwise a claim. A path covers everything inside its field,
and `ext.` stands for the extension's key in `_meta`. A field that neither schema defines has no name, and is ignored.
"""

import re
from functools import cache

from msgspec import structs

from gemini_conformance.formats.asr import vocabulary
from gemini_conformance.model import entities, history, parts
from gemini_conformance.model.entities import Entity
from gemini_conformance.util.jsonio import NO_VALUE

ANY_RECORD, ANY_PART = "any record", "any part"
EXTENSION_POINTER = f"/_meta/{vocabulary.EXTENSION}"
REVISION_VALUE_POINTER = f"{EXTENSION_POINTER}/value"

_REPOSITORY_NAMES = {"path": "paths", "remote": "remotes", "branch": "branches", "head": "heads"}
_REPOSITORIES = {f"repos[].{key}": f"repository_{name}" for key, name in _REPOSITORY_NAMES.items()}
_THOUGHT_FIELDS = {"ext.subject": "subject", "ext.timestamp": "timestamp"}
_NATIVE_COUNTS = {"ext.usage": "native_counts", "ext.tokens": "native_tokens"}


def _derive_names(paths: str, prefix: str = "") -> dict[str, str]:
    """Name each of the space-separated `paths` in snake case. `prefix` is part of the path, but not of the name."""
    return {prefix + path: re.sub(r"\.|(?=[A-Z])", "_", path).lower() for path in paths.split()}


FIELD_NAMES: dict[str, dict[str, str]] = {
    ANY_RECORD: {
        "type": "record_type",
        "id": "key",
        "ts": "timestamp",
        "turnId": "turn_id",
        "inferenceId": "usage_key",
        "copiedFrom": "copied_from",
        "truncated": "is_truncated",
        "ext.source": "source",
        "ext.again": "repeated_lines",
        "ext.assembly": "assembly",
        "ext.supersedes": "supersedes_key",
        "ext.id": "stated_native_id",
        **_derive_names("projectId scope", prefix="ext."),
        "ext.lineage.relation": "lineage.relation",
        "ext.lineage.basis": "lineage.basis",
        "ext.segments": "segments",
        "ext.type": "native_type",
        "ext.model": "model",
        "ext.displayContent": "display_parts",
        "ext.whitespaceVaries": "whitespace_varies",
        "ext.message": "message_id",
        "ext.derivedCallId": "is_call_id_derived",
        "ext.status": "native_status",
        "ext.call": "call_key",
        **{f"ext.{flag}": f"is_{flag}" for flag in ("masked", "structured", "partial")},
        **_derive_names("functionParts rewindTo", prefix="ext."),
        "ext.subject": "thought_subject",
        "ext.timestamp": "invalid_timestamp",
        **_NATIVE_COUNTS,
        **_derive_names("description display", prefix="ext."),
        "ext.also": "other_values",
        "ext.native": "native",
    },
    "session": {
        **_derive_names("formatVersion agent.name agent.version"),
        "endedAt": "end_time",
        **_derive_names("sessionId namespace producer.name producer.version producer.method"),
        "derivedFrom": "input_digest",
        "producer.source": "source_format",
        "user": "user",
        "ts": "record_timestamp",
        "startedAt": "timestamp",
        **_derive_names("title cwd"),
        **_REPOSITORIES,
        "parent.session": "parent_session_id",
        **_derive_names("parent.kind parent.callId"),
        "parent.role": "subagent_role",
        "parent.record": "fork_key",
        "parent.copiedThrough": "last_copied_key",
        "missing": "declared_losses",
        "extensions": "extensions",
    },
    "session_info": {
        "title": "title",
        "endedAt": "end_time",
        "agentSettings": "settings",
        "tools": "tools",
        **_REPOSITORIES,
        "usage": "totals",
        "cost": "cost",
        "missing": "declared_losses",
    },
    "message": {
        "id": "key",
        "ts": "timestamp",
        "role": "role",
        "content": "parts",
        **_derive_names("author origin phase status person"),
        "from": "sender_session_id",
    },
    "tool_call": {
        **_derive_names("callId name kind input"),
        "inputText": "input",
        **_derive_names("requestedBy parentCallId locations"),
        "subagent.session": "subagent_session_id",
        "subagent.role": "subagent_role",
        "subagent.description": "subagent_task",
    },
    "tool_result": {
        "ts": "timestamp",
        **_derive_names("callId status"),
        "content": "parts",
        "input": "input",
        "inputText": "input",
        **_derive_names("error.message error.code"),
        **_derive_names("command cwd exitCode signal stdout", prefix="exec."),
        "exec.output": "combined_output",
        "exec.stderr": "stderr",
        "durationMs": "duration",
        "approvalId": "approval_key",
        "subagent.session": "subagent_session_id",
    },
    "approval": {name: f"approval_{name}" for name in ("decision", "by", "scope", "subject", "person")}
    | {"callId": "approval_call_id"},
    "file_change": {
        "path": "path",
        "op": "operation",
        **_derive_names("status callId oldPath actor patch"),
        "before.text": "text_before",
        "after.text": "text_after",
        "before.objectId": "hash_before",
        "before.objectIdType": "hash_type_before",
        "after.objectId": "hash_after",
        "after.objectIdType": "hash_type_after",
        **_derive_names("edits baseCommit"),
    },
    "vcs": {
        **_derive_names("action status evidence callId actor subject branch remote"),
        "repo": "repository",
        **_derive_names("commit commitPrefix headAfter headBefore parents parentCount rewrites"),
        "pr": "pull_request",
    },
    "inference": {
        "model.provider": "provider",
        "model.id": "served_model",
        "model.requested": "requested_model",
        **_derive_names("inputTokens outputTokens cacheReadTokens reasoningTokens cacheWriteTokens", prefix="usage."),
        **_derive_names("cost settings stopReason"),
        "durationMs": "duration",
        "error": "error",
        **_NATIVE_COUNTS,
    },
    "gap": {"reason": "reason", "count": "count", "detail": "detail"},
    vocabulary.REVISION: {"ext.of": "entity_key", "ext.value": "value"},
    vocabulary.REWIND: {"ext.target": "target_id", "ext.removed": "removed_ids"},
    vocabulary.PRUNE: {"ext.removed": "removed_ids"},
    vocabulary.ORDER: {"ext.order": "ordered_ids"},
    vocabulary.MEMBERS: {"ext.ids": "message_ids", "ext.after": "after_id", "ext.reorders": "is_reordering"},
    vocabulary.RESTATED: {"ext.repeats": "original_ids"},
    vocabulary.NATIVE: {"ext.native": "native"},
    ANY_PART: {"type": "part_type", **_derive_names("author origin"), "ext.native": "native", **_THOUGHT_FIELDS},
    "text part": {"text": "text"},
    **dict.fromkeys(("image part", "audio part"), _derive_names("mimeType data")),
    "resource part": {"resource.uri": "resource_uri", "resource.mimeType": "mime_type"}
    | dict.fromkeys(("resource.text", "resource.blob"), "data"),
    "resource_link part": _derive_names("uri mimeType name title description size"),
    "reasoning part": {"text": "description", "summary": "description", "visibility": "visibility", **_THOUGHT_FIELDS},
}
"""By container, which is a record type or a part type such as "text part", the name of each field path."""

MODEL_CLASSES: dict[str, type[Entity | parts.Part]] = {
    "session": entities.Header,
    "session_info": entities.SessionUpdate,
    "message": entities.Message,
    "tool_call": entities.ToolCall,
    "tool_result": entities.ToolResult,
    "file_change": entities.FileChange,
    "vcs": entities.VcsAction,
    "inference": entities.Usage,
    "gap": entities.Gap,
    vocabulary.REVISION: entities.Revision,
    vocabulary.REWIND: history.Rewind,
    vocabulary.PRUNE: history.Prune,
    vocabulary.ORDER: history.Reorder,
    vocabulary.MEMBERS: history.Insertion,
    vocabulary.RESTATED: history.DuplicateMessage,
    vocabulary.NATIVE: entities.NativeRecord,
    f"{vocabulary.NATIVE} part": parts.NativePart,
    "text part": parts.TextPart,
    "reasoning part": parts.Thought,
    **{f"{name} part": parts.MediaPart for name in ("image", "audio", "resource", "resource_link")},
}
_CONTAINERS = {model_class: container for container, model_class in MODEL_CLASSES.items()}
_DERIVED_FIELDS = {"text": "parts", "native_id": "key", "commit_id": "commit_prefix", "includes_subagents": "totals"}
_DERIVED_FIELDS |= dict.fromkeys(entities.TOKEN_COUNT_FIELDS, "totals")
"""For each attribute that is computed from another field, that field."""


def get_model_class(container: str) -> type[Entity | parts.Part]:
    return MODEL_CLASSES.get(container, parts.UnknownPart if container.endswith(" part") else entities.UnknownEntity)


def get_field_names(container: str) -> dict[str, str]:
    """Return the name of each field path of `container`, including the fields that every record or part has."""
    return FIELD_NAMES[ANY_PART if container.endswith(" part") else ANY_RECORD] | FIELD_NAMES.get(container, {})


@cache
def _get_field_paths(model_class: type) -> dict[str, str]:
    """Return the path of each name. The first of two paths with one name is the usual one."""
    container = _CONTAINERS.get(model_class, ANY_PART if issubclass(model_class, parts.Part) else ANY_RECORD)
    paths = {name: path for path, name in reversed(get_field_names(container).items())}
    return {name: paths[field] for name, field in _DERIVED_FIELDS.items() if field in paths} | paths


def get_field_name(model_class: type, field: str) -> str:
    """Return the ASR path of the attribute or claim `field`, as in `exec.exitCode`."""
    return _get_field_paths(model_class).get(field, field)


def get_json_pointer(entity: Entity, field: str | None) -> str:
    """Return the pointer to the attribute or claim `field` in the entity's line or, if it is absent, to the entity."""
    prefix, claims = entity.location.json_pointer if entity.location else "", entity.claims
    path = _get_field_paths(type(entity)).get(field or "")
    if path == "input" and "input_text" in claims:
        path = "inputText"
    elif path == "commitPrefix" and getattr(entity, "commit", None):
        path = "commit"
    elif path == "ext.usage" and claims.get("native_tokens", NO_VALUE) is getattr(entity, "native_counts", None):
        path = "ext.tokens"
    if path is None or not _has_value(entity, get_field_names(_CONTAINERS.get(type(entity), ANY_RECORD))[path]):
        return prefix
    keys = path.partition("[]")[0].split(".")
    if ".".join(keys[: 2 if keys[0] == "ext" else 1]) in claims.get("outer_paths", ()):
        prefix = ""
    return "/".join([prefix + EXTENSION_POINTER, *keys[1:]] if keys[0] == "ext" else [prefix, *keys])


def _has_value(entity: Entity, name: str) -> bool:
    attribute, _, key = name.partition(".")
    default = _get_defaults(type(entity)).get(attribute)
    value = entity.claims.get(attribute, getattr(entity, attribute, default))
    is_present = value is not default or attribute in entity.claims or name == "record_type"
    return is_present and (not key or key in (value or ()))


@cache
def _get_defaults(model_class: type[Entity]) -> dict[str, object]:
    return {field.name: field.default for field in structs.fields(model_class)}
