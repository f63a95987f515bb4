"""Reduce a capture to labelled records without IDs, times and paths, so that two captures can be compared.

The keys of accepted drift, which users store, are hashes of the kinds, labels and fields. Do not reword them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from gemini_conformance.capture.provenance import read_provenance
from gemini_conformance.conversion.serializer import serialize_to_records
from gemini_conformance.findings import Place, quote_value
from gemini_conformance.formats.asr.vocabulary import EXTENSION, get_extension
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.util.jsonio import JsonObject

_VOLATILE_PATTERNS = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "<id>",
    r"(?<!\d)\d{13}(?!\d)": "<time>",
    r"\d{4}-\d\d-\d\dT[\d:.-]+Z?": "<time>",
    r"^[0-9a-f]{7}$|(?<= )[0-9a-f]{7}(?=\] )": "<commit>",
    r"(?<=PGID: )\d+|(?<=PID: )\d+": "<process>",
    # The truncation point depends on the output length, which includes the process ID.
    r"(?s)\[[\d,]+ characters omitted\].*(?=.{200}\Z)": "<cut>",
    r"(?<=operating system is: )\w+": "<system>",
    r"(?<=Today's date is ).*": "<date>",
    r"/tmp/demo/(home|tmp)/[^\s\"]*": "<path>",
}
_IGNORED_FIELDS = {"type", "id", "ts", "startedAt", "sessionId", "callId", "inferenceId", "producer", "_meta", "cwd"}
_IGNORED_FIELDS |= {"source", "again", "timestamp", "projectId", "functionParts", "supersedes", "message", "call"}
_IGNORED_FIELDS |= {"also", "rewriteLines", "description", "display"}
"""Identity, position and display-only fields."""
_NOUN_BY_ROLE = {"user": "prompt", "assistant": "reply", "system": "notice"}


class NormalizedRecord(Struct, frozen=True):
    kind: str
    label: str
    """A readable description, which also matches the record to its counterpart in another capture."""
    fields: JsonObject
    location: Place | None


type RecordIndex = dict[tuple[str, str, int], NormalizedRecord]
"""Records in session order, by kind, label and occurrence index."""


def read_normalized_records(case_directory: Path) -> RecordIndex:
    """Convert the capture in `case_directory` with the reference converter, and normalize its records."""
    failure_reasons = {
        answer.billed["promptTokenCount"]: answer.reply.finish if answer.reply.finish != "STOP" else "an empty stream"
        for answer in read_provenance(case_directory).answered
        if answer.billed and answer.reply.fails
    }
    sessions = map(serialize_to_records, discover_sessions([case_directory / "chats"]).sessions)
    occurrences: Counter[tuple[str, str]] = Counter()
    index: RecordIndex = {}
    for records in sorted(sessions, key=lambda records: records[0].get("startedAt", "")):
        for record in _SessionNormalizer(records, failure_reasons).normalize_records():
            index[record.kind, record.label, occurrences[record.kind, record.label]] = record
            occurrences[record.kind, record.label] += 1
    return index


class _SessionNormalizer:
    def __init__(self, records: list[JsonObject], failure_reasons: dict[int, str | None]) -> None:
        """`failure_reasons` has the finish reason of each failed model call, by its input token count."""
        self._records = records
        self._records_by_id = {record["id"]: record for record in records}
        self._calls_by_id = {record["callId"]: record for record in records if record["type"] == "tool_call"}
        self._failure_reasons = failure_reasons
        self._failed_inference_ids = {
            record["id"] for record in records if record.get("usage", {}).get("inputTokens") in failure_reasons
        }

    def normalize_records(self) -> Iterator[NormalizedRecord]:
        for record in self._records:
            if identity := self._identify_record(record):
                source = get_extension(record).get("source")
                location = source and Place(source["segment"], source.get("line"), source.get("index"))
                yield NormalizedRecord(*identity, self._extract_fields(record), location)

    def _identify_record(self, record: JsonObject) -> tuple[str, str] | None:
        """Return the kind and label of `record`, or None if it is not compared."""
        extension = get_extension(record)
        match kind := record["type"].removeprefix(f"{EXTENSION}/"):
            case "session":
                user_messages = (other for other in self._records if other.get("role") == "user")
                first = next((message for message in user_messages if message.get("author") != "harness"), None)
                label = f"the session of {self._label_message(first)}" if first else "a session with no prompt"
                return "session", label
            case "message":
                if record.get("inferenceId") in self._failed_inference_ids:
                    return ("failed attempt", self._label_message(record)) if record.get("content") else None
                return "notice" if record["role"] == "system" else "message", self._label_message(record)
            case "inference":
                tokens = record.get("usage", {}).get("inputTokens")
                label = f"the report of {tokens} input tokens"
                if tokens in self._failure_reasons:
                    return "failed attempt", f"{label} ({self._failure_reasons[tokens] or 'no finishReason'})"
                return "token report", label
            case "tool_call":
                return "call", f"the call {self._label_call(record)}"
            case "tool_result":
                call = self._records_by_id.get(extension.get("call", "")) or self._calls_by_id.get(record.get("callId"))
                return "result", f"the result of {self._label_call(call) if call else 'an unknown call'}"
            case "rewind" | "prune" | "order":
                targets = map(self._records_by_id.get, extension.get("removed") or extension.get("order", ()))
                labels = [self._label_message(target) for target in targets if target and target["type"] == "message"]
                return (kind, " + ".join(labels) or "no prompt or reply") if labels or kind == "rewind" else None
            case "revision":
                identity = self._identify_record(self._records_by_id[extension["of"]])
                return "revision", identity[1] if identity else "a record"
            case "restated" | "members":  # These describe only how the history was serialized.
                return None
            case _:
                return "record", f"a {kind} record"

    def _label_message(self, record: JsonObject) -> str:
        text = "".join(part.get("text", "") for part in record.get("content", ()))
        is_injected = record.get("author") == "harness" and record["role"] != "system"
        noun = "harness message" if is_injected else _NOUN_BY_ROLE[record["role"]]
        if text:
            return f"the {noun} {quote_value(_replace_volatile_values(text).strip().partition('\n')[0], 44)}"
        children = (other for other in self._records if get_extension(other).get("message") == record["id"])
        call = next((child for child in children if "input" in child), None)
        return f"the {noun} that calls {self._label_call(call)}" if call else f"a {noun} with no text"

    def _label_call(self, record: JsonObject) -> str:
        first = next(iter(record["input"].values()), None) if isinstance(record.get("input"), dict) else None
        return f"{record['name']}({'' if first is None else quote_value(first, 30)})"

    def _extract_fields(self, record: JsonObject) -> JsonObject:
        """Return the compared values of `record`, by dotted path."""
        extension = get_extension(record)
        if record["type"].startswith(EXTENSION):
            record = extension.get("value", {}) if "of" in extension else {"native": extension.get("native")}
        fields = _filter_fields(record)
        if record.get("type") == "session":
            fields["missing"] = " ".join(record.get("missing", ()))
            fields["format"] = record["producer"]["source"]
            fields["number of files"] = len(fields.pop("ext.segments", ()))
        # Group by type, so that an added or removed part does not shift the others.
        for part in fields.pop("content", ()):
            if part["type"] == "text":
                fields["text"] = fields.get("text", "") + part["text"]
            else:
                fields.setdefault(part["type"], []).append(_filter_fields(part))
        return dict(_flatten_value(fields, ""))


def _filter_fields(value: JsonObject) -> JsonObject:
    """Return the fields of `value` that are not ignored, with `ext.` before those of its extension."""
    extension_fields = {f"ext.{key}": item for key, item in get_extension(value).items() if key not in _IGNORED_FIELDS}
    return {key: item for key, item in value.items() if key not in _IGNORED_FIELDS} | extension_fields


def _flatten_value(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, item in (_filter_fields(value) if "_meta" in value else value).items():
            yield from _flatten_value(item, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flatten_value(item, f"{path}[{index}]")
    elif value is not None:
        yield path, _replace_volatile_values(value) if isinstance(value, str) else value


def _replace_volatile_values(text: str) -> str:
    for pattern, replacement in _VOLATILE_PATTERNS.items():
        text = re.sub(pattern, replacement, text)
    return text
