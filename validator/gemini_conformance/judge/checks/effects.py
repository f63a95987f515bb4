"""The presence, call links and order of file changes and commits. The format checks their other fields."""

from typing import Any

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.checks.positions import SOURCE_ORDER
from gemini_conformance.judge.labels import format_call_link, format_label, get_line
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.model.entities import Entity, FileChange, VcsAction

FILE_CHANGE = Rule(
    "effects/file-change",
    "A successful `replace` or `write_file` gives one applied `file_change`. "
    "Any other needs such a call too, and its true status.",
    "Take the path from `resultDisplay.filePath`, and the operation from `isNewFile`.",
    "capture",
    loss="file_changes",
    source=f"ASR-028, ASR-057; {CONTRADICTION}",
)
FILE_CONTENT = Rule(
    "effects/file-content",
    "`before`, `after`, `patch` and `edits` are as recorded, never fabricated (ASR-029).",
    "Copy `originalContent`, `newContent` and `fileDiff` from `resultDisplay`.",
    "capture",
    optional=True,
    source=f"ASR-029; {CONTRADICTION}",
)
COMMIT = Rule(
    "effects/commit",
    "A shell call that ran `git commit` and printed `[branch id] subject` gives a `vcs` record. "
    "Any other action needs a shell call that ran it, and its true status.",
    "Write `commitPrefix` and `subject` with `evidence: parsed_output`. A commit in `git log` is not an action.",
    "capture",
    loss="commits",
    source=f"ASR-033, ASR-057; {CONTRADICTION}",
)
_RULES: dict[type, Rule] = {FileChange: FILE_CHANGE, VcsAction: COMMIT}


def check_effects(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_pairs(FileChange, VcsAction):
        expected, actual, rule = pair.expected, pair.actual, _RULES[type(pair.expected)]
        outcomes.check_presence(rule, pair)
        if isinstance(expected, VcsAction) and expected.commit_id:
            if isinstance(actual, VcsAction) and actual.commit_id:
                outcomes.add_kept(rule, pair)
            else:
                outcomes.add_absent(rule, pair, "commit_id", "the ID")
        if actual and alignment.has_wrong_call_link(pair):
            message = f"{format_label(pair.core)} is linked to another call, {format_call_link(actual)}."
            outcomes.add_violation(rule, message, pair.core, actual, "call_id")
        else:
            outcomes.add_optional(alignment.get_linked_call(actual), rule, pair, "call_id", "the link to the call")
    for actual in (*alignment.get_unpaired(FileChange), *alignment.get_unpaired(VcsAction)):
        label, status = format_label(actual), quote_value(actual.status)
        message = f"No call shows {label} with the status {status}, or not this often."
        outcomes.add_unexpected(_RULES[type(actual)], message, actual, alignment.get_linked_call(actual))


def check_effect_order(alignment: Alignment, outcomes: Outcomes) -> None:
    """Report the first effect that is out of order. Readers treat the last edit in the file as the latest (ASR-051)."""
    if alignment.order_index.out_of_order:
        return
    effects = [(pair.actual, pair) for pair in alignment.get_pairs(FileChange, VcsAction) if pair.actual]
    previous: Pair[Any] | None = None
    for actual, pair in sorted(effects, key=lambda effect: effect[0].order):
        call = alignment.get_actual(alignment.expected.get_call(pair.core))
        is_applied = pair.is_scored or actual.status == "completed"
        if call and call.order > actual.order:
            violation = f"comes before the call that made it (output line {get_line(call)})"
        elif is_applied and previous and (other := previous.actual) and _is_earlier(alignment, pair, previous):
            violation = f"comes after {format_label(other)} (output line {get_line(other)}), but was made before it"
        else:
            previous = pair if is_applied else previous
            continue
        outcomes.add_violation(SOURCE_ORDER, f"{format_label(actual)} {violation}.", pair.core, actual)
        return


def _is_earlier(alignment: Alignment, first: Pair[Any], second: Pair[Any]) -> bool:
    """An effect that the reference does not write is ordered by the result of its call."""
    if first.is_scored and second.is_scored:
        return bool(first.core.order < second.core.order)
    first_result, second_result = (alignment.expected.get_result(pair.core) or Entity() for pair in (first, second))
    return first_result.order < second_result.order
