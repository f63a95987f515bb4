"""The fixed texts that gemini-cli generates. They are a recording's only evidence of who wrote a message.

A marker must match a whole text, and a tool's marker applies only to that tool's output. So a prompt or an output
that quotes a marker does not match.
"""

import re
from collections.abc import Sequence
from enum import Enum
from typing import Final

_ANY_TEXT: Final = "{text}"
_PLACEHOLDERS: Final = {
    # Name: (regex, example)
    _ANY_TEXT: ("", "some\ntext"),
    "{line}": (r"[^\n]*", "one line"),
    "{long}": (r"[^\n]{1000,}", "x" * 2000),
    "{tagless}": (r"[^<]*", "no tags"),
    "{n}": (r"\d(?:[^\w\n]?\d)*", "12"),  # With the separators of any locale.
    "{}": ("", ""),  # Matches nothing: gemini-cli's source concatenates two string literals here.
}
_PLACEHOLDER: Final = re.compile(f"({'|'.join(map(re.escape, _PLACEHOLDERS))})")


class MarkerKind(Enum):
    CONTEXT = "a text part that the harness wrote in the user's role"
    FOLLOW_UP = "a harness follow-up that a person could also type"
    TASK = "the task that a built-in subagent gets from the agent that calls it"
    STEERING = "a person's hint during a turn, wrapped by the harness"
    COMMAND = "the text that a command sends instead of the typed input"
    REFERENCES = "the part that starts the contents of a prompt's @ mentions"
    REFERENCE_FRAME = "a part between those contents"
    SUMMARY = "the opening of a compaction summary"
    REPLY = "a reply that no model generated"
    PLACEHOLDER_RESPONSE = "a response that the harness synthesized for a call that has none"
    TRUNCATED_OUTPUT = "a tool's output that gemini-cli truncated"
    TRUNCATED_MESSAGE = "a text part of a message that gemini-cli truncated"
    TRUNCATED_REFERENCE = "a mentioned file that gemini-cli truncated"
    HOOK_VERDICT = "the display of a result that a hook replaced"
    STRIPPED_MEDIA = "a tool's output from which gemini-cli removed audio or video"
    MASK = "a tool's output that gemini-cli masked"


class Marker:
    """A fixed text with placeholders, matched in linear time."""

    def __init__(
        self, name: str, kind: MarkerKind, source: str, releases: str, text: str, tool: str = "", min_length: int = 0
    ) -> None:
        self.template_text: Final = text
        literals = _PLACEHOLDER.split(text.replace("{}", ""))[::2]
        self.prefix: Final[str] = literals[0]
        self.suffix: Final[str] = literals[-1]
        self._longest_literal: Final[str] = max(literals, key=len)
        self._section_patterns: list[tuple[int, re.Pattern[str]]] = []
        self.name: Final = name
        self.kind: Final = kind
        self.source: Final = source
        """The file that writes it: `core/x.ts` is gemini-cli's `packages/core/src/x.ts`."""
        since, _, until = releases.partition("-")
        self.since: Final[str] = since
        """The earliest minor release that is known to write it, such as `0.44`."""
        self.until: Final[str | None] = until or None
        """The last release that writes it, if it was removed."""
        self.tool: Final[str | None] = tool or None
        """The only tool whose output can contain it."""
        self.min_length: Final = min_length
        """The minimum length of a text that gemini-cli truncates in this way."""

    @property
    def literals(self) -> list[str]:
        """The literal strings, as they appear in gemini-cli's source."""
        return [piece for piece in _PLACEHOLDER.split(self.template_text)[::2] if piece]

    def make_example(self, text: str | None = None) -> str:
        """Return a matching text, with `text` for each `{text}` placeholder."""
        return _PLACEHOLDER.sub(
            lambda match: text if text and match[0] == _ANY_TEXT else _PLACEHOLDERS[match[0]][1], self.template_text
        )

    def matches(self, text: str) -> bool:
        """Return whether all of `text` matches this template."""
        return self._match_sections(text) is not None

    def find_spans(self, text: str) -> list[tuple[str, int, int]]:
        """Return `(placeholder, start, end)` for each part of a matching `text` but `{text}`. A literal has name ""."""
        spans = []
        sections, matches = self.template_text.split(_ANY_TEXT), self._match_sections(text) or []
        for (index, _), match in zip(self._section_patterns, matches, strict=False):
            for group, part in enumerate(_PLACEHOLDER.split(sections[index]), 1):
                if match[group]:
                    spans.append((part if part in _PLACEHOLDERS else "", match.start(group), match.end(group)))
        return spans

    def _match_sections(self, text: str) -> list[re.Match[str]] | None:
        if not (text.startswith(self.prefix) and text.endswith(self.suffix) and self._longest_literal in text):
            return None
        matches: list[re.Match[str]] = []
        for index, pattern in self._section_patterns or self._compile_sections():
            match = pattern.search(text, matches[-1].end() if matches else 0) if index else pattern.match(text)
            if match is None:
                return None
            matches.append(match)
        return matches

    def _compile_sections(self) -> list[tuple[int, re.Pattern[str]]]:
        """Compile a pattern for each section between `{text}` placeholders. A single pattern would backtrack."""
        sections = self.template_text.split(_ANY_TEXT)
        patterns = []
        for index, section in enumerate(sections):
            if section:
                parts = _PLACEHOLDER.split(section)
                groups = [f"({_PLACEHOLDERS[part][0] if part in _PLACEHOLDERS else re.escape(part)})" for part in parts]
                anchor = r"\Z" if index == len(sections) - 1 else ""
                patterns.append((index, re.compile("".join(groups) + anchor)))
        self._section_patterns = patterns
        return patterns


RESPONSE_SUFFIX: Final = "_response"
"""On resume, a message of function responses gets the ID of the calling reply plus this suffix."""
ANY_OTHER_TOOL: Final = "any other tool"
"""The name of a tool that has no markers of its own."""
COMPACTION_REPLY: Final = "Got it. Thanks for the additional context!"
_STEERING_INSTRUCTION: Final = (
    "Internal instruction: Re-evaluate the active plan using this user steering update. {}"
    "Classify it as ADD_TASK, MODIFY_TASK, CANCEL_TASK, or EXTRA_CONTEXT. {}"
    "Apply minimal-diff changes only to affected tasks and keep unaffected tasks active. {}"
    "Do not cancel/skip tasks unless the user explicitly cancels them. {}"
    "Acknowledge the steering briefly and state the course correction."
)
_SHELL_REPORT: Final = (
    "I ran the following shell command:\n```sh\n{text}\n```\n\nThis produced the following result:\n```\n{text}"
)
_FILE_TRUNCATED: Final = (
    "[WARNING: This file was truncated. To view the full content, use the 'read_file' tool on this specific file.]\n\n"
)

# fmt: off
MARKERS: Final = (
    Marker("session-context", MarkerKind.CONTEXT, "core/utils/environmentContext.ts", "0.29-",
           "<session_context>{text}</session_context>"),
    Marker("bare-session-context", MarkerKind.CONTEXT, "core/utils/environmentContext.ts", "0.2-",
           "This is the Gemini CLI. We are setting up the context for our chat.{text}"),
    Marker("hook-context", MarkerKind.CONTEXT, "core/core/client.ts", "0.27-",
           "<hook_context>{tagless}</hook_context>"),
    Marker("added-directory", MarkerKind.CONTEXT, "core/utils/environmentContext.ts", "0.29-",
           "- **Workspace Directories:**\n{text}"),
    Marker("editor-context", MarkerKind.CONTEXT, "core/core/client.ts", "0.2-",
           "Here is the user's editor context as a JSON object. This is for your information only.\n{text}"),
    Marker("editor-changes", MarkerKind.CONTEXT, "core/core/client.ts", "0.2-",
           "Here is a summary of changes in the user's editor context, in JSON format. "
           "This is for your information only.\n{text}"),
    Marker("plan-mode-left", MarkerKind.CONTEXT, "core/utils/approvalModeUtils.ts", "0.31-",
           "User has manually exited Plan Mode.{} Switching to {line}."),
    Marker("opening-turn", MarkerKind.CONTEXT, "core/utils/historyHardening.ts", "0.42-",
           "[Continuing from previous AI thoughts...]"),
    Marker("loop-warning", MarkerKind.CONTEXT, "core/core/client.ts", "0.34-",
           "System: Potential loop detected. Details: {text}. Please take a step back and confirm you're making "
           "forward progress. If not, take a step back, analyze your previous actions and rethink how you're "
           "approaching the problem. Avoid repeating the same tool calls or responses without new results."),
    Marker("invalid-stream", MarkerKind.CONTEXT, "core/core/client.ts", "0.9-0.41",
           "System: Please continue."),
    Marker("empty-reply", MarkerKind.CONTEXT, "cli/ui/hooks/useGeminiStream.ts", "0.57-",
           "[System: You successfully executed a tool but returned an empty response. "
           "Please analyze the tool output and explain your progress or final answer.]"),
    Marker("agent-mention", MarkerKind.CONTEXT, "cli/ui/hooks/atCommandProcessor.ts", "0.25-",
           "\n<system_note>\nThe user has explicitly selected the following agent(s): {line}. "
           "Please use the {line}.\n</system_note>\n"),
    Marker("subagent-memory", MarkerKind.CONTEXT, "core/config/config.ts", "0.29-",
           "\n<loaded_context>\n{text}\n</loaded_context>"),
    Marker("subagent-start", MarkerKind.FOLLOW_UP, "core/agents/types.ts", "0.2-",
           "Get Started!"),
    Marker("last-chance", MarkerKind.CONTEXT, "core/agents/local-executor.ts", "0.13-",
           "You{text} You have one final chance to complete the task with a short grace period. You MUST call "
           "`{}complete_task{}` immediately with your best answer and explain that your investigation was "
           "interrupted. Do not call any other tools."),
    Marker("background-update", MarkerKind.CONTEXT, "core/utils/fastAckHelper.ts", "0.35-",
           "Background execution update:\n<background_output>\n{text}\n</background_output>\n\n{}"
           "A previously backgrounded execution has completed. {line}"),
    Marker("omitted-media", MarkerKind.CONTEXT, "core/context/chatCompressionService.ts", "0.69-",
           "[Binary content omitted from previous turn to conserve memory]"),
    Marker("degraded-media", MarkerKind.CONTEXT, "core/context/processors/blobDegradationProcessor.ts", "0.39-",
           "[Multi-Modal Blob ({line}MB) degraded to text to preserve context window. Saved to: {line}]"),
    Marker("degraded-link", MarkerKind.CONTEXT, "core/context/processors/blobDegradationProcessor.ts", "0.40-",
           "[File Reference ({line}) degraded to text to preserve context window. Original URI: {line}]"),
    Marker("next-speaker", MarkerKind.FOLLOW_UP, "core/core/client.ts", "0.2-",
           "Please continue."),
    Marker("flattened-response", MarkerKind.CONTEXT, "core/utils/partUtils.ts", "0.2-",
           "[Function Response: {line}]"),

    Marker("investigator-task", MarkerKind.TASK, "core/agents/codebase-investigator.ts", "0.9-",
           "Your task is to do a deep investigation of the codebase to find all relevant files{line}\n<objective>\n"
           "{text}\n</objective>"),
    Marker("help-task", MarkerKind.TASK, "core/agents/cli-help-agent.ts", "0.25-",
           "Your task is to answer the following question about Gemini CLI:\n{}<question>\n{text}\n{}</question>"),
    Marker("browser-task", MarkerKind.TASK, "core/agents/browser/browserAgentDefinition.ts", "0.31-",
           "Your task is:\n<task>\n{text}\n</task>\n\nFirst, use {text}"),

    Marker("steering", MarkerKind.STEERING, "core/utils/fastAckHelper.ts", "0.30-",
           "User steering update:\n{}<user_input>\n{text}\n</user_input>{}\n{}" + _STEERING_INSTRUCTION),
    Marker("subagent-steering", MarkerKind.STEERING, "core/utils/fastAckHelper.ts", "0.30-",
           "User hints:\n{}<user_input>\n{text}\n</user_input>{}\n\n{}" + _STEERING_INSTRUCTION),

    Marker("shell-report", MarkerKind.COMMAND, "cli/ui/hooks/useExecutionLifecycle.ts", "0.2-",
           _SHELL_REPORT + "\n```"),
    Marker("init", MarkerKind.COMMAND, "core/commands/init.ts", "0.2-",
           "\nYou are an AI agent that brings the power of Gemini directly into the terminal. Your task is to analyze "
           "the current directory and generate a comprehensive GEMINI.md file{text}"),
    Marker("bare-skill", MarkerKind.COMMAND, "cli/services/SkillCommandLoader.ts", "0.40-",
           "Use the skill {line}"),

    Marker("referenced-files", MarkerKind.REFERENCES, "core/utils/constants.ts", "0.2-",
           "\n{}--- Content from referenced files ---"),
    Marker("referenced-context", MarkerKind.REFERENCES, "cli/acp/acpSession.ts", "0.2-",
           "\n--- Content from referenced context ---"),
    Marker("reference-name", MarkerKind.REFERENCE_FRAME, "cli/ui/hooks/atCommandProcessor.ts", "0.2-",
           "\nContent from @{line}:\n"),
    Marker("references-end", MarkerKind.REFERENCE_FRAME, "core/utils/constants.ts", "0.2-",
           "\n{}--- End of content ---"),

    Marker("state-snapshot", MarkerKind.SUMMARY, "core/prompts/snippets.ts", "0.2-",
           "<state_snapshot>{text}"),
    Marker("intent-summary", MarkerKind.SUMMARY, "core/context/agentHistoryProvider.ts", "0.37-",
           "<intent_summary>{text}"),
    Marker("history-note", MarkerKind.SUMMARY, "core/context/agentHistoryProvider.ts", "0.37-",
           "[System Note: Conversation History Truncated]{text}"),

    Marker("summary-reply", MarkerKind.REPLY, "core/context/chatCompressionService.ts", "0.2-",
           COMPACTION_REPLY),
    Marker("context-reply", MarkerKind.REPLY, "core/core/client.ts", "0.2-0.10",
           "Got it. Thanks for the context!"),
    Marker("media-reply", MarkerKind.REPLY, "core/core/geminiChat.ts", "0.42-",
           "Binary content received. Proceeding with analysis."),
    Marker("interrupted-reply", MarkerKind.REPLY, "core/utils/historyHardening.ts", "0.56-",
           "[The previous response was interrupted before it completed.]"),

    Marker("result-lost", MarkerKind.PLACEHOLDER_RESPONSE, "core/utils/historyHardening.ts", "0.42-",
           "The tool execution result was lost due to context management truncation."),
    Marker("result-interrupted", MarkerKind.PLACEHOLDER_RESPONSE, "core/core/geminiChat.ts", "0.64-",
           "Response was lost or interrupted."),
    Marker("result-never-came", MarkerKind.PLACEHOLDER_RESPONSE, "core/utils/sessionUtils.ts", "0.69-",
           "Command execution was interrupted or cancelled before completion. It may have executed partially or "
           "completed — check system state before running again."),

    Marker("too-large", MarkerKind.TRUNCATED_OUTPUT, "core/utils/fileUtils.ts", "0.29-",
           "Output too large. Showing first {text}"),
    Marker("too-large-tail", MarkerKind.TRUNCATED_OUTPUT, "core/utils/fileUtils.ts", "0.26-0.28",
           "Output too large. Showing the last {line}. For full output see: {line}\n{text}"),
    Marker("too-large-legacy", MarkerKind.TRUNCATED_OUTPUT, "core/core/coreToolScheduler.ts", "0.6-0.25",
           "Tool output was too large and has been truncated.{text}"),
    Marker("normalized-output", MarkerKind.TRUNCATED_OUTPUT, "core/context/truncation.ts", "0.37-",
           "[Message Normalized: {text}"),
    Marker("collapsed", MarkerKind.TRUNCATED_OUTPUT, "core/context/chatCompressionService.ts", "0.63-",
           "{text}\n... [Tool output collapsed from previous turn: {n} bytes {line}] ..."),
    Marker("over-64-kib", MarkerKind.TRUNCATED_OUTPUT, "core/utils/tool-utils.ts", "0.63-",
           "{text}\n... [Tool output truncated to conserve memory]"),
    Marker("over-64-kib-saved", MarkerKind.TRUNCATED_OUTPUT, "core/utils/tool-utils.ts", "0.63-",
           "{text}\n... [Tool output truncated to conserve memory. For full output see: {line}]"),
    Marker("part-of-file", MarkerKind.TRUNCATED_OUTPUT, "core/tools/read-file.ts", "0.2-",
           "\nIMPORTANT: The file content has been truncated.{text}", tool="read_file"),
    Marker("part-of-files", MarkerKind.TRUNCATED_OUTPUT, "core/tools/read-many-files.ts", "0.2-",
           "{text} ---{}\n\n{}" + _FILE_TRUNCATED + "{text}", tool="read_many_files"),
    Marker("match-limit", MarkerKind.TRUNCATED_OUTPUT, "core/tools/grep-utils.ts", "0.3-",
           "Found {line} (results limited to {n} matches for performance){}:\n{text}", tool="grep_search"),
    Marker("long-match", MarkerKind.TRUNCATED_OUTPUT, "core/tools/grep-utils.ts", "0.2-",
           "Found {text}\nL{line}... [truncated]{}\n{text}", tool="grep_search"),
    Marker("long-page", MarkerKind.TRUNCATED_OUTPUT, "core/tools/web-fetch.ts", "0.49-",
           "<untrusted_context>\n{text}\n\n... [Content truncated due to size limit] ...{}\n</untrusted_context>{text}",
           tool="web_fetch"),
    Marker("long-bare-page", MarkerKind.TRUNCATED_OUTPUT, "core/tools/web-fetch.ts", "0.31-",
           "{text}\n\n... [Content truncated due to size limit] ...", tool="web_fetch"),
    Marker("long-error-page", MarkerKind.TRUNCATED_OUTPUT, "core/tools/web-fetch.ts", "0.31-",
           "Request failed with status {text}\n\n... [Error response truncated] ...{text}", tool="web_fetch"),
    Marker("full-buffer", MarkerKind.TRUNCATED_OUTPUT, "core/services/shellExecutionService.ts", "0.10-",
           "{text}\n[GEMINI_CLI_WARNING: Output truncated. The buffer is limited to {n}MB.]{text}",
           tool="run_shell_command", min_length=1_000_000),
    Marker("log-tail", MarkerKind.TRUNCATED_OUTPUT, "core/tools/shellBackgroundTools.ts", "0.38-",
           "Showing last {n} of {n} lines:\n{text}", tool="read_background_output"),
    Marker("old-page-snapshot", MarkerKind.TRUNCATED_OUTPUT, "core/agents/browser/snapshotSuperseder.ts", "0.37-",
           "[Snapshot superseded — a newer snapshot exists later in this conversation. {}"
           "Call take_snapshot for current page state.]"),

    Marker("normalized-message", MarkerKind.TRUNCATED_MESSAGE, "core/context/truncation.ts", "0.37-",
           "[Message Normalized: Exceeded size limit]{text}"),
    Marker("squashed-message", MarkerKind.TRUNCATED_MESSAGE, "core/context/processors/nodeTruncationProcessor.ts",
           "0.39-", "\n\n[... OMITTED {n} chars ...]\n\n{text}"),
    Marker("long-shell-report", MarkerKind.TRUNCATED_MESSAGE, "cli/ui/hooks/useExecutionLifecycle.ts", "0.2-",
           _SHELL_REPORT + "\n... (truncated){}\n```"),
    Marker("long-selection", MarkerKind.TRUNCATED_MESSAGE, "core/ide/ideContext.ts", "0.6-",
           'Here is {line} This is for your information only.\n{text} "{}selectedText{}": "{long}... [TRUNCATED]{}"'
           "{text}"),
    Marker("long-reference", MarkerKind.TRUNCATED_REFERENCE, "core/tools/read-many-files.ts", "0.2-",
           _FILE_TRUNCATED + "{text}"),
    Marker("long-editor-reference", MarkerKind.TRUNCATED_REFERENCE, "cli/acp/acpSession.ts", "0.37-",
           "[WARNING: This file was truncated]\n\n{text}"),

    Marker("result-blocked", MarkerKind.HOOK_VERDICT, "core/core/coreToolHookTriggers.ts", "0.24-",
           "Tool result blocked: {text}"),
    Marker("agent-stopped", MarkerKind.HOOK_VERDICT, "core/core/coreToolHookTriggers.ts", "0.26-",
           "Agent execution stopped by hook: {text}"),
    Marker("stripped-media", MarkerKind.STRIPPED_MEDIA, "core/utils/generateContentResponseUtilities.ts", "0.42-",
           "[SYSTEM: Binary content ({line}) stripped from response due to protocol limitations.]{text}"),

    Marker("masked", MarkerKind.MASK, "core/context/toolOutputMaskingService.ts", "0.29-",
           "<{}tool_output_masked{}>{text}</{}tool_output_masked{}>"),
)
# fmt: on

MARKERS_BY_NAME: Final = {marker.name: marker for marker in MARKERS}


class _MarkerGroup:
    """The markers of one `kind`, matched together. A prefix and suffix test rejects nearly every text quickly."""

    def __init__(self, kind: MarkerKind, tool: str | None = None) -> None:
        markers = [marker for marker in MARKERS if marker.kind is kind and (not tool or marker.tool in (None, tool))]
        self.markers: Final = markers
        self.openings: Final = tuple([marker.prefix for marker in markers if marker.prefix])
        self._endings: Final = tuple([marker.suffix for marker in markers if marker.suffix and not marker.prefix])
        unanchored_lengths = [marker.min_length for marker in markers if not marker.prefix and not marker.suffix]
        self._min_unanchored_length: Final[int] = min(unanchored_lengths, default=-1)

    def matches(self, text: str) -> bool:
        is_anchored = text.startswith(self.openings) or text.endswith(self._endings)
        if is_anchored or 0 <= self._min_unanchored_length <= len(text):
            for marker in self.markers:
                if len(text) >= marker.min_length and marker.matches(text):
                    return True
        return False


is_context: Final = _MarkerGroup(MarkerKind.CONTEXT).matches
may_be_follow_up: Final = _MarkerGroup(MarkerKind.FOLLOW_UP).matches
is_subagent_task: Final = _MarkerGroup(MarkerKind.TASK).matches
is_steering: Final = _MarkerGroup(MarkerKind.STEERING).matches
is_placeholder_response: Final = _MarkerGroup(MarkerKind.PLACEHOLDER_RESPONSE).matches
is_truncated_message: Final = _MarkerGroup(MarkerKind.TRUNCATED_MESSAGE).matches
is_shell_report: Final = MARKERS_BY_NAME["shell-report"].matches
has_stripped_media: Final = MARKERS_BY_NAME["stripped-media"].matches
is_masked: Final = MARKERS_BY_NAME["masked"].matches

_REFERENCES: Final = _MarkerGroup(MarkerKind.REFERENCES)
_SUMMARY: Final = _MarkerGroup(MarkerKind.SUMMARY)
_REPLY: Final = _MarkerGroup(MarkerKind.REPLY)
_TRUNCATED_REFERENCE: Final = _MarkerGroup(MarkerKind.TRUNCATED_REFERENCE)
_TRUNCATED_OUTPUT: Final = _MarkerGroup(MarkerKind.TRUNCATED_OUTPUT, ANY_OTHER_TOOL)
_FLATTENED_RESPONSE: Final = MARKERS_BY_NAME["flattened-response"]
_HOOK_CONTEXT: Final = MARKERS_BY_NAME["hook-context"]
_REFERENCES_START: Final = re.compile(f"({'|'.join(map(re.escape, _REFERENCES.openings))})")
_REFERENCE_FRAME: Final = re.compile(r"(\nContent from @[^\n]*:\n|\n--- End of content ---)")
_TOOLS: Final = {marker.tool for marker in MARKERS}
_TRUNCATED_OUTPUT_BY_TOOL: Final = {tool: _MarkerGroup(MarkerKind.TRUNCATED_OUTPUT, tool) for tool in _TOOLS}
_TRUNCATED_OUTPUT_BY_TOOL["search_file_content"] = _TRUNCATED_OUTPUT_BY_TOOL["grep_search"]  # Its former name.
_COMMAND_CALL_ID_SUFFIX: Final = re.compile(r"-\d{13}-[0-9a-f]{8,}")


def flag_harness_parts(parts: Sequence[object], display: Sequence[object] = (), previous_input: str = "") -> list[bool]:
    """Return whether the harness wrote each of the `parts` of a user message. Text parts are strings.

    `display` is the message's `displayContent`, and `previous_input` is what was typed for the previous prompt.
    """
    flags: list[bool] = []
    in_references = False
    for part in parts:
        if not isinstance(part, str):
            flags.append(in_references)
            continue
        in_references = in_references or (_REFERENCES.matches(part) if flags else _FLATTENED_RESPONSE.matches(part))
        is_context_part = in_references or is_context(part)
        flags.append(is_context_part or (not flags and _is_follow_up(part, display, previous_input)))
        in_references = in_references and not MARKERS_BY_NAME["references-end"].matches(part)
    return flags


def _is_follow_up(text: str, display: Sequence[object], previous_input: str) -> bool:
    """Detect a harness follow-up: its `display` repeat the previous prompt, or contain function responses."""
    if not display:
        return False
    typed = "".join([part for part in display if isinstance(part, str)])
    if text.strip() in typed:
        return False
    if any(isinstance(part, dict) and "functionResponse" in part for part in display):
        return True
    # An AfterAgent hook's reason can be any text. A person can repeat a command or a mention, which expands again.
    is_repeated = typed == previous_input and not typed.startswith("/") and not _may_expand_mentions(typed, text)
    return bool(typed) and (is_repeated or may_be_follow_up(text))


def _may_expand_mentions(typed: str, text: str) -> bool:
    """Return whether `text` can be `typed` with resolved @ mentions: both are equal up to the first @."""
    return "@" in typed and "@" in text and typed.partition("@")[0].split() == text.partition("@")[0].split()


def split_hook_prefix(text: str) -> list[str]:
    """Split off the SessionStart hook's context, which a headless run puts in front of the prompt in `text`."""
    if not text.startswith(_HOOK_CONTEXT.prefix):
        return [text]
    context, separator, prompt = text.partition(f"{_HOOK_CONTEXT.suffix}\n\n")
    context += _HOOK_CONTEXT.suffix
    return [context, f"\n\n{prompt}"] if separator and _HOOK_CONTEXT.matches(context) else [text]


def split_flattened_text(text: str) -> list[str]:
    """Restore the parts of a user message that an old release concatenated into the string `text`."""
    if text.startswith(_FLATTENED_RESPONSE.prefix):
        response, bracket, siblings = text.partition(_FLATTENED_RESPONSE.suffix)
        return [part for part in (response + bracket, siblings) if part]
    text, hook_context = _split_suffix(text, _HOOK_CONTEXT)
    parts = _REFERENCES_START.split(text, maxsplit=1)
    if len(parts) > 1 and "@" in parts[0]:
        text, references = parts[0], [parts[1], *_REFERENCE_FRAME.split(parts[2])]
    else:
        references = []
    text, agent_mention = _split_suffix(text, MARKERS_BY_NAME["agent-mention"])
    return [part for part in (*split_hook_prefix(text), agent_mention, *references, hook_context) if part]


def _split_suffix(text: str, marker: Marker) -> tuple[str, str]:
    """Return `text` without a trailing `marker`, and the marker's text or ""."""
    start = text.rfind(marker.prefix) if text.endswith(marker.suffix) else -1
    return (text[:start], text[start:]) if start > 0 and marker.matches(text[start:]) else (text, "")


def is_command(text: str, typed: str = "") -> bool:
    """Return whether a `!command` or a `/command` sent the message that starts with `text`, given the `typed` input."""
    if typed.startswith("/"):  # A prompt can start with a path, and is then sent as it was typed.
        return not text.startswith(typed.split(maxsplit=1)[0])
    return is_shell_report(text) or MARKERS_BY_NAME["init"].matches(text)


def is_canned_reply(text: str) -> bool:
    return _REPLY.matches(text.strip())


def starts_with_summary(text: str) -> bool:
    return _SUMMARY.matches(text.lstrip("# \n"))


def contains_summary(text: str) -> bool:
    return any(opening in text for opening in _SUMMARY.openings)


def is_truncated_output(text: str, tool: str | None = None) -> bool:
    """Return whether gemini-cli truncated (not masked) `text`, the output of `tool`, which is None if unknown."""
    return _TRUNCATED_OUTPUT_BY_TOOL.get(tool, _TRUNCATED_OUTPUT).matches(text)


def has_truncated_part(parts: Sequence[object]) -> bool:
    """Return whether gemini-cli truncated any of `parts`, including a mentioned file. Text parts are strings."""
    previous, reference_name = "", MARKERS_BY_NAME["reference-name"]
    for part in parts:
        if isinstance(part, str):
            is_truncated_file = previous and reference_name.matches(previous) and _TRUNCATED_REFERENCE.matches(part)
            if is_truncated_file or is_truncated_message(part):
                return True
            previous = part
    return False


def is_command_call(call_id: str | None, name: str | None) -> bool:
    """Return whether a `/command`, not a model, made the call: `/SKILL`, `/restore` or `/setup-github`.

    Their IDs are `NAME-MILLISECONDS-HEX` (cli/ui/hooks/useGeminiStream.ts). Up to 0.35 a model's call could get such
    an ID too, so it proves nothing in a legacy document, or in a message that was migrated from one.
    """
    if not call_id or not name or not call_id.startswith(name):
        return False
    return _COMMAND_CALL_ID_SUFFIX.fullmatch(call_id, len(name)) is not None


def is_synthetic_id(call_id: str | None) -> bool:
    """Return whether `call_id` is missing, or was generated by a history rewrite for a part without one."""
    return call_id is None or call_id.startswith("synth_")
