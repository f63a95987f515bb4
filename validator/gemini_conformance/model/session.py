"""A whole session, and the names that the source profile defines for it."""

from collections.abc import Sequence

from msgspec import Struct

from gemini_conformance.model.entities import Entity, Header

AGENT = "gemini-cli"
JOURNAL_FORMAT = "gemini-cli-jsonl"
DOCUMENT_FORMAT = "gemini-cli-chat-recording"
MASK_OPENING_TAG = "<tool_output_masked>"
STANDING_LOSSES = ("agent_settings", "approvals", "copies", "model")
"""The losses of every session, because no recording contains these facts."""


class Session(Struct, frozen=True, eq=False):
    header: Header
    entities: Sequence[Entity]  # Everything after the header, in source order.
    declared_losses: frozenset[str] = frozenset()
