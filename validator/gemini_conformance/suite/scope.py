"""A scope lists what a tool need not preserve, because its format cannot express it or it is omitted by design."""

from collections.abc import Callable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, partial

from msgspec import Struct

from gemini_conformance.findings import Rule, collect_rules
from gemini_conformance.formats.asr import rules as asr_rules
from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.formats.atif import rules as atif_rules
from gemini_conformance.judge import checks, policy
from gemini_conformance.judge.outcomes import OutcomeKind
from gemini_conformance.judge.policy import Policy, SessionFilter
from gemini_conformance.judge.session import apply_filters
from gemini_conformance.model.session import Session
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject, decode
lazy from gemini_conformance.formats.asr.serializer import write_session

type RecordFilter = Callable[[list[JsonObject]], list[JsonObject]]

_NEVER_WAIVED = ("asr/*", "atif/*", "run/*", "extension/shape")
"""Unreadable output could hide any violation."""


class Limit(Struct, frozen=True):
    """One restriction of a scope. It never waives duplicated or unexpected data.

    Raises SetupError for a pattern that matches no rule.
    """

    why: str
    """The description in reports: what is omitted, and why."""
    rules: tuple[str, ...] = ()
    """The IDs or globs of the rules whose facts may be absent or wrong."""
    but: tuple[str, ...] = ()
    """Exceptions to `rules` and `may_lack`."""
    narrow: RecordFilter | None = None
    """Maps a session's expected ASR records to those in scope. With none left, it needs no output."""
    may_lack: tuple[str, ...] = ()
    """The IDs or globs of the rules whose facts may be absent, but must be correct if present."""
    may_narrow: RecordFilter | None = None
    """Like `narrow`, but the output passes with or without it."""
    totals: bool = False
    """Whether each session's token totals are required."""
    session_filter: SessionFilter | None = None
    """The built-in limits' equivalent of `narrow`, on the session model."""
    optional_filter: SessionFilter | None = None
    """The built-in limits' equivalent of `may_narrow`."""

    def __post_init__(self) -> None:
        for patterns in (self.rules, self.but, self.may_lack):
            if isinstance(patterns, str):
                raise SetupError(f"A limit takes a tuple of rules, as in ({patterns!r},).")
            for pattern in patterns:
                _validate_rule_pattern(pattern)

    def is_waived(self, rule_id: str, kind: OutcomeKind) -> bool:
        patterns = self.rules if kind == "wrong" else (*self.rules, *self.may_lack)
        return _matches_any(rule_id, *patterns) and not _matches_any(rule_id, *self.but, *_NEVER_WAIVED)


class Scope(Struct, frozen=True):
    """With any limit, a result is partial and never conformant."""

    limits: tuple[Limit, ...] = ()

    def includes_outcome(self, rule: Rule, kind: OutcomeKind) -> bool:
        if kind == "undeclared" and not self.includes_outcome(policy.INHERITED, "absent"):
            return False
        return kind == "extra" or not any(limit.is_waived(rule.id, kind) for limit in self.limits)

    def create_policy(self, forbidden_losses: frozenset[str] = frozenset()) -> Policy:
        if not self.limits:
            return Policy(forbidden_losses=forbidden_losses)
        rules = _get_judged_rules().values()
        all_losses = {rule.loss for rule in rules if rule.loss}
        losses_in_scope = {rule.loss for rule in rules if self.includes_outcome(rule, "absent")}
        return Policy(
            forbidden_losses=forbidden_losses,
            is_in_scope=self.includes_outcome,
            out_of_scope_losses=frozenset(all_losses - losses_in_scope),
            filters=tuple(*_list_filters(limit.session_filter, limit.narrow) for limit in self.limits),
            optional_filters=tuple(*_list_filters(limit.optional_filter, limit.may_narrow) for limit in self.limits),
            requires_totals=any(limit.totals for limit in self.limits),
        )

    def narrow(self, expected: list[JsonObject]) -> tuple[list[JsonObject], bool]:
        """Return the records of `expected` that are in scope, and whether their session must have an output."""
        session, is_required = apply_filters(read_session(expected), self.create_policy().filters)
        return _serialize_session(session), is_required


FULL = Scope()


def get_scope(converter: object) -> Scope:
    """Return the `scope` attribute of `converter`, or FULL if it has none."""
    scope = getattr(converter, "scope", FULL)
    return scope if isinstance(scope, Scope) else FULL


def _list_filters(session_filter: SessionFilter | None, record_filter: RecordFilter | None) -> list[SessionFilter]:
    return list(filter(None, [session_filter, record_filter and partial(_apply_record_filter, record_filter)]))


def _apply_record_filter(record_filter: RecordFilter, session: Session) -> Session | None:
    records = record_filter(_serialize_session(session))
    return read_session(records) if records else None


def _serialize_session(session: Session) -> list[JsonObject]:
    return [decode(line) for line in write_session(session).splitlines()]


@cache
def _get_judged_rules() -> dict[str, Rule]:
    return collect_rules(asr_rules, atif_rules, policy, *checks.load_check_modules())


def _validate_rule_pattern(pattern: str) -> None:
    rule_ids = [*_get_judged_rules(), "run/finishes"]
    if not any(fnmatchcase(rule_id, pattern) for rule_id in rule_ids):
        similar_ids = get_close_matches(pattern, rule_ids, 1)
        advice = f"Did you mean {similar_ids[0]}?" if similar_ids else "`gemini-conformance explain` lists them."
        raise SetupError(f"The scope pattern {pattern} matches no rule. {advice}")


@cache
def _matches_any(rule_id: str, *patterns: str) -> bool:
    return any(fnmatchcase(rule_id, pattern) for pattern in patterns)
