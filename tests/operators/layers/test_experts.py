"""Limits of the routing in mixtures of experts."""

import pytest

from aclprobe.acl.call import Call, Tensor
from tests.operators.calls import Run, holding, tensor


def test_a_place_past_the_last_row_is_a_dropped_token(catalog):
    rows, places = Tensor((2, 1), "FLOAT", "ND", data=(3, 5)), Tensor((4,), "INT32", "ND", data=(1, 2, 3, 0))
    call = Call("aclnnMoeTokenUnpermute", "A2", (rows, places, None, False, None, tensor(4, 1)))
    definition = catalog.definition(call.api)
    assert definition.compute(call, definition.make_inputs(call))[-1].tolist() == [[5], [0], [0], [3]]


@pytest.mark.parametrize(("choices", "verdict"), [(512, "legal"), (513, "unspecified")])
def test_a_permutation_takes_at_most_512_choices(catalog, choices, verdict):
    outputs = tensor(choices, 2), tensor(choices, dtype="INT32")
    call = Call("aclnnMoeTokenPermute", "A2", (tensor(1, 2), tensor(1, choices, dtype="INT32"), 0, False, *outputs))
    assert catalog.judge(call).verdict == verdict


def routed(catalog, out, counts, *, drops=0, count_type=1, counted=True):
    x, chosen, scale = holding([[1], [2], [3]], "INT8"), holding([[3], [1], [3]], "INT32"), holding([0.5, 0.25, 4])
    options = (3, 1, 4, drops, count_type, counted, -1, (0, 4), 0)
    outputs = (tensor(*out, dtype="INT8"), tensor(3, dtype="INT32"), tensor(*counts, dtype="INT64"))
    run = Run(catalog, "MoeInitRoutingV3", x, chosen, scale, None, *options, *outputs, tensor(out[0]))
    assert run.definition.can_compute(run.call)
    return run.outputs[-4:]


def test_int8_tokens_take_their_scales_along_and_zeros_end_the_list_of_experts(catalog):
    _, _, pairs, scales = routed(catalog, (3, 1), (4, 2), count_type=2)
    assert scales.tolist() == [0.25, 0.5, 4]
    assert pairs.tolist() == [[1, 1], [3, 2], [0, 0], [0, 0]]


def test_a_capacity_needs_no_counts(catalog):
    out, places, counts, _ = routed(catalog, (4, 1, 1), (4,), drops=1, count_type=0, counted=False)
    assert (out.ravel().tolist(), places.tolist(), counts) == ([0, 2, 0, 1], [3, 1, -1], None)


def test_int4_tokens_are_scaled_to_seven(catalog):
    inputs = (holding([[14, -6]], "FLOAT16"), holding([[0]], "INT32"), None, None, 0, 0, 1, 0, 0, False, 1)
    outputs = (tensor(1, 2, dtype="INT4"), tensor(1, dtype="INT32"), None, None, tensor(1))
    run = Run(catalog, "MoeInitRoutingQuantV2", *inputs, *outputs)
    assert (run.outputs[-5].tolist(), run.out.tolist()) == ([[7, -3]], [2])
