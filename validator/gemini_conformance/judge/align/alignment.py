"""The input of the checks."""

from collections.abc import Callable, Mapping, Set
from functools import cached_property

from msgspec import Struct

from gemini_conformance.judge.align import ambiguity, gaps, history, messages, tools, usage
from gemini_conformance.judge.align.builder import AlignmentBuilder
from gemini_conformance.judge.align.ordering import OrderIndex
from gemini_conformance.judge.align.pairing import Pairing
from gemini_conformance.judge.align.thoughts import ThoughtMatcher
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.labels import Label, format_label
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.protocols import CandidateSession, OutputFormat
from gemini_conformance.judge.session_index import SessionIndex, group_by
from gemini_conformance.model.entities import Entity, SessionUpdate, ToolCall
from gemini_conformance.model.session import Session


class SubagentContext(Struct, frozen=True):
    launch_calls: tuple[ToolCall, ...] = ()  # The parent's expected calls that started the session.
    usage: Mapping[str, int] | None = None
    """By token count field, the total of all descendant sessions. None if none of them is recorded."""


class Alignment(Pairing):
    """Each actual entity is either in one of `all_pairs` or returned by `get_unpaired`."""

    def __init__(
        self,
        expected: Session,
        candidate: CandidateSession,
        output_format: OutputFormat,
        subagents: SubagentContext,
        requires_totals: bool,
        load_signed_ids: Callable[[], Set[str]] = frozenset,
    ) -> None:
        actual = SessionIndex(candidate.session, candidate.has_header)
        super().__init__(ambiguity.resolve_ambiguities(expected, actual), actual, {}, {}, [])
        self.subagents, self.is_intact, self.requires_totals = subagents, candidate.is_intact, requires_totals
        self._load_signed_ids = load_signed_ids
        self.header = Pair(self.expected.header, actual.header if candidate.has_header else None, self.expected.header)

        # The order matters: a result is matched by its call, and a usage by the entities that link to it.
        builder = AlignmentBuilder(self.expected, actual, self.pairs, self.pairs_by_actual, self.unscored_pairs)
        for update in actual.get_all(SessionUpdate):
            builder.add_unscored(self.header.core, update)
        repeated_contexts = messages.pair_messages(builder)
        tools.pair_calls(builder)
        tools.pair_results(builder)
        tools.pair_effects(builder)
        output_format.pair_extra_effects(builder)
        usage.pair_usage(builder)
        history.pair_history(builder)
        self.revisions = list(history.pair_revisions(builder, self.header))
        thought_matcher = ThoughtMatcher(builder)
        self.thoughts, self.unexpected_reasoning = thought_matcher.matches, thought_matcher.unexpected_reasoning
        messages.pair_empty_messages(builder)
        self.order_index = OrderIndex(builder, repeated_contexts)
        self.gap_limits = gaps.pair_gaps(builder, self.order_index)

        self.all_pairs: list[Pair] = [self.header, *self.pairs.values(), *self.unscored_pairs]
        self._pairs_by_class = group_by(self.all_pairs, lambda pair: type(pair.expected))
        self.unparsed_text = "\n".join(self.expected.unparsed_strings)

    @cached_property
    def signed_ids(self) -> set[str | None]:
        """The native IDs of the messages that have a thought signature, or whose duplicate has one."""
        signed_ids = self._load_signed_ids()
        originals = (message for key in signed_ids for message in self.expected.originals.get(key, ()))
        return {*signed_ids, *(original.native_id for original in originals if original)}

    def get_pairs[E: Entity](self, *classes: type[E]) -> list[Pair[E]]:
        """Return those of `all_pairs` whose `expected` has one of these classes."""
        return [*self._pairs_by_class.get(entity_class, ()) for entity_class in classes]

    def may_be_unparsed(self, actual: Entity) -> bool:
        """Whether all the content of `actual` occurs in fields that the reference could not parse."""
        values = [getattr(actual, field, None) for field in ("text", "name", "input", "input_tokens")]
        leaves = [str(leaf) for leaf in iter_leaves(values) if leaf]
        return bool(leaves) and all(leaf in self.unparsed_text for leaf in leaves)

    def format_label(self, entity: Entity) -> Label:
        return format_label(entity, self.expected)
