"""A converter may state what is true of a recording, although the reference writes something else."""

import pytest

from gemini_conformance import check
from tests.support.files import CASES, convert_with_reference, write_lines


@pytest.mark.parametrize(
    ("case_name", "selector", "fields", "is_accepted"),
    [
        ("messages/hook-reason-after-an-address", {"id": "u2"}, {"author": "hook"}, True),
        ("messages/hook-reason-after-an-address", {"id": "u2"}, {"author": "human"}, False),
        ("legacy/flattened-response", {"id": "u2"}, {"author": "tool"}, True),
        ("legacy/flattened-response", {"id": "u2"}, {"author": "human"}, False),
        ("legacy/flat-subagent-task", {"id": "u2"}, {"author": "human"}, False),
        ("lineage/subagent-retry", {"id": "u2"}, {"author": "agent"}, False),
        ("lineage/subagent-title-truncated", {"type": "session"}, {"truncated": True}, True),
        ("effects/result-blocked-by-hook", {"path": "a.txt"}, {"status": "failed"}, False),
        ("effects/result-blocked-by-hook", {"path": "b.txt"}, {"status": "applied"}, True),
        ("effects/result-blocked-by-hook", {"path": "b.txt"}, {"status": "failed"}, True),
        ("effects/line-endings", {"path": "/work/app/a.txt"}, {"after": {"text": "two\n"}}, True),
        ("effects/line-endings", {"path": "/work/app/a.txt"}, {"after": {"text": "two\r\n"}}, True),
        ("effects/line-endings", {"path": "/work/app/a.txt"}, {"after": {"text": "one\n"}}, False),
        ("effects/merge-commit", {"type": "vcs"}, {"parentCount": 2}, True),
        ("effects/translated-root-commit", {"type": "vcs"}, {"parentCount": 0}, True),
        ("effects/squash-merge", {"type": "vcs"}, {"parentCount": 2}, False),
    ],
    ids=str,
)
def test_changed_field_is_accepted_only_if_it_can_be_true(case_name, selector, fields, is_accepted, tmp_path):
    chats = CASES[f"authored/{case_name}"].folder / "chats"
    (records,) = convert_with_reference(chats).values()
    (record,) = [record for record in records if selector.items() <= record.items()]
    record.update(fields)
    write_lines(tmp_path / "output.jsonl", records)
    assert check(chats, tmp_path).passed is is_accepted
