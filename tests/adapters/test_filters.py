import json

import pytest
from msgspec.structs import replace

from gemini_conformance import all_rules
from gemini_conformance.adapters import agentsview, atif, loader, usage
from gemini_conformance.adapters.causes import load_causes
from gemini_conformance.adapters.filters import keep_first_segment
from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.judge.filters import drop_rewound_messages, keep_surviving_history
from gemini_conformance.model.entities import Message, ToolCall, ToolResult, Usage
from gemini_conformance.model.replay import replay_histories
from gemini_conformance.suite.output_check import check_case
from tests.support.files import ALL_CASES, CASES, parametrize_cases

ADAPTERS = [agentsview.AgentsView, atif.Atif, atif.Harbor, loader.Loader, usage.Ccusage, usage.Tokscale]


def load_session(case_name):
    (records,) = CASES[case_name].read_expected_sessions()
    return read_session(records)


def list_entities(session, entity_type):
    return [entity for entity in session.entities if isinstance(entity, entity_type)]


def list_texts(session):
    return [message.text[:15] for message in list_entities(session, Message) if not message.is_harness]


def test_surviving_history_keeps_duplicated_messages_and_their_usage():
    session = keep_surviving_history(load_session("captured/history/compress"))
    assert list_texts(session) == ["third question", "ANSWER-THREE", "fourth question", "ANSWER-FOUR"]
    assert [entity.input_tokens for entity in list_entities(session, Usage)] == [4000, 5000]
    assert list_entities(session, ToolCall | ToolResult) == []


@parametrize_cases(lambda case: case.is_pinned and (case.folder / "loader.json").exists())
def test_surviving_messages_are_a_subset_of_the_real_loader_result(case):
    loader_result = (case.folder / "loader.json").read_text(encoding="utf-8")
    for session in map(read_session, case.read_expected_sessions()):
        kept_ids = {message.native_id for message in list_entities(keep_surviving_history(session), Message)}
        surviving_ids = {*history for history in replay_histories(session.entities).values()}
        assert [message_id for message_id in kept_ids if json.dumps(message_id) not in loader_result] == []
        assert kept_ids >= surviving_ids & {message.native_id for message in list_entities(session, Message)}


def test_drop_rewound_messages_keeps_pruned_messages():
    pruned_session = load_session("authored/snapshots/prune")
    assert drop_rewound_messages(pruned_session).entities == pruned_session.entities
    assert list_texts(drop_rewound_messages(load_session("captured/history/rewind-everything"))) == []


def test_keep_first_segment_excludes_a_session_with_turns_in_two_segments():
    assert keep_first_segment(load_session("authored/identity/segments-by-start-time")) is None
    assert list_texts(keep_first_segment(load_session("authored/snapshots/empty-stub"))) == ["Question 1", "Answer 1"]


@pytest.mark.parametrize("adapter", ADAPTERS[:5])
def test_absent_output_fails_every_case_in_scope(adapter):
    for case in CASES.values():
        is_loadable = case.name not in ("authored/damage/cut-off-document", "authored/damage/torn-header")
        if case.is_within(adapter.scope) and is_loadable:
            assert not check_case(replace(case, scope=adapter.scope), []).passed


def test_causes_reference_existing_tools_rules_and_cases():
    assert load_causes().keys() <= {getattr(adapter, "package", None) for adapter in ADAPTERS}
    causes = [cause for versions in load_causes().values() for causes in versions.values() for cause in causes]
    pairs = [pair for cause in causes for pair in cause.shown_by.items()]
    assert pairs
    assert [(rule, case) for rule, case in pairs if rule not in all_rules() or case not in ALL_CASES] == []
