"""One-to-one pairs of entities, and the matches of thoughts and revisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity, Message, ToolCall
from gemini_conformance.model.parts import Thought


class ThoughtMatch(Struct, eq=False, gc=False):
    reply: Pair[Message]
    expected: Thought
    holder: Message | None = None  # The actual message that contains the thought.
    text: str = ""  # The actual description.
    has_subject: bool = False  # Whether the subject precedes the description in the text.
    actual_parts: Sequence[Thought] = ()  # The parts that start with the thought, or with a piece of it.
    position: tuple[int, ...] = ()  # A sort key for the start of the thought in the output.
    is_misplaced: bool = False  # Whether `holder` belongs to another reply.
    index: int = 0  # Among the thoughts of `reply`.
    successor: Thought | None = None


class RevisionMatch(Struct, frozen=True):
    """The values of an entity that has revisions on either side."""

    pair: Pair
    holders: Mapping[Entity, Entity]  # The actual entity or revision for each expected value that is in the output.
    unexpected: Sequence[Entity]  # The actual revisions that match no expected value.


@dataclass(eq=False)
class Pairing:
    expected: SessionIndex
    actual: SessionIndex
    pairs: dict[Entity | None, Pair]  # By `Pair.core`.
    pairs_by_actual: dict[Entity | None, Pair]
    unscored_pairs: list[Pair]
    """The other actual entities that the recording supports: revisions and optional additions."""

    def get_core_pairs[E: Entity](self, *classes: type[E]) -> list[Pair[E]]:
        return [self.pairs[core] for core in self.expected.get_all(*classes) if core in self.pairs]

    def get_actual[E: Entity](self, core: E | None) -> E | None:
        pair = self.pairs.get(core)
        return pair.actual if pair else None

    def get_core[E: Entity](self, actual: E | None) -> E | None:
        pair = self.pairs_by_actual.get(actual)
        return pair.core if pair else None

    def get_unpaired[E: Entity](self, entity_class: type[E]) -> list[E]:
        """Return the actual entities of `entity_class` that are in no pair."""
        unpaired = [actual for actual in self.actual.get_all(entity_class) if actual not in self.pairs_by_actual]
        unscored = {pair.actual for pair in self.unscored_pairs} if unpaired else ()
        return [actual for actual in unpaired if actual not in unscored]

    def get_linked_call(self, actual: Entity | None) -> ToolCall | None:
        """Return the expected call that an actual result or effect refers to."""
        call_id = getattr(actual, "call_id", None)
        return self.get_core(self.actual.get_call(actual)) or self.expected.calls_by_id.get(call_id)

    def get_linked_message_id(self, actual: Entity) -> str | None:
        """Return the native ID of the message whose usage `actual` refers to."""
        return self.expected.get_message_id(self.get_core(self.actual.get_by_key(actual.usage_key)))

    def has_wrong_call_link(self, pair: Pair) -> bool:
        """Whether an actual result or effect refers to another call than the expected one does."""
        if pair.actual is None:
            return False
        call, linked_call = self.expected.get_call(pair.core), self.get_linked_call(pair.actual)
        if (actual_call := self.get_actual(call)) and pair.actual.call_key not in (None, actual_call.key):
            return True
        if linked_call:  # If the link has the correct native ID, the error is in the call.
            has_native_id = call and not call.is_call_id_derived and pair.actual.call_id == call.call_id
            return linked_call is not call and not has_native_id
        if call and call.is_call_id_derived and not actual_call:  # The absent call could have had any ID.
            return False
        return call is not None and pair.actual.call_id not in (None, call.call_id, (actual_call or call).call_id)

    def map_usage_keys(self) -> dict[str | None, str | None]:
        """Map each `usage_key` of an actual message or call to that of its expected entity."""
        pairs = reversed(self.get_core_pairs(Message, ToolCall))
        return {pair.actual.usage_key: pair.core.usage_key for pair in pairs if pair.actual}
