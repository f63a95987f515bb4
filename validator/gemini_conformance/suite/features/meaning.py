"""The features that take the reference's reading of a whole session to detect."""

from collections.abc import Callable
from typing import Any

from gemini_conformance.model import entities, history
from gemini_conformance.model.entities import ContentEntity, Entity, Gap, Header, Message, ToolCall, ToolResult
from gemini_conformance.model.parts import NativePart
from gemini_conformance.model.session import Session
from gemini_conformance.redaction import MARKER
from gemini_conformance.suite.features.subjects import Feature
from gemini_conformance.util.times import parse_timestamp


def _define[E: Entity](name: str, advice: str, cls: type[E], condition: Callable[[E], object] = bool) -> Feature:
    return Feature(name, advice, lambda entity: isinstance(entity, cls) and condition(entity))


def _define_media(name: str, advice: str, kind: str) -> Feature:
    return _define(name, advice, ContentEntity, lambda entity: any(part.kind == kind for part in entity.media))


def _has_duplicates(values: list[Any]) -> bool:
    return len(set(values)) < len(values)


def _has_decreasing_times(session: Session) -> bool:
    turns = (entity for entity in session.entities if isinstance(entity, Message | ToolResult))
    times = [time for entity in turns if (time := parse_timestamp(entity.timestamp))]
    return times != sorted(times)


ENTITY_FEATURES = (
    _define(
        "several-segments",
        "Merge the files that share a `sessionId` into one session, in order of `startTime`.",
        Header,
        lambda header: len(header.segments) > 1,
    ),
    _define(
        "subagent",
        "A file with `kind: subagent` in `chats/PARENT/` is a session of its own, and a child of PARENT.",
        Header,
        lambda header: header.parent_session_id,
    ),
    _define(
        "corrupt-line",
        "Write a gap for a line that does not parse, and read the lines and files after it.",
        Gap,
        lambda gap: gap.reason == "unparseable" and not gap.is_partial,
    ),
    _define("wrong-type", "Survive a field of the wrong type, and write a gap.", Gap, lambda gap: gap.is_partial),
    _define("unknown-record", "Keep an unknown record, or declare its loss.", entities.NativeRecord),
    _define(
        "unknown-part",
        "Keep the text and media around a part of an unknown kind.",
        ContentEntity,
        lambda entity: any(isinstance(part, NativePart) for part in entity.parts),
    ),
    _define(
        "duplicate-message",
        "Masking and compression write old turns again under new IDs. Write their calls, results and tokens once.",
        history.DuplicateMessage,
    ),
    _define("prune", "Keep the messages that a snapshot or patch drops from the history.", history.Prune),
    _define("reordering", "Keep the source order when a rewrite reorders, and declare `ordering`.", history.Reorder),
    _define("revision", "When a final value changes, keep both or declare `revision_history`.", entities.Revision),
    _define(
        "compaction",
        "A `<state_snapshot>` message and its canned reply are the CLI's summary, not a prompt and a reply.",
        Message,
        lambda message: message.origin == "compaction",
    ),
    _define(
        "notice",
        "An `info`, `warning` or `error` message is the CLI's, not a prompt or a reply.",
        Message,
        lambda message: message.origin == "notice",
    ),
    _define(
        "injected-part",
        "A prompt can contain parts that the CLI wrote, such as the content of an `@` file.",
        Message,
        lambda message: any(part.author for part in message.parts),
    ),
    _define("thought", "Write each thought as reasoning, apart from the reply.", Message, lambda reply: reply.thoughts),
    _define(
        "several-thoughts",
        "Keep every thought of a reply, in order.",
        Message,
        lambda reply: len(reply.thoughts) > 1,
    ),
    _define_media("image", "Keep each `inlineData` image with its MIME type.", "image"),
    _define_media("audio", "Write `inlineData` with an `audio/` type as audio.", "audio"),
    _define_media("other-media", "Keep `inlineData` of any other type, such as PDF or video.", "file"),
    _define_media("file-link", "Keep each `fileData` part, with its URI unchanged.", "link"),
    _define("tool-call", "Write each entry of `toolCalls` once, with its name and input unchanged.", ToolCall),
    _define(
        "call-without-id",
        "Derive an ID for a call that has none, and never join a response to it by position.",
        ToolCall,
        lambda call: call.is_call_id_derived,
    ),
    _define(
        "reused-call-id",
        "Entries with one ID on different messages are different calls.",
        ToolResult,
        lambda result: result.call_key,
    ),
    _define(
        "response-without-entry",
        "Keep a `functionResponse` that has no `toolCalls` entry, with an unknown status.",
        ToolResult,
        lambda result: result.status == "unknown",
    ),
    _define(
        "failed-call",
        "The status `error` is a failure. Keep the result and its `response.error`.",
        ToolResult,
        lambda result: result.status == "failed",
    ),
    _define(
        "cancelled-call",
        "Keep a cancelled call and its result, with that status.",
        ToolResult,
        lambda result: result.status == "cancelled",
    ),
    _define("empty-result", "Keep a result that has no output.", ToolResult, lambda result: not result.has_content),
    _define(
        "structured-response",
        "Keep a `response` that has no string `output`, as JSON.",
        ToolResult,
        lambda result: result.is_structured,
    ),
    _define(
        "masked-output",
        "An output in `<tool_output_masked>` replaces an earlier one. Keep the original, or mark the result truncated.",
        Entity,
        lambda entity: getattr(getattr(entity, "value", entity), "is_masked", False),
    ),
    _define(
        "truncated-text",
        "Mark a text that gemini-cli shortened as truncated.",
        ContentEntity,
        lambda entity: entity.is_truncated and not MARKER.search(entity.text),
    ),
    _define(
        "credential",
        "When you redact a credential, mark the record and declare `redacted_content`.",
        ContentEntity,
        lambda entity: entity.is_truncated and MARKER.search(entity.text),
    ),
    _define("file-change", "Write a file change for each successful `replace` or `write_file`.", entities.FileChange),
    _define("commit", "Write a commit where `git commit` printed its summary line.", entities.VcsAction),
    _define(
        "invalid-time",
        "Leave out a timestamp that is not RFC 3339, and keep its record.",
        Entity,
        lambda entity: entity.invalid_timestamp is not None,
    ),
    _define("absent-time", "Keep a message that has no timestamp.", Message, lambda message: not message.timestamp),
)

SESSION_FEATURES = (
    Feature(
        "equal-messages",
        "Identify a message by its `id`: two with the same text are two messages.",
        lambda session: _has_duplicates([m.text for m in session.entities if isinstance(m, Message) and m.text]),
    ),
    Feature(
        "equal-calls",
        "Identify a call by its ID: two with the same name and input are two calls.",
        lambda session: _has_duplicates([repr((c.name, c.input)) for c in session.entities if isinstance(c, ToolCall)]),
    ),
    Feature(
        "equal-usage",
        "Two replies with the same token counts are two model calls.",
        lambda session: _has_duplicates([u.counts for u in session.entities if isinstance(u, entities.Usage)]),
    ),
    Feature("decreasing-time", "Order records by their lines, never by their timestamps.", _has_decreasing_times),
)

CASE_FEATURES = (
    Feature(
        "several-sessions",
        "Write an output for each `sessionId`, and carry no state from one session to the next.",
        lambda sessions: len(sessions) > 1,
    ),
)
