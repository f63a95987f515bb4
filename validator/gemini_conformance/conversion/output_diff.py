"""Compare two outputs of one session by the recorded values that they contain, regardless of redaction."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gemini_conformance.conversion.recorded_values import get_record_key, iter_recorded_values
from gemini_conformance.redaction import MARKER
from gemini_conformance.redaction.known_secrets import KnownSecrets
from gemini_conformance.redaction.patterns import SecretValues
from gemini_conformance.util.jsonio import JsonObject, NotJsonError, decode


def iter_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=1 << 20) as file:
        yield from file


def decode_record(line: bytes) -> JsonObject:
    """Decode `line`. A corrupt line becomes a record that contains its text, so that it counts as content."""
    try:
        record = decode(line)
    except NotJsonError:
        record = None
    return record if isinstance(record, dict) else {"text": line.decode(errors="surrogateescape").strip()}


class OutputDiff:
    """The records of the output at `old_path` that differ from those at `new_path`."""

    def __init__(self, old_path: Path, new_path: Path) -> None:
        self._new_path = new_path
        new_hashes = set(map(hash, iter_lines(new_path)))
        self._records = [decode_record(line) for line in iter_lines(old_path) if hash(line) not in new_hashes]
        self.exposed_secrets: SecretValues = {}
        """The values that the old output redacts, and that the new one contains."""
        self._restore_records()

    def find_secrets(self) -> SecretValues:
        """Return the secrets that the old output contains."""
        found: SecretValues = {}
        KnownSecrets().redact(self._records, found)
        return found

    def has_unique_values(self, secrets: KnownSecrets | None, other_paths: Iterable[Path]) -> bool:
        """Return whether the old output has a value that is neither in the new one nor in `other_paths`.

        The old output is redacted first, unless `secrets` is None.
        """
        records = self._records if secrets is None else secrets.redact(self._records)
        missing = {value for record in records for value in iter_recorded_values(record)}
        for path in (self._new_path, *other_paths):
            for line in iter_lines(path):
                if not missing:
                    return False
                missing.difference_update(iter_recorded_values(decode_record(line)))
        return bool(missing)

    def _restore_records(self) -> None:
        """Replace each redacted string with the new output's string at its position, if they match."""
        indexes = {
            get_record_key(record): index for index, record in enumerate(self._records) if "[REDACTED:" in str(record)
        }
        for new_record in map(decode_record, iter_lines(self._new_path)) if indexes else ():
            if (index := indexes.get(get_record_key(new_record))) is not None:
                self._records[index] = self._restore_value(self._records[index], new_record)

    def _restore_value(self, old: Any, new: Any) -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return {key: self._restore_value(item, new.get(key)) for key, item in old.items()}
        if isinstance(old, list) and isinstance(new, list):
            return [*map(self._restore_value, old, new), *old[len(new) :]]
        if isinstance(old, str) and isinstance(new, str) and (found := _match_markers(old, new)):
            self.exposed_secrets |= {value: kind for value, kind in found.items() if not MARKER.search(value)}
            return new
        return old


def _match_markers(redacted: str, text: str) -> SecretValues:
    """Return the substrings of `text` that the markers of `redacted` replace, or {} if the rest differs."""
    first, *pieces = MARKER.split(redacted)
    if not text.startswith(first):
        return {}
    found, offset = {}, len(first)
    for number, (marker, piece) in enumerate(zip(MARKER.findall(redacted), pieces, strict=True), 1):
        end = text.find(piece, max(offset + 1, len(text) - len(piece) if number == len(pieces) else 0))
        if end < 0:
            return {}
        found[text[offset:end]] = marker.removeprefix("[REDACTED:").removesuffix("]")
        offset = end + len(piece)
    return found
