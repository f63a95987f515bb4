"""Judge existing output against the reference converter or a case's snapshots."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gemini_conformance.conversion.families import SessionFamily, index_families
from gemini_conformance.conversion.output_files import write_standalone_file
from gemini_conformance.findings import Finding, downgrade_errors
from gemini_conformance.formats.asr.format import ASR
from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.formats.registry import find_outputs
from gemini_conformance.judge.losses import parse_forbidden_losses
from gemini_conformance.judge.outputs import Mapper, judge_outputs
from gemini_conformance.judge.protocols import Output, OutputFormat
from gemini_conformance.judge.session import Expectation
from gemini_conformance.judge.verdict import LostFact, Verdict
from gemini_conformance.model.session import Session
from gemini_conformance.model.value_pool import ValuePool
from gemini_conformance.native.discovery import RecordedSession, discover_sessions
from gemini_conformance.redaction import redact_text
from gemini_conformance.redaction.session_secrets import SessionSecrets, merge_secrets
from gemini_conformance.suite.cases import Case, to_string_list
from gemini_conformance.suite.named_scopes import add_scope_advice, is_picklable
from gemini_conformance.suite.scope import FULL, Scope
from gemini_conformance.suite.secret_masking import find_case_secrets, judge_with_secrets, mask_findings
from gemini_conformance.suite.signatures import find_signed_ids, find_signed_ids_in_directory
from gemini_conformance.util.errors import SetupError, format_os_error
from gemini_conformance.util.jsonio import JsonObject, decode
from gemini_conformance.util.temporary import create_temporary_directory
from gemini_conformance.util.workers import ProgressCallback, map_in_workers, run_in_subprocess

type RecordLoader = Callable[[], Iterable[JsonObject]]


def check(
    recordings: str | Path,
    output: str | Path,
    *,
    jobs: int = 1,
    on_progress: ProgressCallback | None = None,
    scope: Scope = FULL,
    forbid_losses: Iterable[str] = (),
    known_rules: Iterable[str] = (),
) -> Verdict:
    """Judge a converter's `output` for `recordings`. Each is a file or a directory.

    Up to `jobs` processes share the sessions. `on_progress` receives the processed and the total byte count.
    The errors of `known_rules` become warnings, unless `output` keeps no fact at all.
    Raises SetupError if a path cannot be read, or `recordings` contains no session.
    """
    output = Path(output)
    if output.exists() and not (output.is_file() or output.is_dir()):
        advice = "Redirect the converter's output to a file."
        raise SetupError(f"output must be a regular file or a directory, got {output}. {advice}")
    discovery = discover_sessions([Path(recordings)])
    if not discovery.sessions:
        first = next(iter(discovery.findings), None)
        cause = f" {first.recording.file}: {first.message}" if first and first.recording else ""
        raise SetupError(f"There are no sessions in {recordings}.{cause}")
    jobs = jobs if is_picklable(scope) else 1
    sizes = [session.size for session in discovery.sessions]
    map_tasks = partial(map_in_workers, sizes=sizes, jobs=jobs, on_progress=on_progress)
    try:
        with _open_expectations(discovery.sessions, jobs) as expectations:
            verdict = _judge_in_scope(expectations, find_outputs(output), scope, forbid_losses, map_tasks)
    except OSError as error:
        raise SetupError(format_os_error(error)) from None
    except MemoryError:
        advice = "Check fewer sessions at a time, with --jobs 1."
        raise SetupError(f"There is not enough memory to judge {output}. {advice}") from None
    _resolve_segment_paths(verdict.findings, discovery.sessions)
    _resolve_segment_paths(verdict.lost, discovery.sessions)
    if verdict.total.kept:
        verdict.findings = downgrade_errors(verdict.findings, to_string_list(known_rules))
    # An unreadable recording is not a bug of the converter.
    verdict.findings += [replace(item, rule=replace(item.rule, severity="warning")) for item in discovery.findings]
    return verdict


def check_case(
    case: Case,
    outputs: Sequence[Output],
    forbid_losses: Iterable[str] = (),
    default_format: OutputFormat = ASR,
    *,
    map_tasks: Mapper = map,
    case_secrets: dict[str, SessionSecrets] | None = None,
) -> Verdict:
    """Judge a converter's `outputs` for `case` against its snapshots. `default_format` applies if there are none.

    `case_secrets` is the result of `find_case_secrets`, if the caller has it.
    """
    snapshots = {next(_read_records(path))["sessionId"]: path for path in case.list_expected_files()}
    alternatives = _load_case_alternatives(case)
    if missing_ids := alternatives.keys() - snapshots.keys():
        raise SetupError(f"{case.expected} lacks the expected output of {len(missing_ids)} of the case's sessions.")
    secrets = defaultdict(SessionSecrets, find_case_secrets(case) if case_secrets is None else case_secrets)
    expectations = [
        _create_expectation(
            key,
            partial(secrets.__getitem__, key),
            partial(find_signed_ids_in_directory, case.recordings_directory, key),
            partial(_read_records, path),
            *alternatives.get(key, ()),
        )
        for key, path in snapshots.items()
    ]
    verdict = _judge_in_scope(expectations, outputs, case.scope, forbid_losses, map_tasks, default_format)
    if case.is_home:  # A segment name does not include the project.
        sessions = discover_sessions([case.recordings_directory]).sessions
        _resolve_segment_paths(verdict.findings, sessions, case.folder)
        _resolve_segment_paths(verdict.lost, sessions, case.folder)
    return verdict


def list_alternatives(session: RecordedSession, family: SessionFamily | None = None) -> list[RecordLoader]:
    """Return the other correct outputs: without the recovered segments, or with a gap for an unterminated line."""
    intact_segments = [segment for segment in session.segments if not segment.is_recovered]
    variants, family = [session], family or SessionFamily([session])
    if intact_segments and intact_segments != session.segments:
        variants.append(replace(session, segments=intact_segments))
    loaders: list[RecordLoader] = [partial(family.serialize_records, variant) for variant in variants[1:]]
    for variant in variants:
        if any(segment.unterminated_line_offset is not None for segment in variant.segments):
            loaders.append(partial(family.serialize_records, variant, open_tail_is_gap=True))
    return loaders


def _judge_in_scope(
    expectations: list[Expectation],
    outputs: Sequence[Output],
    scope: Scope,
    forbid_losses: Iterable[str],
    map_tasks: Mapper,
    default_format: OutputFormat = ASR,
) -> Verdict:
    policy = scope.create_policy(parse_forbidden_losses(forbid_losses))
    verdict = judge_outputs(
        expectations,
        outputs,
        default_format,
        policy,
        map_=lambda judge, tasks: map_tasks(partial(judge_with_secrets, judge), tasks),
    )
    verdict.findings = add_scope_advice(mask_findings(verdict.findings, merge_secrets(verdict.secrets)), scope)
    return verdict


def _create_expectation(
    session_id: str,
    load_secrets: Callable[[], SessionSecrets],
    load_signed_ids: Callable[[], set[str]],
    *record_loaders: RecordLoader,
) -> Expectation:
    load, *load_alternatives = (partial(_load_session, loader) for loader in record_loaders)
    return Expectation(session_id, load, load_alternatives, load_secrets, load_signed_ids)


def _load_session(load_records: RecordLoader, pool: ValuePool) -> Session:
    return read_session(load_records(), pool)


def _load_case_alternatives(case: Case) -> dict[str, list[RecordLoader]]:
    """Return the alternatives by session ID. Only a built-in case has snapshots of them."""
    if not case.is_builtin:
        sessions = discover_sessions([case.recordings_directory]).sessions
        families = index_families(sessions)
        return {session.id: list_alternatives(session, families[session.id]) for session in sessions}
    alternatives: dict[str, list[RecordLoader]] = {}
    for path in sorted(case.alternatives_directory.glob("*.jsonl")):
        alternatives.setdefault(next(_read_records(path))["sessionId"], []).append(partial(_read_records, path))
    return alternatives


@contextmanager
def _open_expectations(sessions: list[RecordedSession], jobs: int) -> Iterator[list[Expectation]]:
    """Yield the reference's output for each session. A single session is converted while the output is read."""
    if len(sessions) > 1:
        families = index_families(sessions)
        yield [
            _create_expectation(
                s.id,
                families[s.id].find_secrets,
                partial(find_signed_ids, s),
                partial(families[s.id].iter_records, s),
                *list_alternatives(s, families[s.id]),
            )
            for s in sessions
        ]
        return
    (session,) = sessions
    with create_temporary_directory() as directory:
        path = directory / "expected"  # A file, so that the fold's memory is freed before judging.
        with run_in_subprocess(partial(write_standalone_file, session, path), size=session.size, jobs=jobs) as wait:
            load_records = partial(_read_spooled_records, wait, path)
            load_signed_ids = partial(find_signed_ids, session)
            yield [_create_expectation(session.id, wait, load_signed_ids, load_records, *list_alternatives(session))]


def _read_spooled_records(wait_for_writer: Callable[[], object], path: Path) -> Iterator[JsonObject]:
    wait_for_writer()
    return _read_records(path)


def _read_records(path: Path) -> Iterator[JsonObject]:
    with path.open("rb", buffering=1 << 16) as file:
        yield from map(decode, file)


def _resolve_segment_paths[T: (Finding, LostFact)](
    items: list[T], sessions: list[RecordedSession], root: Path | None = None
) -> None:
    """Replace the segment name in each item's `recording` with its path, relative to any `root`, in place."""
    paths = {  # The expected output has redacted session IDs and segment names.
        (session_id, redact_text(segment.name)): segment.path.relative_to(root).as_posix()
        if root
        else str(segment.path)
        for session in (sessions if items else ())
        for session_id in (session.id, redact_text(session.id))
        for segment in session.segments
    }
    for index, item in enumerate(items):
        if item.recording and item.session and (path := paths.get((item.session, item.recording.file))):
            items[index] = replace(item, recording=replace(item.recording, file=path))
