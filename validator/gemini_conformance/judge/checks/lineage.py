"""Links between a parent session and its subagents."""

from gemini_conformance.findings import CONTRADICTION, Rule
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import create_unscored_pair
from gemini_conformance.model.entities import Header, ToolCall, ToolResult

PARENT = Rule(
    "lineage/parent",
    "`kind: subagent` in `chats/<parent>/<child>.jsonl` gives a `subagent` parent.",
    "Write `parent: {kind: subagent, session: gemini-cli:<parent>}`, taking `<parent>` from the directory name.",
    "capture",
    loss="subagents",
    source="profile (Lineage)",
)
CHILD = Rule(
    "lineage/child",
    "`toolCalls[].agentId` links the parent's call to the child's session.",
    "Write `subagent: {session: gemini-cli:<agentId>}` on the call or its result.",
    "capture",
    loss="subagents",
    source=f"ASR-057; {CONTRADICTION}",
)
SCOPE = Rule(
    "lineage/scope",
    "`kind: main` gives the scope `primary`. A subagent's is `subagent`, `spawnedBy` with `native_structure`.",
    "Write `ext.scope` and `ext.lineage` on the header as the format page shows.",
    "source",
    optional=True,
    source="profile (Lineage)",
)
NO_OTHER_PARENT = Rule(
    "lineage/no-other-parent",
    "The kind alone, the directory alone, a generic parent field or a shared ID gives no parent (ASR-042).",
    "Require both `kind: subagent` and the directory. `chats/archives` is not a session.",
    "source",
    source="ASR-042; profile (Lineage)",
)
NO_COPIES = Rule(
    "lineage/no-copies",
    "Nothing is marked as a copy: not a duplicate message, a shared ID, or history first seen in a snapshot.",
    "Leave out `copiedFrom` and `copiedThrough`, and declare `copies`. The recording does not identify the owner.",
    "source",
    source="ASR-042; profile (Lineage)",
)


def check_parent(alignment: Alignment, outcomes: Outcomes) -> None:
    pair = alignment.header
    expected, actual = _get_parent(pair.expected), _get_parent(pair.actual)
    rule = PARENT if expected else NO_OTHER_PARENT
    outcomes.compare_field(rule, pair, "parent_session_id", "the parent", expected, actual)


def check_subagent_links(alignment: Alignment, outcomes: Outcomes) -> None:
    """A subagent's session ID may be on the call, on its result, or on both."""
    results = [result for result in alignment.actual.get_all(ToolResult) if result.subagent_session_id]
    ids_by_call = {alignment.get_linked_call(result): result.subagent_session_id for result in results}
    for pair in alignment.get_pairs(ToolCall, ToolResult):
        call, actual_id = alignment.expected.get_call(pair.core), getattr(pair.actual, "subagent_session_id", None)
        expected_id = call.subagent_session_id if call else None
        if pair.core is call and pair.is_scored:
            actual_ids = {actual_id, ids_by_call.get(call)} - {None}
            actual_id = next(iter(actual_ids - {expected_id} or actual_ids), None)  # Prefer a wrong one.
            outcomes.compare_field(CHILD, pair, "subagent_session_id", "the subagent", expected_id, actual_id)
        elif actual_id and not (pair.is_scored and alignment.get_linked_call(pair.actual)):
            unscored_pair = create_unscored_pair(pair.expected, pair.actual, pair.core)
            outcomes.compare_field(CHILD, unscored_pair, "subagent_session_id", "the subagent", expected_id, actual_id)


def _get_parent(header: Header | None) -> dict[str, str] | None:
    session_id = header.parent_session_id if header else None
    return {"kind": header.parent_kind, "session": session_id} if header and session_id is not None else None
