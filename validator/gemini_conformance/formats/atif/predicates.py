"""Whether the value of a derivable ATIF field follows from the recording, or from the document's own steps."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from gemini_conformance.formats.atif.adaptation import compute_media_digest, list_media
from gemini_conformance.formats.atif.document import V1_NAMESPACE, Item, Step, Trajectory, get_namespace
from gemini_conformance.formats.atif.parts import DIGEST_PREFIX
from gemini_conformance.judge.entity_values import resolve_path
from gemini_conformance.judge.fields import tools
from gemini_conformance.judge.fields.claim import Claim, ClaimIndex
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.value_match import is_equivalent
from gemini_conformance.model.entities import ContentEntity, FileChange, Message, Revision, Usage
from gemini_conformance.model.session import AGENT
from gemini_conformance.util.digests import compute_sha256
from gemini_conformance.util.jsonio import JsonObject
from gemini_conformance.util.times import parse_timestamp


class AtifClaimIndex(ClaimIndex):
    @cached_property
    def times(self) -> set[datetime | None]:
        expected = self.alignment.expected
        values = [entity.value if isinstance(entity, Revision) else entity for entity in expected.entities]
        times = [value.timestamp for value in values]
        times += [
            thought.timestamp for value in values if isinstance(value, ContentEntity) for thought in value.thoughts
        ]
        times += iter_leaves([(value.other_values or {}).get("timestamp") for value in values])
        return expected.timestamps | set(map(parse_timestamp, times))

    @cached_property
    def models(self) -> set[str | None]:
        expected = self.alignment.expected
        values = [*expected.get_values(entity) for entity in expected.entities if isinstance(entity, Message | Usage)]
        return {value.model if isinstance(value, Message) else value.requested_model for value in values} - {None}

    @cached_property
    def media_digests(self) -> set[str | None]:
        return {
            compute_media_digest(part.data) for part in list_media(self.alignment.expected) if part.data is not None
        }


class AtifClaim(Claim, frozen=True, kw_only=True):
    """The value of `field` in the object `owner`, which is part of `item`."""

    index: AtifClaimIndex
    owner: JsonObject
    item: Item
    trajectory: Trajectory

    @property
    def covered_steps(self) -> list[Step]:
        """The steps that `item` summarizes: a trajectory's own, or a session's that are not copies."""
        if isinstance(self.item, Trajectory):
            return self.item.steps
        members = (
            other for other in self.trajectory.document.trajectories if other.session_id == self.trajectory.session_id
        )
        return [step for member in members for step in member.steps if not step.is_copy]


def is_recorded_time(claim: AtifClaim) -> bool:
    """A step's `start_time`, or without one its `end_time`, is compared as the time of its message."""
    return (
        claim.value == claim.owner.get("start_time", claim.value) or parse_timestamp(claim.value) in claim.index.times
    )


def is_summary_time(claim: AtifClaim) -> bool:
    if claim.trajectory.document.kind == "events":  # The SDK derived it.
        return True
    objects = [item.fields for step in claim.covered_steps for item in (step, *step.actions)]
    times = {parse_timestamp(fields.get(name)) for fields in objects for name in ("start_time", "end_time")}
    return not objects or parse_timestamp(claim.value) in times | claim.index.times


def is_token_total(claim: AtifClaim) -> bool:
    """Whether the value is the sum over the steps, or the recording's total where no trajectory has the rest."""
    name, trajectory = claim.field.removeprefix("total_"), claim.trajectory
    totals = {_sum_metric(claim.covered_steps, name)}
    related = _list_related_trajectories(trajectory)
    if trajectory.is_v1:  # v1 does not say whether subagents and copied steps count.
        totals.add(_sum_metric([step for step in trajectory.steps if not step.is_copy], name))
        totals.add(_sum_metric([*member.steps for member in related], name))
    if not any(member.is_discarded for member in related) or not isinstance(claim.item, Trajectory):
        totals.add(sum(getattr(usage, name) or 0 for usage in claim.session.get_all(Usage)))
    return claim.value in totals or not claim.index.alignment.is_intact


def _list_related_trajectories(root: Trajectory) -> list[Trajectory]:
    """Return `root` and its descendants in its document, where a parent precedes its children."""
    related = {root.id: root}
    for trajectory in root.document.trajectories:
        if trajectory.fields.get("parent_trajectory_id") in related:
            related[trajectory.id] = trajectory
    return list(related.values())


def _sum_metric(steps: Sequence[Step], name: str) -> Any:
    return sum(step.fields.get("metrics", {}).get(name, 0) for step in steps)


def is_cost_total(claim: AtifClaim) -> bool:
    total = _sum_metric(claim.covered_steps, "cost_usd")
    return not total or claim.trajectory.is_v1 or math.isclose(claim.value, total, rel_tol=1e-3, abs_tol=1e-6)


def is_step_total(claim: AtifClaim) -> bool:
    """v1 allows another count if the trajectory's `notes` explain it."""
    is_explained = claim.trajectory.is_v1 and "notes" in claim.trajectory.fields
    return claim.value == len(claim.covered_steps) or is_explained or not claim.index.alignment.is_intact


def is_llm_call_total(claim: AtifClaim) -> bool:
    return claim.value == sum(map(_count_llm_calls, claim.covered_steps)) or not claim.index.alignment.is_intact


def _count_llm_calls(step: Step) -> int:
    fields = step.fields
    if type(count := get_namespace(fields, V1_NAMESPACE).get("llm_call_count")) is int:
        return count
    has_output = "stop_reason" in fields or any("action_id" not in part for part in fields.get("content", ()))
    return "metrics" in fields or (fields["source"] == "agent" and has_output)


def is_duration_total(claim: AtifClaim) -> bool:
    start, end = (parse_timestamp(claim.item.fields.get(name)) for name in ("start_time", "end_time"))
    return not (start and end) or abs((end - start).total_seconds() * 1000 - claim.value) <= 1001


def are_ancestors(claim: AtifClaim) -> bool:
    return bool(claim.value[-1:] == list(filter(None, [claim.owner.get("parent_trajectory_id")])))


def is_depth(claim: AtifClaim) -> bool:
    if "ancestor_trajectory_ids" in claim.owner:
        return bool(claim.value == len(claim.owner["ancestor_trajectory_ids"]))
    return bool(claim.value) == ("parent_trajectory_id" in claim.owner)


def are_children(claim: AtifClaim) -> bool:
    listed = (other for other in claim.trajectory.document.trajectories if other.id in claim.value)
    return all(other.fields.get("parent_trajectory_id") == claim.trajectory.id for other in listed)


def matches_body(claim: AtifClaim) -> bool:
    """Whether each entry of a manifest list agrees with the record that it previews."""
    document = claim.trajectory.document
    bodies: dict[tuple[str, str | None], JsonObject] = {
        ("session", key): item.fields for key, item in document.sessions.items()
    }
    bodies |= {("trajectory", trajectory.id): trajectory.fields for trajectory in document.trajectories}
    entries = ((entry["type"], entry) for entry in claim.value)
    return not document.is_intact or all(
        _is_subset(entry[name], bodies.get((name, entry[f"{name}_id"]))) for name, entry in entries
    )


def _is_subset(preview: Any, body: Any) -> bool:
    if isinstance(preview, dict) and isinstance(body, dict):
        return all(_is_subset(value, body[key]) for key, value in preview.items() if key in body)
    return bool(preview == body)


def is_agent_name(claim: AtifClaim) -> bool:
    trunks = (other for other in claim.trajectory.document.trajectories if not other.is_discarded)
    return claim.value in (AGENT, *(trunk.fields.get("agent", {}).get("name") for trunk in trunks))


def is_placeholder_version(claim: AtifClaim) -> bool:
    return claim.trajectory.is_v1 or claim.value == "unknown"


def is_recorded_model(claim: AtifClaim) -> bool:
    """A step's model is compared with its message's, so only the trajectory's default is tested here."""
    return isinstance(claim.item, Step) or claim.value in claim.index.models or not claim.index.models


def is_in_context(claim: AtifClaim) -> bool:
    contexts = (message.text for message in claim.session.get_all(Message) if message.origin == "injected")
    return any(claim.value in text for text in contexts)


def is_stop_reason(claim: AtifClaim) -> bool:
    has_actions = bool(claim.owner.get("actions"))
    return claim.value in ("cancelled", "errored", "completed") or (claim.value == "tools" and has_actions)


def is_media_digest(claim: AtifClaim) -> bool:
    """Without a URI, the digest is compared as the media itself."""
    return "uri" not in claim.owner or claim.value in claim.index.media_digests


def is_from_input(claim: AtifClaim) -> bool:
    texts = [leaf for leaf in iter_leaves(claim.inputs) if isinstance(leaf, str)]
    paths = {resolve_path(claim.header, text) for text in (*texts, ".")}
    return resolve_path(claim.header, claim.value) in paths or any(
        claim.value in text or is_equivalent(text, claim.value) for text in texts
    )


def is_file_digest(claim: AtifClaim) -> bool:
    name = "text_before" if claim.field == "before_digest" else "text_after"
    texts = [getattr(change, name) for change in _iter_file_changes(claim)]
    texts += [arguments.get("content") for arguments in claim.inputs if name == "text_after"]
    return any(isinstance(text, str) and claim.value == DIGEST_PREFIX + compute_sha256(text) for text in texts)


def _iter_file_changes(claim: AtifClaim) -> Iterator[FileChange]:
    return (value for value in claim.index.get_related_values(claim.call) if isinstance(value, FileChange))


def is_exit_code(claim: AtifClaim) -> bool:
    """The CLI prints no exit code for a command that succeeds."""
    is_success = claim.result.status == "completed" and "Exit Code:" not in claim.result.text
    return tools.is_exit_code(claim) or (is_success and claim.value == 0)
