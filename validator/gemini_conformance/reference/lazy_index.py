"""A multimap that computes its keys on the first lookup, because most sessions need none."""

from collections.abc import Callable, Iterable


class LazyIndex[T]:
    def __init__(self, compute_keys: Callable[[T], Iterable[object]]) -> None:
        self._compute_keys = compute_keys
        self._pending: list[T] = []
        self._items_by_key: dict[object, dict[T, None]] = {}

    def add_item(self, item: T) -> None:
        """Add `item`, or index it again after a change."""
        self._pending.append(item)

    def find_items(self, key: object) -> dict[T, None]:
        """Return the items that have ever had `key`, oldest first. Deleting one also removes it from the index."""
        for item in dict.fromkeys(self._pending):
            for item_key in self._compute_keys(item):
                self._items_by_key.setdefault(item_key, {})[item] = None
        self._pending.clear()
        return self._items_by_key.get(key, {})
