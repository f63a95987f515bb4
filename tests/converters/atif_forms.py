"""The reference output as ATIF, and the valid forms in which a converter may write it."""

import base64
import hashlib
import json

from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif.format import ATIF_V1, ATIF_V2
from gemini_conformance.formats.atif.serializer import write_session
from gemini_conformance.formats.registry import find_outputs, split_outputs
from gemini_conformance.judge.json_values import iter_objects
from gemini_conformance.suite.output_check import check_case
from gemini_conformance.util.temporary import create_temporary_directory
from tests.converters.kit import get_reference_output
from tests.support.files import encode_jsonl

FORMS = {}
"""By name, a function from the documents of a case to the bytes of each file name."""
_DERIVED_FIELDS = ("final_metrics", "start_time", "end_time")


def to_atif(records):
    """Return the ATIF records for the ASR `records`."""
    return [json.loads(line) for line in write_session(read_session(records)).split(b"\n")[:-1]]


def get_documents(case):
    return [to_atif(records) for records in get_reference_output(case)]


def judge_files(case, files, default_format=ATIF_V2):
    """Return the verdict for the bytes of each file name. `stdout` is standard output."""
    with create_temporary_directory() as directory:
        for name, data in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(data)
        if "stdout" in files:
            return check_case(case, split_outputs(directory / "stdout", "stdout"), default_format=default_format)
        return check_case(case, find_outputs(directory, relative=True), default_format=default_format)


def judge_form(case, name):
    return judge_files(case, FORMS[name](get_documents(case)), ATIF_V1 if name.startswith("v1") else ATIF_V2)


def get_payloads(documents, record_type):
    return [record[record_type] for records in documents for record in records if record["type"] == record_type]


def get_actions(documents):
    return [action for step in get_payloads(documents, "step") for action in step.get("actions", ())]


def get_parts(documents):
    steps = get_payloads(documents, "step")
    return [*step["content"] for step in steps] + [*action.get("output", ()) for action in get_actions(documents)]


def remove_extension(documents):
    """Return `documents` as a converter writes them that knows only the specification."""
    for action in get_actions(documents):
        if error := action["extensions"][EXTENSION].get("result", {}).get("error"):
            action["error"] = {"message": error}
            action.pop("errored", None)
    for part in get_parts(documents):
        if "[REDACTED" in part.get("text", ""):
            part["modified_fields"] = {"text": {"redactions": [{}]}}
    for action in get_actions(documents):
        for name in ("arguments", "canonical", "error"):
            if "[REDACTED" in json.dumps(action.get(name)):
                action.setdefault("modified_fields", {})[name] = {"redactions": [{}]}
    for trajectory in get_payloads(documents, "trajectory"):
        if "[REDACTED" in json.dumps([trajectory.get("title"), trajectory.get("environments")]):
            trajectory["modified_fields"] = {"title": {"redactions": [{}]}}
    documents = [[record for record in records if record["type"] != "extension"] for records in documents]
    for fields in list(iter_objects(documents, skip=("arguments", "data", "extensions"))):
        fields.pop("extensions", None)
    return documents


def register_form(write):
    FORMS[write.__name__.removeprefix("write_")] = write
    return write


@register_form
def write_trajectories(documents):
    return {f"{index}.atif.jsonl": encode_jsonl(records) for index, records in enumerate(documents)}


@register_form
def write_standard_fields(documents):
    return write_trajectories(remove_extension(documents))


@register_form
def write_no_derived_fields(documents):
    documents = remove_extension(documents)
    for fields in get_payloads(documents, "trajectory"):
        for name in (*_DERIVED_FIELDS, "ancestor_trajectory_ids", "child_trajectory_ids", "trajectory_depth"):
            fields.pop(name, None)
    for action in get_actions(documents):
        if action.get("errored") is False:
            del action["errored"]
    return write_trajectories([[record for record in records if record["type"] != "session"] for records in documents])


@register_form
def write_standard_output(documents):
    return {"stdout": b"".join(write_standard_fields(documents).values())}


@register_form
def write_one_file(documents):
    documents = remove_extension(documents)
    body = [*records[1:] for records in documents]
    return write_trajectories([[documents[0][0], *body]] if body else [])


@register_form
def write_shared_session_id(documents):
    """A subagent has the `session_id` of its root."""
    documents = [
        [record for record in records if record["type"] != "session"] for records in remove_extension(documents)
    ]
    parent_ids = {
        records[1]["session_id"]: records[1]["trajectory"].get("parent_trajectory_id") for records in documents
    }
    for record in [*records[1:] for records in documents]:
        record["session_id"] = parent_ids[record["session_id"]] or record["session_id"]
    return write_trajectories(documents)


@register_form
def write_self_contained_branches(documents):
    results = []
    for records in remove_extension(documents):
        result, steps_by_id = [], {}
        for record in records:
            result.append(record)
            if record["type"] == "step":
                steps_by_id[record["trajectory_id"]].append(record["step"])
            elif record["type"] == "trajectory":
                fields = record["trajectory"]
                steps = steps_by_id[record["trajectory_id"]] = []
                if fields.pop("parent_steps_excluded", False):
                    parent_id = fields["parent_trajectory_id"]
                    marks = {"original_trajectory_id": parent_id, "original_trajectory_reason": "rewind"}
                    steps += [marks | step for step in steps_by_id[parent_id][: fields["parent_step_id"]]]
                    envelope = {
                        "type": "step",
                        "session_id": record["session_id"],
                        "trajectory_id": record["trajectory_id"],
                    }
                    result += [envelope | {"step": step} for step in steps]
                    fields |= {"first_step_id": 1, "step_count": fields["step_count"] + len(steps)}
                    for name in _DERIVED_FIELDS:
                        fields.pop(name, None)
        results.append(result)
    return write_trajectories(results)


def move_media_to_files(documents):
    """Replace each `data:` URL with a relative path, and return the bytes of each path."""
    files = {}
    for source in [
        part["source"] for part in get_parts(documents) if part.get("source", {}).get("uri", "").startswith("data:")
    ]:
        try:
            data = base64.b64decode(source["uri"].rpartition(",")[2], validate=True)
        except ValueError:
            continue
        source["uri"] = f"media/{hashlib.sha256(data).hexdigest()}"
        files[source["uri"]] = data
    return files


@register_form
def write_media_files(documents):
    documents = remove_extension(documents)
    return move_media_to_files(documents) | write_trajectories(documents)


@register_form
def write_media_digests(documents):
    documents = remove_extension(documents)
    files = move_media_to_files(documents)
    for source in [part["source"] for part in get_parts(documents) if part.get("source", {}).get("uri") in files]:
        source["digest"] = f"urn:sha256:{source.pop('uri').removeprefix('media/')}"
    return write_trajectories(documents)


@register_form
def write_unrelated_files(documents):
    unrelated = {"log.jsonl": b'{"level":"info"}\n', "config.json": b'{"agent":{},"steps":[]}', "notes.txt": b"\xff"}
    return write_standard_fields(documents) | unrelated if documents else {}


def to_events(records):
    """Return the events of one session: each step with its calls, then an event for each result."""
    session_id, trunk = records[2]["session_id"], records[2]["trajectory"]
    time = trunk.get("start_time", "2026-01-01T00:00:00Z")
    events = [{"event_id": "#trajectory", "timestamp": time}]
    names = ("agent", "environments", "title", "parent_trajectory_id", "parent_reason", "modified_fields")
    events[0]["trajectory"] = {name: trunk[name] for name in names if name in trunk}

    def add_trajectory(trajectory_id, head):
        steps = [
            record["step"]
            for record in records
            if record["type"] == "step" and record["trajectory_id"] == trajectory_id
        ]
        children = [
            record for record in records if record.get("trajectory", {}).get("parent_trajectory_id") == trajectory_id
        ]
        for step in [None, *steps]:
            head = add_step(step) if step else head
            for child in children:
                if child["trajectory"].get("parent_step_id") == (step and step["step_id"]) and child is not records[2]:
                    add_trajectory(child["trajectory_id"], head)
                    branch = {"reason": "rewind"} | ({"after_event_id": head} if head else {})
                    events.append({"event_id": f"rewind-{len(events)}", "timestamp": time, "branch": branch})

    def add_step(step):
        step_time = step.get("start_time", step.get("end_time", time))
        event_id = step.get("event_ids", [f"step-{len(events)}"])[0]
        fields = {
            name: value
            for name, value in step.items()
            if name not in ("step_id", "event_ids", "start_time", "end_time")
        }
        fields |= (
            {"compaction": {k: v for k, v in step["compaction"].items() if "step_id" not in k}}
            if "compaction" in step
            else {}
        )
        fields["content"] = fields["content"] or [{"text": ""}]  # An event with only metrics would join the last step.
        events.append({"event_id": event_id, "timestamp": step_time, "response_id": event_id, "step": fields})
        for action in fields.get("actions", ()):
            result = {name: action.pop(name) for name in ("output", "errored", "error", "end_time") if name in action}
            if result:
                update = result | {"action_id": action["action_id"]}
                events.append(
                    {
                        "event_id": f"result-{len(events)}",
                        "timestamp": result.get("end_time", step_time),
                        "action": update,
                    }
                )
        return events[-1]["event_id"]

    add_trajectory(records[2]["trajectory_id"], None)
    meta = {"type": "meta", "meta": {"schema_version": "ATIF-v2.0", "document_type": "events"}}
    return [
        meta,
        *({"type": "event", "session_id": session_id, "trajectory_id": session_id, "event": event} for event in events),
    ]


@register_form
def write_events(documents):
    return {
        f"{n}.atif-e.jsonl": encode_jsonl(to_events(records)) for n, records in enumerate(remove_extension(documents))
    }


def to_v1(documents):
    """Return a v1.8 trajectory for the trunk of each document that has a step, and the media files."""
    documents = remove_extension(documents)
    files, session_ids = move_media_to_files(documents), [records[1]["session_id"] for records in documents]
    trajectories = {}
    for index, records in enumerate(documents):
        steps = [
            record["step"]
            for record in records
            if record["type"] == "step" and record["trajectory_id"] == session_ids[index]
        ]
        v1_steps = [_to_v1_step(step, step_id, session_ids) for step_id, step in enumerate(steps, 1)]
        if v1_steps:
            agent = {"name": "gemini-cli", "version": "unknown"}
            trajectories[f"{index}.json"] = {
                "schema_version": "ATIF-v1.8",
                "session_id": session_ids[index],
                "agent": agent,
                "steps": v1_steps,
            }
    return trajectories, files


def _to_v1_parts(parts):
    """v1 has only some image and audio types."""
    media_types = {"image/png", "image/jpeg", "image/gif", "image/webp", "audio/wav", "audio/mpeg", "audio/ogg"}
    return [
        {"type": "text", "text": part["text"]}
        if "text" in part
        else {
            "type": part["type"],
            "source": {"media_type": part["source"]["media_type"], "path": part["source"]["uri"]},
        }
        for part in parts
        if "text" in part or part.get("source", {}).get("media_type") in media_types
    ]


def _to_v1_step(step, step_id, session_ids):
    fields = {"step_id": step_id, "source": step["source"], "message": _to_v1_parts(step["content"])}
    thoughts = [part["reasoning"].get("text", "") for part in step["content"] if "reasoning" in part]
    calls, results = [], []
    for action in step.get("actions", ()):
        result = {"content": _to_v1_parts(action.get("output", ()))}
        if (error := action.get("error", {}).get("message")) and {"type": "text", "text": error} not in result[
            "content"
        ]:
            result["content"].append({"type": "text", "text": error})
        if action["type"] == "tool":
            calls.append(
                {
                    "tool_call_id": action["action_id"],
                    "function_name": action["name"],
                    "arguments": action.get("arguments", {}),
                }
            )
            result["source_call_id"] = action["action_id"]
        if (child_id := action.get("canonical", {}).get("subagent", {}).get("trajectory_id")) in session_ids:
            result["subagent_trajectory_ref"] = [{"trajectory_path": f"{session_ids.index(child_id)}.json"}]
        results += [result] if action.keys() & {"output", "error", "errored"} else []
    names = {
        "input_tokens": "prompt_tokens",
        "output_tokens": "completion_tokens",
        "cache_read_tokens": "cached_tokens",
    }
    optional_fields = {
        "timestamp": step.get("start_time", step.get("end_time")),
        "tool_calls": calls,
        "observation": results and {"results": results},
        "model_name": step["source"] == "agent" and step.get("model", {}).get("name"),
        "reasoning_content": step["source"] == "agent" and "\n".join(thoughts),
    }
    if "metrics" in step:
        fields["metrics"] = {name: step["metrics"][key] for key, name in names.items() if key in step["metrics"]}
    return fields | {name: value for name, value in optional_fields.items() if value}


def encode_v1(trajectories, files):
    return files | {name: json.dumps(trajectory, indent=2).encode() for name, trajectory in trajectories.items()}


@register_form
def write_v1(documents):
    return encode_v1(*to_v1(documents))


@register_form
def write_v2_beside_v1(documents):
    return write_v1(json.loads(json.dumps(documents))) | write_standard_fields(documents)


@register_form
def write_v1_with_trajectory_id(documents):
    trajectories, files = to_v1(documents)
    for trajectory in trajectories.values():
        trajectory["trajectory_id"] = trajectory.pop("session_id")
    return encode_v1(trajectories, files)


@register_form
def write_v1_embedded_subagents(documents):
    """A subagent is in its parent's file, and shares its `session_id`. All trajectories go to standard output."""
    trajectories, files = to_v1(documents)
    for parent in list(trajectories.values()):
        for reference in [
            fields for fields in iter_objects(parent["steps"], skip=("arguments",)) if "trajectory_path" in fields
        ]:
            child = trajectories.get(reference["trajectory_path"])
            if child and not any(fields is parent for fields in iter_objects(child)):  # A recording may have a cycle.
                del trajectories[reference["trajectory_path"]]
                del reference["trajectory_path"]
                reference["trajectory_id"] = child["trajectory_id"] = child.pop("session_id")
                parent.setdefault("subagent_trajectories", []).append(child)
    return files | {"stdout": b"\n".join(encode_v1(trajectories, {}).values())}


@register_form
def write_v1_continuations(documents):
    trajectories, files = to_v1(documents)
    for name, first in list(trajectories.items()):
        if count := len(first["steps"]) // 2:
            copies = [step | {"is_copied_context": True} for step in first["steps"][:count]]
            trajectories[f"next-{name}"] = first | {"steps": copies + first["steps"][count:]}
            first |= {"steps": first["steps"][:count], "continued_trajectory_ref": f"next-{name}"}
    return encode_v1(trajectories, files)


@register_form
def write_v1_split_results_and_compaction_steps(documents):
    summaries = {step["compaction"].get("summary") for step in get_payloads(documents, "step") if "compaction" in step}
    trajectories, files = to_v1(documents)
    for step in [*trajectory["steps"] for trajectory in trajectories.values()]:
        for result in list(results := step.get("observation", {}).get("results", [])):
            if "source_call_id" in result and (text := next(iter(result["content"]), {}).get("text")):
                results.insert(results.index(result), {"source_call_id": result["source_call_id"], "content": text[:3]})
                result["content"][0]["text"] = text[3:]
        if (text := "".join(part.get("text", "") for part in step["message"])) in summaries:
            step["extra"] = {"context_management": {"type": "compaction", "boundary": "replace"}}
            step |= {"message": "The context was compacted.", "observation": {"results": [{"content": text}]}}
    return encode_v1(trajectories, files)
