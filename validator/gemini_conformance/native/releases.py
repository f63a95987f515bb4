"""The releases of gemini-cli, grouped into dialects of the recording format."""

import re
from typing import Final

LEGACY: Final = "legacy"
_DIALECTS: Final = (
    ((0, 64), "patches"),
    ((0, 54), "late snapshots"),
    ((0, 44), "snapshots"),
    ((0, 39), "first journals"),
)
"""Each dialect with the first release that writes it, newest first."""


def parse_minor_version(version: str) -> tuple[int, ...]:
    """Return `(0, 9)` for a `version` such as `0.9.1-preview`."""
    return tuple([int(component) for component in re.findall(r"[0-9]+", version)[:2]])


def get_dialect(version: str) -> str:
    return next((name for first_release, name in _DIALECTS if parse_minor_version(version) >= first_release), LEGACY)
