"""Serialize one ATIF step. Frequent fields are tested inline, which is faster than a helper."""

from collections.abc import Sequence
from typing import Any, Final

from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif.extension import build_common_fields
from gemini_conformance.formats.atif.step_groups import ActionGroup, StepGroup
from gemini_conformance.formats.atif.totals import compute_token_counts
from gemini_conformance.model.entities import FileChange, Message, ToolCall, ToolResult, Usage
from gemini_conformance.model.parts import MediaPart, Part, TextPart, Thought, UnknownPart
from gemini_conformance.util.jsonio import JsonObject

_SUBSET_COUNTS: Final = (
    ("cache_read_tokens", "cacheReadTokens"),
    ("cache_write_tokens", "cacheWriteTokens"),
    ("reasoning_tokens", "reasoningTokens"),
)
_OPERATIONS: Final[dict[str | None, str]] = {"add": "create", "modify": "edit"}
_CANONICAL_INPUTS: Final[dict[str | None, tuple[str, str, str]]] = {
    "execute": ("shell_command", "command", "command"),
    "read": ("file_read", "path", "file_path"),
}
"""By a call's kind: the canonical variant, its required field, and the argument that supplies it."""


def omit_none(**fields: Any) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def serialize_step(group: StepGroup) -> JsonObject:
    message, usage = group.message, group.usage
    step: JsonObject = {"step_id": group.step_id, "source": group.source}
    extension: JsonObject = (
        {"placeholder": True} if message is None else _add_message_fields(message, group.time_field, step)
    )
    model = None if message is None else message.model
    if usage is not None:
        if model is not None:
            extension["model"] = model
        model = usage.requested_model
    if model is not None:
        step["model"] = {"name": model}
    if group.compaction is not None:
        step["compaction"] = group.compaction
    content = step["content"] = [] if message is None else _serialize_parts(message.parts)
    if group.actions:
        step["actions"] = [_serialize_action(action) for action in group.actions]
        content += [{"type": "action", "action_id": action.action_id} for action in group.actions]
    if usage is not None:
        step["metrics"] = _serialize_metrics(usage)
    step["extensions"] = {EXTENSION: extension}
    return step


def _add_message_fields(message: Message, time_field: str | None, step: JsonObject) -> JsonObject:
    """Add the standard fields of `message` to `step`, and return its extension fields."""
    extension = build_common_fields(message)
    if not message.native_id:
        extension["id"] = ""
    else:
        step["event_ids"] = [message.native_id]
        if message.key == message.native_id:
            del extension["recordId"]
    if step["source"] == "system":
        extension["role"] = message.role
    if time_field is not None:
        step[time_field] = message.timestamp
    elif message.timestamp is not None:
        extension["ts"] = message.timestamp
    if message.is_truncated:
        step["modified_fields"] = {"content": {"truncation": {}}}
    if message.author is not None:
        extension["author"] = message.author
    if message.origin is not None:
        extension["origin"] = message.origin
    if message.native_type is not None:
        extension["type"] = message.native_type
    if message.display_parts is not None:
        extension["displayContent"] = _serialize_parts(message.display_parts)
    return extension


def _serialize_action(group: ActionGroup) -> JsonObject:
    call, result = group.call, group.result
    if call is None:
        action: JsonObject = {"action_id": group.action_id, "type": "system", "name": "tool_result"}
        extension: JsonObject = {}
    else:
        action = {"action_id": group.action_id, "type": "tool"}
        extension = _add_call_fields(call, action)
        if group.has_start_time:
            action["start_time"] = call.timestamp
        elif call.timestamp is not None:
            extension["ts"] = call.timestamp
    if result is not None:
        extension["result"] = _add_result_fields(result, action)
        if group.has_end_time:
            action["end_time"] = result.timestamp
        elif result.timestamp is not None:
            extension["result"]["ts"] = result.timestamp
    if group.file_change is not None:
        extension["fileChange"] = _add_file_change_fields(group.file_change, action)
    action["extensions"] = {EXTENSION: extension}
    return action


def _add_call_fields(call: ToolCall, action: JsonObject) -> JsonObject:
    """Add the standard fields of `call` to `action`, and return its extension fields."""
    extension = build_common_fields(call, includes_truncation=True)
    if action["action_id"] != call.call_id:
        extension["callId"] = call.call_id
    action["name"] = call.name or "unknown"
    if not call.name:
        extension["name"] = call.name
    if isinstance(call.input, dict):
        action["arguments"] = call.input
        if canonical_input := _CANONICAL_INPUTS.get(call.kind):
            variant, field, argument = canonical_input
            if isinstance(value := call.input.get(argument), str):
                action["canonical"] = {"type": variant, variant: {field: value}}
    elif call.input is not None:
        extension["input"] = call.input
    if call.subagent_session_id is not None:
        action["canonical"] = {"type": "subagent", "subagent": {"trajectory_id": call.subagent_session_id}}
    return extension | omit_none(
        message=call.message_id,
        kind=call.kind,
        requestedBy=call.requested_by,
        derivedCallId=call.is_call_id_derived or None,
        functionParts=call.function_parts,
        status=call.native_status,
        description=call.description,
        display=call.display,
    )


def _add_result_fields(result: ToolResult, action: JsonObject) -> JsonObject:
    """Add the standard fields of `result` to `action`, and return its extension fields."""
    if result.parts or not result.omits_content:
        action["output"] = _serialize_parts(result.parts)
    is_error = result.status not in ("completed", "unknown")
    if result.status != "unknown":
        action["errored"] = is_error
    if is_error:
        code = None if result.status == "failed" else result.status
        if error := omit_none(code=code, message=result.error_message):
            action["error"] = error
    if result.is_truncated:
        action["modified_fields"] = {"output": {"truncation": {}}}
    return build_common_fields(result) | omit_none(
        callId=result.call_id,
        call=result.call_key,
        status=result.native_status,
        error=None if is_error else result.error_message,  # The standard `error` implies a failure.
        masked=result.is_masked or None,
        structured=result.is_structured or None,
        functionParts=result.function_parts,
        display=result.display,
        subagent=result.subagent_session_id,
    )


def _add_file_change_fields(change: FileChange, action: JsonObject) -> JsonObject:
    """Add the standard fields of `change` to `action`, and return its extension fields."""
    operation = _OPERATIONS.get(change.operation)
    file_write = omit_none(path=change.path, operation=operation, diff=change.patch)
    action["canonical"] = {"type": "file_write", "file_write": file_write}
    return build_common_fields(change, includes_truncation=True) | omit_none(
        ts=change.timestamp,
        callId=change.call_id,
        call=change.call_key,
        status=change.status,
        op=None if operation else change.operation,
        before=change.text_before,
        after=change.text_after,
    )


def _serialize_metrics(usage: Usage) -> JsonObject:
    metrics = compute_token_counts(usage)
    extension = build_common_fields(usage, includes_truncation=True)
    for name, extension_name in _SUBSET_COUNTS:
        if name not in metrics and (count := getattr(usage, name)) is not None:
            extension[extension_name] = count
    if usage.timestamp is not None:
        extension["ts"] = usage.timestamp
    if usage.native_counts is not None:
        extension["usage"] = usage.native_counts
    metrics["extensions"] = {EXTENSION: extension}
    return metrics


def _serialize_parts(parts: Sequence[Part]) -> list[JsonObject]:
    content = []
    for part in parts:
        extension: JsonObject = {}
        native = part.native
        if type(part) is TextPart:
            fields: JsonObject = {"type": "text", "text": part.text}
        elif type(part) is Thought:
            reasoning: JsonObject = {} if part.description is None else {"text": part.description}
            reasoning["summarized"] = True
            fields = {"type": "reasoning", "reasoning": reasoning}
            if part.subject is not None:
                extension["subject"] = part.subject
            if part.timestamp is not None:
                extension["timestamp"] = part.timestamp
        elif type(part) is MediaPart:
            if part.is_wrapped:  # The preceding part contains it.
                continue
            fields = _serialize_media(part, extension)
        else:
            extension["kind"] = part.kind if type(part) is UnknownPart else "native"
            fields = {"type": "data", "data": {}}
            if isinstance(native, dict):
                fields["data"], native = native, None
        if part.author is not None or part.origin is not None:
            extension |= omit_none(author=part.author, origin=part.origin)
        if native is not None:
            extension["native"] = native
        if extension:
            fields["extensions"] = {EXTENSION: extension}
        content.append(fields)
    return content


def _serialize_media(part: MediaPart, extension: JsonObject) -> JsonObject:
    extension["kind"] = part.kind
    media_type = part.mime_type or "application/octet-stream"
    if not part.mime_type:
        extension["mimeType"] = part.mime_type
    uri = part.uri if part.data is None else f"data:{media_type};base64,{part.data}"
    digest = part.uri if part.data is not None and (part.uri or "").startswith("urn:sha256:") else None
    if not uri or part.uri not in (None, uri, digest):
        extension["uri"] = part.uri
    source = omit_none(media_type=media_type, uri=uri or "about:blank", digest=digest, filename=part.name)
    part_type = media_type.partition("/")[0] if media_type.startswith(("image/", "audio/", "video/")) else "document"
    return {"type": part_type, "source": source}
