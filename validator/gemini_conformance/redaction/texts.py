"""Find and replace the secrets in a text, including those split by color codes or by line wrapping."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

from gemini_conformance.redaction import (
    call_arguments,
    context_patterns,
    named_values,
    private_keys,
    providers,
    proximity,
    secret_lists,
    sentences,
    tables,
)
from gemini_conformance.redaction.patterns import SecretPattern, SecretSpan, SecretValues, compile_regex
from gemini_conformance.redaction.syntax import COLOR_CODE
from gemini_conformance.util.scanning import Scanner

MARKER = re.compile(r"\[REDACTED:[a-z-]+\]")

# Where two matches overlap, the earlier pattern wins.
_PATTERN_MODULES = (
    private_keys,
    providers,
    context_patterns,
    named_values,
    secret_lists,
    tables,
    call_arguments,
    sentences,
    proximity,
)
_PATTERNS: list[SecretPattern] = [pattern for module in _PATTERN_MODULES for pattern in module.PATTERNS]
# Keywords that occur only in encoded JSON: a color code, a list of options, and a number or a list under a password.
_JSON_KEYWORDS = (r"u001b\[", '","-', r'(?i)(?:password|passwd|_pass|secret)":[\d\[{]')
_PATTERN_INDEXES: dict[str, list[int]] = {keyword: [] for keyword in _JSON_KEYWORDS}
"""The patterns that have each keyword. A shared keyword is compiled once."""
for _index, _pattern in enumerate(_PATTERNS):
    for _keyword in _pattern.keywords:
        _PATTERN_INDEXES.setdefault(_keyword, []).append(_index)
_KEYWORDS = list(_PATTERN_INDEXES)
_SCANNER = Scanner([[keyword] for keyword in _KEYWORDS], Path(__file__).parent / "__pycache__" / "keywords.hyperscan")
_MAX_PASS_COUNT = 8
_MIN_TEXT_LENGTH = len("pw=1234")


def find_keywords(data: bytes) -> list[int]:
    """Return the sorted end offsets of keywords in the encoded JSON `data`. With none, `redact` changes nothing."""
    return sorted(end for ends in _SCANNER.find(data).values() for end in ends)


def redact_text(text: str, found: SecretValues | None = None) -> str:
    """Replace the secrets in `text`, and add them to `found`. A marker changes the context, so repeat until stable."""
    for _ in range(_MAX_PASS_COUNT):
        if not (spans := find_secrets(text)):
            break
        text = replace_spans(text, spans, found)
    return text


def find_secrets(text: str) -> list[SecretSpan]:
    if "\x1b[" in text or "u001b[" in text:
        return _find_skipping(text, COLOR_CODE, _find_plain_secrets)
    return _find_plain_secrets(text)


def find_wrapped_secrets(screen: str, secrets: SecretValues) -> list[SecretSpan]:
    """Find `secrets` on the terminal `screen`, wherever its rows wrap. Wraps are not marked, so none is assumed."""
    if not secrets:
        return []

    def find_values(text: str) -> list[SecretSpan]:
        pattern = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
        return [(*match.span(), secrets[match[0]]) for match in re.finditer(pattern, text)]

    return _find_skipping(screen, r"\n", find_values)


def replace_spans(text: str, spans: list[SecretSpan], found: SecretValues | None = None) -> str:
    """Replace the `spans` of `text` with markers, and add their values to `found`."""
    if not spans:
        return text
    pieces, offset = [], 0
    for start, end, kind in spans:
        pieces += [text[offset:start], f"[REDACTED:{kind}]"]
        offset = end
        if found is not None:
            found.setdefault(compile_regex(COLOR_CODE).sub("", text[start:end]), kind)
    return "".join([*pieces, text[offset:]])


def _find_skipping(text: str, skipped_pattern: str, find: Callable[[str], list[SecretSpan]]) -> list[SecretSpan]:
    """Apply `find` to `text` with the matches of `skipped_pattern` removed. Return offsets in `text` itself."""
    skipped_ranges = [match.span() for match in compile_regex(skipped_pattern).finditer(text)]
    starts, ends = [0, *(end for _, end in skipped_ranges)], [*(start for start, _ in skipped_ranges), len(text)]
    pieces = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    offsets = list(accumulate(map(len, pieces), initial=0))

    def to_original_offset(offset: int) -> int:
        piece_index = bisect_right(offsets, offset) - 1
        return starts[piece_index] + offset - offsets[piece_index]

    spans = find("".join(pieces))
    return [(to_original_offset(start), to_original_offset(end - 1) + 1, kind) for start, end, kind in spans]


def _find_plain_secrets(text: str) -> list[SecretSpan]:
    if len(text) < _MIN_TEXT_LENGTH:
        return []
    # A marker is no keyword. One byte for each character, so that byte offsets equal text offsets.
    masked = MARKER.sub(lambda marker: "\0" * len(marker[0]), text) if "[REDACTED:" in text else text
    if not (keywords := _SCANNER.find(masked.encode("ascii", "replace"))):
        return []
    spans, claimed = [], bytearray(len(text))
    for marker in MARKER.finditer(text):
        claimed[marker.start() : marker.end()] = b"\1" * len(marker[0])
    keyword_ends = defaultdict[int, list[int]](list)
    for keyword_index, ends in keywords.items():
        for pattern_index in _PATTERN_INDEXES[_KEYWORDS[keyword_index]]:
            keyword_ends[pattern_index] += ends
    for pattern_index, ends in sorted(keyword_ends.items()):
        for start, end, kind in _PATTERNS[pattern_index].find_spans(text, sorted(ends)):
            if claimed.find(1, start, end) < 0:
                claimed[start:end] = b"\1" * (end - start)
                spans.append((start, end, kind))
    return sorted(spans)
