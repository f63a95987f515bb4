"""Converting again never loses a value, and leaves one current file for each session."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest

from gemini_conformance import SetupError, check, convert
from gemini_conformance.fuzz import operations as op
from gemini_conformance.fuzz.generator import generate_operations
from gemini_conformance.fuzz.harness import Harness
from gemini_conformance.judge.json_values import iter_leaves
from tests.support.files import PROJECT, get_text, read_records, write_lines
from tests.support.native import MASKED, make_call_entry, make_header, make_reply, make_user_message

SECRET = "madeUp9k" + "Q2mP7vLwRt5Y"
SUFFIXES = {"asr": ".jsonl", "atif": ".atif.jsonl"}
each_format = pytest.mark.parametrize("output_format", SUFFIXES)


def write_document(directory, *messages):
    return write_lines(directory / "chats" / "session-1.json", [{**make_header(), "messages": list(messages)}])


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".cache")
    return {path.relative_to(directory).as_posix(): path.read_text() for path in files}


def read_leaves(paths):
    return {leaf for path in paths for record in read_records(path) for leaf in iter_leaves(record)}


def generate_document_states(random):
    """Yield the messages of a legacy document after each in-place edit. Every value that is added is unique."""
    messages = [make_user_message("u", "First")]
    for step in range(8):
        action, calls = random.random(), [call for message in messages for call in message.get("toolCalls", ())]
        if action < 0.2:
            del messages[random.randint(1, len(messages)) :]
        elif action < 0.4 and calls:
            call = random.choice(calls)
            call.update(make_call_entry(call["id"], MASKED))
        elif action < 0.5:
            random.choice(messages)["content"] = f"Edit {step}"
        else:
            call = make_call_entry(f"c{step}", f"Output {step}", args={"line": 9000 + step, "id": f"Input {step}"})
            messages.append(make_reply(f"g{step}", f"Reply {step}", toolCalls=[call]))
        yield messages


@each_format
@pytest.mark.parametrize("seed", range(8))
def test_document_edits_lose_no_value(seed, output_format, tmp_path):
    random, output, expected_values = Random(seed), tmp_path / "out", set()
    for messages in generate_document_states(random):
        source = write_document(tmp_path, *messages)
        with ThreadPoolExecutor() as pool:
            count = random.choice((1, 1, 1, 3))
            futures = [pool.submit(convert, source, output, output_format=output_format) for _ in range(count)]
        assert all(future.result().passed for future in futures)
        (current,) = output.glob("*.jsonl")
        expected_values |= read_leaves([current]) & set(iter_leaves(messages))
        assert expected_values <= read_leaves(output.rglob("*.jsonl"))
    assert check(source, output).passed


@each_format
def test_writer_operations_lose_no_value_and_supersede_nothing(output_format, tmp_path):
    for index, operations in enumerate(filter(None, generate_operations(8, seed=3, all_writers=True))):
        harness, root, expected_values = (
            Harness(is_legacy=isinstance(operations[0], op.LegacyStart)),
            tmp_path / str(index),
            set(),
        )
        recorded_values = set()
        for operation in operations:
            harness.apply(operation)
            shutil.rmtree(root / "chats", ignore_errors=True)
            for name, data in harness.project.files.items():
                write_lines(root / name, [data])
                for line in [data] if name.endswith(".json") else data.split(b"\n"):
                    with suppress(ValueError):  # A crash truncates a line.
                        recorded_values.update(leaf for leaf in iter_leaves(json.loads(line)) if isinstance(leaf, str))
            with suppress(SetupError):  # Nothing is recorded yet.
                convert(root / "chats", root / "out", output_format=output_format)
            actual_values = read_leaves((root / "out").glob("*.jsonl"))
            assert expected_values <= actual_values
            expected_values |= actual_values & recorded_values
        assert not (root / "out" / "superseded").exists()
        assert check(root / "chats", root / "out").passed


def test_concurrent_processes_lose_no_value(tmp_path):
    sources = [write_document(tmp_path / str(n), make_user_message("u", f"Version {n}")) for n in range(4)]
    command = [sys.executable, "-m", "gemini_conformance", "convert", "-o", tmp_path / "out"]
    processes = [subprocess.Popen([*command, source], stdout=subprocess.DEVNULL) for source in sources]
    assert [process.wait() for process in processes] == [0] * 4
    assert set(read_files(tmp_path / "out")) == {"s.jsonl", *(f"superseded/s+{n}.jsonl" for n in (1, 2, 3))}
    assert read_leaves((tmp_path / "out").rglob("*.jsonl")) >= {f"Version {n}" for n in range(4)}


@each_format
def test_alternating_recordings_are_superseded_once(output_format, tmp_path):
    for text in ["One", "Two"] * 3:
        convert(write_document(tmp_path, make_user_message("u", text)), tmp_path / "out", output_format=output_format)
    suffix = SUFFIXES[output_format]
    assert set(read_files(tmp_path / "out")) == {f"s{suffix}", f"superseded/s+1{suffix}", f"superseded/s+2{suffix}"}


@each_format
def test_finished_call_supersedes_nothing(output_format, tmp_path):
    for call in (make_call_entry("c", status="executing", result=None), make_call_entry("c")):
        source = write_document(tmp_path, make_reply("g", toolCalls=[call]))
        assert convert(source, tmp_path / "out", output_format=output_format).findings == []


@each_format
def test_redaction_is_no_loss(output_format, tmp_path):
    source = write_document(
        tmp_path, make_user_message("u", f"DB_PASSWORD={SECRET}"), make_reply("g", f"Try {SECRET}.")
    )
    for redact in (False, True, False):
        assert convert(source, tmp_path / "out", output_format=output_format, redact=redact).findings == []
        (text,) = read_files(tmp_path / "out").values()
        assert (text.count(SECRET), "redacted_content" in text) == (0 if redact else 2, redact)


@each_format
def test_superseded_outputs_are_redacted(output_format, tmp_path):
    for text in (f"Try {SECRET}.", f"Or {SECRET}?", f"DB_PASSWORD={SECRET}"):
        convert(write_document(tmp_path, make_user_message("u", text)), tmp_path / "out", output_format=output_format)
    files = read_files(tmp_path / "out")
    assert (len(files), SECRET in str(files)) == (3, False)


@each_format
@pytest.mark.parametrize("redacts_first", [True, False])
def test_secret_stays_redacted_after_its_context_is_masked(redacts_first, output_format, tmp_path):
    for output, redact in ((f"DB_PASSWORD={SECRET}", redacts_first), (MASKED, True), (MASKED, True)):
        source = write_document(tmp_path, make_reply("g", f"Try {SECRET}.", toolCalls=[make_call_entry("c", output)]))
        convert(source, tmp_path / "out", output_format=output_format, redact=redact)
        assert not redact or SECRET not in str(read_files(tmp_path / "out"))


def test_output_of_release_0_1_with_a_password_is_replaced(tmp_path):
    stored, old, new = PROJECT / "tests/stored/0.1.0", b"Hello.", f"DB_PASSWORD={SECRET}".encode()
    shutil.copytree(stored / "cases/hook-context/chats", tmp_path / "chats")
    shutil.copytree(stored / "converted", tmp_path / "out")
    for path in tmp_path.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(old, new))
    shutil.copy(stored / "cases/hook-context/.project_root", tmp_path)
    assert convert(tmp_path / "chats", tmp_path / "out").findings == []
    (text,) = read_files(tmp_path / "out").values()
    assert "DB_PASSWORD=[REDACTED:" in text


def test_numbered_outputs_of_release_0_2_migrate(tmp_path):
    stored = PROJECT / "tests/stored/0.2.0"
    output = shutil.copytree(stored / "converted", tmp_path / "out")
    convert(stored / "recordings", output)
    texts = {name: set(map(get_text, read_records(output / name))) & {"Two", "Three"} for name in read_files(output)}
    assert texts == {"rewound.jsonl": {"Three"}, "superseded/rewound+1.jsonl": {"Two"}}
    assert check(stored / "recordings", output).passed


def test_numbered_outputs_migrate_without_their_recordings(tmp_path):
    output = shutil.copytree(PROJECT / "tests/stored/0.2.0/converted", tmp_path / "out")
    (output / "notes+2.jsonl").write_text("{}\n")
    convert(write_document(tmp_path, make_user_message("u", "Hi")), output)
    assert set(read_files(output)) == {"s.jsonl", "notes+2.jsonl", "rewound.jsonl", "superseded/rewound+1.jsonl"}
