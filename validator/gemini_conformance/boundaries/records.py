"""Build the recordings of the boundary cases."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec

from gemini_conformance.util.jsonio import JsonObject

type Files = dict[str, bytes]

JOURNAL_PATH = "chats/session-2027-01-01T10-00-a.jsonl"


def format_time(seconds: int) -> str:
    return f"{(datetime(2027, 1, 1, 10) + timedelta(seconds=seconds)).isoformat()}.000Z"


def make_header(session_id: str = "session-a", **fields: Any) -> JsonObject:
    times = {"startTime": format_time(0), "lastUpdated": format_time(1)}
    return {"sessionId": session_id, "projectHash": "0123456789abcdef" * 4, **times, "kind": "main", **fields}


def make_message(message_id: str, content: Any, message_type: str = "user", **fields: Any) -> JsonObject:
    return {"id": message_id, "timestamp": format_time(2), "type": message_type, "content": content, **fields}


def make_reply(message_id: str, content: Any = "", **fields: Any) -> JsonObject:
    return make_message(message_id, content, "gemini", **fields)


def make_tokens(count: int) -> JsonObject:
    return {"input": 3 * count, "output": count, "cached": 2 * count, "thoughts": count, "tool": 0, "total": 5 * count}


def make_thought(description: str, subject: str = "Plan") -> JsonObject:
    return {"subject": subject, "description": description, "timestamp": format_time(2)}


def make_media(mime_type: str = "image/png", data: str = "QUJD") -> JsonObject:
    return {"inlineData": {"mimeType": mime_type, "data": data}}


def make_response(call_id: str, body: Any, name: str = "lookup", **fields: Any) -> JsonObject:
    return {"functionResponse": {"id": call_id, "name": name, "response": body, **fields}}


def make_call(call_id: str, output: Any = "ok", name: str = "lookup", **fields: Any) -> JsonObject:
    """Return a `toolCalls` entry. `output` is the error message if `status` is `error` or `cancelled`."""
    body = {"error" if fields.get("status") in ("error", "cancelled") else "output": output}
    outcome = {"result": [make_response(call_id, body, name)], "status": "success", "timestamp": format_time(3)}
    return {"id": call_id, "name": name, "args": {"query": "a"}, **outcome, **fields}


def make_edit(call_id: str, path: str, content: str = "b\n", name: str = "write_file") -> JsonObject:
    diff = "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+" + content.replace("\n", "\n+").removesuffix("+")
    display = {"fileDiff": diff, "filePath": path, "originalContent": "a\n", "newContent": content, "isNewFile": False}
    args = {"content": content} if name == "write_file" else {"old_string": "a\n", "new_string": content}
    return make_call(call_id, name=name, args={"file_path": path, **args}, resultDisplay=display)


def make_text_messages(suffix: object, text: str) -> list[JsonObject]:
    """Return messages with `text` as a prompt, a reply, a thought, an argument, an output, an error and a notice."""
    calls = [make_call(f"c{suffix}", text, args={"query": text}), make_call(f"e{suffix}", text, status="error")]
    return [
        make_message(f"u{suffix}", [{"text": text}]),
        make_reply(f"g{suffix}", text, thoughts=[make_thought(text)], toolCalls=calls),
        make_message(f"i{suffix}", text, "info"),
    ]


def encode_journal(records: Iterable[JsonObject | bytes], session_id: str = "session-a", **header: Any) -> bytes:
    """Return a journal of a header and `records`. A `bytes` record is a raw line."""
    lines = (make_header(session_id, **header), *records)
    return b"\n".join([*(line if isinstance(line, bytes) else _encode_record(line) for line in lines), b""])


def encode_document(messages: list[JsonObject], session_id: str, **header: Any) -> bytes:
    document = make_header(session_id, **header, messages=messages)
    return json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace")


def encode_session(session_id: str, text: str = "Hello", **header: Any) -> bytes:
    """Return a journal with one prompt."""
    return encode_journal([make_message("u1", text)], session_id, **header)


def _encode_record(record: JsonObject) -> bytes:
    """Encode as `JSON.stringify` does, which escapes a lone surrogate but no line separator."""
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        return json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")
