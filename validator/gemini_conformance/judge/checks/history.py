"""Rewinds, prunes, reorderings, duplicate messages, the history that survives them, and revisions."""

from typing import Any

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge import entity_values
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.align.pairing import RevisionMatch
from gemini_conformance.judge.checks.usage import COUNT_LABELS
from gemini_conformance.judge.entity_values import get_listed_ids
from gemini_conformance.judge.labels import format_label
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.value_diff import format_difference
from gemini_conformance.judge.value_match import is_equivalent
from gemini_conformance.model.entities import Entity, Header, Message, SessionUpdate, Usage
from gemini_conformance.model.history import DuplicateMessage, Insertion, Prune, Reorder, Rewind
from gemini_conformance.model.replay import replay_histories

REWIND_SHOWN = Rule(
    "history/rewind-shown",
    "Each `$rewindTo` gives a `/rewind` record, and nothing else does.",
    "Write the record as the format page shows. A gap does not show a rewind.",
    "capture",
    loss="revision_history",
    source="ASR-057; profile (Revisions and rewind)",
)
REWIND_TARGET = Rule(
    "history/rewind-target",
    "`$rewindTo` names the first message removed. The target is the one before it on the segment's history, "
    "or null. An absent name clears the history.",
    "Replay the segment's history, snapshots included, and take the last message that stays.",
    "source",
    optional=True,
    source="profile (Revisions and rewind)",
)
PRUNE_SHOWN = Rule(
    "history/prune",
    "A `/prune` record names all, and only, what a snapshot or patch removed from its own segment.",
    "Compare a snapshot with the history of its own file. A resume stub prunes nothing from another.",
    "capture",
    optional=True,
    source="profile (Revisions and rewind)",
)
ORDERING_DECLARED = Rule(
    "history/ordering-declared",
    "A snapshot or patch that reorders the history needs `ordering` declared. It is not a branch.",
    "Add `ordering` to `missing` when messages that stay change order. Inserting or restoring is not reordering.",
    "source",
    loss="ordering",
    source="profile (Revisions and rewind)",
)
ORDER_SHOWN = Rule(
    "history/order",
    "An `/order` record gives the native order after a reordering.",
    "List the segment's message IDs as the snapshot or patch leaves them.",
    "source",
    optional=True,
    source=CONTRADICTION,
)
RESTATEMENT = Rule(
    "history/restatement",
    "A `/restated` record names the removed messages that a rewrite wrote again. A prompt typed twice is not one.",
    "Apply the three conditions on the format page.",
    "capture",
    optional=True,
    source=CONTRADICTION,
)
SURVIVORS = Rule(
    "history/members",
    "With `/members` records, the extension rebuilds each segment's surviving history.",
    "Put each ID after the one that it follows in the segment's history.",
    "capture",
    optional=True,
    source=CONTRADICTION,
)
REVISION_KEPT = Rule(
    "history/revision-kept",
    "When a final fact changes, each other value is a `/revision` record. Growth and re-encoding are not revisions.",
    "Write the values outside the core record, masked ones too, as the format page shows.",
    "source",
    loss="revision_history",
    source="profile (Revisions and rewind)",
)
SUPERSEDES = Rule(
    "history/supersedes",
    "Each value after the first names the record of the one before in `ext.supersedes`.",
    "Chain the values in the order that the recording gives them, the core record among them.",
    "source",
    loss="revision_history",
    source="profile (Revisions and rewind)",
)
LEGACY_IS_SNAPSHOT = Rule(
    "history/legacy-is-snapshot",
    "A legacy document is snapshot assembly throughout: no revision, rewind or prune is claimed for it.",
    "Write `ext.assembly: snapshot` or nothing, and no history records.",
    "source",
    optional=True,
    source="profile (Notes)",
)


_PRESENCE_RULES: dict[type, Rule] = {Rewind: REWIND_SHOWN, Prune: PRUNE_SHOWN, Reorder: ORDER_SHOWN}
_EVENT_NAMES: dict[type[Rewind | Prune | Reorder], str] = {Rewind: "rewind", Prune: "prune", Reorder: "order"}


def check_history_events(alignment: Alignment, outcomes: Outcomes) -> None:
    for event_type, name in _EVENT_NAMES.items():
        for actual in alignment.get_unpaired(event_type):
            message = f"The recording has no {name} here: {quote_value(get_listed_ids(actual))}."
            outcomes.add_unexpected(_select_rule(alignment, _PRESENCE_RULES[event_type]), message, actual)
    pairs: list[Pair[Any]] = alignment.get_core_pairs(Rewind, Prune, Reorder)
    required_ids = _get_required_message_ids(alignment) if pairs else set()
    for pair in pairs:
        core = pair.core
        note = f" The recording rewinds to {quote_value(core.rewind_to, 44)}." if isinstance(core, Rewind) else ""
        outcomes.check_presence(_PRESENCE_RULES[type(core)], pair, note)
        if isinstance(core, Rewind) and pair.actual and core.target_id != pair.actual.target_id:
            message = f"The rewind's target {format_difference(core.target_id, pair.actual.target_id)}."
            outcomes.add_wrong(REWIND_TARGET, pair, "target_id", message)
        elif isinstance(core, Rewind):
            outcomes.add_optional(pair.actual, REWIND_TARGET, pair, "target_id", "the target")
        _check_listed_ids(outcomes, pair, required_ids)
    moves = [insertion for insertion in alignment.expected.get_all(Insertion) if insertion.is_reordering]
    if reorderings := [*alignment.expected.get_all(Reorder), *moves]:
        outcomes.require_declaration(ORDERING_DECLARED, "ordering", "The history is reordered", reorderings[0])


def check_duplicate_messages(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_core_pairs(DuplicateMessage):
        core, actual = pair.core, pair.actual if isinstance(pair.actual, DuplicateMessage) else None
        if core.requirement != "unscored":
            original_ids = list(core.original_ids), list(actual.original_ids) if actual else None
            outcomes.compare_field(RESTATEMENT, Pair(core, actual, core), "original_ids", "`repeats`", *original_ids)
    for actual in alignment.get_unpaired(DuplicateMessage):
        message = f"Message {quote_value(actual.native_id, 44)} is not a duplicate of a removed message."
        outcomes.add_violation(RESTATEMENT, message, alignment.expected.get_by_key(actual.native_id), actual)


def check_surviving_history(alignment: Alignment, outcomes: Outcomes) -> None:
    for actual in alignment.get_unpaired(Insertion):
        message_ids, after_id = quote_value(actual.message_ids, 60), quote_value(actual.after_id, 44)
        message = f"The messages {message_ids} never join a history after {after_id}, or not this often."
        outcomes.add_violation(SURVIVORS, message, None, actual, "message_ids")
    histories = set(map(tuple, replay_histories(alignment.actual.entities).values()))
    for index, history in enumerate(map(tuple, replay_histories(alignment.expected.entities).values())):
        field, what = f"segments[{index}]", "a segment's surviving history"
        outcomes.add_optional(history in histories, SURVIVORS, alignment.header, field, what)


def _check_listed_ids(outcomes: Outcomes, pair: Pair[Any], required_ids: set[str]) -> None:
    """Compare the message IDs that a history event lists. It may omit those that are not in `required_ids`."""
    is_reorder = isinstance(pair.core, Reorder)
    field, label = ("ordered_ids", "`order`") if is_reorder else ("removed_ids", "`removed`")
    rule = REWIND_TARGET if isinstance(pair.core, Rewind) else _PRESENCE_RULES[type(pair.core)]
    if not pair.actual or (listed_ids := get_listed_ids(pair.actual)) is None:
        outcomes.add_absent(rule, pair, field, label)
        return
    expected, actual = list(get_listed_ids(pair.core) or ()), list(listed_ids)
    if not is_reorder:
        expected, actual = sorted(expected), sorted(actual)
    omitted_ids = set(expected).difference(actual)
    if missing_ids := [key for key in expected if key in omitted_ids and key in required_ids]:
        suffix = f" and {len(missing_ids) - 1} more" if len(missing_ids) > 1 else ""
        message = f"{label} of {format_label(pair.core)} lacks {quote_value(missing_ids[0], 44)}{suffix}."
        outcomes.add_wrong(rule, pair, field, message)
    elif [message_id for message_id in expected if message_id not in omitted_ids] != actual:
        outcomes.add_wrong(rule, pair, field, f"{label} {format_difference(expected, actual)}.")
    else:
        outcomes.add_optional(expected == actual, rule, pair, field, f"part of {label}")


def _get_required_message_ids(alignment: Alignment) -> set[str]:
    """Return the native IDs of the messages for which the output has, or must have, a record."""
    expected, actual = alignment.expected, alignment.actual
    return {
        *(message.native_id for message in expected.get_all(Message) if entity_values.is_conversation_turn(message)),
        *(message.native_id for message in actual.get_all(Message)),
        *(duplicate.native_id for duplicate in actual.get_all(DuplicateMessage)),
        *actual.inserted_ids,
        *filter(None, (expected.get_message_id(pair.core) for pair in alignment.pairs_by_actual.values())),
    }


def check_revisions(alignment: Alignment, outcomes: Outcomes) -> None:
    """Require a revision for each recorded value that the candidate's core record does not contain."""
    for match in alignment.revisions:
        core, core_value = match.pair.core, match.pair.expected
        is_harness = isinstance(core, Message) and core.is_harness
        is_optional = isinstance(core, DuplicateMessage) or is_harness or not match.pair.actual
        for actual in match.unexpected:
            message = f"{alignment.format_label(core)} has a value that the recording does not show."
            outcomes.add_unexpected(_select_rule(alignment, REVISION_KEPT), message, actual, core)
        values = (value for value in alignment.expected.get_values(core) if value is not core_value)
        for value in sorted(values, key=lambda value: value.order):
            holder = match.holders.get(value)
            is_waived = bool(match.unexpected) or (isinstance(core, Header) and not _is_lost_title(alignment, value))
            pair = Pair(core, holder or match.pair.actual, value, is_optional or is_waived)
            if not holder:
                outcomes.add_absent(REVISION_KEPT, pair, None, f"the other value{_format_preview(value)}")
            elif omissions := entity_values.list_omissions(value, holder, core_value):
                waivers = () if None in omissions else (frozenset(filter(None, omissions)),)
                outcomes.add_absent(REVISION_KEPT, pair, None, "the content of another recorded value", waivers=waivers)
            else:
                outcomes.add_kept(REVISION_KEPT, pair)
        _check_chain(alignment, outcomes, match, is_optional=is_optional or isinstance(core, Header))


def check_extra_revision_links(alignment: Alignment, outcomes: Outcomes) -> None:
    chained_values = {holder for match in alignment.revisions for holder in match.holders.values()}
    for pair in alignment.all_pairs:
        key = pair.actual.supersedes_key if pair.actual else None
        if key is not None and not (pair.actual in chained_values or alignment.actual.is_revision(pair.actual)):
            outcomes.compare_field(SUPERSEDES, pair, "supersedes_key", "`supersedes`", None, key)
    for value, conflicting_value in alignment.actual.conflicting_values.items():
        if value.supersedes_key != conflicting_value.supersedes_key:
            message = "The record and its value name different records in `supersedes`."
            outcomes.add_violation(SUPERSEDES, message, None, value, "supersedes_key")
    for revision in alignment.actual.orphan_revisions if alignment.is_intact else ():
        target = alignment.pairs.get(alignment.expected.get_by_key(revision.entity_key))
        if target and isinstance(target.core, Message) and not (target.actual or target.is_optional):
            continue  # The absence of the message is the finding.
        message = f"A revision is of {quote_value(revision.entity_key)}, which is not a record."
        outcomes.add_unexpected(REVISION_KEPT, message, revision, field="entity_key")


def _is_lost_title(alignment: Alignment, value: Any) -> bool:
    """Whether `value` has a replaced title that no header or update of the candidate has."""
    titles = [alignment.actual.header.title, *(update.title for update in alignment.actual.get_all(SessionUpdate))]
    is_replaced = value.title not in (None, alignment.expected.header.title)
    return is_replaced and not any(is_equivalent(value.title, title) for title in titles)


def _select_rule(alignment: Alignment, rule: Rule) -> Rule:
    """Return the rule that an unexpected history record violates: `rule`, unless the session is a legacy document."""
    return LEGACY_IS_SNAPSHOT if alignment.expected.header.assembly else rule


def _check_chain(alignment: Alignment, outcomes: Outcomes, match: RevisionMatch, *, is_optional: bool) -> None:
    """Require each value to supersede the nearest earlier value that the candidate has."""
    rule, what = _select_rule(alignment, SUPERSEDES), "`supersedes` on a value"
    # By the key of an expected value, the key of its holder or else of the nearest earlier holder.
    holder_keys: dict[str | None, str | None] = {value.key: holder.key for value, holder in match.holders.items()}
    for value in sorted(alignment.expected.get_values(match.pair.core), key=lambda value: value.order):
        holder, expected_key = match.holders.get(value), holder_keys.get(value.supersedes_key)
        holder_keys.setdefault(value.key, expected_key)
        pair = Pair(match.pair.core, holder, value, is_optional)
        if value.supersedes_key and (match.unexpected or not expected_key or not alignment.is_intact):
            outcomes.add_absent(SUPERSEDES, pair, "supersedes_key", what, is_optional=True)
        else:
            outcomes.compare_field(rule, pair, "supersedes_key", what, expected_key, holder and holder.supersedes_key)


def _format_preview(value: Entity) -> str:
    """Return enough of `value` to distinguish it from the entity's other values, with a leading space."""
    preview = next((getattr(value, field) for field in ("text", "input", "title") if hasattr(value, field)), None)
    if isinstance(value, Usage):
        preview = {label: n for field, label in COUNT_LABELS.items() if (n := getattr(value, field)) is not None}
    return f" {quote_value(preview, 40)}" if preview or isinstance(value, Message) else ""
