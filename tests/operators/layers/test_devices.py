"""What a correct device may do differently from torch, as its page allows."""

import numpy as np
import pytest

from aclprobe.acl.call import Call, Scalar, Tensor
from tests.operators.calls import tensor
from tests.operators.oracles.comparison import compare
from tests.operators.oracles.oracle import OUT, Oracle, floats
from tests.operators.oracles.torch_tools import F, aten


@pytest.mark.parametrize(
    ("name", "soc", "passes"), [("Backward", "A2", True), ("BackwardV2", "910", True), ("BackwardV2", "A2", False)]
)
def test_only_the_second_bilinear_gradient_must_heed_its_scales(catalog, name, soc, passes):
    def by_sizes(grad, size, input_size, aligned, *_):
        return aten.upsample_bilinear2d_backward(grad, size, input_size, aligned)

    arguments = [floats(1, 2, 4, 7), (4, 7), (1, 2, 3, 5), False, 1.5, 1.5, floats(1, 2, 3, 5)]
    if passes:
        compare(catalog, Oracle(f"UpsampleBilinear2d{name}", arguments, by_sizes, ("FLOAT",), soc))
    else:
        with pytest.raises(AssertionError, match="the oracle disagrees"):
            compare(catalog, Oracle(f"UpsampleBilinear2d{name}", arguments, by_sizes, ("FLOAT",), soc))


def test_a_chip_without_float_products_may_pool_in_float16(catalog):
    def pooled(x, size):
        return F.adaptive_avg_pool2d(x.half(), size)

    compare(catalog, Oracle("AdaptiveAvgPool2d", [floats(2, 9, 17, 19), (5, 6), OUT], pooled, ("FLOAT",), "910"))


def compared(catalog, name, soc, *arguments):
    call = Call(f"aclnn{name}", soc, arguments)
    definition = catalog.definition(call.api)
    return [output.param for output in definition.expect(call, definition.make_inputs(call)).outputs]


X, ROW, STATISTIC = tensor(3, 8), tensor(8), tensor(3, 1)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("AddRmsNorm", (X, X, ROW, 1e-5, X, STATISTIC, X)),
        ("InplaceAddRmsNorm", (X, X, ROW, 1e-5, STATISTIC)),
        ("AddLayerNorm", (X, X, ROW, ROW, None, 1e-5, True, X, STATISTIC, STATISTIC, X)),
    ],
)
def test_the_inference_chip_saves_no_statistics(catalog, name, arguments):
    assert "rstdOut" in compared(catalog, name, "A2", *arguments)
    assert [param for param in compared(catalog, name, "310P", *arguments) if param in ("meanOut", "rstdOut")] == []


def test_routed_int8_rows_keep_their_scales(catalog):
    def outputs(dtype):
        inputs = (
            tensor(3, 4, dtype=dtype),
            tensor(3, 2, dtype="INT32"),
            tensor(3),
            None,
            6,
            0,
            4,
            0,
            1,
            True,
            -1,
            (0, 4),
            0,
        )
        rest = tensor(6, 4, dtype=dtype), tensor(6, dtype="INT32"), tensor(4, dtype="INT64"), tensor(6)
        return compared(catalog, "MoeInitRoutingV3", "A2", *inputs, *rest)

    assert "expandedScaleOut" in set(outputs("FLOAT")) & set(outputs("INT8"))


@pytest.mark.parametrize(("scale", "before"), [("UINT64", True), ("FLOAT", False)])
def test_a_float_bias_comes_before_a_scale_word_and_after_a_float_scale(catalog, scale, before):
    a, b, per_tensor = (
        tensor(3, 4, dtype="FLOAT8_E4M3FN"),
        tensor(4, 2, dtype="FLOAT8_E4M3FN"),
        None if before else tensor(1),
    )
    arguments = (
        a,
        b,
        per_tensor,
        tensor(2, dtype=scale),
        None,
        None,
        None,
        None,
        tensor(2),
        False,
        False,
        0,
        tensor(3, 2),
    )
    call = Call("aclnnQuantMatmulV5", "A5", arguments)
    assert not catalog.judge(call).meaningless
    definition = catalog.definition(call.api)
    inputs = definition.make_inputs(call)
    sums, bias = inputs[0].astype(float) @ inputs[1].astype(float), inputs[8]
    right = (
        (sums + bias) * inputs[3].astype(np.uint32).view(np.float32) if before else sums * inputs[3] * inputs[2] + bias
    )
    assert np.allclose(definition.compute(call, inputs)[-1], right, atol=1e-5)


def test_bicubic_points_stay_inside_the_image(catalog):
    call = Call("aclnnGridSampler2D", "A2", (tensor(1, 1, 4, 4), tensor(1, 9, 9, 2), 2, 0, False, tensor(1, 1, 9, 9)))
    assert np.abs(catalog.definition(call.api).make_inputs(call)[1]).max() <= 1


@pytest.mark.parametrize(
    ("angles", "mode", "verdict"),
    [((2, 3, 1), 0, "legal"), ((1, 3, 5), 0, "unspecified"), ((1, 3, 1), 1, "legal"), ((2, 3, 1), 1, "unspecified")],
)
def test_angles_broadcast_only_as_the_page_lists(catalog, angles, mode, verdict):
    x, cos = tensor(2, 3, 5, 8), tensor(*angles, 8)
    assert catalog.judge(Call("aclnnRotaryPositionEmbedding", "A2", (x, cos, cos, mode, x))).verdict == verdict


@pytest.mark.parametrize(("dtype", "large", "wrapped"), [("INT8", 16, 0), ("BOOL", 1, 1)])
def test_an_integer_product_may_wrap_before_it_reaches_a_wider_output(catalog, dtype, large, wrapped):
    matrix = Tensor((2, 2), dtype, "ND", data=(large, large, 1, 0))
    vector, one = Tensor((2,), dtype, "ND", data=(large, large)), Scalar(1, "INT64")
    call = Call("aclnnAddmv", "A2", (Tensor((2,), "FLOAT", "ND", data=(0, 0)), matrix, vector, one, one, tensor(2), 0))
    definition = catalog.definition(call.api)
    golden = definition.expect(call, definition.make_inputs(call))
    assert golden.compare([None] * 5 + [np.float32([wrapped, large]), None]) is None
    assert golden.compare([None] * 5 + [np.float32([wrapped, 0]), None]) is not None


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RmsNormGrad", (tensor(0, 8), tensor(0, 8), tensor(0, 1), ROW, tensor(0, 8), ROW)),
        ("GroupedBiasAddGrad", (tensor(2, 0, 8), None, tensor(2, 8))),
        ("SoftmaxCrossEntropyWithLogits", (tensor(8, 0), tensor(8, 0), ROW, tensor(8, 0))),
        (
            "GridSampler2DBackward",
            (
                tensor(1, 1, 0, 2),
                tensor(1, 1, 2, 2),
                tensor(1, 0, 2, 2),
                0,
                0,
                False,
                (True, False),
                tensor(1, 1, 2, 2),
                None,
            ),
        ),
    ],
)
def test_a_sum_over_an_empty_input_may_be_anything(catalog, name, arguments):
    call = Call(f"aclnn{name}", "A2", arguments)
    definition = catalog.definition(call.api)
    (output,) = definition.expect(call, definition.make_inputs(call)).outputs
    assert not output.values.any()
    assert output.compare(np.full(output.values.shape, np.nan, np.float32)) is None


@pytest.mark.parametrize(("size", "affordable"), [(64, True), (8192, False)])
def test_work_that_no_tensor_shows_is_stated(catalog, size, affordable):
    window = (1,), (0,), (1,), False, (0,), 1
    calls = {
        "Convolution": (tensor(1, 1, 2 * size - 1), tensor(1, 1, size), None, *window, tensor(1, 1, size), 0),
        "AdaptiveMaxPool2d": (tensor(1, size, 1), (1, size), tensor(1, 1, size), tensor(1, 1, size, dtype="INT64")),
        "MultilabelMarginLoss": (tensor(9, size), tensor(9, size, dtype="INT32"), 0, tensor(9), tensor(9, size)),
    }
    for name, arguments in calls.items():
        assert catalog.definition(f"aclnn{name}").is_affordable(Call(f"aclnn{name}", "A2", arguments)) == affordable
