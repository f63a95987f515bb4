"""Progress indicators, which are displayed only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
lazy from click._termui_impl import ProgressBar

lazy from gemini_conformance.suite.runner import CaseResult


class Progress:
    """Progress callbacks for the API."""

    def __init__(self, bar: ProgressBar[Any] | None) -> None:
        self._bar = bar
        self._failure_count = 0

    def advance(self, _item: object = None) -> None:
        if self._bar is not None:
            self._bar.update(1)

    def record_case(self, result: CaseResult) -> None:
        self._failure_count += not result.verdict.passed
        if self._bar is not None:
            self._bar.label = f"{self._failure_count} failing"
        self.advance()

    def set_position(self, completed: int, total: int) -> None:
        if self._bar is not None:
            self._bar.length = total
            self._bar.update(completed - self._bar.pos)


@contextmanager
def show_progress(step_count: int | None = None, label: str = "") -> Iterator[Progress]:
    """Show a bar of `step_count` steps, or of a percentage if it is None. A log gets only `label`, once."""
    if not (label or sys.stderr.isatty()):
        yield Progress(None)  # Even a hidden bar imports click's terminal modules.
        return
    with click.progressbar(
        length=step_count or 1, label=label, show_pos=bool(step_count), width=20, file=sys.stderr
    ) as bar:
        yield Progress(bar)


@contextmanager
def show_status_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that updates a status line, for work of unknown length."""

    def set_status(status: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{status}", err=True, nl=False)

    try:
        yield set_status
    finally:
        set_status("")
