"""`drift PATH`."""

import json

import jsonschema
import pytest

from gemini_conformance import SetupError, drift_in
from gemini_conformance.drift.schema_drift import SCHEMA
from tests.support.files import CASES, SHARED, needs_shared, parametrize_cases, write_lines
from tests.support.native import (
    TOKENS,
    make_call_entry,
    make_header,
    make_reply,
    make_response,
    make_snapshot,
    make_user_message,
)


def list_change_keys(drift):
    return [change.key for change in drift.changes]


def test_recording_schema_is_valid():
    jsonschema.Draft202012Validator.check_schema(json.loads(SCHEMA.read_bytes()))


@parametrize_cases(lambda case: case.manifest.evidence == "capture" and case.manifest.writer != "0.72.0")
def test_pinned_and_legacy_captures_have_no_drift(case):
    drift = drift_in(case.folder)
    assert (drift.passed, list_change_keys(drift)) == (True, [])


@needs_shared
@pytest.mark.parametrize(
    "directory", sorted(SHARED.glob("recordings/*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_external_recordings_drift_only_with_later_additions(directory):
    text = b"".join(path.read_bytes() for path in directory.glob("chats/**/*.jsonl"))
    assert drift_in(directory).passed == (b'{"$patch"' not in text and b'"status":"scheduled"' not in text)


@pytest.mark.parametrize(
    ("line", "key"),
    [
        pytest.param({"$patch": {}}, "drift/record-kind $patch", id="patch"),
        pytest.param({"type": "checkpoint", "at": 3}, "drift/record-kind at+type", id="record-kind"),
        pytest.param({"$rewindTo": "u", "why": "denied"}, "drift/field rewind.why", id="rewind-field"),
        pytest.param({"$rewindTo": 3}, "drift/field rewind.$rewindTo is number", id="rewind-type"),
        pytest.param({"$set": {"pinned": True}}, "drift/field session.pinned", id="session-field"),
        pytest.param(make_header(kind="fork"), "drift/field session.kind = fork", id="session-kind"),
        pytest.param(make_user_message("u", "Hi", type="tool", extra=1), "drift/message-type tool", id="message-type"),
        pytest.param(
            make_user_message("u", "Hi", tokens=TOKENS), "drift/field message.tokens", id="tokens-on-a-prompt"
        ),
        pytest.param(make_user_message("u", 3), "drift/field message.content is number", id="content-type"),
        pytest.param(
            {"id": "u", "type": "user", "content": ""}, "drift/field message.timestamp absent", id="no-timestamp"
        ),
        pytest.param(make_user_message("u", [{"hologram": {}}]), "drift/part hologram", id="part"),
        pytest.param(
            make_user_message("u", {"text": "\ud83d", "lang": "en"}), "drift/field part.lang", id="part-field"
        ),
        pytest.param(make_reply("g", tokens={**TOKENS, "audio": 1}), "drift/field tokens.audio", id="token-count"),
        pytest.param(
            make_reply("g", toolCalls=[make_call_entry("c", status="executing")]), "drift/status executing", id="status"
        ),
        pytest.param(
            make_reply("g", toolCalls=[make_call_entry("c", took=3)]), "drift/field call.took", id="call-field"
        ),
        pytest.param(
            make_snapshot(make_reply("g", toolCalls=[make_call_entry("c", result=[{"hologram": 1}])])),
            "drift/part hologram",
            id="part-in-a-snapshot",
        ),
        pytest.param(
            make_user_message("u", "Hi", **{"a\nb": 1}), 'drift/field message."a\\\\nb"', id="line-end-in-a-key"
        ),
    ],
)
def test_deviation_has_expected_key(line, key, tmp_path):
    drift = drift_in(write_lines(tmp_path / "a.jsonl", [make_header(), line]))
    assert (drift.passed, list_change_keys(drift)) == (False, [key])


def test_free_form_and_optional_fields_are_not_drift(tmp_path):
    call = make_call_entry(
        "c", args={"any": [{"type": 1}]}, resultDisplay=[[{"bold": True}]], result=make_response("c", more={})
    )
    lines = [
        make_header(messageCount=2, firstUserMessage="Hi", directories=["/a"]),
        make_reply(
            "g", [{"executableCode": {"code": "1"}}, "text"], toolCalls=[call, make_call_entry("d", result=None)]
        ),
        make_reply("h", [{"functionCall": {"name": "f"}, "callIndex": 0}], tokens=None),
        {"$set": {"memoryScratchpad": {"version": 1, "validationStatus": "passed"}}},
    ]
    assert drift_in(write_lines(tmp_path / "a.jsonl", lines)).findings == []


def test_corrupt_lines_and_missing_header_are_warnings(tmp_path):
    write_lines(tmp_path / "chats" / "a.jsonl", [make_header(), b'{"id":"u","ty\n', b"[]\n"])
    write_lines(tmp_path / "chats" / "b.jsonl", [make_user_message("u", "Hi")])
    drift = drift_in(tmp_path)
    assert drift.passed
    assert [finding.rule.id for finding in drift.findings] == ["recording/no-session", "recording/damaged"]


def test_new_header_kind_is_drift(tmp_path):
    write_lines(tmp_path / "chats" / "a.jsonl", [{"$session": {"uuid": "s"}}, make_user_message("u", "Hi")])
    assert list_change_keys(drift_in(tmp_path)) == ["drift/record-kind $session"]


def test_deviation_is_reported_once_with_count_and_first_location(command, tmp_path):
    write_lines(
        tmp_path / "in" / "a.jsonl",
        [make_header(), make_snapshot(make_user_message("u", ""), make_user_message("v", "", mood=1))],
    )
    write_lines(tmp_path / "in" / "b.json", [make_header("t", messages=[make_user_message("u", "", mood=2)])])
    result = command("drift", "in", "--format", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.returncode, finding["message"]) == (1, "New field `message.mood`. Seen 2 times.")
    assert finding["recording"] == {"file": "in/a.jsonl", "line": 2, "index": 1, "again": []}


def test_only_unaccepted_drift_fails(command, tmp_path):
    (tmp_path / "known.txt").write_text("# Mine.")
    arguments = ("drift", CASES["captured/patch-writer/cancel"].folder, "--accept", "known.txt")
    assert command(*arguments).returncode == 1
    assert command(*arguments, "--accept-new").returncode == 0
    assert (tmp_path / "known.txt").read_text().startswith("# Mine.\n")
    write_lines(tmp_path / "a.jsonl", [make_header(), {"$undo": 1}])
    result = command(*arguments, "a.jsonl", "--format", "json")
    assert result.returncode == 1
    assert sorted(finding["severity"] for finding in json.loads(result.stdout)["findings"]) == [
        "error",
        *["warning"] * 2,
    ]


def test_empty_directory_raises_setup_error(tmp_path):
    with pytest.raises(SetupError, match="no recordings"):
        drift_in(tmp_path)
