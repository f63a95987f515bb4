"""Run several implementations on the same cases, and group each one's errors by rule."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from gemini_conformance.adapters.base import Tool
from gemini_conformance.adapters.causes import KnownCause, load_causes
from gemini_conformance.findings import Finding
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.converters import Converter
from gemini_conformance.suite.homes import can_present
from gemini_conformance.suite.runner import DEFAULT_TIMEOUT, CaseResult, Run, run, to_converter
from gemini_conformance.suite.scope import Scope, get_scope
from gemini_conformance.suite.selection import select_cases
from gemini_conformance.util.errors import SetupError


class RuleFailure(Struct):
    example: Finding
    """The first finding in the smallest failing case."""
    cases: list[Case]
    """The failing cases, smallest first."""


class ImplementationResult(Struct):
    name: str
    version: str | None
    run: Run
    faults: list[RuleFailure]
    """Sorted by descending case count."""
    causes: list[KnownCause]
    """The documented bugs of this release that the run reproduced."""

    @property
    def scope(self) -> Scope:
        return self.run.scope

    @property
    def label(self) -> str:
        return "partial" if self.scope.limits else "conformant" if self.run.passed else "not conformant"


class Comparison(Struct):
    cases: list[Case]
    standings: list[ImplementationResult]

    @property
    def passed(self) -> bool:
        return all(result.run.passed for result in self.standings)


def compare(
    converters: Mapping[str, Sequence[str] | Converter],
    cases: Iterable[Case] | None = None,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    on_result: Callable[[CaseResult], None] | None = None,
) -> Comparison:
    """Run each of `converters` as `run` does. Raises SetupError, before any runs, if one cannot start."""
    if not converters:
        raise SetupError("There is nothing to compare.")
    cases = select_cases() if cases is None else list(cases)
    loaded_converters = {name: to_converter(command or (), timeout) for name, command in converters.items()}
    results = []
    for name, converter in loaded_converters.items():
        scope = get_scope(converter)
        has_cases_in_scope = any(case.is_within(scope) and can_present(case, converter) for case in cases)
        completed_run = run(converter, cases, jobs=jobs, on_result=on_result) if has_cases_in_scope else Run([], scope)
        faults = _group_errors_by_rule(completed_run)
        version, causes = None, []
        if isinstance(converter, Tool):
            version = converter.version
            causes = filter_reproduced_causes(load_causes().get(converter.package, {}).get(version or "", []), faults)
        results.append(ImplementationResult(name, version, completed_run, faults, causes))
    return Comparison(cases, results)


def _group_errors_by_rule(completed_run: Run) -> list[RuleFailure]:
    failures: dict[str, RuleFailure] = {}
    for result in sorted(completed_run.results, key=lambda result: (_get_input_size(result.case), result.case.name)):
        errors = [finding for finding in result.verdict.findings if finding.severity == "error"]
        for rule_id, first in {finding.rule.id: finding for finding in reversed(errors)}.items():
            failures.setdefault(rule_id, RuleFailure(first, [])).cases.append(result.case)
    return sorted(failures.values(), key=lambda failure: (-len(failure.cases), failure.example.rule.id))


def _get_input_size(case: Case) -> int:
    return sum(path.stat().st_size for path in case.recordings_directory.rglob("*") if path.is_file())


def filter_reproduced_causes(causes: list[KnownCause], faults: list[RuleFailure]) -> list[KnownCause]:
    failed_pairs = {(failure.example.rule.id, case.name) for failure in faults for case in failure.cases}
    examples = [dict(pair for pair in cause.shown_by.items() if pair in failed_pairs) for cause in causes]
    return [KnownCause(cause.what, shown_by) for cause, shown_by in zip(causes, examples, strict=True) if shown_by]
