"""Pair tool calls, then the results and effects that refer to them."""

from collections import Counter
from collections.abc import Hashable
from itertools import pairwise

from msgspec.structs import replace

from gemini_conformance.judge import entity_values
from gemini_conformance.judge.align.builder import AlignmentBuilder, Matcher
from gemini_conformance.judge.entity_values import get_request_key, get_result_key, get_result_text
from gemini_conformance.model.entities import FileChange, ToolCall, ToolResult, VcsAction
from gemini_conformance.model.history import Insertion
from gemini_conformance.util.jsonio import to_canonical_json
from gemini_conformance.util.times import parse_timestamp


def pair_calls(builder: AlignmentBuilder) -> None:
    matcher = builder.create_matcher(ToolCall)
    native_id_counts = Counter(call.call_id for call in matcher.cores if not call.is_call_id_derived)

    def get_native_id(call: ToolCall) -> str | None:
        return call.call_id if call.call_id in native_id_counts else None

    copies = _find_surplus_copies(matcher)
    matcher.unmatched_actual = [call for call in matcher.unmatched_actual if call not in copies]
    matcher.match_by(lambda call: call.call_id if native_id_counts[call.call_id] == 1 else None)
    matcher.fix_swapped_keys(lambda call: (call.name, call.input))
    matcher.match_by(lambda call: (get_native_id(call), get_request_key(call), call.timestamp))
    matcher.match_by(lambda call: (get_native_id(call), get_request_key(call))).match_by(get_native_id)
    # A remaining call with a native ID is a duplicate. The others have a wrong or a derived ID.
    with matcher.exclude_actual(lambda call: get_native_id(call) or builder.expected.is_unparsed_call(call)):
        matcher.match_by(get_request_key).match_by(lambda call: to_canonical_json(call.input))
        matcher.match_by(lambda call: call.name)
    builder.add_matches(matcher)


def _find_surplus_copies(matcher: Matcher[ToolCall]) -> set[ToolCall]:
    """Return the calls that repeat the previous call, if they are exactly the surplus over the expected count."""
    surplus_count = len(matcher.unmatched_actual) - len(matcher.cores)
    copies = {
        call
        for previous, call in pairwise(matcher.unmatched_actual if surplus_count > 0 else ())
        if (call.order - 1, call.call_id, call.name, call.input)
        == (previous.order, previous.call_id, previous.name, previous.input)
    }
    return copies if len(copies) == surplus_count else set()


def pair_results(builder: AlignmentBuilder) -> None:
    index = builder.expected

    def can_match(core: ToolResult, actual: ToolResult) -> bool:
        time, core_time = parse_timestamp(actual.timestamp), parse_timestamp(core.timestamp)
        return any(
            entity_values.is_consistent(value, actual) and time in (None, core_time, parse_timestamp(value.timestamp))
            for value in index.get_values(core)
        )

    matcher = builder.create_matcher(ToolResult)
    matcher.unmatched_actual = [actual for actual in matcher.unmatched_actual if not index.is_unparsed_call(actual)]
    matcher.match_by(index.get_call, builder.get_linked_call).fix_swapped_keys(get_result_text)
    matcher.fix_swapped_keys(lambda result: [media.payload for media in result.media])  # Their texts may be equal.
    answered_calls = set(map(index.get_call, matcher.matches if matcher.unmatched_actual else ())) - {None}
    with matcher.exclude_actual(lambda actual: builder.get_linked_call(actual) in answered_calls):
        # A result with no link is matched by its content, which may be any of the recorded values.
        matcher.match_in_order(can_match)
        for get_key in (_get_full_result_key, get_result_key):
            matcher.match_by_revision(get_key, -1).match_by(get_key).match_by_revision(get_key, 0)
        matcher.match_by(lambda result: get_result_text(result) or None).match_by(lambda result: result.call_id)
    with matcher.exclude_actual(builder.get_linked_call):  # The rest has neither a link nor matching content.
        matcher.match_by(lambda result: result.status).match_by(bool)
    builder.add_matches(matcher)
    if unlinked := [actual for actual in matcher.unmatched_actual if not (actual.call_id or actual.call_key)]:
        _pair_responses_without_id(builder, unlinked)


def _pair_responses_without_id(builder: AlignmentBuilder, unlinked: list[ToolResult]) -> None:
    """Only its content shows that a response with no ID repeats a result, so it may be kept, unlinked (ASR-026)."""
    index = builder.expected
    insertions = {(event.position.segment, event.position.line): event for event in index.get_all(Insertion)}
    responses: list[ToolResult] = []
    for result in index.get_all(ToolResult):
        parts = [part.get("functionResponse") for part in result.function_parts or () if isinstance(part, dict)]
        if index.get_call(result) and any(isinstance(part, dict) and "id" not in part for part in parts):
            unlinked_result = replace(result, call_id=None, call_key=None, status="unknown", repeated_lines=())
            events = filter(None, (insertions.get((result.position.segment, line)) for line in result.repeated_lines))
            responses += [replace(unlinked_result, source=event.source, timestamp=event.timestamp) for event in events]
    for response, actual in Matcher(index, responses, unlinked).match_by(get_result_key).matches.items():
        builder.add_unscored(response, actual)


def pair_effects(builder: AlignmentBuilder) -> None:
    index, get_linked_call = builder.expected, builder.get_linked_call
    matcher = builder.create_matcher(FileChange).match_by(index.get_call, get_linked_call)
    matcher.fix_swapped_keys(lambda change: (change.path, change.text_after, change.patch))
    matcher.fix_swapped_keys(lambda change: (change.path, change.patch))  # The text is optional.
    with matcher.exclude_actual(lambda actual: actual.status in ("failed", "proposed") and get_linked_call(actual)):
        matcher.match_by(lambda change: entity_values.resolve_path(index.header, change.path))
    builder.add_matches(matcher)

    commits = builder.create_matcher(VcsAction)
    with commits.exclude_actual(lambda actual: actual.action not in ("commit", "amend")):
        commits.match_by(lambda commit: commit.commit_id).match_by(index.get_call, get_linked_call)
    builder.add_matches(commits)
    # A converter need not search for the effects of an unsuccessful call, or for a hook's edit on another call.
    for effect in (*matcher.cores, *commits.cores):
        call, result = index.get_call(effect), index.get_result(effect)
        if call is None:  # A scope removed it.
            continue
        is_hook_edit = isinstance(effect, FileChange) and call.kind != "edit"
        if is_hook_edit or not result or result.status != "completed":
            builder.add_pair(replace(builder.pairs[effect], is_optional=True))


def _get_full_result_key(result: ToolResult) -> Hashable:
    return get_result_key(result), parse_timestamp(result.timestamp), tuple(media.payload for media in result.media)
