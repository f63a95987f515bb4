import sys

import pytest

from gemini_conformance import SetupError, fuzz_converter, load_converter, run
from tests.suite.test_process import wait_until_exited
from tests.support.files import CASES, PROJECT

NAMES = ["authored/messages/typed-twice", "authored/usage/all-counts", "authored/calls/exact-input"]
THREE_CASES = [CASES[name] for name in NAMES]
# Runs `body` before each case. `is_target` is true for the second of the three cases, and `number` counts from 1.
SERVER = """
import json, os, pathlib, runpy, subprocess, sys, time
convert = runpy.run_path({example!r})["convert"]
print(os.getpid(), file=open({state_directory!r} + "/pids", "a"))
for number, request in enumerate(map(json.loads, sys.stdin), 1):
    source, output = pathlib.Path(request["input"]), pathlib.Path(request["output"])
    is_target = any(path.read_bytes() == {target_recording!r} for path in source.glob("chats/*.jsonl"))
    status = 0
    {body}
    if not status:
        convert(source, output)
    print(json.dumps({{"status": status}}), flush=True)
open({state_directory!r} + "/ended", "w")
"""


@pytest.fixture
def load_server(tmp_path):
    def load(body="pass", timeout=60):
        target_recording = next(THREE_CASES[1].folder.glob("chats/*")).read_bytes()
        script = SERVER.format(
            example=str(PROJECT / "docs/example_converter.py"),
            state_directory=str(tmp_path),
            target_recording=target_recording,
            body=body,
        )
        return load_converter([sys.executable, "-IS", "-c", script], keep_alive=True, timeout=timeout)

    return load


def list_errors(completed_run):
    return [
        (finding.case, finding.rule.id) for finding in completed_run.verdict.findings if finding.severity == "error"
    ]


def test_one_process_serves_all_cases_and_ends_with_its_input(load_server, tmp_path):
    assert run(load_server(), THREE_CASES, jobs=1).passed
    assert len((tmp_path / "pids").read_text().split()) == 1
    assert (tmp_path / "ended").exists()
    assert wait_until_exited(tmp_path / "pids")


def test_example_converter_gets_the_same_verdict_either_way():
    command = [sys.executable, "-S", PROJECT / "docs/example_converter.py"]
    sample = list(CASES.values())[::20]
    one_shot_run, keep_alive_run = (
        run([*command, "{input}", "{output}"], sample),
        run(load_converter([*command, "--serve"], keep_alive=True), sample),
    )
    assert (keep_alive_run.verdict.rules, keep_alive_run.verdict.findings) == (
        one_shot_run.verdict.rules,
        one_shot_run.verdict.findings,
    )


@pytest.mark.parametrize(
    ("statement", "expected_message"),
    [
        pytest.param("sys.exit('no good')", 'exited with status 1. Its standard error ends: "no good"', id="crash"),
        pytest.param("os._exit(0)", "exited without a response", id="quiet exit"),
        pytest.param("os.kill(os.getpid(), 9)", "signal 9", id="signal"),
        pytest.param("subprocess.Popen(['sleep', '60']); os._exit(3)", "status 3", id="crash that leaves a child"),
        pytest.param("time.sleep(60)", "did not end within 1.5 s", id="hang"),
        pytest.param("print('Working...', flush=True)", 'responded "Working..."', id="garbled"),
        pytest.param('print(\'{"status": "ok"}\', flush=True)', 'and not {"status": NUMBER}', id="no number"),
        pytest.param("sys.stdout.write('x' * 10**7)", 'responded "xxx', id="endless answer"),
        pytest.param("sys.stderr.write('x' * 40 * 2**20)", "wrote more than 32 MiB", id="endless log"),
        pytest.param("status = 4", "responded with status 4", id="failing status"),
    ],
)
def test_failure_affects_only_the_current_case(statement, expected_message, load_server, tmp_path):
    completed_run = run(
        load_server(f"if is_target: {statement}", timeout=1.5 if "time" in statement else 60), THREE_CASES, jobs=1
    )
    assert list_errors(completed_run) == [(NAMES[1], "run/finishes")]
    assert expected_message in completed_run.results[1].failure.full_message
    assert wait_until_exited(tmp_path / "pids")


def test_failure_quotes_only_the_log_of_its_own_case(load_server):
    converter = load_server("print('request', number, file=sys.stderr); status = int(is_target)")
    assert run(converter, THREE_CASES, jobs=1, is_known=lambda _: True).results[1].failure.log == "request 2\n"


@pytest.mark.parametrize(
    ("statement", "rule_id"),
    [
        pytest.param("sys.exit(1)", "run/finishes", id="crash"),
        pytest.param("source /= 'absent'", "identity/session-present", id="wrong output"),
    ],
)
def test_failure_only_in_a_reused_process_is_a_state_leak(statement, rule_id, load_server):
    completed_run = run(load_server(f"if number == 3: {statement}"), THREE_CASES, jobs=1)
    assert list_errors(completed_run) == [(NAMES[2], "run/stateless")]
    assert f"After 2 other cases in one process, but not in a fresh one, the converter broke {rule_id}" in (
        completed_run.verdict.findings[-1].message
    )


def test_known_failure_is_not_retried(load_server, tmp_path):
    assert not run(load_server("status = 1"), THREE_CASES, jobs=1, is_known=lambda _: True).passed
    assert len((tmp_path / "pids").read_text().split()) == 1


def test_fuzzing_keeps_one_process_for_all_recordings(load_server, tmp_path):
    assert fuzz_converter(load_server(), examples=8, save=tmp_path).passed
    assert len((tmp_path / "pids").read_text().split()) == 1
    assert wait_until_exited(tmp_path / "pids")


def test_unflushed_responses_are_a_setup_error():
    script = "import sys\nfor line in sys.stdin: print('{\"status\": 0}')"
    with pytest.raises(SetupError, match="flush each response"):
        run(load_converter([sys.executable, "-IS", "-c", script], keep_alive=True, timeout=0.5), THREE_CASES)


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [([], "needs a command"), (["cat", "{input}"], "each request names both"), (["env", "no-such-program"], "127")],
    ids=["none", "placeholder", "cannot start"],
)
def test_invalid_command_is_a_setup_error(command, expected_message):
    with pytest.raises(SetupError, match=expected_message):
        run(load_converter(command, keep_alive=True), THREE_CASES)


def test_retries_of_a_reproducible_failure_are_limited(load_server, tmp_path):
    assert len(list_errors(run(load_server("status = 1"), THREE_CASES * 4, jobs=1))) == 12
    assert len((tmp_path / "pids").read_text().split()) == 4
