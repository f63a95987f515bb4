"""The content of a message or a tool result."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

type Claims = Mapping[str, Any]
"""By format-neutral name, values that only a candidate states, such as an exit code. The reference states none."""

NO_CLAIMS: Claims = frozendict()


class Part(Struct, frozen=True, gc=False, kw_only=True):
    author: str | None = None
    origin: str | None = None
    native: Any = None  # Native fields that have no attribute.
    claims: Claims = NO_CLAIMS


class TextPart(Part, frozen=True, kw_only=True):
    text: str


class Thought(Part, frozen=True, kw_only=True):
    description: str | None
    subject: Any = None
    timestamp: Any = None
    is_continuation: bool = False  # Whether a candidate wrote it in the same part as the preceding thought.


class MediaPart(Part, frozen=True, kw_only=True):
    """An image, audio or a file. `data` is the Base64 content; a link has only `uri`."""

    kind: Literal["image", "audio", "file", "link"]
    mime_type: str | None
    data: str | None = None
    uri: str | None = None
    name: str | None = None
    is_wrapped: bool = False  # Whether it was found inside the preceding part, which is of an unknown kind.

    @property
    def payload(self) -> str | None:
        """The content or the link. None if only the existence of the media is stated."""
        return self.uri if self.kind == "link" else self.data


class NativePart(Part, frozen=True, kw_only=True):
    """A part of an unknown kind. All of it is in `native`."""


class UnknownPart(Part, frozen=True, kw_only=True):
    """A candidate's part of a kind that the model does not have. Only its format checks it."""

    kind: str = ""
    data: Any = None  # The whole part.
