"""Write the outputs of one family of sessions, and replace their earlier outputs."""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gemini_conformance.conversion.cache import SessionResult, contains_secret, sign_output
from gemini_conformance.conversion.families import SessionFamily
from gemini_conformance.conversion.output_directory import OutputDirectory, format_file_stem
from gemini_conformance.conversion.output_files import UnreadableError, write_output_file
from gemini_conformance.findings import Finding, Place, Rule
from gemini_conformance.native.discovery import RecordedSession
from gemini_conformance.native.listing import make_unreadable_finding
from gemini_conformance.redaction.known_secrets import KnownSecrets
from gemini_conformance.util.atomic_file import AtomicFile
lazy from gemini_conformance.conversion.output_diff import OutputDiff, iter_lines

NOT_WRITTEN = Rule(
    "output/not-written",
    "A session that cannot be written completely leaves no file, and a file from another producer is never replaced.",
    "Choose a dedicated output directory with free space and write permission.",
)
OUTPUT_KEPT = Rule(
    "output/kept",
    "An earlier output with values that the recordings no longer contain is moved to `superseded/`.",
    "The recordings were rewritten, deleted or omitted since. No data is lost. Delete that file if you do not need it.",
    severity="warning",
)


def convert_family(directory: OutputDirectory, redact: bool, jobs: int, family: SessionFamily) -> list[SessionResult]:
    """Return each session's result. No file is committed until all the secrets are known."""
    secrets = KnownSecrets(session_ids=[session.id for session in family.sessions])
    with ExitStack() as stack:
        outputs = [_PendingOutput(session, directory, stack, redact, jobs) for session in family.sessions]
        applied_secrets = None
        while applied_secrets is not secrets:
            applied_secrets = secrets
            for output in outputs:
                if not output.has_failed:
                    with output.report_errors():
                        secrets = output.update_file(secrets)
        for output in outputs:
            if not output.has_failed:
                with output.report_errors():
                    output.commit_file(secrets)
    return [output.to_result(secrets) for output in outputs]


class _PendingOutput:
    """A session's output in a temporary file, which `stack` deletes unless it was committed."""

    def __init__(
        self, session: RecordedSession, directory: OutputDirectory, stack: ExitStack, redact: bool, jobs: int
    ) -> None:
        self.session, self._directory, self._stack, self._redact, self._jobs = session, directory, stack, redact, jobs
        self._stem = format_file_stem(session.id)
        self.path = directory.get_path(self._stem)
        self.findings: list[Finding] = []
        self.has_failed = False
        self._kept_findings: list[Finding] = []
        self._temporary: AtomicFile | None = None
        self._applied_secrets: KnownSecrets | None = None
        self._diffs: dict[Path, OutputDiff] = {}

    def update_file(self, secrets: KnownSecrets) -> KnownSecrets:
        """Write the file, unless it exists and contains none of `secrets`. Return them with those that it adds."""
        if self._temporary is None:
            self._temporary = self._stack.enter_context(AtomicFile(self.path))
            self._temporary.file.close()  # A session can have more subagents than a process has file descriptors.
        elif secrets is self._applied_secrets or not secrets.occur_in(iter_lines(Path(self._temporary.path))):
            self._applied_secrets = secrets
            return secrets
        else:
            os.truncate(self._temporary.path, 0)
        self._applied_secrets, path = secrets, Path(self._temporary.path)
        output_format = self._directory.output_format
        self.findings, found = write_output_file(
            self.session, secrets, path, output_format=output_format, redact=self._redact, jobs=self._jobs
        )
        self._diffs = self._directory.compare_outputs(self._stem, path)
        if not self._redact:
            return secrets
        return secrets.merge(found).merge(self._directory.find_earlier_secrets(self._diffs))

    def commit_file(self, secrets: KnownSecrets) -> None:
        """Save the earlier outputs first, so that an interruption loses nothing."""
        assert self._temporary is not None
        for path in self._directory.retire_outputs(self._stem, self._diffs, secrets if self._redact else None):
            message = f"The earlier output has values that these recordings do not. It is now {path}."
            self._kept_findings.append(self._create_finding(OUTPUT_KEPT, message))
        self._temporary.commit(self.path)
        self._directory.delete_numbered_outputs(self._stem)

    def to_result(self, secrets: KnownSecrets) -> SessionResult:
        if self.has_failed:
            return SessionResult(self.session.id, None, None, self.findings, [])
        # `format_file_stem` has scanned a session ID that equals its stem.
        needs_scan = self.findings or self._stem != self.session.id
        is_cacheable = not (needs_scan and contains_secret([self.session.id, self.findings], secrets))
        signature = sign_output(self.path) if is_cacheable else None
        return SessionResult(self.session.id, self.path.name, signature, self.findings, self._kept_findings)

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        source_path = self.session.segments[0].path
        try:
            yield
        except UnreadableError as error:
            finding = make_unreadable_finding(error, source_path)
        except MemoryError:
            finding = make_unreadable_finding(OSError(errno.ENOMEM, "it does not fit in memory"), source_path)
        except OSError as error:
            finding = self._create_finding(NOT_WRITTEN, f"Not written: {error.strerror}.")
        else:
            return
        self.findings, self.has_failed = [finding], True

    def _create_finding(self, rule: Rule, message: str) -> Finding:
        return Finding(rule, message, Place(str(self.path)), Place(str(self.session.segments[0].path)), self.session.id)
