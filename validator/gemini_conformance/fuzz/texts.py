"""Build user-role messages: prompts with the CLI's additions, and the CLI's fixed texts."""

from functools import cache

from msgspec import Struct

from gemini_conformance.fuzz import operations as op
from gemini_conformance.fuzz.ground_truth import SessionFacts
from gemini_conformance.fuzz.recorder import RELEASE
from gemini_conformance.native.markers import MARKERS_BY_NAME, Marker, MarkerKind
from gemini_conformance.native.releases import parse_minor_version
from gemini_conformance.util.jsonio import JsonObject

IMAGE = {"inlineData": {"mimeType": "image/png", "data": "iVBORw0KGgo="}}

_SHELL_REPORTS = ("shell-report", "long-shell-report")
_CONTEXT_MARKERS = ("editor-context", "editor-changes", "long-selection", "plan-mode-left", "added-directory")
_DEFERRED_MARKERS = (*_CONTEXT_MARKERS, *_SHELL_REPORTS)
"""Fixed texts that are sent to the model with the next prompt."""
_IMMEDIATE_MARKERS = ("loop-warning", "init", "empty-reply")


class UserMessage(Struct):
    """The parts of a message, and its text split into what the user authored and what the CLI injected."""

    parts: list[JsonObject]
    authored_text: str = ""
    injected: str = ""
    typed_text: str = ""
    """The user's input, if it differs from what is sent."""
    is_truncated: bool = False
    is_sent: bool = True

    def add_to_facts(self, message_id: str, facts: SessionFacts) -> None:
        if self.authored_text:
            facts.turns.append(("user", message_id, self.authored_text))
            facts.agent_prompt_ids += [message_id] * bool(facts.parent)
        if self.injected:
            facts.injected.append((message_id, self.injected))
        facts.truncated_message_ids += [message_id] * self.is_truncated
        facts.image_count += self.parts.count(IMAGE)


def is_marker_written(marker: Marker, *, all_writers: bool) -> bool:
    """Whether the simulated release writes `marker` or, with `all_writers`, a later one does."""
    version, since, until = map(parse_minor_version, (RELEASE, marker.since, marker.until or RELEASE))
    return version <= until and (all_writers or since <= version)


@cache
def list_fixed_text_markers(*, all_writers: bool) -> list[str]:
    names = (*_DEFERRED_MARKERS, *_IMMEDIATE_MARKERS)
    return [name for name in names if is_marker_written(MARKERS_BY_NAME[name], all_writers=all_writers)]


def build_prompt(prompt: op.Prompt, facts: SessionFacts) -> UserMessage:
    unknown = {"partMetadata": {"source": facts.allocate_unique_value("native")}} if prompt.has_unknown_field else {}
    additions = _build_additions(prompt)
    parts: list[JsonObject] = [{"text": prompt.text, **unknown}, *[IMAGE] * prompt.has_image]
    parts += ({"text": text} for text in additions)
    typed_text = prompt.text if additions else ""
    return UserMessage(parts, prompt.text, "".join(additions), typed_text, is_truncated=prompt.addition == "long-file")


def _build_additions(prompt: op.Prompt) -> list[str]:
    if prompt.addition == "none":
        return []
    if prompt.addition in MARKERS_BY_NAME:
        return [MARKERS_BY_NAME[prompt.addition].make_example()]
    frame_names = ("referenced-files", "reference-name", "references-end")
    start, name, end = (MARKERS_BY_NAME[frame_name].make_example() for frame_name in frame_names)
    content = prompt.text  # The file repeats the prompt, so that only the position distinguishes them.
    if prompt.addition == "long-file":
        content = MARKERS_BY_NAME["long-reference"].make_example(content)
    return [start, name, content, end]


def build_fixed_text(fixed: op.FixedText) -> UserMessage:
    marker = MARKERS_BY_NAME[fixed.marker]
    text = marker.make_example(fixed.text)
    if fixed.marker == "long-selection":
        text = MARKERS_BY_NAME["editor-context"].make_example(f'{{ "selectedText": "{"x" * 16384}... [TRUNCATED]" }}')
    is_truncated = marker.kind is MarkerKind.TRUNCATED_MESSAGE
    message = UserMessage([{"text": text}], is_truncated=is_truncated, is_sent=fixed.marker not in _DEFERRED_MARKERS)
    if fixed.marker in (*_SHELL_REPORTS, "init"):  # These represent a user command.
        message.authored_text, message.typed_text = text, "/init" if fixed.marker == "init" else ""
    else:
        message.injected = text
    return message


def build_steering_hint(hint: str) -> UserMessage:
    text = MARKERS_BY_NAME["steering"].make_example(hint)
    return UserMessage([{"text": text}], authored_text=text)
