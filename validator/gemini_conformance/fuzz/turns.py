"""The history that gemini-cli sends to the model. A turn has an `id`, a `type` and `parts`."""

from collections.abc import Iterable

from gemini_conformance.util.jsonio import JsonObject

_CONTEXT_PARTS = [{"text": "<session_context>\nA project.\n</session_context>"}]
CONTEXT_TURN: JsonObject = {"id": "d04923d38bb0f6017037e74183378ef4", "type": "user", "parts": _CONTEXT_PARTS}


def make_turn(turn_id: str, kind: str, parts: list[JsonObject]) -> JsonObject:
    return {"id": turn_id, "type": kind, "parts": parts}


def is_prompt(kind: str, parts: list[JsonObject]) -> bool:
    has_response = any("functionResponse" in part for part in parts)
    return kind == "user" and not has_response and not parts[0]["text"].startswith("<session_context>")


def make_call_part(entry: JsonObject) -> JsonObject:
    return {"functionCall": {field: entry[field] for field in ("id", "name", "args")}}


def assign_call_ids(history: list[JsonObject]) -> list[JsonObject]:
    """Return `history` with a synthetic ID for each call that has none, as `ensureStableToolIds` does."""

    def assign_id(part: JsonObject, turn_id: str) -> JsonObject:
        if "functionCall" not in part or "id" in (call := part["functionCall"]):
            return part
        return {"functionCall": {**call, "id": f"synth_{call['name']}_{turn_id[:8]}"}}

    return [{**turn, "parts": [assign_id(part, turn["id"]) for part in turn["parts"]]} for turn in history]


def restore_history(messages: Iterable[JsonObject]) -> list[JsonObject]:
    """Convert recorded `messages` to turns for a resume or a rewind, as `convertSessionToClientHistory` does."""
    history = []
    for message in messages:
        content, entries = message["content"], message.get("toolCalls", ())
        parts = content if isinstance(content, list) else [{"text": content}] if content else []
        if message["type"] == "user" and not parts[0].get("text", "").startswith(("?", "<session_context>")):
            history.append(make_turn(message["id"], "user", parts))
        if message["type"] != "gemini":
            continue
        if not any("functionCall" in part or "thought" in part for part in parts):
            parts = [*map(_make_thought_part, message.get("thoughts", ())), *parts, *map(make_call_part, entries)]
        if parts:
            history.append(make_turn(message["id"], "gemini", parts))
        if entries:
            history.append(make_turn(f"{message['id']}_response", "user", [*entry["result"] for entry in entries]))
    return history


def mask_outputs(history: list[JsonObject], unmasked_count: int) -> list[JsonObject]:
    """Return `history` with all tool outputs masked, except the last `unmasked_count`."""
    remaining_count = sum("functionResponse" in part for turn in history for part in turn["parts"]) - unmasked_count

    def mask_part(part: JsonObject) -> JsonObject:
        nonlocal remaining_count
        if "functionResponse" not in part or (remaining_count := remaining_count - 1) < 0:
            return part
        output = "<tool_output_masked>\nOutput too large. Full output available at: /tmp/out\n</tool_output_masked>"
        return {"functionResponse": {**part["functionResponse"], "response": {"output": output}}}

    return [{**turn, "parts": [mask_part(part) for part in turn["parts"]]} for turn in history]


def _make_thought_part(thought: JsonObject) -> JsonObject:
    subject = f"**{thought['subject']}** " if thought["subject"] else ""
    return {"text": subject + thought["description"], "thought": True}
