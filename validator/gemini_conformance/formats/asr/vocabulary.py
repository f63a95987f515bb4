"""The record types and identifiers of ASR and of its extension."""

import re
lazy from urllib.parse import quote, unquote

from gemini_conformance.model.session import AGENT
from gemini_conformance.util.jsonio import JsonObject

EXTENSION = "com.google.gemini-cli"

_CALL_TYPES = ("tool_call", "tool_result", "approval", "file_change", "vcs")
CORE_TYPES = frozenset({"session", "session_info", "message", "inference", "gap", *_CALL_TYPES})
REVISION = f"{EXTENSION}/revision"
REWIND = f"{EXTENSION}/rewind"
PRUNE = f"{EXTENSION}/prune"
ORDER = f"{EXTENSION}/order"
MEMBERS = f"{EXTENSION}/members"
RESTATED = f"{EXTENSION}/restated"
NATIVE = f"{EXTENSION}/native"
EXTENSION_TYPES = frozenset({REVISION, REWIND, PRUNE, ORDER, MEMBERS, RESTATED, NATIVE})

_RESERVED_IN_REFERENCES = re.compile(r"[%:#\x00-\x20\x7f-\x9f]")


def get_extension(record: JsonObject) -> JsonObject:
    """Return the extension's fields of a record or a content part."""
    meta = record.get("_meta")
    fields = meta.get(EXTENSION) if isinstance(meta, dict) else None
    return fields if isinstance(fields, dict) else {}


def format_session_reference(session_id: str) -> str:
    """Return the percent-encoded reference to the session `session_id` (ASR-011)."""
    return f"{AGENT}:{_RESERVED_IN_REFERENCES.sub(lambda match: quote(match[0], safe=''), session_id)}"


def parse_session_reference(reference: str) -> str:
    """Return the ID of the Gemini CLI session that `reference` names. Any other reference is returned unchanged."""
    agent, _, session_id = reference.partition(":")
    return unquote(session_id) if agent in (AGENT, EXTENSION) and ":" not in session_id else reference
