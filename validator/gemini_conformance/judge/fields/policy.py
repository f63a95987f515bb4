"""How one attribute or claim is judged."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct

from gemini_conformance.findings import Rule
from gemini_conformance.judge.fields.claim import Claim

type Predicate = Callable[[Claim], object]
type PolicyTable = Mapping[type, Mapping[str, FieldPolicy]]
"""By model class, the policies of space-separated field names. A class inherits the policies of its bases."""


class FieldPolicy(Struct, frozen=True):
    kind: Literal["compared", "derivable", "never recorded", "free"]
    rule: Rule | None = None
    note: str = ""
    """For the docs and for hints: what passes besides the expected value, or why the field is free."""
    accepts: Predicate | None = None
    """Whether a value is correct although it is not the expected one."""
    fact: str = ""
    """The label of the expected value, if fidelity counts it."""
    is_optional: bool = False
    is_text: bool = False
    """Whether redaction may replace spans of it. Names and IDs stay exact."""
    unknown_value: str | None = None
    """For a field of an effect, a value that is equivalent to an absent one."""
    is_delegated: bool = False
    """Whether the check of `rule` compares it, because that needs more than the two values."""


def require_equal(
    rule: Rule, fact: str = "", accepts: Predicate | None = None, note: str = "", **options: Any
) -> FieldPolicy:
    return FieldPolicy("compared", rule, note, accepts, fact, **options)


def delegate_to(rule: Rule, note: str = "") -> FieldPolicy:
    return FieldPolicy("compared", rule, note, is_delegated=True)


def require_derived(rule: Rule, accepts: Predicate, note: str) -> FieldPolicy:
    return FieldPolicy("derivable", rule, note, accepts)


def require_absent(rule: Rule, note: str = "") -> FieldPolicy:
    return FieldPolicy("never recorded", rule, note)


def allow_any(reason: str) -> FieldPolicy:
    return FieldPolicy("free", note=reason)


def resolve_policies(model_class: type, *tables: PolicyTable) -> dict[str, FieldPolicy]:
    """Return the policy of each field name of `model_class`. A subclass overrides its base."""
    rows = [table.get(base, {}) for base in reversed(model_class.__mro__) for table in tables]
    return {name: policy for row in rows for names, policy in row.items() for name in names.split()}
