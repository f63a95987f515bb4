"""Call the ATIF SDK. It is imported on first use, because it loads pydantic."""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

lazy import atif
lazy from atif.v1 import Trajectory as V1Trajectory

from gemini_conformance.findings import Finding, Place, Rule
from gemini_conformance.formats.atif import rules
from gemini_conformance.formats.atif.document import KeyPath
from gemini_conformance.model.positions import Location
from gemini_conformance.redaction import redact_text
from gemini_conformance.util import jsonio
from gemini_conformance.util.jsonio import JsonObject

type Locator = Callable[[int, KeyPath], Location]
"""Maps a line of a document and a path in the value on that line to a location in the file."""

_MAX_MESSAGE_LENGTH = 400
_PATH_KEY = re.compile(r"\[(\d+)\]|([^.\[\]]+)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_CODES = range(0xD800, 0xE000)
_PRIVATE_USE_STARTS = range(0xF0000, 0x110000, len(_SURROGATE_CODES))


class UnreadableError(Exception):
    """The SDK cannot consolidate or upgrade a document."""


def validate_document(data: bytes, locate: Locator) -> list[tuple[Finding, bool]]:
    """Return each error and warning of the document `data`, and whether it makes its record unreadable."""
    try:
        results = atif.validate_bytes(data, limits=_get_limits())
    except (atif.AtifError, RecursionError) as error:
        return [(create_finding(rules.FRAMING, str(error), locate(1, ())), True)]
    return [_convert_finding(result, locate) for result in results if result.severity != "INFO"]


def create_finding(rule: Rule, message: str, location: Location) -> Finding:
    message = redact_text(message)  # The SDK quotes values.
    message = message if len(message) <= _MAX_MESSAGE_LENGTH else f"{message[: _MAX_MESSAGE_LENGTH - 1]}…"
    pointer = None if rule is rules.FRAMING else location.json_pointer
    return Finding(rule, message, Place(location.file, location.line, json_pointer=pointer))


def consolidate_events(records: list[JsonObject]) -> tuple[list[JsonObject], list[str]]:
    """Return the trajectory records for the event `records`, and the errors. Raises UnreadableError."""
    codec, results = _SurrogateCodec(records), list[atif.Finding]()
    try:
        events = [atif.parse_record(jsonio.encode(record)) for record in codec.escape(records)]
        document = atif.consolidate(events, on_finding=results.append)
        consolidated = [record.to_json_dict() for record in document.to_records()]
    except (atif.AtifError, ValueError, RecursionError) as error:
        raise UnreadableError(error) from None
    return codec.unescape(consolidated), [result.message for result in results if result.severity == "ERROR"]


def upgrade_trajectory(root: JsonObject, linked: dict[str, JsonObject], default_id: str) -> list[JsonObject]:
    """Return the v2.0 records for the v1 `root`. `linked` has the files that it names. Raises UnreadableError."""
    codec = _SurrogateCodec([root, linked])
    try:
        files = {name: V1Trajectory.model_validate(value) for name, value in codec.escape(linked).items()}
        trajectory_id = None if root.get("session_id") or root.get("trajectory_id") else default_id
        trajectory = V1Trajectory.model_validate(codec.escape(root))
        document = atif.upgrade_v1(trajectory, trajectory_id=trajectory_id, resolver=files.get)
        return codec.unescape([record.to_json_dict() for record in document.to_records()])
    except (atif.AtifError, ValueError, RecursionError) as error:
        raise UnreadableError(error) from None


def downgrade_records(records: list[JsonObject]) -> JsonObject:
    """Return the v1 trajectory for the v2.0 `records`. Raises UnreadableError."""
    try:
        document: Any = atif.loads(jsonio.encode_lines(records), limits=_get_limits())
        return atif.downgrade_to_v1(document)[0].to_json_dict()
    except (atif.AtifError, ValueError, RecursionError) as error:
        raise UnreadableError(error) from None


def _get_limits() -> atif.ReadLimits:
    return atif.ReadLimits(jsonio.MAX_LINE_BYTES, sys.maxsize >> 1, sys.maxsize >> 1)


def _convert_finding(result: atif.Finding, locate: Locator) -> tuple[Finding, bool]:
    rule = rules.RULES_BY_SDK_ID.get(result.rule_id, rules.SHAPE) if result.severity == "ERROR" else rules.ADVISORY
    path = [key or int(index) for index, key in _PATH_KEY.findall(result.field_path or "")]
    is_unreadable = rule in (rules.FRAMING, rules.HEADER, rules.SHAPE) and result.rule_id != "unknown-field"
    return create_finding(rule, result.message, locate(result.line or 1, path)), is_unreadable


class _SurrogateCodec:
    """The SDK replaces or rejects lone surrogates, so they pass through it as unused private-use characters."""

    def __init__(self, value: Any) -> None:
        text = json.dumps(value, ensure_ascii=False)
        self._table: dict[int, int] = {}
        if _SURROGATE.search(text):
            used_starts = {code - code % len(_SURROGATE_CODES) for code in map(ord, set(text))}
            start = next((start for start in _PRIVATE_USE_STARTS if start not in used_starts), _PRIVATE_USE_STARTS[0])
            self._table = {code: start + index for index, code in enumerate(_SURROGATE_CODES)}

    def escape[T](self, value: T) -> T:
        return self._translate(value, self._table)

    def unescape[T](self, value: T) -> T:
        return self._translate(value, {substitute: code for code, substitute in self._table.items()})

    @staticmethod
    def _translate[T](value: T, table: dict[int, int]) -> T:
        if table:
            text = json.dumps(value, ensure_ascii=False).translate(table)
            value = jsonio.decode(text.encode(errors="backslashreplace"))
        return value
