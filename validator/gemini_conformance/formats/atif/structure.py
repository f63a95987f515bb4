"""Check what ATIF states by structure: the order of steps, each step's source and calls, branches and copies."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from gemini_conformance.findings import quote_value
from gemini_conformance.formats.atif.document import Item, Step, Trajectory
from gemini_conformance.formats.atif.records import get_origin
from gemini_conformance.formats.atif.sessions import AtifSession
from gemini_conformance.judge import filters
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.align.ordering import Window, is_turn_pair
from gemini_conformance.judge.checks import authorship, history, lineage, messages, positions, usage
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.session_index import group_by
from gemini_conformance.model.entities import Entity, Message, ToolCall, UnknownEntity
from gemini_conformance.model.history import Rewind

_SYSTEM_HINT = (
    "Write `source: system` for context, summaries, notices and canned replies, or leave them out. "
    "The CLI also wrote a user message whose `displayContent` is the previous request."
)
_CALL_HINT = "Put each call on the step of the message whose `toolCalls` or `content` lists it."
_COMPACTION_HINT = "Write `compaction` only where the recording replaces or drops history, and name only those steps."
_SUMMARY_HINT = "Repeat `compaction.summary` in `content`, or leave `content` out."
_FORK_HINT = "Fork the branch after the last step that precedes its first one."


def point_at(item: Item, *path: str | int) -> Entity:
    """Return an entity that gives a finding the location of the field `path` of `item`."""
    return UnknownEntity(location=item.locate(*path))


class StructureCheck:
    def __init__(self, session: AtifSession, alignment: Alignment, outcomes: Outcomes) -> None:
        self._session, self._alignment, self._outcomes = session, alignment, outcomes
        self._expected, self._format_label = alignment.expected, alignment.format_label
        pairs: list[Pair[Any]] = [pair for pair in alignment.get_pairs(Message, ToolCall) if pair.actual]
        self._pairs_by_step = group_by(pairs, lambda pair: getattr(get_origin(pair.actual), "step", None))
        self._messages: dict[Step, Pair[Any]] = {
            step: pairs[0]
            for step, pairs in self._pairs_by_step.items()
            if step and isinstance(pairs[0].actual, Message)
        }

    def check_sources(self) -> None:
        for step, pair in self._messages.items():
            source, actual = step.fields["source"], pair.actual
            if pair.expected.is_harness and source != "system" and actual and actual.has_content:
                self._outcomes.violations[:] = [
                    violation
                    for violation in self._outcomes.violations
                    if violation.actual is not actual or violation.rule not in (authorship.ROLE, authorship.AUTHORSHIP)
                ]
                message = f"the CLI wrote {self._format_label(pair.core)}, but its `source` is {quote_value(source)}."
                self._outcomes.add_violation(
                    authorship.ROLE, message, pair.expected, actual, "role", advice=_SYSTEM_HINT
                )

    def check_call_steps(self) -> None:
        """A call is on the step of the message that lists it, or on that of the model call that made it."""
        for step, pairs in self._pairs_by_step.items():
            owner = self._messages.get(step) if step else None
            if not owner or not isinstance(owner.core, Message) or self._alignment.pairs.get(owner.core) is not owner:
                continue
            for pair in pairs[1:]:
                call = pair.core
                is_own_call = call.message_id == owner.core.native_id or call.requested_by
                if not is_own_call and (call.usage_key is None or call.usage_key != owner.core.usage_key):
                    message = f"{self._format_label(call)} is on the step of {self._format_label(owner.core)}."
                    self._outcomes.add_violation(usage.LINKED, message, pair.expected, pair.actual, advice=_CALL_HINT)

    def check_order(self, has_source_order: bool) -> None:
        """Without `seq`, the judge's order is only an interleaving of the trajectories, so this check replaces it."""
        outcomes, rule = self._outcomes, positions.SOURCE_ORDER
        if has_source_order and any(violation.rule is rule for violation in outcomes.violations):
            return
        outcomes.violations[:] = [violation for violation in outcomes.violations if violation.rule is not rule]
        outcomes.kept_counts.pop(rule, None)
        inversions = (*self._iter_inversions(trajectory.steps) for trajectory in self._session.trajectories)
        if (inversion := next(inversions, None)) is None:
            outcomes.add_kept(rule, self._alignment.header)
            return
        late, early = inversion
        message = f"{self._format_label(late.core)} comes after {self._format_label(early.core)}, but precedes it."
        outcomes.add_wrong(rule, replace(late, is_scored=True), "order", message)

    def _iter_inversions(self, steps: list[Step]) -> Iterator[tuple[Pair[Any], Pair[Any]]]:
        """Yield each turn that is too late, with a turn that it should precede."""
        highest_turn, highest_rank = None, -1
        for step in steps:
            calls = [pair for pair in self._pairs_by_step.get(step, ()) if isinstance(pair.core, ToolCall)]
            calls_by_item = {origin.item: pair for pair in calls if (origin := get_origin(pair.actual))}
            calls = [calls_by_item[action] for action in step.actions if action in calls_by_item]
            for first, second in pairwise(calls):
                is_revised = any(map(self._expected.get_revisions, (first.core, second.core)))
                if (
                    first.core.message_id == second.core.message_id
                    and first.core.order > second.core.order
                    and not is_revised
                ):
                    yield second, first
            if turn := self._get_turn(step):
                start, end = self._get_window(turn)
                if highest_turn and end < highest_rank:
                    yield turn, highest_turn
                if start > highest_rank:
                    highest_turn, highest_rank = turn, start

    def _get_turn(self, step: Step) -> Pair[Any] | None:
        """Return the message of `step` if it has content or thoughts, or else its first call."""
        pairs = self._pairs_by_step.get(step, ())
        return next((pair for pair in pairs if isinstance(pair.core, ToolCall) or is_turn_pair(pair)), None)

    def _get_window(self, pair: Pair[Any]) -> Window:
        """A step with only calls may be where its message is, although a call was completed later."""
        order_index = self._alignment.order_index
        start, end = order_index.get_turn_window(pair)
        if isinstance(pair.core, ToolCall) and (owner := self._expected_messages.get(pair.core.message_id)):
            return min(start, order_index.get_rank(owner)), max(end, order_index.get_rank(owner))
        return start, end

    @cached_property
    def _expected_messages(self) -> dict[str | None, Message]:
        return {message.native_id: message for message in self._expected.get_all(Message)}

    def check_branches(self) -> None:
        """The trunk has the surviving steps, and a discarded branch those that a rewind removed."""
        if self._session.trunk.is_v1:
            return
        rewinds, session = self._expected.get_all(Rewind), self._expected.session
        surviving_ids = filters.find_surviving_ids(session) if rewinds or self._session.branches else set()
        rewinds_by_id = {
            key: rewind for rewind in rewinds for key in rewind.removed_ids or () if key not in surviving_ids
        }
        misplaced: dict[Rewind, Pair[Any]] = {}
        rewinds_by_branch: dict[Trajectory, set[Rewind]] = {}
        for trajectory in self._session.trajectories:
            for turn in filter(None, map(self._get_turn, trajectory.steps)):
                message_id = self._expected.get_message_id(turn.core)
                if getattr(turn.expected, "is_harness", False) or message_id is None:
                    continue
                if not trajectory.is_discarded and message_id in rewinds_by_id:
                    misplaced.setdefault(rewinds_by_id[message_id], turn)
                elif message_id in rewinds_by_id:
                    rewinds_by_branch.setdefault(trajectory, set()).add(rewinds_by_id[message_id])
                elif trajectory.is_discarded and message_id in surviving_ids:
                    message = f"{self._format_label(turn.core)} is on a discarded branch, but no rewind removed it."
                    self._outcomes.add_violation(history.REWIND_SHOWN, message, turn.expected, turn.actual)
                    break
        for turn in misplaced.values():
            self._outcomes.add_absent(history.REWIND_SHOWN, replace(turn, is_optional=False), None, "the rewind")
        for branch in self._session.branches:
            self._check_fork(branch)
        self._mark_rewinds_kept({*own for own in rewinds_by_branch.values() if len(own) == 1} - misplaced.keys())

    def _mark_rewinds_kept(self, rewinds: set[Rewind]) -> None:
        """A branch states a rewind, its target and the removed messages, the first of which `$rewindTo` names."""
        absent_facts = self._outcomes.absent_facts.copy()
        self._outcomes.absent_facts.clear()
        for fact in absent_facts:
            rewind = fact.pair.core
            is_stated = rewind in rewinds and fact.rule in (history.REWIND_SHOWN, history.REWIND_TARGET)
            if is_stated and (fact.field != "rewind_to" or rewind.rewind_to in rewind.removed_ids):
                self._outcomes.add_kept(fact.rule, fact.pair)
            else:
                self._outcomes.absent_facts.append(fact)

    def _check_fork(self, branch: Trajectory) -> None:
        """The trunk's steps before the fork precede the branch, and the next that was never removed follows it."""
        trunk, first = self._session.trunk, next(filter(self._get_turn, branch.steps), None)
        turn = first and self._get_turn(first)
        if not (turn and branch.is_discarded and branch.fields.get("parent_trajectory_id") == trunk.id):
            return
        fork_id = next(step.fields["step_id"] for step in branch.steps if not step.is_copy) - 1
        start, end = self._get_window(turn)
        for step in trunk.steps:
            other = self._get_turn(step)
            if not other or getattr(other.expected, "is_harness", False):
                continue
            if other.core.position.segment != turn.core.position.segment:
                continue
            other_start, other_end = self._get_window(other)
            is_removed = self._expected.get_message_id(other.core) in self._expected.removal_reasons
            if not is_removed and (other_start > end if step.fields["step_id"] <= fork_id else other_end < start):
                side = "after" if step.fields["step_id"] <= fork_id else "before"
                message = (
                    f"the branch with {self._format_label(turn.core)} forks {side} {self._format_label(other.core)}."
                )
                location = point_at(branch, "parent_step_id")
                self._outcomes.add_violation(history.REWIND_TARGET, message, turn.expected, location, advice=_FORK_HINT)
                return

    def check_copies(self) -> None:
        """Consumers skip a step that is marked as a copy, so the session must have its original."""
        steps = [*trajectory.steps for trajectory in self._session.trajectories]
        if not (copies := [step for step in steps if step.is_copy and step.fields["source"] != "system"]):
            return
        originals = {(step.fields["source"], step.text.strip()) for step in steps if not step.is_copy}
        for step in copies if self._alignment.is_intact else ():
            if (step.fields["source"], step.text.strip()) not in originals:
                message = f"Step {step.fields['step_id']} is marked as a copy, but no other step has its content."
                self._outcomes.add_unexpected(lineage.NO_COPIES, message, point_at(step, "original_trajectory_id"))

    def check_compactions(self) -> None:
        removal_reasons, segment_count = self._expected.removal_reasons, len(self._expected.header.segments)
        for trajectory in self._session.trajectories:
            for step in [step for step in trajectory.steps if "compaction" in step.fields and not step.is_copy]:
                compaction, problem = step.fields["compaction"], None
                if step.text and compaction.get("summary", "") not in step.text and not trajectory.is_v1:
                    message = "The step's `content` does not contain its `compaction.summary`."
                    self._outcomes.add_violation(
                        messages.HARNESS_KEPT, message, None, point_at(step, "content"), advice=_SUMMARY_HINT
                    )
                step_ids = range(compaction.get("step_id_start", 0), compaction.get("step_id_end", -1) + 1)
                turns = (self._get_turn(other) for other in trajectory.steps if other.fields["step_id"] in step_ids)
                for turn in filter(
                    None, turns if segment_count == 1 and compaction.get("boundary") != "append" else ()
                ):
                    message_id = self._expected.get_message_id(turn.core)
                    if (
                        message_id
                        and message_id not in removal_reasons
                        and not getattr(turn.expected, "is_harness", False)
                    ):
                        problem = f"The compaction drops {self._format_label(turn.core)}, which stays in the history."
                if step not in self._messages and not removal_reasons and segment_count == 1 and not step.text:
                    problem = "The step is a compaction, but the recording drops no history."
                if problem:
                    location = point_at(step, "compaction")
                    self._outcomes.add_violation(history.PRUNE_SHOWN, problem, None, location, advice=_COMPACTION_HINT)
