"""Serialize a session as an ATIF v2.0 trajectories document. It imports neither the ATIF SDK nor pydantic."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import ClassVar, Final

from gemini_conformance.formats.asr.serializer import PRODUCER
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif.branches import TRUNK, Branch, build_branches
from gemini_conformance.formats.atif.extension import build_common_fields, to_extension_data
from gemini_conformance.formats.atif.modified_fields import mark_redacted_fields
from gemini_conformance.formats.atif.step_groups import EntityGroups, StepGroup
from gemini_conformance.formats.atif.step_serializer import omit_none, serialize_step
from gemini_conformance.formats.atif.totals import Totals
from gemini_conformance.model.entities import Entity, Header
from gemini_conformance.model.session import Session
from gemini_conformance.util.jsonio import JsonObject, encode_lines
from gemini_conformance.version import __version__

type _PlanEntry = JsonObject | tuple[str, StepGroup] | Entity
"""A finished record, a step with its trajectory ID, or the entity of an extension record."""

_BATCH_SIZE: Final = 32
"""The number of records that are encoded together."""


def write_session(session: Session) -> bytes:
    """Return the ATIF file for `session`, without redaction."""
    serializer = Serializer(session.header)
    serializer.serialize_entities(session.entities)
    return b"".join([encode_lines([serializer.to_header_record(session.declared_losses)]), *serializer.serialize_end()])


class Serializer:
    """A trajectory's record precedes its steps and depends on all of them, so nothing is output before the end."""

    NEEDS_ALL_ENTITIES: ClassVar[bool] = True

    def __init__(self, header: Header) -> None:
        self._header = header
        self._plan: list[_PlanEntry] = []

    def serialize_entities(self, entities: Sequence[Entity]) -> bytes:
        self._plan = _create_plan(self._header, entities)
        return b""

    def serialize_end(self, shard_index: int = 0, shard_count: int = 1) -> Iterator[bytes]:
        length = len(self._plan)
        entries = self._plan[length * shard_index // shard_count : length * (shard_index + 1) // shard_count]
        for batch in batched(entries, _BATCH_SIZE, strict=False):
            yield encode_lines([self._build_record(entry) for entry in batch])

    def _build_record(self, entry: _PlanEntry) -> JsonObject:
        if isinstance(entry, dict):
            return entry
        session_id = self._header.session_id
        if isinstance(entry, tuple):
            return {
                "type": "step",
                "session_id": session_id,
                "trajectory_id": entry[0],
                "step": serialize_step(entry[1]),
            }
        extension = {"namespace": EXTENSION, "data": to_extension_data(entry)}
        return {"type": "extension", "session_id": session_id, "extension": extension}

    def to_header_record(self, losses: Iterable[str]) -> JsonObject:
        extension = {"producer": {"name": PRODUCER, "version": __version__}, "missing": sorted(losses)}
        meta = {"schema_version": "ATIF-v2.0", "document_type": "trajectories", "extensions": {EXTENSION: extension}}
        return {"type": "meta", "meta": meta}

    @staticmethod
    def mark_redacted(original: JsonObject, redacted: JsonObject) -> JsonObject:
        return mark_redacted_fields(original, redacted)

    @staticmethod
    def is_own_header(record: JsonObject) -> bool:
        return bool(record["meta"]["extensions"][EXTENSION]["producer"]["name"] == PRODUCER)


def _create_plan(header: Header, entities: Sequence[Entity]) -> list[_PlanEntry]:
    """Return an entry for each record after line 1. A trajectory precedes its steps and its child trajectories."""
    groups, session_totals = EntityGroups(entities), Totals()
    plan: list[_PlanEntry] = []
    pending: list[tuple[Branch, list[str]]] = [(build_branches(entities, groups.steps), [])]
    while pending:
        branch, ancestor_ids = pending.pop()
        totals = Totals()
        totals.add_steps(branch.steps)
        session_totals.merge(totals)
        trajectory_id = _format_trajectory_id(header, branch)
        envelope = {"type": "trajectory", "session_id": header.session_id, "trajectory_id": trajectory_id}
        plan.append({**envelope, "trajectory": _build_trajectory(header, branch, ancestor_ids) | totals.to_fields()})
        plan += [(trajectory_id, step) for step in branch.steps]
        pending += [(child, [*ancestor_ids, trajectory_id]) for child in reversed(branch.children)]
    session = omit_none(title=header.title) | session_totals.to_fields()
    return [{"type": "session", "session_id": header.session_id, "session": session}, *plan, *groups.other_entities]


def _format_trajectory_id(header: Header, branch: Branch) -> str:
    return header.session_id + ("" if branch.rewind_number == TRUNK else f"#rewind-{branch.rewind_number}")


def _build_trajectory(header: Header, branch: Branch, ancestor_ids: list[str]) -> JsonObject:
    """Return the fields of a trajectory, except its totals."""
    trajectory: JsonObject = {"agent": omit_none(name=header.agent_name, role=header.subagent_role)}
    if header.cwd is not None:
        trajectory["environments"] = [{"cwd": header.cwd}]
    if ancestor_ids:
        trajectory |= {"parent_trajectory_id": ancestor_ids[-1], "parent_reason": "rewind"}
    elif header.parent_session_id is not None:
        trajectory |= {"parent_trajectory_id": header.parent_session_id, "parent_reason": "subagent"}
        trajectory |= omit_none(parent_action_id=header.parent_call_id or None)
    if (fork := branch.fork_step) is not None:
        trajectory |= omit_none(parent_event_id=None if fork.message is None else fork.message_id or None)
        trajectory |= {"parent_step_id": fork.step_id, "parent_steps_excluded": True}
    if header.parent_session_id is None:  # A subagent's ancestors are in other files.
        trajectory |= {"ancestor_trajectory_ids": ancestor_ids, "trajectory_depth": len(ancestor_ids)}
    if branch.children:
        trajectory["child_trajectory_ids"] = [_format_trajectory_id(header, child) for child in branch.children]
    trajectory["step_count"] = len(branch.steps)
    if branch.steps:
        trajectory["first_step_id"] = branch.steps[0].step_id
    if not ancestor_ids:
        trajectory |= omit_none(title=header.title, extensions={EXTENSION: _build_header_extension(header)})
    return trajectory


def _build_header_extension(header: Header) -> JsonObject:
    extension = build_common_fields(header, includes_truncation=True)
    del extension["seq"]
    return extension | omit_none(
        startTime=header.timestamp,
        format=header.source_format,
        projectId=header.project_id,
        scope=header.scope,
        lineage=header.lineage,
        segments=header.segments or None,
    )
