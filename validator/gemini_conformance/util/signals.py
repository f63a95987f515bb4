"""Signal handling for code that starts processes or creates temporary files."""

import atexit
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unwind_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP run `finally` blocks, as Ctrl-C does. The caller's own handlers stay installed.

    SIGCHLD is not ignored within the block, because every child would then appear to exit with status 0.
    """
    received: list[int] = []

    def interrupt(signal_number: int, _frame: object) -> None:
        received.append(signal_number)
        if len(received) == 1:
            raise KeyboardInterrupt

    replacements = [
        ("SIGTERM", signal.SIG_DFL, interrupt),
        ("SIGHUP", signal.SIG_DFL, interrupt),
        ("SIGCHLD", signal.SIG_IGN, signal.SIG_DFL),
    ]
    previous_handlers = {}
    for name, old_handler, new_handler in replacements if threading.current_thread() is threading.main_thread() else ():
        if (signal_number := getattr(signal, name, None)) and signal.getsignal(signal_number) is old_handler:
            previous_handlers[signal_number] = signal.signal(signal_number, new_handler)  # type: ignore[arg-type]
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
        if received:
            atexit._run_exitfuncs()  # The default action of the signal would skip them.
            signal.raise_signal(received[0])
