"""What makes an ASR stream valid (ASR-069 and ASR-070), and the MUSTs of ASR that bind no other format."""

from gemini_conformance.findings import Rule

FRAMING = Rule(
    "asr/framing",
    "A stream is UTF-8, with one JSON object on each line, no blank line and no key twice (ASR-001).",
    "Write each record with a JSON encoder, on one line, followed by LF. Send logs to standard error.",
    source="ASR-001",
)
HEADER = Rule(
    "asr/header",
    "Line 1 is the stream's only `session` record (ASR-002).",
    "Write one file for each session, and its header first.",
    source="ASR-002",
)
SHAPE = Rule(
    "asr/shape",
    "Each record has the fields and types that ASR gives its kind.",
    "Correct the field that is named. Leave an unknown value out; `null` is not the same.",
    source="ASR-006, ASR-069",
)
UNIQUE_IDS = Rule(
    "asr/unique-ids",
    "A record ID occurs once in a file (ASR-007).",
    "Fold the lines that share a message `id`, and derive a different ID for each other record.",
    source="ASR-007",
)
ONE_RESULT = Rule(
    "asr/one-result-per-call",
    "At most one `tool_result` has a given `callId` (ASR-026).",
    "Write a result once, however often the recording repeats it. "
    "When two calls share an ID, leave `callId` off their results and declare `call_links`.",
    source="ASR-026",
)
MODEL_DECLARED = Rule(
    "asr/model-declared",
    "An `inference` with no `model` needs `model` in `missing` (ASR-035).",
    "Add `model` to the header's `missing`.",
    source="ASR-035",
)
LINKS = Rule(
    "asr/links",
    "`approvalId` names an approval of the same call, and `copiedThrough` a later record (ASR-079, ASR-041).",
    "Name a record of this file, or leave the field out.",
    source="ASR-041, ASR-079",
)
COMMIT_IDS = Rule(
    "asr/commit-ids",
    "Within a `vcs` record, counts and commit IDs agree with each other (ASR-032).",
    "Record only the commit IDs and parents that the source shows.",
    source="ASR-032",
)
NO_ANNOTATIONS = Rule(
    "asr/no-annotations",
    "Annotations go in a file of their own, never in a session stream (ASR-061).",
    "Move the record to an `.annotations.jsonl` file.",
    source="ASR-061",
)
LAST_LINE = Rule(
    "asr/last-line",
    "A last line with no LF is incomplete, and readers do not use it (ASR-005).",
    "End every record, the last one too, with LF.",
    severity="warning",
    source="ASR-070",
)
UNPAIRED = Rule(
    "asr/unpaired",
    "A call has a name and a result; a result or an approval has one call; an `inferenceId` has its inference.",
    "This is right when the source holds no more. Otherwise write the missing record or field.",
    severity="warning",
    source="ASR-070",
)
UNFAMILIAR = Rule(
    "asr/unfamiliar",
    "Readers ignore a record type or an extension that they do not know (ASR-016).",
    "Check the spelling. Vendor records need no change.",
    severity="warning",
    source="ASR-070",
)
CUT_MARKED = Rule(
    "masking/cut-marked",
    "Output or a message that the writer truncated with its own marker is `truncated` (ASR-058).",
    "Set `truncated: true` when the text has a marker such as `Output too large. Showing first`. "
    "The page of fixed texts lists them all.",
    "capture",
    source="ASR-058",
)
LOSSES_DECLARED = Rule(
    "losses/declared",
    "`missing` lists `copies` always (ASR-042), and each known loss (ASR-057): `tool_output` for a result that is "
    "only recorded masked or cut, `timestamps` or `usage` for an invalid time or count that is dropped, "
    "and any name, such as `unmapped_data`, for an unknown record that is dropped.",
    "Add the name to `missing`.",
    "source",
    source="ASR-042, ASR-057",
)
PATCH_KEPT = Rule(
    "effects/patch-kept",
    "A `file_change` has the recorded patch (ASR-029).",
    "Copy `resultDisplay.fileDiff` to `patch`, and write no `edits` beside it.",
    "capture",
    loss="file_changes",
    source="ASR-029",
)
MEDIA_TYPE = Rule(
    "media/part-type",
    "An image is an `image` part, and audio is an `audio` part. Neither is a `resource` (ASR-013).",
    "Write an `image` or an `audio` part for each `mimeType` that starts with `image/` or `audio/`.",
    source="ASR-013",
)
LARGE_INTEGERS = Rule(
    "calls/large-integers",
    "An integer beyond 2^53, in an input or in any other native value, is a string (ASR-077).",
    "Parse the number without rounding it, and write its digits as a string.",
    source="ASR-077",
)
PRODUCER_METHOD = Rule(
    "identity/producer-method",
    "`producer.method` is `converter`: gemini-cli did not write the file, and nothing observed it live.",
    "Write `method: converter`.",
    source="ASR-019, ASR-060",
)
