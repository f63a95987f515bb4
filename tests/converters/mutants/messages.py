"""Bugs in messages, thoughts, media, times and secrets."""

import json
import re

from tests.converters.kit import (
    declare_losses,
    duplicate_record,
    ensure_extension,
    get_parts,
    get_text_messages,
    is_harness,
    make_text_part,
    modify_bytes,
    remove_optional_history,
    remove_parts,
    remove_records,
    remove_types,
    undeclare_losses,
)
from tests.converters.mutants.registry import register_mutant
from tests.support.files import filter_by_type, get_text

MEDIA = ("image", "audio", "resource", "resource_link")


@register_mutant("messages/prompt-kept")
def drop_last_prompt(records):
    last = get_text_messages(records, "user")[-1:]
    remove_records(records, lambda record: record in last)


@register_mutant("messages/reply-kept")
def drop_last_reply(records):
    for reply in get_text_messages(records, "assistant")[-1:]:
        remove_parts(reply, "text")


@register_mutant("messages/prompt-kept")
def deduplicate_equal_prompts(records):
    first = {get_text(prompt): prompt for prompt in get_text_messages(records, "user")[::-1]}
    later = [prompt for prompt in get_text_messages(records, "user") if prompt is not first[get_text(prompt)]]
    remove_records(records, lambda record: record in later)


@register_mutant("messages/text-exact")
def trim_text(records):
    for message in get_text_messages(records, "user") + get_text_messages(records, "assistant"):
        for part in get_parts(message, "text"):
            part["text"] = part["text"].strip()


@register_mutant("messages/text-exact")
def join_parts_with_newlines(records):
    for prompt in get_text_messages(records, "user"):
        for part in get_parts(prompt, "text")[:-1]:
            part["text"] += "\n"


@register_mutant("messages/text-exact")
def substitute_characters_outside_ascii(records):
    for message in get_text_messages(records, "user") + get_text_messages(records, "assistant"):
        for part in get_parts(message, "text"):
            part["text"] = part["text"].encode("ascii", "replace").decode()


@register_mutant("messages/text-exact", "message", ["media/kept", "messages/harness-kept"])
def prefer_display_content(message):
    message["content"] = ensure_extension(message).get("displayContent", message["content"])


@register_mutant("messages/text-exact")
def concatenate_copies_of_message(records):
    for message in get_text_messages(records, "user") + get_text_messages(records, "assistant"):
        if ensure_extension(message).get("again") or message["role"] == "user":
            get_parts(message, "text")[-1]["text"] += get_text(message)


@register_mutant("messages/harness-kept", "message")
def prefix_notices(message):
    if is_harness(message) and get_parts(message, "text"):
        message["content"].insert(0, make_text_part("[system] "))


@register_mutant("messages/once")
def duplicate_first_prompt(records):
    for message in get_text_messages(records, "user")[:1]:
        duplicate_record(records, message)


@register_mutant("messages/not-invented")
def write_updates_as_messages(records):
    records.append({"type": "message", "id": "set:1", "role": "user", "content": [make_text_part('{"$set":{}}')]})


@register_mutant("messages/native-id")
def replace_message_ids(records):
    remove_types(records, "/revision", "/rewind")
    declare_losses(records, "revision_history")
    remove_optional_history(records)
    for index, message in enumerate(filter_by_type(records, "message")):
        message["id"] = f"message-{index}"


@register_mutant("messages/text-exact", also=["messages/native-id"])
def replace_message_ids_and_append_quote(records):
    replace_message_ids(records)
    for prompt in get_text_messages(records, "user"):
        if "ts" in prompt:
            prompt["content"].append(make_text_part('"'))


@register_mutant("messages/role", "message")
def keep_native_role_name(message):
    if message["role"] == "assistant" and not is_harness(message):
        message["role"] = "gemini"


@register_mutant("messages/role", "message")
def treat_notices_as_replies(message):
    if message["role"] == "system":
        message["role"] = "assistant"
        del message["author"]


@register_mutant("messages/authorship", "message")
def attribute_every_user_message_to_human(message):
    if message["role"] != "assistant":
        message["author"] = "human"


@register_mutant("messages/authorship", "message")
def attribute_harness_replies_to_model(message):
    if message["role"] == "assistant":
        message["author"] = "model"


@register_mutant("messages/authorship", "message")
def match_summary_tag_anywhere(message):
    if "<state_snapshot>" in get_text(message):
        message["origin"] = "compaction"


@register_mutant("messages/responses-are-no-prompt")
def write_responses_as_prompts(records):
    known_ids = {record["id"] for record in records}
    for insertion in filter_by_type(records, "/members")[:1] if filter_by_type(records, "tool_result") else ():
        if (message_id := ensure_extension(insertion)["ids"][0]) not in known_ids:
            content = [make_text_part("[Function Response: read_file]")]
            records.insert(
                records.index(insertion), {"type": "message", "id": message_id, "role": "user", "content": content}
            )


@register_mutant("messages/display-content", "message")
def drop_display_content(message):
    ensure_extension(message).pop("displayContent", None)


@register_mutant("reasoning/thought-kept", "message", ["reasoning/subject"])
def drop_thoughts(message):
    remove_parts(message, "reasoning")


@register_mutant("reasoning/thought-kept", "message")
def repeat_thoughts_after_resume(message):
    for part in get_parts(message, "reasoning"):
        message["content"].append(
            {"type": "reasoning", "text": f"**{ensure_extension(part).get('subject')}** {part['summary'][0]}"}
        )


@register_mutant("reasoning/thought-kept", "message")
def label_summaries_as_full_reasoning(message):
    for part in get_parts(message, "reasoning"):
        part["visibility"] = "full"


@register_mutant("reasoning/thought-kept", "message")
def use_subject_as_description(message):
    for part in get_parts(message, "reasoning"):
        part["summary"] = [ensure_extension(part).get("subject") or part["summary"][0]]


@register_mutant("reasoning/not-in-reply", "message", ["messages/not-invented"])
def leak_thoughts_into_reply(message):
    message["content"] += [make_text_part(part["summary"][0]) for part in get_parts(message, "reasoning")]


@register_mutant("reasoning/subject", "message")
def drop_thought_subjects(message):
    for part in get_parts(message, "reasoning"):
        ensure_extension(part).pop("subject", None)


@register_mutant("reasoning/timestamp", "message")
def use_message_timestamp_for_thoughts(message):
    for part in get_parts(message, "reasoning"):
        ensure_extension(part)["timestamp"] = message["ts"]


@register_mutant("reasoning/no-signature")
def keep_thought_signature(records):
    for message in filter_by_type(records, "message")[-1:]:
        message["_meta"]["com.example"] = {"parts": [{"text": "", "thoughtSignature": "c2ln"}]}


@register_mutant("media/kept")
def drop_media(records):
    for record in records:
        remove_parts(record, *MEDIA)


@register_mutant("media/kept", "tool_result")
def drop_media_data(result):
    for part in get_parts(result, "image"):
        del part["data"]


@register_mutant("media/kept", "message")
def move_media_to_end(message):
    message["content"].sort(key=lambda part: part["type"] in MEDIA)


@register_mutant("media/kept")
def treat_every_image_as_png(records):
    for record in records:
        for part in get_parts(record, "image"):
            part["mimeType"] = "image/png"


@register_mutant("times/recorded", "message")
def drop_message_times(message):
    message.pop("ts", None)


@register_mutant("times/recorded", "message")
def use_conversion_time_for_messages(message):
    message["ts"] = "2030-01-01T00:00:00Z"


@register_mutant("times/recorded", "session")
def read_start_time_as_local(header):
    if "startedAt" in header:
        header["startedAt"] = header["startedAt"].replace("Z", "+02:00")


@register_mutant("times/other", "inference")
def use_conversion_time_for_inferences(inference):
    inference["ts"] = "2030-01-01T00:00:00Z"


@register_mutant("order/source-order")
def sort_by_time(records):
    if all("ts" in record for record in records[1:]):
        records[1:] = sorted(records[1:], key=lambda record: record["ts"])


@register_mutant("order/source-order")
def write_newest_prompt_first(records):
    for prompt in get_text_messages(records, "user")[1:][-1:]:
        records.remove(prompt)
        records.insert(1, prompt)


@register_mutant("secrets/redacted", modify_bytes)
def keep_credentials(data):
    return data.replace(b"[REDACTED:aws-key-id]", b"AKIAIOSFODNN7EXAMPLE")


@register_mutant("secrets/declared")
def redact_without_declaring(records):
    undeclare_losses(records, "redacted_content")


@register_mutant("secrets/declared")
def redact_without_marking(records):
    for record in records:
        if "[REDACTED:" in json.dumps(record):
            del record["truncated"]


@register_mutant("secrets/declared", modify_bytes)
def redact_non_secret_undeclared(data):
    return re.sub(rb"get_token\(\)", b"[REDACTED]", data)


@register_mutant("messages/authorship")
def attribute_prompts_to_harness(records):
    for prompt in get_text_messages(records, "user"):
        prompt["author"] = "harness"


@register_mutant("messages/authorship", "message")
def treat_summary_as_prompt(message):
    if is_harness(message):
        message["origin"] = "prompt"


@register_mutant("messages/authorship", "message")
def treat_summary_as_context(message):
    if message.get("origin") == "compaction":
        message["origin"] = "injected"


@register_mutant("messages/authorship", "message")
def treat_notices_as_summaries(message):
    if message.get("origin") == "notice":
        message["origin"] = "compaction"


@register_mutant("messages/text-exact", "message")
def write_calls_as_reply_text(message):
    if not message["content"] and not is_harness(message):
        message["content"] = [make_text_part("[Function Call: read_file]")]


@register_mutant("messages/not-invented", also=["messages/responses-are-no-prompt", "messages/role"])
def replace_duplicate_messages_with_placeholder(records):
    for duplicate in filter_by_type(records, "/restated"):
        message = {"type": "message", "id": duplicate["id"], "role": "user", "content": [make_text_part("(as above)")]}
        records[records.index(duplicate)] = message


@register_mutant("reasoning/not-in-reply", also=["reasoning/thought-kept", "messages/not-invented"])
def write_thoughts_as_separate_replies(records):
    for message in filter_by_type(records, "message"):
        for index, part in enumerate(get_parts(message, "reasoning")):
            if part["summary"][0]:
                reply = {
                    "id": f"{message['id']}:{index}",
                    "role": "assistant",
                    "content": [make_text_part(part["summary"][0])],
                }
                records.append({"type": "message", **reply})


@register_mutant("media/kept", "message")
def reverse_media(message):
    if not get_parts(message, "text", "reasoning"):
        message["content"].reverse()


@register_mutant("media/kept")
def drop_prompts_that_have_no_text(records):
    remove_records(records, lambda record: record.get("role") == "user" and not get_parts(record, "text"))


@register_mutant("media/kept")
def drop_all_audio(records):
    for record in records:
        remove_parts(record, "audio")


@register_mutant("messages/role", "message")
def treat_notices_as_prompts(message):
    if message["role"] == "system":
        message["role"] = "user"
        del message["author"], message["origin"]


@register_mutant("messages/authorship", "message")
def attribute_context_parts_to_human(message):
    if message.get("origin") == "injected":
        del message["author"]
        for part in message["content"]:
            part["author"] = "human"


@register_mutant("messages/authorship")
def treat_prompts_as_injected(records):
    for prompt in get_text_messages(records, "user"):
        prompt["origin"] = "injected"


@register_mutant("messages/native-id")
def move_native_id_to_inference(records):
    if not filter_by_type(records, "/revision"):
        renamed = {
            reply["inferenceId"]: reply["id"]
            for reply in get_text_messages(records, "assistant")
            if "inferenceId" in reply
        }
        for record in records:
            record["id"] += ":text" if record["id"] in renamed.values() else ""
            record.update(
                {field: renamed[record[field]] for field in ("id", "inferenceId") if record.get(field) in renamed}
            )


@register_mutant("messages/harness-marked", "message")
def write_context_as_unmarked_prompt(message):
    if (message["role"], message.get("origin")) == ("user", "injected"):
        del message["author"], message["origin"]


@register_mutant("messages/authorship", "message")
def attribute_reply_to_human_and_parts_to_author(message):
    if message["role"] == "assistant" and message["content"]:
        message["content"] = [{"author": message.get("author", "model"), **part} for part in message["content"]]
        message["author"] = "human"


@register_mutant("reasoning/thought-kept")
def invent_encrypted_reasoning(records):
    for reply in get_text_messages(records, "assistant"):
        reply["content"].insert(0, {"type": "reasoning", "visibility": "encrypted"})


@register_mutant("secrets/code-kept")
def redact_code_as_credential(records):
    for message in get_text_messages(records, "user"):
        for part in get_parts(message, "text"):
            if "get_token()" in part["text"]:
                part["text"], message["truncated"] = part["text"].replace("get_token()", "<redacted>"), True
                declare_losses(records, "redacted_content")
