"""Start a process, and later kill it with all its descendants."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import psutil


class ProcessTree:
    """A member is identified by its ancestry, its process group, or an inherited environment variable.

    None of these suffices alone: a daemon leaves its parent and its group, and any child may clear its environment.
    """

    def __init__(
        self, arguments: Sequence[str] | str, environment: Mapping[str, str] = os.environ, **options: Any
    ) -> None:
        """`options` are those of `subprocess.Popen`."""
        self._marker_variable = f"GEMINI_CONFORMANCE_{os.urandom(16).hex().upper()}"
        self._preexisting_pids = set(psutil.pids())
        self.root: subprocess.Popen[bytes] = subprocess.Popen(
            arguments, env={**environment, self._marker_variable: "1"}, start_new_session=True, **options
        )

    def wait(self, seconds: float) -> int | None:
        """Return the root process's exit status, or None if it still runs after `seconds`."""
        with suppress(subprocess.TimeoutExpired):
            self.root.wait(seconds)
        return self.root.returncode

    def end(self) -> None:
        killed: set[psutil.Process] = set()
        while members := self._find_members() - killed:  # A member may have started another process.
            for member in sorted(members, key=lambda process: process.pid):  # A parent would log its child's death.
                with suppress(psutil.Error):
                    member.kill()
            killed |= members
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.root.pid, signal.SIGKILL)
        self.root.kill()
        self.root.wait()

    def _find_members(self) -> set[psutil.Process]:
        members: set[psutil.Process] = set()
        for pid in {*psutil.pids()} - self._preexisting_pids:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                is_root = pid == self.root.pid and self.root.returncode is None
                if process not in members and (is_root or self._marker_variable in process.environ()):
                    members |= {process, *process.children(recursive=True)}
        return members
