"""Group lost facts by their cause, with advice on how to keep them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding
from gemini_conformance.judge.verdict import LossCause, LostFact, Verdict
from gemini_conformance.report.grouping import group_by

_CAUSES: dict[LossCause, tuple[str, str]] = {
    "recovered-file": (
        "The converter skips a file that gemini-cli would not load, although parts of it are intact.",
        "Read the intact messages of a truncated or damaged file, and write a `gap` for the rest. "
        "Read `x.json` too if it has messages that `x.jsonl` lacks.",
    ),
    "unterminated-line": (
        "The converter writes a gap for a last line that is complete, but has no LF.",
        "Parse a last line that has no LF, and write a gap only if it is not a complete JSON object.",
    ),
    "malformed-line": (
        "The converter skips records of a line in which one field has the wrong type.",
        "Ignore only the field with the wrong type, and convert the rest of its line.",
    ),
    "redaction": (
        "The converter redacts more text than the reference does.",
        "Replace only the credential's own characters, and keep the text around it.",
    ),
}
"""The description and the hint of each cause that affects the facts of many rules."""

_HINTS = {
    "effects/file-change": "Write a `file_change` for every applied edit, also one that a hook made or whose result "
    "it blocked. Without `resultDisplay`, derive the operation from the call and its output.",
    "extension/function-parts": "Copy each `functionCall` and `functionResponse` part, without its payload, "
    "to `ext.functionParts`.",
    "extension/native-fields": "Copy each native value that ASR has no field for to the extension field that is named.",
    "history/legacy-is-snapshot": "Write `ext.assembly: snapshot` on the header and every record of a legacy document.",
    "history/members": "Write `ext.source` on every message, and a `/members` record for each insertion, "
    "so that each segment's history can be replayed.",
    "history/order": "Write an `/order` record with the message IDs as a snapshot or patch reorders them.",
    "history/prune": "Write a `/prune` record with the IDs that a snapshot or patch removes from its own file.",
    "history/restatement": "Write a `/restated` record for a message that repeats earlier ones, "
    "with their IDs in `ext.repeats`.",
    "identity/source-format": "Write `producer.source: gemini-cli-chat-recording` on the header.",
    "lineage/parent parent_call_id": "Write the ID of the call that started the subagent as `parent.callId`.",
    "lineage/parent subagent_role": "Write the subagent's name as `parent.role`.",
    "lineage/scope": "Write `ext.scope` on the header: `primary` for `kind: main`, or `subagent`. "
    'For a subagent, also write `ext.lineage: {"relation": "spawnedBy", "basis": "native_structure"}`.',
    "messages/harness-kept": "Write the CLI's own context messages, summaries and notices, with `author: harness`.",
    "metadata/cwd": "Write the text of `.project_root` as `cwd` if its SHA-256 is the `projectHash`.",
    "metadata/not-recorded": "Write `requestedBy: user` on a call whose ID has the form `NAME-MILLISECONDS-HEX`.",
    "results/linked call_key": "If a call's ID is absent or reused, write the call's record `id` "
    "as `ext.call` of its result.",
    "times/other": "Set `ts` on every record, to the time of its message or call.",
}
"""By rule ID, or by rule ID and field, where the rule's own hint only says how to fix a wrong value."""

_OMISSION_CLAUSE = re.compile(", or leave (it|them) out")
_THOUGHT_RULE = "reasoning/thought-kept"


class Loss(Struct, frozen=True, gc=False):
    case: str | None
    fact: LostFact
    origin: LostFact
    """The absent record or thought that `fact` is a field of, or else `fact` itself."""

    @property
    def cause(self) -> str:
        """A `LossCause`, or the ID of a rule."""
        return self.origin.cause or self.origin.rule.id

    @property
    def hint(self) -> str:
        fact, rule = self.origin, self.origin.rule
        if fact.cause:
            return _CAUSES[fact.cause][1]
        if fact.advice and not fact.advice.startswith("Leave "):
            return _OMISSION_CLAUSE.sub("", fact.advice)
        return _HINTS.get(f"{rule.id} {fact.field}") or _HINTS.get(rule.id) or rule.hint

    def to_finding(self) -> Finding:
        return replace(self.fact.finding(self.case), advice=self.hint)


class LossGroup(Struct, dict=True):
    name: str
    losses: list[Loss]
    """Those of the smallest case first."""

    @property
    def count(self) -> int:
        return len(self.losses)

    @property
    def description(self) -> str:
        fact = self.losses[0].origin
        return _CAUSES[fact.cause][0] if fact.cause else fact.rule.statement

    @cached_property
    def hints(self) -> list[str]:
        """The distinct hints, starting with the one that keeps the most facts."""
        return [hint for hint, _ in Counter(loss.hint for loss in self.losses).most_common()]

    @property
    def example(self) -> Loss:
        """A loss that the first hint is about."""
        losses = [loss for loss in self.losses if loss.hint == self.hints[0]]
        return next((loss for loss in losses if loss.fact is loss.origin), losses[0])


def iter_losses(case: str | None, verdict: Verdict) -> Iterator[Loss]:
    containers = {
        (fact.session, fact.entity_key, fact.field): fact
        for fact in verdict.lost
        if fact.field is None or fact.rule.id == _THOUGHT_RULE
    }
    for fact in verdict.lost:
        session, key = fact.session, fact.entity_key
        yield Loss(case, fact, containers.get((session, key, None)) or containers.get((session, key, fact.field), fact))


def group_losses(losses: Iterable[Loss], get_name: Callable[[Loss], str] = lambda loss: loss.cause) -> list[LossGroup]:
    """Return the largest group first."""
    groups = (LossGroup(name, group) for name, group in group_by(losses, get_name).items())
    return sorted(groups, key=lambda group: (-group.count, group.name))
