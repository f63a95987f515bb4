"""Show an expected entity as the ATIF record that contains it."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from gemini_conformance.formats.atif import sdk
from gemini_conformance.formats.atif.serializer import write_session
from gemini_conformance.formats.atif.step_groups import EntityGroups
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity, Header
from gemini_conformance.model.session import Session
from gemini_conformance.util.jsonio import JsonObject, decode


def build_expected_record(entity: Entity, session: SessionIndex, *, is_v1: bool) -> JsonObject:
    """Return the step of `entity`, the trajectory for a header, or else the entity's extension record."""
    header, entities = session.header, _group_by_step(session).get(entity.key, [])
    if isinstance(entity, Header):
        header, entities = entity, []
    elif entity not in entities:  # It is the value of a revision, or is not in a step.
        entities = [entity]
    recorded_entities = [member.claims.get("recorded", member) for member in entities]
    lines = write_session(Session(header, recorded_entities)).splitlines()
    records: list[JsonObject] = list(map(decode, lines))
    record = records[-1]
    if is_v1 and record["type"] == "step":
        with suppress(sdk.UnreadableError):
            step: JsonObject = _omit_key(sdk.downgrade_records(records)["steps"][0], "extra")
            return _omit_key(step, "step_id")
    if record["type"] == "step":
        del record["step"]["step_id"]  # It depends on the optional steps that the candidate has.
    elif record["type"] == "trajectory":
        del record["trajectory"]["step_count"]
    return record


def _omit_key(fields: JsonObject, key: str) -> JsonObject:
    return {name: value for name, value in fields.items() if name != key}


@lru_cache(1)
def _group_by_step(session: SessionIndex) -> dict[str, list[Entity]]:
    """Return the entities of each step, by the key of each of them."""
    groups: dict[str, list[Entity]] = {}
    for step in EntityGroups(session.entities).steps:
        members: list[Any] = [step.message, step.usage]
        members += [*(action.call, action.result, action.file_change) for action in step.actions]
        entities = list(filter(None, members))
        groups |= {entity.key: entities for entity in entities}
    return groups
