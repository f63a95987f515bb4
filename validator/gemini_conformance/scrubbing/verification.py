"""Verify that a scrubbed copy leaks no word and has the original's structure. No message may quote the original."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gemini_conformance.conversion.serializer import serialize_to_records
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.native.discovery import RecordedSession, discover_sessions
from gemini_conformance.native.record_keys import TOKEN_COUNT_KEYS
from gemini_conformance.redaction import MARKER
from gemini_conformance.scrubbing.allow_list import WORD, get_allowed_words
from gemini_conformance.scrubbing.commits import SHORT_OPTIONS
from gemini_conformance.scrubbing.files import ScrubbedCopy
from gemini_conformance.scrubbing.placeholders import LARGE_NUMBER_BASE
from gemini_conformance.util.jsonio import JsonObject

_ESCAPE = re.compile(r"\\(?:u[0-9a-f]{4}|.)")
# Placeholder words, git's short options, drives, times and token counts
_GENERATED = re.compile(
    rf"s\d+[xX]|\b[A-Za-z]:(?=[ /])|"
    rf" {SHORT_OPTIONS.pattern}x?\b|T[\d:]{{8}}\.\d+|\"(?:{'|'.join(TOKEN_COUNT_KEYS)})\"\s*:\s*-?\d{{1,8}}"
)
_PADDING = re.compile(r"[xXé]+|A+|[aTZbcCe]")
"""Padding, and the single letters of IDs, times, models and exponents."""


def find_leaked_word(copy: ScrubbedCopy) -> str | None:
    """Describe where `copy` has a word that is neither on the allow-list nor generated, or return None."""
    max_counter = max(copy.values.placeholders.max_counter + 1, 9999)
    for name, data in copy.files.items():
        text = f"{name}\n{data.decode(errors='replace').replace(' xxxxxxx', ' ')}"
        for root_hash in copy.values.scrubbed_root_hashes:
            text = text.replace(root_hash, "")
        text = _GENERATED.sub(" ", _ESCAPE.sub(" ", text))
        for word in set(WORD.findall(text)):
            if not _is_allowed_word(word, max_counter):
                line = text.count("\n", 0, text.index(word))
                return f"a word that is not on the allow-list remains {f'in line {line}' if line else 'in a name'}"
    return None


def _is_allowed_word(word: str, max_counter: int) -> bool:
    if word.isdigit():
        return word in get_allowed_words() or (len(word) <= 64 and int(word) % LARGE_NUMBER_BASE <= max_counter)
    variants = (word, word.lstrip("xé"), word.removeprefix("x"))  # A placeholder's padding can adjoin a fixed text.
    return bool(_PADDING.fullmatch(word)) or any(variant.lower() in get_allowed_words() for variant in variants)


def find_structural_difference(originals: list[RecordedSession], copy: ScrubbedCopy, directory: Path) -> str | None:
    """Describe the first difference between the reference's output for `originals` and for `copy` in `directory`."""
    by_id = {session.id: session for session in discover_sessions([directory]).sessions}
    if sorted(by_id) != sorted(copy.values.scrub(session.id) for session in originals):
        return "the reference finds different sessions"
    comparer = _StructureComparer(copy.values.placeholders.numbers)
    for original in originals:
        expected_header, *expected_records = serialize_to_records(original)
        actual_header, *actual_records = serialize_to_records(by_id[copy.values.scrub(original.id)])
        # None marks the end, to detect a different record count. Headers come last, since they summarize the rest.
        pairs = zip([*expected_records, None, expected_header], [*actual_records, None, actual_header], strict=False)
        for expected, actual in pairs:
            if path := comparer.find_difference(expected, actual):
                record = expected or actual or {}
                line = get_extension(record).get("source", {}).get("line")
                kind = record["type"].rpartition("/")[2]
                return f"the reference reads the {kind}{f' of line {line}' if line else ''} differently, at {path}"
    return None


class _StructureComparer:
    """Records are equivalent if they differ only by a one-to-one replacement of values with placeholders."""

    def __init__(self, numbers: set[tuple[float, float]]) -> None:
        self._numbers = numbers
        self._placeholders: dict[str, str] = {}
        self._originals: dict[str, str] = {}

    def find_difference(self, expected: JsonObject | None, actual: JsonObject | None) -> str | None:
        """Return the path of the first field that differs, using the scrubbed keys of `actual`."""
        if expected is None or actual is None:
            return None if expected is actual else "its presence"
        is_redacted = any("truncated" in record and MARKER.search(str(record)) for record in (expected, actual))
        expected, actual = _normalize_record(expected, is_redacted), _normalize_record(actual, is_redacted)
        path = next(self._find_differences(expected, actual), None)
        return None if path is None else path or "its fields"

    def _find_differences(self, expected: Any, actual: Any) -> Iterator[str]:
        if isinstance(expected, dict) and isinstance(actual, dict) and len(expected) == len(actual):
            for (key, value), (actual_key, actual_value) in zip(expected.items(), actual.items(), strict=True):
                if not self._is_placeholder_for(key, actual_key):
                    yield ""
                elif value != actual_value or isinstance(value, bool) != isinstance(actual_value, bool):
                    yield from (f"/{actual_key}{path}" for path in self._find_differences(value, actual_value))
        elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
            for index, (value, actual_value) in enumerate(zip(expected, actual, strict=True)):
                yield from (f"/{index}{path}" for path in self._find_differences(value, actual_value))
        elif isinstance(expected, str) and isinstance(actual, str):
            if not self._is_placeholder_for(expected, actual):
                yield ""
        elif any(isinstance(variant, str) and MARKER.fullmatch(variant) for variant in (expected, actual)):
            return  # A number that was a password
        elif type(expected) is not type(actual) or isinstance(expected, dict | list):
            yield ""
        else:
            is_large_integer = type(expected) is int and min(expected, actual) >= 10**8
            if not (is_large_integer or expected == actual or (expected, actual) in self._numbers):
                yield ""

    def _is_placeholder_for(self, expected: str, actual: str) -> bool:
        """Placeholders contain a digit, unlike the format's keywords. Credentials share one redaction marker."""
        if expected == actual or MARKER.search(expected) or MARKER.search(actual):
            return True
        if self._placeholders.setdefault(expected, actual) != actual:
            return False
        return self._originals.setdefault(actual, expected) == expected and bool(re.search(r"\d", actual + expected))


def _normalize_record(record: JsonObject, is_redacted: bool) -> JsonObject:
    """Remove a gap's message, and the traces of redaction, which differ because a credential's name is scrubbed."""
    if record["type"] == "gap":
        return {"type": "gap", "reason": record.get("reason"), "source": get_extension(record).get("source")}
    normalized = {key: value for key, value in record.items() if not (is_redacted and key == "truncated")}
    if "missing" in record:
        normalized["missing"] = [loss for loss in record["missing"] if loss != "redacted_content"]
    return normalized
