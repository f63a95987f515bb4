"""Find the messages that are recorded with a `thoughtSignature`, which the reference's output does not show."""

from contextlib import suppress
from pathlib import Path

from gemini_conformance.judge.json_values import iter_objects
from gemini_conformance.native.discovery import RecordedSession, discover_sessions
from gemini_conformance.util.jsonio import NotJsonError, decode, read_lines

_SIGNATURE_KEY = "thoughtSignature"


def find_signed_ids(session: RecordedSession) -> set[str]:
    """Return the ID of each message of `session` whose content has a signature, in any copy of it."""
    signed_ids: set[str] = set()
    for path, is_document in {(segment.path, segment.is_document) for segment in session.segments}:
        with path.open("rb") as file:
            for data in [file.read()] if is_document else read_lines(file):
                if isinstance(data, bytes) and _SIGNATURE_KEY.encode() in data:
                    with suppress(NotJsonError):
                        signed_ids.update(
                            fields["id"]
                            for fields in iter_objects(decode(data), skip=("content", "toolCalls"))
                            if isinstance(fields.get("id"), str)
                            and any(_SIGNATURE_KEY in part for part in iter_objects(fields.get("content")))
                        )
    return signed_ids


def find_signed_ids_in_directory(directory: Path, session_id: str) -> set[str]:
    sessions = discover_sessions([directory]).sessions
    return {*find_signed_ids(session) for session in sessions if session.id == session_id}
