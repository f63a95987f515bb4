"""Decide which absent facts an invalid output line may contain. Its validation finding already reports those."""

from bisect import bisect_left
from collections.abc import Mapping
from operator import itemgetter

from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.align.ordering import Window
from gemini_conformance.judge.outcomes import Fact
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.model.entities import Entity, Header, Message, Revision, SessionUpdate, ToolCall, ToolResult

_HOLDER_CLASSES: dict[str, tuple[type[Entity], ...]] = {
    "history": (Revision, SessionUpdate),
    "media": (Message,),
    "reasoning": (Message,),
}
"""By rule area, the other entities that may contain a value of an entity that is in the output."""


class InvalidLines:
    def __init__(self, alignment: Alignment, classes_by_order: Mapping[int, type[Entity]]) -> None:
        """In `classes_by_order`, `Entity` is a line that may contain any records."""
        self._alignment, self._orders = alignment, classes_by_order.keys()
        self._windows_by_class: dict[type[Entity], list[Window]] = {}
        for order, entity_class in sorted(classes_by_order.items(), key=itemgetter(0)):
            window = alignment.order_index.get_surrounding_window(Entity(order=order))
            self._windows_by_class.setdefault(entity_class, []).append(window)

    def may_contain(self, fact: Fact) -> bool:
        pair, header = fact.pair, self._alignment.header.actual
        if not header and not self._alignment.actual.entities:  # The output is not in this format at all.
            return True
        may_lack_declarations = not header or SessionUpdate in self._windows_by_class
        if may_lack_declarations and (fact.rule.loss or fact.waivers):
            return True
        if pair.actual and pair.actual.order in self._orders:
            return True
        if isinstance(pair.core, Header):
            return not header or self._has_line_of(SessionUpdate, Revision)
        if pair.actual:
            holder_classes = _HOLDER_CLASSES.get(fact.rule.area)
            return holder_classes is not None and self._has_line_of(*holder_classes)
        if isinstance(pair.core, Message | ToolCall | ToolResult):
            return self._has_line_at(pair)
        return self._has_line_of(type(pair.core))

    def _has_line_of(self, *classes: type[Entity]) -> bool:
        return not self._windows_by_class.keys().isdisjoint((Entity, *classes))

    def _has_line_at(self, pair: Pair) -> bool:
        """Whether a line that may have the class of `pair.core` lies between the turns on either side of it."""
        start, end = self._alignment.order_index.get_turn_window(pair)
        for entity_class in (Entity, type(pair.core)):
            windows = self._windows_by_class.get(entity_class, [])
            index = bisect_left(windows, start, key=itemgetter(1))
            if index < len(windows) and windows[index][0] <= end:
                return True
        return False
