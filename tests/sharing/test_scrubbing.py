"""Scrubbing preserves the properties that matter to a converter."""

import json

import pytest

from gemini_conformance.native.commits import find_commits
from gemini_conformance.native.markers import MARKERS
from gemini_conformance.scrubbing.files import scrub_files
from tests.support.files import encode_jsonl
from tests.support.native import make_call_entry, make_header, make_reply, make_user_message


def scrub_lines(*lines):
    (data,) = scrub_files({"chats/a.jsonl": encode_jsonl([make_header(), *lines])}).files.values()
    return data.split(b"\n")[1:-1]


def scrub_texts(*originals):
    return [json.loads(line)["content"] for line in scrub_lines(*(make_user_message("u", text) for text in originals))]


def test_equality_prefixes_and_concatenation_are_preserved():
    first, same, longer, other, joined, padded = scrub_texts("Fix", "Fix", "Fix it", "Go", "Fix it\n\nGo", " Go\n")
    assert (same, joined, padded) == (first, f"{longer}\n\n{other}", f" {other}\n")
    assert longer.startswith(f"{first} ")
    assert len({first, longer, other}) == 3


def test_short_texts_do_not_spell_out_the_words_of_others():
    *letters, word, sentence = scrub_texts("s", "e", "l", "f", "self", "sell it")
    assert not any(letter in word + sentence for letter in letters)


def test_differently_split_texts_stay_equal():
    first, second = scrub_texts([{"text": "Fix the"}, {"text": " login"}], [{"text": "Fix"}, {"text": " the login"}])
    assert "".join(part["text"] for part in first) == "".join(part["text"] for part in second)


def test_long_prefix_chain_does_not_overflow_the_stack():
    longest, shorter, *_ = scrub_texts(*("ab" * length for length in range(1500, 0, -1)))
    assert longest.startswith(shorter)


@pytest.mark.parametrize("char", ["\u2028", "\x85", "\ud83d", "\x00", "\r\n", "é", "😀", "\\"], ids=ascii)
def test_special_character_is_preserved(char):
    assert char in scrub_texts(f"one{char}two")[0]


def test_raw_line_separator_stays_raw():
    line = json.dumps(make_user_message("u", "one\u2028two"), ensure_ascii=False).encode() + b"\n"
    assert "\u2028".encode() in scrub_lines(line)[0]


def test_length_is_rounded_up():
    assert list(map(len, scrub_texts("a" * 70_000, "b" * 80_000, "c" * 100))) == [98_304, 98_304, 128]


@pytest.mark.parametrize("marker", MARKERS, ids=lambda marker: marker.name)
def test_marker_still_matches(marker):
    (scrubbed,) = scrub_texts(marker.make_example("private\nwords" + "." * marker.min_length))
    assert (marker.matches(scrubbed), len(scrubbed) >= marker.min_length, "private" in scrubbed) == (True, True, False)


@pytest.mark.parametrize(
    "command",
    [
        "cd secret && git -C app commit -am 'Fix login' --amend",
        'bash -c "git commit -m \\"Fix login\\""',
        "git commit -F - <<'END'\nFix login\n\nMore\nEND",
        "git commit -q -m Other; git log",
        "echo git commit",
    ],
)
def test_commit_evidence_is_preserved(command):
    def summarize_commits(call):
        output = call["result"][0]["functionResponse"]["response"]["output"]
        evidence = find_commits(call["name"], call["args"], output)
        return [(commit.amended, len(commit.id)) for commit in evidence.commits], evidence.has_unproven_summary

    output = "Output: [topic 12ab34c] Fix login\n 2 files changed\n[hook 99999ff] Other work"
    call = make_call_entry("c", output, name="run_shell_command", args={"command": command})
    (line,) = scrub_lines(make_reply("g", toolCalls=[call]))
    assert summarize_commits(json.loads(line)["toolCalls"][0]) == summarize_commits(call)
    assert not any(word in line for word in (b"login", b"secret", b"topic", b"12ab34c"))


def test_timestamps_keep_short_intervals_and_cap_long_ones():
    times = ["2027-01-01T10:00:01.250Z", "2027-01-01T12:00:03+02:00", "1970-01-01T00:00:00.000Z"]
    lines = scrub_lines(*(make_user_message("u", "", timestamp=time) for time in times))
    assert [json.loads(line)["timestamp"] for line in lines] == [
        "2020-01-31T00:00:01.250Z",
        "2020-01-31T01:00:03+01:00",
        "2020-01-01T00:00:00.000Z",
    ]


def test_corruption_is_preserved():
    lines = scrub_lines(b'{"id":"a","content":"torn here{"id":"b"}\r\n', b"\n", b'not JSON \xff\n{"id":"\xfe"}\n')
    assert lines == [b'{"id":"s3x","content":"s4x{"id":"s5x"}\r', b"", b"s6x\xff", b'{"id":"s7x?x\xff"}']


def test_token_counts_are_kept_except_in_tool_data():
    call = make_call_entry("c", "ok", args={"a": [{}], "tokens": {"input": 5550199}})
    (line,) = scrub_lines(make_reply("g", "", toolCalls=[call]) | {"tokens": {"input": 1234}})
    assert json.loads(line)["tokens"] == {"input": 1234}
    assert b"5550199" not in line


def test_known_time_does_not_reveal_the_time_of_day():
    def scrub_after_midnight(time):
        times = ["2027-01-01T00:00:00.000Z", f"2027-01-01T{time}.000Z"]
        lines = [make_header(startTime=times[0]), make_user_message("u", "", timestamp=times[1])]
        return scrub_files({"chats/a.jsonl": encode_jsonl(lines)}).files

    assert scrub_after_midnight("03:14:15") == scrub_after_midnight("21:40:02")


@pytest.mark.parametrize(
    "fields",
    [{"billing": {"tokens": {"total": 48151623}}}, {"tokens": {"card": {"total": 48151623}, "input": 100}}],
)
def test_number_under_an_unknown_field_is_replaced(fields):
    (line,) = scrub_lines(make_reply("g", **fields))
    assert (b"48151623" in line, json.loads(line)["tokens"]["input"]) == (False, 100)
