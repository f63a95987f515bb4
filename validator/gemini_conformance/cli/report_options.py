"""The options that select report formats and files."""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from gemini_conformance.cli.options import Decorator
from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.report.formats import render
lazy from gemini_conformance.report.model import Report
lazy from gemini_conformance.suite.settings import SETTINGS_FILES
lazy from gemini_conformance.util.atomic_file import write_text_atomically

type ReportFiles = list[tuple[str, Path]]
FORMATS = ("text", "json", "junit", "markdown", "github", "html")
_PRIVATE_REPORT_COMMANDS = ("check", "convert", "drift", "validate")
"""The commands whose reports quote the user's own sessions."""

_SESSION_START = re.compile(rb'(?s)(?!\W*formatVersion)\W*\{.*"(?:sessionId|session_id)"\s*:')
"""Matches a recording or a converted session, and not a JSON report."""

_format_option = functools.partial(click.option, "--format", "format_name", default="text", help="Output format.")
_report_option = functools.partial(click.option, "--report", "report_files", multiple=True, metavar="FORMAT=PATH")
format_option = _format_option(type=click.Choice(("text", "json")))
"""`--format` for the commands that print a listing instead of findings."""


def report_options(formats: tuple[str, ...]) -> Decorator:
    """Add `--format` as `format_name` and `--report` as `report_files`."""

    def parse_files(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> ReportFiles:
        files = []
        for value in values:
            name, _, path = value.partition("=")
            if name not in formats or not path:
                raise click.BadParameter(f"{value!r} is not FORMAT=PATH with one of: {', '.join(formats)}.")
            files.append((name, Path(path)))
        return files

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @_format_option(type=click.Choice(formats))
        @_report_option(callback=parse_files, help="Also write a file.")
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            settings_path = click.get_current_context().meta.get("settings_path")
            _validate_report_paths(arguments["report_files"], [*arguments.values(), settings_path])
            command(**arguments)

        return wrapper

    return decorate


def _validate_report_paths(files: ReportFiles, arguments: Iterable[object]) -> None:
    """Raise SetupError if a report in `files` would overwrite settings, a session or a path in `arguments`."""
    used_paths = {os.path.realpath(argument) for argument in arguments if isinstance(argument, Path)}
    for _, path in files:
        if path.is_dir():
            raise SetupError(f"Cannot write the report {path}: it is a directory.")
        if path.exists() and not path.is_file():  # A pipe or a device.
            continue
        if (real_path := os.path.realpath(path)) in used_paths:
            raise SetupError(f"Cannot write the report {path}: another argument has the same path.")
        if Path(real_path).name in SETTINGS_FILES or path.name in SETTINGS_FILES:
            raise SetupError(f"Cannot write the report {path}: it would replace the settings file.")
        _reject_session_file(path)
        used_paths.add(real_path)


def _reject_session_file(path: Path) -> None:
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            if _SESSION_START.match(file.read(1 << 16)):
                raise SetupError(f"Cannot write the report {path}: it would replace a recording or a session.")


def _is_step_summary(path: Path) -> bool:
    """Return whether `path` is the job summary of GitHub Actions, to which other commands of the step also write."""
    summary_path = os.environ.get("GITHUB_STEP_SUMMARY")
    return bool(summary_path and os.path.realpath(path) == os.path.realpath(summary_path))


def emit_reports(stdout_text: str, files: Iterable[tuple[Path, str]], *, private: bool = False) -> None:
    """Print `stdout_text` and write `files`. The files are written even if the pipe is closed early, as by `head`."""
    try:
        click.echo(stdout_text, nl=False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
    for path, text in files:
        _reject_session_file(path)  # The command itself may have just written one.
        try:
            if _is_step_summary(path):
                with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                    file.write(f"\n{text}" if path.stat().st_size else text)
            else:
                write_text_atomically(path, text, private=private)
        except OSError as error:
            raise SetupError(f"Cannot write the report {path}: {error.strerror}.") from None


def report_command(command: Callable[..., Report]) -> Callable[..., None]:
    """Make `command`, which returns a report, print that report and exit with its status."""

    @report_options(FORMATS)
    @click.option("-v", "--verbose", is_flag=True, help="Show every finding, not a few for each rule.")
    @functools.wraps(command)
    def wrapper(
        format_name: str, report_files: ReportFiles, verbose: bool, show_lost: bool = False, **arguments: Any
    ) -> None:
        report = command(**arguments)
        report.show_lost = show_lost
        if spec := arguments.get("spec"):
            report.converter = report.converter or spec.title
        has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        text = render(report, format_name, verbose=verbose, colour=has_colour)
        files = ((path, render(report, name, verbose=True)) for name, path in report_files)
        emit_reports(text, files, private=report.command in _PRIVATE_REPORT_COMMANDS)
        sys.exit(0 if report.passed else 1)

    show_lost_option = click.option("--show-lost", is_flag=True, help="List each lost fact, with its line.")
    return show_lost_option(wrapper) if command.__name__ in ("check", "run") else wrapper
