"""The `Converter` protocol, and the in-process converters."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Protocol, runtime_checkable

from msgspec import Struct

from gemini_conformance.conversion.runner import convert
from gemini_conformance.findings import quote_value
from gemini_conformance.redaction.session_secrets import redact_quoted
from gemini_conformance.util.errors import SetupError

STREAM = ".stdout"
"""The file in the output directory that captures standard output, which contains concatenated sessions."""


class Failure(Struct, frozen=True):
    """Why a converter did not finish a case."""

    message: str
    orderly: bool = False
    """Whether the converter reported the failure itself, which is allowed for an unconvertible file."""
    log: str = ""
    """The end of its standard error, or its traceback, redacted."""
    log_quote: str = ""
    """A sentence that quotes the end of `log`."""
    kind: str = "error"
    """The cause, such as `timeout`, `output limit`, `exit status 3` or `signal 9`. It quotes no output."""

    @property
    def full_message(self) -> str:
        return f"{self.message} {self.log_quote}" if self.log_quote else self.message


@runtime_checkable
class Converter(Protocol):
    """`convert` is called from several threads at once, unless the run has one job."""

    def convert(self, input_folder: Path, output_folder: Path) -> Failure | None:
        """Write one ASR file for each session under `input_folder`. Raises SetupError when it cannot start."""

    def stop(self) -> None:
        """Terminate any running processes. Called when a run ends, normally or not."""
        return


class InputMode(Struct, frozen=True):
    """How a run presents cases to a converter. It is the converter's optional `input_mode` attribute."""

    whole_home: bool = False
    """Whether the input is a home directory with `.gemini/`, and not a project directory with `chats/`."""
    incremental: bool = False
    """Whether each case is also converted after an earlier state of it, into the same output directory."""


def get_input_mode(converter: object) -> InputMode:
    return mode if isinstance(mode := getattr(converter, "input_mode", None), InputMode) else InputMode()


def enable_input_mode(converter: Converter, *, whole_home: bool, incremental: bool) -> Converter:
    """Return `converter`, or a copy of it, with the options that are true added to its input mode."""
    if whole_home or incremental:
        mode, converter = get_input_mode(converter), copy(converter)
        vars(converter)["input_mode"] = InputMode(whole_home or mode.whole_home, incremental or mode.incremental)
    return converter


class Reference(Converter):
    def convert(self, input_folder: Path, output_folder: Path) -> Failure | None:
        with suppress(SetupError):  # The case has no session at all.
            convert(input_folder, output_folder, use_cache=False)
        return None


class Function(Converter):
    """Calls a Python function with the input and output directories. An exception counts as a nonzero exit status."""

    def __init__(self, function: Callable[[Path, Path], object]) -> None:
        self._function = function

    def convert(self, input_folder: Path, output_folder: Path) -> Failure | None:
        try:
            self._function(input_folder, output_folder)
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and not error.code:
                return None
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            message = f"The converter raised {kind}: {quote_value(str(error), 800)}"
            return Failure(message, orderly=True, log=redact_quoted(traceback.format_exc()), kind=kind)
        return None
