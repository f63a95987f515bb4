"""Thoughts are matched however a converter joins, splits or formats them, and other text is rejected."""

import pytest

from tests.converters.kit import ensure_extension, make_text_part
from tests.judge.samples import SECRET
from tests.support.files import filter_by_type
from tests.support.native import make_reply

KEPT, SUBJECT, TIME = "reasoning/thought-kept", "reasoning/subject", "reasoning/timestamp"
FIRST_TIMESTAMP, SECOND_TIMESTAMP = "2027-01-01T10:00:01.000Z", "2027-01-01T10:00:02.000Z"


def make_thought_lines(*thoughts):
    fields = ("subject", "description", "timestamp")
    return [make_reply("g", "A", thoughts=[dict(zip(fields, thought, strict=False)) for thought in thoughts])]


def make_reasoning_part(*summary, **native):
    reasoning = {"type": "reasoning", "summary": list(summary)}
    if native:
        ensure_extension(reasoning).update(native)
    return reasoning


def set_reasoning_parts(*parts):
    return lambda reply: reply.update(content=[*parts, make_text_part("A")])


ONE_THOUGHT = make_thought_lines(("Plan", "read it"))
TWO_THOUGHTS = make_thought_lines(("Plan", "read it", FIRST_TIMESTAMP), ("Act", "edit it", SECOND_TIMESTAMP))
SHARED_PREFIX = make_thought_lines(("Plan", "read"), ("Plan", "read it"))
SAME_DESCRIPTION = make_thought_lines(("Plan", "go"), ("Act", "go"))
PARAGRAPHS = make_thought_lines(("Plan", "read\n\nedit"), ("Act", "go"))
SUBJECT_ONLY = make_thought_lines(("Plan", ""))
WITH_SECRET = make_thought_lines(("Plan", f"use {SECRET} now"))

CASES = {
    "later description contains an earlier thought": (
        make_thought_lines(("a", "b", FIRST_TIMESTAMP), ("a", "ab", SECOND_TIMESTAMP)),
        [
            make_reasoning_part("b", subject="a", timestamp=FIRST_TIMESTAMP),
            make_reasoning_part("ab", subject="a", timestamp=SECOND_TIMESTAMP),
        ],
        [],
    ),
    "subject equals the description": (
        make_thought_lines(("a", "a"), ("Plan", "a")),
        [
            {"type": "reasoning", "text": "a", "_meta": make_reasoning_part(subject="a")["_meta"]},
            make_reasoning_part("a", subject="Plan"),
        ],
        [],
    ),
    "subject equals the description, and is in front": (
        make_thought_lines(("a", "a"), ("b", "a")),
        [make_reasoning_part("a", "a", "b", "a")],
        [],
    ),
    "subject equals the description, and is left out": (
        make_thought_lines(("a", "a"), ("", "a"), ("", "a")),
        [make_reasoning_part("a"), make_reasoning_part("a"), make_reasoning_part("a")],
        [SUBJECT],
    ),
    "subject is a string of its own": (ONE_THOUGHT, [make_reasoning_part("**Plan**", "read it")], []),
    "subject is in another part": (ONE_THOUGHT, [make_reasoning_part("Plan"), make_reasoning_part("read it")], []),
    "words before the subject": (ONE_THOUGHT, [make_reasoning_part("So Plan read it")], [KEPT]),
    "words after the subject": (ONE_THOUGHT, [make_reasoning_part("Plan to read it")], [KEPT]),
    "one part joins two, with the first one's fields": (
        TWO_THOUGHTS,
        [make_reasoning_part("Plan\nread it\nAct\nedit it", timestamp=FIRST_TIMESTAMP)],
        [],
    ),
    "one part lists two, with the first one's fields": (
        TWO_THOUGHTS,
        [make_reasoning_part("Plan: read it", "Act: edit it", timestamp=FIRST_TIMESTAMP)],
        [],
    ),
    "times are swapped": (
        TWO_THOUGHTS,
        [
            make_reasoning_part("read it", subject="Plan", timestamp=SECOND_TIMESTAMP),
            make_reasoning_part("edit it", subject="Act", timestamp=FIRST_TIMESTAMP),
        ],
        [TIME],
    ),
    "one is a prefix of the other": (
        SHARED_PREFIX,
        [make_reasoning_part("**Plan** read"), make_reasoning_part("**Plan** read it")],
        [],
    ),
    "one is a prefix of the other, in another order": (
        SHARED_PREFIX,
        [make_reasoning_part("**Plan** read it"), make_reasoning_part("**Plan** read")],
        [KEPT],
    ),
    "one is a prefix of the other, undecorated": (
        SHARED_PREFIX,
        [make_reasoning_part("read", subject="Plan"), make_reasoning_part("read it", subject="Plan")],
        [],
    ),
    "equal words, in another order": (
        SAME_DESCRIPTION,
        [make_reasoning_part("Act: go"), make_reasoning_part("Plan: go")],
        [KEPT],
    ),
    "split at paragraphs": (
        PARAGRAPHS,
        [make_reasoning_part("read", "edit", subject="Plan"), make_reasoning_part("go", subject="Act")],
        [],
    ),
    "split amid other strings": (PARAGRAPHS, [make_reasoning_part("Plan", "re", "ad\n\ned", "it", "Act", "go")], []),
    "split, with an empty piece": (ONE_THOUGHT, [make_reasoning_part("read it", "", subject="Plan")], []),
    "split, with a piece lost": (ONE_THOUGHT, [make_reasoning_part("read", "it", subject="Plan")], [KEPT]),
    "subject alone, with no summary": (SUBJECT_ONLY, [make_reasoning_part(subject="Plan")], []),
    "subject alone, twice recorded and once written": (
        make_thought_lines(("Plan", ""), ("Plan", "")),
        [make_reasoning_part(subject="Plan")],
        [SUBJECT],
    ),
    "subject alone, and an empty part": (SUBJECT_ONLY, [make_reasoning_part()], [SUBJECT]),
    "credential has another placeholder": (WITH_SECRET, [make_reasoning_part("**Plan** use [REDACTED] now")], []),
    "credential has another placeholder, and no heading": (
        WITH_SECRET,
        [make_reasoning_part("use [REDACTED] now", subject="Plan")],
        [],
    ),
    "credential has another placeholder, and wrong words": (
        WITH_SECRET,
        [make_reasoning_part("Plan: drop [REDACTED] now")],
        [KEPT],
    ),
}


@pytest.mark.parametrize(("lines", "parts", "expected_rules"), CASES.values(), ids=CASES)
def test_thought_layout(lines, parts, expected_rules, get_violated_rules):
    assert set(get_violated_rules(lines, "message", set_reasoning_parts(*parts))) == set(expected_rules)


def test_declared_loss_of_subject_only_thought_is_not_needless(judge_change):
    assert judge_change(SUBJECT_ONLY, "message", set_reasoning_parts(), "reasoning").findings == []


def test_subject_only_thought_may_have_separate_record(get_violated_rules):
    def move_thoughts(records):
        (reply,) = filter_by_type(records, "message")
        thought = {"type": "message", "id": "t", "role": "assistant", "content": [make_reasoning_part(subject="Plan")]}
        records.insert(records.index(reply), thought)
        set_reasoning_parts()(reply)

    assert get_violated_rules(SUBJECT_ONLY, None, move_thoughts) == []


def test_fidelity_counts_lost_and_violated_facts(judge_change):
    lost_tally = judge_change(ONE_THOUGHT, "message", set_reasoning_parts(), "reasoning").total
    violated_tally = judge_change(
        ONE_THOUGHT, "message", set_reasoning_parts(make_reasoning_part("read it", subject="Other"))
    ).total
    assert lost_tally.lost > 0
    assert lost_tally.fidelity == lost_tally.kept / (lost_tally.kept + lost_tally.lost)
    assert violated_tally.violated == 1
    assert violated_tally.fidelity == violated_tally.kept / (violated_tally.kept + 1)


def test_separate_thought_record_with_user_role_fails(get_violated_rules):
    def move_thoughts(records):
        records.append(
            {"type": "message", "id": "t", "role": "user", "content": [make_reasoning_part("Plan: read it")]}
        )
        set_reasoning_parts()(filter_by_type(records, "message")[0])

    assert get_violated_rules(ONE_THOUGHT, None, move_thoughts) == ["messages/role"]


def test_joined_thoughts_match_before_later_record_with_same_text(get_violated_rules):
    first, second = (
        make_thought_lines(("", "read it", FIRST_TIMESTAMP), ("", "go", FIRST_TIMESTAMP))[0],
        make_thought_lines(("", "read it", SECOND_TIMESTAMP))[0],
    )

    def move_thoughts(records):
        for reply, thought in zip(
            filter_by_type(records, "message"),
            [make_reasoning_part("read it\ngo"), make_reasoning_part("read it", timestamp=SECOND_TIMESTAMP)],
            strict=True,
        ):
            set_reasoning_parts()(reply)
            records.append({"type": "message", "id": f"{reply['id']}:t", "role": "assistant", "content": [thought]})

    assert get_violated_rules([first, {**second, "id": "h"}], None, move_thoughts) == []
