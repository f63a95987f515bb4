"""Detect a converter that changes or deletes the recordings in its input."""

import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from gemini_conformance.findings import Finding, Place, Rule, quote_value

READ_ONLY = Rule(
    "run/read-only",
    "A converter does not change or delete a recording.",
    "Open recordings for reading only: gemini-cli resumes sessions from them. Repair or migrate a copy.",
)


def list_recordings(directory: Path) -> list[str]:
    """Return the relative POSIX paths of the files that are under a `chats` directory within `directory`."""
    names = []
    for root, _, file_names in os.walk(directory):
        parts = root.removeprefix(str(directory)).split(os.sep)[1:]  # noqa: PTH206
        if "chats" in parts:
            names += ["/".join([*parts, name]) for name in file_names]
    return sorted(names)


def compute_checksums(directory: Path, names: Iterable[str]) -> dict[str, int | None]:
    """Return the CRC-32 of each file in `names`, or None if it is not a readable regular file."""
    return {name: _compute_checksum(directory / name) for name in names}


def find_changes(directory: Path, checksums: dict[str, int | None]) -> Iterator[Finding]:
    """Yield a finding for each file in `directory` that no longer matches `checksums`."""
    for name, checksum in compute_checksums(directory, checksums).items():
        if checksum != checksums[name]:
            verb = "changed" if os.path.lexists(directory / name) else "deleted"
            yield Finding(READ_ONLY, f"The converter {verb} {quote_value(name, 400)}.", recording=Place(name))


def _compute_checksum(path: Path) -> int | None:
    try:
        return zlib.crc32(path.read_bytes()) if path.is_file() else None
    except OSError:
        return None
