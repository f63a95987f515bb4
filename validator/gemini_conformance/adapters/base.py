"""The base classes of adapters, and the limits that several adapters share."""

import os
import re
import sysconfig
import traceback
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import ClassVar

from gemini_conformance.adapters import filters
from gemini_conformance.findings import quote_value
from gemini_conformance.model.entities import ToolCall
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.suite.command_lines import WINDOWS, find_program
from gemini_conformance.suite.converters import STREAM, Converter, Failure, InputMode
from gemini_conformance.suite.homes import PROJECTS_DIRECTORY
from gemini_conformance.suite.named_scopes import DECLARATION_RULES
from gemini_conformance.suite.process import Command
from gemini_conformance.suite.scope import FULL, Limit, Scope
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject, encode
from gemini_conformance.util.temporary import create_temporary_directory

DRIVERS = Path(__file__).parent / "drivers"
_INHERITED_VARIABLES = ("PATH", "NODE_PATH", *(("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP") if WINDOWS else ()))
_HOME_VARIABLES = ("HOME", "GEMINI_CLI_HOME", *(("USERPROFILE", "APPDATA", "LOCALAPPDATA") if WINDOWS else ()))
_PREPARED_MARKER = ".gemini-conformance-prepared"
NO_DECLARATIONS = Limit(
    "The format has no way to declare a loss, to mark a damaged line, or to mark text as shortened.",
    rules=("secrets/redacted",),
    may_lack=DECLARATION_RULES,
)
NO_CALL_LINKS = Limit(
    "A call sits in a message, and does not say which model call made it.",
    session_filter=filters.set_fields(ToolCall, usage_key=None),
)
ZERO_FOR_ABSENT = Limit(
    "By its convention, a count that is absent is 0.", session_filter=filters.default_counts_to_zero
)


def format_exception(error: Exception) -> str:
    """Format `error` with its innermost traceback frame outside the standard library."""
    stdlib_path = sysconfig.get_path("stdlib")
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if "site-packages" in frame.filename or not frame.filename.startswith((stdlib_path, "<")):
            break
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}: {quote_value(str(error), 400)}"


class Adapter(Converter):
    """Runs a command, keeps its output in `raw/` under the output directory, and translates that to ASR."""

    scope: Scope = FULL
    """What the tool is not required to preserve."""
    version: str | None = None

    def __init__(self, command: Sequence[str] | Converter, timeout: float) -> None:
        """`command` is what follows `--` on the command line. Raises SetupError if it cannot start."""
        if not command:
            raise SetupError("This adapter reads what a command writes. Give the command after `--`.")
        self.command = command if isinstance(command, Converter) else Command(command, timeout)

    def produce(self, input_directory: Path, raw: Path) -> Failure | None:
        """Run the tool on `input_directory`, and write its native output to the directory `raw`."""
        return self.command.convert(input_directory, raw)

    @abstractmethod
    def read(self, raw: Path) -> Iterable[list[JsonObject]]:
        """Return the ASR records of each session in the directory `raw`."""

    def convert(self, input_directory: Path, output_directory: Path) -> Failure | None:
        raw = output_directory / "raw"
        raw.mkdir(exist_ok=True)
        for path in output_directory.glob("*.jsonl"):  # The translation of an earlier read.
            path.unlink()
        failure = self.produce(input_directory, raw)
        try:
            for file_number, records in enumerate(self.read(raw), 1):
                data = b"".join(encode(record) + b"\n" for record in records)
                (output_directory / f"{file_number}.jsonl").write_bytes(data)
        except Exception as error:  # Both the output and a third-party `read` are untrusted.
            field = " ".join(map(str, error.args))
            cause = f"it lacks {quote_value(field)}." if isinstance(error, KeyError) else format_exception(error)
            return failure or Failure(f"The adapter cannot read the output: {cause}", kind="invalid output")
        return failure

    def stop(self) -> None:
        self.command.stop()


class Tool(Adapter):
    """Runs an installed program with a minimal environment, in a temporary home directory that contains the case."""

    package: ClassVar[str]
    """The package name in its registry."""
    program: ClassVar[str]
    install: ClassVar[str]
    arguments: ClassVar[tuple[str, ...]] = ()
    """If none contains `{output}`, standard output is saved as `STREAM` in the raw directory."""
    environment: ClassVar[Mapping[str, str]] = {}
    """The variables that disable the tool's telemetry and downloads."""
    one_file_at_a_time: ClassVar[bool] = False
    """Whether the tool converts single files. Its home then contains only the first segment of each session."""
    input_mode = InputMode(whole_home=True)

    def __init__(self, command: Sequence[str] | Converter, timeout: float) -> None:
        if command:
            raise SetupError(
                f"This adapter starts {self.program} itself, and takes no command, here or in the settings."
            )
        program_path = find_program(self.program)
        if program_path is None:
            raise SetupError(f"{self.program} is not on PATH. {self.install}")
        variables = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        variables |= {**dict.fromkeys(_HOME_VARIABLES, "{input}"), "DO_NOT_TRACK": "1", **self.environment}
        launcher = self.build_launcher(Path(program_path).absolute())
        self.version = self._query_version(Command([*launcher, "--version"], timeout, variables))
        super().__init__(Command([*launcher, *self.arguments], timeout, variables), timeout)

    def build_launcher(self, program: Path) -> list[str]:
        """Return the command-line prefix that starts `program`. It must accept `--version`."""
        return [str(program)]

    def _query_version(self, command: Command) -> str | None:
        with create_temporary_directory() as home:
            if failure := command.convert(home, home):
                raise SetupError(f"Cannot start {self.program}. {self.install} {failure.full_message}")
            version = re.search(r"\d+\.\d+[a-z\d.+-]*", Path(home, STREAM).read_text(errors="replace"))
        return version and version[0]

    def produce(self, input_directory: Path, raw: Path) -> Failure | None:
        """`input_directory` is the tool's home, so its state persists for a second read."""
        home = input_directory
        if not (home / _PREPARED_MARKER).exists():
            self.prepare(home)
            (home / _PREPARED_MARKER).touch()
        with _hide_all_but_first_segments(home / PROJECTS_DIRECTORY) if self.one_file_at_a_time else nullcontext():
            failure = super().produce(home, raw)
        self.collect(home, raw)
        return failure

    def prepare(self, home: Path) -> None:
        """Write the tool's settings to `home`, before its first run there."""

    def collect(self, home: Path, raw: Path) -> None:
        """Copy the output that the tool wrote in `home` to `raw`, after it ran."""


@contextmanager
def _hide_all_but_first_segments(projects: Path) -> Iterator[None]:
    """Leave one file of each session in `projects`: the first intact segment, or else the first recovered one."""
    sessions = discover_sessions([projects]).sessions
    first_segment_paths = {min(session.segments, key=lambda segment: segment.is_recovered).path for session in sessions}
    paths = [path for path in projects.rglob("*") if path.is_file() and path not in first_segment_paths]
    with create_temporary_directory() as directory:
        hidden_paths = [path.move(directory / str(index)) for index, path in enumerate(paths)]
        yield
        for path, hidden_path in zip(paths, hidden_paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            hidden_path.move(path)
