"""The losses to declare and the findings to report for one session."""

from gemini_conformance.findings import Finding, Place, Rule
from gemini_conformance.model.positions import Position
from gemini_conformance.model.session import STANDING_LOSSES
from gemini_conformance.native.diagnostics import UNKNOWN_DATA
from gemini_conformance.native.discovery import RecordedSession

DECLARABLE_LOSSES = (
    *STANDING_LOSSES,
    *("call_links", "commits", "media", "ordering", "redacted_content", "revision_history"),
    *("timestamps", "tool_calls", "tool_output", "unmapped_data", "usage"),
)


class ConversionDiagnostics:
    def __init__(self, session: RecordedSession) -> None:
        self.losses = set(STANDING_LOSSES)
        self.findings: list[Finding] = []
        self._session_id = session.id
        self._paths = {segment.name: segment.path for segment in session.segments}

    def add_finding(self, rule: Rule, message: str, position: Position) -> None:
        location = Place(str(self._paths[position.segment]), position.line, position.index)
        self.findings.append(Finding(rule, message, recording=location, session=self._session_id))

    def report_unknown_data(self, kind: str, position: Position) -> None:
        """Declare `unmapped_data`. Only the first unknown record or part of a session gets a finding."""
        if "unmapped_data" not in self.losses:
            self.losses.add("unmapped_data")
            self.add_finding(UNKNOWN_DATA, f"Kept an unknown {kind}, the first of this session.", position)

    def merge_shard(self, losses: set[str], findings: list[Finding]) -> None:
        """Add the `losses` and `findings` of a later shard of the session."""
        if "unmapped_data" in self.losses:
            findings = [finding for finding in findings if finding.rule != UNKNOWN_DATA]
        self.findings += findings
        self.losses |= losses
