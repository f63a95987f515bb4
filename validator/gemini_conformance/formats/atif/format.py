"""ATIF as the judge's `OutputFormat`."""

from collections.abc import Mapping

from msgspec import Struct

from gemini_conformance.findings import Rule, format_excerpt
from gemini_conformance.formats.asr import extra_effects
from gemini_conformance.formats.atif import excerpts, field_names, hints
from gemini_conformance.judge import filters
from gemini_conformance.judge.protocols import CandidateSession, OutputFormat
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity, Header
from gemini_conformance.model.session import Session


class AtifFormat(Struct, frozen=True):
    is_v1: bool

    get_json_pointer = staticmethod(field_names.get_json_pointer)
    pair_extra_effects = staticmethod(extra_effects.pair_extra_effects)

    @property
    def field_names(self) -> Mapping[str, str]:
        return field_names.V1_MESSAGE_NAMES if self.is_v1 else field_names.V2_MESSAGE_NAMES

    def create_empty_candidate(self) -> CandidateSession:
        return CandidateSession("", Session(Header(), []), has_header=False, is_intact=False)

    def requires_output(self, expected: Session) -> bool:
        """A v1 trajectory needs a step."""
        surviving = filters.drop_rewound_messages(expected, includes_originals=True) if self.is_v1 else None
        return surviving is None or any(map(filters.is_turn, surviving.entities))

    def format_entity(self, entity: Entity, session: SessionIndex) -> str:
        return format_excerpt(excerpts.build_expected_record(entity, session, is_v1=self.is_v1))

    def get_hint(self, rule: Rule, actual: Entity | None) -> str | None:
        return (hints.V1_HINTS if self.is_v1 else hints.V2_HINTS).get(rule.id)


ATIF_V1: OutputFormat = AtifFormat(is_v1=True)
ATIF_V2: OutputFormat = AtifFormat(is_v1=False)
