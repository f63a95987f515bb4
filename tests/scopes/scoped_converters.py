"""For each named scope, a function that edits the reference output into that of a tool with this scope."""

import json
from collections import Counter
from functools import reduce

from msgspec.structs import replace

from gemini_conformance import named_scope
from gemini_conformance.formats.asr.vocabulary import CORE_TYPES, get_extension
from tests.converters.in_memory import judge_files
from tests.converters.kit import encode_reference_output
from tests.support.files import encode_jsonl, filter_by_type


def drop_types(records, *kinds):
    dropped_ids = {record["id"] for kind in kinds for record in filter_by_type(records, kind)}
    records[:] = [record for record in records if not {record["id"], get_extension(record).get("of")} & dropped_ids]


def unwrap_revisions(records):
    """Return `records`, with each revision replaced by its value."""
    return [get_extension(record).get("value", record) for record in records]


def drop_parts(records, *kinds):
    for value in unwrap_revisions(records):
        if "content" in value:
            value["content"] = [part for part in value["content"] if part["type"] not in kinds]


def drop_fields(records, *names):
    for value in unwrap_revisions(records):
        for name in names:
            value.pop(name, None)


def keep_surviving_records(records):
    records[:], _ = named_scope(["surviving"]).narrow(records)
    drop_types(records, "/rewind", "/prune", "/order", "/members")


def drop_subagents(records):
    drop_fields(records, "subagent")
    if "parent" in records[0]:
        records.clear()


def drop_tools(records):
    drop_types(records, "tool_call", "tool_result", "file_change", "vcs")


def drop_usage(records):
    drop_types(records, "inference")
    drop_fields(records, "inferenceId")


def drop_reasoning(records):
    drop_parts(records, "reasoning")


def drop_media(records):
    drop_parts(records, "image", "audio", "resource", "resource_link")


def keep_core_fields(records):
    records[:] = [record for record in records if record["type"] in CORE_TYPES - {"gap", "file_change", "vcs"}]
    new_call_ids = {call["id"]: f"call-{index}" for index, call in enumerate(filter_by_type(records, "tool_call"))}
    new_call_ids |= {call["callId"]: new_call_ids[call["id"]] for call in filter_by_type(records, "tool_call")}
    for index, record in enumerate(records):
        link = (
            record["id"] if record["type"] == "tool_call" else get_extension(record).get("call", record.get("callId"))
        )
        record.update({"callId": new_call_ids[link]} if link in new_call_ids else {})
        record.update({} if record["type"] == "inference" else {"id": f"m{index}"})  # May collide with native IDs.
        drop_fields(record.get("content", ()), "_meta", "author", "origin")
    drop_fields(records, "_meta", "author", "origin", "ts", "startedAt", "title", "cwd", "truncated", "extensions")
    records[0]["missing"] = ["model"]
    del records[0]["producer"]["source"]
    if not any(record["type"] in ("message", "tool_call", "tool_result", "inference") for record in records):
        records.clear()


def keep_usage_totals(records):
    totals = Counter()
    for inference in filter_by_type(records, "inference"):
        totals.update(inference.get("usage", {}))
    header = {name: records[0][name] for name in ("type", "id", "formatVersion", "agent", "sessionId", "producer")}
    records[:] = [header, {"type": "session_info", "id": "totals", "usage": dict(totals)}] if totals.total() else []


CHANGES_BY_SCOPE = {
    "surviving": keep_surviving_records,
    "no-subagents": drop_subagents,
    "no-tools": drop_tools,
    "no-usage": drop_usage,
    "no-reasoning": drop_reasoning,
    "no-media": drop_media,
    "core-only": keep_core_fields,
    "usage-totals": keep_usage_totals,
}


def sort_scope_names(names):
    """Return `names` in the order in which their changes apply."""
    return [name for name in CHANGES_BY_SCOPE if name in names]


def decode_files(files):
    return [list(map(json.loads, data.splitlines())) for data in files]


def apply_scope(files, name):
    """Return the bytes of each output file after the change of the scope `name`."""
    sessions = decode_files(files)
    for records in sessions:
        CHANGES_BY_SCOPE[name](records)
    return tuple(encode_jsonl(records) for records in sessions if records)


def build_scoped_output(case, names):
    return decode_files(reduce(apply_scope, sort_scope_names(names), encode_reference_output(case)))


def judge_sessions(case, sessions, scope):
    """Judge `sessions` as the output for `case`. `scope` is a `Scope` or a list of names."""
    scope = scope if hasattr(scope, "limits") else named_scope(scope)
    return judge_files(replace(case, scope=scope), list(map(encode_jsonl, sessions)))


def list_errors(verdict):
    return [(finding.rule.id, finding.message) for finding in verdict.findings if finding.severity == "error"]
