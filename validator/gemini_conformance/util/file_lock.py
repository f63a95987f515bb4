"""An exclusive lock between processes and threads, which the operating system releases if its holder is killed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import fcntl

lazy from filelock import FileLock  # Importing it takes longer than converting a small session.


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Wait for the lock on `path`, which exists only while the lock is held. Raises OSError."""
    descriptor = _acquire_flock(path)
    if descriptor is None:
        with FileLock(path):
            yield
        return
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


def _acquire_flock(path: Path) -> int | None:
    """Return the locked file descriptor, or None if the platform or the file system has no `flock`."""
    while sys.platform != "win32":
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b", buffering=0) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError:
                break
            with suppress(FileNotFoundError):  # The previous holder deletes the file, so a waiter must retry.
                if os.path.samestat(os.fstat(file.fileno()), path.lstat()):
                    return os.dup(file.fileno())
    return None
