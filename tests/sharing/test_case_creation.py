"""`cases add`: which cases it writes, and how far it shrinks them."""

import json
import sys
import traceback
from pathlib import Path

import pytest

import gemini_conformance as kit
from gemini_conformance.suite.converters import Function
from tests.benchmarks.inputs import write_document, write_journal
from tests.support.converters import make_command, make_keep_alive_command, make_mutant_converter
from tests.support.files import CASES, read_records, write_lines
from tests.support.native import make_call_entry, make_header, make_reply, make_user_message

SUBAGENT = CASES["captured/lineage/two-subagents"].folder / "chats"


def read_case_records(added):
    (file,) = added.case.folder.glob("chats/*")
    return read_records(file)


def make_crashing_converter(*triggers):
    def converter(source, output):
        if all(any(trigger in path.read_bytes() for path in source.rglob("*.json*")) for trigger in triggers):
            raise ValueError("no good")
        kit.convert(source, output)

    return Function(converter)


def test_each_session_becomes_a_runnable_case(command, tmp_path):
    for name in "ab":
        write_lines(
            tmp_path / "home" / name / "chats" / "session-1.jsonl", [make_header(name), make_user_message("u", "Hello")]
        )
    result = command("cases", "add", "home", "--to", "cases")
    assert (result.returncode, result.stdout.count("Wrote cases")) == (0, 2)
    assert f"Read {Path('cases', '*', 'chats')} before you share them." in result.stdout
    assert "2 of 2 cases" in command("run", "--corpus", "cases", "--", *make_command()).stdout


def test_case_of_one_file_includes_its_subagents(tmp_path):
    (file,) = SUBAGENT.glob("session-*")
    (added,) = kit.add_cases(file, tmp_path).added
    assert len(list(added.case.expected.iterdir())) == len(list(SUBAGENT.rglob("*.jsonl"))) > 2
    assert "invoke_agent" in added.kept["tools"]


def test_each_broken_rule_gets_its_smallest_case(tmp_path):
    write_journal(tmp_path / "chats" / "session-1.jsonl", 30)
    write_journal(tmp_path / "chats" / "session-2.jsonl", 5, seed=1)
    converter = Function(make_mutant_converter("wrong-prompt", "undeclared-usage"))
    added = {
        added_case.finding.rule.id: added_case
        for added_case in kit.add_cases(tmp_path / "chats", tmp_path / "to", converter).added
    }
    assert {rule: [list(record) for record in read_case_records(added_case)] for rule, added_case in added.items()} == {
        "messages/text-exact": [["sessionId", "projectHash", "startTime"], ["id", "timestamp", "type", "content"]],
        "usage/report-kept": [
            ["sessionId", "projectHash", "startTime"],
            ["id", "timestamp", "type", "content", "tokens"],
        ],
    }
    results = kit.run(converter, kit.load_cases(corpus=tmp_path / "to")).results
    assert len(results) == 2
    for result in results:
        assert result.case.manifest.rules[0] in {finding.rule.id for finding in result.verdict.findings}


def test_shrinking_keeps_two_distant_lines_that_a_crash_needs(tmp_path):
    file = write_journal(tmp_path / "chats" / "session-1.jsonl", 20, snapshots=0, rewinds=1)
    first, *rest = file.read_bytes().splitlines(keepends=True)
    write_lines(file, [first, make_user_message("u", "A long prompt, with \u2028 inside it. " * 50), *rest])
    (added,) = kit.add_cases(file, tmp_path / "to", make_crashing_converter(b"u2028", b"$rewindTo")).added
    _, prompt, rewind = read_case_records(added)
    assert (len(prompt["content"]) < 12, list(rewind)) == (True, ["$rewindTo"])


def test_log_file_that_causes_a_crash_is_included_and_scrubbed(tmp_path):
    def converter(source, output):
        assert not (source / "logs.json").exists()
        kit.convert(source, output)

    write_lines(tmp_path / "home" / "chats" / "session-1.jsonl", [make_header(), make_user_message("u", "Hi")])
    (tmp_path / "home" / "logs.json").write_text(json.dumps([{"sessionId": "s", "message": "kumquat"}], indent=2))
    (added,) = kit.add_cases(tmp_path / "home", tmp_path / "to", Function(converter)).added
    assert "kumquat" not in (added.case.folder / "logs.json").read_text()


def test_length_that_causes_a_crash_is_preserved(tmp_path):
    def converter(source, output):
        assert all(len(line) < 65536 for file in source.rglob("*.jsonl") for line in file.read_bytes().split(b"\n"))
        kit.convert(source, output)

    file = write_lines(
        tmp_path / "a.jsonl", [make_header(), make_user_message("u", "Hi"), make_user_message("v", "word " * 14_000)]
    )
    (added,) = kit.add_cases(file, tmp_path / "to", Function(converter)).added
    assert [len(record["content"]) > 65536 for record in read_case_records(added)[1:]] == [True]


def test_legacy_document_is_shrunk(tmp_path):
    file = write_document(tmp_path / "chats" / "session-1.json", 20)
    (added,) = kit.add_cases(file, tmp_path / "to", Function(make_mutant_converter("wrong-prompt"))).added
    (saved,) = added.case.folder.glob("chats/*.json")
    assert len(json.loads(saved.read_bytes())["messages"]) == 1


def test_failure_lost_by_scrubbing_is_reported(tmp_path):
    file = write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "About kumquats")])
    addition = kit.add_cases(file, tmp_path / "to", make_crashing_converter(b"kumquat"))
    assert addition.refusals[0].startswith("No case for run/finishes: the fault does not survive scrubbing")
    assert str(file) in addition.refusals[0]
    assert (addition.passed, (tmp_path / "to").exists()) == (False, False)


def test_passing_converter_gets_unshrunk_cases(tmp_path):
    addition = kit.add_cases(SUBAGENT, tmp_path, Function(make_mutant_converter()))
    assert ([added_case.finding for added_case in addition.added], len(addition.notes)) == ([None], 1)


def test_shrink_timeout_still_writes_a_case(tmp_path):
    (added,) = kit.add_cases(SUBAGENT, tmp_path, Function(make_mutant_converter("crash")), shrink_time=0).added
    assert not added.is_smallest


def test_command_accepts_the_converter_options_of_run(command):
    result = command(
        "cases", "add", SUBAGENT, "--to", "cases", "--keep-alive", "--", *make_keep_alive_command("wrong-prompt")
    )
    assert (result.returncode, "  messages/text-exact: " in result.stdout) == (0, True)
    assert "gemini-conformance run --config none --corpus cases --keep-alive --" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing", "--to", "cases"], "does not exist"),
        (["notes.json", "--to", "cases"], "There are no sessions"),
        ([SUBAGENT, "--to", "notes.json"], "Cannot save a case in notes.json"),
        (["notes.json", "b.jsonl", "--to", "cases"], "one file or one directory"),
    ],
    ids=["no such path", "no session", "DIR is a file", "two files"],
)
def test_invalid_arguments_exit_with_status_2(command, tmp_path, arguments, message):
    (tmp_path / "notes.json").write_text("{}")
    result = command("cases", "add", *arguments)
    assert (result.returncode, message in result.stderr) == (2, True)


@pytest.mark.parametrize("statement", ["sys.exit({})", "raise ValueError({})"])
def test_shrunk_case_has_the_original_crash(statement, tmp_path):
    script = (
        "import sys, pathlib\n"
        "text = ''.join(path.read_text() for path in pathlib.Path(sys.argv[1]).rglob('*.jsonl'))\n"
        + statement.format("'cannot rewind' if '$rewindTo' in text else 'nothing found'")
    )
    file = write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "Hi"), {"$rewindTo": "u"}])
    (added,) = kit.add_cases(file, tmp_path / "to", [sys.executable, "-S", "-c", script, "{input}"]).added
    assert (len(read_case_records(added)), added.finding.log.endswith("cannot rewind\n")) == (2, True)


def test_setup_error_does_not_quote_a_logged_recording(tmp_path):
    script = (
        "import sys, pathlib\n"
        "print(*(path.read_text() for path in pathlib.Path(sys.argv[1]).rglob('*.jsonl')), file=sys.stderr)\n"
        "print('helper: not found', file=sys.stderr)\n"
        "sys.exit(127)"
    )
    file = write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "About kumquats")])
    with pytest.raises(kit.SetupError, match="helper: not found") as error:
        kit.add_cases(file, tmp_path / "to", [sys.executable, "-c", script, "{input}"])
    assert "kumquat" not in "".join(traceback.format_exception(error.value, limit=0))


@pytest.mark.parametrize("drives", ["Cc", "CD", "dD"])
def test_paths_that_differ_only_in_their_drive_stay_distinct(drives, tmp_path):
    calls = [make_call_entry(drive, args={"file_path": f"{drive}:\\Work\\app\\a.txt"}) for drive in drives]
    write_lines(tmp_path / "in/chats/session-1.jsonl", [make_header(), make_reply("g", toolCalls=calls)])
    (tmp_path / "in/.project_root").write_text("c:\\work\\app")
    addition = kit.add_cases(tmp_path / "in", tmp_path / "to")
    assert (len(addition.added), addition.refusals) == (1, [])


def test_worker_processes_save_equal_cases_under_distinct_names(tmp_path, monkeypatch):
    monkeypatch.setattr("gemini_conformance.util.workers._MIN_BYTES_PER_PROCESS", 1)
    for name in "abcdef":
        write_lines(tmp_path / f"chats/session-{name}.jsonl", [make_header(name), make_user_message("u", "Hello")])
    addition = kit.add_cases(tmp_path / "chats", tmp_path / "to", jobs=2)
    assert sorted(added.case.folder for added in addition.added) == sorted((tmp_path / "to").iterdir())
    assert len(addition.added) == 6
