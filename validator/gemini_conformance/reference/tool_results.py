"""Fold `functionResponse` parts, standalone or embedded in `toolCalls`, into one result for each call."""

from typing import Final

from msgspec.structs import replace

from gemini_conformance.native import events
from gemini_conformance.native.events import ContentItem, MessageEvent, Response, ToolCallEntry
from gemini_conformance.native.markers import is_steering, is_synthetic_id
from gemini_conformance.native.parts import join_text
from gemini_conformance.reference.call_index import CallIndex
from gemini_conformance.reference.call_state import CallState, ResultState
from gemini_conformance.reference.message_state import ResultsByCallId
from gemini_conformance.reference.state import Timeline
from gemini_conformance.reference.values import ResultValue

_SEARCH_RADIUS: Final = 16


class ToolResultTracker:
    def __init__(self, timeline: Timeline, index: CallIndex) -> None:
        self._timeline, self._index = timeline, index
        self._tool_descriptions: dict[str | None, str] = {}

    def fold_responses(self, message_results: ResultsByCallId, event: MessageEvent, is_live: bool) -> list[ContentItem]:
        """Fold the standalone responses of `event` into `message_results`. Return any prompt parts after them."""
        prompt_parts: list[ContentItem] = []
        claimed: set[ResultState] = set()
        recorded = {(call_id, result) for call_id, results in message_results.items() for result in results}
        counts_by_id: dict[str | None, int] = {}
        for response in event.parts.responses:
            native_id = None if is_synthetic_id(response.id) else response.id
            rank = counts_by_id[native_id] = counts_by_id.get(native_id, -1) + 1
            result = _find_previous_result(message_results, response, rank, claimed) if message_results else None
            if result and self._index.is_shared(response.id) and self._answers_other_call(response, result):
                result = None
            call = result.call if result else self._index.find_answered_call(response, is_live)
            result = result or (call.result if call else self._index.find_repeated_result(response))
            if response.siblings:
                sibling_count = _count_result_siblings(response, result)
                prompt_parts += response.siblings[sibling_count:]
                response = _merge_siblings(response, sibling_count)
            value = ResultValue(event.position, event.timestamp, is_live, None, response)
            if call := call or (result.call if result else None):
                result = self._fold_result(call, value)
            elif result:
                result.observe_value(value, self._timeline)
            else:
                result = ResultState(value, self._timeline, event.id, len(recorded) + 1)
                result.was_orphan = True
                if response.id and not self._index.has_id(response.id):
                    result.orphan_call_id, self._index.orphan_results[response.id] = response.id, result
            if (response.id, result) not in recorded:
                recorded.add((response.id, result))
                message_results.setdefault(response.id, []).append(result)
            claimed.add(result)
        return prompt_parts

    def fold_embedded_results(
        self, pairs: list[tuple[CallState, ToolCallEntry]], event: MessageEvent, is_live: bool
    ) -> None:
        """Fold the result and the details of each entry in `pairs` into its call."""
        copies: list[tuple[CallState, Response]] = []
        for call, entry in pairs:
            responses, matched = entry.result.responses if entry.result else [], None
            if entry.status in events.FINAL_STATUSES or (
                entry.result and entry.status not in events.UNFINISHED_STATUSES
            ):
                matched = self._select_response(call, responses)
                is_live_result = is_live and not (call.result and _starts_with_hint(entry))
                response = _build_entry_response(call, entry, matched, is_live_result)
                is_first_result = call.result is None
                value = ResultValue(event.position, entry.timestamp, is_live_result, entry.status, response)
                result = self._fold_result(call, value)
                if is_first_result:
                    self._index.embedded_results.add_item(result)
            else:
                entry = self._remove_stale_fields(entry)
                call.set_unfinished_entry(entry)
            call.observe_entry_details(entry, is_live)
            copies += [(call, copy) for copy in responses if copy is not matched]
        for call, copy in copies:
            other_call = self._index.get_unique_call(copy.id) if copy.id != call.id else None
            if other_call and not other_call.result:  # The copy is that call's only response.
                response = _merge_siblings(copy, len(copy.siblings))
                self._fold_result(other_call, ResultValue(event.position, event.timestamp, is_live, None, response))
            elif not call.unfinished_entry:
                self._store_copy_differences(call, copy)

    def _fold_result(self, call: CallState, value: ResultValue) -> ResultState:
        if call.result:
            call.result.observe_value(value, self._timeline)
        else:
            call.result = ResultState(value, self._timeline, call.message_id, call.ordinal)
            call.result.call = call
        if call.unfinished_entry:
            call.set_unfinished_entry(None)
        self._index.reindex_call(call)
        return call.result

    def _answers_other_call(self, response: Response, result: ResultState) -> bool:
        """Return whether `response` belongs to another call than `result` does, although they share an ID."""
        name = result.call.value.name if result.call else None
        if name and response.name and name != response.name:
            return True
        return not response.masked and not result.matches_response(response) and self._index.contains_response(response)

    def _select_response(self, call: CallState, responses: list[Response]) -> Response | None:
        """Return the response that has the ID of `call`, or else one that has no other call's ID."""
        if len(responses) == 1 and responses[0].id == call.id:
            return responses[0]
        candidates = [response for response in responses if call.id and response.id == call.id]
        candidates = candidates or [response for response in responses if not self._index.has_id(response.id)]
        if len(candidates) > 1 and call.result:
            for response in candidates:
                if call.result.matches_response(response):
                    return response
            return candidates[0] if candidates[0].id == call.id and not self._index.is_shared(call.id) else None
        return candidates[0] if candidates else None

    def _remove_stale_fields(self, entry: ToolCallEntry) -> ToolCallEntry:
        """Return the unfinished `entry` without the fields that repeat those of an earlier call."""
        result = entry.result
        if result and not result.content and all(map(self._index.find_repeated_result, result.responses)):
            entry = replace(entry, partial_result=None)  # A reused entry still has the earlier call's result.
        if entry.description and entry.status in events.UNFINISHED_STATUSES:
            # With `$patch`, the first description of each call is the documentation of its tool.
            if entry.description == self._tool_descriptions.get(entry.name):
                return replace(entry, description=None)
            self._tool_descriptions[entry.name] = entry.description
        return entry

    def _store_copy_differences(self, call: CallState, copy: Response) -> None:
        """Store the content of `copy`, a response embedded in `call`, that no result contains."""
        owner = self._index.find_answered_call(copy, True)
        result = (owner and owner.result) or self._index.find_repeated_result(copy) or call.result
        responses = result.get_responses() if result else []
        if copy not in responses:
            for part in copy.parts + copy.siblings:
                if not (result and result.contains_part(part)):
                    call.add_other_value("content", part)
            for field in ("id", "name", "error", "other_fields", "unknown"):
                if all(getattr(copy, field) != getattr(response, field) for response in responses):
                    call.add_other_value("result", getattr(copy, field))


def _starts_with_hint(entry: ToolCallEntry) -> bool:
    """Only a rewrite copies a steering hint into a result, even if it appends the message again."""
    return bool(entry.result and entry.result.content and is_steering(join_text(entry.result.content)))


def _build_entry_response(
    call: CallState, entry: ToolCallEntry, response: Response | None, is_live: bool
) -> Response | None:
    """Return `response` merged with the parts before and after it in the result of `entry`.

    A rewrite copies in the whole response message, with any prompt in it. Those parts go to `call.other_values`.
    """
    leading_parts = entry.result.content if entry.result else []
    if response is None:
        return Response(None, None, leading_parts, []) if leading_parts else None
    if not (leading_parts or response.siblings):
        return response
    sibling_count = len(response.siblings)
    if call.result and call.has_response() and not is_live:
        sibling_count = _count_result_siblings(response, call.result)
        new_parts = [part for part in leading_parts if not call.result.contains_part(part)]
        leading_parts = [part for part in leading_parts if part not in new_parts]
        for part in response.siblings[sibling_count:] + new_parts:
            call.add_other_value("content", part)
    return _merge_siblings(replace(response, parts=leading_parts + response.parts), sibling_count)


def _merge_siblings(response: Response, sibling_count: int) -> Response:
    """Return `response` with its first `sibling_count` siblings appended to its parts, and no siblings."""
    return replace(response, parts=response.parts + response.siblings[:sibling_count], siblings=[])


def _count_result_siblings(response: Response, result: ResultState | None) -> int:
    """Count the siblings of `response` before the first text that `result` lacks, which starts a merged prompt."""
    for index, part in enumerate(response.siblings):
        if isinstance(part, str) and not (result and result.contains_part(part)):
            return index
    return len(response.siblings)


def _find_previous_result(
    message_results: ResultsByCallId, response: Response, rank: int, claimed: set[ResultState]
) -> ResultState | None:
    """Return the result of `response` in the message's previous occurrence. `rank` is its index among equal IDs."""
    results = _get_nearby_results(message_results.get(response.id, []), rank) if response.id else []
    if is_synthetic_id(response.id):
        results_without_id = _get_nearby_results(message_results.get(None, []), rank)
        results = results + [result for result in results_without_id if result not in claimed]
    elif len(results) == 1 and results[0] not in claimed:
        return results[0]
    for result in results:
        if result.matches_response(response):
            return result
    for result in results:
        if result not in claimed and result.get_responses()[0].name in (None, response.name):
            return result
    return None


def _get_nearby_results(results: list[ResultState], rank: int) -> list[ResultState]:
    """Limit a search to the `results` around `rank`. A resume repeats a message's responses in the same order."""
    if len(results) <= 2 * _SEARCH_RADIUS:
        return results
    rank %= len(results)
    return results[max(rank - _SEARCH_RADIUS, 0) : rank + _SEARCH_RADIUS]
