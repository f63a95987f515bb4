"""Cases that are too large to store, or whose file names or links git and wheels cannot store on every system.

Each size is just past a common limit. A builder's docstring is its case's `why`.
"""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from gemini_conformance.boundaries.records import (
    JOURNAL_PATH,
    Files,
    encode_document,
    encode_journal,
    encode_session,
    format_time,
    make_call,
    make_edit,
    make_media,
    make_message,
    make_reply,
    make_response,
    make_text_messages,
    make_thought,
    make_tokens,
)

type Builder = Callable[[], Mapping[str, bytes | PurePosixPath]]
"""Returns each file's content, or the target of a symbolic link."""

GENERATED_CASES: dict[str, tuple[Builder, str, list[str]]] = {}
"""The builder, the purpose and the rule IDs of each case, by name."""
_MIB = 1 << 20


def _register_case(name: str, *rule_ids: str) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        GENERATED_CASES[f"authored/boundaries/{name}"] = build, build.__doc__ or name, list(rule_ids)
        return build

    return register


def _make_long_text(length: int, line: str = "A line of a long text, one of many with the same length.\n") -> str:
    return f"First\n{line * (length // len(line) + 1)}Last"


@_register_case("long-texts", "messages/text-exact", "results/output", "calls/name-and-input")
def _build_long_texts() -> Files:
    """Every text field has over 100,000 characters and 10,000 lines. Multi-byte characters span buffer boundaries."""
    text = _make_long_text(100_000, "\u65e5 a line\n")
    edit = make_reply("g2", thoughts=[make_thought("a", "word " * 300 + "end")], toolCalls=[make_edit("w", "/a", text)])
    return {JOURNAL_PATH: encode_journal([*make_text_messages(1, text), edit], summary="word " * 1000 + "end")}


@_register_case("long-lines", "messages/text-exact", "results/output", "media/kept")
def _build_long_lines() -> Files:
    """A prompt and a tool's output have over 1 MiB each, and an image has over 2 MiB."""
    text = _make_long_text(_MIB, "word " * 200)
    image = make_message("u2", [make_media(data="QUJD" * (_MIB // 2) + "RQ==")])
    messages = [make_message("u1", text), make_reply("g1", toolCalls=[make_call("c1", text)]), image]
    return {JOURNAL_PATH: encode_journal([*messages, make_reply("g2", "Done")])}


@_register_case("long-encoded-values", "media/kept", "results/output")
def _build_long_encoded_values() -> Files:
    """Each kind of media has over 128 Ki characters, and each text field has 8 Ki characters of base64."""
    media = [make_media(mime_type, "QUJD" * (1 << 15) + "RQ==") for mime_type in ("audio/wav", "application/pdf")]
    call = make_call("c2", result=[make_response("c2", {"output": "a"}, parts=[make_media(data="REVG" * 33_000)])])
    text = f"data:image/png;base64,{'QUJD' * 2048} {'=' * 300}"
    messages = [*make_text_messages(1, text), make_message("u2", media), make_reply("g2", toolCalls=[call])]
    return {JOURNAL_PATH: encode_journal(messages)}


@_register_case("large-file", "messages/reply-kept", "messages/prompt-kept")
def _build_large_file() -> Files:
    """A journal has over 20 MiB, and a line over 16 MiB. Thought signatures fill it, so the output is small."""
    replies = [make_reply(f"g{n}", [{"text": f"Part {n}", "thoughtSignature": "A" * (n * _MIB)}]) for n in (16, 4)]
    return {JOURNAL_PATH: encode_journal([make_message("u1", "First"), *replies, make_message("u2", "Last")])}


@_register_case("large-document", "identity/session-present", "history/legacy-is-snapshot")
def _build_large_document() -> Files:
    """A legacy document has over 1 MiB and 1,000 lines."""
    messages = [make_message(f"u{index}", f"Prompt {index}") for index in range(210)]
    messages.append(make_reply("g1", [{"text": "Done", "thoughtSignature": "QUJD" * (_MIB // 4)}]))
    return {JOURNAL_PATH.removesuffix("l"): encode_document(messages, "session-a", summary="Title")}


@_register_case("many-records", "messages/once", "results/once", "usage/counted-once")
def _build_many_records() -> Files:
    """A journal has over 10,000 lines and 1,024 messages. Its first reply and result are repeated at the end."""
    reply = make_reply("g", "Start", tokens=make_tokens(7), model="m", toolCalls=[make_call("c")])
    records: list[Any] = [make_message("u", "First"), reply]
    for index in range(1030):
        records.append(make_message(f"m{index}", f"Text {index}", "gemini" if index % 2 else "user"))
        records += [{"$set": {"lastUpdated": format_time(index)}}] * 9
    records += [reply, make_message("r", [make_response("c", {"output": "ok"})]), make_message("z", "Last")]
    return {JOURNAL_PATH: encode_journal([*records, {"$set": {"summary": "Title"}}])}


@_register_case("many-parts", "messages/text-exact", "reasoning/thought-kept", "media/kept")
def _build_many_parts() -> Files:
    """A message has over 1,024 text parts, and others have over 128 thoughts or media parts."""
    media = [make_media(data=f"{index:04}") for index in range(130)]
    results = [make_response("c1", {"output": "a"}), *media], [make_response("c2", {"output": "b"}, parts=media)]
    calls = [make_call(f"c{index}", result=result) for index, result in enumerate(results, 1)]
    thoughts = [make_thought(f"Step {index}") for index in range(130)]
    prompts = make_message("u1", [{"text": f"{index} "} for index in range(1030)]), make_message("u2", media)
    return {JOURNAL_PATH: encode_journal([*prompts, make_reply("g1", "Done", thoughts=thoughts, toolCalls=calls)])}


@_register_case("many-calls", "calls/kept", "results/linked", "usage/report-kept", "effects/file-change")
def _build_many_calls() -> Files:
    """One reply has over 128 calls, which finish in reverse order. Over 100 replies have usage, and 33 edit a file."""
    calls = [make_call(f"c{index}", f"Output {index}", timestamp=format_time(200 - index)) for index in range(130)]
    edits = [make_edit(f"w{index}", f"/p/{index}") for index in range(33)]
    replies = [make_reply(f"g{index}", "a", tokens=make_tokens(index + 1), model="m") for index in range(101)]
    messages = [make_message("u", "Go"), make_reply("g", toolCalls=calls), make_reply("e", toolCalls=edits), *replies]
    return {JOURNAL_PATH: encode_journal(messages)}


@_register_case("many-updates", "messages/once", "messages/text-exact", "history/members")
def _build_many_updates() -> Files:
    """A reply grows over 128 times, and then a snapshot has over 128 messages that no other line has."""
    copies = [make_reply("g", "word " * count + "word") for count in range(130)]
    prompt, added = make_message("u", "Go"), [make_message(f"s{index}", f"Text {index}") for index in range(130)]
    return {JOURNAL_PATH: encode_journal([prompt, *copies, {"$set": {"messages": [prompt, copies[-1], *added]}}])}


@_register_case("large-arguments", "calls/name-and-input", "results/output")
def _build_large_arguments() -> Files:
    """Arguments and a structured output have over 1,024 elements, over 1,024 keys, and 70 levels."""
    nested: Any = "leaf"
    for _ in range(35):
        nested = {"child": [nested]}
    args = {"list": list(range(1030)), "nested": nested} | {f"n{index}": index for index in range(1030)}
    call = make_call("c1", args=args, result=[make_response("c1", args)])
    return {JOURNAL_PATH: encode_journal([make_message("u1", "Go"), make_reply("g1", toolCalls=[call])])}


@_register_case("many-files", "identity/session-present", "lineage/parent")
def _build_many_files() -> Files:
    """A project has over 100 sessions in one directory, and one of them has 11 subagents."""
    files = {f"chats/session-2027-01-01T10-00-{index}.jsonl": encode_session(f"s{index}") for index in range(101)}
    return files | {f"chats/s0/a{index}.jsonl": encode_session(f"a{index}", kind="subagent") for index in range(11)}


@_register_case("many-segments", "identity/one-output", "order/source-order")
def _build_many_segments() -> Files:
    """One session has 33 files, whose names sort differently as text, as numbers and by start time."""
    return {
        f"chats/session-{index * 7 % 33}.jsonl": encode_journal(
            [make_message(f"u{index}", f"Prompt {index}")], startTime=format_time(index * 3600)
        )
        for index in range(33)
    }


@_register_case("many-corrupt-lines", "damage/gap", "messages/prompt-kept")
def _build_many_corrupt_lines() -> Files:
    """Over 128 consecutive lines are corrupt, which is most of the file, and intact lines follow."""
    lines = [b'{"id":"torn%d' % index for index in range(130)]
    return {JOURNAL_PATH: encode_journal([make_message("u1", "First"), *lines, make_message("u2", "Last")])}


@_register_case("file-names", "identity/session-present")
def _build_file_names() -> Files:
    """Recordings have unusual names, and are in hidden, nested and unusually named directories."""
    stems = ["session-a b (1)", "session-[a]{b}", "session-%20#&'$;", "session-\xe9\u65e5\U0001f600", "session-a.b.c"]
    stems += ["session-tmp-test", "session-backup.bak.old-copy", "session-checkpoint-logs", "session-unreadable-lock"]
    stems += ["session-a.json.b", f"session-{'x' * 100}", "SESSION-UPPER", "-a", "_a", ".a", "1"]
    directories = [".hidden", "a/b", "a/b/c/d/e/f/g/h/i/j/k", "a [b]", "tmp", "logs", "backup", "node_modules"]
    directories += ["archives/2026", "directory.jsonl"]
    stems += [f"{directory}/session-a" for directory in directories]
    files = {f"chats/{stem}.jsonl": encode_session(f"s{index}") for index, stem in enumerate(stems)}
    files[f"chats/{'Parent' * 12}/child.jsonl"] = encode_session("child", kind="subagent")
    # These documents are not migrated, although a journal has a similar path.
    for index, stem in enumerate(("session-a", "session-a.b", "session-tmp", "tmp/session-tmp-test")):
        files[f"chats/{stem}.json"] = encode_document([make_message("u1", "Hello")], f"d{index}")
    return files


@_register_case("symbolic-link", "identity/session-present")
def _build_symbolic_link() -> dict[str, bytes | PurePosixPath]:
    """A recording is a symbolic link, which gemini-cli follows. It is a copy on a system without symbolic links."""
    return {"chats/moved.data": encode_session("session-a"), JOURNAL_PATH: PurePosixPath("moved.data")}
