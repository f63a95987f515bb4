"""Judge ASR output on a case without writing files, and load each case's expected sessions once."""

from functools import cache
from io import BytesIO
from typing import NamedTuple

from gemini_conformance.formats.asr.format import ASR
from gemini_conformance.formats.asr.outputs import open_output
from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.judge.outputs import judge_outputs
from gemini_conformance.judge.session import Expectation
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.suite.named_scopes import add_scope_advice
from gemini_conformance.suite.output_check import list_alternatives

_EXPECTATIONS_BY_DIRECTORY = {}


class MemoryPath(NamedTuple):
    data: bytes

    def open(self, _mode):
        return BytesIO(self.data)


def judge_files(case, files):
    """Return the verdict on `case` for output files with these bytes, which are named by their index."""
    if case.expected not in _EXPECTATIONS_BY_DIRECTORY:
        _EXPECTATIONS_BY_DIRECTORY[case.expected] = list(_iter_expectations(case))
    outputs = [open_output(f"{index}.jsonl", MemoryPath(data)) for index, data in enumerate(files)]
    policy = case.scope.create_policy(frozenset())
    verdict = judge_outputs(_EXPECTATIONS_BY_DIRECTORY[case.expected], outputs, ASR, policy)
    verdict.findings = add_scope_advice(verdict.findings, case.scope)
    return verdict


def _iter_expectations(case):
    sessions = discover_sessions([case.recordings_directory]).sessions
    alternatives = {session.id: list_alternatives(session) for session in sessions}
    for records in case.read_expected_sessions():
        session_id = records[0]["sessionId"]
        load, *load_alternatives = map(_create_cached_loader, [records.copy, *alternatives.get(session_id, ())])
        yield Expectation(session_id, load, load_alternatives)


def _create_cached_loader(load_records):
    load_session = cache(lambda: read_session(load_records()))
    return lambda _pool: load_session()
