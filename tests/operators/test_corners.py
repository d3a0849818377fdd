"""Corners in which a page decides against the usual formula, or leaves a correct device a choice."""

import numpy as np
import pytest

from aclprobe.acl.call import Call
from aclprobe.cases import CaseSource
from aclprobe.operators import torch_available
from tests.operators.calls import Run, holding, scalar, tensor

NAN, INF = np.nan, np.inf


def ints(values):
    return holding(values, "INT32")


def accepts_only(run, right, wrong):
    assert [values for values in right if run.mismatch(values)] == []
    assert [values for values in wrong if not run.mismatch(values)] == []


def inputs_of_legal_calls(catalog, api, soc="A2", count=120):
    definition = catalog.definition(api)
    calls = filter(None, map(CaseSource(catalog, api, soc, 0).legal, range(count)))
    return [(call, definition.make_inputs(call, legal=True)) for call in calls if definition.can_compute(call)]


@pytest.mark.parametrize(
    ("api", "others"),
    [
        ("Relu", []),
        ("Maximum", [holding([0, 0])]),
        ("ClampMin", [scalar(0.0)]),
        ("Clamp", [scalar(0.0), scalar(9.0)]),
        ("ClampMax", [scalar(9.0)]),
    ],
)
def test_nan_wins_a_comparison(catalog, api, others):
    run = Run(catalog, api, holding([NAN, 3]), *others, tensor(2))
    accepts_only(run, [[NAN, 3]], [[0, 3], [NAN, NAN], [NAN, 0]])


def test_nan_wins_only_its_own_lane_of_a_reduction(catalog):
    run = Run(catalog, "Amax", holding([[NAN, 1], [INF, 2]]), (1,), False, tensor(2))
    accepts_only(run, [[NAN, INF]], [[1, INF], [NAN, 2]])


@pytest.mark.parametrize(
    ("api", "arguments", "right", "wrong"),
    [
        ("LogAddExp", [holding([INF, INF]), holding([INF, 1])], [[INF, INF], [NAN, INF]], [[INF, NAN]]),
        ("Atan2", [holding([0, 0]), holding([0, -1])], [[0, np.pi], [NAN, np.pi]], [[0, 0]]),
        ("Sin", [holding([INF, NAN])], [[NAN, NAN], [0, NAN]], [[NAN, 0]]),
        ("Elu", [holding([-1000, 2]), scalar(0.0), scalar(1.0), scalar(-1.0)], [[0, 2], [NAN, 2]], [[0, 0]]),
        ("LogitGrad", [holding([0.5, 0.5]), holding([1, 1]), 2.0], [[0, 0], [NAN, NAN]], []),
        ("LogitGrad", [holding([0.5, 0.1]), holding([1, 1]), 0.25], [[4, 0]], [[4, NAN]]),
        ("Threshold", [ints([-4, 7]), scalar(0.0), scalar(2.5)], [[2.5, 7], [2, 7]], [[0, 7], [2, 2]]),
        ("ReduceLogSum", [tensor(2, 0), (1,), False, False], [[-INF, -INF], [0, 0]], []),
        ("LogSpace", [scalar(1.0), scalar(2.0), 2, -2.0], [[-2, 4], [-2, NAN]], []),
        ("LogSpace", [scalar(1.0), scalar(2.0), 2, 2.0], [[2, 4]], [[2, NAN]]),
    ],
)
def test_either_reading_of_a_page_is_accepted(catalog, api, arguments, right, wrong):
    accepts_only(Run(catalog, api, *arguments, tensor(2)), right, wrong)


@pytest.mark.skipif(not torch_available(), reason="needs torch")
def test_the_gamma_function_may_take_a_negative_number_or_its_size(catalog):
    run = Run(catalog, "Lgamma", holding([-2.5, 3]), tensor(2))
    accepts_only(run, [[-0.056244, 0.693147], [0.284683, 0.693147]], [[1, 0.693147], [0.284683, 0.7]])


@pytest.mark.parametrize(
    ("api", "options", "slope"),
    [("GeluBackward", [], -0.086099), ("GeluBackwardV2", ["none"], -0.085232), ("GeluBackwardV2", ["tanh"], -0.086099)],
)
def test_a_gelu_slope_may_cancel_to_zero_in_float32(catalog, api, options, slope):
    run = Run(catalog, api, holding([1e6, 1e6]), holding([-6, -2]), *options, tensor(2))
    accepts_only(run, [[0, 1e6 * slope]], [[100, 1e6 * slope], [0, 1.02e6 * slope]])


def test_a_histogram_without_a_range_is_free(catalog):
    zero = scalar(0.0)
    accepts_only(Run(catalog, "Histc", holding([3, 3]), 3, zero, zero, tensor(3)), [[0, 2, 0], [2, 0, 0]], [])
    accepts_only(Run(catalog, "Histc", ints([5, 9]), 3, scalar(0.25), scalar(0.5), tensor(3)), [[1, 0, 1]], [])
    accepts_only(Run(catalog, "Histc", holding([1, 4]), 3, zero, scalar(9.0), tensor(3)), [[1, 1, 0]], [[2, 0, 0]])


def test_a_half_between_integers_rounds_up_or_to_even(catalog):
    run = Run(catalog, "RoundDecimals", ints([25, 24]), -1, tensor(2, dtype="INT32"))
    accepts_only(run, [[20, 20], [30, 20]], [[20, 30], [40, 20]])


def test_the_size_of_a_complex_number_may_be_rounded_on_the_way(catalog):
    run = Run(catalog, "Abs", holding([3 + 4j], "COMPLEX64"), tensor(1), soc="A5")
    accepts_only(run, [[5.0000005]], [[5.1]])


def test_either_side_of_a_branch_cut_is_right(catalog):
    run = Run(catalog, "Asin", holding([2, 2 + 1j], "COMPLEX64"), tensor(2, dtype="COMPLEX64"))
    on, off = run.out
    accepts_only(run, [[on.conjugate(), off]], [[on, off.conjugate()]])
    run = Run(catalog, "Logdet", holding([[-1]], "COMPLEX64"), tensor(dtype="COMPLEX64"))
    accepts_only(run, [np.pi * 1j, -np.pi * 1j], [10])


@pytest.mark.parametrize(("api", "position"), [("aclnnThreshold", 0), ("aclnnRemainderTensorTensor", 1)])
def test_integers_stay_in_the_range_that_the_page_vouches_for(catalog, api, position):
    arrays = [inputs[position] for _, inputs in inputs_of_legal_calls(catalog, api, count=300)]
    assert 0 < max(np.abs(x * 1.0).max(initial=0) for x in arrays if x.dtype.kind == "i") <= 2**24


def test_signs_may_be_packed_from_either_end_in_either_sense(catalog):
    run = Run(catalog, "SignBitsPack", tensor(64), 1, tensor(1, 8, dtype="UINT8"))
    signs = run.inputs[0] < 0
    right = [np.packbits(signs)[None], np.packbits(~signs, bitorder="little")[None]]
    accepts_only(run, right, [~right[0], right[0][:, ::-1]])
    run = Run(catalog, "SignBitsPack", holding([1] * 7 + [-1]), 1, tensor(1, 1, dtype="UINT8"))
    accepts_only(run, [[[0x7F]], [[0x01]]], [])


@pytest.mark.parametrize(("api", "expected"), [("DropoutV3Grad", [5, 0]), ("DropoutBackward", [5, 6])])
def test_only_one_dropout_gradient_reads_its_mask_at_a_scale_of_one(catalog, api, expected):
    run = Run(catalog, api, holding([5, 6]), holding([1] * 16, "UINT8"), 1.0, tensor(2), soc="A5")
    assert run.out.tolist() == expected


def test_probabilities_are_not_promised_to_broadcast(catalog):
    assert not Run(catalog, "BernoulliTensor", tensor(2), holding([1]), 1, 0, tensor(2)).mismatch([1, 0])
    assert Run(catalog, "BernoulliTensor", tensor(2), holding([1, 1]), 1, 0, tensor(2)).mismatch([1, 0])
    calls = [call for call, _ in inputs_of_legal_calls(catalog, "aclnnBernoulliTensor", count=40)]
    assert {call.args[0].shape == call.args[1].shape for call in calls} == {True}


def test_a_cast_makes_zero_of_nan_and_is_free_where_its_page_promises_nothing(catalog):
    accepts_only(Run(catalog, "Cast", holding([NAN]), "INT32", tensor(1, dtype="INT32")), [[0]], [[-(2**31)]])
    run = Run(catalog, "Cast", holding([-0.5, 2.5], "DOUBLE"), "UINT8", tensor(2, dtype="UINT8"))
    accepts_only(run, [[0, 2], [255, 2]], [[0, 3]])
    wide = "Cast", holding([2**40, 7], "INT64"), "FLOAT", tensor(2)
    accepts_only(Run(catalog, *wide, soc="310P"), [[0, 7]], [[0, 0]])
    accepts_only(Run(catalog, *wide), [[2**40, 7]], [[0, 7]])


def test_a_number_that_the_dtype_cannot_hold_may_be_written_as_anything(catalog):
    run = Run(catalog, "ConstantPadNd", holding([1], "FLOAT16"), (0, 1), scalar(1e6), tensor(2, dtype="FLOAT16"))
    accepts_only(run, [[1, INF], [1, 65504]], [[0, INF]])
    small = holding([1, 2], "INT8")
    run = Run(catalog, "ScatterValue", small, 0, ints([1]), scalar(300, "INT64"), 0, tensor(2, dtype="INT8"))
    accepts_only(run, [[1, 44], [1, 127]], [[0, 44]])


@pytest.mark.parametrize("api", ["Std", "VarCorrection"])
def test_deviations_may_be_taken_from_a_rounded_mean(catalog, api):
    run = Run(catalog, api, holding([1024, 1025], "FLOAT16"), None, 0, False, tensor(dtype="FLOAT16"))
    power = 0.5 if api == "Std" else 1
    accepts_only(run, [0.25**power, 0.5**power], [1])


def test_the_terms_of_a_slopes_gradient_may_be_rounded_before_they_are_added(catalog):
    operands = [tensor(64, 300, dtype="BF16")] * 2 + [tensor(300, dtype="BF16")]
    run = Run(catalog, "PreluBackward", *operands, *operands[1:], seed=58)  # a sum in which the errors do not cancel
    grad, x, _ = run.inputs[:3]
    terms = np.where(x > 0, 0, (grad * x).astype(np.float32))
    accepts_only(run, [terms.sum(0)], [terms[1:].sum(0)])


def test_a_place_written_twice_holds_one_of_its_values(catalog):
    run = Run(catalog, "Scatter", holding([50, 50]), 0, ints([0, 0]), holding([1, 2]), 0, tensor(2))
    accepts_only(run, [[1, 50], [2, 50]], [[50, 50]])


def test_a_scattered_mean_is_held_as_closely_as_its_sum(catalog):
    index, source = ints([0] * 32), holding([1] * 32, "BF16")
    run = Run(catalog, "ScatterReduce", holding([1], "BF16"), 0, index, source, 5, True, tensor(1, dtype="BF16"))
    accepts_only(run, [[1]], [[2]])


@pytest.mark.parametrize(("mode", "value"), [(1, 3), (2, 4)])
def test_an_empty_bag_has_no_mean_and_no_maximum(catalog, mode, value):
    bags = holding([[2], [4]]), ints([0, 1]), ints([0, 0]), False, mode, False, None, False, -1
    run = Run(catalog, "EmbeddingBag", *bags, tensor(2, 1), *[tensor(2, dtype="INT32")] * 3)
    others = run.outputs[-3:]
    rest = [np.zeros(2) if other is None else other for other in others]
    run.outputs[-3:] = rest
    assert not run.mismatch([[NAN], [value]], *rest) and run.mismatch([[0], [value + 1]], *rest)


def test_coordinates_count_from_the_end_only_where_the_call_allows_it(catalog):
    cases = inputs_of_legal_calls(catalog, "aclnnGatherNd", count=40)
    assert {bool(call.args[2]) for call, inputs in cases if (inputs[1] < 0).any()} == {True}


def test_a_negated_list_of_integers_wraps(catalog):
    run = Run(catalog, "ForeachNeg", (holding([1], "UINT8"),), (tensor(1, dtype="UINT8"),))
    assert [bool(run.golden.compare([None, [np.array([value], np.uint8)]])) for value in (255, 0)] == [False, True]


def test_an_unnamed_rounding_mode_may_round_to_even_or_not_at_all(catalog):
    run = Run(catalog, "ForeachRoundOffNumberV2", (holding([2.25]),), scalar(0, "INT64"), (tensor(1),))
    verdicts = [run.golden.compare([None, None, [np.array([value], np.float32)]]) for value in (2.25, 2, 3)]
    assert list(map(bool, verdicts)) == [False, False, True]


def test_rows_named_by_floats_are_checked_as_closely_as_any(catalog):
    run = Run(catalog, "EmbeddingDenseBackward", holding([[5], [7]]), holding([1, 1]), 2, 9, False, tensor(2, 1))
    accepts_only(run, [[[0], [12]]], [[[0], [7]], [[5], [12]]])


def test_the_largest_gap_may_be_found_before_or_after_rounding(catalog):
    half = {"dtype": "FLOAT16"}
    points = holding([[1]], **half), holding([[4, 1]], **half), holding([[2**-12, 0]], **half)
    run = Run(catalog, "CdistBackward", *points, holding([[4]], **half), INF, tensor(1, 2, **half))
    assert run.out.tolist() == [[1, 0]]
    accepts_only(run, [[[1, 0]], [[0, 0]]], [[[1, 1]]])


def test_a_running_product_is_asked_for_in_the_outputs_dtype(catalog):
    calls = [call for call, _ in inputs_of_legal_calls(catalog, "aclnnCumprod", count=40)]
    assert {call.args[2] in ("DT_UNDEFINED", call.args[3].dtype) for call in calls} == {True}


@pytest.mark.parametrize(("width", "affordable"), [(4, True), (1000, False)])
def test_distances_cost_the_product_of_three_sizes(catalog, width, affordable):
    call = Call("aclnnCdist", "A2", (tensor(500, width), tensor(500, width), 2.0, 2, tensor(500, 500)), 0)
    assert catalog.definition(call.api).is_affordable(call) == affordable


def test_a_power_of_an_optimizer_may_overflow(catalog):
    state, options = [tensor(4)] * 3, (0.1, 1e30, 0.9, 0.0, 0.1, False, False)
    call = Call("aclnnApplyAdamWV2", "A2", (*state, None, tensor(4), holding([40], "INT64"), *options))
    definition = catalog.definition(call.api)
    assert definition.compute(call, definition.make_inputs(call))[0].shape == (4,)
