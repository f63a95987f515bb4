"""Rules for defects in a recording. They describe the input, not a converter."""

from gemini_conformance.findings import Rule

NO_SESSION = Rule(
    "recording/no-session",
    "A file without a session ID is not converted.",
    "Fix the reported line (a legacy document must be complete), save the file as UTF-8, or exclude it. "
    "Saved checkpoints and logs belong to no session.",
)
UNREADABLE = Rule(
    "recording/unreadable",
    "A file or directory that cannot be read is not converted.",
    "Check its permissions, and that it is not being moved or deleted.",
)
EMPTY = Rule(
    "recording/empty",
    "An empty file contains no session.",
    "Nothing is lost: gemini-cli leaves such files behind, and they can be deleted.",
    severity="warning",
)
DAMAGED = Rule(
    "recording/damaged",
    "A line that cannot be read becomes a gap.",
    "The rest of the file is converted. A crash or a full disk usually truncated the line.",
    severity="warning",
)
UNKNOWN_DATA = Rule(
    "recording/unknown-data",
    "A record kind, message type or part that this kit does not know is kept as native evidence.",
    "A newer gemini-cli probably wrote it. It is copied to the output, but not interpreted.",
    severity="warning",
)
SEVERAL_PROJECTS = Rule(
    "recording/several-projects",
    "Files with one session ID are one session, even when they belong to different projects.",
    "Each entry of the header's `segments` names its own project. To keep them apart, convert each project by itself.",
    severity="warning",
)
