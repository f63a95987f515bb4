"""Valid variations of calls, results, media and effects. Each is tested alone, since they do not compose."""

import json
import re
from hashlib import sha256

from gemini_conformance.formats.asr.history import surviving_history
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from tests.converters.kit import (
    declare_losses,
    ensure_extension,
    get_parts,
    get_text_messages,
    is_harness,
    make_text_part,
    remove_parts,
    remove_records,
    remove_types,
)
from tests.converters.variations import write_duplicates_as_messages, write_reasoning_as_separate_records
from tests.support.files import filter_by_type, get_text

DETAIL_VARIATIONS = []


def register_variation(change):
    DETAIL_VARIATIONS.append(change)
    return change


def index_calls_by_id(records):
    return {call["callId"]: call for call in filter_by_type(records, "tool_call")}


@register_variation
def write_input_as_text(records):
    for call in filter_by_type(records, "tool_call"):
        call["inputText"] = json.dumps(call.pop("input"))


@register_variation
def add_default_tool_kind(records):
    for call in filter_by_type(records, "tool_call"):
        call.setdefault("kind", "other")


@register_variation
def use_result_timestamp_for_calls(records):
    calls = index_calls_by_id(records)
    for result in filter_by_type(records, "tool_result"):
        call = calls.get(result.get("callId"))
        if call and "ts" in result and ensure_extension(call)["source"] == ensure_extension(result)["source"]:
            call["ts"] = result["ts"]


@register_variation
def use_response_timestamp_and_position_for_results(records):
    responses = {
        ensure_extension(members)["source"].get("line"): members for members in filter_by_type(records, "/members")
    }
    for result in filter_by_type(records, "tool_result"):
        members = responses.get(ensure_extension(result).get("again", [0])[0])
        if members and "ts" in members and "index" not in ensure_extension(members)["source"]:
            result["ts"], ensure_extension(result)["source"] = members["ts"], ensure_extension(members)["source"]


@register_variation
def prefix_segments_with_parent_directory(records):
    for message in filter_by_type(records, "message"):
        ensure_extension(message)["source"]["segment"] = f"project\\{ensure_extension(message)['source']['segment']}"


@register_variation
def serialize_structures_with_repr(records):
    for result in filter_by_type(records, "tool_result"):
        if ensure_extension(result).pop("structured", False):
            result["content"] = [make_text_part(repr(json.loads(get_text(result))))]


@register_variation
def parse_exit_codes_from_output(records):
    calls = index_calls_by_id(records)
    for result in filter_by_type(records, "tool_result"):
        codes = re.findall(r"(?m)^Exit Code: (\d+)$", get_text(result))
        if codes and calls.get(result.get("callId"), {}).get("kind") == "execute":
            result["exec"] = {"exitCode": int(codes[-1])}


@register_variation
def keep_shared_call_id_on_one_result(records):
    for result in [result for result in filter_by_type(records, "tool_result") if "call" in ensure_extension(result)][
        :1
    ]:
        result["callId"] = next(call["callId"] for call in records if call["id"] == ensure_extension(result)["call"])


@register_variation
def omit_audio_from_results(records):
    """Only where a notice has the audio too. Older writers record it in the result alone."""
    if any(get_parts(message, "audio") for message in filter_by_type(records, "message")):
        for result in filter_by_type(records, "tool_result"):
            remove_parts(result, "audio")


@register_variation
def write_files_as_vendor_parts(records):
    for message in filter_by_type(records, "message"):
        for part in get_parts(message, "resource"):
            native = {"inlineData": {"mimeType": part["resource"]["mimeType"], "data": part.pop("resource")["blob"]}}
            part.update(type="com.example/part", _meta={"com.example": native})


@register_variation
def omit_images_from_masked_revisions(records):
    for revision in filter_by_type(records, "/revision"):
        if ensure_extension(value := ensure_extension(revision)["value"]).get("masked"):
            remove_parts(value, "image")


@register_variation
def use_call_input_paths(records):
    for index, change in enumerate(filter_by_type(records, "file_change")):
        call_input = index_calls_by_id(records)[change["callId"]]["input"]["file_path"]
        change["path"] = f"./{call_input}" if index % 2 and "cwd" in records[0] else call_input


@register_variation
def derive_edits_from_call_input(records):
    for change in filter_by_type(records, "file_change"):
        call_input = index_calls_by_id(records)[change["callId"]]["input"]
        if "old_string" in call_input:
            if change.pop("patch", None):
                declare_losses(records, "file_changes")
            change["edits"] = [{"oldText": call_input["old_string"], "newText": call_input["new_string"]}]
        elif change["op"] == "add":
            change["before"] = {"text": ""}


@register_variation
def omit_effect_status_and_links(records):
    for effect in filter_by_type(records, "file_change") + filter_by_type(records, "vcs"):
        effect.update(status="unknown", **{"op": "unknown"} if "op" in effect else {"action": "commit"})
        del effect["callId"]


@register_variation
def add_failed_edits_and_commits(records):
    effect_call_ids = {
        record.get("callId") for record in filter_by_type(records, "file_change") + filter_by_type(records, "vcs")
    }
    results = {result.get("callId"): result for result in filter_by_type(records, "tool_result")}
    for call_id, call in index_calls_by_id(records).items():
        failed = {"id": f"{call['id']}:failed", "status": "failed", "callId": call_id}
        result = results.get(call_id, {})
        has_failed = result.get("status") in ("failed", "cancelled")
        if call.get("kind") == "edit" and has_failed and call_id not in effect_call_ids:
            records.append({"type": "file_change", "path": call["input"]["file_path"], "op": "modify", **failed})
        elif (
            call_id not in effect_call_ids and "git commit" in str(call["input"]) and "Exit Code: " in get_text(result)
        ):
            records.append({"type": "vcs", "action": "commit", "evidence": "parsed_output", **failed})


@register_variation
def write_duplicates_as_messages_with_derived_ids(records):
    duplicate = {record["id"] for record in filter_by_type(records, "/restated")}
    write_duplicates_as_messages(records)
    for record in records:
        record["id"] += ":copy" if record["id"] in duplicate else ""


@register_variation
def repeat_context_per_segment(records):
    contexts = {message["id"]: message for message in records if message.get("origin") == "injected"}
    for members in filter_by_type(records, "/members"):
        context = contexts.get(ensure_extension(members)["ids"][0])
        if context and ensure_extension(context)["source"]["segment"] != ensure_extension(members)["source"]["segment"]:
            context_copy = {
                "type": "message",
                "id": f"{members['id']}:m",
                "role": "user",
                "content": context["content"],
            }
            records.insert(records.index(members), context_copy)


@register_variation
def move_native_id_to_reasoning_record(records):
    if not filter_by_type(records, "/revision"):
        for reply in get_text_messages(records, "assistant"):
            if thoughts := get_parts(reply, "reasoning"):
                remove_parts(reply, "reasoning")
                record = {"type": "message", "id": reply["id"], "role": "assistant", "content": thoughts}
                records.insert(records.index(reply), record)
                reply["id"] += ":text"


@register_variation
def write_subjects_as_separate_strings(records):
    for message in filter_by_type(records, "message"):
        for part in get_parts(message, "reasoning"):
            part["summary"] = [text for text in (ensure_extension(part).pop("subject", None), *part["summary"]) if text]


@register_variation
def write_thoughts_as_summary_and_text(records):
    for message in filter_by_type(records, "message"):
        for part in get_parts(message, "reasoning"):
            part["text"] = part["summary"][0]


@register_variation
def write_unknown_messages_as_messages(records):
    for record in filter_by_type(records, "/native"):
        if message_id := ensure_extension(record)["native"].get("id"):
            content = [make_text_part(ensure_extension(record)["native"]["content"])]
            records.insert(
                records.index(record), {"type": "message", "id": message_id, "role": "system", "content": content}
            )


@register_variation
def write_unknown_records_as_gaps(records):
    for record in filter_by_type(records, "/native"):
        records[records.index(record)] = {"type": "gap", "id": record["id"], "reason": "unparseable"}


@register_variation
def write_partly_invalid_line_as_gap(records):
    lines = [
        ensure_extension(gap)["source"]
        for gap in filter_by_type(records, "gap")
        if ensure_extension(gap).get("partial")
    ]
    remove_records(records, lambda record: record["type"] != "gap" and ensure_extension(record).get("source") in lines)


@register_variation
def add_gap_at_legacy_document_or_compaction(records):
    summaries = [record for record in records if record.get("origin") == "compaction"]
    if ensure_extension(records[0]).get("assembly") or summaries:
        index = records.index(summaries[-1]) + 1 if summaries else len(records)
        records.insert(index, {"type": "gap", "id": "earlier", "reason": "not_retained"})


@register_variation
def attribute_shell_output_to_harness(records):
    for message in records:
        if message.get("origin") == "command":
            message["author"] = "harness"


@register_variation
def omit_optional_messages_from_history(records):
    remove_records(records, is_harness)
    remove_types(records, "/members", "/restated")
    written = {message["id"] for message in filter_by_type(records, "message")}
    for record in filter_by_type(records, "/prune") + filter_by_type(records, "/rewind"):
        ensure_extension(record)["removed"] = [
            message_id for message_id in ensure_extension(record)["removed"][::-1] if message_id in written
        ]


@register_variation
def derive_scope_from_kind(records):
    if ensure_extension(records[0]).get("native", {}).get("kind") == "subagent":
        ensure_extension(records[0])["scope"] = "subagent"


@register_variation
def add_cwd_that_matches_project_hash(records):
    if ensure_extension(records[0]).get("projectId") == sha256(b"/work/app").hexdigest():
        records[0].setdefault("cwd", "/work/app")


@register_variation
def use_snapshot_whitespace(records):
    for message in records:
        if ensure_extension(message).get("whitespaceVaries"):
            message["content"].append(make_text_part("\n"))


@register_variation
def omit_revision_output_with_declared_loss(records):
    for revision in filter_by_type(records, "/revision"):
        value = ensure_extension(revision)["value"]
        if value["type"] == "tool_result" and "error" not in value:
            declare_losses(records, "tool_output")
            ensure_extension(revision)["value"] = {
                "type": "tool_result",
                "status": value["status"],
                "_meta": {EXTENSION: {}},
            }


@register_variation
def redact_more_than_reference(records):
    text = json.dumps(records)
    if "Read first." in text or "key=[REDACTED" in text:
        records[:] = json.loads(text.replace("Read first.", "Read [redacted].").replace("key=", "***="))
        declare_losses(records, "redacted_content")
        for record in records:
            if "[redacted]" in json.dumps(record):
                record["truncated"] = True


@register_variation
def repeat_input_on_result(records):
    calls = index_calls_by_id(records)
    for result in filter_by_type(records, "tool_result"):
        if (call := calls.get(result.get("callId"))) and not call.get("truncated"):
            call["requestedBy"], result["input"] = call.get("requestedBy", "model"), call["input"]
            result["exec"] = {"command": call["input"]["command"]} if "command" in call["input"] else {}


@register_variation
def add_configured_user_and_repository(records):
    records[0].update(user={"name": "Ada", "source": "configured"}, repos=[{"path": records[0].get("cwd", ".")}])


@register_variation
def split_thoughts_across_strings_and_parts(records):
    for index, message in enumerate(filter_by_type(records, "message")):
        for part in get_parts(message, "reasoning"):
            text = part["summary"][0]
            if text and "[REDACTED" not in text and index % 2:
                part["summary"] = [text[:4], text[4:]]
            elif text and "[REDACTED" not in text:
                part["summary"] = [text[:4]]
                message["content"].insert(
                    [id(other) for other in message["content"]].index(id(part)) + 1,
                    {"type": "reasoning", "text": text[4:]},
                )


@register_variation
def omit_media_data_with_declared_loss(records):
    for record in records:
        for part in get_parts(record, "image", "audio"):
            del part["data"]
            record["truncated"] = True
            declare_losses(records, "media")


@register_variation
def move_prunes_after_snapshot_messages(records):
    for prune in filter_by_type(records, "/prune"):
        position = [ensure_extension(prune)["source"][field] for field in ("segment", "line")]
        same_line_records = [
            record
            for record in records[1:]
            if [ensure_extension(record)["source"].get(field) for field in ("segment", "line")] == position
        ]
        end = records.index(same_line_records[-1])
        records.insert(end, records.pop(records.index(prune)))


@register_variation
def write_full_order_for_partial_reorder(records):
    for members in [
        members for members in filter_by_type(records, "/members") if ensure_extension(members).get("reorders")
    ]:
        source = ensure_extension(members)["source"]
        order = surviving_history(records[: records.index(members) + 1])[source["segment"]]
        members.update(type=f"{EXTENSION}/order", _meta={EXTENSION: {"source": source, "order": order}})


@register_variation
def split_insertions_and_omit_index(records):
    for members in filter_by_type(records, "/members"):
        fields = ensure_extension(members)
        source = {name: value for name, value in fields["source"].items() if name != "index"}
        if "line" in source and "index" in fields["source"]:
            anchors = zip(fields["ids"], [fields["after"], *fields["ids"]], strict=False)
            insertions = [{"source": source, "ids": [name], "after": after} for name, after in anchors]
            records[(start_index := records.index(members)) : start_index + 1] = [
                {"type": members["type"], "id": f"{members['id']}:{index}", "_meta": {EXTENSION: insertion}}
                for index, insertion in enumerate(insertions)
            ]


@register_variation
def repeat_reply_fields_on_thought_records(records):
    replies = {f"{record['id']}:thoughts": record for record in records}
    write_reasoning_as_separate_records(records)
    for record in (record for record in records if record["id"] in replies):
        reply = replies[record["id"]]
        record.update({field: reply[field] for field in ("ts", "author", "origin", "inferenceId") if field in reply})
        ensure_extension(record)["source"] = ensure_extension(reply)["source"]


@register_variation
def write_false_flags_explicitly(records):
    for record in filter_by_type(records, "message") + filter_by_type(records, "tool_result"):
        record.setdefault("truncated", False)
        ensure_extension(record).update(
            {flag: ensure_extension(record).get(flag, False) for flag in ("masked", "structured", "whitespaceVaries")}
        )


@register_variation
def add_numbered_turn_ids(records):
    turn_count = 0
    for record in records[1:]:
        turn_count += record.get("role") == "user" and not is_harness(record)
        if record["type"] in ("message", "tool_call", "tool_result", "inference"):
            record["turnId"] = f"turn-{max(turn_count, 1)}"


@register_variation
def repeat_call_links_on_results(records):
    calls = index_calls_by_id(records)
    for result in filter_by_type(records, "tool_result"):
        if call := calls.get(result.get("callId")):
            result.update({"inferenceId": call["inferenceId"]} if "inferenceId" in call else {})
            ensure_extension(result).update(call=call["id"], message=ensure_extension(call)["message"])


@register_variation
def move_authorship_to_parts(records):
    for message in (message for message in filter_by_type(records, "message") if message["content"]):
        authorship = {field: message.pop(field) for field in ("author", "origin") if field in message}
        message["content"] = [authorship | part for part in message["content"]]


@register_variation
def add_positioned_gap_at_each_rewrite(records):
    for segment in ensure_extension(records[0])["segments"]:
        for line in segment.get("rewriteLines", ()):
            sources = [(index, ensure_extension(record)["source"]) for index, record in enumerate(records) if index]
            lines = [
                (index, source.get("line", 0)) for index, source in sources if source["segment"] == segment["name"]
            ]
            end_index = lines[-1][0] + 1 if lines else len(records)
            gap_index = next((index for index, other_line in lines if other_line > line), end_index)
            records.insert(gap_index, {"type": "gap", "id": f"rewrite-{len(records)}", "reason": "not_retained"})
            ensure_extension(records[gap_index])["source"] = {"segment": segment["name"], "line": line}


def unwrap_revisions(records):
    return [
        ensure_extension(record)["value"] if record["type"] == f"{EXTENSION}/revision" else record for record in records
    ]


@register_variation
def omit_positions(records):
    for record in records:
        ensure_extension(record).pop("source", None), ensure_extension(record).pop("again", None)


@register_variation
def truncate_output_with_declared_loss(records):
    for result in filter_by_type(unwrap_revisions(records), "tool_result"):
        if (
            len(get_parts(result, "text")) == 1
            and len(get_text(result)) > 24
            and not ensure_extension(result).get("structured")
        ):
            declare_losses(records, "tool_output")
            get_parts(result, "text")[0]["text"], result["truncated"] = get_text(result)[:24], True


@register_variation
def use_system_role_for_harness_messages(records):
    for message in filter(is_harness, unwrap_revisions(records)):
        message["role"] = "system"


@register_variation
def write_context_as_developer_instructions(records):
    for message in filter_by_type(records, "message"):
        if message.get("origin") == "injected" and get_text(message).startswith("<session_context>"):
            message.update(role="developer", origin="instructions")


@register_variation
def add_vendor_fields_to_usage(records):
    for inference in filter_by_type(records, "inference"):
        inference.setdefault("usage", {}).update(toolTokens=1, _meta={"com.example.converter": {"tier": "free"}})


@register_variation
def write_gap_for_unknown_record(records):
    for record in filter_by_type(records, "/native"):
        del record["_meta"]
        record.update(type="gap", reason="not_recorded", count=1)
