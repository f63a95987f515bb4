"""Fold a session's events, without modifying them, into a timeline that has each payload once."""

from collections.abc import Callable, Iterable
from itertools import count, islice

from gemini_conformance.model.history import Insertion, Prune, Reorder, Rewind
from gemini_conformance.model.positions import Position
from gemini_conformance.model.session import DOCUMENT_FORMAT, JOURNAL_FORMAT
from gemini_conformance.native import events
from gemini_conformance.native.discovery import RecordedSession
from gemini_conformance.native.events import Damage, Member, MessageEvent, Metadata, UnknownMessage, UnknownRecord
from gemini_conformance.native.reader import read_events
from gemini_conformance.native.segments import Segment
from gemini_conformance.reference.conversation import Conversation
from gemini_conformance.reference.duplicates import DuplicateMatcher
from gemini_conformance.reference.session_fields import SessionFields
from gemini_conformance.reference.state import Timeline
from gemini_conformance.reference.values import MessageInsertion
from gemini_conformance.util.jsonio import JsonObject


class FoldedSession:
    def __init__(self, session: RecordedSession, *, open_tail_is_gap: bool = False) -> None:
        self.session = session
        self.timeline: Timeline = []
        self.conversation = Conversation(self.timeline)
        self.fields = SessionFields(self.timeline)
        self.segments = [self._fold_segment(segment, open_tail_is_gap) for segment in session.segments]

    def _fold_segment(self, segment: Segment, open_tail_is_gap: bool) -> JsonObject:
        """Fold the events of `segment`, and return its entry for `Header.segments`."""
        replay = SegmentReplay(self.conversation, self.timeline)
        if segment.shared_spans:
            replay.inherit_history(self._replay_shared_lines(segment), Position(segment.name, segment.spans[0].line))
        for event in read_events(segment, segment.spans, open_tail_is_gap=open_tail_is_gap):
            replay.apply_event(event)
            if type(event) is Metadata:
                self.fields.observe_metadata(event)
        replay.flush_buffer()
        rewrite_lines = replay.rewrite_lines
        is_document = replay.has_document and not (replay.has_lines or rewrite_lines)
        source_format = DOCUMENT_FORMAT if is_document else JOURNAL_FORMAT
        entry: JsonObject = {"name": segment.name, "format": source_format, "rewrites": len(rewrite_lines)}
        if rewrite_lines:
            entry["rewriteLines"] = rewrite_lines
        return {**entry, "recovered": True} if segment.is_recovered else entry

    def _replay_shared_lines(self, segment: Segment) -> SegmentReplay:
        """Replay the lines that `segment` shares with an already folded segment, without adding to the timeline."""
        replay = SegmentReplay(Conversation([]), [])
        for event in read_events(segment, segment.shared_spans):
            replay.apply_event(event)
            if isinstance(event, Metadata):
                self.fields.observe_identity(event)
        return replay


_RANK_COUNTER = count()


class History(dict[str, int]):
    """The IDs that gemini-cli's loader would keep, in order. Each maps to a rank that increases with its index."""

    def rewind(self, first_removed: str) -> list[str]:
        """Remove `first_removed` and all later IDs, or all IDs if it is absent. Return the removed IDs."""
        removed = []
        while self:
            removed.append(self.popitem()[0])
            if removed[-1] == first_removed:
                break
        return removed[::-1]

    def sort_ids(self, message_ids: Iterable[str]) -> list[str]:
        """Return the `message_ids` that are present, in history order."""
        return sorted(self.keys() & set(message_ids), key=self.__getitem__)

    def get_last_ids(self, length: int) -> list[str]:
        return list(islice(reversed(self), length))[::-1]

    def move_to_end(self, message_ids: Iterable[str]) -> None:
        for message_id in message_ids:
            self.pop(message_id, None)
            self[message_id] = next(_RANK_COUNTER)


class SegmentReplay:
    """Only the next snapshot or patch shows whether a line without token usage is live, so such lines are buffered."""

    def __init__(self, conversation: Conversation, timeline: Timeline) -> None:
        self._conversation = conversation
        self._messages = conversation.messages
        self._timeline = timeline
        self._history = History()
        self._buffer: list[Member | Damage | UnknownRecord] = []
        self.rewrite_lines: list[int | None] = []
        self.has_document = self.has_lines = False

    def inherit_history(self, source: SegmentReplay, position: Position) -> None:
        source.flush_buffer()
        self._history, previous_id = source._history, None
        for message_id in self._history:
            self._timeline.append(MessageInsertion(message_id, previous_id, position, None, False))
            previous_id = message_id

    def apply_event(self, event: events.Event) -> None:
        if isinstance(event, (MessageEvent, UnknownMessage, Damage, UnknownRecord)):
            self.has_lines = self.has_lines or not isinstance(event, Damage)
            self._buffer.append(event)
            if type(event) is MessageEvent and (event.tokens is not None or event.model):
                self.flush_buffer()
        elif isinstance(event, events.Metadata):
            if "startTime" in event.fields:  # A header: another process has reopened the file.
                self.flush_buffer()
        elif isinstance(event, events.Document):
            self.has_document = True
            self._buffer += event.entries
            self.flush_buffer()
        else:
            self.rewrite_lines.append(event.position.line)
            if isinstance(event, events.Snapshot):
                self._apply_snapshot(event)
            elif isinstance(event, events.Patch):
                self._apply_patch(event)
            else:
                self._apply_rewind(event)

    def flush_buffer(self, matcher: DuplicateMatcher | None = None, is_removed: Callable[[str], bool] = bool) -> None:
        """Fold the buffered lines. `matcher` and `is_removed` describe the snapshot or patch after them, if any."""
        for event in self._buffer:
            if not isinstance(event, (MessageEvent, UnknownMessage)):
                self._timeline.append(event)
                continue
            previous_id = next(reversed(self._history), None)
            if event.id not in self._history:
                self._history[event.id] = next(_RANK_COUNTER)
                timestamp = event.timestamp if isinstance(event, MessageEvent) else None
                self._timeline.append(MessageInsertion(event.id, previous_id, event.position, timestamp, True))
            self._conversation.observe_message(event, True, previous_id, matcher)
            if matcher and matcher.added_keys and is_removed(event.id) and event.id in self._messages:
                matcher.add_removed_message(self._messages[event.id])
        self._buffer.clear()

    def _apply_rewind(self, event: events.RewindEvent) -> None:
        self.flush_buffer()
        first_removed = event.first_removed
        removed_ids, target_id = self._history.rewind(first_removed), next(reversed(self._history), None)
        rewind = Rewind(source=event.position, rewind_to=first_removed, target_id=target_id, removed_ids=removed_ids)
        self._timeline.append(rewind)

    def _apply_snapshot(self, snapshot: events.Snapshot) -> None:
        members = [entry for entry in snapshot.entries if not isinstance(entry, Damage)]
        members_by_id: dict[str, list[Member]] = {}
        for member in members:
            members_by_id.setdefault(member.id, []).append(member)

        def is_removed(message_id: str) -> bool:
            return message_id not in members_by_id

        matcher = self._begin_rewrite(members, is_removed, list(filter(is_removed, self._history)))
        self._timeline += [entry for entry in snapshot.entries if isinstance(entry, Damage)]
        self._prune_messages(list(filter(is_removed, self._history)), snapshot.position)
        if self._replace_tail(None, list(self._history), members_by_id, matcher, snapshot.position):
            self._timeline.append(Reorder(source=snapshot.position, ordered_ids=list(members_by_id)))

    def _apply_patch(self, patch: events.Patch) -> None:
        position, remove_ids = patch.position, set(patch.remove_ids)
        matcher = self._begin_rewrite([], remove_ids.__contains__, self._history.sort_ids(remove_ids))
        for update in patch.updates:
            if not isinstance(update, events.Update):
                self._timeline.append(update)
            elif not (update.message.id in self._history and self._conversation.observe_update(update.message)):
                self._timeline.append(UnknownRecord({"$patch": {"updates": [update.record]}}, position, ignored=True))
        for field, ids in (("removeIds", patch.remove_ids), ("orderIds", patch.order_ids)):
            if unknown_ids := [id_ for id_ in ids if id_ not in self._messages and id_ not in self._history]:
                self._timeline.append(UnknownRecord({"$patch": {field: unknown_ids}}, position, ignored=True))
        self._prune_messages(self._history.sort_ids(remove_ids), position)
        if patch.order_ids:
            self._move_to_end(dict.fromkeys(id_ for id_ in patch.order_ids if id_ in self._history), matcher, position)

    def _begin_rewrite(
        self, members: list[Member], is_removed: Callable[[str], bool], removed_ids: list[str]
    ) -> DuplicateMatcher:
        """Flush the buffer, and return the matcher of a rewrite that lists `members` and removes `removed_ids`."""
        message_events = [event for event in (*self._buffer, *members) if isinstance(event, MessageEvent)]
        added = [event for event in message_events if event.id not in self._messages and not is_removed(event.id)]
        matcher = DuplicateMatcher(added)
        for message_id in removed_ids if added else ():
            if message_id in self._messages:
                matcher.add_removed_message(self._messages[message_id])
        self.flush_buffer(matcher, is_removed)
        return matcher

    def _prune_messages(self, removed_ids: list[str], position: Position) -> None:
        for message_id in removed_ids:
            del self._history[message_id]
        if removed_ids:
            self._timeline.append(Prune(source=position, removed_ids=removed_ids))

    def _move_to_end(self, moved_ids: dict[str, None], matcher: DuplicateMatcher, position: Position) -> None:
        """Apply a patch's `orderIds`. Inspect only the tail of the history, which can be long."""
        tail_length = len(moved_ids) + len(matcher.added_keys)
        old_ids = self._history.get_last_ids(tail_length + 1)
        anchor_id = old_ids.pop(0) if len(old_ids) > tail_length else None
        if moved_ids.keys() <= set(old_ids):
            new_ids = [message_id for message_id in old_ids if message_id not in moved_ids] + list(moved_ids)
            if not self._replace_tail(anchor_id, old_ids, {id_: [] for id_ in new_ids}, matcher, position):
                return
        self._history.move_to_end(ids := list(moved_ids))
        if len(moved_ids) == len(self._history):
            self._timeline.append(Reorder(source=position, ordered_ids=ids))
        else:
            after_id = self._history.get_last_ids(len(moved_ids) + 1)[0]
            self._timeline.append(Insertion(source=position, message_ids=ids, after_id=after_id, is_reordering=True))

    def _replace_tail(
        self,
        previous_id: str | None,
        old_ids: list[str],
        new_members: dict[str, list[Member]],
        matcher: DuplicateMatcher,
        position: Position,
    ) -> bool:
        """Replace `old_ids`, the history after `previous_id`, with `new_members`. Return whether that reorders it."""
        kept_ids = [message_id for message_id in new_members if message_id in self._history]
        has_moved = old_ids != kept_ids
        filler_ids = (
            {id_ for id_ in old_ids if id_ in matcher.added_keys and self._is_filler(id_)} if has_moved else set()
        )
        is_at_end = not old_ids
        for message_id, members in new_members.items():
            if message_id not in self._history or message_id in filler_ids:
                source = members[0].position if members else position
                self._timeline.append(MessageInsertion(message_id, previous_id, source, None, is_at_end))
            for member in members:
                self._conversation.observe_message(member, False, previous_id, matcher)
            is_at_end = is_at_end or (not has_moved and message_id == kept_ids[-1])
            previous_id = message_id
        if has_moved or len(new_members) > len(old_ids):
            self._history.move_to_end(new_members)
        old_order = [message_id for message_id in old_ids if message_id not in filler_ids]
        return old_order != [message_id for message_id in kept_ids if message_id not in filler_ids]

    def _is_filler(self, message_id: str) -> bool:
        """Return whether the message is not a conversation turn, so that moving it is not a reordering."""
        if (message := self._messages.get(message_id)) is None:
            return False
        return bool(message.originals or message.has_only_responses() or message.get_harness_origin())
