"""The policy of each attribute and claim that any format can state. A format adds those that only it can test."""

from functools import partial

from gemini_conformance.judge.checks import (
    authorship,
    calls,
    effects,
    history,
    identity,
    lineage,
    media,
    messages,
    positions,
    reasoning,
    results,
    truncation,
    usage,
)
from gemini_conformance.judge.checks.extension import NATIVE_FIELDS, UNKNOWN_DATA
from gemini_conformance.judge.checks.fields import DERIVED, NOT_RECORDED
from gemini_conformance.judge.fields import conversation, extension, policy, tools
from gemini_conformance.judge.fields.policy import allow_any, delegate_to, require_derived, require_equal
from gemini_conformance.model import entities, parts
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind
from gemini_conformance.model.session import DOCUMENT_FORMAT

_require_text = partial(require_equal, is_text=True)
_require_if_known = partial(require_equal, is_optional=True, unknown_value="unknown")
_require_if_recorded = partial(require_equal, is_optional=True)
_NEVER_RECORDED = policy.require_absent(NOT_RECORDED)
_COST = require_derived(
    usage.ABSENT_IS_NOT_ZERO,
    lambda claim: claim.value.get("source") == "converter_estimated",
    "Any, when its `source` is `converter_estimated`.",
)
_REPOSITORIES = {
    "repository_paths": require_derived(
        NOT_RECORDED, conversation.are_workspace_directories, "The project's directory, or another of the workspace."
    ),
    "repository_remotes repository_branches repository_heads": _NEVER_RECORDED,
}

POLICIES: dict[type, dict[str, policy.FieldPolicy]] = {}
POLICIES[entities.Entity] = {
    "key": allow_any("A derived ID says nothing. A message's is compared."),
    "timestamp": delegate_to(
        positions.OTHER_TIMES, "Or another time of the record's own lines, but never `lastUpdated`."
    ),
    "turn_id": require_derived(
        DERIVED, conversation.is_turn_id, "The ID of the turn's prompt, or a label that this prompt alone has too."
    ),
    "usage_key": delegate_to(usage.LINKED, "On any record, the inference of the same native message."),
    "copied_from": policy.require_absent(lineage.NO_COPIES),
    "is_truncated": delegate_to(truncation.ONLY_WHEN_PROVEN, "Or true where you shortened the record."),
    "source": delegate_to(positions.SOURCE, "Or a line that repeats it live."),
    "repeated_lines": require_equal(positions.SOURCE, "", extension.are_repeated_lines, "Or some of them."),
    "assembly": require_equal(
        history.LEGACY_IS_SNAPSHOT, "the assembly", extension.is_snapshot_assembly, "Or inside a snapshot."
    ),
    "supersedes_key": delegate_to(history.SUPERSEDES),
    "stated_native_id": require_equal(
        NATIVE_FIELDS, "", extension.is_native_id, "Or the native ID, where it is valid."
    ),
    "project_id": require_equal(identity.PROJECT_ID, "the project ID"),
    "scope": require_equal(
        lineage.SCOPE, "the scope", extension.is_subagent_scope, "Or `subagent` from the `kind` alone."
    ),
    "lineage.relation": require_equal(lineage.SCOPE, "the lineage's relation"),
    "lineage.basis": require_equal(lineage.SCOPE, "the lineage's basis"),
    "native_type": require_equal(NATIVE_FIELDS, "`ext.type`", extension.is_native_type, "Or `user` or `gemini`."),
    "model": require_equal(NATIVE_FIELDS, "`ext.model`", extension.is_requested_model, "Or the inference's."),
    "whitespace_varies": require_equal(NATIVE_FIELDS, "", extension.is_whitespace_flag),
    "message_id": require_equal(NATIVE_FIELDS, "", extension.is_message_id, "On any record of that message."),
    "is_call_id_derived": require_equal(NATIVE_FIELDS, "", lambda claim: claim.value == claim.call.is_call_id_derived),
    "native_status": require_equal(NATIVE_FIELDS, "`ext.status`", extension.is_native_status, "Or the final one."),
    "call_key": require_equal(results.LINKED, "", tools.is_own_call_key),
    "is_masked": require_equal(truncation.ONLY_WHEN_PROVEN, "", extension.is_mask_flag),
    "is_structured is_partial": require_equal(NATIVE_FIELDS, "", extension.is_explicit_false),
    "rewind_to": require_equal(history.REWIND_TARGET, "`rewindTo`"),
    "thought_subject": policy.require_absent(reasoning.SUBJECT, "It belongs on a reasoning part."),
    "invalid_timestamp": require_equal(NATIVE_FIELDS, "`ext.timestamp`", extension.is_own_timestamp, "Or its `ts`."),
    "native_counts native_tokens": require_derived(
        usage.NATIVE_COUNTS, extension.are_native_counts, "The message's `tokens`."
    ),
    "description": _require_text(
        NATIVE_FIELDS, "`ext.description`", extension.is_call_description, "Also where it repeats an argument."
    ),
}
POLICIES[entities.Header] = {
    "agent_name": require_equal(
        identity.AGENT_NAME,
        "the agent name",
        lambda claim: claim.value == "com.google.gemini-cli",
        "Or `com.google.gemini-cli`.",
    ),
    "agent_version end_time": _NEVER_RECORDED,
    "session_id": require_equal(identity.SESSION_ID, "the ID"),
    "namespace": policy.require_absent(identity.SESSION_ID),
    "producer_name producer_version input_digest": allow_any("It describes the converter and its input."),
    "source_format": require_equal(
        identity.SOURCE_FORMAT,
        "the source format",
        lambda claim: claim.value == DOCUMENT_FORMAT,
        "Or `gemini-cli-chat-recording`.",
    ),
    "user": require_derived(
        NOT_RECORDED,
        lambda claim: claim.value.get("source") in ("configured", "git", "os"),  # ASR-019
        "Any, when its `source` is `configured`, `git` or `os`.",
    ),
    "record_timestamp": require_equal(
        positions.OTHER_TIMES, "", extension.is_recorded_time, "Any time that a record has."
    ),
    "timestamp": delegate_to(positions.RECORDED_TIMES),
    "title": delegate_to(identity.TITLE),
    "cwd": _require_text(
        identity.CWD,
        "the working directory",
        conversation.is_project_directory,
        "Or any path whose SHA-256 is the `projectHash`.",
    ),
    **_REPOSITORIES,
    "parent_session_id parent_kind": delegate_to(lineage.PARENT),
    "parent_call_id": _require_if_recorded(
        lineage.PARENT, "the parent's call", conversation.is_launch_call_id, "Or the parent's call with this `agentId`."
    ),
    "subagent_role": _require_if_recorded(
        lineage.PARENT, "the role", conversation.is_subagent_name, "Or that call's `agent_name`, or else its name."
    ),
    "fork_key last_copied_key": policy.require_absent(lineage.NO_COPIES),
    "declared_losses": allow_any("It declares, and says nothing that could be untrue. A needless name is a warning."),
}
POLICIES[entities.SessionUpdate] = {
    "title": delegate_to(identity.TITLE, "Or an earlier one, before the last."),
    "end_time settings tools": _NEVER_RECORDED,
    **_REPOSITORIES,
    "totals": delegate_to(usage.TOTALS, "The sum of the token usage. With `includesSubagents`, of theirs too."),
    "cost": _COST,
    "declared_losses": allow_any("As on the header."),
}
POLICIES[entities.Message] = {
    "key": delegate_to(messages.NATIVE_ID),
    "timestamp": delegate_to(positions.RECORDED_TIMES),
    "role": delegate_to(authorship.ROLE),
    "parts": delegate_to(messages.TEXT_EXACT),
    "display_parts": delegate_to(messages.DISPLAY_CONTENT),
    "author origin": delegate_to(authorship.AUTHORSHIP, "Or `human` and `prompt` on an ordinary prompt."),
    "phase": require_derived(
        DERIVED, conversation.is_reply_phase, "`commentary` on a reply if the model went on, or else `final`."
    ),
    "status": require_derived(DERIVED, conversation.is_message_status, "`complete`, or `error` on an error notice."),
    "person": _NEVER_RECORDED,
    "sender_session_id": require_derived(
        NOT_RECORDED, conversation.is_parent_session, "The parent session, on a subagent's task."
    ),
}
POLICIES[entities.ToolCall] = {
    "call_id": delegate_to(calls.NATIVE_ID, "A derived one is free."),
    "name": require_equal(calls.REQUEST, "the name"),
    "kind": require_equal(
        calls.KIND, "the kind", tools.is_tool_kind, "On other tools `other`, or the kind that fits a built-in one."
    ),
    "input": delegate_to(calls.REQUEST),
    "requested_by": require_equal(
        NOT_RECORDED,
        "the requester",
        lambda claim: claim.value in (("user", "harness") if claim.expected_value else ("model",)),
        "`model`, or `user` or `harness` for a call that the CLI made itself.",
        is_optional=True,
    ),
    "parent_call_id": _NEVER_RECORDED,
    "locations": require_derived(DERIVED, tools.are_call_locations, "Paths of the input, with its first line."),
    "subagent_session_id": delegate_to(lineage.CHILD),
    "subagent_role": require_derived(
        lineage.CHILD, conversation.is_subagent_name, "The `agent_name`, or else the tool's name."
    ),
    "subagent_task": require_derived(lineage.CHILD, conversation.is_subagent_task, "The task, from the input."),
}
POLICIES[entities.ToolResult] = {
    "timestamp": delegate_to(positions.RECORDED_TIMES, "Or the time of its message or its response."),
    "call_id call_key": delegate_to(results.LINKED),
    "status": delegate_to(results.STATUS),
    "parts": delegate_to(results.OUTPUT),
    "input": require_derived(calls.REQUEST, tools.is_call_input, "The call's input."),
    "error_message": delegate_to(results.ERROR, "Or, if it did not succeed, text of its output or display."),
    "error_code": require_derived(results.ERROR, tools.is_error_code, "What the response states, unless it succeeded."),
    "command": require_derived(calls.REQUEST, tools.is_shell_command, "The input's `command`."),
    "cwd": require_derived(
        DERIVED, tools.is_working_directory, "The input's `dir_path`, or else the project's directory."
    ),
    "exit_code": require_derived(
        results.STATUS, tools.is_exit_code, "What the last `Exit Code:` line of a shell call states."
    ),
    "signal": require_derived(DERIVED, tools.is_signal, "What follows `Signal:`."),
    "stdout combined_output": require_derived(
        DERIVED, tools.is_standard_output, "A shell call's content or display, or what the command printed in it."
    ),
    "stderr": require_derived(DERIVED, tools.is_standard_error, "What follows `Stderr:` or `Error:`."),
    "duration approval_key": _NEVER_RECORDED,
    "subagent_session_id": delegate_to(lineage.CHILD),
}
POLICIES[entities.FileChange] = {
    "path": _require_text(effects.FILE_CHANGE, "the path", tools.is_changed_path, "Or as the call spells it."),
    "operation": _require_if_known(
        effects.FILE_CHANGE, "the operation", tools.is_change_operation, "Or as the output states it."
    ),
    "status": _require_if_known(
        effects.FILE_CHANGE, "the status", lambda claim: claim.expected.status == "unknown", "Any, if it is not known."
    ),
    "call_id call_key": delegate_to(effects.FILE_CHANGE),
    "old_path actor": policy.require_absent(effects.FILE_CHANGE),
    "patch": _require_text(effects.FILE_CONTENT, "the patch"),
    "text_before": _require_text(
        effects.FILE_CONTENT, "the text before", tools.is_recorded_text, "Or as displayed, or empty for a new file."
    ),
    "text_after": _require_text(
        effects.FILE_CONTENT,
        "the text after",
        tools.is_recorded_text,
        "Or as displayed, or else the input's `content`.",
    ),
    "hash_before hash_type_before hash_after hash_type_after": require_derived(
        effects.FILE_CONTENT, tools.is_text_hash, "The hash of the recorded text."
    ),
    "edits": require_derived(effects.FILE_CONTENT, tools.are_requested_edits, "The input's two strings."),
}
POLICIES[entities.VcsAction] = {
    "status": _require_if_known(effects.COMMIT, "the status"),
    "evidence": require_equal(effects.COMMIT, "the evidence"),
    "call_id call_key": delegate_to(effects.COMMIT),
    "actor": policy.require_absent(effects.COMMIT),
}
POLICIES[entities.Usage] = {
    "provider": require_derived(
        DERIVED, lambda claim: claim.value.lower() in ("google", "gemini", "gcp.gemini"), "`google`."
    ),
    "served_model": policy.require_absent(usage.NO_SERVED_MODEL),
    "requested_model": delegate_to(usage.REQUESTED_MODEL),
    "input_tokens": delegate_to(usage.INPUT),
    "output_tokens": delegate_to(usage.OUTPUT),
    "cache_read_tokens reasoning_tokens": delegate_to(usage.COMPONENTS),
    "cache_write_tokens": policy.require_absent(usage.ABSENT_IS_NOT_ZERO),
    "cost": _COST,
    "settings stop_reason duration error": _NEVER_RECORDED,
    "native_counts native_tokens": delegate_to(usage.NATIVE_COUNTS, "Under either name."),
}
POLICIES[entities.Gap] = {
    "reason": delegate_to(
        positions.GAP_MARKED, "Or `unknown`. At an unknown record, any. At a rewrite, any but `unparseable`."
    ),
    "count": delegate_to(
        positions.GAP_MARKED, "The corrupt lines or the records in them; at a rewrite, the messages removed."
    ),
    "detail": allow_any("It is the converter's own wording."),
}
POLICIES[entities.Revision] = {
    "entity_key value": delegate_to(history.REVISION_KEPT, "The value's fields are judged as a record's.")
}
POLICIES[Rewind] = {"target_id removed_ids": delegate_to(history.REWIND_TARGET)}
POLICIES[Prune] = {"removed_ids": delegate_to(history.PRUNE_SHOWN, "In any order.")}
POLICIES[Reorder] = {"ordered_ids": delegate_to(history.ORDER_SHOWN)}
POLICIES[Insertion] = {
    "message_ids after_id": delegate_to(history.SURVIVORS, "In one record or in several, with or without an `index`."),
    "is_reordering": require_equal(history.SURVIVORS, "", extension.is_explicit_false),
}
POLICIES[DuplicateMessage] = {
    "original_ids": delegate_to(history.RESTATEMENT, "Or equal messages that were removed with them.")
}
POLICIES[entities.NativeRecord] = {"native": delegate_to(UNKNOWN_DATA)}
POLICIES[parts.Part] = {
    "author origin": delegate_to(authorship.AUTHORSHIP),
    "subject": policy.require_absent(reasoning.SUBJECT, "But on a reasoning part."),
    "timestamp": policy.require_absent(reasoning.THOUGHT_TIME, "But on a reasoning part."),
}
POLICIES[parts.TextPart] = {"text": delegate_to(messages.TEXT_EXACT, "Split in any way.")}
POLICIES[parts.MediaPart] = {
    "mime_type data uri": delegate_to(media.MEDIA_KEPT),
    "name": require_equal(media.MEDIA_KEPT, "", conversation.is_link_name, "Or the URI, or its last segment."),
    "title": require_derived(media.MEDIA_KEPT, conversation.is_link_name, "As `name`."),
    "description size": _NEVER_RECORDED,
}
POLICIES[parts.Thought] = {
    "description": delegate_to(reasoning.THOUGHT_KEPT),
    "visibility": require_equal(
        reasoning.THOUGHT_KEPT,
        "",
        conversation.is_visibility_of_empty_thought,
        "Or `omitted` on an empty part, or `encrypted` if the reply is recorded as parts, which alone have signatures.",
    ),
    "subject": delegate_to(reasoning.SUBJECT),
    "timestamp": delegate_to(reasoning.THOUGHT_TIME),
}
