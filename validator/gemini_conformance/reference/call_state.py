"""The folded state of a tool call and of its result."""

from typing import Any

from msgspec.structs import replace

from gemini_conformance.native.events import FINAL_STATUSES, Response, ToolCallEntry
from gemini_conformance.native.markers import ANY_OTHER_TOOL, is_truncated_output
from gemini_conformance.native.parts import get_attachments, join_text
from gemini_conformance.reference import state
from gemini_conformance.reference.state import EXTENDED, REVISED, UNCHANGED, EntityState, Timeline, ValueChange
from gemini_conformance.reference.values import CallValue, ResultValue
from gemini_conformance.util.jsonio import to_canonical_json


class CallState(EntityState[CallValue]):
    def __init__(self, value: CallValue, timeline: Timeline, message_id: str, ordinal: int) -> None:
        super().__init__(value, timeline)
        self.message_id, self.ordinal = message_id, ordinal
        self.requester_id = message_id
        """The reply that made the call. With `$patch`, a call that reuses an ID is listed on an earlier reply."""
        self.id: str | None = None
        self.result: ResultState | None = None
        self.agent_id: str | None = None
        self.description: str | None = None
        self.display: Any = None
        """The `resultDisplay`, unless the result contains it."""
        self.is_from_command = False
        """Whether a user's `/command` made the call, rather than the model."""
        self.is_listed = False
        """Whether it has occurred in `toolCalls`."""
        self.is_part = False
        """Whether its first occurrence was a `functionCall` part."""
        self.unfinished_entry: ToolCallEntry | None = None

    def observe_value(self, new: CallValue, timeline: Timeline) -> None:
        new.timestamp = self.value.timestamp or new.timestamp  # The first occurrence has the time of the call.
        super().observe_value(new, timeline)

    def observe_entry_details(self, entry: ToolCallEntry, is_live: bool) -> None:
        self.is_listed = True
        self.agent_id = self.resolve_field("agentId", self.agent_id, entry.agent_id, True)
        self.description = self.resolve_field("description", self.description, entry.description, is_live)
        self.merge_unknown_fields(entry.unknown, is_live)
        if entry.display is not None and not (self.result and self.result.contains_text(entry.display)):
            self.display = self.resolve_field("resultDisplay", self.display, entry.display, is_live)

    def set_unfinished_entry(self, entry: ToolCallEntry | None) -> None:
        """Set `unfinished_entry`, unless there is a result. Store the status and output of the discarded entry."""
        discarded = entry if entry and self.result else self.unfinished_entry
        self.unfinished_entry = None if self.result else entry
        if discarded:
            self.add_other_value("status", discarded.status)
            self.add_other_value("result", discarded.partial_result)

    def merge_value(self, stored: CallValue, new: CallValue) -> ValueChange:
        if stored.name == new.name and stored.args == new.args:
            return UNCHANGED
        changes = state.compare_field(stored.name, new.name), state.compare_field(stored.args, new.args)
        if REVISED in changes:
            return REVISED
        self.fill_omitted_fields(stored, new)
        return EXTENDED if EXTENDED in changes else UNCHANGED

    def fill_omitted_fields(self, target: CallValue, source: CallValue) -> None:
        target.name = source.name if target.name is None else target.name
        target.args = source.args if target.args is None else target.args

    def compute_key(self, value: CallValue) -> object:
        return compute_request_key(value.name, value.args)

    def matches_request(self, name: str | None, args: Any) -> bool:
        return any(value.name == name and (value.args or {}) == (args or {}) for value in self.get_recent_values())

    def has_response(self) -> bool:
        return self.result is not None and self.result.value.response is not None

    def is_overwritten_by(self, entry: ToolCallEntry) -> bool:
        """Return whether `entry` schedules a new call that reuses the ID of this finished one."""
        if entry.status != "scheduled" or not self.result:
            return False
        finish_time = self.result.value.timestamp
        is_later = bool(finish_time and entry.timestamp and entry.timestamp > finish_time)
        return is_later or (entry.args is not None and not self.matches_request(entry.name, entry.args))


class ResultState(EntityState[ResultValue]):
    def __init__(self, value: ResultValue, timeline: Timeline, message_id: str, ordinal: int) -> None:
        super().__init__(value, timeline)
        self.message_id, self.ordinal = message_id, ordinal
        self.call: CallState | None = None
        self.was_orphan = False
        """Whether its first occurrence had no call."""
        self.orphan_call_id: str | None = None
        self.unknown_fields = value.response.unknown if value.response else None

    def get_responses(self) -> list[Response]:
        return [value.response for value in self.get_recent_values() if value.response]

    def matches_response(self, response: Response) -> bool:
        """Return whether a recent value has the text, the error and the tool name of `response`."""
        text = join_text(response.parts)
        return any(
            stored.error == response.error
            and (stored.name or response.name) == (response.name or stored.name)
            and join_text(stored.parts) in (text, text + join_text(response.siblings))
            for stored in self.get_responses()
        )

    def contains_text(self, display: Any) -> bool:
        """Return whether `display` is a substring of a recent output or error."""
        if not isinstance(display, str):
            return False
        text = display.strip()
        return any(text in join_text(stored.parts) or text in (stored.error or "") for stored in self.get_responses())

    def contains_part(self, part: object) -> bool:
        return any(part in stored.parts for stored in self.get_responses())

    def observe_value(self, new: ResultValue, timeline: Timeline) -> None:
        if response := new.response:
            old = self.value.response
            if old and old.parts and new.is_live and new.status == self.value.status and old.parts != response.parts:
                # The first journal writers mask or truncate a result by appending its message again.
                new.is_live = not is_shortened(response)
            if old and len(old.parts) > 1 and not get_attachments(response.parts):  # A masked copy omits the media.
                new.response = replace(response, parts=[*response.parts, *get_attachments(old.parts)])
            self.merge_unknown_fields(response.unknown, new.is_live)
        if new.status and self.value.status:  # Only a `toolCalls` entry has a status and its own timestamp.
            self.store_timestamps(new.timestamp)
        elif new.status and not new.is_live:
            self.add_other_value("timestamp", new.timestamp)
        super().observe_value(new, timeline)

    def merge_value(self, stored: ResultValue, new: ResultValue) -> ValueChange:
        if stored.response == new.response and new.status in (None, stored.status):  # The common case.
            return UNCHANGED
        status_change = state.compare_field(stored.status, new.status)
        if status_change is REVISED and not (stored.status in FINAL_STATUSES and new.status in FINAL_STATUSES):
            status_change = UNCHANGED if stored.status in FINAL_STATUSES else EXTENDED
        response_change = _compare_responses(stored.response, new.response, new.is_live)
        if status_change is REVISED or response_change is REVISED:
            return REVISED
        self.whitespace_varies |= response_change is state.WHITESPACE_ONLY
        if status_change is EXTENDED:
            self.add_other_value("status", stored.status)
            stored.status = new.status
        elif new.status != stored.status:
            self.add_other_value("status", new.status)
        discarded = new.response
        if is_replaced := state.should_replace(response_change, new):
            stored.response, discarded = new.response, stored.response
        if stored.response and discarded and discarded != stored.response:
            for field, attribute in (("id", "id"), ("name", "name"), ("error", "error"), ("response", "other_fields")):
                if getattr(discarded, attribute) != getattr(stored.response, attribute):
                    self.add_other_value(field, getattr(discarded, attribute))
        return EXTENDED if is_replaced else status_change

    def fill_omitted_fields(self, target: ResultValue, source: ResultValue) -> None:
        target.status, target.response = target.status or source.status, target.response or source.response

    def compute_key(self, value: ResultValue) -> object:
        return value.response and to_canonical_json([value.response.parts, value.response.error])


def compute_request_key(name: str | None, args: Any) -> str:
    return to_canonical_json([name, args or {}])


def is_shortened(response: Response) -> bool:
    """Return whether gemini-cli masked or truncated the tool's output. A tool's own limit does not count."""
    return response.masked or is_truncated_output(join_text(response.parts), ANY_OTHER_TOOL)


def _compare_responses(old: Response | None, new: Response | None, is_live: bool) -> ValueChange:
    if old is None or new is None or old == new:
        return state.compare_field(old, new)
    change = state.compare_parts(old.parts, new.parts)
    if new.error is not None and new.error != old.error:
        keeps_output = change is UNCHANGED and bool(new.parts) == bool(old.parts)
        change = EXTENDED if old.error is None and keeps_output else REVISED
    elif change is EXTENDED and new.error != old.error:
        change = REVISED
    return REVISED if change is EXTENDED and not is_live and (old.parts or old.error) else change
