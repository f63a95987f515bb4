"""Validate the links between records. A record of invalid shape takes part with its well-typed fields."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from gemini_conformance.findings import Rule, quote_value
from gemini_conformance.formats.asr import rules
from gemini_conformance.formats.asr.vocabulary import CORE_TYPES, EXTENSION, EXTENSION_TYPES
from gemini_conformance.util.jsonio import JsonObject

type NumberedRecord = tuple[int, JsonObject]
"""A line number and its record."""
type LinkError = tuple[int, Rule, str, str | None]
"""`(line, rule, message, json_pointer)`."""

_LINK_FIELDS = ("callId", "approvalId", "name")
"""The only fields of a call or a result that are kept."""


class LinkValidator:
    """Call `add_record` for each record in order, and then `find_errors`. It keeps no content."""

    def __init__(self) -> None:
        self._errors: list[LinkError] = []
        self._lines_by_id: dict[str, int] = {}
        self._records: defaultdict[str | None, list[NumberedRecord]] = defaultdict(list)
        """By type, the records that `find_errors` needs."""
        self._inference_ids: set[str | None] = set()
        self._unresolved_lines: dict[str, list[int]] = {}
        """By `inferenceId`, the lines that name an inference that has not occurred yet."""

    def add_record(self, line: int, record: JsonObject) -> None:
        record_type, record_id, link = record.get("type"), record.get("id"), record.get("inferenceId")
        if not (type(record_type) is type(record_id) is str and (link is None or type(link) is str)):
            record_type, record_id, link = (_get_string(record, key) for key in ("type", "id", "inferenceId"))
        if record_id is not None and (first_line := self._lines_by_id.setdefault(record_id, line)) != line:
            message = f"The ID {quote_value(record_id)} is already on line {first_line}."
            self._errors.append((line, rules.UNIQUE_IDS, message, "/id"))
        if link is not None and link not in self._inference_ids:
            self._unresolved_lines.setdefault(link, []).append(line)
        if record_type == "inference":
            self._inference_ids.add(record_id)
            self._unresolved_lines.pop(record_id or "", None)
            if "model" not in record:
                self._records[record_type].append((line, {}))
        elif record_type in ("tool_call", "tool_result"):
            self._records[record_type].append((line, {key: record[key] for key in _LINK_FIELDS if key in record}))
        elif record_type in ("session", "session_info", "approval", "vcs"):
            self._records[record_type].append((line, record))
        elif record_type == "annotation":
            self._errors.append((line, rules.NO_ANNOTATIONS, "The record is an annotation.", "/type"))
        elif record_type is not None and record_type not in CORE_TYPES and record_type not in EXTENSION_TYPES:
            message = f"Unknown record type {quote_value(record_type)}."
            self._errors.append((line, rules.UNFAMILIAR, message, "/type"))

    def find_errors(self, first_line: int) -> Iterator[LinkError]:
        headers = dict(self._records["session"])
        if first_line not in headers:
            yield first_line, rules.HEADER, "The stream does not start with a session record.", None
        for line in headers.keys() - {first_line}:
            yield line, rules.HEADER, "A session record is not on the first line.", None
        yield from self._errors
        yield from self._find_header_errors()
        yield from self._find_call_errors()
        yield from self._find_approval_errors()
        yield from self._find_inference_errors()
        for line, record in self._records["vcs"]:
            yield from ((line, rules.COMMIT_IDS, message, None) for message in _describe_commit_errors(record))

    def _find_header_errors(self) -> Iterator[LinkError]:
        for line, header in self._records["session"][:1]:
            for name in _get_list(header, "extensions"):
                if isinstance(name, str) and name != EXTENSION:
                    yield line, rules.UNFAMILIAR, f"Unknown extension {quote_value(name)}.", "/extensions"
            last_copied_id = _get_string(header.get("parent"), "copiedThrough")
            if last_copied_id and self._lines_by_id.get(last_copied_id, 0) <= line:
                message = f"copiedThrough {quote_value(last_copied_id)} names no record after the header."
                yield line, rules.LINKS, message, "/parent/copiedThrough"

    def _find_call_errors(self) -> Iterator[LinkError]:
        calls, results = self._records["tool_call"], self._records["tool_result"]
        call_counts = Counter(_get_string(call, "callId") for _, call in calls)
        result_lines: dict[str, int] = {}
        for line, result in results:
            call_id = _get_string(result, "callId")
            if call_id is not None and (first_line := result_lines.setdefault(call_id, line)) != line:
                message = f"Call {quote_value(call_id)} already has a result on line {first_line}."
                yield line, rules.ONE_RESULT, message, "/callId"
            if "callId" not in result:
                yield line, rules.UNPAIRED, "The result has no callId.", None
        for line, call in calls:
            call_id = _get_string(call, "callId")
            if call_id is not None and (call_id not in result_lines or call_counts[call_id] > 1):
                yield line, rules.UNPAIRED, f"No result can be paired with call {quote_value(call_id)}.", "/callId"
            if "name" not in call:
                yield line, rules.UNPAIRED, "The call has no name.", None
        for line, record in results + self._records["approval"]:
            if (call_id := _get_string(record, "callId")) is not None and call_counts[call_id] != 1:
                message = f"{call_counts[call_id]} calls have the ID {quote_value(call_id)}."
                yield line, rules.UNPAIRED, message, "/callId"

    def _find_approval_errors(self) -> Iterator[LinkError]:
        approvals = self._records["approval"]
        call_ids = {_get_string(approval, "id"): _get_string(approval, "callId") for _, approval in approvals}
        for line, result in self._records["tool_result"]:
            if (approval_id := _get_string(result, "approvalId")) is None:
                continue
            if approval_id not in call_ids:
                yield line, rules.LINKS, f"approvalId {quote_value(approval_id)} names no approval.", "/approvalId"
            elif call_ids[approval_id] not in (None, result.get("callId")):
                message = f"Approval {quote_value(approval_id)} concerns another call."
                yield line, rules.LINKS, message, "/approvalId"

    def _find_inference_errors(self) -> Iterator[LinkError]:
        declarations = self._records["session"][:1] + self._records["session_info"]
        if not any("model" in _get_list(record, "missing") for _, record in declarations):
            message = "The inference has no model, and missing does not list it."
            yield from ((line, rules.MODEL_DECLARED, message, None) for line, _ in self._records["inference"])
        for inference_id, lines in self._unresolved_lines.items():
            message = f"inferenceId {quote_value(inference_id)} names no inference."
            yield from ((line, rules.UNPAIRED, message, "/inferenceId") for line in lines)


def _get_string(fields: Any, key: str) -> str | None:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else None


def _get_list(fields: Any, key: str) -> list[Any]:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, list) else []


def _describe_commit_errors(record: JsonObject) -> Iterator[str]:
    parents, parent_count = record.get("parents"), record.get("parentCount")
    if isinstance(parents, list) and type(parent_count) in (int, float) and parent_count != len(parents):
        yield f"parentCount is {quote_value(parent_count)}, but parents has {len(parents)}."
    rewrites = [(_get_string(pair, "from"), _get_string(pair, "to")) for pair in _get_list(record, "rewrites")]
    for index, (old_commit, new_commit) in enumerate(rewrites):
        if old_commit is not None and old_commit == new_commit:
            yield f"rewrites[{index}] goes from a commit to itself."
    pull_request = record.get("pr")
    commits = [record.get(key) for key in ("commit", "headBefore", "headAfter")]
    commits += [_get_string(pull_request, key) for key in ("headCommit", "mergeCommit")]
    commits += [*_get_list(record, "parents"), *_get_list(pull_request, "commits"), *(*pair for pair in rewrites)]
    if {len(commit) for commit in commits if isinstance(commit, str)} >= {40, 64}:
        yield "The record mixes commit IDs of 40 and 64 digits."
