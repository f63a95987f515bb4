"""Predicates for timestamps, and for the values that formats keep in the `com.google.gemini-cli` extension."""

from gemini_conformance.judge.entity_values import get_native_counts
from gemini_conformance.judge.fields.claim import Claim
from gemini_conformance.judge.value_match import is_equivalent, is_same_value
from gemini_conformance.model.entities import Message, ToolResult, Usage
from gemini_conformance.model.history import DuplicateMessage, Insertion
from gemini_conformance.model.session import MASK_OPENING_TAG
from gemini_conformance.util.times import parse_timestamp

NATIVE_TYPES = {"user": "user", "assistant": "gemini"}
NATIVE_STATUSES = {"completed": "success", "failed": "error", "cancelled": "cancelled"}


def is_explicit_false(claim: Claim) -> bool:
    return claim.value is False and not claim.expected_value


def is_mask_flag(claim: Claim) -> bool:
    """A mask in place of the expected output is reported once, as wrong output."""
    text, expected_text = getattr(claim.pair.actual, "text", ""), getattr(claim.pair.expected, "text", "")
    is_other_mask = claim.value is True and text != expected_text and text.startswith(MASK_OPENING_TAG)
    return is_other_mask or is_explicit_false(claim)


def is_whitespace_flag(claim: Claim) -> bool:
    """The flag of the core entity may be on each of its values."""
    return bool(claim.value == claim.pair.core.whitespace_varies)


def are_repeated_lines(claim: Claim) -> bool:
    values = (claim.pair.core, claim.expected)
    lines = {*(value.position.line, *value.repeated_lines) for value in values}
    if isinstance(claim.expected, ToolResult):  # A rewritten response that is not a duplicate message looks live.
        messages = claim.session.get_response_messages(*values)
        positions = (message.position for message in messages if isinstance(message, Insertion))
        lines |= {position.line for position in positions if position.index is None}
    return lines.issuperset(claim.value) and len(set(claim.value)) == len(claim.value)


def is_snapshot_assembly(claim: Claim) -> bool:
    return claim.value == "snapshot" and claim.expected.position.index is not None


def is_native_id(claim: Claim) -> bool:
    core = claim.pair.core
    native_ids = (getattr(core, "native_id", core.key), claim.session.get_message_id(core), claim.call.call_id or None)
    return claim.value in native_ids


def is_message_id(claim: Claim) -> bool:
    """Whether the value is the ID of the entity's message or, for a result, of a message that may contain it."""
    message_id, named = claim.session.get_message_id(claim.pair.core), claim.session.get_by_key(claim.value)
    is_response_message = named is None and claim.value in claim.session.inserted_ids
    may_contain_result = is_response_message or (not message_id and isinstance(named, Message | DuplicateMessage))
    return claim.value == message_id or (isinstance(claim.pair.core, ToolResult) and may_contain_result)


def is_native_type(claim: Claim) -> bool:
    return claim.expected_value is None and claim.value == NATIVE_TYPES.get(getattr(claim.expected, "role", ""))


def is_requested_model(claim: Claim) -> bool:
    values = claim.index.get_related_values(claim.pair.core)
    models = [value.requested_model for value in values if isinstance(value, Usage)]
    return claim.expected_value is None and claim.value in models


def is_native_status(claim: Claim) -> bool:
    final_status = claim.result.native_status or NATIVE_STATUSES.get(claim.result.status)
    return claim.expected_value is None and claim.value == final_status


def is_own_timestamp(claim: Claim) -> bool:
    times = {parse_timestamp(entity.timestamp) for entity in (claim.expected, claim.pair.core, claim.result)} - {None}
    return claim.expected_value is None and parse_timestamp(claim.value) in times


def is_recorded_time(claim: Claim) -> bool:
    return parse_timestamp(claim.value) in claim.session.timestamps


def are_native_counts(claim: Claim) -> bool:
    return is_same_value(get_native_counts(claim.session.get_usage(claim.pair.core)) or None, claim.value)


def is_subagent_scope(claim: Claim) -> bool:
    return claim.value == "subagent" and claim.expected_value is None and claim.session.is_subagent


def is_call_description(claim: Claim) -> bool:
    """The reference omits a description that equals a value of the input."""
    texts = [claim.call.description, *(*arguments.values() for arguments in claim.inputs)]
    return claim.expected_value is None and any(is_equivalent(text, claim.value) for text in texts)
