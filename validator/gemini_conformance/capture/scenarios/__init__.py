"""The scenarios, one module for each area. A scenario's name is permanent."""

from collections.abc import Iterable

from gemini_conformance.capture.scenarios import commands, history, lineage, messages, resume, terminal, tools, usage
from gemini_conformance.capture.script import Scenario
from gemini_conformance.suite.cases import matches_name, to_string_list
from gemini_conformance.util.errors import SetupError


def load_scenarios(patterns: Iterable[str] = ()) -> list[Scenario]:
    """Return the scenarios that match a name, directory or glob in `patterns`. An unmatched one raises SetupError."""
    modules = (commands, history, lineage, messages, resume, terminal, tools, usage)
    scenarios = {scenario.name: scenario for module in modules for scenario in module.SCENARIOS}
    selected_names: set[str] = set()
    for pattern in to_string_list(patterns):
        if not (names := {name for name in scenarios if matches_name(name, pattern)}):
            raise SetupError(f"No scenario matches {pattern}. `gemini-conformance capture --list` shows the names.")
        selected_names |= names
    return [scenarios[name] for name in sorted(selected_names or scenarios)]
