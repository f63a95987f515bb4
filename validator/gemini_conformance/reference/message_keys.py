"""Keys and an index that match a message with the duplicate that a rewrite wrote under a new ID."""

from bisect import bisect_right, insort
from typing import Final, NamedTuple

from gemini_conformance.native.events import ContentItem, MessageEvent
from gemini_conformance.native.markers import is_synthetic_id
from gemini_conformance.native.parts import join_text
from gemini_conformance.reference.message_state import MessageState

MAX_CANDIDATES: Final = 32
"""Bounds a search among messages with equal keys. Any of them is a correct match."""


class MessageKey(NamedTuple):
    type: str | None
    text: str
    labels: frozenset[str]
    """One for each call and each response."""


def compute_event_key(event: MessageEvent) -> MessageKey:
    parts = event.parts
    labels = [_format_call_label(call.id, call.name) for call in parts.calls]
    labels += [_format_call_label(entry.id, entry.name) for entry in event.entries or ()]
    labels += [f"response {_normalize_id(response.id)}" for response in parts.responses]
    trailing_text = [part for response in parts.responses for part in response.siblings if isinstance(part, str)]
    return _create_key(event.type, [*parts.content, *trailing_text], labels)


def compute_keys(message: MessageState) -> list[MessageKey]:
    """Return keys for the latest and primary values: as recorded, without call IDs, and without `/command` calls."""
    responses = [f"response {_normalize_id(call_id)}" for call_id in message.results_by_call_id or ()]
    variants = [[_format_call_label(call.id, call.value.name) for call in message.calls]]
    if message.calls:
        original_id = message.get_original().id
        sent_calls = [call for call in message.calls if not (call.is_from_command and call.message_id == original_id)]
        variants.append([_format_call_label(None, call.value.name) for call in sent_calls])
        model_calls = [call for call in message.calls if not call.is_from_command]
        variants.append([_format_call_label(call.id, call.value.name) for call in model_calls])
    values = [message.value] if message.latest is message.primary else [message.latest.value, message.value]
    return [_create_key(message.value.type, value.content, calls + responses) for value in values for calls in variants]


def _create_key(message_type: str | None, content: list[ContentItem], labels: list[str]) -> MessageKey:
    is_notice = message_type == "info" and content
    if is_notice and all(isinstance(part, dict) and ("inlineData" in part or "fileData" in part) for part in content):
        message_type = "user"  # Audio is recorded as a notice, but sent to the model in the user role.
    return MessageKey(message_type, join_text(content).strip(), frozenset(labels))


def _normalize_id(call_id: str | None) -> str:
    return "" if call_id is None or is_synthetic_id(call_id) else call_id


def _format_call_label(call_id: str | None, name: str | None) -> str:
    """`name` distinguishes calls that have no ID, or the same ID."""
    return f"call {_normalize_id(call_id)} {name}"


class MergeIndex:
    """Indexes each removed message together with the next one of its type. It is built on the first lookup."""

    def __init__(self) -> None:
        self._keys: dict[int, MessageKey] = {}
        self._pending: list[int] = []
        self._next_indexes: dict[int, int] = {}
        self._previous_indexes: dict[int, int] = {}
        self._last_index_by_type: dict[str | None, int] = {}
        self._sorted_texts: list[str] = []
        self._pairs: dict[tuple[str | None, str], dict[str, dict[int, None]]] = {}
        """Start indexes, by the type and the token of the first message, then by the token of the second."""

    def add_message(self, index: int, key: MessageKey) -> None:
        if key.text or key.labels:
            self._keys[index] = key
            self._pending.append(index)

    def get_next_index(self, index: int) -> int | None:
        """Return the index of the next non-empty message of the same type."""
        self._index_pending_messages()
        return self._next_indexes.get(index)

    def find_start_indexes(self, merged: MessageKey, claimed: set[int]) -> list[int]:
        """Return the indexes, not in `claimed`, of the pairs of messages that can be the start of `merged`."""
        self._index_pending_messages()
        starts: list[int] = []
        labels = set(merged.labels)
        for first_token in [*self._find_prefixes(merged.text), *merged.labels]:
            if starts_by_token := self._pairs.get((merged.type, first_token)):
                remaining_text = merged.text if first_token in labels else merged.text[len(first_token) :].lstrip()
                for second_token in [*self._find_prefixes(remaining_text), *(starts_by_token.keys() & labels)]:
                    starts += _take_unclaimed(starts_by_token.get(second_token, {}), claimed)
        return sorted(starts)

    def _index_pending_messages(self) -> None:
        for index in self._pending:
            key = self._keys[index]
            insort(self._sorted_texts, key.text)
            if index > (last_index := self._last_index_by_type.get(key.type, -1)):
                self._last_index_by_type[key.type] = index
                if last_index >= 0:
                    self._next_indexes[last_index], self._previous_indexes[index] = index, last_index
            for start in (self._previous_indexes.get(index), index):
                if start is not None and start in self._next_indexes:
                    starts_by_token = self._pairs.setdefault((key.type, self._get_token(start)), {})
                    starts_by_token.setdefault(self._get_token(self._next_indexes[start]), {})[start] = None
        self._pending.clear()

    def _get_token(self, index: int) -> str:
        return self._keys[index].text or min(self._keys[index].labels)

    def _find_prefixes(self, text: str) -> list[str]:
        """Return the indexed texts that are prefixes of `text`."""
        prefixes = []
        while text and (rank := bisect_right(self._sorted_texts, text)):
            nearest = self._sorted_texts[rank - 1]
            if text.startswith(nearest):
                prefixes.append(nearest)
                text = nearest[:-1]
            else:
                text = text[: next(offset for offset, char in enumerate(nearest) if char != text[offset])]
        return prefixes


def _take_unclaimed(starts: dict[int, None], claimed: set[int]) -> list[int]:
    """Return the first MAX_CANDIDATES `starts` that are not in `claimed`, and delete the claimed ones before them."""
    unclaimed, stale = list[int](), list[int]()
    for start in starts:
        (stale if start in claimed else unclaimed).append(start)
        if len(unclaimed) == MAX_CANDIDATES:
            break
    for start in stale:
        del starts[start]
    return unclaimed
