"""Find an absent value in a candidate's vendor records and parts, which readers ignore."""

from functools import cached_property

from gemini_conformance.findings import quote_value
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.model.entities import Entity, UnknownEntity
from gemini_conformance.model.parts import TextPart, UnknownPart


class VendorData:
    def __init__(self, actual: SessionIndex) -> None:
        self._actual = actual

    def find_value(self, expected: Entity, field: str | None) -> str | None:
        """Describe the first vendor record or part that has all the strings of `field`, or of the entity's text."""
        if not self._holders_by_text:
            return None
        value = getattr(expected, field or "text", None)
        leaves = [leaf.text if isinstance(leaf, TextPart) else leaf for leaf in iter_leaves(value)]
        holders = [self._holders_by_text.get(leaf) for leaf in leaves if isinstance(leaf, str) and leaf]
        return holders[0] if holders and all(holders) else None

    @cached_property
    def _holders_by_text(self) -> dict[object, str]:
        holders: dict[object, str] = {}
        for entity in reversed(self._actual.entities):
            for holder in (entity, *getattr(entity, "parts", ())):
                if isinstance(holder, UnknownEntity | UnknownPart) and entity.location:
                    noun = "record" if holder is entity else "part"
                    description = f"the {quote_value(holder.kind)} {noun} on line {entity.location.line}"
                    holders |= dict.fromkeys(iter_leaves(holder.data), description)
        return holders
