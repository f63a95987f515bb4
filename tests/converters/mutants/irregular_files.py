"""Bugs that only the irregular files of real `~/.gemini` directories expose."""

import json
import re

from tests.converters.kit import ensure_extension, get_parts, modify_input_files, modify_input_lines, remove_records
from tests.converters.mutants.parsing import get_snapshot, list_messages
from tests.converters.mutants.registry import TURN_RULES, register_mutant
from tests.support.files import filter_by_type

DUPLICATION_RULES = (
    "messages/once",
    "messages/native-id",
    "calls/once",
    "results/once",
    "usage/counted-once",
    "reasoning/thought-kept",
    "extension/native-fields",
    "order/source-order",
)
"""The rules that reading a file twice violates."""


def disguise_duplicate_file(path):
    """Change the name, IDs and start time of `path`, so that the reference does not detect it as a duplicate."""
    data = re.sub(rb'("(?:id|\$rewindTo)": ?"[^"]*)', rb"\1-again", path.read_bytes())
    path.unlink()
    path.with_name("session-again.jsonl").write_bytes(re.sub(rb'("startTime": ?")\d+', rb"\g<1>2999", data))


def read_legacy_documents(directory):
    """Yield `(path, document)` for each intact legacy document that has no migrated sibling."""
    for path in directory.rglob("session-*.json"):
        if not path.with_suffix(".jsonl").exists() and re.search(rb"\n}\s*$", data := path.read_bytes()):
            yield path, json.loads(data)


@register_mutant("calls/name-and-input", "tool_call")
def strip_signatures_from_inputs(call):
    if isinstance(call.get("input"), dict):
        call["input"].pop("thoughtSignature", None)


@register_mutant("effects/commit")
def keep_only_first_commit_per_call(records):
    first = {commit.get("callId"): commit for commit in reversed(filter_by_type(records, "vcs"))}
    remove_records(records, lambda record: record["type"] == "vcs" and record is not first[record.get("callId")])


@register_mutant("reasoning/thought-kept", "message", ["messages/text-exact"])
def treat_thought_label_as_thought(message):
    for part in get_parts(message, "text"):
        if part["text"].startswith("[Thought: true]") and message.get("author") == "model":
            _, thought, part["text"] = part["text"].split("[Thought: true]")
            message["content"].insert(0, {"type": "reasoning", "summary": [thought], "visibility": "summary"})


@register_mutant("calls/not-invented", modify_input_lines, ["extension/unknown-data"])
def treat_executed_code_as_call(lines):
    for message in list_messages(lines):
        for part in message["content"] if isinstance(message.get("content"), list) else ():
            if "executableCode" in part:
                message["toolCalls"] = [{"id": "code", "name": "code_execution", "args": part["executableCode"]}]


@register_mutant("messages/reply-kept", modify_input_lines, [*TURN_RULES, "damage/gap"])
def stop_at_null_in_snapshot(lines):
    stop = next((index for index, line in enumerate(lines) if None in (get_snapshot(line) or ())), len(lines))
    del lines[stop:]


@register_mutant("calls/kept", modify_input_lines, TURN_RULES)
def skip_message_with_null_content(lines):
    for line in lines:
        if line.get("content", "") is None:
            line.clear()


@register_mutant("damage/no-false-gap", modify_input_files, DUPLICATION_RULES)
def read_temporary_files(directory):
    for path in directory.rglob("*.jsonl.tmp-*"):
        disguise_duplicate_file(path)


@register_mutant("messages/once", modify_input_files, [*DUPLICATION_RULES, "history/legacy-is-snapshot"])
def read_both_migrated_siblings(directory):
    for path in list(directory.rglob("*.json")):
        if path.with_suffix(".jsonl").exists():
            disguise_duplicate_file(path)


@register_mutant("messages/once", modify_input_files, [*DUPLICATION_RULES, "history/rewind-shown"])
def treat_archived_copy_as_new_segment(directory):
    for path in list(directory.glob("chats/archives/*.jsonl")):
        if (directory / "chats" / path.name).exists():
            disguise_duplicate_file(path)


@register_mutant("identity/no-extra-session", modify_input_files)
def treat_any_json_with_session_id_as_recording(directory):
    for path in directory.glob("chats/*.json"):
        if not path.name.startswith("session-"):
            path.write_bytes(path.read_bytes().replace(b'{"sessionId"', b'{"messages":[],"projectHash":"","sessionId"'))


@register_mutant("identity/session-present", modify_input_files)
def identify_sessions_by_file_name(directory):
    by_suffix = {}
    for path in sorted(directory.glob("chats/session-*-????????.jsonl")):
        session_id = path.read_bytes().partition(b",")[0]
        if by_suffix.setdefault(path.stem[-8:], session_id) != session_id:
            path.unlink()


@register_mutant("identity/session-present", modify_input_files)
def skip_document_with_no_messages(directory):
    for path, document in list(read_legacy_documents(directory)):
        if document.get("messages") == []:
            path.unlink()


@register_mutant("usage/counted-once", modify_input_files, ["messages/once", "extension/native-fields", "usage/linked"])
def assume_unique_message_ids_in_document(directory):
    for path, document in read_legacy_documents(directory):
        ids = [message["id"] for message in document.get("messages", ())]
        if len(set(ids)) < len(ids):
            for index, message in enumerate(document["messages"]):
                message["id"] += "-again" * (message["id"] in ids[:index])
            path.write_text(json.dumps(document))


@register_mutant("calls/kept", modify_input_lines, ["results/kept", "results/linked", "results/output"])
def treat_rescheduled_call_as_stale(lines):
    finished, reused = set(), set()
    for line in lines:
        for entry in line.get("toolCalls") or ():
            if entry.get("status") == "scheduled" and entry.get("id") in finished:
                reused.add(entry["id"])
            elif entry.get("status") == "success":
                finished.add(entry.get("id"))
        if any(f"'id': '{call_id}'" in str(line) for call_id in reused):
            line.clear()


@register_mutant("metadata/cwd", "session", ["metadata/project-id"])
def use_project_of_first_segment(header):
    if "cwd" in (first := ensure_extension(header)["segments"][0]):
        header["cwd"], ensure_extension(header)["projectId"] = first["cwd"], first["projectId"]


@register_mutant("damage/gap")
def omit_gap_for_recovered_segment(records):
    if any(segment.get("recovered") for segment in ensure_extension(records[0])["segments"]):
        remove_records(records, lambda record: record["type"] == "gap")
