"""An output from which no session can be read."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding
from gemini_conformance.formats.asr.format import ASR
from gemini_conformance.judge.protocols import CandidateSession, Output, OutputFormat
from gemini_conformance.model.value_pool import ValuePool


class UnreadableOutput(Struct):
    name: str
    path: Path
    findings: Sequence[Finding]
    output_format: OutputFormat = ASR
    first_line: int = 1
    session_id: str | None = None
    parent_session_id: str | None = None
    describes_parent_call: bool = False

    def read_session(self, pool: ValuePool) -> CandidateSession:
        empty_candidate = self.output_format.create_empty_candidate()
        return replace(empty_candidate, file=self.name, is_intact=False, findings=self.findings)

    def split_sessions(self) -> tuple[Sequence[Output], Sequence[Finding]]:
        return [self], []

    def may_include_subagent_usage(self) -> bool:
        return False
