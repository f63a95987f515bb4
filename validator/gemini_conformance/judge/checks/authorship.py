"""The role, author and origin of messages and their parts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.model.entities import Message, ToolResult
from gemini_conformance.model.parts import Part, TextPart

ROLE = Rule(
    "messages/role",
    "A `user` message has the role `user`, and a `gemini` message the role `assistant`.",
    "Map the native `type`. Give `info`, `warning` and `error` the role `system` or `author: harness`, "
    "or leave them out.",
    "source",
    source=CONTRADICTION,
)
AUTHORSHIP = Rule(
    "messages/authorship",
    "What the harness or an agent wrote is not attributed to a person or the model, or vice versa, "
    "by a message or by a part. A summary that is kept has `origin: compaction` (ASR-022).",
    "Give context, summaries, notices and canned replies `author: harness` and their `origin`, "
    "on the part where only a part is the harness's.",
    "capture",
    optional=True,
    source=f"ASR-022, ASR-056; {CONTRADICTION}",
)
HARNESS_MARKED = Rule(
    "messages/harness-marked",
    "Text that the CLI wrote in the user's role has an `author` or an `origin`. Otherwise it reads as a prompt.",
    "Write `author: harness` on the message, or on the parts that the CLI added to a prompt. Or leave the message out.",
    "capture",
    severity="warning",
)

_HARNESS_ORIGINS = {
    "injected": ("injected", "instructions", "memory"),
    "notice": ("notice",),
    "compaction": ("compaction", "injected"),
}
_get_role_and_content = attrgetter("role", "author", "origin", "parts")
_SUMMARY_HINT = "Write `origin: compaction` on it, or omit the summary."


class _AllowedValues(NamedTuple):
    authors: tuple[str, ...]
    origins: tuple[str, ...]

    def find_violation(self, author: str | None, origin: str | None) -> str | None:
        """Describe the first of `author` and `origin` that is set and not allowed."""
        if author not in (None, *self.authors):
            return f"the author {quote_value(author)}"
        return None if origin in (None, *self.origins) else f"the origin {quote_value(origin)}"


def check_message_authorship(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_pairs(Message):
        expected, actual = pair.expected, pair.actual or Message()
        is_changed = _get_role_and_content(expected) != _get_role_and_content(actual)
        if pair.actual and is_changed and _report_violation(alignment, outcomes, pair, actual):
            continue
        if is_changed and (text := _find_unmarked_text(expected, actual)):
            message = f"{alignment.format_label(pair.core)} has the CLI's text {quote_value(text, 40)} as the user's."
            outcomes.add_violation(HARNESS_MARKED, message, expected, actual, "author", kind="absent")
        for field, is_recorded in (("author", expected.author in ("harness", "agent")), ("origin", expected.origin)):
            if is_recorded:
                outcomes.add_optional(_get_effective_value(actual, field), AUTHORSHIP, pair, field, f"the {field}")
        if any(part.author for part in expected.parts):
            is_kept = any(part.author for part in actual.parts)
            outcomes.add_optional(is_kept, AUTHORSHIP, pair, "parts", "the author of some parts")


def check_result_authorship(alignment: Alignment, outcomes: Outcomes) -> None:
    """The author of a result is the tool, unless the harness generated it or a subagent reported it."""
    for pair in alignment.get_pairs(ToolResult):
        if not pair.actual or pair.actual.parts == pair.expected.parts:
            continue
        if generated_part := next((part for part in pair.expected.parts if part.author), None):
            allowed = _get_allowed_values(Message(parts=pair.expected.parts), generated_part)
        elif (call := alignment.expected.get_call(pair.core)) and call.subagent_session_id:
            allowed = _AllowedValues(("tool", "agent"), ("subagent_report",))
        else:
            allowed = _AllowedValues(("tool",), ())
        violations = (allowed.find_violation(part.author, part.origin) for part in pair.actual.parts)
        if violation := next(filter(None, violations), None):
            message = f"A part of {alignment.format_label(pair.core)} has {violation}."
            outcomes.add_violation(AUTHORSHIP, message, pair.expected, pair.actual, "parts")


def _report_violation(alignment: Alignment, outcomes: Outcomes, pair: Pair[Message], actual: Message) -> bool:
    """Report the first wrong role, author or origin of `actual`, and return whether there was one."""
    expected, label = pair.expected, alignment.format_label(pair.core)
    if violation := _find_role_violation(expected, actual):
        outcomes.add_violation(ROLE, f"{label} {violation}.", expected, actual, "role")
        return True
    is_recorded_message = alignment.expected.get_message_id(pair.core) == pair.core.native_id
    if not (actual.has_content or actual.thoughts or is_recorded_message):
        if claims_compaction := isinstance(pair.core, Message) and actual.origin == "compaction":
            message = f"An empty message {quote_value(actual.native_id, 44)} claims a compaction."
            outcomes.add_unexpected(AUTHORSHIP, message, actual, field="origin")
        return claims_compaction

    allowed = _get_allowed_values(expected, is_subagent=alignment.expected.is_subagent)
    is_overridden = actual.parts and all(part.author for part in actual.parts)
    author = None if is_overridden and (actual.role, actual.author) != ("assistant", "human") else actual.author
    origin = None if actual.parts and all(part.origin for part in actual.parts) else actual.origin
    fact = pair if expected.author in ("harness", "agent") else create_unscored_pair(expected, actual, pair.core)
    if violation := allowed.find_violation(author, origin):
        field = "author" if allowed.find_violation(author, None) else "origin"
        outcomes.add_wrong(AUTHORSHIP, fact, field, f"{label} has {violation}.")
    elif violation := next(filter(None, _iter_part_violations(expected, actual, allowed)), None):
        outcomes.add_wrong(AUTHORSHIP, fact, "parts", f"A part of {label} has {violation}.")
    elif is_summary(expected) and actual.has_content and _get_effective_value(actual, "origin") != "compaction":
        message = f"{label} is a compaction summary, but does not have `origin: compaction`, and so reads as a prompt."
        outcomes.add_wrong(AUTHORSHIP, pair, "origin", message, kind="absent", advice=_SUMMARY_HINT)
    else:
        return False
    return True


def _find_unmarked_text(expected: Message, actual: Message) -> str | None:
    """Return the first text of the harness in `expected`, if `actual` is a user message that marks nothing."""
    is_marked = actual.author or actual.origin or any(part.author or part.origin for part in actual.parts)
    if actual.role != "user" or not actual.text or is_marked:
        return None
    parts = (part for part in expected.parts if (part.author or expected.author) == "harness")
    return next((part.text for part in parts if isinstance(part, TextPart) and part.text.strip()), None)


def _find_role_violation(expected: Message, actual: Message) -> str | None:
    """A harness message may switch to or from `system`, if it cannot be mistaken for a prompt or a reply."""
    if actual.role == expected.role:
        return None
    alternative_roles = ("user", "assistant") if expected.role == "system" else ("system",)
    may_be_instructions = actual.role == "developer" and (expected.role, expected.origin) == ("user", "injected")
    if not expected.is_harness or not (actual.role in alternative_roles or may_be_instructions):
        return f"has the role {quote_value(actual.role)}"
    author, origin = _get_effective_value(actual, "author"), _get_effective_value(actual, "origin")
    if actual.has_content and actual.role == "assistant" and author != "harness":
        return "is written as a reply"
    return "is written as a prompt" if actual.has_content and actual.role == "user" and not (author or origin) else None


def _get_allowed_values(message: Message, part: Part | None = None, *, is_subagent: bool = False) -> _AllowedValues:
    """Return what a candidate may state for `part` of the expected `message`, or for all of it if `part` is None."""
    author, origin = (part and part.author) or message.author, (part and part.origin) or message.origin
    text = part.text if isinstance(part, TextPart) else message.text
    if author == "harness":
        origins = ("compaction",) if is_summary(message) else _HARNESS_ORIGINS.get(origin or "", (origin or "",))
        if text.startswith("[Function Response: "):  # A legacy writer flattened the response.
            return _AllowedValues(("harness", "tool"), origins)
        may_be_hook = "<hook_context>" in text or (origin == "injected" and _may_be_hook_reason(message, text))
        return _AllowedValues(("harness", "hook") if may_be_hook else ("harness",), origins)
    if message.role == "assistant":
        return _AllowedValues(("model",), ())
    authors = ("agent",) if author == "agent" else ("human", "agent") if is_subagent else ("human",)
    if origin == "command":
        return _AllowedValues((*authors, "harness", "tool"), ("command", "prompt", "injected"))
    if origin == "queued" or _is_ambiguous(message, text):
        return _AllowedValues((*authors, "harness"), ("prompt", "injected", "queued"))
    return _AllowedValues(authors, ("prompt",))


def _iter_part_violations(expected: Message, actual: Message, default: _AllowedValues) -> Iterator[str | None]:
    """Check each part of `actual` that has an author or origin against all the expected content that it overlaps."""
    spans = [(start, end, part) for start, end, part in expected.iter_spans() if part.author or part.origin]
    text = expected.text
    has_same_offsets = len(text) == len(actual.text)
    for start, end, part in actual.iter_spans():
        if not (part.author or part.origin) or (isinstance(part, TextPart) and not part.text.strip()):
            continue
        if not (isinstance(part, TextPart) and has_same_offsets):
            options = [_get_allowed_values(expected, other) for _, _, other in spans if type(other) is type(part)]
            if all(allowed.find_violation(part.author, part.origin) for allowed in options):
                yield default.find_violation(part.author, part.origin)
            continue
        offset, first_index = start, bisect_right(spans, start, key=lambda span: span[1])
        for span_start, span_end, other in spans[first_index : bisect_left(spans, end, key=lambda span: span[0])]:
            if text[offset:span_start].strip():
                yield default.find_violation(part.author, part.origin)
            if span_end > span_start:
                yield _get_allowed_values(expected, other).find_violation(part.author, part.origin)
            offset = max(offset, span_end)
        if remainder := text[offset:end].strip():
            is_ambiguous = _is_ambiguous(expected, remainder)
            allowed = _get_allowed_values(expected, TextPart(text=remainder)) if is_ambiguous else default
            yield allowed.find_violation(part.author, part.origin)


def _may_be_hook_reason(message: Message, text: str) -> bool:
    """An AfterAgent hook's reason is a whole message of the harness that is not one of its fixed texts."""
    return message.role == "user" and message.is_harness and not (message.is_context or _is_ambiguous(message, text))


def _is_ambiguous(message: Message, text: str) -> bool:
    return text.strip() in map(str.strip, message.ambiguous_texts)


def is_summary(message: Message) -> bool:
    return message.origin == "compaction" and message.role == "user"


def _get_effective_value(message: Message, field: str) -> Any:
    """Return the `author` or `origin` that all parts of `message` share, or else that of the message."""
    values = {getattr(part, field) or getattr(message, field) for part in message.parts}
    return values.pop() if len(values) == 1 else getattr(message, field)
