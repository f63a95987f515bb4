"""Apply the secrets that the reference found in some recordings to a converter's output, and to all quoted text."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from msgspec import Struct

from gemini_conformance.redaction.fields import redact
from gemini_conformance.redaction.known_secrets import KnownSecrets, merge_spans
from gemini_conformance.redaction.patterns import SecretValues
from gemini_conformance.redaction.texts import MARKER, find_keywords, replace_spans
lazy from gemini_conformance.redaction.fragments import FragmentFinder

_MAX_WORD_LENGTH = 11


class SessionSecrets(Struct, dict=True):
    """Every value that the reference redacts in some sessions, including those that are not distinctive."""

    values: SecretValues = {}
    session_ids: list[str] = []

    def __repr__(self) -> str:
        return f"SessionSecrets(<{len(self.values)} values>)"

    @cached_property
    def known(self) -> KnownSecrets:
        """The values that the reference removes in any context."""
        return KnownSecrets(session_ids=self.session_ids).merge(self.values)

    @cached_property
    def _finder(self) -> FragmentFinder:
        return FragmentFinder(self.values)

    def mask(self, value: Any, *, keep_words: bool = False, max_length: int | None = None) -> Any:
        """Replace the secrets and their fragments in the JSON `value`.

        Set `keep_words` for the kit's own wording, which can share a word with a secret such as `my-session-key`.
        After `max_length` characters, each string is overwritten with spaces, which is faster than searching it.
        """
        if not self.values:
            return value
        if isinstance(value, list):
            return [self.mask(item, max_length=max_length) for item in value]
        if isinstance(value, dict):
            return {self.mask(k, keep_words=True): self.mask(v, max_length=max_length) for k, v in value.items()}
        if not isinstance(value, str):
            return value
        if max_length is not None and len(value) > max_length:
            return self.mask(value[:max_length], keep_words=keep_words) + " " * (len(value) - max_length)
        markers = [(*match.span(), "") for match in MARKER.finditer(value)]
        fragments = self._finder.find_spans(MARKER.sub(lambda marker: "\0" * len(marker[0]), value))
        spans = merge_spans(markers + fragments)
        return replace_spans(value, [span for span in spans if not (keep_words and _is_word(value[span[0] : span[1]]))])


def _is_word(text: str) -> bool:
    return len(text) <= _MAX_WORD_LENGTH and sum(map(str.isupper, text)) <= 1 and not any(map(str.isdigit, text))


_active_secrets = ContextVar[SessionSecrets | None]("active_secrets", default=None)


def merge_secrets(items: Iterable[SessionSecrets]) -> SessionSecrets:
    return SessionSecrets({value: kind for item in items for value, kind in item.values.items()})


@contextmanager
def use_secrets(secrets: SessionSecrets) -> Iterator[None]:
    """Make this module's functions apply `secrets`, in the current thread."""
    token = _active_secrets.set(secrets)
    try:
        yield
    finally:
        _active_secrets.reset(token)


def is_active_secret(text: str) -> bool:
    return (secrets := _active_secrets.get()) is not None and text in secrets.values


def redact_quoted[T](value: T, max_length: int | None = None) -> T:
    """Redact a text or JSON `value` for a finding or a log. Call this before truncating it.

    `max_length` is as for `SessionSecrets.mask`. It must far exceed the length that is shown of each string.
    """
    secrets = _active_secrets.get()
    redacted: T = secrets.mask(redact(value), max_length=max_length) if secrets else redact(value)
    return redacted


def redact_candidate(record: Any, data: bytes) -> tuple[Any, bool]:
    """Return a converter's `record`, whose encoding is `data`, redacted, and whether it has a probable credential.

    Only the active secrets are replaced. The record's layout can make a detector match text that the reference keeps.
    """
    secrets, found = _active_secrets.get(), dict[str, str]()
    known = secrets.known if secrets else KnownSecrets()
    if not (find_keywords(data) or known.may_occur_in(data)):
        return record, False
    redacted = known.redact(record, found)
    has_credential = redacted != record
    if secrets and found.keys() - secrets.values.keys():
        confirmed = {value: kind for value, kind in secrets.values.items() if value in found}
        redacted = known.remove(KnownSecrets(confirmed).remove(record))
    return redacted, has_credential
