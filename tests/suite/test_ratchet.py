import json
import re
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from gemini_conformance import Gate, Run, SetupError, load_cases, render, run, run_report
from gemini_conformance.suite.baseline import file
from gemini_conformance.suite.baseline.contents import BaselineContents, CaseBaseline, Item, compute_name_digest
from gemini_conformance.suite.converters import Function
from tests.suite.test_gating import A, B, entries, found, merge_runs, ran
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES, PROJECT, get_text, read_records, write_lines

MANY_CASES = [name for name in CASES if name.startswith(("authored/usage/", "authored/calls/"))]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


@pytest.fixture
def write_baseline(path):
    def write(completed_run, **options):
        assert Gate(path, write=True, **options).decide(completed_run).findings == []
        return Gate(path, **options)

    return write


def edit_baseline(path, change):
    """Apply `change` to the baseline, to simulate one written by another release of the kit."""
    change(contents := file.read_baseline(path))
    file.update_baseline(path, lambda _: contents)
    return Gate(path)


def simulate_upgrade(path, *added_names):
    """Make the baseline at `path` one that was written before the kit had the cases `added_names`."""

    def remove_cases(contents):
        contents.kit_cases -= len(added_names)
        contents.unjudged -= set(map(compute_name_digest, added_names))

    return edit_baseline(path, remove_cases)


def run_with_edit(edit_records, *mutation_names, cases=(A,)):
    def convert_and_edit(input_directory, output_directory):
        make_mutant_converter(*mutation_names)(input_directory, output_directory)
        for output_path in output_directory.glob("*.jsonl"):
            write_lines(output_path, edit_records(read_records(output_path)))

    return run(Function(convert_and_edit), [CASES[name] for name in cases])


def edit_nth_record(record_type, index, **values):
    def edit_records(records):
        record = [record for record in records if record["type"] == record_type][index]
        record.update(values)
        return [{key: value for key, value in record.items() if value is not None} for record in records]

    return edit_records


def list_errors(decision):
    return [finding for finding in decision.findings if finding.severity == "error"]


def test_file_quotes_no_text_or_id_of_a_recording(write_baseline, path, tmp_path):
    case = CASES["captured/basics/plain"]
    case.export(tmp_path / "own" / "case")
    converter = Function(make_mutant_converter("declared-thoughts", "wrong-prompt", "doubled-usage"))
    write_baseline(run(converter, load_cases(corpus=tmp_path / "own")), corpus=tmp_path / "own")
    assert tomllib.loads(path.read_text())["losses"]["reasoning/thought-kept"]["cases"].keys() == {"case"}
    (records,) = case.read_expected_sessions()
    values = [records[0]["sessionId"], *(record["id"] for record in records[1:]), *filter(None, map(get_text, records))]
    assert [value for value in values if value[:12] in path.read_text()] == []


@pytest.mark.parametrize(
    ("record_type", "values", "expected_rule"),
    [
        ("message", {"content": [{"type": "text", "text": "Corrupted"}]}, "baseline/more-findings"),
        ("message", {"role": 7}, "baseline/more-findings"),
        ("inference", {"ts": None}, "baseline/new-loss"),
    ],
    ids=["wrong-text", "invalid-value", "lost-time"],
)
def test_same_bug_in_another_record_fails(record_type, values, expected_rule, write_baseline):
    cases = ["authored/usage/growing-input"]
    first, last = (run_with_edit(edit_nth_record(record_type, index, **values), cases=cases) for index in (0, -1))
    decision = write_baseline(first).decide(last)
    assert not decision.passed
    assert expected_rule in {finding.rule.id for finding in list_errors(decision)}


def test_loss_of_another_field_of_the_same_record_fails(write_baseline):
    assert not write_baseline(ran("no-tool-count", cases=[B])).decide(ran("no-total", cases=[B])).passed


def test_baseline_is_independent_of_derived_ids(write_baseline, path):
    def randomize_ids(records):
        invented = {"type": "message", "id": uuid4().hex, "role": "user", "content": [{"type": "text", "text": "X"}]}
        return json.loads(json.dumps([*records, invented]).replace(":inference", f":{uuid4().hex}"))

    first, second = (run_with_edit(randomize_ids, "doubled-usage", "no-times") for _ in range(2))
    assert write_baseline(first).decide(second).findings == []
    text = path.read_text()
    write_baseline(second)
    assert path.read_text() == text


def test_writing_keeps_comments_in_position(write_baseline, path):
    write_baseline(ran("doubled-usage", "no-times"))
    text = "# First\n" + path.read_text().replace("[losses.", "# Above 'a' table\n[losses.") + "# Last\n"
    path.write_text(text.replace('note = ""', "note = '''a\n# [b'''  # Trailing"))
    for _ in range(2):
        write_baseline(ran("doubled-usage", "no-times"))
    for expected in ("# First\nversion", "# Above 'a' table\n[losses.", '"a\\n# [b"  # Trailing\n', "# Last\n"):
        assert path.read_text().count(expected) == 1
    write_baseline(ran())
    assert path.read_text().endswith("# Trailing\n# Above 'a' table\n# Last\n")


def test_declared_loss_fails_and_names_the_record(write_baseline):
    decision = write_baseline(ran()).decide(ran("declared-usage", cases=[B]))
    assert not decision.passed
    assert (B, "baseline/new-loss") in found(decision)
    assert re.fullmatch(r'A new loss: The token usage of "\w+" is not kept\.', list_errors(decision)[0].message)
    assert list_errors(decision)[0].recording.line
    assert "`inputTokens`" not in render(run_report(ran(), decision), "text")


def test_missing_record_is_one_failure_and_no_loss_of_each_field(write_baseline):
    case = "authored/calls/exact-input"
    assert found(write_baseline(ran(cases=[case])).decide(ran("no-results", cases=[case]))) == [(case, "results/kept")]


def test_new_loss_is_distinguished_from_known_losses(write_baseline):
    decision = write_baseline(ran("no-tool-count", cases=[B])).decide(ran("no-tool-count", "no-total", cases=[B]))
    finding, _ = list_errors(decision)
    assert finding.message.startswith("A new loss: The native `total` of")


def test_improvement_in_one_case_does_not_offset_a_loss_in_another(write_baseline):
    gate = write_baseline(Run([*ran("no-times", cases=[A]).results, *ran(cases=[B]).results]))
    decision = gate.decide(Run([*ran(cases=[A]).results, *ran("no-times", cases=[B]).results]))
    assert found(decision) == [(A, "baseline/improved"), (B, "baseline/new-loss"), (B, "times/other")]


def test_more_findings_fail_and_fewer_findings_warn(write_baseline):
    once, twice = ran("doubled-usage"), ran("doubled-usage")
    for result in twice.results:
        result.verdict.findings *= 2
    assert {rule for _, rule in found(write_baseline(once).decide(twice))} == {
        "baseline/more-findings",
        "usage/counted-once",
    }
    better = write_baseline(twice).decide(once)
    assert (better.passed, better.findings[0].rule.id) == (True, "baseline/improved")
    assert "--write-baseline" in better.findings[0].hint


def test_rule_with_many_cases_has_one_compact_entry(write_baseline, path):
    completed_run = ran("doubled-usage", cases=MANY_CASES)
    gate = write_baseline(completed_run)
    (entry,) = tomllib.loads(path.read_text())["failures"].values()
    assert entry["total"].startswith(f"{len(completed_run.verdict.findings)} findings in ")
    assert len(path.read_text().splitlines()) < 20
    assert all(gate.decide(Run([result])).findings == [] for result in completed_run.results)


@pytest.mark.parametrize(
    ("old", "new"),
    [('total = "', 'total = "1'), ('each = "', 'each = ".'), ('each = "', 'each = "x'), ("zeros =", "z = 1, zeros =")],
    ids=["total", "row too long", "odd mark", "seen"],
)
def test_inconsistent_counts_are_rejected(old, new, write_baseline, path):
    write_baseline(ran("doubled-usage", cases=MANY_CASES))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SetupError, match="counts of usage/counted-once do not match"):
        Gate(path)


def test_repeated_items_and_large_record_numbers_round_trip(path):
    items = Counter({Item("a/b", f"parts[{n % 12}]", n * 7): n % 3 + 1 for n in range(300)})
    cases = {"large": CaseBaseline(9, "abcd", items), "empty": CaseBaseline(1, "ef01")}
    file.update_baseline(path, lambda _: BaselineContents(cases))
    assert file.read_baseline(path).cases == cases


def test_concurrent_shards_write_the_same_baseline_as_one_run(write_baseline, path, tmp_path):
    completed_run = ran("doubled-usage", "no-times", cases=MANY_CASES)
    write_baseline(completed_run)
    gates = [Gate(tmp_path / "shared.toml", write=True) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda index: gates[index].decide(Run(completed_run.results[index::6])), range(6)))
    assert (tmp_path / "shared.toml").read_text() == path.read_text()
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["known.toml", "shared.toml"]


def test_new_case_is_reported_separately_from_regressions(write_baseline):
    completed_run = ran("wrong-prompt")
    decision = write_baseline(ran(cases=[A])).decide(completed_run)
    report = run_report(completed_run, decision)
    assert json.loads(render(report, "json"))["newCases"] == [B]
    text = render(report, "text")
    assert f"NEW FAIL {B}   messages/text-exact" in text
    assert f"FAIL {A}   messages/text-exact" in text
    assert "New to the baseline: 1 case, 1 failing." in text
    assert not write_baseline(ran(cases=[A])).decide(ran("wrong-prompt", cases=[B])).passed


def test_case_that_an_upgrade_adds_only_warns(write_baseline, path):
    write_baseline(ran("doubled-usage", cases=[A]))
    gate = simulate_upgrade(path, B)
    decision = gate.decide(ran("doubled-usage"))
    assert (decision.passed, found(decision)) == (True, [(B, "baseline/new-case"), (B, "usage/counted-once")])
    assert not gate.decide(ran("doubled-usage", "wrong-prompt")).passed


def test_upgrade_forgives_only_added_cases_until_they_are_written(write_baseline, path):
    unselected, added = "authored/usage/zeros", "authored/usage/growing-input"
    write_baseline(ran(cases=[A]))
    simulate_upgrade(path, B, added)
    gate = write_baseline(ran(cases=[B]))
    for name, passes in {added: True, B: False, unselected: False}.items():
        assert gate.decide(merge_runs(ran(cases=[A]), ran("wrong-prompt", cases=[name]))).passed == passes


@pytest.mark.parametrize("mutation", ["crash", "wrong-prompt"])
def test_upgrade_does_not_forgive_a_converter_that_fails_every_case(mutation, write_baseline, path):
    write_baseline(ran(cases=[A]))
    gate = simulate_upgrade(path, B)
    assert not gate.decide(ran(mutation, cases=[B])).passed
    assert gate.decide(merge_runs(ran(cases=[A]), ran(mutation, cases=[B]))).passed


def test_added_cases_do_not_lower_the_gated_fidelity(write_baseline, path):
    write_baseline(ran(cases=[A]))
    completed_run = merge_runs(ran(cases=[A]), ran("declared-usage", cases=[B]))
    assert not Gate(path, min_fidelity=100).decide(completed_run).passed
    simulate_upgrade(path, B)
    assert Gate(path, min_fidelity=100).decide(completed_run).passed


def test_facts_that_an_upgrade_adds_may_be_lost_but_no_others(write_baseline, path):
    write_baseline(ran("no-tool-count", cases=[B]))

    def remove_lost_facts(contents):
        recorded = contents.cases[B]
        recorded.facts -= recorded.lost.total()
        recorded.lost.clear()

    gate = edit_baseline(path, remove_lost_facts)
    same = gate.decide(ran("no-tool-count", cases=[B]))
    assert (same.passed, found(same)) == (True, [(B, "baseline/outdated")])
    assert not gate.decide(ran("no-tool-count", "no-total", cases=[B])).passed


def test_one_baseline_supports_separately_run_corpora(write_baseline, path, tmp_path):
    CASES[A].export(tmp_path / "own" / 'an "odd", name')
    custom_run = run(Function(make_mutant_converter("doubled-usage")), load_cases(corpus=tmp_path / "own"))
    write_baseline(custom_run, corpus=tmp_path / "own")
    assert write_baseline(ran("doubled-usage")).decide(custom_run).findings == []
    assert entries(path).keys() == {A, B, 'an "odd", name'}
    (tmp_path / "own").rename(tmp_path / "gone")
    assert found(Gate(path).decide(ran("doubled-usage"))) == [("", "baseline/stale")]


def test_example_of_the_docs_is_a_baseline(path):
    path.write_text(re.search(r"```toml\n(version.*?)```", (PROJECT / "docs/ci.md").read_text(), re.DOTALL)[1])
    assert list(entries(path)) == ["authored/usage/all-counts", "authored/usage/equal-reports"]
