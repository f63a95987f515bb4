"""Express a session's history events in ATIF: rewound steps become branches, and pruned ones compaction ranges."""

import sys
from collections.abc import Iterable, Sequence

from gemini_conformance.formats.atif.step_groups import StepGroup
from gemini_conformance.model.entities import Entity, Message
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind

TRUNK = sys.maxsize
"""The rewind number of the steps that no rewind removes."""


class Branch:
    """The steps that rewind number `rewind_number` removed. They follow `fork_step`, which is in `parent`."""

    def __init__(self, rewind_number: int, parent: Branch | None, fork_step: StepGroup | None) -> None:
        self.rewind_number = rewind_number
        self.parent = parent
        self.fork_step = fork_step
        self.steps: list[StepGroup] = []
        self.children: list[Branch] = []


class _History:
    """What the history events did to each message. A duplicate represents the original messages that it repeats."""

    def __init__(self, entities: Sequence[Entity]) -> None:
        self.rewind_numbers: dict[str | None, int] = {}
        self._originals: dict[str, list[str]] = {}
        self._repeated_ids: set[str] = set()
        rewind_count = 0
        for entity in entities:
            restored_ids: Sequence[str] = ()
            if type(entity) is Message:
                self.rewind_numbers.pop(entity.native_id, None)
            elif type(entity) is Rewind:
                rewind_count += 1
                for message_id in self._resolve_ids(entity.removed_ids or ()):
                    self.rewind_numbers.setdefault(message_id, rewind_count)
            elif type(entity) is DuplicateMessage:
                self._originals[entity.native_id] = self._resolve_ids(entity.original_ids)
                self._repeated_ids.update(entity.original_ids)
                restored_ids = [entity.native_id]
            elif type(entity) is Insertion:
                restored_ids = entity.message_ids
            elif type(entity) is Reorder:
                restored_ids = entity.ordered_ids
            if restored_ids and self.rewind_numbers:
                for message_id in self._resolve_ids(restored_ids):
                    self.rewind_numbers.pop(message_id, None)

    def _resolve_ids(self, message_ids: Iterable[str]) -> list[str]:
        """Return `message_ids`, and the IDs of the messages that they repeat."""
        return list(
            {known for message_id in message_ids for known in (message_id, *self._originals.get(message_id, ()))}
        )

    def get_dropped_ids(self, prune: Prune) -> list[str]:
        """Return the IDs of the messages that `prune` removed, unless a duplicate replaced them."""
        return self._resolve_ids(set(prune.removed_ids) - self._repeated_ids)


def build_branches(entities: Sequence[Entity], steps: list[StepGroup]) -> Branch:
    """Distribute `steps` over a tree of branches, set their `step_id` and `compaction`, and return the trunk."""
    history = _History(entities)
    trunk = Branch(TRUNK, None, None)
    branches = {TRUNK: trunk}
    stack: list[tuple[StepGroup, Branch]] = []
    for step in steps:
        number = history.rewind_numbers.get(step.message_id, TRUNK)
        if (branch := branches.get(number)) is None:
            while stack and stack[-1][1].rewind_number < number:  # An earlier rewind removed that step.
                stack.pop()
            fork_step, parent = stack[-1] if stack else (None, trunk)
            branch = branches[number] = Branch(number, parent, fork_step)
            parent.children.append(branch)
        branch.steps.append(step)
        stack.append((step, branch))
        if (message := step.message) is not None and _is_summary(message):
            step.compaction = {"boundary": "replace", "summary": message.text}
    ranges = _add_compactions(entities, trunk, history)
    for branch in branches.values():  # A parent is created before its children.
        for step_id, step in enumerate(branch.steps, branch.fork_step.step_id + 1 if branch.fork_step else 1):
            step.step_id = step_id
    for step, first, last in ranges:
        step.compaction = {**(step.compaction or {}), "step_id_start": first.step_id, "step_id_end": last.step_id}
    return trunk


def _is_summary(message: Message) -> bool:
    return message.origin == "compaction" and message.role == "user"


def _add_compactions(
    entities: Sequence[Entity], trunk: Branch, history: _History
) -> list[tuple[StepGroup, StepGroup, StepGroup]]:
    """Return `(compaction step, first dropped step, last dropped step)` for each prune of contiguous trunk steps.

    The compaction step is the prune's summary, or else a placeholder that is added to `trunk`.
    """
    prunes = _pair_prunes_with_summaries(entities)
    if not prunes:
        return []
    steps = [step for step in trunk.steps if step.message is not None]
    indexes = {step.message_id: index for index, step in enumerate(steps)}
    dropped_indexes: set[int] = set()
    ranges = []
    for prune, summary in prunes:
        dropped = [indexes[message_id] for message_id in history.get_dropped_ids(prune) if message_id in indexes]
        dropped = [index for index in dropped if steps[index].order < (summary or prune).order]
        dropped_indexes.update(dropped)
        if not dropped or not dropped_indexes.issuperset(range(min(dropped), max(dropped))):
            continue
        if summary is not None and summary.native_id in indexes:
            step = steps[indexes[summary.native_id]]
        else:
            step = StepGroup(prune.order, None)
            step.compaction = {"trigger": "pruning", "boundary": "truncate"}
            trunk.steps.append(step)
        ranges.append((step, steps[min(dropped)], steps[max(dropped)]))
    trunk.steps.sort(key=lambda step: step.order)
    return ranges


def _pair_prunes_with_summaries(entities: Sequence[Entity]) -> list[tuple[Prune, Message | None]]:
    """A summary is in the snapshot that prunes, or is appended just before it."""
    pairs: list[tuple[Prune, Message | None]] = []
    summary: Message | None = None
    for entity in entities:
        if type(entity) is Prune:
            pairs.append((entity, summary))
            summary = None
        elif type(entity) is Message and _is_summary(entity):
            summary, position = entity, entity.position
            last = pairs[-1][0].position if pairs and pairs[-1][1] is None else None
            if last is not None and (last.segment, last.line) == (position.segment, position.line):
                pairs[-1], summary = (pairs[-1][0], entity), None
        elif type(entity) is Message and not entity.is_harness:
            summary = None
    return pairs
