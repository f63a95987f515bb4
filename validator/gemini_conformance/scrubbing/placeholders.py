"""Placeholders are generated from counters, so they reveal only the documented properties of a value."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, timezone
from string import ascii_lowercase

from gemini_conformance.redaction import redact_text
from gemini_conformance.scrubbing.allow_list import EXAMPLE_CREDENTIAL
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER
from gemini_conformance.util.times import parse_timestamp

Replacement = tuple[int, int, str]
"""The start and end of a span, and its replacement text."""
Scrub = Callable[[str], str]
"""Returns the placeholder of a known string of any role."""

LARGE_NUMBER_BASE = 10**10
"""Placeholders for large numbers start here."""
START_TIME = datetime(2020, 1, 1, tzinfo=UTC)
_ROUNDED_INTERVALS = (timedelta(minutes=1), timedelta(hours=1), timedelta(days=1), timedelta(days=30))
"""A longer interval is rounded down to one of these. Otherwise one known time, such as midnight, reveals the others."""
_NON_UTC_ZONE = timezone(timedelta(hours=1))
_FRACTION = re.compile(r"\.\d{1,9}")
_MAX_UNPADDED_LENGTH = 24
_SPECIAL_CHARACTER = re.compile('[\x00-\x1f\x7f-\xa0\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffd-\uffff"\\\\<]')
_CHARACTER_CLASSES = (
    ("\ud83d", re.compile("[\ud800-\udbff]")),
    ("\udc00", re.compile("[\udc00-\udfff]")),
    ("\u0301", re.compile("[\u0300-\u036f]")),
    ("é", re.compile("[\xa1-\u02ff\u0370-\u1fff\u2010-\u2027\u2030-\u2065\u2070-\ud7ff\ue000-\ufefe\uff00-\ufffc]")),
    ("😀", re.compile("[\U00010000-\U0010ffff]")),
)
"""The character that replaces every member of each class."""
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}")


def _round_up_length(length: int) -> int:
    """Round `length` up to 32, 48, 64, 96, 128 and so on, so that a value over a converter's limit stays over it."""
    step = 1 << max((length - 1).bit_length() - 2, 4)
    return max(-(-length // step) * step, 32)


def shift_timestamps(timestamps: Iterable[str]) -> dict[str, str]:
    """Map `timestamps` to distinct ones from START_TIME on, in the same order and precision. Non-UTC stays non-UTC."""
    moments = sorted((moment, text) for text in timestamps if (moment := parse_timestamp(text)))
    originals: dict[str, str] = {}
    shifted_time, previous = START_TIME, None
    for moment, text in moments:
        second = moment.replace(microsecond=0)
        interval = second - (previous or second)
        shifted_time += max((rounded for rounded in _ROUNDED_INTERVALS if rounded <= interval), default=interval)
        previous = second
        zone, zone_suffix = (UTC, "Z") if text[-1] in "Zz" else (_NON_UTC_ZONE, "+01:00")
        date_and_time = f"{shifted_time.astimezone(zone):%Y-%m-%dT%H:%M:%S}"
        fraction = "".join(_FRACTION.findall(text))
        while (shifted_text := date_and_time + fraction + zone_suffix) in originals:
            fraction = f"{fraction or '.'}0"
        originals[shifted_text] = text
    return {text: shifted_text for shifted_text, text in originals.items()}


class PlaceholderFactory:
    """Equal values get equal placeholders, and no placeholder is a prefix of another."""

    def __init__(self) -> None:
        self._counters: defaultdict[str, dict[object, int]] = defaultdict(dict)
        self.numbers: set[tuple[float, float]] = set()
        """Each JSON number with its placeholder."""

    @property
    def max_counter(self) -> int:
        return max(map(len, self._counters.values()), default=0)

    def _get_counter(self, kind: str, value: object) -> int:
        counters = self._counters[kind]
        return counters.setdefault(value, len(counters) + 1)

    def make_word(self, value: str) -> str:
        return f"s{self._get_counter('word', value)}x"

    def make_name(self, value: str, *, extra_characters: str = "") -> str:
        """Return a word followed by one of each special character, and of each of `extra_characters`, in `value`."""
        characters = "".join(sorted(set(value)))
        preserved = _SPECIAL_CHARACTER.findall(characters) + [char for char in extra_characters if char in characters]
        preserved += [example for example, chars in _CHARACTER_CLASSES if chars.search(characters)]
        preserved += [pair for pair in ("  ", "\r\n") if pair in value]
        preserved += [f" {EXAMPLE_CREDENTIAL} "] if redact_text(value) != value else []
        return self.make_word(value) + "".join(f"{piece}x" for piece in preserved)

    def make_text(self, value: str, *, extra_characters: str = "", min_length: int = 0) -> str:
        """Return a name padded to about the length of `value`, and to at least `min_length`."""
        scrubbed = self.make_name(value, extra_characters=extra_characters)
        rounded_length = _round_up_length(len(value)) if len(value) > _MAX_UNPADDED_LENGTH else 0
        if (padding_length := max(rounded_length, min_length) - len(scrubbed)) <= 0:
            return scrubbed
        line = " xxxxxxx" * 9 + ("\n" if "\n" in value else " ") + "xxxxxxx"
        return scrubbed + (line * (padding_length // len(line) + 1))[: padding_length - 1] + "x"

    def make_drive_letter(self, letter: str) -> str:
        """Return `c` for the first drive, `d` for the second and so on, in the case of `letter`."""
        scrubbed = ascii_lowercase[(self._get_counter("drive", letter.lower()) + 1) % len(ascii_lowercase)]
        return scrubbed if letter.islower() else scrubbed.upper()

    def make_digits(self, value: str) -> str:
        return str(self._get_counter("digits", value))

    def make_hex(self, value: str) -> str:
        """Return a hex string of the same length, which is all digits only if `value` is."""
        return f"{'0' if value.isdigit() else 'a'}{self._get_counter('hex', value):0{len(value) - 1}}"

    def make_identifier(self, value: str) -> str | None:
        """Replace a UUID or a hash, or return None. A UUID's first group is replaced alone, since file names use it."""
        if _UUID.fullmatch(value):
            scrubbed = f"{self.make_hex(value[:8])}-0000-4000-8000-{self._get_counter('uuid', value):012}"
            return scrubbed if value == value.lower() else scrubbed.upper()
        return self.make_hex(value) if _HASH.fullmatch(value) else None

    def make_base64(self, value: str) -> str:
        padding = value[len(value.rstrip("=")) :]
        length = _round_up_length(len(value)) - len(padding)
        return f"{self._get_counter('base64', value):08}".ljust(length, "A") + padding

    def make_number(self, literal: str) -> str:
        """Replace a number, keeping its sign, its integrality, and whether it exceeds 32 bits, 53 bits or a float."""
        is_integer = literal.lstrip("-").isdigit() and len(literal) < 400
        value = int(literal) if is_integer else float(literal)
        if math.isinf(float(literal)) and not is_integer:
            return f"{self._get_counter('number', literal)}e400"
        magnitude = abs(value)
        base = LARGE_NUMBER_BASE ** (2 if magnitude > MAX_SAFE_INTEGER else 1) if magnitude >= 1 << 31 else 1
        integer_part = int(magnitude) if magnitude in (0, 1) else base + self._get_counter("number", magnitude)
        fraction = "" if is_integer else ".5" if magnitude % 1 else ".0"
        scrubbed = f"{'-' * literal.startswith('-')}{integer_part}{fraction}"
        self.numbers.add((value, int(scrubbed) if is_integer else float(scrubbed)))
        return scrubbed
