import pytest

from tests.converters.kit import declare_losses
from tests.judge.harness import judge_lines
from tests.support.files import filter_by_type


@pytest.fixture
def judge_change(converted):
    """Convert `lines`, apply `change` to the last record of `record_type` (or to all, if None), and judge them."""

    def judge(lines, record_type, change, *losses):
        expected, records = converted(*lines), converted(*lines)
        change(filter_by_type(records, record_type)[-1] if record_type else records)
        declare_losses(records, *losses)
        return judge_lines(expected, records)

    return judge


@pytest.fixture
def get_violated_rules(judge_change):
    """Like `judge_change`, but return the sorted rule IDs of the findings, except `losses/needless`."""

    def get_rules(*arguments):
        rule_ids = (finding.rule.id for finding in judge_change(*arguments).findings)
        return sorted(rule_id for rule_id in rule_ids if rule_id != "losses/needless")

    return get_rules
