"""Discovery in home directories with unrelated files, copies, migrated documents and corrupt files."""

import hashlib
import json

import pytest

from gemini_conformance import check, convert, surviving_history
from gemini_conformance.formats.asr.vocabulary import get_extension
from gemini_conformance.native.discovery import discover_sessions
from tests.support.files import CASES, convert_with_reference, encode_jsonl, filter_by_type, get_text, write_lines
from tests.support.native import make_call_entry, make_header, make_reply, make_user_message

MESSAGES = [
    make_user_message("u1", "Öne"),
    make_reply("g1", "Two", toolCalls=[make_call_entry("c1")]),
    make_user_message("u2", "Three"),
    make_reply("g2", "Four"),
]
DOCUMENT = {**make_header(), "messages": MESSAGES}
JOURNAL = encode_jsonl([make_header(), *MESSAGES, {"$rewindTo": "u2"}, make_user_message("u3", "Five")])
NAME = "chats/session-1.jsonl"


def get_texts_and_gaps(directory):
    (records,) = convert_with_reference(directory).values()
    return [
        get_text(record) if record["type"] == "message" else "gap"
        for record in records
        if record["type"] in ("message", "gap")
    ]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("prefix", ["", "project/", "project/chats/", "project/chats/s/", "project/s/"])
@pytest.mark.parametrize(
    "unrelated_json",
    [
        {"sessionId": "s"},
        {"sessionId": "other", "startTime": "2027-01-01T10:00:00.000Z"},
        {"sessionId": "other", "messages": [{"id": "m", "role": "user"}]},
        [{"sessionId": "s", "type": "user", "message": 'about "projectHash"'}],
        {"runs": [{"sessionId": "s"}]},
        {"$set": {"sessionId": "other"}},
    ],
    ids=["bare", "timed", "other-chat", "log", "nested", "update"],
)
def test_unrelated_json_is_skipped(unrelated_json, prefix, indent, tmp_path):
    write_lines(tmp_path / "project" / NAME, [JOURNAL])
    expected = convert_with_reference(tmp_path)
    write_lines(tmp_path / f"{prefix}notes.json", [json.dumps(unrelated_json, indent=indent).encode()])
    assert (convert_with_reference(tmp_path), discover_sessions([tmp_path]).findings) == (expected, [])


def test_project_may_be_named_like_a_reserved_directory(tmp_path):
    for name in ("chats", "logs", "tasks"):
        write_lines(tmp_path / name / NAME, [make_header(name)])
    assert list(convert_with_reference(tmp_path)) == ["chats", "logs", "tasks"]


def test_archived_copy_does_not_change_subagent_parent(tmp_path):
    for directory in ("archives", "parent"):
        write_lines(tmp_path / "chats" / directory / "s.jsonl", [make_header(kind="subagent"), *MESSAGES])
    assert convert_with_reference(tmp_path)["s"][0]["parent"]["session"] == "gemini-cli:parent"


def test_document_extended_after_migration_is_read(tmp_path):
    write_lines(tmp_path / "chats/session-1.json", [{**DOCUMENT, "messages": MESSAGES[:2]}])
    write_lines(tmp_path / NAME, [make_header(), MESSAGES[0], make_reply("g1", "Two")])
    assert len(filter_by_type(convert_with_reference(tmp_path)["s"], "tool_result")) == 1


def test_message_in_arguments_of_truncated_call_is_not_recovered(tmp_path):
    reply = make_reply(
        "g", toolCalls=[make_call_entry("c", args={"history": [make_user_message("x", "Quoted")]}, description="CUT")]
    )
    data = json.dumps({**DOCUMENT, "messages": [MESSAGES[0], reply]}).partition("CUT")[0]
    write_lines(tmp_path / "a.json", [data.encode()])
    assert get_texts_and_gaps(tmp_path) == ["Öne", "gap"]


def test_sandbox_directory_is_searched(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    write_lines(tmp_path / ".cache/.gemini/tmp/project" / NAME, [make_header("boxed")])
    assert list(convert([], tmp_path / "out").files) == ["boxed"]
    write_lines(tmp_path / ".gemini/tmp/project" / NAME, [make_header("plain")])
    assert list(convert([], tmp_path / "out").files) == ["boxed", "plain"]


@pytest.mark.parametrize("copy", [f"a/{NAME}", f"z/{NAME}", "live/chats/archives/old.jsonl"])
def test_prefix_copy_is_ignored(copy, tmp_path):
    write_lines(tmp_path / "live" / NAME, [JOURNAL])
    expected = convert_with_reference(tmp_path)
    for length in range(JOURNAL.index(b"\n"), len(JOURNAL) - 1, 37):
        write_lines(tmp_path / copy, [JOURNAL[:length].replace(b"\n", b"\r\n")])
        assert convert_with_reference(tmp_path) == expected


def test_copy_with_different_white_space_is_ignored(tmp_path):
    write_lines(tmp_path / "live" / NAME, [JOURNAL])
    expected = convert_with_reference(tmp_path)
    write_lines(tmp_path / "a" / NAME, [JOURNAL.rpartition(b'{"id"')[0].replace(b'": ', b'"   :  ')])
    assert convert_with_reference(tmp_path) == expected


def test_project_root_is_taken_from_a_duplicate(tmp_path):
    document = {**DOCUMENT, "projectHash": hashlib.sha256(b"/garden").hexdigest()}
    for directory in ("394dcc96", "garden"):
        write_lines(tmp_path / directory / "chats/session-1.json", [document])
    (tmp_path / "garden/.project_root").write_text("/garden")
    assert (convert_with_reference(tmp_path)["s"][0]["cwd"], get_texts_and_gaps(tmp_path)) == (
        "/garden",
        ["Öne", "Two", "Three", "Four"],
    )


def test_older_copy_of_a_document_is_ignored(tmp_path):
    write_lines(tmp_path / "live/chats/session-1.json", [DOCUMENT])
    expected = convert_with_reference(tmp_path)
    write_lines(tmp_path / "a/chats/session-1.json", [{**DOCUMENT, "messages": MESSAGES[:2]}])
    assert convert_with_reference(tmp_path) == expected


def test_diverged_copies_share_their_prefix(tmp_path):
    write_lines(tmp_path / "a" / NAME, [JOURNAL, make_user_message("a", "Here")])
    write_lines(tmp_path / "b" / NAME, [JOURNAL, make_user_message("b", "There"), {"$rewindTo": "u3"}])
    (records,) = convert_with_reference(tmp_path).values()
    assert get_texts_and_gaps(tmp_path) == ["Öne", "Two", "Three", "Four", "Five", "Here", "There"]
    assert [get_extension(rewind)["rewindTo"] for rewind in filter_by_type(records, "/rewind")] == ["u2", "u3"]
    assert surviving_history(records) == {NAME: ["u1", "g1", "u3", "a"], f"{NAME}#2": ["u1", "g1"]}


@pytest.mark.parametrize("migrated_count", range(len(MESSAGES) + 1))
def test_interrupted_migration_loses_and_duplicates_nothing(migrated_count, tmp_path):
    write_lines(tmp_path / "chats/session-1.json", [DOCUMENT])
    write_lines(tmp_path / NAME, [make_header(), *MESSAGES[:migrated_count], make_user_message("n", "Next")])
    (records,) = convert_with_reference(tmp_path).values()
    assert get_texts_and_gaps(tmp_path) == ["Öne", "Two", "Three", "Four", "Next"]
    assert [len(filter_by_type(records, kind)) for kind in ("inference", "tool_call", "tool_result")] == [2, 1, 1]
    assert len(get_extension(records[0])["segments"]) == 1 + (migrated_count < len(MESSAGES))


@pytest.mark.parametrize("indent", [None, 2])
def test_truncated_document_yields_intact_messages_and_a_gap(indent, tmp_path):
    data = json.dumps(DOCUMENT, indent=indent, ensure_ascii=False).encode()
    distinct_results = []
    for length in [*range(data.index(b'"s"') + 3, len(data), 13), len(data) - 1]:
        write_lines(tmp_path / "chats/session-1.json", [data[:length]])
        if (texts := get_texts_and_gaps(tmp_path)) not in distinct_results:
            distinct_results.append(texts)
    assert distinct_results == [[*["Öne", "Two", "Three", "Four"][:count], "gap"] for count in range(5)]
    assert convert(tmp_path, tmp_path / "out").passed
    assert check(tmp_path / "chats", tmp_path / "out").passed


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("damage", [b'Tw"o', b"Tw\xffo", b"Tw\0o"])
def test_corrupt_message_in_document_loses_only_that_message(damage, indent, tmp_path):
    write_lines(tmp_path / "a.json", [json.dumps(DOCUMENT, indent=indent).encode().replace(b"Two", damage)])
    assert get_texts_and_gaps(tmp_path) == ["Öne", "gap", "Three", "Four"]


def test_corrupt_document_header_loses_no_message(tmp_path):
    write_lines(tmp_path / "a.json", [json.dumps(DOCUMENT, indent=2).encode().replace(b'"main"', b'"ma"in"')])
    assert get_texts_and_gaps(tmp_path) == ["Öne", "Two", "Three", "Four", "gap"]


def test_truncated_header_yields_only_intact_fields(tmp_path):
    truncated_header = b'{"sessionId":"s","startTime":"2027-01-01T10:00:00.000Z","projectHash":"39'
    write_lines(tmp_path / NAME, [truncated_header, *MESSAGES[::2]])
    ((first, *_),) = convert_with_reference(tmp_path).values()
    assert get_texts_and_gaps(tmp_path) == ["gap", "Three"]
    assert ("startedAt" in first, "projectId" in get_extension(first)) == (True, False)


@pytest.mark.parametrize(
    ("marker", "working_directory", "has_cwd"),
    [("c:\\users\\pat", "C:\\Users\\Pat", True), ("C:\\Other", "C:\\Users\\Pat", False), ("/pat", "/Pat", False)],
)
def test_project_root_is_verified_against_project_hash(marker, working_directory, has_cwd, tmp_path):
    (tmp_path / ".project_root").write_text(marker)
    write_lines(tmp_path / NAME, [make_header(projectHash=hashlib.sha256(working_directory.encode()).hexdigest())])
    assert convert_with_reference(tmp_path)["s"][0].get("cwd") == (marker if has_cwd else None)


def get_rule_ids(conversion):
    return [finding.rule.id for finding in conversion.findings]


def test_resume_stub_alone_supersedes_its_session_without_loss(tmp_path):
    CASES["captured/resume/later-minute"].copy_input(tmp_path / "in")
    (output_file,) = convert(tmp_path / "in", tmp_path / "out").files.values()
    before = output_file.read_bytes()
    min((tmp_path / "in/chats").iterdir()).unlink()
    conversion = convert(tmp_path / "in", tmp_path / "out")
    assert (conversion.passed, get_rule_ids(conversion), list(conversion.files.values())) == (
        True,
        ["output/kept"],
        [output_file],
    )
    assert [path.read_bytes() for path in (output_file.parent / "superseded").iterdir()] == [before]


@pytest.mark.parametrize(
    ("new_lines", "files", "is_old_output_kept"),
    [
        ([JOURNAL, make_user_message("n", "Next")], {"s.jsonl": "Next"}, False),
        ([JOURNAL], {"s.jsonl": "Five"}, False),
        ([make_header(), *MESSAGES[:3]], {"s.jsonl": "Three", "s+1.jsonl": "Five"}, True),
        ([make_header(), make_user_message("n", "Next")], {"s.jsonl": "Next", "s+1.jsonl": "Five"}, True),
    ],
    ids=["grown", "same", "shorter", "other"],
)
def test_reconversion_keeps_output_that_has_other_content(new_lines, files, is_old_output_kept, tmp_path):
    convert(write_lines(tmp_path / "a.jsonl", [JOURNAL]), tmp_path / "out")
    source = write_lines(tmp_path / "renamed.jsonl", new_lines)
    for expected_rule_ids in (["output/kept"] * is_old_output_kept, []):
        assert get_rule_ids(convert(source, tmp_path / "out")) == expected_rule_ids
        last_records = {
            path.name: json.loads(path.read_bytes().splitlines()[-1]) for path in (tmp_path / "out").rglob("*.jsonl")
        }
        assert {name: get_text(record) for name, record in last_records.items()} == files


def test_migrated_journal_replaces_document_output(tmp_path):
    convert(write_lines(tmp_path / "chats/session-1.json", [DOCUMENT]), tmp_path / "out")
    write_lines(tmp_path / NAME, [JOURNAL])
    conversion = convert(tmp_path / "chats", tmp_path / "out")
    assert (get_rule_ids(conversion), b"Five" in conversion.files["s"].read_bytes()) == ([], True)


@pytest.mark.parametrize("output", ["alpha", "alpha" * 100], ids=["smaller", "larger"])
def test_output_that_only_the_older_copy_has_keeps_its_position(output, tmp_path):
    for project, text, later_messages in (
        ("old", output, []),
        ("new", "<tool_output_masked></tool_output_masked>", MESSAGES[2:3]),
    ):
        messages = [make_reply("g1", toolCalls=[make_call_entry("c1", text)]), *later_messages]
        write_lines(tmp_path / project / "chats/session-1.json", [{**make_header(), "messages": messages}])
    records = [
        record for record in convert_with_reference(tmp_path)["s"] if record["type"] in ("tool_result", "message")
    ]
    assert [get_text(record) for record in records] == ["", output, "Three"]
