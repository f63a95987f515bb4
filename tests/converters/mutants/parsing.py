"""Bugs in parsing recordings, of the kinds that real converters have."""

import json

from tests.converters.kit import modify_input_files, modify_input_lines
from tests.converters.mutants.registry import TURN_RULES, register_mutant

REVISIONS = ("history/revision-kept",)


def get_snapshot(line):
    return line.get("$set", {}).get("messages")


def list_messages(lines):
    return [message for line in lines for message in ([line] if "id" in line else get_snapshot(line) or ()) if message]


@register_mutant(
    "calls/kept",
    modify_input_lines,
    [
        *TURN_RULES,
        *REVISIONS,
        "messages/text-exact",
        "times/recorded",
        "order/source-order",
        "extension/native-fields",
        "calls/native-id",
        "times/other",
    ],
)
def keep_only_first_occurrence(lines):
    if any(get_snapshot(line) or line.keys() & {"$patch", "$rewindTo"} for line in lines[2:]):
        return  # A rewrite would bring the calls back.
    for line in lines:
        if "functionResponse" in str(line.get("content")):
            line.clear()
    seen = set()
    for line in lines:
        if line.get("id") in seen:
            line.clear()
        elif "id" in line:
            seen.add(line["id"])


@register_mutant("usage/report-kept", modify_input_lines, REVISIONS)
def overwrite_tokens_with_last_occurrence(lines):
    last = {message["id"]: message.get("tokens") for message in list_messages(lines)}
    for message in list_messages(lines):
        if message.get("tokens") and not last[message["id"]]:
            message["tokens"] = None


@register_mutant(
    "messages/prompt-kept",
    modify_input_lines,
    [*TURN_RULES, *REVISIONS, "history/ordering-declared", "messages/text-exact"],
)
def ignore_snapshots(lines):
    if not any("$rewindTo" in line for line in lines):
        for line in lines:
            if get_snapshot(line):
                line.clear()


@register_mutant(
    "messages/reply-kept", modify_input_lines, [*TURN_RULES, *REVISIONS, "times/recorded", "history/rewind-shown"]
)
def read_only_snapshots(lines):
    if len([line for line in lines if "$set" in line and "messages" in line["$set"]]) == 1 and get_snapshot(lines[1]):
        for line in lines:
            if "id" in line or "$rewindTo" in line:
                line.clear()


@register_mutant("history/rewind-shown", modify_input_lines)
def ignore_rewinds(lines):
    for line in lines:
        if "$rewindTo" in line:
            line.clear()


@register_mutant("messages/reply-kept", modify_input_files, [*TURN_RULES, "results/status", "damage/no-false-gap"])
def split_lines_at_unicode_separators(directory):
    for path in directory.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace("\u2028".encode(), b"\n"))


@register_mutant("damage/no-false-gap", modify_input_files, [*TURN_RULES, "results/status"])
def reject_lone_surrogates(directory):
    for path in directory.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(b"\\udc00", b"\xff"))


@register_mutant(
    "messages/prompt-kept",
    modify_input_files,
    [
        *TURN_RULES,
        "times/recorded",
        "history/rewind-target",
        "damage/gap",
        "metadata/project-id",
        "metadata/cwd",
        "metadata/title",
        "messages/text-exact",
        "history/rewind-shown",
    ],
)
def read_only_newest_segment(directory):
    by_session = {}
    for path in sorted(directory.rglob("*.jsonl")):
        if session_id := path.read_bytes()[:60].partition(b'"sessionId"')[2].partition(b",")[0]:
            by_session.setdefault(session_id, []).append(path)
    for *older, _ in by_session.values():
        for path in older:
            path.unlink()
            path.with_suffix(".json").unlink(missing_ok=True)


@register_mutant("identity/session-present", modify_input_files, [*TURN_RULES, "results/output"])
def skip_subdirectories(directory):
    """An archived copy in a subdirectory may be the only one with an unmasked output."""
    for path in directory.glob("chats/*/*"):
        path.unlink()


@register_mutant("identity/session-present", modify_input_files)
def skip_legacy_documents(directory):
    for path in directory.rglob("*.json"):
        path.unlink()


@register_mutant("identity/session-present", modify_input_lines, ["asr/header"])
def require_project_hash(lines):
    if lines and "projectHash" not in lines[0]:
        lines.clear()


@register_mutant("identity/no-extra-session", modify_input_files)
def use_file_name_as_session_id(directory):
    for path in directory.glob("chats/*.json*"):
        if b'"sessionId"' not in path.read_bytes():
            path.write_text(json.dumps({"sessionId": path.stem, "projectHash": "", "messages": []}) + "\n")


@register_mutant("damage/gap", modify_input_files, ["messages/not-invented", "usage/not-invented"])
def substitute_invalid_bytes(directory):
    for path in directory.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().decode(errors="replace").encode())


@register_mutant(
    "calls/kept", modify_input_lines, ["results/kept", "results/linked", "extension/native-fields", *REVISIONS]
)
def ignore_function_parts(lines):
    for message in list_messages(lines):
        if message.get("tokens") and isinstance(message["content"], list):
            message["content"] = [part for part in message["content"] if "functionCall" not in part]


@register_mutant("messages/prompt-kept", modify_input_lines, ["messages/reply-kept"])
def drop_non_list_content(lines):
    for message in list_messages(lines):
        if message["type"] == "user" and not isinstance(message["content"], list):
            message["content"] = []


@register_mutant("metadata/title", modify_input_lines, REVISIONS)
def read_summary_only_from_header(lines):
    for line in lines:
        line.get("$set", {}).pop("summary", None)
