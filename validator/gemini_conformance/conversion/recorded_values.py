"""The values in an output record, of either format and any release, that come from the recordings."""

from collections.abc import Iterator
from typing import Any

from gemini_conformance.redaction import MARKER
from gemini_conformance.util.jsonio import JsonObject

_DERIVED_FIELDS = frozenset(
    # The producer, and positions in the recordings.
    {"formatVersion", "schema_version", "producer", "format", "assembly", "segment", "line", "index"}
    | {"again", "seq", "rewrites", "rewriteLines", "recovered"}
    # Generated keys.
    | {"recordId", "inferenceId", "requestedBy", "supersedes", "of", "call", "action_id", "trajectory_id"}
    # Classifications and declared losses.
    | {"type", "kind", "author", "origin", "visibility", "evidence", "missing", "truncated", "modified_fields"}
    | {"reason", "count", "detail", "partial", "whitespaceVaries", "placeholder", "summarized", "errored"}
    | {"masked", "derivedCallId"}
    # The structure and the totals of an ATIF document.
    | {"step_id", "step_count", "first_step_id", "final_metrics", "compaction", "trajectory_depth", "parent_reason"}
    | {"parent_trajectory_id", "ancestor_trajectory_ids", "child_trajectory_ids", "parent_step_id"}
    | {"parent_steps_excluded", "shell_command", "file_read"}
)
"""These can change when a session grows or the kit is upgraded. A field that is not listed counts as recorded."""
_NATIVE_FIELDS = frozenset({"input", "arguments", "native", "also", "display", "functionParts"})
"""Everything inside these is recorded, whatever its field names."""
_UNFINISHED_STATUSES = ("validating", "scheduled", "awaiting_approval", "executing", "unknown")


def get_record_key(record: JsonObject) -> str:
    """Return a key that identifies `record` in each conversion of its session."""
    match record:
        case {"step": {"event_ids": key}} | {"extension": {"data": {"recordId": key}}} | {"id": key}:
            return str(key)
        case {"step": {"step_id": key}}:
            return f"step {key}"
    return f"{record.get('type')} {record.get('trajectory_id')}"


def iter_recorded_values(value: Any, key: str = "", *, is_native: bool = False) -> Iterator[object]:
    """Yield each string in `value`, and each number and boolean with its `key`, since those recur by chance."""
    if isinstance(value, dict):
        is_native = is_native or value.get("type") == "data"
        for name, item in value.items():
            if is_native or not _is_derived(value, name):
                yield from iter_recorded_values(item, name, is_native=is_native or name in _NATIVE_FIELDS)
    elif isinstance(value, list):
        for item in value:
            yield from iter_recorded_values(item, key, is_native=is_native)
    elif isinstance(value, str):
        if value and not MARKER.fullmatch(value):
            yield value
    elif value is not None:
        yield key, value


def _is_derived(fields: JsonObject, name: str) -> bool:
    if name == "id":
        return fields.get("type") != "message"
    if name == "name":  # The file name of a segment.
        return "rewrites" in fields
    if name == "callId":
        return str(fields[name]).startswith("derived:")
    if name == "source":  # The role of an ATIF step. In a media part, it is an object with the data.
        return isinstance(fields[name], str)
    return name in _DERIVED_FIELDS or (name == "status" and fields[name] in _UNFINISHED_STATUSES)
