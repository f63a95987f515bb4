"""Secrets that prose, a prompt or a positional argument introduces: `the password for staging is VALUE`."""

from collections.abc import Iterator
from itertools import islice

from gemini_conformance.redaction.keywords import UNUSUAL_VALUE_KEYWORD
from gemini_conformance.redaction.names import (
    METADATA_WORDS,
    Confidence,
    get_name_confidence,
    make_word_set,
)
from gemini_conformance.redaction.patterns import Match, SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.syntax import LINE_BREAK, NEXT_LINE, QUOTE, SPACE, WORD_START
from gemini_conformance.redaction.values import is_generated_id, is_random, is_secret_value

_PASSWORD_NOUN = (
    r"pass(?:word|wd| ?phrase|code|wort)|access code|pass(?= is)|pwd?|credentials?|creds"
    r"|kennwort|contrase.a|mot de passe|senha|wachtwoord"
)
_NOUN = rf"(?i:{_PASSWORD_NOUN}|secret|token|key|(?P<verb>log ?in|sign in|unseal))"
_VALUE_CHARACTER = r"[^\s\"'`\\]"
_OPENING = rf"(?:{QUOTE}|\*\*)?"
REST_OF_LINE = r"(?P<rest>(?:[^\n\\]|\\++\"){0,200}+)"
# Blank lines, a heading's underline or a code fence can separate a prompt from its value.
_VALUE_LINE = (
    rf"(?:{NEXT_LINE}(?:{SPACE}*+(?:[-=]{{3,}}+|```\w*+)?(?={LINE_BREAK}))?){{1,4}}+(?:{SPACE}|> ){{0,40}}+"
    rf"{_OPENING}(?P<line>{_VALUE_CHARACTER}{{6,2000}}+){_OPENING}{SPACE}*+(?={LINE_BREAK}|$)"
)
_WORD = rf"(?:\((?=[^\s)]{{16}}))?{_OPENING}({_VALUE_CHARACTER}++)(?:'[a-z]{{1,2}}\b)?{_OPENING}"
LINKING_WORDS = make_word_set(
    "is was are be to now as 's ist es est lautet it's use with try "
    "-> => - / | = == <<< \u203a \u00bb \u2192 \u2014 \u2013 \u2502"
)
_CLAUSE_WORDS = LINKING_WORDS | make_word_set(
    "for of on in at from that which i we you has have had should will must below here provided given generated "
    "created changed updated received used found value successfully again please"
)
PREPOSITIONS = make_word_set("at by for from in of on")
REFERENCE_WORDS = (METADATA_WORDS - {"user", "username"}) | make_word_set(
    "branch build cache commit image job request revision session trace customer document kid mint "
    "order record tenant transaction"
)


class _SentencePattern(SecretPattern):
    """Matches a noun such as `API key`, and examines the rest of its sentence and the next line."""

    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        text, noun_start = match.string, match.start("noun")
        before = text[max(noun_start - 40, 0) : noun_start]
        if not (confidence := _get_noun_confidence(before, match["noun"], match["rest"], bool(match["verb"]))):
            return
        for start, end in _find_candidates(match):
            value = text[start:end].removesuffix("**").rstrip(".,;:)?")
            if is_secret_value(value, confidence) and not is_generated_id(value):
                yield start, start + len(value), "password" if confidence is Confidence.CERTAIN else self.kind
                return


def _get_noun_confidence(before: str, noun: str, rest: str, is_verb: bool) -> Confidence:
    if compile_regex(r"\w/[\w-]*$").search(before):
        return Confidence.NONE  # The end of a path or a branch name
    if is_verb:
        return Confidence.HIGH
    qualifier = " ".join(compile_regex(r"[\w-]+").findall(before.rpartition("\n")[2])[-2:])
    if noun.lower() not in ("secret", "token", "key"):
        if rest.startswith(" = "):
            return Confidence.NONE  # `named_values` decides, since the value can be a variable.
        return Confidence.CERTAIN if noun.lower() != "pwd" else Confidence.HIGH
    confidence = get_name_confidence(f"the {qualifier} {noun}".lower())
    if confidence is Confidence.LOW and ("API" in rest or qualifier.lower().startswith(("my ", "our ", "your "))):
        return Confidence.MEDIUM
    # Resource names follow `secret` and `key`, so their value must be random.
    return min(confidence, Confidence.MEDIUM)


def _is_unlinked_token(word: str, previous_word: str) -> bool:
    return previous_word not in PREPOSITIONS and is_secret_value(word.rstrip(".,;)"), Confidence.LOW)


def _find_candidates(match: Match) -> Iterator[tuple[int, int]]:
    """Yield the spans of the words that the sentence in `match` presents as the value of its noun."""
    rest = match["rest"]
    takes_user_name = bool(match["verb"]) or match["noun"].lower().startswith(("cred", "passphrase"))
    is_linked, is_modifier = rest.startswith((" ", "\t")) and not match["verb"], False
    stem = ""
    for index, word in enumerate(islice(compile_regex(_WORD).finditer(match.string, *match.span("rest")), 14)):
        is_token = is_random(word[1]) and (index == 0 or _is_unlinked_token(word[1], stem))
        if not is_modifier and (is_linked or is_token) and not compile_regex(r"[a-z_]+=\w").match(word[1]):
            user_name = compile_regex(r"[a-z]{2,30}[/:](?!/)").match(word[1]) if takes_user_name else None
            yield word.start(1) + (user_name.end() if user_name else 0), word.end(1)
        text = "is" if index == 0 and rest.startswith("'s ") else word[1].lower()
        stem = text.strip("():;,*")
        is_clause_word = stem in _CLAUSE_WORDS or stem.endswith(("ed", "ly"))
        if index == 0 and stem.isalpha() and text[0] != "(" and not is_clause_word:
            is_modifier = not takes_user_name  # As in `password reset`
        if stem in REFERENCE_WORDS or compile_regex(r"[={]|\w[(\[]").search(text.strip("=>")):
            return
        if compile_regex(r"[^.]\.$").search(text):
            break
        is_linked = (
            text in LINKING_WORDS
            or (text.endswith((":", "...")) and stem not in PREPOSITIONS)
            or (is_linked and index > 0 and stem.endswith(("ly", "still", "just")))
            or (takes_user_name and index == 0 and not is_clause_word)
        )
    ending = rest.rstrip(" *\r")[-1:]
    is_commit_id = ending != ":" and compile_regex(r"[\da-f]{7,12}$|[\da-f]{40}$").match(match["line"] or "")
    if match["line"] and (ending in ":?.!)" or rest.endswith("ed")) and not is_commit_id:
        yield match.span("line")


PATTERNS = (
    _SentencePattern(
        "secret",
        [
            UNUSUAL_VALUE_KEYWORD,
            "assword for ",
            "de passe ",
            "assword is ",
            "assword to ",
            "assword, wh",
            "assphrase for ",
            "pw is ",
            "pass is ",
            "see it again",
            "shown again",
            "only once",
            "be displayed",
        ],
        rf"{WORD_START}(?P<noun>{_NOUN})(?=[ \t:;?*\r\n]|, (?:wh|it)|'s |\\+[nrt])"
        rf"(?={REST_OF_LINE}(?:{_VALUE_LINE})?)",
        lookbehind=200,
    ),
    SecretPattern(  # The value comes first.
        "secret",
        [
            f"{verb} {article} {noun}"
            for verb, article in (
                ("(?i) as", "the"),
                ("(?i) for", "the"),
                ("(?i) as", "your"),
                ("(?i) is", "my"),
                ("(?i) is", "the"),
            )
            for noun in ("passw", "api", "token")
        ],
        rf"(?<![^\s\"'`])({_VALUE_CHARACTER}{{8,200}}+){_OPENING} (?:as|is|for) (?:the|my|your) "
        r"(?i:password|api[ _](?:key|token)|token|secret)(?![\w-]| (?!for|to|and|in|when|on|if)\w)",
        lambda value: is_secret_value(value, Confidence.HIGH),
        lookbehind=230,
    ),
)
