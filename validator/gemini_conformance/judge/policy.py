"""The settings that determine how outcomes are scored, and the rules about declared losses and redaction."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from gemini_conformance.findings import Finding, Rule
from gemini_conformance.judge.outcomes import OutcomeKind
from gemini_conformance.model.session import Session

NEEDLESS = Rule(
    "losses/needless",
    "`missing` lists only what is really lost.",
    "Declare a loss only for a session that has such a fact, and lacks it in the output.",
    severity="warning",
)
INHERITED = Rule(
    "losses/inherited",
    "`missing` lists what the recording itself lacks: `model`, `copies`, `approvals` and `agent_settings` always, "
    "and `tool_output` when the writer shortened a result (ASR-057).",
    "Add the names to `missing`.",
    "source",
    severity="warning",
)
SECRET_REDACTED = Rule(
    "secrets/redacted",
    "Well-known credential shapes do not reach the output (ASR-060).",
    "Replace the value, set `truncated: true` on its record, and declare `redacted_content`.",
    severity="warning",
)
REDACTION_DECLARED = Rule(
    "secrets/declared",
    "A record with replaced spans is `truncated`, and its other text is exact.",
    "Set `truncated: true` on the record, and add `redacted_content` to `missing`.",
    loss="redacted_content",
    source="ASR-057, ASR-058, ASR-060",
)
CODE_KEPT = Rule(
    "secrets/code-kept",
    "Redaction replaces credentials, and not code that names or reads one.",
    "Do not replace a call, a subscript, a variable or a template field, such as `get_token()` or `$PASSWORD`.",
    severity="warning",
)

type SessionFilter = Callable[[Session], Session | None]
"""Returns the part of an expected session that is in scope, or None if the session needs no output."""


def _include_all_rules(rule: Rule, kind: OutcomeKind) -> bool:
    return True


class Policy(Struct, frozen=True):
    forbidden_losses: frozenset[str] = frozenset()  # Permit nothing, unless the expected session declares them too.
    is_in_scope: Callable[[Rule, OutcomeKind], bool] = _include_all_rules
    out_of_scope_losses: frozenset[str] = frozenset()  # An absence that these would permit is out of scope.
    filters: tuple[SessionFilter, ...] = ()
    optional_filters: tuple[SessionFilter, ...] = ()
    """The output is correct with or without these. They run before `filters`."""
    requires_totals: bool = False

    def filter_findings(self, findings: Iterable[Finding], kind: OutcomeKind = "wrong") -> list[Finding]:
        return [finding for finding in findings if self.is_in_scope(finding.rule, kind)]


STRICT = Policy()  # Every rule applies, and no loss is forbidden.
