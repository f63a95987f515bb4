"""Read the TOML files that users write."""

import tomllib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from typing import Any


def parse_toml(data: bytes) -> dict[str, Any]:
    """Parse `data`, which may start with a UTF-8 byte order mark. Raises ValueError with the cause."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data[:4]:
        raise ValueError("its encoding is UTF-16 or UTF-32. Save it as UTF-8")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError("its keys, arrays or tables are nested too deeply") from None
