"""ATIF's loss rules: a fact with no standard field is optional, and so is a value that ATIF cannot state exactly."""

import re
from typing import Any

from msgspec.structs import replace

from gemini_conformance.formats.atif.records import get_origin
from gemini_conformance.formats.atif.sessions import AtifSession
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.outcomes import Fact, Outcomes, Violation
from gemini_conformance.model.entities import Header, Message, ToolCall, ToolResult, Usage
from gemini_conformance.util.times import parse_timestamp

RULES_WITHOUT_FIELD = frozenset(
    {
        "damage/gap",
        "effects/commit",
        "history/revision-kept",
        "history/supersedes",
        "messages/display-content",
        "messages/harness-marked",
        "metadata/project-id",
        "reasoning/subject",
        "usage/native-counts",
    }
)
"""The rules that ASR requires, but whose facts have no standard field in v2.0."""
RULES_WITHOUT_V1_FIELD = RULES_WITHOUT_FIELD | {
    "effects/file-change",
    "lineage/parent",
    "masking/marked",
    "messages/authorship",
    "messages/native-id",
    "metadata/title",
}

_V1_MEDIA = re.compile(r"the (image/(jpeg|png|gif|webp)|audio/(wav|mpeg|mp4|aac|ogg|flac|webm|aiff)) media")
_NONZERO_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_FACT_NAMES = {"timestamp": "the time", "status": "the status", "origin": "the origin", "input": "the input"}


def apply_waivers(session: AtifSession, alignment: Alignment, outcomes: Outcomes) -> None:
    """Make the facts optional that `session` cannot state, and count a value that approximates one as absent."""
    waivers = _Waivers(session, alignment)
    outcomes.required_declarations.clear()
    outcomes.absent_facts[:] = [
        fact if fact.is_optional or waivers.has_field(fact) else replace(fact, is_optional=True)
        for fact in outcomes.absent_facts
    ]
    violations = outcomes.violations.copy()
    outcomes.violations.clear()
    for violation in violations:
        if not waivers.is_allowed(violation):
            outcomes.violations.append(violation)
        elif fact := violation.affected_fact:
            what = _FACT_NAMES.get(fact.field or "", "a value")
            outcomes.add_absent(fact.rule, fact.pair, fact.field, what, is_optional=True)
    for index, (fact, level, rule) in enumerate(outcomes.redacted_facts if session.trunk.is_v1 else ()):
        assert fact.pair.actual
        pair = replace(fact.pair, actual=replace(fact.pair.actual, is_truncated=True))  # v1 has no `modified_fields`.
        outcomes.redacted_facts[index] = (replace(fact, pair=pair), level, rule)


class _Waivers:
    def __init__(self, session: AtifSession, alignment: Alignment) -> None:
        self._session, self._alignment, self._is_v1 = session, alignment, session.trunk.is_v1
        self._rules_without_field = RULES_WITHOUT_V1_FIELD if self._is_v1 else RULES_WITHOUT_FIELD

    def has_field(self, fact: Fact) -> bool:
        """Whether ATIF has a standard field for the absent `fact`."""
        expected, field, is_v1 = fact.pair.expected, fact.field, self._is_v1
        match fact.rule.id, expected:
            case "history/rewind-shown", _:
                return False  # The branches show a rewind, and have their own check.
            case "times/recorded", Header():
                return False  # `start_time` is that of the first step.
            case "times/recorded", ToolResult():
                return not is_v1
            case "calls/name-and-input", ToolCall() if field == "input":
                return isinstance(expected.input, dict)
            case "results/kept", ToolResult() if self._alignment.get_actual(
                self._alignment.expected.get_call(expected)
            ):
                has_content = expected.has_content or expected.error_message
                return bool(has_content) or (expected.status == "failed" and not is_v1)
            case "results/linked", ToolResult():
                return self._alignment.expected.get_call(expected) is not None
            case "usage/components", Usage():
                total = expected.input_tokens if field == "cache_read_tokens" else expected.output_tokens
                is_included = total is not None and getattr(expected, field or "") <= total
                return is_included and not (is_v1 and field == "reasoning_tokens")
            case "media/kept", _ if is_v1:
                return self._has_v1_media_field(fact)
            case "lineage/child", ToolCall() if is_v1:  # A reference must name a trajectory, and is on a result.
                has_result = self._alignment.expected.get_result(expected) is not None
                return has_result and expected.subagent_session_id in self._session.output_ids
        return fact.rule.id not in self._rules_without_field

    def _has_v1_media_field(self, fact: Fact) -> bool:
        """Images are in v1.6 and later, and audio in v1.8."""
        version = self._session.trunk.v1_minor_version
        names = [fact.what] if fact.what else [f"the {media.mime_type} media" for media in fact.pair.expected.media]
        return any((match := _V1_MEDIA.fullmatch(name)) and version >= (6 if match[2] else 8) for name in names)

    def is_allowed(self, violation: Violation) -> bool:
        """Whether the value that `violation` reports is correct in ATIF."""
        expected: Any = violation.expected
        actual: Any = violation.actual
        if violation.kind == "absent" and violation.rule.id in self._rules_without_field:
            return True
        if expected is None and violation.field is None and isinstance(actual, ToolResult):
            # A call whose entry has a mistyped field still has a status, but may have no readable output.
            is_empty = not (actual.has_content or actual.error_message)
            return is_empty and self._alignment.expected.is_unparsed_call(actual)
        if expected is None or (origin := get_origin(actual)) is None:
            return False
        step = origin.step.fields if origin.step else {}
        match violation.field, expected:
            case "timestamp", Header():
                return "startTime" not in origin.item.extension  # Otherwise it is the derived `start_time`.
            case "timestamp", Usage():
                return origin.seq is None  # It is the time of the step, which the message's check compares.
            case "timestamp", Message() | ToolCall() | ToolResult() if origin.step:
                return self._is_substitute_time(expected, actual.timestamp)
            case "status", ToolResult() if origin.step:
                return self._is_equivalent_status(expected, actual.status)
            case "role", Message() if step.get("source") == "system":
                return actual.role in ("system", "user") and _may_be_harness(expected)
            case "requested_model" | "model", _ if origin.step:  # The trajectory's model is the default.
                return violation.kind == "extra" and "name" not in step.get("model", ())
            case "name", ToolCall():
                return not expected.name
            case "input", ToolCall():
                return expected.input is not None and not isinstance(expected.input, dict)
            case "usage_key", ToolCall():
                return origin.seq is None  # The check of the call's step replaces it.
            case "output_tokens", Usage(output_tokens=None):
                return bool(actual.output_tokens == expected.reasoning_tokens)
            case "parent_session_id", Header(parent_session_id=None):  # v1 derives the parent from the call's link.
                return self._is_v1 and bool(self._alignment.subagents.launch_calls)
        return False

    def _is_substitute_time(self, expected: Message | ToolCall | ToolResult, timestamp: str) -> bool:
        """An event must have a time even if none is recorded, and a step's first event may be a thought."""
        time = parse_timestamp(timestamp)
        if expected.timestamp is None:
            return self._session.trunk.document.kind == "events" or time in self._alignment.expected.timestamps
        return any(time == parse_timestamp(thought.timestamp) for thought in getattr(expected, "thoughts", ()))

    def _is_equivalent_status(self, expected: ToolResult, status: str) -> bool:
        """`errored` is true for a tool error or a nonzero exit status, and is usually omitted otherwise."""
        has_error = bool(expected.error_message or _NONZERO_EXIT_CODE.search(expected.text))
        if status == "unknown":
            return self._is_v1 or expected.status != "failed"
        if status == "failed":
            return expected.status == "cancelled" or has_error
        return status == "completed" and expected.status == "unknown" and not expected.error_message


def _may_be_harness(message: Message) -> bool:
    """Whether the recording does not show if a person or the CLI wrote `message`."""
    is_ambiguous = message.text.strip() in map(str.strip, message.ambiguous_texts)
    return message.role == "user" and (is_ambiguous or message.origin in ("command", "queued"))
