"""Delta debugging: reduce a failing input while `still_fails` remains true for it."""

from collections.abc import Callable
from functools import partial
from typing import Any

type Predicate[T] = Callable[[T], bool]


def minimize_list[T](items: list[T], still_fails: Predicate[list[T]]) -> list[T]:
    """Remove chunks of `items`: halves, then quarters, and so on down to single items."""
    chunk_size = len(items)
    while items:
        chunk_size, start = (min(chunk_size, len(items)) + 1) // 2, 0
        while start < len(items):
            remaining = items[:start] + items[start + chunk_size :]
            if still_fails(remaining):
                items = remaining
            else:
                start += chunk_size
        if chunk_size == 1:
            break
    return items


def minimize_children[C: (list[Any], dict[str, Any])](
    container: C, still_fails: Predicate[C], minimize_child: Callable[[Any, Predicate[Any]], Any]
) -> C:
    """Return a copy of `container` in which `minimize_child` has reduced each value in turn."""
    result: Any = container.copy()

    def fails_with_child(key: str | int, child: Any) -> bool:
        candidate = result.copy()
        candidate[key] = child
        return still_fails(candidate)

    for key in container if isinstance(container, dict) else range(len(container)):
        result[key] = minimize_child(result[key], partial(fails_with_child, key))
    return result  # type: ignore[no-any-return]
