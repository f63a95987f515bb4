"""A small converter of Gemini CLI recordings to ASR 0.1, to copy and change.

    python docs/example_converter.py INPUT OUTPUT
    python docs/example_converter.py --serve    # for `gemini-conformance run --keep-alive`

INPUT has a `chats/` directory, or is a home. Each session becomes a file in OUTPUT, named by a hash of its ID.
It uses no part of the extension, and declares what that loses. It does not redact credentials.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]
Key = tuple[Any, ...]  # names one fact, however often it is repeated: ("message", ID), ("call", message ID, call ID), …

ROLES = {"user": "user", "gemini": "assistant", "info": "system", "warning": "system", "error": "system"}
STATUSES = {"success": "completed", "error": "failed", "cancelled": "cancelled"}
KINDS = {"replace": "edit", "write_file": "edit", "read_file": "read", "run_shell_command": "execute"}
CUT = re.compile(  # gemini-cli's markers of shortened text: see docs/fixed-texts.md
    r"\A\s*(Output too large\. Showing|Tool output was too large|IMPORTANT: The file content has been truncated"
    r"|\[Message Normalized|Showing last \d+ of|\[Snapshot superseded|\[\.\.\. OMITTED)"
    r"|\.\.\. [\[(](Tool output |Content |Error response )?(truncated|collapsed|TRUNCATED)"
    r"|\[(WARNING: This file was|GEMINI_CLI_WARNING: Output) truncated"
)
SUMMARIES = ("<state_snapshot>", "<intent_summary>", "[System Note: Conversation History Truncated]")
SOURCE = "gemini-cli-chat-recording"
INTERRUPTED = "[The previous response was interrupted before it completed.]"  # a patch fills an empty reply with it
RFC_3339 = r"\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"
COMMIT = r"\[.+ [0-9a-f]{7,}\] "
RECORD_ID = r"[^\x00-\x1f\x7f-\x9f]{1,256}"


@dataclass
class Segment:
    """The lines that one file gives to one session. A corrupt line is None."""

    path: Path
    header: Json = field(default_factory=dict)
    lines: list[Json | None] = field(default_factory=list)


def parse_integer(digits: str) -> int | str:
    """ASR-077: a native value that may exceed 2^53 is a string."""
    return digits if len(digits) > 17 or abs(int(digits)) >= 2**53 else int(digits)


DECODER = json.JSONDecoder(parse_int=parse_integer, parse_constant=int)  # int() rejects NaN, which is not JSON


def parse(data: bytes) -> Json | None:
    with suppress(ValueError):
        if isinstance(value := DECODER.decode(data.decode().removeprefix("\ufeff")), dict):
            return value
    return None


def read_segments(path: Path) -> list[Segment]:
    """A legacy document reads as a journal with one line: a header that has messages."""
    data = path.read_bytes()
    document = parse(data)
    if document and not document.keys() & {"projectHash", "messages"}:  # other JSON can have a sessionId too
        return []
    segments = [Segment(path)]
    for line in [document] if document else [parse(line) for line in data.split(b"\n") if line.strip()]:
        if line and isinstance(line.get("sessionId"), str) and "id" not in line:
            if segments[-1].header.get("sessionId", line["sessionId"]) != line["sessionId"]:
                segments.append(Segment(path))
            segments[-1].header = line | segments[-1].header
        segments[-1].lines.append(line)
    if not segments[0].header:
        print(f"{path} names no session", file=sys.stderr)
    return [segment for segment in segments if segment.header]


def present(**fields: Any) -> Json:
    """ASR leaves an unknown value out: it is never null."""
    return {name: value for name, value in fields.items() if value is not None}


def parts(content: Any) -> list[Json]:
    """Content is a string, one part, or a list of both."""
    items = content if isinstance(content, list) else [content]
    return [{"text": item} if isinstance(item, str) else item for item in items if item]


def reference(session_id: str) -> str:
    return "gemini-cli:" + re.sub(r"[%:#\x00-\x20\x7f]", lambda match: quote(match[0]), session_id)


def convert_parts(native: list[Json]) -> Iterator[Json]:
    for part in native:
        if part.get("text") and not part.get("thought"):
            yield {"type": "text", "text": part["text"]}
        elif blob := part.get("inlineData"):
            mime_type, data = blob["mimeType"], blob["data"]
            if mime_type.startswith(("image/", "audio/")):
                yield {"type": mime_type.split("/")[0], "mimeType": mime_type, "data": data}
            else:
                yield {"type": "resource", "resource": {"uri": "urn:inline", "mimeType": mime_type, "blob": data}}
        elif link := part.get("fileData"):
            uri = link["fileUri"]
            yield present(type="resource_link", uri=uri, name=uri, mimeType=link.get("mimeType"))


def split_responses(native: list[Json]) -> tuple[list[tuple[Json, list[Json]]], list[Json]]:
    """Each response with the media that follows it, and the parts that belong to no response."""
    responses: list[tuple[Json, list[Json]]] = []
    rest = []
    for part in native:
        if isinstance(part.get("functionResponse"), dict):
            responses.append((part["functionResponse"], []))
        elif responses and "text" not in part:
            responses[-1][1].append(part)
        else:
            rest.append(part)
    return responses, rest


def is_cut(output: str, tool: str | None) -> bool:
    """A file that `read_file` returns can quote another tool's marker."""
    is_limited = tool in ("grep_search", "search_file_content") and re.match(r"Found .*\(results limited to", output)
    return bool(is_limited or CUT.search(output))


def result_fields(response: Json, siblings: list[Json]) -> Json:
    body = response.get("response") or {}
    if isinstance(body, str):
        return {"content": list(convert_parts([{"text": body}, *siblings]))}
    body = dict(body)
    media = parts(response.get("parts")) + parts(body.pop("__binary_injection__", None))
    output = body.get("output", body.get("error") or body or "")
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    masked = text.startswith("<tool_output_masked>") and text.endswith("</tool_output_masked>")
    return present(
        content=list(convert_parts([{"text": text}, *media, *siblings])),
        error={"message": body["error"]} if isinstance(body.get("error"), str) else None,
        truncated=("output" in body and masked) or is_cut(text, response.get("name")) or None,
    )


def text_of(record: Json) -> str:
    """A record's content as one string, to compare: splitting and outer whitespace are no change."""
    return "".join(part.get("text") or json.dumps(part) for part in record.get("content", [])).strip()


class Session:
    """Folds every line of a session's segments into one record for each fact."""

    def __init__(self) -> None:
        self.records: dict[Key, Json] = {}  # in output order
        self.calls: dict[str, list[Key]] = defaultdict(list)  # by call ID, which the model can reuse
        self.messages: dict[str, Json] = {}  # the latest copy of each, for a patch to change
        self.thoughts: set[str] = set()
        self.copies: set[str] = set()
        self.history: list[str] = []  # what gemini-cli would load: needed only to notice a reordering
        self.missing = {"model", "copies", "approvals", "agent_settings", "native_metadata"}
        self.title: str | None = None
        self.has_turns = False

    def read(self, segment: Segment) -> None:
        self.history = []
        for line in segment.lines:
            try:
                self.line(line)
            except AttributeError, KeyError, TypeError:  # corrupt, or with a field of the wrong type
                self.records["gap", len(self.records)] = {"type": "gap", "reason": "unparseable"}

    def line(self, line: Any) -> None:
        """Test the kinds of line in the order that gemini-cli's loader does."""
        if "$rewindTo" in line:
            self.missing.add("revision_history")
            del self.history[self.history.index(line["$rewindTo"]) if line["$rewindTo"] in self.history else 0 :]
        elif patch := line.get("$patch"):
            for update in [patch, *patch.get("updates", [])]:
                if update.get("id") in self.history:
                    self.update(self.messages[update["id"]], update)
            order = [name for name in patch.get("orderIds", []) if name in self.history]
            order = [name for name in self.history if name not in order] + order
            self.rewrite([name for name in order if name not in patch.get("removeIds", [])])
        elif "id" in line:
            self.message(line, live=True)
            if line["id"] not in self.history:
                self.history.append(line["id"])
        elif "$set" in line or "sessionId" in line:
            fields = line.get("$set", line)
            if self.title and fields.get("summary", self.title) != self.title:
                self.missing.add("revision_history")
            self.title = fields.get("summary", self.title)
            if "messages" in fields:
                for message in fields["messages"]:
                    self.message(message, live="$set" not in line)
                self.rewrite([message["id"] for message in fields["messages"]])
        else:
            self.missing.add("unmapped_data")

    def update(self, message: Json, update: Json) -> None:
        """A patch's update is one more copy of the message."""
        results = {call["id"]: call for call in update.get("toolCalls", [])}
        calls = [call | results.get(call.get("id"), {}) for call in message.get("toolCalls") or []]
        if not message.get("content") and any(part.get("text") == INTERRUPTED for part in parts(update.get("content"))):
            self.missing.add("revision_history")
        self.message(message | update | {"toolCalls": calls}, live=False)

    def rewrite(self, names: list[str]) -> None:
        before, self.history = self.history, list(dict.fromkeys(names))
        stay = set(before) & set(names)
        if [name for name in before if name in stay] != [name for name in self.history if name in stay]:
            self.missing.add("ordering")

    def time(self, value: Any) -> str | None:
        with suppress(ValueError):
            if re.fullmatch(RFC_3339, str(value)) and datetime.fromisoformat(value):
                return str(value)
        if value is not None:
            self.missing.add("timestamps")
        return None

    def put(self, key: Key, record: Json, *, live: bool) -> None:
        """Growth folds, and moves the record here. Any other change is a revision, which only a live line wins."""
        known = self.records.setdefault(key, record)
        old, new = text_of(known), text_of(record)
        fields = ("name", "input", "status", "error", "usage", "model")
        revised = not new.startswith(old) or any(known[f] != record[f] for f in fields if f in known and f in record)
        if known.get("content") and new:  # a mask is never growth, and neither is an output that becomes an error
            revised |= (old != new and "truncated" in record) or ("error" in known) != ("error" in record)
        if revised or (old and old != new and not live):  # a rewrite that extends a text may be merging two turns
            self.missing.add("revision_history")
        if revised and (not live or record.get("truncated")):  # keep the output from before a masking
            return
        if old != new or known.get("status") != record.get("status"):
            del self.records[key]
            self.records[key] = record if live else record | present(ts=known.get("ts"))
        else:
            self.records[key] = known | record | present(ts=known.get("ts")) if live else record | known

    def message(self, message: Json, *, live: bool) -> None:
        name, role = message["id"], ROLES.get(message["type"])
        if (model := self.messages.get(name, {}).get("model")) and message.get("model", model) != model:
            self.missing.add("revision_history")
        self.messages[name] = message
        if role is None:
            self.missing.add("unmapped_data")
            return
        responses, rest = split_responses(parts(message.get("content")))
        for index, (response, siblings) in enumerate(responses):
            self.response((name, index), response, siblings)
        gist = json.dumps([rest, [response.get("id") for response, _ in responses]])
        if responses and (name.endswith("_response") or gist in self.copies):
            self.copies.add(gist)  # a resume made it of a call's result, so any text in it only repeats a prompt
            return
        self.reasoning(name, message.get("thoughts") or [], rest, live=live)
        if content := list(convert_parts(rest)):
            ts = self.time(message.get("timestamp"))
            record = present(id=name if re.fullmatch(RECORD_ID, name) else None, ts=ts, role=role, content=content)
            if role == "user" and any(CUT.search(part.get("text", "")) for part in content):
                record["truncated"] = True
            if role == "user" and text_of(record).lstrip("# ").startswith(SUMMARIES):
                record |= {"author": "harness", "origin": "compaction"}
            self.put(("message", name), {"type": "message", **record}, live=live)
            if "origin" in record and not self.has_turns:  # what it sums up is not recorded
                self.records.setdefault(("gap", name), {"type": "gap", "reason": "not_retained"})
            self.has_turns |= not text_of(record).startswith("<session_context>") and role != "system"
        if tokens := message.get("tokens"):
            self.put(("inference", name), self.inference(tokens, message.get("model")), live=live)
        for index, entry in enumerate(message.get("toolCalls") or []):
            self.result(self.call(name, index, entry, live=live), entry, live=live)
        for index, call in enumerate(part["functionCall"] for part in rest if "functionCall" in part):
            by_command = call.get("name") == "activate_skill" and not tokens  # a /skill's call, again with no ID
            if not self.calls.get(call.get("id")) and not by_command:  # otherwise it repeats a known call
                self.call(name, index, call, live=False)

    def reasoning(self, name: str, thoughts: list[Json], native: list[Json], *, live: bool) -> None:
        """A resume repeats thoughts as parts, in a message with a new ID too."""
        texts = [f"**{t['subject']}** {t['description']}" if t.get("subject") else t["description"] for t in thoughts]
        self.thoughts.update(texts)  # spelled as a resume spells them
        texts += [part["text"] for part in native if part.get("thought") and part["text"] not in self.thoughts]
        if content := [{"type": "reasoning", "summary": [text], "visibility": "summary"} for text in texts]:
            self.put(("thoughts", name), {"type": "message", "role": "assistant", "content": content}, live=live)

    def inference(self, tokens: Json, model: Any) -> Json:
        counts = {name: value for name, value in tokens.items() if type(value) is int and 0 <= value < 2**53}
        if counts != present(**tokens):
            self.missing.add("usage")
        usage = present(
            inputTokens=counts.get("input"),
            outputTokens=counts["output"] + counts.get("thoughts", 0) if "output" in counts else None,
            cacheReadTokens=counts.get("cached"),
            reasoningTokens=counts.get("thoughts"),
        )
        return present(type="inference", usage=usage, model={"requested": model} if isinstance(model, str) else None)

    def call(self, name: str, index: int, native: Json, *, live: bool) -> Key:
        call_id, tool = native.get("id") or f"{name}:call:{index}", native["name"]
        key = next((k for k in reversed(self.calls[call_id]) if k[1] == name), ("call", name, call_id))
        finished = self.records.get(("result", key), {}).get("ts")
        if live and finished and native.get("status") == "scheduled" and native.get("timestamp", "") > finished:
            key = ("call", name, len(self.records), call_id)  # a new call, written over the one whose ID it reuses
        if key not in self.records:
            # An entry on another message is another call, unless it finishes this one or a rewrite restates it.
            same = [k for k in self.calls[call_id] if self.records[k].get("input") == native.get("args")]
            billed = self.messages[name].get("tokens")
            if same and not billed and (not live or ("result", same[-1]) not in self.records):
                return same[-1]
            self.calls[call_id].append(key)
        child = {"session": reference(native["agentId"])} if native.get("agentId") else None
        fields = present(callId=call_id, name=tool, kind=KINDS.get(tool), input=native.get("args"), subagent=child)
        self.put(key, {"type": "tool_call", **fields}, live=live)
        return key

    def result(self, call: Key, entry: Json, *, live: bool) -> None:
        responses, rest = split_responses(parts(entry.get("result")))
        own = [pair for pair in responses if pair[0].get("id") in (None, entry.get("id")) or not entry.get("id")]
        status = STATUSES.get(entry.get("status", ""))
        if not status and (live or not own):  # never finished, unless a patch brings its response
            return
        response, siblings = own[0] if own else ({}, [])
        rest = rest if not own or (live and ("result", call) not in self.records) else []  # a copy can add a typed hint
        ts = self.time(entry.get("timestamp")) if status else None
        record = present(callId=call[-1], status=status, ts=ts, **result_fields(response, siblings + rest))
        self.put(("result", call), {"type": "tool_result", **record}, live=live)
        if status == "completed" and KINDS.get(entry["name"]) == "edit":
            diff = entry["resultDisplay"] if isinstance(entry.get("resultDisplay"), dict) else {}
            op = {True: "add", False: "modify", None: "unknown"}[diff.get("isNewFile")]
            path = diff.get("filePath") or entry["args"]["file_path"]
            change = present(type="file_change", callId=call[-1], path=path, op=op, status="applied")
            self.records.setdefault(("change", call), change | present(patch=diff.get("fileDiff")))
        if status == "completed" and entry["name"] == "run_shell_command" and re.search(COMMIT, text_of(record)):
            self.missing.add("commits")

    def response(self, place: Key, response: Json, siblings: list[Json]) -> None:
        """A standalone response mostly repeats the result that is embedded in its call."""
        call_id = response.get("id")
        record = present(type="tool_result", callId=call_id, **result_fields(response, siblings))
        calls = self.calls.get(call_id or "", [])
        rivals = [("result", call) for call in calls] if call_id else [k for k in self.records if k[0] == "result"]
        if not any(key in self.records and text_of(self.records[key]) == text_of(record) for key in rivals):
            self.put(("result", calls[-1]) if calls else ("response", call_id or place), record, live=False)

    def finish(self, first: Segment) -> list[Json]:
        for record in self.records.values():
            if record["type"] == "tool_result":
                record.setdefault("status", "unknown")
                if record.get("truncated"):
                    self.missing.add("tool_output")
            if record["type"] != "tool_call" and len(self.calls.get(record.get("callId", ""), [])) > 1:
                del record["callId"]
                self.missing.add("call_links")
        folder = first.path.parent
        child = first.header.get("kind") == "subagent" and folder.parent.name == "chats" and folder.name != "archives"
        header = present(
            type="session",
            formatVersion="0.1",
            agent={"name": "gemini-cli"},
            sessionId=first.header["sessionId"],
            producer={"name": "example-converter", "version": "1", "method": "converter", "source": SOURCE},
            startedAt=self.time(first.header.get("startTime")),
            title=self.title,
            parent={"kind": "subagent", "session": reference(folder.name)} if child else None,
            missing=sorted(self.missing),
        )
        derived = (f"r{number}" for number in count() if ("message", f"r{number}") not in self.records)
        return [record | {"id": record.get("id") or next(derived)} for record in [header, *self.records.values()]]


def without_copies(segments: list[Segment]) -> list[Segment]:
    """An older copy of a journal is the start of it."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=lambda segment: -len(segment.lines)):
        if not any(longer.lines[: len(segment.lines)] == segment.lines for longer in kept):
            kept.append(segment)
    return [segment for segment in segments if segment in kept]


def convert(source: Path, output: Path) -> None:
    sessions = defaultdict(list)
    for path in sorted(filter(Path.is_file, source.glob("**/chats/**/*.json*"))):
        if path.suffix == ".jsonl" or (path.suffix == ".json" and not path.with_suffix(".jsonl").exists()):
            for segment in read_segments(path):
                sessions[segment.header["sessionId"]].append(segment)
    output.mkdir(parents=True, exist_ok=True)
    for session_id, segments in sessions.items():
        segments.sort(key=lambda segment: str(segment.header.get("startTime")))
        session = Session()
        for segment in without_copies(segments):
            session.read(segment)
        name = sha256(ascii(session_id).encode()).hexdigest()[:32]  # an ID can be any text
        with (output / f"{name}.jsonl").open("w", encoding="ascii", newline="\n") as file:
            file.writelines(json.dumps(record) + "\n" for record in session.finish(segments[0]))


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        for request in map(json.loads, sys.stdin):
            convert(Path(request["input"]), Path(request["output"]))
            print('{"status": 0}', flush=True)
    elif len(sys.argv) == 3:
        convert(Path(sys.argv[1]), Path(sys.argv[2]))
    else:
        sys.exit(__doc__)
