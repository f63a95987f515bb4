"""Literals under a secret's name: in `.env`, JSON, YAML, XML, source code, options and query strings.

The higher the name's confidence, the more ordinary the value may look. Any word under `DB_PASSWORD` is a secret.
Under `token`, which parsers use too, only a random one is.
"""

from collections.abc import Iterator

from gemini_conformance.redaction.keywords import QUOTED_NAME_KEYWORD, UNUSUAL_VALUE_KEYWORD, UPPERCASE_NAME_KEYWORDS
from gemini_conformance.redaction.names import (
    PASSWORD_WORDS,
    Confidence,
    get_name_confidence,
    split_words,
)
from gemini_conformance.redaction.patterns import Match, SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.syntax import LINE_BREAK, LINE_PREFIX, LITERAL, NEXT_LINE, QUOTE, SPACE
from gemini_conformance.redaction.values import (
    has_trailing_number,
    is_descriptive,
    is_generated_password,
    is_label,
    is_literal,
    is_random,
    is_secret_value,
    is_word_like,
)
from gemini_conformance.redaction.vocabulary import STOP_WORDS, TECHNICAL_WORDS

_DECLARATIONS = ("const ", "let ", "var ", "val ", "self.", "this.")
_USER_FIELD = r"(?i)(?:user(?:name)?|uid|login)[\\\"']* ?[:=][^:=]*$"
_KIND_NAMES = (("aws-secret-key", "(?i)secret_?access_?key"), ("password", "(?i)pass|pw"))

_SECRET_WORD = (
    "(?=[pPsStTkKaAcCbBhH_.-])"  # Most positions fail this at once.
    "(?i:pass|pw|psk|secret|token|key|auth|cred|salt|seed|pepper|signature|sig(?==)|[_.-]pat|cookie|sessi|bearer|hmac)"
)
_TYPE = (
    r"(?:: ?&?(?:'static )?[A-Za-z\[*](?:[\w.\[\]<>?]| \| |(?<=const) ){0,30}?| string| \{ get; (?:set; )?\}|\[\d*\])"
)
_FALLBACK = r"(?:[\w.$]{1,60}(?:[\[(][^\n\])]{1,60}[\])])? (?:\|\||\?\?|or) (?=[\\\"']))"
_GAP = rf"(?:{SPACE}|{NEXT_LINE}){{0,60}}+"
_WRAPPER = rf"(?:\[|(?:(?:new )?(?:Secret\w*|String(?:::from)?|Buffer\.from|bytes))?\({_GAP})(?=[\\\"'])"
_ANCHOR = r"(?<=: )(?:&\w{1,30}|!!str|!!binary|!unsafe) "
# Formatters move a long literal to a line of its own.
_WRAPPED = rf"{NEXT_LINE}{SPACE}{{1,60}}+(?={QUOTE}[^\s\"'\\]{{1,2000}}+{QUOTE}(?:[;,]|{LINE_BREAK}|$))"
_FORM_INPUT = r"(?:\.(?:fill|type|send_?[kK]eys|setValue)\(|, )"
_SIBLING_FIELD = (
    rf"(?:{QUOTE})?(?i:type|description|sensitive|secure|enabled|scope|permissions)(?:{QUOTE})? {{0,20}}[:=] ?"
    rf"(?:{QUOTE}[^\n\"\\]{{0,200}}+{QUOTE}|\w{{1,20}}+),?"
)
_SEPARATORS = {
    # The name and the value are fields of their own, as in <add key="ApiKey" value="…">.
    "pair": rf"(?:{QUOTE})?(?:,| \{{)?{_GAP}(?:{_SIBLING_FIELD}{_GAP}){{0,3}}+(?:{QUOTE})?"
    rf"(?:(?:android:)?value|[A-Za-z]{{0,20}}Value|default|content(?==))(?:{QUOTE})? {{0,9}}[:=] ?"
    rf"|</key>{_GAP}<string>|(?:{QUOTE})?(?: --[a-z-]{{1,20}}(?: \w{{1,20}})?){{0,2}}?"
    r" (?:--body|--value|--secret-string|-b(?= [\\\"']))[ =]",
    "block": rf": [|>]-?{NEXT_LINE}{SPACE}{{1,60}}+",
    "assigned": rf"(?:{QUOTE}|\*\*| \d)?\]?(?:{_TYPE}(?= ?= ?[\\\"']))?{SPACE}{{0,60}}+"
    rf"(?:=>|%3D|:=|\?=|\|\|=|<- |=(?![=~])|:(?:-|\*\*)?(?!:)){SPACE}{{0,60}}+"
    rf"(?:{_FALLBACK}|{_WRAPPER}|{_ANCHOR}|{_WRAPPED})?",
    "element": rf"(?:{QUOTE}| [^<>\n]{{1,60}})?>(?:<!\[CDATA\[)?(?=[^\s<]{{1,2000}}</)",
    "argument": rf"(?:{QUOTE}, ?|\(|(?:{QUOTE})?[\])]? (?:\|\||\?\?|or|[=!]==?) |[\\\"'\]]{{1,9}}\){_FORM_INPUT})"
    r"(?=b?[\\\"'])",
    "spaced": rf"(?:{QUOTE}(?= {QUOTE})|(?: [a-z]{{1,12}}){{0,2}} for (?:user )?[^\s\\]{{1,80}}(?::| is:?)| is:?| \|"
    rf"| \\{{1,4}}?{NEXT_LINE})?{SPACE}{{1,60}}+",
}
_PATTERN = (
    rf"{_SECRET_WORD}[\w-]{{0,40}}+(?:\.\w{{1,20}}+)?(?P<name_end>)"
    rf"(?:{'|'.join(f'(?P<{name}>{separator})' for name, separator in _SEPARATORS.items())}){LITERAL}"
)

# Any value after a certain name is a keyword. The other names are common in code, so their value must have an
# inner digit or unusual capitalization. Hyperscan is slow to compile anything more exact.
_KEYWORDS = (
    r"""(?i)(?:passw|passph|passcode|secret|pwd|_pw|_pass|api_?key)[\w.-]*[\\"'\]* \t]*"""
    r"""(?:[:=>|{] *[^ \\"')]|[:=>(, ] *\\*["'][^"'\\])""",
    UNUSUAL_VALUE_KEYWORD,
    *(
        "-password ",
        "-passphrase ",
        "-secret ",
        "-pass ",
        "storepass ",
        "PASSWORD ",
        "PASS ",
        "bindpw",
        "rootpw",
        "sessionid",
        "-setcookie ",
        "SecureString",
        "secret set ",
    ),
    *(
        "pass=",
        "pass: ",
        "Pass = ",
        "Pass: ",
        "pass = ",
        '"pass"',
        r'"pass\\',
        "'pass'",
        r"Key \{ get;",
        r"Token \{ get;",
    ),
    *("_AUTH=", "KEY=", "TOKEN=", "PASS=", "COOKIE=", "SALT=", "SEED=", "assword '", "psk="),
    *(r'"permissions\\*": \\*"F', "assword for ", "generated for "),
    # The value is on the next line, possibly after a file name.
    r"(?i)(?:password|secret|token|[_i]key)(?:&quot;| ?[:=](?:\n|\\+n))",
    QUOTED_NAME_KEYWORD,
    *(f"{name}: {style}" for name in ("oken", "key", "Key") for style in (">", r"\|")),
    *UPPERCASE_NAME_KEYWORDS,
)


def contains_secret_keyword(name: str) -> bool:
    return bool(compile_regex(_SECRET_WORD).search(name))


class _Assignment:
    """A matched name, separator and value, with the text before and after them."""

    def __init__(self, match: Match) -> None:
        text, match_start = match.string, match.start("found")
        before = text[max(match_start - 80, 0) : match_start]
        name_prefix = compile_regex(r"[\w-]*?(?=(?:[nrt]|[\da-f]{4}u)\\|[^\w-]|$)").findall(before[::-1])[0][::-1]
        self.name: str = name_prefix + text[match_start : match.start("name_end")]
        self.before = before.removesuffix(name_prefix)
        self.syntax = next(syntax for syntax in _SEPARATORS if match[syntax] is not None)
        self.separator = match[self.syntax]
        self.in_query = self.before.endswith(("?", "&", "&amp;")) and self.separator == "="
        self.is_bare = match.lastgroup == "bare"
        self.start, self.end = match.span(match.lastgroup or 0)
        if self.is_bare:
            self.end = self.start + len(self._trim_bare_value(match["bare"]))
        self.value, self.after = text[self.start : self.end], text[self.end : self.end + 40]
        is_assigned = self.separator in ("=", ":-") and not self.after.startswith((",", ")"))
        self.is_env_variable = self.name.isupper() and is_assigned

    def _trim_bare_value(self, word: str) -> str:
        """Remove trailing punctuation and subsequent settings from the unquoted `word`."""
        if self.separator == "%3D":
            return word.partition("%26")[0].partition("&")[0]
        stop = r"[&#<>)\]]" if self.in_query else r"</|\]\]>|[;&,](?=[A-Za-z_](?:[\w.-]{2,}(?::|$)|[\w.-]+=))"
        return compile_regex(stop).split(word, maxsplit=1)[0].rstrip(",;.)]}")

    def get_confidence(self) -> Confidence:
        """Return the name's confidence, lowered where the syntax suggests that the value is unrelated to it."""
        confidence = get_name_confidence(self.name)
        if self.name.lower() in ("pass", "pwd", "pw") and compile_regex(_USER_FIELD).search(self.before):
            confidence = Confidence.CERTAIN
        if confidence is Confidence.LOW and compile_regex(r"(?:[\da-f]{8}){4,}$").match(self.value):
            # Under `key` alone, a hexadecimal value is more often a hash, unless it belongs to an account.
            is_account_key = compile_regex(rf"{_USER_FIELD}|log_?in\($").search(self.before)
            confidence = Confidence.MEDIUM if is_account_key or len(split_words(self.name)) > 1 else confidence
        is_public_key = self.name.lower() == "key" and self.before.lower().endswith(("public ", "cache "))
        is_base64 = self.syntax == "spaced" and self.name.isalnum() and is_random(self.name, 20)
        is_path_column = self.syntax == "spaced" and self.before.endswith("/")
        is_grep_file_name = self.separator == ":" and self.is_bare and compile_regex(r"\.[a-z]{1,4}$").search(self.name)
        is_arn_field = "arn:" in self.before[-70:] and self.before.endswith(":")
        is_signed_request = self.in_query or self.name + self.separator == "Signature="
        is_public_signature = "signature" in self.name.lower() and not is_signed_request
        if is_base64 or is_path_column or is_grep_file_name or is_arn_field or is_public_signature or is_public_key:
            return Confidence.NONE
        if self.in_query:
            return confidence and max(confidence, Confidence.MEDIUM)
        confidence = min(confidence, self._cap_by_separator(confidence))
        return min(confidence, self._cap_for_bare_value()) if self.is_bare else confidence

    def _cap_by_separator(self, confidence: Confidence) -> Confidence:
        if self.syntax == "spaced" and not self.name.startswith("-"):
            if (self.name.isupper() and not self.is_bare) or self.before.endswith(("ENV ", " with ")):
                return confidence
            return Confidence.HIGH if confidence is Confidence.CERTAIN else Confidence.MEDIUM
        if self.syntax == "argument" and not self.name.startswith("-"):
            is_setter = self.separator == "(" and compile_regex(r"(?i)set|with|password$").match(self.name)
            is_lookup = self.separator != "(" and compile_regex(rf"(?:(?:[(\[]|, ){QUOTE}#?|\.)$").search(self.before)
            if not (is_setter or is_lookup or "==" in self.separator or ")" in self.separator):
                return Confidence.MEDIUM
            return confidence if self.name.isupper() or is_setter else Confidence.HIGH
        return confidence

    def _cap_for_bare_value(self) -> Confidence:
        """Return the maximum confidence for an unquoted value, which may be a variable."""
        if compile_regex(r"[A-Z]*_[A-Z_]*$|\$|--?[a-z]|\w+\(\)").match(self.value):
            return Confidence.MEDIUM if self.value[0] == "-" else Confidence.HIGH
        if self.value.isalpha() and self.syntax == "spaced" and compile_regex(" [a-z]|[.]").match(self.after):
            return Confidence.MEDIUM  # The value is a word in a sentence.
        if (
            self.is_env_variable
            or self.before.endswith("ENV ")
            or self.name.startswith("-")
            or self.syntax in ("element", "block", "pair")
        ):
            return Confidence.CERTAIN
        is_statement = self.separator == " = " and (self.after.startswith(";") or self.before.endswith(_DECLARATIONS))
        if is_statement or (self.separator == " := " and not self.name.isupper()):
            return Confidence.NONE
        is_code = _is_code(self.value)
        is_indented_assignment = self.separator == " = " and self.before.endswith((" ", "\t", "."))
        may_be_literal = compile_regex(r"[A-Za-z]+(?:_[A-Za-z]+)*$").match(self.value) and not is_indented_assignment
        if is_code and (not may_be_literal or self.before.endswith(_DECLARATIONS)):
            return Confidence.NONE
        is_field = self.before.endswith((", ", "{ ")) or compile_regex(_USER_FIELD).search(self.before)
        if self.name.lower() == "pass" and self.separator.startswith(":") and not is_field:
            return Confidence.MEDIUM  # Test runner output.
        ends_line = compile_regex(rf"{SPACE}*(?:{LINE_BREAK}|$)| +#").match(self.after)
        starts_line = compile_regex(rf"(?:^|{LINE_BREAK}|: ?\"){LINE_PREFIX}?[\w.-]*$").search(self.before)
        is_whole_string = self.before.endswith('"') and self.after.startswith('"')
        in_yaml = (ends_line or is_whole_string) and self.separator.startswith(":")
        in_ini = ends_line and starts_line and self.separator.strip() == "=" and "self." not in self.before[-5:]
        in_connection_string = self.separator == "=" and self.before.endswith(";")
        is_keyword_argument = self.after.startswith((",", ")"))
        in_command = self.separator == "=" and not is_keyword_argument
        if in_yaml or in_ini or in_connection_string or in_command:
            return Confidence.CERTAIN
        return Confidence.NONE if is_code else Confidence.HIGH


class _NamedValuePattern(SecretPattern):
    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        assignment = _Assignment(match)
        if len(assignment.value) >= 4 and _is_secret(assignment):
            kind = next((kind for kind, name in _KIND_NAMES if compile_regex(name).search(assignment.name)), self.kind)
            yield assignment.start, assignment.end, kind


def _is_code(value: str) -> bool:
    """Return whether `value` looks like the first word of an expression."""
    if compile_regex(r"[\w+/.~-]+=*$").match(value) and is_random(value, 14):
        return bool(compile_regex(r"(?:this|self)\.|\w\w?\.(?![A-Za-z\d]{24})|[a-z_]+(?:\.[a-z_]+)+$").match(value))
    if not (head := compile_regex(r"[!&*(\[{<+-]*[A-Za-z_$@][\w$]*+(?:[(\[<{.,;)=?:]|->|\|\||&&|$)").match(value)):
        return value.startswith(("(", "[", "{", "/", "!", "-", "+", "=", "<", ">", "|", "0x"))
    if head.end() == len(value) and value[-1].isalnum():
        is_identifier = compile_regex(r"[_$@]|^[a-z]+[A-Z][a-z]|^[A-Z][A-Za-z]+$|^\W").search(value)
        return bool(is_identifier) and not compile_regex(r"\d.*\d|\d[A-Za-z]|.@").search(value)
    name = head[0] if "(" in value else value
    return is_word_like(head[0]) or not compile_regex(r"\d[A-Za-z].*\d|^\w+=+$").search(name)


def _is_secret(assignment: _Assignment) -> bool:
    """Return whether the value is unusual enough for the confidence of its name."""
    value, confidence = assignment.value, assignment.get_confidence()
    if confidence >= Confidence.MEDIUM and not assignment.is_bare and is_generated_password(value):
        return True
    words = split_words(value)
    if confidence is Confidence.NONE or words == split_words(assignment.name) or not is_literal(value):
        return False
    if is_secret_value(value, confidence) and not (value.isalpha() and "Password" in value):
        is_identifier = assignment.is_bare and value.isidentifier() and value[-1].isalpha() and is_word_like(value)
        return confidence is Confidence.CERTAIN or assignment.is_env_variable or not is_identifier
    if confidence < Confidence.HIGH or _repeats_name(words, assignment.name):
        return False
    if assignment.is_env_variable:
        if confidence is Confidence.HIGH:
            return len(value) >= 12 and " " not in value and not is_descriptive(value)
        if compile_regex(r"[a-z-]+:(?:\d|latest)$").match(value):  # A version of a managed secret
            return False
        return " " not in value or (len(words) <= 20 and not is_label(value))
    # Under `secret`, but not under `password`, a value such as `shop-tls-2024` is the name of a resource.
    is_numbered_password = "secret" not in assignment.name.lower() and has_trailing_number(value)
    # `secret` alone is also an ordinary word, whose value is often a label or a short name.
    is_variable = assignment.name == "secret" and "=" in assignment.separator
    is_lowercase_phrase = compile_regex(r"[a-z ]+$|[a-z]+(?:[-_][a-z]+){2,}$").match(value)
    is_name = assignment.name.lower() == "secret" and not (is_variable or is_lowercase_phrase)
    return confidence is Confidence.CERTAIN and (is_numbered_password or not (is_name or is_label(value)))


def _repeats_name(words: list[str], name: str) -> bool:
    """Return whether `words`, a value under `name`, are a label, type or field name: `PASSWORD = "db_password"`."""
    if len(words) == 1:
        return words[0] in TECHNICAL_WORDS or words[0] in (*PASSWORD_WORDS, *split_words(name))
    value_words, name_words = set(words), set(split_words(name))
    return not words or (not words[-1].isdigit() and (value_words <= name_words or name_words <= value_words))


PATTERNS = (
    _NamedValuePattern("secret", _KEYWORDS, _PATTERN, lookbehind=100),
    SecretPattern(  # An unquoted passphrase
        "password",
        _KEYWORDS[:1],
        rf"(?i:password|passphrase)(?:: | ?= ?)([a-z]{{4,12}}(?: [a-z]{{3,12}}){{3,11}})(?={LINE_BREAK}|$)",
        lambda value: STOP_WORDS.isdisjoint(value.split()) and not is_label(value),
    ),
    SecretPattern(  # The value comes before its name.
        "secret",
        [QUOTED_NAME_KEYWORD],
        rf"[Vv]alue{QUOTE}: ?{QUOTE}([^\s\"\\]{{12,200}}+){QUOTE},{_GAP}{QUOTE}(?i:name|key){QUOTE}: ?{QUOTE}"
        rf"[\w-]{{0,60}}(?i:password|secret|(?<!page)token|api_?key){QUOTE}",
        lambda value: is_literal(value) and is_random(value, 12),
        lookbehind=350,
    ),
)
