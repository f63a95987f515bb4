"""Validate recordings against the JSON Schema of the pinned writer's output."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import jsonschema_rs
from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance import native
from gemini_conformance.conversion.families import group_families
from gemini_conformance.drift import rules
from gemini_conformance.drift.changes import Change, Drift
from gemini_conformance.findings import Finding, Place, Rule, format_count, quote_value
from gemini_conformance.native import diagnostics
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.native.framing import read_frames
from gemini_conformance.native.listing import resolve_roots
from gemini_conformance.native.releases import parse_minor_version
from gemini_conformance.redaction import redact_text
from gemini_conformance.redaction.session_secrets import merge_secrets
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject, NotJsonError, decode
from gemini_conformance.util.schema_input import sanitize_for_schema
from gemini_conformance.version import PINNED_WRITER

SCHEMA = Path(native.__file__).with_name("recording.schema.json")

_OBJECT_NAMES = {"$set": "session", "messages": "message", "toolCalls": "call", "thoughts": "thought"}
_OBJECT_NAMES |= dict.fromkeys(("content", "displayContent", "result", "parts"), "part")
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_FIRST_RELEASES = {"$patch": "0.64", "scheduled": "0.72"}
"""The names that are newer than the schema, each with the first release known to write it."""
_EXPLANATIONS = {
    "$patch": " It changes earlier messages (`updates`), removes them (`removeIds`) and reorders them (`orderIds`), "
    "in place of a `$set.messages` snapshot.",
    "scheduled": " The call is written before it runs, with no result, and again when it ends.",
}
_PINNED_VERSION = parse_minor_version(PINNED_WRITER)
_WRITTEN_BY_PIN = {name for name, since in _FIRST_RELEASES.items() if parse_minor_version(since) <= _PINNED_VERSION}


class Deviation(Struct, frozen=True):
    rule: Rule
    name: str
    description: str


class SchemaScan:
    """Counts the schema deviations in recording files, and keeps the first location of each."""

    def __init__(self, paths: Iterable[Path], root: Path | None = None) -> None:
        """Scan the files `paths`. Locations are relative to `root`, if it is given."""
        self.record_count = 0
        self.counts: Counter[Deviation] = Counter()
        self.first_locations: dict[Deviation, Place] = {}
        self.corrupt_lines: list[Place] = []
        for path in paths:
            self._scan_file(path, path.relative_to(root).as_posix() if root else str(path))

    def _scan_file(self, path: Path, display_name: str) -> None:
        with path.open("rb") as file:
            for _, line, data in read_frames(file, 0, path.stat().st_size, 1):
                try:
                    deviations = list(_find_deviations(record)) if isinstance(record := decode(data), dict) else None
                except NotJsonError, RecursionError:
                    deviations = None
                if deviations is None:
                    self.corrupt_lines.append(Place(display_name, line))
                    continue
                self.record_count += 1
                for deviation, index in deviations:
                    self.counts[deviation] += 1
                    self.first_locations.setdefault(deviation, Place(display_name, line, index))

    def build_changes(self, totals: Counter[Deviation], case: str | None = None) -> Iterator[Change]:
        """Yield a change for each deviation. `totals` has its count in all scans."""
        for deviation, location in self.first_locations.items():
            message = f"{deviation.description} Seen {format_count(totals[deviation], 'time')}."
            finding = Finding(deviation.rule, message, recording=location, case=case)
            yield Change(f"{deviation.rule.id} {deviation.name}", finding)


def drift_in(paths: Iterable[str | Path] | str | Path = ()) -> Drift:
    """Report each deviation from the pinned writer's schema in the recordings under `paths` (default: the user's).

    Raises SetupError if there are no recordings.
    """
    roots = resolve_roots(paths)
    discovery = discover_sessions(roots)
    files = {segment.path for session in discovery.sessions for segment in session.segments}
    others = []
    for finding in discovery.findings:
        # A file can lose its header to a crash or a clean-up. Scanning it reveals a new kind of header.
        if finding.rule is diagnostics.NO_SESSION and finding.recording:
            files.add(Path(finding.recording.file))
            finding = replace(finding, rule=replace(finding.rule, severity="warning"))
        others.append(finding)
    scan = SchemaScan(sorted(files))
    if not scan.record_count:
        causes = "".join(f" {finding.message}" for finding in others[:1])
        raise SetupError(f"There are no recordings in {', '.join(map(str, roots))}.{causes}")
    if scan.corrupt_lines:
        message = f"Skipped {format_count(len(scan.corrupt_lines), 'corrupt line')}. The first is here."
        others.append(Finding(diagnostics.DAMAGED, message, recording=scan.corrupt_lines[0]))
    quoted_files = {location.file for location in (*scan.first_locations.values(), *scan.corrupt_lines[:1])}
    secrets = [
        family.find_secrets()
        for family in group_families(discovery.sessions)
        if any(str(segment.path) in quoted_files for session in family.sessions for segment in session.segments)
    ]
    remove = merge_secrets(secrets).known.remove  # Fragments are not masked, because a change's key must be stable.
    changes = [
        Change(remove(change.key), replace(change.finding, message=remove(change.finding.message)))
        for change in scan.build_changes(scan.counts)
    ]
    return Drift(changes, others, scan.record_count, secrets=secrets)


@cache
def _load_validator() -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(decode(SCHEMA.read_bytes()))


def _find_deviations(record: JsonObject) -> Iterator[tuple[Deviation, int | None]]:
    """Yield each deviation in `record`, with the index of its message if that is in a `messages` array."""
    try:
        errors = [] if _load_validator().is_valid(record) else list(_load_validator().iter_errors(record))
    except ValueError:  # A lone surrogate, or a very deep value. Neither affects the schema.
        record = sanitize_for_schema(record)
        errors = list(_load_validator().iter_errors(record))
    for error in errors:
        steps = pairwise(error.instance_path)
        message_index = next((step for key, step in steps if key == "messages" and isinstance(step, int)), None)
        for deviation in _classify_error(error, record):
            if deviation.name not in _WRITTEN_BY_PIN:
                yield deviation, message_index


def _classify_error(error: jsonschema_rs.ValidationError, record: JsonObject) -> Iterator[Deviation]:
    keys, value = [step for step in error.instance_path if isinstance(step, str)], error.instance
    kind: Any = error.kind
    object_name = _name_object(keys, record)
    field = f"{_name_object(keys[:-1], record)}.{keys[-1]}" if keys else ""
    match error.schema_path[-1], field:
        case "not", _:
            operator_keys = [key for key in record if key.startswith("$")]
            name = "+".join(map(_format_token, operator_keys[:1] or sorted(record)[:6])) or "{}"
            yield Deviation(rules.RECORD_KIND, name, f"New record kind `{name}`.{_EXPLANATIONS.get(name, '')}")
        case "enum", "message.type":
            yield Deviation(rules.MESSAGE_TYPE, _format_token(value), f"New message type `{_format_token(value)}`.")
        case "enum", "call.status":
            name = _format_token(value)
            yield Deviation(rules.STATUS, name, f"New call status `{name}`.{_EXPLANATIONS.get(name, '')}")
        case "enum", _:
            name = _format_token(value)
            yield Deviation(rules.FIELD, f"{field} = {name}", f"New value `{name}` of `{field}`.")
        case "required", _:
            name = f"{object_name}.{kind.property}"
            yield Deviation(rules.FIELD, f"{name} absent", f"`{name}`, which {PINNED_WRITER} always writes, is absent.")
        case "additionalProperties", _:
            is_new_part = object_name == "part" and set(value) <= {*kind.unexpected, "thoughtSignature"}  # type: ignore[arg-type]
            for name in map(_format_token, kind.unexpected):
                if is_new_part:
                    yield Deviation(rules.PART, name, f"New part `{name}`.")
                else:
                    yield Deviation(rules.FIELD, f"{object_name}.{name}", f"New field `{object_name}.{name}`.")
        case _:
            type_name = _JSON_TYPES.get(type(value), "number")
            yield Deviation(rules.FIELD, f"{field} is {type_name}", f"`{field}` has a new type: {type_name}.")


def _name_object(keys: list[str], record: JsonObject) -> str:
    """Name the object at the path `keys` in `record`, equally in a line, a snapshot and a legacy document."""
    if keys:
        return _OBJECT_NAMES.get(keys[-1], keys[-1])
    kinds = {"$rewindTo": "rewind", "id": "message", "$set": "update"}
    return next((name for key, name in kinds.items() if key in record), "session")


def _format_token(value: object) -> str:
    """Format a key or value from a recording as a short, redacted ASCII string."""
    if isinstance(value, str) and re.fullmatch(r"[\w$.-]{1,60}", value, re.ASCII):
        return redact_text(value)
    return json.dumps(quote_value(value, 60))[1:-1].replace('\\"', '"')
