"""Fold one occurrence of a message, in this order: its responses, its content, its token usage, its calls."""

from msgspec.structs import replace

from gemini_conformance.native import markers
from gemini_conformance.native.events import ContentItem, Member, MessageEvent, NativeThought, UnknownRecord
from gemini_conformance.native.parts import join_text
from gemini_conformance.reference import thoughts
from gemini_conformance.reference.duplicates import DuplicateMatcher
from gemini_conformance.reference.lazy_index import LazyIndex
from gemini_conformance.reference.message_state import MessageState, ResultsByCallId, UsageState, compute_content_keys
from gemini_conformance.reference.state import Timeline
from gemini_conformance.reference.tool_calls import ToolCallTracker
from gemini_conformance.reference.values import MessageValue, UsageValue
from gemini_conformance.util.jsonio import to_canonical_json

type _Originals = list[MessageState] | None


class Conversation:
    """The messages of one session, with their calls and results."""

    def __init__(self, timeline: Timeline) -> None:
        self.messages: dict[str, MessageState] = {}
        self.tool_calls = ToolCallTracker(timeline)
        self._timeline = timeline
        self._content_index: LazyIndex[MessageState] = LazyIndex(compute_content_keys)
        self._thought_index: LazyIndex[MessageState] = LazyIndex(_compute_thought_keys)
        self._latest_prompt: MessageValue | None = None
        self._unknown_message_keys: set[str] = set()

    def observe_message(
        self, event: Member, is_appended: bool, previous_id: str | None, matcher: DuplicateMatcher | None
    ) -> None:
        """Fold `event`, which follows `previous_id` in the history.

        `is_appended` is false inside a snapshot or a patch. `matcher` is that of the rewrite that can have added it.
        """
        if not isinstance(event, MessageEvent):
            if (key := to_canonical_json(event.record)) not in self._unknown_message_keys:
                self._unknown_message_keys.add(key)
                self._timeline.append(UnknownRecord(event.record, event.position))
            return
        message = self.messages.get(event.id)
        if matcher and (message or event.id not in matcher.added_keys):
            matcher = None
        originals = matcher.claim_originals(event) if matcher else None
        is_live, is_first_occurrence = is_appended and not originals, message is None
        results = message.results_by_call_id if message else _collect_results(originals) if originals else None
        content, has_copied_content = event.parts.content, False
        if event.parts.responses:
            results = results or self._find_resumed_results(event)
            has_live_responses = is_live and not _has_rewritten_responses(event, matcher)
            content = content + self.tool_calls.results.fold_responses(results, event, has_live_responses)
            if not (has_live_responses or originals):  # A rewrite copies a hint into `result`, which a resume replays.
                is_resumed = event.id.endswith(markers.RESPONSE_SUFFIX)
                has_copied_content = is_resumed or markers.is_steering(join_text(event.parts.content))

        if message:
            message.store_timestamps(event.timestamp)
            has_usage = event.tokens is not None or message.usage is not None
            has_live_content = is_live and not message.originals
            message.observe_value(_create_value(event, content, has_live_content, has_usage), self._timeline)
        else:
            message = self._add_message(event, content, originals, is_live, has_copied_content)
            if not originals and (matcher or (event.tokens is None and event.type != "user")):
                _mark_summary(message, self.messages.get(previous_id or ""), matcher is not None)
        message.results_by_call_id = results
        self._content_index.add_item(message)
        if event.thoughts:
            self._thought_index.add_item(message)
        if event.parts.thoughts:
            self._fold_thought_parts(message, event.parts.thoughts, is_live or is_first_occurrence)
        if event.unknown:
            message.merge_unknown_fields(event.unknown, is_live)
        if event.tokens is not None or (event.model and message.usage):
            self._fold_usage(message, event, is_live)
        if event.entries:
            self.tool_calls.fold_entries(message, event, is_live, is_first_occurrence)
        if event.parts.calls:
            self.tool_calls.fold_call_parts(message, event, is_live)

    def observe_update(self, update: MessageEvent) -> bool:
        """Fold a patch's `update`. Return False if it names an unknown message or call."""
        if (message := self.messages.get(update.id)) is None:
            return False
        self.observe_message(replace(update, entries=None), False, None, None)
        return self.tool_calls.fold_patched_entries(message, update)

    def find_opening_summary(self) -> MessageState | None:
        """Return a summary that precedes all prompts and replies, so that the summarized history is not recorded."""
        for message in self.messages.values():
            if message.is_summary or not message.get_harness_origin():
                return message if message.is_summary else None
        return None

    def _add_message(
        self, event: MessageEvent, content: list[ContentItem], originals: _Originals, is_live: bool, is_copied: bool
    ) -> MessageState:
        """Add the message of `event`. If `is_copied`, a rewrite copied `content` in, so it becomes a revision."""
        original = originals[0] if originals and len(originals) == 1 else None
        if original and content == original.value.content:
            content = original.value.content  # Share the payload to save memory.
        value = _create_value(event, [] if is_copied else content, is_live, event.tokens is not None)
        message = self.messages[event.id] = MessageState(value, self._timeline, event.id, self._content_index)
        if is_live and content and event.type == "user":
            message.previous_prompt, self._latest_prompt = self._latest_prompt, value
        if is_copied:
            message.observe_value(_create_value(event, content, False, False), self._timeline)
        if originals:
            message.originals, message.calls = originals, [call for source in originals for call in source.calls]
        if original and not original.has_only_responses():
            original.observe_value(MessageValue(event.position, event.timestamp, False, None, content), self._timeline)
        return message

    def _find_resumed_results(self, event: MessageEvent) -> ResultsByCallId:
        """Resolve shared call IDs in `event`. A resume derives a response message's ID from the ID of the reply."""
        results: ResultsByCallId = {}
        reply_id = event.id.removesuffix(markers.RESPONSE_SUFFIX)
        if reply_id != event.id and (reply := self.messages.get(reply_id)):
            ids = {response.id for response in event.parts.responses if self.tool_calls.index.is_shared(response.id)}
            for call in reply.calls:
                if call.id in ids and call.result and call.has_response():
                    results.setdefault(call.id, []).append(call.result)
        return results

    def _fold_thought_parts(self, message: MessageState, parts: list[NativeThought], is_new_content: bool) -> None:
        """Keep the `parts` that repeat no thought. Unless `is_new_content`, they can be from a merged message."""
        owner = message.get_original()
        listed = owner.get_listed_thoughts()
        listed_keys = {thoughts.compute_thought_key(thought) for thought in listed}
        for part in parts:
            text = part.description or ""
            key = thoughts.compute_thought_part_key(text)
            if text in (owner.thought_parts or ()) or key in listed_keys:
                owner.add_other_value("thoughts", part.unknown)
            elif thoughts.is_thought_listed(text, listed):
                owner.add_other_value("thoughts", part.unknown)
                owner.add_other_value("thoughts", text if thoughts.has_unlisted_text(text, listed) else None)
            elif (is_new_content and owner is message) or part.unknown or not self._thought_index.find_items(key):
                owner.thought_parts = owner.thought_parts or {}
                owner.thought_parts[text] = part
                self._thought_index.add_item(owner)

    def _fold_usage(self, message: MessageState, event: MessageEvent, is_live: bool) -> None:
        value = UsageValue(event.position, event.timestamp, is_live, event.tokens or {}, event.model)
        if message.usage is None:
            value.model = value.model or message.value.model
            message.usage = UsageState(value, self._timeline, message.id)
            self.tool_calls.latest_reply_id = message.id
        elif value.counts or value.model:
            message.usage.observe_value(value, self._timeline)


def _has_rewritten_responses(event: MessageEvent, matcher: DuplicateMatcher | None) -> bool:
    """Return whether a rewrite wrote the responses of the line `event`. `matcher` is set if a rewrite adds the line.

    A rewrite can write responses that have no original: old files lack response messages, and a resume repeats them.
    Only a rewrite masks a response or writes a placeholder, even if its snapshot was never written.
    """
    return bool(matcher and matcher.claimed) or any(
        response.masked or markers.is_placeholder_response(response.error or join_text(response.parts))
        for response in event.parts.responses
    )


def _create_value(event: MessageEvent, content: list[ContentItem], is_live: bool, has_usage: bool) -> MessageValue:
    position, model = event.position, None if has_usage else event.model
    return MessageValue(position, event.timestamp, is_live, event.type, content, event.thoughts, event.display, model)


def _collect_results(messages: list[MessageState]) -> ResultsByCallId:
    collected: ResultsByCallId = {}
    for message in messages:
        for call_id, results in (message.results_by_call_id or {}).items():
            collected.setdefault(call_id, []).extend(results)
    return collected


def _compute_thought_keys(message: MessageState) -> list[str]:
    part_keys = [thoughts.compute_thought_part_key(text) for text in message.thought_parts or ()]
    return [thoughts.compute_thought_key(thought) for thought in message.get_listed_thoughts()] + part_keys


def _mark_summary(message: MessageState, previous: MessageState | None, is_added_by_rewrite: bool) -> None:
    """A user can paste summary tags, so a summary must be added by a rewrite, or precede the canned reply."""
    if message.value.type == "user":
        message.is_summary = is_added_by_rewrite and markers.starts_with_summary(join_text(message.value.content))
    elif previous and previous.value.type == "user" and message.get_harness_origin() == "compaction":
        previous.is_summary = markers.contains_summary(join_text(previous.value.content))
