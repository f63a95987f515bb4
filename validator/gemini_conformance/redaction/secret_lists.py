"""Secrets that share one name: the items of a list or a map."""

from collections.abc import Iterator

from gemini_conformance.redaction.names import Confidence
from gemini_conformance.redaction.patterns import Match, SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.syntax import NEXT_LINE, QUOTE, SPACE
from gemini_conformance.redaction.values import is_secret_value

_PLURALS = ("secrets", "passwords", "credentials", "api_keys", "apikeys", "tokens", "-oauth")
_LIST_KEYWORDS = (
    *("ecrets", "ECRETS", "asswords", "ASSWORDS", *("redentials" + end for end in (":", '"', r"\\", " ="))),
    *("pi_keys", "piKeys", "API_KEYS", "TOKENS=", " tokens:", "-oauth"),
)
_REST_OF_LINE = r"[^\n\\]{0,4096}+"
_INDENTED = rf"(?:{NEXT_LINE}{SPACE}*?(?:  |- ){_REST_OF_LINE}){{1,100}}+"
_ITEM = (
    rf"(?:(?P<name>[\w.-]++)(?:{QUOTE})?(?::(?!//) ?| = )|(?<![^\s\[,=]))(?:{QUOTE})?"
    r"(?P<item>[\w+/.~!@#$%^&*-]{6,}+=*+)(?=[\\\"']*+(?:[\n\r,\]}]| [\]}]|$)|\\+[nr])"
)


class _ListPattern(SecretPattern):
    """Lists of secret names are common too, so an item must be random, except under `passwords`."""

    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        confidence = Confidence.CERTAIN if match["plural"].lower() == "passwords" else Confidence.MEDIUM
        for item in compile_regex(_ITEM).finditer(match.string, *match.span("items")):
            is_metadata = compile_regex(r"(?i)(?:id|name|sha\d*|hash|version|\.crt)$").search(item["name"] or "")
            if not is_metadata and is_secret_value(item["item"], confidence):
                yield *item.span("item"), self.kind


PATTERNS = (
    _ListPattern(
        "secret",
        _LIST_KEYWORDS,
        rf"(?i:(?P<plural>{'|'.join(_PLURALS)}))(?:{QUOTE})?"
        rf"(?P<items>(?::| ?=) ?[\[{{][^\[\]{{}}();]{{1,4096}}+[\]}}]|:{_INDENTED}|=[^\s,]{{16,200}}+,[^\s\\]++)",
    ),
    _ListPattern(  # Kubernetes
        "secret",
        ["kind: Secret"],
        rf"kind: (?P<plural>Secret)(?:{NEXT_LINE}(?!---){_REST_OF_LINE}){{0,20}}?{NEXT_LINE}{SPACE}?(?:data|stringData)"
        rf"(?P<items>:{_INDENTED})",
    ),
)
