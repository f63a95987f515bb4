"""Words that occur in identifiers, resource names and messages, and seldom in passwords."""

from gemini_conformance.redaction.names import make_word_set

TRANSLATED_PASSWORD_WORDS = make_word_set(
    "adgangskode clave contrasena contrasenya geslo haslo heslo jelszo kennwort khau kodeord losenord lozinka "
    "parola parole parool passe passord passwort salasana sandi senha sifre slaptazodis wachtwoord wagwoord"
)
"""Without their diacritics."""
NON_LATIN_PASSWORD_WORDS = ("密码", "密碼", "口令", "パスワード", "비밀번호", "пароль", "Пароль")
NON_LATIN_KEY_WORDS = ("密钥", "令牌", "APIキー", "トークン", "토큰", "токен")
STOP_WORDS = make_word_set("a an and are be for from if in is must no not of on or please that the this to was with")
TECHNICAL_WORDS = TRANSLATED_PASSWORD_WORDS | make_word_set(
    # Types and states
    "alphanumeric any array auto bad blank bool boolean buffer byte bytes char citext default empty error example "
    "fail failure false hidden inherit incorrect int integer invalid latest long mandatory medium mismatch nil none "
    "null number nvarchar object ok optional present prompt sample sensitive set short str string strong "
    "success text true type unknown unset valid value varchar weak wrong blob bytea disabled editable encrypted "
    "hashed masked nullable option protected required undefined unicode validation "
    "always annotated cstring never requirements union "
    # Source code and user interfaces
    "action arg args argument attempt button candidate change check confirm current data entry event field forgot "
    "form handler hash id input label login module name new old page param parameter plain plaintext raw request "
    "reset response result route screen update user view control fa icon lock outline pass passwd pw pwd "
    # Resources
    "account api app auth aws azure backend basic ca cache cert certs cluster config cred credential credentials "
    "creds database db docker gcp github ingress key keys oauth password prod production pull regcred registry "
    "secret secrets server service staging store tls token vault wildcard"
)
TECHNICAL_TERM = (
    r"(?i:(?:sha|shake|md|aes|rsa|[hrep]s|base|utf|u?int|float|bytes|n?varchar|argon|pbkdf|oauth|x|ed|curve|secp|uuid|ipv"
    r"|crc|blake|chacha|poly|pkcs|ext|amd|arm|win|http|tls|ecdsa|gpt|python|node|log|iso|rfc)"
    r"[-_#]?\d{1,5}+(?:id|[abdij]|[kr]1|v\d)?|[bu](?:32|64)(?:enc|dec)?|s3|ec2|k8s|i18n|e2e|[2m]fa|auth0|v\d{1,2})(?![a-z\d])"
)
"""The name of an algorithm, type or product that contains digits."""
