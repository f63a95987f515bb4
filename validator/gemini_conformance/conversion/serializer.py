"""Run the reference on a recorded session, and serialize the result as redacted JSON lines."""

from collections.abc import Iterable, Iterator
from typing import Final

from gemini_conformance.conversion.output_formats import get_serializer_type
from gemini_conformance.conversion.redactor import SessionRedactor
from gemini_conformance.model.session import Session
from gemini_conformance.native.discovery import RecordedSession
from gemini_conformance.redaction.known_secrets import KnownSecrets
from gemini_conformance.redaction.patterns import SecretValues
from gemini_conformance.reference.builder import SessionBuilder
from gemini_conformance.util.gc_control import pause_gc
from gemini_conformance.util.jsonio import JsonObject, decode, encode_lines

_BATCH_SIZE: Final = 64
"""The number of plan entries that are encoded and scanned for credentials together."""


class SessionSerializer:
    """One pass over a session. It removes `secrets` everywhere, but a newly found secret only where it is detected."""

    def __init__(
        self,
        session: RecordedSession,
        secrets: KnownSecrets | None = None,
        *,
        output_format: str = "asr",
        redact: bool = True,
        open_tail_is_gap: bool = False,
    ) -> None:
        self._builder = SessionBuilder(session, open_tail_is_gap=open_tail_is_gap)
        self._serializer = get_serializer_type(output_format)(self._builder.header)
        self._redact = redact
        self.diagnostics = self._builder.diagnostics
        self.redactor = SessionRedactor(type(self._serializer), secrets or KnownSecrets(), self.diagnostics.losses)
        self.serialize_header(())  # Redaction in the header is one of the losses that it declares.
        self._pending_length = self._builder.plan_length
        if self._serializer.NEEDS_ALL_ENTITIES:  # Done here, so that forked shards share the result.
            self._serialize_plan_range(0, self._pending_length)
            self._pending_length = 0
            self.redactor.printing_calls.clear()  # No result is left for a later shard.

    def serialize_header(self, losses: Iterable[str]) -> bytes:
        """Return the header line that declares `losses`. They are complete only after the whole body is serialized."""
        return self._redact_lines(encode_lines([self._serializer.to_header_record(losses)]))

    def iter_body_batches(self, shard_index: int = 0, shard_count: int = 1) -> Iterator[bytes]:
        """Yield batches of the lines after the header, for one of `shard_count` independent, consecutive shards."""
        length = self._pending_length
        start, stop = length * shard_index // shard_count, length * (shard_index + 1) // shard_count
        for batch_start in range(start, stop, _BATCH_SIZE):
            yield self._serialize_plan_range(batch_start, min(batch_start + _BATCH_SIZE, stop))
        for lines in self._serializer.serialize_end(shard_index, shard_count):
            yield self._redact_lines(lines)

    def _serialize_plan_range(self, start: int, stop: int) -> bytes:
        entities = self._builder.build_entities(start, stop)
        if self._redact:
            self.redactor.redact_call_outputs(entities)
        return self._redact_lines(self._serializer.serialize_entities(entities))

    def _redact_lines(self, lines: bytes) -> bytes:
        return self.redactor.redact_lines(lines) if self._redact and lines else lines


def build_session(session: RecordedSession) -> Session:
    """Return the whole model of `session`. It is not redacted: only serialized output is."""
    with pause_gc():
        builder = SessionBuilder(session)
        entities = builder.build_entities(0, builder.plan_length)
        return Session(builder.header, entities, frozenset(builder.diagnostics.losses))


def serialize_to_lines(
    session: RecordedSession,
    secrets: KnownSecrets | None = None,
    *,
    output_format: str = "asr",
    redact: bool = True,
    open_tail_is_gap: bool = False,
    found: SecretValues | None = None,
) -> list[bytes]:
    """Return the lines of `session`'s output file, and add its secrets to `found`. `secrets` are its family's."""
    secrets = secrets or KnownSecrets(session_ids=[session.id])
    with pause_gc():
        while True:
            serializer = SessionSerializer(
                session, secrets, output_format=output_format, redact=redact, open_tail_is_gap=open_tail_is_gap
            )
            body = [line for batch in serializer.iter_body_batches() for line in batch.splitlines(keepends=True)]
            lines = [serializer.serialize_header(serializer.diagnostics.losses), *body]
            if found is not None:
                found |= serializer.redactor.found | found
            merged = secrets.merge(serializer.redactor.found)
            if merged is secrets or not merged.occur_in(lines):
                return lines
            secrets = merged


def serialize_to_records(
    session: RecordedSession,
    secrets: KnownSecrets | None = None,
    *,
    output_format: str = "asr",
    redact: bool = True,
    open_tail_is_gap: bool = False,
) -> list[JsonObject]:
    """Return the records of `session` as a reader of its output file would decode them."""
    lines = serialize_to_lines(
        session, secrets, output_format=output_format, redact=redact, open_tail_is_gap=open_tail_is_gap
    )
    return [decode(line) for line in lines]
