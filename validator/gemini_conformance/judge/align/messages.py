"""Pair messages by native ID, or else by content."""

from collections import deque
from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from gemini_conformance.judge.align.builder import AlignmentBuilder
from gemini_conformance.judge.entity_values import get_thought_texts, strip_whitespace
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.pairs import Pair, create_placeholder, create_unscored_pair
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity, Message, NativeRecord, ToolCall, ToolResult
from gemini_conformance.model.history import DuplicateMessage, Insertion
from gemini_conformance.model.parts import TextPart
from gemini_conformance.redaction import redact_text
from gemini_conformance.util.times import parse_timestamp

_EMPTY_MESSAGE_ROLES: dict[type[Entity], tuple[str, ...]] = {
    ToolCall: ("assistant",),
    ToolResult: ("user", "tool"),
    NativeRecord: ("user", "assistant", "system"),
    Insertion: ("user", "tool"),
    DuplicateMessage: ("user", "assistant", "system"),
}
"""The roles of an empty message that may accompany an entity of each class."""


def pair_messages(builder: AlignmentBuilder) -> list[Pair[Message]]:
    """Return the pairs for the candidate's compaction revisions, and its copies of the context in later segments."""
    index, matcher = builder.expected, builder.create_matcher(Message)
    if has_native_ids := _has_native_ids(index, matcher.unmatched_actual):
        matcher.match_by(lambda core: core.native_id, lambda actual: actual.native_id if actual.has_content else None)
        matcher.fix_swapped_keys(lambda message: message.text)
    if matcher.unmatched_actual:
        native_ids = {message.native_id for message in matcher.cores}.union(index.originals)
        with matcher.exclude_actual(lambda actual: has_native_ids and actual.native_id in native_ids):
            matcher.match_by(lambda message: _get_time_key(message) and (_get_content_key(message), message.timestamp))
            matcher.match_by(_get_content_key)
            for revision_index in (-1, 0, 1, -2):
                matcher.match_by_revision(_get_content_key, revision_index)
            matcher.match_by(_get_time_key)
        matcher.match_by(lambda message: message.native_id if has_native_ids else None)

    unmatched_reasoning = "".join([*get_thought_texts(actual) for actual in matcher.unmatched_actual])
    for core in matcher.cores:
        actual, has_content = matcher.matches.get(core), core.has_content
        reasoning = "".join(get_thought_texts(actual)) if core in index.revisions else ""
        expected = builder.select_value(core, actual, reasoning or unmatched_reasoning)
        is_optional = core.is_harness or not has_content or (actual is None and core.requirement == "optional")
        builder.add_pair(Pair(core, actual, expected, is_optional, has_content))
    if not matcher.unmatched_actual:
        return []
    _pair_duplicates(builder, matcher.unmatched_actual)
    _pair_unknown_message_types(builder)
    return [*_pair_compaction_revisions(builder), *_pair_repeated_contexts(builder)]


def pair_empty_messages(builder: AlignmentBuilder) -> None:
    """An empty message is allowed, but its ID, time and position must be those of a recorded entity."""
    if not (empty_messages := [actual for actual in builder.get_unpaired(Message) if not actual.has_content]):
        return
    index = builder.expected
    neighbors: dict[tuple[str, object], Entity] = {}
    messages = sorted(index.get_all(Message), key=lambda message: message.has_content)  # Empty ones take precedence.
    for entity in reversed([*messages, *index.get_all(*_EMPTY_MESSAGE_ROLES)]):
        native_ids = entity.message_ids if isinstance(entity, Insertion) else ()
        keys = (parse_timestamp(entity.timestamp), entity.source, getattr(entity, "native_id", entity.key), *native_ids)
        for role in [entity.role] if isinstance(entity, Message) else _EMPTY_MESSAGE_ROLES[type(entity)]:
            neighbors |= {(role, key): entity for key in keys if key}
    for actual in empty_messages:
        keys = (
            actual.native_id,
            builder.get_linked_message_id(actual),
            actual.source,
            parse_timestamp(actual.timestamp),
        )
        neighbor = next(filter(None, (neighbors.get((actual.role, key)) for key in keys)), index.header)
        if isinstance(neighbor, Message):
            builder.add_unscored(neighbor, actual)
            continue
        # An insertion has the position of only its first message.
        is_later_message = isinstance(neighbor, Insertion) and actual.native_id in neighbor.message_ids[1:]
        is_same_line = actual.position.line == neighbor.position.line
        source = actual.source if is_later_message and is_same_line else neighbor.source
        placeholder = create_placeholder(Message, neighbor, native_id=actual.native_id, role=actual.role, source=source)
        index.placeholder_message_ids[placeholder] = index.get_message_id(neighbor)
        builder.add_unscored(placeholder, actual)


def _has_native_ids(index: SessionIndex, actual_messages: list[Message]) -> bool:
    """False if texts match but no message has its own ID, since an ID that looks native is then a coincidence."""
    if any(m.has_content and getattr(index.get_by_key(m.native_id), "text", "") == m.text for m in actual_messages):
        return True
    content_keys = set(map(_get_content_key, index.get_all(Message))) - {None}
    return content_keys.isdisjoint(map(_get_content_key, actual_messages))


def _get_content_key(message: Message) -> Hashable:
    text = "".join(redact_text(message.text).split())
    payload = None if text or not message.media else message.media[0].payload
    return (message.role == "assistant", text, payload) if message.has_content else None


def _get_time_key(message: Message) -> Hashable:
    has_time = message.text and message.timestamp
    return (message.role == "assistant", parse_timestamp(message.timestamp)) if has_time else None


def _pair_duplicates(builder: AlignmentBuilder, unmatched: list[Message]) -> None:
    """Pair actual messages with expected duplicates by ID, or else by text and time."""
    index = builder.expected
    duplicates = {duplicate.native_id: duplicate for duplicate in index.get_all(DuplicateMessage)}
    message_ids = {message.native_id for message in index.get_all(Message)}
    actual_ids = {getattr(entity, "native_id", entity.key) for entity in builder.actual.entities}
    by_content: dict[Hashable, deque[DuplicateMessage]] = {}
    for native_id, duplicate in duplicates.items():
        for time in {None, parse_timestamp(duplicate.timestamp)} if native_id not in actual_ids else ():
            by_content.setdefault((strip_whitespace(*index.originals[native_id]), time), deque()).append(duplicate)
    for actual in unmatched:
        core = duplicates.get(actual.native_id)
        if actual.text and actual.native_id not in message_ids:
            queue = by_content.get((strip_whitespace(actual), parse_timestamp(actual.timestamp)))
            while queue and (core is None or core in builder.pairs):
                core = queue.popleft()
        if core is not None and core not in builder.pairs:
            builder.add_pair(create_unscored_pair(_expand_duplicate(index, core, actual), actual, core))


def _expand_duplicate(index: SessionIndex, duplicate: DuplicateMessage, actual: Message) -> Message:
    """Return `duplicate` as a message with the content of its originals."""
    originals: list[Any] = list(filter(None, index.originals[duplicate.native_id]))
    if len(originals) == 1:
        values: tuple[Any, ...] = (*index.get_values(originals[0]), *index.get_revisions(duplicate))
        originals = [next((value for value in values if value.text.strip() == actual.text.strip()), originals[0])]
    first: Message = originals[0] if originals else Message(role="user")
    is_audio = first.origin == "notice" and not first.text  # The model received it in the user role.
    inherited = ("author", "origin", "native_type", "display_parts", "model", "is_truncated")
    overridable = ("native", "other_values", "whitespace_varies", "invalid_timestamp", "supersedes_key", "assembly")
    fields = {name: getattr(first, name) for name in inherited}
    fields |= {name: getattr(duplicate, name) or getattr(first, name) for name in overridable}
    role, parts = "user" if is_audio else first.role, [*original.parts for original in originals]
    message = create_placeholder(Message, duplicate, native_id=duplicate.native_id, role=role, parts=parts, **fields)
    index.placeholder_message_ids[message] = first.native_id or None
    return message


def _pair_unknown_message_types(builder: AlignmentBuilder) -> None:
    """A native message of an unknown type may be written as a notice, with text that it contains."""
    records = [record for record in builder.expected.get_all(NativeRecord) if isinstance(record.native, dict)]
    records_by_id = {str(record.native.get("id")): record for record in records}
    for actual in builder.get_unpaired(Message) if records else ():
        if not (record := records_by_id.pop(actual.native_id, None)):
            continue
        native = record.native
        texts = [leaf for leaf in iter_leaves(native.get("content")) if isinstance(leaf, str)]
        if actual.text in "".join(texts) or (texts and all(text in actual.text for text in texts)):
            notice = create_placeholder(Message, record, role="system", author="harness", origin="notice")
            notice = replace(notice, native_id=actual.native_id, parts=[TextPart(text=actual.text)], native=native)
            notice = replace(notice, timestamp=native.get("timestamp"), native_type=native.get("type"))
            builder.expected.placeholder_message_ids[notice] = None
            builder.add_unscored(notice, actual)


def _pair_compaction_revisions(builder: AlignmentBuilder) -> list[Pair[Message]]:
    """A subagent's compression reuses the IDs of other messages, so each such revision may be a message instead."""
    index, revisions_by_text = builder.expected, dict[str, deque[Message]]()
    for core in index.get_all(Message):
        for value in index.get_revisions(core):
            if isinstance(value, Message) and value.origin == "compaction" != core.origin:
                holder = builder.pairs[core].actual
                if not holder or all(other.text != value.text for other in builder.actual.get_values(holder)):
                    revisions_by_text.setdefault(value.text, deque()).append(value)
    pairs = []
    for actual in builder.get_unpaired(Message) if revisions_by_text else ():
        if queue := revisions_by_text.get(actual.text):
            pairs.append(create_unscored_pair(replace(queue.popleft(), supersedes_key=None), actual))
    builder.unscored_pairs.extend(pairs)
    return pairs


def _pair_repeated_contexts(builder: AlignmentBuilder) -> list[Pair[Message]]:
    """Each segment starts with the context message, which may be written once for each segment."""
    index = builder.expected
    repeats_by_text: dict[str, deque[tuple[Insertion, Message]]] = {}
    for insertion in index.get_all(Insertion):
        for core in map(index.get_by_key, insertion.message_ids):
            if isinstance(core, Message) and core.is_harness and core.position.segment != insertion.position.segment:
                for text, value in {value.text: value for value in index.get_values(core)}.items():
                    repeats_by_text.setdefault(text, deque()).append((insertion, value))
    pairs, used_insertions = [], set()
    orders = ((p.core.order, p.actual.order) for p in builder.pairs.values() if p.actual and not p.is_optional)
    expected_turn_order, actual_turn_order = next(orders, (0, 0))
    for actual in builder.get_unpaired(Message) if repeats_by_text else ():
        queue = None if isinstance(index.get_by_key(actual.native_id), Message) else repeats_by_text.get(actual.text)
        while queue and queue[0][0] in used_insertions:
            queue.popleft()
        if queue and (not actual.source or actual.source.is_in_segment(queue[0][0].position.segment)):
            if actual.order < actual_turn_order and expected_turn_order < queue[0][0].order:
                continue  # It precedes the first turn of an earlier segment, so it duplicates that segment's context.
            insertion, value = queue.popleft()
            used_insertions.add(insertion)
            expected = replace(value, order=insertion.order, source=insertion.source, timestamp=insertion.timestamp)
            pairs.append(create_unscored_pair(expected, actual))
    builder.unscored_pairs.extend(pairs)
    return pairs
