"""Classify the outcomes of one session as kept, lost or violated, given its declared losses and the policy."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from gemini_conformance.findings import Finding, Place, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.invalid_lines import InvalidLines
from gemini_conformance.judge.labels import capitalize, rename_fields
from gemini_conformance.judge.losses import LOSS_DESCRIPTIONS, list_implied_losses
from gemini_conformance.judge.outcomes import Fact, OutcomeKind, Outcomes, Violation
from gemini_conformance.judge.policy import CODE_KEPT, INHERITED, NEEDLESS, REDACTION_DECLARED, SECRET_REDACTED, Policy
from gemini_conformance.judge.protocols import CandidateSession, OutputFormat
from gemini_conformance.judge.value_match import REDACTION_LIMIT, MatchLevel
from gemini_conformance.judge.vendor_data import VendorData
from gemini_conformance.judge.verdict import LossCause, LostFact, Tally, Verdict
from gemini_conformance.model.entities import ContentEntity, Entity
from gemini_conformance.model.positions import Location
from gemini_conformance.model.session import STANDING_LOSSES

_get_fact_key = attrgetter("rule.id", "pair.expected.key", "field", "what")


class Score:
    """The result of comparing a candidate with one expected session."""

    def __init__(self, alignment: Alignment, outcomes: Outcomes, candidate: CandidateSession, policy: Policy) -> None:
        self._alignment, self._candidate, self._is_in_scope = alignment, candidate, policy.is_in_scope
        self._expected, self._actual_header = alignment.expected, alignment.header.actual
        self._out_of_scope_losses = policy.out_of_scope_losses
        self._forbidden_losses = policy.forbidden_losses - self._expected.declared_losses
        implied_losses = list_implied_losses(candidate.session.declared_losses)
        self._accepted_losses = (candidate.session.declared_losses | implied_losses) - self._forbidden_losses
        self._applicable_losses: set[str | None] = set(implied_losses)
        self._kept_counts = Counter(outcomes.kept_counts)
        self._lost_facts: list[Fact] = []
        self._violated_facts: list[Fact] = []
        self._redacted_fact_keys: set[object] = set()
        self._violations: list[Violation] = []

        for fact in outcomes.absent_facts:
            self._score_absence(fact)
        for violation in outcomes.violations:
            self._score_violation(violation)
        for redacted_fact in outcomes.redacted_facts:
            self._score_redaction(*redacted_fact)
        for entity in (alignment.actual.header, *alignment.actual.entities) if candidate.leaking_orders else ():
            if entity.order in candidate.leaking_orders:
                message = f"{alignment.format_label(entity)} contains a probable credential."
                self._score_violation(Violation(SECRET_REDACTED, message, alignment.get_core(entity), entity))
        self._check_declarations(outcomes)

    @property
    def error_counts(self) -> tuple[int, int, int]:
        """The number of unexpected entities, of absent entities, and of all errors."""
        errors = [violation for violation in self._violations if violation.rule.severity == "error"]
        kinds = [violation.kind for violation in errors if violation.field is None]
        kinds += ["extra" for violation in errors if violation.field == "segments"]  # It read another file.
        return kinds.count("extra"), kinds.count("absent"), len(errors)

    def build_verdict(self, output_format: OutputFormat, accepted: Score | None) -> Verdict:
        """Report the findings of `accepted`, the closest alternative. A fact that only `self` violates is lost."""
        violated_facts = accepted._violated_facts if accepted else []
        violated_keys = set(map(_get_fact_key, violated_facts))
        lost_facts = self._lost_facts + [f for f in self._violated_facts if _get_fact_key(f) not in violated_keys]
        lost_facts.sort(key=lambda fact: (fact.pair.expected.order, fact.rule.id, fact.what))

        tallies: defaultdict[str, Tally] = defaultdict(Tally)
        for rule, count in self._kept_counts.items():
            if self._is_in_scope(rule, "kept"):
                tallies[rule.id].kept += count
        for fact in violated_facts:
            tallies[fact.rule.id].violated += 1

        # The facts of one entity are adjacent, and share these objects.
        get_label, get_origin = lru_cache(8)(self._alignment.format_label), lru_cache(8)(self._get_origin)
        session_id, lost = self._expected.header.session_id, []
        get_hint = cache(output_format.get_hint)
        for fact in lost_facts:
            tallies[fact.rule.id].lost += 1
            label, origin, key = get_label(fact.pair.core), get_origin(fact.pair.expected), fact.pair.expected.key
            cause, advice = self._get_loss_cause(fact, accepted), get_hint(fact.rule, None)
            lost.append(LostFact(fact.rule, fact.what, label, origin, session_id, key, fact.field, cause, advice))
        return Verdict(list(accepted._iter_findings(output_format)) if accepted else [], dict(tallies), 1, lost)

    def _get_loss_cause(self, fact: Fact, accepted: Score | None) -> LossCause | None:
        if accepted is not self and not (accepted and _get_fact_key(fact) in accepted._lost_fact_keys):
            # The fact is in input that the accepted alternative skips.
            has_all_files = accepted and len(accepted._expected.header.segments) == len(self._expected.header.segments)
            return "unterminated-line" if has_all_files else "recovered-file"
        if fact.pair.core.requirement == "optional" and not fact.pair.actual:
            return "malformed-line"
        return "redaction" if self._redacted_fact_keys and _get_fact_key(fact) in self._redacted_fact_keys else None

    @cached_property
    def _lost_fact_keys(self) -> set[object]:
        return set(map(_get_fact_key, self._lost_facts))

    def identify_finding(self, finding: Finding) -> Finding:
        """Return a validation `finding` with its session, entity key and field."""
        output, session_id = finding.output or Place(""), self._expected.header.session_id
        key, field = self._get_relative_key(output.line or 0), output.json_pointer or None
        return replace(finding, session=session_id, entity_key=finding.entity_key or key, field=finding.field or field)

    def _get_relative_key(self, order: int) -> str:
        """Identify the candidate's entity at `order` without its own key, which may differ between runs."""
        anchor_order, key = self._anchors[bisect_right(self._anchors, order, key=itemgetter(0)) - 1]
        return f"{key}+{order - anchor_order}" if order != anchor_order else key

    @cached_property
    def _anchors(self) -> list[tuple[int, str]]:
        """The order of each paired actual entity, with the key of the expected one, in order."""
        pairs = (self._alignment.header, *self._alignment.pairs_by_actual.values())
        return sorted([(0, self._expected.header.key), *((p.actual.order, p.core.key) for p in pairs if p.actual)])

    @cached_property
    def _invalid_lines(self) -> InvalidLines | None:
        classes = self._candidate.invalid_classes
        return None if classes is None else InvalidLines(self._alignment, classes)

    def _score_absence(self, fact: Fact) -> None:
        rule, pair = fact.rule, fact.pair
        self._applicable_losses.update((rule.loss,), *fact.waivers)
        undeclared_loss_sets = [waiver - self._accepted_losses for waiver in fact.waivers]
        if any(losses and losses <= self._out_of_scope_losses for losses in undeclared_loss_sets):
            return
        if fact.is_optional or rule.optional or rule.loss in self._accepted_losses or not all(undeclared_loss_sets):
            self._count_fact(self._lost_facts, fact)
            return
        self._count_fact(self._violated_facts, fact)
        if not self._candidate.is_intact and (not self._invalid_lines or self._invalid_lines.may_contain(fact)):
            return
        label = self._alignment.format_label(pair.core)
        message = f"{fact.what} of {label} is not in the output" if fact.what else f"{label} is not in the output"
        message += f", and {self._explain_undeclared(rule.loss)}.{fact.note}" if rule.loss else f".{fact.note}"
        if not fact.what and (reason := self._expected.removal_reasons.get(self._expected.get_message_id(pair.core))):
            message += f" It was {reason}, but it happened, and stays in the output."
        violation = Violation(rule, message, pair.expected, pair.actual, fact.field, "absent", fact.advice)
        self._score_violation(violation, [rule.loss] if rule.loss else ())

    def _score_violation(self, violation: Violation, undeclared_losses: Iterable[str] = ()) -> None:
        if self._is_in_scope(violation.rule, violation.kind):
            losses = tuple(sorted(set(undeclared_losses) - self._forbidden_losses))
            self._violations.append(replace(violation, undeclared_losses=losses))
        if violation.affected_fact:
            self._count_fact(self._violated_facts, violation.affected_fact, violation.kind)

    def _score_redaction(self, fact: Fact, level: MatchLevel, loss_rule: Rule) -> None:
        pair = fact.pair
        assert pair.actual
        redacted_part = replace(fact, what=f"the redacted part of {fact.what}")
        self._redacted_fact_keys.update(map(_get_fact_key, (redacted_part, replace(fact, rule=loss_rule))))
        subject = f"{fact.what} of {self._alignment.format_label(pair.core)}"
        if fact.replaced_code:
            message = f"{subject} has the code {quote_value(fact.replaced_code)} replaced as a credential."
            self._score_violation(Violation(CODE_KEPT, message, pair.expected, pair.actual, fact.field))
        is_redacted_by_reader = pair.actual.order in self._candidate.leaking_orders
        # A marker that both sides contain is recorded text, unless the reference inserted it.
        has_reference_markers = level is MatchLevel.SAME_REDACTION and pair.expected.is_truncated
        if level is MatchLevel.LEAKED and not is_redacted_by_reader:
            message = f"{subject} contains a probable credential."
            self._score_violation(Violation(SECRET_REDACTED, message, pair.expected, pair.actual, fact.field))
        elif level > MatchLevel.SAME_REDACTION or (has_reference_markers and not is_redacted_by_reader):
            self._applicable_losses.add("redacted_content")
            problems = [] if pair.actual.is_truncated else ["the record is not `truncated`"]
            if "redacted_content" not in self._accepted_losses:
                problems.append(self._explain_undeclared("redacted_content"))
            may_be_absent = loss_rule.optional or pair.is_optional or loss_rule.loss in self._accepted_losses
            if problems and self._actual_header and (level is not MatchLevel.OVER_REDACTED or may_be_absent):
                message = f"{subject} has replaced spans, but {' and '.join(problems)}."
                losses = ["redacted_content"] if pair.actual.is_truncated else []
                violation = Violation(REDACTION_DECLARED, message, pair.expected, pair.actual, fact.field, "absent")
                self._score_violation(replace(violation, affected_fact=redacted_part), losses)
                return
        if level is MatchLevel.OVER_REDACTED:
            text = pair.actual.text if isinstance(pair.actual, ContentEntity) else ""
            note = f" Too much of it is redacted{f': {quote_value(text, 40)}' if text else ''}."
            fact = replace(fact, rule=loss_rule, is_optional=pair.is_optional, note=note, advice=REDACTION_LIMIT)
            self._score_absence(fact)
        elif level is MatchLevel.REDACTED:
            self._count_fact(self._lost_facts, redacted_part)
        else:
            self._kept_counts[fact.rule] += pair.is_scored

    def _check_declarations(self, outcomes: Outcomes) -> None:
        expected, actual, field = self._expected.header, self._actual_header, "declared_losses"
        if not actual:
            return
        for reason, (rule, loss, entity) in reversed(outcomes.required_declarations.items()):
            self._applicable_losses.add(loss)
            if loss not in self._accepted_losses:
                message = f"{reason}, and {self._explain_undeclared(loss)}."
                self._score_violation(
                    Violation(rule, message, entity, actual, f"{field}[{loss}]", "undeclared"), [loss]
                )
        expected_losses = self._expected.declared_losses
        reported_losses = {loss for _, loss, _ in outcomes.required_declarations.values()}
        if losses := (expected_losses & {*STANDING_LOSSES, "tool_output"}) - self._accepted_losses - reported_losses:
            message = f"`missing` does not list {_format_losses(losses)}."
            self._score_violation(Violation(INHERITED, message, expected, actual, field, "absent"), losses)
        if losses := (self._accepted_losses & set(LOSS_DESCRIPTIONS)) - expected_losses - self._applicable_losses:
            message = f"`missing` lists {_format_losses(losses)}, but nothing of that kind is lost."
            claims = {**expected.claims, field: sorted(self._candidate.session.declared_losses - losses)}
            self._score_violation(Violation(NEEDLESS, message, replace(expected, claims=claims), actual, field))

    def _explain_undeclared(self, loss: str) -> str:
        is_forbidden = loss in self._forbidden_losses
        return f"this run forbids the loss `{loss}`" if is_forbidden else f"`missing` does not list `{loss}`"

    def _count_fact(self, facts: list[Fact], fact: Fact, kind: OutcomeKind = "absent") -> None:
        if fact.pair.is_scored and self._is_in_scope(fact.rule, kind):
            facts.append(fact)

    def _iter_findings(self, output_format: OutputFormat) -> Iterator[Finding]:
        """Yield the findings in the order of the expected session."""
        preceding_locations: dict[int, Location | None] = {}
        location = None
        for entity in (self._expected.header, *self._expected.entities) if self._violations else ():
            actual = self._alignment.header.actual if entity.order == 1 else self._alignment.get_actual(entity)
            location = preceding_locations[entity.order] = (actual and actual.location) or location
        format_entity = cache(lambda entity: output_format.format_entity(entity, self._expected))
        vendor_data = VendorData(self._alignment.actual)
        for violation in sorted(self._violations, key=_get_sort_key):
            expected, actual, field = violation.expected, violation.actual, violation.field
            message = rename_fields(violation.message, output_format.field_names)
            if actual and actual.location:
                json_pointer = output_format.get_json_pointer(actual, field and field.partition("[")[0])
                again = self._list_earlier_copies(violation)
                output = Place(actual.location.file, actual.location.line, again=again, json_pointer=json_pointer)
            elif location := preceding_locations.get(expected.order if expected else 0):
                output = Place(location.file, location.line, after=True)  # The absent entity belongs after this line.
            else:
                output = Place(self._candidate.file)
            if violation.kind == "absent" and expected and (found := vendor_data.find_value(expected, field)):
                message += (
                    f" The value is in {found}, but belongs {_format_destination(output_format, expected, field)}."
                )
            finding = Finding(
                violation.rule,
                f"In a revision: {message}" if self._alignment.actual.is_revision(actual) else capitalize(message),
                output,
                self._get_origin(expected),
                self._expected.header.session_id,
                expected=format_entity(expected) if expected else None,
                advice=violation.advice or output_format.get_hint(violation.rule, actual),
                entity_key=expected.key if expected else self._get_relative_key(actual.order if actual else 0),
                field=field,
                undeclared_losses=violation.undeclared_losses,
                is_absence=violation.kind == "absent",
            )
            hint = rename_fields(finding.hint, output_format.field_names)
            yield finding if hint == finding.hint else replace(finding, advice=hint)

    def _list_earlier_copies(self, violation: Violation) -> tuple[int, ...]:
        """Return the output line of the entity that an unexpected one duplicates."""
        first = self._alignment.get_actual(violation.expected) if violation.kind == "extra" else None
        is_copy = first is not violation.actual and type(first) is type(violation.actual)
        return (first.location.line,) if is_copy and first and first.location else ()

    def _get_origin(self, entity: Entity | None) -> Place:
        """Return the position of an expected `entity` in the recording."""
        if entity and (source := entity.source):
            return Place(source.segment, source.line, source.index, tuple(entity.repeated_lines))
        return Place(self._expected.header.segments[0]["name"])


def _get_sort_key(violation: Violation) -> tuple[bool, int, int, str]:
    expected, actual = violation.expected, violation.actual
    return not expected, expected.order if expected else 0, actual.order if actual else 0, violation.rule.id


def _format_destination(output_format: OutputFormat, expected: Entity, field: str | None) -> str:
    json_pointer = field and output_format.get_json_pointer(expected, field.partition("[")[0])
    return f"at `{json_pointer}` of its own record" if json_pointer else "in a record of its own"


def _format_losses(losses: Iterable[str]) -> str:
    return ", ".join(f"`{loss}`" for loss in sorted(losses))
