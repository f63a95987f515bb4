"""An alignment under construction, and the matching of entities by keys that adds its pairs."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Self

from gemini_conformance.judge.align.pairing import Pairing
from gemini_conformance.judge.entity_values import contains_thoughts, is_consistent, is_truncation
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.judge.session_index import SessionIndex, get_order, group_by
from gemini_conformance.model.entities import Entity

type KeyFunction[E] = Callable[[E], Hashable]


class Matcher[E: Entity]:
    """Call `match_by` with the most reliable key first. Each pass considers only the unmatched entities."""

    def __init__(self, index: SessionIndex, cores: list[E], actual: list[E]) -> None:
        self._index, self.cores = index, cores
        self.matches: dict[E, E] = {}
        self.unmatched_expected, self.unmatched_actual = cores, actual

    def match_by(self, get_key: KeyFunction[E], get_actual_key: KeyFunction[E] | None = None) -> Self:
        """Match entities with equal keys, in order. A key of None matches nothing."""
        if not self.unmatched_expected or not self.unmatched_actual:
            return self
        stacks = group_by(reversed(self.unmatched_actual), get_actual_key or get_key)
        stacks.pop(None, None)
        matches = {core: stack.pop() for core in self.unmatched_expected if (stack := stacks.get(get_key(core)))}
        matched = set(matches.values())
        self.matches |= matches
        self.unmatched_expected = [expected for expected in self.unmatched_expected if expected not in matches]
        self.unmatched_actual = [actual for actual in self.unmatched_actual if actual not in matched]
        return self

    def match_by_revision(self, get_key: KeyFunction[E], revision_index: int) -> Self:
        """Like `match_by`, with the key of each expected entity's revision at `revision_index`."""

        def get_revision_key(expected: E) -> Hashable:
            revisions = self._index.get_revisions(expected)
            return get_key(revisions[revision_index]) if -len(revisions) <= revision_index < len(revisions) else None

        return self.match_by(get_revision_key, get_key)

    def match_in_order(self, can_match: Callable[[E, E], bool]) -> None:
        """Match all remaining entities by position, if `can_match` accepts every pair."""
        expected, actual = self.unmatched_expected, self.unmatched_actual
        if len(expected) == len(actual) and all(map(can_match, expected, actual)):
            self.matches.update(zip(expected, actual, strict=True))
            self.unmatched_expected, self.unmatched_actual = [], []

    def fix_swapped_keys(self, get_content: Callable[[E], object]) -> Self:
        """Rematch entities whose content is in the right order, by position or by time, but whose keys are permuted."""

        def has_content_of(core: E, actual: E) -> bool:
            content = get_content(actual)
            return content == get_content(core) or content in map(get_content, self._index.get_revisions(core))

        mismatches = {key: value for key, value in self.matches.items() if not has_content_of(key, value)}
        for get_key in (get_order, lambda entity: entity.timestamp or "") if mismatches else ():
            expected, actual = sorted(mismatches, key=get_key), sorted(mismatches.values(), key=get_key)
            if all(map(has_content_of, expected, actual)):
                self.matches.update(zip(expected, actual, strict=True))
                break
        return self

    @contextmanager
    def exclude_actual(self, is_excluded: Callable[[E], object]) -> Iterator[None]:
        excluded = [actual for actual in self.unmatched_actual if is_excluded(actual)]
        self.unmatched_actual = [actual for actual in self.unmatched_actual if not is_excluded(actual)]
        yield
        self.unmatched_actual = sorted(self.unmatched_actual + excluded, key=get_order)


class AlignmentBuilder(Pairing):
    def add_pair(self, pair: Pair) -> None:
        self.pairs[pair.core] = pair
        if pair.actual:
            self.pairs_by_actual[pair.actual] = pair

    def create_matcher[E: Entity](self, entity_class: type[E]) -> Matcher[E]:
        return Matcher(self.expected, self.expected.get_all(entity_class), self.actual.get_all(entity_class))

    def add_matches[E: Entity](self, matcher: Matcher[E], *, is_scored: bool = True) -> None:
        """Add a pair for each expected entity. One with no match keeps the pair that it may already have."""
        for core in matcher.cores:
            actual = matcher.matches.get(core)
            if is_scored and core.requirement != "unscored":
                is_optional = actual is None and core.requirement == "optional"
                self.add_pair(Pair(core, actual, self.select_value(core, actual), is_optional))
            elif actual or core not in self.pairs:
                self.add_pair(create_unscored_pair(core, actual))

    def add_unscored(self, expected: Entity, actual: Entity, core: Entity | None = None) -> None:
        self.unscored_pairs.append(create_unscored_pair(expected, actual, core))

    def select_value[E: Entity](self, core: E, actual: E | None, reasoning: str = "") -> E:
        """Return the value of `core` that best matches `actual`, whose `reasoning` may be in other entities."""
        if actual is None or core not in self.expected.revisions:
            return core
        actual_revisions = self.actual.get_revisions(actual)
        revision_lines = {revision.source.line for revision in actual_revisions if revision.source}

        def list_mismatches(value: E) -> tuple[bool, ...]:
            return (
                is_truncation(getattr(value, "text", ""), getattr(actual, "text", ""), actual),
                not contains_thoughts(reasoning, value),
                actual.source.line != value.position.line if actual.source else value.position.line in revision_lines,
                bool(actual_revisions) and (value.supersedes_key is None) != (actual.supersedes_key is None),
            )

        values = (value for value in self.expected.get_values(core) if is_consistent(value, actual))
        return min(values, key=list_mismatches, default=core)
