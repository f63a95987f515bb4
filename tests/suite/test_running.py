import os
import sys
import time
from pathlib import Path

import pytest

from gemini_conformance import SetupError, check, convert, export_cases, load_cases, run
from gemini_conformance.suite.converters import Function
from tests.support.files import CASES, write_lines
from tests.support.native import make_header, make_user_message

SUBAGENT = [CASES["captured/lineage/subagent"]]
PRINTING_SCRIPT = """
import sys, gemini_conformance as kit
for path in kit.convert(sys.argv[1], sys.argv[1] + "/out").files.values():
    sys.stdout.buffer.write(path.read_bytes())
"""


def make_python_command(code, *arguments):
    return [sys.executable, "-c", code, *(arguments or ("{input}", "{output}"))]


def list_rule_ids(completed_run):
    return [finding.rule.id for finding in completed_run.verdict.findings]


def test_reference_keeps_every_fact_of_every_case():
    completed_run = run(cases=CASES.values())
    assert completed_run.verdict.findings == []
    assert completed_run.verdict.total.fidelity == 1


def test_default_cases_are_the_pinned_writers_its_legacy_inputs_and_the_authored():
    assert {result.case.manifest.writer for result in run().results} == {"0.52.0", "0.36.0", "0.38.2", None}


def test_converter_that_writes_nothing_fails_every_case():
    completed_run = run(["true", "{input}", "{output}"], CASES.values())
    recoverable = [
        "authored/damage/cut-off-document",
        "authored/damage/torn-header",
    ]  # gemini-cli loads nothing of these.
    assert [result.case.name for result in completed_run.results if result.verdict.passed] == recoverable
    assert set(list_rule_ids(completed_run)) == {"identity/session-present"}
    assert (completed_run.verdict.total.kept, completed_run.verdict.total.expected) == (
        0,
        run(cases=CASES.values()).verdict.total.expected,
    )


def test_standard_output_may_hold_several_sessions():
    completed_run = run(make_python_command(PRINTING_SCRIPT, "{input}"), SUBAGENT)
    assert (completed_run.passed, completed_run.verdict.sessions) == (True, 2)


def test_converter_sees_only_a_private_copy_of_the_recordings():
    code = "import os, shutil, sys; d = sys.argv[1]; names = sorted(os.listdir(d)); shutil.rmtree(d); exit(str(names))"
    finding, *deletions = run(make_python_command(code), SUBAGENT).verdict.findings
    assert finding.rule.id == "run/finishes"
    assert [deletion.rule.id for deletion in deletions] == ["run/read-only"] * 2
    assert "['.project_root', 'chats']" in finding.full_message
    assert (SUBAGENT[0].folder / "chats").is_dir()


def test_nonzero_status_is_allowed_only_with_an_unconvertible_file():
    code = "import sys, gemini_conformance as kit; kit.convert(*sys.argv[1:]); sys.exit(1)"
    assert run(make_python_command(code), [CASES["authored/identity/no-session-id"]]).passed
    assert run(make_python_command(code), [CASES["authored/damage/torn-header"]]).passed
    assert list_rule_ids(run(make_python_command(code), SUBAGENT)) == ["run/finishes"]


def test_timeout_terminates_child_processes(tmp_path):
    completed_run = run(["sh", "-c", f"(sleep 0.6; touch '{tmp_path}/alive') & wait", "{input}"], SUBAGENT, timeout=0.2)
    assert "did not end within 0.2 s" in completed_run.verdict.findings[0].message
    time.sleep(0.8)
    assert not (tmp_path / "alive").exists()


@pytest.mark.parametrize(
    "command_line",
    [pytest.param(["no-such-converter", "{input}"], id="no-such-program"), pytest.param(["true"], id="no-input")],
)
def test_command_that_cannot_work_is_a_setup_error(command_line):
    with pytest.raises(SetupError):
        run(command_line, SUBAGENT)


def test_exported_cases_run_like_the_originals(tmp_path):
    export_cases(tmp_path, load_cases(["lineage"]))
    completed_run = run(cases=load_cases(corpus=tmp_path))
    assert completed_run.passed
    assert [result.case.name for result in completed_run.results] == [name for name in CASES if "/lineage/" in name]
    with pytest.raises(SetupError, match="not empty"):
        export_cases(tmp_path)


def test_any_converter_object_can_be_run():
    assert run(Function(convert), SUBAGENT).passed
    (finding,) = run(Function(lambda *_: 1 / 0), SUBAGENT).verdict.findings
    assert "raised ZeroDivisionError at " in finding.message


def test_command_may_be_one_string_or_hold_paths():
    assert list_rule_ids(run("true {input}", SUBAGENT)) == list_rule_ids(run([Path("true"), "{input}"], SUBAGENT)) != []


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        pytest.param({"command": ""}, "is empty", id="empty"),
        pytest.param({"command": convert}, "not a list of arguments", id="function"),
        pytest.param({"command": ["node convert.js {input}"]}, "a separate argument", id="one-word"),
        pytest.param(
            {"command": ["true", "{input}", "--to={ouput}"]}, "only {input} and {output}", id="misspelled-output"
        ),
        pytest.param({"command": ["true", "{input}"], "timeout": float("nan")}, "timeout must be", id="timeout"),
        pytest.param({"cases": []}, "no case", id="no-case"),
        pytest.param({"jobs": 0}, "jobs must be", id="no-job"),
    ],
)
def test_invalid_argument_has_a_specific_error(arguments, expected_message):
    with pytest.raises(SetupError, match=expected_message):
        run(**{"cases": SUBAGENT, **arguments})


@pytest.mark.parametrize(
    ("script", "expected_message"),
    [
        ("echo Bad option; exit 3", 'status 3. Its standard output ends: "Bad option"'),
        ("echo Waiting >&2; exec sleep 60", 'within 1 s. Its standard error ends: "Waiting"'),
        ("""echo '{"type":"session"}'""", "printed ASR, which is read only when the command has no {output}"),
        (f'cd "$1"; for _ in $(seq 30); do mkdir {"d" * 200}; cd -P {"d" * 200}; done', "output cannot be read"),
        ('rmdir "$1"; touch "$1"; exit 1', "status 1"),
    ],
    ids=["error on stdout", "hang", "unread stdout", "long path", "file for folder"],
)
def test_failure_message_describes_the_cause(script, expected_message, tmp_path):
    (finding,) = run(["sh", "-c", script, "{input}", "{output}"], SUBAGENT, timeout=1, keep=tmp_path).verdict.findings
    assert expected_message in finding.full_message


def test_check_rejects_a_pipe_as_output(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SetupError, match="must be a regular file or a directory"):
        check(SUBAGENT[0].folder, tmp_path / "pipe")


def test_secret_in_a_file_name_or_session_id_does_not_stop_check(tmp_path):
    key = "AKIA" + "IOSFODNN7EXAMPLE"
    recording = write_lines(tmp_path / f"{key}.jsonl", [make_header(key), make_user_message("u", "Hi")])
    (tmp_path / "out").mkdir()
    (finding,) = check(recording, tmp_path / "out").findings
    assert finding.recording.file == str(recording)


def test_concatenated_sessions_give_one_finding(tmp_path):
    case = CASES["captured/lineage/subagent"]
    first, second = (path.read_bytes() for path in case.expected.iterdir())
    (tmp_path / "all.jsonl").write_bytes(first + second)
    (finding,) = check(case.folder, tmp_path / "all.jsonl").findings
    assert (finding.rule.id, finding.output.line) == ("asr/header", first.count(b"\n") + 1)
    assert "a file of its own" in finding.message
