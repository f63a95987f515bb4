"""Find the sessions in an ASR file."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from msgspec import Struct

from gemini_conformance.findings import Finding, Place
from gemini_conformance.formats.asr import rules
from gemini_conformance.formats.asr.format import ASR
from gemini_conformance.formats.asr.reader import read_candidate
from gemini_conformance.formats.asr.stream import Stream
from gemini_conformance.formats.asr.vocabulary import parse_session_reference
from gemini_conformance.judge.protocols import CandidateSession, OutputFormat
from gemini_conformance.model.value_pool import ValuePool
from gemini_conformance.util.jsonio import JsonObject, NotJsonError, decode, read_lines

MAX_HEADER_BYTES = 1 << 24


class AsrOutput(Struct):
    """A file, or `line_count` of its lines from the byte `offset` on, that should contain one session."""

    name: str
    path: Path
    first_line: int = 1
    offset: int = 0
    line_count: int | None = None
    session_id: str | None = None
    parent_session_id: str | None = None
    describes_parent_call: bool = False
    output_format: OutputFormat = ASR

    def read_session(self, pool: ValuePool) -> CandidateSession:
        return read_candidate(Stream(self.name, self._read_lines()), pool)

    def split_sessions(self) -> tuple[Sequence[AsrOutput], Sequence[Finding]]:
        outputs = split_outputs(self.path, self.name) if self.line_count is None else []
        if len({output.session_id for output in outputs}) <= 1:
            return [self], []
        message = f"The file holds {len(outputs)} sessions. Write each to a file of its own."
        return outputs, [Finding(rules.HEADER, message, Place(self.name, outputs[1].first_line))]

    def may_include_subagent_usage(self) -> bool:
        return any(isinstance(data, bytes) and b'"includesSubagents"' in data for _, data in self._read_lines())

    def _read_lines(self) -> Iterator[tuple[int, bytes | int]]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            yield from zip(count(self.first_line), islice(read_lines(file), self.line_count), strict=False)


def open_output(name: str, path: Path) -> AsrOutput:
    with path.open("rb") as file:
        return _create_output(name, path, file.readline(MAX_HEADER_BYTES))


def split_outputs(path: Path, name: str) -> list[AsrOutput]:
    """Return the sessions of a file that contains one after another, as standard output does."""
    outputs: list[AsrOutput] = []
    offset = 0
    with path.open("rb") as file:
        for line, data in enumerate(read_lines(file), 1):
            output = _create_output(name, path, b"" if isinstance(data, int) else data)
            if not outputs or (output.session_id is not None and outputs[-1].session_id is not None):
                output.first_line, output.offset = line, offset
                outputs.append(output)
            current = outputs[-1]
            current.session_id = current.session_id or output.session_id
            current.line_count = line - current.first_line + 1
            offset += data if isinstance(data, int) else len(data)
    return outputs


def _create_output(name: str, path: Path, line: bytes) -> AsrOutput:
    """Return an output with the session ID and the parent that `line` states, if it is a header."""
    output = AsrOutput(name, path)
    if (record := parse_header(line)) is not None:
        output.session_id, parent = record["sessionId"], record.get("parent")
        if isinstance(parent, dict) and isinstance(parent.get("session"), str):
            output.parent_session_id = parse_session_reference(parent["session"])
            output.describes_parent_call = "callId" in parent or "role" in parent
    return output


def parse_header(line: bytes) -> JsonObject | None:
    try:
        record = decode(line.removeprefix(BOM_UTF8)) if b'"session"' in line else None
    except NotJsonError:
        return None
    if not isinstance(record, dict) or record.get("type") != "session":
        return None
    return record if isinstance(record.get("sessionId"), str) else None
