"""Bugs in whole sessions, their headers and their links."""

from itertools import pairwise

from tests.converters.kit import (
    declare_losses,
    duplicate_record,
    ensure_extension,
    get_parts,
    modify_sessions,
    remove_records,
    remove_types,
    undeclare_losses,
)
from tests.converters.mutants.registry import TURN_RULES, register_mutant
from tests.support.files import filter_by_type

ALL_LOSSES = [
    *("usage", "reasoning", "media", "title", "timestamps", "tool_output", "call_links", "file_changes", "commits"),
    *("subagents", "native_metadata", "revision_history", "ordering", "redacted_content"),
]


@register_mutant("messages/prompt-kept", also=[*TURN_RULES, "damage/gap"])
def declare_every_loss_and_drop_all_records(records):
    declare_losses(records, *ALL_LOSSES)
    del records[1:]


@register_mutant("identity/session-id", modify_sessions)
def use_project_hash_as_session_id(sessions):
    if len(sessions) == 1:
        sessions[0][0]["sessionId"] = ensure_extension(sessions[0][0]).get("projectId", "project")


@register_mutant("identity/session-id", "session")
def add_namespace(header):
    header["namespace"] = "my-project"


@register_mutant("identity/one-output", modify_sessions)
def write_one_output_for_each_file(sessions):
    sessions += [records[:1] for records in sessions if len(ensure_extension(records[0])["segments"]) > 1]


@register_mutant("identity/session-present", modify_sessions)
def stop_after_first_session(sessions):
    del sessions[1:]


@register_mutant("identity/session-present", modify_sessions)
def write_nothing(sessions):
    sessions.clear()


@register_mutant("messages/prompt-kept", modify_sessions, TURN_RULES)
def merge_message_ids_across_sessions(sessions):
    first = {message["id"]: message for records in sessions[::-1] for message in filter_by_type(records, "message")}
    for records in sessions:
        remove_records(records, lambda record: first.get(record["id"], record) is not record)


@register_mutant("messages/not-invented", modify_sessions, ["messages/once"])
def leak_messages_into_next_session(sessions):
    for earlier, later in pairwise(sessions):
        later += [
            {**message, "id": f"{message['id']}:carried"}
            for message in filter_by_type(earlier, "message")[-1:]
            if get_parts(message, "text")
        ]


@register_mutant("identity/agent-name", "session")
def use_converter_name_as_agent_name(header):
    header["agent"]["name"] = "com.example.converter"


@register_mutant("identity/source-format", "session")
def label_every_source_as_journal(header):
    header["producer"]["source"] = "gemini-cli-jsonl"


@register_mutant("metadata/not-recorded", "session")
def assume_pinned_version(header):
    header["agent"]["version"] = "0.52.0"


@register_mutant("metadata/title", "session")
def invent_title(header):
    header["title"] = "Gemini CLI session"


@register_mutant("metadata/project-id", "session")
def drop_project_id(header):
    ensure_extension(header).pop("projectId", None)


@register_mutant("metadata/cwd", "session")
def use_converter_working_directory(header):
    header["cwd"] = "/home/runner/work"


@register_mutant("metadata/not-recorded")
def end_session_at_last_update(records):
    records.append({"type": "session_info", "id": "end", "endedAt": "2027-01-02T16:00:00Z"})


@register_mutant("metadata/not-recorded")
def infer_approvals_from_outcomes(records):
    for call in filter_by_type(records, "tool_call"):
        records.append({"type": "approval", "id": f"{call['id']}:ok", "callId": call["callId"], "decision": "approved"})


@register_mutant("lineage/parent", "session")
def drop_parent_link(header):
    header.pop("parent", None)


@register_mutant("lineage/parent", "session")
def label_subagent_as_fork(header):
    if "parent" in header:
        header["parent"]["kind"] = "fork"


@register_mutant("lineage/child", "tool_call")
def ignore_agent_ids(call):
    call.pop("subagent", None)


@register_mutant("lineage/child", "tool_call")
def use_role_as_child_session_id(call):
    if "subagent" in call:
        call["subagent"]["session"] = "gemini-cli:generalist"


@register_mutant("lineage/no-other-parent", "session")
def invent_parent(header):
    header.setdefault("parent", {"kind": "subagent", "session": "gemini-cli:chats"})


@register_mutant("lineage/scope", "session")
def treat_main_as_root(header):
    if "scope" in ensure_extension(header):
        ensure_extension(header)["scope"] = "root"


@register_mutant("lineage/no-copies")
def invent_copies(records):
    for message in filter_by_type(records, "message")[:1]:
        message["copiedFrom"] = {"record": message["id"]}


@register_mutant("calls/not-invented")
def invent_call(records):
    for result in filter_by_type(records, "tool_result")[:1]:
        records.append({"type": "tool_call", "id": "made-up", "callId": f"{result['id']}:call", "name": "unknown"})


@register_mutant("messages/once")
def repeat_context_of_each_snapshot(records):
    for message in filter_by_type(records, "message")[:1]:
        if message.get("origin") == "injected":
            duplicate_record(records, message)


@register_mutant("losses/needless")
def declare_every_loss(records):
    declare_losses(records, *ALL_LOSSES)


@register_mutant("losses/inherited")
def omit_standing_losses(records):
    undeclare_losses(records, "approvals", "agent_settings")


@register_mutant("losses/declared")
def omit_copies_loss(records):
    undeclare_losses(records, "copies")


@register_mutant("losses/declared")
def drop_unknown_records_undeclared(records):
    remove_types(records, "/native")
    undeclare_losses(records, "unmapped_data")


@register_mutant("identity/producer-method", "session")
def claim_native_method(header):
    header["producer"]["method"] = "native"


@register_mutant("losses/declared")
def omit_tool_output_loss(records):
    undeclare_losses(records, "tool_output")


@register_mutant("lineage/child")
def link_result_to_wrong_child(records):
    for result in filter_by_type(records, "tool_result"):
        result["subagent"] = {"session": "gemini-cli:other"}


@register_mutant("messages/once")
def write_context_twice_for_each_segment(records):
    for message in filter_by_type(records, "message")[:1]:
        for index in (
            range(2 * len(ensure_extension(records[0])["segments"]) - 1) if message.get("origin") == "injected" else ()
        ):
            duplicate_record(records, message, index)


@register_mutant("metadata/not-recorded", "session")
def read_branch_at_conversion(header):
    header["repos"] = [{"path": "/work/app", "branch": "main"}]


@register_mutant("metadata/not-recorded", "session")
def guess_user_from_project_path(header):
    header["user"] = {"name": "demo"}


@register_mutant("metadata/not-recorded")
def list_called_tools_as_available_tools(records):
    tools = [{"name": call["name"]} for call in filter_by_type(records, "tool_call")]
    records.append({"type": "session_info", "id": "tools", "tools": tools})
