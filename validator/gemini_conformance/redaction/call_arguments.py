"""Secrets that are positional arguments of a function that authenticates, signs or encrypts."""

from collections.abc import Iterator

from gemini_conformance.redaction.keywords import UNUSUAL_WORD
from gemini_conformance.redaction.names import METADATA_WORDS, Confidence, make_word_set, split_words
from gemini_conformance.redaction.patterns import Match, SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.syntax import QUOTE, WHITESPACE
from gemini_conformance.redaction.values import is_secret_value, is_strong_password

_TAKES_PASSWORD = (
    "log_?[io]n|sign_?in|auth|cred|passw|pw|connect|database|bind|wifi|(?:create|add|super)_?user|keystore|cookie|smtp|ftp|imap"
    "|unlock|private_?key|hmac|[bsn]crypt|decrypt|cipher|fernet"
)
_TAKES_KEY = "client|api|key|token|secret|sdk|bot|serializer|signer|github|search|\\.init"
_LOOKUP_WORDS = (METADATA_WORDS - {"user", "username"}) | make_word_set(
    "delete describe fetch find get has load read remove"
)
_ARGUMENTS = r"(?:[^()]|\([^()]{0,100}+\)){1,600}+"
_STRING_ARGUMENT = rf"(?:(?<=\()|,){WHITESPACE}*+b?{QUOTE}([^\s\"'`\\]++){QUOTE}(?={WHITESPACE}*+[,)]|\.\w+\()"


class _CallPattern(SecretPattern):
    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        text, start = match.string, match.start("arguments")
        callee = compile_regex(r"[^\w.]").split(text[max(start - 60, 0) : start - 1])[-1]
        words = split_words(callee.rpartition(".")[2]) or [""]
        is_password_call = compile_regex(f"(?i){_TAKES_PASSWORD}").search(callee)
        is_password_first = compile_regex("(?i)passw|[bs]crypt|hmac|unlock").search(callee)
        if not is_password_first and words[-1] not in ("connection", "file") and {words[0], words[-1]} & _LOOKUP_WORDS:
            return
        is_constructor = (
            compile_regex(r"(?:^|\.)[A-Z]\w*(?:\.(?:create|new|of|from\w*))?$").search(callee)
            or words[-1].endswith("search")
            or words[-1] in ("client", "init", "key", "token", "parser", "run")
        )
        for argument in compile_regex(_STRING_ARGUMENT).finditer(text, start, match.end("arguments") + 1):
            # The first argument is usually a user name or a host, and the next-to-last one a user name.
            is_only_argument = argument.span() == match.span("arguments") and words[-1] in ("auth", "authenticate")
            is_first = argument.start() == start and not is_password_first and not is_only_argument
            is_user_name = compile_regex(_STRING_ARGUMENT).match(text, argument.end()) and len(argument[1]) < 12
            if is_first and not (is_constructor or "auth" in words or "login" in words):
                continue
            follows_string = text.endswith(("'", '"'), 0, argument.start())
            is_password_position = not is_first and not is_user_name and (follows_string or is_password_first)
            if is_password_call and (is_password_position or (not is_first and is_strong_password(argument[1]))):
                confidence = Confidence.HIGH
            else:
                confidence = Confidence.MEDIUM if is_constructor or is_password_call else Confidence.NONE
            if is_secret_value(argument[1], confidence) and not compile_regex(r"\w{8}(?:-\w{4}){3}-").match(
                argument[1]
            ):
                yield *argument.span(1), self.kind


PATTERNS = (
    _CallPattern(
        "secret",
        [rf"(?i)(?:{_TAKES_PASSWORD}|{_TAKES_KEY})[\w.]*\([^()]*[\"']{UNUSUAL_WORD}"],
        rf"(?i:{_TAKES_PASSWORD}|{_TAKES_KEY})[\w.]{{0,40}}+\((?=(?P<arguments>{_ARGUMENTS})\))",
        lookbehind=200,
    ),
)
