"""Where an entity is: in the recording, and in an output file."""

from msgspec import Struct


class Position(Struct, frozen=True, gc=False, omit_defaults=True):
    """A position in a recording: a 1-based physical line, a 0-based index into a message array, or both."""

    segment: str
    line: int | None = None
    index: int | None = None

    def is_in_segment(self, segment: str) -> bool:
        """Whether `self.segment` is `segment`, relative to any ancestor or descendant directory but the root."""
        name = self.segment.replace("\\", "/")
        is_absolute = name.startswith("/") or ":" in name
        return f"/{segment}".endswith(f"/{name}") or (name.endswith(f"/{segment}") and not is_absolute)


class Location(Struct, frozen=True, gc=False):
    """A value in a converter's own output file. `json_pointer` is relative to the JSON value that starts on `line`."""

    file: str
    line: int
    json_pointer: str = ""
