"""A baseline in memory."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from gemini_conformance.util.digests import compute_sha256

ALL_CASES = ""
"""The key, instead of a case name, of a note that applies to all cases of a rule."""
UNKNOWN_FIELD = "?"


class Item(NamedTuple):
    """The identity of an error or a lost fact within a case. Versions 1 and 2 stored only `rule`."""

    rule: str
    field: str = UNKNOWN_FIELD
    record: int = 0
    """The 1-based index in the case's expected records, or 0 if the error concerns none of them."""


class CaseBaseline(msgspec.Struct):
    """The recorded result of one case. Every fact that is not listed here was kept."""

    facts: int | None = None
    """The case's fact count. None for version 1, which lists the failing rules without counts."""
    digest: str = ""
    """The digest of the expected record keys that `Item.record` indexes. Empty for versions 1 and 2."""
    findings: Counter[Item] = msgspec.field(default_factory=Counter)
    lost: Counter[Item] = msgspec.field(default_factory=Counter)

    @property
    def failed_rules(self) -> set[str]:
        return {item.rule for item in self.findings}


class BaselineContents(msgspec.Struct):
    cases: dict[str, CaseBaseline] = {}
    notes: dict[str, dict[str, str]] = {}
    """The user's notes on failures, by rule and case."""
    loss_notes: dict[str, str] = {}
    """By rule."""
    corpora: set[str] = set()
    """The directories of non-built-in cases, relative to the baseline's directory."""
    kit_cases: int | None = None
    """The number of built-in cases that are in `cases` or `unjudged`. Any others were added by an upgrade."""
    unjudged: set[str] = set()
    """The name digests of the built-in cases that existed when the baseline was created, and are not in `cases`."""
    source: str = ""
    """The text of the file, for its comments."""


def compute_name_digest(name: str) -> str:
    return compute_sha256(name)[:6]


def reduce_to_rules(items: Counter[Item]) -> Counter[Item]:
    return Counter(Item(item.rule) for item in items.elements())


def count_by_rule(items: Iterable[Item]) -> Counter[str]:
    return Counter(item.rule for item in items)
