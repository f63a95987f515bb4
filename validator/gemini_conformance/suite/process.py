"""Run a converter as a subprocess, with a timeout and an output size limit."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gemini_conformance.findings import filter_log_lines, quote_value
from gemini_conformance.redaction.session_secrets import redact_quoted
from gemini_conformance.suite.command_lines import find_program, to_arguments, to_popen_arguments
from gemini_conformance.suite.converters import STREAM, Converter, Failure
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.process_tree import ProcessTree
from gemini_conformance.util.temporary import create_temporary_directory

OUTPUT_LIMIT = 32 << 20
"""The bytes that a converter may write for one case, beyond ten times its input."""
_TIME_ZONE = "Asia/Kathmandu" if Path("/usr/share/zoneinfo/Asia/Kathmandu").is_file() else "NPT-5:45"
"""UTC+05:45, which exposes a time read as local. The POSIX form needs no tz database, but Node.js and Go ignore it."""
_MIN_FILE_BYTES = 4096
_MIN_LINE_BYTES = 256
_LOG_TAIL_BYTES = 1 << 16
_POLL_INTERVAL_SECONDS = 0.05
# The exit statuses of a shell or `env` that cannot start a program.
_NOT_STARTED_STATUSES = (126, 127)
_ASR_RECORD = re.compile('"type": ?"(session|message)"')
_MISSPELLED_OUTPUT = re.compile(r"(--?[\w-]+=)?\{ou[a-z_-]*\}", re.IGNORECASE)


class Program(Converter):
    def __init__(self, arguments: Sequence[str], timeout: float) -> None:
        self.arguments, self.timeout = to_arguments(arguments), timeout
        if not timeout > 0:
            raise SetupError(f"timeout must be greater than 0 seconds, got {timeout}.")
        if find_program(name := self.arguments[0]) is None:
            hint = " Pass each word as a separate argument." if " {input}" in name else ""
            raise SetupError(f"Cannot start {name}: it is not an executable file, and not on PATH.{hint}")
        self._running: set[ProcessTree] = set()

    def stop(self) -> None:
        for tree in list(self._running):
            tree.end()

    def _start_process(
        self, arguments: list[str], environment: Mapping[str, str] = os.environ, **options: Any
    ) -> ProcessTree:
        try:
            return ProcessTree(to_popen_arguments(arguments), environment={**environment, "TZ": _TIME_ZONE}, **options)
        except FileNotFoundError:  # The file itself was found earlier.
            raise SetupError(f"Cannot start {arguments[0]}: the interpreter that it names is missing.") from None
        except OSError as error:
            raise SetupError(f"Cannot start {arguments[0]}: {error.strerror}.") from None

    def _wait_within_limits(
        self, wait_for_end: Callable[[float], bool], size_limit: int, get_size: Callable[[], int]
    ) -> Failure | None:
        """Poll `wait_for_end(timeout)` until it is true. Return a failure if a limit is exceeded first."""
        deadline = time.monotonic() + self.timeout
        while True:
            has_ended = wait_for_end(_POLL_INTERVAL_SECONDS)
            if get_size() > size_limit:
                return Failure(f"The converter wrote more than {size_limit >> 20} MiB.", kind="output limit")
            if has_ended:
                return None
            if time.monotonic() > deadline:
                return Failure(f"The converter did not end within {self.timeout:g} s.", kind="timeout")

    def _describe_exit(self, status: int, log: str, stdout_quote: str = "") -> Failure:
        """Return the failure for a nonzero exit `status`. Raise SetupError if it means that nothing started."""
        cause = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
        if status in _NOT_STARTED_STATUSES:
            raise SetupError(f"Cannot start {self.arguments[0]}: it {cause}. {quote_log(log) or stdout_quote}".rstrip())
        kind = f"exit status {status}" if status > 0 else f"signal {-status}"
        return Failure(f"The converter {cause}.", orderly=status > 0, kind=kind)


class Command(Program):
    """Starts one process for each case, with `{input}` and an optional `{output}` substituted in its arguments."""

    def __init__(self, arguments: Sequence[str], timeout: float, environment: Mapping[str, str] | None = None) -> None:
        """`environment` replaces the inherited environment. Its values may also contain `{input}`."""
        super().__init__(arguments, timeout)
        self._environment = environment or {}
        if not any("{input}" in text for text in [*self.arguments, *self._environment.values()]):
            raise SetupError(
                "The command has no {input}, so it cannot find a case's recordings. "
                "One that reads requests from its standard input needs --keep-alive."
            )
        self.writes_files = any("{output}" in argument for argument in self.arguments)
        if not self.writes_files and (typo := next(filter(_MISSPELLED_OUTPUT.fullmatch, self.arguments), None)):
            raise SetupError(f"The command has {typo}, but only {{input}} and {{output}} are substituted.")

    def convert(self, input_folder: Path, output_folder: Path) -> Failure | None:
        def substitute_paths(text: str) -> str:
            return text.replace("{input}", str(input_folder)).replace("{output}", str(output_folder))

        arguments = list(map(substitute_paths, self.arguments))
        environment = {name: substitute_paths(value) for name, value in self._environment.items()} or os.environ
        size_limit = compute_output_limit(input_folder)
        with create_temporary_directory() as log_directory:
            stdout = log_directory / "stdout" if self.writes_files else output_folder / STREAM
            stderr = log_directory / "stderr"
            with stdout.open("wb") as stdout_file, stderr.open("wb") as stderr_file:
                streams = {"stdin": subprocess.DEVNULL, "stdout": stdout_file, "stderr": stderr_file}
                tree = self._start_process(arguments, environment=environment, **streams)
            try:
                self._running.add(tree)
                get_size = partial(get_total_size, input_folder, output_folder, log_directory)
                failure = self._wait_within_limits(lambda timeout: tree.wait(timeout) is not None, size_limit, get_size)
            finally:
                tree.end()
                self._running.discard(tree)
            log = read_log_tail(stderr)
            stdout_tail = read_log_tail(stdout) if self.writes_files else ""
        stdout_quote = "" if filter_log_lines(log) else quote_log(stdout_tail, "output")
        if failure:
            return attach_log(failure, log, stdout_quote)
        if status := tree.root.returncode:
            failure = attach_log(self._describe_exit(status, log, stdout_quote), log, stdout_quote)
        elif _ASR_RECORD.search(stdout_tail) and not any(_walk_entries(output_folder)):
            message = "The converter printed ASR, which is read only when the command has no {output}."
            return Failure(message, orderly=True, log=log, kind="misdirected output")
        return check_output_directory(output_folder, size_limit, log) or failure


def compute_output_limit(input_directory: Path) -> int:
    return OUTPUT_LIMIT + 10 * get_total_size(input_directory)


def check_output_directory(directory: Path, size_limit: int, log: str) -> Failure | None:
    """Return a failure if `directory` is unreadable, or has too many lines: each line could become a finding."""
    try:
        # `lstat` raises the errors that `is_file` suppresses.
        files = (path for path in map(Path, _walk_entries(directory)) if path.lstat() and path.is_file())
        line_count = sum(file.read_bytes().count(b"\n") for file in files)
    except OSError as error:
        return Failure(f"The converter's output cannot be read: {error.strerror}.", log=log, kind="unreadable output")
    if line_count > (max_lines := size_limit // _MIN_LINE_BYTES):
        return Failure(f"The converter wrote more than {max_lines} lines.", log=log, kind="line limit")
    return None


def get_total_size(*directories: Path) -> int:
    total = 0
    for entry in _walk_entries(*directories):
        with suppress(OSError):  # The converter may delete the file concurrently.
            total += max(entry.stat().st_size, _MIN_FILE_BYTES)
    return total


def _walk_entries(*directories: str | Path) -> Iterator[os.DirEntry[str]]:
    pending = list(directories)
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                yield entry


def read_log_tail(log: Path, min_offset: int = 0) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _LOG_TAIL_BYTES, min_offset))
        return redact_quoted(file.read(_LOG_TAIL_BYTES).decode(errors="replace"))


def attach_log(failure: Failure, log: str, stdout_quote: str = "") -> Failure:
    return replace(failure, message=f"{failure.message} {stdout_quote}".rstrip(), log=log, log_quote=quote_log(log))


def quote_log(log: str, stream: str = "error") -> str:
    text = "\n".join(filter_log_lines(log))[-600:]
    return f"Its standard {stream} ends: {quote_value(text, 800)}" if text else ""
