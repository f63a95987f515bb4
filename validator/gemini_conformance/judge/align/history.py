"""Pair history events, native records and revisions."""

from collections import deque
from collections.abc import Hashable, Iterator
from itertools import islice

from msgspec.structs import replace

from gemini_conformance.judge.align.builder import AlignmentBuilder
from gemini_conformance.judge.align.pairing import RevisionMatch
from gemini_conformance.judge.entity_values import get_listed_ids, is_consistent, is_conversation_turn
from gemini_conformance.judge.pairs import Pair, create_placeholder
from gemini_conformance.model.entities import Entity, Message, NativeRecord
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind
from gemini_conformance.model.positions import Position
from gemini_conformance.model.replay import HistoryReplay, Placement
from gemini_conformance.util.jsonio import to_canonical_json
from gemini_conformance.util.times import parse_timestamp

_MAX_UNMATCHED_REVISIONS = 64  # Above this the output has failed already, so the search is bounded to stay linear.


def pair_history(builder: AlignmentBuilder) -> None:
    for event_class in (Rewind, Prune, Reorder):
        if builder.expected.get_all(event_class):
            _pair_events(builder, event_class)
    duplicates = builder.create_matcher(DuplicateMessage).match_by(lambda event: event.native_id)
    builder.add_matches(duplicates.match_by(lambda event: tuple(event.original_ids)), is_scored=False)
    records = builder.create_matcher(NativeRecord).match_by(lambda record: to_canonical_json(record.native))
    builder.add_matches(records.match_by(lambda record: record.source), is_scored=False)
    if insertions := builder.actual.get_all(Insertion):
        _pair_insertions(builder, insertions)


def _pair_events(builder: AlignmentBuilder, event_class: type[Rewind | Prune | Reorder]) -> None:
    def get_turn_ids(event: Rewind | Prune | Reorder) -> Hashable:
        if (message_ids := get_listed_ids(event)) is None:
            return None
        return frozenset(key for key in message_ids if is_conversation_turn(builder.expected.get_by_key(key)))

    matcher = builder.create_matcher(event_class)
    matcher.match_by(lambda event: (event.position.line, get_turn_ids(event)))
    matcher.match_by(lambda event: to_canonical_json(get_listed_ids(event)))
    matcher.match_by(get_turn_ids).match_by(lambda event: event.position.line)
    matcher.match_by(lambda event: to_canonical_json([getattr(event, key, None) for key in ("rewind_to", "target_id")]))
    builder.add_matches(matcher.match_by(lambda event: (getattr(event, "target_id", None),)).match_by(bool))


def _pair_insertions(builder: AlignmentBuilder, insertions: list[Insertion]) -> None:
    """Insertions may be grouped in any way, so each of their placements consumes an equal expected placement."""
    index, replay = builder.expected, HistoryReplay()
    causes_by_placement: dict[Placement, list[Entity]] = {}
    for entity in index.entities:
        for placement in replay.apply_entity(entity):
            if placement[0] in builder.actual.inserted_ids:
                causes_by_placement.setdefault(placement, []).append(entity)
    for actual in insertions:
        placements = zip(actual.message_ids, [actual.after_id, *actual.message_ids], strict=False)
        cause_lists = [causes_by_placement.get(placement, []) for placement in placements]
        if not cause_lists or not all(cause_lists):
            continue
        causes = list(dict.fromkeys([_pop_closest_cause(cause_list, actual) for cause_list in cause_lists]))
        first, first_id = causes[0], actual.message_ids[0]
        expected_insertions = [cause for cause in causes if isinstance(cause, Insertion)]
        is_reordering = first.is_reordering if isinstance(first, Insertion) else isinstance(first, Reorder)
        expected = create_placeholder(Insertion, first, message_ids=actual.message_ids, after_id=actual.after_id)
        other_values = next((cause.other_values for cause in expected_insertions if cause.other_values), None)
        native = next((cause.native for cause in expected_insertions if cause.native), None)
        expected = replace(expected, is_reordering=is_reordering, other_values=other_values, native=native)
        if _is_valid_position(actual.position, first, index.get_by_key(first_id), first_id):
            expected = replace(expected, source=replace(actual.position, segment=first.position.segment))
        index.revisions[expected] = expected_insertions  # The expected entities that it combines.
        builder.add_unscored(expected, actual)


def _is_valid_position(position: Position, cause: Entity, message: Entity | None, message_id: str) -> bool:
    """Whether an insertion may have `position`: its message's index in a snapshot, that line, or a shared line."""
    source = cause.position
    if isinstance(cause, Message) or position.line is None or source.line is None:
        return False
    if position.line == source.line:
        # A snapshot can list a message twice, so only a lower bound is known for a later message of an insertion.
        is_first = isinstance(cause, Insertion) and cause.message_ids[0] == message_id
        is_later = source.index is not None and not is_first and (position.index or 0) > source.index
        return position.index is None or is_later or isinstance(cause, Reorder)
    is_shared = message is not None and message.position.segment not in ("", source.segment) and source.index is None
    return is_shared and position.line < source.line and position.index is None


def _pop_closest_cause(causes: list[Entity], actual: Insertion) -> Entity:
    """Prefer the cause at the position of `actual` or, if it has none, an insertion with its timestamp."""

    def list_mismatches(index: int) -> tuple[bool, bool]:
        cause, time = causes[index], parse_timestamp(actual.timestamp)
        if not actual.source:
            return time not in (None, parse_timestamp(cause.timestamp)), not isinstance(cause, Insertion)
        return not actual.source.is_in_segment(cause.position.segment), cause.position.line != actual.source.line

    is_first_closest = len(causes) == 1 or not any(list_mismatches(0))
    return causes.pop(0 if is_first_closest else min(range(len(causes)), key=list_mismatches))


def pair_revisions(builder: AlignmentBuilder, header: Pair) -> Iterator[RevisionMatch]:
    for pair in (header, *builder.pairs.values()):
        is_revised = pair.actual and (pair.actual.supersedes_key is not None or pair.actual in builder.actual.revisions)
        if is_revised or pair.core in builder.expected.revisions:
            yield _match_revisions(builder, pair)


def _match_revisions(builder: AlignmentBuilder, pair: Pair) -> RevisionMatch:
    """Match equal values first, then consistent ones. Revisions are usually in order, so each search is short."""
    holders = {pair.expected: pair.actual} if pair.actual else {}
    values = (value for value in builder.expected.get_values(pair.core) if value is not pair.expected)
    remaining = deque(sorted(values, key=lambda value: value.order))
    unmatched = list(builder.actual.get_revisions(pair.actual))
    for must_be_equal in (True, False):
        actual_values, unmatched = unmatched, []
        for actual in actual_values:
            limit = 0 if must_be_equal else _MAX_UNMATCHED_REVISIONS
            for value in islice(remaining, limit if len(unmatched) > _MAX_UNMATCHED_REVISIONS else None):
                is_match = type(value) is type(actual) and is_consistent(value, actual)
                if is_match and (not must_be_equal or is_consistent(actual, value)):
                    remaining.remove(value)
                    holders[value] = actual
                    for variant in filter(None, (actual, builder.actual.conflicting_values.get(actual))):
                        builder.add_unscored(value, variant, pair.core)
                    break
            else:
                unmatched.append(actual)
    return RevisionMatch(pair, holders, unmatched)
