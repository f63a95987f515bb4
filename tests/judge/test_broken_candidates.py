"""Malformed output produces findings, never an exception."""

import copy
import re
from functools import reduce
from operator import getitem

import pytest

from gemini_conformance import check
from tests.converters.kit import get_reference_output
from tests.judge.harness import judge_lines
from tests.support.files import CASES, encode_jsonl, walk_paths, write_lines
from tests.support.native import make_user_message

CASE = CASES["captured/tools/edit-and-commit"]
(REFERENCE_RECORDS,) = get_reference_output(CASE)
UNEXPECTED_PROMPT = {"type": "message", "role": "user", "content": [{"type": "text", "text": "Made up"}]}


@pytest.mark.parametrize(
    ("lines", "expected_rules"),
    [
        ([], {"asr/header"}),
        ([b"\x00\xff\xfe" * 100], {"asr/header", "asr/last-line"}),
        ([b"[" * 100_000 + b"\n"], {"asr/header", "asr/framing"}),
        ([REFERENCE_RECORDS], {"asr/header", "asr/framing"}),
        (REFERENCE_RECORDS[1:], {"asr/header"}),
        ([*REFERENCE_RECORDS, b'{"type":"message","id":' + b"9" * 10_000 + b"}\n"], {"asr/shape"}),
        (
            [*REFERENCE_RECORDS, *({**UNEXPECTED_PROMPT, "id": f"x{index}"} for index in range(5000))],
            {"messages/not-invented"},
        ),
        (
            [*REFERENCE_RECORDS, {**UNEXPECTED_PROMPT, "id": "x", "content": [{"type": "text", "text": "[*" * 10**6}]}],
            {"messages/not-invented"},
        ),
    ],
    ids=["empty", "binary", "deep", "array", "no-header", "huge-number", "many-records", "long-text"],
)
def test_broken_output(lines, expected_rules, tmp_path):
    verdict = check(CASE.folder, write_lines(tmp_path / "output.jsonl", lines))
    assert not verdict.passed
    assert {finding.rule.id for finding in verdict.findings} == expected_rules
    assert max(len(finding.message) for finding in verdict.findings) < 300


def list_rule_ids(expected, lines):
    return {finding.rule.id for finding in judge_lines(expected, lines).findings if finding.severity == "error"}


@pytest.mark.parametrize("name", [CASE.name, "captured/history/rewind", "authored/masking/in-a-snapshot"])
def test_invalid_line_hides_the_absence_of_its_own_facts(name):
    (expected,) = get_reference_output(CASES[name])
    for index, record in enumerate(expected):
        for line in ({**record, "id": 7}, encode_jsonl([record])[:-9] + b"\n"):
            verdict = judge_lines(expected, [*expected[:index], line, *expected[index + 1 :]])
            assert not verdict.passed
            assert [finding.message for finding in verdict.findings if "not in the output" in finding.message] == []


@pytest.mark.parametrize(
    ("index", "line", "is_reported"),
    [
        (1, b"Converting...\n", True),
        (1, {"type": "inference", "id": 7}, True),
        (1, {"type": "message", "id": 7}, False),
        (1, b'{"type": "mess\n', False),
        (3, {"type": "message", "id": 7}, True),
        (3, b'{"type": "mess\n', True),
    ],
)
def test_invalid_line_hides_only_an_absence_of_its_type_and_position(index, line, is_reported, converted):
    expected = converted(*(make_user_message(f"u{number}", f"Question {number}") for number in range(3)))
    lines = [expected[0], *expected[2:]]
    lines.insert(index, line)
    assert ("messages/prompt-kept" in list_rule_ids(expected, lines)) == is_reported


def test_output_of_another_session_reports_only_identity(tmp_path):
    verdict = check(CASE.folder, CASES["captured/tools/errors"].expected)
    assert [finding.rule.id for finding in verdict.findings] == [
        "identity/session-present",
        "identity/no-extra-session",
    ]


def test_unterminated_last_line_may_be_a_gap(tmp_path):
    case = CASES["authored/damage/no-last-newline"]
    header, prompt, *_ = get_reference_output(case)[0]
    gap = {"type": "gap", "id": "gap", "reason": "unparseable"}
    verdict = check(case.folder, write_lines(tmp_path / "output.jsonl", [header, prompt, gap]))
    assert (verdict.findings, verdict.total.violated) == ([], 0)
    assert verdict.total.lost > 0


@pytest.mark.parametrize("depth", [300, 900])
def test_deep_but_valid_input(depth, tmp_path):
    deep = b"[" * depth + b"]" * depth
    data = encode_jsonl(REFERENCE_RECORDS).replace(b'"input": {', b'"input": {"deep": ' + deep + b", ")
    assert not check(CASE.folder, write_lines(tmp_path / "output.jsonl", [data])).passed


FREE_TEXT_FIELD = re.compile(r"id|(.*\.)?type|missing\.\d+|producer\.(name|method|version)")
"""The fields that may contain any string. An unknown type or loss name is not an error."""


@pytest.mark.parametrize("name", ["authored/masking/in-a-snapshot", "authored/snapshots/reorder-and-prune", CASE.name])
def test_wrong_value_of_any_type_fails(name):
    (expected,) = get_reference_output(CASES[name])
    paths = {(expected[path[0]]["type"], *path[1:]): path for path in walk_paths(expected) if len(path) > 1}
    for index, *parent_keys, key in paths.values():
        for wrong_value in (None, 7, "", "\ud800", [[]], {"a": {}}):
            records = [*expected[:index], copy.deepcopy(expected[index]), *expected[index + 1 :]]
            reduce(getitem, parent_keys, records[index])[key] = wrong_value
            verdict = judge_lines(expected, records)
            field = ".".join(map(str, (*parent_keys, key)))
            is_free_text = isinstance(wrong_value, str) and FREE_TEXT_FIELD.fullmatch(field)
            # A value with no content only omits a fact, which may be optional.
            if wrong_value in (7, "\ud800") and not is_free_text and records != expected:
                assert not verdict.passed, (expected[index]["type"], field, wrong_value)


def test_output_file_discovery(tmp_path):
    write_lines(tmp_path / "deep" / "any.name", REFERENCE_RECORDS)
    write_lines(tmp_path / "s.annotations.jsonl", [{"type": "annotation"}])
    write_lines(tmp_path / "log.txt", [b"Converted.\n"])
    verdict = check(CASE.folder, tmp_path)
    assert (verdict.findings, verdict.sessions) == ([], 1)
    assert sum(tally.kept for tally in verdict.areas.values()) == verdict.total.expected
    write_lines(tmp_path / "log.jsonl", [b"Converted.\n"])
    assert {finding.rule.id for finding in check(CASE.folder, tmp_path).findings} == {"asr/framing", "asr/header"}
