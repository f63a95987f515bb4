"""Record redactions in the `modified_fields` of ATIF objects."""

from typing import Final

from gemini_conformance.util.jsonio import JsonObject

_CHILD_ARRAYS: Final = ("content", "actions", "output")
"""The fields whose items have their own `modified_fields`."""


def mark_redacted_fields(original: JsonObject, redacted: JsonObject) -> JsonObject:
    """Mark each field in which the record `redacted` differs from `original`, and return `redacted`."""
    record_type = original["type"]
    if record_type == "extension":
        redacted["extension"]["data"]["truncated"] = True
    elif record_type in ("trajectory", "step"):
        _mark_object(original[record_type], redacted[record_type])
    return redacted


def _mark_object(original: JsonObject, redacted: JsonObject) -> None:
    for name in [name for name, value in original.items() if value != redacted[name]]:
        if name in _CHILD_ARRAYS:
            for original_item, redacted_item in zip(original[name], redacted[name], strict=True):
                _mark_object(original_item, redacted_item)
        else:
            modification = redacted.setdefault("modified_fields", {}).setdefault(name, {})
            modification["redactions"] = [{"strategy": "masked", "reason": "secret"}]
