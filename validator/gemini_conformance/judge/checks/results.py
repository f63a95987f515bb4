"""Tool results: their presence, link to a call, status, output and error text."""

import json
import re
from typing import Any

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.entity_values import get_result_key, get_result_text, get_visible_texts, is_truncation
from gemini_conformance.judge.json_values import decode_or_keep, iter_leaves
from gemini_conformance.judge.labels import format_call_link
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.judge.value_diff import format_difference
from gemini_conformance.judge.value_match import compare_values, is_equivalent, is_same_value
from gemini_conformance.model.entities import ToolResult
from gemini_conformance.redaction import MARKER

RESULT_KEPT = Rule(
    "results/kept",
    "Every result is in the output, failed and cancelled ones too.",
    "Write a result for each `toolCalls` entry with a final status, and for each response that has no entry.",
    "capture",
    source="ASR-045; profile (Entity keys)",
)
ONCE = Rule(
    "results/once",
    "A result is in the output once, however often responses repeat it.",
    "A `functionResponse` in a later `user` message repeats the result embedded in `toolCalls`.",
    "capture",
    source=f"ASR-026; {CONTRADICTION}",
)
NOT_INVENTED = Rule(
    "results/not-invented",
    "A call that never finished has no result.",
    "Write no result while the status is `scheduled`, `executing` or the like, and no response follows.",
    "source",
    source=f"ASR-056; {CONTRADICTION}",
)
LINKED = Rule(
    "results/linked",
    "A result's `callId` names its call. When two calls share the ID, at most one of their results has it.",
    "Link by the response's ID, or by the call that it is embedded in. Declare `call_links` where you cannot.",
    "capture",
    loss="call_links",
    source="ASR-026; profile (Entity keys)",
)
NO_POSITIONAL_JOIN = Rule(
    "results/no-positional-join",
    "A response with no ID is never joined to a call by position or name.",
    "Write it as a result with no `callId`.",
    "source",
    source="profile (Entity keys)",
)
STATUS = Rule(
    "results/status",
    "The status is the source's: `success` is `completed`, `error` is `failed`, `cancelled` stays.",
    "Map `toolCalls[].status`, and never read it from an exit code or the text. With no entry it is `unknown`.",
    "capture",
    source=f"ASR-025; {CONTRADICTION}",
)
OUTPUT = Rule(
    "results/output",
    "A result's content is exactly what the model saw.",
    "Write `functionResponse.response.output` as a text part. `resultDisplay` is only for the screen.",
    "capture",
    loss="tool_output",
    source=f"ASR-014, ASR-025; {CONTRADICTION}",
)
ERROR = Rule(
    "results/error-text",
    "A response's `error` is kept, in `error.message` or in the content.",
    "Read `response.error` too. A response can contain both `output` and `error`.",
    "capture",
    loss="tool_output",
    source=f"ASR-025, ASR-057; {CONTRADICTION}",
)
OWN_RESPONSE = Rule(
    "results/own-response",
    "A result contains its own response, and no sibling's.",
    "A resume copies all the siblings' responses into each `result`. Take the one with the call's ID.",
    "capture",
    source=CONTRADICTION,
)
_WORD = re.compile(r"\w+")


def check_results(alignment: Alignment, outcomes: Outcomes) -> None:
    by_text = {result.text: result for result in alignment.expected.get_all(ToolResult) if result.text}
    for pair in alignment.get_pairs(ToolResult):
        outcomes.check_presence(RESULT_KEPT, pair)
        _check_call_link(alignment, outcomes, pair)
        expected, status = pair.expected.status, pair.actual.status if pair.actual else None
        if status == "unknown" != expected:
            message = f"the status of {alignment.format_label(pair.core)} {format_difference(expected, status)}."
            outcomes.add_wrong(STATUS, pair, "status", message, kind="absent")
        else:
            outcomes.compare_field(STATUS, pair, "status", "the status", expected, status)
        _check_content(alignment, outcomes, pair, by_text)

    extra_results = alignment.get_unpaired(ToolResult)
    by_key = {get_result_key(result): result for result in alignment.expected.get_all(ToolResult) if extra_results}
    for actual in extra_results:
        if alignment.expected.is_unparsed_call(actual) and alignment.may_be_unparsed(actual):
            continue
        if call := alignment.get_linked_call(actual):
            original = alignment.expected.get_result(call)
        else:
            original = by_key.get(get_result_key(actual)) or by_text.get(get_result_text(actual))
        if original:
            message = f"{alignment.format_label(original)} is in the output again."
            outcomes.add_unexpected(ONCE, message, actual, original)
        elif call:
            message = f"{alignment.format_label(call)} never finished, but has a result."
            outcomes.add_unexpected(NOT_INVENTED, message, actual, call)
        elif not alignment.may_be_unparsed(actual):
            message = f"The recording does not have {alignment.format_label(actual)}."
            outcomes.add_unexpected(NOT_INVENTED, message, actual)


def _check_call_link(alignment: Alignment, outcomes: Outcomes, pair: Pair[ToolResult]) -> None:
    core, actual = pair.core, pair.actual or ToolResult()
    call, linked_call = alignment.expected.get_call(core), alignment.get_linked_call(pair.actual)
    if not call and linked_call:
        label, call_label = alignment.format_label(core), alignment.format_label(linked_call)
        message = f"{label} names no call, but is joined to {call_label}."
        outcomes.add_violation(NO_POSITIONAL_JOIN, message, pair.expected, actual, "call_id")
    elif not call:
        outcomes.compare_field(LINKED, pair, "call_id", "the call ID", core.call_id, actual.call_id)
        outcomes.compare_field(LINKED, pair, "call_key", "`ext.call`", None, actual.call_key)
    elif alignment.has_wrong_call_link(pair):
        message = f"The result of {alignment.format_label(call)} is linked to {format_call_link(actual)}."
        outcomes.add_wrong(LINKED, pair, "call_id" if actual.call_key is None else "call_key", message)
    elif core.call_id is None:  # Several calls share the ID.
        outcomes.add_optional(linked_call, LINKED, pair, "call_key", "the link to the call")
        if pair.actual and pair.is_scored and actual.call_id is None:
            reason = f"Two calls share the ID {quote_value(call.call_id)}"
            outcomes.require_declaration(LINKED, "call_links", reason, pair.expected)
    elif actual.call_id is None:
        outcomes.add_absent(LINKED, pair, "call_id", "the `callId`", is_optional=call.is_call_id_derived)
    else:
        outcomes.add_kept(LINKED, pair)


def _check_content(alignment: Alignment, outcomes: Outcomes, pair: Pair[Any], by_text: dict[str, ToolResult]) -> None:
    expected, error = pair.expected, pair.expected.error_message or None
    output = None if expected.text == error else expected.text or None
    actual, actual_errors = _split_output_and_errors(output, error, pair.actual or ToolResult())
    if expected.is_structured:
        actual = output if _is_serialization_of(output, actual) else actual
        actual_errors = [error if error and _is_serialization_of(error, text) else text for text in actual_errors]
    if output and actual and pair.actual and is_truncation(output, actual, pair.actual):
        outcomes.add_absent(OUTPUT, pair, "text", "the end of the output")
    elif (
        actual
        and actual != output
        and (other := _find_other_result(pair, actual, by_text))
        and not is_equivalent(output, actual)
    ):
        fact = pair if output else create_unscored_pair(expected, pair.actual)
        message = f"{alignment.format_label(expected)} contains {alignment.format_label(other)}."
        outcomes.add_wrong(OWN_RESPONSE, fact, "text", message, fact_rule=OUTPUT)
    else:
        outcomes.compare_field(OUTPUT, pair, "text", "the output", output, actual, is_text=True)
    _check_error(outcomes, pair, error, actual_errors)


def _check_error(outcomes: Outcomes, pair: Pair[ToolResult], expected: str | None, actual_errors: list[str]) -> None:
    actual = pair.actual or ToolResult()
    complete_errors = [text for text in actual_errors if not is_truncation(expected or "", text, actual)]
    if actual_errors and not complete_errors:
        outcomes.add_absent(ERROR, pair, "error_message", "the end of the error text")
    elif expected:
        worst_match = max(complete_errors, key=lambda text: compare_values(expected, text), default=None)
        outcomes.compare_field(ERROR, pair, "error_message", "the error text", expected, worst_match, is_text=True)
    elif error := actual.error_message:  # A result that did not complete may take it from its output or display.
        texts = get_visible_texts(pair.expected) if pair.expected.status != "completed" else []
        if not any(error.strip() in text or is_equivalent(text, error) for text in texts):
            outcomes.compare_field(ERROR, pair, "error_message", "the error text", None, error)


def _split_output_and_errors(output: str | None, error: str | None, actual: ToolResult) -> tuple[str | None, list[str]]:
    """Return the output of `actual`, and each copy of its error: `error_message`, and the text after `output`."""
    text, errors = actual.text or None, [actual.error_message] if actual.error_message else []
    if text and error and output is None:
        return None, [*errors, text]
    if text and error and output and text.startswith(output) and not is_equivalent(output, text):
        return output, [*errors, text[len(output) :].lstrip()]
    return text, errors


def _find_other_result(pair: Pair[ToolResult], text: str, by_text: dict[str, ToolResult]) -> ToolResult | None:
    """Return another result whose output is `text`, alone or concatenated with the expected output."""
    remainders = (text, text.removeprefix(pair.expected.text), text.removesuffix(pair.expected.text))
    variants = [*(remainder, remainder.lstrip("\n"), remainder.removesuffix("\n")) for remainder in remainders]
    return next((other for other in map(by_text.get, variants) if other and other is not pair.core), None)


def _is_serialization_of(expected_json: str | None, actual_text: str | None) -> bool:
    """Whether `actual_text` is an equal JSON value, or any text with all the leaves and no other words."""
    if not (expected_json and actual_text):
        return False
    expected, actual = decode_or_keep(expected_json), decode_or_keep(actual_text)
    if isinstance(expected, dict | list) and isinstance(actual, dict | list):
        return any(is_same_value(left, right) for left in _list_payloads(expected) for right in _list_payloads(actual))
    # The text that replaces a leaf with a marker is unknown.
    leaves = [leaf for leaf in iter_leaves(expected) if not MARKER.search(str(leaf))]
    actual_words = set(_WORD.findall(actual_text))
    for leaf in (leaf for leaf in leaves if str(leaf) not in actual_words):
        serializations = (str(leaf), json.dumps(leaf).strip('"'), json.dumps(leaf, ensure_ascii=False).strip('"'))
        if not any(serialization in actual_text for serialization in serializations):
            return False
    allowed_text = " ".join([expected_json, json.dumps(expected), str(expected), "output error", *map(str, leaves)])
    return actual_words <= set(_WORD.findall(allowed_text)) or bool(MARKER.search(expected_json))


def _list_payloads(value: Any) -> list[Any]:
    """Return `value`, and its `output`, its `error` or its only field."""
    fields = value if isinstance(value, dict) else {}
    return [value, *(payload for key, payload in fields.items() if len(fields) == 1 or key in ("output", "error"))]
