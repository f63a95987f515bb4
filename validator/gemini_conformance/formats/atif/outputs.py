"""Find the sessions in ATIF files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding
from gemini_conformance.formats.atif.document import Document
from gemini_conformance.formats.atif.format import ATIF_V1, ATIF_V2
from gemini_conformance.formats.atif.parser import parse_files
from gemini_conformance.formats.atif.reader import read_candidate
from gemini_conformance.formats.atif.sessions import AtifSession, group_sessions
from gemini_conformance.formats.unreadable import UnreadableOutput
from gemini_conformance.judge.protocols import CandidateSession, Output, OutputFormat
from gemini_conformance.model.value_pool import ValuePool


class AtifOutput(Struct):
    """The trajectories of one session. `findings` are the validation errors of the documents that it starts."""

    session: AtifSession
    name: str
    path: Path
    output_format: OutputFormat
    first_line: int
    session_id: str | None
    parent_session_id: str | None
    describes_parent_call: bool
    findings: list[Finding] = []

    def read_session(self, pool: ValuePool) -> CandidateSession:
        return replace(read_candidate(self.session, pool), findings=self.findings)

    def split_sessions(self) -> tuple[Sequence[Output], Sequence[Finding]]:
        return [self], []

    def may_include_subagent_usage(self) -> bool:
        return False


def find_outputs(files: Iterable[tuple[str, Path]], root_directory: Path, *, is_stream: bool) -> list[Output]:
    """Return the sessions in `files`. Of one that is in several kinds of document, only the most expressive counts."""
    documents = parse_files(files, is_stream=is_stream)
    outputs: list[AtifOutput] = []
    for kind in ("trajectories", "events", "v1"):
        known_ids = {output.session_id for output in outputs}
        sessions = group_sessions(
            [document for document in documents if document.kind == kind], root_directory.resolve()
        )
        outputs += [_create_output(session) for session in sessions if session.id not in known_ids]
    owners = {item.document: output for output in reversed(outputs) for item in output.session.trajectories}
    unreadable: list[Output] = []
    for document in documents:
        errors = [finding for finding in document.findings if finding.severity == "error"]
        if document in owners:
            owners[document].findings += errors
        elif errors:
            unreadable.append(UnreadableOutput(document.name, document.path, errors, _get_format(document)))
    return [*outputs, *unreadable]


def _get_format(document: Document) -> OutputFormat:
    return ATIF_V1 if document.kind == "v1" else ATIF_V2


def _create_output(session: AtifSession) -> AtifOutput:
    trunk, parent_id = session.trunk, session.parent_id
    location, document = trunk.nodes[0].location, trunk.document
    output_format = ATIF_V1 if trunk.is_v1 else ATIF_V2
    return AtifOutput(
        session,
        document.name,
        document.path,
        output_format,
        location.line,
        session.id,
        parent_id,
        parent_id is not None,
    )
