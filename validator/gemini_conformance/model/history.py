"""The events that change which messages gemini-cli would load. They name messages by native ID."""

from collections.abc import Sequence
from typing import Any

from gemini_conformance.model.entities import Entity


class HistoryEvent(Entity, frozen=True, kw_only=True):
    pass


class Rewind(HistoryEvent, frozen=True, kw_only=True):
    rewind_to: Any = None
    target_id: str | None = None  # The last message that stays.
    removed_ids: Sequence[str] | None = None


class Prune(HistoryEvent, frozen=True, kw_only=True):
    removed_ids: Sequence[str] = ()


class Reorder(HistoryEvent, frozen=True, kw_only=True):
    ordered_ids: Sequence[str] = ()


class Insertion(HistoryEvent, frozen=True, kw_only=True):
    """Inserts or moves `message_ids` after `after_id`, or to the start if that is None."""

    message_ids: Sequence[str] = ()
    after_id: str | None = None
    is_reordering: bool = False


class DuplicateMessage(HistoryEvent, frozen=True, kw_only=True):
    """The messages `original_ids`, written again under the new ID `native_id`."""

    native_id: str = ""
    original_ids: Sequence[str] = ()
