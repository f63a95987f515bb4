"""A finding's records field by field: which field the finding is about, and which other fields differ."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding
from gemini_conformance.formats.asr.schema_validation import format_json_pointer
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.judge.value_diff import get_common_prefix_length
from gemini_conformance.redaction import MARKER
from gemini_conformance.report.html.asr_fields import KeyPath, get_field_pointer, is_free_field
from gemini_conformance.report.text import escape_text
from gemini_conformance.suite.excerpts import split_json_pointer
from gemini_conformance.util.jsonio import NO_VALUE, JsonObject

_MAX_VALUE_LENGTH, _MAX_COPYABLE_LENGTH = 240, 600
_MAX_INLINE_LENGTH = 100
_MAX_LISTED_DEPTH, _MAX_COMPARED_DEPTH = 4, 8
_METADATA_KEYS = ("_meta", "extensions", "extra")
"""The keys under which a record or a part has its vendors' extensions."""


class Value(Struct, frozen=True):
    """JSON text that is safe to display, split around the span to mark."""

    before: str
    marked: str = ""
    after: str = ""


class Row(Struct):
    path: str
    expected: Value | None
    actual: Value | None
    kind: Literal["same", "wrong", "free", "other"]
    """`wrong` is what the finding is about. An `other` difference is an allowed one, or another finding's."""


def list_fields(excerpt: str | None, json_pointer: str | None = None) -> list[tuple[str, Value, bool]]:
    """Return `(path, value, is_marked)` for each field of `excerpt`, with the field at `json_pointer` marked."""
    record, pointer = _unwrap_record(_parse_record(excerpt) or {}, json_pointer)
    rows = [*_split_long_value(path, value) for path, value in _list_members(record).items()]
    return [(_format_path(path), _format_value(value), _is_at_pointer(path, pointer)) for path, value in rows]


def compare_fields(finding: Finding) -> list[Row] | None:
    """Return the output's fields beside the expected ones, wrong ones first.

    Return None if `finding` is about a whole record, or if the records have different types.
    """
    output = finding.output
    may_mask_credential = output and output.masked and finding.rule.area == "secrets"
    if output is None or output.after or not (finding.field or may_mask_credential):
        return None
    expected, actual = _parse_record(finding.expected), _parse_record(output.text)
    if expected is None or actual is None:
        return None
    expected, (actual, pointer) = _unwrap_record(expected)[0], _unwrap_record(actual, output.json_pointer)
    if expected.get("type") != actual.get("type"):
        return None
    pointer = pointer or (finding.field and get_field_pointer(expected, finding.field)) or ""
    members = list(_pair_members(_list_members(expected), _list_members(actual), pointer))
    differences = {path: value for path, other, value in members if _to_json(other) != _to_json(value)}
    wrong_paths = _select_wrong_paths(finding, differences, pointer)
    rows = []
    for path, expected_value, actual_value in members:
        name = _format_path(path)
        if path in differences:
            row = Row(name, *_mark_difference(expected_value, actual_value), "other")
            row.kind = "wrong" if path in wrong_paths else "free" if is_free_field(expected, path) else "other"
        elif may_mask_credential and MARKER.search(_to_json(actual_value)):
            masked_value = replace(_format_value(actual_value), marked="(the credential, masked here)")
            row = Row(name, _format_value(expected_value), masked_value, "wrong")
        else:
            row = Row(name, _format_value(expected_value), _format_value(actual_value), "same")
        rows.append(row)
    return sorted(rows, key=lambda row: row.kind != "wrong")


def _select_wrong_paths(finding: Finding, differences: dict[KeyPath, Any], pointer: str) -> list[KeyPath]:
    """Return the paths that `finding` is about. `differences` has the output's value at each path that differs."""
    paths = [path for path in differences if _is_at_pointer(path, pointer)]
    depth = pointer.count("/")
    if paths and len(paths[0]) <= depth:  # One row contains the whole value at `pointer`.
        return paths
    if finding.is_absence:  # `pointer` may address only the object that lacks the field.
        names = {finding.field, *re.findall(r"(\w+)`", finding.message)}
        absent_paths = [path for path, value in differences.items() if value is NO_VALUE]
        named_paths = [path for path in absent_paths if path[-1] in names]
        child_paths = [path for path in absent_paths if format_json_pointer(path[:-1]) == pointer]
        child_paths = [path for path in child_paths if path[-1] not in _METADATA_KEYS]
        candidates = [path for path in named_paths if path in paths], named_paths, child_paths
        return next((candidate for candidate in candidates if len(candidate) == 1), [])
    return [path for path in paths if not any(key in _METADATA_KEYS for key in path[depth:])] or paths


def _unwrap_record(record: JsonObject, json_pointer: str | None = None) -> tuple[JsonObject, str]:
    """Return `record` without an envelope such as `{"type": "step", "step": {…}}`, and the pointer within it."""
    pointer, key = split_json_pointer(json_pointer)[1], record.get("type")
    is_envelope = isinstance(key, str) and isinstance(record.get(key), dict)
    if is_envelope and pointer.split("/")[1:2] in ([], [key]):
        return record[str(key)], pointer.removeprefix(f"/{key}")
    return record, pointer


def _is_at_pointer(path: KeyPath, json_pointer: str | None) -> bool:
    """Whether the value at `path` contains the one at `json_pointer`, or is inside it. The root matches nothing."""
    own, other = f"{format_json_pointer(path)}/", f"{json_pointer}/"
    return bool(json_pointer) and (own.startswith(other) or other.startswith(own))


def _parse_record(excerpt: str | None) -> JsonObject | None:
    try:
        record = json.loads(excerpt or "")
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, dict) else None


def _list_members(record: JsonObject) -> dict[KeyPath, Any]:
    """Return the top-level fields of `record` by path. Each of the extension's fields counts as one."""
    members: dict[KeyPath, Any] = {(key,): value for key, value in record.items()}
    for key in _METADATA_KEYS:
        match record.get(key):
            case dict(metadata) if isinstance(extension := metadata.get(EXTENSION), dict) and extension:
                members |= {(key, name): value for name, value in members.pop((key,)).items() if name != EXTENSION}
                members |= {(key, EXTENSION, name): value for name, value in extension.items()}
    return members


def _list_children(path: KeyPath, value: Any) -> dict[KeyPath, Any]:
    """Return by path the fields of an object, or the items of an array of objects. Other values have none."""
    if isinstance(value, dict):
        return {(*path, key): item for key, item in value.items()}
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return {(*path, index): item for index, item in enumerate(value)}
    return {}


def _split_long_value(path: KeyPath, value: Any, depth: int = 1) -> Iterator[tuple[KeyPath, Any]]:
    """Yield `value`, or its children if it is too long for one line."""
    is_long = depth < _MAX_LISTED_DEPTH and len(_to_json(value)) >= _MAX_INLINE_LENGTH
    children = _list_children(path, value) if is_long else {}
    if not children:
        yield path, value
    for child in children.items():
        yield from _split_long_value(*child, depth + 1)


def _pair_members(
    expected: dict[KeyPath, Any], actual: dict[KeyPath, Any], pointer: str, depth: int = 1
) -> Iterator[tuple[KeyPath, Any, Any]]:
    """Yield `(path, expected_value, actual_value)`, descending into the values that differ and have one structure."""
    for path in expected | actual:
        values = expected.get(path, NO_VALUE), actual.get(path, NO_VALUE)
        expected_children, actual_children = (_list_children(path, value) for value in values)
        are_objects = all(isinstance(value, dict) for value in values)
        contains_pointer = pointer.startswith(f"{format_json_pointer(path)}/")
        has_same_items = expected_children.keys() == actual_children.keys() or (contains_pointer and actual_children)
        has_same_structure = are_objects or (expected_children and has_same_items)
        if has_same_structure and depth < _MAX_COMPARED_DEPTH and _to_json(values[0]) != _to_json(values[1]):
            yield from _pair_members(expected_children, actual_children, pointer, depth + 1)
        else:
            yield path, *values


def _format_path(path: KeyPath) -> str:
    text = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]
    return escape_text(re.sub(rf"(_meta|extensions)\.{re.escape(EXTENSION)}", "ext", text))


def _to_json(value: Any, *, sort_keys: bool = True) -> str:
    return "" if value is NO_VALUE else json.dumps(value, ensure_ascii=False, sort_keys=sort_keys)


def _format_value(value: Any) -> Value:
    """Return `value` for display, with its first masked credential marked."""
    text = escape_text(_to_json(value, sort_keys=False))
    marker = MARKER.search(text)
    return _mark_span(text, *marker.span()) if marker else Value(_truncate_text(text, _MAX_VALUE_LENGTH))


def _mark_difference(expected: Any, actual: Any) -> tuple[Value | None, Value | None]:
    """Mark two strings, arrays or objects between their common prefix and suffix, and other values entirely."""
    texts = escape_text(_to_json(expected)), escape_text(_to_json(actual))
    start = suffix_length = 0
    if isinstance(expected, str | list | dict) and type(expected) is type(actual):
        start = get_common_prefix_length(*texts)
        suffix_length = get_common_prefix_length(texts[0][start:][::-1], texts[1][start:][::-1])
    values = [_mark_span(text, start, len(text) - suffix_length) if text else None for text in texts]
    return values[0], values[1]


def _mark_span(text: str, start: int, end: int) -> Value:
    if len(text) <= _MAX_COPYABLE_LENGTH:
        return Value(text[:start], text[start:end], text[end:])
    context_length = _MAX_VALUE_LENGTH // 3
    before = text[:start] if start <= context_length else f"…{text[start - context_length : start]}"
    return Value(before, _truncate_text(text[start:end], _MAX_VALUE_LENGTH), _truncate_text(text[end:], context_length))


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[:max_length]}…"
