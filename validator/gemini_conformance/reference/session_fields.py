"""Fold the session fields in headers and `$set` lines."""

from typing import Any, Final

from gemini_conformance.model.positions import Position
from gemini_conformance.native.events import Metadata
from gemini_conformance.reference.state import EntityState, Timeline, ValueChange, compare_field
from gemini_conformance.reference.values import FieldValue
from gemini_conformance.util.jsonio import JsonObject, to_canonical_json

_IDENTITY_FIELDS: Final = ("sessionId", "startTime", "projectHash", "kind")


class FieldState(EntityState[FieldValue]):
    def __init__(self, value: FieldValue, timeline: Timeline, name: str) -> None:
        super().__init__(value, timeline)
        self.name = name
        self.is_title = name == "summary" and isinstance(value.content, str)

    def merge_value(self, stored: FieldValue, new: FieldValue) -> ValueChange:
        return compare_field(stored.content, new.content)

    def compute_key(self, value: FieldValue) -> object:
        return to_canonical_json(value.content)


class SessionFields:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.first_position: Position | None = None
        self.title: FieldState | None = None
        self.other_fields: dict[str, FieldState] = {}
        self.identities: dict[str, JsonObject] = {}
        """By segment, the first value of each identity field."""
        self.identity_values: dict[str, dict[str, Any]] = {}
        """By identity field and then by deduplication key, all of its values."""

    def observe_metadata(self, event: Metadata) -> None:
        self.observe_identity(event)
        for name, content in event.fields.items():
            if content is None or name in _IDENTITY_FIELDS:
                continue
            value = FieldValue(event.position, None, True, content)
            is_title = name == "summary" and isinstance(content, str)
            if field := self.title if is_title else self.other_fields.get(name):
                field.observe_value(value, self._timeline)
            elif is_title:
                self.title = FieldState(value, self._timeline, name)
            else:
                self.other_fields[name] = FieldState(value, self._timeline, name)

    def observe_identity(self, event: Metadata) -> None:
        self.first_position = self.first_position or event.position
        for name in _IDENTITY_FIELDS:
            if (value := event.fields.get(name)) is not None:
                self.identities.setdefault(event.position.segment, {}).setdefault(name, value)
                key = value if isinstance(value, str) else to_canonical_json(value)
                self.identity_values.setdefault(name, {})[key] = value
