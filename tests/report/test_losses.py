"""The report of a passing converter lists its losses, with locations and hints."""

import json
import sys

import pytest

from gemini_conformance import explain, render, run, run_report
from gemini_conformance.report.losses import group_losses
from gemini_conformance.suite.converters import Function
from tests.converters.kit import get_reference_output
from tests.converters.variations import omit_extension
from tests.report.edited_example import make_example_converter
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES, PROJECT, write_lines

EXAMPLE = ["--", sys.executable, PROJECT / "docs" / "example_converter.py", "{input}", "{output}"]
LARGE, SMALL = "captured/tools/edit-and-commit", "captured/basics/plain"


def test_losses_add_up_and_name_the_smallest_case(command):
    report = json.loads(command("run", "--case", LARGE, "--case", SMALL, "--format", "json", *EXAMPLE).stdout)
    counts = [loss["count"] for loss in report["losses"]]
    assert sum(counts) == report["fidelity"]["lost"] > 0
    assert counts == sorted(counts, reverse=True)
    (positions,) = (loss for loss in report["losses"] if loss["rule"] == "positions/source")
    assert positions["case"] == SMALL
    assert "facts" not in positions


@pytest.mark.parametrize(
    ("case", "edits", "cause"),
    [
        ("authored/damage/cut-off-document", [], "recovered-file"),
        ("authored/damage/wrong-field-type", [], "malformed-line"),
        (
            "authored/damage/no-last-newline",
            [('data.split(b"\\n")', '(data if data.endswith(b"\\n") else data + b"!").split(b"\\n")')],
            "unterminated-line",
        ),
    ],
)
def test_skipped_input_is_one_cause(case, edits, cause):
    report = run_report(run(make_example_converter(*edits), [CASES[case]]))
    groups = {group.name: group for group in group_losses(report.iter_losses())}
    assert len({loss.fact.rule for loss in groups[cause].losses}) > 1
    assert not {"messages/prompt-kept", "messages/reply-kept", "usage/report-kept"} & groups.keys()
    assert f"\n  {cause}: {groups[cause].count} facts\n" in render(report)


@pytest.mark.parametrize(
    ("mutation", "cause"), [("declared-usage", "usage/report-kept"), ("declared-thoughts", "reasoning/thought-kept")]
)
def test_fields_of_an_absent_record_have_its_cause(mutation, cause):
    report = run_report(run(Function(make_mutant_converter(mutation)), [CASES[SMALL]]))
    groups = {group.name: group for group in group_losses(report.iter_losses())}
    assert groups.keys() - {"usage/linked"} == {cause}
    assert groups[cause].count > report.verdict.rules[cause].lost
    assert groups[cause].hints == [explain(cause).hint]


def test_redacted_text_has_advice_about_redaction():
    def redact_word(_, output_directory):
        (records,) = get_reference_output(CASES[SMALL])
        records[0]["missing"].append("redacted_content")
        reply = next(record for record in records if record.get("role") == "assistant")
        reply["truncated"] = True
        reply["content"][-1]["text"] = "[REDACTED] " + reply["content"][-1]["text"].partition(" ")[2]
        write_lines(output_directory / "out.jsonl", records)

    output = render(run_report(run(Function(redact_word), [CASES[SMALL]])))
    assert "Largest losses\n  redaction: 1 fact\n" in output
    assert "to keep    Replace only the credential's own characters" in output


def test_location_after_a_secret_like_case_name_is_not_redacted():
    completed_run = run(Function(make_mutant_converter("declared-usage")), [CASES["authored/snapshots/adds-tokens"]])
    assert "authored/snapshots/adds-tokens, chats/session-" in render(run_report(completed_run))


def test_each_lost_fact_is_listed_on_request(command, tmp_path):
    (records,) = get_reference_output(CASES[SMALL])
    omit_extension(records)
    arguments = ["check", CASES[SMALL].folder, write_lines(tmp_path / "out.jsonl", records)]
    brief, full = command(*arguments), command(*arguments, "--show-lost", "--report", "json=report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert brief.returncode == full.returncode == 0
    assert "Largest losses\n  positions/source: " in brief.stdout
    assert "LOST " not in brief.stdout
    assert (
        full.stdout.count("LOST ") == sum(len(loss["facts"]) for loss in report["losses"]) == report["fidelity"]["lost"]
    )
    assert "The project ID of the session is not kept.\n  recording  " + str(CASES[SMALL].folder) in full.stdout
