"""The mutants and valid variations of tests/converters, written as ATIF."""

from itertools import islice

import pytest

from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.formats.asr.schema_validation import find_extension_errors
from gemini_conformance.formats.asr.serializer import write_session
from gemini_conformance.formats.asr.stream import read_stream
from gemini_conformance.formats.atif.waivers import RULES_WITHOUT_FIELD
from tests.converters.atif_forms import get_documents, judge_files, to_atif, write_trajectories
from tests.converters.detail_variations import DETAIL_VARIATIONS
from tests.converters.kit import ModifiedConverter, get_reference_output, modify_records
from tests.converters.mutants import MUTANTS
from tests.converters.variations import VARIATIONS
from tests.support.files import CASES, encode_jsonl

_ASR_ONLY_RULES = (
    "calls/large-integers",
    "effects/patch-kept",
    "history/ordering-declared",
    "losses/declared",
    "losses/inherited",
    "masking/cut-marked",
    "media/part-type",
)
_VALID_IN_ATIF = {
    "omit_call_links_loss": "No loss must be declared.",
    "derive_status_from_exit_code": "`errored` is true for a nonzero exit status.",
    "treat_cancelled_as_failed": "`errored` does not distinguish them.",
}
_INVALID_IN_ATIF = {
    **dict.fromkeys(
        (
            "omit_harness_authorship",
            "move_authorship_to_parts",
            "write_duplicates_as_messages",
            "write_duplicates_as_messages_with_derived_ids",
        ),
        "The CLI's text becomes a step with `source: user`.",
    ),
    "move_native_id_to_reasoning_record": "The serializer finds a rewound step by its native ID.",
}
_EQUIVALENT_RULES = {
    "messages/harness-marked": "messages/role",
    "messages/authorship": "messages/role",
    "history/rewind-target": "history/rewind-shown",
}
"""By the rule that detects a bug in ASR, the one about the standard ATIF field that the same bug changes."""


def read_sessions(files):
    """Return the records of each ASR file, or None if one is not valid enough to have a session model."""
    streams = [read_stream("", enumerate(data.splitlines(keepends=True), 1)) for data in files]
    sessions = [[record for _, record in stream.records] for stream in streams]
    is_valid = all(stream.is_intact and stream.records for stream in streams)
    return (
        sessions if is_valid and not any(find_extension_errors(record) for record in [*s for s in sessions]) else None
    )


def get_rule_ids(verdict, warning_rule=None):
    findings = verdict.findings if verdict else ()
    return {finding.rule.id for finding in findings if finding.severity == "error" or finding.rule.id == warning_rule}


def judge_round_trip(case, sessions):
    """Return the verdict for ASR that has only what the session model, and therefore ATIF, keeps of `sessions`."""
    return ModifiedConverter("", lambda _: [write_session(read_session(records)) for records in sessions]).judge(case)


def judge_as_atif(case, sessions):
    return judge_files(case, write_trajectories([to_atif(records) for records in sessions]))


def count_tool_token_reports(sessions):
    """ATIF's `input_tokens` needs the native `tool` count, which ASR may drop."""
    return [
        sum(b'"tool":' in encode_jsonl([record]) for record in records if record["type"] == "inference")
        for records in sessions
    ]


def iter_changed_outputs(converter, cases):
    """Yield `(case, sessions)` for each of `cases` on which `converter` differs from the reference."""
    for case in cases:
        reference, files = get_reference_output(case), converter.write(case)
        if files != list(map(encode_jsonl, reference)) and (sessions := read_sessions(files)) is not None:
            yield case, sessions


def applies_to_atif(mutant):
    is_format_rule = mutant.rule.startswith("asr/") or mutant.rule in _ASR_ONLY_RULES
    return not is_format_rule and mutant.name not in _VALID_IN_ATIF


@pytest.mark.parametrize("mutant", list(filter(applies_to_atif, MUTANTS)), ids=lambda mutant: mutant.name)
def test_mutant_is_detected(mutant, request):
    is_whole_corpus = request.config.getoption("whole_corpus")
    cases = [case for case in CASES.values() if is_whole_corpus or mutant.rule in case.manifest.rules]
    accepted_rules = {mutant.rule, _EQUIVALENT_RULES.get(mutant.rule)}
    detections = []
    for case, sessions in islice(iter_changed_outputs(mutant, cases), None if is_whole_corpus else 4):
        if mutant.rule not in get_rule_ids(judge_round_trip(case, sessions), mutant.rule):
            continue
        if write_trajectories(list(map(to_atif, sessions))) == write_trajectories(get_documents(case)):
            continue
        verdict = judge_as_atif(case, sessions)
        is_lost = mutant.rule in RULES_WITHOUT_FIELD and any(fact.rule.id == mutant.rule for fact in verdict.lost)
        detections.append(is_lost or bool(accepted_rules & get_rule_ids(verdict, mutant.rule)))
        if detections[-1]:
            return
    if not detections:
        pytest.skip("The bug is in a field that only ASR has, or is on other cases.")
    pytest.fail(f"No ATIF output violates {mutant.rule}.")


@pytest.mark.parametrize(
    "variation",
    [item for item in VARIATIONS + DETAIL_VARIATIONS if item.__name__ not in _INVALID_IN_ATIF],
    ids=lambda variation: variation.__name__,
)
def test_variation_passes(variation, request):
    is_whole_corpus = request.config.getoption("whole_corpus")
    cases = [
        case
        for case in CASES.values()
        if is_whole_corpus or case.name.startswith(("captured/tools", "captured/history"))
    ]
    outputs = iter_changed_outputs(ModifiedConverter("", modify_records(variation)), cases)
    for case, sessions in islice(outputs, None if is_whole_corpus else 2):
        is_expressible = count_tool_token_reports(sessions) == count_tool_token_reports(get_reference_output(case))
        if is_expressible and not get_rule_ids(judge_round_trip(case, sessions)):
            findings = judge_as_atif(case, sessions).findings
            assert [finding.message for finding in findings if finding.severity == "error"] == [], case.name
