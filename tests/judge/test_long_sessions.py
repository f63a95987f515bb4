"""Long sessions get the same verdicts as short ones, without superlinear matching."""

import json

import pytest

from gemini_conformance import SetupError, check
from gemini_conformance.judge.value_match import MatchLevel, compare_values
from gemini_conformance.suite import output_check
from tests.converters.detail_variations import DETAIL_VARIATIONS
from tests.converters.variations import VARIATIONS, prepend_subjects_to_thoughts, write_reasoning_as_separate_records
from tests.judge.harness import judge_lines
from tests.support.files import CASES, convert_with_reference, write_lines
from tests.support.native import (
    MASKED,
    make_call_entry,
    make_header,
    make_reply,
    make_reply_without_usage,
    make_response,
    make_snapshot,
    make_user_message,
)


def make_turn(index):
    """Return the lines of turn `index`. Texts repeat, so most records are distinguishable only by order."""
    timestamp = f"2027-01-01T{10 + index // 3600}:{index // 60 % 60:02}:{index % 60:02}.000Z"
    thoughts = [{"subject": "Plan", "description": f"Step {index % 3}.", "timestamp": timestamp}]
    call = make_call_entry(f"c{index}", f"out {index % 5}", timestamp=timestamp)
    lines = [
        make_user_message(f"u{index}", f"Question {index % 7}"),
        make_reply(f"g{index}", thoughts=thoughts, toolCalls=[call]),
        make_user_message(f"r{index}", call["result"]),
        make_reply(f"a{index}", f"Answer {index % 7}", thoughts=thoughts * 2),
    ]
    lines = [line | {"timestamp": timestamp} for line in lines]
    if index % 97 == 50:
        lines.append({"$rewindTo": f"a{index}"})
    if index % 97 == 96:
        masked = make_user_message(f"n{index}", [make_response(f"c{index}", MASKED)])
        lines.append(make_snapshot(*lines[:2], masked, make_reply_without_usage(f"m{index}", f"Answer {index % 7}")))
    return lines


@pytest.fixture(scope="module")
def long_session(request, tmp_path_factory):
    turn_count = 2000 if request.config.getoption("whole_corpus") else 100
    lines = [make_header(), *(line for index in range(turn_count) for line in make_turn(index))]
    (records,) = convert_with_reference(
        write_lines(tmp_path_factory.mktemp("long") / "chats/session.jsonl", lines)
    ).values()
    return records


def get_finding_messages(expected, *changes):
    records = json.loads(json.dumps(expected))
    for change in changes:
        change(records)
    verdict = judge_lines(expected, records)
    return [finding.message for finding in verdict.findings if finding.rule.id != "losses/needless"][:3]


@pytest.mark.parametrize("variation", VARIATIONS + DETAIL_VARIATIONS, ids=lambda variation: variation.__name__)
def test_variation_passes_on_long_session(variation, long_session):
    assert get_finding_messages(long_session, variation) == []


def test_combined_variations_pass_on_long_session(long_session):
    assert get_finding_messages(long_session, *VARIATIONS) == []


def move_thoughts_to_end(records):
    records.sort(key=lambda record: record["id"].endswith(":thoughts"))


@pytest.mark.parametrize("extra_changes", [(), (move_thoughts_to_end,)], ids=["in place", "at the end"])
def test_separate_thought_records_with_subject_prefix_pass(extra_changes, long_session):
    assert (
        get_finding_messages(
            long_session, prepend_subjects_to_thoughts, write_reasoning_as_separate_records, *extra_changes
        )
        == []
    )


@pytest.mark.parametrize("separator", [",", " ", "", "=x,"])
def test_thousands_of_redacted_spans_are_compared(separator):
    """A matcher that backtracks would not terminate."""
    expected = separator.join(["[REDACTED:jwt]"] * 5000) + " and by Ada today"
    assert compare_values(expected, separator.join(["***"] * 5000) + " and by *** today") is MatchLevel.REDACTED
    assert compare_values(expected, separator.join(["***"] * 5000) + " and by Bob today") is MatchLevel.DIFFERENT


def test_memory_error_becomes_setup_error(monkeypatch):
    def raise_memory_error(*arguments, **options):
        raise MemoryError

    monkeypatch.setattr(output_check, "judge_outputs", raise_memory_error)
    case = CASES["captured/basics/plain"]
    with pytest.raises(SetupError, match="not enough memory"):
        check(case.folder, case.expected)
