"""RFC 3339 times."""

import re
from datetime import datetime

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:[0-5]\d)", re.ASCII)
match_common_timestamp = re.compile(
    r"[1-9]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z", re.ASCII
).fullmatch


def is_valid_timestamp(text: str | None) -> bool:
    return text is not None and (match_common_timestamp(text) or parse_timestamp(text)) is not None


def parse_timestamp(text: object) -> datetime | None:
    """Return None if `text` is not an RFC 3339 timestamp."""
    if not isinstance(text, str) or not _TIMESTAMP.fullmatch(text):
        return None
    try:
        if text[17:19] != "60":
            return datetime.fromisoformat(text.upper())
        # A leap second ends a UTC day. datetime cannot represent it.
        parsed = datetime.fromisoformat(f"{text[:17]}59{text[19:]}".upper())
        return parsed if parsed.utctimetuple()[3:5] == (23, 59) else None
    except ValueError, OverflowError:
        return None
