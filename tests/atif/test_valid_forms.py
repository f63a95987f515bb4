"""The reference's ATIF passes, in every form that ATIF allows."""

import zlib

import pytest

from tests.converters import atif_forms as forms
from tests.converters.atif_forms import FORMS, judge_form
from tests.support.files import ALL_CASES, CASES

_FEATURE_WORDS = ("rewind", "compress", "subagent", "media", "surrogate", "same-id", "no-call", "header-only")


def select_cases(name, request):
    """Return every case, or else a different sample for each form, with one case of each feature."""
    if request.config.getoption("whole_corpus"):
        return list(CASES.values())
    names = {key for key in CASES if zlib.crc32(f"{name} {key}".encode()) % 40 == 0}
    names |= {next((key for key in reversed(CASES) if word in key), None) for word in _FEATURE_WORDS} - {None}
    return [CASES[key] for key in sorted(names)]


def test_reference_keeps_every_fact():
    for case in CASES.values():
        verdict = judge_form(case, "trajectories")
        assert (verdict.findings, verdict.lost) == ([], []), case.name


@pytest.mark.parametrize("name", FORMS)
def test_form_passes(name, request):
    for case in select_cases(name, request):
        findings = [finding.message for finding in judge_form(case, name).findings]
        assert findings == [], case.name


def test_facts_without_a_standard_field_lower_fidelity():
    verdict = judge_form(CASES["captured/history/rewind"], "standard_fields")
    assert {"usage/native-counts", "reasoning/subject", "metadata/project-id"} <= {
        fact.rule.id for fact in verdict.lost
    }


def test_rewound_steps_that_v1_omits_are_lost():
    verdict = judge_form(CASES["captured/history/rewind"], "v1")
    assert verdict.passed
    assert verdict.rules["messages/prompt-kept"].lost > 0


def judge_standard_fields(case_name, change=lambda documents: None):
    """Return the verdict for the reference's output without the extension, after `change` edits it."""
    documents = forms.remove_extension(forms.get_documents(ALL_CASES[case_name]))
    change(documents)
    return forms.judge_files(ALL_CASES[case_name], forms.write_trajectories(documents))


def get_lost_rewind_fields(verdict):
    return [fact.field for fact in verdict.lost if fact.rule.id.startswith("history/rewind-")]


@pytest.mark.parametrize("case_name", ["captured/history/rewind", "authored/rewind/no-snapshot"])
def test_branch_keeps_the_facts_of_its_rewind(case_name):
    verdict = judge_standard_fields(case_name)
    assert get_lost_rewind_fields(verdict) == []
    assert verdict.rules["history/rewind-shown"].kept == 1
    assert verdict.rules["history/rewind-target"].kept == 3


def test_rewound_steps_on_the_trunk_lose_the_facts_of_the_rewind():
    def change_to_continuation(documents):
        forms.get_payloads(documents, "trajectory")[1]["parent_reason"] = "continuation"

    verdict = judge_standard_fields("authored/rewind/no-snapshot", change_to_continuation)
    assert {"target_id", "removed_ids"} <= set(get_lost_rewind_fields(verdict))


def test_link_may_be_recorded_with_and_without_a_type():
    assert judge_standard_fields("authored/boundaries/uris").findings == []


def test_wrong_type_fails_on_a_link_that_is_also_recorded_without_one():
    def change_media_type(documents):
        next(part for part in forms.get_parts(documents) if "source" in part)["source"]["media_type"] = "video/webm"

    verdict = judge_standard_fields("authored/boundaries/uris", change_media_type)
    assert [finding.rule.id for finding in verdict.findings] == ["media/kept"]


@pytest.mark.parametrize(
    ("output", "rule_ids"), [([], []), ([{"type": "text", "text": "invented"}], ["results/not-invented"])]
)
def test_call_with_a_mistyped_result_may_have_a_status(output, rule_ids):
    def add_action(documents):
        (step,) = [step for step in forms.get_payloads(documents, "step") if step.get("event_ids") == ["g6"]]
        action = {"action_id": "c6", "name": "lookup", "arguments": {"query": 6}, "errored": False}
        step["actions"] = [action | {"output": output}]
        step.pop("stop_reason", None)

    verdict = judge_standard_fields("authored/boundaries/wrong-types", add_action)
    assert [finding.rule.id for finding in verdict.findings] == rule_ids
