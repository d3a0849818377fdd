"""A message leads to the check that prints it."""

import pytest

from aclprobe.catalog import Catalog
from aclprobe.contract.enforced import EnforcedRule, Enforcement
from aclprobe.contract.fingerprint import fingerprint
from aclprobe.explain import explain
from aclprobe.reports.terminal.explanation import Display


def check(holds, line, reads, message):
    return EnforcedRule(holds, 561002, "abs_tiling.cpp", line, reads, stage="tiling", fingerprint=fingerprint(message))


CHECKS = (
    check("self.shape[-1] % 16 == 0", 10, ("self.shape",), "the tail block holds %ld elements, and must be aligned"),
    check("self.numel < 999", 20, ("self.shape",), "%s has too many elements for one core: %ld"),
    check("out.numel < 99", 20, ("out.shape",), "%s has too many elements for one core: %ld"),
    check(None, 30, ("out.shape",), "no split fits the %ld bytes of the buffer"),
    check("self.rank <= 4", 40, ("self.shape",), "self has over 4 dimensions, more than one core can walk"),
    EnforcedRule(
        None, 161001, "abs_tiling.cpp", 50, ("self",), fingerprint=fingerprint("queueing the kernel for %s failed")
    ),
)


@pytest.fixture(scope="module")
def invented_source():
    catalog = Catalog()
    params = tuple((param.name, param.kind) for param in catalog.contract("aclnnAbs").params)
    catalog.enforced = lambda api: Enforcement(api, "ops", params, ("A2",), CHECKS) if api == "aclnnAbs" else None
    return catalog


def answer_to(message, catalog):
    return explain(f"call aclnnAbs failed, error code is 561002\nE89999: {message}", soc="A2", catalog=catalog)


@pytest.mark.parametrize(
    ("message", "line", "rules", "params"),
    [
        ("the tail block holds 7 elements, and must be aligned", 10, ["self.shape[-1] % 16 == 0"], ["self"]),
        ("op[Abs], last block holds [7] elements and should be aligned.", 10, ["self.shape[-1] % 16 == 0"], ["self"]),
        ("out has too many elements for one core: 100", 20, ["out.numel < 99"], ["out"]),
        ("no split fits the 64 bytes of the buffer", 30, [], ["out"]),
    ],
)
def test_the_check_is_named(invented_source, message, line, rules, params):
    answer = answer_to(message, invented_source)
    assert (answer.check.source, answer.rules, answer.params) == (f"ops/abs_tiling.cpp:{line}", rules, params)
    assert f"ops/abs_tiling.cpp:{line}" in Display(invented_source, "zh").text(answer)


def test_another_message_matches_no_check(invented_source):
    assert answer_to("the block is empty, and must hold something", invented_source).check is None


def test_a_condition_that_the_log_shows_to_hold_is_left_out(invented_source):
    answer = answer_to("the tail block holds 32 elements, and must be aligned, self: [2, 32]", invented_source)
    assert (answer.check.source, answer.check.rule) == ("ops/abs_tiling.cpp:10", "")
    assert "self.shape[-1] % 16 == 0" not in answer.rules


def test_a_check_with_another_limit_does_not_convict_the_pages_rule(invented_source):
    answer = answer_to("self has over 4 dimensions, more than one core can walk", invented_source)
    assert (answer.verdict, answer.rules) == ("unspecified", ["self.rank <= 4"])


@pytest.mark.parametrize("status", [161001, 561103])
def test_a_check_that_passes_on_a_failure_blames_nobody(invented_source, status):
    log = f"call aclnnAbs failed, error code is {status}\nEZ1001: queueing the kernel for self failed"
    answer = explain(log, soc="A2", catalog=invented_source)
    assert (answer.blame, answer.params, answer.rules) == ("unknown", [], [])
    assert answer.check.source == "ops/abs_tiling.cpp:50"


def test_the_source_file_tells_the_api(invented_source):
    log = "E89999: the tail block holds 7 elements, and must be aligned[FUNC:F][FILE:{}][LINE:3]"
    answer = explain(log.format("abs_tiling.cpp"), soc="A2", catalog=invented_source)
    assert (answer.api, answer.rules, answer.gaps) == ("aclnnAbs", ["self.shape[-1] % 16 == 0"], ("api-of-operator",))
    answer = explain(log.format("abs_infershape.cpp"), soc="A2", catalog=invented_source)
    assert (answer.api, answer.check) == (None, None)


def test_another_apis_check_gives_only_its_place(invented_source):
    message = "the tail block holds 7 elements, and must be aligned[FUNC:F][FILE:abs_tiling.cpp][LINE:3]"
    answer = explain(f"call aclnnNeg failed, error code is 561002\nE89999: {message}", catalog=invented_source)
    assert (answer.api, answer.check.source, answer.check.rule) == ("aclnnNeg", "ops/abs_tiling.cpp:10", "")
    assert "self.shape[-1] % 16 == 0" not in answer.rules


@pytest.mark.parametrize(("file", "is_named"), [("abs_tiling_base.cpp", True), ("abs_infershape.cpp", False)])
def test_a_like_message_from_shape_inference_is_not_the_tilings(invented_source, file, is_named):
    message = f"last block holds 7 elements and should be aligned[FUNC:F][FILE:{file}][LINE:3]"
    assert (answer_to(message, invented_source).check is not None) == is_named
