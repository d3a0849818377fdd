"""A log accuses a rule or a party only where it shows the fault."""

import pytest

from aclprobe.explain import explain, explain_text
from aclprobe.explain.logs.properties import is_about
from aclprobe.rules.expression import expression_of


def answer_to(api, status, message, tag="EZ1001"):
    return explain(f"call {api} failed, error code is {status}\n{tag}: {message}", soc="A2")


@pytest.mark.parametrize(
    ("rule", "same", "other"),
    [
        ("len(k) in (1, q.shape[0])", "the length of k must be 1 or q dim 0", "k and q must have one head width"),
        ("a.shape[0] == b.shape[0]", "a and b differ in dim 0", "a and b differ in dim 2"),
        ("a.shape[-1] == b.shape[-1]", "the last dim of a and b must match", "the shapes of a and b must match"),
        ("a.shape == b.shape", "a and b differ in shape", "the shape of a must be a multiple of that of b"),
        ("n % 8 == 0", "n is not aligned", "n is wrong"),
        ("a.dtype == b.dtype", "a and b differ in dtype", "this chip lacks the dtype of a or b"),
        ("n < 5000", "n must stay below 5000", "n must be positive"),
        ("n != 0", "n must not be zero", "n must be greater than 0"),
        ("2 <= a.rank <= 3", "the rank of a is too high", "the rank of a is not the same as was inferred"),
    ],
)
def test_a_message_must_be_about_the_rules_property(rule, same, other):
    assert is_about(same, expression_of(rule)) and not is_about(other, expression_of(rule))


def test_quantities_named_after_arguments_convict_no_rule():
    message = "If layout is BSND, queryD(40), keyD(40) and valueD(24) should all be 32."
    answer = answer_to("aclnnFusedInferAttentionScoreV3", 561002, message, "E89999")
    assert (answer.verdict, answer.params, answer.rules) == ("unspecified", ["query", "key", "value"], [])
    assert answer.given == ("inputLayout = BSND", "queryD = 40", "keyD = 40", "valueD = 24")


@pytest.mark.parametrize("message", ["self and out must lie on one device", "selfRows and outRows differ in size"])
def test_the_same_names_are_not_enough(message):
    assert answer_to("aclnnAbs", 161002, message).verdict == "unspecified"


@pytest.mark.parametrize("api", ["aclnnAbs", "aclnnHomeMade"])
@pytest.mark.parametrize(
    "message",
    [
        "could not launch: Abs failed",
        "allocating a copy of self failed",
        "padding self failed",
        "launch failed for Abs",
    ],
)
def test_a_failed_step_is_no_refusal(api, message):
    answer = answer_to(api, 161001, message)
    assert (answer.blame, answer.params, answer.rules) == ("unknown", [], [])


@pytest.mark.parametrize("message", ["broadcast of self failed", "launch failed, since self must be smaller"])
def test_a_failed_test_of_the_arguments_is_a_refusal(message):
    assert answer_to("aclnnAbs", 161002, message).blame == "caller"


def test_the_librarys_own_null_is_not_the_callers():
    assert answer_to("aclnnAbs", 561103, "selfPadded is nullptr", "EZ9999").breaches == ()
    assert answer_to("aclnnAbs", 561103, "selfDesc is nullptr", "EZ9999").rules == ["self is not None"]


@pytest.mark.parametrize("ending", ["", ", error code is 561103", ", error code is 561000"])
def test_a_general_status_points_to_no_rule(ending):
    answer = explain(f"call aclnnInplaceZero failed{ending}")
    assert (answer.blame, answer.rules) == ("unknown", [])


@pytest.mark.parametrize(
    "start",
    ["[ERROR][MoeDistributeDispatchV2] ", "[ERROR] OP(7,python):08:00 [a.cpp:1] OpName:[MoeDistributeDispatchV2] "],
)
def test_an_operators_own_error_line(catalog, start):
    log = f"{start}commAlg is unsupported, got commAlg = ring:2.\n{start}Read and set tiling data failed."
    (answer,) = explain_text(log, catalog, "A2")
    assert (answer.api, answer.params, len(answer.messages)) == ("aclnnMoeDistributeDispatchV2", ["commAlg"], 1)
    assert [breach.given for breach in answer.breaches] == [("commAlg = ring:2",)]
    # A value that the page allows breaks no rule, and is still shown.
    (answer,) = explain_text(log.replace("ring:2", "hierarchy"), catalog, "A2")
    assert not answer.breaches and "hierarchy" in answer.given[0]


def test_an_unknown_operators_tiling_error(catalog):
    log = "[ERROR][HomeMade] width must be even\n[ERROR][HomeMade] Tiling failed"
    (answer,) = explain_text(log, catalog)
    assert answer.operator == "HomeMade" and "width must be even" in answer.messages[0]


def test_another_programs_error_line_is_no_failure(catalog):
    assert not list(explain_text("[ERROR][HttpServer] port is invalid", catalog))


def test_a_message_about_broadcasting_lists_no_rule_about_ranks():
    answer = explain("call aclnnInplaceCopy failed, detail:EZ1001: 8 and 4 cannot broadcast.")
    assert answer.rules == ["broadcasts_to(src.shape, selfRef.shape)"]


def test_a_rule_is_listed_once():
    answer = explain("call aclnnConvolution failed, detail:EZ1001: input channel must be filter channel * groups")
    assert 0 < len(answer.rules) == len(set(answer.rules))


def test_a_kernel_key_blames_the_input_before_the_output():
    log = "call aclnnAbs failed, detail:EZ9999: Cannot find bin of op Abs, integral key 0/1/|bf16/ND/bf16/ND/."
    assert explain(log, soc="310P").params == ["self"]
