import json

import pytest

from gemini_conformance.adapters.filters import keep_first_segment
from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.judge.filters import keep_surviving_history
from gemini_conformance.model.entities import Message, ToolResult
from tests.converters.kit import get_reference_output
from tests.scopes.scoped_converters import build_scoped_output, judge_sessions, list_errors
from tests.support.files import CASES, filter_by_type, parametrize_cases

TRANSCRIPT_SCOPES = ["surviving", "core-only", "no-tools", "no-usage", "no-reasoning", "no-media"]


@parametrize_cases(lambda case: case.is_pinned and (case.folder / "loader.json").exists())
def test_message_order_matches_real_loader(case):
    loaded = json.loads((case.folder / "loader.json").read_bytes())
    sessions = map(read_session, case.read_expected_sessions())
    for session in filter(None, map(keep_first_segment, sessions)):
        segment = session.header.segments[0]["name"]
        message_ids = [message["id"] for message in loaded[segment]["messages"]]
        indexes = [
            message_ids.index(entity.native_id)
            for entity in keep_surviving_history(session).entities
            if isinstance(entity, Message)
        ]
        assert indexes == sorted(indexes)


@pytest.mark.parametrize(("name", "last_type"), [("finishes-after-notice", Message), ("part-then-entry", ToolResult)])
def test_result_is_sorted_with_its_containing_message(name, last_type):
    session = keep_surviving_history(read_session(next(CASES[f"authored/calls/{name}"].read_expected_sessions())))
    entities = [entity for entity in session.entities if isinstance(entity, ToolResult) or entity.key == "i1"]
    assert type(entities[-1]) is last_type


@pytest.mark.parametrize(("name", "should_pass"), [("commands/restore", True), ("history/compress-mid-turn", False)])
def test_duplicated_call_requires_result_only_if_responses_are_duplicated(name, should_pass):
    case, scope_names = CASES[f"captured/{name}"], ["surviving", "core-only"]
    (records,) = build_scoped_output(case, scope_names)
    records.remove(filter_by_type(records, "tool_result")[0])
    assert judge_sessions(case, [records], scope_names).passed == should_pass


def test_rewound_turn_fails_with_scope_specific_hint():
    case = CASES["captured/history/rewind"]
    findings = [
        finding
        for finding in judge_sessions(case, get_reference_output(case), ["surviving"]).findings
        if finding.severity == "error"
    ]
    assert "messages/not-invented" in {finding.rule.id for finding in findings}
    assert "what a resume would load" in next(
        finding.hint for finding in findings if finding.rule.id == "messages/not-invented"
    )


@pytest.mark.parametrize("name", ["captured/history/compress", "captured/history/rewind"])
def test_turns_out_of_order_fail(name):
    ((header, *records),) = build_scoped_output(CASES[name], TRANSCRIPT_SCOPES)
    assert [
        rule for rule, _ in list_errors(judge_sessions(CASES[name], [[header, *records[::-1]]], TRANSCRIPT_SCOPES))
    ] == ["order/source-order"]
