"""A candidate's value, with the expected entities against which a predicate tests it."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from typing import Any

from msgspec import Struct

from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.entity_values import get_visible_texts
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity, Header, Message, ToolCall, ToolResult, VcsAction
from gemini_conformance.model.history import Rewind
from gemini_conformance.model.parts import Part
from gemini_conformance.util.jsonio import JsonObject

_NO_CALL, _NO_RESULT = ToolCall(), ToolResult(status="")
_FULL_COMMIT_ID = re.compile(r"(?<![0-9a-f])(?:[0-9a-f]{64}|[0-9a-f]{40})(?![0-9a-f])")


class ClaimIndex:
    """Indexes of the expected session that only predicates use."""

    def __init__(self, alignment: Alignment) -> None:
        self.alignment, self._expected = alignment, alignment.expected
        self._prompts = list(filter(is_prompt, self._expected.get_all(Message)))

    def get_related_values(self, entity: Entity) -> list[Entity]:
        """Return every value of the entities from the same native message as `entity`, except other calls'."""
        groups, calls_by_message_id = self._groups
        message_id = self._expected.get_message_id(entity)
        calls = calls_by_message_id[message_id] if isinstance(entity, Message) else [self._expected.get_call(entity)]
        related = [*groups[key] for key in (message_id, *calls) if key]
        return [*self._expected.get_values(member) for member in dict.fromkeys([entity, *related])]

    def get_surrounding_prompts(self, entity: Entity) -> tuple[Message | None, Message | None]:
        """Return the prompts that open the turn of `entity` and the next turn. The first turn starts the session."""
        prompts = self._prompts
        index = bisect_right(prompts, entity.order, key=lambda prompt: prompt.order)
        return prompts[max(index - 1, 0)] if prompts else None, prompts[index] if index < len(prompts) else None

    @cached_property
    def prompts_by_turn_id(self) -> dict[str | None, Entity]:
        """For each of the candidate's turn IDs, the first expected prompt that has it."""
        pairs = (pair for pair in reversed(self.alignment.get_core_pairs(Message)) if is_prompt(pair.core))
        return {pair.actual.claims.get("turn_id"): pair.core for pair in pairs if pair.actual}

    @cached_property
    def final_replies(self) -> set[Entity | None]:
        """The replies after which the model did nothing until the next message in the user's role."""
        replies: set[Entity | None] = set()
        last_reply = None
        for entity in self._expected.entities:
            match entity:
                case ToolCall(requested_by=None):
                    last_reply = None
                case Message(role="assistant"):
                    last_reply = entity
                case Message(role="user") | Rewind():
                    replies.add(last_reply)
        return replies | {last_reply}

    @cached_property
    def _groups(self) -> tuple[dict[Any, list[Entity]], dict[str | None, list[ToolCall]]]:
        """The entities of each call and the other entities of each message ID, and the calls of each message ID."""
        groups, calls = defaultdict(list), defaultdict(list)
        for entity in self._expected.entities:
            groups[self._expected.get_call(entity) or self._expected.get_message_id(entity)].append(entity)
            if isinstance(entity, ToolCall):
                calls[entity.message_id].append(entity)
        return groups, calls

    @cached_property
    def printed_commits(self) -> set[str]:
        """The full commit IDs in tool output, which is the only possible source of one."""
        values = [*self._expected.get_values(result) for result in self._expected.get_all(ToolResult)]
        return {*_FULL_COMMIT_ID.findall(text) for value in values for text in get_visible_texts(value)}

    @cached_property
    def commit_orders(self) -> dict[str, int]:
        """The order of each expected commit, by the first seven digits of its ID."""
        return {(commit.commit_id or "")[:7]: commit.order for commit in reversed(self._expected.get_all(VcsAction))}


class Claim(Struct, frozen=True):
    """The candidate's `value` of `field`, in `pair.actual` or in its `part`."""

    index: ClaimIndex
    pair: Pair[Any]
    field: str
    value: Any
    expected_value: Any
    part: Part | None = None

    @property
    def session(self) -> SessionIndex:
        """The expected session."""
        return self.index.alignment.expected

    @property
    def header(self) -> Header:
        return self.session.header

    @property
    def expected(self) -> Any:
        """The expected entity."""
        return self.pair.expected

    @property
    def call(self) -> ToolCall:
        """The expected call that the entity is, answers or is an effect of, or else an empty call."""
        return self.session.get_call(self.pair.core) or _NO_CALL

    @property
    def inputs(self) -> list[JsonObject]:
        """Each recorded input of `call`. A value of the call itself has only its own input."""
        calls = [self.expected] if isinstance(self.expected, ToolCall) else self.session.get_values(self.call)
        return [call.input for call in calls if isinstance(call.input, dict)]

    @property
    def result(self) -> ToolResult:
        """The expected result of `call`, or else an empty result."""
        entity = self.expected if isinstance(self.expected, ToolResult) else self.pair.core
        return self.session.get_result(entity) or _NO_RESULT


def is_prompt(entity: Entity) -> bool:
    return isinstance(entity, Message) and entity.role == "user" and not entity.is_harness
