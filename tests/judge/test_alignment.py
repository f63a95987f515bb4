"""With few matching keys, the judge identifies the missing, duplicated or wrong record, and reports no other."""

import pytest

from gemini_conformance.formats.asr.vocabulary import EXTENSION
from tests.converters.kit import (
    ModifiedConverter,
    declare_losses,
    duplicate_record,
    ensure_extension,
    get_reference_output,
    make_text_part,
    modify_records,
    remove_records,
)
from tests.converters.variations import omit_extension, rename_derived_ids, swap_core_record_with_last_revision
from tests.support.files import CASES, filter_by_type
from tests.support.native import MASKED, make_call_entry, make_reply, make_snapshot, make_user_message

CASE_NAMES = [
    *("calls/added-later", "calls/no-ids-embedded", "calls/parts-only", "calls/finish-out-of-order"),
    *("results/siblings-copied-in", "restatements/masked-shared-id", "usage/growing-input", "rewind/twice"),
]


def remove_matching_keys(records):
    """Remove the positions, timestamps, links and native IDs that ASR does not require."""
    rename_derived_ids(records)
    omit_extension(records)
    declare_losses(records, "timestamps", "call_links")
    for record in records:
        for field in ("ts", "inferenceId", *["callId"] * (record["type"] == "tool_result")):
            record.pop(field, None)


def get_errors(case, change):
    verdict = ModifiedConverter("", modify_records(change)).judge(case)
    return [(finding.rule.id, finding.recording.line) for finding in verdict.findings if finding.severity == "error"]


def list_record_parameters(kind):
    """Return `(case, index, source_line)` for each record of type `kind` in CASE_NAMES."""
    cases = [CASES[f"authored/{name}"] for name in CASE_NAMES]
    indexed_records = [
        (case, index, record)
        for case in cases
        for index, record in enumerate(get_reference_output(case)[0])
        if record["type"] == kind
    ]
    return [
        pytest.param(case, index, ensure_extension(record)["source"]["line"], id=f"{case.name}:{record['id']}")
        for case, index, record in indexed_records
    ]


def get_errors_after_change(case, index, change):
    def change_records(records):
        record = records[index]
        remove_matching_keys(records)
        change(records, record)

    return get_errors(case, change_records)


@pytest.mark.parametrize(("case", "index", "line"), list_record_parameters("tool_call"))
def test_modified_call_is_identified(case, index, line):
    assert get_errors_after_change(case, index, list.remove) == [("calls/kept", line)]
    assert get_errors_after_change(case, index, duplicate_record) == [("calls/once", line)]
    assert get_errors_after_change(
        case, index, lambda records, call: duplicate_record(records, call).update(callId="x")
    ) == [("calls/once", line)]
    assert get_errors_after_change(case, index, lambda _, call: call.update(name="x")) == [
        ("calls/name-and-input", line)
    ]
    assert get_errors_after_change(case, index, lambda _, call: call.update(input={"x": 1})) == [
        ("calls/name-and-input", line)
    ]


@pytest.mark.parametrize(("case", "index", "line"), list_record_parameters("tool_result"))
def test_modified_result_is_identified(case, index, line):
    assert get_errors_after_change(case, index, list.remove) == [("results/kept", line)]
    assert get_errors_after_change(case, index, duplicate_record) == [("results/once", line)]
    assert get_errors_after_change(case, index, lambda _, result: result.update(status="denied")) == [
        ("results/status", line)
    ]
    assert get_errors_after_change(case, index, lambda _, record: record["content"][0].update(make_text_part("x"))) == [
        ("results/output", line)
    ]
    assert ("results/output", line) in get_errors_after_change(
        case, index, lambda _, record: record.update(status="x", content=[make_text_part("x")])
    )


@pytest.mark.parametrize(("case", "index", "line"), list_record_parameters("inference"))
def test_modified_inference_is_identified(case, index, line):
    def remove_and_keep_only_input_tokens(records, inference):
        declare_losses(records, "usage")
        records.remove(inference)
        for other in filter_by_type(records, "inference"):
            other["usage"] = {"inputTokens": other["usage"]["inputTokens"]}

    assert get_errors_after_change(case, index, list.remove) == [("usage/report-kept", line)]
    assert get_errors_after_change(case, index, duplicate_record) == [("usage/counted-once", line)]
    assert get_errors_after_change(case, index, lambda _, record: record["usage"].update(inputTokens=1)) == [
        ("usage/cached-counted-once", line)
    ]
    assert get_errors_after_change(case, index, remove_and_keep_only_input_tokens) == []


@pytest.mark.parametrize("matching_field", ["ts", "inferenceId", "model"])
def test_inference_without_counts_is_matched_by_another_field(matching_field):
    def keep_only_last_inference(records):
        declare_losses(records, "usage", "native_metadata")
        first_record, last_record = filter_by_type(records, "inference")
        remove_records(records, lambda record: record is first_record)
        del last_record["usage"]
        ensure_extension(last_record).pop("usage")
        if matching_field != "ts":
            del last_record["ts"]
        if matching_field != "inferenceId":
            del filter_by_type(records, "message")[-1]["inferenceId"]

    name = "usage/growing-input" if matching_field == "model" else "usage/equal-reports"
    assert get_errors(CASES[f"authored/{name}"], keep_only_last_inference) == []


@pytest.mark.parametrize(
    "kept_fields",
    [
        pytest.param(["target"], id="target"),
        pytest.param(["target", "removed"], id="with-removed"),
        pytest.param(["target", "source"], id="with-source"),
        pytest.param(["target", "rewindTo"], id="with-rewind-to"),
    ],
)
@pytest.mark.parametrize("name", ["rewind/twice", "rewind/to-rewound-message"])
def test_last_of_two_rewinds_is_matched(name, kept_fields):
    def change(records):
        declare_losses(records, "revision_history")
        first_record, last_record = filter_by_type(records, "/rewind")
        records.remove(first_record)
        last_record["_meta"] = {EXTENSION: {field: ensure_extension(last_record)[field] for field in kept_fields}}

    assert get_errors(CASES[f"authored/{name}"], change) == []


@pytest.mark.parametrize("kind", ["/prune", "/restated", "/members"])
@pytest.mark.parametrize("name", ["authored/restatements/twice-over", "captured/history/chat-resume"])
def test_last_optional_history_record_is_matched(name, kind):
    def change(records):
        earlier = filter_by_type(records, kind)[:-1]
        remove_records(records, lambda record: record in earlier)
        for record in filter_by_type(records, kind):
            record["id"] += ":renamed"
            del ensure_extension(record)["source"]
        records.append({"type": "com.example/end", "id": "end"})

    assert get_errors(CASES[name], change) == []


def make_timestamp(second):
    return f"2027-01-01T10:00:0{second}.000Z"


def make_reply_with_shared_call_id(second, output):
    """All these replies share one call ID, so a result's `callId` cannot identify its call."""
    return make_reply(f"g{second}", toolCalls=[make_call_entry("c", output, timestamp=make_timestamp(second))])


@pytest.mark.parametrize(
    "outputs",
    [pytest.param(("same", "same"), id="equal-outputs"), pytest.param(("one", "two"), id="different-outputs")],
)
@pytest.mark.parametrize("layout", ["in-place", "in-place-untimed", "at-the-revision"])
def test_unlinked_result_may_contain_masked_value(outputs, layout, get_violated_rules):
    first_record, second_record = (
        make_reply_with_shared_call_id(2, outputs[0]),
        make_reply_with_shared_call_id(3, outputs[1]),
    )

    def keep_masked_value(records):
        swap_core_record_with_last_revision(records)
        omit_extension(records)
        results = filter_by_type(records, "tool_result")
        if layout == "at-the-revision":
            records.append(records.pop(records.index(results[0])))
        elif layout == "in-place-untimed":
            declare_losses(records, "timestamps")
            for result in results:
                del result["ts"]

    assert (
        get_violated_rules(
            [first_record, second_record, make_snapshot(make_reply_with_shared_call_id(2, MASKED), second_record)],
            None,
            keep_masked_value,
        )
        == []
    )


def test_repeated_record_is_not_matched_to_duplicate_message(get_violated_rules):
    def duplicate_first_message(records):
        omit_extension(records)
        duplicate_record(records, filter_by_type(records, "message")[0])

    lines = [
        make_user_message("u", "Hi"),
        make_reply("g", "A"),
        make_snapshot(make_user_message("n", "Hi", timestamp=make_timestamp(9))),
    ]
    assert get_violated_rules(lines, None, duplicate_first_message) == ["messages/once"]
