"""gemini-cli's record kinds and keys: those of `recording.schema.json`, and those that the schema leaves open."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Final

from gemini_conformance.util.jsonio import decode

RECORD_KINDS: Final = {"$rewindTo": "rewind", "$patch": "patch", "id": "message", "$set": "set", "sessionId": "header"}
"""The key that identifies each record kind, in the order in which gemini-cli's loader tests them."""
UPDATE_KEYS: Final = ("id", "content", "toolCalls")
"""The keys of one message update in a `$patch`."""
PATCH_LIST_KEYS: Final = ("updates", "removeIds", "orderIds")
TOKEN_COUNT_KEYS: Final = ("input", "output", "cached", "thoughts", "tool", "total")
CELL_KEYS: Final = frozenset({"text", "bold", "italic", "underline", "dim", "inverse", "fg", "bg", "isUninitialized"})
TOOL_DATA_KEYS: Final = ("args", "response", "resultDisplay")
"""Keys whose value is arbitrary JSON from the model or a tool."""
ALWAYS_WRITTEN_KEYS: Final = ("startTime", "lastUpdated", "args", "response", "mimeType", "data", "fileUri")
"""Keys that gemini-cli always writes, although the schema does not require them."""

_KEYS_BY_VALUE_TYPE: Final = {
    "time": "timestamp startTime lastUpdated",
    "id": "id sessionId agentId projectHash $rewindTo removeIds orderIds",
    "media": "data thoughtSignature",
    "media_type": "mimeType",
    "path": "file_path filePath absolute_path absolutePath dir_path path directories touchedPaths",
    "command": "command",
    "enum": "type kind role status state validationStatus name displayName agent_name agentName mimeType",
    "prose": "text content output error description command summary",
}
KEYS_BY_VALUE_TYPE: Final = {value_type: keys.split() for value_type, keys in _KEYS_BY_VALUE_TYPE.items()}

_KEYS_OUTSIDE_SCHEMA: Final = (
    # Responses, logs, checkpoints, and the parts of @google/genai that the schema leaves open
    "error __binary_injection__ role history message messageId language code outcome "
    # The parameters of built-in tools (core/tools/definitions/base-declarations.ts)
    "file_path absolute_path dir_path path paths pattern case_sensitive respect_git_ignore respect_gemini_ignore "
    "file_filtering_options include_pattern exclude_pattern names_only max_matches_per_file total_max_matches "
    "fixed_strings context after before no_ignore ignore start_line end_line offset limit command is_background "
    "instruction old_string new_string allow_multiple expected_replacements query todos prompt include exclude "
    "recursive questions question header options label reason title agent_name "
    # The fields of their `resultDisplay`
    "fileDiff fileName filePath originalContent newContent isNewFile isBuildFile diffStat model_added_lines "
    "model_removed_lines model_added_chars model_removed_chars user_added_lines user_removed_lines user_added_chars "
    "user_removed_chars isSubagentProgress agentName recentActivity state terminateReason files matches absolutePath "
    "lineNumber line isError "
    # `$set.subagentMetadata`
    "subagentMetadata parentSessionId parentCallId objective turnCount durationMs"
)


@cache
def get_known_keys() -> frozenset[str]:
    """Return every key that gemini-cli or one of its built-in tools writes, at any depth."""
    return get_schema_names("properties").union(RECORD_KINDS, PATCH_LIST_KEYS, CELL_KEYS, _KEYS_OUTSIDE_SCHEMA.split())


@cache
def get_schema_names(keyword: str) -> frozenset[str]:
    """Return the strings that the schema lists under `keyword`: `properties`, `required` or `enum`."""
    schema = decode(Path(__file__).with_name("recording.schema.json").read_bytes())
    return frozenset(_find_names(schema, keyword))


def _find_names(node: Any, keyword: str) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (name for name in node.get(keyword, ()) if isinstance(name, str))
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _find_names(child, keyword)


def get_message_list(record: object) -> list[Any] | None:
    """Return the `messages` array of a snapshot or a legacy document, or None for any other `record`."""
    match record:
        case {"$set": {"messages": list(messages)}} | {"messages": list(messages)}:
            return messages
    return None
