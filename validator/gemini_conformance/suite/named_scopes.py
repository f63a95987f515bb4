"""The scopes that `--scope` takes."""

from collections.abc import Iterable

from msgspec.structs import replace

from gemini_conformance.findings import Finding
from gemini_conformance.judge import filters
from gemini_conformance.suite.scope import FULL, Limit, Scope
from gemini_conformance.util.errors import SetupError

EXTENSION_RULES = (
    *("extension/*", "history/*", "positions/*", "lineage/scope", "messages/display-content"),
    *("reasoning/subject", "reasoning/timestamp", "usage/native-counts"),
)
DECLARATION_RULES = ("losses/*", "damage/*", "masking/*", "secrets/*")

_SURVIVING_ADVICE = (
    "In this scope, the recording has only what a resume would load. Apply `$rewindTo`, snapshots and `$patch`. "
    "A tool that keeps rewound work on purpose needs no scope `surviving`."
)

# Filters run in this order: a session may become empty only after its rewound turns are dropped.
SCOPES = {
    "surviving": Limit(
        "`surviving`: the output is what a resume would load, in that order, with no rewound or pruned work.",
        may_lack=("history/*",),
        session_filter=filters.keep_surviving_history,
        optional_filter=filters.drop_unrestored_results,
    ),
    "core-only": Limit(
        "`core-only`: the extension, declarations, native IDs, times, authors, session metadata, effects and empty "
        "sessions may be absent.",
        rules=("messages/native-id",),  # A generated ID may collide with another message's native ID.
        may_lack=(
            *EXTENSION_RULES,
            *DECLARATION_RULES,
            "calls/native-id",
            "messages/authorship",
            "times/*",
            "metadata/*",
            "identity/source-format",
            "effects/*",
        ),
        session_filter=filters.require_turns,
    ),
    "no-tools": Limit(
        "`no-tools`: calls, results, their effects and their links to subagents may be absent.",
        may_lack=("calls/*", "results/*", "effects/*", "lineage/child"),
    ),
    "no-usage": Limit("`no-usage`: token counts and models may be absent.", may_lack=("usage/*",)),
    "no-reasoning": Limit("`no-reasoning`: thoughts may be absent.", may_lack=("reasoning/*",)),
    "no-media": Limit("`no-media`: images, audio and files may be absent.", may_lack=("media/*",)),
    "no-subagents": Limit(
        "`no-subagents`: subagents' sessions, and the links to them, may be absent.",
        may_lack=("lineage/*",),
        session_filter=filters.exclude_subagent_session,
        optional_filter=filters.drop_subagent_segments,
    ),
    "usage-totals": Limit(
        "`usage-totals`: each session that used tokens has its totals, and all else may be absent.",
        may_lack=("*",),
        but=("usage/totals", "identity/session-*"),
        session_filter=filters.require_usage,
        totals=True,
    ),
}


def named_scope(names: Iterable[str], base: Scope = FULL) -> Scope:
    """Return `base` with the limits `names`. Raises SetupError for an unknown name or contradictory names."""
    requested_names = {names} if isinstance(names, str) else set(names)
    if unknown_names := sorted(requested_names - SCOPES.keys()):
        raise SetupError(f"There is no scope {unknown_names[0]}. There are: {', '.join(SCOPES)}.")
    added_limits = [limit for name, limit in SCOPES.items() if name in requested_names and limit not in base.limits]
    scope = Scope((*base.limits, *added_limits))
    if SCOPES["usage-totals"] in scope.limits and SCOPES["no-usage"] in scope.limits:
        raise SetupError("The scopes usage-totals and no-usage leave nothing to judge. Give one of them.")
    return scope


def add_scope_advice(findings: list[Finding], scope: Scope) -> list[Finding]:
    """In the scope `surviving`, explain that an unexpected record may be one that a rewind or a prune removed."""
    if SCOPES["surviving"] not in scope.limits:
        return findings
    return [
        replace(finding, advice=_SURVIVING_ADVICE) if finding.rule.id.endswith("/not-invented") else finding
        for finding in findings
    ]


def is_picklable(scope: Scope) -> bool:
    """Return whether `scope` can be sent to a worker process. A custom limit's functions may not be picklable."""
    return all(limit in SCOPES.values() for limit in scope.limits)
