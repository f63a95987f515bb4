"""A converter that writes every field that can be derived from the recording. The reference writes none of them."""

import hashlib
import re
from types import SimpleNamespace

from gemini_conformance.formats.asr.vocabulary import REWIND, get_extension, parse_session_reference
from tests.converters.kit import ensure_extension, is_harness
from tests.support.files import filter_by_type, get_text

DERIVATIONS = {}
"""Keyed by (record or part type, field paths). Each function returns the fields to add, or a falsy value."""
COST = {"cost": {"amount": 0.5, "currency": "USD", "source": "converter_estimated"}}


def register_derivation(target, paths):
    def register(derive):
        DERIVATIONS[target, paths] = derive
        return derive

    return register


def derive_everything(sessions, used_keys):
    """Apply every derivation to `sessions`, and add the keys of those that produced a field to `used_keys`."""
    launching_calls = {
        parse_session_reference(call["subagent"]["session"]): call
        for records in sessions
        for call in filter_by_type(records, "tool_call")
        if "subagent" in call
    }
    for records in sessions:
        records.append({"type": "session_info", "id": "derived", "missing": []})
        calls = {call["callId"]: call for call in filter_by_type(records, "tool_call")}
        results = {result.get("callId"): result for result in filter_by_type(records, "tool_result")}
        for record in records:
            call, result = (by_call_id.get(record.get("callId", ""), {}) for by_call_id in (calls, results))
            arguments = call.get("input") if isinstance(call.get("input"), dict) else {}
            context = SimpleNamespace(
                records=records,
                header=records[0],
                launching_call=launching_calls.get(records[0]["sessionId"]),
                call=call,
                arguments=arguments if not call.get("truncated") else {},
                output=get_text(result) if not result.get("truncated") else "",
            )
            targets = [
                (record["type"], record),
                *((f"{part['type']} part", part) for part in record.get("content", ())),
            ]
            for (kind, paths), derive in DERIVATIONS.items():
                for target in (target for name, target in targets if name == kind):
                    if fields := derive(target, context):
                        used_keys.add((kind, paths))
                        for name, value in fields.items():
                            target[name] = target[name] | value if name in target and isinstance(value, dict) else value
        add_turn_ids(records)
    add_total_with_subagents(sessions)


def add_total_with_subagents(sessions, child_repeat_count=1):
    """Append a total that includes subagents to the session that launched all the child sessions."""
    children = [records for records in sessions if "parent" in records[0]]
    for records in (records for records in sessions if "parent" not in records[0]):
        child_ids = {parse_session_reference(call["subagent"]["session"]) for call in records if "subagent" in call}
        if children and child_ids == {child[0]["sessionId"] for child in children}:
            inferences = [
                inference
                for session in (records, *children * child_repeat_count)
                for inference in filter_by_type(session, "inference")
            ]
            usage = {
                "inputTokens": sum(inference["usage"]["inputTokens"] for inference in inferences),
                "includesSubagents": True,
            }
            records.append({"type": "session_info", "id": "all", "usage": usage})


def add_turn_ids(records):
    turn, turns = None, {}
    for record in records[1:]:
        if record.get("role") == "user" and not is_harness(record):
            turn = record["id"]
        if record["type"] == "message":
            turns[record["id"]] = turn
        if turn_id := turns.get(get_extension(record).get("message", record["id"])):
            record["turnId"] = turn_id


@register_derivation("session", "user")
def derive_user(header, context):
    return {"user": {"email": "ada@example.com", "source": "git"}}


@register_derivation("session", "repos[].path")
@register_derivation("session_info", "repos[].path")
def derive_repository_path(record, context):
    return "cwd" in context.header and {"repos": [{"path": context.header["cwd"]}]}


@register_derivation("session", "parent.callId parent.role")
def derive_parent_call(header, context):
    if "parent" in header and (call := context.launching_call):
        return {"parent": {"callId": call["callId"], "role": call["input"].get("agent_name", call["name"])}}
    return None


@register_derivation("session_info", "cost")
@register_derivation("inference", "cost")
def derive_cost(record, context):
    return COST


@register_derivation("inference", "model.provider")
def derive_provider(inference, context):
    return "model" in inference and {"model": {"provider": "google"}}


@register_derivation("message", "status")
def derive_status(message, context):
    if "inferenceId" in message:
        inference = next(record for record in context.records if record["id"] == message["inferenceId"])
        ensure_extension(message).update(
            tokens=ensure_extension(inference)["usage"],
            type="gemini",
            message=ensure_extension(message).get("id", message["id"]),
        )
    return {"status": "error" if ensure_extension(message).get("type") == "error" else "complete"}


@register_derivation("message", "phase")
def derive_phase(message, context):
    later = (record for record in context.records[context.records.index(message) + 1 :] if "requestedBy" not in record)
    following = next(
        (
            record
            for record in later
            if record["type"] in ("tool_call", REWIND) or record.get("role") in ("user", "assistant")
        ),
        {},
    )
    is_followed_by_call = following.get("type") == "tool_call"
    is_unambiguous = message["role"] == "assistant" and following.get("role") != "assistant"
    return is_unambiguous and {"phase": "commentary" if is_followed_by_call else "final"}


@register_derivation("message", "from")
def derive_sender(message, context):
    return (
        message.get("author") == "agent"
        and "parent" in context.header
        and {"from": context.header["parent"]["session"]}
    )


@register_derivation("tool_call", "locations")
def derive_locations(call, context):
    arguments = call.get("input") if isinstance(call.get("input"), dict) else {}
    if isinstance(path := arguments.get("file_path"), str) and "\\" not in path:
        return {"locations": [{"path": path, "line": arguments.get("start_line", 1)}]}
    return None


@register_derivation("tool_call", "subagent.role subagent.description")
def derive_subagent_details(call, context):
    if "subagent" in call and "prompt" in call["input"]:
        return {"subagent": {"role": call["input"]["agent_name"], "description": call["input"]["prompt"]}}
    return None


@register_derivation("tool_result", "input inputText")
def derive_result_input(result, context):
    return context.arguments and {"input": context.arguments}


@register_derivation("tool_result", "error.code")
def derive_error_code(result, context):
    code = re.search(r"\bE[A-Z]{4,}\b|\b[a-z]+_[a-z_]+\b", result.get("error", {}).get("message", ""))
    return code and {"error": {"code": code[0]}}


@register_derivation(
    "tool_result", "exec.command exec.cwd exec.exitCode exec.signal exec.stdout exec.output exec.stderr"
)
def derive_execution(result, context):
    if context.call.get("kind") != "execute" or not context.arguments:
        return None
    details = {"command": ["bash", "-c", context.arguments["command"]]}
    if "cwd" in context.header and "dir_path" not in context.arguments:
        details["cwd"] = context.header["cwd"]
    if output_match := re.search(
        r"(?s)^(?:<\w+>\n)?Output: (.*?)(\nError: |\nExit Code: |\nSignal: |\nBackground|\nProcess G|$)", context.output
    ):
        details["stdout"] = details["output"] = output_match[1].replace("(empty)", "")
    for name, label, parse in (("exitCode", "Exit Code", int), ("signal", "Signal", str), ("stderr", "Error", str)):
        if field_match := re.search(rf"\n{label}: (.*)(\n[A-Z][\w ]+: |\n</|$)", context.output):
            details[name] = parse(field_match[1])
    return {"exec": details}


@register_derivation("file_change", "before.objectId before.objectIdType after.objectId after.objectIdType")
def derive_object_ids(change, context):
    if change.get("truncated") or not {"before", "after"} <= change.keys():
        return None
    before, after = (change[side]["text"].encode() for side in ("before", "after"))
    return {
        "before": {"objectId": hashlib.sha1(b"blob %d\0" % len(before) + before).hexdigest()},
        "after": {"objectId": hashlib.sha256(after).hexdigest(), "objectIdType": "sha256"},
    }


@register_derivation("file_change", "edits")
def derive_edits(change, context):
    if "old_string" not in context.arguments:
        return None
    if change.pop("patch", None):
        context.header["missing"] = sorted({*context.header["missing"], "file_changes"})
    return {"edits": [{"oldText": context.arguments["old_string"], "newText": context.arguments["new_string"]}]}


@register_derivation("vcs", "repo parentCount")
def derive_commit_details(commit, context):
    is_root = f"(root-commit) {commit.get('commitPrefix')}" in context.output
    return (
        "cwd" in context.header
        and context.output
        and {"repo": context.header["cwd"], "parentCount": 0 if is_root else 1}
    )


@register_derivation("resource_link part", "title")
def derive_link_title(link, context):
    return {"title": link["name"]}
