import itertools
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl.arrays import NUMPY_DTYPES
from aclprobe.acl.call import Tensor, tensors_of
from aclprobe.acl.shapes import view_span
from aclprobe.cases.legal import LegalCalls
from aclprobe.solver import Solver
from aclprobe.solver.draw.numbers import exact
from aclprobe.solver.draw.tensors import viewed
from tests.cases.invented import BLEND, CONTRACTS, EACH, FOLD, GATHER_BACK, PROJECT, RAMP, SLIDE, STAMP


@pytest.fixture
def calls(stream):
    return lambda contract: [case.call.args for case in stream(contract, "legal")]


@pytest.mark.parametrize("contract", CONTRACTS, ids=lambda contract: contract.api)
def test_legal_calls_break_no_rule_vary_and_are_mostly_small(invented, stream, contract):
    calls = [case.call for case in stream(contract, "legal")]
    assert {invented.judge(call).verdict for call in calls} == {"legal"}
    assert len({call.args for call in calls}) > 0.7 * len(calls)
    assert len({call.seed for call in calls}) > 0.99 * len(calls)
    tensors = [[tensor for argument in call.args for tensor in tensors_of(argument)] for call in calls]
    assert min(size for some in tensors for tensor in some for size in tensor.shape) >= 0
    sizes = sorted(max(tensor.numel for tensor in some) for some in tensors)
    assert sizes[len(sizes) // 2] < 400
    assert sum(size > 9000 for size in sizes) < 0.03 * len(sizes)  # a medium call may have twice its budget
    assert sum(any(tensor.numel == 0 for tensor in some) for some in tensors) < 0.12 * len(calls)


def test_the_first_calls_cover_every_dtype_and_rank(calls):
    early = [x for x, *_ in calls(FOLD)[:30]]
    assert {x.dtype for x in early} == {"FLOAT", "FLOAT16", "BF16", "INT32"}
    assert {len(x.shape) for x in early} == set(range(9))


def test_sizes_include_tile_edges_and_extremes(calls):
    inputs = [x for x, *_ in calls(FOLD)]
    assert {0, 1, 15, 16, 17, 31, 32, 33, 63, 64, 65} <= {size for x in inputs for size in x.shape}
    assert max(x.numel for x in inputs) > 4096
    assert any(len(x.shape) >= 6 and min(x.shape) > 1 for x in inputs)


def test_features_meet(calls):
    assert any(
        not x.contiguous and keep and min(axes, default=0) < 0 and x.dtype == "BF16" for x, axes, keep, _ in calls(FOLD)
    )
    assert any(x.numel > 1 and out.numel == x.numel for x, _, _, out in calls(FOLD))


def test_views_come_only_where_the_page_allows_them(calls):
    assert any(not out.contiguous and out.offset for *_, out in calls(FOLD))
    assert any(not member.contiguous for xs, *_ in calls(EACH) for member in xs)
    assert all(out.strides is None and not out.offset for *_, out in calls(BLEND))


def test_each_boundary_is_met_from_inside(calls):
    assert {2, 2048} <= {b.shape[1] for _, b, *_ in calls(PROJECT)}
    assert {1, 512} <= {k for _, k, _ in calls(GATHER_BACK)}
    repeated = {(times[0] != 1, sum(n != 1 for n in times)) for _, times, out in calls(STAMP) if times and out.numel}
    assert {(True, 4), (False, 3)} <= repeated


def test_every_row_option_and_string_is_used(calls):
    seen = {(a.dtype, bias is None, mode) for a, _, bias, mode, *_ in calls(PROJECT)}
    options = [(True, "fast"), (False, "fast"), (False, "exact")]
    assert seen == {(dtype, *option) for dtype in ("UINT1", "INT8", "BF16") for option in options}


def test_both_operands_broadcast(calls):
    assert any(out.shape not in (a.shape, b.shape) for a, b, _, out in calls(BLEND))


def test_an_output_shape_always_has_a_value(calls):
    assert all(len(times) >= len(x.shape) for x, times, _ in calls(STAMP))
    assert all(len(out.shape) == len(x.shape) for x, *_, out in calls(SLIDE))


def test_a_named_format_implies_its_rank(calls):
    assert {(x.format, len(x.shape)) for x, *_ in calls(SLIDE)} == {("ND", 3), ("ND", 4), ("NCHW", 4)}


def test_numbers_are_exact_in_their_dtype(calls):
    scalars = [args[2] for args in calls(BLEND)] + [scalar for args in calls(RAMP) for scalar in args[:3]]
    assert all(NUMPY_DTYPES[scalar.dtype].type(scalar.value).item() == scalar.value for scalar in scalars)
    assert all(float(np.float32(args[4])) == args[4] for args in calls(PROJECT))


@given(st.floats(-60000, 60000, width=32), st.sampled_from(["FLOAT", "FLOAT16", "BF16"]))
def test_exact_rounds_as_numpy_does(value, dtype):
    assert exact(value, dtype) == float(NUMPY_DTYPES[dtype].type(value))


@given(st.lists(st.integers(0, 4), max_size=4).map(tuple), st.randoms(use_true_random=False))
def test_a_view_never_overlaps_and_fits_its_storage(shape, rng):
    view = viewed(rng.random, Tensor(shape, "FLOAT", "ND"))
    places = [np.dot(index, view.view_strides) for index in itertools.product(*map(range, shape))]
    assert len(set(places)) == view.numel
    first, end = view_span(shape, view.view_strides, view.offset)
    assert 0 <= first <= end <= np.prod(view.storage)


def test_a_dtype_whose_results_cannot_be_checked_comes_early_and_then_seldom(invented):
    solver = Solver(invented.judge_of(PROJECT.api, "A2"), defined=True)
    rng, calls = Random(0), LegalCalls(solver)
    packed = [calls.call(rng, number).args[0].dtype == "UINT1" for number in range(400)]
    assert any(packed[:30])
    assert sum(packed[100:]) < 15
