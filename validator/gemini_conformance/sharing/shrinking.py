"""Shrink recordings while a converter still fails on them: remove files, then turns, lines and fields."""

import json
import math
import re
import time
from codecs import BOM_UTF8
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import pairwise, product
from typing import Any

from gemini_conformance.findings import Place
from gemini_conformance.native import record_keys
from gemini_conformance.native.framing import read_frames
from gemini_conformance.scrubbing.files import PROJECT_ROOT_FILE_NAME, Files
from gemini_conformance.util.jsonio import NotJsonError, decode, exceeds_depth
from gemini_conformance.util.minimize import Predicate, minimize_children, minimize_list

# Without these, gemini-cli could not have written the record.
_REQUIRED_KEYS = record_keys.get_schema_names("required").union(record_keys.ALWAYS_WRITTEN_KEYS)
_PROSE_KEYS = "|".join(record_keys.KEYS_BY_VALUE_TYPE["prose"]).encode()
_PROMPT = re.compile(rb'\{\s*"id":[^{]*"type":\s*"user"(?![^{]*\{\s*"functionResponse")')
_TEXT = re.compile(rb'"(?:%b)":\s*("(?:[^"\\\n]++|\\.){12,}+")' % _PROSE_KEYS)
_PADDING = re.compile(rb"(?: xxxxxxx(?:\\nxxxxxxx)?)++(?:(?: |\\n)x*+)?|(?<=\d{8})(?:AAAA)+(?=A{2})")
_RADII = (0, 3, 12, 48, 200)


class Shrinker:
    """`files` is always the smallest input found so far for which `still_fails` is true."""

    def __init__(self, files: Files, still_fails: Predicate[Files]) -> None:
        self.files = files
        self._still_fails = still_fails
        self._deadline = math.inf

    def shrink(self, location: Place | None, timeout: float) -> bool:
        """Shrink `files`, first to the lines near `location`. Return False if `timeout` seconds do not suffice."""
        self._deadline, previous = time.monotonic() + timeout, None
        with suppress(TimeoutError):
            if location and location.file in self.files:
                self._shrink_to_location(location)
            while previous != self.files:
                previous = self.files
                minimize_list(list(self.files.items()), lambda remaining: self._try_files(dict(remaining)))
                for step, name in product((self._drop_turns, self._drop_lines, self._drop_fields), self.files):
                    if not name.endswith(PROJECT_ROOT_FILE_NAME) and self.files[name].strip():
                        step(name)
            self._shorten_texts()
            return True
        return False

    def remove_padding(self) -> None:
        """Remove the padding of a scrubbed copy's placeholders, except the lengths that the failure needs."""

        def try_removal(length: int | None) -> bool:
            replace_padding = partial(_PADDING.sub, lambda match: b"" if length in (None, len(match[0])) else match[0])
            return self._try_files({name: replace_padding(data) for name, data in self.files.items()})

        if not try_removal(None):
            for length in sorted({len(padding) for data in self.files.values() for padding in _PADDING.findall(data)}):
                try_removal(length)

    def _try_files(self, files: Files) -> bool:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        if fails := self._still_fails(files):
            self.files = files
        return fails

    def _try_lines(self, name: str, lines: list[bytes]) -> bool:
        return self._try_files(self.files | {name: b"".join(lines)})

    def _get_lines(self, name: str) -> list[bytes]:
        return [data for _, data in _split_records(self.files[name])]

    def _shrink_to_location(self, location: Place) -> None:
        """Try only the lines near `location`. They usually suffice, which avoids runs on a large input."""
        (_, header), *records = _split_records(self.files[location.file])
        targets = [location.line or 1, *location.again]
        root_files = {name: data for name, data in self.files.items() if name == PROJECT_ROOT_FILE_NAME}
        for radius in _RADII:
            nearby = [data for line, data in records if any(abs(line - target) <= radius for target in targets)]
            lines = [header, *nearby]
            if location.index is not None:
                lines = [_slice_messages(data, location.index, radius) for data in lines]
            if self._try_files(root_files | {location.file: b"".join(lines)}):
                return

    def _drop_turns(self, name: str) -> None:
        header, *lines = self._get_lines(name)
        starts = sorted({0, *(index for index, line in enumerate(lines) if _PROMPT.match(line)), len(lines)})
        turns = [b"".join(lines[start:end]) for start, end in pairwise(starts)]
        minimize_list(turns, lambda remaining: self._try_lines(name, [header, *remaining]))

    def _drop_lines(self, name: str) -> None:
        header, *lines = self._get_lines(name)
        minimize_list(lines, lambda remaining: self._try_lines(name, [header, *remaining]))

    def _drop_fields(self, name: str) -> None:
        lines = self._get_lines(name)

        def fails_with(index: int, record: Any) -> bool:
            changed = _encode_record(record, lines[index])
            if fails := self._try_lines(name, [*lines[:index], changed, *lines[index + 1 :]]):
                lines[index] = changed
            return fails

        for index, line in enumerate(list(lines)):
            _minimize_json(_decode_record(line), partial(fails_with, index))

    def _shorten_texts(self) -> None:
        """Replace all occurrences of each long text at once, so that equal texts stay equal."""
        texts = dict.fromkeys(text for data in self.files.values() for text in _TEXT.findall(data))
        for index, text in enumerate(texts):
            self._try_files({name: data.replace(text, b'"text %d."' % index) for name, data in self.files.items()})


def _minimize_json(value: Any, still_fails: Predicate[Any]) -> Any:
    """Remove the items and optional fields of `value` that the failure does not need, outermost first."""
    if isinstance(value, list):
        return minimize_children(minimize_list(value, still_fails), still_fails, _minimize_json)
    if not isinstance(value, dict):
        return value

    def select_fields(keys: list[str]) -> dict[str, Any]:
        return {key: item for key, item in value.items() if key in _REQUIRED_KEYS or key in keys}

    keys = [key for key in value if key not in _REQUIRED_KEYS]
    is_wrapper = len(value) == 1 and isinstance(next(iter(value.values())), dict | list)
    if not is_wrapper:
        keys = minimize_list(keys, lambda keys: bool(fields := select_fields(keys)) and still_fails(fields))
    return minimize_children(select_fields(keys), still_fails, _minimize_json)


def _split_records(data: bytes) -> list[tuple[int, bytes]]:
    """Return each record of `data` with its line number, including the blank lines after it."""
    starts = [(line, offset) for offset, line, _ in read_frames(BytesIO(data), 0, len(data), 1)][1:]
    bounds = [(1, 0), *starts, (0, len(data))]
    return [(line, data[start:end]) for (line, start), (_, end) in pairwise(bounds)]


def _decode_record(line: bytes) -> Any:
    try:
        record = decode(line.removeprefix(BOM_UTF8))
    except NotJsonError:
        return None
    return None if exceeds_depth(record, 50) else record


def _slice_messages(line: bytes, index: int, radius: int) -> bytes:
    """If `line` is a snapshot or a document, keep only its messages within `radius` of `index`."""
    record = _decode_record(line)
    if (messages := record_keys.get_message_list(record)) is None:
        return line
    messages[:] = messages[max(index - radius, 0) : index + radius + 1]
    return _encode_record(record, line)


def _encode_record(record: Any, line: bytes) -> bytes:
    """Encode `record` with the same BOM, escaping, indentation and line ending as `line`."""
    indent, separators = (2, None) if b"\n" in line.strip() else (None, (",", ":"))
    text = json.dumps(record, ensure_ascii=line.isascii(), indent=indent, separators=separators)
    start = BOM_UTF8 if line.startswith(BOM_UTF8) else b""
    return start + text.encode(errors="backslashreplace") + line[len(line.rstrip()) :]
