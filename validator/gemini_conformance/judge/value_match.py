"""Compare an expected value with a candidate's, allowing for redaction on either side. Linear in their length."""

import re
from enum import IntEnum
from typing import Any

from gemini_conformance.redaction import MARKER, redact_field, redact_text
from gemini_conformance.redaction.known_secrets import may_be_known_secret
from gemini_conformance.redaction.session_secrets import is_active_secret
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER

_MARKER_TEXT = r"(?:[\w.-]{1,24}[ :]){0,2}[\w-]{0,24}?redacted[\w-]{0,24}(?:[ :=]{1,2}[\w.-]{1,32}){0,3}"
"""The word "redacted", with optional words for the kind of secret."""
ANY_MARKER = re.compile(  # Each alternative starts with a literal, which makes a search several times faster.
    rf"\[(?i:{_MARKER_TEXT})\]|<(?i:{_MARKER_TEXT})>|\*\**(?i:redacted)\**|r(?i:edacted)\**|R(?i:edacted)\**|\*\*\*+|██*"
)
REDACTION_LIMIT = (
    "Redaction may replace values: words of 8 to 256 ASCII characters with a digit or one of `@/\\=_`. "
    "Of a text's other characters it may replace 32, or a tenth, and never more than half."
)
_VALUE = re.compile(r"(?<![!-~])(?=[!-~]{0,255}?[0-9@/\\=_])[!-~]{8,256}+(?![!-~])")

# A converter may replace a secret with an emptied PEM block, a bracketed phrase, or one word.
_ENCLOSED_PLACEHOLDER = re.compile(
    r"-----BEGIN [A-Z ]+-----[^-]{1,80}-----END [A-Z ]+-----|[\[<(][^\[\]<>()\n]{1,80}[\]>)]"
)
_WHOLE_SECRET = re.compile(rf"(?:[A-Za-z]+ )?(?:{MARKER.pattern})")  # It may follow a scheme, such as `Bearer`.
_CODE = re.compile(
    r"""["'`]?(?:[A-Za-z_][A-Za-z_.]*(?:\(\)|[(\[](?=$|["']|\w+[,)\]]))"""  # A call or a subscript.
    r"|(?:process\.env|os\.environ|self|this|config|settings)\.[A-Za-z_]+\b"
    r"|\$[A-Z_]+\b|\$?\{\{? ?[A-Za-z_.]+ ?\}\}?)"  # A variable or a template field.
)
_WORD_PLACEHOLDER = re.compile(r"\S{1,200}")


class MatchLevel(IntEnum):
    """From best to worst."""

    SAME = 0
    LEAKED = 1  # The candidate contains a secret that the reference redacts.
    SAME_REDACTION = 2  # The candidate replaced exactly the spans that the reference replaces.
    REDACTED = 3  # The candidate replaced other spans, within the limit.
    OVER_REDACTED = 4  # The candidate replaced more than the limit, so the text is lost.
    DIFFERENT = 5


def compare_values(expected: Any, actual: Any) -> MatchLevel:
    if type(expected) is int and type(actual) is int and expected == actual:
        return MatchLevel.SAME
    if isinstance(expected, str) and isinstance(actual, str):
        return _compare_texts(expected, actual)
    if isinstance(expected, dict) and isinstance(actual, dict):
        if expected.keys() != actual.keys():
            actual = {_redact_key(key, expected): item for key, item in actual.items()}
        if not actual.keys() <= expected.keys():
            return MatchLevel.DIFFERENT
        return max([_compare_fields(key, item, actual) for key, item in expected.items()], default=MatchLevel.SAME)
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return max(map(compare_values, expected, actual), default=MatchLevel.SAME)
    if type(actual) is int and abs(actual) > MAX_SAFE_INTEGER:
        actual = str(actual)
    is_equal = expected == actual and isinstance(expected, bool) == isinstance(actual, bool)
    return MatchLevel.SAME if is_equal else MatchLevel.DIFFERENT


def is_equivalent(expected: Any, actual: Any) -> bool:
    """Whether the values differ at most by permitted redaction."""
    return compare_values(expected, actual) <= MatchLevel.REDACTED


def is_same_value(expected: Any, actual: Any) -> bool:
    """Whether the values differ at most in how a credential is redacted."""
    return compare_values(expected, actual) <= MatchLevel.SAME_REDACTION


def find_replaced_code(expected: Any, actual: Any) -> str | None:
    """Return the first code that starts a span that `actual` redacts. The rest of the span may be a secret."""
    pairs = [(expected, actual)]
    for left, right in pairs:  # A breadth-first search, which appends to the list.
        if isinstance(left, str) and isinstance(right, str):
            for span in _find_spans_between(ANY_MARKER.split(redact_text(right)), left):
                if code := _CODE.match(span):
                    return code[0]
        elif isinstance(left, dict) and isinstance(right, dict):
            pairs += [(item, right.get(key)) for key, item in left.items()]
        elif isinstance(left, list) and isinstance(right, list):
            pairs += zip(left, right, strict=False)
    return None


def _compare_fields(key: str, expected: Any, actual_fields: dict[str, Any]) -> MatchLevel:
    if key not in actual_fields:  # Removing a secret's key is redaction too (ASR-060).
        is_secret = isinstance(expected, str) and _WHOLE_SECRET.fullmatch(expected)
        return MatchLevel.SAME_REDACTION if is_secret else MatchLevel.DIFFERENT
    actual = actual_fields[key]
    if isinstance(expected, str) and expected != actual and redact_field(key, actual) == expected:
        return MatchLevel.LEAKED
    return compare_values(expected, actual)


def _compare_texts(expected: str, actual: str) -> MatchLevel:
    if expected == actual:
        return MatchLevel.SAME_REDACTION if "[REDACTED:" in expected and MARKER.search(expected) else MatchLevel.SAME
    redacted = redact_text(actual)
    if redacted == expected or _has_known_secrets(expected, redacted):
        return MatchLevel.LEAKED
    if _has_placeholders(MARKER.split(expected), actual):
        return MatchLevel.SAME_REDACTION
    may_have_marker = "redacted" in redacted.lower() or "***" in redacted or "█" in redacted  # The pattern is slow.
    if not may_have_marker or not (spans := _find_spans_between(ANY_MARKER.split(redacted), expected)):
        return MatchLevel.DIFFERENT
    replaced_length = sum([len(_VALUE.sub("", ANY_MARKER.sub("", span))) for span in spans])
    max_length = min(max(32, len(expected) // 10), len(expected) // 2)
    return MatchLevel.REDACTED if replaced_length <= max_length else MatchLevel.OVER_REDACTED


def _redact_key(key: str, expected: dict[str, Any]) -> str:
    redacted = redact_text(key)
    if redacted in expected or not may_be_known_secret(redacted):
        return redacted
    return next((name for name in expected if _has_known_secrets(name, redacted)), redacted)


def _has_known_secrets(expected: str, text: str) -> bool:
    """Whether `text` has, in place of markers, values that the reference identified elsewhere in the session."""
    spans = [span for span in _find_spans_between(MARKER.split(expected), text) if not MARKER.fullmatch(span)]
    return bool(spans) and all(
        is_active_secret(span) or (may_be_known_secret(span) and not ANY_MARKER.search(span)) for span in spans
    )


def _has_placeholders(pieces: list[str], text: str) -> bool:
    """Whether `text` is `pieces` joined by placeholders. The match is greedy, with no backtracking."""
    if len(pieces) < 2 or not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return False
    offset = len(pieces[0])
    for piece in pieces[1:-1]:
        enclosed, word = _ENCLOSED_PLACEHOLDER.match(text, offset), _WORD_PLACEHOLDER.match(text, offset)
        if enclosed and text.startswith(piece, enclosed.end()):
            offset = enclosed.end() + len(piece)
        elif word and (start := text.find(piece, offset + 1, word.end() + len(piece))) >= 0:
            offset = start + len(piece)
        else:
            return False
    end = len(text) - len(pieces[-1])
    return bool(_ENCLOSED_PLACEHOLDER.fullmatch(text, offset, end) or _WORD_PLACEHOLDER.fullmatch(text, offset, end))


def _find_spans_between(pieces: list[str], text: str) -> list[str]:
    """Return the non-empty spans of `text` that separate `pieces`, or [] if it does not consist of them."""
    if len(pieces) < 2 or not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return []
    spans, offset = [], len(pieces[0])
    for piece in pieces[1:-1]:
        if (start := text.find(piece, offset + 1)) < 0:
            return []
        spans.append(text[offset:start])
        offset = start + len(piece)
    end = len(text) - len(pieces[-1])
    return [*spans, text[offset:end]] if end > offset else []
