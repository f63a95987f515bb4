"""Run scenarios with a gemini-cli release, and save each as a case."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from msgspec import Struct

from gemini_conformance.capture import script
from gemini_conformance.capture.acp import drive_acp
from gemini_conformance.capture.provenance import Provenance, write_manifest
from gemini_conformance.capture.releases import Release, find_release, find_required_program
from gemini_conformance.capture.rules import NOT_DRIVEN
from gemini_conformance.capture.sandbox import NODE_SCRIPTS, Sandbox, build_node_command, create_sandbox
from gemini_conformance.capture.scenarios import load_scenarios
from gemini_conformance.capture.script import Scenario, ScenarioError
from gemini_conformance.conversion.runner import convert
from gemini_conformance.findings import Finding, format_count, has_no_errors
from gemini_conformance.native.releases import LEGACY, get_dialect
from gemini_conformance.suite.cases import Case, load_cases
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.signals import unwind_on_signals
from gemini_conformance.util.workers import get_cpu_count
from gemini_conformance.version import PINNED_WRITER
lazy from gemini_conformance.capture.terminal import drive_terminal  # Windows has no termios.

type _HomeCallback = Callable[[Scenario, Path], None]


class Capture(Struct):
    writer: str
    cases: list[Case]
    """One case for each scenario that completed, with the scenario's name."""
    findings: list[Finding]
    release: Release | None = None

    @property
    def passed(self) -> bool:
        return has_no_errors(self.findings)


@unwind_on_signals()
def capture_writer(
    writer: str | Path,
    output: str | Path,
    scenarios: Iterable[Scenario] | None = None,
    *,
    jobs: int | None = None,
    on_done: Callable[[Scenario], None] | None = None,
    on_home: _HomeCallback | None = None,
) -> Capture:
    """Record `scenarios` with the release `writer` (a version, an npm tag or a path) in the directory `output`.

    A scenario that fails produces a finding and no case. `on_home` receives each scenario's temporary home
    directory, in that scenario's thread, just before it is deleted.
    Raises SetupError if Node.js, npm or the release is missing, or `output` is not empty.
    """
    output_directory, scenarios = Path(output), load_scenarios() if scenarios is None else list(scenarios)
    if sys.platform == "win32":
        raise SetupError("Capturing needs Linux or macOS. On Windows, use WSL.")
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise SetupError(f"output must be a new or empty directory, got {output_directory}.")
    recorder = _ScenarioRecorder(find_release(writer), scenarios, output_directory, on_home)
    output_directory.mkdir(parents=True, exist_ok=True)
    findings: list[Finding] = []
    # More threads than CPUs, since a scenario spends much of its time waiting.
    with ThreadPoolExecutor(jobs or min(2 * get_cpu_count(), 12)) as pool:
        try:
            slowest_first = sorted(scenarios, key=lambda scenario: -scenario.estimated_cost)
            futures = {pool.submit(recorder.record_scenario, scenario): scenario for scenario in slowest_first}
            for future in as_completed(futures):
                findings += future.result()
                if on_done:
                    on_done(futures[future])
        except BaseException:
            recorder.stop_event.set()
            pool.shutdown(cancel_futures=True)
            raise
    findings.sort(key=lambda finding: finding.case or "")
    cases = load_cases(corpus=output_directory) if len(findings) < len(scenarios) else []
    if cases:
        findings += recorder.run_loader([case.folder for case in cases])
    return Capture(recorder.release.version, cases, findings, recorder.release)


class _ScenarioRecorder:
    def __init__(
        self, release: Release, scenarios: list[Scenario], output_directory: Path, on_home: _HomeCallback | None
    ) -> None:
        self.release, self._output_directory, self._on_home = release, output_directory, on_home
        self.stop_event = threading.Event()
        actions = [*scenario.actions for scenario in scenarios]
        versions = {action.writer for action in actions if isinstance(action, script.Launch) and action.writer}
        self._extra_releases = {version: find_release(version) for version in versions}
        # A legacy release only calls `JSON.parse`, so load its files with the pinned release.
        self._loader = find_release(PINNED_WRITER) if get_dialect(release.version) == LEGACY else release
        command = [find_required_program("node"), "--version"]
        self._node_version = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    def record_scenario(self, scenario: Scenario, *, is_retry: bool = False) -> list[Finding]:
        """Save `scenario` as a case, or return a finding if two attempts fail."""
        try:
            self._record_attempt(scenario, is_retry=is_retry)
        except ScenarioError as error:
            if is_retry or self.stop_event.is_set():
                message = f"gemini-cli {self.release.version} could not be driven: {str(error).rstrip('.')}."
                return [Finding(NOT_DRIVEN, message, case=scenario.name)]
            # The key delays may have been too short. The retry uses a new sandbox, so it cannot hide a change.
            return self.record_scenario(scenario, is_retry=True)
        return []

    def _record_attempt(self, scenario: Scenario, *, is_retry: bool) -> None:
        target, launched = self._output_directory / scenario.name, []
        with create_sandbox(scenario, self.stop_event, is_retry=is_retry) as sandbox:
            for action in scenario.actions:
                if isinstance(action, script.TruncateJournal):
                    journal = min(sandbox.find_chats_directory().iterdir())
                    os.truncate(journal, journal.stat().st_size - action.byte_count)
                else:
                    release = self._extra_releases[action.writer] if action.writer else self.release
                    _run_launch(sandbox, release, action)
                    launched.append(release.version)
            sandbox.export_recordings(target, export_all_files=scenario.export_all_files)
            if self._on_home:
                self._on_home(scenario, sandbox.home)
        try:
            convert(target / "chats", target / "expected", use_cache=False)
        except SetupError:
            shutil.rmtree(target)
            raise ScenarioError("its chats directory contains no recognized recording") from None
        version, loader, node = self.release.version, self._loader.version, self._node_version
        inputs, answers, triggered = sandbox.typed_inputs, sandbox.model.answers, sorted(sandbox.model.triggered)
        Provenance(scenario.name, version, launched, loader, node, inputs, answers, triggered).write(target)
        write_manifest(target, scenario, version)

    def run_loader(self, case_directories: list[Path]) -> list[Finding]:
        """Write `loader.json` in each of `case_directories`, in one process, since importing the loader is slow."""
        arguments = (NODE_SCRIPTS / "load.mjs", self._loader.find_core_module(), *map(Path.resolve, case_directories))
        try:
            with create_sandbox(Scenario("loader", ""), self.stop_event) as sandbox:
                sandbox.run_process(build_node_command(*arguments))
        except ScenarioError as error:
            message = f"The loader of {self.release.version} could not be run: {str(error).rstrip('.')}."
            return [Finding(NOT_DRIVEN, message)]
        return []


def _run_launch(sandbox: Sandbox, release: Release, launch: script.Headless | script.Interactive | script.Acp) -> None:
    """Run one process of `release`. Raises ScenarioError unless it requests exactly the replies of `launch`."""
    sandbox.advance_clock(same_minute=launch.same_minute)
    command = build_node_command(release.entry, *(("-m", launch.model) if launch.model else ()), *launch.options)
    match launch:
        case script.Headless():
            sandbox.model.queue_replies(launch.replies)
            if launch.prompt:
                sandbox.typed_inputs.append(launch.prompt)
                command += ["-p", launch.prompt]
            sandbox.run_process(command, may_fail=launch.may_fail)
        case script.Interactive():
            drive_terminal(sandbox, command, launch)
        case script.Acp():
            drive_acp(sandbox, command, launch)
    sandbox.model.reject_unexpected_requests()
    if count := sandbox.model.pending_reply_count:
        raise sandbox.make_error(f"it ended {format_count(count, 'model call')} early")
