"""Only a window of a long value is described, and no secret shows where the window ends."""

import pytest

from gemini_conformance.findings import format_excerpt
from gemini_conformance.formats.asr.stream import read_stream
from gemini_conformance.judge.value_diff import format_difference, get_common_prefix_length, suggest_hint
from gemini_conformance.redaction.session_secrets import SessionSecrets, use_secrets

TEXT = "word " * 40_000
SECRET = "Zq7xK2mV9pL4tR8w"
WINDOW_MARGIN = 1 << 16


@pytest.mark.parametrize("length", [0, 1, 4095, 4096, 4097, 8192])
@pytest.mark.parametrize(
    ("first", "second"), [("", ""), ("a", ""), ("", "a"), ("ab", "bb"), (f"a{TEXT}", f"b{TEXT}")], ids=range(5)
)
def test_get_common_prefix_length(length, first, second):
    assert get_common_prefix_length(TEXT[:length] + first, TEXT[:length] + second) == length


@pytest.mark.parametrize(
    ("suffix", "description"),
    [("", "(it ends after 200000 of 400001 characters)"), (f"b{TEXT}", "(from character 200001)")],
    ids=["truncated", "changed"],
)
def test_difference_counts_from_start_of_text(suffix, description):
    assert format_difference(f"{TEXT}a{TEXT}", TEXT + suffix).endswith(description)


def test_hint_considers_text_after_first_difference():
    assert "white space" in suggest_hint(f"{TEXT} a {TEXT}", f"{TEXT}a {TEXT}")
    assert suggest_hint(f"{TEXT} a {TEXT}a", f"{TEXT}a {TEXT}b") is None


@pytest.mark.parametrize("shift", range(-20, 20, 4))
def test_secret_at_either_cut_stays_hidden(shift):
    padding = TEXT[: WINDOW_MARGIN - len(SECRET) + shift] + " "
    for suffix in ("", f"{padding}{SECRET} {TEXT[:100]}"):
        expected, actual = (f"a {SECRET} {padding}{value} {suffix}" for value in ("[REDACTED:password]", SECRET))
        with use_secrets(SessionSecrets({SECRET: "password"})):
            message = format_difference(expected, actual)
        assert "inside a credential" in message
        assert not any(SECRET[index : index + 3] in message for index in range(len(SECRET) - 2))


def test_excerpt_of_long_text_masks_secret_and_has_length():
    with use_secrets(SessionSecrets({SECRET: "password"})):
        excerpt = format_excerpt({"text": f"{SECRET} {TEXT}"})
    assert excerpt.startswith('{"text": "[REDACTED:password] word')
    assert excerpt.endswith('… 200020 characters"}')


@pytest.mark.parametrize("value", [b"1", b'"a:b"', rb'"\u003a"', rb'"\u003A"'])
def test_duplicate_key_is_found_whatever_its_value(value):
    findings = read_stream("", [(1, b'{"a": 1, "a": %s}\n' % value)]).findings
    assert 'The key "a" occurs twice in one object.' in [finding.message for finding in findings]
