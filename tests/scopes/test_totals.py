import pytest

from tests.scopes.scoped_converters import build_scoped_output, judge_sessions, list_errors
from tests.support.files import CASES

ALL_COUNTS = CASES["authored/usage/all-counts"]  # Tokens: 1,000 input, 50 output, 30 reasoning, 7 tool.


def judge_totals(case, **usage):
    sessions = build_scoped_output(case, ["usage-totals"])
    sessions[0][1]["usage"] = usage
    return judge_sessions(case, sessions, ["usage-totals"])


@pytest.mark.parametrize(
    ("totals", "should_pass"),
    [((1000, 80), True), ((1007, 80), True), ((1000, 87), True), ((1007, 87), False), ((2000, 160), False)],
    ids=["no tool tokens", "as input", "as output", "in both", "doubled"],
)
def test_tool_tokens_count_at_most_once(totals, should_pass):
    assert judge_totals(ALL_COUNTS, inputTokens=totals[0], outputTokens=totals[1]).passed == should_pass


@pytest.mark.parametrize(("output_tokens", "should_pass"), [(0, True), (30, True), (60, False)])
def test_reasoning_tokens_may_count_as_output_without_output_count(output_tokens, should_pass):
    assert (
        judge_totals(CASES["authored/usage/no-output-count"], inputTokens=100, outputTokens=output_tokens).passed
        == should_pass
    )


def test_input_and_output_are_required_and_their_components_are_optional():
    verdict = judge_totals(ALL_COUNTS, inputTokens=1000)
    assert list_errors(verdict) == [("usage/totals", "The total `outputTokens` of the session is not in the output.")]
    assert verdict.rules["usage/totals"].lost == 2


@pytest.mark.parametrize(("token_count", "should_pass"), [(0, True), (5, False)])
def test_session_without_tokens_has_no_total_or_zero(token_count, should_pass):
    case = CASES["authored/identity/header-only"]
    ((header, *_),) = case.read_expected_sessions()
    total = {"type": "session_info", "id": "totals", "usage": {"inputTokens": token_count, "outputTokens": 0}}
    assert judge_sessions(case, [], ["usage-totals"]).passed
    assert judge_sessions(case, [[header, total]], ["usage-totals"]).passed == should_pass


@pytest.mark.parametrize("name", ["authored/usage/all-counts", "captured/lineage/subagent"])
def test_includes_subagents_flag_does_not_waive_wrong_total(name):
    assert not judge_totals(CASES[name], inputTokens=99999, outputTokens=99999, includesSubagents=True).passed
