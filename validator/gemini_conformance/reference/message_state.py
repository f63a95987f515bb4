"""The folded state of a message and of its token usage."""

from gemini_conformance.native import markers
from gemini_conformance.native.events import NOTICE_TYPES, ContentItem, NativeThought
from gemini_conformance.native.parts import is_note, join_text
from gemini_conformance.reference import state
from gemini_conformance.reference.call_state import CallState, ResultState
from gemini_conformance.reference.lazy_index import LazyIndex
from gemini_conformance.reference.state import EXTENDED, REVISED, UNCHANGED, EntityState, Timeline, ValueChange
from gemini_conformance.reference.thoughts import compare_thoughts, get_differing_fields
from gemini_conformance.reference.values import MessageValue, UsageValue
from gemini_conformance.util.jsonio import to_canonical_json

ResultsByCallId = dict[str | None, list[ResultState]]
"""The results of a message's responses, by the call ID in the response."""


class UsageState(EntityState[UsageValue]):
    def __init__(self, value: UsageValue, timeline: Timeline, message_id: str) -> None:
        super().__init__(value, timeline)
        self.message_id = message_id
        self.key = ""

    def merge_value(self, stored: UsageValue, new: UsageValue) -> ValueChange:
        if stored.counts == new.counts and stored.model == new.model:
            return UNCHANGED
        changes = [state.compare_field(stored.counts.get(name), count) for name, count in new.counts.items()]
        changes.append(state.compare_field(stored.model, new.model))
        if REVISED in changes:
            return REVISED
        self.fill_omitted_fields(stored, new)
        return EXTENDED if EXTENDED in changes else UNCHANGED

    def fill_omitted_fields(self, target: UsageValue, source: UsageValue) -> None:
        target.counts, target.model = source.counts | target.counts, target.model or source.model

    def compute_key(self, value: UsageValue) -> object:
        return to_canonical_json([value.counts, value.model])


class MessageState(EntityState[MessageValue]):
    """A native message of any type. `index` has all messages of the session, by `compute_content_keys`."""

    def __init__(self, value: MessageValue, timeline: Timeline, message_id: str, index: LazyIndex[MessageState]):
        super().__init__(value, timeline)
        self.id = message_id
        self._content_index = index
        self.calls: list[CallState] = []
        self.overwritten_call_count = 0
        """The number of calls removed from `calls` because a later call reused their ID."""
        self.results_by_call_id: ResultsByCallId | None = None
        self.originals: list[MessageState] | None = None
        """The messages that this one duplicates."""
        self.is_summary = False
        self.previous_prompt: MessageValue | None = None
        self.usage: UsageState | None = None
        self.thought_parts: dict[str, NativeThought] | None = None
        """By text, the thoughts that occur only as `thought: true` parts."""

    def merge_value(self, stored: MessageValue, new: MessageValue) -> ValueChange:
        has_same_fields = stored.display is new.display and stored.model == new.model and stored.type == new.type
        if has_same_fields and stored.content == new.content and stored.thoughts == new.thoughts:  # The common case.
            return UNCHANGED
        content_change = self._compare_content(stored.content, new.content, new.is_live)
        display_change = self._compare_content(stored.display, new.display, new.is_live)
        thoughts_change = compare_thoughts(stored.thoughts, new.thoughts)
        field_changes = state.compare_field(stored.type, new.type), state.compare_field(stored.model, new.model)
        if REVISED in (content_change, display_change, thoughts_change) or REVISED in field_changes:
            return REVISED
        stored.model = stored.model or new.model
        change, discarded_thoughts = UNCHANGED, new.thoughts
        if state.should_replace(content_change, new):
            stored.content, change = new.content, EXTENDED
        if state.should_replace(display_change, new):
            stored.display, change = new.display, EXTENDED
        if thoughts_change is EXTENDED:
            stored.thoughts, discarded_thoughts, change = new.thoughts, stored.thoughts, EXTENDED
        if stored.thoughts and discarded_thoughts and discarded_thoughts != stored.thoughts:
            for kept, discarded in zip(stored.thoughts, discarded_thoughts, strict=False):
                self.add_other_value("thoughts", get_differing_fields(kept, discarded) or None)
        return change

    def fill_omitted_fields(self, target: MessageValue, source: MessageValue) -> None:
        target.type, target.thoughts = target.type or source.type, target.thoughts or source.thoughts
        target.display = source.display if target.display is None else target.display
        target.model = target.model or source.model

    def compute_key(self, value: MessageValue) -> object:
        return to_canonical_json([value.content, value.thoughts])

    def get_listed_thoughts(self) -> list[NativeThought]:
        return [thought for value in self.get_recent_values() for thought in value.thoughts or ()]

    def has_only_responses(self) -> bool:
        return bool(self.results_by_call_id) and not self.value.content and self.value.type == "user"

    def get_original(self) -> MessageState:
        """Return the message at the start of this one's chain of duplicates, which can be itself."""
        message = self
        while message.originals:
            message = message.originals[0]
        return message

    def filter_unrecorded(self, parts: list[ContentItem]) -> list[ContentItem]:
        """Return the `parts` that no original message of the session has as a part or as its whole text."""
        unrecorded = []
        for part in parts:
            keys = [("part", _compute_part_key(part)), ("text", part.strip() if isinstance(part, str) else None)]
            if all(message.originals for key in keys for message in self._content_index.find_items(key)):
                unrecorded.append(part)
        return unrecorded

    def get_harness_origin(self) -> str | None:
        """Return the `origin` of a message that the harness wrote, or None for a prompt or a reply."""
        value = self.value
        if value.type == "user":
            if self.is_summary:
                return "compaction"
            return "injected" if value.content and all(flag_user_message_parts(value, self.previous_prompt)) else None
        if value.type in NOTICE_TYPES:
            return "notice"
        if self.usage or value.model:
            return None
        text = join_text(value.content) or "".join(self.thought_parts or ())
        if not markers.is_canned_reply(text):
            return None
        return "compaction" if text.strip() == markers.COMPACTION_REPLY else "injected"

    def _compare_content(
        self, old: list[ContentItem] | None, new: list[ContentItem] | None, is_live: bool
    ) -> ValueChange:
        """Like `compare_parts`, but a rewrite that appends a canned reply or another message is a revision."""
        change = state.compare_parts(old, new)
        self.whitespace_varies |= change is state.WHITESPACE_ONLY
        if change is not EXTENDED or is_live or old is None or new is None:
            return change
        is_revision = self.originals or markers.is_canned_reply(join_text(new)) or self._appends_message(old, new)
        return REVISED if is_revision else EXTENDED

    def _appends_message(self, old: list[ContentItem], new: list[ContentItem]) -> bool:
        """Return whether `new` is `old` followed by another message of the session."""
        added_text = join_text(new).lstrip().removeprefix(join_text(old).strip()).strip()
        keys = [("first", _compute_part_key(part)) for part in new if part not in old] + [("text", added_text)]
        return any(message is not self for key in keys for message in self._content_index.find_items(key))


def flag_user_message_parts(value: MessageValue, previous_prompt: MessageValue | None) -> list[bool]:
    """Return a flag for each part of the user message `value`, true if the harness wrote the part."""
    previous_text = ""
    if value.display and previous_prompt:
        previous_text = join_text(previous_prompt.display or previous_prompt.content[:1])
    flags = markers.flag_harness_parts(value.content, value.display or [], previous_text)
    for index in range(1, len(flags)):
        if is_note(value.content[index]):
            flags[index] = flags[index - 1]
    return flags


def compute_content_keys(message: MessageState) -> list[object]:
    """Return the keys that identify `message` after a rewrite has merged it into another one."""
    content = message.value.content
    keys: list[object] = [("first", _compute_part_key(part)) for part in content[:1]]
    keys += [("part", _compute_part_key(part)) for part in content]
    return [*keys, ("text", text)] if (text := join_text(content).strip()) else keys


def _compute_part_key(part: ContentItem) -> str:
    return part if isinstance(part, str) else to_canonical_json(part)
