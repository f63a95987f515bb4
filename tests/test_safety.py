"""Limits, and files that change or disappear during a conversion."""

import os
import signal
import subprocess
import sys

import pytest

from gemini_conformance import check, convert, validate
from gemini_conformance.conversion.serializer import serialize_to_records
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.util import jsonio
from tests.support.files import (
    CASES,
    convert_with_reference,
    encode_jsonl,
    filter_by_type,
    get_text,
    read_records,
    write_lines,
)
from tests.support.native import make_call_entry, make_header, make_reply, make_response, make_user_message


def get_gaps_and_texts(records):
    gaps = [(get_extension(gap)["source"]["line"], gap["detail"]) for gap in filter_by_type(records, "gap")]
    return gaps, list(filter(None, map(get_text, filter_by_type(records, "message"))))


def test_line_over_the_limit_is_a_gap_and_a_finding(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonio, "MAX_LINE_BYTES", 1000)
    path = write_lines(
        tmp_path / "a.jsonl",
        [make_header(), make_user_message("u", "x" * 3_000_000), make_user_message("v", "After"), b"y" * 1001],
    )
    cause = f"The line is {jsonio.TOO_LONG}."
    assert get_gaps_and_texts(convert_with_reference(path)["s"]) == ([(2, cause), (4, cause)], ["After"])
    assert [finding.output.line for finding in validate(path) if finding.message == cause] == [2, 4]


def test_document_over_the_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonio, "MAX_LINE_BYTES", 1000)
    CASES["captured/legacy/parallel"].copy_input(tmp_path)
    (finding,) = convert(tmp_path, tmp_path / "out").findings
    assert jsonio.TOO_LONG in finding.message


@pytest.mark.parametrize("depth", [190, 210, 480, 990, 100_000])
@pytest.mark.parametrize(
    "line",
    [
        make_reply("g", toolCalls=[make_call_entry("c", args="DEEP")]),
        make_user_message("r", [make_response("c", "text", more="DEEP")]),
        make_user_message("r", [{"newPart": "DEEP"}]),
        {"$new": "DEEP"},
        {"$set": {"new": "DEEP"}},
    ],
    ids=["input", "response", "part", "record", "metadata"],
)
def test_nesting_past_the_limit_is_a_gap(line, depth, tmp_path):
    deep = encode_jsonl([line]).replace(b'"DEEP"', b"[" * depth + b"]" * depth)
    path = write_lines(tmp_path / "a.jsonl", [make_header(), deep, make_user_message("v", "After")])
    gaps, texts = get_gaps_and_texts(read_records(convert(path, tmp_path / "out").files["s"]))
    assert ([line for line, cause in gaps if "nested" in cause], texts) == ([2] * (depth > jsonio.MAX_DEPTH), ["After"])
    assert check(path, tmp_path / "out").passed


def test_journal_that_is_still_being_written(tmp_path):
    reply_line = encode_jsonl([make_reply("g", "Hello")])
    path = write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "Hi"), reply_line[:40]])
    (session,) = discover_sessions([path]).sessions
    with path.open("ab") as file:
        file.write(reply_line[40:] + encode_jsonl([make_header("t"), make_user_message("x", "Another session's")]))
    gaps, texts = get_gaps_and_texts(serialize_to_records(session))
    assert ([line for line, _ in gaps], texts) == ([3], ["Hi"])


def test_file_that_disappears_is_reported(tmp_path):
    first, _ = (write_lines(tmp_path / f"{name}.jsonl", [make_header(name)]) for name in "ba")
    conversion = convert(tmp_path, tmp_path / "out", on_progress=lambda *_: first.unlink(missing_ok=True))
    assert (list(conversion.files), [f.rule.id for f in conversion.findings]) == (["a"], ["recording/unreadable"])


def test_inputs_are_never_written_to(tmp_path):
    CASES["captured/resume/legacy-migration"].copy_input(tmp_path)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.rglob("*") if path.is_file()}
    assert convert(tmp_path, tmp_path / "chats").passed
    assert check(
        tmp_path, tmp_path / "chats" / next(iter(CASES["captured/resume/legacy-migration"].expected.iterdir())).name
    ).passed
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in before}


def test_link_in_the_output_directory_is_not_followed(tmp_path):
    source = write_lines(tmp_path / "a.jsonl", [make_header()])
    earlier_output = convert(source, tmp_path / "first").files["s"]
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "s.jsonl").symlink_to(earlier_output)
    assert not convert(source, tmp_path / "out").passed


def test_kill_leaves_no_partial_file(tmp_path):
    source = write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "Hi")])
    code = (
        "import os, sys, gemini_conformance as kit\n"
        "from gemini_conformance.util.atomic_file import AtomicFile\n"
        "AtomicFile.commit = lambda *_: os.kill(os.getpid(), 9)\n"
        "kit.convert(*sys.argv[1:])\n"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, source, tmp_path / "out"], check=False).returncode
        == -signal.SIGKILL
    )
    assert list((tmp_path / "out").glob("*.jsonl")) == []


def test_pipe_in_the_directory_does_not_block(tmp_path):
    write_lines(tmp_path / "chats" / "a.jsonl", [make_header()])
    os.mkfifo(tmp_path / "chats" / "pipe.jsonl")
    assert list(convert(tmp_path, tmp_path / "out").files) == ["s"]


def test_closed_standard_streams_change_no_verdict(tmp_path):
    source = write_lines(tmp_path / "a.jsonl", [make_header()])
    arguments = [sys.executable, "-m", "gemini_conformance", "convert", source, "-o", tmp_path / "out"]
    assert subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *arguments], check=False).returncode == 0


def test_secret_in_the_title_or_an_unknown_field_is_redacted(converted):
    key = "AKIA" + "IOSFODNN7EXAMPLE"
    records = converted(
        {"$set": {"summary": f"Rotate {key}"}}, make_user_message("u", "Hi", note={key: key}), {"$new": key}
    )
    assert key.encode() not in encode_jsonl(records)
    assert ("redacted_content" in records[0]["missing"], records[0]["truncated"]) == (True, True)
