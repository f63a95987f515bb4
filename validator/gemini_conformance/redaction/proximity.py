"""Values that look like a secret and are near a secret's name, whatever the syntax between them."""

from collections.abc import Iterator

from gemini_conformance.redaction.keywords import UNUSUAL_VALUE_KEYWORD, UNUSUAL_WORD
from gemini_conformance.redaction.names import Confidence, get_name_confidence, make_word_set, split_words
from gemini_conformance.redaction.patterns import Match, SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.sentences import LINKING_WORDS, PREPOSITIONS, REFERENCE_WORDS, REST_OF_LINE
from gemini_conformance.redaction.syntax import LINE_BREAK, QUOTE, WORD_START
from gemini_conformance.redaction.values import is_generated_id, is_random, is_secret_value, is_strong_password
from gemini_conformance.redaction.vocabulary import NON_LATIN_KEY_WORDS, NON_LATIN_PASSWORD_WORDS

_NON_LATIN_NOUNS = NON_LATIN_PASSWORD_WORDS + NON_LATIN_KEY_WORDS
_OTHER_NOUNS = REFERENCE_WORDS | make_word_set("cert certificate etag integrity nonce public rsa ssh serial")
_PASSWORD_NOUN = (
    r"pass(?:wor[dt]|wd|phrase)|requirepass|rootpw|senha|userpwd|shared-key|http-basic|(?:btoa|b64encode)\("
)
_WORD_GAP = r"[:=]?[ >\"'`\\]++\(?(?:[a-z]{2,30}:(?=\w))?"
"""What precedes a word, including the user name in `USER:PASSWORD`."""
_TOKEN_NOUN = "secret|token|key|auth|credentials?|encrypt|clave"
_TOKEN = r"(?<![^\s\"'`(\]])[\w+/-]{20,}+=*+(?![^\s\"'`\\,;)\].]|\.\w)"
_TOKEN_KEYWORD = r"(?-i:\d[a-zA-Z]|[a-z][A-Z][A-Z])[\w+/]{10}"
_COLUMN_OR_ASSIGNMENT = r"\w(?:[\\\"']+: ?|=| = )[\\\"']*$|\|.*\||\t|  "


class _PasswordPattern(SecretPattern):
    """Matches any mention of a password, and finds a strong one later on its line."""

    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        words = compile_regex(rf"(?P<previous>[A-Za-z]++)?(?P<gap>{_WORD_GAP})(?=(?P<word>[^\s\"'`\\<]++))")
        for word in words.finditer(match.string, *match.span("rest")):
            previous, value = (word["previous"] or "").lower(), word["word"].rstrip(".,;)]")
            is_reference = (
                (previous in PREPOSITIONS and ":" not in word["gap"])
                or previous in REFERENCE_WORDS
                or previous.startswith("user")
            )
            if not is_reference and is_strong_password(value):
                yield word.start("word"), word.start("word") + len(value), self.kind
                return


class _TokenPattern(SecretPattern):
    """Matches a name such as `token`, and finds a random word on its line, unless that word has another name."""

    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        text, (start, end) = match.string, match.span("rest")
        before = compile_regex(LINE_BREAK).split(text[max(start - 160, 0) : start])[-1]
        name = " ".join(split_words(before[-40:])[-3:])
        confidence = get_name_confidence(compile_regex("encrypt$|clave$").sub("key", name))
        if not confidence or is_random(before[-20:], 20):
            return
        if token := compile_regex(_TOKEN).search(text, start, end):
            between = text[start : token.start()]
            words = split_words(between)
            is_object = words and words[-1] in PREPOSITIONS and ":" not in between[-3:]
            is_distant = len(words) > (3 if name.endswith("auth") else 8) or words[:1] == ["user"]
            # A hash is hexadecimal too, so such a value must be presented as the secret.
            is_presented = words[-1] in LINKING_WORDS or between.endswith(" -t ") if words else between[:1] == " "
            allows_hex = is_presented and len(token[0]) in (32, 48, 64)
        elif confidence >= Confidence.HIGH and (
            token := compile_regex(_TOKEN).search(text, start - len(before), start)
        ):
            between = text[token.end() : start]
            words = split_words(text[start - len(before) : token.start()])[-2:]
            is_object, is_distant, allows_hex = False, len(between) > 40 or not name.endswith(("key", "token")), False
        else:
            return
        if is_object or is_distant or not _OTHER_NOUNS.isdisjoint(words) or is_generated_id(token[0]):
            return
        is_secret = is_secret_value(token[0], Confidence.MEDIUM if allows_hex else Confidence.LOW)
        if is_secret and not compile_regex(_COLUMN_OR_ASSIGNMENT).search(between):
            yield *token.span(), self.kind


PATTERNS = (
    _PasswordPattern(
        "password",
        [UNUSUAL_VALUE_KEYWORD, "assword</", "--passphrase", rf"(?i)(?:{_PASSWORD_NOUN}).{{0,60}}[a-z!_]\d\d"],
        rf"(?:(?<!/)(?i:{_PASSWORD_NOUN})(?![\w-]{{0,9}}(?i:hash|salt|token))|{WORD_START}"
        rf"(?i:(?:auth|log ?in|sign in)(?= (?!fail|succe|attempt|user))"
        rf"|creds|psk|pw(?= )|secret(?= \d )))(?={REST_OF_LINE})",
        lookbehind=120,
    ),
    SecretPattern(  # `find_secrets` scans `?` for each character that is not ASCII, and `find_keywords` scans UTF-8.
        "password",
        [*_NON_LATIN_NOUNS, r"\?\?:", r"\?\?[ `]*" + UNUSUAL_WORD],
        rf"(?:{'|'.join(_NON_LATIN_NOUNS)})(?:[^\x00-\x7f]|[ :=`]){{0,20}}+([\w!@#$%^&*+-]{{6,200}}+)(?![(/]|\.\w)",
        lambda value: is_secret_value(value, Confidence.HIGH),
        lookbehind=90,
    ),
    _TokenPattern(
        "secret",
        [
            UNUSUAL_VALUE_KEYWORD,
            rf"(?i)(?:secret|token|key)[^\w\n].{{0,60}}{_TOKEN_KEYWORD}",
            rf"(?i){_TOKEN_KEYWORD}.{{0,80}}(?:api.key|(?:bearer|access|api).token)",
        ],
        rf"(?i:{_TOKEN_NOUN})(?![\w/-])(?={REST_OF_LINE})",
        lookbehind=200,
    ),
    SecretPattern(  # The short options that take a password in many programs
        "password",
        [rf" (?:-[pPAw]|-pw|/p|using) ?[\\\"']*{UNUSUAL_WORD}"],
        rf"(?:(?<!mkdir)(?<!grep)(?<!git add) (?:-pw |-p ?|-[PAw] |/p )|user \w{{1,60}} using )"
        rf"(?:{QUOTE})?([^\s\"'\\]{{10,64}}+)",
        lambda value: is_strong_password(value) and not compile_regex(r"[^a-z]+$|[a-z_-]+[_-]\d+$").match(value),
        lookbehind=120,
    ),
)
