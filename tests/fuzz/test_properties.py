"""Properties of any recording. `PROPERTY_EXAMPLES` sets the example count, and `PROPERTY_SEED` the seed."""

import json
import os

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from gemini_conformance.formats.asr.format import ASR
from gemini_conformance.formats.asr.reader import read_candidate, read_session
from gemini_conformance.formats.asr.schema_validation import find_extension_errors
from gemini_conformance.formats.asr.stream import read_stream
from gemini_conformance.fuzz.ground_truth import diff_facts, extract_facts
from gemini_conformance.fuzz.harness import Harness, simulate_operations
from gemini_conformance.fuzz.operations import Prompt, Reply
from gemini_conformance.judge.session import judge_session
from gemini_conformance.suite.new_cases import write_files
from gemini_conformance.util.temporary import create_temporary_directory
from tests.converters.kit import duplicate_record, get_parts, is_harness, remove_records
from tests.converters.variations import VARIATIONS
from tests.support.files import convert_with_reference, encode_jsonl, filter_by_type
from tests.support.strategies import make_operation_strategy, make_sequence_strategy

EXAMPLES = int(os.environ.get("PROPERTY_EXAMPLES", "60"))
seeded = seed(int(os.environ.get("PROPERTY_SEED", "0")))
default_settings = settings(
    max_examples=EXAMPLES, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
any_sequence = make_sequence_strategy(patches=True)


def convert_project(project):
    with create_temporary_directory() as directory:
        write_files(project.files, directory)
        return convert_with_reference(directory)


def parse_records(records):
    return read_stream("output", enumerate(encode_jsonl(records).splitlines(keepends=True), 1))


def judge_records(expected, actual):
    return judge_session(read_session(expected), read_candidate(parse_records(actual)), ASR)


def list_errors(findings):
    return [(finding.rule.id, finding.message) for finding in findings if finding.severity == "error"]


def build_expected_and_copy(sequence):
    """Return the main session's expected records, and a deep copy to mutate."""
    harness = simulate_operations(sequence)
    records = convert_project(harness.project)[harness.id]
    return records, json.loads(json.dumps(records))


class SessionStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.harness = Harness()
        self.outputs = convert_project(self.harness.project)

    @rule(operation=make_operation_strategy(patches=True))
    def apply_operation(self, operation):
        self.harness.apply(operation)
        self.outputs = convert_project(self.harness.project)

    @invariant()
    def check_output_matches_ground_truth(self):
        expected_facts = self.harness.collect_facts()
        assert self.outputs.keys() == expected_facts.keys()
        for session_id, records in self.outputs.items():
            assert list(diff_facts(expected_facts[session_id], extract_facts(records))) == []

    @invariant()
    def check_output_is_valid(self):
        for records in self.outputs.values():
            assert list_errors(parse_records(records).findings) == []
            assert [error for record in records for error in find_extension_errors(record)] == []


def test_reference_matches_ground_truth_after_each_operation():
    run_state_machine_as_test(
        seeded(SessionStateMachine),
        settings=settings(default_settings, max_examples=EXAMPLES // 4, stateful_step_count=25),
    )


@seeded
@default_settings
@given(any_sequence)
def test_judge_passes_reference_with_full_fidelity(sequence):
    for records in convert_project(simulate_operations(sequence).project).values():
        verdict = judge_records(records, records)
        assert verdict.findings == []
        assert verdict.total.fidelity == 1


@seeded
@default_settings
@given(any_sequence, st.sets(st.sampled_from(VARIATIONS), min_size=1))
def test_judge_passes_any_allowed_variations(sequence, variations):
    expected, records = build_expected_and_copy(sequence)
    for variation in sorted(variations, key=VARIATIONS.index):
        variation(records)
    assert list_errors(judge_records(expected, records).findings) == []


def alter_value(container, field):
    value = container[field]
    container[field] = value + 1 if isinstance(value, int) else f"{value}x"


def generate_mutations(records):
    """Yield a name and a function for each way to remove, duplicate or alter one fact in `records`."""
    authored = [message for message in filter_by_type(records, "message") if not is_harness(message)]
    calls, results, inferences = (filter_by_type(records, kind) for kind in ("tool_call", "tool_result", "inference"))
    for record in [message for message in authored if get_parts(message, "text")] + calls + results + inferences:
        yield f"remove {record['id']}", lambda record=record: remove_records(records, lambda other: other is record)
        yield f"duplicate {record['id']}", lambda record=record: duplicate_record(records, record)
    fields = [(call, "name") for call in calls] + [(call["input"], next(iter(call["input"]))) for call in calls]
    fields += [(inference["usage"], field) for inference in inferences for field in inference["usage"]]
    for record in authored + results:
        fields += [(part, "text") for part in get_parts(record, "text")]
        fields += [(part["summary"], 0) for part in get_parts(record, "reasoning")]
        for part in get_parts(record, "reasoning", "image"):
            yield (
                f"remove a {part['type']} of {record['id']}",
                lambda record=record, part=part: record["content"].remove(part),
            )
    for container, field in fields:
        yield f"alter {field} of {container}", lambda container=container, field=field: alter_value(container, field)
    for result in results:
        status = "completed" if result["status"] != "completed" else "failed"
        yield f"alter the status of {result['id']}", lambda result=result, status=status: result.update(status=status)


@seeded
@settings(default_settings, max_examples=2 * EXAMPLES)
@given(any_sequence, st.data())
def test_judge_fails_any_removed_duplicated_or_altered_fact(sequence, data):
    expected, records = build_expected_and_copy([Prompt("a"), Reply(), *sequence])
    mutations = dict(generate_mutations(records))
    mutations[data.draw(st.sampled_from(list(mutations)))]()
    assert not judge_records(expected, records).passed


@seeded
@default_settings
@given(any_sequence, st.data())
def test_truncating_journal_at_any_byte_loses_only_the_tail(sequence, data):
    """The complete lines convert as they do alone and keep all earlier facts. The partial line becomes one gap."""
    harness = Harness()
    ((name, start),) = harness.project.files.items()
    facts_by_size = {len(start): ([], [], [], [])}
    for operation in sequence:
        harness.apply(operation)
        facts = harness.collect_facts()[harness.id]
        fact_lists = (facts.turns, facts.token_counts, facts.calls, facts.results)
        facts_by_size[len(harness.project.files[name])] = tuple(map(list, fact_lists))
    journal = harness.project.files[name]
    truncated = journal[: data.draw(st.integers(len(start), len(journal)))]
    complete_lines = truncated[: truncated.rindex(b"\n") + 1]
    if journal[len(truncated) :].startswith(b"\n"):
        complete_lines = truncated + b"\n"  # Only the newline is lost.

    outputs = []
    for content in (truncated, complete_lines):
        harness.project.files = {name: content}
        outputs.append(convert_project(harness.project)[harness.id])
    records, complete_records = outputs
    assert list_errors(parse_records(records).findings) == []
    if len(truncated) > len(complete_lines):
        assert records.pop()["type"] == "gap"
    assert extract_facts(records) == extract_facts(complete_records)
    actual = extract_facts(records)
    earlier_facts = facts_by_size[max(size for size in facts_by_size if size <= len(complete_lines))]
    for facts, earlier in zip(
        (actual.turns, actual.token_counts, actual.calls, actual.results), earlier_facts, strict=True
    ):
        assert facts[: len(earlier)] == earlier
