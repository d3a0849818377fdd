import pytest

from aclprobe.messages import Message
from aclprobe.results.completeness import exit_status, why_not_checked, with_verdict
from aclprobe.results.finding import ApiSummary, Environment, Result


@pytest.mark.parametrize(
    ("outcomes", "given", "is_checked"),
    [
        ({"passed": 6, "refused": 5}, False, True),
        ({"passed": 5, "refused": 5}, False, False),
        ({"passed": 5, "refused": 3, "out-of-memory": 3}, False, False),
        ({"golden-failed": 9}, False, False),
        ({"above-memory-cap": 9}, False, False),
        ({}, False, False),
        ({"passed": 99, "broken-installation": 1}, False, False),
        ({"answered": 9, "failed": 1, "above-memory-cap": 1}, True, True),
        ({"passed": 9, "refused": 1}, True, False),
        ({"passed": 9, "out-of-memory": 1}, True, False),
    ],
)
def test_an_api_is_checked_if_most_legal_calls_pass_or_all_given_calls_run(outcomes, given, is_checked):
    assert (why_not_checked(ApiSummary("aclnnEcho", outcomes=outcomes), [], given=given) is None) == is_checked


@pytest.mark.parametrize(
    ("skipped", "required", "status"),
    [
        ([None, None, "out-of-time"], [], 0),
        ([None, None, "out-of-time"], ["2"], 2),
        ([None, "out-of-time", "failed"], [], 2),
        ([None, "not-on-soc", "collective"], [], 0),
        ([None, None, "not-on-soc"], ["2"], 2),
        (["not-on-soc"], [], 2),
    ],
)
def test_a_run_needs_every_named_api_and_most_of_the_rest(skipped, required, status):
    apis = [ApiSummary(str(number), skipped=why) for number, why in enumerate(skipped)]
    unchecked = {summary.api: why_not_checked(summary, [], given=False) for summary in apis}
    result = Result(environment=Environment("native", "A2"), apis=apis)
    assert exit_status(with_verdict(result, unchecked, required)) == status


def test_a_skipped_api_is_explained_by_its_detail_or_else_by_its_code():
    detail = Message("campaign.no_constructor", handle="Scalar")
    summaries = [ApiSummary("aclnnEcho", skipped="no-symbol", skipped_detail=each) for each in (detail, None)]
    assert [why_not_checked(each, [], given=False) for each in summaries] == [detail, Message("skipped.no-symbol")]


def test_apis_with_one_cause_share_one_line():
    apis = [ApiSummary(f"aclnnEcho{count}", outcomes={"refused": count}) for count in range(1, 6)]
    unchecked = {summary.api: why_not_checked(summary, [], given=False) for summary in apis}
    total, cause = with_verdict(Result(environment=Environment("native", "A2"), apis=apis), unchecked, []).incomplete
    assert total == "5 of the 5 APIs were not checked"
    assert "and 2 more: most non-empty legal calls did not pass: the library refused them" in cause
