"""Keep-alive mode: one converter process for each job, which reads one request line for each case."""

import json
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, cast

import msgspec

from gemini_conformance.findings import Rule, quote_value
from gemini_conformance.suite import process
from gemini_conformance.suite.converters import Failure
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.process_tree import ProcessTree
from gemini_conformance.util.temporary import create_temporary_directory

STATELESS = Rule(
    "run/stateless",
    "A converter that is kept alive converts each case as it would in a fresh process.",
    "State leaks between cases. Look for a global, a cache or a counter that outlives a request.",
)
_MAX_RESPONSE_BYTES = 1 << 16
_EXIT_TIMEOUT_SECONDS = 2.0
_MAX_RETRIES = 3


class _Response(msgspec.Struct):
    status: int


class _Worker:
    def __init__(self, start_process: Callable[..., ProcessTree], arguments: list[str]) -> None:
        self._cleanup = ExitStack()
        self.log = self._cleanup.enter_context(create_temporary_directory()) / "stderr"
        with self.log.open("wb") as log:
            self.tree = start_process(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self._requests, self._responses = cast(IO[bytes], self.tree.root.stdin), cast(IO[bytes], self.tree.root.stdout)
        self.has_responded = threading.Event()
        self.response = b""
        self.case_count = 0

    def send_request(self, input_directory: Path, output_directory: Path) -> None:
        """Send a request. A thread reads the response, because Windows has no timeout for reading a pipe."""
        request = json.dumps({"input": str(input_directory), "output": str(output_directory)})

        def exchange_lines() -> None:
            with suppress(OSError, ValueError):  # The process has exited.
                self._requests.write(f"{request}\n".encode())
                self._requests.flush()
                self.response = self._responses.readline(_MAX_RESPONSE_BYTES)
            self.has_responded.set()

        self.case_count, self.response = self.case_count + 1, b""
        self.has_responded.clear()
        threading.Thread(target=exchange_lines, daemon=True).start()

    def wait_for_response(self, timeout: float) -> bool:
        """Return whether the process responded or exited within `timeout`. Its child may hold the pipe open."""
        if not self.has_responded.wait(timeout) and self.tree.root.poll() is None:
            return False
        return bool(self.response) or self.tree.wait(timeout) is not None

    def close_input(self) -> None:
        with suppress(OSError):
            self._requests.close()

    def close(self) -> None:
        """Close standard input, and let the process clean up (for example, save coverage) before terminating it."""
        self.close_input()
        self.tree.wait(_EXIT_TIMEOUT_SECONDS)
        self.tree.end()
        if self.has_responded.wait(_EXIT_TIMEOUT_SECONDS):
            self._responses.close()
        self._cleanup.close()


class KeepAliveCommand(process.Program):
    def __init__(self, arguments: Sequence[str], timeout: float) -> None:
        super().__init__(arguments, timeout)
        if any("{input}" in argument or "{output}" in argument for argument in self.arguments):
            raise SetupError("A command that is kept alive has no {input} or {output}: each request names both.")
        self._idle_workers: dict[int, _Worker] = {}
        self._has_responded = False
        self._thread_state = threading.local()
        self._reproduction_counts: Counter[str] = Counter()
        self._has_leaked = False

    def convert(self, input_folder: Path, output_folder: Path) -> Failure | None:
        thread_id = threading.get_ident()
        worker = self._idle_workers.pop(thread_id, None) or _Worker(self._start_process, self.arguments)
        self._thread_state.previous_case_count = worker.case_count
        size_limit = process.compute_output_limit(input_folder)
        log_offset = worker.log.stat().st_size if worker.case_count else 0

        def get_size() -> int:
            return process.get_total_size(input_folder, output_folder) + worker.log.stat().st_size - log_offset

        status = None
        try:
            self._running.add(worker.tree)
            worker.send_request(input_folder, output_folder)
            failure = self._wait_within_limits(worker.wait_for_response, size_limit, get_size)
            status = None if failure else _parse_status(worker.response)
            log = "" if status == 0 else process.read_log_tail(worker.log, log_offset)
            if failure:
                self._reject_buffered_responses(worker)
            elif status is None:
                failure = self._describe_invalid_response(worker, log)
            else:
                self._has_responded = True
                if output_failure := process.check_output_directory(output_folder, size_limit, log):
                    return output_failure
                if status:
                    message = f"The converter responded with status {status}."
                    failure = Failure(message, orderly=True, kind=f"response status {status}")
            return failure and process.attach_log(failure, log)
        finally:
            self._running.discard(worker.tree)
            if status is None:  # The process is reusable only after a valid response.
                worker.tree.end()
                worker.close()
            else:
                self._idle_workers[thread_id] = worker

    def may_be_leaking(self, rules: Iterable[str]) -> bool:
        """Return whether this thread's last case, which failed `rules`, should be retried in a new process."""
        # A failure that was reproduced several times is not a state leak, and retrying all its cases would be slow.
        is_unconfirmed = self._has_leaked or any(self._reproduction_counts[rule] < _MAX_RETRIES for rule in rules)
        return is_unconfirmed and self._thread_state.previous_case_count > 0

    def restart(self) -> int:
        """Close this thread's process. Return the number of cases that it converted before its last one."""
        if worker := self._idle_workers.pop(threading.get_ident(), None):
            worker.close()
        return int(self._thread_state.previous_case_count)

    def record_retry(self, rules: Iterable[str], *, is_reproduced: bool) -> None:
        self._reproduction_counts.update(rules)
        self._has_leaked |= not is_reproduced

    def stop(self) -> None:
        super().stop()
        idle = list(filter(None, [self._idle_workers.pop(thread_id, None) for thread_id in list(self._idle_workers)]))
        for worker in idle:
            worker.close_input()
        for worker in idle:
            worker.close()

    def _describe_invalid_response(self, worker: _Worker, log: str) -> Failure:
        if worker.response:
            response = quote_value(worker.response.decode(errors="replace").rstrip("\r\n"), 200)
            message = f'The converter responded {response}, and not {{"status": NUMBER}}.'
            return Failure(f"{message} Its standard output must contain only responses.", kind="invalid response")
        if status := worker.tree.root.returncode:
            return self._describe_exit(status, log)
        return Failure("The converter exited without a response.", kind="no response")

    def _reject_buffered_responses(self, worker: _Worker) -> None:
        """Raise SetupError if the converter responds only after its input closes: every case would time out."""
        if not self._has_responded and not worker.has_responded.is_set():
            worker.close_input()
            if worker.has_responded.wait(0.5) and _parse_status(worker.response) is not None:
                raise SetupError(
                    f"{self.arguments[0]} responded only when its input closed, after the {self.timeout:g} s timeout. "
                    "It must read one line at a time, and flush each response."
                )


def _parse_status(response: bytes) -> int | None:
    try:
        return msgspec.json.decode(response, type=_Response).status
    except msgspec.DecodeError, UnicodeError:
        return None
