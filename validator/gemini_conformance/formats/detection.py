"""Identify an output file's format and encoding by its first bytes."""

import json
import mmap
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gemini_conformance.formats.asr.outputs import MAX_HEADER_BYTES, parse_header
from gemini_conformance.util.errors import SetupError

type FormatName = Literal["asr", "atif"]

_ATIF_VERSION = re.compile(rb'"schema_version"\s*:\s*"ATIF-')
_ATIF_V2_TYPE = re.compile(rb'"type"\s*:\s*"(meta|event|trajectory|step)"')
_ATIF_V1_KEYS = (re.compile(rb'"steps"\s*:\s*\['), re.compile(rb'"agent"\s*:\s*\{'), re.compile(rb'"step_id"\s*:'))


class OutputFile(Struct, frozen=True):
    name: str
    path: Path
    format_name: FormatName | None
    """None if the file has no known header."""
    encoding: str = "UTF-8"


def identify_file(path: Path, name: str) -> OutputFile:
    """Raises SetupError if `path` cannot be read."""
    try:
        with path.open("rb") as file:
            first_line = file.readline(MAX_HEADER_BYTES)
            if (encoding := _detect_encoding(first_line)) != "UTF-8":
                data = (first_line + file.read(MAX_HEADER_BYTES)).decode(encoding, "replace").encode()
                return OutputFile(name, path, _detect_format(data.partition(b"\n")[0], data), encoding)
            if not first_line:
                return OutputFile(name, path, None)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped_data:
                return OutputFile(name, path, _detect_format(first_line, mapped_data))
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None


def has_atif_version(path: Path) -> bool:
    with path.open("rb") as file:
        return _ATIF_VERSION.search(file.read(MAX_HEADER_BYTES)) is not None


def _detect_encoding(first_line: bytes) -> str:
    encoding = json.detect_encoding(first_line).upper()
    is_utf_8 = encoding.startswith("UTF-8") or not first_line[:8].decode(encoding, "ignore").lstrip().startswith("{")
    return "UTF-8" if is_utf_8 else encoding


def _detect_format(first_line: bytes, data: bytes | mmap.mmap) -> FormatName | None:
    first_line = first_line.removeprefix(BOM_UTF8)
    if parse_header(first_line) is not None:
        return "asr"
    if not data[:100].removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"[")):
        return None
    if (match := _ATIF_V2_TYPE.search(first_line)) and re.search(rb'"%s"\s*:\s*\{' % match[1], first_line):
        return "atif"
    # A v1 document is one object, whose keys may be in any order.
    matches = [pattern.search(data) is not None for pattern in (_ATIF_VERSION, *_ATIF_V1_KEYS)]
    return "atif" if sum(matches) >= 3 or (matches[0] and sum(matches) == 2) else None
