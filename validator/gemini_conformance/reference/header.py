"""Build a session's header: its identity, project and lineage."""

from typing import Any

from gemini_conformance.model.entities import Header
from gemini_conformance.model.positions import Position
from gemini_conformance.model.session import AGENT, DOCUMENT_FORMAT, JOURNAL_FORMAT
from gemini_conformance.native.diagnostics import SEVERAL_PROJECTS
from gemini_conformance.native.layout import find_project_root
from gemini_conformance.reference.diagnostics import ConversionDiagnostics
from gemini_conformance.reference.entity_keys import EntityKeys
from gemini_conformance.reference.fold import FoldedSession
from gemini_conformance.util.times import parse_timestamp

type IdentityValues = dict[str, list[Any]]
"""By native field, the identity values that no attribute of the header contains yet."""


def build_header(folded: FoldedSession, keys: EntityKeys, diagnostics: ConversionDiagnostics) -> Header:
    fields = folded.fields
    unmapped = {name: list(values.values()) for name, values in fields.identity_values.items()}
    _discard_value(unmapped, "sessionId", folded.session.id)
    start_time = None
    if start_times := unmapped.get("startTime"):
        if parse_timestamp(start_times[0]):
            start_time = start_times.pop(0)
        else:
            diagnostics.losses.add("timestamps")
    project_id, cwd = _resolve_project(folded, unmapped, diagnostics)
    scope = _resolve_scope(folded, unmapped)

    is_mapped = {"startTime": start_time is not None, "kind": scope is not None, "sessionId": True}
    native = {name: values.pop(0) for name, values in unmapped.items() if values and not is_mapped.get(name)}
    native |= {name: field.value.content for name, field in fields.other_fields.items()}
    is_legacy = all(segment["format"] == DOCUMENT_FORMAT for segment in folded.segments)
    subagent_metadata = native.get("subagentMetadata") if scope == "subagent" else None
    return Header(
        key=keys.header_key,
        source=fields.first_position if folded.segments[0]["format"] == JOURNAL_FORMAT else None,
        timestamp=start_time,
        assembly="snapshot" if is_legacy else None,
        supersedes_key=keys.get_superseded_key(fields.title.primary) if fields.title else None,
        native=native or None,
        other_values={name: values for name, values in unmapped.items() if values} or None,
        session_id=folded.session.id,
        agent_name=AGENT,
        source_format=DOCUMENT_FORMAT if is_legacy else JOURNAL_FORMAT,
        title=fields.title.value.content if fields.title else None,
        cwd=cwd,
        project_id=project_id,
        scope=scope,
        parent_session_id=folded.session.enclosing_session if scope == "subagent" else None,
        parent_call_id=_get_string(subagent_metadata, "parentCallId"),
        subagent_role=_get_string(subagent_metadata, "agentName"),
        lineage={"relation": "spawnedBy", "basis": "native_structure"} if scope == "subagent" else None,
        segments=folded.segments,
    )


def _get_string(fields: object, name: str) -> str | None:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, str) and value else None


def _discard_value(unmapped: IdentityValues, name: str, value: object) -> None:
    if value in unmapped.get(name, ()):
        unmapped[name].remove(value)


def _get_segment_values(folded: FoldedSession, name: str) -> list[Any]:
    """Return each segment's value of the identity field `name`, or None."""
    return [folded.fields.identities.get(segment.name, {}).get(name) for segment in folded.session.segments]


def _resolve_project(
    folded: FoldedSession, unmapped: IdentityValues, diagnostics: ConversionDiagnostics
) -> tuple[str | None, str | None]:
    """Return `(project_id, cwd)`. With several projects, add each one to its entry of `folded.segments` instead."""
    project_ids = _get_segment_values(folded, "projectHash")
    roots: dict[str, str | None] = {}
    for segment, project_id in zip(folded.session.segments, project_ids, strict=True):
        if isinstance(project_id, str):
            roots[project_id] = roots.get(project_id) or find_project_root(segment.get_project_roots(), project_id)
            _discard_value(unmapped, "projectHash", project_id)
    distinct_roots = set(roots.values())
    cwd = (distinct_roots.pop() or None) if len(distinct_roots) == 1 else None
    if len(roots) <= 1:
        return next(iter(roots), None), cwd
    for entry, project_id in zip(folded.segments, project_ids, strict=True):
        if isinstance(project_id, str):
            entry["projectId"] = project_id
            if roots[project_id]:
                entry["cwd"] = roots[project_id]
    if cwd is None:
        message = f"The files with this session ID belong to {len(roots)} projects."
        diagnostics.add_finding(SEVERAL_PROJECTS, message, Position(folded.session.segments[-1].name, 1))
    return None, cwd


def _resolve_scope(folded: FoldedSession, unmapped: IdentityValues) -> str | None:
    """Return the session's scope, and add `kind` to each entry of `folded.segments` that differs from it.

    Old gemini-cli versions write a subagent to a separate file with its parent's session ID.
    """
    kinds = _get_segment_values(folded, "kind")
    session_kind = "main" if "main" in kinds else next((kind for kind in kinds if kind is not None), None)
    is_subagent = session_kind == "subagent" and folded.session.enclosing_session
    scope = "primary" if session_kind == "main" else "subagent" if is_subagent else None
    if scope:
        _discard_value(unmapped, "kind", session_kind)
    for entry, kind in zip(folded.segments, kinds, strict=True):
        if isinstance(kind, str) and (kind != session_kind or (scope is None and None in kinds)):
            entry["kind"] = kind
            _discard_value(unmapped, "kind", kind)
    return scope
