"""Prepare values for the JSON Schema libraries."""

import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_SCHEMA_DEPTH = 20


def sanitize_for_schema(value: Any, depth: int = _MAX_SCHEMA_DEPTH) -> Any:
    """Copy `value` without what the libraries reject: lone surrogates, and nesting past `depth`."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [sanitize_for_schema(item, depth - 1) for item in value] if depth else []
    if isinstance(value, dict):
        return (
            {sanitize_for_schema(key): sanitize_for_schema(item, depth - 1) for key, item in value.items()}
            if depth
            else {}
        )
    return value
