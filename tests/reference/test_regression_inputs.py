"""Recordings that the reference once converted incorrectly, each with an assertion on its output."""

import json
import re

import pytest

from gemini_conformance import check, convert
from gemini_conformance.formats.asr.vocabulary import get_extension
from tests.support.files import PROJECT, filter_by_type, get_text, read_records

INPUTS = PROJECT / "tests" / "inputs" / "reference"
ASSERTIONS = {}


def register_assertion(directory):
    return lambda assertion: ASSERTIONS.setdefault(directory, assertion)


def find_message(records, text):
    (message,) = [message for message in filter_by_type(records, "message") if text in get_text(message)]
    return message


@register_assertion("whole-home")
def assert_mentioned_file_has_harness_author(records):
    authors = {part["text"]: part.get("author") for part in find_message(records, "@b.txt")["content"]}
    assert (authors["explain @b.txt please"], authors["beta"]) == (None, "harness")


@register_assertion("skill-command")
def assert_command_call_is_not_a_model_request(records):
    (call,), (result,) = filter_by_type(records, "tool_call"), filter_by_type(records, "tool_result")
    assert result["callId"] == call["callId"]
    assert call.get("requestedBy", "model") != "model"
    assert "inferenceId" not in call


@register_assertion("loop-warning")
def assert_loop_warning_has_harness_author(records):
    assert find_message(records, "Potential loop detected")["author"] == "harness"


@register_assertion("commit-forms")
def assert_all_commit_forms_are_found(records):
    commits = filter_by_type(records, "vcs")
    assert sorted(commit["action"] for commit in commits) == ["amend", *["commit"] * 6]
    assert "Not a commit" not in [commit["subject"] for commit in commits]


@register_assertion("denied-edit")
def assert_denied_edit_keeps_diff_without_file_change(records):
    (result,) = filter_by_type(records, "tool_result")
    assert get_extension(result)["display"]["fileDiff"].endswith("-alpha\n+omega\n")
    assert filter_by_type(records, "file_change") == []


@register_assertion("output-only-in-display")
def assert_display_keeps_output_that_the_result_lacks(records):
    (result,) = filter_by_type(records, "tool_result")
    assert "MILDEW" in get_extension(result)["display"]
    assert "MILDEW" not in get_text(result)


@register_assertion("silent-drops")
def assert_all_values_are_kept(records):
    def find_markers(text):
        return set(re.findall(r"LOST_\w+", text))

    (recording,) = (INPUTS / "silent-drops" / "chats").iterdir()
    assert find_markers(json.dumps(records)) == find_markers(recording.read_text(encoding="utf-8"))
    assert find_markers(json.dumps(filter_by_type(records, "/revision"))) == {"LOST_pad", "LOST_model"}


@register_assertion("cut-markers")
def assert_truncation_markers_set_truncated(records):
    truncated_records = [*filter_by_type(records, "tool_result"), find_message(records, "seq 9999")]
    assert [record.get("truncated") for record in truncated_records] == [True] * len(truncated_records)


@register_assertion("summary-without-history")
def assert_gap_follows_summary(records):
    (gap,) = filter_by_type(records, "gap")
    summary, prompt = find_message(records, "<state_snapshot>"), find_message(records, "go on")
    assert records.index(summary) < records.index(gap) < records.index(prompt)


@register_assertion("masked-string")
def assert_string_response_is_not_masked(records):
    (result,) = filter_by_type(records, "tool_result")
    assert "masked" not in get_extension(result)
    assert "tool_output" not in records[0]["missing"]


@register_assertion("flat-subagent-with-kind")
def assert_flat_subagent_keeps_kind_and_agent_author(records):
    assert get_extension(records[0])["segments"][1]["kind"] == "subagent"
    assert [find_message(records, text).get("author") for text in ("Which seeds", "Helper")] == [None, "agent"]


@register_assertion("one-id-two-projects")
def assert_projects_are_listed_by_segment(records):
    fields = get_extension(records[0])
    assert [segment["projectId"][:8] for segment in fields["segments"]] == ["394dcc96", "eb78cce8"]
    assert "cwd" not in records[0]
    assert "projectId" not in fields


@register_assertion("windows-project-root")
def assert_lowercase_windows_root_is_cwd(records):
    assert records[0]["cwd"].lower() == r"c:\users\pat\garden"


@register_assertion("migrated-folder")
def assert_migrated_directory_gives_cwd(records):
    assert records[0]["cwd"] == "/home/pat/garden"
    assert len(filter_by_type(records, "message")) == 2


@register_assertion("torn-header")
def assert_truncated_header_gives_session_and_gap(records):
    assert records[0]["sessionId"] == "0a1b2c3d-1111-4222-8333-444455556666"
    assert [record["type"] for record in records[1:]] == ["gap", "message", "message", "inference"]


INPUTS_WITH_WARNING = {"one-id-two-projects", "torn-header"}


def test_every_input_has_an_assertion():
    assert {directory.name for directory in INPUTS.iterdir()} == ASSERTIONS.keys()


@pytest.mark.parametrize("name", ASSERTIONS)
def test_regression_input_is_converted_correctly(name, tmp_path):
    conversion = convert(INPUTS / name, tmp_path)
    (path,) = conversion.files.values()
    ASSERTIONS[name](read_records(path))
    assert [finding.severity for finding in conversion.findings] == ["warning"] * (name in INPUTS_WITH_WARNING)
    assert check(INPUTS / name, tmp_path).passed
