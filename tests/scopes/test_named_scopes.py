"""Every combination of scope names passes output that lacks only the waived facts, and fails extra data."""

from functools import cache, reduce
from itertools import combinations

import pytest
from msgspec.structs import replace

from gemini_conformance import Limit, Scope, SetupError, check, named_scope
from gemini_conformance.suite.named_scopes import SCOPES
from tests.converters.in_memory import judge_files
from tests.converters.kit import encode_reference_output, get_reference_output
from tests.scopes.scoped_converters import (
    CHANGES_BY_SCOPE,
    apply_scope,
    build_scoped_output,
    judge_sessions,
    list_errors,
    sort_scope_names,
)
from tests.support.files import (
    CASES,
    HOME_CASES,
    convert_with_reference,
    encode_jsonl,
    filter_by_type,
    parametrize_cases,
    write_lines,
)
from tests.support.native import make_header

COMBINATIONS = [
    names
    for size in range(1, len(SCOPES) + 1)
    for names in combinations(SCOPES, size)
    if not {"no-usage", "usage-totals"} <= set(names)
]
SAMPLE_CASES = [
    CASES[f"captured/{name}"]
    for name in ("history/rewind-reverts-edits", "lineage/subagent", "media/nested", "history/compress")
]
TOOL_CASE = CASES["captured/tools/thought-and-call"]
parametrize_combinations = pytest.mark.parametrize("names", COMBINATIONS, ids="+".join)
parametrize_names = pytest.mark.parametrize("name", SCOPES)
UNEXPECTED_REPLY = {"role": "assistant", "content": [{"type": "text", "text": "Never said."}]}
UNEXPECTED_RECORDS = {
    "messages/not-invented": {"type": "message", **UNEXPECTED_REPLY},
    "calls/not-invented": {"type": "tool_call", "callId": "x", "name": "never_called", "input": {}},
    "results/not-invented": {"type": "tool_result", "status": "completed", "content": UNEXPECTED_REPLY["content"]},
    "usage/not-invented": {"type": "inference", "model": {"requested": "m"}, "usage": {"inputTokens": 1}},
    "effects/file-change": {"type": "file_change", "path": "never.txt", "op": "add", "status": "applied"},
    "reasoning/thought-kept": {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "reasoning", "summary": ["Never thought."], "visibility": "summary"}],
    },
}
DUPLICATION_RULES = {
    "message": "messages/once",
    "tool_call": "calls/once",
    "tool_result": "results/once",
    "inference": "usage/counted-once",
}


def list_scoped_errors(names, cases):
    return [
        (case.name, *error)
        for case in cases
        for error in list_errors(judge_sessions(case, build_scoped_output(case, names), names))
    ]


def get_violated_rules(case, sessions, scope):
    return {rule for rule, _ in list_errors(judge_sessions(case, sessions, scope))}


def test_every_scope_has_a_test_converter():
    assert CHANGES_BY_SCOPE.keys() == SCOPES.keys()


@parametrize_combinations
def test_output_that_lacks_only_waived_facts_passes(names):
    assert list_scoped_errors(names, SAMPLE_CASES) == []


@pytest.mark.whole_corpus
@parametrize_cases(among=CASES | HOME_CASES)
def test_each_distinct_scoped_output_passes(case):
    """Of the combinations that give the same output, judge the smallest and the largest."""
    combinations_by_output, apply_cached = {}, cache(apply_scope)
    for names in COMBINATIONS:
        output = reduce(apply_cached, sort_scope_names(names), tuple(encode_reference_output(case)))
        combinations_by_output.setdefault(output, []).append(names)
    assert [
        (names, *error)
        for output, group in combinations_by_output.items()
        for names in dict.fromkeys([group[0], group[-1]])
        for error in list_errors(judge_files(replace(case, scope=named_scope(names)), output))
    ] == []


@pytest.mark.parametrize(
    "names", [*((name,) for name in SCOPES), tuple(SCOPES.keys() - {"usage-totals"})], ids=[*SCOPES, "all"]
)
def test_scoped_output_passes_on_pinned_writer_cases(names):
    assert list_scoped_errors(names, (case for case in CASES.values() if case.is_pinned)) == []


@parametrize_names
def test_no_scope_is_implied_by_the_others(name):
    others = SCOPES.keys() - {name, "usage-totals"} - ({"no-usage"} if name == "usage-totals" else set())
    if name == "no-media":
        others.remove("no-tools")  # The sample's media are in results.
    assert any(get_violated_rules(case, build_scoped_output(case, {name, *others}), others) for case in SAMPLE_CASES)


@pytest.mark.parametrize("name", sorted(SCOPES.keys() - {"surviving"}))
def test_full_output_passes_in_scope(name):
    assert [
        error
        for case in SAMPLE_CASES
        for error in list_errors(judge_sessions(case, get_reference_output(case), [name]))
    ] == []


@parametrize_combinations
def test_unexpected_records_fail(names):
    (scoped_records,) = build_scoped_output(TOOL_CASE, names)
    for record in UNEXPECTED_RECORDS.values() if len(names) == 1 else ():
        assert get_violated_rules(TOOL_CASE, [[*scoped_records, {"id": "invented", **record}]], names)
    # If an expected record is absent, an unexpected one would be paired with it as a wrong value.
    sessions = build_scoped_output(TOOL_CASE, set(names) - {"usage-totals", "no-usage", "no-tools"})
    sessions[0] += [{"id": f"invented-{index}", **record} for index, record in enumerate(UNEXPECTED_RECORDS.values())]
    sessions.append([sessions[0][0] | {"sessionId": "never-recorded"}])
    assert get_violated_rules(TOOL_CASE, sessions, names) >= {*UNEXPECTED_RECORDS, "identity/no-extra-session"}


@parametrize_combinations
def test_duplicated_records_fail(names):
    (records,) = build_scoped_output(TOOL_CASE, set(names) & {"core-only"})
    assert "identity/one-output" in get_violated_rules(TOOL_CASE, [records, records], names)
    duplicates = [record | {"id": f"{record['id']}-again"} for record in records if record["type"] in DUPLICATION_RULES]
    for result in filter_by_type(duplicates, "tool_result"):
        del result["callId"]
    assert get_violated_rules(TOOL_CASE, [records + duplicates], names) >= set(DUPLICATION_RULES.values())


def test_optional_session_is_judged_if_present():
    case = CASES["captured/lineage/subagent"]
    sessions = get_reference_output(case)
    (child,) = (records for records in sessions if "parent" in records[0])
    child[:] = [record for record in child if record["type"] != "inference"]
    assert get_violated_rules(case, sessions, ["no-subagents"]) == set()
    child.append({"type": "message", "id": "x", **UNEXPECTED_REPLY})
    assert get_violated_rules(case, sessions, ["no-subagents"]) == {"messages/not-invented"}


def test_subagent_segment_is_optional(tmp_path):
    for name, kind in (("a", "main"), ("b", "subagent")):
        turn = {"id": name, "type": "user", "content": f"From {name}"}
        write_lines(tmp_path / "all" / f"{name}.jsonl", [make_header() | {"kind": kind}, turn])
    for input_name, scope, should_pass in (
        ("all", ["no-subagents"], True),
        ("all/a.jsonl", ["no-subagents"], True),
        ("all/a.jsonl", [], False),
        ("all/b.jsonl", ["no-subagents"], False),
    ):
        (records,) = convert_with_reference(tmp_path / input_name).values()
        CHANGES_BY_SCOPE["core-only"](records)
        (tmp_path / "out.jsonl").write_bytes(encode_jsonl(records))
        assert (
            check(tmp_path / "all", tmp_path / "out.jsonl", scope=named_scope(["core-only", *scope])).passed
            == should_pass
        )


def test_context_without_native_id_may_be_at_position_of_its_duplicate():
    case = CASES["captured/history/chat-resume"]
    ((header, context, *turns),) = build_scoped_output(case, ["core-only"])
    duplicate_index = next(index for index, record in enumerate(turns) if "third question" in str(record))
    assert (
        get_violated_rules(case, [[header, *turns[:duplicate_index], context, *turns[duplicate_index:]]], ["core-only"])
        == set()
    )
    assert get_violated_rules(case, [[header, *turns, context]], ["core-only"]) == {"order/source-order"}


def test_waived_fact_must_be_correct_if_present():
    sessions = get_reference_output(TOOL_CASE)
    filter_by_type(sessions[0], "inference")[0]["usage"]["inputTokens"] += 1
    assert get_violated_rules(TOOL_CASE, sessions, ["no-usage"]) == {"usage/cached-counted-once"}


def test_wildcard_limit_waives_no_duplicate_or_invalid_output():
    scope = Scope((Limit("Text only.", ("*",), but=("messages/*-kept", "messages/text-exact")),))
    (records,) = get_reference_output(TOOL_CASE)
    messages = filter_by_type(records, "message")
    assert "asr/unique-ids" in get_violated_rules(TOOL_CASE, [records + messages], scope)
    assert "messages/once" in get_violated_rules(
        TOOL_CASE, [records + [message | {"id": f"{message['id']}-2"} for message in messages]], scope
    )


def test_custom_narrow_can_drop_calls_and_keep_effects():
    case = CASES["captured/tools/edit-and-commit"]

    def drop_calls(records):
        return [record for record in records if record["type"] not in ("tool_call", "tool_result")]

    scope = Scope((Limit("No calls.", narrow=drop_calls),))
    sessions = list(map(drop_calls, get_reference_output(case)))
    assert get_violated_rules(case, sessions, scope) == set()
    assert get_violated_rules(case, [[record for record in sessions[0] if record["type"] != "file_change"]], scope) == {
        "effects/file-change"
    }


def drop_usage_records(records):
    return [
        {name: value for name, value in record.items() if name != "inferenceId"}
        for record in records
        if record["type"] != "inference"
    ]


@pytest.mark.parametrize(("field", "full_output_passes"), [("narrow", False), ("may_narrow", True)])
@pytest.mark.parametrize("names", [[], ["surviving", "no-subagents"]], ids=["alone", "with named scopes"])
def test_custom_filter_maps_asr_records(field, full_output_passes, names):
    scope = named_scope(names, Scope((Limit("No usage.", **{field: drop_usage_records}),)))
    sessions = build_scoped_output(TOOL_CASE, names)
    assert not judge_sessions(TOOL_CASE, map(drop_usage_records, sessions), names).passed
    assert get_violated_rules(TOOL_CASE, map(drop_usage_records, sessions), scope) == set()
    assert judge_sessions(TOOL_CASE, sessions, scope).passed == full_output_passes


def test_identity_narrow_changes_no_verdict():
    scope = Scope((Limit("Nothing.", narrow=list),))
    for case in (case for case in CASES.values() if case.is_pinned):
        sessions = get_reference_output(case)
        verdict = judge_sessions(case, sessions, scope)
        assert (verdict.findings, verdict.total) == ([], judge_sessions(case, sessions, []).total), case.name


def test_custom_narrow_that_returns_no_records_makes_the_session_optional():
    scope = Scope((Limit("No sessions.", narrow=lambda records: []),))
    assert not TOOL_CASE.is_within(scope)
    assert judge_sessions(TOOL_CASE, [], scope).passed
    assert judge_sessions(TOOL_CASE, get_reference_output(TOOL_CASE), scope).passed


@pytest.mark.parametrize("field", ["rules", "but", "may_lack"])
@pytest.mark.parametrize(
    ("patterns", "expected_message"),
    [
        (("messages/text-exakt",), "Did you mean messages/text-exact"),
        (("mesages/*",), "matches no rule"),
        ("usage/*", "tuple"),
    ],
    ids=["misspelled", "misspelled glob", "lone string"],
)
def test_invalid_rule_pattern_raises_setup_error(field, patterns, expected_message):
    with pytest.raises(SetupError, match=expected_message):
        Limit("Why.", **{field: patterns})


@pytest.mark.parametrize(
    ("names", "expected_message"),
    [
        pytest.param(["no-tool"], "There are: .*no-tools", id="misspelled"),
        pytest.param(["no-usage", "usage-totals"], "nothing", id="nothing-left"),
    ],
)
def test_invalid_scope_names_raise_setup_error(names, expected_message):
    with pytest.raises(SetupError, match=expected_message):
        named_scope(names)


def test_named_scope_is_idempotent_and_order_independent():
    base = named_scope("no-media")
    assert named_scope(["surviving", "no-media", "no-tools"], base) == named_scope(["no-tools", "surviving"], base)
