"""Recognize the messages that masking, compression or `/chat resume` wrote again under new IDs."""

from bisect import bisect_left, insort
from collections import Counter

from gemini_conformance.native.events import MessageEvent
from gemini_conformance.native.markers import starts_with_summary
from gemini_conformance.native.parts import get_attachments
from gemini_conformance.reference import message_keys
from gemini_conformance.reference.message_keys import MAX_CANDIDATES, MergeIndex, MessageKey
from gemini_conformance.reference.message_state import MessageState
from gemini_conformance.util.jsonio import to_canonical_json


class DuplicateMatcher:
    """Matches the messages that one rewrite adds with those that it removes. An index refers to `_removed`."""

    def __init__(self, added: list[MessageEvent]) -> None:
        self.added_keys = {event.id: message_keys.compute_event_key(event) for event in added}
        keys = list(self.added_keys.values())
        self._next_added_keys = dict(zip(self.added_keys, keys[1:], strict=False))
        self._added_types = {key.type for key in keys}
        self._pending_counts = Counter(keys)
        self._is_compression = False
        self._removed: list[MessageState] = []
        self._indexes_by_id: dict[str, int] = {}
        self._removed_keys: list[list[MessageKey]] = []
        self._candidates: dict[tuple[MessageKey, str | None], list[int]] = {}
        """The sorted unclaimed indexes, by message key and media key. The media key None matches any media."""
        self._lookup_keys: list[list[tuple[MessageKey, str | None]]] = []
        self._merge_index = MergeIndex()
        self.claimed: set[int] = set()
        self._last_claimed = -1
        self._previous_key: MessageKey | None = None

    def add_removed_message(self, message: MessageState) -> None:
        """Add `message`, or index it again after a change. Call in history order, before claiming its duplicate."""
        index = self._indexes_by_id.setdefault(message.id, len(self._removed))
        if index == len(self._removed):
            self._removed.append(message)
            self._removed_keys.append([])
            self._lookup_keys.append([])
        if index in self.claimed or not (message.value.type in self._added_types or message.value.type == "info"):
            return
        keys, media_key = message_keys.compute_keys(message), to_canonical_json(get_attachments(message.value.content))
        self._removed_keys[index] = list(dict.fromkeys(keys + self._removed_keys[index][:MAX_CANDIDATES]))
        self._merge_index.add_message(index, keys[0])
        for key in keys:
            for lookup_key in ((key, media_key), (key, None)):
                if key in self._pending_counts and lookup_key not in self._lookup_keys[index]:
                    self._lookup_keys[index].append(lookup_key)
                    insort(self._candidates.setdefault(lookup_key, []), index)

    def claim_originals(self, event: MessageEvent) -> list[MessageState]:
        """Return the removed messages that the added `event` duplicates. Each is returned at most once."""
        key, media_key = self.added_keys[event.id], to_canonical_json(get_attachments(event.parts.content))
        candidates = self._candidates.get((key, media_key)) or self._candidates.get((key, None))
        if candidates and event.parts.responses and key == self._previous_key and self._skips_reply(candidates):
            candidates = None  # A resume repeated the response. A later equal one answers another call with that ID.
        self._previous_key = key
        if candidates:
            indexes = [self._avoid_merge_start(candidates, self._choose_candidate(candidates, event.id))]
        else:
            indexes = self._find_merged_messages(key)
        self._pending_counts[key] -= 1
        self._is_compression |= not indexes and key.type == "user" and starts_with_summary(key.text)
        for index in indexes:
            self.claimed.add(index)
            self._last_claimed = index
            for lookup_key in self._lookup_keys[index]:
                del self._candidates[lookup_key][bisect_left(self._candidates[lookup_key], index)]
        return [self._removed[index] for index in indexes]

    def _skips_reply(self, candidates: list[int]) -> bool:
        """Return whether a reply with calls and a pending duplicate precedes the next of `candidates`."""
        rank = bisect_left(candidates, self._last_claimed)
        stop = min(candidates[rank], self._last_claimed + MAX_CANDIDATES) if rank < len(candidates) else 0
        replies = [index for index in range(self._last_claimed + 1, stop) if self._removed[index].calls]
        return any(self._pending_counts[key] > 0 for index in replies for key in self._removed_keys[index])

    def _choose_candidate(self, candidates: list[int], message_id: str) -> int:
        """A compression keeps the last messages. Otherwise prefer the next index, then a matching successor."""
        if self._is_compression:
            return candidates[max(len(candidates) - self._pending_counts[self.added_keys[message_id]], 0)]
        start = bisect_left(candidates, self._last_claimed)
        nearby = candidates[start : start + MAX_CANDIDATES] or candidates[:MAX_CANDIDATES]
        if self._last_claimed >= 0 and nearby[0] == self._last_claimed + 1:
            return nearby[0]
        next_key = self._next_added_keys.get(message_id)
        for index in nearby:
            has_successor = index + 1 < len(self._removed) and index + 1 not in self.claimed
            if has_successor and next_key in self._removed_keys[index + 1]:
                return index
        return nearby[0]

    def _avoid_merge_start(self, candidates: list[int], chosen: int) -> int:
        """Return `chosen`, or another of `candidates` if a pending merged message needs `chosen`."""
        if len(candidates) > 1 and self._starts_merge(chosen):
            rank = bisect_left(candidates, chosen)
            earlier = candidates[max(rank - MAX_CANDIDATES, 0) : rank]
            for index in earlier[::-1] + candidates[rank : rank + MAX_CANDIDATES]:
                if not self._starts_merge(index):
                    return index
        return chosen

    def _starts_merge(self, index: int) -> bool:
        """Return whether a pending added message is the message at `index` merged with the next one of its type."""
        if (next_index := self._merge_index.get_next_index(index)) is None:
            return False
        first, second = self._removed_keys[index][0], self._removed_keys[next_index][0]
        if self._pending_counts[second] > 0:
            return False
        texts = {f"{first.text}{separator}{second.text}".strip() for separator in ("", "\n")}
        merged_keys = [MessageKey(first.type, text, first.labels | second.labels) for text in texts]
        return any(key != first and self._pending_counts[key] > 0 for key in merged_keys)

    def _find_merged_messages(self, merged: MessageKey) -> list[int]:
        """Return the indexes of consecutive messages of one type whose texts and labels add up to `merged`."""
        for start in self._merge_index.find_start_indexes(merged, self.claimed):
            remaining_text, labels, indexes = merged.text, set[str](), list[int]()
            index: int | None = start
            while index is not None and index not in self.claimed:
                key = self._removed_keys[index][0]
                if not (remaining_text.startswith(key.text) and key.labels <= merged.labels):
                    break
                remaining_text = remaining_text[len(key.text) :].lstrip()
                labels |= key.labels
                indexes.append(index)
                if not remaining_text and labels == merged.labels:
                    return indexes
                index = self._merge_index.get_next_index(index)
        return []
