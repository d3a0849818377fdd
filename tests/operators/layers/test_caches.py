"""Caches and rotary embedding: values that are worked out by hand, and calls that are plainly wrong."""

import numpy as np
import pytest

from aclprobe.acl.call import Call
from tests.operators.calls import Run, holding, tensor


def halves(*shape):
    return tensor(*shape, dtype="FLOAT16")


def scatter(slots=2, cache_width=32, value_tokens=2):
    cache = halves(2, 16, 1, cache_width)
    key, value = halves(2, 1, 32), halves(value_tokens, 1, 32)
    return key, cache, tensor(slots, dtype="INT32"), value, cache, None, None, None, "Norm", "None", None, None


def rotary(angles, layout=4):
    return halves(3, 4, 128), halves(3, 2, 128), halves(*angles), halves(*angles), layout


@pytest.mark.parametrize(
    ("name", "soc", "arguments", "is_legal"),
    [
        ("ScatterPaKvCache", "A2", scatter(), True),
        ("ScatterPaKvCache", "A2", scatter(slots=3), False),
        ("ScatterPaKvCache", "A2", scatter(cache_width=64), False),
        ("ScatterPaKvCache", "A2", scatter(value_tokens=3), False),
        ("ApplyRotaryPosEmb", "A2", rotary((3, 1, 128)), True),
        ("ApplyRotaryPosEmb", "A2", rotary((3, 1, 128), layout=1), False),
        ("ApplyRotaryPosEmb", "A2", rotary((1, 1, 128)), False),
        ("ApplyRotaryPosEmb", "A2", rotary((3, 1, 64)), False),
        ("ApplyRotaryPosEmb", "A5", rotary((3, 1, 64)), True),
    ],
)
def test_only_shapes_that_agree_are_legal(catalog, name, soc, arguments, is_legal):
    assert (catalog.judge(Call(f"aclnn{name}", soc, arguments)).verdict == "legal") == is_legal


def test_an_int8_cache_holds_the_quotient_by_its_scale(catalog):
    x = holding([[[8] * 64 + [12] * 64 + [-20] * 64]], "FLOAT16")
    cos, sin = (holding([[[[value] * 64]]], "FLOAT16") for value in (1, 0))
    cache, scale, out = tensor(1, 1, 1, 64, dtype="INT8"), holding([[4] * 64]), halves(1, 1, 1, 64)
    inputs = (x, cos, sin, cache, cache, holding([0], "INT32"), scale, scale, *[None] * 5)
    options = ((64, 64, 64), "static", "BSND", True, "contiguous")
    run = Run(catalog, "DequantRopeQuantKvcache", *inputs, *options, out, out, out)
    assert [set(each.flat) for each in run.outputs[3:5]] == [{3}, {-5}]


def strided_scatter(strides, offsets):
    x, cache = holding(np.arange(8).reshape(2, 1, 4).tolist(), "FLOAT16"), holding([[[[9] * 4]] * 2], "FLOAT16")
    return x, cache, holding([1, 0], "INT32"), x, cache, None, None, None, "Norm", "Nct", strides, offsets


def test_strides_and_offsets_say_where_each_token_starts(catalog):
    run = Run(catalog, "ScatterPaKvCache", *strided_scatter((2, 4), (1, 0)))
    assert run.outputs[1].reshape(2, 4).tolist() == [[3, 4, 5, 6], [1, 2, 3, 4]]
    assert run.outputs[4].reshape(2, 4).tolist() == [[4, 5, 6, 7], [0, 1, 2, 3]]


@pytest.mark.parametrize(("strides", "offsets"), [((5, 4), (0, 0)), ((4, 4), (0, 1)), (None, None), ((4,), (0, 0))])
def test_tokens_outside_their_tensor_are_not_computed(catalog, strides, offsets):
    call = Call("aclnnScatterPaKvCache", "A2", strided_scatter(strides, offsets))
    assert not catalog.definition(call.api).can_compute(call)
