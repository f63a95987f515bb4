"""Where a recording has several correct interpretations, transform the expected session to the candidate's."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from gemini_conformance.judge.pairs import PLACEMENT_FIELDS, create_placeholder
from gemini_conformance.judge.session_index import RESPONSES_ROLE, MessageSignature, SessionIndex
from gemini_conformance.model.entities import Entity, Gap, Message, Revision, Usage
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind
from gemini_conformance.model.replay import HistoryReplay
from gemini_conformance.model.session import Session


def resolve_ambiguities(session: Session, actual: SessionIndex) -> SessionIndex:
    expected = _index_entities(session, session.entities)
    for transform in (_add_complete_orders, _adopt_duplicate_choices, _allow_skipped_lines):
        if entities := transform(expected, actual):  # None if nothing changes.
            expected = _index_entities(session, entities)
    return expected


def _index_entities(session: Session, entities: Sequence[Entity]) -> SessionIndex:
    """Return an index of `session` with `entities`, renumbered so that `order` counts from 1 at the header."""

    def set_order(entity: Any, order: int) -> Any:
        if isinstance(entity, Revision):
            entity = replace(entity, value=replace(entity.value, order=order))
        return replace(entity, order=order)

    entities = [entity if entity.order == n else set_order(entity, n) for n, entity in enumerate(entities, 2)]
    return SessionIndex(replace(session, header=set_order(session.header, 1), entities=entities))


def _allow_skipped_lines(expected: SessionIndex, actual: SessionIndex) -> list[Entity] | None:
    """A converter may write a gap instead of a line that has a field of the wrong type."""
    positions = {gap.source for gap in expected.get_all(Gap) if gap.is_partial}
    if not (positions and actual.get_all(Gap)):
        return None
    skippable = {e for e in expected.entities if e.source in positions and e.requirement == "required"}
    return [replace(entity, requirement="optional") if entity in skippable else entity for entity in expected.entities]


def _add_complete_orders(expected: SessionIndex, actual: SessionIndex) -> list[Entity] | None:
    """A converter may write the complete order after a line that moves only some messages."""
    if len(actual.get_all(Reorder)) <= len(expected.get_all(Reorder)):
        return None
    replay, entities, move = HistoryReplay(), [], None
    for entity, successor in zip(expected.entities, [*expected.entities[1:], None], strict=False):
        entities.append(entity)
        replay.apply_entity(entity)
        move = entity if isinstance(entity, Insertion) and entity.is_reordering else move
        if move and (successor is None or successor.position.line != move.position.line):
            ordered_ids = list(replay.histories[move.position.segment])
            entities.append(create_placeholder(Reorder, move, ordered_ids=ordered_ids, requirement="unscored"))
            move = None
    return entities


def _adopt_duplicate_choices(expected: SessionIndex, actual: SessionIndex) -> list[Entity] | None:
    """Of the equal messages that a rewrite adds, any can be the duplicate. Of those it removes, any the original."""
    duplicates = expected.get_all(DuplicateMessage)
    claims = {duplicate.native_id: duplicate.original_ids for duplicate in actual.get_all(DuplicateMessage)}
    written_ids = {message.native_id for message in actual.get_all(Message) if duplicates and message.has_content}
    if len(claims) <= len(duplicates) and all(
        duplicate.native_id not in written_ids and claims.get(duplicate.native_id) == duplicate.original_ids
        for duplicate in duplicates
    ):
        return None
    resolver = _DuplicateResolver(expected, claims, written_ids)
    for prune, added in _group_rewrites(expected.entities):
        resolver.resolve_rewrite(added, set(prune.removed_ids))
    return [*resolver.replacements.get(entity.order, (entity,)) for entity in expected.entities]


def _group_rewrites(entities: Sequence[Entity]) -> list[tuple[Prune, list[Entity]]]:
    """Return each prune with what its rewrite may have added: its own line, and the run with no usage before it."""
    pending: list[Entity] = []
    rewrites: list[tuple[Prune, list[Entity]]] = []
    prune_line = None
    for entity in entities:
        line = entity.position.segment, entity.position.line
        if line == prune_line:
            rewrites[-1][1].append(entity)
        elif isinstance(entity, Prune):
            rewrites.append((entity, pending))
            pending, prune_line = [], line
        elif isinstance(entity, Rewind) or (isinstance(entity, Usage) and entity.position.index is None):
            pending = []
        else:
            pending.append(entity)
    return rewrites


class _DuplicateResolver:
    def __init__(self, expected: SessionIndex, claims: dict[str, Sequence[str]], written_ids: set[str]) -> None:
        """`claims` has the original IDs of each actual duplicate, and `written_ids` the actual messages' IDs."""
        self._expected, self._claims, self._written_ids = expected, claims, written_ids
        self.replacements: dict[int, list[Entity]] = {}  # By `order`.

    def resolve_rewrite(self, added: list[Entity], removed_ids: set[str]) -> None:
        claims, substitutes = self._claims, self._find_substitutes(added, removed_ids)
        duplicates = []
        for entity in added:
            if isinstance(entity, DuplicateMessage) and removed_ids.issuperset(entity.original_ids):
                queue = substitutes.get(self._expected.signatures[entity.native_id])
                is_swapped = queue and (queue[0][0] in claims or entity.native_id in self._written_ids)
                if queue and is_swapped and entity.native_id not in claims:
                    entity = self._swap_duplicate(entity, *queue.popleft())
                duplicates.append(entity)
        # An empty reply can duplicate any other empty reply, whichever the reference has matched.
        unused_ids = removed_ids - {*(claims.get(entity.native_id) or entity.original_ids) for entity in duplicates}
        for message_id, reply in substitutes.get(MessageSignature("assistant"), ()):
            claim = claims.get(message_id, ())
            is_equal = len(claim) == 1 and self._may_be_equal(claim[0], message_id)
            if is_equal and claim[0] in unused_ids and isinstance(reply, Message) and not reply.parts:
                unused_ids.remove(claim[0])
                duplicate = DuplicateMessage(original_ids=claim, native=reply.native)
                self.replacements[reply.order] = [_copy_identity(reply, duplicate)]
        self._adopt_originals(duplicates, set(removed_ids))

    def _find_substitutes(
        self, added: list[Entity], removed_ids: set[str]
    ) -> dict[MessageSignature, deque[tuple[str, Entity]]]:
        """Return the added messages that the candidate treats as duplicates, as `(native ID, entity)`."""
        index = self._expected
        substitutes: dict[MessageSignature, deque[tuple[str, Entity]]] = {}
        for entity in added:
            message_ids = []
            if isinstance(entity, Insertion):
                message_ids = [key for key in entity.message_ids if key in self._claims and not index.get_by_key(key)]
            elif isinstance(entity, Message) and not (entity.usage_key or entity.model or index.get_revisions(entity)):
                is_omitted = entity.has_content and entity.native_id not in self._written_ids
                message_ids = [entity.native_id] if is_omitted or entity.native_id in self._claims else []
            for message_id in message_ids:
                if message_id not in removed_ids:
                    substitutes.setdefault(index.signatures[message_id], deque()).append((message_id, entity))
        return substitutes

    def _may_be_equal(self, first_id: str, second_id: str) -> bool:
        """For a message of only responses, at most the calls that precede it are known."""
        first, second = self._expected.signatures.get(first_id), self._expected.signatures.get(second_id)
        if first and second and first.role == second.role == RESPONSES_ROLE:
            return not (first.call_ids and second.call_ids) or not set(first.call_ids).isdisjoint(second.call_ids)
        return first == second

    def _swap_duplicate(self, duplicate: DuplicateMessage, message_id: str, substitute: Entity) -> DuplicateMessage:
        """Make the message `message_id` the duplicate instead, and return its new entity."""
        if isinstance(substitute, Insertion):  # The message has only responses, and so no entity of its own.
            source = substitute.position
            if source.index is not None:
                source = replace(source, index=source.index + substitute.message_ids.index(message_id))
            swapped = create_placeholder(DuplicateMessage, substitute, key=message_id, native_id=message_id)
            swapped = replace(swapped, source=source, original_ids=duplicate.original_ids)
            self.replacements.setdefault(substitute.order, [substitute]).append(swapped)
            self.replacements[duplicate.order] = [replace(duplicate, requirement="unscored")]
            return swapped
        swapped = _copy_identity(substitute, duplicate)
        self.replacements[duplicate.order] = [_copy_identity(duplicate, substitute)]
        self.replacements[substitute.order] = [swapped]
        return swapped

    def _adopt_originals(self, duplicates: list[DuplicateMessage], unused_ids: set[str]) -> None:
        """Accept the candidate's originals if each is equal to the expected one, and none is used twice."""
        for duplicate in duplicates:
            claim, original_ids = self._claims.get(duplicate.native_id, []), duplicate.original_ids
            if len(claim) != len(original_ids) or not all(map(self._may_be_equal, claim, original_ids)):
                continue
            if unused_ids.issuperset(claim) and len(set(claim)) == len(claim):
                unused_ids.difference_update(claim)
            elif claim == original_ids:  # Another duplicate has used this original.
                equal_ids = (message_id for message_id in unused_ids if self._may_be_equal(message_id, claim[0]))
                claim = [min(equal_ids, default=claim[0]), *claim[1:]]
            else:
                continue
            entities = self.replacements.setdefault(duplicate.order, [duplicate])
            entities[entities.index(duplicate)] = replace(duplicate, original_ids=claim)


def _copy_identity[E: Entity](source: Entity, target: E) -> E:
    """Return `target` with the ID, position and time of `source`."""
    fields = (*PLACEMENT_FIELDS, "native_id", "invalid_timestamp", "other_values")
    return replace(target, **{field: getattr(source, field) for field in fields})
