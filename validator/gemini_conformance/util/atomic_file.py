"""Replace a file atomically, so that a killed process or a full disk leaves no partial file."""

import os
import stat
from contextlib import suppress
from io import BufferedRandom, FileIO
from pathlib import Path
from typing import BinaryIO

_CREATE_FLAGS = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class AtomicFile:
    """A hidden temporary file beside `target`, which is deleted on exit unless it was committed."""

    def __init__(self, target: Path, mode: int = 0o600) -> None:
        self.path = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")  # noqa: PTH118, PTH120
        self.file: BinaryIO = BufferedRandom(FileIO(os.open(self.path, _CREATE_FLAGS, mode), "r+"))
        self._is_committed = False

    def commit(self, target: Path) -> None:
        self.file.close()
        os.replace(self.path, target)  # noqa: PTH105
        self._is_committed = True

    def __enter__(self) -> AtomicFile:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_committed:
            with suppress(OSError):
                self.file.close()
            Path(self.path).unlink(missing_ok=True)


def write_text_atomically(path: Path, text: str, *, private: bool = False) -> None:
    """An existing file keeps its permissions. A link, a pipe or a device such as /dev/stdout is written in place."""
    data = text.encode(errors="backslashreplace")
    mode = path.lstat().st_mode if os.path.lexists(path) else None
    if mode is not None and not stat.S_ISREG(mode):
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with AtomicFile(path, 0o600 if private else 0o666) as temporary:
        temporary.file.write(data)
        if mode is not None:
            Path(temporary.path).chmod(stat.S_IMODE(mode))
        temporary.commit(path)
