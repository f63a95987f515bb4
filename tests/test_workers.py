"""Worker processes, both forks and new interpreters."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from itertools import count
from operator import neg

import psutil
import pytest

from gemini_conformance import SetupError, check, convert
from gemini_conformance.util import forks, workers
from tests.support.files import write_lines
from tests.support.native import make_header, make_user_message

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture(params=["fork", "interpreter"])
def start_method(request, monkeypatch):
    monkeypatch.setattr(forks, "can_fork", lambda: request.param == "fork")
    monkeypatch.setattr(workers, "_MIN_BYTES_PER_PROCESS", 1)
    return request.param


def write_large_sessions(directory, session_ids, size=2 << 20):
    for session_id in session_ids:
        write_lines(directory / f"{session_id}.jsonl", [make_header(session_id), make_user_message("u", "x" * size)])
    return directory


def test_workers_write_the_same_output_as_one_process(start_method, tmp_path):
    for name in "abcde":
        write_lines(tmp_path / "in" / f"{name}.jsonl", [make_header(name), b"{\n", make_user_message("u", name)])
    serial, parallel = (convert(tmp_path / "in", tmp_path / str(jobs), jobs=jobs) for jobs in (1, 3))
    assert (len(parallel.findings), parallel.findings) == (5, serial.findings)
    assert [p.read_bytes() for p in parallel.files.values()] == [p.read_bytes() for p in serial.files.values()]


@pytest.mark.parametrize("session_ids", ["abc", "b"])
def test_workers_give_the_same_verdict_as_one_process(start_method, session_ids, tmp_path):
    for name in session_ids:
        write_lines(tmp_path / "in" / f"{name}.jsonl", [make_header(name), make_user_message("u", "Hi")])
    files = convert(tmp_path / "in", tmp_path / "out").files
    (tmp_path / "out" / "a.jsonl").unlink(missing_ok=True)
    files["b"].write_bytes(files["b"].read_bytes().replace(b"Hi", b"Ho"))
    serial, parallel = (check(tmp_path / "in", tmp_path / "out", jobs=jobs) for jobs in (1, 2))
    assert (len(parallel.findings), parallel) == (1 + ("a" in session_ids), serial)


def test_prefetch_map_keeps_the_order_and_stops_its_workers(start_method):
    children = psutil.Process().children()
    assert list(workers.prefetch_map(neg, range(7), workers=3)) == [0, -1, -2, -3, -4, -5, -6]
    with closing(workers.prefetch_map(neg, count(1), workers=2)) as results:
        assert next(results) == -1
    assert psutil.Process().children() == children


@pytest.mark.parametrize(
    ("function", "argument", "error"), [(int, "x", ValueError), (signal.raise_signal, signal.SIGKILL, SetupError)]
)
def test_worker_failure_is_raised_in_the_parent(start_method, function, argument, error):
    with forks.Worker(function) as worker:
        worker.submit(argument)
        with pytest.raises(error):
            worker.get_result()


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_exit_with_their_parent(signal_number):
    code = (
        "from gemini_conformance.util.forks import run_in_forks\n"
        "def spin(index):\n"
        "    print(flush=True)\n"
        "    while True: pass\n"
        "run_in_forks(spin, 3)\n"
    )
    with psutil.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(3) == b"\n" * 3
        parent.send_signal(signal_number)
        parent.communicate(timeout=60)  # The pipe closes only when the workers have exited too.
    assert parent.returncode == -signal_number


@pytest.mark.parametrize("can_fork", [True, False])
@pytest.mark.parametrize("session_ids", ["a", "ab"])
def test_script_needs_no_main_guard(can_fork, session_ids, tmp_path):
    write_large_sessions(tmp_path / "in", session_ids, 5 << 20)
    (tmp_path / "script.py").write_text(
        "import gemini_conformance as kit, gemini_conformance.util.forks as forks\n"
        f"forks.can_fork = lambda: {can_fork}\n"
        "print('started', flush=True)\n"
        "print(kit.convert('in', 'out').passed, kit.check('in', 'out', jobs=2).passed)\n"
        "print(kit.fuzz_converter((), examples=80, jobs=2).passed)\n"
    )
    process = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (process.stdout, process.stderr) == ("started\nTrue True\nTrue\n", "")


def ignore_sigchld():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


@pytest.mark.parametrize("session_ids", ["a", "ab"])
def test_convert_works_when_sigchld_is_ignored(session_ids, command, tmp_path):
    write_large_sessions(tmp_path / "in", session_ids, 9 << 20)
    assert command("convert", "in", "-o", "out", "-j", "2", preexec_fn=ignore_sigchld).returncode == 0
    assert len(list((tmp_path / "out").glob("*.jsonl"))) == len(session_ids)


def test_exit_status_of_a_converter_is_seen_when_sigchld_is_ignored(command):
    script = '"$0" -m gemini_conformance convert "$1" -o "$2"; exit 3'
    converter = ["sh", "-c", script, sys.executable, "{input}", "{output}"]
    process = command("run", "--case", "all-counts", "--", *converter, preexec_fn=ignore_sigchld)
    assert (process.returncode, "run/finishes" in process.stdout) == (1, True)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_cpu_count_respects_affinity():
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cpus)])
    try:
        assert workers.get_cpu_count() == 1
    finally:
        os.sched_setaffinity(0, cpus)
