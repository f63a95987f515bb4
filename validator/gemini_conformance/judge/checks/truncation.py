"""The `is_truncated` flag: required on each entity that was masked, cut or redacted, and forbidden on any other."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from gemini_conformance.findings import CONTRADICTION, Rule
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.value_match import ANY_MARKER
from gemini_conformance.model.entities import ContentEntity, Entity, FileChange, Message, ToolResult
from gemini_conformance.model.positions import Location
from gemini_conformance.redaction import MARKER

MASKED_MARKED = Rule(
    "masking/marked",
    "A core record that contains masked output is `truncated`.",
    "Keep the output from before the masking where there is one. Otherwise set `truncated: true`.",
    "capture",
    source="ASR-058; profile (Notes)",
)
ONLY_WHEN_PROVEN = Rule(
    "masking/only-when-proven",
    "Only a `functionResponse.response.output` that starts with `<tool_output_masked>` and ends with "
    "`</tool_output_masked>` is masked, and only a record that was shortened is `truncated`.",
    "Test both ends of that one field. The tags anywhere else are ordinary text.",
    "source",
    source=f"profile (Notes); {CONTRADICTION}",
)

_TRUNCATION_NOTICE = re.compile(r"(?:[\[<(]|\.\.\.|…)[^\[\]<>()\n]{0,60}truncated", re.IGNORECASE)
"""Matches the many ways in which third-party tools mark truncation, such as `... [output truncated]`."""
_FLAG_HINT = "Set `truncated: true` only on a record whose text the writer or you shortened (ASR-058)."


def check_truncation(alignment: Alignment, outcomes: Outcomes) -> None:
    replies_lacking_thoughts = {match.reply.core for match in alignment.thoughts if not match.holder}
    for pair in alignment.all_pairs:
        if not ((actual := pair.actual) and actual.is_truncated) or (expected := pair.expected).is_truncated:
            continue
        if pair.core not in replies_lacking_thoughts and not _may_be_shortened(pair, actual):
            message = f"{alignment.format_label(pair.core)} is marked with `truncated`, but nothing shortened it."
            outcomes.add_unexpected(ONLY_WHEN_PROVEN, message, actual, expected, "is_truncated", advice=_FLAG_HINT)

    for pair in list_unmarked_pairs(alignment):
        expected, actual, label = pair.expected, pair.actual, alignment.format_label(pair.core)
        if getattr(expected, "is_masked", False):
            message = f"{label} contains masked output, but is not `truncated`."
            outcomes.add_violation(MASKED_MARKED, message, expected, actual, "is_truncated", kind="absent")
        elif actual and actual.claims.get("is_truncated") is False:
            message = f"The writer truncated {label}, but it has `truncated: false`."
            outcomes.add_violation(MASKED_MARKED, message, expected, actual, "is_truncated")


def list_unmarked_pairs(alignment: Alignment) -> list[Pair[Any]]:
    """Return the pairs whose text the writer masked or truncated, and whose `actual` has it without the flag."""
    return [
        pair
        for pair in alignment.get_pairs(Message, ToolResult)
        if pair.expected.is_truncated and pair.actual and pair.actual.text and not pair.actual.is_truncated
        # Other rules cover wrong text, and a flag that is due to redaction.
        if getattr(pair.expected, "is_masked", False)
        or (pair.expected.text == pair.actual.text and not any(map(MARKER.search, _iter_strings(pair.expected))))
    ]


def _may_be_shortened(pair: Pair[Any], actual: Entity) -> bool:
    """Whether a tool or the candidate shortened `actual`. Other checks decide whether that is allowed."""
    expected = pair.expected
    if isinstance(expected, ToolResult) and _TRUNCATION_NOTICE.search(expected.text):
        return True
    if (getattr(actual, "title", None) or "").endswith(("...", "…")):  # The writer shortens a subagent's title.
        return True
    if isinstance(expected, ContentEntity) and isinstance(actual, ContentEntity):
        if expected.text != actual.text and (actual.text or pair.is_scored):
            return True
        if len(expected.media) > sum(media.payload is not None for media in actual.media):
            return True
    fields = ("text_before", "text_after", "patch") if isinstance(expected, FileChange) else ()
    lacks_content = any(getattr(actual, field) is None and getattr(expected, field) is not None for field in fields)
    return lacks_content or _count_markers(actual) > _count_markers(expected)


def _count_markers(entity: Entity) -> int:
    return sum(len(ANY_MARKER.findall(text)) for text in _iter_strings(entity))


def _iter_strings(entity: Entity) -> Iterator[str]:
    """Yield every string in `entity`, except the name of its output file."""
    pending: list[object] = [entity]
    while pending:
        match value := pending.pop():
            case str():
                yield value
            case Struct() if not isinstance(value, Location):
                pending += astuple(value)
            case Mapping():
                pending += value.values()
            case Sequence():
                pending += value
