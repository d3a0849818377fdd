"""Levels and scales are exact, except on a rounding boundary."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl.call import Call
from aclprobe.operators.families.common.rounding import ROUNDINGS, rounded, value_range
from tests.operators.calls import Run, holding, tensor
from tests.operators.oracles.quantizing import MAGNITUDES, ZERO_SCALE, to_levels

E8M0 = "FLOAT8_E8M0"


@given(
    st.sampled_from(sorted(MAGNITUDES)), st.integers(-32, 32), st.integers(-26, 12), st.sampled_from(["rint", "floor"])
)
def test_rounding_picks_from_the_values_of_the_dtype(dtype, digits, exponent, mode):
    value = np.array([digits * 2.0**exponent])
    if dtype.startswith("INT"):
        mode = "rint"
    own_mode = "round" if dtype == "HIFLOAT8" and mode == "rint" else mode
    assert rounded(value, dtype, own_mode) == to_levels(value, dtype, mode)


@pytest.mark.parametrize("dtype", sorted(MAGNITUDES))
def test_no_mode_moves_a_value_that_the_dtype_holds(dtype):
    values = np.append(MAGNITUDES[dtype], -MAGNITUDES[dtype])
    assert all((rounded(values, dtype, mode) == values).all() for mode in ROUNDINGS)
    assert value_range(dtype)[1] == values.max()


def mx_run(catalog, row, mode="rint", dtype="FLOAT4_E2M1", code=40, algorithm=0):
    outputs = tensor(1, len(row), dtype=dtype), tensor(1, 1, 2, dtype=E8M0)
    return Run(catalog, "DynamicMxQuant", holding([row], "BF16"), -1, mode, code, 32, algorithm, *outputs, soc="A5")


LEVELS_BY_MODE = {"rint": [6, 2, -2, 0], "round": [6, 3, -3, 0.5], "floor": [6, 2, -3, 0]}


@pytest.mark.parametrize("mode", LEVELS_BY_MODE)
def test_only_the_levels_of_the_given_mode_pass(catalog, mode):
    run = mx_run(catalog, [14, 5, -5, 0.5], mode)
    passing = [each for each, levels in LEVELS_BY_MODE.items() if not run.mismatch([levels], [[[2, ZERO_SCALE]]])]
    assert passing == [mode]


@pytest.mark.parametrize("scales", [[1, ZERO_SCALE], [4, ZERO_SCALE], [2, 1], [ZERO_SCALE, 2]])
def test_a_wrong_scale_or_padding_fails(catalog, scales):
    assert mx_run(catalog, [14, 5, -5, 0.5]).mismatch([[scales]]).param == "mxscaleOut"


@pytest.mark.parametrize(("peak", "right"), [(448, [1, 2]), (446, [1]), (450, [2])])
def test_a_scale_may_go_either_way_only_on_a_boundary(catalog, peak, right):
    run = mx_run(catalog, [peak, 1], dtype="FLOAT8_E4M3FN", code=36, algorithm=1)

    def passes(scale):
        return not run.mismatch(to_levels(np.array([[peak, 1]]) / scale, 36), [[[scale, ZERO_SCALE]]])

    assert list(filter(passes, (0.5, 1, 2, 4))) == right


def test_the_scales_of_a_group_start_a_pair_and_the_gaps_are_free(catalog):
    x, ends = holding([[4]] * 64 + [[16]], "BF16"), holding([64, 65], "INT32")
    outputs = tensor(65, 1, dtype="FLOAT8_E4M3FN"), tensor(3, 1, 2, dtype=E8M0)
    run = Run(catalog, "GroupedDynamicMxQuant", x, ends, "rint", 36, 32, *outputs, soc="A5")
    first, second = [[2.0**-6] * 2], [[2.0**-4, ZERO_SCALE]]
    assert not run.mismatch([first, [[8, 0.5]], second])
    assert run.mismatch([first, second, [[1, 1]]])


@pytest.mark.parametrize(("counts", "is_checked"), [([1, 2], True), ([1, 1], False)])
def test_the_rows_after_the_last_group_are_free(catalog, counts, is_checked):
    inputs = tensor(3, 64, dtype="BF16", style="positive"), None, None, None, None, None, holding(counts, "INT64")
    run = Run(catalog, "DequantSwigluQuant", *inputs, True, "dynamic", tensor(3, 32, dtype="INT8"), tensor(3), soc="A5")
    assert bool(run.mismatch(run.out * [1, 1, 2])) == is_checked
    assert run.mismatch(run.out * [1, 2, 1])


@pytest.mark.parametrize(
    ("scale_shape", "dtype", "verdict"),
    [
        ((2, 6, 2), "FLOAT8_E5M2", "legal"),
        ((70, 1, 2), "FLOAT8_E5M2", "illegal"),
        ((3,), "FLOAT8_E5M2", "illegal"),
        ((2, 6, 2), "FLOAT8_E4M3FN", "illegal"),
    ],
)
def test_the_outputs_must_fit_the_axis_and_the_code(catalog, scale_shape, dtype, verdict):
    outputs = tensor(70, 6, dtype=dtype), tensor(*scale_shape, dtype=E8M0)
    call = Call("aclnnDynamicMxQuant", "A5", (tensor(70, 6, dtype="BF16"), 0, None, 35, 32, 1, *outputs))
    assert catalog.judge(call).verdict == verdict
