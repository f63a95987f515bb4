"""Entity keys: a message's native ID where it is a valid key, otherwise a derived one.

Each kind of derived key has its own suffix, so keys never collide and do not depend on the order of creation.
"""

import re
from typing import Any, Final

from gemini_conformance.reference.call_state import CallState, ResultState
from gemini_conformance.reference.message_state import MessageState, UsageState
from gemini_conformance.reference.session_fields import FieldState
from gemini_conformance.reference.state import EntityState, Version
from gemini_conformance.util.digests import compute_sha256

_CONTROL_CHARACTER: Final = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MAX_LENGTH: Final = 256
_MAX_DERIVED_LENGTH: Final = _MAX_LENGTH - 16


class EntityKeys:
    def __init__(self, messages: dict[str, MessageState]) -> None:
        self._messages = messages
        self.header_key = self.derive_key("header")

    def derive_key(self, stem: str) -> str:
        """Return `stem`, hashed if it is not a valid key, and with a suffix if it is a message's native ID."""
        if not 0 < len(stem) <= _MAX_DERIVED_LENGTH or (not stem.isprintable() and _CONTROL_CHARACTER.search(stem)):
            stem = "id:" + compute_sha256(stem)[:32]
        key, attempt = stem, 1
        while key in self._messages:
            attempt += 1
            key = f"{stem}~{attempt}"
        return key

    def get_key(self, state: EntityState[Any]) -> str:
        """Return the key of the primary version of `state`. A session field has the header's key."""
        if type(state) is MessageState:
            key = state.id
            is_valid = 0 < len(key) <= _MAX_LENGTH and (key.isprintable() or not _CONTROL_CHARACTER.search(key))
            return key if is_valid else self.derive_key(key)
        if type(state) is UsageState:
            state.key = state.key or self.derive_key(f"{state.message_id}:inference")  # Messages and calls refer to it.
            return state.key
        if type(state) is CallState:
            return self.derive_key(f"{state.message_id}:call:{state.ordinal}")
        if type(state) is ResultState:
            # A message numbers its orphan results separately from the results of its calls.
            kind = "response" if state.was_orphan and self._messages[state.message_id].calls else "result"
            return self.derive_key(f"{state.message_id}:{kind}:{state.ordinal}")
        return self.header_key

    def get_version_key(self, version: Version[Any]) -> str:
        state = version.state
        if version is state.primary:
            return self.get_key(state)
        if isinstance(state, FieldState) and not state.is_title:
            return self.derive_key(f"{self.header_key}:{state.name}:was:{version.ordinal}")
        return self.derive_key(f"{self.get_key(state)}:v{version.ordinal}")

    def get_superseded_key(self, version: Version[Any]) -> str | None:
        """Return the key of the version before `version`, unless a legacy document leaves their order unknown."""
        previous = version.previous
        if previous and version.value.position.line and previous.value.position.line:
            return self.get_version_key(previous)
        return None
