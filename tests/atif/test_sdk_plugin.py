"""The ATIF SDK's commands find the `gemini-cli` adapter through its entry point, and convert a whole home."""

import io
import json
import shutil
import sys

import atif
import pytest
from atif import adapters
from atif.cli import main

from gemini_conformance import convert
from tests.support.files import CASES, read_records, write_lines
from tests.support.native import make_header, make_reply, make_user_message

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
CASE_NAMES = ["captured/lineage/subagent", "captured/resume/later-minute", "captured/resume/legacy-migration"]


@pytest.fixture
def recordings_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "home"))
    directory = tmp_path / "home" / ".gemini" / "tmp"
    for index, name in enumerate(CASE_NAMES):
        CASES[name].copy_input(directory / f"project-{index}")
    write_lines(directory / "secret/chats/session-a.jsonl", [make_header(), make_user_message("u1", f"Use {TOKEN}")])
    (directory / "secret" / "logs.json").write_text('[{"sessionId": "s", "message": "Hello"}]')
    return directory


@pytest.fixture
def expected_outputs(recordings_directory, tmp_path):
    files = convert(recordings_directory, tmp_path / "expected", output_format="atif").files
    return {session_id: read_records(path) for session_id, path in files.items()}


def run_command(*arguments):
    return main(list(map(str, arguments)))


def list_steps(document):
    return [*trajectory.steps for trajectory in document.trajectories]


def test_sessions_lists_each_session_once(expected_outputs, capsys):
    assert run_command("sessions", "--from", "gemini-cli", "--json") == 0
    assert sorted(item["session_id"] for item in json.loads(capsys.readouterr().out)) == sorted(expected_outputs)


def test_sessions_without_home_is_empty(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    assert adapters.discover_sessions("gemini-cli") == []


def test_sync_equals_convert(expected_outputs, tmp_path):
    assert run_command("sync", "--from", "gemini-cli", "--out", tmp_path / "synced") == 0
    actual = {path.name.removesuffix(".atif.jsonl"): read_records(path) for path in (tmp_path / "synced").iterdir()}
    assert actual == expected_outputs
    assert TOKEN not in json.dumps(actual)


def test_convert_of_any_segment_gives_whole_session(recordings_directory, expected_outputs, tmp_path):
    paths = sorted(recordings_directory.glob("*/chats/**/*.json*"))
    assert len(paths) > len(expected_outputs)
    for path in paths:
        assert run_command("convert", path, "-o", tmp_path / "output.atif.jsonl") == 0  # It detects the format.
        records = read_records(tmp_path / "output.atif.jsonl")
        assert records == expected_outputs[records[1]["session_id"]]


def test_convert_by_session_id_applies_hints(recordings_directory, capfd):
    assert run_command("convert", "--from", "gemini-cli", "--session", "s", "--agent-version", "0.52.0") == 0
    (trajectory,) = atif.loads(capfd.readouterr().out).trajectories
    assert trajectory.trajectory.agent.version == "0.52.0"
    assert trajectory.steps[0].content[0].text.startswith("Use [REDACTED:")


def test_convert_reads_standard_input_and_reports_damage(recordings_directory, monkeypatch, capfd):
    data = (recordings_directory / "secret/chats/session-a.jsonl").read_bytes() + b"{broken\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert run_command("convert", "-", "--from", "gemini-cli") == 0
    output, errors = capfd.readouterr()
    assert len(list_steps(atif.loads(output))) == 1
    assert "recording.jsonl:3: " in errors


def test_store_loads_every_session(expected_outputs):
    actual = {
        reference.session_id: len(list_steps(document)) for reference, document in adapters.load_all("gemini-cli")
    }
    assert actual == {key: sum(r["type"] == "step" for r in records) for key, records in expected_outputs.items()}


def test_recording_that_grows_after_discovery_is_read_again(recordings_directory):
    (reference,) = adapters.discover_sessions("gemini-cli", location=recordings_directory / "secret")
    write_lines(reference.path, [*read_records(reference.path), make_reply("g1", "Done")])
    assert len(list_steps(adapters.load(reference.path, from_format="gemini-cli"))) == 2
    assert adapters.discover_sessions("gemini-cli", location=reference.path)[0].etag != reference.etag


def test_sync_separates_sessions_that_share_a_file(recordings_directory, tmp_path):
    shutil.rmtree(recordings_directory)
    lines = [make_header("a"), make_user_message("u1", "First"), make_header("b"), make_user_message("u2", "Second")]
    write_lines(recordings_directory / "project/chats/session-a.jsonl", lines)
    assert run_command("sync", "--from", "gemini-cli", "--out", tmp_path / "synced") == 0
    actual = {
        path.name: [step.content[0].text for step in list_steps(atif.load(path))]
        for path in (tmp_path / "synced").iterdir()
    }
    assert actual == {"a.atif.jsonl": ["First"], "b.atif.jsonl": ["Second"]}
