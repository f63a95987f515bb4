"""A builder for the ASR records of one session."""

from collections import Counter
from typing import Any

from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.model.session import AGENT
from gemini_conformance.util.jsonio import JsonObject, make_portable


class Transcript:
    """Omits each field whose value is None, and declares no loss on the tool's behalf."""

    def __init__(self, producer: str, session_id: str, **header: Any) -> None:
        self._records: list[JsonObject] = []
        self._linked_results: list[tuple[JsonObject, JsonObject]] = []
        self.add(
            "session",
            formatVersion="0.1",
            agent={"name": AGENT},
            sessionId=session_id,
            producer={"name": producer, "version": "unknown", "method": "converter"},
            missing=["model"],
            **header,
        )

    def add(self, kind: str, **fields: Any) -> JsonObject:
        """Append a record of type `kind` with a generated ID, and return it."""
        record = {"type": kind, "id": f"{kind}:{len(self._records) + 1}", **_drop_none_values(fields)}
        self._records.append(record)
        return record

    def inference(self, model: str | None, time: str | None = None, **counts: int | None) -> str:
        """Append an `inference` record with the token `counts`, and return its ID."""
        requested = {"requested": model} if model else None
        return str(self.add("inference", ts=time, model=requested, usage=_drop_none_values(counts))["id"])

    def call(self, call_id: str | None, name: str, arguments: Any, **fields: Any) -> JsonObject:
        """Append a `tool_call` record, and return it. `call_id` defaults to the record's ID."""
        call = self.add("tool_call", name=name, input=make_portable(arguments), **fields)
        call["callId"] = call_id or call["id"]
        return call

    def result(self, call: JsonObject | None, content: list[JsonObject], **fields: Any) -> None:
        """Append a `tool_result` record for `call`, a record that the method `call` returned."""
        result = self.add("tool_result", **{"status": "unknown", "content": content} | _drop_none_values(fields))
        if call:
            self._linked_results.append((call, result))

    def records(self) -> list[JsonObject]:
        """Return the records. If calls share a `callId`, ASR requires links by record ID and the loss `call_links`."""
        call_id_counts = Counter(record["callId"] for record in self._records if record["type"] == "tool_call")
        for call, result in self._linked_results:
            if call_id_counts[call["callId"]] == 1:
                result["callId"] = call["callId"]
            else:
                result["_meta"] = {EXTENSION: {"call": call["id"]}}
                self._records[0]["missing"] = ["call_links", "model"]
        return self._records


def _drop_none_values(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def text_parts(text: str | None) -> list[JsonObject]:
    return [{"type": "text", "text": text}] if text else []


def reasoning_parts(*thoughts: str | None) -> list[JsonObject]:
    return [{"type": "reasoning", "summary": [thought], "visibility": "summary"} for thought in thoughts if thought]
