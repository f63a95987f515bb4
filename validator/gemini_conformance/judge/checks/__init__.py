"""The rules. Each module defines those of one area, and `check_*` functions that add outcomes for an alignment."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType

lazy from gemini_conformance.judge.protocols import Check


def load_check_modules() -> list[ModuleType]:
    return [importlib.import_module(module.name) for module in pkgutil.iter_modules(__path__, f"{__name__}.")]


@cache
def load_checks() -> list[Check]:
    """Return every `check_*` function of this package. They can run in any order."""
    members = [*vars(module).items() for module in load_check_modules()]
    return [value for name, value in members if name.startswith("check_")]
