"""Group a session's entities by the ATIF step and action that contain them."""

from collections.abc import Sequence
from typing import Final

from gemini_conformance.model.entities import Entity, FileChange, Message, ToolCall, ToolResult, Usage
from gemini_conformance.util.jsonio import JsonObject

_SOURCES: Final = {"user": "user", "assistant": "agent"}


class ActionGroup:
    def __init__(self, action_id: str, call: ToolCall | None, result: ToolResult | None = None) -> None:
        self.action_id = action_id
        self.call = call
        self.result = result
        self.file_change: FileChange | None = None
        self.has_start_time = self.has_end_time = False


class StepGroup:
    """The entities of one step. Without a `message`, the step is a placeholder for the others."""

    def __init__(self, order: int, message_id: str | None, message: Message | None = None) -> None:
        self.order = order
        self.message_id = message_id
        self.message = message
        self.usage: Usage | None = None
        self.actions: list[ActionGroup] = []
        self.compaction: JsonObject | None = None
        self.step_id = 0
        self.time_field: str | None = None
        """The standard field for the timestamp of `message`."""

    @property
    def source(self) -> str:
        if (message := self.message) is not None:
            return "system" if message.author == "harness" else _SOURCES.get(message.role, "system")
        has_model_call = self.usage is not None or any(action.call is not None for action in self.actions)
        return "agent" if has_model_call else "system"


class EntityGroups:
    """`steps` are in session order. `other_entities` are those that no step contains."""

    def __init__(self, entities: Sequence[Entity]) -> None:
        self.steps: list[StepGroup] = []
        self.other_entities: list[Entity] = []
        self._steps_by_message_id: dict[str | None, StepGroup] = {}
        self._steps_by_usage_key: dict[str | None, StepGroup] = {}
        self._actions_by_call_id: dict[str | None, list[ActionGroup]] = {}
        self._actions_by_call_key: dict[str | None, list[ActionGroup]] = {}
        self._action_ids: set[str] = set()
        # One pass for each kind, because an entity can precede the one that it refers to.
        for message in [entity for entity in entities if type(entity) is Message]:
            step = self._add_step(message, message.native_id, message)
            if message.usage_key is not None:
                self._steps_by_usage_key.setdefault(message.usage_key, step)
        for usage in [entity for entity in entities if type(entity) is Usage]:
            self._add_usage(usage)
        for call in [entity for entity in entities if type(entity) is ToolCall]:
            self._add_call(call)
        for entity in entities:
            if type(entity) is ToolResult:
                self._add_result(entity)
            elif type(entity) not in (Message, Usage, ToolCall) and not self._attach_file_change(entity):
                self.other_entities.append(entity)
        self.steps.sort(key=lambda step: step.order)

    def _add_step(self, entity: Entity, message_id: str | None, message: Message | None = None) -> StepGroup:
        step = StepGroup(entity.order, message_id, message)
        self.steps.append(step)
        if message_id is not None and type(entity) is not ToolResult:
            self._steps_by_message_id.setdefault(message_id, step)
        return step

    def _add_usage(self, usage: Usage) -> None:
        step = self._steps_by_usage_key.get(usage.key)
        if step is None or step.usage is not None:
            step = self._add_step(usage, usage.message_id)
            self._steps_by_usage_key.setdefault(usage.key, step)
        step.usage = usage

    def _add_call(self, call: ToolCall) -> None:
        step = self._steps_by_message_id.get(call.message_id) or self._steps_by_usage_key.get(call.usage_key)
        action = ActionGroup(self._reserve_action_id(call.call_id, call.key), call)
        (step or self._add_step(call, call.message_id)).actions.append(action)
        self._actions_by_call_id.setdefault(call.call_id, []).append(action)
        self._actions_by_call_key.setdefault(call.key, []).append(action)

    def _find_actions(self, call_key: str | None, call_id: str | None) -> list[ActionGroup]:
        return self._actions_by_call_key.get(call_key) or self._actions_by_call_id.get(call_id) or []

    def _add_result(self, result: ToolResult) -> None:
        for action in self._find_actions(result.call_key, result.call_id):
            if action.result is None:
                action.result = result
                return
        action = ActionGroup(self._reserve_action_id(result.key, result.key), None, result)
        self._add_step(result, result.message_id).actions.append(action)

    def _reserve_action_id(self, preferred_id: str, key: str) -> str:
        action_id = preferred_id or key or "action"
        while action_id in self._action_ids:
            action_id += f"#{key}"
        self._action_ids.add(action_id)
        return action_id

    def _attach_file_change(self, entity: Entity) -> bool:
        """Return whether `entity` is a file change whose action has no other canonical variant."""
        if type(entity) is FileChange:
            for action in self._find_actions(entity.call_key, entity.call_id):
                if action.file_change is None and action.call is not None and action.call.subagent_session_id is None:
                    action.file_change = entity
                    return True
        return False
