"""Attach to findings the text of the lines that they refer to, while those files still exist."""

import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gemini_conformance.findings import EXCERPT_LENGTH, Finding, Place, format_excerpt
from gemini_conformance.native.record_keys import get_message_list
from gemini_conformance.redaction.session_secrets import redact_candidate, redact_quoted
from gemini_conformance.util.jsonio import NO_VALUE, NotJsonError, decode, decode_at, encode

PathResolver = Callable[[str], Path]

_EMBEDDED_RECORD = re.compile(r"(/trajectory)?(/(steps|subagent_trajectories)/\d+)+")


def attach_excerpts(
    findings: Iterable[Finding], limit: int, recording: PathResolver = Path, output: PathResolver = Path
) -> list[Finding]:
    """Add text to the first `limit` findings of each rule. `recording` and `output` resolve their file names."""
    result = list(findings)
    counts_by_rule: Counter[str] = Counter()
    requests: defaultdict[Path, list[tuple[int, str, Place]]] = defaultdict(list)
    for index, finding in enumerate(result):
        counts_by_rule[finding.rule.id] += 1
        sides = ("recording", finding.recording, recording), ("output", finding.output, output)
        for side, location, resolve_path in sides if counts_by_rule[finding.rule.id] <= limit else ():
            if location and location.text is None and (location.line or location.index is not None):
                requests[resolve_path(location.file)].append((index, side, location))
    for path, file_requests in requests.items():
        with suppress(OSError):
            if path.is_file():
                source = _SourceFile(path.read_bytes())
                for index, side, location in file_requests:
                    result[index] = replace(result[index], **{side: source.add_text(location, side == "output")})
    return result


def split_json_pointer(json_pointer: str | None) -> tuple[str, str]:
    """Return the pointer to the innermost step or trajectory, which is the excerpt, and the pointer within that."""
    match = _EMBEDDED_RECORD.match(json_pointer or "")
    prefix = match[0] if match else ""
    return prefix, (json_pointer or "").removeprefix(prefix)


class _SourceFile:
    """Parses each line of `data` at most once. The line None is the whole file."""

    def __init__(self, data: bytes) -> None:
        self._data = data.removeprefix(BOM_UTF8)
        self._line_starts = [0]
        self._values: dict[int | None, Any] = {}
        self._excerpts: dict[tuple[int | None, int | None, str], tuple[str | None, bool]] = {}

    def add_text(self, location: Place, is_output: bool) -> Place:
        text, masked = self._get_excerpt(location, location.line)
        has_copy = is_output and location.again and location.again[0] != location.line
        again_text = self._get_excerpt(location, location.again[0])[0] if has_copy else None
        return replace(location, text=text, masked=masked, again_text=again_text)

    def _get_excerpt(self, location: Place, line: int | None) -> tuple[str | None, bool]:
        """Return the redacted excerpt, and whether redaction changed it."""
        if line not in self._values:
            self._values[line] = self._parse_value(line, may_span_lines=location.json_pointer is not None)
        key = line, location.index, split_json_pointer(location.json_pointer)[0]
        if key not in self._excerpts:
            self._excerpts[key] = self._make_excerpt(*key)
        return self._excerpts[key]

    def _get_span(self, line: int | None) -> tuple[int, int]:
        starts = self._line_starts
        while len(starts) <= (line or 0):
            starts.append(self._data.find(b"\n", starts[-1]) + 1 or len(self._data))
        return (starts[line - 1], starts[line]) if line else (0, len(self._data))

    def _parse_value(self, line: int | None, *, may_span_lines: bool) -> Any:
        """Return the JSON value that starts on `line`, or NO_VALUE."""
        start, end = self._get_span(line)
        data = self._data[start:end].removeprefix(BOM_UTF8)
        with suppress(NotJsonError):
            return decode(data)
        if may_span_lines and (bracket := re.search(rb"[\[{]", data)):  # It is part of a pretty-printed document.
            return decode_at(self._data[start + bracket.start() :].decode(errors="surrogateescape"), 0)[0]
        return NO_VALUE

    def _make_excerpt(self, line: int | None, index: int | None, record_pointer: str) -> tuple[str | None, bool]:
        value = self._values[line]
        start, end = self._get_span(line)
        if value is NO_VALUE:
            raw = self._data[start:end].decode(errors="backslashreplace").rstrip("\n")
            text = redact_quoted(raw)
            return (text or None) if len(text) <= EXCERPT_LENGTH else f"{text[: EXCERPT_LENGTH - 1]}…", text != raw
        messages = get_message_list(value) or []
        if index is not None and index < len(messages):
            value = messages[index]
        with suppress(LookupError, TypeError, ValueError):
            for key in record_pointer.split("/")[1:]:
                value = value[int(key) if isinstance(value, list) else key]
        try:
            return format_excerpt(value), redact_candidate(value, encode(value))[1]
        except RecursionError:
            return format_excerpt(value), False
