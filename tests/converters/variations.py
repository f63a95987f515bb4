"""Valid variations of the reference output. Each function edits the records of one session in place."""

import json
from datetime import timedelta, timezone

from gemini_conformance.formats.asr.vocabulary import EXTENSION, get_extension
from gemini_conformance.native.markers import is_context
from gemini_conformance.util.times import parse_timestamp
from tests.converters.kit import (
    declare_losses,
    ensure_extension,
    get_parts,
    get_text_messages,
    is_harness,
    make_text_part,
    remove_optional_history,
    remove_parts,
    remove_records,
    remove_types,
)
from tests.support.files import filter_by_type, get_text

VARIATIONS = []
"""Ordered so that any subset can be applied in sequence."""


def register_variation(change):
    VARIATIONS.append(change)
    return change


def swap_with_revision(records, select_revision):
    """Swap each core record's value with the revision that `select_revision` returns."""
    revisions = {}
    for revision in filter_by_type(records, "/revision"):
        revisions.setdefault(ensure_extension(revision)["of"], []).append(revision)
    for core in [record for record in records if record["id"] in revisions and "/" not in record["type"]]:
        if core["type"] == "session":
            continue
        revision = select_revision(revisions[core["id"]])
        value, position_fields = (
            ensure_extension(revision)["value"],
            ("source", "again", "supersedes", "whitespaceVaries"),
        )
        old = {field: item for field, item in core.items() if field not in ("id", "ts", "_meta")}
        old_fields = {field: item for field, item in ensure_extension(core).items() if field not in position_fields}
        core_position = {
            field: ensure_extension(core)[field] for field in position_fields[:3] if field in ensure_extension(core)
        }
        revision_position = {
            field: ensure_extension(revision)[field]
            for field in position_fields[:3]
            if field in ensure_extension(revision)
        }
        times = [{"ts": record["ts"]} if "ts" in record else {} for record in (revision, core)]
        new_core = {
            **value,
            "id": core["id"],
            **times[0],
            "_meta": {EXTENSION: get_extension(value) | revision_position},
        }
        revision_fields = {"of": core["id"], "value": {**old, "_meta": {EXTENSION: old_fields}}, **core_position}
        new_revision = {
            "type": revision["type"],
            "id": revision["id"],
            **times[1],
            "_meta": {EXTENSION: revision_fields},
        }
        records[records.index(core)], records[records.index(revision)] = new_core, new_revision
        swapped_ids = {core["id"]: revision["id"], revision["id"]: core["id"]}
        for fields in map(get_extension, records):
            if fields.get("supersedes") in swapped_ids:
                fields["supersedes"] = swapped_ids[fields["supersedes"]]


@register_variation
def swap_core_record_with_last_revision(records):
    swap_with_revision(records, lambda revisions: revisions[-1])


@register_variation
def write_duplicates_as_messages(records):
    by_id = {record["id"]: record for record in records}

    def find_originals(message_id):
        record = by_id.get(message_id, {"type": "message", "role": "user", "content": []})
        return (
            [record]
            if record["type"] == "message"
            else [
                message
                for original_id in ensure_extension(record)["repeats"]
                for message in find_originals(original_id)
            ]
        )

    messages = {duplicate["id"]: find_originals(duplicate["id"]) for duplicate in filter_by_type(records, "/restated")}
    for index, record in enumerate(records):
        if sources := messages.get(record["id"]):
            content = [part for source in sources for part in source["content"] if part["type"] != "reasoning"]
            records[index] = {"type": "message", "id": record["id"], "role": sources[0]["role"], "content": content}
            records[index] |= {"origin": "compaction"} if sources[0].get("origin") == "compaction" else {}
    records[:] = json.loads(json.dumps(records))


@register_variation
def omit_duplicate_messages(records):
    remove_types(records, "/restated")


@register_variation
def add_empty_messages_for_responses(records):
    known_ids = {record["id"] for record in records}
    for members in filter_by_type(records, "/members"):
        for message_id in set(ensure_extension(members)["ids"]) - known_ids:
            known_ids.add(message_id)
            records.insert(records.index(members), {"type": "message", "id": message_id, "role": "user", "content": []})


@register_variation
def omit_harness_messages(records):
    revisions = map(get_extension, filter_by_type(records, "/revision"))
    turn_ids = {revision["of"] for revision in revisions if not is_harness(revision["value"])}
    remove_records(records, lambda record: is_harness(record) and record["id"] not in turn_ids)


@register_variation
def add_human_author_to_prompts(records):
    """This precedes `omit_harness_authorship`, after which the harness's messages resemble prompts."""
    for prompt in get_text_messages(records, "user"):
        if (
            "<" not in get_text(prompt)
            and not is_context(get_text(prompt))
            and not prompt.keys() & {"inferenceId", "author", "origin"}
        ):
            prompt.update(author="human", origin="prompt")


@register_variation
def omit_harness_authorship(records):
    for message in filter(is_harness, records):
        del message["author"]
        if (message["role"], message["origin"]) != ("user", "compaction"):
            del message["origin"]


@register_variation
def use_user_role_for_notices(records):
    for message in filter(is_harness, records):
        message["role"] = message["role"].replace("system", "user")


@register_variation
def prepend_subjects_to_thoughts(records):
    for message in filter_by_type(records, "message"):
        for part in get_parts(message, "reasoning"):
            if subject := ensure_extension(part).pop("subject", None):
                part["summary"] = [f"**{subject}** {part['summary'][0]}"]


@register_variation
def merge_thoughts_into_one_part(records):
    for message in filter_by_type(records, "message"):
        if len(thoughts := get_parts(message, "reasoning")) > 1:
            remove_parts(message, "reasoning")
            lines = [
                line for part in thoughts for line in (ensure_extension(part).get("subject"), *part["summary"]) if line
            ]
            message["content"].append({"type": "reasoning", "summary": ["\n".join(lines)]})


@register_variation
def write_thoughts_in_text_field(records):
    for message in filter_by_type(records, "message"):
        for part in get_parts(message, "reasoning"):
            part["text"] = "\n\n".join(part.pop("summary"))


@register_variation
def write_reasoning_as_separate_records(records):
    for message in filter_by_type(records, "message"):
        if thoughts := get_parts(message, "reasoning"):
            remove_parts(message, "reasoning")
            record = {"type": "message", "id": f"{message['id']}:thoughts", "role": "assistant", "content": thoughts}
            records.insert(records.index(message), record)


@register_variation
def omit_empty_messages(records):
    remove_records(records, lambda record: record["type"] == "message" and not record["content"])


@register_variation
def write_error_text_once(records):
    for index, result in enumerate(filter_by_type(records, "tool_result")):
        if error := result.get("error", {}).get("message"):
            if index % 2 and get_text(result) == error:
                remove_parts(result, "text")
            else:
                del result["error"]
                result["content"] += [] if get_text(result) == error else [make_text_part(f"\n{error}")]


@register_variation
def split_text_parts(records):
    for record in filter_by_type(records, "message") + filter_by_type(records, "tool_result"):
        for part in get_parts(record, "text"):
            pieces = [make_text_part(part["text"][:3]), make_text_part(""), make_text_part(part["text"][3:])]
            index = record["content"].index(part)
            record["content"][index : index + 1] = pieces


@register_variation
def move_inferences_to_end(records):
    records[1:] = sorted(records[1:], key=lambda record: record["type"] == "inference")


@register_variation
def move_each_result_after_call(records, across_lines=False):
    calls, moved = {call["callId"]: call for call in filter_by_type(records, "tool_call")}, {}
    for result in filter_by_type(records, "tool_result"):
        if (call := calls.get(result.get("callId"))) and (
            across_lines or ensure_extension(call).get("source") == ensure_extension(result).get("source")
        ):
            moved[call["id"]] = [result]
    removed_ids = {result["id"] for (result,) in moved.values()}
    records[:] = [
        item for record in records if record["id"] not in removed_ids for item in (record, *moved.get(record["id"], ()))
    ]


@register_variation
def omit_output_tokens_without_reasoning_tokens(records):
    for inference in filter_by_type(records, "inference"):
        if "reasoningTokens" not in inference["usage"]:
            inference["usage"].pop("outputTokens", None)


@register_variation
def add_totals_and_estimated_cost(records):
    total = sum(inference["usage"]["inputTokens"] for inference in filter_by_type(records, "inference"))
    for inference in filter_by_type(records, "inference"):
        inference["cost"] = {"amount": 0.01, "currency": "USD", "source": "converter_estimated"}
    if total:
        records.append({"type": "session_info", "id": "totals", "usage": {"inputTokens": total}})


@register_variation
def move_child_link_to_result(records):
    results = {result.get("callId"): result for result in filter_by_type(records, "tool_result")}
    for call in filter_by_type(records, "tool_call"):
        if "subagent" in call and call["callId"] in results:
            results[call["callId"]]["subagent"] = call.pop("subagent")


@register_variation
def add_gap_at_rewind_or_prune(records):
    for record in filter_by_type(records, "/rewind") + filter_by_type(records, "/prune"):
        records.insert(records.index(record), {"type": "gap", "id": f"{record['id']}:gap", "reason": "not_retained"})


@register_variation
def omit_partial_gaps(records):
    remove_records(records, lambda record: get_extension(record).get("partial"))


@register_variation
def rename_derived_ids(records):
    native = {record["id"] for record in records if record["type"] in ("message", f"{EXTENSION}/restated")}
    renamed = {
        record["id"]: f"r{len(records) - index}-x" for index, record in enumerate(records) if record["id"] not in native
    }
    renamed |= {call["callId"]: f"c-{call['id']}" for call in records if get_extension(call).get("derivedCallId")}
    for record in records:
        for fields in (
            record,
            get_extension(record),
            value := get_extension(record).get("value", {}),
            get_extension(value),
        ):
            for field in {"id", "inferenceId", "callId", "of", "supersedes", "call"} & fields.keys():
                fields[field] = renamed.get(fields[field], fields[field])


@register_variation
def use_alternative_agent_and_format_names(records):
    records[0]["agent"]["name"] = EXTENSION
    records[0]["producer"].update(name="other", source="gemini-cli-chat-recording")
    for link in (records[0].get("parent"), *(record.get("subagent") for record in records)):
        if link:
            link["session"] = link["session"].replace("gemini-cli:", f"{EXTENSION}:")


@register_variation
def convert_time_zone(records):
    for record in records:
        for field in {"ts", "startedAt"} & record.keys():
            record[field] = parse_timestamp(record[field]).astimezone(timezone(timedelta(hours=-5))).isoformat()


@register_variation
def use_file_names_for_segments(records):
    names = [segment["name"] for segment in get_extension(records[0])["segments"]]
    has_unique_file_names = len({name.rpartition("/")[2] for name in names}) == len(names)
    for fields in map(get_extension, records):
        if "source" in fields and has_unique_file_names:
            fields["source"]["segment"] = fields["source"]["segment"].removeprefix("chats/")


@register_variation
def use_other_redaction_markers(records):
    if "redacted_content" in records[0]["missing"]:
        text = json.dumps(records)
        records[:] = json.loads(
            text.replace("[REDACTED:aws-key-id]", "(secret)").replace("[REDACTED:url-password]", "***")
        )


@register_variation
def move_title_and_losses_to_session_info(records):
    update = {field: records[0].pop(field) for field in ("title", "missing") if field in records[0]}
    records[0]["missing"] = []
    records.append({"type": "session_info", "id": "late", **update})


@register_variation
def omit_optional_core_fields(records):
    records[0].pop("cwd", None)
    del records[0]["producer"]["source"]
    for record in records:
        for field in ("kind", "inferenceId", "before", "after", "branch"):
            record.pop(field, None)
        if record["type"] not in ("message", "tool_result"):
            record.pop("ts", None)


@register_variation
def omit_optional_extension_data(records):
    remove_optional_history(records)
    remove_types(records, "/native")
    required = {"projectId", "usage", "displayContent", "of", "value", "supersedes", "target"}
    for fields in map(get_extension, records):
        for field in fields.keys() - required:
            del fields[field]


@register_variation
def omit_extension(records):
    remove_records(records, lambda record: record["type"].startswith(EXTENSION))
    declare_losses(records, "native_metadata", "revision_history")
    del records[0]["extensions"]
    for record in records:
        for target in (record, *record.get("content", ())):
            target.pop("_meta", None)


@register_variation
def add_vendor_records_and_unknown_fields(records):
    for record in records:
        record["novel"] = ensure_extension(record)["novel"] = record["_meta"]["com.example"] = {"line": "x"}
    records.insert(1, {"type": "com.example/event", "id": "vendor", "text": "Anything"})
    records.append({"type": f"{EXTENSION}/event", "id": "vendor-2"})


@register_variation
def sort_object_keys(records):
    records[:] = json.loads(json.dumps(records, sort_keys=True))
