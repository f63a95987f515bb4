"""Compare a message's listed `thoughts` with each other, and with thought parts (`**Subject** Description`)."""

import re

from gemini_conformance.native.events import NativeThought
from gemini_conformance.reference.state import EXTENDED, REVISED, UNCHANGED, ValueChange, compare_field
from gemini_conformance.util.jsonio import JsonObject

_SUBJECT = re.compile(r"\*\*(.*?)\*\*", re.DOTALL)


def is_thought_listed(text: str, thoughts: list[NativeThought]) -> bool:
    """Return whether the thought part `text` contains the subject and the description of one of `thoughts`."""
    field_lists = ([field.strip() for field in (item.subject, item.description) if field] for item in thoughts)
    return any(fields and all(field in text for field in fields) for fields in field_lists)


def has_unlisted_text(text: str, thoughts: list[NativeThought]) -> bool:
    """Return whether the thought part `text` contains more than the fields of `thoughts`."""
    for thought in thoughts:
        for field in (thought.description, thought.subject):
            text = text.replace((field or "").strip(), "", 1)
    return bool(text.replace("*", "").strip())


def compute_thought_key(thought: NativeThought) -> str:
    """Return a key that equals `compute_thought_part_key` of the same thought as a part."""
    return "".join(f"{thought.subject or ''}{thought.description or ''}".replace("*", "").split())


def compute_thought_part_key(text: str) -> str:
    match = _SUBJECT.search(text)
    return compute_thought_key(NativeThought(_SUBJECT.sub("", text, count=1), match[1] if match else None))


def compare_thoughts(old: list[NativeThought] | None, new: list[NativeThought] | None) -> ValueChange:
    if old is None or new is None or old == new:
        return compare_field(old, new)
    for before, after in zip(old, new, strict=False):
        if after.description != before.description or after.subject not in (None, before.subject):
            extends_last = before is old[-1] and (after.description or "").startswith(before.description or "")
            return EXTENDED if extends_last and before.subject in (None, after.subject) else REVISED
    return EXTENDED if len(new) > len(old) else UNCHANGED


def get_differing_fields(kept: NativeThought, discarded: NativeThought) -> JsonObject:
    """Return the native fields of `discarded`, other than its description, that differ in `kept`."""
    kept_fields, fields = get_native_fields(kept), get_native_fields(discarded)
    return {name: value for name, value in fields.items() if name != "description" and value != kept_fields.get(name)}


def get_native_fields(thought: NativeThought) -> JsonObject:
    fields = {"description": thought.description, "subject": thought.subject, "timestamp": thought.timestamp}
    return {name: value for name, value in fields.items() if value is not None} | (thought.unknown or {})
