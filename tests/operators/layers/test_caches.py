"""Caches and rotary embedding: values that are worked out by hand, and calls that are plainly wrong."""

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
