"""Decode and encode JSON.

msgspec is the fast path. It rejects lone surrogates, which gemini-cli writes, so rejected input goes to the standard
library, whose errors also have a line and a column.
"""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import chain
from typing import Any, BinaryIO, NoReturn
lazy import json

import msgspec

JsonObject = dict[str, Any]

MAX_LINE_BYTES = 256 << 20
MAX_DEPTH = 200
MAX_SAFE_INTEGER = 2**53 - 1
TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
NO_VALUE = sentinel("NO_VALUE")

_CHUNK_BYTES = 1 << 16
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_UNICODE_LINE_BREAKS = [(char.encode()[-1], char.encode(), b"\\u%04x" % ord(char)) for char in "\x85\u2028\u2029"]


class NotJsonError(ValueError):
    """Bytes that are not a JSON value. `line` counts from 1 within those bytes."""

    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


class TooDeepError(Exception):
    """A value nests deeper than MAX_DEPTH."""


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")


def decode_with_stdlib(data: bytes, **hooks: Any) -> Any:
    """Decode with the standard library, passing `hooks` to `json.loads`."""
    try:
        return json.loads(data.decode(), parse_constant=_reject_constant, **hooks)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotJsonError(f"not UTF-8 (byte 0x{data[error.start]:02x})", line) from None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise NotJsonError(f"not JSON ({cause} at column {error.colno})", error.lineno) from None
    except ValueError as error:
        raise NotJsonError(f"not JSON ({error})") from None
    except RecursionError:
        raise NotJsonError("nested too deeply to be read") from None


def _parse_float(literal: str) -> float | str:
    """Keep a `literal` that overflows a float as a string, because infinity cannot be serialized."""
    return literal if math.isinf(number := float(literal)) else number


def decode(data: bytes) -> Any:
    try:
        return _decode(data)
    except msgspec.DecodeError, ValueError, RecursionError:
        return decode_with_stdlib(data, parse_float=_parse_float)


def decode_at(text: str, start: int) -> tuple[Any, int]:
    """Return the value at `start` and its end index, or NO_VALUE and the index of the syntax error.

    Invalid UTF-8 bytes are surrogate escapes in `text`.
    """
    end = start + 1
    try:
        decoder = json.JSONDecoder(parse_constant=_reject_constant, parse_float=_parse_float)
        value, end = decoder.raw_decode(text, start)
        text[start:end].encode()
    except (ValueError, RecursionError) as error:
        return NO_VALUE, max(getattr(error, "pos", end), end)
    return value, end


def decode_if_unambiguous(line: bytes) -> Any:
    """Decode `line` if it certainly has no duplicate key. Otherwise return None.

    Decoding drops a duplicate key with its colon, and only an escaped colon could make up for that.
    """
    try:
        value = _decode(line)
        encoded = _encode(value)
    except msgspec.DecodeError, ValueError, RecursionError:
        return None
    if encoded == line[:-1]:
        return value
    return value if encoded.count(b":") == line.count(b":") and not _ESCAPED_COLON.search(line) else None


def exceeds_depth(value: Any, limit: int) -> bool:
    """Whether arrays and objects nest more than `limit` deep."""
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [item for parent in containers for item in (parent.values() if isinstance(parent, dict) else parent)]
    return True


def make_portable(value: Any, without: str | None = None, safe_integers: bool = True, depth: int = MAX_DEPTH) -> Any:
    """Convert integers past 2^53 to strings (ASR-077), and remove the key `without` at every level.

    Raises TooDeepError if `value` nests past `depth`.
    """
    if isinstance(value, dict):
        if not depth:
            raise TooDeepError
        for item in value.values():
            if not isinstance(item, str):
                break
        else:
            if without not in value:
                return value
        return {
            key: item if isinstance(item, str) else make_portable(item, without, safe_integers, depth - 1)
            for key, item in value.items()
            if key != without
        }
    if isinstance(value, list):
        if not depth:
            raise TooDeepError
        return [make_portable(item, without, safe_integers, depth - 1) for item in value]
    return str(value) if safe_integers and isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER else value


def to_canonical_json(value: Any) -> str:
    """Return the same string for equal values."""
    return json.dumps(value, sort_keys=True, default=msgspec.to_builtins)


def read_chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield the next `size` bytes, in chunks that are no longer than MAX_LINE_BYTES."""
    while chunk := file.read(min(size, _CHUNK_BYTES, MAX_LINE_BYTES)):
        size -= len(chunk)
        yield chunk


def read_lines(file: BinaryIO, size: int = sys.maxsize) -> Iterator[bytes | int]:
    """Yield the lines in the next `size` bytes. For a line over MAX_LINE_BYTES, yield only its length."""
    return chain.from_iterable(_read_line_batches(file, size))


def _read_line_batches(file: BinaryIO, size: int) -> Iterator[Sequence[bytes | int]]:
    """Several times faster than `readline`, which scans long lines one byte at a time."""
    unfinished, length = BytesIO(), 0
    for chunk in read_chunks(file, size):
        lines = BytesIO(chunk).readlines()
        last = b"" if chunk.endswith(b"\n") else lines.pop()
        if lines and length:
            yield [_complete_line(unfinished, length, lines.pop(0))]
            unfinished, length = BytesIO(), 0
        yield lines
        length += len(last)
        if length <= MAX_LINE_BYTES:
            unfinished.write(last)
    if length:
        yield [_complete_line(unfinished, length, b"")]


def _complete_line(start: BytesIO, length: int, end: bytes) -> bytes | int:
    if length + len(end) > MAX_LINE_BYTES:
        return length + len(end)
    with start:
        start.write(end)
        return start.getvalue()  # It shares the buffer, where joining pieces would hold a long line twice.


def encode(value: Any) -> bytes:
    """Return compact JSON that stays on one line, even for a reader that splits at Unicode line breaks."""
    try:
        return _escape_line_breaks(_encode(value))
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), default=msgspec.to_builtins).encode()


def encode_lines(values: list[Any]) -> bytes:
    try:
        return _escape_line_breaks(_encode_lines(values))
    except UnicodeEncodeError:
        return b"".join([encode(value) + b"\n" for value in values])


def _escape_line_breaks(data: bytes) -> bytes:
    for last_byte, raw, escaped in _UNICODE_LINE_BREAKS:
        if last_byte in data:  # Looking for one byte is many times faster.
            data = data.replace(raw, escaped)
    return data
