"""For each loss name: omitting the fact fails unless that name is declared, and a wrong value always fails."""

import json
from typing import NamedTuple

import pytest

from gemini_conformance.judge.losses import LOSS_DESCRIPTIONS
from tests.converters.kit import (
    ModifiedConverter,
    declare_losses,
    ensure_extension,
    get_parts,
    modify_records,
    remove_types,
    undeclare_losses,
)
from tests.converters.mutants import MUTANTS
from tests.support.files import CASES, encode_jsonl, filter_by_type

MUTANTS_BY_NAME = {mutant.name: mutant for mutant in MUTANTS}


class LossCase(NamedTuple):
    name: str
    case: str
    drop_fact: object
    corrupt_fact: object


def drop_title(records):
    del records[0]["title"]


def drop_times(records):
    for record in records:
        record.pop("ts", None), record.pop("startedAt", None)


def truncate_output(records):
    for result in filter_by_type(records, "tool_result"):
        result["content"][0]["text"], result["truncated"] = result["content"][0]["text"][:3], True


def replace_truncated_output(records):
    for result in filter_by_type(records, "tool_result"):
        result["content"][0]["text"], result["truncated"] = "other", True


def link_to_unknown_call(records):
    for result in filter_by_type(records, "tool_result"):
        result["callId"] += "-x"


def corrupt_project_id(records):
    ensure_extension(records[0])["projectId"] = "other"


def corrupt_subjects(records):
    for message in filter_by_type(records, "message"):
        for part in get_parts(message, "reasoning"):
            ensure_extension(part)["subject"] = "Other"


def corrupt_display_content(records):
    ensure_extension(filter_by_type(records, "message")[0])["displayContent"] = "Other"


def drop_order(records):
    remove_types(records, "/order")


def redact_a_name(records, suffix=""):
    prompt = filter_by_type(records, "message")[0]
    prompt["content"][0]["text"] = prompt["content"][0]["text"].replace("get_token()", "<redacted>") + suffix
    prompt["truncated"] = True


TOOLS, PLAIN = "captured/tools/edit-and-commit", "captured/basics/plain"
LOSSES = [
    LossCase("usage", PLAIN, "drop_usage", "add_cached_to_input"),
    LossCase("usage", PLAIN, "write_inferences_without_counts", "recompute_total"),
    LossCase("usage", PLAIN, "drop_cache_reads", "exclude_thoughts_from_output_tokens"),
    LossCase("reasoning", PLAIN, "drop_thoughts", "use_subject_as_description"),
    LossCase("media", "authored/media/between-texts", "drop_media", "treat_every_image_as_png"),
    LossCase("media", "authored/results/siblings-copied-in", "drop_media_data", "treat_every_image_as_png"),
    LossCase("media", "authored/media/files", "drop_media", "drop_last_reply"),
    LossCase("title", "captured/metadata/summary", drop_title, "invent_title"),
    LossCase("timestamps", TOOLS, drop_times, "use_conversion_time_for_messages"),
    LossCase("tool_output", TOOLS, "drop_tool_output", "replace_output_with_constant"),
    LossCase("tool_output", TOOLS, truncate_output, replace_truncated_output),
    LossCase("tool_output", "captured/tools/errors", "drop_tool_errors", "write_generic_error"),
    LossCase("call_links", TOOLS, "drop_call_links", link_to_unknown_call),
    LossCase("file_changes", TOOLS, "drop_file_changes", "treat_every_write_as_new_file"),
    LossCase("commits", TOOLS, "drop_commits", "pad_commit_id"),
    LossCase("subagents", "captured/lineage/subagent", "drop_parent_link", "label_subagent_as_fork"),
    LossCase("subagents", "captured/lineage/subagent", "ignore_agent_ids", "stop_after_first_session"),
    LossCase("native_metadata", PLAIN, "drop_project_id", corrupt_project_id),
    LossCase("native_metadata", PLAIN, "drop_native_counts", "recompute_total"),
    LossCase("native_metadata", PLAIN, "drop_thought_subjects", corrupt_subjects),
    LossCase("native_metadata", "authored/messages/display-content", "drop_display_content", corrupt_display_content),
    LossCase("revision_history", "authored/revisions/text-changes", "drop_revisions", "write_placeholder_for_revision"),
    LossCase("revision_history", "authored/rewind/no-snapshot", "write_rewind_as_gap", "use_rewind_to_id_as_target"),
    LossCase("ordering", "authored/snapshots/reorder", drop_order, "reverse_reordered_ids"),
    LossCase(
        "redacted_content",
        "authored/secrets/ordinary-code",
        redact_a_name,
        lambda records: redact_a_name(records, suffix=" # x"),
    ),
]
parametrize_losses = pytest.mark.parametrize(
    "loss", LOSSES, ids=lambda loss: f"{loss.name}-{getattr(loss.drop_fact, '__name__', loss.drop_fact)}"
)


def judge_with_losses(case, change, *declared):
    """Judge `change` (a function or a mutant's name) on `case`, declaring only the standing losses and `declared`."""
    write = MUTANTS_BY_NAME[change].write if isinstance(change, str) else modify_records(change)

    def write_with_losses(case):
        sessions = [[json.loads(line) for line in data.splitlines()] for data in write(case)]
        for records in sessions:
            undeclare_losses(records, *LOSS_DESCRIPTIONS.keys() - {"model"})
            declare_losses(records, *declared)
        return [encode_jsonl(records) for records in sessions]

    return ModifiedConverter("", write_with_losses).judge(CASES[case])


def test_every_loss_name_is_tested():
    assert {loss.name for loss in LOSSES} | {"model"} == LOSS_DESCRIPTIONS.keys()


@parametrize_losses
def test_dropping_the_fact_fails(loss):
    errors = [
        finding for finding in judge_with_losses(loss.case, loss.drop_fact).findings if finding.severity == "error"
    ]
    assert errors
    assert all(f"`missing` does not list `{loss.name}`" in finding.message for finding in errors)


@parametrize_losses
def test_declaring_it_passes_with_lower_fidelity(loss):
    verdict = judge_with_losses(loss.case, loss.drop_fact, loss.name)
    assert verdict.passed
    assert verdict.total.violated == 0 < verdict.total.lost


@parametrize_losses
def test_a_wrong_value_fails_though_declared(loss):
    assert not judge_with_losses(loss.case, loss.corrupt_fact, *LOSS_DESCRIPTIONS).passed


@parametrize_losses
def test_other_loss_names_do_not_waive_it(loss):
    assert not judge_with_losses(loss.case, loss.drop_fact, *LOSS_DESCRIPTIONS.keys() - {loss.name}).passed


def test_model_loss_waives_only_served_model():
    """No recording has the served model, so the fact to drop is the model of a report that names none."""
    retries = "captured/usage/retries"
    assert not MUTANTS_BY_NAME["omit_model_loss"].judge(CASES[retries]).passed
    assert judge_with_losses(retries, lambda records: None, "title").passed
    assert not judge_with_losses(retries, "drop_requested_model", *LOSS_DESCRIPTIONS).passed
    assert not judge_with_losses(retries, "treat_requested_model_as_served_model", *LOSS_DESCRIPTIONS).passed


@pytest.mark.parametrize(
    "mutant",
    [
        *("write_nothing", "use_project_hash_as_session_id", "drop_last_prompt", "drop_last_reply"),
        *(
            "drop_last_call",
            "drop_last_result",
            "treat_cancelled_as_failed",
            "write_newest_prompt_first",
        ),
    ],
)
def test_no_loss_waives_required_fact(mutant):
    assert not judge_with_losses("captured/tools/cancel", mutant, *LOSS_DESCRIPTIONS).passed


@parametrize_losses
def test_used_declaration_is_not_reported_as_needless(loss):
    verdict = judge_with_losses(loss.case, loss.drop_fact, loss.name)
    findings = [finding for finding in verdict.findings if finding.rule.id != "secrets/code-kept"]
    assert len(findings) == verdict.sessions - 1  # The other session of a case has lost nothing.


def test_native_counts_are_kept_under_the_key_tokens_too():
    def rename_usage_key(records):
        for inference in filter_by_type(records, "inference"):
            ensure_extension(inference)["tokens"] = ensure_extension(inference).pop("usage")

    verdict = judge_with_losses(PLAIN, rename_usage_key)
    assert (verdict.findings, verdict.lost) == ([], [])
