"""The checks that only ATIF needs."""

from collections.abc import Set
from functools import partial
from typing import Any

from gemini_conformance.findings import quote_value
from gemini_conformance.formats.asr.checks import check_extra_native_records
from gemini_conformance.formats.asr.policies import ASR_POLICIES
from gemini_conformance.formats.atif import policies
from gemini_conformance.formats.atif.document import V1_NAMES, Item, KeyPath, Trajectory
from gemini_conformance.formats.atif.field_names import get_field_name
from gemini_conformance.formats.atif.predicates import AtifClaim, AtifClaimIndex
from gemini_conformance.formats.atif.records import get_origin
from gemini_conformance.formats.atif.sessions import AtifSession
from gemini_conformance.formats.atif.structure import StructureCheck, point_at
from gemini_conformance.formats.atif.waivers import apply_waivers
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.checks import extension, reasoning
from gemini_conformance.judge.checks.fields import FieldCheck
from gemini_conformance.judge.fields.table import POLICIES
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.protocols import Check
from gemini_conformance.model.entities import UnknownEntity
from gemini_conformance.model.positions import Location
from gemini_conformance.util.jsonio import JsonObject

_ENTITY_FIELD_CHECK = FieldCheck([POLICIES, ASR_POLICIES], get_field_name)


def create_checks(
    session: AtifSession,
    extension_errors: list[tuple[Location, str]],
    signature_orders: Set[int],
    has_source_order: bool,
) -> list[Check]:
    """The waivers and the check of the structure revise earlier outcomes, so the order matters."""
    return [
        _ENTITY_FIELD_CHECK,
        check_extra_native_records,
        partial(apply_waivers, session),
        partial(_check_structure, session, has_source_order),
        partial(_check_fields, session),
        partial(_report_screened_entities, extension_errors, signature_orders),
    ]


def _check_structure(session: AtifSession, has_source_order: bool, alignment: Alignment, outcomes: Outcomes) -> None:
    check = StructureCheck(session, alignment, outcomes)
    check.check_sources()
    check.check_call_steps()
    check.check_order(has_source_order)
    check.check_branches()
    check.check_copies()
    check.check_compactions()


def _report_screened_entities(
    extension_errors: list[tuple[Location, str]], signature_orders: Set[int], alignment: Alignment, outcomes: Outcomes
) -> None:
    for location, message in extension_errors:
        outcomes.add_violation(extension.SHAPE, message, None, UnknownEntity(location=location))
    for entity in (alignment.actual.header, *alignment.actual.entities) if signature_orders else ():
        if entity.order in signature_orders:
            message = "The extension contains a `thoughtSignature`."
            outcomes.add_violation(reasoning.NO_SIGNATURE, message, alignment.get_core(entity), entity)


def _check_fields(session: AtifSession, alignment: Alignment, outcomes: Outcomes) -> None:
    """Apply the policies of the fields that the session model does not have."""
    index = AtifClaimIndex(alignment)
    pairs = {origin.item: pair for pair in reversed(alignment.all_pairs) if (origin := get_origin(pair.actual))}
    for trajectory in session.trajectories:
        document = trajectory.document
        check_item = partial(_check_item, outcomes, index, trajectory)
        # A record that several sessions share is checked with the first of them.
        if document.meta and trajectory is document.trajectories[0]:
            check_item(document.meta, "DocumentMeta", alignment.header)
        first = next(other for other in document.trajectories if other.session_id == trajectory.session_id)
        if trajectory is first and (session_record := document.sessions.get(trajectory.session_id)):
            check_item(session_record, "Session", alignment.header)
        check_item(trajectory, "Trajectory", alignment.header)
        for step in trajectory.steps:
            if not step.is_copy:
                check_item(step, "Step", pairs.get(step, alignment.header))
            for action in step.actions:
                if action in pairs:  # Otherwise it is a copy, or is reported as unexpected.
                    check_item(action, "Action", pairs[action])


def _check_item(
    outcomes: Outcomes, index: AtifClaimIndex, trajectory: Trajectory, item: Item, item_type: str, pair: Pair[Any]
) -> None:
    def check_object(fields: JsonObject, object_type: str, path: KeyPath) -> None:
        field_policies = policies.get_field_policies(object_type)
        if object_type == "ReasoningContent" and fields.get("text") and not trajectory.is_v1:
            fields = {"summarized": False} | fields  # The default, which claims the verbatim chain of thought.
        for name, value in fields.items():
            policy = field_policies.get(name) or field_policies.get(policies.OTHER_FIELDS)
            if policy is None or name == "actions" or value == []:
                continue
            if policies.is_nested(policy):
                children = enumerate(value) if isinstance(value, list) else [(None, value)]
                for child_index, child in children:
                    child_path = (*path, name) if child_index is None else (*path, name, child_index)
                    check_object(child, policies.NESTED_TYPES[name], child_path)
            elif policy.rule and not policy.is_delegated:
                claim = AtifClaim(pair, name, value, None, index=index, owner=fields, item=item, trajectory=trajectory)
                if policy.accepts and policy.accepts(claim):
                    continue
                keys = [key for key in (*path, name) if isinstance(key, str)]
                shown_name = V1_NAMES.get(name, name) if trajectory.document.kind == "v1" and path else ".".join(keys)
                cause = (
                    "which the recording and the steps do not show" if policy.accepts else "but the recording has none"
                )
                message = (
                    f"`{shown_name}` of {index.alignment.format_label(pair.core)} is {quote_value(value)}, {cause}."
                )
                advice = f"What passes in `{shown_name}`: {policy.note}" if policy.accepts else None
                location = point_at(item, *path, name)
                outcomes.add_violation(policy.rule, message, pair.expected, location, ".".join(keys), advice=advice)

    check_object(item.fields, item_type, ())
