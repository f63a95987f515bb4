"""Discovery and framing of files: encodings, JSON layouts, concatenation and unrelated files."""

import json
from codecs import BOM_UTF8

import pytest

from gemini_conformance import SetupError, convert
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.util import jsonio
from tests.support.files import CASES, convert_with_reference, encode_jsonl, filter_by_type, get_text, write_lines
from tests.support.native import make_header, make_reply, make_user_message

JOURNAL = encode_jsonl([make_header(), make_user_message("u", "Hi"), make_reply("g", "Hello")])
DOCUMENT = {**make_header(), "messages": [make_user_message("u", "Hi"), make_reply("g", "Hello")]}


def get_texts_by_session(path):
    return {
        name: list(map(get_text, filter_by_type(records, "message")))
        for name, records in convert_with_reference(path).items()
    }


def get_findings(path):
    return [
        (finding.rule.id, finding.recording.line, finding.message) for finding in discover_sessions([path]).findings
    ]


@pytest.mark.parametrize(
    "transform",
    [
        lambda data: BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        bytes.rstrip,
        lambda data: data + b"\n \n",
    ],
    ids=["bom", "crlf", "no-last-newline", "blank-lines"],
)
@pytest.mark.parametrize("name", ["captured/tools/edit-and-commit", "captured/legacy/parallel"])
def test_bom_and_line_endings_do_not_affect_output(name, transform, tmp_path):
    CASES[name].copy_input(tmp_path / "odd [name] é")
    for path in tmp_path.rglob("*.json*"):
        path.write_bytes(transform(path.read_bytes()))
    assert convert_with_reference(tmp_path) == convert_with_reference(CASES[name].folder)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(json.dumps(DOCUMENT), id="one-line"),
        pytest.param(json.dumps(DOCUMENT, indent="\t"), id="tabs"),
        pytest.param(json.dumps(DOCUMENT, indent=2).replace("{\n  ", "{ ", 1), id="first-key-on-the-first-line"),
    ],
)
def test_legacy_document_is_read_in_any_json_layout(text, tmp_path):
    (tmp_path / "a.json").write_text(text)
    assert get_texts_by_session(tmp_path) == {"s": ["Hi", "Hello"]}


def test_pretty_printed_journal(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps(json.loads(line), indent=2) for line in JOURNAL.splitlines())
    )
    assert get_texts_by_session(tmp_path) == {"s": ["Hi", "Hello"]}


@pytest.mark.parametrize(
    "first",
    [
        pytest.param(JOURNAL, id="journal"),
        pytest.param(JOURNAL.rstrip(), id="unterminated-journal"),
        pytest.param(json.dumps(DOCUMENT, indent=2).encode(), id="document"),
    ],
)
@pytest.mark.parametrize("bom", [pytest.param(b"", id="no-mark"), pytest.param(BOM_UTF8, id="byte-order-mark")])
@pytest.mark.parametrize("indent", [pytest.param(None, id="one-line"), pytest.param(2, id="indented")])
def test_concatenated_files_are_separate_sessions(first, bom, indent, tmp_path):
    second = json.dumps({**make_header("t"), "messages": [make_user_message("u", "Other")]}, indent=indent).encode()
    (tmp_path / "a.jsonl").write_bytes(first + bom + second)
    assert get_texts_by_session(tmp_path) == {"s": ["Hi", "Hello"], "t": ["Other"]}
    assert not [records for records in convert_with_reference(tmp_path).values() if filter_by_type(records, "gap")]


@pytest.mark.parametrize("size", [1, 7, 11, 64])
def test_chunk_size_does_not_affect_output(size, tmp_path, monkeypatch):
    write_lines(
        tmp_path / "a.jsonl",
        [JOURNAL, b"\n\ntorn\n", make_header("t"), make_user_message("u", "Other"), make_user_message("v", "More")],
    )
    expected = convert_with_reference(tmp_path)
    monkeypatch.setattr(jsonio, "_CHUNK_BYTES", size)
    assert convert_with_reference(tmp_path) == expected
    assert get_texts_by_session(tmp_path) == {"s": ["Hi", "Hello"], "t": ["Other", "More"]}


def test_header_appended_to_truncated_line_starts_a_session(tmp_path):
    write_lines(tmp_path / "a.jsonl", [JOURNAL[:-30], make_header("t"), make_user_message("u", "Other")])
    assert get_texts_by_session(tmp_path) == {"s": ["Hi"], "t": ["Other"]}
    assert [
        get_extension(gap)["source"]["line"] for gap in filter_by_type(convert_with_reference(tmp_path)["s"], "gap")
    ] == [3]


def test_noncontiguous_session_is_one_segment(tmp_path):
    write_lines(
        tmp_path / "a.jsonl",
        [JOURNAL, make_header("t"), make_user_message("u", "Other"), make_header(), make_user_message("v", "Back")],
    )
    assert get_texts_by_session(tmp_path) == {"s": ["Hi", "Hello", "Back"], "t": ["Other"]}


def test_backup_copy_is_not_a_second_segment(tmp_path):
    for directory in ("live", "backup"):
        CASES["captured/history/rewind"].copy_input(tmp_path / directory)
    assert convert_with_reference(tmp_path) == convert_with_reference(tmp_path / "live")


def test_document_is_kept_when_its_jsonl_sibling_is_empty(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(DOCUMENT))
    (tmp_path / "a.jsonl").touch()
    assert get_texts_by_session(tmp_path) == {"s": ["Hi", "Hello"]}


def test_default_directory_is_searched_and_other_files_are_skipped(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    project = tmp_path / ".gemini" / "tmp" / "logs"
    write_lines(project / "chats" / "session-1.jsonl", [JOURNAL])
    write_lines(project / "chats" / "session-1.jsonl.unreadable-1", [make_header("old")])
    write_lines(project / "logs.json", [[{"sessionId": "s", "type": "user", "message": "Hi"}]])
    write_lines(project / "checkpoint-t.json", [{"history": []}])
    write_lines(project / "logs" / "session-s.jsonl", [{"type": "console", "sessionId": "s"}])
    write_lines(project / "tool-outputs" / "out.json", [{"sessionId": "from-a-tool"}])
    (project / "loop").symlink_to(tmp_path)
    conversion = convert([], tmp_path / "out")
    assert (list(conversion.files), conversion.findings) == (["s"], [])


def test_no_recordings_is_a_setup_error(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    for paths in ([], [tmp_path], [tmp_path / "absent"]):
        with pytest.raises(SetupError):
            convert(paths, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        pytest.param(JOURNAL.decode().encode("utf-16"), 1, "UTF-16", id="utf-16"),
        pytest.param(JOURNAL[40:], 1, "not JSON", id="truncated-header"),
        pytest.param(
            encode_jsonl([make_user_message("u", "Hi")]), 1, "recreates a journal without one", id="no-header"
        ),
        pytest.param(b'{\n  "projectHash": "p",\n  "sessionId": "s', 3, "not JSON", id="cut-off-document"),
    ],
)
def test_file_without_session_reports_line_and_cause(data, line, cause, tmp_path):
    (tmp_path / "session-1.jsonl").write_bytes(data)
    ((rule, actual_line, message),) = get_findings(tmp_path)
    assert (rule, actual_line) == ("recording/no-session", line)
    assert cause in message


def test_empty_files_produce_one_finding(tmp_path):
    for index in range(50):
        write_lines(tmp_path / "chats" / f"{index}.jsonl", [])
    assert get_findings(tmp_path) == [("recording/empty", None, "Skipped 50 empty files. This is the first.")]


def test_broken_link_is_reported(tmp_path):
    (tmp_path / "session-1.jsonl").symlink_to(tmp_path / "gone")
    assert [rule for rule, _, _ in get_findings(tmp_path)] == ["recording/unreadable"]
