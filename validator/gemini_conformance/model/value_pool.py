"""Deduplicate values in memory. An expected session and a candidate's have mostly equal content."""

from collections.abc import Hashable
from typing import Any

from gemini_conformance.util.jsonio import encode


class ValuePool:
    """Returns one instance for all equal values, which therefore must not be mutated."""

    def __init__(self) -> None:
        self._hashable_values: dict[Any, Any] = {}
        self._json_values: dict[int, Any] = {}

    def intern[T: Hashable](self, value: T) -> T:
        pooled: T = self._hashable_values.setdefault(value, value)
        return pooled

    def intern_json[T](self, value: T) -> T:
        pooled: T = self._json_values.setdefault(hash(encode(value)), value)
        return pooled if pooled is value or pooled == value else value
