"""Run a converter on generated recordings, and shrink the first failure."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding, has_no_errors
from gemini_conformance.fuzz.examples import check_reference_output
from gemini_conformance.fuzz.generator import generate_operations
from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.fuzz.shrinking import Operations, shrink
from gemini_conformance.judge.verdict import Verdict, merge_verdicts
from gemini_conformance.suite import runner
from gemini_conformance.suite.baseline.known import (
    partition_result_findings,
    read_known_rules,
    require_kept_facts,
    suggest_known_rules,
)
from gemini_conformance.suite.cases import Case, to_string_list
from gemini_conformance.suite.converters import Converter, Reference
from gemini_conformance.suite.keep_alive import STATELESS
from gemini_conformance.suite.new_cases import compute_files_digest, save_case, write_case
from gemini_conformance.suite.runner import count_errors_by_rule
from gemini_conformance.suite.scope import get_scope
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.temporary import create_temporary_directory
from gemini_conformance.util.workers import prefetch_map

_MIN_EXAMPLES_PER_WORKER = 40
_MAX_WORKERS = 2
"""Preparing a recording takes little longer than judging it, so more workers would be idle."""


class Fuzzing(Struct):
    verdict: Verdict
    """The verdict on the smallest failure, or on all recordings if none failed. It omits known failures."""
    examples: int
    """The number of distinct recordings that were judged, up to the first failure."""
    saved: Path | None = None
    """The case directory of the smallest failure."""
    known: list[Finding] = []
    """One finding for each of `known_rules` that failed."""

    @property
    def passed(self) -> bool:
        return self.verdict.passed


class _Example(Struct):
    """A generated recording on disk, with the reference's output."""

    operations: Operations
    digest: str
    case: Case
    reference_findings: list[Finding]


def _prepare_example(work_directory: Path, operations: Operations) -> _Example:
    harness = simulate_operations(operations)
    case = write_case(harness.project.files, Path(tempfile.mkdtemp(dir=work_directory)))
    reference_findings = list(check_reference_output(harness, case))
    return _Example(operations, compute_files_digest(harness.project.files), case, reference_findings)


class _ExampleRunner:
    """Runs the converter once on each distinct recording, and caches the verdict."""

    def __init__(self, converter: Converter, known_rules: frozenset[str], work_directory: Path) -> None:
        self._converter, self._known_rules, self._work_directory = converter, known_rules, work_directory
        self.verdicts: dict[str, Verdict] = {}
        self.known: dict[str, Finding] = {}

    def judge_operations(self, operations: Operations) -> Verdict:
        return self.judge_example(_prepare_example(self._work_directory, operations))

    def judge_example(self, example: _Example) -> Verdict:
        """Return the verdict on `example`, and delete its files."""
        digest, case = example.digest, example.case
        if example.reference_findings:
            if isinstance(self._converter, Reference):  # A wrong reference must not fail another converter.
                self.verdicts[digest] = Verdict(example.reference_findings)
        elif digest not in self.verdicts and case.is_within(get_scope(self._converter)):
            result = runner.run_case(self._converter, case, is_known=self._has_only_known_errors)
            new_findings, known_findings = partition_result_findings(result, self._known_rules)
            self.verdicts[digest] = replace(result.verdict, findings=new_findings)
            for finding in known_findings:
                self.known.setdefault(finding.rule.id, _strip_locations(finding))
        shutil.rmtree(case.folder, ignore_errors=True)
        return self.verdicts.get(digest, Verdict())

    def shrink_failure(self, failing: Operations, rule_id: str, timeout: float) -> Operations:
        if rule_id == STATELESS.id:  # The cause lies in an earlier recording.
            return failing
        deadline = time.monotonic() + timeout

        def is_failing(operations: Operations) -> bool:
            return time.monotonic() < deadline and rule_id in count_errors_by_rule(self.judge_operations(operations))

        return shrink(failing, is_failing)

    def _has_only_known_errors(self, result: runner.CaseResult) -> bool:
        return has_no_errors(partition_result_findings(result, self._known_rules)[0])


def fuzz_converter(
    command: Sequence[str] | Converter = (),
    *,
    examples: int = 100,
    seed: int = 0,
    all_writers: bool = False,
    save: str | Path = "fuzz-failures",
    shrink_time: float = 30,
    timeout: float = runner.DEFAULT_TIMEOUT,
    baseline: str | Path | None = None,
    jobs: int = 1,
    on_example: Callable[[], None] = lambda: None,
    known_rules: Iterable[str] = (),
) -> Fuzzing:
    """Judge the converter `command` on generated recordings, or by default the reference against the ground truth.

    The first failure of a rule that is not in `known_rules` is shrunk for up to `shrink_time` seconds, and saved
    as a new case directory under `save`. With `jobs` above 1, worker processes prepare the next recordings.
    `baseline` waives nothing: the hint for a rule that it lists suggests `--known-rule`.
    Raises SetupError if `command` cannot start, or the case cannot be saved.
    """
    if examples < 1:
        raise SetupError(f"examples must be at least 1, got {examples}.")
    converter = runner.to_converter(command, timeout)
    baseline_rules = read_known_rules(baseline)
    sequences = generate_operations(examples, seed, all_writers=all_writers)
    workers = min(jobs - 1, examples // _MIN_EXAMPLES_PER_WORKER, _MAX_WORKERS)
    with (
        runner.manage_converter(converter),
        create_temporary_directory() as work_directory,
        closing(prefetch_map(partial(_prepare_example, work_directory), sequences, workers=workers)) as prepared,
    ):
        example_runner = _ExampleRunner(converter, frozenset(to_string_list(known_rules)), work_directory)
        for example in prepared:
            if failed_rules := list(count_errors_by_rule(example_runner.judge_example(example))):
                judged_count, known = len(example_runner.verdicts), list(example_runner.known.values())
                smallest = example_runner.shrink_failure(example.operations, failed_rules[0], shrink_time)
                verdict = example_runner.judge_operations(smallest)
                rule_ids = list(dict.fromkeys([failed_rules[0], *count_errors_by_rule(verdict)]))
                why = f"Generated by `fuzz --seed {seed}`, and shrunk."
                files = simulate_operations(smallest).project.files
                case_directory = save_case(files, Path(save), why, rule_ids).folder
                findings = suggest_known_rules(verdict.findings, baseline_rules)
                verdict.findings = [replace(finding, case=case_directory.as_posix()) for finding in findings]
                return Fuzzing(verdict, judged_count, case_directory, known)
            on_example()
    verdict = merge_verdicts(example_runner.verdicts.values())
    first_warning_by_rule = {finding.rule.id: finding for finding in reversed(verdict.findings)}
    verdict.findings = list(map(_strip_locations, first_warning_by_rule.values()))
    known = require_kept_facts(verdict, list(example_runner.known.values()))
    return Fuzzing(verdict, len(example_runner.verdicts), known=known)


def _strip_locations(finding: Finding) -> Finding:
    """Return `finding` without references to its recording, which has been deleted."""
    return replace(finding, case=None, session=None, recording=None, output=None)
