"""A finding's message shows the difference, and its hint matches the cause."""

import pytest

from gemini_conformance.judge.value_diff import format_difference, suggest_hint
from tests.judge.samples import PNG, make_call_lines, set_fields
from tests.support.native import make_reply, make_user_message

LONG_TEXT = "word " * 100

DIFFERENCES = {
    "short": ("a", "b", 'is "b"; expected "a"'),
    "long": (f"{LONG_TEXT}one{LONG_TEXT}", f"{LONG_TEXT}two{LONG_TEXT}", "(from character 501)"),
    "cut": (LONG_TEXT, LONG_TEXT[:300], "(it ends after 300 of 500 characters)"),
    "invisible": ("a b", "a\u00a0b", "(character 2 is U+00A0 NO-BREAK SPACE, not U+0020 SPACE)"),
    "zero width": ("ab", "a\u200bb", "U+200B ZERO WIDTH SPACE"),
    "look-alike": ("cat", "c\u0430t", "U+0430 CYRILLIC SMALL LETTER A"),
    "line end": ("a\n", "a", "(character 2 is the end, not U+000A LINE FEED)"),
    "inside": ({"a": LONG_TEXT, "b": [1, 2]}, {"a": LONG_TEXT, "b": [1, 3]}, "has at `/b/1` 3; expected 2"),
    "keys": ({"a": LONG_TEXT, "b": 1}, {"a": LONG_TEXT, "c": 1}, 'has the field "c" and lacks "b"'),
}


@pytest.mark.parametrize(("expected", "actual", "expected_text"), DIFFERENCES.values(), ids=DIFFERENCES)
def test_format_difference(expected, actual, expected_text):
    assert expected_text in format_difference(expected, actual)
    assert len(format_difference(expected, actual)) < 240


CAUSES = {
    "line ends": ("a\r\nb", "a\nb", "Line ends"),
    "trimmed": (" a", "a", "white space"),
    "normalized": ("e\u0301", "\u00e9", "Unicode form"),
    "encoding": ("é", "Ã©", "UTF-8"),
}


@pytest.mark.parametrize(("expected", "actual", "expected_text"), CAUSES.values(), ids=CAUSES)
def test_suggest_hint(expected, actual, expected_text):
    assert expected_text in suggest_hint(expected, actual)


def test_rounded_integer_has_specific_hint(judge_change):
    (finding,) = judge_change(
        make_call_lines(args={"n": 2**53 + 1}), "tool_call", set_fields(input={"n": 2**53})
    ).findings
    assert "rounded" in finding.hint
    assert "`name`" not in finding.hint


def test_corrupt_media_is_wrong_and_not_absent(judge_change):
    verdict = judge_change(
        [make_user_message("u", [PNG])], "message", lambda prompt: prompt["content"][0].update(data="AAAB")
    )
    assert [finding.message for finding in verdict.findings] == [
        'The image/png media of prompt "u" is "AAAB"; expected "AAAA".'
    ]


def test_truncated_thought_is_wrong_and_not_absent(judge_change):
    lines = [make_reply("g", "A", thoughts=[{"description": "Read it first"}])]
    verdict = judge_change(lines, "message", lambda reply: reply["content"][0].update(summary=["Read it"]))
    assert [finding.message for finding in verdict.findings] == [
        'A thought of reply "g" is "Read it"; expected "Read it first".'
    ]
