"""The session filters of the scopes and formats. A filter returns None for a session that needs no output."""

from collections.abc import Callable, Container, Iterable
from itertools import zip_longest
from operator import itemgetter

from msgspec.structs import replace

from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Effect, Entity, Message, Revision, ToolCall, ToolResult, Usage
from gemini_conformance.model.history import DuplicateMessage, Rewind
from gemini_conformance.model.positions import Position
from gemini_conformance.model.replay import replay_histories
from gemini_conformance.model.session import Session


def exclude_subagent_session(session: Session) -> Session | None:
    header = session.header
    is_subagent = header.parent_session_id is not None or (header.native or {}).get("kind") == "subagent"
    return None if is_subagent else session


def require_turns(session: Session) -> Session | None:
    """Return None if `session` contains only harness messages."""
    return session if any(map(is_turn, session.entities)) else None


def require_usage(session: Session) -> Session | None:
    has_tokens = any(any(entity.counts) for entity in session.entities if isinstance(entity, Usage))
    return session if has_tokens else None


def drop_subagent_segments(session: Session) -> Session:
    """Older gemini-cli releases gave a subagent's file its parent's session ID, which makes it a segment."""
    names = {segment["name"] for segment in session.header.segments if segment.get("kind") == "subagent"}
    return drop_entities(session, list_segment_entities(session, names))


def drop_rewound_messages(session: Session, *, includes_originals: bool = False) -> Session:
    """Drop the messages that a rewind removed and nothing restored, with their calls, results and usage.

    With `includes_originals`, a rewound duplicate takes the messages that it repeats with it.
    """
    rewinds = (entity for entity in session.entities if isinstance(entity, Rewind))
    rewound_ids = {*(rewind.removed_ids or ()) for rewind in rewinds}
    if not includes_originals:
        return _drop_messages(session, rewound_ids - _rank_surviving_messages(session).keys())
    return _drop_messages(session, _add_original_ids(session, rewound_ids) - find_surviving_ids(session))


def find_surviving_ids(session: Session) -> set[str]:
    """Return the IDs of the messages that gemini-cli would load, themselves or as a duplicate."""
    return _add_original_ids(session, set(_rank_surviving_messages(session)))


def _add_original_ids(session: Session, message_ids: set[str]) -> set[str]:
    originals = _get_originals(session)
    return message_ids | {original.native_id for key in message_ids for original in originals.get(key, ())}


def drop_unrestored_results(session: Session) -> Session:
    """Drop the results of a reply that `/restore` duplicated without the message that contains its responses."""
    originals = _get_originals(session)
    surviving_ids = list(_rank_surviving_messages(session))
    message_ids = {entity.native_id for entity in session.entities if isinstance(entity, Message)}
    unanswered_ids: set[str] = set()
    for message_id, next_id in zip_longest(surviving_ids, surviving_ids[1:]):
        # A message that contains only responses has no `Message` entity.
        if next_id is None or next_id in message_ids or originals.get(next_id):
            unanswered_ids.update(original.native_id for original in originals.get(message_id, ()))
    get_message_id = _create_message_id_lookup(session)
    results = (entity for entity in session.entities if isinstance(entity, ToolResult | Effect))
    return drop_entities(session, [entity for entity in results if get_message_id(entity) in unanswered_ids])


def keep_surviving_history(session: Session) -> Session:
    """Keep what gemini-cli would load, in that order. A message that survives as a duplicate takes its ID."""
    surviving_ranks = _rank_surviving_messages(session)
    all_originals = _get_originals(session)
    originals = {key: all_originals[key] for key in surviving_ranks if all_originals.get(key)}
    original_ranks = {message.native_id: surviving_ranks[key] for key in originals for message in originals[key]}
    ranks = original_ranks | surviving_ranks
    message_ids = {entity.native_id for entity in session.entities if isinstance(entity, Message)}
    sorted_session = _sort_by_message_rank(_drop_messages(session, message_ids - ranks.keys()), ranks)
    return _merge_duplicates(sorted_session, originals)


def is_turn(entity: Entity) -> bool:
    return not entity.is_harness if isinstance(entity, Message) else isinstance(entity, ToolCall | ToolResult | Usage)


def list_segment_entities(session: Session, segment_names: Container[str]) -> list[Entity]:
    return [entity for entity in session.entities if entity.position.segment in segment_names]


def drop_entities(session: Session, entities: Iterable[Entity]) -> Session:
    """Return `session` without `entities` and their revisions."""
    keys = {entity.key for entity in entities}
    remaining = [entity for entity in session.entities if keys.isdisjoint((entity.key, _get_revised_key(entity)))]
    return replace(session, entities=remaining)


def map_entities[E: Entity](entity_type: type[E], transform: Callable[[E], E], session: Session) -> Session:
    """Apply `transform` to each entity of `entity_type`, including the values of revisions."""

    def map_entity(entity: Entity) -> Entity:
        if isinstance(entity, Revision):
            return replace(entity, value=map_entity(entity.value))
        return transform(entity) if isinstance(entity, entity_type) else entity

    return replace(session, entities=[map_entity(entity) for entity in session.entities])


def _get_revised_key(entity: Entity) -> str | None:
    """Return the key of the entity that `entity` is another value of. A legacy document's value is a `NativeRecord`."""
    return entity.entity_key if isinstance(entity, Revision) else entity.claims.get("entity_key")


def _get_originals(session: Session) -> dict[str, list[Message]]:
    """Map each duplicate's ID to the messages that it repeats, except those that contain only responses."""
    return {key: list(filter(None, messages)) for key, messages in SessionIndex(session).originals.items()}


def _rank_surviving_messages(session: Session) -> dict[str, int]:
    """Map the ID of each message that gemini-cli would load to its index in the history."""
    message_ids = dict.fromkeys(*history for history in replay_histories(session.entities).values())
    return {message_id: rank for rank, message_id in enumerate(message_ids)}


def _get_positions(entity: Entity) -> set[Position]:
    return {entity.position, *(Position(entity.position.segment, line) for line in entity.repeated_lines)}


def _create_message_id_lookup(session: Session) -> Callable[[Entity], str | None]:
    index = SessionIndex(session)
    messages = (entity for entity in session.entities if isinstance(entity, Message | DuplicateMessage))
    ids_by_position = {position: message.native_id for message in messages for position in _get_positions(message)}

    def get_message_id(entity: Entity) -> str | None:
        entity = index.get_by_key(_get_revised_key(entity)) or entity
        if isinstance(entity, DuplicateMessage):
            return entity.native_id
        if isinstance(entity, ToolResult) and index.get_call(entity) is None:
            return ids_by_position.get(entity.position)
        return index.get_message_id(entity)

    return get_message_id


def _drop_messages(session: Session, message_ids: Container[str | None]) -> Session:
    """Drop the messages `message_ids`, and every entity that belongs to one of them."""
    get_message_id = _create_message_id_lookup(session)
    dropped = [entity for entity in session.entities if get_message_id(entity) in message_ids]
    dropped_keys = {entity.key for entity in dropped}
    # A call that reuses an ID can belong to an older message than the dropped reply that made it.
    entities = [
        replace(entity, usage_key=None) if entity.usage_key in dropped_keys else entity
        for entity in drop_entities(session, dropped).entities
    ]
    return replace(session, entities=entities)


def _sort_by_message_rank(session: Session, ranks: dict[str, int]) -> Session:
    """Sort entities by their message's rank. One recorded on another line never moves before its predecessor."""
    get_message_id = _create_message_id_lookup(session)
    messages = (entity for entity in session.entities if isinstance(entity, Message | DuplicateMessage))
    message_positions = {message.native_id: _get_positions(message) for message in messages}
    ranked_entities, rank = [], -1
    for entity in session.entities:
        if (message_id := get_message_id(entity)) in ranks:
            is_on_message_line = not _get_positions(entity).isdisjoint(message_positions.get(message_id, ()))
            rank = ranks[message_id] if is_on_message_line else max(rank, ranks[message_id])
        ranked_entities.append((rank, entity))
    return replace(session, entities=[entity for _, entity in sorted(ranked_entities, key=itemgetter(0))])


def _merge_duplicates(session: Session, originals: dict[str, list[Message]]) -> Session:
    """Drop every duplicate message. For each ID in `originals`, merge its messages into one with that ID."""
    new_keys: dict[str, str] = {}
    merged_messages: dict[str, Message] = {}
    for duplicate_id, messages in originals.items():
        new_keys |= {message.key: duplicate_id for message in messages}
        parts = [*message.parts for message in messages]
        merged_messages[messages[0].key] = replace(messages[0], key=duplicate_id, native_id=duplicate_id, parts=parts)
    entities: list[Entity] = []
    for entity in session.entities:
        if isinstance(entity, Revision) and entity.entity_key in new_keys:
            entities.append(replace(entity, entity_key=new_keys[entity.entity_key]))
        elif entity.key in merged_messages:
            entities.append(merged_messages[entity.key])
        elif entity.key not in new_keys and not isinstance(entity, DuplicateMessage):
            entities.append(entity)
    return replace(session, entities=entities)
