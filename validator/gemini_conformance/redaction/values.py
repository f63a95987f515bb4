"""Classify a value as a placeholder, word-like or random."""

from itertools import pairwise
lazy from unicodedata import normalize

from gemini_conformance.redaction.names import Confidence, split_words
from gemini_conformance.redaction.patterns import compile_regex
from gemini_conformance.redaction.syntax import WORD
from gemini_conformance.redaction.vocabulary import (
    TECHNICAL_TERM,
    TECHNICAL_WORDS,
    TRANSLATED_PASSWORD_WORDS,
)

_VARIABLE = (
    r"\$[{(]|\{\{|#\{|%[({]|<%|\\\(|^\$[A-Za-z_][a-z_A-Z:.>-]*\d?$|^\$[A-Z_][A-Z_\d]*$|^\$\d$|^%\w+%$|%[sdrvq]\b"
    r"|\{[\w.!:\[\]'\"()]*\}|^[<\[{(].*[>\]})]$|^<[\w-]+$|^[@:*&!](?:[A-Z]?[a-z_]{3,}+){1,4}$|^(?:__|@@?)\w+(?:__|@@?)$"
    r"|^(?:ENC[\[(]|(?:op|vault|env|file|ref\+\w+|arn|secret):)"
)
_PLACEHOLDER = (
    r"(?i)x{4}|\*{3}|^\*\*|\.{3}|[…•]|0{12}|^x+$|^[a-z]([a-z])\1{3,7}$"
    r"|redacted|placeholder|change[-_ ]?(?:me|this|it)|replace[-_ ]?(?:me|with)"
    r"|(?<![a-z\d])(?:your[-_ a-z]|(?:todo|tbd|fixme|insert|enter|paste)(?![a-z\d]))|[-_ ]here$"
    r"|(?<![a-z\d])(?:(?:tu|su|ton|votre|deine?|ihre?|seu|sua|tuo|tua|jouw)[-_ ][a-z]{3,}[-_ ]|(?:aqui|ici|hier)\d?$)"
)
_HASH = r"\$(?:2[abxy]|[156y]|argon2\w*|scrypt|pbkdf2[\w-]*|apr1)\$|pbkdf2[_:]|(?:sha\d+|md5)[-:$]"
_LOCATION = (
    r"[a-z][a-z\d+.-]*://|(?:~|\.\.?|[A-Z]:)[/\\]|(?:/[a-z_.][\w.-]*)+/?$|[a-z]+(?:/[a-z\d*_-]+){2,}$"
    r"|[\w./-]+\.(?:pem|key|json|txt|ya?ml|[jt]s|py)$"
)
_FILE = (
    r"(?:[\w.@-]*+/)++[\w.@-]*\.[a-z]{1,5}(?::\d+)*:?$|[\w.-]*\.[a-z]{1,5}(?::\d+)+:?$"
    # However random the rest of a path is, base64 does not start with a directory, or mix `/` with `.`, `_` and `-`.
    r"|(?:~|\.\.?)?/[a-z]{3,}/|[a-z]{3,}/(?:[a-z]{3,}/|[A-Za-z\d/]*+[._-][\w./-]*$)"
)
_NOTATIONS = (
    r"\d{4}-\d\d-\d\d(?:[T_ ][\d:.-]+(?:Z|[+-][\d:]+)?)?$|\d\d:\d\d:\d\d",  # A time
    r"(?:[a-z]+:|[\w@/.-]+(?:@|==))?[=<>~^v]*\d+\.(?:\d+\.[\dx*]|[x*]|\d+$)",  # A version
    r"(?:workspace|github|git\+\w+):",  # A dependency's source
    r"\d+(?:\.\d+)?-?(?:[a-z]{1,2}|[KMGT]i?B|(?:sec|min|hour|day|char|bit|byte|digit)[a-z]*)$",  # A quantity
    r"\^.*\$$|.*(?:\[[^\]]*(?:a-z|A-Z|0-9)|\(\?[=:!]|\{\d+,\d*\})",  # A regular expression
    r"[a-z_]{3,}(?::[\w,.]+)?(?:[|,][a-z_]{3,}(?:[:=][\w,.]+)?)+$|(?:min|max|len)\w*[:=<>]+\d+$",  # Validation rules
    r"(?:input|form|div)?[#.][a-z]+\d?(?:[-_]+[a-z]+\d?)*(?:-\d)?$|[\w/.#*-]*\[[@\w-]+[*^$]?=",  # A selector
    r"(?:id|css|xpath|name|type|src)=",  # A locator
    r"/?[a-z]+(?:/[:{]?[a-z][A-Za-z-]+\}?)+/?$|urn:|projects/|[a-z]+(?:\.[a-z-]+\d{0,2}){2,}$",  # A route or a resource
    r"(?:[A-Z]+\d*|X509v3)(?:[_.][A-Z]+\d{0,3})+(?:_\d{1,3})?$|[A-Z]{1,4}[_-]?\d{3,4}$",  # A constant or an error code
    r"[\w.+-]+@[a-z\d-]+(?:\.[a-z]{2,})+$",  # An email address
    r"[\w.-]+\.(?:com|org|net|io|local|internal|so|dll|log|md|html|sh|[jt]sx|go|rs)$",  # A host or a file
    r"(?:[\da-f]{0,4}:){3}[\da-f:]*$",  # An IPv6 or MAC address
    r"0[xob][\da-fA-F]{1,16}$|0x[\da-fA-F]{40}$",  # A number or a blockchain address
    r"(?i:[\w.-]*(?:cache|linux|windows|macos|darwin)-)",  # A cache key or a build artifact
)
_PREFIXED_ID = r"(?:acct|call|ch|cus|dpl|evt|file|msg|org|pi|pk|price|prod|req|run|sub|toolu|txn|user)[_-]"
_NUMBERED_NAME = r"[a-z]+[-_#][\da-f]+$|(?:[a-z]{3,}-){3,}[a-z\d]{5,10}$"
_CHOSEN_PHRASE = r"(?i)(?:super|my|top|very)[-_]?(?:secret|secure|pass)"


def is_placeholder(value: str) -> bool:
    """Return whether `value` is a variable, a template, a placeholder or a mask."""
    return bool(compile_regex(_VARIABLE).search(value) or compile_regex(_PLACEHOLDER).search(value))


def is_literal(value: str) -> bool:
    """Return whether `value` could be a secret itself, rather than a placeholder, a hash, a path or other notation."""
    if is_placeholder(value) or compile_regex(_HASH).match(value) or compile_regex(_FILE).match(value):
        return False
    if compile_regex("|".join(_NOTATIONS)).match(value[:200]):
        return False
    if compile_regex(_LOCATION).match(value):
        return "://" not in value and not value.islower() and is_random(value)
    return True


def is_word_like(value: str) -> bool:
    """Return whether `value` consists of words and numbers, like an identifier, a path or a branch name."""
    if compile_regex(r"_*[a-z]+(?:_+[a-z]+){2,}$").match(value) or is_descriptive(value):
        return True
    pieces = compile_regex(WORD).findall(value)
    words = [piece for piece in pieces if _is_pronounceable(piece)]
    letter_count = sum(len(piece) for piece in pieces if not piece.isdigit())
    long_words = [word for word in words if len(word) > 3]
    if len(long_words) > 1 and sum(map(len, long_words)) >= 0.85 * len(value):
        return True
    if not words or len(compile_regex("(?i)[jqvwxz]").findall(value)) > max(2, letter_count / 6):
        return False
    if compile_regex("[._/-]").search(value) and sum(map(len, long_words)) >= 0.6 * len(value):
        return True
    digit_transitions = sum(first.isdigit() != second.isdigit() for first, second in pairwise(pieces))
    has_plausible_words = max(map(len, words)) <= 14 or len(words) > 2
    return sum(map(len, words)) >= 0.75 * letter_count and digit_transitions <= 2 and has_plausible_words


def _is_pronounceable(piece: str) -> bool:
    vowel_count = len(compile_regex("[aeiouAEIOU]|.y$").findall(piece))
    is_hex = len(piece) > 4 and compile_regex("(?i)[a-f]+$").match(piece)
    has_consonant_run = compile_regex("(?i)[^aeiouy]{5}").search(piece)
    return 3 <= len(piece) <= min(30, 6 * vowel_count) and not is_hex and not has_consonant_run


def is_random(value: str, min_length: int = 16) -> bool:
    """Return whether `value` is one word of at least `min_length` characters that looks randomly generated."""
    if len(value) < min_length or not compile_regex(r"[!-~]+$").match(value):
        return False
    is_generated_name = compile_regex(r"(?:[a-z]{3,}-){2,}[a-z\d]{5,10}$|[a-z-]+-[\da-f]{8,10}-[a-z\d]{5}$").match(
        value
    )
    return bool(compile_regex(r"[A-Za-z]").search(value)) and not is_generated_name and not is_word_like(value)


def is_generated_password(value: str) -> bool:
    """Return whether `value` is random over an alphabet with symbols, which may resemble any notation by chance."""
    if not compile_regex(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[!#%&*()^@?\[\]{}<>])[!-~]{16,}$").match(value):
        return False
    if compile_regex(rf"^(?:{_HASH}|ENC|[$#%{{<][{{(%])|a-z|A-Z|0-9|\\[dsw]|://|\.\*").search(value):
        return False
    if compile_regex(r"""[\w.]+\((?:"[^"]*"|'[^']*')\)$""").match(value):  # A call with one string argument.
        return False
    word_length = sum(len(piece) for piece in compile_regex(WORD).findall(value) if _is_pronounceable(piece))
    return len(set(value)) >= min(0.7 * len(value), 24) and word_length < 0.45 * len(value)


def is_token(value: str) -> bool:
    """Return whether `value`, after a provider's prefix or `Bearer`, is neither a placeholder nor a phrase."""
    is_phrase = len(compile_regex(r"[-_/.][A-Za-z][a-z]+(?![A-Za-z\d])").findall(value)) >= 3 and is_word_like(value)
    return not is_phrase and not compile_regex(r"(?i)x{8}|0{16}|your[-_]\w*(?:key|token)").search(value)


def is_descriptive(value: str) -> bool:
    """Return whether `value` is a type, a variable, a resource's name or a status, made mostly of technical words."""
    plain = _replace_technical_terms(value)
    if compile_regex(r"[A-Za-z]\d\d|\d[A-Za-z]|[^\w\s./:-](?!$)|\d[^\w\s./:-]").search(plain) or compile_regex(
        _CHOSEN_PHRASE
    ).match(value):
        return False
    words = [word for word in split_words(plain) if not word.isdigit()]
    suffixes = ("ed", "tion", "able") if len(words) > 1 else ("ed",) if value.islower() else ()
    count = sum(word in TECHNICAL_WORDS or word.endswith(suffixes) for word in words)
    return count > 0 and 2 * count >= len(words)


def _replace_technical_terms(value: str) -> str:
    return compile_regex(rf"(?:(?<![A-Za-z])|(?=[A-Z])){TECHNICAL_TERM}").sub(" type ", value)


def is_generated_id(value: str) -> bool:
    """Return whether `value` has the format of an API object's ID."""
    return bool(compile_regex(_PREFIXED_ID).match(value))


def is_strong_password(value: str) -> bool:
    """Return whether `value` is unlike any identifier, so that it need only be near the word `password`."""
    if not compile_regex(r"(?=.*[g-z])[A-Za-z\d][\w!@#$%^&*+?~-]{9,63}$").match(value):
        return False
    is_id = is_generated_id(value) or compile_regex(rf"{_NUMBERED_NAME}|[a-z]+(?:[A-Z][a-z]+)+\d\d?$").match(value)
    is_mixed = compile_regex(r"[A-Za-z]\d\d|[a-z]\d[a-z].*\d|\w[!@#$%^&*].*\d|\d[!@#$%^&*]|[A-Z][a-z]+[-_]\d\d")
    return not is_id and bool(is_mixed.search(_replace_technical_terms(value))) and is_literal(value)


def has_trailing_number(value: str) -> bool:
    """Return whether `value` is words and then a number, such as a year, that is not part of a technical name."""
    return bool(compile_regex(r"[A-Za-z][\w.-]*\d\d$").match(_replace_technical_terms(value)))


def is_label(value: str) -> bool:
    """Return whether there is evidence that `value`, under a password's name, is a label, a type or a message."""
    if compile_regex(_CHOSEN_PHRASE).match(value):
        return " " in value
    plain = compile_regex(r"[\u0300-\u036f]").sub("", normalize("NFKD", value.replace("ł", "l")))
    words = split_words(plain)
    if not words or is_descriptive(plain) or compile_regex(r"^[\W_]|[.?:*!]$|[(<\[|:]").search(plain):
        return True
    if any(word in TRANSLATED_PASSWORD_WORDS or word == "password" for word in words):
        return True
    if " " not in value:
        return False
    is_sentence_case = value[0].isupper() and not value.istitle()
    is_message = is_sentence_case or not {"is", "must", "not", "be", "least", "characters"}.isdisjoint(words)
    return is_message or not TECHNICAL_WORDS.isdisjoint(words) or not compile_regex(r"[\w '-]{1,200}$").match(plain)


def is_password_like(value: str) -> bool:
    """Return whether `value` is one word with letters, and digits or symbols that are not part of a technical name."""
    has_mixed_characters = compile_regex(r"[A-Za-z]").search(value) and compile_regex(
        r"\d|[A-Za-z][!@#$%^&]|[A-Za-z]\*."
    ).search(value)
    return bool(has_mixed_characters) and not compile_regex(r"[\s\\(\[]").search(value) and not is_descriptive(value)


def is_secret_value(value: str, confidence: Confidence) -> bool:
    """Return whether `value` is unusual enough for the `confidence` of its context. Plain words never are."""
    if confidence is Confidence.NONE or len(value) < 6 or not is_literal(value):
        return False
    if confidence is Confidence.LOW:
        return is_random(value, 20) and bool(compile_regex(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[\w+/=-]+$").match(value))
    if is_random(value) and compile_regex(r"[\w+/=.~|:%!@#$*^&-]+$").match(value):
        return True
    min_length = 6 if confidence is Confidence.CERTAIN else 8
    is_numbered_name = confidence is Confidence.HIGH and compile_regex(_NUMBERED_NAME).match(value)
    return (
        confidence >= Confidence.HIGH and len(value) >= min_length and is_password_like(value) and not is_numbered_name
    )
