"""The reference converter against what it did not write: gemini-cli's own loader, and the raw lines."""

import json
from collections import Counter
from contextlib import suppress

import jsonschema
import pytest

from gemini_conformance import convert, surviving_history, validate
from gemini_conformance.formats.asr.schema_validation import find_extension_errors
from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.support.files import (
    CASES,
    SHARED,
    convert_with_reference,
    filter_by_type,
    get_text,
    needs_shared,
    read_records,
)

DIRECTORIES = {name: case.folder for name, case in CASES.items() if case.manifest.evidence == "capture"}
DIRECTORIES |= {f"shared/{path.parent.name}/{path.name}": path for path in sorted(SHARED.glob("recordings/*/*"))}
parametrize_directories = pytest.mark.parametrize("directory", DIRECTORIES.values(), ids=DIRECTORIES)
# A plain count cannot decide what is correct in these. test_scripts.py compares them with their scripts.
UNCOUNTABLE = {
    "lineage/nested-subagent",  # A response with no call.
    "messages/same-prompt-twice",
    "resume/imported-file",  # A reply with no tokens.
    "tools/acp-unknown-tool",  # A response with no call, or with a call that stays `scheduled`.
    "tools/killed",  # A call with no result.
    "usage/no-report",
    # The harness writes in the user's role.
    *("lineage/subagent-limit", "messages/after-agent-hook", "messages/after-agent-hook-and-call"),
    *("messages/editor-context", "messages/loop-warning", "tools/plan-mode", "mixed/long-session"),
    *("messages/empty-after-call", "messages/hook-after-address", "lineage/subagent-compressed"),
}
SCRIPTS = {name: case.manifest.script for name, case in CASES.items()}
COUNTABLE = {name: directory for name, directory in DIRECTORIES.items() if SCRIPTS.get(name) not in UNCOUNTABLE}
del COUNTABLE["captured/0.72.0/tools/reused-call-id"]  # The second call overwrites the first.


def list_loaded_files(directory):
    files = sorted(path for path in (directory / "chats").rglob("*") if path.is_file())
    return [path for path in files if path.with_suffix(".jsonl") not in files or path.suffix == ".jsonl"]


def read_message_copies(directory):
    """Yield each message that has a line of its own, with its file's path."""
    for path in list_loaded_files(directory):
        records = json.loads(path.read_bytes())["messages"] if path.suffix == ".json" else []
        for line in path.read_bytes().split(b"\n") if path.suffix == ".jsonl" else ():
            with suppress(ValueError):
                records.append(json.loads(line))
        yield from ((path, record) for record in records if "id" in record)


@parametrize_directories
def test_surviving_history_equals_the_real_loaders(directory):
    loaded = json.loads((directory / "loader.json").read_bytes())
    rebuilt = {}
    for records in convert_with_reference(directory).values():
        rebuilt |= surviving_history(records)
    names = [path.relative_to(directory).as_posix() for path in list_loaded_files(directory)]
    empty_histories = {name: [] for name in names}  # The resume stub of a first journal writer has only a header.
    assert empty_histories | rebuilt == {name: [m["id"] for m in loaded[name]["messages"]] for name in names}


@pytest.mark.parametrize("directory", COUNTABLE.values(), ids=COUNTABLE)
def test_everything_occurs_exactly_once(directory):
    """In these scenarios nobody types a prompt twice, and only the model's own responses have token usage."""
    native = {(path, message["id"]): message for path, message in read_message_copies(directory)}.values()
    records = [record for records in convert_with_reference(directory).values() for record in records]
    messages = [record for record in filter_by_type(records, "message") if record.get("author") != "harness"]

    texts = ("".join(part.get("text", "") for part in m["content"]) for m in native if m["type"] == "user")
    prompts = {text for text in texts if text and not text.startswith(("<session_context>", "<state_", "- **Work"))}
    assert Counter(get_text(record) for record in messages if record["role"] == "user") == Counter(prompts)

    messages_with_usage = [message for message in native if message.get("tokens")]
    replies = Counter(message["content"] for message in messages_with_usage if message["content"])
    assert Counter(get_text(r) for r in messages if r["role"] == "assistant" and get_text(r)) == replies
    token_counts = sorted(json.dumps(get_extension(record)["usage"]) for record in filter_by_type(records, "inference"))
    assert token_counts == sorted(json.dumps(message["tokens"]) for message in messages_with_usage)

    entries = [entry for message in native for entry in message.get("toolCalls", ())]
    calls = sorted(json.dumps([r["callId"], r["name"], r["input"]]) for r in filter_by_type(records, "tool_call"))
    assert calls == sorted(json.dumps([entry["id"], entry["name"], entry["args"]]) for entry in entries)
    # The first journal writers mask a result by appending its message again, so an earlier copy is the whole one.
    # A legacy document is rewritten, and keeps only the masked result.
    best_results = {}
    for path, message in read_message_copies(directory):
        for index, entry in enumerate(message.get("toolCalls", ())):
            key = path, message["id"], index
            if "result" in entry and (key not in best_results or "<tool_output_masked>" not in str(entry["result"])):
                best_results[key] = entry["result"]
    responses = [result[0]["functionResponse"]["response"] for result in best_results.values()]
    assert len(responses) == len(entries)
    results = sorted(get_text(record) for record in filter_by_type(records, "tool_result"))
    assert results == sorted(response.get("output") or response["error"] for response in responses)


@parametrize_directories
def test_output_is_valid(directory, tmp_path):
    conversion = convert(directory, tmp_path)
    assert conversion.passed
    for path in conversion.files.values():
        assert [finding.message for finding in validate(path) if finding.severity == "error"] == []
        assert [error for record in read_records(path) for error in find_extension_errors(record)] == []
        assert b"thoughtSignature" not in path.read_bytes()


@needs_shared
def test_all_output_is_valid_under_upstreams_schema():
    schema = json.loads((SHARED / "asr" / "agent-session.schema.json").read_bytes())
    upstream = jsonschema.Draft202012Validator(schema)
    directories = [
        *SHARED.glob("recordings/*/*"),
        *(case.folder for name, case in CASES.items() if name not in DIRECTORIES),
    ]
    for directory in directories:
        for records in convert_with_reference(directory).values():
            assert [error.message for record in records for error in upstream.iter_errors(record)] == [], directory
