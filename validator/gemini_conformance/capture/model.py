"""The mock model: a loopback HTTP server that returns scripted replies in order, and logs them."""

import json
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec import Struct

from gemini_conformance.capture.script import CONTINUATION_MARKER, MockReply, ScenarioError
from gemini_conformance.native.markers import MARKERS_BY_NAME
from gemini_conformance.util.jsonio import JsonObject

_SEARCH_RESULT, _FETCH_RESULT = "A page says alpha.", "The fetched page says alpha."
FEATURES = {
    "compression": MARKERS_BY_NAME["state-snapshot"].prefix.encode(),
    "masking": MARKERS_BY_NAME["masked"].prefix.encode(),
    "loop detection": MARKERS_BY_NAME["loop-warning"].prefix.encode(),
    "web_fetch": _FETCH_RESULT.encode(),  # Later releases reject a host name that does not resolve.
}
"""The features that a release may not trigger, each with the text that shows that it ran."""
_SUMMARY = "Demo session summary"
_SNAPSHOT = "<state_snapshot>\n<overall_goal>Demo goal.</overall_goal>\n</state_snapshot>"
_ROUTE = {"reasoning": "Simple.", "model_choice": "flash", "complexity_reasoning": "Simple.", "complexity_score": 10}
_SOURCES = {"groundingChunks": [{"web": {"title": "Alpha", "uri": "https://docs.example/alpha"}}]}
_STATUS_NAMES = {400: "INVALID_ARGUMENT", 503: "UNAVAILABLE"}


class Answer(Struct, frozen=True):
    """A reply that the mock sent, with the requested model and the reported token usage."""

    model: str
    reply: MockReply
    billed: dict[str, int] | None


class MockModel(ThreadingHTTPServer):
    """Serves requests while it is used as a context manager."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers: list[Answer] = []
        self.triggered: set[str] = set()
        self._has_unexpected_request = False
        self.shutdown_event = threading.Event()
        self._queue: deque[MockReply] = deque()

    def __enter__(self) -> MockModel:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown_event.set()
        self.shutdown()
        self.server_close()

    def queue_replies(self, replies: Iterable[MockReply]) -> None:
        self._queue = deque(replies)

    @property
    def pending_reply_count(self) -> int:
        """The number of required replies that the CLI has not requested yet."""
        return sum(not reply.spare for reply in list(self._queue))

    def reject_unexpected_requests(self) -> None:
        if self._has_unexpected_request:
            raise ScenarioError("it requested more replies than the script has")

    def dequeue_answer(self, model: str) -> Answer:
        if not self._queue:
            self._has_unexpected_request = True
            return Answer(model, MockReply(status=400), None)
        reply = self._queue[0]
        is_billed = reply.status == 200 and not reply.stalls and reply.usage_on != "none"
        call_index = 1 + sum(answer.reply.status == 200 for answer in self.answers)
        answer = Answer(model, reply, _make_usage(call_index, reply.prompt_tokens) if is_billed else None)
        self.answers.append(answer)
        self._queue.popleft()
        return answer


def _make_usage(call_index: int, prompt_tokens: int | None) -> dict[str, int]:
    """Return token counts that are unique within a scenario, so that a converter cannot swap two undetected."""
    counts = {
        "promptTokenCount": prompt_tokens or 1000 * call_index,
        "candidatesTokenCount": 30 + call_index,
        "thoughtsTokenCount": 60 + call_index,
        "toolUsePromptTokenCount": call_index,
    }
    return {**counts, "totalTokenCount": sum(counts.values()), "cachedContentTokenCount": 100 * call_index}


def _build_chunks(answer: Answer) -> list[JsonObject]:
    reply = answer.reply
    parts: list[list[JsonObject]] = [[{"text": thought, "thought": True}] for thought in reply.thoughts]
    first, space, rest = reply.text.partition(" ")
    parts += [[{"text": text}] for text in (first, space + rest) if text]
    calls: list[JsonObject] = [
        {"functionCall": {"name": call.name, "args": call.args} | ({"id": call.id} if call.id else {})}
        for call in reply.calls
    ]
    if calls:
        calls[0]["thoughtSignature"] = "bW9jay1zaWduYXR1cmU="
        parts.append(calls)
    chunks = [_build_response(chunk_parts) for chunk_parts in parts or [[]]]
    if reply.finish and not reply.stalls:
        chunks[-1]["candidates"][0]["finishReason"] = reply.finish
    if answer.billed:
        for chunk in chunks if reply.usage_on == "every" else chunks[-1:]:
            chunk["usageMetadata"] = answer.billed
    return chunks


def _build_response(parts: list[JsonObject]) -> JsonObject:
    return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}], "modelVersion": "mock-served"}


def _answer_auxiliary_request(request: bytes) -> JsonObject:
    """Answer an unrecorded request of the CLI: routing, next speaker, summary, compression or a web tool."""
    body = json.loads(request)
    tools = {name for tool in body.get("tools", ()) for name in tool}
    page = _SEARCH_RESULT if "googleSearch" in tools else _FETCH_RESULT if "urlContext" in tools else None
    if body.get("generationConfig", {}).get("responseMimeType") == "application/json":
        should_continue = CONTINUATION_MARKER in json.dumps(body["contents"][-2:])
        text = json.dumps(_ROUTE | {"next_speaker": "model" if should_continue else "user"})
    else:
        text = page or (_SNAPSHOT if b"<state_snapshot>" in request else _SUMMARY)
    response = _build_response([{"text": text}])
    response["candidates"][0] |= {"finishReason": "STOP"} | ({"groundingMetadata": _SOURCES} if page else {})
    return response


class _Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        with suppress(ConnectionError):  # A cancelled request.
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            model, _, method = self.path.partition("?")[0].rpartition("/")[2].partition(":")
            if method == "streamGenerateContent":
                history = json.dumps(json.loads(request)["contents"]).encode()
                self.server.triggered |= {feature for feature, marker in FEATURES.items() if marker in history}
                self._stream_answer(self.server.dequeue_answer(model))
            elif method == "countTokens":
                self._send_json(200, {"totalTokens": 100})
            else:
                self._send_json(200, _answer_auxiliary_request(request))

    def _stream_answer(self, answer: Answer) -> None:
        if (status := answer.reply.status) != 200:
            error = {"code": status, "message": f"mock error {status}", "status": _STATUS_NAMES.get(status, "UNKNOWN")}
            self._send_json(status, {"error": error})
            return
        self._send_headers(200, "text/event-stream")
        for chunk in _build_chunks(answer):
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        if answer.reply.stalls:
            self.server.shutdown_event.wait()

    def _send_json(self, status: int, body: JsonObject) -> None:
        self._send_headers(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _send_headers(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        return
