"""Judge one session: align, check and score it against each correct answer, and report the closest one."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.judge.align.alignment import Alignment, SubagentContext
from gemini_conformance.judge.checks import load_checks
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.policy import STRICT, Policy, SessionFilter
from gemini_conformance.judge.protocols import CandidateSession, Check, OutputFormat
from gemini_conformance.judge.scoring import Score
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.model.session import Session
from gemini_conformance.model.value_pool import ValuePool
from gemini_conformance.redaction.session_secrets import SessionSecrets

type SessionLoader = Callable[[ValuePool], Session]


class Expectation(Struct, frozen=True):
    """An expected session, which is loaded on demand."""

    session_id: str
    load: SessionLoader
    alternatives: Sequence[SessionLoader] = ()  # Correct answers that recover less. What they lack counts as lost.
    load_secrets: Callable[[], SessionSecrets] = SessionSecrets
    load_signed_ids: Callable[[], Set[str]] = frozenset  # The native messages that have a thought signature.


class SessionJudge(Struct, frozen=True):
    candidate: CandidateSession
    output_format: OutputFormat
    policy: Policy = STRICT
    checks: Sequence[Check] = ()  # If given, these replace the judge's and the format's checks.
    subagents: SubagentContext = SubagentContext()
    load_signed_ids: Callable[[], Set[str]] = frozenset

    def build_verdict(self, expected: Session, alternatives: Sequence[SessionLoader] = ()) -> Verdict:
        """Select the correct answer whose entities fit the candidate's best, so that no wrong value changes it."""
        scores = self._iter_scores(expected, alternatives)
        complete, closest = next(scores)
        while any(closest.error_counts) and (other := next(scores, None)):
            complete, closest = min((complete, closest), other, key=lambda pair: pair[1].error_counts)
        verdict = complete.build_verdict(self.output_format, closest)
        validation_findings = self.policy.filter_findings(self.candidate.findings)
        verdict.findings[:0] = map(closest.identify_finding, validation_findings)
        return verdict

    def score_session(self, expected: Session, filters: Iterable[SessionFilter]) -> Score:
        expected, is_required = apply_filters(expected, filters)
        policy, candidate = self.policy, self.candidate
        if candidate.adapt_sessions:
            expected, actual = candidate.adapt_sessions(expected, candidate.session)
            candidate = replace(candidate, session=actual)
        if not is_required:  # An optional output may lack anything, but must not contain wrong values.
            is_in_scope = policy.is_in_scope
            policy = replace(policy, is_in_scope=lambda rule, k: k in ("wrong", "extra") and is_in_scope(rule, k))
        alignment = Alignment(
            expected, candidate, self.output_format, self.subagents, policy.requires_totals, self.load_signed_ids
        )
        outcomes = Outcomes(alignment.format_label)
        for check in self.checks or chain(load_checks(), candidate.checks):
            check(alignment, outcomes)
        return Score(alignment, outcomes, candidate, policy)

    def _iter_scores(self, expected: Session, alternatives: Sequence[SessionLoader]) -> Iterator[tuple[Score, Score]]:
        """Yield `(complete, alternative)` scores, where `complete` is that of `expected` under the same filters."""
        filters, optional_filters = self.policy.filters, self.policy.optional_filters
        for active_filters in [filters, optional_filters + filters] if optional_filters else [filters]:
            complete = self.score_session(expected, active_filters)
            yield complete, complete
            for load in alternatives:
                yield complete, self.score_session(load(ValuePool()), active_filters)
            for session_filter in self.candidate.alternative_filters:
                yield complete, self.score_session(expected, (session_filter, *active_filters))


def judge_session(
    expected: Session, candidate: CandidateSession, output_format: OutputFormat, checks: Iterable[Check] = ()
) -> Verdict:
    return SessionJudge(candidate, output_format, checks=tuple(checks)).build_verdict(expected)


def apply_filters(session: Session, filters: Iterable[SessionFilter]) -> tuple[Session, bool]:
    """Return the filtered session, and whether it must have an output."""
    is_required = True
    for session_filter in filters:
        filtered = session_filter(session)
        session, is_required = filtered or session, is_required and filtered is not None
    return session, is_required
