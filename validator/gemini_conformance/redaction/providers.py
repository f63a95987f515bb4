"""Tokens that are identified by their provider's prefix."""

import re

from gemini_conformance.redaction.patterns import SecretPattern
from gemini_conformance.redaction.syntax import WORD_START
from gemini_conformance.redaction.values import is_random, is_token

_ALNUM = "[A-Za-z0-9]"
_HEX = "[a-f0-9]"
_SECRET_INFIXES = ("sk", "secret", "key", "token", "pat", "api", "live")
_URL_SAFE = r"[\w-]"


def _make_pattern(kind: str, bodies: dict[str, str]) -> SecretPattern:
    """Each key of `bodies` lists space-separated prefixes. Its value is the regex for what follows."""
    keywords = [re.escape(prefix) for prefixes in bodies for prefix in prefixes.split()]
    alternatives = (f"(?:{'|'.join(map(re.escape, prefixes.split()))}){body}" for prefixes, body in bodies.items())
    return SecretPattern(kind, keywords, f"{WORD_START}({'|'.join(alternatives)})", is_token)


def _expand_prefix(template: str, characters: str = "0123456789abcdef") -> str:
    """Fill `template`, a prefix too common to be a keyword, with each of the `characters` that can follow it."""
    return " ".join(map(template.format, characters))


_BODIES_BY_KIND = {
    "aws-key-id": {"AKIA ASIA": f"[A-Z0-9]{{16}}(?!{_ALNUM})"},
    "aws-session-token": {"IQoJb3JpZ2lu FwoGZXIvYXdz": "[A-Za-z0-9/+%]{100,}=*"},
    "google-key": {
        "AIza": rf"{_URL_SAFE}{{35}}(?!{_URL_SAFE})",
        "ya29.": r"[\w.-]{30,}",
        "GOCSPX-": f"{_URL_SAFE}{{28}}",
        "1//0": f"{_URL_SAFE}{{60,}}",
    },
    "github-token": {"ghp_ gho_ ghu_ ghs_ ghr_": f"{_ALNUM}{{36,}}", "github_pat_": r"\w{50,}"},
    "gitlab-token": {"glpat- gldt- glrt- glptt- glcbt- gloas- GR1348941": f"{_URL_SAFE}{{20,}}"},
    "slack-token": {"xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-": r"\d[A-Za-z0-9-]{15,}"},
    "sendgrid-key": {"SG.": rf"{_URL_SAFE}{{22}}\.{_URL_SAFE}{{43}}"},
    "stripe-key": {"sk_live_ rk_live_ sk_test_ rk_test_": f"{_ALNUM}{{20,}}", "whsec_": "[A-Za-z0-9+/]{24,}=*"},
    "model-api-key": {
        "sk-": f"(?<!-sk-)(?:(?:ant|proj|svcacct|admin|or|lf)-{_URL_SAFE}{{32,}}|{_ALNUM}{{32,}})",
        "hf_ r8_": f"{_ALNUM}{{34,}}",
        "gsk_ xai- pplx-": f"{_ALNUM}{{40,}}",
        "nvapi- tvly- csk- AQ.Ab8 pcsk_ lsv2_pt_ lsv2_sk_": f"{_URL_SAFE}{{30,}}",
    },
    "registry-token": {
        "npm_ rubygems_": f"{_ALNUM}{{36,}}",
        "pypi-AgE": f"{_URL_SAFE}{{50,}}",
        "dckr_pat_ dckr_oat_": f"{_URL_SAFE}{{24,}}",
        "eyJhdXRocyI6": "[A-Za-z0-9+/]{40,}=*",  # Docker's config.json in base64
        "AKCp cmVmdGtu": f"{_ALNUM}{{54,}}",
    },
    "cloud-token": {
        "dop_v1_ doo_v1_ dor_v1_": f"{_HEX}{{64}}",
        "dapi": rf"{_HEX}{{32}}(?:-\d)?",
        "hvs. hvb. dp.pt. dp.st. dp.sa.": r"(?:[a-z_]{1,20}\.)?[\w-]{24,}",
        "pscale_tkn_ pscale_pw_ tskey- HRKU- sb_secret_ sbp_ nfp_ pul- fo1_": f"{_URL_SAFE}{{30,}}",
        "fm2_ ABSK bedrock-api-key-": "[A-Za-z0-9+/]{60,}=*",
        "eyJhIjoi": "[A-Za-z0-9+/]{100,}=*",  # A Cloudflare tunnel
        "LTAI": f"{_ALNUM}{{16,20}}(?!{_ALNUM})",
    },
    "service-token": {
        "shpat_ shpca_ shppa_ shpss_": "[a-fA-F0-9]{32}",
        "sq0atp- sq0csp- NRAK- PMAK- figd_ xkeysib- CCIPAT_": f"{_URL_SAFE}{{22,}}",
        "lin_api_ ntn_ sntryu_ sqp_ squ_ bkua_ phx_": f"{_ALNUM}{{40,}}",
        "glsa_ glc_ sntrys_ ATATT3 ATBB ops_eyJ": r"[\w+/=-]{32,}",
        "pat-na1- pat-eu1- access-production-": "[a-f0-9-]{36}",
        f"{_expand_prefix('SK{}')} {_expand_prefix('key-{}')}": f"{_HEX}{{31}}(?!{_ALNUM})",  # Twilio and Mailgun
        # Square and Meta. Other base64 with this prefix usually continues with zero bytes.
        "EAAA EAAB EAAC EAAG": f"(?<![+/]....)(?!.{{0,60}}AAA){_ALNUM}{{60,400}}+(?![+/=A-Za-z0-9])",
        "secret_": f"{_ALNUM}{{43}}(?!{_ALNUM})",  # Notion
        "sk.eyJ sl.u. sl.B": r"[\w.-]{60,}",  # Mapbox and Dropbox
    },
}
PATTERNS = (
    *(_make_pattern(kind, bodies) for kind, bodies in _BODIES_BY_KIND.items()),
    SecretPattern("cloud-token", [r"\.atlasv1\."], rf"({_ALNUM}{{14}}\.atlasv1\.[\w=-]{{50,}})", is_token),
    SecretPattern(  # Any provider's prefix that names a secret
        "service-token",
        [f"_{word}_[A-Za-z0-9]{{24}}" for word in _SECRET_INFIXES],
        rf"{WORD_START}(?<!_)(?![a-z]*p(?:k|ub))([a-z]{{2,12}}_(?:{'|'.join(_SECRET_INFIXES)})_{_ALNUM}{{24,}}+)(?![\w.])",
        lambda value: is_token(value) and is_random(value[-24:]) and not value.islower(),
        lookbehind=50,
    ),
    SecretPattern("cloud-token", ["8Q~"], r"(?<![\w~.-])([\w~.-]{3}8Q~[\w~.-]{31,34})(?![\w~.-])"),  # Microsoft Entra
    SecretPattern("service-token", [":AA"], rf"(?<!\d)(\d{{8,10}}:AA{_URL_SAFE}{{32,34}})(?!{_URL_SAFE})"),  # Telegram
    SecretPattern(  # Mailchimp
        "service-token",
        _expand_prefix("-us{}", "123456789").split(),
        rf"{WORD_START}({_HEX}{{32}}-us\d\d?)\b",
        lookbehind=40,
    ),
    # Airtable
    SecretPattern("service-token", [rf"pat{_ALNUM}{{14}}\."], rf"{WORD_START}(pat{_ALNUM}{{14}}\.{_HEX}{{64}})"),
    SecretPattern(  # Resend
        "service-token", [rf"re_{_ALNUM}{{8}}_"], rf"{WORD_START}(re_{_ALNUM}{{8}}_{_ALNUM}{{24}})\b", is_random
    ),
    SecretPattern("service-token", [":APA91b"], r"(AAAA[\w-]{7}:APA91b[\w-]{100,})"),  # Firebase
    SecretPattern(
        "jwt",
        [r"\.eyJ"],
        rf"{WORD_START}(eyJ(?<![\w-]{{6}}eyJ)[\w-]{{8,}}+\.eyJ[\w-]{{8,}}+\.[\w-]{{8,}})",
        lookbehind=2048,
    ),
)
