"""Locate actual entities among the ranks of expected ones. Consecutive entities at one position share a rank."""

import sys
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate

from gemini_conformance.judge.align.pairing import Pairing
from gemini_conformance.judge.entity_values import is_consistent
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.model.entities import Entity, Message, ToolCall, ToolResult
from gemini_conformance.model.history import DuplicateMessage

type Window = tuple[int, int]  # The lowest and the highest rank.


class OrderIndex:
    def __init__(self, pairing: Pairing, unscored_turns: list[Pair[Message]]) -> None:
        """`unscored_turns` are unscored pairs whose order is checked too."""
        self._pairing, self._expected = pairing, pairing.expected
        self._ranks = [0, -1]  # By `order`, which is 1 for the header.
        self._lines_and_ranks: dict[str, tuple[list[int], list[int]]] = {}
        rank, previous_source = -1, None
        for entity in self._expected.entities:
            if entity.source is not previous_source and entity.source != previous_source:
                rank, previous_source = rank + 1, entity.source
                source = entity.position
                lines, ranks = self._lines_and_ranks.setdefault(source.segment, ([], []))
                lines.append(max(source.line or 0, lines[-1] if lines else 0))
                ranks.append(rank)
            self._ranks.append(rank)
        self._turns = sorted([*filter(is_turn_pair, pairing.pairs_by_actual.values()), *unscored_turns], key=_get_order)
        self._windows = list(map(self.get_turn_window, self._turns))
        self.out_of_order = self._find_out_of_order()  # Each late turn, with a turn that it should precede.

    def get_rank(self, expected: Entity) -> int:
        return self._ranks[expected.order]

    def get_line_window(self, segment: str, line: int | None) -> Window:
        """Return the ranks of a source line. For a line with no entity, they are its two neighbors, reversed."""
        lines, ranks = self._lines_and_ranks.get(segment, ([], []))
        if not ranks:
            return 0, sys.maxsize
        start, end = bisect_left(lines, line or 0), bisect_right(lines, line or 0)
        return ranks[start] if start < len(ranks) else ranks[-1] + 1, ranks[end - 1] if end else ranks[0] - 1

    def get_surrounding_window(self, actual: Entity) -> Window:
        """Return the ranks between the turns on either side of `actual`, or all ranks if turns are out of order."""
        if self.out_of_order:
            return -1, sys.maxsize
        lower_bounds, upper_bounds = self._bounds
        index = bisect_left(self._turns, actual.order, key=_get_order)
        return lower_bounds[index], upper_bounds[index]

    @cached_property
    def _bounds(self) -> tuple[list[int], list[int]]:
        lower_bounds = list(accumulate((start for start, _ in self._windows), max, initial=-1))
        upper_bounds = list(accumulate((end for _, end in reversed(self._windows)), min, initial=sys.maxsize))
        return lower_bounds, upper_bounds[::-1]

    @cached_property
    def _last_duplicate_ranks(self) -> dict[Message | None, int]:
        duplicates, originals = self._expected.get_all(DuplicateMessage), self._expected.originals
        return {original: self.get_rank(entity) for entity in duplicates for original in originals[entity.native_id]}

    def get_turn_window(self, pair: Pair) -> Window:
        """An entity that contains a revision may be at the position of the revision or of the core value."""
        core = pair.core
        start, end = self._get_entity_window(core)
        if type(core) is Message and core.is_harness and pair.actual and pair.actual.native_id != core.native_id:
            end = max(end, self._last_duplicate_ranks.get(core, end))  # With another ID, it may be a duplicate.
        if pair.expected is not core or core in self._expected.revisions:
            # Wrong content identifies none of the values.
            is_identified = pair.expected is not core or (pair.actual and is_consistent(core, pair.actual))
            for value in [pair.expected] if is_identified else self._expected.get_revisions(core):
                revision_start, revision_end = self._get_entity_window(value)
                start, end = min(start, revision_start), max(end, revision_end)
        return start, end

    def _get_entity_window(self, entity: Entity) -> Window:
        """From its completion to its last live repeat. A harness message may be anywhere in its snapshot."""
        rank, source = self._ranks[entity.order], entity.position
        if source.index is not None and source.line is not None and type(entity) is Message and entity.is_harness:
            start, end = self.get_line_window(source.segment, source.line)
            return min(start, rank), max(end, rank)
        if entity.repeated_lines:
            _, end = self.get_line_window(source.segment, entity.repeated_lines[-1])
            return min(rank, end), max(rank, end)
        return rank, rank

    def _find_out_of_order(self) -> list[tuple[Pair, Pair]]:
        late_turns, index = [], self._expected
        highest_turn, highest_rank = None, -1
        last_calls: dict[str | None, Pair] = {}
        for pair, (start, end) in zip(self._turns, self._windows, strict=True):
            core = pair.core
            if highest_turn and end < highest_rank:
                late_turns.append((pair, highest_turn))
            elif type(core) is ToolCall and (sibling := last_calls.get(core.message_id)):
                if sibling.core.order > core.order and not any(map(index.get_revisions, (core, sibling.core))):
                    late_turns.append((pair, sibling))
            elif type(core) is ToolResult:
                call = self._pairing.pairs.get(index.get_call(core))
                if call and call.core.order < core.order and _get_order(call) > _get_order(pair):
                    late_turns.append((call, pair))
            if start > highest_rank:
                highest_rank, highest_turn = start, pair
            if type(core) is ToolCall:
                last_calls[core.message_id] = pair
        return late_turns


def _get_order(pair: Pair) -> int:
    return pair.actual.order if pair.actual else 0


def is_turn_pair(pair: Pair) -> bool:
    if isinstance(pair.actual, Message):
        return pair.is_scored or bool(pair.actual.thoughts if isinstance(pair.core, Message) else pair.actual.text)
    return isinstance(pair.core, ToolCall | ToolResult)
