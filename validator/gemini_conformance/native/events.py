"""The immutable events of a recording, with portable values, and the JSON layouts that validate a message."""

from typing import Annotated, Any, Final

from msgspec import Meta, Raw, Struct, field

from gemini_conformance.model.positions import Position
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER, JsonObject

NOTICE_TYPES = frozenset({"info", "warning", "error"})
MESSAGE_TYPES = NOTICE_TYPES | {"user", "gemini"}
FINAL_STATUSES = frozenset({"success", "error", "cancelled"})
UNFINISHED_STATUSES = frozenset({"validating", "scheduled", "awaiting_approval", "executing"})

Content = str | JsonObject | list[Any] | None
ContentItem = str | JsonObject
"""Text is a string. Media and unknown parts are their native objects."""
NOTE: Final = "$fields"
"""The only key of a part that contains the unknown fields of the preceding text part. It is folded like media."""


class UnknownFields(dict[str, Any]):
    """The unknown fields of a native object. No JSON value decodes to this type, so input cannot forge it."""


class NativeThought(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    description: str | None = None
    subject: str | None = None
    timestamp: str | None = None
    unknown: UnknownFields | None = None


class FunctionCall(Struct, frozen=True, gc=False):
    id: str | None
    name: str | None
    args: Any
    unknown: JsonObject | None = None


class Response(Struct, gc=False):
    """A `functionResponse`, with the sibling parts that follow it."""

    id: str | None
    name: str | None
    parts: list[ContentItem]
    """The output, then any nested media."""
    siblings: list[ContentItem]
    error: str | None = None
    masked: bool = False
    structured: bool = False
    """Whether the output is the JSON encoding of a non-string value."""
    other_fields: JsonObject | None = None
    """The other fields of a `response` that has a text output."""
    unknown: JsonObject | None = None


class ClassifiedParts(Struct, frozen=True, gc=False):
    content: list[ContentItem]
    """The text and media before the first response."""
    thoughts: list[NativeThought]
    calls: list[FunctionCall]
    responses: list[Response]


class ToolCallEntry(Struct, frozen=True, gc=False):
    """An entry of `toolCalls`."""

    id: str | None
    name: str | None
    args: Any
    result: ClassifiedParts | None
    status: str | None
    timestamp: str | None
    agent_id: str | None = None
    description: str | None = None
    display: Any = None
    """The `resultDisplay`, with terminal cells converted to text."""
    unknown: JsonObject | None = None
    partial_result: Any = None
    """The native result of an unfinished call."""


class MessageEvent(Struct, frozen=True, gc=False):
    """One occurrence of a message. `type` is None only in a patch's update."""

    id: str
    position: Position
    type: str | None
    timestamp: str | None
    parts: ClassifiedParts
    display: list[ContentItem] | None
    thoughts: list[NativeThought] | None
    tokens: JsonObject | None
    model: str | None
    entries: list[ToolCallEntry] | None
    unknown: JsonObject | None


class UnknownMessage(Struct, frozen=True):
    """A message of an unknown type. It is still a member of the history."""

    id: str
    position: Position
    record: JsonObject


class UnknownRecord(Struct, frozen=True):
    """An unknown record or unknown fields of one. With `ignored`, a known record that gemini-cli's loader skips."""

    record: JsonObject
    position: Position
    ignored: bool = False


class Damage(Struct, frozen=True):
    """An unparseable line or, with `fields`, the fields of a parseable line that have the wrong type."""

    cause: str
    position: Position
    fields: JsonObject | None = None
    counted: bool = True
    """Whether it is known to be exactly one line or entry."""


Member = MessageEvent | UnknownMessage


class Document(Struct, frozen=True):
    """The messages of a legacy whole-document recording."""

    entries: list[Member | Damage]


class Snapshot(Struct, frozen=True):
    """`$set.messages`: the whole history of a segment."""

    entries: list[Member | Damage]
    position: Position


class Update(Struct, frozen=True):
    """A patch's change to one message."""

    message: MessageEvent
    record: JsonObject


class Patch(Struct):
    """`$patch`, which newer gemini-cli versions write instead of snapshots."""

    updates: list[Update | Damage | UnknownRecord]
    remove_ids: list[str]
    order_ids: list[str]
    position: Position


class RewindEvent(Struct, frozen=True):
    """`$rewindTo`."""

    first_removed: str
    position: Position


class Metadata(Struct, frozen=True):
    """Session fields from a header or a `$set`."""

    fields: JsonObject
    position: Position


Event = Member | UnknownRecord | Damage | Document | Snapshot | Patch | RewindEvent | Metadata


class EntryFields(Struct, rename="camel", gc=False, forbid_unknown_fields=True):
    id: str | None = None
    name: str | None = None
    args: Any = None
    result: Content = None
    status: str | None = None
    timestamp: str | None = None
    agent_id: str | None = None
    result_display: Any = None
    description: str | None = None
    display_name: Any = None
    render_output_as_markdown: Any = None
    unknown: UnknownFields | None = None


class MessageFields(Struct, rename="camel", gc=False, forbid_unknown_fields=True):
    id: str
    type: str | None = None
    timestamp: str | None = None
    content: Content = None
    display_content: Content = None
    thoughts: list[NativeThought] | None = None
    tokens: dict[str, Annotated[int, Meta(ge=0, le=MAX_SAFE_INTEGER)]] | None = None
    model: str | None = None
    tool_calls: list[EntryFields] | None = None
    unknown: UnknownFields | None = None


class SnapshotFields(Struct, rename="camel", forbid_unknown_fields=True):
    messages: list[Raw]
    last_updated: str | None = None


class SnapshotLine(Struct, forbid_unknown_fields=True):
    fields: SnapshotFields = field(name="$set")
