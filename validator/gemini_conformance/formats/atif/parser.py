"""Read ATIF files of any version."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gemini_conformance.findings import Finding
from gemini_conformance.formats.atif.document import Document
from gemini_conformance.formats.atif.v1_parser import V1Source, upgrade_sources
from gemini_conformance.formats.atif.v2_parser import parse_v2
from gemini_conformance.util import jsonio
from gemini_conformance.util.errors import SetupError

_V2_RECORD = re.compile(rb'^(?=[^\n]*?"type"\s*:\s*"(meta|event|trajectory|step)")[^\n]*?"\1"\s*:\s*\{', re.MULTILINE)
_V1_STEPS = re.compile(rb'"steps"\s*:')
_NON_SPACE = re.compile(r"[^\s\ufeff]")


def parse_files(files: Iterable[tuple[str, Path]], *, is_stream: bool = False) -> list[Document]:
    """Return the documents in `files`, which are `(name, path)`. A stream contains one document after another."""
    documents, sources = [], []
    for name, path in files:
        data = _read_bytes(path)
        for first_line, document_data in _split_documents(data) if is_stream else [(1, data)]:
            if _is_v2(document_data):
                documents.append(parse_v2(name, path, document_data, first_line))
            else:
                sources.append(V1Source(name, path, document_data, first_line))
    return documents + upgrade_sources(sources)


def validate_file(path: Path) -> list[Finding]:
    return [*document.findings for document in parse_files([(str(path), path)])]


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None


def _is_v2(data: bytes) -> bool:
    """A v1 document can contain an object that resembles a record, but only after its `steps` key."""
    v1_match = _V1_STEPS.search(data)
    return _V2_RECORD.search(data, 0, v1_match.start() if v1_match else len(data)) is not None


def _split_documents(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the first line and the bytes of each document. One starts at a `meta` record or at a v1 object."""
    text = data.decode(errors="surrogateescape")
    start = index = 0
    first_line, has_header = 1, False
    while match := _NON_SPACE.search(text, index):
        value, index = jsonio.decode_at(text, match.start())
        if value is jsonio.NO_VALUE:
            index = text.find("\n", index) + 1 or len(text)
        elif isinstance(value, dict) and (value.get("type") == "meta" or "steps" in value):
            if has_header:
                yield first_line, text[start : match.start()].encode(errors="surrogateescape")
                first_line, start = first_line + text.count("\n", start, match.start()), match.start()
            has_header = True
    yield first_line, text[start:].encode(errors="surrogateescape")
