"""Create the model entity for one value of a folded entity. Primary values and revisions use the same code."""

from itertools import groupby
from typing import Any, Final

from msgspec.structs import replace

from gemini_conformance.model import entities
from gemini_conformance.model.history import DuplicateMessage
from gemini_conformance.model.parts import NativePart, Part, TextPart
from gemini_conformance.model.positions import Position
from gemini_conformance.native import events, markers
from gemini_conformance.native.commits import contains_commit_summary
from gemini_conformance.native.parts import classify_parts, join_text
from gemini_conformance.native.tools import KINDS
from gemini_conformance.reference.call_state import CallState, ResultState, is_shortened
from gemini_conformance.reference.content import convert_parts, convert_thought
from gemini_conformance.reference.diagnostics import ConversionDiagnostics
from gemini_conformance.reference.effects import find_effects, get_unmapped_display
from gemini_conformance.reference.entity_keys import EntityKeys
from gemini_conformance.reference.fold import FoldedSession
from gemini_conformance.reference.message_state import MessageState, UsageState, flag_user_message_parts
from gemini_conformance.reference.session_fields import FieldState
from gemini_conformance.reference.state import EntityState
from gemini_conformance.reference.thoughts import get_native_fields, is_thought_listed
from gemini_conformance.reference.values import CallValue, MessageValue, ResultValue, UsageValue
from gemini_conformance.util.jsonio import MAX_SAFE_INTEGER, JsonObject

type _Flags = list[bool] | None
_ROLES: Final[dict[str | None, str]] = {"gemini": "assistant", "user": "user"}
_STATUSES: Final[dict[str | None, str]] = {"success": "completed", "error": "failed", "cancelled": "cancelled"}


class EntityFactory:
    def __init__(self, folded: FoldedSession, keys: EntityKeys, diagnostics: ConversionDiagnostics) -> None:
        self._messages = folded.conversation.messages
        self._call_index = folded.conversation.tool_calls.index
        identities = folded.fields.identities
        self._subagent_segments = {name for name in identities if identities[name].get("kind") == "subagent"}
        self._kindless_segments = {name for name in identities if "kind" not in identities[name]}
        self._keys = keys
        self._diagnostics = diagnostics

    def create_entity(self, state: EntityState[Any], value: Any, key: str, order: int) -> entities.Entity:
        if type(state) is MessageState:
            if state.originals and value is state.value:
                return _create_duplicate(state, key, order)
            return self._create_message(state, value, key, order)
        if type(state) is UsageState:
            return self._create_usage(state, value, key, order)
        if type(state) is CallState:
            return self._create_call(state, value, key, order)
        if type(state) is ResultState:
            return self._create_result(state, value, key, order)
        assert isinstance(state, FieldState)
        title, native = (value.content, None) if state.is_title else (None, {state.name: value.content})
        return entities.SessionUpdate(key=key, order=order, source=value.position, title=title, native=native)

    def create_effects(self, result: ResultState, first_order: int) -> list[entities.Effect]:
        effects = find_effects(result.call, result, self._diagnostics) if result.call else []
        for index, effect in enumerate(effects):
            kind = "vcs" if isinstance(effect, entities.VcsAction) else "file_change"
            key = self._keys.derive_key(f"{self._keys.get_key(result)}:{kind}" + (f":{index + 1}" if index else ""))
            call_id, call_key = self._get_call_link(result)
            effect = replace(effect, source=result.value.position, timestamp=result.value.timestamp)
            effects[index] = replace(effect, key=key, order=first_order + index, call_id=call_id, call_key=call_key)
        return effects

    def _create_message(self, message: MessageState, value: MessageValue, key: str, order: int) -> entities.Message:
        is_model_reply = value is message.value and message.usage and value.type == "gemini"  # The common case.
        author, origin, flags = ("model", None, None) if is_model_reply else self._get_authorship(message, value)
        parts = self._convert_parts(value.content, value.position, flags) if value.content else []
        thoughts = value.thoughts or []
        if message.thought_parts:
            thought_parts = message.thought_parts.items()
            thoughts = thoughts + [part for text, part in thought_parts if not is_thought_listed(text, thoughts)]
        if thoughts:
            parts[:0] = [convert_thought(thought) for thought in thoughts]
        role, usage = _ROLES.get(value.type, "system"), message.usage
        usage_has_model = value.model and usage and any(seen.model == value.model for seen in usage.get_recent_values())
        return entities.Message(
            key=key,
            order=order,
            source=value.position,
            timestamp=value.timestamp,
            usage_key=(usage.key or self._keys.get_key(usage)) if usage else None,
            is_truncated=bool(value.content) and markers.has_truncated_part(value.content),
            native=message.unknown_fields or None,
            parts=parts,
            native_id=message.id,
            role=role,
            author=author,
            origin=origin,
            native_type=value.type if role == "system" else None,
            display_parts=None if value.display is None else self._convert_display(value.display, value.position),
            model=None if usage_has_model else value.model,
        )

    def _get_authorship(self, message: MessageState, value: MessageValue) -> tuple[str | None, str | None, _Flags]:
        """Return the author and the origin of `value`, and a flag for each part that the harness wrote."""
        is_primary = value is message.value
        harness_flags = flag_user_message_parts(value, message.previous_prompt) if value.type == "user" else []
        if not value.is_live and not is_primary and _is_compaction_text(value, message.value):
            return "harness", "compaction", None
        is_prompt = is_primary and False in harness_flags and not message.is_summary
        if not is_prompt and (origin := message.get_harness_origin()):
            return "harness", origin, None
        if value.type == "user":
            return *self._get_prompt_authorship(value, harness_flags), harness_flags
        if value.type == "gemini" and (message.usage or value.model):
            is_filler = not is_primary and markers.is_canned_reply(join_text(value.content))  # For an empty reply.
            return "model", None, [True] * len(value.content) if is_filler else None
        return None, None, None

    def _get_prompt_authorship(self, value: MessageValue, harness_flags: list[bool]) -> tuple[str | None, str | None]:
        """Return the author and the origin of a user message. No recording proves a human author."""
        flagged_parts = zip(value.content, harness_flags, strict=True)
        texts = [part for part, is_harness in flagged_parts if isinstance(part, str) and not is_harness]
        if not texts:
            return None, None
        if all(map(markers.is_steering, texts)):
            return None, "queued"
        if value.position.segment in self._subagent_segments:
            is_ambiguous = markers.may_be_follow_up(texts[0]) or any(map(markers.is_steering, texts))
            return None if is_ambiguous else "agent", None
        if value.position.segment in self._kindless_segments and markers.is_subagent_task(texts[0]):
            return "agent", None  # Old releases write a subagent to a file with its parent's session ID and no kind.
        if not markers.is_command(texts[0], join_text(value.display) if value.display else ""):
            return None, None
        if markers.is_shell_report(texts[0]) and contains_commit_summary(texts[0]):
            self._diagnostics.losses.add("commits")
        return None, "command"

    def _convert_display(self, display: list[events.ContentItem], position: Position) -> list[Part] | None:
        """Omit the responses that repeat a result: the harness displays them with its follow-up to a call."""
        parts: list[Part] = []
        for is_response, group in groupby(display, lambda part: bool(classify_parts([part]).responses)):
            if not is_response:
                parts += self._convert_parts(list(group), position, None)
                continue
            for part in group:
                if not self._call_index.contains_response(classify_parts([part]).responses[0]):
                    parts.append(NativePart(native=part))
        return parts if parts or not display else None

    def _convert_parts(self, content: list[events.ContentItem], position: Position, flags: _Flags) -> list[Part]:
        if len(content) == 1 and isinstance(content[0], str) and not (flags and flags[0]):  # The common case.
            return [TextPart(text=content[0])]
        parts = convert_parts(content, flags)
        if any(isinstance(part, NativePart) for part in parts):
            self._diagnostics.report_unknown_data("part", position)
        return parts

    def _create_usage(self, usage: UsageState, value: UsageValue, key: str, order: int) -> entities.Usage:
        native = value.counts
        output, reasoning = native.get("output"), native.get("thoughts")
        if type(output) is int and output >= 0 and reasoning is not None:  # The sum needs two valid counts.
            output = output + reasoning if type(reasoning) is int and reasoning >= 0 else -1
        counts = [native.get("input"), output, native.get("cached"), reasoning]
        for count in counts:
            if count is not None and not (type(count) is int and 0 <= count <= MAX_SAFE_INTEGER):
                self._diagnostics.losses.add("usage")
                counts = [None if other is count else other for other in counts]
        input_tokens, output_tokens, cache_read_tokens, reasoning_tokens = counts
        return entities.Usage(
            key=key,
            order=order,
            source=value.position,
            timestamp=value.timestamp,
            message_id=usage.message_id,
            requested_model=value.model,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            reasoning_tokens=reasoning_tokens,
            native_counts=native,
        )

    def _create_call(self, call: CallState, value: CallValue, key: str, order: int) -> entities.ToolCall:
        is_primary = value is call.value
        usage = None if call.is_from_command else self._messages[call.requester_id].usage
        native = call.unfinished_entry.partial_result if call.unfinished_entry else None
        if is_primary and call.unknown_fields:
            native = call.unknown_fields if native is None else {**call.unknown_fields, "result": native}
        description_repeats_input = isinstance(value.args, dict) and call.description in value.args.values()
        return entities.ToolCall(
            key=key,
            order=order,
            source=value.position,
            timestamp=value.timestamp,
            usage_key=(usage.key or self._keys.get_key(usage)) if usage else None,
            native=native,
            call_id=self._get_call_id(call),
            is_call_id_derived=call.id is None,
            message_id=call.message_id,
            name=value.name,
            kind=KINDS.get(value.name or ""),
            input=value.args,
            requested_by="user" if call.is_from_command else None,
            subagent_session_id=call.agent_id,
            native_status=call.unfinished_entry.status if call.unfinished_entry else None,
            description=call.description if is_primary and not description_repeats_input else None,
            display=call.display if is_primary and not call.result else None,
            function_parts=[{"functionCall": _get_function_fields(call.id, value.name)}] if call.is_part else None,
        )

    def _create_result(self, result: ResultState, value: ResultValue, key: str, order: int) -> entities.ToolResult:
        is_primary, call = value is result.value, result.call
        call_id, call_key = self._get_call_link(result)
        if call_id is None:
            self._diagnostics.losses.add("call_links")
        elif call is None:
            self._diagnostics.losses.add("tool_calls")
        response = value.response or events.Response(None, None, [], [])
        content, output = response.parts, next(iter([part for part in response.parts if isinstance(part, str)]), None)
        if response.error and output is None:  # The model received only the error.
            content, output = [response.error, *content], response.error
        harness_flags = [True] * len(content) if output and markers.is_placeholder_response(output) else None
        tool_name = response.name or (call.value.name if call else None)
        is_truncated = response.masked or (output is not None and markers.is_truncated_output(output, tool_name))
        if is_truncated and all(map(is_shortened, result.get_responses())):
            self._diagnostics.losses.add("tool_output")
        if output and markers.has_stripped_media(output):
            self._diagnostics.losses.add("media")
        function_fields = _get_function_fields(response.id, response.name, response.other_fields)
        return entities.ToolResult(
            key=key,
            order=order,
            source=value.position,
            timestamp=value.timestamp,
            is_truncated=is_truncated,
            native=(result.unknown_fields or None) if is_primary else None,
            parts=self._convert_parts(content, value.position, harness_flags),
            omits_content=value.response is None,
            call_id=call_id,
            call_key=call_key,
            message_id=call.message_id if call else result.message_id,
            status=_STATUSES.get(value.status, "unknown"),
            native_status=None if value.status in _STATUSES else value.status,
            error_message=response.error,
            is_masked=response.masked,
            is_structured=response.structured,
            display=get_unmapped_display(call, result) if is_primary and call and call.display is not None else None,
            function_parts=[{"functionResponse": function_fields}] if function_fields else None,
        )

    def _get_call_link(self, result: ResultState) -> tuple[str | None, str | None]:
        """Return `(call_id, call_key)`. The key replaces an ID that several calls share."""
        if result.call is None:
            return result.orphan_call_id, None
        if self._call_index.is_shared(result.call.id):
            return None, self._keys.get_key(result.call)
        return self._get_call_id(result.call), None

    def _get_call_id(self, call: CallState) -> str:
        return call.id or f"derived:{self._keys.get_key(call)}"


def _is_compaction_text(revision: MessageValue, primary: MessageValue) -> bool:
    """A subagent's compression writes the summary and the canned reply over the first two messages."""
    text = join_text(revision.content)
    if revision.type == "user":
        return markers.starts_with_summary(text) and not markers.starts_with_summary(join_text(primary.content))
    return text.strip() == markers.COMPACTION_REPLY


def _create_duplicate(message: MessageState, key: str, order: int) -> DuplicateMessage:
    """gemini-cli can attach the thoughts of an interrupted reply to a duplicate, so keep those in `native`."""
    originals = message.originals or []
    known = [thought for original in originals for thought in original.value.thoughts or ()]
    thoughts = [get_native_fields(thought) for thought in message.value.thoughts or () if thought not in known]
    return DuplicateMessage(
        key=key,
        order=order,
        source=message.value.position,
        timestamp=message.value.timestamp,
        native=(message.unknown_fields or {}) | ({"thoughts": thoughts} if thoughts else {}) or None,
        native_id=message.id,
        original_ids=[original.id for original in originals],
    )


def _get_function_fields(call_id: str | None, name: str | None, response: JsonObject | None = None) -> JsonObject:
    """Return the fields of a native function part other than its payload, omitting those that are None."""
    fields: JsonObject = {} if call_id is None else {"id": call_id}
    if name is not None:
        fields["name"] = name
    return fields if response is None else fields | {"response": response}
