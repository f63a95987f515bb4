"""Convert a session's steps to ASR records, so that both formats share one reader and one extension schema.

A standard field takes precedence over the extension. An extension object with `seq` is complete: no link is inferred.
"""

from dataclasses import dataclass
from typing import Any

from gemini_conformance.formats.asr.schema_validation import find_asr_errors
from gemini_conformance.formats.asr.vocabulary import EXTENSION, EXTENSION_TYPES, format_session_reference
from gemini_conformance.formats.atif.document import V1_NAMESPACE, Item, KeyPath, Node, Step, get_namespace
from gemini_conformance.formats.atif.extension import to_asr_record
from gemini_conformance.formats.atif.parts import PartReader
from gemini_conformance.formats.atif.sessions import AtifSession
from gemini_conformance.model.entities import Entity
from gemini_conformance.model.positions import Location
from gemini_conformance.model.session import AGENT
from gemini_conformance.redaction import MARKER
from gemini_conformance.util.jsonio import JsonObject, encode

COUNT_NAMES = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "cache_write_tokens": "cacheWriteTokens",
    "reasoning_tokens": "reasoningTokens",
}
"""The ASR name of each token count."""

_EXTENSION_PATH = ("extensions", EXTENSION)
_EXTENSION_RECORD_TYPES = EXTENSION_TYPES | {"gap", "session_info", "vcs", "file_change"}
_ROLES = {"user": "user", "agent": "assistant", "system": "system"}
_OPERATIONS = {"create": "add", "edit": "modify", "append": "append"}
_JSON_TYPES = {str: "a string", int: "an integer", bool: "a boolean", dict: "an object", list: "an array"}


@dataclass(slots=True, eq=False)
class Origin:
    """Where an entity is in the candidate. `extension_path` leads from `node` to the entity's extension fields."""

    item: Item
    node: Node
    extension_path: KeyPath
    step: Step | None = None
    seq: int | None = None


class _Extension:
    """The extension fields of one entity. Those that are not popped become the record's `_meta`."""

    def __init__(self, fields: JsonObject, origin: Origin, errors: list[tuple[Location, str]]) -> None:
        self.fields, self.origin, self._errors = dict(fields), origin, errors
        origin.seq = self.pop("seq", int)

    def pop(self, name: str, value_type: type = str) -> Any:
        value = self.fields.pop(name, None)
        if value is None or type(value) is value_type:
            return value
        location = self.origin.node.descend([*self.origin.extension_path, name]).location
        self._errors.append((location, f"`{name}` must be {_JSON_TYPES[value_type]}."))
        return None


class RecordBuilder:
    def __init__(self, session: AtifSession) -> None:
        self.records: list[tuple[JsonObject, Origin]] = []
        """The header, and then the other records in the order of the steps."""
        self.extension_errors: list[tuple[Location, str]] = []
        self.has_redactions = False
        self._session = session
        self._action_ids: set[str] = set()
        owners = {step: trajectory for trajectory in session.trajectories for step in trajectory.steps}
        pending: dict[Step | None, list[Item]] = {}
        steps = session.list_steps()
        for previous_step, item in [*trajectory.extension_records for trajectory in session.trajectories]:
            is_listed = previous_step in owners and not previous_step.is_copy
            pending.setdefault(previous_step if is_listed else None, []).append(item)
        self._add_header()
        for step in [None, *steps]:
            if step is not None:
                self._add_step(step, owners[step].fields.get("agent", {}).get("model", {}).get("name"))
            for item in pending.get(step, ()):
                self._add_extension_record(item)

    def _open_extension(self, item: Item, node: Node, step: Step | None, fields: JsonObject, *keys: str) -> _Extension:
        return _Extension(fields, Origin(item, node, (*_EXTENSION_PATH, *keys), step), self.extension_errors)

    def _add_record(self, record_type: str, extension: _Extension, **fields: Any) -> JsonObject:
        """Add a record with the `fields` that are not None. The extension supplies the common ones that are absent."""
        record_id = extension.pop("recordId")
        common = {"ts": extension.pop("ts"), "inferenceId": extension.pop("inferenceId")}
        record = {"type": record_type, "id": f"{record_type} {len(self.records)}" if record_id is None else record_id}
        record |= {name: value for name, value in common.items() if value is not None}
        record |= {name: value for name, value in fields.items() if value is not None}
        if extension.pop("truncated", bool):
            record["truncated"] = True
        if extension.fields:
            record["_meta"] = {EXTENSION: extension.fields}
        self.records.append((record, extension.origin))
        return record

    def _mark_modified(self, record: JsonObject, owner: JsonObject, names: tuple[str, ...], parts: Any = ()) -> None:
        """Set `truncated` if `owner` marks one of the fields `names`, or one of `parts` marks any field."""
        marks = [*part.get("modified_fields", {}).values() for part in parts]
        for path, mark in owner.get("modified_fields", {}).items():
            # Several entities share one `extensions`, so the redacted one is that with a marker.
            if path.startswith(names) or (path.startswith("extensions") and MARKER.search(encode(record).decode())):
                marks.append(mark)
        self.has_redactions |= any("redactions" in mark for mark in marks)
        if any(mark.keys() != {"truncation"} or "blob" not in mark["truncation"] for mark in marks):
            record["truncated"] = True

    def _add_header(self) -> None:
        session, trunk = self._session, self._session.trunk
        fields = trunk.fields
        extension = self._open_extension(trunk, trunk.select_node("agent"), None, trunk.extension)
        extension.fields.pop("missing", None)
        name, parent = fields.get("agent", {}).get("name"), None
        if session.parent_id is not None:
            parent = {
                "kind": fields.get("parent_reason", "other"),
                "session": format_session_reference(session.parent_id),
            }
            if "parent_action_id" in fields and not trunk.is_v1:
                parent["callId"] = fields["parent_action_id"]
            if (role := fields.get("agent", {}).get("role", "subagent")) != "subagent":
                parent["role"] = role
            if name not in (None, AGENT, EXTENSION):  # A subagent may have its own name.
                name, parent["role"] = AGENT, name
        session_record = trunk.document.sessions.get(session.id)
        session_title = session_record.fields.get("title") if session_record else None
        record = self._add_record(
            "session",
            extension,
            agent={"name": name},
            sessionId=session.id,
            producer={"source": extension.pop("format")},
            startedAt=extension.pop("startTime") or fields.get("start_time"),
            title=fields.get("title", session_title),
            cwd=(fields.get("environments") or [{}])[0].get("cwd"),
            parent=parent,
            missing=self._read_declared_losses(session_record),
        )
        self._mark_modified(record, fields, ("title", "environments"))
        if session_record and session_title not in (None, record.get("title")):
            update = self._open_extension(session_record, session_record.select_node("title"), None, {})
            self._add_record("session_info", update, title=session_title)
        if not trunk.steps and (metrics := fields.get("final_metrics")):  # A tool that reports only totals.
            totals = {name: metrics[f"total_{key}"] for key, name in COUNT_NAMES.items() if f"total_{key}" in metrics}
            update = self._open_extension(trunk, trunk.select_node("final_metrics"), None, {})
            self._add_record("session_info", update, usage=totals)

    def _read_declared_losses(self, session_record: Item | None) -> list[str]:
        trunk, losses = self._session.trunk, list[object]()
        for item in filter(None, (trunk.document.meta, session_record, trunk)):
            v1_extra = get_namespace(item.fields, V1_NAMESPACE).get("extra")
            fields = {"missing": (item.extension or get_namespace({"extensions": v1_extra})).get("missing")}
            losses += (
                self._open_extension(item, item.select_node("extensions"), None, fields).pop("missing", list) or ()
            )
        return list(map(str, losses))

    def _add_extension_record(self, item: Item) -> None:
        record = to_asr_record({"recordId": f"record {len(self.records)}"} | item.fields)
        if not (isinstance(record["type"], str) and record["type"] in _EXTENSION_RECORD_TYPES):
            return
        origin = _Extension(item.fields, Origin(item, item.nodes[0], ()), self.extension_errors).origin
        errors = find_asr_errors(record)
        self.extension_errors += [(origin.node.location, error.message) for error in errors]
        self.records += [] if errors else [(record, origin)]

    def _add_step(self, step: Step, default_model: str | None) -> None:
        fields, reader = step.fields, PartReader(step.directory, self._session.root_directory)
        model = fields.get("model", {}).get("name", default_model if fields["source"] == "agent" else None)
        time = fields.get("start_time", fields.get("end_time"))
        message = self._add_message(step, reader, time)
        usage_id = None
        if "metrics" in fields:
            usage_id = self._add_usage(step, model, time)["id"]
        if message is not None and usage_id is not None:
            message["inferenceId"] = usage_id
        elif message is not None and model is not None:
            message.setdefault("_meta", {}).setdefault(EXTENSION, {})["model"] = model
        for action in step.actions:
            # v1 writes a summary as an observation, which the upgrade also copies to `compaction.summary`.
            if not ("compaction" in fields and "synthetic_observation" in get_namespace(action.fields, V1_NAMESPACE)):
                self._add_action(step, action, reader, usage_id)

    def _add_message(self, step: Step, reader: PartReader, time: str | None) -> JsonObject | None:
        fields, source = step.fields, step.fields["source"]
        compaction = fields.get("compaction", {})
        parts = reader.convert_parts(fields.get("content", []))
        boundary, summary = compaction.get("boundary"), compaction.get("summary", "")
        is_summary = "compaction" in fields and boundary not in ("truncate", "append")
        if summary not in step.text:  # The content is then only a label.
            parts = [{"type": "text", "text": summary}]
        extension = self._open_extension(step, step.select_node("content", 0, "text"), step, step.extension)
        is_container = source != "agent" and not parts and (step.actions or "compaction" in fields)
        if extension.origin.seq is None and (is_container or (boundary == "truncate" and source == "system")):
            return None
        if extension.pop("placeholder", bool) and not parts:
            return None
        role, author, origin = extension.pop("role"), extension.pop("author"), extension.pop("origin")
        if is_summary and source != "agent":
            origin = "compaction"
        elif origin == "compaction" and role == "user":
            origin = None
        if "displayContent" in extension.fields:
            extension.fields["displayContent"] = reader.convert_display_content(extension.fields["displayContent"])
        native_id = next(iter(fields.get("event_ids", ())), None)
        if "recordId" in extension.fields and native_id is not None:
            extension.fields["id"] = native_id
        elif native_id is not None:
            extension.fields["recordId"] = native_id
        record = self._add_record(
            "message",
            extension,
            ts=time,
            role=role if source == "system" and role else _ROLES[source],
            author=author or ("harness" if source == "system" else None),
            origin=origin,
            content=parts,
        )
        self._mark_modified(record, fields, ("content", "compaction"), fields.get("content", ()))
        return record

    def _add_usage(self, step: Step, model: str | None, time: str | None) -> JsonObject:
        metrics = step.fields["metrics"]
        node = step.select_node("metrics").descend(["metrics"])
        extension = self._open_extension(step, node, step, get_namespace(metrics))
        counts = {name: metrics.get(key, extension.pop(name, int)) for key, name in COUNT_NAMES.items()}
        record = self._add_record(
            "inference",
            extension,
            ts=time if extension.origin.seq is None else None,
            model={"requested": model},
            usage=counts,
        )
        self._mark_modified(record, step.fields, ("metrics",))
        return record

    def _add_action(self, step: Step, action: Item, reader: PartReader, usage_id: str | None) -> None:
        fields = action.fields
        extension = self._open_extension(action, action.select_node("name"), step, action.extension)
        result_fields, change_fields = extension.pop("result", dict), extension.pop("fileChange", dict)
        call = None
        if "arguments" in fields or fields.get("type") not in ("system", "internal"):
            call = self._add_call(action, extension, reader, usage_id)
        if result_fields is not None or _has_result(fields) or call is None:
            node = action.select_node("output") if "output" in fields else action.nodes[-1]
            result_extension = self._open_extension(action, node, step, result_fields or {}, "result")
            self._add_result(action, result_extension, reader, call)
        if file_write := fields.get("canonical", {}).get("file_write"):
            node = action.select_node("canonical", "file_write")
            change = self._open_extension(action, node, step, change_fields or {}, "fileChange")
            record = self._add_record(
                "file_change",
                change,
                path=file_write.get("path", ""),
                op=_OPERATIONS.get(file_write.get("operation"), change.pop("op")),
                status=change.pop("status") or "unknown",
                before={"text": change.pop("before")},
                after={"text": change.pop("after")},
                patch=file_write.get("diff"),
                callId=_get_call_id(change, call),
            )
            self._mark_modified(record, fields, ("canonical",))

    def _add_call(self, action: Item, extension: _Extension, reader: PartReader, usage_id: str | None) -> JsonObject:
        fields, call_id = action.fields, extension.pop("callId")
        if call_id is None:  # An `action_id` is unique only within its trajectory.
            call_id = fields["action_id"] + (f"#{len(self.records)}" if fields["action_id"] in self._action_ids else "")
        self._action_ids.add(fields["action_id"])
        has_no_name = "name" in extension.fields and fields["name"] == "unknown"
        name, other_input = extension.pop("name"), extension.fields.pop("input", None)
        subagent_id = self._session.subagent_ids.get(action)
        record = self._add_record(
            "tool_call",
            extension,
            ts=fields.get("start_time"),
            inferenceId=usage_id if extension.origin.seq is None else None,
            callId=call_id,
            name=name if has_no_name else fields["name"],
            kind=extension.pop("kind"),
            input=reader.get_complete_value(fields, "arguments", fields.get("arguments", other_input)),
            requestedBy=extension.pop("requestedBy"),
            subagent=subagent_id and {"session": format_session_reference(subagent_id)},
        )
        self._mark_modified(record, fields, ("arguments",))
        return record

    def _add_result(self, action: Item, extension: _Extension, reader: PartReader, call: JsonObject | None) -> None:
        fields = action.fields
        error = fields.get("error", {})
        status = {True: "failed", False: "completed", None: "unknown"}["error" in fields or fields.get("errored")]
        message, subagent_id = error.get("message", extension.pop("error")), extension.pop("subagent")
        call_id = _get_call_id(extension, call)
        record = self._add_record(
            "tool_result",
            extension,
            ts=fields.get("end_time"),
            callId=fields["action_id"] if call is None and extension.origin.seq is None else call_id,
            status="cancelled" if error.get("code") == "cancelled" else status,
            content=reader.convert_parts(fields["output"], is_output=True) if "output" in fields else None,
            error={"message": message},
            subagent=subagent_id and {"session": format_session_reference(subagent_id)},
        )
        self._mark_modified(record, fields, ("output", "error"), fields.get("output", ()))


def _get_call_id(extension: _Extension, call: JsonObject | None) -> str | None:
    """An entity on an action belongs to its call. The extension may omit the ID that several calls share."""
    stated_id: str | None = extension.pop("callId")
    if call is None or (extension.origin.seq is not None and stated_id is None and "call" in extension.fields):
        return stated_id
    return str(call["callId"])


def _has_result(action: JsonObject) -> bool:
    v1_fields = get_namespace(action, V1_NAMESPACE)
    has_v1_result = any(key.startswith(("observation", "has_empty_observation")) for key in v1_fields)
    return has_v1_result or not action.keys().isdisjoint(("output", "error", "errored"))


def get_origin(entity: Entity | None) -> Origin | None:
    """Return where a candidate's `entity` is. An entity that the judge created has no origin."""
    return entity.claims.get("atif_origin") if entity else None
