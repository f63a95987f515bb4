"""Bugs in interpreting gemini-cli's own output: fixed texts, truncation markers, display text and git output."""

import re

from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.converters.kit import duplicate_record, ensure_extension, make_text_part, remove_parts, remove_records
from tests.converters.mutants.registry import register_mutant
from tests.support.files import filter_by_type, get_text


@register_mutant("results/output", "tool_result", ["results/own-response"])
def use_display_as_output(result):
    if isinstance(get_extension(result).get("display"), str) and "error" not in result:
        remove_parts(result, "text")
        result.setdefault("content", []).insert(0, make_text_part(ensure_extension(result).pop("display")))


@register_mutant("extension/native-fields", "tool_result")
def strip_newlines_from_display(result):
    if isinstance(display := get_extension(result).get("display"), str):
        ensure_extension(result)["display"] = display.replace("\n", "")


@register_mutant("extension/native-fields", "tool_call")
def use_tool_name_as_description(call):
    if "description" in get_extension(call):
        ensure_extension(call)["description"] = call["name"]


@register_mutant("results/output", also=["order/source-order"])
def merge_hint_into_previous_result(records):
    for hint in [message for message in filter_by_type(records, "message") if message.get("origin") == "queued"]:
        for result in filter_by_type(records[: records.index(hint)], "tool_result")[-1:]:
            result["content"] = hint["content"] + result["content"]


@register_mutant("messages/authorship", "message")
def attribute_subagent_task_to_human(message):
    if message.get("author") == "agent":
        message["author"] = "human"


@register_mutant("messages/authorship", "message")
def attribute_referenced_file_to_human(message):
    if "--- Content from referenced files ---" in get_text(message):
        for part in message["content"]:
            part["author"] = "human"
            part.pop("origin", None)


@register_mutant("calls/once")
def duplicate_user_requested_calls(records):
    for call in [call for call in filter_by_type(records, "tool_call") if call.get("requestedBy") == "user"]:
        duplicate_record(records, call)["callId"] = f"{call['id']}:derived"


@register_mutant("usage/linked")
def link_user_requested_call_to_previous_inference(records):
    for call in [call for call in filter_by_type(records, "tool_call") if call.get("requestedBy") == "user"]:
        for inference in filter_by_type(records[: records.index(call)], "inference")[-1:]:
            call["inferenceId"] = inference["id"]


@register_mutant("effects/commit")
def miss_commit_in_nested_shell(records):
    commands = {call["callId"]: str(call.get("input")) for call in filter_by_type(records, "tool_call")}
    wrapped = {call_id for call_id, command in commands.items() if "bash -c" in command}
    remove_records(records, lambda record: record["type"] == "vcs" and record.get("callId") in wrapped)


@register_mutant("masking/only-when-proven", "tool_result")
def match_truncation_marker_in_any_output(result):
    if "results limited to" in get_text(result):
        result["truncated"] = True


@register_mutant("damage/gap")
def drop_gap_before_initial_summary(records):
    remove_records(records, lambda record: record.get("reason") == "not_retained")


@register_mutant("effects/commit", "vcs")
def treat_detached_head_as_branch(commit):
    commit.setdefault("branch", "detached HEAD")


@register_mutant("effects/commit")
def parse_grep_output_as_commit(records):
    searches = {
        call["callId"] for call in filter_by_type(records, "tool_call") if re.search("grep.*git commit", str(call))
    }
    for result in [result for result in filter_by_type(records, "tool_result") if result.get("callId") in searches]:
        if match := re.search(r"\[(?P<branch>\w+) (?P<commitPrefix>\w{7})\] (?P<subject>.*)", get_text(result)):
            commit = {"type": "vcs", "id": "found", "action": "commit", "status": "completed", **match.groupdict()}
            records.insert(
                records.index(result) + 1, {**commit, "evidence": "parsed_output", "callId": result["callId"]}
            )


@register_mutant("extension/native-fields", "message")
def corrupt_unknown_part_fields(message):
    for part in message["content"]:
        if "native" in get_extension(part) and part["type"] in ("text", "reasoning"):
            ensure_extension(part)["native"] = dict.fromkeys(ensure_extension(part)["native"], "[object Object]")
