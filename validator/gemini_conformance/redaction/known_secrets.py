"""Remove a secret that was found once from every other text of its session, whatever its context there."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any
lazy import json
lazy from urllib.parse import quote, unquote

from gemini_conformance.redaction.fields import redact
from gemini_conformance.redaction.patterns import SecretSpan, SecretValues, compile_regex
from gemini_conformance.redaction.syntax import COLOR_CODE
from gemini_conformance.redaction.texts import MARKER, replace_spans
from gemini_conformance.redaction.values import is_placeholder, is_random
from gemini_conformance.util.jsonio import decode, encode
from gemini_conformance.util.scanning import Scanner

_MIN_LENGTH = 8
_MIN_PHRASE_LENGTH = 20
_MAX_PHRASE_LENGTH = 64
_PREFIX_LENGTH = 48
"""The scanner finds this many characters of a secret, and a string comparison checks the rest."""
_SEPARATOR = rf"(?u:\s)+|{COLOR_CODE}"
_ESCAPED_WHITESPACE_BYTES = b" \\nrtf"


def is_distinctive(value: str) -> bool:
    """Return whether `value` is unlikely to occur in ordinary text, unlike `1234`, `postgres` or `my-service`."""
    if len(value) < _MIN_LENGTH or len(set(value)) < 5:
        return False
    if value.isdigit():
        return len(value) >= 10 and value not in "01234567890"
    if compile_regex(r"[A-Za-z _.:/-]+$").match(value):
        is_phrase = len(value) >= _MIN_PHRASE_LENGTH and not compile_regex(r"[.:/]").search(value)
        return is_phrase or (is_random(value, _MIN_LENGTH) and not value[1:].islower()) or is_random(value)
    return not compile_regex(r"[\d .:/-]+$").match(value)  # A date, a version or an address.


def may_be_known_secret(text: str) -> bool:
    """Return whether `text` can be a secret that `KnownSecrets` replaces, rather than a placeholder or prose."""
    compact = _compact(text)
    if len(compact) < _MIN_LENGTH or is_placeholder(compact) or compile_regex(r"[A-Z_-]+$|-----").match(compact):
        return False
    return " " not in text or (len(text) <= _MAX_PHRASE_LENGTH and is_distinctive(text))


class KnownSecrets:
    """An immutable set of secrets. It finds each one as is, JSON-escaped, percent-encoded, or wrapped across rows."""

    def __init__(self, values: SecretValues | None = None, session_ids: Sequence[str] = ()) -> None:
        self.values = values or {}
        self._session_ids = session_ids

    def __reduce__(self) -> tuple[object, ...]:
        return KnownSecrets, (self.values, self._session_ids)  # A scanner is not picklable.

    def merge(self, found: SecretValues) -> KnownSecrets:
        """Add the distinctive values of `found`, but no part of a session ID. Return `self` if none is new."""
        added = {
            value: kind
            for value, kind in found.items()
            if value not in self.values and is_distinctive(value) and not any(value in id_ for id_ in self._session_ids)
        }
        return KnownSecrets(self.values | added, self._session_ids) if added else self

    def redact(self, value: Any, found: SecretValues | None = None) -> Any:
        """Like `redaction.redact`, and also remove these secrets. `value` is a text or any JSON value."""
        value = redact(value, found)
        while self.values and (cleaned := self.remove(value)) != value:
            value = redact(cleaned, found)
        return value

    def remove(self, value: Any) -> Any:
        """Return a copy of the JSON `value` in which markers replace these secrets, and no others."""
        if isinstance(value, str):
            return replace_spans(value, self._find_spans(value)) if self.values else value
        if isinstance(value, list):
            return list(map(self.remove, value))
        if isinstance(value, dict):
            return {self.remove(key): self.remove(item) for key, item in value.items()}
        return value

    def may_occur_in(self, line: bytes) -> bool:
        """A prefilter for the encoded JSON `line`: if it returns False, `remove` changes nothing."""
        if not self.values:
            return False
        return b"\\u" in line or bool(self._json_scanner.find(_strip_encoded_whitespace(line)))

    def occur_in(self, lines: Iterable[bytes]) -> bool:
        """Return whether any of the JSON `lines` contains one of these secrets."""
        return any(self.remove(record) != record for record in map(decode, filter(self.may_occur_in, lines)))

    @cached_property
    def _spellings(self) -> list[tuple[str, str, str]]:
        """`(compact, spelling, kind)` for each spelling of each secret. `compact` has no whitespace."""
        kinds = {spelling: kind for value, kind in self.values.items() for spelling in _iter_spellings(value)}
        return [(compact, spelling, kind) for spelling, kind in kinds.items() if (compact := _compact(spelling))]

    @cached_property
    def _text_scanner(self) -> Scanner:
        return _create_scanner(compact.encode("ascii", "replace") for compact, _, _ in self._spellings)

    @cached_property
    def _json_scanner(self) -> Scanner:
        return _create_scanner(_strip_encoded_whitespace(encode(compact)[1:-1]) for compact, _, _ in self._spellings)

    def _find_spans(self, text: str) -> list[SecretSpan]:
        compact_text = _compact(text)
        if not (ends_by_index := self._text_scanner.find(compact_text.encode("ascii", "replace"))):
            return []
        separators = list(compile_regex(_SEPARATOR).finditer(text))
        skipped_lengths = list(accumulate((len(match[0]) for match in separators), initial=0))
        compact_offsets = [match.start() - length for match, length in zip(separators, skipped_lengths, strict=False)]

        def to_original_offset(offset: int) -> int:
            return offset + skipped_lengths[bisect_right(compact_offsets, offset)]

        spans = [(*match.span(), "") for match in MARKER.finditer(text)]
        for index, ends in ends_by_index.items():
            compact, spelling, kind = self._spellings[index]
            for offset in (end - min(len(compact), _PREFIX_LENGTH) for end in ends):
                if compact_text.startswith(compact, offset):
                    start, end = to_original_offset(offset), to_original_offset(offset + len(compact) - 1) + 1
                    if text[start:end] == spelling or compile_regex(rf"[\r\n]|{COLOR_CODE}").search(text, start, end):
                        spans.append((start, end, kind))
        return merge_spans(spans)


def _iter_spellings(value: str) -> Iterator[str]:
    yield value.strip()
    spellings = [json.dumps(value)[1:-1], quote(value, safe="", errors="replace"), unquote(value)]
    spellings.append(compile_regex(r"\\+([\\\"'/$!])").sub(r"\1", value))
    yield from filter(is_distinctive, spellings)
    if len(lines := compile_regex(r"\n|\\+n").split(value)) > 1:  # A private key can be quoted in part.
        yield from (line for line in map(str.strip, lines) if is_random(line, 40))


def _compact(text: str) -> str:
    return "".join((compile_regex(COLOR_CODE).sub("", text) if "\x1b" in text or "u001b" in text else text).split())


def _strip_encoded_whitespace(data: bytes) -> bytes:
    """Delete every byte that the JSON encoding of whitespace can contain. A secret loses the same bytes as a text."""
    return data.translate(None, _ESCAPED_WHITESPACE_BYTES)


def _create_scanner(literals: Iterable[bytes]) -> Scanner:
    return Scanner([["".join(rf"\x{byte:02x}" for byte in literal[:_PREFIX_LENGTH]) or '"'] for literal in literals])


def merge_spans(spans: list[SecretSpan]) -> list[SecretSpan]:
    """Join overlapping `spans`. One with an empty kind is an existing marker: omit it, and the spans inside it."""
    merged: list[SecretSpan] = []
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if not merged or start >= merged[-1][1]:
            merged.append((start, end, kind))
        elif end > merged[-1][1]:
            merged[-1] = (merged[-1][0], end, merged[-1][2] or kind)
    return [span for span in merged if span[2]]
