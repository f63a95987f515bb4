"""Describe the differences between two normalized captures of one scenario."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from gemini_conformance.capture.model import FEATURES
from gemini_conformance.capture.provenance import read_provenance
from gemini_conformance.drift.changes import Change
from gemini_conformance.drift.normalization import NormalizedRecord, RecordIndex, read_normalized_records
from gemini_conformance.drift.rules import MEANING, NOT_TRIGGERED, WORDING
from gemini_conformance.findings import Finding, Place, Rule, quote_value
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.version import PINNED_WRITER

_REMOVED_PREFIXES = {
    "record": "No longer recorded",
    "failed attempt": "Failed attempts are no longer recorded, though the model answered and billed them",
    "rewind": "`$rewindTo` is no longer written to remove",
    "prune": "No longer dropped from the history",
    "order": "The history is no longer reordered to",
    "revision": "No longer rewritten afterwards",
}
_ADDED_PREFIXES = {
    "record": "Now recorded",
    "failed attempt": "Failed attempts are now recorded",
    "rewind": f"New use of `$rewindTo`: {PINNED_WRITER} writes none here, so do not show it as a user's /rewind. "
    "It removes",
    "prune": "Now dropped from the history",
    "order": "The history is now reordered to",
    "revision": "Now rewritten afterwards",
}
_MAX_LISTED_ITEMS = 4
_MODEL_FIELDS = {"model.requested", "ext.model"}
_TEXT_FIELDS = {"text", "error.message"}


class _Difference(NamedTuple):
    name: str
    message: str
    location: Place | None
    hashed_content: object
    rule: Rule = MEANING


def find_semantic_changes(scenario: str, pinned_directory: Path, new_directory: Path) -> Iterator[Change]:
    """Yield the differences between the pinned writer's capture of `scenario` and a new one."""
    triggered = read_provenance(new_directory).triggered  # None in a capture that did not track features.
    recorded = b"".join(path.read_bytes() for path in pinned_directory.glob("chats/**/*.json*"))
    pinned_features = [feature for feature, marker in FEATURES.items() if marker in recorded]
    untriggered = [] if triggered is None else [feature for feature in pinned_features if feature not in triggered]
    old, new = read_normalized_records(pinned_directory), read_normalized_records(new_directory)
    differences = [*_diff_presence(old, new, untriggered), *_diff_fields(old, new, untriggered), *_diff_order(old, new)]
    for name, message, location, hashed_content, rule in differences:
        key = f"{MEANING.id} {scenario} {name.replace(' ', '-')} {compute_sha256(ascii(hashed_content))[:8]}"
        if rule is NOT_TRIGGERED:
            message = f"The scenario did not trigger {' or '.join(untriggered)}."
        yield Change(key, Finding(rule, message, recording=location, case=scenario))


def _diff_presence(old: RecordIndex, new: RecordIndex, untriggered: list[str]) -> Iterator[_Difference]:
    """Yield one difference for each kind of removed record, and one for each kind of added record."""
    for kind, group in _group_unmatched(old, new).items():
        is_side_effect = all(record.kind in ("prune", "revision", "record") or _is_harness(record) for record in group)
        rule = NOT_TRIGGERED if untriggered and is_side_effect else MEANING
        message = f"{_REMOVED_PREFIXES[kind]}: {_format_labels(group)}."
        yield _Difference(f"gone:{kind}", message, None, sorted(record.label for record in group), rule)
    for kind, group in _group_unmatched(new, old).items():
        message = f"{_ADDED_PREFIXES[kind]}: {_format_labels(group)}."
        yield _Difference(f"new:{kind}", message, group[0].location, sorted(record.label for record in group))


def _diff_fields(old: RecordIndex, new: RecordIndex, untriggered: list[str]) -> Iterator[_Difference]:
    """Yield one difference for each group of records whose fields changed in the same way."""
    groups: dict[tuple[str, str, Rule], list[NormalizedRecord]] = {}
    for key, record in new.items():
        before, after = old.get(key, record).fields, record.fields
        if names := [name for name in before | after if before.get(name) != after.get(name)]:
            changes = [f"`{name}` {_format_change(before.get(name), after.get(name))}" for name in names]
            description = "; ".join(_truncate_list(changes))
            is_cli_generated = record.kind in ("call", "result") or _is_harness(record)
            wording_fields = _MODEL_FIELDS | _TEXT_FIELDS if is_cli_generated else _MODEL_FIELDS
            rule = WORDING if before.keys() == after.keys() and wording_fields.issuperset(names) else MEANING
            groups.setdefault((record.kind, description, rule), []).append(record)
    untriggered_labels = tuple(f"the result of {tool}(" for tool in untriggered)
    for (kind, description, rule), group in groups.items():
        subject = "a session" if kind == "session" else _format_labels(group)  # So that scenarios share the message.
        message = f"In {'the rewritten copy of ' if kind == 'revision' else ''}{subject}, {description}."
        hashed_content = sorted((record.label, sorted(record.fields.items())) for record in group)
        if all(record.label.startswith(untriggered_labels) for record in group):
            rule = NOT_TRIGGERED
        yield _Difference(f"changed:{kind}", message, group[0].location, hashed_content, rule)


def _diff_order(old: RecordIndex, new: RecordIndex) -> Iterator[_Difference]:
    """Yield the first reordered message. The order of notices and parallel calls is not deterministic."""
    old_order = [key for key, record in old.items() if key in new and record.kind == "message"]
    new_order = [key for key, record in new.items() if key in old and record.kind == "message"]
    for old_key, new_key in zip(old_order, new_order, strict=True):
        if old_key != new_key:
            message = f"The order changed: {new[new_key].label} now comes before {old[old_key].label}."
            yield _Difference("moved:message", message, new[new_key].location, new_order)
            return


def _is_harness(record: NormalizedRecord) -> bool:
    return record.fields.get("author") == "harness"


def _group_unmatched(index: RecordIndex, other: RecordIndex) -> dict[str, list[NormalizedRecord]]:
    """Return the records of `index` that `other` lacks, by kind."""
    groups: dict[str, list[NormalizedRecord]] = {}
    for record in (record for key, record in index.items() if key not in other):
        groups.setdefault(record.kind if record.kind in _REMOVED_PREFIXES else "record", []).append(record)
    return groups


def _format_labels(records: list[NormalizedRecord]) -> str:
    return "; ".join(_truncate_list([" + ".join(_truncate_list(record.label.split(" + "))) for record in records]))


def _truncate_list(items: list[str]) -> list[str]:
    omitted_count = len(items) - _MAX_LISTED_ITEMS
    return items if omitted_count <= 1 else [*items[:_MAX_LISTED_ITEMS], f"{omitted_count} more"]


def _format_change(old: object, new: object) -> str:
    if old is None or new is None:
        return f"is new: {quote_value(new)}" if old is None else f"is gone, and was {quote_value(old)}"
    if isinstance(old, str) and isinstance(new, str):
        prefix_length = next((index for index, (a, b) in enumerate(zip_longest(old, new)) if a != b), len(old))
        if prefix_length > 50:
            old, new = (f"…{text[prefix_length - 20 :]}" for text in (old, new))
    return f"was {quote_value(old)} and is now {quote_value(new)}"
