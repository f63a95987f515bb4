"""Hyperscan expressions that several secret patterns share."""

UNUSUAL_WORD = r"[\w+/.~!@#$%^&*-]*(?-i:[a-z][A-Z][A-Z]|\d[a-zA-Z!]|[a-zA-Z!_]\d\d)"
"""The start of a word with an inner digit or unusual capitalization."""
_NON_WORD = r"(?:\W|\\[nrt])+"
UNUSUAL_VALUE_KEYWORD = (
    r"(?i)(?:(?:passw|passph|[_-]pass|secret|cred|salt|pepper|psk|bearer|hmac|[?&;]sig|signature|sessid)[\w.-]*"
    r"|(?:token|key|auth)(?:s|[_-][\w-]*|(?-i:[A-Z\d])\w*)?"
    r"|_pat|log ?in|sign in|pass phrase|access code|unseal|kennwort|contrase\W*a|senha"
    r"|wachtwoord|clave|[ -]basic|[ -]pw| pass|requirepass|encrypt)"
    rf"(?:[ ;'`(,.][a-z ;'`(,.@=?\x80-\xff-]*)?{_NON_WORD}(?:\w+{_NON_WORD})?{UNUSUAL_WORD}"
)
"""A secret's name, the rest of its clause, and an unusual word."""
QUOTED_NAME_KEYWORD = r'(?i)(?:password|passwd|_pass|secret|token|_key|apikey)\\*"(?:[,}]| \{|\n|\\+n)'
UPPERCASE_NAME_KEYWORDS = [
    name + end for name in ("PASSWORD", "SECRET", "TOKEN", "_KEY") for end in ("\n", r"\\n", r"\\\\n")
]
