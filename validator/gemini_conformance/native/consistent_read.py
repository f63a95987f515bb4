"""Read one complete version of a legacy document, which gemini-cli truncates and writes again after each change."""

import errno
import os
import time
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import BinaryIO

_MAX_ATTEMPTS = 100
_POLL_INTERVAL_SECONDS = 0.005
_TAIL_BYTES = 16


def read_consistently[T](path: Path, read: Callable[[BinaryIO, int], T], timeout: float) -> T:
    """Return `read(file, size)` for a version of `path` that did not change meanwhile. Raises OSError.

    An incomplete document is read once it has been unmodified for `timeout` seconds. A journal is only appended to,
    so it is read once.
    """
    for _ in range(_MAX_ATTEMPTS):
        with FileIO(path) as file:
            if path.suffix != ".json":
                return read(file, os.fstat(file.fileno()).st_size)
            before = _wait_until_complete(file, timeout)
            result = read(file, before.st_size)
            after = os.fstat(file.fileno())
        if (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns):
            return result
    raise OSError(errno.EBUSY, f"it was rewritten during each of {_MAX_ATTEMPTS} reads", str(path))


def _wait_until_complete(file: FileIO, timeout: float) -> os.stat_result:
    """Return the status of `file` once it ends like a JSON document, or is older than `timeout` seconds."""
    while True:
        status = os.fstat(file.fileno())
        if abs(time.time() - status.st_mtime) >= timeout:
            return status
        file.seek(max(status.st_size - _TAIL_BYTES, 0))
        tail = file.read(min(status.st_size, _TAIL_BYTES)).rstrip()
        file.seek(0)
        if tail.endswith((b"}", b"]")) and not tail.endswith((b" }", b" ]")):  # A nested value's end is indented.
            return status
        time.sleep(_POLL_INTERVAL_SECONDS)
