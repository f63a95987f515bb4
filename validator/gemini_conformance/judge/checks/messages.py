"""The text, ID and display content of messages, and messages beyond the expected ones."""

from typing import Any

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.entity_values import get_thought_texts, strip_whitespace
from gemini_conformance.judge.json_values import iter_objects
from gemini_conformance.judge.labels import format_label
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair, create_unscored_pair
from gemini_conformance.judge.session_index import SessionIndex
from gemini_conformance.judge.value_match import is_equivalent, is_same_value
from gemini_conformance.model.entities import ContentEntity, Message
from gemini_conformance.model.history import DuplicateMessage, Insertion

PROMPT_KEPT = Rule(
    "messages/prompt-kept",
    "Every prompt is in the output, rewound and pruned ones too.",
    "Write each `user` message of every line, snapshot and segment. Split lines at LF only.",
    "capture",
    source="ASR-014, ASR-045; profile (Entity keys)",
)
REPLY_KEPT = Rule(
    "messages/reply-kept",
    "Every reply is in the output, rewound and pruned ones too.",
    "Write each `gemini` message of every line, snapshot and segment. Split lines at LF only.",
    "capture",
    source="ASR-014, ASR-045; profile (Entity keys)",
)
HARNESS_KEPT = Rule(
    "messages/harness-kept",
    "Context, summaries, notices and canned replies may be left out, but are exact when present.",
    "Write the text as recorded.",
    "capture",
    optional=True,
    source=f"ASR-014; {CONTRADICTION}",
)
TEXT_EXACT = Rule(
    "messages/text-exact",
    "A message's text is exactly what the model saw or said, once grown to its full length (ASR-014).",
    "Join the text parts of `content` with nothing between them. Do not trim, or use `displayContent`.",
    "capture",
    source=f"ASR-014; {CONTRADICTION}",
)
NATIVE_ID = Rule(
    "messages/native-id",
    "A message's `id` is its record ID (ASR-008).",
    "Keep the native ID on the message, and derive IDs only for the records around it.",
    "source",
    source="ASR-008; profile (Entity keys)",
)
DISPLAY_CONTENT = Rule(
    "messages/display-content",
    "`displayContent` is kept, apart from what the model saw.",
    "Put its parts in `ext.displayContent` of the message.",
    "capture",
    loss="native_metadata",
    source=f"ASR-057; {CONTRADICTION}",
)
ONCE = Rule(
    "messages/once",
    "A message is in the output once, however often the recording repeats it.",
    "Fold by `id` across lines, snapshots and segments. Read `x.jsonl` in place of its sibling `x.json`.",
    "capture",
    source=f"profile (Revisions and rewind); {CONTRADICTION}",
)
NOT_INVENTED = Rule(
    "messages/not-invented",
    "Every message with content comes from the recording.",
    "`$set`, `$rewindTo` and `$patch` lines are not messages, and neither is another session's history.",
    source=CONTRADICTION,
)
RESPONSES_ARE_NO_PROMPT = Rule(
    "messages/responses-are-no-prompt",
    "A `user` message that only carries function responses is not a prompt.",
    "Its `functionResponse` parts, and the media beside them, belong to the results.",
    "capture",
    source=CONTRADICTION,
)
THOUGHT_IS_NO_REPLY = Rule(
    "reasoning/not-in-reply",
    "A thought is never reply text.",
    "A resume writes thoughts into `content` as text parts with `thought: true`. Skip those.",
    "capture",
    source=f"profile (Notes); {CONTRADICTION}",
)

_MAX_THOUGHT_SEARCHES = 64
"""The number of unexpected messages that are searched for a thought. The search only selects the rule to report."""


def check_messages(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_pairs(Message):
        core, actual = pair.core, pair.actual
        if pair.expected.display_parts is not None or (actual and actual.display_parts is not None):
            _check_display_content(outcomes, pair)
        if not isinstance(core, Message):
            continue
        _check_text(outcomes, pair)
        if actual and actual.key != core.native_id and alignment.pairs_by_actual.get(actual) is pair:
            # The key may differ from the native ID only if the reference cannot use that ID either.
            holder, label = alignment.actual.get_by_key(core.native_id), format_label(core)
            if isinstance(alignment.get_core(holder), Message):
                message = f"{label} has the ID of another, {quote_value(actual.key)}."
                outcomes.add_violation(NATIVE_ID, message, core, actual, "key")
            elif not (isinstance(holder, Message) or core.key != core.native_id or is_same_value(core.key, actual.key)):
                message = f"{label} has the ID {quote_value(actual.key)}."
                outcomes.add_violation(NATIVE_ID, message, core, actual, "key", kind="absent")


def _check_text(outcomes: Outcomes, pair: Pair[Message]) -> None:
    expected, is_harness = pair.expected, pair.core.is_harness
    expected_text, actual_text = expected.text, pair.actual.text if pair.actual else ""
    presence_rule = HARNESS_KEPT if is_harness else REPLY_KEPT if expected.role == "assistant" else PROMPT_KEPT
    thoughts = get_thought_texts(expected) if actual_text != expected_text else []
    if expected_text and not pair.actual:
        outcomes.check_presence(presence_rule, pair)
    elif expected_text and not actual_text:
        outcomes.add_absent(presence_rule, pair, "text", "the text")
    elif any(thought in actual_text and thought not in expected_text for thought in thoughts):
        fact = pair if expected_text else create_unscored_pair(expected, pair.actual)
        message = f"the text of {format_label(expected)} contains a thought."
        outcomes.add_wrong(THOUGHT_IS_NO_REPLY, fact, "text", message, fact_rule=presence_rule)
    elif actual_text:
        if pair.core.whitespace_varies:
            expected_text, actual_text = expected_text.strip(), actual_text.strip()
        rule, texts = HARNESS_KEPT if is_harness else TEXT_EXACT, (expected_text or None, actual_text)
        outcomes.compare_field(rule, pair, "text", "the text", *texts, is_text=True, loss_rule=presence_rule)


def _check_display_content(outcomes: Outcomes, pair: Pair[Message]) -> None:
    expected = ContentEntity(parts=pair.expected.display_parts or ())
    actual = ContentEntity(parts=(pair.actual and pair.actual.display_parts) or ())
    texts = expected.text or None, actual.text or None
    # The reference may omit display content that equals the content.
    if pair.expected.display_parts is not None or texts[1] != pair.expected.text:
        outcomes.compare_field(DISPLAY_CONTENT, pair, "display_parts", "the display content", *texts, is_text=True)
    if pair.actual and not _get_payloads(actual) <= _get_payloads(expected):
        message = f"The display content of {format_label(pair.core)} has media that the recording does not have there."
        outcomes.add_unexpected(DISPLAY_CONTENT, message, pair.actual, pair.expected, "display_parts")


def _get_payloads(content: ContentEntity) -> set[str]:
    """Return the media data and URIs in `content`, including its native parts. A `urn:` is only a name."""
    values = [value for media in content.media for value in (media.data, media.uri)]
    native_objects = [*iter_objects(part.native) for part in content.parts]
    values += [fields.get(key) for fields in native_objects for key in ("data", "blob", "uri", "fileUri")]
    return {value for value in values if isinstance(value, str) and not value.startswith("urn:")}


def check_duplicate_message_texts(alignment: Alignment, outcomes: Outcomes) -> None:
    """A `DuplicateMessage` that is written as a message must have the text of its originals."""
    for actual, pair in alignment.pairs_by_actual.items():
        if not (isinstance(pair.core, DuplicateMessage) and isinstance(actual, Message) and actual.text):
            continue
        if not _has_original_text(alignment.expected, actual, pair.core):
            message = f"Duplicate message {quote_value(actual.native_id, 44)} has the text {quote_value(actual.text)}."
            rule = NOT_INVENTED if any(alignment.expected.originals[pair.core.native_id]) else RESPONSES_ARE_NO_PROMPT
            outcomes.add_unexpected(rule, message, actual, pair.core, "text")


def check_extra_messages(alignment: Alignment, outcomes: Outcomes) -> None:
    if not (extra_messages := [message for message in alignment.get_unpaired(Message) if message.has_content]):
        return
    expected = alignment.expected
    by_id = {message.native_id: message for message in expected.get_all(Message)}
    by_text = {value.text: core for core in by_id.values() for value in expected.get_values(core) if value.text}
    by_thought = {text: message for message in by_id.values() for text in get_thought_texts(message)}
    insertions = {message_id: event for event in expected.get_all(Insertion) for message_id in event.message_ids}
    for index, actual in enumerate(extra_messages):
        replies = (reply for text, reply in by_thought.items() if text in actual.text)
        if original := by_id.get(actual.native_id) or by_text.get(actual.text):
            outcomes.add_unexpected(ONCE, f"{format_label(original)} is in the output again.", actual, original)
        elif insertion := insertions.get(actual.native_id):
            message = f"Message {quote_value(actual.native_id, 44)} has only responses, but is written with content."
            outcomes.add_unexpected(RESPONSES_ARE_NO_PROMPT, message, actual, insertion, "parts")
        elif reply := by_thought.get(actual.text) or (index < _MAX_THOUGHT_SEARCHES and next(replies, None)):
            message = f"A thought of {format_label(reply)} is written as text."
            outcomes.add_unexpected(THOUGHT_IS_NO_REPLY, message, actual, reply, "text")
        elif not alignment.may_be_unparsed(actual):
            outcomes.add_unexpected(NOT_INVENTED, f"The recording has no message {quote_value(actual.text)}.", actual)


def _has_original_text(expected: SessionIndex, actual: Message, duplicate: Any) -> bool:
    """Whether `actual.text` concatenates a recorded value of each original, with any whitespace between them."""
    originals = expected.originals[duplicate.native_id]
    revisions = [value for value in expected.get_revisions(duplicate) if isinstance(value, Message)]
    original_values = [expected.get_values(original) if original else [Message()] for original in originals]
    if len(originals) == 1:
        texts = [value.text.strip() for value in (*original_values[0], *revisions)]
        return any(is_equivalent(text, actual.text.strip()) for text in texts)
    actual_text = strip_whitespace(actual)
    remainders = {actual_text}
    for values in original_values:
        prefixes = set(map(strip_whitespace, values))
        remainders = {text[len(prefix) :] for text in remainders for prefix in prefixes if text.startswith(prefix)}
    full_texts = (strip_whitespace(*originals), *map(strip_whitespace, revisions))
    return "" in remainders or any(is_equivalent(text, actual_text) for text in full_texts)
