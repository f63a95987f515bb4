"""Select and number the timeline entries that become entities, then build any range of that plan independently."""

from typing import Any, Final

from msgspec.structs import replace

from gemini_conformance.model.entities import Entity, Gap, NativeRecord, Revision
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind
from gemini_conformance.native.diagnostics import DAMAGED
from gemini_conformance.native.discovery import RecordedSession
from gemini_conformance.native.events import Damage, UnknownRecord
from gemini_conformance.reference.call_state import ResultState
from gemini_conformance.reference.diagnostics import ConversionDiagnostics
from gemini_conformance.reference.entity_factory import EntityFactory
from gemini_conformance.reference.entity_keys import EntityKeys
from gemini_conformance.reference.fold import FoldedSession
from gemini_conformance.reference.header import build_header
from gemini_conformance.reference.message_state import MessageState
from gemini_conformance.reference.session_fields import FieldState
from gemini_conformance.reference.state import Version
from gemini_conformance.reference.unmapped_values import collect_response_values, collect_unmapped_values
from gemini_conformance.reference.values import MessageInsertion
from gemini_conformance.util.times import is_valid_timestamp


class InsertionRun:
    """Consecutive insertions on one line that the order of the other entities does not imply."""

    def __init__(self, first: MessageInsertion) -> None:
        self.first = first
        self.message_ids: list[str] = []
        self.response_messages: list[MessageState] = []
        """The messages that contain only responses, and that no earlier run lists."""

    def can_append(self, insertion: MessageInsertion) -> bool:
        start, position = self.first.position, insertion.position
        is_same_line = position.line == start.line and position.segment == start.segment
        return is_same_line and insertion.after_id == self.message_ids[-1]


type NumberedEntry = InsertionRun | Entity | Damage | UnknownRecord
type Plan = list[Version[Any] | tuple[str, NumberedEntry]]
"""A tuple starts with the stem of its entity's key, such as `rewind:2`."""

_KEY_PREFIXES: Final[dict[type, str]] = {
    InsertionRun: "members",
    Insertion: "members",
    Rewind: "rewind",
    Prune: "prune",
    Reorder: "order",
    Gap: "gap",
    Damage: "gap",
    UnknownRecord: "native",
}
_SUMMARY_GAP_DETAIL: Final = "The recording holds a summary, but not the history that it sums up."


def create_plan(folded: FoldedSession) -> Plan:
    plan: Plan = []
    counts: dict[str, int] = {}

    def add_numbered_entry(entry: NumberedEntry) -> None:
        prefix = _KEY_PREFIXES[type(entry)]
        count = counts[prefix] = counts.get(prefix, 0) + 1
        plan.append((f"{prefix}:{count}", entry))

    messages, summary = folded.conversation.messages, folded.conversation.find_opening_summary()
    listed_ids: set[str] = set()
    run: InsertionRun | None = None
    for entry in folded.timeline:
        if isinstance(entry, Version):
            state = entry.state
            if type(state) is MessageState and state.results_by_call_id and state.has_only_responses():
                if not (state.originals and entry is state.primary):
                    continue  # Its results represent it.
            elif type(state) is FieldState and entry is state.primary:
                continue  # The header contains it.
            plan.append(entry)
            if state is summary and entry is state.primary:
                add_numbered_entry(Gap(source=state.value.position, reason="not_retained", detail=_SUMMARY_GAP_DETAIL))
            run = None
        elif isinstance(entry, MessageInsertion):
            if run and not run.can_append(entry):
                run = None
            message = messages.get(entry.message_id)
            has_no_entity = message is not None and not message.originals and message.has_only_responses()
            if message and not has_no_entity and entry.is_at_end and message.value.position is entry.position:
                continue  # The message's own entity implies the insertion.
            if run is None:
                run = InsertionRun(entry)
                add_numbered_entry(run)
            run.message_ids.append(entry.message_id)
            if message and has_no_entity and message.id not in listed_ids:
                listed_ids.add(message.id)
                run.response_messages.append(message)
        elif entry is not None:
            add_numbered_entry(entry)
            run = None
    return plan


class SessionBuilder:
    """`diagnostics` is complete once the whole plan is built. `Entity.order` counts the entities built so far."""

    def __init__(self, session: RecordedSession, *, open_tail_is_gap: bool = False) -> None:
        folded = FoldedSession(session, open_tail_is_gap=open_tail_is_gap)
        self.diagnostics = ConversionDiagnostics(session)
        self._messages = folded.conversation.messages
        self._keys = EntityKeys(self._messages)
        self._factory = EntityFactory(folded, self._keys, self.diagnostics)
        self._plan = create_plan(folded)
        self.plan_length = len(self._plan)
        self.header = build_header(folded, self._keys, self.diagnostics)
        self._order = 0

    def build_entities(self, start: int, stop: int) -> list[Entity]:
        """Return the entities of the plan entries from index `start` to `stop`, exclusive."""
        entities: list[Entity] = []
        for entry in self._plan[start:stop]:
            self._order += 1
            if not isinstance(entry, Version):
                entities.append(self._build_numbered_entity(self._keys.derive_key(entry[0]), entry[1]))
            elif entry is not (state := entry.state).primary:
                entities.append(self._build_revision(entry))
            else:
                entity = self._factory.create_entity(state, entry.value, self._keys.get_key(state), self._order)
                if entry.previous or state.other_values or state.whitespace_varies or type(entity) is DuplicateMessage:
                    other_values = collect_unmapped_values(state, self._messages) or None
                    entity = replace(entity, other_values=other_values, whitespace_varies=state.whitespace_varies)
                    entity = replace(entity, supersedes_key=self._keys.get_superseded_key(entry))
                if state.repeated_lines:
                    entity = replace(entity, repeated_lines=state.repeated_lines)
                entities.append(entity)
                if type(state) is ResultState:
                    effects = self._factory.create_effects(state, self._order + 1)
                    self._order += len(effects)
                    entities += effects
        self._annotate_entities(entities)
        return entities

    def _build_revision(self, version: Version[Any]) -> Revision:
        entity_key = self._keys.get_key(version.state)
        value = self._factory.create_entity(version.state, version.value, entity_key, self._order)
        has_line = version.value.position.line is not None
        if not has_line:  # A legacy document contains both values, but not their order.
            self.diagnostics.losses.add("revision_history")
        return Revision(
            key=self._keys.get_version_key(version),
            order=self._order,
            source=value.source,
            timestamp=value.timestamp,
            supersedes_key=self._keys.get_superseded_key(version),
            is_truncated=has_line and value.is_truncated,
            entity_key=entity_key,
            value=value,
        )

    def _build_numbered_entity(self, key: str, entry: NumberedEntry) -> Entity:
        if isinstance(entry, InsertionRun):
            first = entry.first
            return Insertion(
                key=key,
                order=self._order,
                source=first.position,
                timestamp=first.timestamp,
                other_values=collect_response_values(entry.response_messages, first.timestamp, self._messages) or None,
                message_ids=entry.message_ids,
                after_id=first.after_id,
            )
        if isinstance(entry, UnknownRecord):
            if not entry.ignored:
                self.diagnostics.report_unknown_data("record", entry.position)
            return NativeRecord(key=key, order=self._order, source=entry.position, native=entry.record)
        if isinstance(entry, Damage):
            self.diagnostics.add_finding(DAMAGED, entry.cause, entry.position)
            is_partial = entry.fields is not None
            count = 1 if entry.counted and not is_partial else None
            gap = Gap(reason="unparseable", count=count, detail=entry.cause, is_partial=is_partial, native=entry.fields)
            return replace(gap, key=key, order=self._order, source=entry.position)
        if isinstance(entry, (Reorder, Insertion)):
            self.diagnostics.losses.add("ordering")
        return replace(entry, key=key, order=self._order)

    def _annotate_entities(self, entities: list[Entity]) -> None:
        """Set `assembly` on the `entities` of a legacy document, and move non-RFC 3339 times to `invalid_timestamp`."""
        valid_timestamp = None  # A message, its usage and its calls share one, so validate it once.
        for index, entity in enumerate(entities):
            source, timestamp = entity.source, entity.timestamp
            if source is not None and source.line is None:
                entity = entities[index] = replace(entity, assembly="snapshot")
            if timestamp is None or timestamp == valid_timestamp or is_valid_timestamp(timestamp):
                valid_timestamp = timestamp
            else:
                self.diagnostics.losses.add("timestamps")
                entities[index] = replace(entity, timestamp=None, invalid_timestamp=timestamp)
