"""The result of judging: findings, lost facts, and counts of the expected facts by outcome."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding, Place, Rule, has_no_errors
from gemini_conformance.judge.labels import Label, capitalize
from gemini_conformance.redaction.session_secrets import SessionSecrets

type LossCause = Literal["recovered-file", "unterminated-line", "malformed-line", "redaction"]


class Tally(Struct):
    kept: int = 0
    lost: int = 0
    violated: int = 0

    @property
    def expected(self) -> int:
        return self.kept + self.lost + self.violated

    @property
    def fidelity(self) -> float | None:
        """The fraction of the expected facts that was kept, or None if none was expected."""
        return self.kept / self.expected if self.expected else None

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.kept + other.kept, self.lost + other.lost, self.violated + other.violated)


class LostFact(Struct, frozen=True, gc=False):
    """An expected fact that the output lacks, without violating a rule."""

    rule: Rule
    what: str
    """The phrase for the value, such as "the time". Empty for a whole entity."""
    of: Label
    recording: Place
    session: str
    entity_key: str = ""
    field: str | None = None
    cause: LossCause | None = None
    """Set if the converter could lose the fact even though it follows the rule's hint."""
    advice: str | None = None
    """The output format's replacement for the rule's hint."""

    @property
    def message(self) -> str:
        return capitalize(f"{self.what} of {self.of} is not kept." if self.what else f"{self.of} is not kept.")

    def finding(self, case: str | None = None) -> Finding:
        finding = Finding(self.rule, self.message, None, self.recording, self.session, case, advice=self.rule.hint)
        return replace(finding, entity_key=self.entity_key, field=self.field)


class Verdict(Struct):
    findings: list[Finding] = []
    rules: dict[str, Tally] = {}
    """The expected facts, by rule ID."""
    sessions: int = 0
    lost: list[LostFact] = []
    """Each fact that `rules` counts as lost."""
    secrets: list[SessionSecrets] = []
    """What a report must mask in any text that it reads from the recordings or the output."""

    @property
    def passed(self) -> bool:
        return has_no_errors(self.findings)

    @property
    def total(self) -> Tally:
        return sum(self.rules.values(), Tally())

    @property
    def areas(self) -> dict[str, Tally]:
        areas: dict[str, Tally] = {}
        for rule_id, tally in sorted(self.rules.items()):
            area = rule_id.partition("/")[0]
            areas[area] = areas.get(area, Tally()) + tally
        return areas


def merge_verdicts(verdicts: Iterable[Verdict]) -> Verdict:
    merged = Verdict()
    for verdict in verdicts:
        merged.findings += verdict.findings
        merged.lost += verdict.lost
        merged.secrets += verdict.secrets
        merged.sessions += verdict.sessions
        for rule_id, tally in verdict.rules.items():
            merged.rules[rule_id] = merged.rules.get(rule_id, Tally()) + tally
    return merged
