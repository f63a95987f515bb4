"""The token counts and times of ATIF steps, and their totals as the specification defines them."""

from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Final

from gemini_conformance.formats.atif.step_groups import ActionGroup, StepGroup
from gemini_conformance.model.entities import TOKEN_COUNT_FIELDS, Usage
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER, JsonObject
from gemini_conformance.util.times import match_common_timestamp, parse_timestamp

type Instant = tuple[int, str]
"""Nanoseconds since the epoch, and the timestamp as it was recorded."""

_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND: Final = timedelta(seconds=1)
_get_nanoseconds: Final = itemgetter(0)


def compute_token_counts(usage: Usage) -> JsonObject:
    """Return the counts of `metrics`. ATIF requires a total to include its subsets, so a larger subset is omitted."""
    counts: JsonObject = {}
    remaining_input = remaining_output = -1
    if usage.input_tokens is not None:
        tool_tokens = usage.native_counts.get("tool") if isinstance(usage.native_counts, dict) else None
        if not (type(tool_tokens) is int and 0 <= tool_tokens <= MAX_SAFE_INTEGER):
            tool_tokens = 0
        remaining_input = counts["input_tokens"] = usage.input_tokens + tool_tokens
    if usage.output_tokens is not None:
        remaining_output = counts["output_tokens"] = usage.output_tokens
    if (count := usage.cache_read_tokens) is not None and count <= remaining_input:
        counts["cache_read_tokens"] = count
        remaining_input -= count
    if (count := usage.cache_write_tokens) is not None and count <= remaining_input:
        counts["cache_write_tokens"] = count
    if (count := usage.reasoning_tokens) is not None and count <= remaining_output:
        counts["reasoning_tokens"] = count
    return counts


def _to_instant(timestamp: str | None) -> Instant | None:
    """Return None unless the ATIF SDK accepts `timestamp`: it allows at most nine fractional digits."""
    if timestamp is None:
        return None
    if match_common_timestamp(timestamp):
        return round(datetime.fromisoformat(timestamp).timestamp() * 1000) * 10**6, timestamp
    if (parsed := parse_timestamp(timestamp)) is None:
        return None
    fraction = timestamp[20 : -1 if timestamp[-1] in "Zz" else -6]
    if len(fraction) > 9:
        return None
    seconds = (parsed - _EPOCH) // _SECOND + (timestamp[17] == "6")  # `parsed` has a leap second as second 59.
    return seconds * 10**9 + int(fraction.ljust(9, "0")), timestamp


class Totals:
    """The totals of a trajectory or a session."""

    def __init__(self) -> None:
        self._starts: list[Instant] = []
        self._instants: list[Instant] = []
        self._token_counts: list[JsonObject] = []
        self._step_count = self._unmetered_call_count = 0

    def add_steps(self, steps: list[StepGroup]) -> None:
        """Add one trajectory's `steps`, and choose their time fields: strict validation rejects decreasing times."""
        self._step_count += len(steps)
        for step in steps:
            message = step.message
            if message is not None and (instant := _to_instant(message.timestamp)) is not None:
                self._instants.append(instant)
                if self._starts and instant[0] < self._starts[-1][0]:
                    step.time_field = "end_time"
                else:
                    step.time_field = "start_time"
                    self._starts.append(instant)
            for action in step.actions:
                self._add_action(action)
            if step.usage is not None:
                self._token_counts.append(compute_token_counts(step.usage))
            elif message is not None and message.parts and step.source == "agent":
                self._unmetered_call_count += 1

    def _add_action(self, action: ActionGroup) -> None:
        start = None if action.call is None else _to_instant(action.call.timestamp)
        end = None if action.result is None else _to_instant(action.result.timestamp)
        action.has_start_time = start is not None and (end is None or start[0] <= end[0])
        action.has_end_time = end is not None
        if instant := end or start:
            self._instants.append(instant)

    def merge(self, other: Totals) -> None:
        self._starts += other._starts
        self._instants += other._instants
        self._token_counts += other._token_counts
        self._step_count += other._step_count
        self._unmetered_call_count += other._unmetered_call_count

    def to_fields(self) -> JsonObject:
        """Return `start_time`, `end_time` and `final_metrics`, omitting those that no step supports."""
        start, end = (
            min(self._starts, key=_get_nanoseconds, default=None),
            max(self._instants, key=_get_nanoseconds, default=None),
        )
        fields: JsonObject = {
            name: instant[1] for name, instant in (("start_time", start), ("end_time", end)) if instant
        }
        if self._token_counts:
            totals = fields["final_metrics"] = {}
            for name in TOKEN_COUNT_FIELDS:
                if values := [counts[name] for counts in self._token_counts if name in counts]:
                    totals[f"total_{name}"] = sum(values)
            totals["total_steps"] = self._step_count
            totals["total_llm_calls"] = len(self._token_counts) + self._unmetered_call_count
            if start and end:
                totals["total_duration_ms"] = (end[0] - start[0]) / 1e6
        return fields
