"""The release of this kit, and the release of gemini-cli that it is pinned to."""

import os

__version__ = "0.3.0"

PINNED_WRITER = "0.52.0"
"""The only place that names it. See "Moving the pin" in docs/development.md."""


def get_build_type() -> str:
    """`compiled` when mypyc built the hot modules, and otherwise `plain`."""
    names = os.listdir(os.path.dirname(__file__))  # noqa: PTH120, PTH208
    return "compiled" if any(name.startswith("compiled__mypyc.") for name in names) else "plain"
