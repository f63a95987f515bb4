"""Judge ASR records in memory."""

from gemini_conformance.formats.asr.format import ASR
from gemini_conformance.formats.asr.reader import read_candidate, read_session
from gemini_conformance.formats.asr.stream import read_stream
from gemini_conformance.judge.session import judge_session
from tests.support.files import encode_jsonl


def read_lines(lines):
    """Return the candidate session of `lines`, which are records or raw bytes."""
    return read_candidate(read_stream("output", enumerate(encode_jsonl(lines).splitlines(keepends=True), 1)))


def judge_lines(expected_records, actual_lines, checks=()):
    return judge_session(read_session(expected_records), read_lines(actual_lines), ASR, checks=checks)
