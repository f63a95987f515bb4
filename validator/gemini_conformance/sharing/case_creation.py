"""Save scrubbed recordings as cases: complete sessions, or a minimal input for each rule that a converter breaks."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import EXCERPT_LENGTH, Finding, format_count
from gemini_conformance.native.discovery import RecordedSession, discover_sessions
from gemini_conformance.scrubbing.files import Files, ScrubbedCopy, scrub_files
from gemini_conformance.scrubbing.verification import find_leaked_word, find_structural_difference
from gemini_conformance.sharing.crashes import Crash, parse_crash
from gemini_conformance.sharing.file_groups import CONVERT_HINT, RecordingSet, SessionGroup
from gemini_conformance.sharing.shrinking import Shrinker
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.converters import Converter
from gemini_conformance.suite.homes import get_project_directory
from gemini_conformance.suite.new_cases import compute_files_digest, save_case, write_case, write_files
from gemini_conformance.suite.runner import DEFAULT_TIMEOUT, FINISHES, manage_converter, run_case, to_converter
from gemini_conformance.suite.scope import get_scope
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.temporary import create_temporary_directory
from gemini_conformance.util.workers import map_in_workers

type _Errors = dict[_ErrorKey, Finding]
"""The first error of each broken rule."""
_PUBLIC_FILES = {"chats/session-1.jsonl": b'{"sessionId":"s","projectHash":"p","startTime":"2020-01-01T00:00:00Z"}\n'}
"""An input that reproduces a setup error with a log that is safe to print."""


class AddedCase(Struct):
    case: Case
    kept: dict[str, list[str]]
    """The names of the `tools`, `models` and `fixed texts` that were not scrubbed."""
    finding: Finding | None = None
    """How the converter fails on it."""
    is_smallest: bool = True
    """False if shrinking timed out."""


class Addition(Struct):
    added: list[AddedCase] = []
    refusals: list[str] = []
    """Why a session or a broken rule has no case. No message in this object quotes the recordings."""
    notes: list[str] = []

    @property
    def passed(self) -> bool:
        return not self.refusals


class _UnusableCopyError(Exception):
    """A scrubbed copy cannot replace its original."""


def add_cases(
    recordings: str | Path,
    to: str | Path,
    command: Sequence[str] | Converter = (),
    *,
    shrink_time: float = 30,
    timeout: float = DEFAULT_TIMEOUT,
    on_step: Callable[[str], None] = lambda _: None,
    jobs: int = 1,
) -> Addition:
    """Write a scrubbed case under `to` for each session in the path `recordings`, with its subagents.

    If `command` fails on the recordings, write one for each rule that it breaks, each shrunk for up to `shrink_time`
    seconds. `on_step` receives progress messages. Up to `jobs` processes scrub the sessions.
    Raises SetupError when there is no recording, the command cannot start, or `to` cannot be written.
    """
    converter = to_converter(command, timeout) if command or command == "" else None
    addition = Addition()
    try:
        recording_set = RecordingSet(Path(recordings))
        if converter:
            with manage_converter(converter):
                _CaseMinimizer(converter, shrink_time, on_step).add_failures(recording_set, Path(to), addition)
            if addition.added or addition.refusals:
                return addition
            addition.notes.append("The converter breaks no rule on these recordings, so nothing was shrunk.")
        _add_sessions(recording_set, Path(to), on_step, jobs, addition)
    except OSError as error:
        raise SetupError(f"Cannot copy the recordings: {error.strerror}.") from None
    return addition


def _add_sessions(
    recording_set: RecordingSet, to: Path, on_step: Callable[[str], None], jobs: int, addition: Addition
) -> None:
    def report_progress(size: int, total_size: int) -> None:
        on_step(f"Scrubbing {format_count(len(groups), 'session')}: {size / max(total_size, 1):.0%}")

    groups = recording_set.group_sessions()
    sizes = [sum(session.size for session in group.sessions) for group in groups]
    report_progress(0, 1)
    for result in map_in_workers(
        partial(_add_session, to), groups, sizes=sizes, jobs=jobs, on_progress=report_progress
    ):
        if isinstance(result, AddedCase):
            addition.added.append(result)
        else:
            addition.refusals.append(result)
    if recording_set.unreadable_count and len(groups) > 1:
        file_count = format_count(recording_set.unreadable_count, "file")
        addition.notes.append(f"Left out {file_count} with no session. {CONVERT_HINT}")


def _add_session(to: Path, group: SessionGroup) -> AddedCase | str:
    """Return the saved case, or the refusal."""
    try:
        copy = _make_verified_copy(group.read_files(), group.sessions)
    except _UnusableCopyError as error:
        return f"No case for {group.paths[0]}: {error}."
    return AddedCase(save_case(copy.files, to, "A recording, scrubbed by `cases add`.", []), copy.kept)


def _make_verified_copy(files: Files, originals: list[RecordedSession] | None = None) -> ScrubbedCopy:
    """Scrub `files` and verify the copy. `within_words` reveals more prefixes, so it is only a fallback."""
    with create_temporary_directory() as directory:
        if originals is None:
            write_files(files, directory / "original")
            originals = discover_sessions([directory / "original"]).sessions
        for within_words in (False, True):
            copy = scrub_files(files, within_words=within_words)
            write_files(copy.files, copy_directory := directory / f"copy-{within_words}")
            if not (cause := find_leaked_word(copy) or find_structural_difference(originals, copy, copy_directory)):
                return copy
    raise _UnusableCopyError(f"in the scrubbed copy, {cause}")


class _ErrorKey(NamedTuple):
    """A broken rule. A crash and a timeout break the same rule, but differ in `Failure.kind`."""

    rule_id: str
    failure_kind: str | None


def _is_crash(key: _ErrorKey) -> bool:
    """The log of a timeout ends at an arbitrary point, and an exception's kind already has its type and location."""
    return (key.failure_kind or "").startswith(("exit status", "signal"))


class _CaseMinimizer:
    """Searches for the smallest scrubbed input on which `converter` breaks each rule."""

    def __init__(self, converter: Converter, shrink_time: float, on_step: Callable[[str], None]) -> None:
        self._converter, self._shrink_time, self._on_step = converter, shrink_time, on_step
        self._cache: dict[tuple[object, str], _Errors] = {}
        self._crash: Crash | None = None
        """The original crash, if the error that is being minimized is one."""

    def add_failures(self, recording_set: RecordingSet, to: Path, addition: Addition) -> None:
        refusals: dict[str, str] = {}
        saved_rule_ids = set()
        for group in recording_set.group_projects():
            files = group.read_files()
            for key, finding in self._find_errors(files, self._run_case).items():
                if key.rule_id not in saved_rule_ids:
                    self._crash = parse_crash(finding.log, files) if _is_crash(key) else None
                    try:
                        addition.added.append(self._save_minimal_case(key, files, to))
                        saved_rule_ids.add(key.rule_id)
                    except _UnusableCopyError as error:
                        path = group.find_path(finding.recording.file if finding.recording else None)
                        refusals.setdefault(key.rule_id, f"No case for {key.rule_id}: {error}. The input is {path}.")
        addition.refusals += [refusal for rule_id, refusal in refusals.items() if rule_id not in saved_rule_ids]

    def _save_minimal_case(self, key: _ErrorKey, files: Files, to: Path) -> AddedCase:
        try:
            copy, is_smallest = self._shrink_and_scrub(key, files)
        except _UnusableCopyError:  # Another part of the input may break the rule in a way that survives scrubbing.
            if not self._still_fails(key, scrubbed := scrub_files(files).files):
                raise
            copy, is_smallest = self._shrink_and_scrub(key, scrubbed)
        shrinker = Shrinker(copy.files, partial(self._still_fails, key))
        shrinker.remove_padding()
        self._converter.stop()  # The log of a new process cannot quote an earlier, private input.
        if key not in (errors := self._run_case(shrinker.files)):
            raise _UnusableCopyError("the converter does not break it every time")
        rule_ids = list(dict.fromkeys(error.rule_id for error in (key, *errors)))
        case = save_case(shrinker.files, to, "A recording, scrubbed and shrunk by `cases add`.", rule_ids)
        return AddedCase(case, copy.kept, replace(errors[key], case=case.name), is_smallest)

    def _shrink_and_scrub(self, key: _ErrorKey, files: Files) -> tuple[ScrubbedCopy, bool]:
        """Return the copy, and whether shrinking finished within the timeout."""
        shrinker = Shrinker(files, partial(self._still_fails, key))
        finding = self._find_errors(files, self._run_case).get(key)
        is_smallest = shrinker.shrink(finding.recording if finding else None, self._shrink_time)
        copy = _make_verified_copy(shrinker.files)
        if not self._still_fails(key, copy.files):
            message = "the fault does not survive scrubbing, so it depends on something private, such as a word"
            raise _UnusableCopyError(message)
        return copy, is_smallest

    def _still_fails(self, key: _ErrorKey, files: Files) -> bool:
        """Detect a crash or timeout without judging the output, which would double the time on a large input."""
        finding = self._find_errors(files, self._run_converter if key.failure_kind else self._run_case).get(key)
        return finding is not None and (not self._crash or self._crash.matches(parse_crash(finding.log, files)))

    def _find_errors(self, files: Files, run: Callable[[Files], _Errors]) -> _Errors:
        if (cache_key := (run, compute_files_digest(files))) not in self._cache:
            self._on_step(f"Running the converter on {sum(map(len, files.values())):,} bytes")
            try:
                self._cache[cache_key] = run(files) if any(name.startswith("chats/") for name in files) else {}
            except SetupError:  # Its message can quote the converter's log, and therefore the recordings.
                raise self._create_public_error() from None
        return self._cache[cache_key]

    def _create_public_error(self) -> SetupError:
        self._converter.stop()
        try:
            self._run_converter(_PUBLIC_FILES)
        except SetupError as error:
            return error
        return SetupError(
            "Cannot run the converter on these recordings. `check RECORDINGS -- COMMAND` shows the cause."
        )

    def _run_converter(self, files: Files) -> _Errors:
        with create_temporary_directory() as directory:
            write_files(files, get_project_directory(directory / "input", self._converter))
            (directory / "output").mkdir()
            failure = self._converter.convert(directory / "input", directory / "output")
        if not failure:
            return {}
        finding = Finding(FINISHES, failure.message, log=failure.log[-EXCERPT_LENGTH:])
        return {_ErrorKey(FINISHES.id, failure.kind): finding}

    def _run_case(self, files: Files) -> _Errors:
        with create_temporary_directory() as directory:
            case = write_case(files, directory)
            if not case.is_within(get_scope(self._converter)):
                return {}
            result = run_case(self._converter, case, is_known=lambda _: True)
        errors: _Errors = {}
        for finding in result.verdict.findings:
            if finding.severity == "error":
                errors.setdefault(_ErrorKey(finding.rule.id, result.failure.kind if result.failure else None), finding)
        return errors
