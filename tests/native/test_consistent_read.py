"""A legacy document that gemini-cli rewrites during a conversion is read as one complete version."""

import json
import time

import pytest

from gemini_conformance.conversion.serializer import serialize_to_records
from gemini_conformance.native.consistent_read import read_consistently
from gemini_conformance.native.discovery import discover_sessions
from tests.support.native import make_header, make_user_message


def make_document(message_count):
    messages = [make_user_message(f"u{index}", f"Prompt {index}") for index in range(message_count)]
    return json.dumps({**make_header(), "messages": messages}, indent=2).encode()


def get_record_types(session):
    return [record["type"] for record in serialize_to_records(session)]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "session-1.json"
    path.write_bytes(make_document(2))
    return path


@pytest.mark.parametrize("message_count", [1, 4])
def test_document_rewritten_after_discovery_is_read_completely(path, message_count):
    (session,) = discover_sessions([path]).sessions
    path.write_bytes(make_document(message_count))
    assert get_record_types(session) == ["session", *["message"] * message_count]


@pytest.mark.parametrize("written_size", [0, 100, make_document(4).index(b"    }") + 5])
def test_unfinished_rewrite_is_awaited(path, written_size, monkeypatch):
    (session,) = discover_sessions([path]).sessions
    path.write_bytes(make_document(4)[:written_size])
    monkeypatch.setattr(time, "sleep", lambda _: path.write_bytes(make_document(4)))
    assert get_record_types(session) == ["session", *["message"] * 4]


def test_read_is_repeated_if_the_document_changes_meanwhile(path):
    def read_during_rewrite(file, size):
        if size != len(make_document(4)):
            path.write_bytes(make_document(4))
        return file.read(size)

    assert read_consistently(path, read_during_rewrite, timeout=0) == make_document(4)


def test_document_that_changes_during_every_read_raises(path):
    with pytest.raises(OSError, match="rewritten during each"):
        read_consistently(path, lambda _, size: path.write_bytes(b" " * (size + 1)), timeout=0)
