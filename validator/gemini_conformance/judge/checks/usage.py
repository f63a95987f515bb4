"""The token usage and model of each model call, the links to it, and a session's totals."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.entity_values import get_native_counts
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.judge.value_diff import format_difference
from gemini_conformance.judge.value_match import is_same_value
from gemini_conformance.model.entities import Entity, Message, SessionUpdate, ToolCall, Usage

REPORT_KEPT = Rule(
    "usage/report-kept",
    "Each message with token usage has an inference. Rewound, pruned and failed calls were billed too.",
    "Take `tokens` from whichever copy of the message has them, zeros too. A later copy without them erases nothing.",
    "capture",
    loss="usage",
    source="ASR-045, ASR-057; profile (Entity keys)",
)
COUNTED_ONCE = Rule(
    "usage/counted-once",
    "A message's token usage gives one inference, however often its message is repeated.",
    "The writer appends a whole message again each time it grows. Fold by `id`.",
    "capture",
    source=f"profile (Entity keys); {CONTRADICTION}",
)
NOT_INVENTED = Rule(
    "usage/not-invented",
    "Only recorded token usage gives an inference (ASR-034).",
    "Write none for a message whose `tokens` is absent or null.",
    "source",
    source=f"ASR-034; {CONTRADICTION}",
)
INPUT = Rule(
    "usage/cached-counted-once",
    "`inputTokens` is `tokens.input`, which includes the cached tokens.",
    "Copy `input` as it is: do not add or subtract `cached` or `tool`, or take differences between messages.",
    "source",
    loss="usage",
    source="ASR-036; profile (Notes)",
)
OUTPUT = Rule(
    "usage/output-includes-thoughts",
    "`outputTokens` is `tokens.output`, plus `tokens.thoughts` when both are recorded.",
    "The native `output` excludes thoughts, and ASR's includes them. Add the two.",
    "source",
    loss="usage",
    source="ASR-036; profile (Notes)",
)
COMPONENTS = Rule(
    "usage/components",
    "`cacheReadTokens` is `tokens.cached`, and `reasoningTokens` is `tokens.thoughts`.",
    "Copy each one that is recorded, a zero too.",
    "source",
    loss="usage",
    source=f"ASR-036; {CONTRADICTION}",
)
ABSENT_IS_NOT_ZERO = Rule(
    "usage/absent-is-not-zero",
    "A count or a cost that is not recorded is left out (ASR-036).",
    "Do not default to 0. The recording has no cache writes; mark a cost as `converter_estimated`.",
    "source",
    source=f"ASR-036, ASR-037; {CONTRADICTION}",
)
NATIVE_COUNTS = Rule(
    "usage/native-counts",
    "The native counts, `total` and `tool` among them, are kept as `ext.usage`.",
    'Copy `tokens` to `_meta["com.google.gemini-cli"].usage` of the inference.',
    "source",
    loss="native_metadata",
    source="profile (Notes)",
)
REQUESTED_MODEL = Rule(
    "usage/requested-model",
    "The stored `model` is the inference's `model.requested`.",
    "Copy it where the message has one. Declaring `model` waives only the served model.",
    "source",
    source="ASR-035; profile (Entity keys)",
)
NO_SERVED_MODEL = Rule(
    "usage/no-served-model",
    "The recording does not name the model that served a call, so there is no `model.id` (ASR-035).",
    "Write the stored model as `model.requested` only.",
    "source",
    source="ASR-035; profile (Entity keys)",
)
LINKED = Rule(
    "usage/linked",
    "An `inferenceId` names the inference of the same native message.",
    "Set `inferenceId` on a reply and its calls to the `id` of the reply's inference.",
    "source",
    optional=True,
    source=CONTRADICTION,
)

COUNT_LABELS = {
    "input_tokens": "inputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "output_tokens": "outputTokens",
    "reasoning_tokens": "reasoningTokens",
    "cache_write_tokens": "cacheWriteTokens",
}
"""The name of each count in findings. Baselines store previews that depend on these names and their order."""
RECORDED_COUNTS = (
    ("input_tokens", "input", INPUT),
    ("output_tokens", "output", OUTPUT),
    ("cache_read_tokens", "cached", COMPONENTS),
    ("reasoning_tokens", "thoughts", COMPONENTS),
)
"""The model field, the native key and the rule of each count that a recording has."""
_NATIVE_KEYS = ("total", "tool", *(key for _, key, _ in RECORDED_COUNTS))
_NO_COUNTS = Usage().counts
_SWAPPED_COUNTS_HINT = "Take each inference's counts from the `tokens` of its own message."
TOTALS = Rule(
    "usage/totals",
    "A session total, when present, is the sum of the recorded token usage.",
    "Sum the usage of the folded messages, and write the sums as `usage` of a `session_info` record. "
    "Only the scope `usage-totals` requires one.",
    source=f"ASR-020; {CONTRADICTION}",
)


def check_usage(alignment: Alignment, outcomes: Outcomes) -> None:
    by_counts = {usage.counts: usage for usage in alignment.expected.get_all(Usage) if usage.counts != _NO_COUNTS}
    for pair in alignment.get_pairs(Usage):
        actual = pair.actual
        other = by_counts.get(actual.counts) if actual and actual.counts != pair.expected.counts else None
        if other and any(getattr(other, field) not in (None, getattr(pair.expected, field)) for field in COUNT_LABELS):
            message = f"{alignment.format_label(pair.core)} has the counts of {alignment.format_label(other)}."
            outcomes.add_wrong(LINKED, pair, None, message, advice=_SWAPPED_COUNTS_HINT)
        else:
            _compare_usage(outcomes, pair)
            _check_other_native_counts(alignment, outcomes, pair)

    extra_usages = alignment.get_unpaired(Usage)
    expected_keys = alignment.map_usage_keys() if extra_usages else {}
    for actual in extra_usages:
        if original := by_counts.get(actual.counts) or alignment.expected.get_by_key(expected_keys.get(actual.key)):
            message = f"{alignment.format_label(original)} has a second inference."
            outcomes.add_unexpected(COUNTED_ONCE, message, actual, original)
        elif not alignment.may_be_unparsed(actual):
            message = f"The recording has no token usage for the inference {quote_value(actual.key)}."
            outcomes.add_unexpected(NOT_INVENTED, message, actual)


def check_usage_links(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.all_pairs:
        actual_key = pair.actual.usage_key if pair.actual else None
        if not (actual_key or pair.expected.usage_key):
            continue
        pair = pair if pair.core.usage_key else create_unscored_pair(pair.expected, pair.actual, pair.core)
        target = alignment.actual.get_by_key(actual_key)
        usage = _find_expected_usage(alignment, pair.core, target)
        actual_usage = alignment.get_actual(usage)
        if target and target is actual_usage:
            outcomes.add_kept(LINKED, pair)
        elif isinstance(other_usage := alignment.get_core(target), Usage):
            message = f"{alignment.format_label(pair.core)} is linked to {alignment.format_label(other_usage)}."
            outcomes.add_wrong(LINKED, pair, "usage_key", message)
        # In these cases the target is unexpected, unreadable or omitted, which another rule reports.
        elif not actual_key or isinstance(target, Usage) or not alignment.is_intact or (usage and not actual_usage):
            outcomes.add_absent(LINKED, pair, "usage_key", "the `inferenceId`")
        else:
            message = f"The `inferenceId` of {alignment.format_label(pair.core)} names no inference."
            outcomes.add_wrong(LINKED, pair, "usage_key", message)


def list_dangling_usage_links(alignment: Alignment) -> list[Pair[Any]]:
    """Return the pairs whose `actual.usage_key` refers to a `Usage` that the candidate omitted."""
    return [
        pair
        for pair in (alignment.all_pairs if alignment.is_intact else ())
        if pair.actual
        and pair.actual.usage_key
        and not isinstance(target := alignment.actual.get_by_key(pair.actual.usage_key), Usage)
        and (usage := _find_expected_usage(alignment, pair.core, target))
        and not alignment.get_actual(usage)
    ]


def _compare_usage(outcomes: Outcomes, pair: Pair[Usage]) -> None:
    expected, actual = pair.expected, pair.actual or Usage()
    expected_native, actual_native = get_native_counts(expected), get_native_counts(actual)
    optional_fields = () if "thoughts" in expected_native else ("output_tokens",)
    required_counts = (getattr(expected, field) for field in COUNT_LABELS if field not in optional_fields)
    # A `Usage` with no counts is one absent fact, and not one violation for each count.
    is_empty = bool(pair.actual and actual.counts == _NO_COUNTS and set(required_counts) - {None})
    if is_empty:
        outcomes.add_absent(REPORT_KEPT, pair, None, "`usage`")
    else:
        outcomes.check_presence(REPORT_KEPT, pair)
    for field, native_key, rule in RECORDED_COUNTS:
        what, counts = f"`{COUNT_LABELS[field]}`", (getattr(expected, field), getattr(actual, field))
        if counts[0] is not None:
            outcomes.compare_field(rule, pair, field, what, *counts, is_optional=is_empty or field in optional_fields)
        elif expected_native.get(native_key) is None:  # Otherwise a converter may parse a count that is not an integer.
            outcomes.compare_field(ABSENT_IS_NOT_ZERO, pair, field, what, *counts)
    for key in ("total", "tool"):
        what, counts = f"the native `{key}`", (expected_native.get(key), actual_native.get(key))
        outcomes.compare_field(NATIVE_COUNTS, pair, f"native_counts[{key}]", what, *counts, is_optional=is_empty)
    what, models = "the requested model", (expected.requested_model, actual.requested_model)
    has_served_model = actual.served_model is not None
    outcomes.compare_field(REQUESTED_MODEL, pair, "requested_model", what, *models, is_optional=has_served_model)


def _check_other_native_counts(alignment: Alignment, outcomes: Outcomes, pair: Pair[Usage]) -> None:
    """Native counts other than `total` and `tool`, and any second copy of them, must be correct if present."""
    if not pair.actual:
        return
    expected, actual_counts = get_native_counts(pair.expected), pair.actual.native_counts
    for field, counts in (("native_counts", actual_counts), ("native_tokens", pair.actual.claims.get("native_tokens"))):
        if counts is None or counts is expected or (field == "native_tokens" and counts == actual_counts):
            continue
        if not isinstance(counts, dict):
            message = f"The native usage of {alignment.format_label(pair.core)} {format_difference(expected, counts)}."
            outcomes.add_violation(NATIVE_COUNTS, message, pair.expected, pair.actual, field)
            continue
        for key, count in counts.items():
            is_already_compared = field == "native_counts" and key in ("total", "tool")
            is_same = str(expected.get(key)) == str(count) or is_same_value(expected.get(key), count)
            if not (is_same or is_already_compared or count is None):
                label, difference = alignment.format_label(pair.core), format_difference(expected.get(key), count)
                message = f"The native {quote_value(key)} of {label} {difference}."
                selector = f"[{key}]" if key in _NATIVE_KEYS else ""
                outcomes.add_violation(NATIVE_COUNTS, message, pair.expected, pair.actual, field + selector)


def _find_expected_usage(alignment: Alignment, core: Entity, target: Entity | None) -> Entity | None:
    """Return the expected `Usage` that `core` may link to. `target` is what the candidate links it to."""
    index = alignment.expected
    if usage := index.get_by_key(core.usage_key):
        return usage
    call = index.get_call(core)
    if call and call.requested_by:
        return None
    # A call can be recorded on a message without usage. Then the preceding model call made it.
    message_usage = index.get_usage(core)
    if call and not call.usage_key and not (target and message_usage and alignment.get_core(target) is message_usage):
        return index.get_preceding_usage(core)
    return message_usage


def check_totals(alignment: Alignment, outcomes: Outcomes) -> None:
    updates = [update for update in alignment.actual.get_all(SessionUpdate) if update.totals]
    revisions = alignment.actual.get_revisions(alignment.header.actual)
    if not (updates or revisions or alignment.requires_totals):
        return
    usages = [pair.expected for pair in alignment.get_core_pairs(Usage)]
    calls, messages = alignment.expected.get_all(ToolCall), alignment.expected.get_all(Message)
    has_subagents = alignment.subagents.usage is not None or any(call.subagent_session_id for call in calls)
    if not usages and any(message.role == "assistant" and not message.is_harness for message in messages):
        usages = [Usage()]  # A model was called, with unknown counts.
    final_update = updates.pop() if updates else None
    includes_subagents = has_subagents and final_update and final_update.includes_subagents
    if alignment.requires_totals:
        _check_required_totals(alignment, outcomes, None if includes_subagents else final_update)
    elif final_update:
        subagent_counts = alignment.subagents.usage if includes_subagents else {}
        for rule, field, message in _iter_total_violations(usages, final_update.totals, subagent_counts):
            outcomes.add_violation(rule, message, alignment.expected.header, final_update, field)

    updates += [value for value in revisions if isinstance(value, SessionUpdate)]
    for field, label in COUNT_LABELS.items():  # Each total before the final one must be a prefix sum of `usages`.
        valid_totals = {None, *accumulate((getattr(usage, field) or 0 for usage in usages), initial=0)}
        for update in updates:
            total = getattr(update.totals, field, None)
            if total not in valid_totals and not (has_subagents and update.includes_subagents):
                message = f"The session's `{label}` never was {total}."
                outcomes.add_violation(TOTALS, message, alignment.expected.header, update, field)


def _iter_total_violations(
    usages: list[Usage], totals: Usage | None, subagent_counts: Mapping[str, int] | None
) -> Iterator[tuple[Rule, str, str]]:
    """Yield `(rule, field, message)`. If `subagent_counts` is None, the sum of `usages` is only a lower bound."""
    is_lower_bound = subagent_counts is None
    for field, label in COUNT_LABELS.items():
        expected, actual = _sum_counts(usages, field), getattr(totals, field)
        if subagent_counts and field in subagent_counts:
            expected = (expected or 0) + subagent_counts[field]
        if actual is None or (is_lower_bound and actual > (expected or 0)):
            continue
        if is_lower_bound and field in ("input_tokens", "output_tokens") and actual == expected:
            yield TOTALS, field, "The total counts only this session, but claims to include subagents."
            return
        elif actual != (expected or 0):
            yield TOTALS, field, f"The session's `{label}` {format_difference(expected or 0, actual)}."
        elif expected is None and usages:
            yield ABSENT_IS_NOT_ZERO, field, f"The session's `{label}` is 0, but no message records that count."


def _check_required_totals(alignment: Alignment, outcomes: Outcomes, update: SessionUpdate | None) -> None:
    """Compare the totals of `update`, or else the sum of the candidate's usage. Zero may stand for an absent count."""
    usages = [pair.expected for pair in alignment.get_core_pairs(Usage)]
    actual_usages = [update.totals] if update else alignment.actual.get_all(Usage)
    actual = {field: _sum_counts(actual_usages, field) for field in COUNT_LABELS}
    expected = max(_iter_valid_totals(usages), key=lambda totals: len(totals.items() & actual.items()))
    pair: Pair[Entity] = Pair(alignment.expected.header, update or alignment.header.actual, alignment.expected.header)
    for field, label in COUNT_LABELS.items():
        if expected[field] or actual[field]:
            what, is_optional = f"the total `{label}`", field not in ("input_tokens", "output_tokens")
            outcomes.compare_field(TOTALS, pair, field, what, expected[field], actual[field], is_optional=is_optional)


def _iter_valid_totals(usages: list[Usage]) -> Iterator[dict[str, int]]:
    """Tool tokens, and reasoning tokens with no output count, have no field. Each may be counted once or omitted."""
    totals = {field: _sum_counts(usages, field) or 0 for field in COUNT_LABELS}
    reasoning_tokens = sum(usage.reasoning_tokens or 0 for usage in usages if usage.output_tokens is None)
    tool_tokens = sum(count for usage in usages if type(count := get_native_counts(usage).get("tool")) is int)
    for extra_input, extra_output in ((0, 0), (tool_tokens, 0), (0, tool_tokens)):
        for extra_reasoning in (0, reasoning_tokens):
            output_tokens = totals["output_tokens"] + extra_output + extra_reasoning
            yield totals | {"input_tokens": totals["input_tokens"] + extra_input, "output_tokens": output_tokens}


def _sum_counts(usages: Iterable[Usage | None], field: str) -> int | None:
    """Return the sum of `field`, or None if none of `usages` has it."""
    counts = [count for usage in usages if usage and (count := getattr(usage, field)) is not None]
    return sum(counts) if counts else None
