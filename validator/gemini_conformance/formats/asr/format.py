"""ASR as the judge's `OutputFormat`."""

from gemini_conformance.findings import Rule, format_excerpt
from gemini_conformance.formats.asr import extra_effects, fields
from gemini_conformance.formats.asr.native_evidence import restore_record
from gemini_conformance.formats.asr.reader import read_candidate
from gemini_conformance.formats.asr.stream import Stream
from gemini_conformance.judge.checks.effects import COMMIT
from gemini_conformance.judge.protocols import CandidateSession, OutputFormat
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity, VcsAction
from gemini_conformance.model.session import Session


class AsrFormat:
    field_names: frozendict[str, str] = frozendict()  # The judge uses ASR's names.
    get_json_pointer = staticmethod(fields.get_json_pointer)
    pair_extra_effects = staticmethod(extra_effects.pair_extra_effects)

    def create_empty_candidate(self) -> CandidateSession:
        return read_candidate(Stream("", ()))

    def requires_output(self, expected: Session) -> bool:
        return True

    def format_entity(self, entity: Entity, session: SessionIndex) -> str:
        return format_excerpt(restore_record(entity))

    def get_hint(self, rule: Rule, actual: Entity | None) -> str | None:
        if rule is COMMIT and isinstance(actual, VcsAction) and actual.action not in extra_effects.ACTION_PATTERNS:
            return f"ASR's actions are: {', '.join(extra_effects.ACTION_PATTERNS)}."
        return None


ASR: OutputFormat = AsrFormat()
