"""The policy of every field of ATIF v2.0. v1 is judged as its upgrade, and events as their consolidation."""

from collections.abc import Callable
from functools import cache
from typing import Any

from gemini_conformance.findings import Rule
from gemini_conformance.formats.atif import predicates, rules
from gemini_conformance.judge.checks import (
    authorship,
    calls,
    effects,
    extension,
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
from gemini_conformance.judge.checks.fields import DERIVED, NOT_RECORDED
from gemini_conformance.judge.fields import conversation, policy, tools
from gemini_conformance.judge.fields.policy import FieldPolicy, allow_any, delegate_to, require_absent

OTHER_FIELDS = "*"
"""Stands for each field of an object that is not named."""

_NESTED = FieldPolicy("compared", note="By the policies of its fields.", is_delegated=True)
_NEVER_RECORDED = require_absent(NOT_RECORDED)
_VALIDATED = delegate_to(rules.STRUCTURE)
_LABEL = allow_any("It is the converter's own label.")
_INTERPRETATION = allow_any("It interprets the call, whose name and arguments are compared.")
_EXTENSIONS = delegate_to(extension.NATIVE_FIELDS, "`com.google.gemini-cli` as in ASR. Other namespaces are free.")
_OTHER_EXTENSIONS = allow_any("The `com.google.gemini-cli` extension has no field here.")
_MODIFIED = delegate_to(truncation.ONLY_WHEN_PROVEN, "It marks masking, truncation and redaction.")
_AS_CONSOLIDATED = delegate_to(rules.STRUCTURE, "The result of consolidation is judged.")


def _derive(accepts: Callable[[Any], object], note: str, rule: Rule = DERIVED) -> FieldPolicy:
    return policy.require_derived(rule, accepts, note)


_SUMMARY_TIME = _derive(predicates.is_summary_time, "The time of one of its steps or actions, or the start time.")
_FROM_INPUT = _derive(predicates.is_from_input, "A value of the call's arguments.")
_COST_SOURCE = _derive(lambda claim: claim.value != "reported", "`estimated`.", usage.ABSENT_IS_NOT_ZERO)
_ESTIMATE = allow_any("It is the converter's estimate.")
_TOKEN_TOTALS = " ".join(f"total_{name}" for name in usage.COUNT_LABELS)

POLICIES: dict[str, dict[str, FieldPolicy]] = {
    "MetaRecord": {"type": delegate_to(rules.HEADER), "meta": _NESTED},
    "SessionRecord": {"type": _VALIDATED, "session_id": delegate_to(identity.SESSION_ID), "session": _NESTED},
    "TrajectoryRecord": {
        "type": _VALIDATED,
        "session_id trajectory_id": delegate_to(
            identity.SESSION_ID, "`session_id`, or `trajectory_id` if that is absent or shared with the parent."
        ),
        "trajectory": _NESTED,
    },
    "StepRecord": {"type session_id trajectory_id": _VALIDATED, "step": _NESTED},
    "EventRecord": {"type session_id trajectory_id": _VALIDATED, "event": _NESTED},
    "ExtensionRecord": {"type session_id trajectory_id": _VALIDATED, "extension": _NESTED},
    "ExtensionPayload": {"namespace data": _EXTENSIONS},
    "TrajectoryEvent": {"seq response_id extensions": _LABEL, OTHER_FIELDS: _AS_CONSOLIDATED},
    "DocumentMeta": {
        "schema_version document_type": delegate_to(rules.HEADER),
        "create_time": allow_any("It describes the conversion."),
        "manifest": _NESTED,
        "extensions": _EXTENSIONS,
    },
    "DocumentManifest": {"sessions trajectories": _derive(predicates.matches_body, "Fields of the body records.")},
    "Session": {
        "title": delegate_to(identity.TITLE),
        "principal": _NEVER_RECORDED,
        "start_time end_time": _SUMMARY_TIME,
        "final_metrics": _NESTED,
        "tags": _LABEL,
        "extensions": _EXTENSIONS,
    },
    "Trajectory": {
        "parent_trajectory_id parent_reason parent_action_id": delegate_to(
            lineage.PARENT, "Or a branch of the same session, for a rewind."
        ),
        "parent_event_id parent_step_id parent_steps_excluded": delegate_to(history.REWIND_TARGET, "Delta or not."),
        "ancestor_trajectory_ids": _derive(predicates.are_ancestors, "A list that ends with the parent."),
        "child_trajectory_ids": _derive(predicates.are_children, "Trajectories that have this parent."),
        "trajectory_depth": _derive(predicates.is_depth, "The number of ancestors."),
        "version tags notes": _LABEL,
        "title": delegate_to(identity.TITLE),
        "principal error": _NEVER_RECORDED,
        "status": _derive(
            lambda claim: claim.value in ("running", "completed", "failed", "cancelled"),
            "`running`, `completed`, `failed` or `cancelled`, as consolidation derives it.",
        ),
        "start_time end_time": _SUMMARY_TIME,
        "agent environments final_metrics": _NESTED,
        "step_count first_step_id": _VALIDATED,
        "modified_fields": _MODIFIED,
        "extensions": _EXTENSIONS,
    },
    "AgentMetadata": {
        "name": _derive(predicates.is_agent_name, "`gemini-cli`, or a subagent's own name.", identity.AGENT_NAME),
        "version": _derive(
            predicates.is_placeholder_version, "`unknown`, or any in v1, which requires one.", NOT_RECORDED
        ),
        "role": delegate_to(lineage.PARENT, "A subagent's name, or `subagent`. Any on another trajectory."),
        "identifier": _LABEL,
        "model": _NESTED,
        "system_instructions skills mcp_servers subagents tools": _NEVER_RECORDED,
        "modified_fields": _MODIFIED,
        "extensions": _OTHER_EXTENSIONS,
    },
    "ModelMetadata": {
        "name": _derive(
            predicates.is_recorded_model,
            "The message's model, or as a default any recorded one.",
            usage.REQUESTED_MODEL,
        ),
        "provider": _derive(lambda claim: claim.value.lower() in ("google", "gemini", "gcp.gemini"), "`google`."),
        "identifier": _LABEL,
        "extensions": _OTHER_EXTENSIONS,
        OTHER_FIELDS: _NEVER_RECORDED,
    },
    "EnvironmentDefinition": {
        "name identifier": _LABEL,
        "cwd": _derive(conversation.is_workspace_directory, "The project's directory.", identity.CWD),
        "os": _derive(predicates.is_in_context, "What the context message states.", NOT_RECORDED),
        "extensions": _OTHER_EXTENSIONS,
        OTHER_FIELDS: _NEVER_RECORDED,
    },
    "FinalMetrics": {
        _TOKEN_TOTALS: _derive(
            predicates.is_token_total, "The sum over the steps, counting copies only in a trajectory.", usage.TOTALS
        ),
        "total_cost_usd": _derive(predicates.is_cost_total, "The sum over the steps.", usage.TOTALS),
        "cost_source": _COST_SOURCE,
        "total_steps": _derive(predicates.is_step_total, "The number of steps.", usage.TOTALS),
        "total_llm_calls": _derive(predicates.is_llm_call_total, "The number that ATIF defines.", usage.TOTALS),
        "total_duration_ms": _derive(predicates.is_duration_total, "`end_time` minus `start_time`.", usage.TOTALS),
        "granular": allow_any("It subdivides the counts, which are compared."),
        "extensions": _OTHER_EXTENSIONS,
    },
    "Step": {
        "step_id": _VALIDATED,
        "event_ids": delegate_to(messages.NATIVE_ID, "With any others."),
        "original_trajectory_id original_trajectory_reason": delegate_to(lineage.NO_COPIES, "Only on a copy."),
        "source": delegate_to(authorship.ROLE, "`system` for text that the CLI wrote."),
        "agent_name": _LABEL,
        "start_time": delegate_to(positions.RECORDED_TIMES, "Or the time of the first thought."),
        "end_time": _derive(predicates.is_recorded_time, "A recorded time.", positions.OTHER_TIMES),
        "model compaction content actions metrics": _NESTED,
        "citations error": _NEVER_RECORDED,
        "stop_reason": _derive(
            predicates.is_stop_reason, "`tools` with actions, or `completed`, `cancelled` or `errored`.", NOT_RECORDED
        ),
        "modified_fields": _MODIFIED,
        "extensions": _EXTENSIONS,
    },
    "CompactionInfo": {
        "trigger compaction_trajectory_id": _LABEL,
        "boundary event_id_start event_id_end step_id_start step_id_end": delegate_to(history.PRUNE_SHOWN),
        "summary": delegate_to(messages.HARNESS_KEPT),
        "tokens_before tokens_after": _NEVER_RECORDED,
        "extensions": _OTHER_EXTENSIONS,
    },
    "ContentPart": {
        "type action_id": _VALIDATED,
        "text": delegate_to(messages.TEXT_EXACT, "Split in any way."),
        "data": delegate_to(results.OUTPUT, "A structured response, or a native part."),
        "reasoning source": _NESTED,
        "modified_fields": _MODIFIED,
        "extensions": _EXTENSIONS,
    },
    "ReasoningContent": {
        "text": delegate_to(reasoning.THOUGHT_KEPT),
        "summarized": _derive(lambda claim: claim.value, "`true`.", reasoning.THOUGHT_KEPT),
        "signature": require_absent(reasoning.NO_SIGNATURE),
    },
    "MediaSource": {
        "uri media_type": delegate_to(media.MEDIA_KEPT, "A file, a `data:` URL, or the recorded link."),
        "digest": _derive(predicates.is_media_digest, "The SHA-256 of the decoded bytes.", media.MEDIA_KEPT),
        "size_bytes filename duration_sec": allow_any("It describes the payload, which is compared."),
    },
    "StepMetrics": {
        "input_tokens": delegate_to(usage.INPUT, "With the tool tokens."),
        "output_tokens": delegate_to(usage.OUTPUT),
        "cache_read_tokens reasoning_tokens": delegate_to(usage.COMPONENTS),
        "cache_write_tokens": delegate_to(usage.ABSENT_IS_NOT_ZERO),
        "cost_usd": _ESTIMATE,
        "cost_source": _COST_SOURCE,
        "response_id": _LABEL,
        "granular": allow_any("It subdivides the counts, which are compared."),
        "extensions": _EXTENSIONS,
        OTHER_FIELDS: _NEVER_RECORDED,
    },
    "Action": {
        "action_id": delegate_to(calls.NATIVE_ID, "A derived one for an absent or reused ID."),
        "event_ids uri environment_name": _LABEL,
        "type": delegate_to(calls.CALL_KEPT, "`system` or `internal`, with no `arguments`, for a result with no call."),
        "executor task_id task_detached": _INTERPRETATION,
        "parent_action_id approval model metrics": _NEVER_RECORDED,
        "errored": delegate_to(results.STATUS, "Or true for a nonzero exit status. Required only for a failure."),
        "name arguments": delegate_to(calls.REQUEST),
        "error output canonical": _NESTED,
        "start_time": delegate_to(positions.OTHER_TIMES),
        "end_time": delegate_to(positions.RECORDED_TIMES, "Or the time of its message or its response."),
        "modified_fields": _MODIFIED,
        "extensions": _EXTENSIONS,
    },
    "ErrorInfo": {
        "code": delegate_to(results.STATUS, "`cancelled` only for a cancelled call. Any other is free."),
        "message": delegate_to(results.ERROR),
        "extensions": _OTHER_EXTENSIONS,
    },
    "CanonicalAction": {
        "type": _VALIDATED,
        "subagent shell_command file_read file_write file_search file_list search web_fetch": _NESTED,
        OTHER_FIELDS: _INTERPRETATION,
    },
    "CanonicalSubagent": {
        "trajectory_id uri": delegate_to(lineage.CHILD),
        "agent_name prompt": _FROM_INPUT,
        "agent_identifier": _LABEL,
        "usage": allow_any("ATIF defines it as informational. The subagent's own totals are compared."),
    },
    "CanonicalShellCommand": {
        "command": _derive(tools.is_shell_command, "The `command` argument.", calls.REQUEST),
        "cwd": _derive(tools.is_working_directory, "The `dir_path` argument, or else the project's directory."),
        "exit_code": _derive(
            predicates.is_exit_code, "What `Exit Code:` states, or else 0 for a success.", results.STATUS
        ),
        "task_id timeout_sec": _INTERPRETATION,
    },
    "CanonicalFileRead": {"path": _FROM_INPUT, OTHER_FIELDS: _INTERPRETATION},
    "CanonicalFileWrite": {
        "path operation": delegate_to(effects.FILE_CHANGE),
        "diff": delegate_to(effects.FILE_CONTENT),
        "before_digest after_digest": _derive(
            predicates.is_file_digest, "The SHA-256 of the recorded text.", effects.FILE_CONTENT
        ),
        "scope lines_added lines_deleted": _INTERPRETATION,
    },
    "CanonicalFileSearch": {"query directory": _FROM_INPUT, OTHER_FIELDS: _INTERPRETATION},
    "CanonicalFileList": {"directory glob_pattern": _FROM_INPUT, OTHER_FIELDS: _INTERPRETATION},
    "CanonicalSearch": {"query": _FROM_INPUT, OTHER_FIELDS: _INTERPRETATION},
    "CanonicalWebFetch": {"url": _FROM_INPUT, OTHER_FIELDS: _INTERPRETATION},
}
"""By object type, the policies of space-separated field names. Any policy but a nested one covers all of the value."""

NESTED_TYPES = {
    "meta": "DocumentMeta",
    "session": "Session",
    "trajectory": "Trajectory",
    "step": "Step",
    "event": "TrajectoryEvent",
    "extension": "ExtensionPayload",
    "manifest": "DocumentManifest",
    "final_metrics": "FinalMetrics",
    "agent": "AgentMetadata",
    "environments": "EnvironmentDefinition",
    "model": "ModelMetadata",
    "compaction": "CompactionInfo",
    "content": "ContentPart",
    "output": "ContentPart",
    "actions": "Action",
    "metrics": "StepMetrics",
    "reasoning": "ReasoningContent",
    "source": "MediaSource",
    "error": "ErrorInfo",
    "canonical": "CanonicalAction",
    **{
        name: f"Canonical{name.title().replace('_', '')}"
        for name in [
            "subagent",
            "shell_command",
            "file_read",
            "file_write",
            "file_search",
            "file_list",
            "search",
            "web_fetch",
        ]
    },
}
"""The object type of each field that has a nested policy."""


@cache
def get_field_policies(object_type: str) -> dict[str, FieldPolicy]:
    """Return the policy of each field name of `object_type`, which may include `OTHER_FIELDS`."""
    return {name: field_policy for names, field_policy in POLICIES[object_type].items() for name in names.split()}


def is_nested(field_policy: FieldPolicy) -> bool:
    return field_policy is _NESTED
