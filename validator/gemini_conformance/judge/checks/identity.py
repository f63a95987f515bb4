"""The session's identity and title. The format checks the header's other fields."""

from gemini_conformance.findings import CONTRADICTION, Rule, quote_value
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.judge.value_match import is_equivalent
from gemini_conformance.model.entities import Entity, SessionUpdate

SESSION_PRESENT = Rule(
    "identity/session-present",
    "Every session in the recordings has an output.",
    "Read every `.jsonl` and `.json` under `chats/`, including subdirectories, and distinguish them by content. "
    "A header with another `sessionId` starts another session.",
    "source",
    source="ASR-067; profile (Native format)",
)
SESSION_ID = Rule(
    "identity/session-id",
    "`sessionId` is the metadata's, verbatim, with no namespace.",
    "Copy `sessionId` from the recording's header. Never use `projectHash` or the file name.",
    "source",
    source="ASR-010; profile (Session ID)",
)
ONE_FILE = Rule(
    "identity/one-output",
    "The files that share a session ID are segments of one session, which has one output.",
    "Group the files by `sessionId` first. A resume leaves a stub with the same ID beside the old file.",
    "capture",
    source="ASR-045; profile (Native format)",
)
NO_EXTRA_SESSION = Rule(
    "identity/no-extra-session",
    "Only a recording that names a session gives an output.",
    "Report a file with no `sessionId`, and continue. "
    "Checkpoints, logs and other JSON with a `sessionId` are not sessions.",
    "source",
    source=f"ASR-010; {CONTRADICTION}",
)
AGENT_NAME = Rule(
    "identity/agent-name",
    "`agent.name` is `gemini-cli` or `com.google.gemini-cli`.",
    "Write `gemini-cli`. Your converter's own name goes in `producer.name`.",
    "source",
    source="ASR-010; profile (Names)",
)
SOURCE_FORMAT = Rule(
    "identity/source-format",
    "`producer.source` is `gemini-cli-chat-recording`, or for a journal `gemini-cli-jsonl`.",
    "`gemini-cli-chat-recording` is right for both formats.",
    "source",
    optional=True,
    source="profile (Native format)",
)
TITLE = Rule(
    "metadata/title",
    "The last `summary` is the title.",
    "Take `summary` from the header and from every `$set`, and write it as `title`.",
    "capture",
    loss="title",
    source="profile (Notes)",
)
PROJECT_ID = Rule(
    "metadata/project-id",
    "`projectHash` is the header's `ext.projectId`.",
    'Copy it to `_meta["com.google.gemini-cli"].projectId` of the header.',
    "source",
    loss="native_metadata",
    source="profile (Notes)",
)
CWD = Rule(
    "metadata/cwd",
    "`cwd` comes from `.project_root`, and only when its SHA-256 is the `projectHash`.",
    "Hash the text of `.project_root` and compare.",
    "source",
    optional=True,
    source=CONTRADICTION,
)


def check_header(alignment: Alignment, outcomes: Outcomes) -> None:
    """The last title must be the expected one, and the earlier ones a subsequence of the recorded titles."""
    outcomes.check_presence(SESSION_PRESENT, alignment.header)
    expected, actual_header = alignment.header.expected, alignment.header.actual
    all_updates = (actual_header, *alignment.actual.get_all(SessionUpdate))
    updates = [update for update in all_updates if update and update.title is not None]
    last_update = updates.pop() if updates else actual_header
    pair: Pair[Entity] = Pair(expected, last_update, expected)
    actual_title = last_update.title if last_update else None
    outcomes.compare_field(TITLE, pair, "title", "the title", expected.title, actual_title, is_text=True)

    revisions = sorted(alignment.expected.get_revisions(expected), key=lambda value: value.order)
    titles, start = [value.title for value in (*revisions, expected)], 0
    for update in updates:
        matches = (index for index in range(start, len(titles)) if is_equivalent(titles[index], update.title))
        if (index := next(matches, None)) is None:
            message = f"The session did not have the title {quote_value(update.title)}, or not at this point."
            outcomes.add_unexpected(TITLE, message, update, expected, "title")
            break
        start = 0 if update is actual_header else index  # The header is written first, but may contain the last title.
