"""Known bugs of particular tool releases, each traced to its cause in the tool's raw output."""

from pathlib import Path

import msgspec


class KnownCause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    what: str
    shown_by: dict[str, str]
    """For each violated rule ID, a small case that reproduces the violation. The clearest is first."""

    @property
    def case(self) -> str:
        return next(iter(self.shown_by.values()))


def load_causes() -> dict[str, dict[str, list[KnownCause]]]:
    """Return the causes by package and version."""
    data = Path(__file__).with_suffix(".toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, dict[str, list[KnownCause]]])
