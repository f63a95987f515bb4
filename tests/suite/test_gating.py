import tomllib

import pytest

from gemini_conformance import Gate, SetupError, export_cases, run
from gemini_conformance.suite.baseline import file
from gemini_conformance.suite.converters import Converter, Failure, Function
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES

A, B = "authored/messages/typed-twice", "authored/usage/all-counts"
DUPLICATE_USAGE_RULES = {"usage/counted-once"}


def ran(*mutants, cases=(A, B), **options):
    return run(Function(make_mutant_converter(*mutants)), [CASES[name] for name in cases], **options)


def merge_runs(*runs):
    runs[0].results += [result for other in runs[1:] for result in other.results]
    return runs[0]


def found(decision):
    return sorted({(finding.case or "", finding.rule.id) for finding in decision.findings})


def entries(path):
    return {
        name: recorded.failed_rules for name, recorded in file.read_baseline(path).cases.items() if recorded.findings
    }


class TimingOutConverter(Converter):
    def convert(self, input_folder, output_folder):
        return Failure("The converter did not end within 1 s.")


@pytest.fixture
def baseline(tmp_path):
    path = tmp_path / "new" / "known.toml"
    assert Gate(path, write=True).decide(ran("doubled-usage")).passed
    return path


def test_known_failures_pass_in_any_selection(baseline):
    assert entries(baseline) == {A: DUPLICATE_USAGE_RULES, B: DUPLICATE_USAGE_RULES}
    for cases in ([A, B], [A], [B]):
        decision = Gate(baseline).decide(ran("doubled-usage", cases=cases))
        assert (decision.findings, {finding.case for finding in decision.known}) == ([], set(cases))


def test_new_rule_in_a_known_case_fails(baseline):
    decision = Gate(baseline).decide(ran("doubled-usage", "wrong-prompt", cases=[A]))
    assert (decision.passed, found(decision)) == (False, [(A, "messages/text-exact")])


def test_unexpected_pass_fails(baseline):
    decision = Gate(baseline).decide(ran(cases=[A]))
    assert (decision.passed, found(decision)) == (False, [(A, "baseline/unexpected-pass")])


def test_stale_entry_fails_until_the_file_is_written(baseline):
    baseline.write_text(baseline.read_text().replace(B, "authored/gone"))
    completed_run = ran("doubled-usage", cases=[A])
    decision = Gate(baseline).decide(completed_run)
    assert (decision.passed, found(decision)) == (False, [("", "baseline/stale")])
    assert Gate(baseline, write=True).decide(completed_run).passed
    assert entries(baseline) == {A: DUPLICATE_USAGE_RULES}


def test_other_corpus_preserves_builtin_entries(baseline, tmp_path):
    before = entries(baseline)
    export_cases(tmp_path / "some", [CASES[A]])
    completed_run = ran("doubled-usage", cases=[A])
    assert Gate(baseline, corpus=tmp_path / "some").decide(completed_run).passed
    Gate(baseline, write=True, corpus=tmp_path / "some").decide(completed_run)
    assert entries(baseline) == before


def test_baseline_may_start_with_a_byte_order_mark(baseline):
    baseline.write_text(baseline.read_text(), encoding="utf-8-sig")
    assert Gate(baseline).decide(ran("doubled-usage", cases=[A])).passed


def test_writing_keeps_notes_and_the_cases_that_did_not_run(baseline):
    baseline.write_text(baseline.read_text().replace('""', '"On purpose"'))
    Gate(baseline, write=True).decide(ran("doubled-usage", "wrong-prompt", cases=[A]))
    assert entries(baseline) == {A: {"messages/text-exact", *DUPLICATE_USAGE_RULES}, B: DUPLICATE_USAGE_RULES}
    Gate(baseline, write=True).decide(ran(cases=[A]))
    assert entries(baseline) == {B: DUPLICATE_USAGE_RULES}
    assert tomllib.loads(baseline.read_text())["failures"]["usage/counted-once"]["note"] == "On purpose"


def test_crash_is_new_until_listed_and_then_a_warning(baseline):
    completed_run = merge_runs(ran("crash", cases=[A]), ran("doubled-usage", cases=[B]))
    assert found(Gate(baseline).decide(completed_run)) == [(A, "run/finishes")]
    decision = Gate(baseline, write=True).decide(completed_run)
    assert (decision.passed, found(decision)) == (True, [(A, "baseline/not-judged")])
    assert entries(baseline)[A] == {"run/finishes", *DUPLICATE_USAGE_RULES}

    timed_out = Gate(baseline).decide(run(TimingOutConverter(), [CASES[A]]))
    assert (timed_out.passed, found(timed_out)) == (False, [(A, "run/finishes")])


def test_timeout_is_never_recorded(baseline):
    completed_run = merge_runs(run(TimingOutConverter(), [CASES[A]]), ran(cases=[B]))
    assert not Gate(baseline, write=True).decide(completed_run).passed
    assert entries(baseline) == {A: DUPLICATE_USAGE_RULES}


def test_converter_that_finishes_nothing_gets_no_baseline(tmp_path):
    with pytest.raises(SetupError, match=r"finished no case.*no good"):
        Gate(tmp_path / "known.toml", write=True).decide(ran("crash"))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize("text", [b"version = 4", b"[project]", b"version = 1\nname = 'x'", b"\xff", b"<<<<<<< HEAD"])
def test_invalid_baseline_is_rejected(text, write, tmp_path):
    (path := tmp_path / "other.toml").write_bytes(text)
    with pytest.raises(SetupError, match=r"other\.toml"):
        Gate(path, write=write)


def test_forbidden_loss_fails_at_the_lost_fact():
    assert ran("declared-usage").passed
    assert ran("declared-usage", forbid_losses=["media"]).passed
    finding = ran("declared-usage", forbid_losses=["usage"]).verdict.findings[0]
    assert (finding.rule.loss, finding.recording.line) == ("usage", 3)
    assert "this run forbids the loss `usage`" in finding.message


def test_forbidden_losses_ignore_data_absent_from_the_recording():
    losses = ["tool_output", "call_links", "redacted_content", "usage", "timestamps"]
    assert run(cases=CASES.values(), forbid_losses=losses).verdict.findings == []
    with pytest.raises(SetupError, match="Cannot forbid the loss model"):
        run(forbid_losses=["model"])


def test_fidelity_is_required_overall_or_by_area():
    lossless, lossy = ran(), ran("declared-usage")
    assert Gate(min_fidelity=[100]).decide(lossless).passed
    assert Gate(min_fidelity=["calls=100%"]).decide(ran(cases=["authored/calls/exact-input"])).passed
    assert Gate(min_fidelity=[10, "identity=100"]).decide(lossy).passed
    for threshold in (100, "usage=1%"):
        assert found(Gate(min_fidelity=[threshold]).decide(lossy)) == [("", "gate/fidelity")]


@pytest.mark.parametrize("threshold", ["101", "-1", "0.95", "nan", "usage", "absent=50"])
def test_invalid_fidelity_is_a_setup_error(threshold):
    with pytest.raises(SetupError):
        Gate(min_fidelity=[threshold]).decide(ran())


def test_artifacts_are_from_the_latest_failure(tmp_path):
    (result,) = ran("crash", cases=[A], keep=tmp_path).results
    assert "ValueError: no good" in (result.kept / "stderr.txt").read_text()
    (result,) = ran("wrong-prompt", cases=[A], keep=tmp_path).results
    assert sorted(path.name for path in result.kept.iterdir()) == ["expected", "input", "output"]
    assert "Something else" in next((result.kept / "output").iterdir()).read_text()
    assert ran(cases=[A], keep=tmp_path).results[0].kept is None
    assert not result.kept.exists()


def test_nonempty_artifact_directory_is_rejected(tmp_path):
    (tmp_path / "authored").mkdir()
    with pytest.raises(SetupError, match="contains other files"):
        ran(keep=tmp_path)


@pytest.mark.parametrize("threshold", ["99", 99])
def test_min_fidelity_accepts_a_scalar(threshold):
    assert not Gate(min_fidelity=threshold).decide(ran("declared-usage", cases=[B])).passed
