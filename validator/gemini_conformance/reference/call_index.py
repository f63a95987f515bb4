"""Find the call or the result that a part refers to, in time that is independent of how often an ID is reused."""

from itertools import islice
from typing import Final

from gemini_conformance.native.events import FunctionCall, Response
from gemini_conformance.native.markers import is_synthetic_id
from gemini_conformance.native.parts import join_text
from gemini_conformance.reference.call_state import CallState, ResultState, compute_request_key
from gemini_conformance.reference.lazy_index import LazyIndex

_MAX_COMPARED_CALLS: Final = 8


class CallIndex:
    def __init__(self) -> None:
        self._calls_by_id: dict[str, CallState | None] = {}
        """None for an ID that several calls share."""
        self._unanswered_by_shared_id: dict[str, list[CallState]] = {}
        self._shared_calls: LazyIndex[CallState] = LazyIndex(_compute_call_keys)
        self.part_calls: LazyIndex[CallState] = LazyIndex(_compute_call_keys)
        self.embedded_results: LazyIndex[ResultState] = LazyIndex(_compute_result_keys)
        self.orphan_results: dict[str, ResultState] = {}

    def has_id(self, call_id: str | None) -> bool:
        return call_id in self._calls_by_id

    def is_shared(self, call_id: str | None) -> bool:
        return call_id in self._unanswered_by_shared_id

    def get_unique_call(self, call_id: str | None) -> CallState | None:
        return self._calls_by_id.get(call_id or "")

    def register_id(self, call: CallState, call_id: str) -> None:
        first_call = self._calls_by_id.setdefault(call_id, call)
        if first_call is not call:
            self._calls_by_id[call_id] = None
            for shared_call in [first_call, call] if first_call else [call]:
                self._unanswered_by_shared_id.setdefault(call_id, []).append(shared_call)
                self._shared_calls.add_item(shared_call)

    def reindex_call(self, call: CallState) -> None:
        if call.id in self._unanswered_by_shared_id:
            self._shared_calls.add_item(call)

    def find_equal_call(self, request: FunctionCall) -> CallState | None:
        """Return the latest call with the ID, the name and the input of `request`."""
        if self.is_shared(request.id):
            key = (request.id, compute_request_key(request.name, request.args))
            return next(reversed(self._shared_calls.find_items(key)), None)
        call = self.get_unique_call(request.id)
        return call if call and call.matches_request(request.name, request.args) else None

    def claim_unlisted_call(self, request: FunctionCall) -> CallState | None:
        """Return the latest call equal to `request` that has occurred only as a `functionCall` part."""
        if not self.is_shared(request.id):
            call = self.find_equal_call(request)
            return call if call and not call.is_listed else None
        calls = self.part_calls.find_items((request.id, compute_request_key(request.name, request.args)))
        while calls:
            if not (call := calls.popitem()[0]).is_listed:
                return call
        return None

    def find_answered_call(self, response: Response, is_live: bool) -> CallState | None:
        """Return the call with the ID of `response`. Among several, prefer an equal result, then the unanswered call.

        If all are answered, a rewrite adds no result: it revises the latest call to the same tool.
        """
        if response.id is None or not self.is_shared(response.id):
            return self.get_unique_call(response.id)
        candidates = self._shared_calls.find_items(_compute_response_key(response.id, response))
        recent_calls = islice(reversed(candidates), _MAX_COMPARED_CALLS)
        if equal_calls := [call for call in recent_calls if call.result and call.result.matches_response(response)]:
            return max(equal_calls, key=lambda call: call.primary.timeline_index)
        unanswered = self._unanswered_by_shared_id[response.id]
        last_two: list[CallState] = []
        while unanswered and len(last_two) < 2:
            if not (call := unanswered.pop()).has_response():
                last_two.insert(0, call)
        unanswered += last_two
        if last_two or is_live:
            return last_two[0] if len(last_two) == 1 else None
        return next(reversed(self._shared_calls.find_items((response.id, "name", response.name, ""))), None)

    def find_repeated_result(self, response: Response) -> ResultState | None:
        """Return the result that `response` repeats, for an ID that does not identify one call."""
        if response.id is not None and response.id in self.orphan_results:
            return self.orphan_results[response.id]
        call_id = None if is_synthetic_id(response.id) else response.id
        candidates = self.embedded_results.find_items(_compute_response_key(call_id, response))
        return next((result for result in reversed(candidates) if result.matches_response(response)), None)

    def contains_response(self, response: Response) -> bool:
        """Return whether a result already has the whole content of `response`."""
        call = self.find_answered_call(response, True)
        result = call.result if call else self.find_repeated_result(response)
        return bool(result and result.matches_response(response) and not (response.unknown or response.other_fields))


class UnmatchedCalls:
    """The calls of a message that no entry or part of the current occurrence has matched yet."""

    def __init__(self, calls: list[CallState], index: CallIndex) -> None:
        self._index = index
        self._unmatched = dict.fromkeys(calls)
        self._calls_by_id: dict[str | None, list[CallState]] = {}
        for call in reversed(self._unmatched):
            self._calls_by_id.setdefault(call.id, []).append(call)

    def claim_call(self, request: FunctionCall, *, is_entry: bool) -> CallState | None:
        """Remove and return the call with the ID of `request` or, if either lacks one, with its name and input."""
        call = self._find_by_id(request.id) or self._find_by_request(request, is_entry)
        if call:
            del self._unmatched[call]
        return call

    def _find_by_id(self, call_id: str | None) -> CallState | None:
        calls = self._calls_by_id.get(call_id) if call_id else None
        while calls:
            if (call := calls.pop()) in self._unmatched:
                return call
        unique_call = self._index.get_unique_call(call_id)
        return unique_call if unique_call in self._unmatched else None

    def _find_by_request(self, request: FunctionCall, is_entry: bool) -> CallState | None:
        ids_may_differ = not request.id or (not is_entry and not self._index.has_id(request.id))
        for call in self._unmatched if ids_may_differ else reversed(self._calls_by_id.get(None, [])):
            if call in self._unmatched and call.matches_request(request.name, request.args):
                return call
        return None


def _compute_response_key(call_id: str | None, response: Response) -> object:
    return call_id, join_text(response.parts[:1]), response.error


def _compute_call_keys(call: CallState) -> list[object]:
    keys: list[object] = [(call.id, compute_request_key(value.name, value.args)) for value in call.get_recent_values()]
    keys.append((call.id, "name", call.value.name, ""))
    responses = call.result.get_responses() if call.result else []
    return keys + [_compute_response_key(call.id, response) for response in responses]


def _compute_result_keys(result: ResultState) -> list[object]:
    return [_compute_response_key(id_, response) for response in result.get_responses() for id_ in (response.id, None)]
