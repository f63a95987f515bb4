"""Bugs in the order and links of correct records, and data loss that is declared as redaction or truncation."""

import json
from itertools import pairwise

from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.converters.derived import add_total_with_subagents
from tests.converters.kit import (
    declare_losses,
    ensure_extension,
    get_parts,
    get_text_messages,
    is_harness,
    make_text_part,
    modify_sessions,
    remove_parts,
)
from tests.converters.mutants.registry import register_mutant
from tests.converters.variations import write_reasoning_as_separate_records
from tests.support.files import filter_by_type, get_text


def swap_field(first, second, field):
    first[field], second[field] = second[field], first[field]


def move_record(records, record, *, before):
    records.remove(record)
    records.insert(records.index(before), record)


def list_replies_with_thoughts(records):
    return [
        reply
        for reply in filter_by_type(records, "message")
        if any(part["summary"][0] for part in get_parts(reply, "reasoning"))
    ]


def is_unrevised(records):
    return not filter_by_type(records, "/revision")


@register_mutant("reasoning/thought-kept")
def move_thoughts_to_next_reply(records):
    for reply, following in list(pairwise(get_text_messages(records, "assistant")))[:1]:
        following["content"][:0] = get_parts(reply, "reasoning")
        remove_parts(reply, "reasoning")


@register_mutant("reasoning/thought-kept")
def move_thoughts_to_next_turn(records):
    prompts, replies = get_text_messages(records, "user"), list_replies_with_thoughts(records)
    if replies and prompts[1:] and records.index(replies[0]) < records.index(prompts[1]) and is_unrevised(records):
        later = [
            reply
            for reply in get_text_messages(records, "assistant")
            if records.index(reply) > records.index(prompts[1])
        ]
        write_reasoning_as_separate_records(records)
        for reply in later[:1]:
            move_record(
                records,
                next(record for record in records if record["id"] == f"{replies[0]['id']}:thoughts"),
                before=reply,
            )


@register_mutant("reasoning/thought-kept", "message")
def reverse_thoughts(message):
    count = len(get_parts(message, "reasoning"))
    message["content"][:count] = message["content"][:count][::-1]


@register_mutant("reasoning/thought-kept")
def truncate_thoughts(records):
    for reply in list_replies_with_thoughts(records):
        declare_losses(records, "reasoning")
        for part in get_parts(reply, "reasoning"):
            part["summary"] = [part["summary"][0][:-2]]


@register_mutant("media/kept")
def encode_media_twice(records):
    for part in (part for record in records for part in get_parts(record, "image")):
        declare_losses(records, "media")
        part["data"] = "QUJD" + part["data"]


@register_mutant("usage/linked")
def link_prompts_to_reply_inference(records):
    for prompt, inference in zip(
        get_text_messages(records, "user"), filter_by_type(records, "inference"), strict=False
    ):
        prompt.setdefault("inferenceId", inference["id"])


@register_mutant("usage/linked")
def swap_token_counts(records):
    for first, second in pairwise(filter_by_type(records, "inference")[:2]):
        if is_unrevised(records) and first.get("usage") and second.get("usage"):
            swap_field(first, second, "usage"), swap_field(ensure_extension(first), ensure_extension(second), "usage")


@register_mutant("messages/native-id")
def swap_ids_of_two_prompts(records):
    for first, second in pairwise(get_text_messages(records, "user")[:2]):
        if (
            is_unrevised(records)
            and get_text(first) != get_text(second)
            and "id" not in ensure_extension(first) | ensure_extension(second)
        ):
            swap_field(first, second, "id")


@register_mutant("calls/native-id", also=["results/linked"])  # Swapped derived IDs only break the links.
def swap_ids_of_two_calls(records):
    for first, second in pairwise(filter_by_type(records, "tool_call")[:2]):
        ids = {first["callId"]: second["callId"], second["callId"]: first["callId"]}
        if is_unrevised(records) and first["input"] != second["input"] and "derived" not in str(ids):
            first["callId"], second["callId"] = second["callId"], first["callId"]


@register_mutant("metadata/derived", "message")
def use_constant_turn_id(message):
    message["turnId"] = "turn-1"


@register_mutant("metadata/derived", "message")
def treat_every_reply_as_final(message):
    if message["role"] == "assistant":
        message["phase"] = "final"


@register_mutant("lineage/parent", "session")
def use_child_session_id_as_parent_call_id(header):
    if "parent" in header:
        header["parent"]["callId"] = header["sessionId"]


@register_mutant("usage/totals")
def mislabel_total_as_including_subagents(records):
    if any("subagent" in call for call in records):
        total = sum(inference["usage"]["inputTokens"] for inference in filter_by_type(records, "inference"))
        records.append(
            {"type": "session_info", "id": "sum", "usage": {"inputTokens": total, "includesSubagents": True}}
        )


@register_mutant("order/source-order")
def write_newest_edit_first(records):
    effects = filter_by_type(records, "file_change") + filter_by_type(records, "vcs")
    records[:] = [record for record in records if record not in effects] + sorted(effects, key=records.index)[::-1]


@register_mutant("order/source-order")
def write_each_effect_before_call(records):
    calls = {call["callId"]: call for call in filter_by_type(records, "tool_call")}
    for effect in filter_by_type(records, "file_change") + filter_by_type(records, "vcs"):
        if effect.get("callId") in calls:
            move_record(records, effect, before=calls[effect["callId"]])


@register_mutant("order/source-order")
def move_harness_messages_to_end(records):
    if not filter_by_type(records, "gap"):
        records.sort(key=is_harness)


@register_mutant("history/prune")
def prune_only_text_messages(records):
    text_message_ids = {
        message["id"] for message in get_text_messages(records, "user") + get_text_messages(records, "assistant")
    }
    for prune in filter_by_type(records, "/prune"):
        ensure_extension(prune)["removed"] = [
            name for name in ensure_extension(prune)["removed"] if name in text_message_ids
        ]


@register_mutant("effects/commit")
def treat_any_shell_call_as_push(records):
    for call in filter_by_type(records, "tool_call"):
        if call.get("kind") == "execute" and "push" not in json.dumps(call["input"]):
            push = {"action": "push", "status": "unknown", "evidence": "parsed_output", "callId": call["callId"]}
            records.append({"type": "vcs", "id": f"{call['id']}:push", **push})


@register_mutant("effects/file-change")
def treat_any_call_as_deletion(records):
    for call in filter_by_type(records, "tool_call")[:1]:
        change = {"path": "/work/a.txt", "op": "delete", "status": "unknown", "callId": call["callId"]}
        records.append({"type": "file_change", "id": "deleted", **change})


@register_mutant("messages/authorship", "message")
def attribute_harness_parts_to_human(message):
    for part in message["content"]:
        if part.get("author") == "harness":
            part["author"] = "human"


@register_mutant("messages/authorship", "message")
def keep_summary_as_prompt(message):
    if message.get("origin") == "compaction":
        del message["author"], message["origin"]


@register_mutant("messages/prompt-kept", also=["messages/reply-kept"])
def redact_all_but_first_letter(records):
    declare_losses(records, "redacted_content")
    for message in get_text_messages(records, "user") + get_text_messages(records, "assistant"):
        if len(get_text(message)) > 2 and not get_parts(message, "image", "audio", "resource", "resource_link"):
            message.update(
                content=[*get_parts(message, "reasoning"), make_text_part(get_text(message)[0] + "***")], truncated=True
            )


@register_mutant("calls/name-and-input")
def redact_tool_names(records):
    for call in filter_by_type(records, "tool_call"):
        declare_losses(records, "redacted_content")
        call.update(name=call["name"][:-2] + "***", truncated=True)


@register_mutant("masking/only-when-proven")
def mark_every_record_truncated(records):
    declare_losses(records, "redacted_content")
    for record in filter_by_type(records, "tool_call") + filter_by_type(records, "inference"):
        record["truncated"] = True


@register_mutant("damage/no-false-gap")
def insert_rewind_gap_at_start(records):
    rewinds, prompts = filter_by_type(records, "/rewind"), get_text_messages(records, "user")
    if (
        rewinds
        and ensure_extension(records[0])["segments"][0]["rewrites"] == 1
        and records.index(rewinds[0]) > 3
        and prompts
    ):
        records.insert(1, {"type": "gap", "id": "rewound", "reason": "deleted"})


@register_mutant("extension/native-fields", "message")
def swap_unknown_part_fields(message):
    extensions = [ensure_extension(part) for part in message["content"] if "native" in get_extension(part)]
    if len(extensions) == 2 and message["role"] == "user":
        extensions[0]["native"], extensions[1]["native"] = extensions[1]["native"], extensions[0]["native"]


@register_mutant("usage/totals", modify_sessions)
def count_subagents_twice_in_total(sessions):
    add_total_with_subagents(sessions, child_repeat_count=2)
