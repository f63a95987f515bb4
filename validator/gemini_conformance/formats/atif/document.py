"""A candidate's document in the shape of v2.0 trajectories, with the location of each object in the original file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gemini_conformance.findings import Finding
from gemini_conformance.formats.asr.schema_validation import format_json_pointer
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.model.positions import Location
from gemini_conformance.util.jsonio import JsonObject

type DocumentKind = Literal["trajectories", "events", "v1"]
type KeyPath = Sequence[str | int]

V1_NAMESPACE = "com.harborframework.v1"
V1_NAMES = {
    "content": "message",
    "output": "content",
    "start_time": "timestamp",
    "model": "model_name",
    "action_id": "tool_call_id",
    "name": "function_name",
    "canonical": "subagent_trajectory_ref",
    "compaction": "extra",
    "reasoning": "reasoning_content",
    "tools": "tool_definitions",
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "cache_read_tokens": "cached_tokens",
    "total_input_tokens": "total_prompt_tokens",
    "total_output_tokens": "total_completion_tokens",
    "total_cache_read_tokens": "total_cached_tokens",
    "original_trajectory_id": "is_copied_context",
}
"""The v1 name of each v2 field that was renamed."""


@dataclass(slots=True, eq=False)
class Node:
    """A JSON value as the converter wrote it."""

    value: Any
    location: Location

    def descend(self, path: KeyPath) -> Node:
        """Return the node at the longest prefix of `path` that exists. A key also matches its v1 name."""
        value, keys = self.value, []
        for key in path:
            if isinstance(value, dict) and key not in value:
                key = V1_NAMES.get(str(key), key)
            if not (key in value if isinstance(value, dict) else isinstance(value, list) and key in range(len(value))):
                break
            value = value[key]
            keys.append(key)
        location = self.location
        return Node(value, Location(location.file, location.line, location.json_pointer + format_json_pointer(keys)))


@dataclass(slots=True, eq=False)
class Item:
    """A v2.0 object. It has several `nodes` if it was merged from events, or from a v1 call and its results."""

    fields: JsonObject
    nodes: list[Node]

    @property
    def extension(self) -> JsonObject:
        return get_namespace(self.fields)

    def select_node(self, *path: str | int) -> Node:
        """Return the first node that contains the most of `path`."""
        if len(self.nodes) == 1:
            return self.nodes[0]
        return max(
            self.nodes,
            key=lambda node: (
                node.descend(path).location.json_pointer.count("/") - node.location.json_pointer.count("/")
            ),
        )

    def locate(self, *path: str | int) -> Location:
        return self.select_node(*path).descend(path).location


@dataclass(slots=True, eq=False)
class Step(Item):
    actions: list[Item]
    directory: Path
    """The base of relative URIs."""

    @property
    def is_copy(self) -> bool:
        return "original_trajectory_id" in self.fields

    @property
    def text(self) -> str:
        return "".join([part.get("text", "") for part in self.fields.get("content", ())])


@dataclass(slots=True, eq=False)
class Trajectory(Item):
    id: str
    session_id: str | None
    document: Document
    steps: list[Step] = field(default_factory=list)
    extension_records: list[tuple[Step | None, Item]] = field(default_factory=list)
    """The `data` of each record in the extension's namespace, with the step that precedes it in the file."""

    @property
    def is_v1(self) -> bool:
        """Whether it is v1, or was upgraded from v1 and therefore cannot state more than v1 can."""
        return "schema_version" in get_namespace(self.fields, V1_NAMESPACE) or self.document.kind == "v1"

    @property
    def v1_minor_version(self) -> int:
        minor = str(get_namespace(self.fields, V1_NAMESPACE).get("schema_version")).rpartition(".")[2]
        return int(minor) if minor.isdecimal() else 0

    @property
    def is_discarded(self) -> bool:
        return self.fields.get("parent_reason") in ("rewind", "retry")


@dataclass(slots=True, eq=False)
class Document:
    name: str
    path: Path
    first_line: int
    kind: DocumentKind
    findings: list[Finding]
    is_intact: bool = True
    """Whether every record could be read."""
    meta: Item | None = None
    sessions: dict[str | None, Item] = field(default_factory=dict)
    trajectories: list[Trajectory] = field(default_factory=list)


def get_namespace(fields: JsonObject, namespace: str = EXTENSION) -> JsonObject:
    """Return the object that the `extensions` of `fields` have for `namespace`, or an empty one."""
    extensions = fields.get("extensions")
    value = extensions.get(namespace) if isinstance(extensions, dict) else None
    return value if isinstance(value, dict) else {}
