"""What the judge requires of an output format."""

from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from gemini_conformance.findings import Finding, Rule
from gemini_conformance.judge.align.builder import AlignmentBuilder
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity
from gemini_conformance.model.session import Session
from gemini_conformance.model.value_pool import ValuePool
lazy from gemini_conformance.judge.align.alignment import Alignment

type Check = Callable[[Alignment, Outcomes], None]


class CandidateSession(Struct, frozen=True):
    """A session that was read from a converter's output. The reader has redacted its credentials."""

    file: str
    session: Session
    has_header: bool = True
    is_intact: bool = True
    """Whether all of the output was readable. If not, `findings` already explains some absent facts."""
    findings: Sequence[Finding] = ()  # The validation findings that belong in the verdict.
    leaking_orders: Set[int] = frozenset()  # The `order` of each entity that contained a credential.
    checks: Sequence[Check] = ()  # The format's own checks. They run after the judge's, and may revise its outcomes.
    adapt_sessions: Callable[[Session, Session], tuple[Session, Session]] | None = None
    """Maps the expected session and `session` to ones that follow the same conventions."""
    alternative_filters: Sequence[Callable[[Session], Session]] = ()
    """Each gives another correct answer from the expected session. What that lacks counts as lost."""
    invalid_classes: Mapping[int, type[Entity]] | None = None
    """By `order`, the class of each unreadable entity. If None, an output that is not intact may contain any fact."""


class Output(Protocol):
    """A file, or a range of its lines, that should contain one session."""

    name: str
    path: Path
    output_format: OutputFormat
    first_line: int
    session_id: str | None
    parent_session_id: str | None
    describes_parent_call: bool  # Whether it states anything about the call that launched it.

    def read_session(self, pool: ValuePool) -> CandidateSession: ...

    def split_sessions(self) -> tuple[Sequence[Output], Sequence[Finding]]:
        """Return an output for each session in this one, and a finding if there are several."""

    def may_include_subagent_usage(self) -> bool: ...


class OutputFormat(Protocol):
    """`field` is an attribute of the session model, or None for the whole entity."""

    @property
    def field_names(self) -> Mapping[str, str]:
        """By a name that the judge's messages and hints have in backticks, the name that this format uses."""

    def create_empty_candidate(self) -> CandidateSession:
        """Return the candidate for a session that has no output."""

    def get_json_pointer(self, entity: Entity, field: str | None) -> str | None:
        """Return the pointer to a candidate's value, relative to the JSON value at `entity.location.line`."""

    def requires_output(self, expected: Session) -> bool:
        """Whether the format can represent `expected`."""

    def format_entity(self, entity: Entity, session: SessionIndex) -> str:
        """Return an `entity` of the expected `session` as a redacted excerpt in this format."""

    def get_hint(self, rule: Rule, actual: Entity | None) -> str | None:
        """Return a hint that replaces the rule's own for a finding about `actual`, if there is one."""

    def pair_extra_effects(self, builder: AlignmentBuilder) -> None:
        """Add an unscored pair for each effect that is not expected, but that its call supports."""
