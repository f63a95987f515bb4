"""Pair each actual gap with a corrupt line or a rewrite that lies between the turns on either side of it."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from gemini_conformance.judge.align.builder import AlignmentBuilder
from gemini_conformance.judge.align.ordering import OrderIndex, Window
from gemini_conformance.judge.pairs import create_placeholder, create_unscored_pair
from gemini_conformance.judge.session_index import SessionIndex, group_by
from gemini_conformance.model.entities import Entity, Gap, Message, NativeRecord, Revision
from gemini_conformance.model.history import Prune, Reorder, Rewind
from gemini_conformance.model.positions import Position
from gemini_conformance.model.session import DOCUMENT_FORMAT

type GapCause = tuple[Window, Entity]


def pair_gaps(builder: AlignmentBuilder, order_index: OrderIndex) -> dict[Gap, int]:
    """Return the maximum `count` of each actual gap that was paired."""
    builder.add_matches(builder.create_matcher(Gap), is_scored=False)
    if not (actual_gaps := builder.actual.get_all(Gap)):
        return {}
    limits = _pair_with_corrupt_lines(builder, order_index, actual_gaps)
    remaining = [gap for gap in actual_gaps if gap not in limits and gap.reason != "unparseable"]
    other_gaps = [gap for gap in builder.expected.get_all(Gap) if gap.reason != "unparseable"]
    causes = [(order_index.get_line_window(gap.position.segment, gap.position.line), gap) for gap in other_gaps]
    for actual, cause in _match_by_window(order_index, remaining, causes).items():
        builder.add_pair(create_unscored_pair(cause, actual))
        limits[actual] = 0
    remaining = [gap for gap in remaining if gap not in limits]
    record_times = {record.timestamp for record in builder.expected.get_all(NativeRecord)} - {None}
    if rewrite_gaps := [gap for gap in remaining if gap.timestamp not in record_times]:
        limits |= _pair_with_rewrites(builder, order_index, rewrite_gaps)
    _pair_with_unknown_records(builder, order_index, remaining, limits)
    return limits


def _pair_with_unknown_records(
    builder: AlignmentBuilder, order_index: OrderIndex, gaps: list[Gap], limits: dict[Gap, int]
) -> None:
    """An unknown record is not corrupt, so its gap may have any reason. Add its count to `limits`."""
    records = builder.expected.get_all(NativeRecord)
    causes = [((order_index.get_rank(record), order_index.get_rank(record)), record) for record in records]
    ranks = sorted(map(order_index.get_rank, records))
    for actual, record in _match_by_window(order_index, gaps, causes).items():
        if actual not in limits:
            builder.add_unscored(create_placeholder(Gap, record, native=record.native), actual)
        low, high = order_index.get_surrounding_window(actual)
        limits[actual] = limits.get(actual, 0) + bisect_right(ranks, high) - bisect_left(ranks, low)


def _pair_with_corrupt_lines(builder: AlignmentBuilder, order_index: OrderIndex, gaps: list[Gap]) -> dict[Gap, int]:
    """Each gap needs one unreadable line of its own, and may cover more, up to its `count`."""
    corrupt_lines = [gap for gap in builder.expected.get_all(Gap) if gap.reason == "unparseable"]
    unreadable = sorted([*corrupt_lines, *builder.expected.get_all(NativeRecord)], key=order_index.get_rank)
    ranks = list(map(order_index.get_rank, unreadable))
    indexes = {(entity.position.line, entity.position.index): index for index, entity in enumerate(unreadable)}
    limits = {}
    covered_count = assigned_count = 0
    for actual in gaps:
        low, high = order_index.get_surrounding_window(actual)
        start, end = bisect_left(ranks, low), bisect_right(ranks, high)
        first_free = max(start, assigned_count)
        if actual.reason not in ("unparseable", "unknown") or first_free >= end:
            continue
        # These pairs only show coverage. The values of `actual` are checked once, in the unscored pair below.
        coverage = Gap(key=actual.key, order=actual.order, location=actual.location)
        covered_count, remaining_count = max(start, covered_count), actual.count or end
        while covered_count < end and remaining_count:
            if isinstance(entity := unreadable[covered_count], Gap):
                builder.add_pair(create_unscored_pair(entity, coverage))
                remaining_count -= not entity.is_partial
            covered_count += 1
        stated_index = indexes.get((actual.position.line, actual.position.index), -1)
        use_stated = start <= stated_index < end and actual.source != unreadable[first_free].source
        line = unreadable[stated_index if use_stated else first_free]
        expected = replace(line) if isinstance(line, Gap) else create_placeholder(Gap, line, native=line.native)
        builder.add_unscored(expected, actual)
        limits[actual] = 2 * (end - start)  # A truncated line may be concatenated with the next record.
        assigned_count = first_free + 1
    return limits


def _pair_with_rewrites(builder: AlignmentBuilder, order_index: OrderIndex, gaps: list[Gap]) -> dict[Gap, int]:
    index = builder.expected
    rewrites, unlocated_count = _find_rewrites(index, order_index)
    causes = _match_by_window(order_index, gaps, rewrites)
    causes |= dict.fromkeys([gap for gap in gaps if gap not in causes][:unlocated_count], index.header)
    removals: list[Prune | Rewind] = [*index.get_all(Prune), *index.get_all(Rewind)]
    removed_counts = {event.position: len(event.removed_ids or ()) for event in removals}
    rewrites_by_line = group_by(rewrites, lambda cause: cause[1].position.line)
    limits = {}
    for actual, cause in causes.items():
        # Several rewrites can lie between two turns, and the gap may have the position of any of them.
        low, high = order_index.get_surrounding_window(actual)
        for (start, end), rewrite in rewrites_by_line.get(actual.position.line, ()) if actual.source else ():
            if start <= high and low <= end and actual.position.is_in_segment(rewrite.position.segment):
                cause = rewrite
                break
        source = actual.source if cause is index.header and actual.source else cause.position
        time = None if cause is index.header else cause.timestamp
        builder.add_unscored(create_placeholder(Gap, cause, source=source, timestamp=time), actual)
        limits[actual] = removed_counts.get(Position(source.segment, source.line), 0)
    return limits


def _match_by_window(order_index: OrderIndex, gaps: list[Gap], causes: Sequence[GapCause]) -> dict[Gap, Entity]:
    """Map each gap to the first unused cause that lies between the turns on either side of it."""
    matches, queue = {}, deque(sorted((end, index, start) for index, ((start, end), _) in enumerate(causes)))
    for gap in gaps:
        low, high = order_index.get_surrounding_window(gap)
        while queue and queue[0][0] < low:
            queue.popleft()
        if queue and queue[0][2] <= high:
            _, matches[gap] = causes[queue.popleft()[1]]
    return matches


def _find_rewrites(index: SessionIndex, order_index: OrderIndex) -> tuple[list[GapCause], int]:
    """Return where history was removed or replaced, and the number of rewrites whose line is unknown."""
    by_line: dict[Position, Entity] = {}
    rewrites: list[GapCause] = []
    for entity in index.entities:
        source = entity.position
        if source.line and (source.index is not None or isinstance(entity, Rewind | Prune | Reorder | Revision)):
            by_line.setdefault(Position(source.segment, source.line), entity)
        if isinstance(entity, Message) and entity.origin == "compaction":
            rewrites.append(((order_index.get_rank(entity), order_index.get_rank(entity)), entity))
    unlocated_count = -len(by_line)
    for segment in index.header.segments:
        unlocated_count += 0 if "rewriteLines" in segment else segment["rewrites"]
        for line in segment.get("rewriteLines", ()):
            source = Position(segment["name"], line)
            by_line.setdefault(source, create_placeholder(Gap, index.header, source=source, timestamp=None))
        if segment["format"] == DOCUMENT_FORMAT:  # A legacy document is one snapshot.
            rewrites.append((order_index.get_line_window(segment["name"], None), index.header))
    rewrites += [(order_index.get_line_window(key.segment, key.line), entity) for key, entity in by_line.items()]
    return rewrites, max(unlocated_count, 0)
