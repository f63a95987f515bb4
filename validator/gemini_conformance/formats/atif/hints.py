"""By rule ID, the hint for ATIF output, where the rule's own hint names ASR's records or fields."""

_EXTENSION = '`extensions["com.google.gemini-cli"]`'
_SYSTEM_SOURCE = "`source: system` for context, summaries, notices and canned replies"
_SUBAGENT_DIRECTORY = "the name of the subagent's directory"

V2_HINTS = {
    "calls/kind": f"Write the tool's `kind` in the action's {_EXTENSION}, or leave it out.",
    "calls/name-and-input": "Copy `name`, not `displayName`, and write `args` as `arguments`.",
    "calls/native-id": "Copy the call's `id` to `action_id`. Derive another only for an absent or reused ID.",
    "calls/not-invented": "Write a response with no call as an action with `type: system` and no `arguments`. "
    "A subagent's calls belong to its own trajectory.",
    "effects/file-change": "Write `canonical.file_write` on a `replace` or `write_file` action. "
    "Take `path` from `resultDisplay.filePath`, and `operation` from `isNewFile`.",
    "effects/file-content": "Copy `resultDisplay.fileDiff` to `canonical.file_write.diff`, or leave it out.",
    "extension/unknown-data": "Put the whole native record in `native` of an extension record, or leave it out.",
    "history/rewind-shown": "Keep the surviving steps on the trunk. Write those that `$rewindTo` removed as a child "
    "trajectory with `parent_reason: rewind`, or write an event with `branch`.",
    "identity/agent-name": "Write `gemini-cli` as `agent.name`, and not the name of your converter.",
    "identity/session-id": "Copy `sessionId` to `session_id`. Never use `projectHash` or the file name.",
    "lineage/child": "Write `agentId` as the action's `canonical.subagent.trajectory_id`.",
    "lineage/no-copies": "Set `original_trajectory_id` only on a step that repeats one of this session's other steps.",
    "lineage/parent": f"Write `parent_reason: subagent`, and {_SUBAGENT_DIRECTORY} as `parent_trajectory_id`.",
    "lineage/scope": f"Write `scope` and `lineage` in the trajectory's {_EXTENSION}, or leave them out.",
    "masking/marked": "Keep the output from before the masking where there is one. "
    'Otherwise write `modified_fields: {"output": {"truncation": {}}}` on the action.',
    "masking/only-when-proven": "Write `modified_fields` only where the writer or you shortened a text. "
    "A masking marker counts only as the whole of `response.output`.",
    "messages/authorship": f"Write {_SYSTEM_SOURCE}. Give a summary a `compaction` with `boundary: replace`.",
    "messages/display-content": f"Put its parts in `displayContent` of the step's {_EXTENSION}, or leave it out.",
    "messages/native-id": "Write the message's `id` in the step's `event_ids`, or as an event's `event_id`.",
    "messages/role": f"Write `source: user` for a prompt, `source: agent` for a reply, and {_SYSTEM_SOURCE}.",
    "metadata/not-recorded": "Leave the field out. The recording does not contain it.",
    "metadata/project-id": f"Copy it to `projectId` of the trajectory's {_EXTENSION}, or leave it out.",
    "positions/source": f"Write `source` in {_EXTENSION} for the line that completed the step, or leave it out. "
    "Count every line from 1, and array entries from 0.",
    "reasoning/no-signature": "Leave out `signature`, and delete `thoughtSignature` from native parts.",
    "reasoning/subject": f"Copy it to `subject` of the reasoning part's {_EXTENSION}, or leave it out.",
    "reasoning/thought-kept": "Write each description as a `reasoning` part with `summarized: true`. "
    "A `thought: true` part with the text of a known thought repeats it.",
    "reasoning/timestamp": f"Copy it to `timestamp` of the reasoning part's {_EXTENSION}, or leave it out.",
    "results/error-text": "Write `response.error` as `error.message`. A response can have both `output` and `error`.",
    "results/kept": "Write `output` or `error` for each `toolCalls` entry with a final status, and for each response.",
    "results/linked": "Put a response on the action with its ID, or on that of the call that it is embedded in.",
    "results/no-positional-join": "Write it as an action with `type: system` and no `arguments`.",
    "results/not-invented": "Write no `output`, `error` or `errored` for a call with no final status and no response.",
    "results/output": "Write `functionResponse.response.output` as a text part of `output`. "
    "`resultDisplay` is only for the screen.",
    "results/status": "Write `errored: false` for the status `success`, and `errored: true` for `error`. "
    "For `cancelled`, also write `error.code: cancelled`.",
    "secrets/declared": 'Write `modified_fields: {"text": {"redactions": [{}]}}` on the object that you changed.',
    "secrets/redacted": "Replace the value, and list the field with `redactions` in its object's `modified_fields`.",
    "times/other": "Use the time of the message or of the call, or leave it out. Never use the time of conversion.",
    "times/recorded": "Copy a message's `timestamp` to `start_time`, and a call's to the action's `end_time`.",
    "usage/absent-is-not-zero": "Leave out a count that is not recorded. The recording has no cache writes or costs.",
    "usage/cached-counted-once": "Write `input` + `tool` as `input_tokens`. `input` already includes `cached`.",
    "usage/linked": "Put a message's `metrics` and its actions on that message's step.",
    "usage/native-counts": f"Copy `tokens` to `usage` in the {_EXTENSION} of `metrics`, or leave it out.",
    "usage/not-invented": "Write no `metrics` for a message whose `tokens` is absent or null.",
    "usage/output-includes-thoughts": "Write `output` + `thoughts` as `output_tokens`.",
    "usage/report-kept": "Take `tokens` from whichever copy of the message has them, zeros too. Give an event with "
    "`metrics` some `content`, even an empty text, or consolidation merges it into the previous step.",
    "usage/requested-model": "Copy the message's `model` to the step's `model.name`.",
    "usage/totals": "Sum the `metrics` of the steps in `final_metrics`.",
}
V1_HINTS = V2_HINTS | {
    "calls/name-and-input": "Copy `name`, not `displayName`, to `function_name`, and `args` to `arguments`.",
    "calls/native-id": "Copy the call's `id` to `tool_call_id`. Derive another only for an absent or reused ID.",
    "calls/not-invented": "Write a response with no call as a result with no `source_call_id`. "
    "A subagent's calls belong to its own trajectory.",
    "lineage/child": "Give the call's result a `subagent_trajectory_ref` to the trajectory of its `agentId`.",
    "lineage/no-copies": "Set `is_copied_context` only on a step that repeats one of this session's other steps.",
    "lineage/parent": f"Embed a subagent only in the session whose ID is {_SUBAGENT_DIRECTORY}.",
    "messages/authorship": f"Write {_SYSTEM_SOURCE}.",
    "reasoning/thought-kept": "Write the descriptions of a message's thoughts, in order, as `reasoning_content`.",
    "results/error-text": "Append `response.error` to the result's `content`. It can accompany an `output`.",
    "results/kept": "Write a result in `observation` for each call with a final status, and for each response.",
    "results/linked": "Set `source_call_id` to the response's ID, or to that of the call that it is embedded in.",
    "results/no-positional-join": "Write it as a result with no `source_call_id`.",
    "results/not-invented": "Write no result for a call with no final status and no response.",
    "results/output": "Write `functionResponse.response.output` as `content`. `resultDisplay` is only for the screen.",
    "secrets/redacted": "Replace the value with a marker such as `[REDACTED]`.",
    "times/recorded": "Copy a message's `timestamp`. A rewrite does not change it.",
    "usage/cached-counted-once": "Copy `input` to `prompt_tokens`. It already includes `cached`.",
    "usage/linked": "Put a message's `metrics` and its `tool_calls` on that message's step.",
    "usage/output-includes-thoughts": "Write `output` + `thoughts` as `completion_tokens`.",
    "usage/report-kept": "Take `tokens` from whichever copy of the message has them, zeros too.",
    "usage/requested-model": "Copy the message's `model` to the step's `model_name`.",
}
