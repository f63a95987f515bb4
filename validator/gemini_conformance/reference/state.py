"""Fold the occurrences of one entity into a list of versions."""

from collections.abc import Iterator
from enum import Enum
from itertools import islice
from typing import Any, Final

from gemini_conformance.model.history import HistoryEvent
from gemini_conformance.native.events import ContentItem, Damage, UnknownRecord
from gemini_conformance.native.parts import get_attachments, join_text
from gemini_conformance.reference.values import EntityValue, MessageInsertion
from gemini_conformance.util.jsonio import JsonObject, to_canonical_json

_RECENT_VERSION_COUNT: Final = 8
"""An occurrence is compared with this many versions. Older versions are looked up by `compute_key`."""


class ValueChange(Enum):
    UNCHANGED = 0
    WHITESPACE_ONLY = 1
    EXTENDED = 2
    REVISED = 3


# Enum member lookup is slow.
UNCHANGED: Final = ValueChange.UNCHANGED
WHITESPACE_ONLY: Final = ValueChange.WHITESPACE_ONLY
EXTENDED: Final = ValueChange.EXTENDED
REVISED: Final = ValueChange.REVISED


class Version[V: EntityValue]:
    """One distinct value of an entity. The constructor appends it to `timeline`."""

    def __init__(self, state: EntityState[V], value: V, previous: Version[V] | None, timeline: Timeline) -> None:
        self.state, self.value, self.previous = state, value, previous
        self.ordinal: int = previous.ordinal + 1 if previous else 1
        self.timeline_index = len(timeline)
        timeline.append(self)


Timeline = list[Version[Any] | MessageInsertion | HistoryEvent | Damage | UnknownRecord | None]
"""In source order. None is the former index of a version that has moved."""


class EntityState[V: EntityValue]:
    """All occurrences so far of a message, usage record, call, result or session field."""

    def __init__(self, value: V, timeline: Timeline) -> None:
        self.primary: Version[V] = Version(self, value, None, timeline)
        """The last live version or, if there is none, the first. The others become revisions."""
        self.value = value
        """The value of `primary`."""
        self.latest = self.primary
        self.repeated_lines: list[int] | None = None
        self.other_values: dict[str, dict[str, Any]] | None = None
        """By native field and then by deduplication key, the replaced values that are not revisions."""
        self.whitespace_varies = False
        self.unknown_fields: JsonObject | None = None
        self._versions_by_key: dict[object, Version[V]] | None = None

    def merge_value(self, stored: V, new: V) -> ValueChange:
        """Compare `new` with `stored`. Unless the result is REVISED, add the content of `new` to `stored`."""
        raise NotImplementedError

    def fill_omitted_fields(self, target: V, source: V) -> None:
        """Copy the fields that `target` omits from `source`, because an omission is not a deletion."""

    def compute_key(self, value: V) -> object:
        """Return a hashable key that equal values share."""
        raise NotImplementedError

    def observe_value(self, new: V, timeline: Timeline) -> None:
        """Merge `new` into a version that it repeats or extends, or else add it as a new version."""
        version = primary = self.primary
        change = self.merge_value(primary.value, new)
        if change is REVISED:
            for version in self._get_merge_candidates(new):
                if (change := self.merge_value(version.value, new)) is not REVISED:
                    break
        position, stored_at = new.position, primary.value.position
        if change is REVISED:
            self._add_version(new, timeline)
        elif new.is_live and (change is EXTENDED or version is not primary):
            self.promote_version(version, new, timeline)
        elif new.is_live and position.line and position.segment == stored_at.segment and position != stored_at:
            self.repeated_lines = self.repeated_lines or []
            self.repeated_lines.append(position.line)
        if not new.is_live and (change is REVISED or version is not primary):
            self.fill_omitted_fields(primary.value, new)

    def promote_version(self, version: Version[V], occurrence: EntityValue, timeline: Timeline) -> None:
        """Make `version` the primary one, and move it to the position and the time of `occurrence`."""
        version.value.position = occurrence.position
        version.value.timestamp = occurrence.timestamp or version.value.timestamp
        timeline[version.timeline_index], version.timeline_index = None, len(timeline)
        timeline.append(version)
        self.primary, self.value, self.repeated_lines = version, version.value, None

    def add_other_value(self, field: str, value: Any) -> None:
        if value is not None:
            self.other_values = self.other_values or {}
            key = value if isinstance(value, str) else to_canonical_json([value])
            self.other_values.setdefault(field, {})[key] = value

    def store_timestamps(self, timestamp: str | None) -> None:
        """Call before `observe_value`: if `timestamp` differs from the primary one, either can be replaced."""
        if timestamp is not None and timestamp != self.value.timestamp:
            self.add_other_value("timestamp", self.value.timestamp)
            self.add_other_value("timestamp", timestamp)

    def resolve_field(self, field: str, old: Any, new: Any, is_live: bool) -> Any:
        """Return the last live value, or else the first, of a `field` that has no revisions. Store the other one."""
        if new is None or new == old:
            return old
        kept, replaced = (new, old) if old is None or is_live else (old, new)
        if not (isinstance(kept, str) and isinstance(replaced, str) and kept.startswith(replaced)):
            self.add_other_value(field, replaced)
        return kept

    def merge_unknown_fields(self, fields: JsonObject | None, is_live: bool) -> None:
        if fields:
            old = self.unknown_fields or {}
            resolved = {name: self.resolve_field(name, old.get(name), fields[name], is_live) for name in fields}
            self.unknown_fields = old | resolved

    def get_recent_values(self) -> list[V]:
        """Return the primary value, then the most recent other values."""
        if self.latest.previous is None:
            return [self.value]
        return [self.value] + [version.value for version in self._get_recent_revisions()]

    def iter_versions(self) -> Iterator[Version[V]]:
        """Yield the versions, newest first."""
        version: Version[V] | None = self.latest
        while version:
            yield version
            version = version.previous

    def get_all_values(self) -> list[V]:
        return [version.value for version in self.iter_versions()][::-1]

    def _add_version(self, new: V, timeline: Timeline) -> None:
        self.fill_omitted_fields(new, self.value)
        self._versions_by_key = self._versions_by_key or {}
        self._versions_by_key[self.compute_key(self.latest.value)] = self.latest
        self.latest = Version(self, new, self.latest, timeline)
        if new.is_live:
            self.primary, self.value, self.repeated_lines = self.latest, new, None

    def _get_merge_candidates(self, new: V) -> list[Version[V]]:
        """Return the non-primary versions that `new` can repeat. Only a rewrite repeats one before the latest."""
        if new.is_live or not self._versions_by_key:
            return [] if self.latest is self.primary else [self.latest]
        has_older_versions = self.latest.ordinal > _RECENT_VERSION_COUNT
        equal_version = self._versions_by_key.get(self.compute_key(new)) if has_older_versions else None
        return self._get_recent_revisions() + ([equal_version] if equal_version else [])

    def _get_recent_revisions(self) -> list[Version[V]]:
        versions = islice(self.iter_versions(), _RECENT_VERSION_COUNT + 1)
        return [version for version in versions if version is not self.primary][:_RECENT_VERSION_COUNT]


def compare_field(old: object, new: object) -> ValueChange:
    """Compare two values of a field that is either complete or None."""
    return UNCHANGED if new is None or new == old else EXTENDED if old is None else REVISED


def compare_parts(old: list[ContentItem] | None, new: list[ContentItem] | None) -> ValueChange:
    """Compare two lists of text and media, ignoring how the text is split into parts."""
    if old is None or new is None or old == new:
        return compare_field(old, new)
    old_text, new_text = join_text(old), join_text(new)
    old_media, new_media = get_attachments(old), get_attachments(new)
    if new_text.strip() in ("", old_text.strip()) and all(part in old_media for part in new_media):
        return WHITESPACE_ONLY if new_text not in ("", old_text) and new_media == old_media else UNCHANGED
    if new_text.lstrip().startswith(old_text.strip()) and new_media[: len(old_media)] == old_media:
        return EXTENDED
    return REVISED


def should_replace(change: ValueChange, new: EntityValue) -> bool:
    """Return whether a field takes its value from `new`. Only a live occurrence changes whitespace."""
    return change is EXTENDED or (change is WHITESPACE_ONLY and new.is_live)
