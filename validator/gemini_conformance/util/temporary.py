"""Temporary directories."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from gemini_conformance.util.signals import unwind_on_signals


@contextmanager
def create_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private directory under `parent` or TMPDIR, and delete it afterwards, also on SIGTERM or SIGHUP."""
    prefix = ".gemini-conformance-" if parent else "gemini-conformance-"
    with unwind_on_signals(), TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as directory:
        yield Path(directory)
