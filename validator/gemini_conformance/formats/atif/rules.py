"""What makes an ATIF document valid. Each rule groups findings of the ATIF SDK's validator."""

from gemini_conformance.findings import Rule

FRAMING = Rule(
    "atif/framing",
    "A document is UTF-8 JSON: one object in v1, and one record on each line in v2.",
    "Write the output with a JSON encoder, and each v2 record on one line. Send logs to standard error.",
    source="ATIF v2.0, Wire Format and Record Envelope",
)
HEADER = Rule(
    "atif/header",
    "A document states a known `schema_version`. In v2 that is in line 1, the only `meta` record.",
    'Start a v2 document with `{"type":"meta","meta":{"schema_version":"ATIF-v2.0","document_type":"trajectories"}}`.',
    source="ATIF v2.0, Document Header and Manifest",
)
SHAPE = Rule(
    "atif/shape",
    "Each object has the fields and types that its version of ATIF defines, and no others.",
    "Correct the field that is named. Omit an unknown value. Put your own fields in `extensions`, or in v1 in `extra`.",
    source="ATIF v2.0, Core Data Model",
)
STRUCTURE = Rule(
    "atif/structure",
    "IDs are unique and references resolve. A trajectory precedes its steps, which are numbered consecutively.",
    "Correct the ID, reference or count that is named. Derive another `action_id` for a call ID that is reused.",
    source="ATIF v2.0, Record Ordering and Self-Containment",
)
INCLUSIVE_TOKENS = Rule(
    "atif/inclusive-tokens",
    "`input_tokens` includes the cached tokens, and `output_tokens` includes `reasoning_tokens`.",
    "Write `input` + `tool` as `input_tokens`, and `output` + `thoughts` as `output_tokens`. "
    "Omit a count that still exceeds its total.",
    source="ATIF v2.0, Inclusive Token Accounting",
)
ADVISORY = Rule(
    "atif/advisory",
    "The ATIF validator has no warning, such as a `start_time` before that of the previous step.",
    "Only `atif validate --strict` rejects this. For a time that goes backwards, write it as the step's `end_time`.",
    severity="warning",
)

_SDK_RULE_IDS = {
    FRAMING: "invalid-json invalid-document-framing",
    HEADER: "invalid-meta-header invalid-schema-version v1-invalid-schema-version",
    STRUCTURE: "duplicate-record-id duplicate-action-id unresolved-action-ref invalid-branch session-after-trajectory "
    "step-before-trajectory non-contiguous-step-id step-count-mismatch missing-delta-parent lineage-cycle "
    "v1-invalid-subagent-ref",
    INCLUSIVE_TOKENS: "non-inclusive-tokens",
}
RULES_BY_SDK_ID = {sdk_id: rule for rule, sdk_ids in _SDK_RULE_IDS.items() for sdk_id in sdk_ids.split()}
"""The rule for each error of the SDK that is not about an object's shape."""
