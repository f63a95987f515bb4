"""Secrets that a tool call prints with no name. Only the call's input, such as `printenv API_KEY`, identifies them."""

from typing import Any

from gemini_conformance.redaction.names import Confidence, get_name_confidence
from gemini_conformance.redaction.patterns import SecretValues, compile_regex
from gemini_conformance.redaction.syntax import COLOR_CODE
from gemini_conformance.redaction.values import is_descriptive, is_literal, is_secret_value

_INPUT_KEYS = ("command", "file_path", "absolute_path", "path")
_MAX_COMMAND_LENGTH = 2000
_MAX_LINE_COUNT = 40
_KEYWORD = (
    r"pass|pw|psk|secret|token|key|auth|cred|salt|pepper|[_.-]pat\b|cookie|vault|op (?:read|item)|whoami|decrypt"
    r"|sops|bw get|openssl rand"
)
_SECRET_READ = (
    r"secrets? versions access|get-secret-value|--with-decryption|keyvault secret show|Get-AzKeyVaultSecret"
    r"|\bvault (?:kv get|read|print token)|\bop (?:read|item get)|\b(?:go|l)?pass show|^\s*(?:go)?pass \w+/"
    r"|\bbw get password|find-(?:generic|internet)-password|secret-tool lookup|keyring get|get-login-password"
    r"|\bsecrets? get\b|\bget secrets? .*(?:jsonpath|template|jq|yq).*\.data|\bsops .*--extract"
)
_TOKEN_READ = (
    r"auth[ :]token|(?:print|get)-(?:access-|identity-|authorization-)?token|(?:create|generate)[ :-]token"
    r"|token[ :](?:create|generate)|whoami (?:-t|--show-token)|openssl rand|\bpwgen\b|token_(?:hex|urlsafe)"
    r"|random_secret_key|generate_key\(|\bwg genkey|\b(?:rails|rake) secret|gen\.secret|key:generate|keys list.*--query"
)
_NAMED_READ = (
    r"\b(?:printenv|jq|yq|output|config(?:ure)?[ :]+(?:--\w+ )*-*get|getenv|--query)\b(.*)|(.*)\| *(?:cut|awk) "
)
_VARIABLE_READ = r"(?:\$\{?(?:env:)?|%|env\.|(?:environ(?:\.get)?|getenv|ENV)[\[(]\W{1,2})(\w+)"
_PRINT = r"(?i)\b(?:echo|printf?|puts|console\.log|node -p|write-(?:host|output))\b(.*)|^\s*(\$env:\w+)"
_FILE_READ = r"\b(?:cat|head|tail|less|more|type|Get-Content|base64|tr)\b([^>|]*)"
_SECRET_FILE = r"(?<![\w.-])(?:(secrets?)/)?\.?([\w-]+(?:\.(?:key|token|secret|pass|password))?)(?:\.(?:txt|b64))?$"
_ENVELOPE = r"(?:Command|Directory|Error|Stderr|Exit Code|Signal|Background PIDs|Process Group PGID): |</?\w+>$"
_LINE = (
    r"(?:(?:Output|Stdout): )?\s*(?:\d+\t)?"
    r"(?:\"?[Vv]alue\"?:? +|(?P<label>[A-Za-z][\w ]{0,40}(?:: +|=(?![=\s]|$)| is )))?"
    r"[\"']?(?P<value>[^\s\"']{6,4096})[\"']?,?\s*$"
)


def may_print_secret(tool_name: str, tool_input: Any) -> bool:
    """Return whether the output of a call to `tool_name` with `tool_input` can be a secret with no name."""
    return _get_call_confidence(tool_name, tool_input) >= Confidence.MEDIUM


def find_output_secrets(tool_name: str, tool_input: Any, output: str) -> SecretValues:
    """Return the unnamed secrets in `output`, the text result of a call to `tool_name` with `tool_input`."""
    if (confidence := _get_call_confidence(tool_name, tool_input)) < Confidence.MEDIUM:
        return {}
    lines = compile_regex(COLOR_CODE).sub("", output).splitlines()
    lines = [line for line in lines if line.strip() and not compile_regex(_ENVELOPE).match(line)]
    if len(lines) > _MAX_LINE_COUNT:
        return {}
    secrets = {}
    for match in filter(None, map(compile_regex(_LINE).match, lines)):
        value, label = match["value"], match["label"]
        if label and (len(lines) > 3 or not compile_regex(r"(?i)key|token|secret|pass|value| is ").search(label)):
            continue
        is_certain = confidence is Confidence.CERTAIN and len(lines) == 1 and not label and len(value) >= 8
        is_plain_secret = is_certain and is_literal(value) and not is_descriptive(value)
        is_passwd_entry = value.count(":") > 3
        if (is_plain_secret or is_secret_value(value, confidence)) and not is_passwd_entry:
            secrets[value] = "secret"
    return secrets


def _get_call_confidence(tool_name: str, tool_input: Any) -> Confidence:
    if "ecret" in tool_name and compile_regex(r"(?i)(?:get|read|access|reveal)[_-]?secret(?!s)").search(tool_name):
        return Confidence.CERTAIN
    if isinstance(tool_input, dict):
        for key in _INPUT_KEYS:
            if isinstance(text := tool_input.get(key), str):
                if not compile_regex(_KEYWORD).search(text[:_MAX_COMMAND_LENGTH].lower()):
                    break
                if key != "command":
                    return _get_file_confidence(text) if "read" in tool_name.lower() else Confidence.NONE
                commands = compile_regex(r"&&|\|\||[;\n]").split(text[:_MAX_COMMAND_LENGTH].replace("\\\n", ""))
                return max(map(_get_command_confidence, commands))
    return Confidence.NONE


def _get_command_confidence(command: str) -> Confidence:
    """Return the confidence that `command` prints a secret, and does not capture, redirect or consume it."""
    consumer = r"(?<![2=-])> ?[\w./~$]|\w=\"?\$\(|\| *(?:\w+sum|wc|grep -[cq]|docker|curl|gh|kubectl|pbcopy|xclip)\b"
    if compile_regex(consumer).search(command) or compile_regex(r"\s*(?:curl|wget|git (?!config)|ls|find)").match(
        command
    ):
        return Confidence.NONE
    if compile_regex(_SECRET_READ).search(command):
        is_user_name = compile_regex(r"(?i)(?:[./= _-]|^)(?:user(?:name)?|host|port|url|name)(?![\w-]| \w)").search(
            command
        )
        return Confidence.MEDIUM if is_user_name else Confidence.CERTAIN
    confidences = [Confidence.HIGH if compile_regex(_TOKEN_READ).search(command) else Confidence.NONE]
    names = compile_regex(r"[A-Za-z_][\w-]*").findall(_get_arguments(_NAMED_READ, command))
    names += compile_regex(_VARIABLE_READ).findall(_get_arguments(_PRINT, command))
    confidences += map(get_name_confidence, names)
    return max(*confidences, *map(_get_file_confidence, _get_arguments(_FILE_READ, command).split()), Confidence.NONE)


def _get_arguments(program_pattern: str, command: str) -> str:
    match = compile_regex(program_pattern).search(command)
    return match[match.lastindex or 0] if match else ""


def _get_file_confidence(path: str) -> Confidence:
    if not (match := compile_regex(_SECRET_FILE).search(path[-200:].strip("\"')").replace("\\", "/"))):
        return Confidence.NONE
    confidence = get_name_confidence(match[2])
    return max(confidence, Confidence.MEDIUM) if confidence or match[1] else confidence
