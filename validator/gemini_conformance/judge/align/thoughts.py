"""Find each reply's thoughts in its own message, or in messages that contain only reasoning.

A message's reasoning is normalized to one text, so a thought may follow its subject, share a part, or span several.
"""

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import accumulate, chain, dropwhile, islice

from msgspec import Struct

from gemini_conformance.judge.align.builder import AlignmentBuilder
from gemini_conformance.judge.align.pairing import ThoughtMatch
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.judge.value_match import ANY_MARKER, MatchLevel, compare_values
from gemini_conformance.model.entities import Message, ToolCall
from gemini_conformance.model.history import DuplicateMessage
from gemini_conformance.model.parts import Thought

_MAX_MATCH_ATTEMPTS = 64  # For one offset, after a first match or an error. This keeps the time linear.
_MARKUP = "*#:-\u2013\u2014 \n"
_MARKUP_RUN = re.compile(f"[{re.escape(_MARKUP)}]*")
_EMPTY_PART = "\ufdd0"  # A noncharacter, which represents a part with no text.


class _Span(Struct):
    end: int
    description: str
    has_subject: bool = False


class _ReasoningText:
    """The concatenated reasoning of an actual message, with the offset up to which it is consumed."""

    def __init__(self, message: Message) -> None:
        self.message, self._parts = message, message.thoughts
        texts = [part.description or _EMPTY_PART for part in self._parts]
        self._text, self._offset = "".join(texts), 0
        self._part_starts = list(accumulate(map(len, texts), initial=0))
        self._parts_by_start = dict(zip(self._part_starts, self._parts, strict=False))

    def has_more(self) -> bool:
        """Skip the markup that ends a partly consumed part, and return whether any text remains."""
        part_end = self._get_part_end(self._offset)
        if self._offset not in self._parts_by_start and _MARKUP_RUN.fullmatch(self._text, self._offset, part_end):
            self._offset = part_end
        return self._offset < len(self._text)

    def consume_thought(self, thoughts: Iterable[ThoughtMatch]) -> ThoughtMatch | None:
        """Consume the first of `thoughts` that matches here exactly, or else the first that matches as a prefix."""
        prefix_match = None
        for thought in islice(dropwhile(lambda t: not self._select_span(t), thoughts), _MAX_MATCH_ATTEMPTS):
            if span := self._select_span(thought):
                if self._is_exact(thought, span.end):
                    return self._consume_span(thought, span)
                prefix_match = prefix_match or (thought, span)
        return self._consume_span(*prefix_match) if prefix_match else None

    def consume_as_wrong_text(self, thought: ThoughtMatch) -> None:
        """Consume the rest of the current part as an incorrect text of `thought`."""
        end, expected = self._get_part_end(self._offset), thought.expected
        text = self._text[self._offset : end].removesuffix(_EMPTY_PART)
        prefix, subject, rest = text.partition(str(expected.subject)) if expected.subject else ("", "", "")
        description = text if prefix.strip(_MARKUP) else rest.lstrip(_MARKUP) or text
        self._consume_span(thought, _Span(end, description, bool(subject)))

    def skip_part(self) -> str:
        """Consume the rest of the current part, and return its content."""
        start, part = self._offset, self._parts_by_start.get(self._offset)
        self._offset = self._get_part_end(start)
        text = self._text[start : self._offset].strip(_MARKUP + _EMPTY_PART)
        return text or str((part and (part.subject or part.timestamp)) or "")

    def _get_part_end(self, offset: int) -> int:
        return self._part_starts[min(bisect_right(self._part_starts, offset), len(self._parts))]

    def _get_parts_starting_in(self, start: int, end: int) -> list[Thought]:
        return self._parts[bisect_left(self._part_starts, start) : bisect_left(self._part_starts, end)]

    def _consume_span(self, thought: ThoughtMatch, span: _Span) -> ThoughtMatch:
        thought.holder, thought.text, thought.has_subject = self.message, span.description, span.has_subject
        thought.actual_parts = self._get_parts_starting_in(self._offset, span.end)
        thought.position, self._offset = (self.message.order, self._offset), span.end
        return thought

    def _is_exact(self, thought: ThoughtMatch, end: int) -> bool:
        """Whether the part's metadata is that of `thought`, and the text after `end` starts something else."""
        part, expected = self._parts_by_start.get(self._offset), thought.expected
        if part and (part.subject not in (None, expected.subject) or part.timestamp not in (None, expected.timestamp)):
            return False
        rest = self._text[end : min(self._get_part_end(end - 1), end + 200)]
        return not rest.strip(_MARKUP) or rest[0] == "\n" or self._has_successor_at(thought, end)

    def _has_successor_at(self, thought: ThoughtMatch, offset: int) -> bool:
        return thought.successor is not None and any(self._iter_spans(thought.successor, offset))

    def _select_span(self, thought: ThoughtMatch) -> _Span | None:
        """Of two matches, as when the subject equals the description, prefer the one that the next thought follows."""
        spans = list(self._iter_spans(thought.expected, self._offset))
        if len(spans) < 2:
            return spans[0] if spans else None
        part = self._parts[bisect_right(self._part_starts, self._offset) - 1]
        later_parts = self._get_parts_starting_in(self._offset + 1, spans[0].end)
        if part.subject is not None or not all(later.is_continuation for later in later_parts):
            spans.reverse()
        return next((span for span in spans if self._has_successor_at(thought, span.end)), spans[0])

    def _iter_spans(self, thought: Thought, offset: int) -> Iterator[_Span]:
        """Yield the matches of `thought` at `offset`: with its subject in front, then without."""
        if thought.subject and (subject := self._match_text(str(thought.subject), offset)):
            if not thought.description:
                yield _Span(subject.end, "", has_subject=True)
            elif span := self._match_text(thought.description, subject.end):
                yield _Span(span.end, span.description, has_subject=True)
        if thought.description:
            yield from filter(None, [self._match_text(thought.description, offset)])
        elif (part := self._parts_by_start.get(offset)) and not part.description:
            has_metadata = (part.subject, part.timestamp, part.native) != (None, None, None)
            yield from [_Span(offset + 1, "")] if has_metadata or not thought.subject else []

    def _match_text(self, text: str, offset: int) -> _Span | None:
        """Match `text` after any markup at `offset`, exactly or with redacted spans."""
        markup = _MARKUP_RUN.match(self._text, offset, offset + 200)
        content_start = markup.end() if markup else offset
        for start in range(offset, content_start + 1):
            if self._text.startswith(text[0], start) and (end := self._match_paragraphs(text, start)):
                return _Span(end, text)
        part_end, end = self._get_part_end(content_start), content_start - 1
        for _ in range(text.count("\n") + 1):  # A redacted text has the same number of lines.
            newline = self._text.find("\n", end + 1, part_end)
            end = part_end if newline < 0 else newline
        marker_start = self._text.find("***", offset, content_start)  # This marker looks like markup.
        for start in (content_start, marker_start) if marker_start >= 0 else (content_start,):
            actual = self._text[start:end]
            has_marker = "[REDACTED:" in text or ANY_MARKER.search(actual)
            if has_marker and compare_values(text, actual) is not MatchLevel.DIFFERENT:
                return _Span(end, actual)
        return None

    def _match_paragraphs(self, text: str, offset: int) -> int | None:
        """Return the end of `text` at `offset`. A part boundary may replace a blank line."""
        for index, paragraph in enumerate(text.split("\n\n")):
            if index and self._text.startswith(f"\n\n{paragraph}", offset):
                offset += 2
            elif (index and offset not in self._parts_by_start) or not self._text.startswith(paragraph, offset):
                return None
            offset += len(paragraph)
        return offset


class ThoughtMatcher:
    def __init__(self, builder: AlignmentBuilder) -> None:
        self._builder, self._has_failed = builder, False
        self.unexpected_reasoning: list[tuple[Message, str]] = []
        self._unmatched_texts: list[tuple[_ReasoningText, list[ThoughtMatch]]] = []
        self._thoughts_by_reply: dict[Pair[Message], list[ThoughtMatch]] = {}
        self._interrupted_thoughts = list(_iter_interrupted_thoughts(builder))

        thoughts = [*self._match_in_reply(pair) for pair in builder.get_core_pairs(Message)]
        copies: Iterator[Pair] = chain(builder.get_core_pairs(DuplicateMessage), builder.unscored_pairs)
        copied = [*self._match_in_reply(p) for p in copies if isinstance(p.actual, Message) and p.actual.thoughts]
        if messages := [m for m in builder.get_unpaired(Message) if m.thoughts]:
            self._match_in_separate_messages([t for t in thoughts if t.reply in self._thoughts_by_reply], messages)
        self._classify_unmatched_texts([thought for thought in thoughts if not thought.holder])
        self.matches = thoughts + [thought for thought in copied if thought.holder]

    def _match_in_reply(self, reply: Pair[Message]) -> list[ThoughtMatch]:
        parts, actual = reply.expected.thoughts, reply.actual
        if actual and actual.parts == reply.expected.parts:
            return [ThoughtMatch(reply, part, actual, part.description or "", actual_parts=(part,)) for part in parts]
        successors = [*parts[1:], None]
        thoughts = [ThoughtMatch(reply, part, index=i, successor=successors[i]) for i, part in enumerate(parts)]
        self._thoughts_by_reply[reply] = thoughts
        if actual and actual.thoughts:
            self._consume_text(_ReasoningText(actual), thoughts, 0)
        return thoughts

    def _consume_text(self, text: _ReasoningText, thoughts: list[ThoughtMatch], start: int) -> None:
        """Match the rest of `text` with the `thoughts` of one reply, trying the index `start` first."""
        while text.has_more():
            if thought := text.consume_thought(self._iter_unmatched(thoughts, start)):
                self._has_failed |= thought.index < start
                start = thought.index + 1
            elif not text.consume_thought(self._iter_unmatched(self._interrupted_thoughts)):
                unmatched_text = copy(text)
                if text.skip_part():
                    self._unmatched_texts.append((unmatched_text, thoughts))
                    self._has_failed = True

    def _iter_unmatched(
        self, thoughts: list[ThoughtMatch], start: int = 0, bounds: tuple[int, int] | None = None
    ) -> Iterator[ThoughtMatch]:
        """Yield the unmatched thoughts within the index `bounds`, from `start` and wrapping around."""
        low, high = bounds or (0, len(thoughts))
        start, limit = min(max(start, low), high), _MAX_MATCH_ATTEMPTS if self._has_failed else None
        indexes = islice(chain(range(start, high), range(low, start)), limit)
        return (thoughts[index] for index in indexes if not thoughts[index].holder)

    def _match_in_separate_messages(self, thoughts: list[ThoughtMatch], messages: list[Message]) -> None:
        """Each of `messages` is linked to its reply, adjacent to it, or outside the turns."""
        builder = self._builder
        reply_orders = [thought.reply.core.order for thought in thoughts]
        orders_by_id = {thought.reply.core.native_id: thought.reply.core.order for thought in thoughts}
        turns = sorted(_iter_turn_orders(builder))
        start, previous_index = 0, -1
        for actual in messages:
            turn_index = bisect_left(turns, (actual.order, 0))
            linked_ids = actual.native_id, actual.claims.get("message_id"), builder.get_linked_message_id(actual)
            if order := next((orders_by_id[key] for key in linked_ids if key in orders_by_id), None):
                first = last = order
            elif 0 < turn_index < len(turns):
                first, last = sorted((turns[turn_index - 1][1], turns[turn_index][1]))
            else:
                first, last = 0, sys.maxsize
            bounds = bisect_left(reply_orders, first), bisect_right(reply_orders, last)
            text = _ReasoningText(actual)
            if thought := text.consume_thought(self._iter_unmatched(thoughts, start, bounds)):
                index = bisect_left(reply_orders, thought.reply.core.order) + thought.index
                is_outside_turns = last == sys.maxsize  # Then only the order identifies the reply.
                if is_outside_turns and index < previous_index:
                    thought.is_misplaced = self._has_failed = True
                start, previous_index = index + 1, index if is_outside_turns else -1
                self._consume_text(text, self._thoughts_by_reply[thought.reply], thought.index + 1)
                if not actual.has_content:  # Otherwise it is still an unexpected message.
                    builder.add_unscored(thought.reply.expected, actual, thought.reply.core)
            elif not actual.has_content:
                nearest = next(self._iter_unmatched(thoughts, start, bounds), None)
                self._consume_text(text, self._thoughts_by_reply[nearest.reply] if nearest else [], 0)

    def _classify_unmatched_texts(self, absent_thoughts: list[ThoughtMatch]) -> None:
        """Each is a thought of another reply, a wrong text for one of its own reply, or unexpected."""
        for index, (text, reply_thoughts) in enumerate(self._unmatched_texts):
            nearby = absent_thoughts[max(index - _MAX_MATCH_ATTEMPTS, 0) : index + _MAX_MATCH_ATTEMPTS]
            if thought := text.consume_thought(filter(_lacks_description, nearby)):
                thought.is_misplaced = True
            elif thought := next(filter(_lacks_description, reply_thoughts[:_MAX_MATCH_ATTEMPTS]), None):
                text.consume_as_wrong_text(thought)
            else:
                self.unexpected_reasoning.append((text.message, text.skip_part()))


def _lacks_description(thought: ThoughtMatch) -> bool:
    return bool(thought.expected.description) and not thought.holder


def _iter_turn_orders(builder: AlignmentBuilder) -> Iterator[tuple[int, int]]:
    """Yield the actual order of each prompt, reply and call, with the expected order of its message."""
    for pair in builder.get_core_pairs(Message, ToolCall):
        core, index = pair.core, builder.expected
        if pair.actual and (not isinstance(core, Message) or (pair.is_scored and not core.is_harness)):
            yield pair.actual.order, (index.get_by_key(index.get_message_id(core)) or core).order


def _iter_interrupted_thoughts(builder: AlignmentBuilder) -> Iterator[ThoughtMatch]:
    """An interrupted reply's thoughts can be recorded on a duplicate message, and may be written anywhere."""
    for duplicate in builder.expected.get_all(DuplicateMessage):
        reply: Pair = create_unscored_pair(duplicate, None)
        for fields in duplicate.native.get("thoughts", ()) if isinstance(duplicate.native, dict) else ():
            values = {name: fields.get(name) for name in ("description", "subject", "timestamp")}
            yield ThoughtMatch(reply, Thought(**values))
