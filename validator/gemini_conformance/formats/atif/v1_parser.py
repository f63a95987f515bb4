"""Validate v1 documents, and upgrade each with the continuation and subagent files that it names."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gemini_conformance.findings import has_no_errors
from gemini_conformance.formats.atif import rules, sdk
from gemini_conformance.formats.atif.document import (
    V1_NAMESPACE,
    Document,
    Item,
    KeyPath,
    Node,
    Step,
    Trajectory,
    get_namespace,
)
from gemini_conformance.model.positions import Location
from gemini_conformance.util import jsonio
from gemini_conformance.util.jsonio import NO_VALUE, JsonObject

_TAG = "gemini-conformance/origin"
"""The key in `extra` that identifies an object across the upgrade."""
_SEPARATORS = re.compile(r"[\s,:\ufeff]*")
_OPENING_BRACKET = re.compile(r"[\[{]")


class V1Source:
    """A v1 document, which starts at `first_line` of the file `path`."""

    def __init__(self, name: str, path: Path, data: bytes, first_line: int) -> None:
        self._text = data.decode(errors="surrogateescape")
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", self._text))]
        self._child_starts: dict[int, dict[str | int, int]] = {}
        self.document = Document(name, path, first_line, "v1", [])
        self._start = self._skip_separators(0)
        self.value, self._end = jsonio.decode_at(self._text, self._start)
        results = sdk.validate_document(data, self._locate_finding)
        self.document.findings += [finding for finding, _ in results]

    def get_node(self, path: KeyPath) -> Node:
        """Return the node at `path`, relative to the innermost step or trajectory that is the first value on a line."""
        value, start = self.value, self._start
        anchor, depth = Node(value, self._get_location(start)), 0
        while len(self._line_starts) > 2 and path[depth : depth + 1] in (["steps"], ["subagent_trajectories"]):
            item_start = self._get_child_starts(self._get_child_starts(start).get(path[depth])).get(
                path[depth + 1] if depth + 1 < len(path) else ""
            )
            line_start = self._line_starts[bisect_right(self._line_starts, item_start or 0) - 1]
            if item_start is None or _OPENING_BRACKET.search(self._text, line_start, item_start):
                break
            value, start, depth = value[path[depth]][path[depth + 1]], item_start, depth + 2
            anchor = Node(value, self._get_location(start))
        return anchor.descend(path[depth:])

    def _locate_finding(self, line: int, path: KeyPath) -> Location:
        return self._get_location(self._end) if self.value is NO_VALUE else self.get_node(list(path)).location

    def _get_location(self, index: int) -> Location:
        return Location(self.document.name, self.document.first_line + bisect_right(self._line_starts, index) - 1)

    def _skip_separators(self, index: int) -> int:
        match = _SEPARATORS.match(self._text, index)
        return match.end() if match else index

    def _get_child_starts(self, start: int | None) -> dict[str | int, int]:
        """Return the index in the text of each member or element of the value at `start`."""
        if start is None or self._text[start] not in "[{":
            return {}
        if start not in self._child_starts:
            values, index = [], self._skip_separators(start + 1)
            while self._text[index] not in "]}":
                value, end = jsonio.decode_at(self._text, index)
                values.append((value if isinstance(value, str) else "", index))
                index = self._skip_separators(end)
            keys, starts = [key for key, _ in values], [index for _, index in values]
            pairs = zip(keys[::2], starts[1::2], strict=True) if self._text[start] == "{" else enumerate(starts)
            self._child_starts[start] = dict(pairs)
        return self._child_starts[start]


def upgrade_sources(sources: Sequence[V1Source]) -> list[Document]:
    """Return the document of each source. One that another names is merged into that one, and has no trajectory."""
    tagger = _Tagger([source for source in sources if has_no_errors(source.document.findings)])
    merged: set[V1Source] = set()
    # A file that nothing names is a root. Any that remain after those are in a cycle.
    for source in sorted(sources, key=lambda source: source in tagger.named_sources):
        document = source.document
        if source in merged:
            continue
        linked = tagger.find_linked_sources(source)
        try:
            values = {reference: tagger.values[other] for reference, other in linked.items()}
            records = (
                sdk.upgrade_trajectory(tagger.values[source], values, document.name) if source in tagger.values else []
            )
        except sdk.UnreadableError as error:
            document.findings.append(sdk.create_finding(rules.SHAPE, str(error), source.get_node([]).location))
            records = []
        merged.update(linked.values())
        _add_records(document, records, tagger.origins)
        if not records:
            document.is_intact = False
            document.trajectories += _iter_unreadable_trajectories(source, source.value, [], None)
    return [source.document for source in sources]


class _Tagger:
    """Copies each source with a tag on its steps and trajectories, and with each file reference as a unique name."""

    def __init__(self, sources: list[V1Source]) -> None:
        self.origins: list[tuple[V1Source, KeyPath]] = []
        self._sources_by_path = {source.document.path.resolve(): source for source in sources}
        self._links: dict[V1Source, dict[str, V1Source]] = {source: {} for source in sources}
        self.values = {source: self._tag_trajectory(source, source.value, []) for source in sources}
        self.named_sources = {*links.values() for links in self._links.values()}

    def find_linked_sources(self, root: V1Source) -> dict[str, V1Source]:
        linked: dict[str, V1Source] = {}
        pending = [root]
        for source in pending:
            links = self._links.get(source, {}).items()
            new_links = {name: other for name, other in links if name not in linked and other is not root}
            linked |= new_links
            pending += new_links.values()
        return linked

    def _tag_object(self, source: V1Source, fields: JsonObject, path: KeyPath) -> JsonObject:
        self.origins.append((source, path))
        return fields | {"extra": (fields.get("extra") or {}) | {_TAG: len(self.origins) - 1}}

    def _tag_trajectory(self, source: V1Source, trajectory: JsonObject, path: KeyPath) -> JsonObject:
        trajectory = self._tag_object(source, trajectory, path)
        steps = enumerate(trajectory["steps"])
        trajectory["steps"] = [self._tag_object(source, step, [*path, "steps", index]) for index, step in steps]
        if children := trajectory.get("subagent_trajectories"):
            trajectory["subagent_trajectories"] = [
                self._tag_trajectory(source, child, [*path, "subagent_trajectories", index])
                for index, child in enumerate(children)
            ]
        self._resolve_reference(source, trajectory, "continued_trajectory_ref")
        for result in [*_get_results(step) for step in trajectory["steps"]]:
            for reference in result.get("subagent_trajectory_ref") or ():
                self._resolve_reference(source, reference, "trajectory_path")
        return trajectory

    def _resolve_reference(self, source: V1Source, fields: JsonObject, key: str) -> None:
        """The SDK passes a relative path to its resolver without the file that contains it."""
        path = resolve_path(source.document.path.parent, fields[key]) if fields.get(key) else None
        if path and (other := self._sources_by_path.get(path)):
            fields[key] = str(path)
            self._links[source][str(path)] = other


def resolve_path(directory: Path, reference: str) -> Path | None:
    """Return the absolute path for `reference`, or None if it is not a valid path."""
    try:
        return (directory / reference).resolve()
    except OSError, ValueError:
        return None


def _get_results(step: JsonObject) -> list[JsonObject]:
    return list((step.get("observation") or {}).get("results") or ())


def _add_records(document: Document, records: list[JsonObject], origins: list[tuple[V1Source, KeyPath]]) -> None:
    for record in records:
        if record["type"] not in ("trajectory", "step"):
            continue
        fields = record[record["type"]]
        source, path = origins[get_namespace(fields, V1_NAMESPACE)["extra"].pop(_TAG)]
        node = source.get_node(path)
        if record["type"] == "trajectory":
            trajectory = Trajectory(fields, [node], record["trajectory_id"], record.get("session_id"), document)
            document.trajectories.append(trajectory)
        else:
            actions = list(_iter_actions(node, fields.get("actions", [])))
            document.trajectories[-1].steps.append(Step(fields, [node], actions, source.document.path.parent))


def _iter_actions(step: Node, actions: list[JsonObject]) -> Iterator[Item]:
    """The upgrade gives an action for each call, and then one for each result without a call."""
    results = [step.descend(["observation", "results", index]) for index in range(len(_get_results(step.value)))]
    calls = [step.descend(["tool_calls", index]) for index in range(len(step.value.get("tool_calls") or ()))]
    node_lists = [
        [call, *(result for result in results if result.value.get("source_call_id") == call.value["tool_call_id"])]
        for call in calls
    ]
    node_lists += [[result] for result in results if result.value.get("source_call_id") is None]
    return map(Item, actions, node_lists)


def _iter_unreadable_trajectories(
    source: V1Source, value: Any, path: KeyPath, parent_id: str | None
) -> Iterator[Trajectory]:
    """Yield an empty trajectory for each ID in an invalid document, so that its sessions are not also missing."""
    fields = value if isinstance(value, dict) else {}
    session_id, trajectory_id = (
        item if isinstance(item := fields.get(key), str) else None for key in ("session_id", "trajectory_id")
    )
    if own_id := trajectory_id or session_id:
        lineage = {"parent_trajectory_id": parent_id, "parent_reason": "subagent"} if parent_id else {}
        yield Trajectory(lineage, [source.get_node(path)], own_id, session_id, source.document)
    children = fields.get("subagent_trajectories")
    for index, child in enumerate(children if isinstance(children, list) else ()):
        yield from _iter_unreadable_trajectories(source, child, [*path, "subagent_trajectories", index], own_id)
