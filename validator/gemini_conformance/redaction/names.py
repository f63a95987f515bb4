"""How confidently a name, such as `DB_PASSWORD` or `nextPageToken`, identifies its value as a secret."""

from enum import IntEnum
from functools import lru_cache

from gemini_conformance.redaction.patterns import compile_regex
from gemini_conformance.redaction.syntax import WORD


class Confidence(IntEnum):
    NONE = 0
    LOW = 1
    """`key`: the value must be random, and not a hash."""
    MEDIUM = 2
    """`token`: it must be random."""
    HIGH = 3
    """`api_key`: it must not be just words."""
    CERTAIN = 4
    """`password`: almost any value is a secret."""


def make_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def split_words(name: str) -> list[str]:
    """Return `db`, `password` and `2` for a `name` such as `dbPassword2` or `DB_PASSWORD_2`."""
    return [word.lower() for word in compile_regex(WORD).findall(name)]


PASSWORD_WORDS = tuple(
    make_word_set("password passwd passphrase passcode storepass keypass sshpass secret secretkey bindpw rootpw")
)
_PASSWORD_ABBREVIATIONS = make_word_set("pass pwd pw psk")
_TOKEN_WORDS = make_word_set("token auth credential credentials creds pat salt pepper seed sig bearer hmac")
_COOKIE_WORDS = make_word_set("cookie setcookie sessionid jsessionid phpsessid")
_SECRET_QUALIFIERS = make_word_set(
    "access account admin api app application auth bearer bot client consumer deploy encryption hmac jwt licence "
    "license master oauth personal private recovery refresh routing security service session shared signing "
    "subscription vault webhook"
)
_ACCOUNT_QUALIFIERS = make_word_set(
    "admin auth become database db email ftp login mail mongo mqtt mysql pg proxy redis root smtp "
    "sql ssh sudo user wifi"
)
_NON_SECRET_QUALIFIERS = make_word_set(
    "cache cancel cancellation continuation change cursor dedup foreign gpg host idempotency lock next object page "
    "pagination partition pub public publishable request resource resume row site sort sync"
)
_SUBJECT_QUALIFIERS = make_word_set(
    "action ask bad btn curlopt change changed confirm enter err error event existing field forgot "
    "grant hide incorrect input "
    "invalid label loading method missing msg prompt pull require reset route selector show tls "
    "toggle type update weak wrong"
)
"""After these, a secret is only the name's subject: `INVALID_PASSWORD`, `imagePullSecret`."""
_NEUTRAL_SUFFIXES = make_word_set(
    "b base data default dev hex live local new old plain prod production raw staging str string test value"
)
METADATA_WORDS = make_word_set(
    "address algorithm arn at chars checksum count digest dir endpoint env error field file fingerprint format hash "
    "hashed header hint id ids label len length md message method mode name names path pattern policy prefix prompt "
    "re ref regex regexp rule sha size text thumbprint title type uri url user username uuid var version"
)


@lru_cache(maxsize=4096)
def get_name_confidence(name: str) -> Confidence:
    words = [word for word in split_words(name) if not word.isdigit()]
    while len(words) > 1 and words[-1] in _NEUTRAL_SUFFIXES:
        words.pop()
    if not words or words[-1] in METADATA_WORDS or words[0] in ("is", "has", "use", "no", "hashed"):
        return Confidence.NONE
    confidences = [_get_word_confidence(word, words[:index], name.isupper()) for index, word in enumerate(words)]
    # `DB_PASSWORD_REPLICA` is less certain than `DB_PASSWORD`.
    confidence = confidences[-1] or Confidence(max(max(confidences) - 1, 0))
    return confidence if _SUBJECT_QUALIFIERS.isdisjoint(words) else min(confidence, Confidence.HIGH)


def _get_word_confidence(word: str, preceding: list[str], is_upper: bool) -> Confidence:
    previous_word = preceding[-1] if preceding else ""
    is_variable = is_upper and bool(preceding)
    if word == "secret" and previous_word in ("password", "credentials"):
        return Confidence.MEDIUM  # The name of the resource that stores it
    if word.endswith(PASSWORD_WORDS) or (word, previous_word) == ("key", "secret"):
        return Confidence.CERTAIN
    if word in _PASSWORD_ABBREVIATIONS or (is_upper and word.endswith("pass") and not word.endswith("bypass")):
        is_certain = (
            word == "psk" or previous_word in _ACCOUNT_QUALIFIERS or is_variable or (is_upper and len(word) > 4)
        )
        return Confidence.CERTAIN if is_certain else Confidence.HIGH
    if not word.endswith(("key", "keys", "token", "tokens")) and word not in _TOKEN_WORDS:
        is_signature = word == "signature" and previous_word in ("", "amz", "goog", "oauth")
        return Confidence.MEDIUM if is_signature or word in _COOKIE_WORDS else Confidence.NONE
    qualifier = compile_regex("(?:key|token)s?$|^auth$").sub("", word) or previous_word
    is_next_item = "next" in preceding[:1] and "auth" not in preceding
    if qualifier in _NON_SECRET_QUALIFIERS or "public" in preceding or is_next_item:
        return Confidence.NONE
    if qualifier in _SECRET_QUALIFIERS or (is_variable and word in ("token", "auth", "salt", "pepper", "creds")):
        return Confidence.HIGH
    return Confidence.LOW if word.endswith(("key", "keys")) and not is_variable else Confidence.MEDIUM
