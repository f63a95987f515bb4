"""The rows of the fidelity tables, which separate a session's content from links and native extras."""

from fnmatch import fnmatchcase

from msgspec import Struct

from gemini_conformance.judge.verdict import Tally, Verdict


class Topic(Struct, frozen=True):
    name: str
    meaning: str
    rules: tuple[str, ...]
    """IDs or globs. A rule belongs to the topic with the longest matching pattern."""


_HARNESS_RULES = ("messages/harness-kept", "messages/authorship")
_OTHER_RULES: tuple[str, ...] = ("*", "calls/kind", "identity/source-format", "lineage/scope")
_OTHER_RULES += ("messages/display-content", "reasoning/subject", "reasoning/timestamp")
CONTENT = (
    Topic("sessions", "Each session, under its own ID", ("identity/*",)),
    Topic("prompts and replies", "Their exact text", ("messages/*",)),
    Topic("thoughts", "The model's summaries of its reasoning", ("reasoning/*",)),
    Topic("calls", "Each tool call, with its name and input", ("calls/*",)),
    Topic("results", "Each call's result, with its status, output and error", ("results/*", "masking/*")),
    Topic("media", "Images, audio and files", ("media/*",)),
    Topic("token counts", "Input, output, cached and thought tokens", ("usage/*",)),
    Topic("models", "The model that each call asked for", ("usage/requested-model",)),
    Topic("order", "Whether a session's turns come as they were recorded", ("order/*",)),
    Topic("times", "When a session started, and when each turn happened", ("times/*",)),
    Topic("title and project", "A session's title, project and working directory", ("metadata/*",)),
    Topic("edits and commits", "The files and commits that calls changed or made", ("effects/*",)),
    Topic("the CLI's own messages", "Context, summaries, notices, and who wrote them", _HARNESS_RULES),
    Topic("damage", "A mark for each line that cannot be read", ("damage/*",)),
)
EXTRAS = (
    Topic("links to calls", "Which call a result answers", ("results/linked",)),
    Topic("links to token counts", "Which model call made a reply or a tool call", ("usage/linked",)),
    Topic("links to subagents", "Which call started a subagent's session, and its parent", ("lineage/*",)),
    Topic("history", "Rewinds, prunes, and the earlier values of what changed", ("history/*",)),
    Topic("source positions", "The line of the recording that each record comes from", ("positions/*",)),
    Topic("native token counts", "The recording's own `total` and `tool` counts", ("usage/native-counts",)),
    Topic("other native extras", "Tool kinds, thought subjects, screen text, unknown fields", _OTHER_RULES),
)


def group_by_topic(verdict: Verdict) -> dict[Topic, Tally]:
    tallies = dict.fromkeys((*CONTENT, *EXTRAS), Tally())
    topics_by_pattern = {pattern: topic for topic in tallies for pattern in topic.rules}
    for rule_id, tally in verdict.rules.items():
        longest_match = max((pattern for pattern in topics_by_pattern if fnmatchcase(rule_id, pattern)), key=len)
        tallies[topics_by_pattern[longest_match]] += tally
    return tallies
