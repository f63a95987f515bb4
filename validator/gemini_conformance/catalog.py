"""Every rule, collected from the modules that apply them."""

import difflib
from functools import cache

from gemini_conformance.capture import rules as capture_rules
from gemini_conformance.conversion import family_output
from gemini_conformance.drift import rules as drift_rules
from gemini_conformance.findings import Rule, collect_rules
from gemini_conformance.formats.asr import rules as asr_rules
from gemini_conformance.formats.atif import rules as atif_rules
from gemini_conformance.fuzz import examples
from gemini_conformance.judge import checks, policy
from gemini_conformance.native import diagnostics
from gemini_conformance.suite import gate, keep_alive, recording_guard, runner, second_read
from gemini_conformance.suite.baseline import rules as baseline_rules
from gemini_conformance.util.errors import SetupError


@cache
def all_rules() -> dict[str, Rule]:
    """Return the rules by which a converter is judged, keyed by ID."""
    return collect_rules(asr_rules, atif_rules, policy, runner, *checks.load_check_modules())


@cache
def get_diagnostic_rules() -> dict[str, Rule]:
    """Return the diagnostics about files, runs and releases, keyed by ID."""
    return collect_rules(
        diagnostics,
        examples,
        family_output,
        baseline_rules,
        gate,
        keep_alive,
        recording_guard,
        second_read,
        capture_rules,
        drift_rules,
    )


def explain(rule_id: str) -> Rule:
    """Return the rule or diagnostic `rule_id`. Raises SetupError if it is unknown."""
    rules = all_rules() | get_diagnostic_rules()
    if rule_id in rules:
        return rules[rule_id]
    similar_ids = [name for name in rules if rule_id in name] or difflib.get_close_matches(rule_id, rules)
    hint = f"Did you mean {', '.join(similar_ids[:12])}?" if similar_ids else "`gemini-conformance explain` lists them."
    raise SetupError(f"There is no rule {rule_id}. {hint}")
