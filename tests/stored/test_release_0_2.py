"""Programs written for release 0.2.0 keep working, and its files still open.

`0.2.0/interface.json` lists its documented names. That release wrote the other files, which are never regenerated.
"""

import inspect
import json
import shutil
from pathlib import Path

import click
import jsonschema
import pytest

import gemini_conformance as kit
from gemini_conformance import report
from gemini_conformance.cli import commands
from gemini_conformance.suite.baseline.ratchet import Baseline
from gemini_conformance.suite.converters import Function
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES, get_text, read_records

STORED_DIRECTORY = Path(__file__).with_name("0.2.0")
INTERFACE = json.loads((STORED_DIRECTORY / "interface.json").read_bytes())
BASELINE_MUTATIONS = ("doubled-usage", "no-times")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED_DIRECTORY, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(("name", "members"), INTERFACE["api"].items(), ids=INTERFACE["api"])
def test_api_name_keeps_its_parameters_or_attributes(name, members):
    value = getattr(kit, name)
    if inspect.isfunction(inspect.unwrap(value)):
        assert list(inspect.signature(value).parameters)[: len(members)] == members
    else:
        assert set(members) <= set(dir(value))


@pytest.mark.parametrize(("name", "options"), INTERFACE["commands"].items(), ids=INTERFACE["commands"])
def test_command_keeps_its_options(name, options):
    command = commands
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    assert set(options) <= {flag for param in command.params for flag in param.opts + param.secondary_opts}


def test_rule_and_case_ids_are_permanent():
    assert [kit.explain(rule_id).id for rule_id in INTERFACE["rules"]] == INTERFACE["rules"]
    assert set(INTERFACE["cases"]) <= CASES.keys()


@pytest.mark.parametrize(
    ("mutations", "passes"),
    [
        (BASELINE_MUTATIONS, True),
        ((*BASELINE_MUTATIONS, "wrong-prompt"), False),
        ((*BASELINE_MUTATIONS, "declared-thoughts"), False),
    ],
    ids=["unchanged", "new-failure", "new-loss"],
)
def test_baseline_accepts_only_what_it_lists(mutations, passes, stored):
    names = [name for name in INTERFACE["cases"] if name.startswith(("authored/usage/", "authored/reasoning/"))]
    run = kit.run(Function(make_mutant_converter(*mutations)), [CASES[name] for name in names])
    assert kit.Gate(stored / "known-failures.toml").decide(run).passed == passes


def test_baseline_migrates_shard_by_shard(stored):
    path = stored / "known-failures.toml"
    path.write_text(path.read_text().replace("[losses.", "# Not needed\n[losses."))
    cases = [CASES[name] for name in INTERFACE["cases"] if name.startswith(("authored/usage/", "authored/reasoning/"))]
    run = kit.run(Function(make_mutant_converter(*BASELINE_MUTATIONS)), cases)
    for shard in (run.results[::2], run.results[1::2]):
        decision = kit.Gate(path).decide(run)
        assert decision.passed
        assert any("only counts, as in version 2" in finding.message for finding in decision.findings)
        kit.Gate(path, write=True).decide(kit.Run(shard))
    assert kit.Gate(path).decide(run).findings == []
    text = path.read_text()
    assert ("version = 3" in text, "no comments" in text) == (True, False)
    assert 'note = "Reported upstream"' in text
    assert "# Not needed\n[losses." in text


def test_baseline_forgives_only_the_cases_of_later_releases(stored):
    baseline = Baseline(stored / "known-failures.toml")
    added_names = {name for name, case in CASES.items() if baseline.is_added_by_upgrade(case)}
    assert added_names == CASES.keys() - set(INTERFACE["cases"])


def test_report_is_valid_under_the_current_schema():
    schema = json.loads(Path(report.__file__).with_name("report.schema.json").read_bytes())
    jsonschema.validate(json.loads((STORED_DIRECTORY / "report.json").read_bytes()), schema)


def test_numbered_outputs_are_valid_and_survive_another_conversion(stored):
    assert [kit.validate(path) for path in (stored / "converted").iterdir()] == [[], []]
    assert kit.convert(stored / "recordings", stored / "converted").passed
    records = [record for path in (stored / "converted").rglob("*.jsonl") for record in read_records(path)]
    assert set(map(get_text, records)) >= {"First", "One", "Second", "Two", "Third", "Three"}


def test_scrubbed_case_passes_the_reference_and_fails_a_mutant(stored):
    cases = kit.select_cases(corpus=stored / "cases")
    assert kit.run((), cases).verdict.total.fidelity == 1
    assert not kit.run(Function(make_mutant_converter("doubled-usage")), cases).passed
