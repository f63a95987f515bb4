"""The facts of a session. The simulation tracks them as they occur, and never reads them from the recording."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from gemini_conformance.findings import quote_value
from gemini_conformance.formats.asr.history import surviving_history
from gemini_conformance.formats.asr.vocabulary import RESTATED, REVISION, get_extension
from gemini_conformance.util.jsonio import JsonObject

_UNIQUE_VALUE = re.compile(r"unique-\d+")
_NEVER_REVISED = ("message", "tool_call", "inference")
_EXTENSION_FIELDS = ("display", "description", "native")


class SessionFacts(Struct):
    """Each list is in chronological order."""

    turns: list[tuple[str, str, str]] = []
    """The role, ID and text of each prompt, and of each reply with text, without what the CLI added."""
    injected: list[tuple[str, str]] = []
    """The message ID and text of each CLI-generated user message, except session context and summaries."""
    agent_prompt_ids: list[str] = []
    truncated_message_ids: list[str] = []
    thoughts: list[str] = []
    token_counts: list[tuple[int, int, int]] = []
    """The input, cached and output tokens of each model call."""
    calls: list[tuple[str, str, JsonObject]] = []
    """The ID, name and input of each tool call."""
    results: list[tuple[int, str, str]] = []
    """The index of each result's call, its status and its text."""
    cli_call_indexes: list[int] = []
    """The calls that the CLI made without a model request."""
    truncated_call_indexes: list[int] = []
    text_display_call_indexes: list[int] = []
    """The calls whose displayed text is longer than the output that the model received."""
    changes: list[tuple[str, str, str | None, str]] = []
    """The path and operation of each file change, and the text before and after."""
    commits: list[tuple[str, str, str, str | None]] = []
    """The action, ID, subject and branch of each commit."""
    extension_values: set[tuple[str, str]] = set()
    """Each value that only the extension can represent, and the name of its field."""
    revised_ids: list[str] = []
    """The calls, messages and usage records that have a revision. The simulation produces none."""
    image_count: int = 0
    gap_count: int = 0
    title: str | None = None
    parent: str | None = None
    histories: dict[str, list[str]] = {}
    """The surviving message IDs of each file that has any."""

    def allocate_unique_value(self, field: str) -> str:
        """Return a value that occurs nowhere else, and expect it in the extension's `field`."""
        value = f"unique-{len(self.extension_values) + 1}"
        self.extension_values.add((value, field))
        return value


def extract_facts(records: list[JsonObject]) -> SessionFacts:
    """Return the facts that the ASR `records` state."""
    facts = SessionFacts(title=records[0].get("title"), extension_values=set(_find_extension_values(records)))
    facts.histories = {name: ids for name, ids in surviving_history(records).items() if ids}
    if "parent" in records[0]:
        facts.parent = records[0]["parent"]["session"].removeprefix("gemini-cli:")
    call_indexes: dict[str, int] = {}
    for record in records:
        parts = record.get("content", ())
        facts.image_count += sum(part["type"] == "image" for part in parts)
        match record["type"]:
            case "message":
                _add_message_facts(facts, record)
            case "inference":
                usage = record["usage"]
                facts.token_counts.append((usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"]))
            case "tool_call":
                call_indexes[record["id"]] = call_indexes[record["callId"]] = len(facts.calls)
                facts.cli_call_indexes += [len(facts.calls)] * (record.get("requestedBy", "model") != "model")
                facts.calls.append((record["callId"], record["name"], record["input"]))
            case "tool_result":
                call = call_indexes.get(record.get("callId") or get_extension(record).get("call", ""), -1)
                facts.results.append((call, record["status"], "".join(part.get("text", "") for part in parts)))
                facts.truncated_call_indexes += [call] * record.get("truncated", False)
                facts.text_display_call_indexes += [call] * isinstance(get_extension(record).get("display"), str)
            case "file_change":
                before, after = (record.get(side, {}).get("text") for side in ("before", "after"))
                facts.changes.append((record["path"], record["op"], before, after))
            case "vcs":
                branch = record.get("branch")
                facts.commits.append((record["action"], record["commitPrefix"], record["subject"], branch))
            case kind if kind == RESTATED:
                orphaned_thoughts = get_extension(record).get("native", {}).get("thoughts", ())
                facts.thoughts += [thought["description"] for thought in orphaned_thoughts]
            case kind if kind == REVISION and get_extension(record)["value"]["type"] in _NEVER_REVISED:
                facts.revised_ids.append(get_extension(record)["of"])
            case "gap":
                facts.gap_count += 1
    return facts


def _add_message_facts(facts: SessionFacts, message: JsonObject) -> None:
    if message["role"] == "system" or message.get("origin") == "compaction":
        return
    authored = injected = ""
    for part in message["content"]:
        facts.thoughts += part.get("summary", ())
        if part.get("author", message.get("author")) == "harness":
            injected += part.get("text", "")
        else:
            authored += part.get("text", "")
    if authored:
        facts.turns.append((message["role"], message["id"], authored))
    if injected and not injected.startswith("<session_context>"):
        facts.injected.append((message["id"], injected))
    facts.agent_prompt_ids += [message["id"]] * (message.get("author") == "agent")
    facts.truncated_message_ids += [message["id"]] * message.get("truncated", False)


def _find_extension_values(value: object, field: str | None = None) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _find_extension_values(child, field or (key if key in _EXTENSION_FIELDS else None))
    elif isinstance(value, list):
        for child in value:
            yield from _find_extension_values(child, field)
    elif isinstance(value, str) and field:
        yield from ((match, field) for match in _UNIQUE_VALUE.findall(value))


def diff_facts(expected_facts: SessionFacts, actual_facts: SessionFacts) -> Iterator[str]:
    """Yield a message for each field that differs."""
    for field in SessionFacts.__struct_fields__:
        expected: Any = getattr(expected_facts, field)
        actual: Any = getattr(actual_facts, field)
        if expected != actual:
            if isinstance(expected, list):
                expected, actual = next(pair for pair in zip_longest(expected, actual) if pair[0] != pair[1])
            elif isinstance(expected, set):
                expected, actual = sorted(expected - actual), sorted(actual - expected)
            yield f"In `{field}`, expected {quote_value(expected, 300)}, got {quote_value(actual, 300)}."
