"""Write a session's output to a private temporary file, which replaces the current output later."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from gemini_conformance.conversion.serializer import SessionSerializer
from gemini_conformance.findings import Finding
from gemini_conformance.native.discovery import RecordedSession
from gemini_conformance.redaction.known_secrets import KnownSecrets
from gemini_conformance.redaction.patterns import SecretValues
from gemini_conformance.reference.diagnostics import DECLARABLE_LOSSES
from gemini_conformance.util.atomic_file import AtomicFile
from gemini_conformance.util.forks import can_fork, run_in_forks
from gemini_conformance.util.gc_control import pause_gc
from gemini_conformance.util.jsonio import read_chunks
lazy from gemini_conformance.conversion.output_diff import iter_lines
lazy from gemini_conformance.redaction.session_secrets import SessionSecrets

MAX_BUFFERED_BYTES = 8 << 20
"""The output for recordings up to this size is buffered in memory."""
_MAX_SHARD_COUNT = 4
"""Each forked process costs memory, because it writes to copy-on-write pages."""


class UnreadableError(OSError):
    """A failure to read a recording, as opposed to a failure to write the output."""


def write_output_file(
    session: RecordedSession, secrets: KnownSecrets, path: Path, *, output_format: str, redact: bool, jobs: int
) -> tuple[list[Finding], SecretValues]:
    """Write one pass over `session` to the empty file at `path`. Return the findings, and the secrets found."""
    with pause_gc():
        try:
            serializer = SessionSerializer(session, secrets, output_format=output_format, redact=redact)
        except OSError as error:
            raise UnreadableError(error.errno, error.strerror, error.filename) from None
        shard_count = min(jobs, _MAX_SHARD_COUNT) if can_fork() else 1
        with path.open("r+b") as file:
            if session.size <= MAX_BUFFERED_BYTES:
                body = b"".join(serializer.iter_body_batches())  # First, because the header declares its losses.
                file.write(serializer.serialize_header(serializer.diagnostics.losses) + body)
            elif not _write_sharded(serializer, file, path, shard_count):
                del serializer
                file.truncate(0)
                return write_output_file(session, secrets, path, output_format=output_format, redact=redact, jobs=1)
    return serializer.diagnostics.findings, serializer.redactor.found


def write_standalone_file(session: RecordedSession, path: Path) -> SessionSecrets:
    """Write the redacted ASR for a `session` that has no parent or subagents to `path`. Raises OSError."""
    secrets, result = KnownSecrets(session_ids=[session.id]), SessionSecrets(session_ids=[session.id])
    while True:
        path.write_bytes(b"")
        _, found = write_output_file(session, secrets, path, output_format="asr", redact=True, jobs=1)
        result.values = found | result.values
        if (merged := secrets.merge(found)) is secrets or not merged.occur_in(iter_lines(path)):
            return result
        secrets = merged


def _write_sharded(serializer: SessionSerializer, file: BinaryIO, path: Path, shard_count: int) -> bool:
    """Reserve space for the longest header, and write each shard of the body in its own process.

    Return False if a call may print a secret in a result that belongs to a later shard.
    """
    diagnostics, redactor = serializer.diagnostics, serializer.redactor

    def write_shard(shard_index: int) -> tuple[set[str], list[Finding], SecretValues, bool]:
        finding_count = len(diagnostics.findings)
        shard_files[shard_index].writelines(serializer.iter_body_batches(shard_index, shard_count))
        shard_files[shard_index].flush()
        return diagnostics.losses, diagnostics.findings[finding_count:], redactor.found, bool(redactor.printing_calls)

    header_size = file.write(serializer.serialize_header(DECLARABLE_LOSSES))
    file.flush()
    with ExitStack() as stack:
        shard_files = [file, *(stack.enter_context(AtomicFile(path)).file for _ in range(1, shard_count))]
        results = run_in_forks(write_shard, shard_count)
        if any(has_printing_calls for *_, has_printing_calls in results[:-1]):
            return False
        for shard_file, (losses, findings, found, _) in zip(shard_files[1:], results[1:], strict=True):
            diagnostics.merge_shard(losses, findings)
            redactor.found |= found | redactor.found
            shard_file.seek(0)
            file.writelines(read_chunks(shard_file, sys.maxsize))
    assert diagnostics.losses <= set(DECLARABLE_LOSSES), "a longer header would overwrite the first record"
    file.seek(0)
    file.write(serializer.serialize_header(diagnostics.losses).rstrip().ljust(header_size - 1))
    return True
