"""The loss names that an output may declare in `missing`."""

import re
from collections.abc import Iterable

from gemini_conformance.model.session import STANDING_LOSSES
from gemini_conformance.util.errors import SetupError

LOSS_DESCRIPTIONS = {
    "usage": "Whole inferences, or any of their counts",
    "model": "The served model only: never a recorded `requested` on an inference that is there",
    "reasoning": "Thoughts",
    "media": "Images, audio and files",
    "title": "The title",
    "timestamps": "The start time, and the times of messages and results",
    "tool_output": "A result's content and error text, or the end of either in a `truncated` record",
    "call_links": "A result's `callId`",
    "file_changes": "`file_change` records",
    "commits": "`vcs` records",
    "subagents": "The links between parent and child, never the child's session",
    "native_metadata": "The project ID, the native `total` and `tool` counts, thought subjects, `displayContent`",
    "revision_history": "Revisions outside the core record, and rewinds",
    "ordering": "Nothing: it must be declared whenever a snapshot or patch reorders the history",
    "redacted_content": "Replaced spans in a `truncated` record whose other text is exact, or a secret's removed key. "
    "Any name with `secret`, `redact` or `credential` does the same",
}
# The others describe the recording itself, so every converter must declare them.
FORBIDDABLE = tuple(name for name in LOSS_DESCRIPTIONS if name not in (*STANDING_LOSSES, "ordering"))


def list_implied_losses(names: frozenset[str]) -> frozenset[str]:
    """Loss names are open, and no format recommends one for redaction, so any name for it is `redacted_content`."""
    is_implied = any(re.search("secret|redact|credential", name) for name in names)
    return frozenset({"redacted_content"} if is_implied else ()) - names


def parse_forbidden_losses(names: Iterable[str]) -> frozenset[str]:
    """Raises SetupError for a name that is not in `FORBIDDABLE`."""
    losses = frozenset([names] if isinstance(names, str) else names)
    if unknown := sorted(losses.difference(FORBIDDABLE)):
        raise SetupError(f"Cannot forbid the loss {unknown[0]}. Choose from: {', '.join(FORBIDDABLE)}.")
    return losses
