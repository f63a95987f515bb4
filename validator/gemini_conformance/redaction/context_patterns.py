"""Secrets that are identified by their context: a URL, a header, a command line or a credentials file."""

from collections.abc import Iterator
from functools import partial

from gemini_conformance.redaction.keywords import UNUSUAL_WORD
from gemini_conformance.redaction.names import Confidence
from gemini_conformance.redaction.patterns import Match, SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.syntax import LITERAL, NEXT_LINE, QUOTE, SPACE, WORD_START
from gemini_conformance.redaction.values import (
    is_literal,
    is_placeholder,
    is_random,
    is_secret_value,
    is_strong_password,
    is_token,
    is_word_like,
)

_IN_URL = r"[^\s/@\"'\\]"
_USER_IN_URL = r"://[^\s/]*(?:@|:[^\s\"]*@)"
_GAP = rf"(?:{SPACE}|{NEXT_LINE}){{1,40}}+"
_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?"
_HEADER = rf"(?:{QUOTE})?\]?{SPACE}{{0,40}}(?:=>|[=:,]){SPACE}{{0,40}}\[?(?:{QUOTE})?"
_AUTH_COOKIE_NAME = r"(?i)sess|sid|auth|token|jwt|login|remember|secret|csrf|xsrf|key|identity"


def _is_password(value: str) -> bool:
    """Accept any `value` in a password's position, except a placeholder or a word such as `password`."""
    is_name = compile_regex(r"(?:[A-Z]+_)*(?i:pass(?:w(?:or)?d)?|pwd?|token|key)$|-").match(value)
    return len(value) > (3 if value.isalpha() else 2) and not is_name and not is_placeholder(value)


def _is_credential(value: str) -> bool:
    has_mixed_characters = compile_regex(r"\d|=$|[a-z][A-Z].*[a-z][A-Z]").search(value)
    is_path = compile_regex(r"[\w.-]+/[\w./-]+$").match(value) and is_word_like(value)
    is_name = compile_regex(r"[A-Za-z_.]+[\d=]?$").match(value) and is_word_like(value)
    return bool(has_mixed_characters) and not is_path and not is_name and is_token(value) and not is_placeholder(value)


class _CookiePattern(SecretPattern):
    """Matches authentication cookies and random values, but not preferences such as `theme=dark`."""

    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        pairs = compile_regex(r"(?<![^\s;'\":])([^\s=;'\"]++)=(?:\\*\")?([^\s;,'\"\\]++)")
        for pair in pairs.finditer(match.string, *match.span("cookies")):
            name, value = pair.groups()
            is_auth_cookie = len(value) >= 8 and compile_regex(_AUTH_COOKIE_NAME).search(name) and _is_credential(value)
            is_attribute = name.lower() in ("domain", "expires")
            if not is_attribute and is_literal(value) and (is_auth_cookie or is_random(value, 20)):
                yield *pair.span(2), self.kind


_make_password_pattern = partial(SecretPattern, "password", is_secret=_is_password)
_make_unusual_password_pattern = partial(
    SecretPattern, "password", is_secret=partial(is_secret_value, confidence=Confidence.CERTAIN)
)
_make_url_pattern = partial(SecretPattern, "url-password", is_secret=_is_password)


def _make_option_pattern(programs: str, option: str, keywords: list[str]) -> SecretPattern:
    """Match the value of a short `option` that takes a password only in the commands of `programs`."""
    return _make_password_pattern(keywords, rf"(?:{programs})\b{_ARGUMENTS} {option}{LITERAL}")


PATTERNS = (
    SecretPattern("azure-storage-key", ["AccountKey="], r"AccountKey=([A-Za-z0-9/+]{86}==)"),
    SecretPattern(
        "slack-webhook", [r"hooks\.slack"], r"hooks\.slack\.com/\w+/T\w+/(?:\w+/){1,2}([A-Za-z0-9]{24,})", is_token
    ),
    SecretPattern(
        "webhook",
        ["/api/webhooks/", "/IncomingWebhook/"],
        r"/(?:api/webhooks/\d+|IncomingWebhook)/([\w-]{32,})",
        is_token,
    ),
    SecretPattern(  # Services that take their key in the path
        "webhook",
        [r"infura\.io/", r"alchemy\.com/v", r"quiknode\.pro/", "/hooks/catch/"],
        r"(?:(?:infura\.io|alchemy\.com)/(?:ws/)?v\d|quiknode\.pro|/hooks/catch/\d+)/([\w-]{6,})",
        lambda value: is_random(value, 6) and not is_placeholder(value),
    ),
    SecretPattern(  # A link that authenticates its recipient
        "secret",
        ["-password/", "/reset/", "/magic-link/"],
        r"/(?:(?:re)?set-password|password/reset|magic-link)/([\w-]{20,}+)(?!\.\w)",
        is_random,
    ),
    SecretPattern(  # Beside its ID, as in the file that AWS's console saves
        "aws-secret-key",
        ["AKIA"],
        r"AKIA[A-Z\d]{16}(?:[ \t,:;|\"']|\\++t?){1,12}+([A-Za-z\d+/]{40})(?![\w+/=])",
        lambda value: is_random(value) and not value.islower(),
    ),
    _make_url_pattern(
        [_USER_IN_URL],
        r"://(?!git@)[^\s:/\"'\\\[?#]{0,256}+:"  # The user can be an email address.
        r"(?![\[<]|%(?![0-9A-F]{2})|\d+[?#,])"  # A placeholder or a port is not a secret.
        rf"({_IN_URL}{{1,256}}+(?:@(?:(?![?#,;:]){_IN_URL}){{1,64}}+){{0,3}})@(?!sha256:)(?=[\w\[/$%{{(])",
        lookbehind=600,
    ),
    _make_url_pattern(  # A slash that should have been escaped
        [_USER_IN_URL],
        r"://[\w.-]{0,60}:(?!\d+/)([\w+/=!*-]{12,256})@[\w.-]",
        is_secret=lambda value: is_random(value, 12),
        lookbehind=330,
    ),
    # A token as the user name
    _make_url_pattern([_USER_IN_URL], r"://([\w-]{20,256})@", is_secret=is_random, lookbehind=270),
    _make_url_pattern([r"@tcp\(", r"@unix\("], r"\w:([^\s:\"'`]{1,100}?)@(?:tcp|unix)\(", lookbehind=110),
    _make_url_pattern(["oracle:thin:", "sqlplus "], r"(?:oracle:thin:|sqlplus (?:-\w+ )?)\w{1,60}/([^\s@\"']{1,100})@"),
    SecretPattern(
        "bearer-token", ["(?i)bearer "], r"(?i:bearer) ((?=[\w.~+/|-]{0,200}\d)[\w.~+/|-]{20,}+=*)", _is_credential
    ),
    SecretPattern(
        "basic-credentials",
        ["(?i)authorization"],
        rf"(?i:authorization){_HEADER}(?i:basic) ((?=.[a-z]*+[A-Z0-9])[A-Za-z0-9+/]{{8,}}+=*)(?![\w-])",
        is_token,
    ),
    SecretPattern(
        "authorization",
        ["(?i)authorization"],
        rf"(?:(?<![a-z])a|A|(?<=\\[nt])a)(?i:uthorization)(?:{_HEADER}|{SPACE}{QUOTE})"
        r"(?:[A-Za-z][\w-]{1,20} (?:token=)?)?"
        r"([\w.~+/|:!*-]{8,}+=*+)(?![\w(\[]| \w+=)",
        _is_credential,
    ),
    _CookiePattern(
        "cookie",
        [*(f"(?i)cookie{end}" for end in (":", "=", " =", '"', "'", r"\\")), "-cookie ", " -b "],
        rf"(?:(?i:cookie)(?:{_HEADER}| (?:{QUOTE})?)| -b (?:{QUOTE})?)"
        r"(?P<cookies>[\w.-]{1,100}=(?:[^\n\"'\\]|(?<==)\\*\"[^\s\"]*\")*+)",
    ),
    SecretPattern(  # A cookie jar, as curl and wget write it
        "cookie",
        [flag + tab for flag in ("TRUE", "FALSE") for tab in ("\t", r"\\t", r"\\\\t")],
        rf"(?:TRUE|FALSE){SPACE}\d+{SPACE}[\w.-]{{1,100}}{SPACE}([^\s\\\"]{{12,}})",
        _is_credential,
    ),
    SecretPattern(  # As a browser exports them
        "cookie",
        ['"domain":', r'"domain\\":', r'"domain\\\\\\":'],
        rf"value{QUOTE}: ?{QUOTE}([^\s\"\\]{{20,2000}}+){QUOTE},(?:{_GAP})?{QUOTE}domain{QUOTE}",
        lambda value: is_literal(value) and is_random(value),
        lookbehind=2100,
    ),
    _make_password_pattern(  # .netrc
        ["machine ", "default login "],
        rf"(?:machine{_GAP}[\w.:-]{{1,100}}|default)(?:{_GAP}(?:login|account|port){_GAP}[^\s\\]{{1,100}})*+"
        rf"{_GAP}password{SPACE}+{LITERAL}",
    ),
    _make_password_pattern(  # .pgpass
        [":5432:", ":5433:", ":6432:", r":\*:"],
        r"[a-z\d*]:(?:543[23]|6432|\*):(?:[A-Za-z_][\w-]{0,63}|\*):[A-Za-z_][\w.@-]{0,63}:([^\s\"\\]{1,200}+)(?! )",
    ),
    _make_password_pattern(
        ["IDENTIFIED ", "identified by '", "requirepass ", "masterauth "],
        r"(?:(?:IDENTIFIED (?:WITH \w+ )?BY|['`] identified by) (?=[\\\"'])"
        rf"|{WORD_START}(?:requirepass|masterauth) (?![a-z]+ [a-z\[])){LITERAL}",
    ),
    _make_password_pattern(
        [" -u ", " -U ", "--user ", "--user=", "--proxy-user", "--auth "],
        r" (?:-[uU] ?|--(?:user|proxy-user|auth)[ =])[\\\"']*(?!\d+:|\$\{?UID)[\w.@$/-]{1,100}[:%]"
        r"(?!//|\d{1,5}\b|\w%)([^\s\"'\\]++)",
        is_secret=lambda value: _is_password(value) and (len(value) > 8 or not value.isalpha()),
    ),
    _make_password_pattern(
        [r"auth=\(", r"auth = \(", r"(?i)basicauth\(", r"Credential\(", r"\.login\('", r'\.login\("', r"\.login\(\\"],
        rf"(?:(?i:auth) ?=? ?|Credential|\.login)\({QUOTE}[^\s\"']{{1,100}}{QUOTE}, ?(?=[\\\"']){LITERAL}",
        is_secret=lambda value: _is_password(value) and len(value) >= 6,
    ),
    _make_option_pattern(
        "mysql(?:dump|admin)?|mariadb|7z", "-p(?![ -])", ["mysql ", "mysqldump ", "mysqladmin ", "mariadb ", "7z "]
    ),
    _make_option_pattern(
        "sshpass|mongo(?:sh|dump|restore)|(?:docker|podman|az|oc|cf|registry) login",
        "-p ?",
        ["sshpass ", "mongosh ", "mongodump ", "mongorestore "]
        + [f"{program} login" for program in ("docker", "podman", "registry", "az", "oc", "cf")],
    ),
    _make_password_pattern(  # After a user, `-p` is a password to any program, unless it is a port.
        [" -u ", " -U "],
        rf" -[uU] [\w.@-]{{1,60}} -[pP] (?![\d.:]+(?:[\s/]|$)){LITERAL}",
        is_secret=lambda value: _is_password(value) and not value.isalpha(),  # In `mysql -u me -p shop`, a database
    ),
    _make_password_pattern(
        ["htpasswd -"], rf"htpasswd -\w{{0,4}}b\w{{0,4}} (?:\S{{1,200}} )?[\w.@-]{{1,60}} {LITERAL}(?! \w)"
    ),
    _make_password_pattern(["chpasswd"], r"\w:([^\s\"'\\:]{1,100})[\\\"']* ?\| ?(?:sudo )?chpasswd", lookbehind=130),
    _make_password_pattern(["SecureString"], rf"SecureString{QUOTE},{_GAP}{QUOTE}Value{QUOTE}: ?{LITERAL}"),
    _make_password_pattern(
        [r"getConnection\(", r"mysqli_connect\(", r"new mysqli\(", r"new PDO\(", r"new Sequelize\("],
        rf"(?:getConnection|mysqli(?:_connect)?|PDO|Sequelize)\("
        rf"(?:[^\n,\\]|\\++\"){{1,200}}, ?[^\s,]{{1,60}}, ?(?=[\\\"']){LITERAL}",
    ),
    SecretPattern(  # The short forms of `--token` and `--key`, and a key as the user name
        "secret",
        [rf" -[tku] [\\\"']*{UNUSUAL_WORD}"],
        rf" -(?:[tk]|u(?= \S{{20,200}}:(?!\w))) (?:{QUOTE})?([\w+-]{{20,200}}+)(?![./@]|:\w)",
        partial(is_secret_value, confidence=Confidence.LOW),
        lookbehind=200,
    ),
    SecretPattern(  # `USER:PASSWORD@HOST` with no scheme, and `EMAIL:PASSWORD`
        "password",
        [r"\d\d!?@[a-z]", rf"@[a-z.-]+:{UNUSUAL_WORD}"],
        r"(?:@[a-z.-]{4,60}:|\w:(?=[^\s@]{10,64}+@[a-z]))([\w!#$%^&*-]{10,64}+)(?![./:])",
        is_strong_password,
        lookbehind=130,
    ),
    _make_password_pattern(["::add-mask::"], r"::add-mask::([^\s\"'\\]++)"),
    SecretPattern("secret", [r"sonar\.login="], r"sonar\.login=(\w++)", is_random),
    _make_password_pattern(
        ["vault login ", "rabbitmqctl ", " /user:"],
        r"(?:vault login|rabbitmqctl (?:add_user|change_password) \S{1,100}| /user:\S{1,100})"
        rf" (?![/*]|\w+=){LITERAL}",
        is_secret=lambda value: _is_password(value) and not value.isalpha(),
    ),
    _make_unusual_password_pattern(
        [
            "mc alias set ",
            "net user ",
            "> AUTH ",
            " AUTH ",
            "SETUSER ",
            "server community ",
            "PRAGMA key",
            " /p:",
            "lftp -u",
            "IDENTIFIED ",
            "identified by ",
            "PASSWORD FOR ",
            "crypt\\('",
        ],
        r"(?:mc alias set(?: \S{1,200}){3} |net user \S{1,100} |AUTH (?:[a-z]{1,30} )?|SETUSER [^\n>]{1,100}>"
        rf"|snmp-server community |PRAGMA key ?= ?|(?<= )/p:(?![A-Za-z]+=)|lftp -u \S{{1,60}},|"
        rf"(?i:identified by) |PASSWORD FOR \S{{1,100}} = |crypt\()(?![/-])(?:{QUOTE})?([^\s\"'\\;]++)",
    ),
    _make_unusual_password_pattern(
        ["sudo -S", "--password-stdin"], rf"(?:sudo -S|--password-stdin)[^\n<]{{0,100}}<<< ?{LITERAL}"
    ),
    _make_unusual_password_pattern(
        [r'send \\*"', "send -- ", "sendline"],
        rf"assword[^\n]{{0,20}}?{_GAP}(?:\{{ ?)?(?:send (?:-- )?|\w+\.sendline\(){QUOTE}([^\s\"'\\]++)",
        lookbehind=80,
    ),
    _make_unusual_password_pattern(  # Written to a secret store or a secret's file
        [
            "secret put",
            "auth login",
            "kinit ",
            "passwd --stdin",
            "secret create",
            "secrets create",
            "secret set",
            "secrets versions add",
            '" > ',
            "' > ",
        ],
        rf"(?:echo|printf) (?:-n |\S?%s\S{{0,4}} )?(?:{QUOTE})?([^\s\"'\\=]++=*)(?:{QUOTE})? ?"
        r"(?:\|[\w -]{0,60}(?:secrets? (?:put|create|set|versions add)|login|kinit|passwd)"
        r"|> ?\S{0,100}(?i:secret|token|password|key)(?:\.txt)?(?![\w./-]))",
        lookbehind=300,
    ),
    _make_option_pattern("openssl (?:enc|aes)", "-k ", ["openssl enc", "openssl aes"]),
    _make_option_pattern("add-(?:generic|internet)-password", "-w ", ["security add-"]),
    _make_option_pattern("useradd|usermod", "-p ", ["useradd ", "usermod "]),
    _make_option_pattern("nuget push", "(?:-k|-ApiKey) ", ["nuget push"]),
    _make_option_pattern("ssh-keygen", "-N ", ["ssh-keygen "]),
    _make_option_pattern("redis-cli", "-a ", ["redis-cli "]),
    _make_option_pattern("sqlcmd|zip", "-P ?", ["sqlcmd ", "zip -"]),
    _make_option_pattern("ldap(?:search|add|modify)", "-w ?", ["ldapsearch ", "ldapadd ", "ldapmodify "]),
    _make_password_pattern(
        ["--password-stdin", "sudo -S"],
        rf"echo (?:-n )?{LITERAL}(?= ?\|[^\n|]{{0,100}}(?:--password-stdin|sudo -S))",
        lookbehind=200,
    ),
    _make_password_pattern(["ConvertTo-SecureString"], rf"ConvertTo-SecureString (?:-String )?(?=[\\\"']){LITERAL}"),
    SecretPattern(
        "secret",
        [r"jwt\.sign", r"jwt\.verify", r"jwt\.encode", r"jwt\.decode"],
        rf"jwt\.\w+\((?:\w+|\{{[^\n}}]{{0,100}}\}}), (?=[\\\"']){LITERAL}",
        _is_password,
    ),
    SecretPattern(
        "secret",
        [r"\?code=", "&code=", "appid="],
        r"[?&](?:code|appid)=([\w%=/-]++)",
        lambda value: is_random(value, 30),
    ),
    _make_password_pattern([" pass:"], r" -pass(?:in|out|word)? pass:([^\s\"'\\]+)"),  # OpenSSL
)
