"""Fold `toolCalls` entries and `functionCall` parts into one call each."""

from gemini_conformance.native import events
from gemini_conformance.native.events import FunctionCall, MessageEvent, ToolCallEntry
from gemini_conformance.native.markers import is_command_call, is_synthetic_id
from gemini_conformance.reference.call_index import CallIndex, UnmatchedCalls
from gemini_conformance.reference.call_state import CallState, compute_request_key
from gemini_conformance.reference.message_state import MessageState
from gemini_conformance.reference.state import Timeline
from gemini_conformance.reference.tool_results import ToolResultTracker
from gemini_conformance.reference.values import CallValue

type _Unmatched = UnmatchedCalls | None


class ToolCallTracker:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.index = CallIndex()
        self.results = ToolResultTracker(timeline, self.index)
        self.latest_reply_id: str | None = None
        self._command_calls: dict[str, CallState] = {}
        """By request key, the latest call that a `/command` made."""
        self._ids_identify_commands = True

    def fold_entries(self, message: MessageState, event: MessageEvent, is_live: bool, is_new_message: bool) -> None:
        """Fold the `toolCalls` of `event`: first all calls, then their embedded results."""
        unmatched = UnmatchedCalls(message.calls, self.index) if message.calls else None
        pairs = [(self._fold_entry(message, event, entry, unmatched, is_live), entry) for entry in event.entries or ()]
        for call, _ in pairs:
            if not call.is_listed and is_command_call(call.id, call.value.name):
                # Old versions give the model's calls such IDs too. They write each reply once, with its calls.
                if event.position.line is None or (is_new_message and event.tokens is not None):
                    self._ids_identify_commands = False
                call.is_from_command = self._ids_identify_commands
                self._command_calls[compute_request_key(call.value.name, call.value.args)] = call
        self.results.fold_embedded_results(pairs, event, is_live)

    def fold_patched_entries(self, message: MessageState, update: MessageEvent) -> bool:
        """Fold the results in `update`. Return False if it names a call that `message` does not list."""
        entries = update.entries or []
        pairs = [(call, entry) for entry in entries if (call := self._find_listed_call(message, entry.id))]
        self.results.fold_embedded_results([(call, entry) for call, entry in pairs if entry.result], update, False)
        return len(pairs) == len(entries)

    def fold_call_parts(self, message: MessageState, event: MessageEvent, is_live: bool) -> None:
        """A part repeats an equal call of another message, unless `event` is a live reply with token usage."""
        unmatched, message_calls = UnmatchedCalls(message.calls, self.index), set(message.calls)
        for part in event.parts.calls:
            call = unmatched.claim_call(part, is_entry=False) or self.index.find_equal_call(part)
            if call is None and self._command_calls and event.tokens is None and is_synthetic_id(part.id):
                # A command's call is listed on the previous reply, then sent to the model as a part without an ID.
                call = self._command_calls.get(compute_request_key(part.name, part.args))
            if call and call not in message_calls:
                if is_live and event.tokens is not None:
                    call = None
                else:
                    message.calls.append(call)
            is_live_value = is_live and not (call and call.is_listed)
            value = CallValue(event.position, event.timestamp, is_live_value, part.name, part.args)
            if call is None:
                call = self._add_call(message, value)
                call.is_part = True
                self._assign_id(call, part.id, value)
                self.index.part_calls.add_item(call)
            else:
                call.observe_value(value, self._timeline)
                self.index.reindex_call(call)
                if part.id and not self.index.has_id(part.id):
                    self.index.register_id(call, part.id)
                if part.id != call.id:
                    call.add_other_value("id", part.id)
            call.merge_unknown_fields(part.unknown, is_live)
            message_calls.add(call)

    def _fold_entry(
        self, message: MessageState, event: MessageEvent, entry: ToolCallEntry, unmatched: _Unmatched, is_live: bool
    ) -> CallState:
        call_id = entry.id
        if not call_id and entry.result and len(entry.result.responses) == 1:
            call_id = entry.result.responses[0].id
        call, requester_id = None, message.id
        if unmatched or self.index.has_id(call_id):
            request = FunctionCall(call_id, entry.name, entry.args)
            call = unmatched.claim_call(request, is_entry=True) if unmatched else None
            if call is None and (call := self.index.claim_unlisted_call(request)):
                message.calls.append(call)
            if call and is_live and call.is_overwritten_by(entry):
                message.calls.remove(call)
                message.overwritten_call_count += 1
                call, requester_id = None, self.latest_reply_id or message.id
        start_time = entry.timestamp if entry.status in events.UNFINISHED_STATUSES else None
        value = CallValue(event.position, start_time or event.timestamp, is_live, entry.name, entry.args)
        if call:
            call.observe_value(value, self._timeline)
        else:
            call = self._add_call(message, value)
            call.requester_id = requester_id
        self._assign_id(call, call_id, value)
        if start_time:
            call.store_timestamps(start_time)
        elif entry.result is None and entry.status not in events.FINAL_STATUSES:
            call.add_other_value("timestamp", entry.timestamp)
        if call_id != call.id:
            call.add_other_value("id", call_id)
        return call

    def _add_call(self, message: MessageState, value: CallValue) -> CallState:
        call = CallState(value, self._timeline, message.id, len(message.calls) + message.overwritten_call_count + 1)
        message.calls.append(call)
        return call

    def _assign_id(self, call: CallState, call_id: str | None, value: CallValue) -> None:
        """If `call` has no ID yet, give it `call_id`, and any orphan result with that ID."""
        if call_id and not call.id:
            call.id = call_id
            self.index.register_id(call, call_id)
            if not call.result and (result := self.index.orphan_results.pop(call_id, None)):
                call.result, result.call = result, call
                if result.value.position is value.position:  # One message has both, so the result follows the call.
                    result.promote_version(result.primary, value, self._timeline)
        self.index.reindex_call(call)

    def _find_listed_call(self, message: MessageState, call_id: str | None) -> CallState | None:
        unique = self.index.get_unique_call(call_id)
        calls = [unique] if unique and unique.message_id == message.id and unique.id == call_id else message.calls
        return next((call for call in calls if call.is_listed and call.id == call_id), None)
