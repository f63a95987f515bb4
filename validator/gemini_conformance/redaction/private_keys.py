"""Private keys: complete, or the beginning or end that `head`, `tail` and truncated output leave."""

from collections.abc import Iterator

from gemini_conformance.redaction.patterns import SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.values import is_random

_KIND = "private-key"
_MAX_KEY_LENGTH = 16384
_LINE = r"(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)"
_BREAK = r"(?:\s|\\[nr])++[-+]?"  # Keys also occur inside JSON strings and diffs.
_NON_ARMOR = r"(?:(?!-----)[\s\S])"
# A full line is recognizable even after a line number, a file name or quotes. The capital letter excludes a hash.
_FULL_LINE = rf"{_NON_ARMOR}{{0,160}}?(?=[a-z0-9+/]{{0,59}}+[A-Z])[A-Za-z0-9+/]{{60}}[A-Za-z0-9+/=]*"
_BODY = rf"(?:{_BREAK}{_LINE}|{_FULL_LINE})"
_END = rf"(?:{_NON_ARMOR}{{0,400}}+-?-----END [A-Z ]*-----)?"
_FOOTER = r"-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----"
# These are matched against reversed text. Up to two short lines end a key: its last bytes, and PGP's checksum.
_FULL_LINE_ABOVE = r"[^\n]{0,160}?(?:\n[^\n]{0,16}?)?(?=[a-z0-9+/=]{0,59}+[A-Z])[A-Za-z0-9+/=]{60,}"
_LINES_BACKWARDS = (
    rf"(?:[^\n]{{0,220}}\n){{0,2}}?(?:{_FULL_LINE_ABOVE})++"
    r"(?:[\s\\]{1,4}[A-Za-z0-9+/]{16,}+(?![^\s\\.\]\"']))?"
    r"|(?:\s|[nr]\\+){1,16}+(?=[a-z0-9+/=]*+[A-Z])[A-Za-z0-9+/=]{16,}"
)


class _KeyTailPattern(SecretPattern):
    """Matches a key's footer, and extends the match backwards over the key's lines."""

    def find_spans(self, text: str, keyword_ends: list[int]) -> Iterator[SecretSpan]:
        previous_end = 0
        for start, end, kind in super().find_spans(text, keyword_ends):
            before = text[max(previous_end, start - _MAX_KEY_LENGTH) : start].removesuffix("-")
            if lines := compile_regex(_LINES_BACKWARDS).match(before.rpartition("-----")[2][::-1]):
                key_start = start - text.endswith("-", 0, start) - lines.end()
                yield key_start + text.startswith("\\n", key_start - 1), end, kind
            previous_end = end


PATTERNS = (
    SecretPattern(
        _KIND, ["PRIVATE KEY"], rf"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----{_BODY}++{_END})", lookbehind=48
    ),
    _KeyTailPattern(_KIND, ["PRIVATE KEY"], f"({_FOOTER})", lookbehind=48),
    # Without PEM armor: the first bytes of OpenSSH's format, PKCS #1 and PKCS #8.
    SecretPattern(
        _KIND,
        ["b3BlbnNzaC1rZXktdjE", "IBAAKC", "IBADANBgkqhkiG9w0BAQEFAASC"],
        rf"((?:b3BlbnNzaC1rZXktdjE|MII[\w+/]{{3}}IBA(?:AKC|DANBgkqhkiG9w0BAQEFAASC))[\w+/=]{{24,}}+"
        rf"(?:{_BREAK}{_LINE})*+{_END})",
        lookbehind=40,
    ),
    # A base64-encoded PEM file, as Kubernetes stores it.
    SecretPattern(
        _KIND,
        ["LS0tLS1CRUdJTi"],
        r"(LS0tLS1CRUdJTi[\w+/]{0,16}?(?:UklWQVRFIEtF|SSVZBVEUgS0|BSSVZBVEUg|UFJJVkFURSBL|QUklWQVRF)[\w+/]{16,}+=*)",
    ),
    SecretPattern(_KIND, ["Private-Lines: "], rf"Private-Lines: \d+{_BREAK}({_LINE}(?:{_BREAK}{_LINE})*+)"),
    SecretPattern(  # The private numbers of a JSON Web Key
        _KIND,
        [f'"{name}{escape}":' for name in ("d", "p", "q", "dp", "dq", "qi") for escape in ("", r"\\", r"\\\\\\")],
        r'"(?:[dpq]|d[pq]|qi)\\?": ?\\?"([\w-]{43,}+)(?=\\?")',
        lambda value: is_random(value) and not value.islower(),
    ),
    SecretPattern(
        _KIND, ["Static key V1-", "<tls-auth>"], rf"(?:key V1-----|<tls-auth>){_BREAK}({_LINE}(?:{_BREAK}{_LINE})*+)"
    ),
    SecretPattern(  # A wallet's recovery phrase
        _KIND,
        ["MNEMONIC", "nemonic", "SEED_PHRASE", "seedPhrase", "seed_phrase"],
        r"(?i:mnemonic|seed_?phrase)[\\\"']* ?[:=] ?[\\\"']*((?:[a-z]{3,8} ){11,23}[a-z]{3,8})(?![\w .,])",
    ),
    SecretPattern(_KIND, ["AGE-SECRET-KEY-1"], r"(AGE-SECRET-KEY-1[A-Z\d]{50,})"),
)
