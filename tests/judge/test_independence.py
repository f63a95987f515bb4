"""The result for a fact does not depend on an unrelated bug."""

import pytest

from gemini_conformance import check
from tests.converters.kit import get_reference_output
from tests.support.files import CASES, convert_with_reference, write_lines
from tests.support.native import make_header, make_reply, make_user_message


def set_wrong_agent_name(records):
    records[0]["agent"]["name"] = "com.example.other"


def set_wrong_prompt_time(records):
    records[1]["ts"] = "2020-01-01T00:00:00.000Z"


UNRELATED_BUGS = {"identity/agent-name": set_wrong_agent_name, "times/recorded": set_wrong_prompt_time}
parametrize_bugs = pytest.mark.parametrize(("rule_id", "add_bug"), UNRELATED_BUGS.items(), ids=UNRELATED_BUGS)


def get_rule_ids(recordings, records, tmp_path):
    verdict = check(recordings, write_lines(tmp_path / "output.jsonl", records))
    return [finding.rule.id for finding in verdict.findings]


@parametrize_bugs
def test_unterminated_last_line_may_be_a_gap_despite_another_bug(rule_id, add_bug, tmp_path):
    case = CASES["authored/damage/no-last-newline"]
    header, prompt, *_ = get_reference_output(case)[0]
    records = [header, prompt, {"type": "gap", "id": "gap", "reason": "unparseable"}]
    assert get_rule_ids(case.folder, records, tmp_path) == []
    add_bug(records)
    assert get_rule_ids(case.folder, records, tmp_path) == [rule_id]


@parametrize_bugs
def test_prompt_only_in_stale_legacy_document_is_optional_despite_another_bug(rule_id, add_bug, tmp_path):
    messages = [make_user_message("u1", "Question"), make_reply("g1", "Answer")]
    journal = write_lines(tmp_path / "chats" / "session.jsonl", [make_header(), *messages])
    (records,) = convert_with_reference(journal).values()
    document = make_header(messages=[*messages, make_user_message("old", "Only in the document")])
    write_lines(journal.with_suffix(".json"), [document])
    assert get_rule_ids(journal.parent, records, tmp_path) == []
    add_bug(records)
    assert get_rule_ids(journal.parent, records, tmp_path) == [rule_id]


@parametrize_bugs
def test_facts_of_skipped_last_line_count_as_lost_despite_another_bug(rule_id, add_bug, tmp_path):
    case = CASES["authored/damage/no-last-newline"]
    header, prompt, *_ = get_reference_output(case)[0]
    records = [header, prompt, {"type": "gap", "id": "gap", "reason": "unparseable"}]
    add_bug(records)
    verdict = check(case.folder, write_lines(tmp_path / "output.jsonl", records))
    assert verdict.rules["messages/reply-kept"].lost == 1
    assert verdict.total.violated == verdict.rules[rule_id].violated == 1
