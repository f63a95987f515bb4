"""Group errors by what explains them: a feature of the recordings, a missing declaration, or one field."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from gemini_conformance.findings import Finding, format_count
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.report.associations import NEARLY_ALL, Association, find_associations, get_symptom
from gemini_conformance.report.grouping import get_case_names, group_by
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.features.detection import FEATURES, find_features

_FEW_CASES = 3
_EXAMPLE_LENGTH = 200


class Cause(Struct):
    summary: str
    hint: str
    findings: list[Finding]
    """Those of the smallest case first."""
    feature: str | None = None
    pass_count: int = 0
    """How many more cases pass once this cause and those before it are fixed."""

    @property
    def rules(self) -> list[str]:
        """The rule IDs, most frequent first."""
        return [rule_id for rule_id, _ in Counter(finding.rule.id for finding in self.findings).most_common()]

    @property
    def example(self) -> Finding:
        """The first finding of the most frequent rule."""
        rule_id = self.rules[0]
        return next(finding for finding in self.findings if finding.rule.id == rule_id)

    @property
    def description(self) -> str:
        gain = f" Then {format_count(self.pass_count, 'more case')} would pass." if self.pass_count else ""
        return self.summary + gain

    @property
    def cases(self) -> set[str]:
        return get_case_names(self.findings)


def find_causes(errors: Iterable[Finding], verdicts: Mapping[str, Verdict], cases: Mapping[str, Case]) -> list[Cause]:
    """Return the causes of `errors`, in the order that makes the most cases pass soonest.

    `verdicts` and `cases` have every case that ran, by name. They are empty for a command that runs no cases.
    """
    sizes = {name: verdict.total.expected for name, verdict in verdicts.items()}
    errors = sorted(errors, key=lambda finding: (sizes.get(finding.case or "", 0), finding.case or ""))
    symptoms = group_by(errors, get_symptom)
    general_symptoms = {symptom for symptom, findings in symptoms.items() if _is_general(findings, verdicts)}
    # Another error in the same area of an entity that already has a general one is probably its side effect.
    general_errors = {_get_subject(f): get_symptom(f) for f in errors if get_symptom(f) in general_symptoms and f.field}
    specific_errors = [
        f for f in errors if get_symptom(f) not in general_symptoms and _get_subject(f) not in general_errors
    ]
    features = {name: find_features(case) for name, case in cases.items()} if specific_errors else {}
    causes = [_describe_feature(found, verdicts) for found in find_associations(specific_errors, features)]
    explained = {id(finding) for cause in causes for finding in cause.findings}

    def get_group_key(finding: Finding) -> object:
        if (symptom := get_symptom(finding)) not in general_symptoms:
            symptom = general_errors.get(_get_subject(finding), symptom)
        # A converter that loses a fact only sometimes has a bug, and should not declare the loss.
        if finding.undeclared_losses and (symptom in general_symptoms or finding.field == "declared_losses"):
            return "declaration"
        symptom_cases = case_sets[symptom]  # One bug often breaks several rules in the same few cases.
        return symptom_cases if len(symptom_cases) <= _FEW_CASES and symptom not in general_symptoms else symptom

    case_sets = {symptom: frozenset(get_case_names(findings)) for symptom, findings in symptoms.items()}
    for key, findings in group_by((f for f in errors if id(f) not in explained), get_group_key).items():
        causes.append(_describe_declaration(findings) if key == "declaration" else _describe_symptom(findings, cases))
    return _rank_causes(causes)


def _get_subject(finding: Finding) -> tuple[str | None, ...]:
    return finding.case, finding.session, finding.entity_key, finding.rule.area


def _count_applicable_cases(rule_id: str, verdicts: Mapping[str, Verdict]) -> int:
    """A rule with no facts, such as one against duplicates, applies to every case."""
    return sum(rule_id in verdict.rules for verdict in verdicts.values()) or len(verdicts)


def _is_general(findings: list[Finding], verdicts: Mapping[str, Verdict]) -> bool:
    """Whether a symptom needs no feature: it occurs nearly wherever it can, or no such fact is ever written."""
    rule = findings[0].rule
    tallies = [verdict.rules[rule.id] for verdict in verdicts.values() if rule.id in verdict.rules]
    if rule.area in ("baseline", "gate"):
        return True
    if findings[0].undeclared_losses and tallies and not any(tally.kept for tally in tallies):
        return True
    applicable_count = _count_applicable_cases(rule.id, verdicts)
    return applicable_count >= len(verdicts) / 4 and len(get_case_names(findings)) >= NEARLY_ALL * applicable_count


def _describe_feature(association: Association, verdicts: Mapping[str, Verdict]) -> Cause:
    names, feature_count = [association.feature, *association.alternatives[:2]], association.feature_case_count
    cause = Cause("", " ".join(FEATURES[name].advice for name in names), association.findings, association.feature)
    if feature_count == 1:
        failing = "the one case that has it fails"
    else:
        quantity = "all" if len(cause.cases) == feature_count else f"{len(cause.cases)} of the"
        failing = f"{quantity} {feature_count} cases that have it fail"
    others = f"{association.counterexample_count or 'none'} of the other {len(verdicts) - feature_count}"
    cause.summary = f"{' or '.join(f'`{name}`' for name in names)}: {failing}, and {others} ({_format_rules(cause)})."
    cause.summary += _format_example(cause)

    # A rule's own hint fits if the rule fails nearly wherever it applies, or if the feature is too common to say much.
    rule_findings = group_by(cause.findings, lambda finding: finding.rule.id)[cause.rules[0]]
    is_everywhere = len(get_case_names(rule_findings)) >= NEARLY_ALL * _count_applicable_cases(cause.rules[0], verdicts)
    if is_everywhere or feature_count > len(verdicts) / 5:
        cause.hint += f" {rule_findings[0].hint}"
    return cause


def _describe_declaration(findings: list[Finding]) -> Cause:
    *others, last = sorted({f"`{loss}`" for finding in findings for loss in finding.undeclared_losses})
    names = f"{', '.join(others)} and {last}" if others else last
    hint = "List the names in the output's `missing`, or write the facts."
    return Cause(f"Declaring {names} would fix {_format_extent(findings)}.", hint, findings)


def _describe_symptom(findings: list[Finding], cases: Mapping[str, Case]) -> Cause:
    cause = Cause("", "", findings)
    example = cause.example
    cause.hint = example.hint
    pointer = example.output and example.output.json_pointer
    field = f" at `{pointer or example.field}`" if example.field else ""
    more_rules = f" and {format_count(len(cause.rules) - 1, 'more rule')}" if len(cause.rules) > 1 else ""
    cause.summary = f"`{example.rule.id}`{field}{more_rules}: {_format_extent(findings)}.{_format_example(cause)}"
    if example.case and example.case in cases and len(cause.cases) <= min(_FEW_CASES, len(cases) / 10):
        cause.summary += f" {example.case} tests this: {cases[example.case].manifest.why}"
    return cause


def _format_example(cause: Cause) -> str:
    message = cause.example.message
    return f" For example: {message if len(message) <= _EXAMPLE_LENGTH else message[:_EXAMPLE_LENGTH] + '…'}"


def _format_rules(cause: Cause) -> str:
    return cause.rules[0] if len(cause.rules) == 1 else format_count(len(cause.rules), "rule")


def _format_extent(findings: list[Finding]) -> str:
    cases = get_case_names(findings)
    return format_count(len(findings), "finding") + (f" in {format_count(len(cases), 'case')}" if cases else "")


def _rank_causes(causes: list[Cause]) -> list[Cause]:
    """Order `causes` greedily by the cases that then pass, and set each one's `pass_count`."""
    pending = [(cause, cause.cases) for cause in causes]
    cause_counts = Counter(case for _, cases in pending for case in cases)
    ranked = []
    while pending:
        for cause, cases in pending:
            cause.pass_count = sum(cause_counts[case] == 1 for case in cases)
        pending.sort(key=lambda item: (-item[0].pass_count, -len(item[1]), -len(item[0].findings)))
        cause, cases = pending.pop(0)
        cause_counts.subtract(cases)
        ranked.append(cause)
    return ranked
