"""Recordings shaped like the pinned writer's, with source code and prose for payloads."""

import json
import random
import sysconfig
import uuid
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

TIME = "2027-01-01T10:00:00.000Z"
LONG_RESULT_END = " The last line"
LAST_UPDATED = {"$set": {"lastUpdated": TIME}}


@cache
def _read_source_text():
    """Real code, so that escaping and redaction have real work: the standard library's own."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_text(encoding="utf-8", errors="replace") for path in paths)


def encode_line(record):
    return json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


class RecordingGenerator:
    def __init__(self, seed, output_size=6000):
        self._random = random.Random(seed)
        self._output_size = output_size
        self._clock = datetime.fromisoformat(TIME[:-1])
        self.session_id = self._make_id()

    def _make_id(self):
        return str(uuid.UUID(int=self._random.getrandbits(128)))

    def _advance_clock(self):
        self._clock += timedelta(milliseconds=self._random.randrange(1, 4000))
        return self._clock.isoformat(timespec="milliseconds") + "Z"

    def _make_text(self, typical):
        start = self._random.randrange(len(_read_source_text()) // 2)
        return _read_source_text()[start : start + 1 + int(self._random.expovariate(1 / typical))]

    def _make_message(self, kind, content):
        return {"id": self._make_id(), "timestamp": self._advance_clock(), "type": kind, "content": content}

    def _make_reply(self, text):
        counts = {name: self._random.randrange(9000) for name in ("input", "output", "cached", "thoughts")}
        thoughts = [{"subject": "Planning", "description": self._make_text(200), "timestamp": self._advance_clock()}]
        tokens = {**counts, "tool": 0, "total": sum(counts.values())}
        return {**self._make_message("gemini", text), "thoughts": thoughts, "tokens": tokens, "model": "gemini-2.5-pro"}

    def make_header(self):
        return {"sessionId": self.session_id, "projectHash": "0" * 64, "startTime": TIME, "kind": "main"}

    def make_turn(self):
        """A prompt, a tool call and an answer: nine lines, and the four messages that they leave."""
        prompt, request = self._make_message("user", [{"text": self._make_text(150)}]), self._make_reply("")
        name, args = self._random.choice(
            [("read_file", {"file_path": "src/app.py"}), ("run_shell_command", {"command": "pytest -q"})]
        )
        call = {"id": f"{name}__{self._make_id()[:8]}", "name": name}
        result = [{"functionResponse": {**call, "response": {"output": self._make_text(self._output_size)}}}]
        entry = {
            **call,
            "args": args,
            "result": result,
            "status": "success",
            "timestamp": self._advance_clock(),
            "resultDisplay": "",
        }
        request_with_call = {**request, "toolCalls": [{**entry, "displayName": name, "description": "A tool."}]}
        response, answer = self._make_message("user", result), self._make_reply(self._make_text(500))
        lines = [
            prompt,
            LAST_UPDATED,
            request,
            LAST_UPDATED,
            request_with_call,
            response,
            LAST_UPDATED,
            answer,
            LAST_UPDATED,
        ]
        return lines, [prompt, request_with_call, response, answer]


def _to_snapshot_message(message):
    """A message as a snapshot restates it."""
    if message["type"] == "user":
        return message
    calls = [{"functionCall": {key: c[key] for key in ("id", "name", "args")}} for c in message.get("toolCalls", ())]
    return {**message, "content": calls or [{"text": message["content"]}]}


def write_journal(path, turns, seed=0, snapshots=5, kept_turns=500, rewinds=0, output_size=6000):
    """Each snapshot keeps the last `kept_turns`. 4,000 turns with five snapshots are 36,000 lines and 100 MB."""
    generator, history = RecordingGenerator(seed, output_size), []
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(encode_line(generator.make_header()))
        for index in range(1, turns + 1):
            lines, messages = generator.make_turn()
            file.writelines(map(encode_line, lines))
            history = history[-4 * (kept_turns - 1) :] + messages
            if rewinds and index % (turns // rewinds) == 0:
                file.write(encode_line({"$rewindTo": history.pop()["id"]}))
            if snapshots and index % (turns // snapshots) == 0:
                file.write(
                    encode_line({"$set": {"messages": list(map(_to_snapshot_message, history)), "lastUpdated": TIME}})
                )
    return path


def write_sessions(directory, count, seed=0):
    """Sessions of about 15 KB."""
    for index in range(count):
        path = directory / "chats" / f"session-2027-01-01T10-00-{index:08}.jsonl"
        write_journal(path, 3, seed=f"{seed}/{index}", snapshots=0, output_size=1000)
    return directory


def write_document(path, turns, seed=0):
    generator = RecordingGenerator(seed)
    messages = [message for _ in range(turns) for index, message in enumerate(generator.make_turn()[1]) if index != 2]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**generator.make_header(), "messages": messages}, indent=2), encoding="utf-8")
    return path


def write_long_result(path, size):
    """One turn whose result has `size` characters, and ends with LONG_RESULT_END."""
    generator = RecordingGenerator(seed=1)
    lines, (_, _, response, _) = generator.make_turn()
    text = (_read_source_text() * (size // len(_read_source_text()) + 1))[:size]
    response["content"][0]["functionResponse"]["response"]["output"] = text + LONG_RESULT_END
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(map(encode_line, [generator.make_header(), *lines])))


def write_wrong_output(right_directory, wrong_directory, old, new):
    wrong_directory.mkdir()
    for path in right_directory.glob("*.jsonl"):
        (wrong_directory / path.name).write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
