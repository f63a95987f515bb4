"""Rules and findings, which every command reports."""

from collections.abc import Container, Iterable
from types import ModuleType
from typing import Any, Literal
lazy import json

from msgspec import Struct
from msgspec.structs import replace

lazy from gemini_conformance.redaction.session_secrets import redact_quoted

Severity = Literal["error", "warning"]
Evidence = Literal["source", "capture", "authored"]
EXCERPT_LENGTH = 4000
_MAX_MASKED_LENGTH = 16 * EXCERPT_LENGTH
CONTRADICTION = "a value that contradicts the recording"


class Rule(Struct, frozen=True, cache_hash=True):
    """One requirement. Its `id` is permanent."""

    id: str
    statement: str
    hint: str
    """How to fix a violation."""
    evidence: Evidence = "authored"
    loss: str | None = None
    """The loss name that, when declared in `missing`, permits the value to be absent."""
    optional: bool = False
    """Whether the value may be absent without a declared loss. A wrong value still fails."""
    severity: Severity = "error"
    source: str = ""
    """What requires it: MUSTs of the format, sentences of the profile, or `CONTRADICTION`. Every error has one."""

    @property
    def area(self) -> str:
        return self.id.partition("/")[0]


class Place(Struct, frozen=True):
    """A source location: a line of `file`, or entry `index` of a message array on that line."""

    file: str
    line: int | None = None
    index: int | None = None
    again: tuple[int, ...] = ()
    """Other lines that contain the same item."""
    text: str | None = None
    """The redacted, truncated content, if it has been read."""
    masked: bool = False
    """Whether `text` masks a credential that the file contains."""
    after: bool = False
    """Whether the item is missing, and belongs after this line."""
    json_pointer: str | None = None
    """The value within the JSON that starts on `line`. The empty string is all of it."""
    again_text: str | None = None
    """Like `text`, for the first of the lines `again` in an output."""


class Finding(Struct, frozen=True):
    rule: Rule
    message: str
    output: Place | None = None
    recording: Place | None = None
    session: str | None = None
    case: str | None = None
    expected: str | None = None
    """The expected record as JSON, redacted and truncated."""
    advice: str | None = None
    """A hint for this cause, where the rule's own would mislead."""
    log: str = ""
    """The redacted end of a failed converter's standard error or traceback."""
    entity_key: str | None = None
    """The key of the expected entity. `KEY+2` is an unexpected one, two records after the output for `KEY`."""
    field: str | None = None
    """The attribute of the session model that is wrong or absent. None for a whole entity.

    A selector distinguishes the values of one attribute, as in `parts[1]`. For invalid output, it is a JSON pointer.
    """
    log_quote: str = ""
    """A sentence that quotes the end of `log`, for reports that do not show the log itself."""
    undeclared_losses: tuple[str, ...] = ()
    """The loss names that remove the finding if all of them are declared."""
    is_absence: bool = False
    """Whether the output lacks the entity or its `field`. The JSON pointer may then address an ancestor."""

    @property
    def full_message(self) -> str:
        return f"{self.message} {self.log_quote}" if self.log_quote else self.message

    @property
    def hint(self) -> str:
        return self.advice or self.rule.hint + (" Leaving it out passes too." if self.rule.optional else "")

    @property
    def severity(self) -> Severity:
        return self.rule.severity


def collect_rules(*modules: ModuleType) -> dict[str, Rule]:
    rules = [value for module in modules for value in vars(module).values() if isinstance(value, Rule)]
    return {rule.id: rule for rule in sorted(rules, key=lambda rule: rule.id)}


def has_no_errors(findings: Iterable[Finding]) -> bool:
    return all(finding.severity != "error" for finding in findings)


def downgrade_errors(findings: Iterable[Finding], rule_ids: Container[str]) -> list[Finding]:
    """Return `findings`, with those of `rule_ids` as warnings."""
    return [replace(f, rule=replace(f.rule, severity="warning")) if f.rule.id in rule_ids else f for f in findings]


def format_count(count: int, noun: str) -> str:
    """Return, for example, `1 case` or `2 cases`."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def filter_log_lines(log: str) -> list[str]:
    """Return the non-blank lines of `log`, without JavaScript or Java stack frames, which would displace the cause."""
    return [line for line in log.splitlines() if line.strip() and not line.startswith(("    at ", "\tat "))]


def quote_value(value: object, limit: int = 80) -> str:
    """Return `value` as JSON of at most `limit` characters. Redact first: a truncated secret matches no pattern."""
    try:
        text = json.dumps(redact_quoted(value, _MAX_MASKED_LENGTH), ensure_ascii=False)
    except RecursionError:
        return "a deeply nested value"
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def format_excerpt(value: object) -> str:
    """Return `value` as redacted JSON within EXCERPT_LENGTH. Truncate long strings and lists, to keep every field."""
    try:
        redacted_value = redact_quoted(value, _MAX_MASKED_LENGTH)
        text, limit = json.dumps(redacted_value, ensure_ascii=False), EXCERPT_LENGTH
        while len(text) > EXCERPT_LENGTH and (limit := limit // 4) > 10:
            text = json.dumps(_truncate_values(redacted_value, limit), ensure_ascii=False)
    except RecursionError:
        return "a deeply nested value"
    return text if len(text) <= EXCERPT_LENGTH else f"{text[: EXCERPT_LENGTH - 1]}…"


def _truncate_values(value: Any, limit: int) -> Any:
    if isinstance(value, dict):
        return {key: _truncate_values(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        max_items = limit // 10
        items = [_truncate_values(item, limit) for item in value[:max_items]]
        return [*items, f"… {len(value)} items"] if len(value) > max_items else items
    if isinstance(value, str) and len(value) > max(limit, 64):
        return f"{value[:limit]}… {len(value)} characters"
    return value
