"""Parse an ASR stream, and find everything that makes it invalid."""

import sys
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gemini_conformance.findings import Finding, Place, Rule, quote_value
from gemini_conformance.formats.asr import rules
from gemini_conformance.formats.asr.links import LinkValidator, NumberedRecord
from gemini_conformance.formats.asr.schema_validation import find_asr_errors
from gemini_conformance.util import jsonio
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject

ANNOTATIONS_SUFFIX = ".annotations.jsonl"

_MAX_BYTES_WITH_ALL_ERRORS = 100_000
"""Listing every error of a record is slow. After this much invalid input, a record gets only its first error."""
_MAX_RECORD_DEPTH = jsonio.MAX_DEPTH + 50
"""A record wraps native data in a few more levels."""
_MAX_INTEGER_DIGITS = 640
"""Python can be configured to reject more digits."""


class Stream:
    """Parses and validates one record at a time, so that only the records that the caller keeps stay in memory."""

    def __init__(self, name: str, lines: Iterable[tuple[int, bytes | int]]) -> None:
        """`lines` are numbered, and include their line ends. A line over the size limit is given as its length."""
        self.name = name
        self.is_intact = True
        """Whether every complete line that was read is a record of valid shape."""
        self.invalid_types: dict[int, str | None] = {}
        """By line, the `type` of each invalid record, or None if it is unknown. Plain text has no entry."""
        self._findings: list[Finding] = []
        self.records: Iterable[NumberedRecord] = self._read_records(lines)
        """The records of valid shape. They can be iterated once."""

    @property
    def findings(self) -> list[Finding]:
        deque(self.records, maxlen=0)
        return self._findings

    def _add_finding(self, line: int, rule: Rule, message: str, json_pointer: str | None = None) -> None:
        self._findings.append(Finding(rule, message, Place(self.name, line, json_pointer=json_pointer)))

    def _read_records(self, lines: Iterable[tuple[int, bytes | int]]) -> Iterator[NumberedRecord]:
        links = LinkValidator()
        first_line, byte_budget = 0, _MAX_BYTES_WITH_ALL_ERRORS
        for line, data in lines:
            first_line = first_line or line
            if isinstance(data, int):
                self._add_finding(line, rules.FRAMING, f"The line is {jsonio.TOO_LONG}.")
                self.invalid_types[line] = None
            elif not data.endswith(b"\n"):
                self._add_finding(line, rules.LAST_LINE, "The last line has no LF, so it does not count.")
                continue  # A warning cannot stand for the errors about what is absent.
            else:
                record, messages = _parse_line(data)
                for message in messages:
                    self._add_finding(line, rules.FRAMING, message)
                if record is not None:
                    links.add_record(line, record)
                    is_within_budget = len(data) <= byte_budget
                    if not (schema_errors := find_asr_errors(record, first_only=not is_within_budget)):
                        yield line, record
                        continue
                    for error in schema_errors:
                        self._add_finding(line, rules.SHAPE, *error)
                    byte_budget -= len(data) if is_within_budget else 0
                    self.invalid_types[line] = record["type"] if isinstance(record.get("type"), str) else None
                elif b"{" in data:
                    self.invalid_types[line] = None
            self.is_intact = False
        for link_error in links.find_errors(first_line or 1):
            self._add_finding(*link_error)
        self._findings.sort(key=lambda finding: (finding.output and finding.output.line) or 0)


def validate(path: str | Path) -> list[Finding]:
    """Return every error and warning of the ASR file at `path`. Raise SetupError if it cannot be read."""
    if str(path).endswith(ANNOTATIONS_SUFFIX):
        raise SetupError(f"{path} is an annotations file. Only session streams are validated.")
    try:
        with Path(path).open("rb") as file:
            return Stream(str(path), enumerate(jsonio.read_lines(file), 1)).findings
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None


def read_stream(name: str, lines: Iterable[tuple[int, bytes | int]]) -> Stream:
    """Return a stream that has been read to its end, and whose records can be iterated repeatedly."""
    stream = Stream(name, lines)
    stream.records = list(stream.records)
    return stream


def _parse_line(data: bytes) -> tuple[JsonObject | None, list[str]]:
    """Return the line's record, if it has one, and the messages of its framing errors."""
    record = jsonio.decode_if_unambiguous(data)
    record, messages = (record, []) if isinstance(record, dict) else _parse_irregular_line(data)
    may_be_too_deep = len(data) > 2 * _MAX_RECORD_DEPTH and data.count(b"[") + data.count(b"{") > _MAX_RECORD_DEPTH
    if may_be_too_deep and jsonio.exceeds_depth(record, _MAX_RECORD_DEPTH):
        return None, [f"The line is nested deeper than the limit of {_MAX_RECORD_DEPTH} levels."]
    return record, messages


def _parse_irregular_line(data: bytes) -> tuple[JsonObject | None, list[str]]:
    messages: list[str] = []

    def build_object(pairs: list[tuple[str, Any]]) -> JsonObject:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            repeated_keys = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
            messages.extend(f"The key {quote_value(key)} occurs twice in one object." for key in repeated_keys)
        return fields

    if data.isspace():
        return None, ["The line is blank."]
    if data.startswith(BOM_UTF8):
        messages.append("The line starts with a byte order mark.")
    hooks = {"object_pairs_hook": build_object, "parse_int": _parse_int, "parse_float": _parse_float}
    try:
        value = jsonio.decode_with_stdlib(data.removeprefix(BOM_UTF8), **hooks)
    except jsonio.NotJsonError as error:
        return None, [f"The line is {error}."]
    return (value, messages) if isinstance(value, dict) else (None, ["The line is not a JSON object."])


def _parse_int(text: str) -> float:
    return int(text) if len(text) <= _MAX_INTEGER_DIGITS else _parse_float(text)


def _parse_float(text: str) -> float:
    """Clamp to the finite range: JSON puts no limit on a number, so 1e999 must keep its type and its sign."""
    return max(-sys.float_info.max, min(float(text), sys.float_info.max))
