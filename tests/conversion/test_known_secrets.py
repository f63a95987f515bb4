"""A secret that is found once is removed from its whole session, and from its parent and subagents."""

import json
import string
from random import Random
from urllib.parse import quote

import pytest

from gemini_conformance import check, convert
from gemini_conformance.conversion import output_files
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.redaction.known_secrets import KnownSecrets
from tests.support.files import read_records, write_lines
from tests.support.native import make_call_entry, make_header, make_reply, make_user_message

SECRET = "madeUp9k" + "Q2mP7vLwRt5Y"
each_format = pytest.mark.parametrize("output_format", ["asr", "atif"])


def make_shell_reply(message_id, command, output, **fields):
    call = make_call_entry(f"c{message_id}", f"Output: {output}", name="run_shell_command", args={"command": command})
    return make_reply(message_id, toolCalls=[call | fields])


def make_screen(text, width):
    return [
        [{"text": text[start : start + width], "bold": False, "fg": "", "bg": ""}]
        for start in range(0, len(text), width)
    ]


def make_recognizable_lines(secret):
    return [
        make_user_message("source", f"DB_PASSWORD='{secret}'"),
        make_reply("source", toolCalls=[make_call_entry("login", args={"password": secret})]),
        make_shell_reply("source", "printenv DB_PASSWORD", secret),
    ]


def make_unrecognizable_lines(secret, width):
    error = {"functionResponse": {"id": "e", "name": "read_file", "response": {"error": f"Rejected {secret}"}}}
    return [
        make_user_message("prompt", f"Is {secret} right?"),
        make_reply("reply", f"Try `{secret}`.", thoughts=[{"subject": secret, "description": f"Not {secret}"}]),
        make_reply("error", toolCalls=[make_call_entry("e", status="error", result=[error])]),
        make_reply("input", toolCalls=[make_call_entry("i", args={"words": [secret], secret: 1})]),
        make_shell_reply("screen", "make", "done", resultDisplay=make_screen(f"ビルド log {secret} end", width)),
        make_shell_reply("color", "make", f"{secret[:5]}\x1b[31m{secret[5:]}\x1b[0m"),
        make_shell_reply("escaped", "make", json.dumps({"seen": f"\n{secret}"})),
        make_shell_reply("url", f"open /a/{quote(secret, safe='')}", "done"),
        {"$set": {"summary": f"About {secret}"}},
        {"$new": secret},
    ]


def write_family(directory, parent_lines, *children_lines):
    write_lines(directory / "chats/session-1.jsonl", [make_header(), *parent_lines])
    for index, lines in enumerate(children_lines):
        write_lines(directory / f"chats/s/{index}.jsonl", [make_header(f"child{index}", kind="subagent"), *lines])
    return directory / "chats"


def read_all_text(directory):
    """Return the keys and values of every file, with wrapped rows joined."""
    records = [record for path in directory.rglob("*.jsonl") for record in read_records(path)]
    return json.dumps(records) + "".join(map(str, iter_leaves(records))).replace("\n", "")


@each_format
@pytest.mark.parametrize("seed", range(12))
def test_planted_secret_is_in_no_output(seed, output_format, tmp_path):
    random = Random(seed)
    prefix, suffix = ("".join(random.sample(string.ascii_letters + string.digits, 7)) for _ in range(2))
    secret = f"{prefix}7{random.choice(['', '!', '+', 'é'])}{suffix}"
    lines = [random.choice(make_recognizable_lines(secret)), *make_unrecognizable_lines(secret, random.randint(5, 20))]
    sessions = [[make_user_message("first", "Hi")] for _ in range(random.choice((1, 3)))]
    for line in random.sample(lines, len(lines)):
        random.choice(sessions).append(line)
    source = write_family(tmp_path, *sessions)
    convert(source, tmp_path / "exact", output_format=output_format, redact=False)
    convert(source, tmp_path / "out", output_format=output_format)
    for part in (prefix, suffix):
        assert part in read_all_text(tmp_path / "exact")
        assert part not in read_all_text(tmp_path / "out")
    verdict = check(source, tmp_path / "out")
    assert (verdict.passed, verdict.total.fidelity) == (True, 1)
    assert [
        finding.message for finding in check(source, tmp_path / "exact").findings if finding.severity == "error"
    ] == []


@pytest.mark.parametrize("source_line", make_recognizable_lines(SECRET))
@pytest.mark.parametrize("source_index", [0, 10])
def test_secret_spreads_across_shards(source_line, source_index, tmp_path, monkeypatch):
    lines = make_unrecognizable_lines(SECRET, 9)
    source = write_family(tmp_path, [*lines[:source_index], source_line, *lines[source_index:]])
    expected = read_records(convert(source, tmp_path / "small").files["s"])
    monkeypatch.setattr(output_files, "MAX_BUFFERED_BYTES", 0)
    assert read_records(convert(source, tmp_path / "large", jobs=3).files["s"]) == expected


def test_secret_does_not_spread_to_an_unrelated_session(tmp_path):
    source = write_family(tmp_path, make_recognizable_lines(SECRET)[:1])
    write_lines(source / "session-2.jsonl", [make_header("other"), make_user_message("u", SECRET)])
    assert SECRET in convert(source, tmp_path / "out").files["other"].read_text()


@each_format
def test_common_word_is_redacted_only_where_a_call_prints_it(output_format, tmp_path):
    lines = [make_shell_reply("g", "printenv DB_PASSWORD", "postgres"), make_user_message("u", "Restart postgres")]
    convert(write_family(tmp_path, lines), tmp_path / "out", output_format=output_format)
    text = read_all_text(tmp_path / "out")
    assert ("Output: [REDACTED:" in text, "Restart postgres" in text, "redacted_content" in text) == (True, True, True)


@pytest.mark.parametrize(
    "value",
    ["abc123", "postgres", "password", "localhost", "my-service", "db.internal.example.com", "12345678", "2027-01-01"],
)
def test_short_or_common_value_does_not_spread(value):
    assert KnownSecrets().merge({value: "password"}).redact(f"Use {value} here") == f"Use {value} here"


@pytest.mark.parametrize(
    ("values", "text", "expected"),
    [
        (["Summer2027"], "Summer2027, in Summer 2027", "[REDACTED:password], in Summer 2027"),
        (["abcd1234", "1234wxyz"], "abcd1234wxyz", "[REDACTED:password]"),
        (["correct horse battery staple"], "Is correct horse\nbattery staple?", "Is [REDACTED:password]?"),
        (["ED:password]"], "[REDACTED:password]", "[REDACTED:password]"),
        (['a1"b2\\c3d4'], json.dumps('a1"b2\\c3d4'), '"[REDACTED:password]"'),
    ],
)
def test_known_secrets_are_removed_from_a_text(values, text, expected):
    assert KnownSecrets().merge(dict.fromkeys(values, "password")).redact(text) == expected


def test_session_id_does_not_spread():
    assert KnownSecrets(session_ids=[SECRET]).merge({SECRET: "token"}).values == {}
