"""Find the fragments of secrets in a text that a converter may have truncated, reformatted or escaped."""

import html
import re
from collections.abc import Iterator
from itertools import compress, count
from urllib.parse import unquote

from gemini_conformance.redaction.patterns import SecretSpan, SecretValues, compile_regex
from gemini_conformance.redaction.syntax import COLOR_CODE

FRAGMENT_LENGTH = 6
_MIN_SECRET_LENGTH = 4
_ALPHANUMERIC = r"[^\W_]"
_ESCAPE = rf"{COLOR_CODE}|\\+(?:u[\da-fA-F]{{4}}|x[\da-fA-F]{{2}}|[nrt])|(?:%[\da-fA-F]{{2}})+|&#?\w{{1,8}};"


class FragmentFinder:
    """Compares only letters and digits, ignoring case, because escaping and wrapping change the other characters."""

    def __init__(self, secrets: SecretValues) -> None:
        self._kinds: dict[str, str] = {}
        """By each substring of FRAGMENT_LENGTH, and each shorter secret, the kind of its secret."""
        self._literals: dict[str, str] = {}
        """The secrets that consist mostly of symbols."""
        for value, kind in secrets.items():
            for skeleton in {_to_skeleton(value), _to_skeleton(compile_regex(_ESCAPE).sub(_decode_match, value))}:
                if len(skeleton) >= _MIN_SECRET_LENGTH:
                    self._kinds |= dict.fromkeys(_iter_windows(skeleton, min(len(skeleton), FRAGMENT_LENGTH)), kind)
                elif len(value) >= _MIN_SECRET_LENGTH:
                    self._literals[value] = kind
        self._lengths = set(map(len, self._kinds))

    def find_spans(self, text: str) -> list[SecretSpan]:
        """Return the spans of `text` that match part of a secret. They can overlap."""
        spans = []
        for literal, kind in self._literals.items():
            offset = -1
            while (offset := text.find(literal, offset + 1)) >= 0:
                spans.append((offset, offset + len(literal), kind))
        decoded = compile_regex(_ESCAPE).sub(_decode_padded_match, text)
        for variant in {text, decoded}:
            if matches := list(self._find_in_skeleton(_to_skeleton(variant))):
                offsets = [match.start() for match in re.compile(_ALPHANUMERIC).finditer(variant)]
                spans += [(offsets[start], offsets[end - 1] + 1, kind) for start, end, kind in matches]
        return spans

    def _find_in_skeleton(self, skeleton: str) -> Iterator[SecretSpan]:
        for length in self._lengths:
            for start in compress(count(), map(self._kinds.__contains__, _iter_windows(skeleton, length))):
                yield start, start + length, self._kinds[skeleton[start : start + length]]


def _to_skeleton(text: str) -> str:
    """Return the letters and digits of `text` in lower case, one character for each."""
    return re.sub(r"[\W_]+", "", text).replace("İ", "i").lower()


def _iter_windows(text: str, length: int) -> Iterator[str]:
    return (text[start : start + length] for start in range(len(text) - length + 1))


def _decode_match(match: re.Match[str]) -> str:
    escape = match[0]
    if escape.startswith("%"):
        return unquote(escape)
    if escape.startswith("&"):
        return html.unescape(escape)
    return chr(int(code[1], 16)) if (code := compile_regex(r"\\+[ux](\w+)").fullmatch(escape)) else ""


def _decode_padded_match(match: re.Match[str]) -> str:
    """Keep the length, so that offsets in the decoded text are valid in the original."""
    return _decode_match(match).ljust(len(match[0]))
