"""Validate and read a v2 document. Events are consolidated."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif import rules, sdk
from gemini_conformance.formats.atif.document import Document, DocumentKind, Item, KeyPath, Node, Step, Trajectory
from gemini_conformance.model.positions import Location
from gemini_conformance.util import jsonio
from gemini_conformance.util.jsonio import JsonObject

_RECORD_TYPES = ("meta", "event", "session", "trajectory", "step", "extension")


def parse_v2(name: str, path: Path, data: bytes, first_line: int) -> Document:
    """Return the document `data`, which starts at `first_line` of the file `path`, without its invalid records."""
    nodes: dict[int, Node] = {}
    for line, line_data in enumerate(data.removeprefix(BOM_UTF8).split(b"\n"), first_line):
        with suppress(jsonio.NotJsonError):
            nodes[line] = Node(jsonio.decode(line_data), Location(name, line))

    def locate(line: int, keys: KeyPath) -> Location:
        line += first_line - 1
        return nodes[line].descend(keys).location if line in nodes else Location(name, line)

    results = sdk.validate_document(data, locate)
    invalid_lines = {finding.output.line for finding, is_unreadable in results if is_unreadable and finding.output}
    records = [node for line, node in nodes.items() if line not in invalid_lines and _is_record(node)]
    is_events = any(node.value["type"] == "event" for node in records)
    kind: DocumentKind = "events" if is_events else "trajectories"
    findings = [finding for finding, _ in results]
    document = Document(name, path, first_line, kind, findings, is_intact=not invalid_lines)
    if is_events:
        _add_events(document, records)
    else:
        _add_records(document, records)
    _add_extension_records(document, records)
    return document


def _is_record(node: Node) -> bool:
    record = node.value
    record_type = record.get("type") if isinstance(record, dict) else None
    return record_type in _RECORD_TYPES and isinstance(record.get(record_type), dict)


def _get_payload(record: Node) -> Item:
    node = record.descend([record.value["type"]])
    return Item(node.value, [node])


def _add_records(document: Document, records: Iterable[Node]) -> None:
    trajectories: dict[str, Trajectory] = {}
    for record in records:
        envelope, item = record.value, _get_payload(record)
        match envelope["type"]:
            case "session":
                document.sessions[envelope["session_id"]] = item
            case "trajectory" | "step" as record_type:
                trajectory_id, is_step = envelope["trajectory_id"], record_type == "step"
                if trajectory_id not in trajectories:  # For a step, the trajectory's own record is invalid.
                    fields, session_id = {} if is_step else item.fields, envelope.get("session_id")
                    trajectories[trajectory_id] = Trajectory(fields, item.nodes, trajectory_id, session_id, document)
                if is_step:
                    nodes = (record.descend(["step", "actions", n]) for n in range(len(item.fields.get("actions", ()))))
                    actions = [Item(node.value, [node]) for node in nodes]
                    trajectories[trajectory_id].steps.append(
                        Step(item.fields, item.nodes, actions, document.path.parent)
                    )
    document.trajectories += trajectories.values()


def _add_events(document: Document, records: list[Node]) -> None:
    start = Location(document.name, document.first_line)
    events = [record for record in records if record.value["type"] == "event"]
    try:
        consolidated, errors = sdk.consolidate_events([record.value for record in events])
    except sdk.UnreadableError as error:
        consolidated, errors = [], [str(error)]
    if errors and document.is_intact:
        document.findings += [sdk.create_finding(rules.STRUCTURE, message, start) for message in errors]
    _add_records(document, (Node(record, start) for record in consolidated))

    # Replace the nodes of the consolidated records with those of the events that they were merged from.
    events_by_id: dict[str | None, dict[str, Node]] = defaultdict(dict)  # By trajectory ID, then by event ID.
    for event in events:
        events_by_id[event.value.get("trajectory_id")].setdefault(event.value["event"]["event_id"], event)
    for session_id, session in document.sessions.items():
        session_events = (event for event in events if event.value.get("session_id") == session_id)
        session.nodes = _list_payloads(session_events, "session") or [Node({}, start)]
    for trajectory in document.trajectories:
        # The ID of a branch that consolidation creates starts with that of its events.
        source_id = max((key for key in events_by_id if key and trajectory.id.startswith(key)), key=len, default=None)
        own_events = events_by_id[source_id]
        trajectory.nodes = _list_payloads(own_events.values(), "trajectory") or [Node({}, start)]
        for step in trajectory.steps:
            step_events = list(filter(None, map(own_events.get, step.fields.get("event_ids", ()))))
            step.nodes = _list_payloads(step_events, "step") or step_events or trajectory.nodes
            for action in step.actions:
                action_events = filter(None, map(own_events.get, action.fields.get("event_ids", ())))
                action.nodes = list(_iter_action_nodes(action_events, action.fields)) or step.nodes


def _list_payloads(events: Iterable[Node], name: str) -> list[Node]:
    return [event.descend(["event", name]) for event in events if name in event.value["event"]]


def _iter_action_nodes(events: Iterable[Node], action: JsonObject) -> Iterator[Node]:
    for event in events:
        yield from _list_payloads([event], "action")
        for index, declaration in enumerate(event.value["event"].get("step", {}).get("actions", ())):
            if declaration["action_id"] == action["action_id"]:
                yield event.descend(["event", "step", "actions", index])


def _add_extension_records(document: Document, records: list[Node]) -> None:
    """Add the `meta` record, and give each extension record to its trajectory, or else to the first of its session."""
    trajectories = {trajectory.id: trajectory for trajectory in document.trajectories}
    roots = {trajectory.session_id: trajectory for trajectory in reversed(document.trajectories)}
    steps_by_line = {step.nodes[0].location.line: step for owner in document.trajectories for step in owner.steps}
    previous_step = None
    for record in records:
        envelope = record.value
        previous_step = steps_by_line.get(record.location.line, previous_step)
        if envelope["type"] == "meta":
            document.meta = document.meta or _get_payload(record)
        elif envelope["type"] == "extension" and envelope["extension"]["namespace"] == EXTENSION and trajectories:
            owner = trajectories.get(envelope.get("trajectory_id")) or roots.get(envelope.get("session_id"))
            data = record.descend(["extension", "data"])
            (owner or document.trajectories[0]).extension_records.append((previous_step, Item(data.value, [data])))
