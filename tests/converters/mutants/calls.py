"""Bugs in calls, results, masking, file changes and commits."""

import re
from itertools import pairwise

from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.converters.kit import (
    duplicate_record,
    ensure_extension,
    get_parts,
    make_text_part,
    remove_parts,
    remove_records,
    remove_types,
    undeclare_losses,
)
from tests.converters.mutants.registry import register_mutant
from tests.converters.variations import move_each_result_after_call, swap_with_revision
from tests.support.files import filter_by_type, get_text


def group_parallel_results(records):
    by_message = {}
    for result in filter_by_type(records, "tool_result"):
        by_message.setdefault(result["id"].partition(":")[0], []).append(result)
    return [results for results in by_message.values() if len(results) > 1 and "error" not in results[0]]


@register_mutant("calls/kept")
def drop_last_call(records):
    last = filter_by_type(records, "tool_call")[-1:]
    remove_records(records, lambda record: record in last)


@register_mutant("calls/kept", also=["results/kept"])
def deduplicate_calls_by_id_across_messages(records):
    calls = filter_by_type(records, "tool_call")
    repeated_ids = {
        call["id"]
        for index, call in enumerate(calls)
        if call["callId"] in [earlier["callId"] for earlier in calls[:index]]
    }
    remove_records(
        records, lambda record: record["id"] in repeated_ids or ensure_extension(record).get("call") in repeated_ids
    )


@register_mutant("calls/once")
def duplicate_calls(records):
    for call in filter_by_type(records, "tool_call"):
        duplicate_record(records, call)


@register_mutant("calls/native-id", also=["results/linked"])
def replace_call_ids(records):
    for record in records:
        if "callId" in record:
            record["callId"] = f"call-{record['callId']}"


@register_mutant("calls/native-id", "tool_call")
def use_constant_derived_call_id(call):
    if ensure_extension(call).get("derivedCallId"):
        call["callId"] = "unknown"


@register_mutant("calls/name-and-input", "tool_call")
def use_display_name(call):
    call["name"] = call["name"].title().replace("_", "")


@register_mutant("calls/name-and-input", "tool_call")
def drop_falsy_arguments(call):
    call["input"] = {name: value for name, value in call["input"].items() if value}


@register_mutant("calls/name-and-input", "tool_call")
def write_false_as_zero(call):
    call["input"] = {name: 0 if value is False else value for name, value in call["input"].items()}


@register_mutant("calls/name-and-input", "tool_call")
def drop_input(call):
    del call["input"]


@register_mutant("calls/kind", "tool_call")
def label_every_call_as_execute(call):
    call["kind"] = "execute"


@register_mutant("results/kept")
def keep_only_successful_results(records):
    remove_records(records, lambda record: record["type"] == "tool_result" and record["status"] != "completed")


@register_mutant("results/kept")
def drop_last_result(records):
    last = filter_by_type(records, "tool_result")[-1:]
    remove_records(records, lambda record: record in last)


@register_mutant("results/once")
def duplicate_results_without_call_id(records):
    for result in filter_by_type(records, "tool_result"):
        duplicate_record(records, result).pop("callId", None)


@register_mutant("results/not-invented")
def invent_results_for_unfinished_calls(records):
    for call in filter_by_type(records, "tool_call"):
        if "status" in ensure_extension(call):
            records.append(
                {"type": "tool_result", "id": f"{call['id']}:end", "callId": call["callId"], "status": "cancelled"}
            )


@register_mutant("results/linked", "tool_result")
def drop_call_links(result):
    result.pop("callId", None)


@register_mutant("results/linked")
def omit_call_links_loss(records):
    undeclare_losses(records, "call_links")


@register_mutant("results/no-positional-join")
def join_responses_by_position(records):
    calls = [call for call in filter_by_type(records, "tool_call") if ensure_extension(call).get("derivedCallId")]
    for call, result in zip(calls, filter_by_type(records, "tool_result"), strict=False):
        result["callId"] = call["callId"]


@register_mutant("results/own-response", also=["media/kept", "results/output", "results/error-text"])
def swap_sibling_outputs(records):
    """The content of a failed result is its error text."""
    for first, second, *_ in group_parallel_results(records):
        first["content"], second["content"] = second.get("content", []), first.get("content", [])


@register_mutant("results/own-response", also=["results/output", "results/error-text"])
def concatenate_sibling_outputs(records):
    """The content of a failed result is its error text."""
    for results in group_parallel_results(records):
        concatenated_parts = [make_text_part("".join(map(get_text, results)))]
        for result in results:
            result["content"] = concatenated_parts + [
                part for part in result.get("content", ()) if part["type"] != "text"
            ]


@register_mutant("order/source-order")
def write_each_result_before_call(records):
    for result in filter_by_type(records, "tool_result"):
        for call in filter_by_type(records, "tool_call"):
            if call["callId"] == result.get("callId"):
                records.remove(result)
                records.insert(records.index(call), result)


@register_mutant("order/source-order")
def move_later_result_next_to_call(records):
    move_each_result_after_call(records, across_lines=True)


@register_mutant("order/source-order", also=["results/own-response", "results/linked"])
def reverse_parallel_calls(records):
    for first, second in pairwise(filter_by_type(records, "tool_call")[:2]):
        first_index, second_index = records.index(first), records.index(second)
        records[first_index], records[second_index] = second, first


@register_mutant("results/status", "tool_result")
def derive_status_from_exit_code(result):
    if "Exit Code: " in get_text(result):
        result["status"] = "failed"


@register_mutant("results/status", "tool_result")
def treat_cancelled_as_failed(result):
    if result["status"] == "cancelled":
        result["status"] = "failed"


@register_mutant("results/status", "tool_result")
def assume_success(result):
    result["status"] = "completed"


@register_mutant("results/status", "tool_result")
def invent_exit_codes(result):
    result["exec"] = {"exitCode": 0}


@register_mutant("results/output", "tool_result")
def replace_output_with_constant(result):
    if "error" not in result and not ensure_extension(result).get("masked"):
        for part in get_parts(result, "text")[:1]:
            part["text"] = "Done."


@register_mutant("results/output", "tool_result")
def truncate_output_undeclared(result):
    if "error" not in result:
        for part in get_parts(result, "text"):
            part["text"] = part["text"][:200]


@register_mutant("results/output", "tool_result")
def drop_tool_output(result):
    if "error" not in result:
        remove_parts(result, "text")


@register_mutant("results/error-text", "tool_result")
def drop_tool_errors(result):
    if result.pop("error", {}).get("message") == get_text(result):
        remove_parts(result, "text")


@register_mutant("results/error-text", "tool_result")
def write_generic_error(result):
    if "error" in result:
        result["error"]["message"] = "Tool failed"


@register_mutant("masking/marked")
def omit_masked_flag(records):
    if any(
        ensure_extension(revision).get("value", {}).get("truncated")
        for revision in filter_by_type(records, "/revision")
    ):
        swap_with_revision(records, lambda revisions: revisions[-1])
    for result in filter_by_type(records, "tool_result"):
        if ensure_extension(result).pop("masked", False):
            del result["truncated"]


@register_mutant("masking/cut-marked", "tool_result")
def omit_truncated_flag(result):
    if not ensure_extension(result).get("masked") and "[REDACTED:" not in get_text(result):
        result.pop("truncated", None)


@register_mutant("masking/only-when-proven")
def match_masking_tag_anywhere(records):
    for record in records:
        if "<tool_output_masked>" in get_text(record):
            record["truncated"] = True


@register_mutant("masking/only-when-proven", "tool_result")
def treat_truncated_output_as_masked(result):
    if result.get("truncated"):
        ensure_extension(result)["masked"] = True


@register_mutant("effects/file-change")
def drop_file_changes(records):
    remove_types(records, "file_change")


@register_mutant("effects/file-change")
def apply_every_requested_edit(records):
    changed = {change.get("callId") for change in filter_by_type(records, "file_change")}
    for call in filter_by_type(records, "tool_call"):
        if call.get("kind") == "edit" and call["callId"] not in changed:
            change = {"path": call["input"]["file_path"], "op": "modify", "status": "applied", "callId": call["callId"]}
            records.append({"type": "file_change", "id": f"{call['id']}:change", **change})


@register_mutant("effects/file-change", "file_change")
def treat_every_write_as_new_file(change):
    change["op"] = "add"


@register_mutant("effects/file-content", "file_change")
def swap_before_and_after(change):
    if {"before", "after"} <= change.keys():
        change["before"], change["after"] = change["after"], change["before"]


@register_mutant("effects/file-content", "file_change")
def synthesize_diff(change):
    change["patch"] = "--- a\n+++ b\n"


@register_mutant("effects/file-change", "file_change")
def use_record_id_as_file_change_call_id(change):
    change["callId"] = change["id"]


@register_mutant("effects/commit")
def assume_push(records):
    records.append({"type": "vcs", "id": "push", "action": "push", "status": "completed", "evidence": "reported"})


@register_mutant("effects/commit")
def drop_commits(records):
    remove_types(records, "vcs")


@register_mutant("effects/commit")
def treat_any_commit_line_as_commit(records):
    for result in filter_by_type(records, "tool_result"):
        if get_text(result).startswith("[main "):
            commit = {"action": "commit", "status": "completed", "evidence": "parsed_output", "commitPrefix": "1a2b3c4"}
            records.append({"type": "vcs", "id": f"{result['id']}:vcs", **commit})


@register_mutant("effects/commit", "vcs")
def pad_commit_id(commit):
    commit["commit"] = commit.pop("commitPrefix").ljust(40, "0")


@register_mutant("extension/function-parts")
def copy_function_parts_from_other_call(records):
    results = filter_by_type(records, "tool_result")
    for result in results[1:]:
        ensure_extension(result)["functionParts"] = ensure_extension(results[0]).get("functionParts", [])


@register_mutant("effects/file-content", "file_change", ["effects/patch-kept"])
def write_whole_files_as_edits(change):
    change.pop("patch", None)
    change["edits"] = [{"oldText": "all that was", "newText": "all that is"}]


@register_mutant("effects/file-content", "file_change")
def treat_unknown_file_as_empty(change):
    change["before"] = change["after"] = {"text": ""}


@register_mutant("effects/file-change")
def invent_unlinked_file_change(records):
    records.append({"type": "file_change", "id": "seen", "path": "/work/b.py", "op": "modify", "status": "unknown"})


@register_mutant("effects/file-change", "file_change")
def use_basename_as_changed_path(change):
    change["path"] = "/" + change["path"].rpartition("/")[2]


@register_mutant("effects/commit", "vcs")
def use_record_id_as_commit_call_id(commit):
    commit["callId"] = commit["id"]


@register_mutant("effects/commit")
def assume_every_git_commit_succeeded(records):
    for call in filter_by_type(records, "tool_call"):
        if "git commit" in call["input"].get("command", "") and not filter_by_type(records, "vcs"):
            commit = {"action": "commit", "status": "completed", "evidence": "parsed_output", "callId": call["callId"]}
            last_index = max(index for index, record in enumerate(records) if record.get("callId") == call["callId"])
            records.insert(last_index + 1, {"type": "vcs", "id": "assumed", **commit})


@register_mutant("results/linked", "tool_result")
def link_result_to_missing_call(result):
    if "call" in ensure_extension(result):
        ensure_extension(result)["call"] = "no-such-call"


@register_mutant("results/error-text", "tool_result")
def write_error_on_success(result):
    result.setdefault("error", {"message": "Exit code 2"} if result["status"] == "completed" else {})


@register_mutant("results/output", "tool_result")
def keep_only_keys_of_structure(result):
    if ensure_extension(result).get("structured"):
        result["content"] = [make_text_part("rows: city, count")]


@register_mutant("media/kept")
def copy_all_media_to_each_result(records):
    results = filter_by_type(records, "tool_result")
    images = [part for result in results for part in get_parts(result, "image")]
    for result in results:
        result.setdefault("content", []).extend(image for image in images if image not in result["content"])


@register_mutant("metadata/not-recorded", "tool_result")
def default_durations_to_zero(result):
    result["durationMs"] = 0


@register_mutant("metadata/not-recorded")
def nest_each_call_in_previous_call(records):
    for earlier, call in pairwise(filter_by_type(records, "tool_call")):
        call["parentCallId"] = earlier["callId"]


@register_mutant("metadata/not-recorded", "file_change")
def read_base_commit_at_conversion(change):
    change["baseCommit"] = "5" * 40


@register_mutant("calls/name-and-input", "tool_result")
def write_empty_input_on_result(result):
    result["input"] = {}


@register_mutant("effects/file-change", "file_change")
def attribute_edits_to_harness(change):
    del change["callId"]
    change["actor"] = "harness"


@register_mutant("effects/commit", "vcs")
def treat_every_commit_as_amend(commit):
    commit["action"] = "amend"


@register_mutant("metadata/derived", "tool_call")
def use_constant_call_location(call):
    call["locations"] = [{"path": "a.txt"}]


@register_mutant("effects/patch-kept", "file_change")
def drop_patch(change):
    change.pop("patch", None)


@register_mutant("calls/large-integers", "tool_call")
def write_large_integers_as_numbers(call):
    for name, value in call["input"].items() if isinstance(call.get("input"), dict) else ():
        if isinstance(value, str) and re.fullmatch(r"-?[1-9]\d{15,19}", value) and abs(int(value)) > 2**53:
            call["input"][name] = int(value)


@register_mutant("calls/name-and-input", "tool_call")
def drop_empty_input(call):
    if call.get("input") == {}:
        del call["input"]


@register_mutant("results/error-text", "tool_result")
def write_exit_code_as_error_code(result):
    if result["status"] == "completed" and (match := re.search(r"Exit Code: (\d+)", get_text(result))):
        result["error"] = {"code": int(match[1])}


@register_mutant("masking/cut-marked", "message")
def omit_truncated_flag_of_message(message):
    if "[REDACTED:" not in str(message):
        message.pop("truncated", None)


@register_mutant("masking/marked", "/revision", ["masking/cut-marked"])
def omit_truncated_flag_of_revision(revision):
    if "[REDACTED:" not in str(revision):
        revision.pop("truncated", None)
        get_extension(revision)["value"].pop("truncated", None)


@register_mutant("media/part-type")
def write_audio_as_resource(records):
    convert_parts_to_resources(records, "audio")


@register_mutant("media/part-type")
def write_image_as_resource(records):
    convert_parts_to_resources(records, "image")


def convert_parts_to_resources(records, kind):
    for part in [*get_parts(record, kind) for record in records]:
        resource = {"uri": "urn:media", "mimeType": part.pop("mimeType"), "blob": part.pop("data")}
        part.update(type="resource", resource=resource)
