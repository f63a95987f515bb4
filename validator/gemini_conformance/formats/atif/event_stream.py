"""Convert the serializer's trajectories document to an events document, which the ATIF SDK's session stores require."""

from collections.abc import Iterable, Iterator

from gemini_conformance.util.jsonio import JsonObject

_UNKNOWN_TIME = "1970-01-01T00:00:00Z"
_DERIVED_FIELDS = frozenset(
    {"start_time", "end_time", "final_metrics", "step_count", "first_step_id", "parent_step_id"}
    | {"ancestor_trajectory_ids", "child_trajectory_ids", "trajectory_depth"}
)


def iter_event_records(records: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """Yield one record for each of `records`. An event with no time of its own has that of the preceding event."""
    timestamp = _UNKNOWN_TIME
    for record in records:
        record_type = record["type"]
        if record_type == "meta":
            yield record | {"meta": record["meta"] | {"document_type": "events"}}
        elif record_type == "extension":
            yield record
        else:
            payload = record[record_type]
            timestamp = payload.get("start_time") or payload.get("end_time") or timestamp
            envelope = {name: value for name, value in record.items() if name != record_type}
            yield envelope | {"type": "event", "event": {"timestamp": timestamp, **_build_event(record_type, payload)}}


def _build_event(record_type: str, payload: JsonObject) -> JsonObject:
    if record_type != "step":
        patch = {name: value for name, value in payload.items() if name not in _DERIVED_FIELDS}
        return {"event_id": f"#{record_type}", record_type: patch}
    step = dict(payload)
    step_id = step.pop("step_id")
    (event_id,) = step.pop("event_ids", [f"#step-{step_id}"])
    # Consolidation merges consecutive agent steps unless their `response_id` differs.
    return {"event_id": event_id, "step": step} | ({"response_id": event_id} if step["source"] == "agent" else {})
