"""Tool calls."""

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.entity_values import get_request_key
from gemini_conformance.judge.labels import format_label
from gemini_conformance.judge.outcomes import OutcomeKind, Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.value_match import is_same_value
from gemini_conformance.model.entities import ToolCall

CALL_KEPT = Rule(
    "calls/kept",
    "Every call is in the output, finished or not.",
    "Read `toolCalls` from every copy of a message, and `functionCall` parts from `content`. "
    "`toolCalls` entries with one ID on two messages are two calls.",
    "capture",
    source="ASR-045; profile (Entity keys)",
)
ONCE = Rule(
    "calls/once",
    "A call is in the output once, however often `toolCalls` and `functionCall` parts repeat it.",
    "A `functionCall` part with the ID of a known call repeats that call, also in a duplicate message. "
    "So does one with an ID that a rewrite generated (`synth_…`) for a call that had none.",
    "capture",
    source=f"profile (Entity keys); {CONTRADICTION}",
)
NOT_INVENTED = Rule(
    "calls/not-invented",
    "Every call comes from the recording.",
    "A response with no call stays a result with no call, and a subagent's calls belong to its own session.",
    source=CONTRADICTION,
)
NATIVE_ID = Rule(
    "calls/native-id",
    "A recorded call ID is the `callId`, even when two calls share it (ASR-024).",
    "Copy `toolCalls[].id` or `functionCall.id`. Derive an ID only where there is none, and make it unique.",
    "source",
    source="ASR-024; profile (Entity keys)",
)
REQUEST = Rule(
    "calls/name-and-input",
    "A call's name and input are exact. An empty input is a value too (ASR-055).",
    "Copy `name`, not `displayName`, and write `args` as `input`.",
    "source",
    source=f"ASR-024, ASR-055; {CONTRADICTION}",
)
KIND = Rule(
    "calls/kind",
    "`kind` is `edit` for `replace` and `write_file`, `read` for `read_file`, `execute` for `run_shell_command`.",
    "Give these four tools their `kind`.",
    "source",
    optional=True,
    source=f"ASR-024; {CONTRADICTION}",
)


def check_calls(alignment: Alignment, outcomes: Outcomes) -> None:
    extra_calls = alignment.get_unpaired(ToolCall)
    for pair in alignment.get_pairs(ToolCall):
        outcomes.check_presence(CALL_KEPT, pair)
        inputs = expected, actual_input = pair.expected.input, pair.actual.input if pair.actual else None
        if expected is not None or actual_input:
            outcomes.compare_field(REQUEST, pair, "input", "the input", *inputs, is_text=True)
        _check_call_id(alignment, outcomes, pair, has_extra_calls=bool(extra_calls))

    calls = alignment.expected.get_all(ToolCall) if extra_calls else []
    originals = {key: call for call in calls for key in (call.call_id, get_request_key(call))}
    for actual in extra_calls:
        if alignment.expected.is_unparsed_call(actual) and alignment.may_be_unparsed(actual):
            continue
        if original := originals.get(get_request_key(actual)) or originals.get(actual.call_id):
            outcomes.add_unexpected(ONCE, f"{format_label(original)} is in the output again.", actual, original)
        elif not alignment.may_be_unparsed(actual):
            outcomes.add_unexpected(NOT_INVENTED, f"The recording has no {format_label(actual)}.", actual)


def _check_call_id(alignment: Alignment, outcomes: Outcomes, pair: Pair[ToolCall], *, has_extra_calls: bool) -> None:
    if not (actual := pair.actual):
        return
    core, call_id = pair.core, actual.call_id
    if not pair.is_scored:  # `actual` is a revision.
        if not (actual_core := alignment.get_actual(core)) or call_id != actual_core.call_id:
            message = f"{format_label(core)} has the ID {quote_value(call_id)}, unlike its core record."
            outcomes.add_violation(NATIVE_ID, message, pair.expected, actual, "call_id")
    elif core.is_call_id_derived:
        if not alignment.actual.calls_by_id[call_id] and not has_extra_calls:
            message = f"The derived ID {quote_value(call_id)} is not unique."
            outcomes.add_violation(NATIVE_ID, message, core, actual, "call_id")
    elif not is_same_value(core.call_id, call_id):
        kind: OutcomeKind = "wrong" if call_id in alignment.expected.calls_by_id else "absent"
        message = f"{format_label(core)} has the ID {quote_value(call_id)}."
        outcomes.add_violation(NATIVE_ID, message, core, actual, "call_id", kind=kind)
