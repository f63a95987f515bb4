"""`drift --writer`, with captures from the corpus in place of new ones."""

import json
import shutil
import sys

import pytest
from msgspec.structs import replace

from gemini_conformance import (
    PINNED_WRITER,
    Capture,
    Finding,
    Report,
    drift_of_writer,
    load_converter,
    load_scenarios,
    render,
)
from gemini_conformance.capture.provenance import read_provenance
from gemini_conformance.capture.releases import Release
from gemini_conformance.capture.rules import NOT_DRIVEN
from gemini_conformance.drift.releases import compare_captures, find_missing_texts
from gemini_conformance.native.markers import MARKERS
from gemini_conformance.report.drift_report import build_drift_report
from tests.support.files import CASES, parametrize_cases


def compare_cases(*cases, findings=()):
    renamed = [replace(case, name=case.manifest.script) for case in cases]
    return compare_captures(Capture(cases[0].manifest.writer, renamed, list(findings)))


def join_messages(drift):
    return "\n".join(finding.message for finding in drift.findings)


@pytest.fixture
def edit_case(tmp_path):
    """A function that copies a case, and replaces `old` with `new` in its files that match `pattern`."""

    def replace_bytes(name, old, new, pattern="*.json*"):
        case = replace(CASES[f"captured/{name}"], folder=tmp_path / "case")
        shutil.copytree(CASES[case.name].folder, case.folder)
        files = [path for path in case.folder.rglob(pattern) if old in path.read_bytes()]
        assert files
        for path in files:
            path.write_bytes(path.read_bytes().replace(old, new))
        return case

    return replace_bytes


@parametrize_cases(lambda case: case.manifest.writer == PINNED_WRITER)
def test_pinned_capture_has_no_drift(case):
    assert compare_cases(case).findings == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("identity/chosen-id", b"11111111-2222", b"99999999-2222"),
        ("basics/plain", b'"2027-01-01T', b'"2031-05-06T'),
        ("basics/plain", b"is: linux", b"is: darwin"),
        ("tools/errors", b"PGID: ", b"PGID: 7"),
        ("tools/long-output", b" characters omitted] ...\\n\\n", b"1 characters omitted] ...\\n\\n9\\n"),
        ("tools/writer-made-ids", b"read_file_17", b"read_file_19"),
    ],
)
def test_ids_times_and_host_details_are_ignored(edit_case, name, old, new):
    assert compare_cases(edit_case(name, old, new)).findings == []


@pytest.mark.parametrize(
    ("name", "old", "new", "expected_text"),
    [
        ("basics/plain", b'"cached":100', b'"cached":0', "`usage.cacheReadTokens` was 100 and is now 0"),
        ("basics/plain", b"Hello there.", b"Hello", 'No longer recorded: the reply "Hello there."'),
        ("basics/plain", b"Be brief.", b"", "`reasoning[1].summary"),
        ("tools/policy-denial", b'"status":"error"', b'"status":"cancelled"', 'was "failed" and is now "cancelled"'),
        ("tools/thought-and-call", b'"alpha\\n"', b'""', 'In the result of read_file("a.txt"), `text` is gone'),
        ("metadata/summary", b"Demo session", b"Another", "`title` was"),
        ("lineage/subagent", b'"kind":"subagent"', b'"kind":"main"', '`parent.kind` is gone, and was "subagent"'),
    ],
)
def test_semantic_change_is_described(edit_case, name, old, new, expected_text):
    drift = compare_cases(edit_case(name, old, new))
    assert {finding.rule.id for finding in drift.findings} == {"drift/meaning"}
    assert expected_text in join_messages(drift)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("tools/errors", b"Failed to edit", b"Could not edit"), ("basics/router", b'-flash"', b'-newer"')],
    ids=["tool-text", "model-name"],
)
def test_wording_change_is_a_warning(edit_case, name, old, new):
    drift = compare_cases(edit_case(name, old, new))
    assert ([finding.rule.id for finding in drift.findings], drift.passed) == (["drift/wording"], True)


@pytest.mark.parametrize(
    ("triggered", "rule"),
    [
        pytest.param([], "drift/not-triggered", id="did-not-run"),
        pytest.param(["compression"], "drift/meaning", id="ran"),
    ],
)
def test_missing_record_is_drift_only_if_feature_was_triggered(edit_case, triggered, rule):
    case = edit_case("history/compress-mid-turn", b'"$set":{"messages"', b'"$set":{"lost"', pattern="*.jsonl")
    replace(read_provenance(case.folder), triggered=triggered).write(case.folder)
    (path,) = (case.folder / "chats").iterdir()
    path.write_bytes(b"".join(line for line in path.read_bytes().splitlines(True) if b'"lost"' not in line))
    assert rule in {change.finding.rule.id for change in compare_cases(case).changes if " gone:prune " in change.key}


def test_untriggered_web_fetch_is_not_drift():
    drift = compare_cases(CASES["captured/0.72.0/tools/web"])
    assert "The scenario did not trigger web_fetch." in join_messages(drift)
    assert "drift/meaning" not in {finding.rule.id for finding in drift.findings}


def test_fixed_text_missing_from_code_is_drift(tmp_path):
    (tmp_path / "bundle").mkdir()
    code = "".join(f"{json.dumps(piece)};" for marker in MARKERS for piece in marker.literals)
    (tmp_path / "bundle" / "gemini.js").write_text('import "./used.js";')
    (tmp_path / "bundle" / "unused.js").write_text(code)
    (tmp_path / "bundle" / "used.js").write_text(code.replace("Potential loop", "A loop"))
    (change,) = find_missing_texts(Release("0.99.0", tmp_path))
    assert change.key == "drift/text loop-warning"
    assert "core/core/client.ts" in change.finding.message
    assert list(find_missing_texts(Release("0.30.0", tmp_path))) == []


@pytest.fixture
def run_drift(monkeypatch):
    """A function that reports `drift_of_writer` on two 0.72.0 captures from the corpus."""
    cases = [CASES[f"captured/patch-writer/{name}"] for name in ("cancel", "plain")]
    captured = Capture("0.72.0", [replace(case, name=case.manifest.script) for case in cases], [])
    monkeypatch.setattr("gemini_conformance.drift.releases.capture_writer", lambda *_, **__: captured)
    scenarios = load_scenarios(case.name for case in captured.cases)
    return lambda command=(), **options: build_drift_report(drift_of_writer("0.72.0", command, scenarios, **options))


def test_report_starts_with_converter_verdict(run_drift):
    report = run_drift(load_converter())
    assert render(report).startswith(
        "Your converter conforms on all 2 recordings by gemini-cli 0.72.0.\n\nChanges that"
    )
    assert json.loads(render(report, "json"))["conformance"] == {"passed": 2, "cases": 2}
    assert not report.passed
    assert "conformance" not in json.loads(render(run_drift(), "json"))


def test_violations_precede_drift_and_respect_baseline(run_drift, command, tmp_path):
    no_output_converter = [sys.executable, "-c", "", "{input}", "{output}"]
    text = render(run_drift(no_output_converter))
    assert text.startswith("Your converter fails on 2 of 2 recordings by gemini-cli 0.72.0.\n\nFAIL ")
    assert text.index("identity/session-present") < text.index("drift/status")

    command(
        "run",
        "--case",
        "captured/basics/plain",
        "--write-baseline",
        tmp_path / "known.json",
        "--",
        *no_output_converter,
    )
    report = run_drift(no_output_converter, baseline=tmp_path / "known.json")
    assert report.summary.startswith("Your converter fails on 2 of 2 recordings by gemini-cli 0.72.0. Its baseline")
    assert {finding.case for finding in report.known} == {"basics/plain"}


def test_reordered_messages_are_reported(edit_case):
    case = edit_case("history/compress", b"second question", b"<swap>")
    (path,) = (case.folder / "chats").iterdir()
    path.write_bytes(
        path.read_bytes().replace(b"first question", b"second question").replace(b"<swap>", b"first question")
    )
    assert "The order changed" in join_messages(compare_cases(case))


def test_patch_writer_changes_are_described():
    drift = compare_cases(CASES["captured/patch-writer/cancel"], CASES["captured/patch-writer/tools"])
    assert not drift.passed
    for expected_text in ("New record kind `$patch`", "New use of `$rewindTo`", 'the prompt "api error"'):
        assert expected_text in join_messages(drift)
    assert [finding.case for finding in drift.findings if finding.rule.id == "drift/status"] == [
        "tools/cancel",
        "tools/edit-and-commit",
    ]
    text = render(Report("drift", drift.findings, ""), "text")
    assert text.count("New call status `scheduled`") == 1
    assert "Seen 7 times. Also in 1 more scenario: tools/edit-and-commit." in text


def test_unrecorded_failed_attempts_are_described():
    drift = compare_cases(CASES["captured/late-snapshot-writer/retries"])
    assert "Failed attempts are no longer recorded" in join_messages(drift)


def test_loader_mismatch_is_drift(edit_case):
    (finding,) = compare_cases(
        edit_case("basics/plain", b'"id": "d049', b'"id": "0000', pattern="loader.json")
    ).findings
    assert (finding.rule.id, finding.severity) == ("drift/loader", "error")


def test_loader_mismatch_from_line_separator_is_a_warning(edit_case):
    case = edit_case("messages/unicode", b"v2", b"v2", pattern="capture.json")
    loaded = json.loads((case.folder / "loader.json").read_bytes())
    del next(iter(loaded.values()))["messages"][1]
    (case.folder / "loader.json").write_text(json.dumps(loaded))
    assert [(finding.rule.id, finding.severity) for finding in compare_cases(case).findings] == [
        ("drift/loader", "warning")
    ]


def test_accepted_key_does_not_match_another_change(edit_case, tmp_path):
    file = tmp_path / "accepted.txt"
    compare_cases(edit_case("basics/plain", b'"cached":100', b'"cached":0')).accept(file, add_new=True)
    shutil.rmtree(tmp_path / "case")
    other = compare_cases(edit_case("basics/plain", b'"cached":100', b'"cached":7'))
    other.accept(file, is_whole=True)
    assert [(finding.rule.id, finding.severity) for finding in other.findings] == [
        ("drift/meaning", "error"),
        ("drift/stale-acceptance", "warning"),
    ]


def test_failed_scenario_cannot_be_accepted(tmp_path):
    drift = compare_cases(
        CASES["captured/basics/plain"], findings=[Finding(NOT_DRIVEN, "It hung.", case="tools/cancel")]
    )
    drift.accept(tmp_path / "accepted.txt", add_new=True)
    assert not drift.passed
