"""The SDK follows the library's source, and with `strict` the page."""

import warnings
from functools import partial

import numpy as np
import pytest

from aclprobe.catalog import Catalog
from aclprobe.contract.enforced import Enforcement
from aclprobe.sdk import Formatted, Library, NoKernel, Refusal

X = np.array([-1, 2, -3, 4], np.float32)


def status_of(library, api, *arguments):
    try:
        library.plan(api, *arguments).run()
    except Refusal as refusal:
        return refusal.status
    return 0


def test_a_call_that_only_the_page_forbids_is_computed_with_one_warning():
    """ReLU's backward pass, as torch_npu makes it: the threshold is an integer."""
    library, out = Library(), np.empty_like(X)
    with pytest.warns(UserWarning, match="threshold.dtype") as caught:
        for _ in range(3):
            library.plan("aclnnThresholdBackward", np.ones_like(X), X, 0, out).run()
    assert out.tolist() == [0, 1, 0, 1]
    assert [warning.filename for warning in caught] == [__file__]
    assert status_of(Library(strict=True), "aclnnThresholdBackward", np.ones_like(X), X, 0, out) == 161002


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("soc", ["A2", "A5"])
@pytest.mark.parametrize(("name", "expected"), [("Add", X + 2), ("Sub", X - 2), ("Mul", X * 2), ("Div", X / 2)])
def test_optimizers_pass_lists_of_python_floats(soc, name, expected):
    out = np.empty_like(X)
    Library(soc).plan(f"aclnnForeach{name}ScalarList", [X], [2.0], [out]).run()
    assert out.tolist() == expected.tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_norm_of_a_convolutions_gradient_may_have_another_format():
    out = np.empty((), np.float32)
    Library().plan("aclnnForeachNorm", [Formatted(X.reshape(1, 1, 2, 2), "NCHW")], 1.0, [out]).run()
    assert out == 10


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_argument_that_the_library_and_the_definition_do_without_may_be_null():
    weight, m, v = X.copy(), np.zeros_like(X), np.zeros_like(X)
    step = np.zeros(1, np.float32)
    Library().plan("aclnnApplyAdamWV2", weight, m, v, None, X, step, 0.5, 0.9, 0.9, 0.0, 0.0, False, False).run()
    assert weight.tolist() == pytest.approx([-0.5, 1.5, -2.5, 3.5])


def test_a_refusal_does_not_name_a_rule_that_the_library_ignores():
    with pytest.raises(Refusal) as refused:
        Library().plan("aclnnThresholdBackward", X, X, 0, np.empty(3, np.float32))
    assert "out.shape" in refused.value.message and "threshold.dtype" not in refused.value.message


def test_a_legal_call_gives_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert status_of(Library(), "aclnnAbs", X, np.empty_like(X)) == 0


def test_a_call_that_only_the_library_refuses_names_the_source_line():
    import ml_dtypes

    x = X.astype(ml_dtypes.bfloat16)
    with pytest.raises(Refusal, match=r"selfRef.dtype != BF16.*aclnn_normal.cpp:\d+") as refused:
        Library("910").plan("aclnnInplaceNormal", x, 0.0, 1.0, 0, 0)
    assert refused.value.status == 161002
    assert status_of(Library("910", strict=True), "aclnnInplaceNormal", x, 0.0, 1.0, 0, 0) == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("api", "arguments"),
    [
        ("aclnnAbs", (X, np.empty(9, np.float32))),
        ("aclnnMseLoss", (X, X, 7, np.empty((), np.float32))),
        ("aclnnTriu", (X, 0, X.copy())),
        ("aclnnTanhBackward", (X, X[:3], X.copy())),
        ("aclnnForeachCopy", ([X], [np.empty(3, np.float32)])),
        ("aclnnForeachDivScalar", ([X], X[:2], [X.copy()])),
    ],
)
def test_an_accepted_call_with_no_defined_result_is_never_a_success(monkeypatch, api, arguments):
    monkeypatch.setattr(Catalog, "enforced", lambda self, api: Enforcement(api, "checks-nothing", (), ("A2",)))
    executor = Library().plan(api, *arguments)
    with pytest.raises(NoKernel):
        executor.run()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_limit_or_a_demand_of_equal_shapes_that_only_the_page_has_does_not_stop_the_formula(monkeypatch):
    monkeypatch.setattr(Catalog, "enforced", lambda self, api: Enforcement(api, "checks-nothing", (), ("A2",)))
    out, wide, half = np.empty_like(X), np.ones((1, 2048), np.float32), np.empty((1, 1024), np.float32)
    calls = [("aclnnTanhBackward", X, np.full(1, 2, np.float32), out), ("aclnnFatreluMul", 2 * wide, wide[0, :1], half)]
    assert [status_of(Library(strict=True), *call) for call in calls] == [161002, 161002]
    assert [status_of(Library(), *call) for call in calls] == [0, 0]
    assert out.tolist() == (-3 * X).tolist() and (half == 4).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("soc", "status"), [("A2", 0), ("910", 561003)])
def test_max_pooling_hands_its_mask_to_its_backward_pass(soc, status):
    """As torch_npu calls them. The page of the backward pass demands a mask of another shape."""
    x = np.array([[[[1, 9, 2, 3], [4, 5, 8, 6]]]], np.float32)
    out, mask, gradient = np.zeros((1, 1, 1, 2), np.float32), np.zeros((1, 1, 4, 64), np.int8), np.zeros_like(x)
    library, window, nchw = Library(soc), ([2, 2], [2, 2], [0, 0], [1, 1], False), partial(Formatted, format="NCHW")
    library.plan("aclnnMaxPool2dWithMask", nchw(x), *window, nchw(out), nchw(mask)).run()
    backward = (nchw(out), nchw(np.zeros_like(x)), nchw(mask), *window, nchw(gradient))
    assert status_of(library, "aclnnMaxPool2dWithMaskBackward", *backward) == status
    assert status or gradient.ravel().tolist() == [0, 9, 0, 0, 0, 0, 8, 0]


@pytest.mark.parametrize("strict", [False, True])
def test_the_reported_faults_count_as_fixed(strict):
    library, half = Library(strict=strict), np.zeros((4, 8), np.float16)
    order, six = np.arange(4, dtype=np.int32), np.zeros((2,) * 6, np.float32)
    one, scores, chosen = np.zeros(1, np.float32), np.zeros((4, 8), np.float32), np.zeros((3, 2), np.float32)
    assert status_of(library, "aclnnRange", 0, 3, 1, np.zeros((1, 4), np.int64)) == 161002
    assert status_of(library, "aclnnMoeTokenPermuteGrad", half, order, -1, False, half.copy()) == 161002
    assert status_of(library, "aclnnRepeat", six, [2] * 6, np.zeros((4,) * 6, np.float32)) == 161002
    assert status_of(library, "aclnnVar", one, None, True, True, one.copy()) == 0
    gating = (scores, chosen, chosen.astype(np.int32), 0, 1, 1.0, 1e-20, scores.copy())
    assert status_of(library, "aclnnMoeGatingTopKBackward", *gating) == 161002


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_scalar_result_may_go_to_an_output_of_one_element():
    out = np.empty(1, np.float32)
    Library().plan("aclnnReduceSum", X, [0], False, "FLOAT", out).run()
    assert out.tolist() == [2]
    assert status_of(Library(), "aclnnReduceSum", X.reshape(2, 2), [0], False, "FLOAT", out) != 0


@pytest.mark.parametrize("transpose", [False, True])
def test_a_badly_conditioned_lower_triangle_is_solved_row_by_row(transpose):
    lower = np.tril(np.random.default_rng(0).uniform(0.1, 1, (128, 128))).astype(np.float32)
    right, expected = np.ones((128, 1), np.float32), np.zeros((128, 1))
    for row in range(128):
        expected[row] = (1 - lower[row] @ expected) / lower[row, row]
    given, out = lower.T.copy() if transpose else lower, np.empty_like(right)
    Library().plan("aclnnTriangularSolve", right, given, transpose, transpose, False, out, np.empty_like(lower)).run()
    np.testing.assert_allclose(out, expected, rtol=1e-4)
