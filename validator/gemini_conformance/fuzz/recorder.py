"""Fakes of gemini-cli's `ChatRecordingService` and its files. `nox -s oracle` compares them with the real ones."""

import json
from abc import ABC, abstractmethod
from copy import deepcopy
from datetime import datetime, timedelta

from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.jsonio import JsonObject

RELEASE = "0.52.0"
LEGACY_RELEASE = "0.36.0"
"""The simulated releases. They do not follow the pinned writer."""
PROJECT_ROOT = "/home/user/project"


def stringify_json(value: JsonObject, indent: int | None = None) -> bytes:
    """Serialize `value` as `JSON.stringify` does: raw Unicode, with only lone surrogates escaped."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=(",", ": " if indent else ":"))
    return text.encode(errors="backslashreplace")


class InMemoryProject:
    """The files of one project, with the clock and the ID counter that its recorders share."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.loaded_messages: dict[str, dict[str, JsonObject]] = {}
        """The messages that gemini-cli's loader would return, by file name and message ID."""
        self.log: list[JsonObject] = []
        """Every recorder call, for replay on the real recorder."""
        self._clock = datetime(2027, 1, 1, 10)
        self._id_count = 0

    @property
    def now(self) -> str:
        return f"{self._clock.isoformat(timespec='milliseconds')}Z"

    def advance_clock(self, seconds: float) -> None:
        self._clock += timedelta(seconds=seconds)

    def allocate_id(self) -> str:
        self._id_count += 1
        return f"{self._id_count:08x}-0000-4000-8000-000000000000"

    def archive_file(self, name: str) -> None:
        """Copy the recording `name` to `chats/archives/`."""
        copy = name.replace("chats/", "chats/archives/")
        self.log.append({"call": "copy", "file": name, "to": copy})
        self.files[copy], self.loaded_messages[copy] = self.files[name], dict(self.loaded_messages[name])


class Recorder(ABC):
    """The behaviour that all releases share."""

    file: str

    def __init__(self, project: InMemoryProject, session_id: str) -> None:
        self._project, self._session_id = project, session_id
        self.messages: list[JsonObject] = []
        self._thoughts: list[JsonObject] = []
        self._tokens: JsonObject | None = None

    @property
    def leaks_thoughts(self) -> bool:
        """Whether the next thought would also be added to an earlier message."""
        return any(message.get("thoughts") is self._thoughts for message in self.messages)

    def record_message(
        self, kind: str, content: str | list[JsonObject], model: str | None = None, typed_text: str = ""
    ) -> str:
        """Record a message, and return its ID. `typed_text` is the user's input, if it differs from `content`."""
        message_id = self._project.allocate_id()
        self._log_call("message", id=message_id, type=kind, content=content, model=model, typed=typed_text)
        message = self._build_message(message_id, kind, content)
        if typed_text:
            message["displayContent"] = [{"text": typed_text}]
        if kind == "gemini":
            message |= {"thoughts": self._thoughts, "tokens": self._tokens} | ({"model": model} if model else {})
            self._thoughts, self._tokens = [], None
        self.messages.append(message)
        self._write_message(message)
        self._set_metadata({"lastUpdated": self._project.now})
        return message_id

    def record_thought(self, fields: JsonObject) -> None:
        self._log_call("thought", fields=fields)
        self._thoughts.append({**fields, "timestamp": self._project.now})

    def record_tokens(self, tokens: JsonObject) -> None:
        self._log_call("tokens", tokens=tokens)
        if (last := self._get_last_reply()) and not last.get("tokens"):
            last["tokens"] = tokens
            self._write_message(last)
        else:
            self._tokens = tokens

    def record_tool_calls(self, model: str, entries: list[JsonObject]) -> None:
        """Add finished calls to the reply, or to a new message when a notice or a thought came in between."""
        message = None if self._thoughts else self._get_last_reply()
        message_id = message["id"] if message else self._project.allocate_id()
        self._log_call("tool_calls", id=message_id, model=model, entries=entries)
        if not message:
            # As in the real recorder, this message aliases the empty thought queue, which later thoughts still fill.
            fields = {"toolCalls": [], "thoughts": self._thoughts, "model": model}
            message = self._build_message(message_id, "gemini", "") | fields
            self.messages.append(message)
            self._thoughts = [] if self._thoughts else self._thoughts
        for entry in entries:
            display = {"displayName": entry["name"], "description": entry.get("description", "")}
            message["toolCalls"] = [*message.get("toolCalls", ()), entry | display | {"renderOutputAsMarkdown": False}]
        self._write_message(message)

    def save_summary(self, text: str) -> None:
        self._log_call("summary", text=text)
        self._set_metadata({"summary": text})

    def record_directories(self, paths: list[str]) -> None:
        self._log_call("directories", paths=paths)
        self._set_metadata({"directories": paths})

    @abstractmethod
    def _write_message(self, message: JsonObject) -> None: ...

    @abstractmethod
    def _set_metadata(self, fields: JsonObject) -> None: ...

    def _build_file_stem(self) -> str:
        return f"chats/session-{self._project.now[:16].replace(':', '-')}-{self._session_id[:8]}"

    def _build_header(self) -> JsonObject:
        times = {"startTime": self._project.now, "lastUpdated": self._project.now}
        return {"sessionId": self._session_id, "projectHash": compute_sha256(PROJECT_ROOT), **times}

    def _get_last_reply(self) -> JsonObject | None:
        return self.messages[-1] if self.messages and self.messages[-1]["type"] == "gemini" else None

    def _build_message(self, message_id: str, kind: str, content: str | list[JsonObject]) -> JsonObject:
        return {"id": message_id, "timestamp": self._project.now, "type": kind, "content": content}

    def _update_loaded_messages(self) -> None:
        self._project.loaded_messages[self.file] = {message["id"]: message for message in self.messages}

    def _log_call(self, call: str, **arguments: object) -> None:
        self._project.advance_clock(0.01)
        self._project.log.append({"call": call, "session": self._session_id, "now": self._project.now, **arguments})


class DocumentRecorder(Recorder):
    """The legacy recorder, which rewrites its whole JSON document at each change."""

    def __init__(self, project: InMemoryProject, session_id: str) -> None:
        super().__init__(project, session_id)
        self._log_call("initialize", legacy=True)
        self.file = f"{self._build_file_stem()}.json"
        self._document: JsonObject = {}

    def _write_message(self, message: JsonObject) -> None:
        self._set_metadata({})

    def _set_metadata(self, fields: JsonObject) -> None:
        self._document = self._document or {**self._build_header(), "messages": self.messages, "kind": "main"}
        self._document |= fields
        if stringify_json(self._document, 2) != self._project.files.get(self.file):
            self._document["lastUpdated"] = self._project.now
            self._project.files[self.file] = stringify_json(self._document, 2)
            self._update_loaded_messages()


class JournalRecorder(Recorder):
    """Starts a JSONL file, or continues `resumed_file`.

    A resumed legacy document is migrated. With `crash_after_lines`, the migration stops after that many lines.
    """

    def __init__(
        self,
        project: InMemoryProject,
        session_id: str,
        *,
        parent: str | None = None,
        resumed_file: str | None = None,
        crash_after_lines: int | None = None,
    ) -> None:
        super().__init__(project, session_id)
        self._log_call("initialize", parent=parent, resumes=resumed_file, dies_after=crash_after_lines)
        stem = f"chats/{parent}/{session_id}" if parent else self._build_file_stem()
        self.file = f"{resumed_file.rpartition('.')[0] if resumed_file else stem}.jsonl"
        project.loaded_messages.setdefault(self.file, {})
        if resumed_file:
            self.messages = deepcopy(list(project.loaded_messages[resumed_file].values()))
            migration = []
            if resumed_file != self.file:
                document = json.loads(project.files[resumed_file])
                migration = [{key: value for key, value in document.items() if key != "messages"}, *self.messages]
            for record in [*migration, {"$set": {"sessionId": session_id}}][:crash_after_lines]:
                (self._write_message if "id" in record else self._append_record)(record)
        else:
            kind: JsonObject = {"kind": "subagent", "directories": [PROJECT_ROOT]} if parent else {"kind": "main"}
            self._append_record(self._build_header() | kind)

    def rewind_to(self, message_id: str) -> None:
        self._log_call("rewind", id=message_id)
        del self.messages[[message["id"] for message in self.messages].index(message_id) :]
        self._append_record({"$rewindTo": message_id})
        self._update_loaded_messages()

    def sync_history(self, history: list[JsonObject]) -> None:
        """Write a snapshot if the messages differ from the model's `history`. A reordering alone is not detected."""
        self._log_call("sync", history=history)
        messages_by_id = {message["id"]: message for message in reversed(self.messages)}
        changed = len(history) != len(self.messages)
        messages = []
        for turn in history:
            old = messages_by_id.get(turn["id"])
            changed = changed or not old or old["content"] != turn["parts"]
            messages.append({**(old or self._build_message(turn["id"], turn["type"], "")), "content": turn["parts"]})
        entries = {entry["id"]: entry for message in reversed(messages) for entry in message.get("toolCalls", ())}
        for turn in history:
            for part in turn["parts"]:
                # The first call with the ID gets the whole turn, its siblings' responses included.
                entry = entries.get(part.get("functionResponse", {}).get("id"))
                if entry and entry["result"] != turn["parts"]:
                    entry["result"], changed = turn["parts"], True
        if changed:
            self.messages = messages
            self._append_record({"$set": {"messages": messages, "lastUpdated": self._project.now}})
            self._update_loaded_messages()

    def patch_history(self, history: list[JsonObject]) -> None:
        """Write a `$patch`, as later releases do instead of a snapshot. Each turn of `history` must be recorded."""
        parts_by_id = {turn["id"]: turn["parts"] for turn in history}
        messages_by_id = {message["id"]: message for message in self.messages}
        changed_ids = [turn_id for turn_id, parts in parts_by_id.items() if messages_by_id[turn_id]["content"] != parts]
        updates = [{"id": turn_id, "content": parts_by_id[turn_id]} for turn_id in changed_ids]
        removed = [message_id for message_id in messages_by_id if message_id not in parts_by_id]
        self._append_record({"$patch": {"updates": updates, "removeIds": removed, "orderIds": list(parts_by_id)}})
        self.messages = [{**messages_by_id[message_id], "content": parts} for message_id, parts in parts_by_id.items()]
        self._update_loaded_messages()

    def write_truncated_prompt(self, content: list[JsonObject], length: int) -> None:
        """Write a proper prefix of a prompt's line. `length` wraps around."""
        line = stringify_json(self._build_message(self._project.allocate_id(), "user", content))
        data = line[: 1 + length % (len(line) - 1)]
        self._log_call("tear", hex=data.hex())
        self._project.files[self.file] += data

    def _write_message(self, message: JsonObject) -> None:
        self._append_record(message)
        self._project.loaded_messages[self.file][message["id"]] = message

    def _set_metadata(self, fields: JsonObject) -> None:
        self._append_record({"$set": fields})

    def _append_record(self, record: JsonObject) -> None:
        self._project.files[self.file] = self._project.files.get(self.file, b"") + stringify_json(record) + b"\n"
