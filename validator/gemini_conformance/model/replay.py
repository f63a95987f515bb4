"""Compute the message IDs that gemini-cli would load from each segment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gemini_conformance.model.entities import Entity, Message
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind

type Placement = tuple[str, str | None]  # The IDs of an added or moved message and of its new predecessor.

_HISTORY_CLASSES = frozenset({Message, DuplicateMessage, Insertion, Reorder, Rewind, Prune})


class _LinkedSet:
    """An ordered set with constant-time insertion and removal. None is the sentinel at both ends."""

    def __init__(self) -> None:
        self.predecessors: dict[str | None, str | None] = {None: None}
        self._successors: dict[str | None, str | None] = {None: None}

    def __iter__(self) -> Iterator[str]:
        member = None
        while (member := self._successors[member]) is not None:
            yield member

    def remove(self, member: str) -> None:
        if member in self.predecessors:
            predecessor, successor = self.predecessors.pop(member), self._successors.pop(member)
            self._successors[predecessor], self.predecessors[successor] = successor, predecessor

    def insert(self, member: str, predecessor: str | None) -> Placement:
        """Insert or move `member` after `predecessor`, or to the end if that is not a member."""
        self.remove(member)
        previous = predecessor if predecessor in self.predecessors else self.predecessors[None]
        successor = self._successors[previous]
        self.predecessors[member], self._successors[member] = previous, successor
        self._successors[previous] = self.predecessors[successor] = member
        return member, predecessor


class HistoryReplay:
    def __init__(self) -> None:
        self.histories: defaultdict[str, _LinkedSet] = defaultdict(_LinkedSet)  # By segment.

    def apply_entity(self, entity: Entity) -> list[Placement]:
        """Update the history of the entity's segment. Call it for each entity in order."""
        if entity.source is None or type(entity) not in _HISTORY_CLASSES:
            return []
        history = self.histories[entity.source.segment]
        match entity:
            case Message() | DuplicateMessage() if entity.native_id not in history.predecessors:
                return [history.insert(entity.native_id, history.predecessors[None])]
            case Insertion():
                return list(map(history.insert, entity.message_ids, [entity.after_id, *entity.message_ids]))
            case Reorder():
                return list(map(history.insert, entity.ordered_ids, [None, *entity.ordered_ids]))
            case Rewind() | Prune():
                for message_id in entity.removed_ids or ():
                    history.remove(message_id)
        return []


def replay_histories(entities: Iterable[Entity]) -> dict[str, list[str]]:
    """Return the surviving message IDs of each segment, in order."""
    replay = HistoryReplay()
    for entity in entities:
        replay.apply_entity(entity)
    return {segment: list(history) for segment, history in replay.histories.items()}
