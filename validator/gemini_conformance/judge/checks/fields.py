"""Apply field policies to each of a candidate's entities and to their parts."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from msgspec import structs

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.fields.claim import Claim, ClaimIndex
from gemini_conformance.judge.fields.policy import FieldPolicy, PolicyTable, resolve_policies
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.judge.value_match import MatchLevel, compare_values
from gemini_conformance.model.entities import Effect, Entity, Message
from gemini_conformance.model.history import DuplicateMessage
from gemini_conformance.model.parts import Part

NOT_RECORDED = Rule(
    "metadata/not-recorded",
    "A field that no recording holds is left out: an end time, a duration, the CLI's version, a person, "
    "an approval, a setting, a stop reason.",
    "Leave the field out. `lastUpdated` is not an end (ASR-009), the time between two lines is not a duration, "
    "and an outcome is not a decision (ASR-073).",
    "source",
    source=f"ASR-009, ASR-056, ASR-073; {CONTRADICTION}",
)
DERIVED = Rule(
    "metadata/derived",
    "A field that the reference does not write has a value that follows from the recording.",
    "Derive it as the table of fields says, or leave it out.",
    source=CONTRADICTION,
)

type _ClassPolicies = tuple[dict[str, FieldPolicy], dict[str, Any]]


class FieldCheck:
    """A check that applies `tables`. A format creates one, with `get_field_name` for the names in its messages."""

    def __init__(self, tables: list[PolicyTable], get_field_name: Callable[[type, str], str]) -> None:
        self._get_field_name = get_field_name
        self._get_policies: Callable[[type], _ClassPolicies] = cache(partial(_select_policies, tables))

    def __call__(self, alignment: Alignment, outcomes: Outcomes) -> None:
        index = ClaimIndex(alignment)
        for pair in alignment.all_pairs:
            is_message = not pair.is_scored and isinstance(pair.core, Message | DuplicateMessage)
            if is_message and alignment.pairs.get(pair.core) is pair and pair.expected is pair.core:
                pair = structs.replace(pair, is_scored=True)  # An optional message's native data is lost with it.
            self._check_entity(index, pair, outcomes)
            parts = getattr(pair.actual, "parts", ())
            for part in parts if parts != getattr(pair.expected, "parts", ()) else ():
                policies, _ = self._get_policies(type(part))
                for field, value in self._get_values(part).items():
                    self._check_claim(Claim(index, pair, field, value, None, part), policies[field], outcomes)

    def _check_entity(self, index: ClaimIndex, pair: Pair[Any], outcomes: Outcomes) -> None:
        expected, actual = pair.expected, pair.actual
        policies, _ = self._get_policies(type(actual or expected))
        expected_values = self._get_values(expected)
        actual_values = self._get_values(actual) if actual else {}
        for field, value in actual_values.items():
            policy, expected_value = policies[field], expected_values.pop(field, None)
            # An identical value of a truncated entity may contain a redaction, which must be declared.
            if value is not expected_value or expected.is_truncated:
                self._check_claim(Claim(index, pair, field, value, expected_value), policy, outcomes)
            elif policy.fact and policy.rule:
                outcomes.add_kept(policy.rule, pair)
        for field in expected_values if pair.is_scored else ():
            if (absent := policies.get(field)) and absent.fact and absent.rule:
                outcomes.add_absent(absent.rule, pair, field, absent.fact, is_optional=absent.is_optional)

    def _get_values(self, source: Entity | Part) -> dict[str, Any]:
        """Return the attributes and claims of `source` that are present and have a policy."""
        by_name, defaults = self._get_policies(type(source))
        values = {name: value for name, default in defaults.items() if (value := getattr(source, name)) is not default}
        if source.claims:
            values |= {name: value for name, value in source.claims.items() if name in by_name or name == "lineage"}
        if "lineage" in values:
            members = {f"lineage.{key}": value for key, value in values.pop("lineage").items()}
            values |= {name: value for name, value in members.items() if name in by_name}
        if isinstance(source, Effect):
            return {name: value for name, value in values.items() if value != by_name[name].unknown_value}
        return values

    def _check_claim(self, claim: Claim, policy: FieldPolicy, outcomes: Outcomes) -> None:
        rule, pair, value, expected_value = policy.rule, claim.pair, claim.value, claim.expected_value
        assert rule
        if not policy.fact:
            pair = create_unscored_pair(pair.expected, pair.actual, pair.core)
        level = compare_values(expected_value, value)
        # A text that only redaction changed is judged as redaction, and not as an alternative value.
        is_other_value = level is MatchLevel.DIFFERENT or (level > MatchLevel.SAME_REDACTION and not policy.is_text)
        field = "parts" if claim.part else claim.field
        name = f"`{self._get_field_name(type(claim.part or pair.actual), claim.field)}`" if level else ""
        if level is MatchLevel.SAME:
            outcomes.add_kept(rule, pair)
        elif is_other_value and policy.accepts and policy.accepts(structs.replace(claim, pair=pair)):
            if expected_value is not None:
                are_objects = isinstance(expected_value, dict) and isinstance(value, dict)
                is_complete = not are_objects or expected_value.keys() <= value.keys()
                outcomes.add_optional(is_complete, rule, pair, field, f"part of {policy.fact}")
        elif expected_value is not None:
            fact = policy.fact or name
            outcomes.compare_field(rule, pair, field, fact, expected_value, value, is_text=policy.is_text)
        elif pair.actual and (value != {} or policy.accepts):
            label = claim.index.alignment.format_label(pair.core)
            cause = "has none" if policy.accepts is None or policy.fact else "does not show that"
            message = f"{name} of {label} is {quote_value(value)}, but the recording {cause}."
            advice = f"What passes in {name}: {policy.note} Or leave it out." if policy.kind == "derivable" else None
            outcomes.add_unexpected(rule, message, pair.actual, pair.expected, field, advice=advice)


def _select_policies(tables: list[PolicyTable], model_class: Any) -> _ClassPolicies:
    """Return the policies that no other check applies, and their attributes' defaults, which mean an absent value."""
    all_policies = resolve_policies(model_class, *tables).items()
    policies = {name: policy for name, policy in all_policies if policy.rule and not policy.is_delegated}
    attributes = {name.partition(".")[0] for name in policies}
    return policies, {field.name: field.default for field in structs.fields(model_class) if field.name in attributes}
