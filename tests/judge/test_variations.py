"""Every valid variation passes, alone and in combination."""

import random

import pytest

from tests.converters.detail_variations import DETAIL_VARIATIONS
from tests.converters.kit import ModifiedConverter, modify_records
from tests.converters.variations import VARIATIONS
from tests.support.files import CASES, HOME_CASES

ALLOWED_WARNINGS = ("losses/needless", "messages/harness-marked")
COMBINATIONS = {"all": VARIATIONS}
for seed in range(8):
    sampled = random.Random(seed).sample(VARIATIONS, len(VARIATIONS) // 2)
    COMBINATIONS[f"half-{seed}"] = [variation for variation in VARIATIONS if variation in sampled]


def get_findings(variations, whole_corpus):
    """Return the findings on the cases that `variations` modify, asserting that there is such a case."""
    converter = ModifiedConverter("", modify_records(lambda records: [variation(records) for variation in variations]))
    cases = (CASES | HOME_CASES).values() if whole_corpus else FAST_CASES
    verdicts = {case.name: verdict for case in cases if (verdict := converter.judge(case))}
    assert verdicts
    findings = [(name, finding) for name, verdict in verdicts.items() for finding in verdict.findings]
    return [(name, finding.message) for name, finding in findings if finding.rule.id not in ALLOWED_WARNINGS]


def is_slow_case(case):
    is_recapture = case.name.startswith(f"captured/{case.manifest.writer}/")
    return is_recapture or sum(path.stat().st_size for path in case.expected.iterdir()) > 100_000


FAST_CASES = [case for case in CASES.values() if not is_slow_case(case)]


@pytest.mark.parametrize("variation", VARIATIONS + DETAIL_VARIATIONS, ids=lambda variation: variation.__name__)
def test_variation_passes(variation, request):
    assert get_findings([variation], request.config.getoption("whole_corpus")) == []


@pytest.mark.parametrize("name", COMBINATIONS)
def test_combined_variations_pass(name, request):
    assert get_findings(COMBINATIONS[name], request.config.getoption("whole_corpus")) == []
