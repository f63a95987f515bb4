"""The checks that only ASR needs."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from gemini_conformance.findings import quote_value
from gemini_conformance.formats.asr import rules
from gemini_conformance.formats.asr.fields import MODEL_CLASSES, get_field_name
from gemini_conformance.formats.asr.policies import ASR_POLICIES
from gemini_conformance.formats.asr.screening import RecordScreen
from gemini_conformance.formats.asr.vocabulary import EXTENSION, EXTENSION_TYPES
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.checks import extension, lineage, reasoning, truncation, usage
from gemini_conformance.judge.checks.fields import NOT_RECORDED, FieldCheck
from gemini_conformance.judge.entity_values import get_native_counts
from gemini_conformance.judge.fields.table import POLICIES
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.losses import LOSS_DESCRIPTIONS
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.protocols import Check
from gemini_conformance.model.entities import (
    FileChange,
    Gap,
    Header,
    Message,
    NativeRecord,
    ToolResult,
    UnknownEntity,
    Usage,
)
from gemini_conformance.model.history import DuplicateMessage
from gemini_conformance.model.parts import UnknownPart
from gemini_conformance.model.positions import Location
from gemini_conformance.model.session import STANDING_LOSSES
from gemini_conformance.native.record_keys import RECORD_KINDS
from gemini_conformance.util.jsonio import to_canonical_json

_FIELD_CHECK = FieldCheck([POLICIES, ASR_POLICIES], get_field_name)
_EXTENSION_CLASSES = tuple(MODEL_CLASSES[record_type] for record_type in EXTENSION_TYPES)


def create_checks(file: str, screen: RecordScreen) -> list[Check]:
    """Return the checks for the candidate in `file`, whose records have passed through `screen`."""
    record_checks = [_check_unknown_records, _check_unknown_parts, _check_usage_links, check_extra_native_records]
    record_checks += [_check_extension_is_listed, _check_declared_losses, _check_truncation, _check_patches]
    return [_FIELD_CHECK, partial(_report_screened_lines, file, screen), _check_media_types, *record_checks]


def _report_screened_lines(file: str, screen: RecordScreen, alignment: Alignment, outcomes: Outcomes) -> None:
    for line, error in screen.extension_errors:
        invalid_record = UnknownEntity(order=line, location=Location(file, line, error.json_pointer))
        outcomes.add_violation(extension.SHAPE, error.message, None, invalid_record)
    has_findings = screen.signature_lines or screen.large_integers
    for entity in (alignment.actual.header, *alignment.actual.entities) if has_findings else ():
        if integer := screen.large_integers.get(entity.order):
            message = f"{alignment.format_label(entity)} has {quote_value(integer)} as a number."
            outcomes.add_violation(rules.LARGE_INTEGERS, message, alignment.get_core(entity), entity)
        if entity.order in screen.signature_lines:
            message = "The record holds a `thoughtSignature`."
            outcomes.add_violation(reasoning.NO_SIGNATURE, message, alignment.get_core(entity), entity)


def _check_extension_is_listed(alignment: Alignment, outcomes: Outcomes) -> None:
    header = alignment.header.actual
    if header is None or EXTENSION in header.claims.get("extensions", ()):
        return
    if record := next((entity for entity in alignment.actual.entities if isinstance(entity, _EXTENSION_CLASSES)), None):
        message = f"Line {record.order} is a record of the extension, which the header does not list."
        outcomes.add_violation(extension.LISTED, message, alignment.expected.header, header, "extensions")


def _check_declared_losses(alignment: Alignment, outcomes: Outcomes) -> None:
    expected, rule = alignment.expected, rules.LOSSES_DECLARED
    outcomes.require_declaration(rule, "copies", "The recording does not identify copies", expected.header)
    pairs = alignment.get_core_pairs(ToolResult) if "tool_output" in expected.declared_losses else ()
    if result := next((pair.core for pair in pairs if pair.core.is_truncated and pair.actual), None):
        reason = f"The recording has only part of {alignment.format_label(result)}"
        outcomes.require_declaration(rule, "tool_output", reason, result)
    if "unmapped_data" in expected.declared_losses and (record := _find_dropped_record(alignment)):
        outcomes.require_declaration(rule, "unmapped_data", "An unknown record is not in the output", record)
    for loss, is_dropped in (("timestamps", _has_dropped_time), ("usage", _has_dropped_count)):
        is_required = alignment.is_intact and loss in expected.declared_losses
        if pair := next(filter(is_dropped, (alignment.header, *alignment.pairs.values()) if is_required else ()), None):
            reason = f"An invalid value of {alignment.format_label(pair.core)} is not in the output"
            outcomes.require_declaration(rule, loss, reason, pair.expected)


def _has_dropped_time(pair: Pair[Any]) -> bool:
    """Whether the recorded time is not RFC 3339, and the candidate has neither parsed nor kept it."""
    expected, actual = pair.expected, pair.actual
    if isinstance(actual, Header):
        return not actual.timestamp and _has_native_start_time(expected) and not _has_native_start_time(actual)
    is_timed = isinstance(actual, Message | ToolResult) and expected.invalid_timestamp is not None
    return is_timed and actual is not None and actual.timestamp is None and actual.invalid_timestamp is None


def _has_native_start_time(header: Header) -> bool:
    return isinstance(header.native, dict) and "startTime" in header.native


def _has_dropped_count(pair: Pair[Any]) -> bool:
    """Whether a recorded count is invalid, and the candidate has neither parsed nor kept it."""
    if not isinstance(pair.actual, Usage):
        return False
    recorded_counts, kept_counts = get_native_counts(pair.expected), get_native_counts(pair.actual)
    return any(
        recorded_counts.get(key) is not None and getattr(pair.expected, field) is None
        for field, key, _ in usage.RECORDED_COUNTS
        if getattr(pair.actual, field) is None and key not in kept_counts
    )


def _find_dropped_record(alignment: Alignment) -> NativeRecord | None:
    """Return an unknown native record that nothing keeps, marks or declares. Any name that is not ours may be its."""
    actual, pairs = alignment.actual, alignment.get_core_pairs(NativeRecord)
    known_losses = {*LOSS_DESCRIPTIONS, *STANDING_LOSSES, "exit_codes", "tools"}
    if not (pairs and alignment.is_intact) or actual.declared_losses - known_losses or actual.get_all(UnknownEntity):
        return None
    notices = {pair.expected.source for pair in alignment.unscored_pairs if isinstance(pair.expected, Message)}
    windows = list(map(alignment.order_index.get_surrounding_window, actual.get_all(Gap)))
    for record in (pair.core for pair in pairs if not pair.actual and pair.core.source not in notices):
        is_message = isinstance(record.native, dict) and record.native.get("content")
        if "native_metadata" in actual.declared_losses and not is_message:
            continue
        if not any(low <= alignment.order_index.get_rank(record) <= high for low, high in windows):
            return record
    return None


def _check_truncation(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in truncation.list_unmarked_pairs(alignment):
        if pair.actual and not getattr(pair.expected, "is_masked", False) and "is_truncated" not in pair.actual.claims:
            message = f"The writer truncated {alignment.format_label(pair.core)}, but it is not `truncated`."
            outcomes.add_violation(rules.CUT_MARKED, message, pair.expected, pair.actual, "is_truncated", kind="absent")


def _check_patches(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_core_pairs(FileChange):
        if pair.expected.patch and pair.actual and pair.actual.patch is None:
            # `effects/file-content` counts the fact.
            outcomes.add_absent(rules.PATCH_KEPT, replace(pair, is_scored=False), "patch", "the patch")


def _check_media_types(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_pairs(Message, ToolResult):
        if (expected_media := pair.expected.media) and pair.actual:
            resources = {
                (media.mime_type, media.data)
                for media in pair.actual.media
                if media.kind == "file" and not media.is_wrapped
            }
            for index, media in enumerate(expected_media):
                if media.kind in ("audio", "image") and (media.mime_type, media.data) in resources:
                    message = f"the {media.kind} of {alignment.format_label(pair.core)} is a `resource` part."
                    outcomes.add_violation(rules.MEDIA_TYPE, message, pair.expected, pair.actual, f"parts[{index}]")


def _check_unknown_records(alignment: Alignment, outcomes: Outcomes) -> None:
    for entity in alignment.actual.get_all(UnknownEntity):
        if entity.kind == "approval":
            decision = quote_value(entity.claims["approval_decision"])
            message = f"The approval {decision} is not in the recording, which holds no decisions."
            outcomes.add_unexpected(NOT_RECORDED, message, entity)
            continue
        if "/" not in entity.kind and entity.kind != "annotation":
            message = f"{quote_value(entity.kind)} is neither a core nor a vendor record type."
            outcomes.add_violation(rules.UNFAMILIAR, message, None, entity, "record_type")
        if origin := entity.claims.get("copied_from"):  # A vendor record is free, but consumers trust this (ASR-043).
            label = alignment.format_label(entity)
            message = f"`copiedFrom` of {label} is {quote_value(origin)}, but the recording has none."
            outcomes.add_unexpected(lineage.NO_COPIES, message, entity, field="copied_from")


def _check_unknown_parts(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_pairs(Message, ToolResult):
        for part in getattr(pair.actual, "parts", ()):
            if type(part) is UnknownPart and "/" not in part.kind:
                message = f"{quote_value(part.kind)} is neither a core nor a vendor part type."
                outcomes.add_violation(rules.UNFAMILIAR, message, pair.expected, pair.actual, "parts")


def _check_usage_links(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in usage.list_dangling_usage_links(alignment):
        message = f"The `inferenceId` of {alignment.format_label(pair.core)} names no inference."
        outcomes.add_violation(rules.UNPAIRED, message, pair.expected, pair.actual, "usage_key")


def check_extra_native_records(alignment: Alignment, outcomes: Outcomes) -> None:
    expected_data = {to_canonical_json(record.native) for record in alignment.expected.get_all(NativeRecord)}
    for record in alignment.get_unpaired(NativeRecord):
        if to_canonical_json(record.native) in expected_data or not _may_be_recorded(alignment, record.native):
            message = f"The recording does not have {quote_value(record.native)}, or not this often."
            outcomes.add_unexpected(extension.UNKNOWN_DATA, message, record, field="native")


def _may_be_recorded(alignment: Alignment, data: Any) -> bool:
    """A converter may keep as native `data` a known kind of line, or a line that the reference parses only in part."""
    if not isinstance(data, dict):
        return False
    if any(kind != "message" and key in data for key, kind in RECORD_KINDS.items()):
        return True
    if isinstance(message_id := data.get("id"), str) and (
        isinstance(alignment.expected.get_by_key(message_id), Message | DuplicateMessage)
        or message_id in alignment.expected.inserted_ids
    ):
        return True
    return bool(alignment.unparsed_text) and any(str(leaf) in alignment.unparsed_text for leaf in iter_leaves(data))
