"""The Structs of the fold. They are in a module of their own because mypyc drops a Struct's class keywords."""

from typing import Any

from msgspec import Struct

from gemini_conformance.model.positions import Position
from gemini_conformance.native.events import ContentItem, NativeThought, Response
from gemini_conformance.util.jsonio import JsonObject


class EntityValue(Struct, eq=False, gc=False):
    """The value of an entity in one occurrence. A field is None if the occurrence omits it."""

    position: Position
    timestamp: str | None
    is_live: bool
    """True if it was recorded as it happened, false if a rewrite of the history recorded it."""


class MessageValue(EntityValue):
    type: str | None
    content: list[ContentItem]
    thoughts: list[NativeThought] | None = None
    display: list[ContentItem] | None = None
    model: str | None = None
    """Set only if the message has no token usage."""


class UsageValue(EntityValue):
    counts: JsonObject
    model: str | None


class CallValue(EntityValue):
    name: str | None
    args: Any


class ResultValue(EntityValue):
    status: str | None
    response: Response | None
    """Its siblings are merged into its parts."""


class FieldValue(EntityValue):
    content: Any


class MessageInsertion(Struct, frozen=True, gc=False):
    """The insertion of a message into a segment's history."""

    message_id: str
    after_id: str | None
    position: Position
    timestamp: str | None
    is_at_end: bool
