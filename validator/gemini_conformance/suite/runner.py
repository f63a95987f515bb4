"""Run a converter over cases, and judge what it writes."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import EXCERPT_LENGTH, Finding, Rule, format_count
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.judge.losses import parse_forbidden_losses
from gemini_conformance.judge.outputs import Mapper
from gemini_conformance.judge.verdict import Verdict, merge_verdicts
from gemini_conformance.redaction.session_secrets import merge_secrets, use_secrets
from gemini_conformance.suite import (
    excerpts,
    failure_artifacts,
    format_probe,
    homes,
    judge_pool,
    keep_alive,
    output_check,
    process,
    recording_guard,
    second_read,
    selection,
)
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.converters import Converter, Failure, Reference, enable_input_mode, get_input_mode
from gemini_conformance.suite.new_cases import write_files
from gemini_conformance.suite.scope import FULL, Scope, get_scope
from gemini_conformance.suite.secret_masking import find_case_secrets, mask_findings
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.signals import unwind_on_signals
from gemini_conformance.util.temporary import create_temporary_directory
from gemini_conformance.util.workers import get_cpu_count
from gemini_conformance.version import __version__
lazy from gemini_conformance.formats.atif.format import ATIF_V1

FINISHES = Rule(
    "run/finishes",
    "A converter ends within the limits of time and output. It exits 0, "
    "unless the case contains a file that cannot be converted, or that a converter may leave out.",
    "Fix the crash or timeout. Exit with status 0 even if the output contains a gap or declares a loss. "
    "`--keep DIR` saves the input and the standard error.",
    source="ASR-067",
)
DEFAULT_TIMEOUT = 60.0
EXCERPTS = 3
"""The number of findings, for each case and rule, that get source excerpts."""
_MAX_FINDINGS_PER_RULE = 500


class CaseResult(Struct):
    case: Case
    verdict: Verdict
    failure: Failure | None = None
    """Why the case broke `run/finishes`."""
    seconds: float = 0.0
    kept: Path | None = None
    """The directory with the case's saved input and output."""


class Run(Struct):
    results: list[CaseResult]
    scope: Scope = FULL
    """Cases with nothing in scope did not run."""

    @property
    def verdict(self) -> Verdict:
        return merge_verdicts(result.verdict for result in self.results)

    @property
    def passed(self) -> bool:
        return all(result.verdict.passed for result in self.results)


def has_passed(result: CaseResult) -> bool:
    return result.verdict.passed


def run(
    command: Sequence[str] | Converter = (),
    cases: Iterable[Case] | None = None,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    on_result: Callable[[CaseResult], None] | None = None,
    forbid_losses: Iterable[str] = (),
    keep: str | Path | None = None,
    is_known: Callable[[CaseResult], bool] = has_passed,
    whole_home: bool = False,
    incremental: bool = False,
) -> Run:
    """Judge a command line, any `Converter`, or the reference, on `cases` or on those of the pinned writer.

    Each failing case's files are saved under `keep`. `is_known` is passed to `run_case`.
    `whole_home` and `incremental` are as for `load_converter`. Home cases run only for a converter that reads homes.
    Raises SetupError when the command cannot start.
    """
    cases = selection.select_cases() if cases is None else list(cases)
    converter = enable_input_mode(to_converter(command, timeout), whole_home=whole_home, incremental=incremental)
    if cases and not (cases := [case for case in cases if homes.can_present(case, converter)]):
        raise SetupError("Each of these cases is a whole home, so it needs --whole-home.")
    scope = get_scope(converter)
    cases = [case for case in cases if case.is_within(scope)]
    if not cases:
        raise SetupError("None of these cases is in the adapter's scope." if scope.limits else "There is no case.")
    if jobs is not None and jobs < 1:
        raise SetupError(f"jobs must be at least 1, got {jobs}.")
    forbidden_losses = parse_forbidden_losses(forbid_losses)
    judge_case = partial(run_case, converter, forbid_losses=forbidden_losses, keep=keep, is_known=is_known)
    if keep is not None:
        failure_artifacts.claim_directory(Path(keep))
    worker_count = 1 if isinstance(converter, Reference) else jobs or get_cpu_count()
    futures, results = [], []
    with (
        manage_converter(converter),
        judge_pool.open_judge_pool(worker_count, len(cases), scope) as map_tasks,
        ThreadPoolExecutor(worker_count) as pool,
    ):
        try:
            for case in cases:
                futures.append(pool.submit(judge_case, case, map_tasks=map_tasks))
            for future in futures:
                results.append(future.result())
                if on_result:
                    on_result(results[-1])
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while unfinished := [future for future in futures if not future.done()]:
                converter.stop()  # Repeatedly, because a case may be about to start its process.
                wait(unfinished, timeout=0.1)
    return Run(results, scope)


@contextmanager
def manage_converter(converter: Converter) -> Iterator[None]:
    """Wrap calls of `run_case`, and stop `converter` on exit, including on an exception or signal."""
    with unwind_on_signals():
        try:
            yield
        finally:
            converter.stop()


def to_converter(command: Sequence[str] | Converter, timeout: float) -> Converter:
    """Wrap `command`. An empty list selects the reference. An empty string does not: it may be an unset variable."""
    if isinstance(command, Converter):
        return command
    return process.Command(command, timeout) if command or command == "" else Reference()


def run_case(
    converter: Converter | None,
    case: Case,
    *,
    forbid_losses: Iterable[str] = (),
    keep: str | Path | None = None,
    is_known: Callable[[CaseResult], bool] = has_passed,
    map_tasks: Mapper = map,
) -> CaseResult:
    """Judge `converter`, or the reference if it is None, on `case`. `keep` must have passed `claim_directory`.

    If `is_known` rejects the result of a reused keep-alive process, the case is retried in a new process.
    """
    case = replace(case, scope=get_scope(converter))
    forbidden_losses = parse_forbidden_losses(forbid_losses)
    converter, kept_directory = converter or Reference(), None if keep is None else Path(keep, case.name)
    convert_and_judge = partial(_convert_and_judge, converter, forbidden_losses, map_tasks=map_tasks)
    with refresh_expected(case) as current_case, convert_and_judge(current_case) as (result, output_directory):
        is_new_failure = not is_known(result)
        command = getattr(converter, "command", converter)  # An adapter wraps its command.
        lost_rules = () if result.failure else count_losses_by_rule(result.verdict)
        rules = {*count_errors_by_rule(result.verdict), *lost_rules}
        if is_new_failure and isinstance(command, keep_alive.KeepAliveCommand) and command.may_be_leaking(rules):
            previous_case_count = command.restart()
            with convert_and_judge(current_case) as (retry_result, _):
                leaks = list(_find_state_leaks(result, retry_result, previous_case_count))
            command.record_retry(rules, is_reproduced=not leaks)
            result = retry_result
            result.verdict.findings += leaks
        if kept_directory:
            shutil.rmtree(kept_directory, ignore_errors=True)
        if get_input_mode(converter).incremental:
            result.verdict.findings += _judge_second_reads(converter, forbidden_losses, result, kept_directory)
        if kept_directory and (is_new_failure or not result.verdict.passed):
            failure_artifacts.save_artifacts(kept_directory, converter, current_case, output_directory, result.failure)
            result.kept = kept_directory
    result.case = case
    return result


def _judge_second_reads(
    converter: Converter, forbidden_losses: frozenset[str], fresh: CaseResult, kept_directory: Path | None
) -> list[Finding]:
    """Convert the case after each of its earlier states. Return the findings that the `fresh` result lacks."""
    if fresh.failure or recording_guard.READ_ONLY.id in count_errors_by_rule(fresh.verdict):
        return []  # Any further findings would only be consequences.
    case, findings = fresh.case, []
    for change in second_read.CHANGES:
        if not (earlier_files := change.derive_earlier_files(case.folder)):
            continue
        with _convert_and_judge(converter, forbidden_losses, case, earlier_files) as (result, output_directory):
            regressions = list(second_read.find_regressions(fresh.verdict, result.verdict, change))
            if regressions and kept_directory:
                target = kept_directory / change.name
                failure_artifacts.save_artifacts(
                    target, converter, case, output_directory, result.failure, earlier_files
                )
        findings += [replace(finding, case=case.name) for finding in _limit_findings(regressions)]
    return findings


@contextmanager
def refresh_expected(case: Case) -> Iterator[Case]:
    """Yield `case` with regenerated expected output if another release wrote it: it may lack newly preserved facts."""
    producers = () if case.is_builtin else (records[0].get("producer", {}) for records in case.read_expected_sessions())
    if all(producer.get("version") == __version__ for producer in producers):
        yield case
        return
    with create_temporary_directory() as expected_directory:
        Reference().convert(case.recordings_directory, expected_directory)
        yield replace(case, expected=expected_directory)


@contextmanager
def _convert_and_judge(
    converter: Converter,
    forbidden_losses: frozenset[str],
    case: Case,
    earlier_files: dict[str, bytes] | None = None,
    map_tasks: Mapper = map,
) -> Iterator[tuple[CaseResult, Path]]:
    """Yield the result of `case` and its output directory, which is deleted on exit.

    With `earlier_files`, the converter first reads the case with those contents, and that output is not judged.
    """
    case_secrets = find_case_secrets(case)
    secrets = merge_secrets(case_secrets.values())
    with create_temporary_directory() as directory, use_secrets(secrets):
        input_directory, output_directory = directory / "input", directory / "output"
        case_directory = homes.copy_input(case, input_directory, converter)
        recording_names = recording_guard.list_recordings(case_directory)
        recording_changes: list[Finding] = []

        def convert_once() -> tuple[Failure | None, float]:
            output_directory.mkdir(exist_ok=True)
            checksums = recording_guard.compute_checksums(case_directory, recording_names)
            start_time = time.monotonic()
            failure = converter.convert(input_directory, output_directory)
            seconds = time.monotonic() - start_time
            recording_changes.extend(recording_guard.find_changes(case_directory, checksums))
            return failure, seconds

        if earlier_files:
            write_files(earlier_files, case_directory)
            convert_once()
            second_read.restore_files(case.folder, case_directory, earlier_files)
        failure, seconds = convert_once()

        outputs = [] if failure and not failure.orderly else format_probe.read_outputs(output_directory)
        verdict = output_check.check_case(
            case, outputs, forbidden_losses, map_tasks=map_tasks, case_secrets=case_secrets
        )
        if not (outputs or failure or verdict.passed):  # ATIF v1 cannot represent a session with no turn.
            v1_verdict = output_check.check_case(case, outputs, forbidden_losses, ATIF_V1)
            verdict = v1_verdict if v1_verdict.passed and format_probe.probe_format(converter) is ATIF_V1 else verdict
        result = CaseResult(case, verdict, seconds=seconds)
        if failure and not (failure.orderly and (outputs or verdict.passed) and _has_skippable_file(case)):
            result.failure = failure = replace(failure, log=secrets.mask(failure.log))
            # Findings on the partial output would only be consequences of the failure.
            log = failure.log[-EXCERPT_LENGTH:]
            verdict.findings = [Finding(FINISHES, failure.message, log=log, log_quote=failure.log_quote)]
        verdict.findings += recording_changes
        paths = {output.name: output.path for output in outputs}
        findings = (
            replace(finding, case=case.name)
            for finding in mask_findings(list(_limit_findings(verdict.findings)), secrets)
        )
        verdict.findings = excerpts.attach_excerpts(
            findings, EXCERPTS, case.folder.joinpath, lambda name: paths.get(name, output_directory / name)
        )
        yield result, output_directory


def _has_skippable_file(case: Case) -> bool:
    """Return whether `case` has a file that is unconvertible, or that the reference only recovers."""
    segments = (*get_extension(records[0]).get("segments", ()) for records in case.read_expected_sessions())
    return bool(case.manifest.unconvertible) or any(segment.get("recovered") for segment in segments)


def _find_state_leaks(reused: CaseResult, retry: CaseResult, previous_case_count: int) -> Iterator[Finding]:
    """Yield a finding if the result of the `reused` process is worse than the `retry` in a new process."""
    extra_errors = count_errors_by_rule(reused.verdict) - count_errors_by_rule(retry.verdict)
    extra_losses = count_losses_by_rule(reused.verdict) - count_losses_by_rule(retry.verdict)
    rule, previous_cases = keep_alive.STATELESS, format_count(previous_case_count, "other case")
    prefix = f"After {previous_cases} in one process, but not in a fresh one, the converter"
    if first := next((finding for finding in reused.verdict.findings if finding.rule.id in extra_errors), None):
        yield replace(first, rule=rule, message=f"{prefix} broke {first.rule.id}: {first.message}", advice=None)
    elif extra_losses and not retry.failure:
        yield Finding(rule, f"{prefix} lost facts of {', '.join(sorted(extra_losses))}.", case=reused.case.name)


def count_errors_by_rule(verdict: Verdict) -> Counter[str]:
    return Counter(finding.rule.id for finding in verdict.findings if finding.severity == "error")


def count_losses_by_rule(verdict: Verdict) -> Counter[str]:
    return Counter({rule_id: tally.lost for rule_id, tally in verdict.rules.items() if tally.lost})


def _limit_findings(findings: list[Finding]) -> Iterator[Finding]:
    """Cap the findings of each rule, so that a converter that logs into its output cannot exhaust memory."""
    counts: Counter[str] = Counter()
    for finding in findings:
        counts[finding.rule.id] += 1
        if counts[finding.rule.id] <= _MAX_FINDINGS_PER_RULE:
            yield finding
