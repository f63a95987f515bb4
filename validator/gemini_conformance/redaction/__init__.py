"""Credentials, and their removal from text (ASR-060).

Each `SecretPattern` has keywords, which one fast scan finds, and a regex, which is tried only near a keyword.
`providers` and `private_keys` match self-identifying secrets, `context_patterns` those identified by the surrounding
syntax, `named_values`, `secret_lists` and `tables` the literals under a secret's name, and `sentences`,
`call_arguments` and `proximity` those near one. `names` rates the context, and `values` the value. `texts` and `fields`
apply the patterns. `call_outputs` finds the secrets that only a tool call's input identifies.
"""

from gemini_conformance.redaction.call_outputs import find_output_secrets, may_print_secret
from gemini_conformance.redaction.fields import find_secret_values, redact, redact_field
from gemini_conformance.redaction.texts import MARKER, find_keywords, redact_text

__all__ = [
    "MARKER",
    "find_keywords",
    "find_output_secrets",
    "find_secret_values",
    "may_print_secret",
    "redact",
    "redact_field",
    "redact_text",
]
