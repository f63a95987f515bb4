"""Session filters for what particular tools omit, and for their counting conventions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from gemini_conformance.judge.filters import drop_entities, is_turn, list_segment_entities, map_entities
from gemini_conformance.model.entities import Entity, Revision, ToolResult, Usage
from gemini_conformance.model.session import Session


def keep_first_segment(session: Session) -> Session | None:
    """Keep the first segment that gemini-cli can load. Return None if another segment contains a turn."""
    first_segment = min(session.header.segments, key=lambda segment: "recovered" in segment)
    other_names = {segment["name"] for segment in session.header.segments} - {first_segment["name"]}
    other_entities = list_segment_entities(session, other_names)
    return None if any(map(is_turn, other_entities)) else drop_entities(session, other_entities)


def use_latest_results(session: Session) -> Session:
    """Give each result the content of its last version, even if that is masked."""
    latest_by_key: dict[str, ToolResult] = {}
    for entity in session.entities:
        key, value = (entity.entity_key, entity.value) if isinstance(entity, Revision) else (entity.key, entity)
        if isinstance(value, ToolResult):
            latest_by_key[key] = value

    def update_result(result: ToolResult) -> ToolResult:
        latest = latest_by_key[result.key]
        return replace(
            result,
            parts=latest.parts or result.parts,
            is_masked=latest.is_masked or result.is_masked,
            is_truncated=latest.is_truncated or result.is_truncated,
        )

    entities = [update_result(entity) if isinstance(entity, ToolResult) else entity for entity in session.entities]
    return replace(session, entities=entities)


def drop_empty_results(session: Session) -> Session:
    results = (entity for entity in session.entities if isinstance(entity, ToolResult))
    return drop_entities(session, [result for result in results if not result.text and result.error_message is None])


def default_counts_to_zero(session: Session) -> Session:
    """Treat an absent native count as 0. Absent output tokens then equal the reasoning tokens, which they include."""

    def fill_counts(usage: Usage) -> Usage:
        return replace(
            usage,
            input_tokens=usage.input_tokens or 0,
            output_tokens=usage.output_tokens or usage.reasoning_tokens or 0,
            cache_read_tokens=usage.cache_read_tokens or 0,
        )

    return map_entities(Usage, fill_counts, session)


def set_fields(entity_type: type[Entity], **values: Any) -> Callable[[Session], Session]:
    return partial(map_entities, entity_type, partial(replace, **values))
