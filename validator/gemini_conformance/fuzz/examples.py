"""Compare the reference converter's output for a simulated session with the ground truth."""

from collections.abc import Iterator

from gemini_conformance.findings import Finding, Rule
from gemini_conformance.fuzz.ground_truth import diff_facts, extract_facts
from gemini_conformance.fuzz.harness import Harness
from gemini_conformance.suite.cases import Case
from gemini_conformance.util.jsonio import decode

REFERENCE_AGREES = Rule(
    "fuzz/reference-agrees",
    "The reference converter's output contains the prompts, replies and token usage of a generated recording.",
    "This is a bug in the kit. Please report it, with the saved case.",
)


def check_reference_output(harness: Harness, case: Case) -> Iterator[Finding]:
    """Yield a finding for each difference between the expected output of `case` and the facts in `harness`."""
    actual = {}
    for path in case.expected.iterdir():
        with path.open("rb") as file:
            records = [decode(line) for line in file]
        actual[records[0]["sessionId"]] = extract_facts(records)
    expected = harness.collect_facts()
    if actual.keys() != expected.keys():
        yield Finding(REFERENCE_AGREES, f"The sessions are {sorted(expected)}, but the output has {sorted(actual)}.")
        return
    for session_id, expected_facts in expected.items():
        for message in diff_facts(expected_facts, actual[session_id]):
            yield Finding(REFERENCE_AGREES, message, session=session_id)
