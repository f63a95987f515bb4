"""Predicates for claims about a session, a message or a part."""

import hashlib
from typing import Any

from msgspec.structs import replace

from gemini_conformance.judge.fields.claim import Claim, is_prompt
from gemini_conformance.judge.json_values import iter_leaves
from gemini_conformance.judge.value_match import is_equivalent
from gemini_conformance.model.entities import Header, Message, ToolCall
from gemini_conformance.model.history import DuplicateMessage
from gemini_conformance.model.parts import MediaPart, Thought


def is_project_directory(claim: Claim) -> bool:
    return hashlib.sha256(claim.value.encode(errors="replace")).hexdigest() == claim.header.project_id


def is_workspace_directory(claim: Claim) -> bool:
    """Whether a path is the project's directory, or one that a context message lists."""
    if claim.value in (".", claim.header.cwd) or is_project_directory(claim):
        return True
    contexts = (message for message in claim.session.get_all(Message) if message.origin == "injected")
    return any(f" {claim.value}\n" in context.text for context in contexts)


def are_workspace_directories(claim: Claim) -> bool:
    return all(is_workspace_directory(replace(claim, value=path)) for path in claim.value)


def is_launch_call_id(claim: Claim) -> bool:
    calls = claim.index.alignment.subagents.launch_calls
    return any(call.is_call_id_derived or claim.value == call.call_id for call in calls)


def is_subagent_name(claim: Claim) -> bool:
    calls = claim.index.alignment.subagents.launch_calls if isinstance(claim.expected, Header) else [claim.call]
    return any(call.subagent_session_id and claim.value == (_get_agent_name(call) or call.name) for call in calls)


def is_subagent_task(claim: Claim) -> bool:
    call = claim.call
    texts = (text for text in (call.description, *iter_leaves(claim.inputs)) if text != _get_agent_name(call))
    return bool(call.subagent_session_id) and any(is_equivalent(text, claim.value) for text in texts)


def _get_agent_name(call: ToolCall) -> Any:
    return call.input.get("agent_name") if isinstance(call.input, dict) else None


def is_parent_session(claim: Claim) -> bool:
    return is_prompt(claim.expected) and claim.value == claim.header.parent_session_id


def is_turn_id(claim: Claim) -> bool:
    """Whether the value is the ID of the turn's prompt, or a label that this prompt, and no other, has too."""
    session, core = claim.session, claim.pair.core
    if isinstance(core, Header) and isinstance(claim.pair.actual, Header):
        return False
    named = session.get_by_key(claim.value)
    prompt = named if isinstance(named, Message) else claim.index.prompts_by_turn_id.get(claim.value)
    own_prompt, next_prompt = claim.index.get_surrounding_prompts(core)
    if own_prompt is None:  # With no prompt there is one turn, and any label is correct.
        return prompt is None and not isinstance(core, Header)
    message = session.get_by_key(session.get_message_id(core))
    if isinstance(message, Message) and not message.is_harness:
        values = (core, *session.get_values(message))
        return any(prompt is claim.index.get_surrounding_prompts(value)[0] for value in values)
    return prompt is not None and (isinstance(core, Header) or prompt in (own_prompt, next_prompt))


def is_reply_phase(claim: Claim) -> bool:
    core = claim.pair.core
    is_final = core in claim.index.final_replies or (not isinstance(core, Message) and claim.value == "final")
    is_reply = isinstance(claim.expected, Message) and claim.expected.role == "assistant"
    return is_reply and claim.value == ("final" if is_final else "commentary")


def is_message_status(claim: Claim) -> bool:
    return bool(claim.value == "complete" or claim.value == getattr(claim.expected, "native_type", None) == "error")


def is_visibility_of_empty_thought(claim: Claim) -> bool:
    is_empty = isinstance(claim.part, Thought) and not claim.part.description
    return is_empty and (claim.value == "omitted" or (claim.value == "encrypted" and _may_have_signature(claim)))


def _may_have_signature(claim: Claim) -> bool:
    """Whether the message has one, or is recorded as a `functionCall` part, as a thought part or as a duplicate."""
    alignment = claim.index.alignment
    values = claim.index.get_related_values(claim.pair.core)
    thoughts = [*value.thoughts for value in values if isinstance(value, Message)]
    return (
        any(value.function_parts for value in values if isinstance(value, ToolCall))
        or any(thought.timestamp is None for thought in thoughts)
        or any(isinstance(value, DuplicateMessage) for value in values)
        or alignment.expected.get_message_id(claim.pair.core) in alignment.signed_ids
    )


def is_link_name(claim: Claim) -> bool:
    """Whether the value is the link's recorded name, URI or last URI segment. Any name fits an unknown link."""
    uri = getattr(claim.part, "uri", None) or ""
    parts = [*getattr(entity, "parts", ()) for entity in (claim.pair.core, claim.expected)]
    names = [part.name for part in parts if isinstance(part, MediaPart) and part.uri == uri]
    return not names or claim.value in (uri, uri.rpartition("/")[2], *names)
