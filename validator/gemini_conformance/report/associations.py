"""Find the features that separate the cases with some errors from the other cases."""

import math
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from pathlib import PurePosixPath
from statistics import median

from msgspec import Struct

from gemini_conformance.findings import Finding
from gemini_conformance.report.grouping import get_case_names, group_by
from gemini_conformance.suite.features.detection import FEATURES, VALUE_FEATURE_NAMES, FeatureLines, find_value_features
from gemini_conformance.util.jsonio import NotJsonError, decode

_MIN_G_STATISTIC = 10.0
"""Chance gives a larger G statistic in about one of 640 tests, and about 100 features are tested."""
_MIN_FAILURE_RATE = 0.5
"""Of the cases that have a feature, unless the findings are on the feature's own lines."""
_MIN_CONFOUNDED_FAILURE_RATE = 0.65
"""Where the failing cases have so many other features that the position of a finding proves nothing."""
NEARLY_ALL = 0.9


class Association(Struct):
    """The findings that a feature explains."""

    feature: str
    findings: list[Finding]
    feature_case_count: int
    counterexample_count: int
    """The number of cases without the feature that have the same symptoms."""
    score: float
    """0 if the data does not support the association."""
    alternatives: list[str] = []
    """The other features that explain the same findings equally well."""


def get_symptom(finding: Finding) -> tuple[str, str | None]:
    return finding.rule.id, finding.field


def find_associations(errors: list[Finding], features: Mapping[str, FeatureLines]) -> Iterator[Association]:
    """Yield the best association with the errors that are not yet explained. `features` has every case, by name."""
    removed_features = {id(finding): _find_removed_features(finding) for finding in errors}
    median_count = median(map(len, features.values())) if features else 0
    dense_cases = {case for case, case_features in features.items() if len(case_features) > 2 * median_count}
    while errors:
        symptoms = list(group_by(errors, get_symptom).values())
        candidates = [_associate(name, symptoms, features, dense_cases, removed_features) for name in FEATURES]
        best = max(candidates, key=lambda candidate: candidate.score)
        if not best.score:
            return
        ties = (other for other in candidates if other.score == best.score and other.findings == best.findings)
        best.alternatives = [other.feature for other in ties if other is not best]
        explained = set(map(id, best.findings))
        best.findings = [finding for finding in errors if id(finding) in explained]
        errors = [finding for finding in errors if id(finding) not in explained]
        yield best


def _find_removed_features(finding: Finding) -> set[str] | None:
    """Return the value features that the expected record has and the output's lacks, or None without both records."""
    if finding.field and finding.expected and finding.output and finding.output.text and not finding.is_absence:
        with suppress(NotJsonError):
            # An excerpt marks each cut with an ellipsis, which is not in the record.
            texts = (text.replace("…", "") for text in (finding.expected, finding.output.text))
            expected, actual = (find_value_features(decode(text.encode(errors="backslashreplace"))) for text in texts)
            return expected - actual
    return None


def _associate(
    name: str,
    symptoms: list[list[Finding]],
    features: Mapping[str, FeatureLines],
    dense_cases: set[str],
    removed_features: Mapping[int, set[str] | None],
) -> Association:
    """Collect the `symptoms` that are much more frequent in the cases with the feature `name` than in the others."""
    cases = {case for case, case_features in features.items() if name in case_features}
    other_count = len(features) - len(cases)
    findings: list[Finding] = []
    failing_cases: set[str] = set()
    for symptom_findings in symptoms:
        symptom_cases, area = get_case_names(symptom_findings), symptom_findings[0].rule.area
        inside, outside = len(symptom_cases & cases), len(symptom_cases - cases)
        is_significant = _compute_g_statistic(inside, len(cases), outside, other_count) >= _MIN_G_STATISTIC
        is_frequent = inside * other_count > 4 * outside * len(cases) and (is_significant or not outside)
        if is_frequent and (FEATURES[name].area in (None, area) or area == "run"):
            findings += [finding for finding in symptom_findings if finding.case in cases]
            failing_cases |= symptom_cases

    inside, outside = len(failing_cases & cases), len(failing_cases - cases)
    score = _compute_g_statistic(inside, len(cases), outside, other_count)
    local_count = sum(_is_on_lines(finding, features[finding.case or ""][name]) for finding in findings)
    locality = local_count / max(len(findings), 1)
    is_local = locality >= NEARLY_ALL and name not in VALUE_FEATURE_NAMES  # Most lines have some value feature.
    if failing_cases & cases <= dense_cases or FEATURES[name].area:
        has_failure_rate = inside >= _MIN_CONFOUNDED_FAILURE_RATE * len(cases)
    else:
        has_failure_rate = is_local or inside >= _MIN_FAILURE_RATE * len(cases)
    is_supported = score >= _MIN_G_STATISTIC and has_failure_rate and (outside <= inside / 3 or is_local)
    comparisons = [removed for finding in findings if (removed := removed_features[id(finding)]) is not None]
    if name in VALUE_FEATURE_NAMES and len(comparisons) > len(findings) / 2:
        # The records themselves show whether the converter removed it, which is better evidence than a frequency.
        is_supported = sum(name in removed for removed in comparisons) > len(comparisons) / 2
        score = 2 * (score + _MIN_G_STATISTIC)
    return Association(name, findings, len(cases), outside, score * (1 + locality) if is_supported else 0)


def _is_on_lines(finding: Finding, lines: Set[tuple[str, int | None]]) -> bool:
    if not (location := finding.recording):
        return False
    file_name = PurePosixPath(location.file).name
    return any((file_name, line) in lines for line in (location.line, *location.again))


def _compute_g_statistic(failing: int, total: int, other_failing: int, other_total: int) -> float:
    """Return the likelihood-ratio statistic for the hypothesis that two groups have different failure rates."""

    def compute_log_likelihood(count: int, size: int) -> float:
        return sum(part * math.log(part / size) for part in (count, size - count) if part)

    separate = compute_log_likelihood(failing, total) + compute_log_likelihood(other_failing, other_total)
    return 2 * (separate - compute_log_likelihood(failing + other_failing, total + other_total))
