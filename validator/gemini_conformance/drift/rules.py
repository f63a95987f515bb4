"""The rules of the drift check."""

from gemini_conformance.findings import Rule

RECORD_KIND = Rule(
    "drift/record-kind",
    "Every line is of a kind that the pinned writer writes.",
    "A reader made for the pinned writer silently skips such a line, and shows a stale history. "
    "Add support for the record before you upgrade.",
)
FIELD = Rule(
    "drift/field",
    "Records have the pinned writer's fields, with its types and values.",
    "Check that your converter preserves a new field or may ignore it, and that it does not rely on one that changed.",
)
MESSAGE_TYPE = Rule(
    "drift/message-type",
    "A message is of type `user`, `gemini`, `info`, `warning` or `error`.",
    "Determine the author of such a message. Until then keep it as native data, and never as a prompt or a reply.",
)
PART = Rule(
    "drift/part",
    "Content consists of the part types that the pinned writer supports.",
    "Map the part, or keep it as native data and declare the loss.",
)
STATUS = Rule(
    "drift/status",
    "A call is recorded with a status that the pinned writer uses.",
    "Do not treat the first copy of a call as its outcome: fold the copies of a message by `id`, and give a call "
    "that never ends no result.",
)
MEANING = Rule(
    "drift/meaning",
    "A scenario gives the same normalized output as with the pinned writer, apart from IDs, times and paths.",
    "The same script now produces a different recording. Check whatever you count or show from it. "
    "`-o DIR` keeps the new recordings.",
)
WORDING = Rule(
    "drift/wording",
    "Tools and notices use the same words as with the pinned writer, and the CLI asks for the same models.",
    "This matters only if you match on those words or names.",
    severity="warning",
)
NOT_TRIGGERED = Rule(
    "drift/not-triggered",
    "A scenario triggers the same features as with the pinned writer.",
    "The release has other thresholds, or needs a network, so this scenario does not cover the feature.",
    severity="warning",
)
TEXT = Rule(
    "drift/text",
    "The release's code contains each fixed text that identifies a CLI-generated message or truncated output.",
    "If the text was reworded, readers attribute it to the user or the model, or miss the truncation. Find "
    "the new wording in the release's source, and add it to your converter.",
)
LOADER = Rule(
    "drift/loader",
    "The reference converter finds the history that the release's own loader does.",
    "The release reads its files in a new way, so this kit's verdicts on them cannot be trusted until "
    "its reader is updated.",
)
STALE = Rule(
    "drift/stale-acceptance",
    "Each accepted drift still occurs.",
    "Delete the line from the file, or it will suppress the same change if it recurs.",
    severity="warning",
)

HARMLESS = frozenset({WORDING.id, NOT_TRIGGERED.id})
"""The IDs of the rules whose changes cannot break a reader."""
