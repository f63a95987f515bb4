"""Render docs/fields.md: the policy of each field of ATIF and ASR."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from gemini_conformance.formats.asr.fields import FIELD_NAMES
from gemini_conformance.formats.asr.policies import get_field_policies
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif import policies as atif_policies
from gemini_conformance.judge.fields.policy import FieldPolicy

_INTRODUCTION = """\
# Fields

<!-- Generated from the judge's table by `nox -s docs`. -->

Every field of [ATIF](#atif), of [ASR](#asr) and of the extension has one policy. Whether a field may be absent
depends on [its rule](rules.md).

| Policy | A value passes when |
|---|---|
| compared | It is the one that the reference writes. |
| derivable | It is what the last column says. You need not write the field. |
| never recorded | Never. |
| free | Always, since it says nothing about the session. |

A compared field that the reference leaves out of a record fails there, unless the last column allows it. A row covers
all that is inside its field."""
_ATIF_INTRODUCTION = """\
## ATIF

These are the objects of v2.0. v1 is judged as its upgrade, and events as their consolidation. `*` is any other field.
A field that contains one of these objects has no row."""
_ASR_INTRODUCTION = """\
## ASR

A policy holds on every record that has the field, and inside revisions. `ext.NAME` stands for
`_meta["com.google.gemini-cli"].NAME`. A flag may be `false` wherever it is not true. Fields, parts and records that
neither schema defines are free."""


def render_markdown() -> str:
    lines = [_INTRODUCTION, "", _ATIF_INTRODUCTION]
    for object_type in atif_policies.POLICIES:
        policies = atif_policies.get_field_policies(object_type)
        names = [name for name, policy in policies.items() if not atif_policies.is_nested(policy)]
        lines += _render_table(f"`{object_type}`", names, policies)
    lines += ["", _ASR_INTRODUCTION]
    for container, paths in FIELD_NAMES.items():
        type_name, suffix, _ = container.removeprefix(EXTENSION).partition(" part")
        title = container.capitalize() if container.startswith("any ") else f"`{type_name}`{suffix}"
        lines += _render_table(title, paths, get_field_policies(container))
    return "\n".join(lines) + "\n"


def _render_table(title: str, paths: Iterable[str], policies: Mapping[str, FieldPolicy]) -> Iterator[str]:
    """Yield the lines of a section. Adjacent `paths` with the same policy share a row."""
    yield from ("", f"### {title}", "", "| Field | Policy | Rule | What passes |", "|---|---|---|---|")
    for policy, group in groupby(paths, policies.__getitem__):
        names = ", ".join(f"`{path}`" for path in group)
        rule = f"`{policy.rule.id}`" if policy.rule else ""
        absence_note = f" `{policy.unknown_value}` counts as absent." if policy.unknown_value else ""
        yield f"| {names} | {policy.kind} | {rule} | {(policy.note + absence_note).strip()} |"
