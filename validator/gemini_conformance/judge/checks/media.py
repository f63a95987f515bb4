"""Images, audio and files, in messages and in results."""

from collections import deque
from operator import attrgetter
from typing import Any

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.outcomes import Outcomes, Waiver
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.session_index import SessionIndex, group_by
from gemini_conformance.judge.value_diff import format_difference
from gemini_conformance.model.entities import ContentEntity, Entity, Message, ToolResult
from gemini_conformance.model.parts import MediaPart, TextPart

MEDIA_KEPT = Rule(
    "media/kept",
    "Media is kept, in order and byte for byte, whether it is a sibling part or nested in a response.",
    "Map `inlineData` and `fileData` from `content`, from `result`, and from `functionResponse.parts`. "
    "Masking replaces only the output text.",
    "capture",
    loss="media",
    source=f"ASR-013; profile (Notes); {CONTRADICTION}",
)
_PAYLOAD_HINT = "Copy the base64 `data` or the `fileUri` verbatim. Do not re-encode, truncate or redact it."


def check_media(alignment: Alignment, outcomes: Outcomes) -> None:
    content_pairs = alignment.get_pairs(Message, ToolResult)
    pairs = [pair for pair in content_pairs if pair.expected.media or (pair.actual and pair.actual.media)]
    # The writer records audio twice: in the response, and in an `info` message. Either copy keeps it.
    notices = [pair.actual for pair in pairs if isinstance(pair.core, Message) and pair.core.origin == "notice"]
    notice_payloads = {media.payload for notice in notices if notice for media in notice.media}
    for pair in pairs:
        _check_parts(alignment, outcomes, pair, notice_payloads)


def _check_parts(alignment: Alignment, outcomes: Outcomes, pair: Pair[Any], notice_payloads: set[str | None]) -> None:
    expected, actual = pair.expected, pair.actual or ContentEntity()
    spans = [(start, part) for start, _, part in expected.iter_spans() if not getattr(part, "is_wrapped", True)]
    actual_spans = [(offset, part) for offset, _, part in actual.iter_spans() if type(part) is MediaPart]
    indexes, unmatched = _match_by_payload([media for _, media in spans], actual.media)
    has_fixed_offsets = isinstance(expected, Message) and expected.text == actual.text
    previous_index = -1
    for number, ((offset, media), index) in enumerate(zip(spans, indexes, strict=True)):
        field = f"parts[{number}]"
        what, violation, advice = f"the {media.mime_type or 'linked'} media", None, None
        if index is not None:
            actual_offset, match = actual_spans[index]
            violation, advice = _find_difference(media, match)
            if not violation and ((has_fixed_offsets and actual_offset != offset) or index < previous_index):
                violation = "has moved among the other parts"
            previous_index = index
        # A part with the right MIME type and no payload states only that the media existed.
        elif unmatched and ((other := unmatched.popleft()).payload is not None or other.mime_type != media.mime_type):
            violation, advice = _find_difference(media, other)
        elif isinstance(expected, Message) and not expected.text and not pair.actual:
            outcomes.check_presence(MEDIA_KEPT, pair)
            continue
        elif not (isinstance(expected, ToolResult) and media.payload in notice_payloads):
            outcomes.add_absent(MEDIA_KEPT, pair, field, what, waivers=_list_waivers(alignment, pair))
            continue
        if violation:
            message = f"{what} of {alignment.format_label(pair.core)} {violation}."
            outcomes.add_wrong(MEDIA_KEPT, pair, field, message, advice=advice)
        else:
            outcomes.add_kept(MEDIA_KEPT, pair)
    for media in unmatched:
        if not any(other.is_wrapped and media.payload in (None, other.payload) for other in expected.media):
            mime_type = media.mime_type or "untyped"
            message = f"{alignment.format_label(expected)} has {mime_type} media that is not recorded there."
            outcomes.add_unexpected(MEDIA_KEPT, message, actual, expected, "parts")


def _match_by_payload(expected: list[MediaPart], actual: list[MediaPart]) -> tuple[list[int | None], deque[MediaPart]]:
    """Return the index in `actual` of each `expected` part, and the unmatched, unwrapped parts of `actual`."""
    indexes: list[int | None] = [None] * len(expected)
    remaining = dict(enumerate(actual))
    for get_key in (attrgetter("payload", "mime_type"), attrgetter("payload")):
        stacks = group_by(reversed(remaining), lambda index: get_key(actual[index]))  # noqa: B023
        for number, media in enumerate(expected):
            if indexes[number] is None and (stack := stacks.get(get_key(media))):
                indexes[number] = index = stack.pop()
                del remaining[index]
    return indexes, deque(media for media in remaining.values() if not media.is_wrapped)


def _find_difference(expected: MediaPart, actual: MediaPart) -> tuple[str | None, str | None]:
    """Return the description of the first difference, and a hint."""
    if actual.mime_type not in (expected.mime_type, None):
        return f"has the type {quote_value(actual.mime_type)}", None
    if actual.payload != expected.payload:
        return format_difference(expected.payload, actual.payload), _PAYLOAD_HINT
    is_inlined_as_file = actual.kind == "file" and expected.kind != "link"
    is_valid_kind = actual.kind == expected.kind or actual.is_wrapped or is_inlined_as_file
    return None if is_valid_kind else f"is a part of the kind {quote_value(actual.kind)}", None


def _list_waivers(alignment: Alignment, pair: Pair[Any]) -> tuple[Waiver, ...]:
    """A result's media is lost with its content. If a live line masks the result, an earlier value may contain it."""
    expected, actual = pair.expected, pair.actual or ContentEntity()
    if not isinstance(expected, ToolResult):
        return ()
    has_content = actual.text or not all(isinstance(part, TextPart) for part in actual.parts)
    waivers = [] if has_content else [frozenset({"tool_output"})]
    if expected.is_masked and expected is pair.core and _has_media_in_revision(alignment.expected, expected):
        waivers.append(frozenset(() if _has_media_in_revision(alignment.actual, actual) else {"revision_history"}))
    return tuple(waivers)


def _has_media_in_revision(index: SessionIndex, entity: Entity) -> bool:
    return any(isinstance(value, ContentEntity) and value.media for value in index.get_revisions(entity))
