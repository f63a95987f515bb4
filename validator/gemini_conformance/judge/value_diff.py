"""Describe the difference between two values, and suggest its cause."""

import json
import unicodedata
from bisect import bisect_left
from typing import Any, NamedTuple

from gemini_conformance.findings import format_count, quote_value
from gemini_conformance.judge.value_match import ANY_MARKER, is_equivalent
from gemini_conformance.redaction.session_secrets import redact_quoted
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER

_EXCERPT_LENGTH = 80
_CONTEXT_LENGTH = 24
_WINDOW_MARGIN = 1 << 16
"""How many characters on each side of the first difference of two texts are redacted for an excerpt."""
_CHUNK_LENGTH = 1 << 12
_CONTROL_NAMES = {"\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\x1b": "ESCAPE", "\x00": "NULL"}


class _Window(NamedTuple):
    """Two redacted values. For long texts, only the range around their first difference."""

    expected: Any
    actual: Any
    offset: int = 0
    omitted_length: int = 0
    """The number of expected characters outside the window."""


def format_difference(expected: Any, actual: Any) -> str:
    """Return `is X; expected Y`. Long values are shown from their first difference."""
    is_different, window = expected != actual, _redact_window(expected, actual)
    expected, actual = window.expected, window.actual
    if is_different and expected == actual:
        return f"differs from the recording inside a credential: {quote_value(actual)}"
    path, inner_expected, inner_actual = _find_first_difference(expected, actual)
    is_long = max(len(_serialize(expected)), len(_serialize(actual))) > _EXCERPT_LENGTH
    prefix = f"has at `{quote_value(path, 60)[1:-1]}`" if path and is_long else "is"
    if is_long and isinstance(inner_expected, dict) and isinstance(inner_actual, dict):
        keys = {"has the field": inner_actual.keys() - inner_expected, "lacks": inner_expected.keys() - inner_actual}
        if description := " and ".join(f"{verb} {quote_value(min(names))}" for verb, names in keys.items() if names):
            return f"{description} at `{quote_value(path, 60)[1:-1]}`" if path else description
    expected_text, actual_text = map(_serialize, (inner_expected, inner_actual) if is_long else (expected, actual))
    needs_excerpt = max(len(expected_text), len(actual_text)) > _EXCERPT_LENGTH
    start = max(get_common_prefix_length(expected_text, actual_text) - _CONTEXT_LENGTH, 0) if needs_excerpt else 0
    description = f"{prefix} {_cut_excerpt(actual_text, start)}; expected {_cut_excerpt(expected_text, start)}"
    if isinstance(inner_expected, str) and isinstance(inner_actual, str):
        return description + _describe_divergence(inner_expected, inner_actual, window, is_excerpt=bool(start))
    return description


def suggest_hint(expected: Any, actual: Any) -> str | None:
    """Return a hint if the difference is typical of a known bug."""
    _, expected, actual = _find_first_difference(expected, actual)
    if isinstance(actual, int | float) and isinstance(expected, str) and expected.lstrip("-").isdigit():
        if abs(actual) > MAX_SAFE_INTEGER:
            return "The integer was rounded by conversion to float. Write an integer above 2^53 as a string (ASR-077)."
        return "Keep the JSON type: a string of digits stays a string."
    if not (isinstance(expected, str) and isinstance(actual, str)):
        return None
    index = get_common_prefix_length(expected, actual)
    expected_character, actual_character = expected[index : index + 1], actual[index : index + 1]
    start = expected.rfind(" ", 0, index) + 1  # No conversion or normalization reaches across a space.
    expected, actual = expected[start:], actual[start:]
    if expected.replace("\r\n", "\n") == actual.replace("\r\n", "\n"):
        return "Line ends were converted. Read and write without newline translation."
    if (expected_character.isspace() or actual_character.isspace()) and expected.split() == actual.split():
        return "Only white space differs. Do not trim, wrap or join text with anything (ASR-014)."
    if unicodedata.normalize("NFKC", expected) == unicodedata.normalize("NFKC", actual):
        return "Only the Unicode form differs. Do not normalize text."
    if not expected_character.isascii() and actual_character in ("?", "\ufffd", "Ã", "Â", "â", "ð"):
        return "Read and write UTF-8, and let a lone surrogate pass through as its JSON escape."
    return None


def _redact_window(expected: Any, actual: Any) -> _Window:
    """Use whole values unless the excerpt is far from each cut, because a cut secret matches no pattern."""
    if isinstance(expected, str) and isinstance(actual, str) and max(len(expected), len(actual)) > _WINDOW_MARGIN:
        index = get_common_prefix_length(expected, actual)
        start, end = max(index - _WINDOW_MARGIN, 0), index + _WINDOW_MARGIN
        expected_part, actual_part = redact_quoted(expected[start:end]), redact_quoted(actual[start:end])
        index = get_common_prefix_length(expected_part, actual_part)
        distances = [index] if start else []
        distances += [
            len(part) - index for part, text in ((expected_part, expected), (actual_part, actual)) if end < len(text)
        ]
        if expected_part != actual_part and all(distance > _WINDOW_MARGIN // 2 for distance in distances):
            return _Window(expected_part, actual_part, start, start + max(len(expected) - end, 0))
    return _Window(redact_quoted(expected), redact_quoted(actual))


def _find_first_difference(expected: Any, actual: Any, path: str = "") -> tuple[str, Any, Any]:
    """Return the path of the first nested difference, and the expected and actual values there."""
    steps: list[Any] = []
    if isinstance(expected, dict) and isinstance(actual, dict):
        steps = [key for key in expected if key in actual]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        steps = list(range(len(expected)))
    for step in steps:
        if not is_equivalent(expected[step], actual[step]):
            return _find_first_difference(expected[step], actual[step], f"{path}/{step}")
    return path, expected, actual


def _describe_divergence(expected: str, actual: str, window: _Window, *, is_excerpt: bool) -> str:
    index = get_common_prefix_length(expected, actual)
    if ANY_MARKER.match(actual, index):
        return ""
    characters = actual[index : index + 1], expected[index : index + 1]
    common_length = window.offset + index
    if not all(character.isascii() and character.isprintable() for character in characters):
        return f" (character {common_length + 1} is {', not '.join(map(_describe_character, characters))})"
    if is_excerpt and index == len(actual):
        return f" (it ends after {common_length} of {format_count(len(expected) + window.omitted_length, 'character')})"
    return f" (from character {common_length + 1})" if is_excerpt else ""


def _describe_character(character: str) -> str:
    name = character and (_CONTROL_NAMES.get(character) or unicodedata.name(character, ""))
    return f"U+{ord(character):04X} {name}".rstrip() if character else "the end"


def get_common_prefix_length(first: str, second: str) -> int:
    """Skip equal chunks, and bisect the first unequal one."""
    start, length = 0, min(len(first), len(second))
    while (end := start + _CHUNK_LENGTH) < length and first[start:end] == second[start:end]:
        start = end
    indexes = range(start, min(end, length))
    return start + bisect_left(indexes, True, key=lambda index: first[start : index + 1] != second[start : index + 1])


def _serialize(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _cut_excerpt(text: str, start: int) -> str:
    end = start + _EXCERPT_LENGTH
    return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")
