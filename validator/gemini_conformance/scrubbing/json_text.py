"""Tokenize a file into strings and the text between them. It need not be valid JSON, so corruption is preserved."""

import json
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from gemini_conformance.native.messages import extract_screen_text
from gemini_conformance.native.record_keys import TOKEN_COUNT_KEYS
from gemini_conformance.scrubbing.placeholders import PlaceholderFactory, Scrub
from gemini_conformance.util.jsonio import NotJsonError, decode, decode_at

# A string ends with its quote or, if it is truncated, with its line or at an appended record.
_STRING = re.compile(r'("(?:[^"\\\n{]++|\\[^\n{]|\\|\{(?!"[\w$]{1,40}":))*+"?)')
_AFTER_KEY = re.compile(r"\s*:")
_SCREEN = re.compile(r'(?<!\\)"resultDisplay":\s*(?=\[\s*\[)')
_PUNCTUATION = " \t\r\ufeff{}[]:,"
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_SCALAR = rf"(?:{_NUMBER.pattern}|true|false|null|NaN|-?Infinity)(?![\w.-])"
_JSON = re.compile(rf"(?:[{re.escape(_PUNCTUATION)}]++|{_SCALAR})*+")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_COUNT = re.compile(r"\s*:\s*-?\d{1,8}(?:\.\d)?[\s,}\]\[{]*")
_KEYS_ABOVE_COUNTS = frozenset({"$set", "messages", "tokens"})
_CELL_STYLE = {"bold": False, "italic": False, "underline": False, "dim": False, "inverse": False, "fg": "", "bg": ""}


class JsonString(NamedTuple):
    """A decoded string, the last key before it, and how it was encoded."""

    text: str
    key: str
    is_key: bool = False
    encoding: Literal["raw", "escaped", "truncated", "bad escape", "bad byte", "screen"] = "raw"


class JsonGap(NamedTuple):
    """The text between two strings: punctuation, numbers and anything that is not JSON."""

    text: str
    is_count: bool


class TokenizedJson:
    def __init__(self, data: bytes, displayed_parts: dict[str, set[str]]) -> None:
        """Add to `displayed_parts` the substrings of each tool output that were displayed."""
        self.tokens: list[JsonString | JsonGap] = []
        self._displayed_parts = displayed_parts
        self._parse_string = cache(_parse_string)
        self._outputs: list[str] = []
        self._key = ""
        self._in_counts = False
        self._depth_in_data = 0
        """The bracket depth inside any other field, where a number under `tokens` is not a token count."""
        text, offset = data.decode(errors="surrogateescape"), 0
        for start, end, display_text in _find_screens(text):
            self._tokenize(text[offset:start])
            self._append_string(JsonString(display_text, "resultDisplay", encoding="screen"))
            self.tokens.append(JsonGap("\n " * text.count("\n", start, end), is_count=False))
            offset = end
        self._tokenize(text[offset:])

    def find_text_part_runs(self) -> Iterator[list[str]]:
        """Yield the texts of each run of two or more consecutive parts that have only a `text` field."""
        run: list[str] = []
        for item in self.tokens:
            if isinstance(item, JsonString) and item.key == "text":
                run.append(item.text)
            elif run and item.text.strip(" \r\n{}:,") not in ("", "text"):
                yield from [run] if len(run) > 1 else []
                run = []

    def rewrite(self, scrub: Scrub, placeholders: PlaceholderFactory) -> bytes:
        scrubbed: dict[JsonString | JsonGap, str] = {}
        for item in dict.fromkeys(self.tokens):
            if isinstance(item, JsonString):
                scrubbed[item] = _serialize_string(scrub(item.text), item)
            else:
                scrubbed[item] = _scrub_gap(item, placeholders)
        return "".join(map(scrubbed.__getitem__, self.tokens)).encode(errors="surrogateescape")

    def _tokenize(self, text: str) -> None:
        first, *rest = _STRING.split(text)
        self.tokens.append(JsonGap(first, is_count=False))
        for token, gap_text in zip(rest[::2], rest[1::2], strict=True):
            is_key = _AFTER_KEY.match(gap_text) is not None
            self._append_string(self._parse_string(token, "" if is_key else self._key, is_key))
            is_count = is_key and self._in_counts and not self._depth_in_data and self._key in TOKEN_COUNT_KEYS
            self.tokens.append(JsonGap(gap_text, is_count))
            if "\n{" in gap_text:  # The next record, even after a truncated one
                self._depth_in_data, self._in_counts = 0, False
            elif self._depth_in_data or (is_key and self._key not in _KEYS_ABOVE_COUNTS):
                depth_change = _get_depth_change(gap_text)
                self._in_counts = self._in_counts and self._depth_in_data + depth_change >= 0
                self._depth_in_data = max(self._depth_in_data + depth_change, 0)
            elif is_key:
                self._in_counts = self._key == "tokens" and "{" in gap_text and "}" not in gap_text
            elif "}" in gap_text:
                self._in_counts = False

    def _append_string(self, string: JsonString) -> None:
        self.tokens.append(string)
        if string.is_key:
            self._key = string.text
            if string.text == "result":
                self._outputs = []
        elif string.key == "resultDisplay" and (display_text := string.text.strip()):
            for output in self._outputs:
                if display_text != output.strip() and display_text in output:
                    self._displayed_parts.setdefault(output, set()).add(string.text)
            self._outputs = []
        elif string.key in ("output", "error"):
            self._outputs.append(string.text)


@lru_cache(maxsize=1024)
def _get_depth_change(gap_text: str) -> int:
    return sum(map(gap_text.count, "{[")) - sum(map(gap_text.count, "}]"))


def _find_screens(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield `(start, end, text)` of each terminal screen. Scrubbing it by cell would reveal which words are equal."""
    offset = 0
    for opening in _SCREEN.finditer(text):
        if opening.start() >= offset:
            rows, offset = decode_at(text, opening.end())
            if (display_text := extract_screen_text(rows)) is not None:
                yield opening.end(), offset, display_text


def _parse_string(token: str, key: str, is_key: bool) -> JsonString:
    if not token.isascii() and _NOT_UTF8.search(token):
        string = _parse_string(_NOT_UTF8.sub("?", token), key, is_key)
        return string if string.encoding == "truncated" else string._replace(encoding="bad byte")
    for candidate in (token, f'{token}"'):
        try:
            text = decode(candidate.encode())
        except NotJsonError:
            continue
        is_escaped = token.isascii() or "\\u2028" in token
        return JsonString(text, key, is_key, "truncated" if candidate != token else "escaped" if is_escaped else "raw")
    return JsonString(token[1:], key, is_key, "bad escape" if token[1:].endswith('"') else "truncated")


def _serialize_string(text: str, string: JsonString) -> str:
    value = [[{"text": line} | _CELL_STYLE] for line in text.split("\n")] if string.encoding == "screen" else text
    serialized = json.dumps(value, ensure_ascii=string.encoding == "escaped", separators=(",", ":"))
    serialized = _SURROGATE.sub(lambda char: f"\\u{ord(char[0]):x}", serialized)
    endings = {"truncated": "", "bad escape": '\\x"', "bad byte": '\udcff"'}
    return serialized[:-1] + endings[string.encoding] if string.encoding in endings else serialized


def _scrub_gap(gap: JsonGap, placeholders: PlaceholderFactory) -> str:
    lines = gap.text.split("\n")
    kept_count = 1 if gap.is_count and _COUNT.fullmatch(lines[0]) else 0
    return "\n".join([*lines[:kept_count], *(_scrub_line(line, placeholders) for line in lines[kept_count:])])


def _scrub_line(line: str, placeholders: PlaceholderFactory) -> str:
    if _JSON.fullmatch(line):
        return _NUMBER.sub(lambda match: placeholders.make_number(match[0]), line)
    non_json = line.strip(_PUNCTUATION)
    invalid_bytes = ("\udcff" if _NOT_UTF8.search(non_json) else "") + ("\0" if "\0" in non_json else "")
    return line.replace(non_json, placeholders.make_word(non_json) + invalid_bytes, 1)
