"""The `gemini_case` fixture. It is not in the plugin module, because pytest would resolve its lazy imports."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest
lazy from msgspec.structs import replace

import gemini_conformance as kit
lazy from gemini_conformance.judge.losses import parse_forbidden_losses
lazy from gemini_conformance.report.grouping import group_by_severity
lazy from gemini_conformance.report.text import escape_text, format_finding_group
lazy from gemini_conformance.suite import command_lines, failure_artifacts, homes, runner
lazy from gemini_conformance.suite.baseline.ratchet import Baseline
lazy from gemini_conformance.suite.converters import Converter, Function
lazy from gemini_conformance.suite.scope import get_scope
lazy from gemini_conformance.suite.settings import find_settings, override_settings
lazy from gemini_conformance.util.signals import unwind_on_signals

WRITE_OPTION = "--gemini-write-baseline"
_MARKER_KEYS = {
    *("command", "adapter", "scope", "keep_alive", "timeout", "whole_home", "incremental"),
    *("case", "area", "rule", "feature", "skip", "all_writers", "corpus", "baseline", "forbid_loss", "keep"),
}
type _ConverterArgument = Callable[[Path, Path], object] | Sequence[str] | None


class SuiteState:
    """The settings, converters and results that the cases of one test function share."""

    def __init__(self, config: pytest.Config, overrides: dict[str, Any]) -> None:
        if unknown_keys := sorted(overrides.keys() - _MARKER_KEYS):
            raise kit.SetupError(f"The marker takes {', '.join(sorted(_MARKER_KEYS))}, and not {unknown_keys[0]}.")
        self.settings = settings = override_settings(find_settings(config.rootpath), overrides, config.rootpath)
        self.cases = kit.select_cases(
            settings.case,
            areas=settings.area,
            rules=settings.rule,
            features=settings.feature,
            skip=settings.skip,
            all_writers=settings.all_writers,
            corpus=settings.corpus,
        )
        if not (settings.whole_home or settings.adapter):  # An adapter may be a tool, which always reads homes.
            self.cases = [case for case in self.cases if not case.is_home] or self.cases
        self.forbidden_losses = parse_forbidden_losses(settings.forbid_loss)
        writes = bool(config.getoption(WRITE_OPTION))
        if writes and not settings.baseline:
            raise kit.SetupError(f"{WRITE_OPTION} needs a `baseline`, in the marker or the settings.")
        self.baseline = Baseline(settings.baseline, settings.corpus, writes=writes) if settings.baseline else None
        if settings.keep:
            failure_artifacts.claim_directory(Path(settings.keep))
        self.results: list[kit.CaseResult] = []
        self.hints: set[str] = set()
        self.is_converter_working: bool | None = None
        self.converters: dict[tuple[str, ...], Converter] = {}

    def load_converter(self, argument: _ConverterArgument) -> Converter:
        """Load `argument`, or the configured command if it is None. Commands are cached, for keep-alive mode."""
        settings = self.settings
        timeout = settings.timeout or runner.DEFAULT_TIMEOUT
        load = partial(kit.load_converter, adapter=settings.adapter, scope=settings.scope, timeout=timeout)
        load = partial(load, whole_home=settings.whole_home, incremental=settings.incremental)
        if callable(argument):
            return load(Function(argument))
        if argument is None and not (settings.command or settings.adapter):
            raise kit.SetupError("There is no converter. Pass one to `check`, or give a `command` in the settings.")
        command = tuple(settings.command if argument is None else command_lines.to_arguments(argument))
        if command not in self.converters:
            keep_alive = settings.keep_alive and (argument is None or "{input}" not in " ".join(command))
            self.converters[command] = load(command, keep_alive=keep_alive)
        return self.converters[command]


class GeminiCase:
    def __init__(self, case: kit.Case, state: SuiteState) -> None:
        self.case = case
        self._state = state

    def check(self, converter: _ConverterArgument = None) -> kit.CaseResult:
        """Judge `converter`: a function of the input and output directories, a command line, or None for the settings.

        A known failure is an xfail, and a case with nothing in scope is skipped.
        """
        result, baseline = self._run_case(converter), self._state.baseline
        if baseline and baseline.writes:
            self._state.results.append(result)
            baseline.record_result(result)
        reported, known = result.verdict.findings, list[kit.Finding]()
        if baseline:
            needs_evidence = not result.verdict.passed and baseline.is_added_by_upgrade(self.case)
            is_working = not needs_evidence or self._is_converter_working(converter, baseline)
            reported, known = baseline.classify_findings(result, is_working=is_working)
        if errors := [finding for finding in reported if finding.severity == "error"]:
            pytest.fail(_format_failure(result, errors), pytrace=False)
        for finding in [*reported, *baseline.check_version([self.case])] if baseline else []:
            if finding.rule.area == "baseline":
                self._state.hints.add(f"{finding.rule.id}: {_replace_write_option(finding.hint)}")
        if known:
            pytest.xfail(f"Known failure: {', '.join(sorted({finding.rule.id for finding in known}))}")
        return result

    def _is_converter_working(self, argument: _ConverterArgument, baseline: Baseline) -> bool:
        """Run the selected cases until one shows it, since an xdist worker lacks the results of the other tests."""
        state = self._state
        if state.is_converter_working is None:
            converter = state.load_converter(argument)
            cases = (case for case in state.cases if case.is_within(get_scope(converter)))
            cases = (case for case in cases if homes.can_present(case, converter))
            with unwind_on_signals():
                results = (runner.run_case(converter, case) for case in cases)
                state.is_converter_working = any(map(baseline.shows_working_converter, results))
        return state.is_converter_working

    def _run_case(self, argument: _ConverterArgument) -> kit.CaseResult:
        state, keep, losses = self._state, self._state.settings.keep, self._state.forbidden_losses
        is_known = state.baseline.is_known if state.baseline else runner.has_passed
        try:
            converter = state.load_converter(argument)
            if not self.case.is_within(get_scope(converter)):
                pytest.skip("The case has nothing in scope.")
            if not homes.can_present(self.case, converter):
                pytest.skip("The case is a whole home, so it needs `whole_home`.")
            with unwind_on_signals():
                return runner.run_case(converter, self.case, forbid_losses=losses, keep=keep, is_known=is_known)
        except kit.SetupError as error:
            message = escape_lines(str(error))
        pytest.fail(message, pytrace=False)


def _format_failure(result: kit.CaseResult, errors: list[kit.Finding]) -> str:
    errors = [replace(error, log="") for error in errors]  # The complete log is appended below.
    sections = [format_finding_group(kit.Report("run", errors, ""), group, 20) for group in group_by_severity(errors)]
    sections += [escape_lines(result.failure.log)] if result.failure else []
    sections += [escape_lines(f"kept in {result.kept}")] if result.kept else []
    return _replace_write_option("\n\n".join(sections))


def _replace_write_option(text: str) -> str:
    return text.replace("`--write-baseline`", f"`{WRITE_OPTION}`")


def escape_lines(text: str) -> str:
    return "\n".join(map(escape_text, text.splitlines()))
