"""The results of the checks. `scoring` decides which of them are violations."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from gemini_conformance.findings import Rule, quote_value
from gemini_conformance.judge.labels import Label
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.value_diff import format_difference, suggest_hint
from gemini_conformance.judge.value_match import MatchLevel, compare_values, find_replaced_code
from gemini_conformance.model.entities import Entity

type OutcomeKind = Literal["kept", "absent", "undeclared", "wrong", "extra"]
type Waiver = frozenset[str]  # Loss names that permit an absence if all of them are declared.
type Waivers = tuple[Waiver, ...]

_ONLY_TEXT_IS_REDACTABLE = "Redact only text. Write a name, an ID or a status as it is recorded."


class Fact(Struct, frozen=True, gc=False):
    """An expected entity, or one of its values."""

    rule: Rule
    pair: Pair
    field: str | None = None
    what: str = ""  # The phrase for the value, such as "the time". Empty for the whole entity.
    is_optional: bool = False
    waivers: Waivers = ()  # In addition to `rule.loss`.
    note: str = ""  # Appended to the message if the fact is absent.
    advice: str | None = None
    replaced_code: str | None = None  # Source code in a span that the candidate redacted.


class Violation(Struct, frozen=True):
    """An error that no declared loss permits."""

    rule: Rule
    message: str
    expected: Entity | None
    actual: Entity | None
    field: str | None = None
    kind: OutcomeKind = "wrong"
    advice: str | None = None
    affected_fact: Fact | None = None
    undeclared_losses: tuple[str, ...] = ()


class Outcomes:
    """Append-only, so that the order of the checks is irrelevant. `field` is an attribute of the session model."""

    def __init__(self, format_label: Callable[[Entity], Label]) -> None:
        self._format_label = format_label
        self.kept_counts: defaultdict[Rule, int] = defaultdict(int)
        self.absent_facts: list[Fact] = []
        self.redacted_facts: list[tuple[Fact, MatchLevel, Rule]] = []
        """Each has the rule that applies if the fact is over-redacted, and therefore absent."""
        self.violations: list[Violation] = []
        self.required_declarations: dict[str, tuple[Rule, str, Entity]] = {}  # By reason.

    def add_kept(self, rule: Rule, pair: Pair) -> None:
        if pair.is_scored:
            self.kept_counts[rule] += 1

    def check_presence(self, rule: Rule, pair: Pair, note: str = "", advice: str | None = None) -> None:
        """Record the whole entity as kept or absent."""
        if pair.actual:
            self.add_kept(rule, pair)
        else:
            self.absent_facts.append(Fact(rule, pair, is_optional=pair.is_optional, note=note, advice=advice))

    def add_absent(
        self, rule: Rule, pair: Pair, field: str | None, what: str, *, is_optional: bool = False, waivers: Waivers = ()
    ) -> None:
        """Record an absent value. It is optional in an absent entity, which is reported once, as a whole."""
        is_optional = is_optional or pair.is_optional or not pair.actual
        self.absent_facts.append(Fact(rule, pair, field, what, is_optional, waivers))

    def add_optional(self, is_kept: object, rule: Rule, pair: Pair, field: str | None, what: str) -> None:
        """Record a value that may be absent without a declared loss."""
        if is_kept:
            self.add_kept(rule, pair)
        else:
            self.add_absent(rule, pair, field, what, is_optional=True)

    def add_wrong(
        self,
        rule: Rule,
        pair: Pair,
        field: str | None,
        message: str,
        *,
        fact_rule: Rule | None = None,
        kind: OutcomeKind = "wrong",
        advice: str | None = None,
    ) -> None:
        """Record a wrong value. It counts as a violated fact of `fact_rule`, which defaults to `rule`."""
        fact = Fact(fact_rule or rule, pair, field)
        self.violations.append(Violation(rule, message, pair.expected, pair.actual, field, kind, advice, fact))

    def add_violation(
        self,
        rule: Rule,
        message: str,
        expected: Entity | None,
        actual: Entity | None,
        field: str | None = None,
        *,
        kind: OutcomeKind = "wrong",
        advice: str | None = None,
    ) -> None:
        """Record an error that does not count toward fidelity."""
        self.violations.append(Violation(rule, message, expected, actual, field, kind, advice))

    def add_unexpected(
        self,
        rule: Rule,
        message: str,
        actual: Entity | None,
        original: Entity | None = None,
        field: str | None = None,
        *,
        advice: str | None = None,
    ) -> None:
        """Record an entity or a value that is duplicated or not in the recording."""
        self.violations.append(Violation(rule, message, original, actual, field, "extra", advice))

    def require_declaration(self, rule: Rule, loss: str, reason: str, expected: Entity) -> None:
        self.required_declarations.setdefault(reason, (rule, loss, expected))

    def compare_field(
        self,
        rule: Rule,
        pair: Pair,
        field: str | None,
        what: str,
        expected: Any,
        actual: Any,
        *,
        is_optional: bool = False,
        is_text: bool = False,
        loss_rule: Rule | None = None,
    ) -> None:
        """Compare two values, where None is an absent one. Spans of a value may be redacted only if `is_text`."""
        if expected is None:
            if actual is not None:
                subject = f"{what} of {self._format_label(pair.core)}"
                message = f"{subject} is {quote_value(actual)}, but the recording has none."
                self.add_unexpected(rule, message, pair.actual, pair.expected, field)
            return
        if actual is None:
            self.add_absent(rule, pair, field, what, is_optional=is_optional)
            return
        is_identical = expected is actual and not pair.expected.is_truncated
        match_level = MatchLevel.SAME if is_identical else compare_values(expected, actual)
        if match_level is MatchLevel.SAME:
            self.add_kept(rule, pair)
        elif match_level is MatchLevel.DIFFERENT or (match_level > MatchLevel.SAME_REDACTION and not is_text):
            message = f"{what} of {self._format_label(pair.core)} {format_difference(expected, actual)}."
            advice = suggest_hint(expected, actual) if match_level is MatchLevel.DIFFERENT else _ONLY_TEXT_IS_REDACTABLE
            self.add_wrong(rule, pair, field, message, advice=advice)
        else:
            code = find_replaced_code(expected, actual) if match_level is MatchLevel.REDACTED else None
            fact = Fact(rule, pair, field, what, replaced_code=code)
            self.redacted_facts.append((fact, match_level, loss_rule or rule))
