"""Native data that has no attribute of its own. The rules for the extension that carries it are here too."""

from gemini_conformance.findings import CONTRADICTION, Rule
from gemini_conformance.judge.align.alignment import Alignment
from gemini_conformance.judge.outcomes import Outcomes
from gemini_conformance.judge.pairs import Pair
from gemini_conformance.model.entities import Message, NativeRecord, ToolResult
from gemini_conformance.model.history import Insertion
from gemini_conformance.model.parts import NativePart

SHAPE = Rule(
    "extension/shape",
    "The extension's fields and records have the shapes in its schema. A position names its segment.",
    "Correct the field that is named, or leave it out.",
    source="ASR-017; profile (Native format, Destinations)",
)
LISTED = Rule(
    "extension/listed",
    "An output with the extension's records lists it in `extensions` (ASR-018).",
    "Add `com.google.gemini-cli` to the header's `extensions`.",
    source="ASR-018",
)
FUNCTION_PARTS = Rule(
    "extension/function-parts",
    "`ext.functionParts` is an array of the record's own native function parts.",
    "Keep each part's ID and name, without its bulky payload.",
    "source",
    optional=True,
    source=f"profile (Destinations); {CONTRADICTION}",
)
NATIVE_FIELDS = Rule(
    "extension/native-fields",
    "The extension's other fields, such as `ext.display` and `ext.native`, are true to the recording.",
    "Write the field that is named. The format page says which native values it holds.",
    optional=True,
    source=CONTRADICTION,
)
UNKNOWN_DATA = Rule(
    "extension/unknown-data",
    "A record kind or message type that is not known may be kept, unchanged, in a `/native` record.",
    "Put the whole native record in `ext.native`.",
    optional=True,
    source=CONTRADICTION,
)


def check_native_records(alignment: Alignment, outcomes: Outcomes) -> None:
    for pair in alignment.get_core_pairs(NativeRecord):
        required_pair = Pair(pair.core, pair.actual, pair.core)
        contents = pair.core.native, pair.actual and pair.actual.native
        outcomes.compare_field(UNKNOWN_DATA, required_pair, "native", "the content", *contents, is_text=True)


def check_native_parts(alignment: Alignment, outcomes: Outcomes) -> None:
    """Count the parts with native data that are kept, and report a duplicated part of an unknown kind."""
    for pair in alignment.get_pairs(Message, ToolResult):
        expected_parts = [part for part in pair.expected.parts if part.native is not None or type(part) is NativePart]
        actual_parts = getattr(pair.actual, "parts", ()) if expected_parts else ()
        if expected_parts and alignment.pairs.get(pair.core) is pair:
            actual_count = sum(part.native is not None for part in actual_parts)
            for index in range(sum(part.native is not None for part in expected_parts)):
                field = f"parts[{index}]"
                outcomes.add_optional(index < actual_count, NATIVE_FIELDS, pair, field, "`ext.native` of a part")
        if 0 < [*map(type, expected_parts)].count(NativePart) < [*map(type, actual_parts)].count(NativePart):
            message = f"{alignment.format_label(pair.core)} has an unknown part more than once."
            outcomes.add_unexpected(UNKNOWN_DATA, message, pair.actual, pair.expected, "parts")


def check_other_values(alignment: Alignment, outcomes: Outcomes) -> None:
    """Insertions are paired by the messages that they place, so the field table does not count their `other_values`."""
    pairs = (pair for pair in alignment.get_pairs(Insertion) if pair.actual and pair.actual.other_values is not None)
    kept_insertions = {*alignment.expected.get_revisions(pair.expected) for pair in pairs}
    for insertion in alignment.expected.get_all(Insertion):
        if insertion.other_values is not None:
            pair = Pair(insertion, None, insertion)
            outcomes.add_optional(insertion in kept_insertions, NATIVE_FIELDS, pair, "other_values", "`ext.also`")
