"""Shrink a sequence of operations in few attempts, since each attempt starts a converter.

Hypothesis's own shrinker works on its random choices, and spends most attempts on ones that remove nothing.
"""

from typing import Any

from msgspec import NODEFAULT, Struct
from msgspec.structs import asdict, fields, replace

from gemini_conformance.fuzz.operations import Operation, Prompt
from gemini_conformance.util.minimize import Predicate, minimize_children, minimize_list

Operations = tuple[Operation, ...]


def shrink(operations: Operations, still_fails: Predicate[Operations]) -> Operations:
    """Return a failing sequence in which no operation can be removed and no field reset to its default."""
    previous = None
    while operations != previous:
        previous = operations
        operations = _minimize_value(operations, still_fails)
        for index, operation in enumerate(operations):  # An operation may matter only for the prompt that it types.
            candidate = (*operations[:index], Prompt(), *operations[index + 1 :])
            if not isinstance(operation, Prompt) and still_fails(candidate):
                operations = candidate
    return operations


def _minimize_value(value: Any, still_fails: Predicate[Any]) -> Any:
    """Remove the items of a tuple, or reset the fields of a struct, and then recurse into what remains."""
    if isinstance(value, tuple):
        items = minimize_list(list(value), lambda items: still_fails(tuple(items)))
        return tuple(minimize_children(items, lambda items: still_fails(tuple(items)), _minimize_value))
    if not isinstance(value, Struct):
        return value
    for field in fields(value):
        is_resettable = field.default not in (NODEFAULT, getattr(value, field.name))
        if is_resettable and still_fails(candidate := replace(value, **{field.name: field.default})):
            value = candidate
    changes = minimize_children(asdict(value), lambda changes: still_fails(replace(value, **changes)), _minimize_value)
    return replace(value, **changes)
