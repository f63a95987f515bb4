"""Predicates for claims that contain native data. They search the expected ASR records for each native value."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from gemini_conformance.formats.asr.serializer import to_record
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.judge.fields.claim import Claim
from gemini_conformance.judge.fields.extension import NATIVE_STATUSES, NATIVE_TYPES
from gemini_conformance.judge.json_values import decode_or_keep, iter_leaves, iter_objects
from gemini_conformance.judge.value_match import is_equivalent
from gemini_conformance.model.entities import ContentEntity, Entity, ToolResult
from gemini_conformance.model.parts import NativePart, Part, TextPart, Thought, UnknownPart
from gemini_conformance.model.positions import Position
from gemini_conformance.native.record_keys import get_schema_names
from gemini_conformance.util.jsonio import JsonObject, to_canonical_json

_ENVELOPE_KEYS = ("type", "id", "ts", "inferenceId", "_meta")
_DROPPED_KEYS = ("lastUpdated", "displayName", "renderOutputAsMarkdown")
"""The native fields that the reference drops, so that any value of them passes."""


def restore_record(entity: Entity) -> JsonObject:
    """Return the ASR record from which the reader made `entity`."""
    if isinstance(entity, ContentEntity):
        entity = replace(entity, parts=[part for part in entity.parts if not getattr(part, "is_wrapped", False)])
    record = to_record(entity)
    if "declared_losses" in entity.claims:
        record["missing"] = entity.claims["declared_losses"]
    return record


def is_content_repeated(claim: Claim) -> bool:
    """Whether display content on an entity that is not a message only repeats the entity's text."""
    text = getattr(claim.expected, "text", "")
    return claim.value in ([], text, [text], [{"text": text}], [{"type": "text", "text": text}])


def are_segments(claim: Claim) -> bool:
    """Whether the value is a subsequence of the expected segments, each with any of its fields."""
    remaining_segments = iter(claim.expected_value or ())
    for actual in claim.value:
        position = Position(actual["name"])
        segment = next((segment for segment in remaining_segments if position.is_in_segment(segment["name"])), None)
        if segment is None or not all(_is_segment_field(claim, segment, *field) for field in actual.items()):
            return False
    return True


def _is_segment_field(claim: Claim, segment: JsonObject, key: str, value: Any) -> bool:
    header = claim.header
    if key == "native":
        return _Evidence(claim, [header]).supports(value)
    defaults = {
        "projectId": header.project_id,
        "cwd": header.cwd,
        "kind": "main" if header.scope == "primary" else "subagent" if claim.session.is_subagent else None,
        "recovered": False,
        "format": None,
        "rewrites": None,
        "rewriteLines": value if segment["rewrites"] else [],
    }
    return key not in defaults or is_equivalent(segment.get(key, defaults[key]), value)


def is_result_display(claim: Claim) -> bool:
    """The reference omits a display that repeats another value, and keeps only the text of terminal cells."""
    value, expected = claim.value, claim.result.display
    if isinstance(value, list) and isinstance(expected, str | None):
        cell_words = "".join(str(cell.get("text", "")) for cell in iter_objects(value)).split()
        if cell_words:
            return "".join(cell_words) in "".join((expected or claim.result.text).split())
    if expected is not None and not (isinstance(expected, dict) and isinstance(value, dict)):
        return is_equivalent(expected, value)
    call = claim.session.get_call(claim.pair.core)
    related = claim.index.get_related_values(claim.pair.core)
    evidence = _Evidence(claim, [claim.expected, *(item for item in related if claim.session.get_call(item) is call)])
    return _has_no_conflict(expected, value) and all(map(evidence.has_substring, iter_leaves(value)))


def are_other_values(claim: Claim) -> bool:
    evidence = _Evidence(claim, [claim.expected, *claim.session.get_values(claim.pair.core), claim.call, claim.result])
    return all(map(_are_unique, claim.value.values())) and evidence.leaves.issuperset(iter_leaves(claim.value))


def is_native_data(claim: Claim) -> bool:
    """Whether the value has unknown fields as they were recorded, and only known fields beside them."""
    evidence = _Evidence(claim, claim.index.get_related_values(claim.pair.core))
    return _has_no_conflict(claim.expected_value, claim.value) and evidence.supports(claim.value)


def is_native_data_of_part(claim: Claim) -> bool:
    """Like `is_native_data`, with the unknown fields of the expected parts that correspond to `claim.part`."""
    expected, actual = claim.expected, claim.pair.actual
    if not (isinstance(expected, ContentEntity) and isinstance(actual, ContentEntity)):
        return _Evidence(claim, [expected]).supports(claim.value)
    own_parts = _find_corresponding_parts(expected, actual, claim.part)
    if any(is_equivalent(part.native, claim.value) for part in own_parts if part.native is not None):
        return True
    bare_parts = [
        Thought(description=part.description) if isinstance(part, Thought) else replace(part, native=None)
        for part in expected.parts
    ]
    evidence = _Evidence(claim, [replace(expected, parts=[*bare_parts, *own_parts])])
    may_wrap_response = isinstance(expected, ToolResult) and isinstance(claim.part, UnknownPart | NativePart)
    return evidence.supports(claim.value) or (may_wrap_response and evidence.supports(claim.value, "response"))


def _find_corresponding_parts(expected: ContentEntity, actual: ContentEntity, actual_part: Part | None) -> list[Part]:
    """Return the expected text parts that overlap `actual_part`, or else the parts of its kind with its content."""
    if isinstance(actual_part, TextPart) and len(expected.text) == len(actual.text):
        start, end, _ = next(span for span in actual.iter_spans() if span[2] is actual_part)
        spans = (span for span in expected.iter_spans() if isinstance(span[2], TextPart))
        return [part for low, high, part in spans if max(low, start) < min(high, end) + (low == high)]
    kind, content = _get_part_kind(actual_part), _get_part_content(actual_part)
    parts = [part for part in expected.parts if isinstance(part, NativePart) or _get_part_kind(part) == kind]
    return [part for part in parts if _get_part_content(part) == content] or parts


def _get_part_kind(part: Part | None) -> object:
    return type(part), getattr(part, "kind", None)


def _get_part_content(part: Part | None) -> object:
    return getattr(part, "payload", None), getattr(part, "description", None)


def are_function_parts(claim: Claim) -> bool:
    """Whether each item is a native part of the entity's own call, with or without its payload."""
    if not claim.value:
        return not claim.expected_value
    evidence = _Evidence(claim, [claim.expected, *claim.index.get_related_values(claim.pair.core)])
    are_objects = all(isinstance(part, dict) and part for part in claim.value)
    return are_objects and _are_unique(claim.value) and all(map(evidence.supports, claim.value))


def _are_unique(values: list[Any]) -> bool:
    return len(set(map(to_canonical_json, values))) == len(values)


def _has_no_conflict(expected: Any, actual: Any) -> bool:
    """Whether every field that both values have is equivalent."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(_has_no_conflict(expected[key], actual[key]) for key in expected.keys() & actual.keys())
    return expected is None or is_equivalent(expected, actual)


class _Evidence:
    """Every value of some expected entities, in whichever field."""

    def __init__(self, claim: Claim, entities: Iterable[Entity]) -> None:
        values: list[Any] = []
        self._content_texts: list[str] = []
        for entity in (entity for entity in entities if entity.key):
            record, text = restore_record(entity), getattr(entity, "text", "")
            extension = {key: value for key, value in get_extension(record).items() if key not in ("source", "again")}
            fields = {key: value for key, value in record.items() if key not in _ENVELOPE_KEYS}
            self._content_texts.append(text)
            values += [fields, extension, text, getattr(entity, "native_id", entity.key), entity.timestamp]
            values += [claim.session.get_message_id(entity)]
            values += [NATIVE_TYPES.get(record.get("role", "")), NATIVE_STATUSES.get(record.get("status", ""))]
            values += [decode_or_keep(text)] if extension.get("structured") else []
            values += ["main"] if extension.get("scope") == "primary" else []
        self._values_by_key: dict[str, list[Any]] = {}
        for fields in iter_objects(values):
            for key, value in fields.items():
                self._values_by_key.setdefault(key, []).append(value)
        self.leaves = set(iter_leaves(values))
        self._strings = [leaf for leaf in self.leaves if isinstance(leaf, str)]

    def has_leaf(self, leaf: Any) -> bool:
        is_trivial = leaf in ("", True, False)
        return leaf in self.leaves or is_trivial or any(is_equivalent(string, leaf) for string in self._strings)

    def has_substring(self, leaf: Any) -> bool:
        return self.has_leaf(leaf) or (isinstance(leaf, str) and any(leaf in string for string in self._strings))

    def supports(self, value: Any, key: str | None = None) -> bool:
        """Whether `value`, the native data under `key`, has only recorded fields with their recorded values."""
        recorded_values = self._values_by_key.get(key or "", ())
        if key in _DROPPED_KEYS or any(is_equivalent(recorded, value) for recorded in recorded_values):
            return True
        is_known_key = key is None or key in get_schema_names("properties")
        if not is_known_key and not recorded_values:
            return False
        if isinstance(value, dict):
            has_free_keys = key in ("response", "resultDisplay")
            return all(self.supports(item, None if has_free_keys else item_key) for item_key, item in value.items())
        if isinstance(value, list):
            return all(self.supports(item, key if is_known_key else None) for item in value)
        is_content = key in ("text", "content") and any(str(value) in text for text in self._content_texts)
        is_recorded = self.has_substring(value) if key == "resultDisplay" else self.has_leaf(value)
        return is_known_key and (is_content or is_recorded)
