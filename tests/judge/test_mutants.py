"""Every mutant is detected by its own rule, and causes no unrelated finding."""

import json
from functools import cache
from itertools import islice

import pytest

from gemini_conformance import all_rules
from tests.converters.mutants import MUTANTS
from tests.support.files import CASES, parametrize_cases

# tests/suite has the converters that crash and hang, and tests/atif those that write invalid ATIF.
JUDGE_RULE_IDS = {key for key, rule in all_rules().items() if rule.area != "atif"} - {"run/finishes"}

parametrize_mutants = pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)


def sort_cases(mutant, cases):
    """Return `cases`, starting with those whose manifest lists the rule of `mutant`."""
    return sorted(cases, key=lambda case: mutant.rule not in case.manifest.rules)


@cache
def judge_mutant(mutant, case_name):
    return mutant.judge(CASES[case_name])


def get_violated_rules(mutant, case):
    """Return the rule IDs of the errors, and of the warnings that `mutant` is meant to cause."""
    findings = verdict.findings if (verdict := judge_mutant(mutant, case.name)) else ()
    return {finding.rule.id for finding in findings if finding.severity == "error" or finding.rule.id == mutant.rule}


@parametrize_mutants
def test_mutant_is_detected(mutant):
    """With `--whole-corpus`, test_finding_locality.py checks the violated rules on the remaining cases."""
    is_detected = False
    for case in sort_cases(mutant, CASES.values()):
        if is_detected and mutant.rule not in case.manifest.rules:
            break
        violated_rules = get_violated_rules(mutant, case)
        assert violated_rules <= {mutant.rule, *mutant.also}, case.name
        is_detected = is_detected or mutant.rule in violated_rules
    assert is_detected


def test_every_rule_has_a_mutant():
    assert {mutant.rule for mutant in MUTANTS} == JUDGE_RULE_IDS
    assert len({mutant.name for mutant in MUTANTS}) == len(MUTANTS)


@parametrize_cases()
def test_case_exercises_its_listed_rules(case):
    for rule in JUDGE_RULE_IDS & set(case.manifest.rules):
        assert any(rule in get_violated_rules(mutant, case) for mutant in MUTANTS if mutant.rule == rule), rule


def iter_detections(mutant, cases):
    """Yield `(case, verdict, finding)` for each of `cases` on which the rule of `mutant` reports a finding."""
    for case in sort_cases(mutant, cases):
        findings = verdict.findings if (verdict := judge_mutant(mutant, case.name)) else ()
        if finding := next((finding for finding in findings if finding.rule.id == mutant.rule), None):
            yield case, verdict, finding


def resolve_json_pointer(value, pointer):
    for token in pointer.split("/")[1:]:
        value = value[int(token) if isinstance(value, list) else token.replace("~1", "/").replace("~0", "~")]
    return value


@parametrize_mutants
def test_json_pointers_resolve_in_the_output_line(mutant):
    case, verdict, _ = next(iter_detections(mutant, CASES.values()))
    lines_by_file = {f"{index}.jsonl": data.split(b"\n") for index, data in enumerate(mutant.write(case))}
    for finding in verdict.findings:
        output = finding.output
        if output and output.json_pointer is not None:
            assert not output.after
            resolve_json_pointer(json.loads(lines_by_file[output.file][output.line - 1]), output.json_pointer)
        elif finding.field and output and output.line and not output.after:
            pytest.fail(f"{finding.rule.id} has the field {finding.field} but no JSON pointer")


def format_detection(mutant, case, verdict, finding):
    lines = [location and location.line for location in (finding.recording, finding.output)]
    facts = f"{verdict.total.kept} kept, {verdict.total.lost} lost, {verdict.total.violated} violated"
    return f"{mutant.name} on {case.name}\n  {finding.message}\n  lines {lines}; {len(verdict.findings)} found; {facts}"


def test_first_finding_of_each_mutant(snapshot):
    """Only authored cases are used, because captured ones change with the pinned writer."""
    cases = [case for case in CASES.values() if case.manifest.evidence == "authored"]
    reports = [
        format_detection(mutant, *detection)
        for mutant in MUTANTS
        for detection in islice(iter_detections(mutant, cases), 1)
    ]
    assert "\n".join(sorted(reports)) == snapshot
