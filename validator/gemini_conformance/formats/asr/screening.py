"""Remove from a candidate's records what the judge must not see: invalid extension fields, and credentials."""

from collections.abc import Iterable, Iterator

from gemini_conformance.formats.asr.fields import REVISION_VALUE_POINTER
from gemini_conformance.formats.asr.links import NumberedRecord
from gemini_conformance.formats.asr.schema_validation import SchemaError, find_asr_errors, find_extension_errors
from gemini_conformance.formats.asr.vocabulary import EXTENSION_TYPES, REVISION, get_extension
from gemini_conformance.judge.json_values import iter_leaves, iter_objects
from gemini_conformance.redaction.session_secrets import redact_candidate
from gemini_conformance.util.jsonio import JsonObject, encode

_DIGIT_MASK = bytes.maketrans(b"123456789", b"0" * 9)
_LARGE_INTEGER_MASK = b"0" * len(str(2**53))


class RecordScreen:
    """Filters records, and collects by line number what it found in them."""

    def __init__(self) -> None:
        self.extension_errors: list[tuple[int, SchemaError]] = []
        self.invalid_types: dict[int, str] = {}
        """By line, the `type` of each record that has one of `extension_errors`."""
        self.signature_lines: set[int] = set()
        """The lines that contain a `thoughtSignature`."""
        self.leaking_lines: set[int] = set()
        """The lines that contained a credential."""
        self.large_integers: dict[int, int] = {}
        """By line, its first integer beyond 2^53."""

    def filter_records(self, records: Iterable[NumberedRecord]) -> Iterator[NumberedRecord]:
        for line, record in records:
            if errors := _find_all_extension_errors(record):
                self.extension_errors += [(line, error) for error in errors]
                self.invalid_types[line] = record["type"]
                if record["type"] in EXTENSION_TYPES:
                    continue
                record = {**record, "_meta": {}}
            data = encode(record)
            if b'"thoughtSignature"' in data and _has_signature(record):
                self.signature_lines.add(line)
            if _LARGE_INTEGER_MASK in data.translate(_DIGIT_MASK):
                for leaf in (leaf for leaf in iter_leaves(record) if type(leaf) is int and abs(leaf) > 2**53):
                    self.large_integers.setdefault(line, leaf)
            record, has_credential = redact_candidate(record, data)
            if has_credential:
                self.leaking_lines.add(line)
            yield line, record


def _find_all_extension_errors(record: JsonObject) -> list[SchemaError]:
    """Return the extension's errors in `record`, or else any errors in the value of a revision."""
    errors = find_extension_errors(record)
    if errors or record["type"] != REVISION:
        return errors
    value = {"id": record["id"], **get_extension(record)["value"]}
    return [
        SchemaError(f"In the revision's value: {error.message}", REVISION_VALUE_POINTER + error.json_pointer)
        for error in find_asr_errors(value) or find_extension_errors(value)
    ]


def _has_signature(record: JsonObject) -> bool:
    return any("thoughtSignature" in fields for fields in iter_objects(record, skip=("input", "args")))
