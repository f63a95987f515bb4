"""The reference's `Session`, and its serialization."""

import pytest
from msgspec.structs import replace

from gemini_conformance.conversion.serializer import build_session, serialize_to_lines
from gemini_conformance.formats.asr.serializer import to_record, write_session
from gemini_conformance.model.entities import Message, ToolResult, Usage
from gemini_conformance.native.discovery import discover_sessions
from gemini_conformance.native.reader import read_events
from gemini_conformance.reference import fold
from gemini_conformance.util.jsonio import decode
from tests.support.files import parametrize_cases, write_lines
from tests.support.native import make_call_entry, make_header, make_reply


@parametrize_cases()
def test_session_serializes_to_the_streamed_output(case):
    for recorded in discover_sessions([case.folder]).sessions:
        session, lines = build_session(recorded), serialize_to_lines(recorded)
        assert [entity.order for entity in session.entities] == list(range(1, len(lines)))
        if "redacted_content" not in decode(lines[0])["missing"]:
            assert write_session(session) == b"".join(lines)
            assert list(map(to_record, session.entities)) == list(map(decode, lines[1:]))


@parametrize_cases()
def test_fold_does_not_modify_events(case, monkeypatch):
    snapshots = []

    def record_events(*args, **kwargs):
        for event in read_events(*args, **kwargs):
            snapshots.append((event, repr(event)))
            yield event

    monkeypatch.setattr(fold, "read_events", record_events)
    for recorded in discover_sessions([case.folder]).sessions:
        build_session(recorded)
    assert [repr(event) for event, _ in snapshots] == [text for _, text in snapshots]


@pytest.fixture
def entities_by_type(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [make_header(), make_reply("g", "A", toolCalls=[make_call_entry("c1")])])
    (recorded,) = discover_sessions([path]).sessions
    return {type(entity): entity for entity in build_session(recorded).entities}


def test_usage_and_result_have_the_message_id(entities_by_type):
    assert (entities_by_type[Usage].message_id, entities_by_type[ToolResult].message_id) == ("g", "g")


def test_unset_attributes_have_no_field(entities_by_type):
    message = replace(entities_by_type[Message], source=None, timestamp=None, usage_key=None, author=None, parts=())
    assert to_record(message) == {"type": "message", "id": "g", "role": "assistant", "content": []}
