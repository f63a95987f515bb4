"""Mutants: the reference converter with one realistic bug. Each names the rule that must detect it."""

from tests.converters.mutants import (  # noqa: F401
    calls,
    cli_output,
    history,
    irregular_files,
    messages,
    parsing,
    relations,
    sessions,
    usage,
    validity,
)
from tests.converters.mutants.registry import MUTANTS

__all__ = ["MUTANTS"]
