"""The facts of a conversation. Entities refer to each other by `key`, and None is a value that is not recorded."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from gemini_conformance.model.parts import NO_CLAIMS, Claims, MediaPart, Part, TextPart, Thought
from gemini_conformance.model.positions import Location, Position
from gemini_conformance.util.jsonio import JsonObject

TOKEN_COUNT_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "reasoning_tokens", "cache_write_tokens")
UNTERMINATED_LINE_DETAIL = "The last line has no newline."
"""The `Gap.detail` for a line that the writer may not have finished, which a converter may defer."""
_get_counts = attrgetter(*TOKEN_COUNT_FIELDS)


class Entity(Struct, frozen=True, eq=False, gc=False, kw_only=True):
    key: str = ""  # The identity, unique within the session.
    order: int = 0  # Increases through the session.
    source: Position | None = None
    location: Location | None = None  # None unless the entity was read from a file.
    timestamp: str | None = None
    invalid_timestamp: Any = None  # A recorded time that is not RFC 3339.
    repeated_lines: Sequence[int] = ()  # Later lines of the segment that repeat the entity live.
    assembly: str | None = None  # `snapshot` for an entity of a legacy document.
    supersedes_key: str | None = None
    usage_key: str | None = None
    is_truncated: bool = False
    whitespace_varies: bool = False
    native: Any = None  # Native fields that have no attribute.
    other_values: Mapping[str, Sequence[Any]] | None = None  # Replaced values that are not revisions.
    claims: Claims = NO_CLAIMS
    requirement: Literal["required", "optional", "unscored"] = "required"
    """Of an expected entity. If it is absent, an `optional` one is lost, and an `unscored` one is not counted."""

    @property
    def position(self) -> Position:
        """`source`, or else an empty position."""
        return self.source or Position("")


class ContentEntity(Entity, frozen=True, kw_only=True):
    parts: Sequence[Part] = ()

    @property
    def text(self) -> str:
        """The concatenated text parts."""
        parts = self.parts
        if len(parts) == 1 and type(parts[0]) is TextPart:
            return parts[0].text
        return "".join([part.text for part in parts if type(part) is TextPart])

    @property
    def thoughts(self) -> list[Thought]:
        return [part for part in self.parts if type(part) is Thought]

    @property
    def media(self) -> list[MediaPart]:
        return [part for part in self.parts if type(part) is MediaPart]

    @property
    def has_content(self) -> bool:
        """Whether there is any text or media. Thoughts do not count."""
        return bool(self.text or self.media)

    def iter_spans(self) -> Iterator[tuple[int, int, Part]]:
        """Yield `(start, end, part)` for each part, with offsets into `text`."""
        start = 0
        for part in self.parts:
            end = start + (len(part.text) if type(part) is TextPart else 0)
            yield start, end, part
            start = end


class Message(ContentEntity, frozen=True, kw_only=True):
    native_id: str = ""
    role: str = ""
    author: str | None = None
    origin: str | None = None
    native_type: str | None = None  # `info`, `warning` or `error`, for a notice.
    display_parts: Sequence[Part] | None = None
    model: str | None = None  # The requested model, unless the message's `Usage` has it.
    ambiguous_texts: Sequence[str] = ()  # Follow-ups and steering hints, whose author may be a person or the harness.
    is_context: bool = False  # Whether it starts with a fixed text of the CLI that gives the model context.

    @property
    def is_harness(self) -> bool:
        return self.author == "harness"


class Usage(Entity, frozen=True, kw_only=True):
    """One model call. `input_tokens` includes cached tokens, and `output_tokens` includes reasoning tokens."""

    message_id: str | None = None
    requested_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    reasoning_tokens: int | None = None
    cache_write_tokens: int | None = None
    served_model: str | None = None
    native_counts: Any = None

    @property
    def counts(self) -> tuple[int | None, ...]:
        return _get_counts(self)


class ToolCall(Entity, frozen=True, kw_only=True):
    call_id: str = ""
    is_call_id_derived: bool = False
    message_id: str | None = None  # The native ID of the message that lists the call.
    name: str | None = None
    kind: str | None = None
    input: Any = None
    requested_by: str | None = None
    subagent_session_id: str | None = None
    native_status: str | None = None  # The last status of a call that never finished.
    description: str | None = None
    display: Any = None
    function_parts: Sequence[Any] | None = None


class ToolResult(ContentEntity, frozen=True, kw_only=True):
    call_id: str | None = None
    call_key: str | None = None  # Identifies the call when several calls share a `call_id`.
    message_id: str | None = None  # The native ID of the call's message or, with no call, of the response's.
    omits_content: bool = False  # Whether no response is recorded, as opposed to an empty one.
    status: str = "unknown"
    native_status: str | None = None
    error_message: str | None = None
    subagent_session_id: str | None = None
    is_masked: bool = False
    is_structured: bool = False  # Whether `text` is the JSON encoding of a structured response.
    display: Any = None
    function_parts: Sequence[Any] | None = None


class Effect(Entity, frozen=True, kw_only=True):
    """A change that a call made outside the conversation. It names its call as a `ToolResult` does."""

    call_id: str | None = None
    call_key: str | None = None
    status: str | None = None


class FileChange(Effect, frozen=True, kw_only=True):
    path: str = ""
    operation: str | None = None
    text_before: str | None = None
    text_after: str | None = None
    patch: str | None = None


class VcsAction(Effect, frozen=True, kw_only=True):
    action: str = ""
    evidence: str | None = None
    commit: str | None = None
    commit_prefix: str | None = None
    subject: str | None = None
    branch: str | None = None

    @property
    def commit_id(self) -> str | None:
        """The full or abbreviated ID."""
        return self.commit or self.commit_prefix


class Gap(Entity, frozen=True, kw_only=True):
    """Something that the recording lacks, or that cannot be parsed."""

    reason: str = ""
    count: int | None = None
    detail: str | None = None
    is_partial: bool = False  # Whether only the fields in `native` were unreadable.


class NativeRecord(Entity, frozen=True, kw_only=True):
    """Data with no mapping, in `native`."""


class UnknownEntity(Entity, frozen=True, kw_only=True):
    """A candidate's record of a kind that the model does not have. Only its format checks it."""

    kind: str = ""
    data: Any = None  # The whole record.


class Revision(Entity, frozen=True, kw_only=True):
    """Another value of the entity `entity_key`."""

    entity_key: str
    value: Entity
    conflicting_value: Entity | None = None  # `value` with the second of two conflicting statements of a field.


class SessionUpdate(Entity, frozen=True, kw_only=True):
    """A value of a session field outside the header, such as an earlier title."""

    title: str | None = None
    totals: Usage | None = None
    includes_subagents: bool = False  # Whether `totals` includes the subagents' tokens.


class Header(Entity, frozen=True, kw_only=True):
    """The session's own fields. `timestamp` is its start time."""

    session_id: str = ""
    agent_name: str | None = None
    source_format: str | None = None
    title: str | None = None
    cwd: str | None = None
    project_id: str | None = None
    scope: str | None = None
    parent_session_id: str | None = None
    parent_kind: str = "subagent"
    parent_call_id: str | None = None
    subagent_role: str | None = None
    lineage: Mapping[str, str] | None = None
    segments: Sequence[JsonObject] = ()
