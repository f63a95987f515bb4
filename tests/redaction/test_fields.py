"""Secrets that are identified only by their context in a record."""

import json

import pytest

import gemini_conformance as kit
from gemini_conformance.redaction import MARKER, find_keywords, find_secret_values, redact
from gemini_conformance.util.jsonio import encode
from tests.support.files import write_lines
from tests.support.native import make_call_entry, make_header, make_reply

SECRET = "Zq8xW2k9Lm4Tv7Rb1Nc5"
VALUES = {
    "name-and-value": {"name": "DB_PASSWORD", "type": "plain", "value": SECRET},
    "value-and-key": {"value": SECRET, "key": "API_TOKEN"},
    "value-below": {"password": {"value": SECRET}},
    "list": {"api_keys": [SECRET, SECRET]},
    "header": [["X-Api-Key", SECRET]],
    "command": ["curl", "-u", f"bob:{SECRET}"],
    "line": {"password": f"{SECRET}\n"},
    "no-media": {"mimeType": "text/plain", "data": f"DB_PASSWORD={SECRET}"},
    "colours-of-grep": f"\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K={SECRET}",
    "colours-of-jq": f'\x1b[34;1m"password"\x1b[0m: \x1b[0;32m"{SECRET}"\x1b[0m',
}


@pytest.mark.parametrize("name", VALUES)
def test_only_the_secret_is_replaced(name):
    assert find_keywords(encode(VALUES[name]))
    assert MARKER.sub("?", json.dumps(redact(VALUES[name]))) == json.dumps(VALUES[name]).replace(SECRET, "?")


@pytest.mark.parametrize("name", VALUES)
def test_secret_value_is_reported(name):
    assert list(find_secret_values(VALUES[name])) == [SECRET]


def test_data_uri_is_unchanged():
    image = {"media_type": "image/png", "uri": "data:image/png;base64,/AKIA" + "IOSFODNN7EXAMPLE/AA"}
    assert redact(image) == image


def test_number_is_a_secret_only_as_a_password():
    assert redact({"password": 48151623, "token": 48151623}) == {"password": "[REDACTED:password]", "token": 48151623}


def test_field_names_are_not_redacted():
    fields = {"required": ["password", "username"], "name": "password", "value": "string"}
    assert redact(fields) == fields


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param([f"DB_PASSWORD={SECRET[:9]}", SECRET[9:], "A=1"], "DB_PASSWORD=?\nA=1", id="wrapped"),
        pytest.param(["DB_PASSW", f"ORD={SECRET}", "A=1"], "DB_PASSW\nORD=?\nA=1", id="wrapped-in-name"),
        pytest.param([f"\u754c {SECRET[:1]}", SECRET[1:]], "\u754c ?", id="wide-character"),
        pytest.param([f"DB_PASSWORD={SECRET}", "A=1"], "DB_PASSWORD=?\nA=1", id="longest-row"),
    ],
)
def test_secret_on_a_terminal_screen_is_redacted(tmp_path, rows, expected):
    screen = [[{"text": row}] for row in ["$ env", *rows]]
    call = make_call_entry("c", f"DB_PASSWORD={SECRET}\nA=1") | {"resultDisplay": screen}
    write_lines(tmp_path / "chats" / "session-1.jsonl", [make_header(), make_reply("g", "", toolCalls=[call])])
    kit.convert([tmp_path / "chats"], tmp_path / "output")
    (file,) = (tmp_path / "output").glob("*.jsonl")
    assert json.dumps(f"$ env\n{expected}", ensure_ascii=False) in MARKER.sub("?", file.read_text(encoding="utf-8"))
