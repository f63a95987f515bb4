"""Decide from their logs whether a converter's crashes on two inputs are the same."""

import re
from typing import NamedTuple

from gemini_conformance.redaction import MARKER
from gemini_conformance.scrubbing.files import Files

_PYTHON_FRAME = re.compile(r'^ +File "(.+)", line (\d+)', re.MULTILINE)
# JavaScript, Java, Go, Rust and shells print the innermost location first.
_OTHER_FRAME = re.compile(r"^(?:\s+at |\t(?=/)|thread .* panicked at )(.*?):(\d+)|^(\S+): line (\d+):", re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:([\w.]*(?:Error|Exception))\b|panic:|thread .* panicked .*\n).*", re.MULTILINE)
_PATH = re.compile(r"\S*(?:/|\w:\\)\S*")
_WORD = re.compile(r"(?<![\w\\])[a-z]{3,}\b")


class Crash(NamedTuple):
    location: tuple[str, ...]
    """The exception type and the innermost stack frame, where the log has them."""
    words: frozenset[str]
    """The words of the error message."""
    input_words: frozenset[str]
    """Those of `words` that the message may quote from the input."""

    def matches(self, other: Crash) -> bool:
        """Whether the crashes differ at most in the words that each quotes from its own input."""
        has_same_words = self.words - self.input_words <= other.words and other.words - other.input_words <= self.words
        return has_same_words and self.location == other.location


def parse_crash(log: str, files: Files) -> Crash:
    """Parse the `log` of a converter that failed on `files`. Without an error line, the message is the last line."""
    frames = _PYTHON_FRAME.findall(log)[-1:] or _OTHER_FRAME.findall(log)[:1]
    errors = list(_ERROR_LINE.finditer(log))
    message, error_type = (errors[-1][0], errors[-1][1] or "") if errors else (log.strip().rpartition("\n")[2], "")
    words = frozenset(_WORD.findall(_PATH.sub(" ", MARKER.sub(" ", message)).lower()))
    text = b"\n".join(name.encode(errors="replace") + data for name, data in files.items()).lower()
    return Crash((error_type, *(frames[0] if frames else ())), words, frozenset(w for w in words if w.encode() in text))
