"""What a feature is detected in: a file, a record, any JSON object or scalar, or a session of the reference."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from gemini_conformance.util.jsonio import JsonObject


class RecordingFile(Struct, frozen=True):
    path: PurePosixPath
    """Relative to the case's directory."""
    data: bytes
    records: list[JsonObject]
    all_paths: frozenset[PurePosixPath]
    """The paths of all the case's files."""

    @property
    def headers(self) -> list[JsonObject]:
        return [record for record in self.records if "sessionId" in record and "id" not in record]

    @property
    def is_document(self) -> bool:
        return any("messages" in header for header in self.headers)


class Feature(Struct, frozen=True):
    name: str
    advice: str
    """What a reader must do about it."""
    is_present: Callable[[Any], object]
    """Receives the subject of the table that lists the feature."""
    area: str | None = None
    """If set, the feature explains only the rules of this area, and a crash."""
