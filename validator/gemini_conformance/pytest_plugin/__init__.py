"""A pytest plugin that generates one test for each case. pytest loads it in every project, so it imports little."""

from __future__ import annotations  # pluggy evaluates hook annotations, and older pytest versions lack these types.

from typing import Any

import pytest

import gemini_conformance as kit
from gemini_conformance.pytest_plugin.cases import WRITE_OPTION, GeminiCase, SuiteState, escape_lines

_STATES = pytest.StashKey[list[SuiteState]]()
_WORKER_HINTS = pytest.StashKey[set[str]]()
_HINTS_KEY = "gemini_conformance_hints"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("gemini-conformance").addoption(
        WRITE_OPTION, action="store_true", help="Record the conformance failures of this run as known."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gemini_conformance(**settings): the cases and the baseline of `gemini_case`")
    if config.getoption(WRITE_OPTION) and config.getoption("dist", "no") != "no":  # xdist hides a worker's error.
        raise pytest.UsageError(f"{WRITE_OPTION} needs all results in one process. Add -n 0.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "gemini_case" not in metafunc.fixturenames:
        return
    markers = list(metafunc.definition.iter_markers("gemini_conformance"))  # The closest is first.
    try:
        if any(marker.args for marker in markers):
            raise kit.SetupError('The marker takes only keywords, such as baseline="known-failures.toml".')
        state = SuiteState(metafunc.config, {**marker.kwargs for marker in reversed(markers)})
    except kit.SetupError as error:
        raise pytest.Collector.CollectError(escape_lines(str(error))) from None
    metafunc.config.stash.setdefault(_STATES, []).append(state)
    tests = [pytest.param(GeminiCase(case, state), id=case.name) for case in state.cases]
    if state.baseline and not state.baseline.writes and (stale := list(state.baseline.check_stale_entries())):
        tests.append(pytest.param(stale, id=stale[0].rule.id))
    metafunc.parametrize("gemini_case", tests, indirect=True)


@pytest.fixture
def gemini_case(request: pytest.FixtureRequest) -> GeminiCase:
    """One case of the corpus. Pass your converter to its `check`."""
    if isinstance(request.param, GeminiCase):
        return request.param
    stale = [f"{item.output.file}: {item.message} Remove it, or run with {WRITE_OPTION}." for item in request.param]
    pytest.fail(escape_lines("\n".join(stale)), pytrace=False)


def pytest_sessionfinish(session: pytest.Session) -> None:
    states = session.config.stash.get(_STATES, [])
    if hasattr(session.config, "workeroutput"):  # xdist sends it to the controller.
        session.config.workeroutput[_HINTS_KEY] = [*state.hints for state in states]
    for state in states:
        for converter in state.converters.values():
            converter.stop()
    for state in states:
        if state.baseline and state.results:
            try:
                state.baseline.write(state.results)
            except kit.SetupError as error:
                pytest.exit(escape_lines(str(error)), pytest.ExitCode.USAGE_ERROR)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Collect the baseline hints of an xdist worker. One that crashed has no `workeroutput`."""
    node.config.stash.setdefault(_WORKER_HINTS, set()).update(getattr(node, "workeroutput", {}).get(_HINTS_KEY, ()))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    """Print the baseline hints here, because many projects turn warnings into errors."""
    hints = {*state.hints for state in config.stash.get(_STATES, [])}
    for line in sorted(hints | config.stash.get(_WORKER_HINTS, set())):
        terminalreporter.write_line(line, yellow=True)
