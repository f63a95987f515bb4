"""Group each session with its subagents, because a secret that is found in one is removed from all."""

from collections.abc import Iterable, Iterator

from gemini_conformance.native.discovery import RecordedSession
from gemini_conformance.util.gc_control import pause_gc
from gemini_conformance.util.jsonio import JsonObject, decode
lazy from gemini_conformance.conversion.serializer import SessionSerializer, serialize_to_lines
lazy from gemini_conformance.redaction.known_secrets import KnownSecrets
lazy from gemini_conformance.redaction.patterns import SecretValues
lazy from gemini_conformance.redaction.session_secrets import SessionSecrets


class SessionFamily:
    """The sessions that descend from one root session, with the root itself if it is recorded."""

    def __init__(self, sessions: list[RecordedSession]) -> None:
        self.sessions = sessions
        self.size = sum(session.size for session in sessions)
        self._found: SessionSecrets | None = None

    @property
    def secrets(self) -> KnownSecrets:
        """The distinctive secrets of all the sessions."""
        return self.find_secrets().known

    def find_secrets(self) -> SessionSecrets:
        """Return the secrets of all the sessions. The first call converts each session, unless `iter_records` has."""
        if self._found is None:
            found: SecretValues = {}
            with pause_gc():
                for session in self.sessions:
                    serializer = SessionSerializer(session)
                    for _ in serializer.iter_body_batches():
                        pass
                    found = serializer.redactor.found | found
            self._found = SessionSecrets(found, [session.id for session in self.sessions])
        return self._found

    def iter_records(self, session: RecordedSession, *, open_tail_is_gap: bool = False) -> Iterator[JsonObject]:
        """Return the ASR records that `convert` writes for `session`, which is one of `sessions` or a variant of it."""
        secrets = self.secrets if len(self.sessions) > 1 else None  # A single session finds its own in one pass.
        found: SecretValues = {}
        lines = serialize_to_lines(session, secrets, open_tail_is_gap=open_tail_is_gap, found=found)
        if self._found is None and session is self.sessions[0]:
            self._found = SessionSecrets(found, [session.id])
        return map(decode, lines)

    def serialize_records(self, session: RecordedSession, *, open_tail_is_gap: bool = False) -> list[JsonObject]:
        return list(self.iter_records(session, open_tail_is_gap=open_tail_is_gap))


def index_families(sessions: Iterable[RecordedSession]) -> dict[str, SessionFamily]:
    """Return the family of each session, by session ID."""
    return {session.id: family for family in group_families(sessions) for session in family.sessions}


def group_families(sessions: Iterable[RecordedSession]) -> list[SessionFamily]:
    sessions = list(sessions)
    parent_ids = {session.id: session.enclosing_session for session in sessions}
    members: dict[str, list[RecordedSession]] = {}
    for session in sessions:
        ancestor_ids = [session.id]
        while (parent_id := parent_ids.get(ancestor_ids[-1])) and parent_id not in ancestor_ids:
            ancestor_ids.append(parent_id)
        root_id = min(ancestor_ids[ancestor_ids.index(parent_id) :]) if parent_id else ancestor_ids[-1]  # A cycle.
        members.setdefault(root_id, []).append(session)
    return list(map(SessionFamily, members.values()))
