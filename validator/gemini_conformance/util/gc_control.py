"""Control Python's cyclic garbage collector.

All objects of a session live until it is processed. A collection before then frees nothing, and can take longer than
the processing.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_gc() -> Iterator[None]:
    """Collect the previous session's garbage, then disable collection within the block."""
    if not gc.isenabled():
        yield
        return
    gc.collect(0)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def disable_automatic_gc() -> None:
    """Collect only in `pause_gc`. For a process that exits after its last session."""
    gc.set_threshold(100_000_000)


def skip_gc_at_exit() -> None:
    """Exclude all objects from the collection at interpreter shutdown."""
    gc.freeze()
