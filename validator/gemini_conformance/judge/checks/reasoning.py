"""The thoughts of replies."""

import re
from typing import Any

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.align.pairing import ThoughtMatch
from gemini_conformance.judge.labels import format_label
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.model.entities import Entity, Message, ToolResult
from gemini_conformance.util.times import parse_timestamp

THOUGHT_KEPT = Rule(
    "reasoning/thought-kept",
    "Each `thoughts[].description` is a reasoning summary of its own reply, once, and in order.",
    "Write a `reasoning` part with the description in `summary`, and `visibility: summary`. "
    "A `thought: true` part with the text of a known thought repeats it.",
    "capture",
    loss="reasoning",
    source="ASR-015; profile (Notes)",
)
SUBJECT = Rule(
    "reasoning/subject",
    "A thought's `subject` is kept, as `ext.subject` of its part or at the start of its summary.",
    'Copy it to `_meta["com.google.gemini-cli"].subject` of the reasoning part.',
    "source",
    loss="native_metadata",
    source="ASR-057; profile (Destinations)",
)
THOUGHT_TIME = Rule(
    "reasoning/timestamp",
    "A thought's `timestamp` is `ext.timestamp` of its part.",
    'Copy it to `_meta["com.google.gemini-cli"].timestamp` of the reasoning part.',
    "source",
    optional=True,
    source=f"profile (Destinations); {CONTRADICTION}",
)
NO_SIGNATURE = Rule(
    "reasoning/no-signature",
    "`thoughtSignature` is opaque provider state, and never appears (ASR-015).",
    "Delete the key from native parts before keeping them as evidence.",
    "capture",
    source="ASR-015",
)
_MISPLACED_HINT = "Put a thought in its reply's record, in an adjacent record, or in one with its `inferenceId`."


def check_thoughts(alignment: Alignment, outcomes: Outcomes) -> None:
    previous = None
    for match in alignment.thoughts:
        reply, holder = match.reply, match.holder
        # A record with only thoughts belongs to an adjacent reply, which is unknown if turns are out of order.
        is_undecidable = alignment.order_index.out_of_order and holder and not holder.has_content
        if match.is_misplaced and not is_undecidable:
            message = f"The thought {quote_value(match.text, 40)} of {format_label(reply.core)} is with another reply."
            reply_pair = Pair(reply.core, holder, reply.expected)
            outcomes.add_wrong(THOUGHT_KEPT, reply_pair, f"parts[{match.index}]", message, advice=_MISPLACED_HINT)
            continue
        if holder and previous and previous.reply is reply and previous.position > match.position:
            message = f"The thoughts of {alignment.format_label(reply.core)} are not in their recorded order."
            outcomes.add_violation(THOUGHT_KEPT, message, reply.expected, holder, "parts")
        previous = match if holder else previous
        _check_thought(alignment, outcomes, match)
    for actual, text in alignment.unexpected_reasoning:
        if alignment.unparsed_text and all(word in alignment.unparsed_text for word in re.findall(r"\w+", text)):
            continue  # The reference drops all the thoughts of a message if one has a field of the wrong type.
        message = f"The reasoning {quote_value(text)} is not recorded there, or not this often."
        outcomes.add_unexpected(THOUGHT_KEPT, message, actual, alignment.get_core(actual), "parts")
    for pair in alignment.get_pairs(ToolResult):
        if pair.actual and pair.actual.thoughts:
            message = f"{alignment.format_label(pair.core)} has a reasoning part."
            outcomes.add_unexpected(THOUGHT_KEPT, message, pair.actual, pair.expected, "parts")


def _check_thought(alignment: Alignment, outcomes: Outcomes, match: ThoughtMatch) -> None:
    reply, expected, field = match.reply, match.expected, f"parts[{match.index}]"
    description, subject = expected.description or None, expected.subject or None
    is_message = isinstance(reply.core, Message)
    is_scored = is_message and alignment.pairs.get(reply.core) is reply  # Not in a revision or a duplicate.
    is_optional = (is_message and reply.core.is_harness) or (reply.is_optional and reply.is_scored)
    pair = Pair(reply.core, match.holder, reply.expected, is_optional or not is_scored, is_scored)
    if match.holder:
        outcomes.compare_field(THOUGHT_KEPT, pair, field, "a thought", description, match.text or None, is_text=True)
    else:
        # A thought is required even if its reply has no record.
        actual = reply.actual or alignment.header.actual
        reply_pair: Pair[Entity] = Pair(reply.core, actual, reply.expected, is_optional)
        if description:
            outcomes.add_absent(THOUGHT_KEPT, reply_pair, field, f"the thought {quote_value(description, 40)}")
        elif subject:
            waivers = (frozenset({"reasoning"}),)
            outcomes.add_absent(SUBJECT, reply_pair, field, "the subject of a thought", waivers=waivers)
    if match.holder or description:
        part_subject = _select_value([part.subject for part in match.actual_parts], expected.subject)
        subjects = subject, part_subject or (subject if match.has_subject else None)
        outcomes.compare_field(SUBJECT, pair, field, "the subject of a thought", *subjects, is_text=True)
    actual_times = [part.timestamp for part in match.actual_parts]
    if actual_times != [expected.timestamp] and (time := parse_timestamp(expected.timestamp)):
        actual_times = [expected.timestamp if parse_timestamp(value) == time else value for value in actual_times]
    timestamps = expected.timestamp, _select_value(actual_times, expected.timestamp)
    outcomes.compare_field(THOUGHT_TIME, pair, field, "the time of a thought", *timestamps)


def _select_value(values: list[Any], expected: Any) -> Any:
    """Return the first of `values` that is set and differs from `expected`, or else any that is set."""
    present_values = [value for value in values if value is not None]
    return next((value for value in present_values if value != expected), expected if present_values else None)
