"""The command line. Each command parses its arguments, calls the API, and sets the exit status."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from gemini_conformance.util import gc_control
from gemini_conformance.util.errors import SetupError, format_os_error
from gemini_conformance.version import PINNED_WRITER, __version__, get_build_type
lazy from gemini_conformance.report.text import escape_text

_COMMAND_MODULES = {
    **{name: name for name in ("check", "compare", "convert", "drift", "fuzz", "run")},
    **{"capture": "drift", "cases": "corpus", "explain": "corpus", "validate": "convert"},
}


class _CommandGroup(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(_COMMAND_MODULES)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        """Import only the command `name`. If there is none, import all, so that click can suggest one."""
        for loaded_name in [name] if name in _COMMAND_MODULES else _COMMAND_MODULES:
            self.add_command(getattr(import_module(f"{__name__}.{_COMMAND_MODULES[loaded_name]}"), loaded_name))
        return super().get_command(context, name)

    def invoke(self, context: click.Context) -> Any:
        """Exit with status 130 on Ctrl-C. click would exit with 1, which means that the converter failed."""
        try:
            return super().invoke(context)
        except KeyboardInterrupt, click.Abort:
            sys.exit(130)


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(
    __version__, message=f"gemini-conformance %(version)s (pinned writer {PINNED_WRITER}), {get_build_type()} build"
)
@click.pass_context
def commands(context: click.Context) -> None:
    """Judge converters of Gemini CLI chat recordings.

    Exit status: 0 passed, 1 failed, 2 usage or setup error, 130 interrupted.
    """
    if context.invoked_subcommand in ("convert", "check", "validate", "run"):
        gc_control.disable_automatic_gc()


def main() -> None:
    # A stream that the caller closed is None.
    sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # On Windows a pipe or a file would get the ANSI code page, which no report format allows.
            stream.reconfigure(encoding="utf-8" if os.name == "nt" else None, errors="backslashreplace")
    try:
        commands(prog_name="gemini-conformance")
    except (SetupError, OSError) as error:
        message = format_os_error(error) if isinstance(error, OSError) else str(error)
        click.echo(f"Error: {escape_text(message)}", err=True)
        sys.exit(2)
    except MemoryError:
        click.echo("Error: There is not enough memory. Try fewer sessions at a time, or --jobs 1.", err=True)
        sys.exit(2)
    finally:
        gc_control.skip_gc_at_exit()
