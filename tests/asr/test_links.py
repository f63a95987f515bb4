"""One change to a valid stream of all ten record types, and the findings that it must cause."""

import pytest

from gemini_conformance import validate
from tests.asr.records import ABSENT, OTHER_SHA1, RECORDS, SHA1, SHA256, iter_pointers, replace_at
from tests.support.files import write_lines

for_each_record_type = pytest.mark.parametrize("record_type", RECORDS)


@pytest.fixture
def get_findings(tmp_path):
    """Return the severity, the rule ID and the record name of every finding."""

    def validate_records(records):
        findings = validate(write_lines(tmp_path / "a.jsonl", records.values()))
        return [
            f"{finding.severity} {finding.rule.id} {list(records)[finding.output.line - 1]}" for finding in findings
        ]

    return validate_records


def test_the_stream_is_valid(get_findings):
    assert get_findings(RECORDS) == []


def test_links_may_point_either_way(get_findings):
    assert get_findings({"session": RECORDS["session"], **dict(reversed(RECORDS.items()))}) == []


@for_each_record_type
def test_an_invalid_shape_is_one_error(record_type, get_findings):
    assert get_findings(replace_at(RECORDS, f"/{record_type}/ts", "noon")) == [f"error asr/shape {record_type}"]


@for_each_record_type
def test_ids_are_unique_across_record_types(record_type, get_findings):
    assert get_findings({**RECORDS, "duplicate": {**RECORDS["gap"], "id": record_type}}) == [
        "error asr/unique-ids duplicate"
    ]


@for_each_record_type
def test_an_inference_id_must_name_an_inference(record_type, get_findings):
    assert get_findings(replace_at(RECORDS, f"/{record_type}/inferenceId", "gap")) == [
        f"warning asr/unpaired {record_type}"
    ]


@pytest.mark.parametrize(
    "pointer", [pointer for pointer, value in iter_pointers(RECORDS["vcs"]) if value in (SHA1, OTHER_SHA1)]
)
def test_commit_ids_have_one_length(pointer, get_findings):
    assert get_findings(replace_at(RECORDS, f"/vcs{pointer}", SHA256)) == ["error asr/commit-ids vcs"]


@pytest.mark.parametrize(
    ("pointer", "value", "expected"),
    [
        pytest.param(
            "/duplicate", {**RECORDS["session"], "id": "2"}, ["error asr/header duplicate"], id="second-header"
        ),
        pytest.param(
            "/duplicate",
            {**RECORDS["tool_result"], "id": "2"},
            ["error asr/one-result-per-call duplicate"],
            id="second-result",
        ),
        pytest.param("/duplicate", {**RECORDS["approval"], "id": "2"}, [], id="second-approval"),
        pytest.param(
            "/duplicate",
            {**RECORDS["tool_call"], "id": "2"},
            [f"warning asr/unpaired {name}" for name in ("tool_call", "approval", "tool_result", "duplicate")],
            id="second-call",
        ),
        pytest.param("/note", {"type": "annotation", "id": "2"}, ["error asr/no-annotations note"], id="annotation"),
        pytest.param("/note", {"type": "future", "id": "2"}, ["warning asr/unfamiliar note"], id="unknown-type"),
        pytest.param(
            "/note",
            {"type": "tool_result", "id": "2", "status": "unknown"},
            ["warning asr/unpaired note"],
            id="result-without-call",
        ),
        pytest.param(
            "/session/extensions", ["a", "b"], ["warning asr/unfamiliar session"] * 2, id="unknown-extensions"
        ),
        pytest.param(
            "/session/parent/copiedThrough", "session", ["error asr/links session"], id="copied-through-header"
        ),
        pytest.param(
            "/session/parent/copiedThrough", "nothing", ["error asr/links session"], id="copied-through-nothing"
        ),
        pytest.param("/tool_call/name", ABSENT, ["warning asr/unpaired tool_call"], id="call-without-name"),
        pytest.param(
            "/tool_call", ABSENT, ["warning asr/unpaired approval", "warning asr/unpaired tool_result"], id="no-call"
        ),
        pytest.param("/tool_result", ABSENT, ["warning asr/unpaired tool_call"], id="no-result"),
        pytest.param("/tool_result/approvalId", "gap", ["error asr/links tool_result"], id="approval-is-a-gap"),
        pytest.param(
            "/approval/callId",
            "2",
            ["warning asr/unpaired approval", "error asr/links tool_result"],
            id="approval-of-another-call",
        ),
        pytest.param("/approval/callId", ABSENT, [], id="approval-of-no-call"),
        pytest.param("/inference/model", ABSENT, ["error asr/model-declared inference"], id="no-model"),
        pytest.param("/vcs/parentCount", 2, ["error asr/commit-ids vcs"], id="wrong-parent-count"),
        pytest.param("/vcs/parents", ABSENT, [], id="no-parents"),
        pytest.param(
            "/vcs/rewrites", [{"from": SHA1, "to": SHA1}] * 2, ["error asr/commit-ids vcs"] * 2, id="rewrites-to-itself"
        ),
    ],
)
def test_links(pointer, value, expected, get_findings):
    assert get_findings(replace_at(RECORDS, pointer, value)) == expected


@pytest.mark.parametrize("record_type", ["session", "session_info"])
def test_a_declared_loss_waives_the_model(record_type, get_findings):
    assert (
        get_findings(replace_at(replace_at(RECORDS, "/inference/model", ABSENT), f"/{record_type}/missing", ["model"]))
        == []
    )
