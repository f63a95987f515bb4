"""The features of files, lines and native objects."""

import re
from codecs import BOM_UTF8
from typing import Any

from gemini_conformance.native.events import UNFINISHED_STATUSES
from gemini_conformance.native.record_keys import TOKEN_COUNT_KEYS
from gemini_conformance.suite.features.subjects import Feature, RecordingFile
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER, JsonObject

_HEADER_KEYS = {"sessionId", "projectHash", "startTime", "lastUpdated"}
_USUAL_FILE_NAME = re.compile(r"session-[\w-]+\.jsonl?|[0-9a-f-]{36}\.jsonl?", re.ASCII)


def _get_list(fields: JsonObject, key: str) -> list[Any]:
    return value if isinstance(value := fields.get(key), list) else []


def _get_object(fields: JsonObject, key: str) -> JsonObject:
    return value if isinstance(value := fields.get(key), dict) else {}


def _count_parts(fields: JsonObject, key: str) -> int:
    """Count the parts that have `key` in a message's content or a call's result."""
    parts = _get_list(fields, "content") + _get_list(fields, "result") + _get_list(fields, "parts")
    return sum(isinstance(part, dict) and key in part for part in parts)


def _has_equal_items(fields: JsonObject) -> bool:
    lists = (_get_list(fields, key) for key in ("content", "thoughts", "result"))
    return any(len(items) > 1 and len(set(map(repr, items))) < len(items) for items in lists)


def _has_repeated_message(file: RecordingFile) -> bool:
    message_ids = [str(record["id"]) for record in file.records if "id" in record]
    return len(set(message_ids)) < len(message_ids)


FILE_FEATURES = (
    Feature(
        "legacy-document",
        "Read a file that is one JSON object with a `messages` array, as releases up to 0.38.2 write it.",
        lambda file: file.is_document,
    ),
    Feature(
        "migrated-document",
        "Read `x.jsonl` in place of `x.json` when both exist.",
        lambda file: file.path.suffix == ".json" and file.path.with_suffix(".jsonl") in file.all_paths,
    ),
    Feature(
        "renamed-file",
        "Distinguish a journal from a legacy document by its content, not by its extension.",
        lambda file: file.headers and file.is_document != (file.path.suffix == ".json"),
    ),
    Feature(
        "unusual-file-name",
        "Read every `.json` and `.jsonl` file under `chats/`, whatever its name.",
        lambda file: file.headers and not _USUAL_FILE_NAME.fullmatch(file.path.name),
    ),
    Feature(
        "subdirectory",
        "Search the subdirectories of `chats/`, where subagents are recorded.",
        lambda file: file.headers and file.path.parent.name != "chats",
    ),
    Feature(
        "deep-directory",
        "Search `chats/` to any depth, hidden directories included.",
        lambda file: (file.headers and "chats" not in file.path.parts[-3:]) or file.path.parent.name.startswith("."),
    ),
    Feature(
        "other-file",
        "Skip a file that is empty or names no session, and go on with the others.",
        lambda file: not file.headers,
    ),
    Feature(
        "several-projects",
        "Read every directory of `.gemini/tmp`, whether or not `projects.json` lists it.",
        lambda file: len({path.parts[: path.parts.index("chats")] for path in file.all_paths}) > 1,
    ),
    Feature(
        "equal-file-names",
        "Identify a session by its `sessionId`: file names repeat across projects, for copies and for other sessions.",
        lambda file: file.path.parts[0] != "chats" and sum(path.name == file.path.name for path in file.all_paths) > 1,
    ),
    Feature(
        "hash-directory",
        "Read the project directories that are named by a hash. A migration copies one, so count each session once.",
        lambda file: any(re.fullmatch("[0-9a-f]{64}", part) for part in file.path.parts),
    ),
    Feature("many-files", "Put no limit on the number of files.", lambda file: len(file.all_paths) > 16),
    Feature("large-file", "Put no limit on the size of a file.", lambda file: len(file.data) > 1 << 20),
    Feature("many-records", "Put no limit on the number of lines.", lambda file: len(file.records) > 250),
    Feature("crlf", "Accept CRLF line ends.", lambda file: b"\r\n" in file.data),
    Feature("byte-order-mark", "Skip a UTF-8 byte order mark.", lambda file: file.data.startswith(BOM_UTF8)),
    Feature("blank-line", "Skip a blank line, with no gap.", lambda file: re.search(rb"\n[ \t\r]*\n", file.data)),
    Feature(
        "unterminated-line",
        "Read a last line with no LF if it is a complete object, or else write a gap.",
        lambda file: file.data and not file.is_document and not file.data.endswith(b"\n"),
    ),
    Feature(
        "repeated-header",
        "A second header with the same `sessionId` continues the session, and one with another ID starts a new one.",
        lambda file: len(file.headers) > 1,
    ),
    Feature(
        "absent-header-field",
        "Require only `sessionId` of a header.",
        lambda file: any(_HEADER_KEYS - header.keys() for header in file.headers),
    ),
    Feature(
        "repeated-message",
        "Fold the lines that share a message `id` into one message, and count its tokens once.",
        _has_repeated_message,
    ),
)

LINE_FEATURES = (
    Feature("long-line", "Read lines of any length: one can be several MiB.", lambda line: len(line) > 1 << 16),
    Feature(
        "line-separator",
        "Split lines at LF only: U+2028, U+2029 and U+0085 occur unescaped in strings.",
        re.compile(rb"\xe2\x80[\xa8\xa9]|\xc2\x85").search,
    ),
)

OBJECT_FEATURES = (
    Feature(
        "patch",
        "Apply each `$patch` line: `updates`, then `removeIds`, then `orderIds`.",
        lambda fields: "$patch" in fields,
    ),
    Feature(
        "rewind",
        "Handle each `$rewindTo` line. It removes the named message and all later ones from the history, "
        "but they stay in the output.",
        lambda fields: "$rewindTo" in fields,
    ),
    Feature(
        "snapshot",
        "Handle each `$set.messages` line. It replaces the history, and can add, repeat and drop messages.",
        lambda fields: len(_get_list(_get_object(fields, "$set"), "messages")) > 1,
    ),
    Feature(
        "title",
        "Take the title from the last `summary` of a header or a `$set` line.",
        lambda fields: "summary" in fields,
    ),
    Feature(
        "content-string",
        "Accept a prompt whose `content` is a string.",
        lambda fields: fields.get("type") == "user" and isinstance(fields.get("content"), str),
    ),
    Feature(
        "content-parts",
        "Accept a reply whose `content` is a part or a list of parts.",
        lambda fields: fields.get("type") == "gemini" and isinstance(fields.get("content"), list | dict),
    ),
    Feature(
        "bare-part",
        "Accept a lone part in place of a list, and a string in place of a text part.",
        lambda fields: (
            any(isinstance(fields.get(key), dict) for key in ("content", "result"))
            or any(isinstance(part, str) for part in _get_list(fields, "content") + _get_list(fields, "result"))
        ),
    ),
    Feature(
        "several-text-parts",
        "Keep every text part, in order, with nothing between them.",
        lambda fields: _count_parts(fields, "text") > 1,
    ),
    Feature("equal-parts", "Keep equal parts and thoughts: they are not duplicates.", _has_equal_items),
    Feature(
        "long-list",
        "Put no limit on the number of parts, thoughts or calls of a message.",
        lambda fields: any(len(_get_list(fields, key)) > 16 for key in ("content", "thoughts", "toolCalls", "result")),
    ),
    Feature(
        "display-content",
        "A prompt is its `content`. `displayContent` is only what the screen showed.",
        lambda fields: fields.get("displayContent"),
    ),
    Feature(
        "thought-part",
        "A part with `thought: true` is reasoning, not reply text, and can repeat an entry of `thoughts`.",
        lambda fields: "thought" in fields,
    ),
    Feature(
        "thought-signature",
        "Drop `thoughtSignature`, and keep the rest of its part.",
        lambda fields: "thoughtSignature" in fields,
    ),
    Feature(
        "several-media",
        "Keep every media part of a message or a result.",
        lambda fields: _count_parts(fields, "inlineData") + _count_parts(fields, "fileData") > 1,
    ),
    Feature(
        "nested-media",
        "Take a result's media from `functionResponse.parts` and `response.__binary_injection__` too.",
        lambda fields: "parts" in _get_object(fields, "functionResponse") or "__binary_injection__" in fields,
    ),
    Feature(
        "call-part",
        "A `functionCall` part is a call, unless it repeats an entry of `toolCalls`.",
        lambda fields: "functionCall" in fields,
    ),
    Feature(
        "response-message",
        "A `user` message of `functionResponse` parts is not a prompt, and can repeat a result in `toolCalls`.",
        lambda fields: fields.get("type") == "user" and _count_parts(fields, "functionResponse"),
    ),
    Feature(
        "parallel-calls",
        "Keep every entry of `toolCalls`, in order, each with its own result.",
        lambda fields: len(_get_list(fields, "toolCalls")) > 1,
    ),
    Feature(
        "sibling-responses",
        "When a call's `result` has several responses, take the one with the call's ID.",
        lambda fields: "result" in fields and _count_parts(fields, "functionResponse") > 1,
    ),
    Feature(
        "unfinished-call",
        "Write a call whose status is not final, but no result until one is recorded.",
        lambda fields: str(fields.get("status")) in UNFINISHED_STATUSES,
    ),
    Feature(
        "output-and-error",
        "Keep both `output` and `error` of a response.",
        lambda fields: {"output", "error"} <= _get_object(fields, "response").keys(),
    ),
    Feature(
        "absent-token-count",
        "A token count that is absent or null is unknown, not zero.",
        lambda fields: (tokens := _get_object(fields, "tokens")) and None in map(tokens.get, TOKEN_COUNT_KEYS),
        "usage",
    ),
    Feature(
        "zero-token-count",
        "Keep a token count of zero.",
        lambda fields: 0 in map(_get_object(fields, "tokens").get, ("input", "output")),
        "usage",
    ),
    Feature(
        "tool-tokens",
        "Count `tokens.tool` once, where the output format puts it.",
        lambda fields: _get_object(fields, "tokens").get("tool"),
        "usage",
    ),
    Feature(
        "large-token-count",
        "Keep token counts of any size.",
        lambda fields: any(type(count) is int and count > 1 << 20 for count in _get_object(fields, "tokens").values()),
        "usage",
    ),
    Feature(
        "absent-model",
        "Keep the tokens of a reply that has no `model`.",
        lambda fields: fields.get("tokens") and not fields.get("model"),
        "usage",
    ),
    Feature(
        "large-integer",
        "Do not round an integer past 2^53. In ASR, write it as a string.",
        lambda fields: any(type(value) is int and abs(value) > MAX_SAFE_INTEGER for value in fields.values()),
    ),
)
