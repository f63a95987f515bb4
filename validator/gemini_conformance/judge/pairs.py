"""An expected entity and the candidate's entity for it."""

from typing import Any

from msgspec import Struct

from gemini_conformance.model.entities import Entity

PLACEMENT_FIELDS = ("key", "order", "source", "timestamp", "repeated_lines", "assembly")


class Pair[E: Entity = Any](Struct, frozen=True, eq=False, gc=False):
    """The classes differ only for a `DuplicateMessage` written as a `Message`, and a `Header`'s `SessionUpdate`."""

    core: E
    actual: E | None
    expected: E  # The recorded value that `actual` is compared with: `core`, or one of its revisions.
    is_optional: bool = False  # Whether the entity and all its fields may be absent without a declared loss.
    is_scored: bool = True  # Whether its facts count toward fidelity.


def create_unscored_pair[E: Entity](expected: E, actual: E | None, core: E | None = None) -> Pair[E]:
    """Return a pair whose values must be correct if present, but do not count toward fidelity."""
    return Pair(core or expected, actual, expected, is_optional=True, is_scored=False)


def create_placeholder[E: Entity](entity_class: type[E], neighbor: Entity, **attributes: Any) -> E:
    """Return an expected entity with the key, position and time of `neighbor`, and otherwise only `attributes`."""
    return entity_class(**{name: getattr(neighbor, name) for name in PLACEMENT_FIELDS} | attributes)
