"""The adapter for agentsview, which reads the SQLite archive that `agentsview sync` writes."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import ClassVar

from gemini_conformance.adapters import filters
from gemini_conformance.adapters.base import NO_CALL_LINKS, NO_DECLARATIONS, ZERO_FOR_ABSENT, Tool
from gemini_conformance.adapters.transcript import Transcript, reasoning_parts, text_parts
from gemini_conformance.formats.asr.vocabulary import format_session_reference
from gemini_conformance.model.entities import ToolResult, Usage
from gemini_conformance.suite.named_scopes import EXTENSION_RULES, SCOPES
from gemini_conformance.suite.scope import Limit, Scope
from gemini_conformance.util.jsonio import JsonObject, decode

_ID_PREFIX = "gemini:"
_THOUGHT_BLOCK = re.compile(r"\[Thinking\]\n(.*?)\n\[/Thinking\](?:\n\n|\Z)", re.DOTALL)


class AgentsView(Tool):
    package = program = "agentsview"
    install = "Install it with `pip install agentsview`."
    arguments = ("sync",)
    environment: ClassVar = {
        "AGENTSVIEW_NO_DAEMON": "1",
        "AGENTSVIEW_TELEMETRY_ENABLED": "0",
        "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    }
    scope = Scope(
        (
            NO_DECLARATIONS,
            NO_CALL_LINKS,
            SCOPES["no-media"],
            Limit(
                "The archive is one list of messages, with no native IDs or origins, and nothing of the extension.",
                may_lack=("messages/native-id", "messages/authorship", *EXTENSION_RULES),
                but=("reasoning/subject",),
            ),
            Limit(
                "It has its own project names and tool categories, and no file changes or commits.",
                may_lack=("metadata/project-id", "metadata/cwd", "identity/source-format", "calls/kind", "effects/*"),
            ),
            Limit(
                "A call's row has no status.",
                may_lack=("results/status",),
                session_filter=filters.set_fields(ToolResult, status="unknown"),
            ),
            Limit("It cannot tell an empty result from none.", session_filter=filters.drop_empty_results),
            Limit("A result has no time of its own.", session_filter=filters.set_fields(ToolResult, timestamp=None)),
            ZERO_FOR_ABSENT,
            Limit("It has no count of thoughts.", session_filter=filters.set_fields(Usage, reasoning_tokens=None)),
        )
    )

    def prepare(self, home: Path) -> None:
        """Configure agentsview to store the output of tools that read or list files, which it omits by default."""
        (home / ".agentsview").mkdir()
        (home / ".agentsview" / "config.toml").write_text("result_content_blocked_categories = []\n")

    def collect(self, home: Path, raw: Path) -> None:
        for path in home.glob(".agentsview/sessions.db*"):
            (raw / path.name).write_bytes(path.read_bytes())

    def read(self, raw: Path) -> Iterator[list[JsonObject]]:
        with closing(sqlite3.connect(raw / "sessions.db")) as archive:
            archive.row_factory = sqlite3.Row
            archive.text_factory = lambda data: data.decode(errors="replace")
            # There is one row per file. A file that reuses a session ID is a continuation of the first file's row.
            rows_by_session: dict[str, list[sqlite3.Row]] = {}
            for row in archive.execute("SELECT * FROM sessions ORDER BY julianday(started_at), file_path"):
                is_continuation = row["relationship_type"] == "continuation"
                rows_by_session.setdefault(row["parent_session_id" if is_continuation else "id"], []).append(row)
            for archive_id, rows in rows_by_session.items():
                yield _read_session(archive, archive_id, rows)


def _read_session(archive: sqlite3.Connection, archive_id: str, rows: list[sqlite3.Row]) -> list[JsonObject]:
    parent = next((row["parent_session_id"] for row in rows if row["relationship_type"] == "subagent"), None)
    transcript = Transcript(
        "agentsview",
        archive_id.removeprefix(_ID_PREFIX),
        startedAt=rows[0]["started_at"] or None,
        title=next((row["session_name"] for row in reversed(rows) if row["session_name"]), None),
        parent=parent and {"kind": "subagent", "session": _format_reference(parent)},
    )
    for row in rows:
        for message in archive.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY ordinal", [row["id"]]):
            calls = archive.execute("SELECT * FROM tool_calls WHERE message_id = ? ORDER BY id", [message["id"]])
            _add_message(transcript, message, calls.fetchall())
    return transcript.records()


def _add_message(transcript: Transcript, message: sqlite3.Row, calls: list[sqlite3.Row]) -> None:
    inference_id, time = None, message["timestamp"] or None
    if message["has_context_tokens"] or message["has_output_tokens"]:
        # As in Anthropic's API, `input_tokens` excludes cached tokens. `context_tokens` includes them.
        usage = decode(message["token_usage"].encode())
        inference_id = transcript.inference(
            message["model"],
            time,
            inputTokens=message["context_tokens"] if message["has_context_tokens"] else None,
            outputTokens=message["output_tokens"] if message["has_output_tokens"] else None,
            cacheReadTokens=usage.get("cache_read_input_tokens"),
        )
    inputs = [decode(call["input_json"].encode()) if call["input_json"] else None for call in calls]
    transcript.add(
        "message",
        ts=time,
        role=message["role"],
        author="harness" if message["is_system"] else None,
        inferenceId=inference_id,
        content=_parse_content(message, inputs),
    )
    call_records = []
    for call, arguments in zip(calls, inputs, strict=True):
        link = {"session": _format_reference(call["subagent_session_id"])} if call["subagent_session_id"] else None
        call_records.append(transcript.call(call["tool_use_id"], call["tool_name"], arguments, ts=time, subagent=link))
    for call, record in zip(calls, call_records, strict=True):
        if call["result_content"]:
            transcript.result(record, text_parts(call["result_content"]))


def _parse_content(message: sqlite3.Row, inputs: list[object]) -> list[JsonObject]:
    """Parse the markup of `message`: a block per thought, the text, then a label such as `[Read: a.txt]` per call."""
    text, thoughts = message["content"], []
    while message["has_thinking"] and (thought := _THOUGHT_BLOCK.match(text)):
        thoughts.append(thought[1])
        text = text[thought.end() :]
    text = f"\n\n{text}"
    for arguments in reversed(inputs):
        command = arguments.get("command", "") if isinstance(arguments, dict) else ""
        shell_label = f"\n\n[Bash]\n$ {command}"
        text = text.removesuffix(shell_label) if text.endswith(shell_label) else text.rpartition("\n\n[")[0]
    return reasoning_parts(*thoughts) + text_parts(text[2:])


def _format_reference(archive_id: str) -> str:
    return format_session_reference(archive_id.removeprefix(_ID_PREFIX))
