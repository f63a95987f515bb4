"""A worker process that calls one function for each argument that it is sent.

It is a fork where that is safe, and otherwise a new interpreter. Unlike `multiprocessing`, neither imports the caller's
`__main__`, and Windows' limit of 61 waited handles does not apply.
"""

import os
import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO, Any, NoReturn, Self
lazy import pickle
lazy import subprocess
lazy from queue import SimpleQueue

from gemini_conformance.util.errors import SetupError

_INTERPRETER_CODE = f"""\
import pickle, sys
requests, responses, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
sys.path[:] = pickle.load(requests)
from {__name__} import serve_requests
serve_requests(pickle.load(requests), requests, responses)
"""
_KILLED_MESSAGE = "A worker process was killed, perhaps for lack of memory. Try again with --jobs 1."


def can_fork() -> bool:
    """A fork can deadlock on other systems, or while other threads run."""
    return sys.platform == "linux" and threading.active_count() == 1


class Worker[T, R]:
    """A context manager. Exit nested workers in reverse order, because a fork inherits the pipes of earlier ones."""

    def __init__(self, function: Callable[[T], R]) -> None:
        """`function` must be picklable unless `can_fork()`."""
        self._cleanup = ExitStack()
        if can_fork():
            self._requests, self._responses = self._fork(function)
        else:
            self._requests, self._responses = self._start_interpreter()
            self._send(sys.path)
            self._send(function)

    def submit(self, argument: T, *, is_last: bool = False) -> None:
        """Start a call, after the previous result was fetched. With `is_last`, the worker then exits."""
        self._send((argument, is_last))

    def get_result(self) -> R:
        """Wait for the submitted call, and return its result or raise its exception."""
        try:
            result: R | Exception = pickle.load(self._responses)
        except EOFError, pickle.UnpicklingError:
            raise SetupError(_KILLED_MESSAGE) from None
        if isinstance(result, Exception):
            raise result
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Closing the pipes interrupts the worker. Wait until it has cleaned up."""
        with self._cleanup, suppress(OSError):
            self._responses.close()
            self._requests.close()

    def _send(self, value: object) -> None:
        with suppress(OSError):  # `get_result` reports a dead worker.
            pickle.dump(value, self._requests)
            self._requests.flush()

    def _fork(self, function: Callable[[T], R]) -> tuple[IO[bytes], IO[bytes]]:
        request_reader, request_writer = _open_pipe()
        response_reader, response_writer = _open_pipe()
        if not (pid := os.fork()):
            request_writer.close()
            response_reader.close()
            serve_requests(function, request_reader, response_writer)
        request_reader.close()
        response_writer.close()
        self._cleanup.callback(_wait_for_child, pid)
        return request_writer, response_reader

    def _start_interpreter(self) -> tuple[IO[bytes], IO[bytes]]:
        command = [sys.executable, "-P", "-c", _INTERPRETER_CODE]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._cleanup.callback(process.wait)
        assert process.stdin and process.stdout  # noqa: PT018
        return process.stdin, process.stdout


def run_in_forks[R](function: Callable[[int], R], count: int) -> list[R]:
    """Return `function(index)` for each index below `count`. Index 0 runs in this process, the others in workers."""
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(function)) for _ in range(1, count)]
        for index, worker in enumerate(workers, 1):
            worker.submit(index, is_last=True)
        return [function(0), *(worker.get_result() for worker in workers)]


def serve_requests(function: Callable[[Any], Any], requests: IO[bytes], responses: IO[bytes]) -> NoReturn:
    """The main function of a worker. It unwinds and exits when the parent closes `requests` or is killed."""

    def read_requests() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                pending.put(pickle.load(requests))
        interrupt_main()
        pending.put(None)

    try:
        pending: SimpleQueue[tuple[Any, bool] | None] = SimpleQueue()
        signal.signal(signal.SIGINT, _interrupt_once)
        signal.signal(signal.SIGTERM, _interrupt_once)
        threading.Thread(target=read_requests, daemon=True).start()
        for argument, is_last in iter(pending.get, None):
            try:
                result = function(argument)
            except Exception as error:
                result = error
            pickle.dump(result, responses)
            responses.flush()
            if is_last:
                break
    finally:
        os._exit(0)


def _interrupt_once(*_: object) -> NoReturn:
    """A second signal must not interrupt the clean-up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _open_pipe() -> tuple[IO[bytes], IO[bytes]]:
    read_descriptor, write_descriptor = os.pipe()
    return os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb")


def _wait_for_child(pid: int) -> None:
    with suppress(ChildProcessError):  # The kernel reaps the child if SIGCHLD is ignored.
        os.waitpid(pid, 0)
