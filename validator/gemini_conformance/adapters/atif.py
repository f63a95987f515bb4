"""The Agent Trajectory Interchange Format (ATIF), from any command or from harbor."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from gemini_conformance.adapters import filters
from gemini_conformance.adapters.base import DRIVERS, NO_DECLARATIONS, ZERO_FOR_ABSENT, Adapter, Tool
from gemini_conformance.formats.detection import identify_file
from gemini_conformance.formats.registry import list_file_paths
from gemini_conformance.suite.converters import Failure
from gemini_conformance.suite.scope import Limit, Scope
from gemini_conformance.util.jsonio import JsonObject


class Atif(Adapter):
    """A command that must write ATIF, which is judged as it is."""

    def read(self, raw: Path) -> Iterable[list[JsonObject]]:
        """No record needs translation to ASR."""
        return ()

    def convert(self, input_directory: Path, output_directory: Path) -> Failure | None:
        failure = self.produce(input_directory, output_directory)
        files = [identify_file(path, path.name) for path in list_file_paths(output_directory) if path.is_file()]
        if not failure and {file.format_name for file in files} - {None} == {"asr"}:
            return Failure("The adapter requires ATIF, but the output is ASR.", kind="invalid output")
        return failure


class Harbor(Tool, Atif):
    package = program = "harbor"
    install = "Install it with `pip install harbor`, on Python 3.12 or later."
    arguments = ("{input}/.gemini/tmp/project", "{output}")
    environment: ClassVar = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONUTF8": "1"}
    one_file_at_a_time = True
    scope = Scope(
        (
            Limit(
                "harbor converts one file. It is given each session's first, and is not held to links between files.",
                may_lack=("lineage/*",),
                session_filter=filters.keep_first_segment,
            ),
            ZERO_FOR_ABSENT,
            NO_DECLARATIONS,
        )
    )

    def build_launcher(self, program: Path) -> list[str]:
        """Run the driver with the interpreter of the environment that harbor is installed in."""
        return [str(program.resolve().with_name("python")), str(DRIVERS / "run_harbor.py")]
