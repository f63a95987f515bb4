"""The source position, timestamp and order of each entity, and the gaps between entities."""

from bisect import bisect_left, bisect_right
from collections import deque
from datetime import datetime
from functools import cache, cached_property
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from gemini_conformance.findings import CONTRADICTION, Rule, format_count, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.align.ordering import OrderIndex, Window
from gemini_conformance.judge.checks.authorship import is_summary
from gemini_conformance.judge.entity_values import differs_only_in_model, get_listed_ids
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.labels import get_line
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.model.entities import (
    UNTERMINATED_LINE_DETAIL,
    Entity,
    Gap,
    Header,
    Message,
    NativeRecord,
    ToolCall,
    ToolResult,
)
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind
from gemini_conformance.model.positions import Position
from gemini_conformance.util.times import parse_timestamp

_CORRUPT_LINE_HINT = "Write a gap where the line fails to parse, and continue with the next line."
_SUMMARY_GAP_HINT = "After a summary that comes before any prompt or reply, write a gap with the reason `not_retained`."
_MISPLACED_GAP_HINT = "Write the gap between the records of the lines on either side of it, with the expected reason."
_GAP_COUNT_HINT = "Count the corrupt lines, or the messages that a rewrite removed. Or leave `count` out."
_EXTRA_GAP_HINT = "Write one gap for each corrupt line, unknown record or rewrite, at its position, and no other."

SOURCE = Rule(
    "positions/source",
    "`ext.source` is the segment and physical line in a journal, with the index inside a snapshot, "
    "and the segment and index in a legacy document.",
    "Write `ext.source` for the line that completed the record. Count every line from 1, blank and corrupt ones too, "
    "and array entries from 0. Name the file relatively.",
    "source",
    optional=True,
    source="profile (Native format, Position basis)",
)
RECORDED_TIMES = Rule(
    "times/recorded",
    "The start time, and the times of messages and results, are the recording's (ASR-009).",
    "Copy `startTime` and `timestamp`. A message has the time of the line of its record; a rewrite does not change it.",
    "capture",
    loss="timestamps",
    source=f"ASR-009; {CONTRADICTION}",
)
OTHER_TIMES = Rule(
    "times/other",
    "Any other timestamp occurs on the record's own source lines.",
    "Set `ts` to the time of the message or of the call. Never use the time of conversion.",
    optional=True,
    source=f"ASR-009; {CONTRADICTION}",
)
SOURCE_ORDER = Rule(
    "order/source-order",
    "Messages, calls and results follow the source, each where it was completed (ASR-003, ASR-075). "
    "The extension's records of the history are positioned among them where they happened. "
    "Edits and commits keep their order, and follow their call.",
    "Never sort by time, or by a snapshot's order. Take segments by start time, then name.",
    "source",
    source=f"ASR-003, ASR-075; {CONTRADICTION}",
)
GAP_MARKED = Rule(
    "damage/gap",
    "A corrupt line is a `gap` with the reason `unparseable`, at its position (ASR-039). "
    "A last line with no LF may be deferred instead. "
    "A gap also follows a summary of history that is not recorded (ASR-022).",
    f"{_CORRUPT_LINE_HINT} {_SUMMARY_GAP_HINT}",
    "capture",
    source="ASR-022, ASR-039, ASR-058",
)
NO_FALSE_GAP = Rule(
    "damage/no-false-gap",
    "A gap stands only for a corrupt line or an unknown record, once, or at a snapshot, rewind or compaction.",
    "Split lines at LF only, accept lone surrogates, and skip blank lines and a byte order mark.",
    "capture",
    source=CONTRADICTION,
)


def check_timestamps(alignment: Alignment, outcomes: Outcomes) -> None:
    header = alignment.header
    expected_time, actual_time = header.expected.timestamp, header.actual.timestamp if header.actual else None
    if expected_time and parse_timestamp(expected_time) == parse_timestamp(actual_time):
        outcomes.add_kept(RECORDED_TIMES, header)
    # If the reference could not parse the start time, a converter still may.
    elif expected_time or "timestamps" not in alignment.expected.declared_losses:
        outcomes.compare_field(RECORDED_TIMES, header, "timestamp", "the time", expected_time, actual_time)

    matcher = _TimestampMatcher(alignment)
    for pair in alignment.all_pairs:
        # A header's `timestamp` is the start time, and not the time of a record.
        expected_time = None if isinstance(pair.expected, Header) else pair.expected.timestamp
        actual_time = pair.actual.timestamp if pair.actual and not isinstance(pair.actual, Header) else None
        if not (expected_time or actual_time):
            continue
        is_finished_result = isinstance(pair.expected, ToolResult) and pair.expected.status != "unknown"
        rule = RECORDED_TIMES if isinstance(pair.core, Message) or is_finished_result else OTHER_TIMES
        if expected_time != actual_time and not (actual_time and matcher.is_allowed(pair, actual_time)):
            outcomes.compare_field(rule, pair, "timestamp", "the time", expected_time, actual_time)
        elif expected_time:
            outcomes.add_kept(rule, pair)


def check_source_positions(alignment: Alignment, outcomes: Outcomes) -> None:
    segment_names = {segment["name"] for segment in alignment.expected.header.segments}
    count_segments = cache(lambda name: sum(map(Position(name).is_in_segment, segment_names)))
    for pair in alignment.all_pairs:
        source = pair.actual.source if pair.actual else None
        if source and source.segment not in segment_names and (count := count_segments(source.segment)) > 1:
            name = quote_value(source.segment)
            message = f"the position of {alignment.format_label(pair.core)} names {name}, which fits {count} segments."
            outcomes.add_wrong(SOURCE, pair, "source", message, advice="Name the file with its directories.")
            continue
        if isinstance(pair.expected, Header):
            pair = create_unscored_pair(pair.expected, pair.actual)
            if not source or _is_header_position(source, pair):
                continue
        elif source == pair.expected.source or (
            source and any(_is_position_of(source, value) for value in _list_equivalent_values(alignment, pair))
        ):
            outcomes.add_kept(SOURCE, pair)
            continue
        outcomes.compare_field(SOURCE, pair, "source", "the position", *to_builtins((pair.expected.source, source)))


class _TimestampMatcher:
    def __init__(self, alignment: Alignment) -> None:
        self._alignment, self._index = alignment, alignment.expected

    def is_allowed(self, pair: Pair[Any], timestamp: str) -> bool:
        """Whether `pair.actual` may have `timestamp`. A rewrite does not change when a fact happened."""
        core, expected, actual, time = pair.core, pair.expected, pair.actual, parse_timestamp(timestamp)
        if time in (parse_timestamp(expected.timestamp), parse_timestamp(core.timestamp)):
            return True
        if expected.timestamp is None and expected.invalid_timestamp is not None:
            return True  # A converter may parse a time that is not RFC 3339.
        is_untimed = expected.timestamp is None and isinstance(expected, Insertion | Message) and not pair.is_scored
        if isinstance(expected, Header) or is_untimed:
            return time in self._index.timestamps
        if isinstance(core, Message):
            is_thought_record = actual is not None and not actual.has_content and actual.key != expected.native_id
            return is_thought_record and time in [parse_timestamp(thought.timestamp) for thought in expected.thoughts]
        times = [value.timestamp for value in _list_equivalent_values(self._alignment, pair)]
        call = self._index.get_call(core)
        times += iter_leaves([(entity.other_values or {}).get("timestamp") for entity in (core, call) if entity])
        if time in map(parse_timestamp, times):
            return True
        # Otherwise `time` must occur on a line of `expected` or `call`, and not belong only to other calls.
        positions = (*_list_positions(expected), *_list_positions(call or expected))
        call_sets = filter(None, (self._calls_by_position_and_time.get((position, time)) for position in positions))
        return any(call is None or call in calls or None in calls for calls in call_sets)

    @cached_property
    def _calls_by_position_and_time(self) -> dict[tuple[Position, datetime | None], set[ToolCall | None]]:
        """A message's own timestamp maps to None."""
        calls: dict[tuple[Position, datetime | None], set[ToolCall | None]] = {}
        for entity in self._index.entities:
            for position in _list_positions(entity):
                calls.setdefault((position, parse_timestamp(entity.timestamp)), set()).add(self._index.get_call(entity))
        return calls


def _is_header_position(source: Position, pair: Pair[Any]) -> bool:
    """Only the line of a journal's first header is known. Otherwise `source` must name any segment."""
    if pair.expected.source and isinstance(pair.actual, Header):
        return _is_position_of(source, pair.expected)
    return any(source.is_in_segment(segment["name"]) for segment in pair.expected.segments)


def _list_equivalent_values(alignment: Alignment, pair: Pair[Any]) -> list[Entity]:
    """Return `pair.expected`, and the entities whose position and time are equally valid for it.

    Those are the values that differ only in the model of a reply without usage. For a revision of a result whose call
    ID is shared, they are all response messages with that ID, because the recording does not distinguish them.
    """
    core, expected = pair.core, pair.expected
    if isinstance(core, ToolResult) and expected is not core and core.call_key:
        return [expected, *alignment.expected.get_response_messages(core, expected)]
    values = alignment.expected.get_values(core) if pair.is_scored else ()
    return [expected, *(value for value in values if differs_only_in_model(value, expected))]


def _list_positions(entity: Entity) -> list[Position]:
    """Return where `entity` was completed, and each line that repeats it live."""
    return [entity.position, *(Position(entity.position.segment, line) for line in entity.repeated_lines)]


def _is_position_of(source: Position, expected: Entity) -> bool:
    if source.index is None and isinstance(expected, Gap) and expected.position.line:
        source = replace(source, index=expected.position.index)  # A gap may name only the line of a snapshot.
    positions = [position for position in _list_positions(expected) if source.is_in_segment(position.segment)]
    return any(position.line in (None, source.line) and position.index == source.index for position in positions)


def check_turn_order(alignment: Alignment, outcomes: Outcomes) -> None:
    if not (out_of_order := alignment.order_index.out_of_order):
        outcomes.add_optional(alignment.header.actual, SOURCE_ORDER, alignment.header, "order", "the order")
        return
    pair, successor = out_of_order[0]
    successor_label = f"{alignment.format_label(successor.core)} (output line {get_line(successor.actual)})"
    message = f"{alignment.format_label(pair.core)} comes after {successor_label}, but was completed before it."
    if len(out_of_order) > 1:
        message += f" {format_count(len(out_of_order), 'record')} in all are out of order."
    outcomes.add_wrong(SOURCE_ORDER, replace(pair, is_scored=True), "order", message)


def check_history_event_order(alignment: Alignment, outcomes: Outcomes) -> None:
    """Readers replay these events in file order, so a misplaced one removes the wrong messages."""
    order_index = alignment.order_index
    for event_type in (Rewind, Prune, Reorder):
        events = sorted(alignment.expected.get_all(event_type), key=lambda event: _get_window(order_index, event))
        windows = [_get_window(order_index, event) for event in events]
        starts, ends = [start for start, _ in windows], [end for _, end in windows]
        for pair in alignment.get_core_pairs(event_type):
            if pair.actual and (message := _find_misplacement(alignment, pair.core, pair.actual, [pair.core])):
                # An event with few fields may have been paired with the wrong one of two similar events.
                low, high = order_index.get_surrounding_window(pair.actual)
                nearby_events = events[bisect_left(ends, low) : bisect_right(starts, high)]
                if not any(_is_compatible_event(event, pair.actual) for event in nearby_events):
                    outcomes.add_violation(SOURCE_ORDER, message, pair.core, pair.actual, "order")
                    break


def check_insertion_order(alignment: Alignment, outcomes: Outcomes) -> None:
    """Entities with a source position are also added to a history in file order."""
    prunes = alignment.expected.get_all(Prune)
    pairs = alignment.get_pairs(Insertion, DuplicateMessage, NativeRecord)
    pairs_by_actual = {pair.actual: pair for pair in pairs if pair.actual and pair.actual.source}
    for actual, pair in sorted(pairs_by_actual.items(), key=lambda item: item[0].order):
        entities: list[Entity] = [pair.expected]
        if isinstance(pair.expected, Insertion):
            entities += alignment.expected.get_revisions(pair.expected)
        elif isinstance(pair.expected, DuplicateMessage) and pair.expected.position.index is None:
            # It is recognizable as a duplicate only at the next rewrite, so it may be written that late.
            next_index = bisect_left(prunes, pair.expected.order, key=lambda prune: prune.order)
            entities += prunes[next_index : next_index + 1]
        if message := _find_misplacement(alignment, pair.core, actual, entities):
            outcomes.add_violation(SOURCE_ORDER, message, pair.core, actual, "order")
            return


def check_gaps(alignment: Alignment, outcomes: Outcomes) -> None:
    extra_gaps, pairs = deque(alignment.get_unpaired(Gap)), alignment.get_core_pairs(Gap)
    summaries = [pair for pair in alignment.get_core_pairs(Message) if is_summary(pair.core)] if pairs else []
    summarized_segments = {pair.core.position.segment for pair in summaries if pair.actual and pair.actual.has_content}
    for pair in pairs:
        gap, note = pair.core, f" {pair.core.detail}"
        advice = _CORRUPT_LINE_HINT if gap.reason == "unparseable" else _SUMMARY_GAP_HINT
        # Unrecorded history requires a gap only after a summary that is kept (ASR-022).
        is_optional = gap.is_partial if gap.reason == "unparseable" else gap.position.segment not in summarized_segments
        is_optional = is_optional or gap.detail == UNTERMINATED_LINE_DETAIL
        if not pair.actual and extra_gaps:
            is_optional = False
            note += f" The gap on output line {get_line(extra_gaps.popleft())} has another position or reason."
            advice = _MISPLACED_GAP_HINT
        outcomes.check_presence(GAP_MARKED, Pair(gap, pair.actual, gap, is_optional), note, advice)
    for actual, limit in alignment.gap_limits.items():
        if actual.count is not None and not 0 < actual.count <= limit:
            message = f"The gap counts {actual.count}, where the recording shows at most {limit}."
            outcomes.add_violation(GAP_MARKED, message, None, actual, "count", advice=_GAP_COUNT_HINT)
    for actual in extra_gaps:
        message = f"The output has a gap where the recording lacks {'nothing more' if pairs else 'nothing'}."
        is_parse_error = actual.reason == "unparseable" and not pairs
        outcomes.add_unexpected(NO_FALSE_GAP, message, actual, advice=None if is_parse_error else _EXTRA_GAP_HINT)


def _get_window(order_index: OrderIndex, entity: Entity) -> Window:
    """Return the range of ranks that covers `entity` and its source line."""
    start, end = order_index.get_line_window(entity.position.segment, entity.position.line)
    rank = order_index.get_rank(entity)
    return min(start, rank), max(end, rank)


def _find_misplacement(alignment: Alignment, core: Entity, actual: Entity, entities: list[Entity]) -> str | None:
    """Return a message if `actual` is outside the range of ranks that covers `entities`."""
    low, high = alignment.order_index.get_surrounding_window(actual)
    if low <= alignment.order_index.get_rank(entities[0]) <= high:
        return None
    starts, ends = zip(*(_get_window(alignment.order_index, entity) for entity in entities), strict=True)
    misplacement = "after turns that followed it" if max(ends) < low else "before turns that came before it"
    is_misplaced = max(ends) < low or min(starts) > high
    return f"{alignment.format_label(core)} is written {misplacement}." if is_misplaced else None


def _is_compatible_event(expected: Any, actual: Any) -> bool:
    has_same_target = not isinstance(expected, Rewind) or expected.target_id == actual.target_id
    return has_same_target and set(get_listed_ids(actual) or ()) <= set(get_listed_ids(expected) or ())
