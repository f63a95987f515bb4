"""Invariants of the judge: checks are independent, and every lost fact is listed."""

import random
import re
from collections import Counter

import pytest

from gemini_conformance.judge.checks import load_checks
from tests.converters.kit import get_reference_output
from tests.converters.mutants import MUTANTS
from tests.judge.harness import judge_lines, read_lines
from tests.support.files import CASES, PROJECT


def make_mutated_session(mutant):
    """Return the expected records and `mutant`'s output, for the first case that lists the mutant's rule."""
    for case in CASES.values():
        if mutant.rule in case.manifest.rules and (files := mutant.write(case)):
            return get_reference_output(case)[0], files[:1]
    return None


@pytest.fixture(scope="module")
def sessions():
    return list(filter(None, map(make_mutated_session, MUTANTS)))


def test_verdict_is_independent_of_check_order(sessions):
    generator = random.Random(0)
    for expected, lines in sessions:
        checks = [*load_checks(), *read_lines(lines).checks]
        generator.shuffle(checks)
        verdict, shuffled_verdict = judge_lines(expected, lines), judge_lines(expected, lines, checks=checks)
        assert Counter(shuffled_verdict.findings) == Counter(verdict.findings)
        assert (shuffled_verdict.rules, shuffled_verdict.lost) == (verdict.rules, verdict.lost)


def test_every_lost_fact_is_listed(sessions):
    verdicts = [judge_lines(expected, lines) for expected, lines in sessions]
    assert sum(verdict.total.lost for verdict in verdicts) > 100
    for verdict in verdicts:
        assert Counter(fact.rule.id for fact in verdict.lost) == +Counter(
            {rule_id: tally.lost for rule_id, tally in verdict.rules.items()}
        )


def test_documented_example_rule_runs():
    page, module = (PROJECT / "docs/development.md").read_text("utf-8"), {}
    exec(re.search(r"(?s)## Adding a rule.*?```python\n(.*?)```", page)[1], module)
    (expected,) = get_reference_output(CASES["captured/basics/plain"])
    checks = [value for name, value in module.items() if name.startswith("check_")]
    assert judge_lines(expected, expected, checks).rules["reasoning/one-part-each"].kept
