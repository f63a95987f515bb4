"""Split a file into frames: byte strings that should each be one JSON object."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import BinaryIO

from gemini_conformance.util import jsonio

Frame = tuple[int, int, bytes]
"""A byte offset, its line number, and the frame's bytes, which are empty if they exceed MAX_LINE_BYTES."""


def read_frames(file: BinaryIO, start: int, end: int, first_line: int) -> Iterator[Frame]:
    """Yield the frames between the offsets `start` and `end`. `first_line` is the line number of `start`.

    A frame is a line, or a pretty-printed object: an unclosed line, the indented lines after it and
    the closing brace. Only LF ends a line, since U+2028 and similar separators occur unescaped inside strings.
    """
    file.seek(start)
    offset = start
    block, block_offset, block_line = bytearray(), 0, 0
    for line_number, line in enumerate(jsonio.read_lines(file, end - start), first_line):
        if block:
            if isinstance(line, bytes) and line[:1].isspace():
                offset += len(line)
                if len(block) <= jsonio.MAX_LINE_BYTES:
                    block += line
                continue
            if isinstance(line, bytes) and line.startswith(b"}"):
                # What follows the brace on its line is the start of a concatenated file.
                block += b"}"
                offset, line = offset + 1, line[1:]
            yield _flush_block(block, block_offset, block_line)
        if isinstance(line, int):
            yield offset, line_number, b""
            offset += line
            continue
        data = line.removeprefix(BOM_UTF8)
        offset += len(line)
        if data.endswith(b"}\n") or data.rstrip().endswith(b"}"):
            yield offset - len(data), line_number, data
        elif data.strip():
            block += data
            block_offset, block_line = offset - len(data), line_number
    if block:
        yield _flush_block(block, block_offset, block_line)


def _flush_block(block: bytearray, offset: int, line_number: int) -> Frame:
    """Return `block` as a frame, and clear it."""
    data = bytes(block) if len(block) <= jsonio.MAX_LINE_BYTES else b""
    block.clear()
    return offset, line_number, data


def decode_frame(data: bytes) -> object:
    """Decode a frame's `data`. Raises NotJsonError if it is invalid or too long."""
    if not data:
        raise jsonio.NotJsonError(jsonio.TOO_LONG)
    return jsonio.decode(data)
