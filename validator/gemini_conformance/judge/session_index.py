"""Lookups on one session, expected or actual."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.model.entities import Effect, Entity, Gap, Message, Revision, ToolCall, ToolResult, Usage
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Rewind
from gemini_conformance.model.session import Session
from gemini_conformance.util.times import parse_timestamp

RESPONSES_ROLE = "responses"  # In the signature of a message of only function responses, which has no entity.
get_order = attrgetter("order")


class MessageSignature(NamedTuple):
    """The values that equal messages share. For `RESPONSES_ROLE`, `call_ids` are those of the preceding message."""

    role: str = ""
    text: str = ""
    call_ids: tuple[str, ...] = ()


def group_by[K, V](values: Iterable[V], get_key: Callable[[V], K]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for value in values:
        groups.setdefault(get_key(value), []).append(value)
    return groups


class SessionIndex:
    def __init__(self, session: Session, has_header: bool = True) -> None:
        self.session, self.header, self.entities = session, session.header, session.entities
        self.declared_losses = session.declared_losses
        self.placeholder_message_ids: dict[Entity, str | None] = {}  # For the messages that the alignment creates.
        entities = (self.header, *self.entities) if has_header else self.entities
        self._by_class: dict[type, list[Any]] = group_by(entities, type)
        self._by_key: dict[str | None, Entity] = {entity.key: entity for entity in reversed(entities)}
        self.calls_by_id: dict[str | None, ToolCall | None] = {}  # An ID that calls share maps to None (ASR-026).
        for call in self.get_all(ToolCall):
            self.calls_by_id[call.call_id] = None if call.call_id in self.calls_by_id else call

        revisions = self.get_all(Revision)
        self.orphan_revisions = [revision for revision in revisions if revision.entity_key not in self._by_key]
        self.conflicting_values = {r.value: r.conflicting_value for r in revisions if r.conflicting_value}
        self._revision_orders = {revision.order for revision in revisions}
        self.revisions: dict[Entity | None, list[Any]] = {}
        for revision in revisions:
            if core := self.get_by_key(revision.entity_key):
                self.revisions.setdefault(core, []).append(revision.value)

    def get_all[E: Entity](self, *classes: type[E]) -> list[E]:
        """Return the entities of exactly these classes, grouped by class."""
        return [*self._by_class.get(entity_class, ()) for entity_class in classes]

    def get_by_key(self, key: str | None) -> Entity | None:
        return self._by_key.get(key)

    def get_revisions[E: Entity](self, entity: E | None) -> Sequence[E]:
        return self.revisions.get(entity, ())

    def get_values[E: Entity](self, entity: E) -> tuple[E, ...]:
        return entity, *self.get_revisions(entity)

    def is_revision(self, entity: Entity | None) -> bool:
        """Whether `entity` is a `Revision` or the value of one."""
        return entity is not None and entity.order in self._revision_orders

    def get_call(self, entity: Entity | None) -> ToolCall | None:
        """Return the call that a result or an effect refers to. For a call, return itself."""
        if isinstance(entity, ToolResult | Effect):
            entity = self.calls_by_id.get(entity.call_id) or self.get_by_key(entity.call_key)
        return entity if isinstance(entity, ToolCall) else None

    def get_result(self, entity: Entity | None) -> ToolResult | None:
        """Return the result of a call, or of an effect's call. For a result, return itself."""
        return entity if isinstance(entity, ToolResult) else self._results_by_call.get(self.get_call(entity))

    def get_usage(self, entity: Entity) -> Usage | None:
        """Return the usage of the native message that `entity` comes from."""
        return entity if isinstance(entity, Usage) else self._usage_by_message_id.get(self.get_message_id(entity))

    def get_preceding_usage(self, entity: Entity) -> Usage | None:
        usages = self._by_class.get(Usage, [])
        index = bisect_right(usages, entity.order, key=get_order)
        return usages[index - 1] if index else None

    def get_message_id(self, entity: Entity | None) -> str | None:
        """Return the ID of the native message that an expected `entity` comes from."""
        if isinstance(entity, Message):
            return self.placeholder_message_ids.get(entity, entity.native_id)
        if isinstance(entity, Usage):
            return self._message_ids_by_usage_key.get(entity.key)
        call = self.get_call(entity)
        return call.message_id if call else None

    def get_response_messages(self, result: Entity, value: Entity) -> list[Entity]:
        """Return the entities for the messages in the segment of `value` that respond to the call ID of `result`."""
        call = self.get_call(result)
        return self._response_messages.get((value.position.segment, call.call_id), []) if call else []

    def is_unparsed_call(self, actual: ToolCall | ToolResult) -> bool:
        """Whether the call ID of a candidate's entity occurs only in fields that the reference could not parse."""
        return actual.call_id in self.unparsed_strings and actual.call_id not in self.calls_by_id

    @cached_property
    def unparsed_strings(self) -> dict[str, None]:
        """The values in the fields that the reference could not parse, in order."""
        return dict.fromkeys(map(str, iter_leaves([gap.native for gap in self.get_all(Gap) if gap.is_partial])))

    @cached_property
    def is_subagent(self) -> bool:
        """Whether the native `kind` of the session, or of any segment, is `subagent`."""
        kinds = [data.get("kind") for data in (self.header.native, *self.header.segments) if isinstance(data, dict)]
        return "subagent" in (self.header.scope, *kinds)

    @cached_property
    def timestamps(self) -> set[datetime | None]:
        return {parse_timestamp(entity.timestamp) for entity in (self.header, *self.entities)}

    @cached_property
    def inserted_ids(self) -> set[str]:
        return {*insertion.message_ids for insertion in self.get_all(Insertion)}

    @cached_property
    def removal_reasons(self) -> dict[str | None, str]:
        """By message ID, why the message left the history."""
        pruned = {*event.removed_ids for event in self.get_all(Prune)}
        rewound = {*(event.removed_ids or ()) for event in self.get_all(Rewind)}
        return {**dict.fromkeys(pruned, "dropped from the history"), **dict.fromkeys(rewound, "rewound")}

    @cached_property
    def originals(self) -> dict[str, list[Message | None]]:
        """By a duplicate's ID, the messages that it transitively repeats. None is a message of only responses."""
        messages = {message.native_id: message for message in self.get_all(Message)}
        originals: dict[str, list[Message | None]] = {}
        for event in self.get_all(DuplicateMessage):
            originals[event.native_id] = [*originals.get(key, [messages.get(key)]) for key in event.original_ids]
        return originals

    @cached_property
    def signatures(self) -> dict[str, MessageSignature]:
        """By native message ID."""
        # The CLI records its own call on two messages, so it identifies neither.
        calls = group_by((call for call in self.get_all(ToolCall) if not call.requested_by), attrgetter("message_id"))
        signatures: dict[str, MessageSignature] = {}
        empty = MessageSignature()
        for entity in self.entities:
            if isinstance(entity, Message):
                call_ids = tuple("" if c.is_call_id_derived else c.call_id for c in calls.get(entity.native_id, ()))
                signatures[entity.native_id] = MessageSignature(entity.role, entity.text.strip(), call_ids)
            elif isinstance(entity, DuplicateMessage):
                roles, texts, id_lists = zip(*[signatures.get(key, empty) for key in entity.original_ids], strict=True)
                signatures[entity.native_id] = MessageSignature(roles[0], "".join(texts), sum(id_lists, ()))
            elif isinstance(entity, Insertion):
                previous = signatures.get(entity.after_id or "", empty)
                for message_id in entity.message_ids:
                    responses = MessageSignature(RESPONSES_ROLE, "", previous.call_ids)
                    previous = signatures.setdefault(message_id, responses)
        return signatures

    @cached_property
    def _response_messages(self) -> dict[tuple[str, str], list[Entity]]:
        messages: list[tuple[Entity, str]] = [(event, event.message_ids[0]) for event in self.get_all(Insertion)]
        messages += [(event, event.native_id) for event in self.get_all(DuplicateMessage)]
        by_call_id: dict[tuple[str, str], list[Entity]] = {}
        for entity, message_id in messages:
            signature = self.signatures[message_id]
            for call_id in set(signature.call_ids) if signature.role == RESPONSES_ROLE else ():
                by_call_id.setdefault((entity.position.segment, call_id), []).append(entity)
        return by_call_id

    @cached_property
    def _results_by_call(self) -> dict[ToolCall | None, ToolResult]:
        return {call: result for result in self.get_all(ToolResult) if (call := self.get_call(result))}

    @cached_property
    def _message_ids_by_usage_key(self) -> dict[str | None, str | None]:
        return {entity.usage_key: self.get_message_id(entity) for entity in self.get_all(ToolCall, Message)}

    @cached_property
    def _usage_by_message_id(self) -> dict[str | None, Usage]:
        return {message_id: usage for usage in self.get_all(Usage) if (message_id := self.get_message_id(usage))}
