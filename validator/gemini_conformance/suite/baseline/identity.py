"""Identify errors and lost facts by expected record and field. A converter's own IDs may differ between runs."""

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding
from gemini_conformance.formats.registry import find_outputs
from gemini_conformance.judge.verdict import LostFact
from gemini_conformance.suite.baseline.contents import Item
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.output_check import check_case
from gemini_conformance.suite.runner import refresh_expected
from gemini_conformance.suite.scope import FULL
from gemini_conformance.util.digests import compute_sha256

_WHOLE_RECORD = "record"


class CaseIndex(Struct):
    fact_count: int
    """The number of facts that a converter can preserve."""
    digest: str
    record_numbers: dict[tuple[str | None, str | None], int]
    """By session ID and entity key."""
    member_names: set[str]
    """The top-level keys of the expected records."""

    def identify(self, subject: Finding | LostFact) -> Item:
        """The field of an unexpected or invalid record starts with `+`, and its number is the preceding record's."""
        key, field = subject.entity_key or "", self._mask_field(subject.field or _WHOLE_RECORD)
        if (subject.session, key) not in self.record_numbers and "+" in key:
            key, field = key.rpartition("+")[0], f"+{field}"
        return Item(subject.rule.id, field, self.record_numbers.get((subject.session, key), 0))

    def _mask_field(self, field: str) -> str:
        """Replace a JSON pointer's keys with a digest, except a known top-level one: they could be recording text."""
        if not field.startswith("/"):
            return field
        member = field.split("/")[1]
        prefix = f"/{member}" if member in self.member_names else ""
        return field if field == prefix else f"{prefix}/{compute_sha256(ascii(field))[:4]}"


def build_case_index(case: Case) -> CaseIndex:
    with refresh_expected(replace(case, scope=FULL)) as current_case:
        outputs = find_outputs(current_case.expected) if current_case.expected.is_dir() else []
        fact_count = check_case(current_case, outputs).total.expected
        sessions = list(current_case.read_expected_sessions())
    keys = [(records[0]["sessionId"], record.get("id")) for records in sessions for record in records]
    member_names = {*record for records in sessions for record in records}
    record_numbers = {key: number for number, key in enumerate(keys, 1)}
    return CaseIndex(fact_count, compute_sha256(ascii(keys))[:4], record_numbers, member_names)
