"""The adapter for gemini-cli's `loadConversationRecord`."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from gemini_conformance.adapters import filters
from gemini_conformance.adapters.base import DRIVERS, NO_CALL_LINKS, NO_DECLARATIONS, Tool
from gemini_conformance.conversion.serializer import serialize_to_records
from gemini_conformance.formats.asr.vocabulary import CORE_TYPES, EXTENSION, get_extension
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.suite.named_scopes import SCOPES
from gemini_conformance.suite.scope import Limit, Scope
from gemini_conformance.util.jsonio import JsonObject

_FORMAT_INDEPENDENT_FIELDS = ("projectId", "scope", "lineage", "displayContent", "usage", "call", "id")


class Loader(Tool):
    package = "@google/gemini-cli-core"
    program = "node"
    install = "The loader needs Node.js, and `npm install @google/gemini-cli-core` here or on NODE_PATH."
    arguments = ("{input}/.gemini/tmp", "{output}")
    environment: ClassVar = {"GEMINI_TELEMETRY_ENABLED": "false", "METADATA_SERVER_DETECTION": "none"}
    one_file_at_a_time = True
    scope = Scope(
        (
            Limit(
                "The loader reads one file. It is given each session's first, and is not held to what a folder shows.",
                may_lack=("lineage/parent", "lineage/scope", "metadata/cwd"),
                session_filter=filters.keep_first_segment,
            ),
            SCOPES["surviving"],
            Limit("In that history, masked output stays masked.", session_filter=filters.use_latest_results),
            Limit(
                "Its result does not say where in the file, or in what form, a fact was recorded.",
                ("positions/*", "extension/*", "history/*", "identity/source-format"),
            ),
            NO_DECLARATIONS,
            NO_CALL_LINKS,
        )
    )

    def build_launcher(self, program: Path) -> list[str]:
        return [str(program), str(DRIVERS / "run_loader.mjs")]

    def read(self, raw: Path) -> Iterator[list[JsonObject]]:
        """Convert each loader result with the reference converter, since it has the schema of a legacy document."""
        for path in sorted(raw.glob("*.json")):
            for session in discover_sessions([path]).sessions:
                records = serialize_to_records(session)
                yield [_strip_document_artifacts(record) for record in records if record["type"] in CORE_TYPES]


def _strip_document_artifacts(record: JsonObject) -> JsonObject:
    """Remove the fields of `record` that describe the loader's result document and not the recording."""
    extension = {name: value for name, value in get_extension(record).items() if name in _FORMAT_INDEPENDENT_FIELDS}
    # `truncated` refers to the loader's copy of the first prompt. A document does not link calls to model calls.
    artifact_field = {"session": "truncated", "tool_call": "inferenceId"}.get(record["type"])
    return {name: value for name, value in record.items() if name != artifact_field} | {"_meta": {EXTENSION: extension}}
