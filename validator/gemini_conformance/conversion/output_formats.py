"""The formats that `convert` writes, and the interface of their serializers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Protocol

from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject
lazy from gemini_conformance.formats.asr.serializer import Serializer as AsrSerializer
lazy from gemini_conformance.formats.atif.serializer import Serializer as AtifSerializer
lazy from gemini_conformance.model.entities import Entity, Header

FILE_SUFFIXES = {"asr": ".jsonl", "atif": ".atif.jsonl"}


class Serializer(Protocol):
    """Encodes one session as JSON lines, deterministically and without redaction."""

    NEEDS_ALL_ENTITIES: ClassVar[bool]
    """Whether `serialize_entities` takes the whole session in one call, and defers every line to `serialize_end`."""

    def __init__(self, header: Header) -> None: ...

    def to_header_record(self, losses: Iterable[str]) -> JsonObject:
        """Return the first record, which depends on no entity."""

    def serialize_entities(self, entities: Sequence[Entity]) -> bytes:
        """Return the lines for the next batch of `entities`, or defer them to `serialize_end`."""

    def serialize_end(self, shard_index: int, shard_count: int) -> Iterator[bytes]: ...

    @staticmethod
    def mark_redacted(original: JsonObject, redacted: JsonObject) -> JsonObject: ...

    @staticmethod
    def is_own_header(record: JsonObject) -> bool:
        """Return whether any release of this kit wrote `record`. May raise LookupError or TypeError if none did."""


def validate_output_format(output_format: str) -> None:
    if output_format not in FILE_SUFFIXES:
        raise SetupError(f"output_format must be {' or '.join(FILE_SUFFIXES)}, got {output_format!r}.")


def get_serializer_type(output_format: str) -> type[Serializer]:
    validate_output_format(output_format)
    return AsrSerializer if output_format == "asr" else AtifSerializer
