"""Convolutions of quantized tensors, with a scale for each output channel."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.scales import dequantized, product_scales
from aclprobe.operators.samples import Sample
from aclprobe.rules.functions.windows import padding_pairs, slid


def _sums(x: Any, weight: Any, stride: Any, padding: Any, dilation: Any, groups: int) -> Any:
    """With the channels last."""
    axes = x.ndim - 2
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *padding_pairs(padding, axes)])
    spans = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, range(2, x.ndim))  # type: ignore[call-overload]
    windows = np.moveaxis(windows[(..., *(slice(None, None, step) for step in (*stride, *dilation)))], 1, 1 + axes)
    columns = windows.reshape(-1, groups, weight[0].size).swapaxes(0, 1)
    filters = weight.astype(np.float64).reshape(groups, -1, weight[0].size).swapaxes(1, 2)
    return (columns @ filters).swapaxes(0, 1).reshape(*windows.shape[: 1 + axes], len(weight))


def _convolved(x: Any, weight: Any, bias: Any, scale: Any, _: Any, *options: Any, call: NamedCall) -> Loose:
    stride, padding, dilation = options[:3]
    result = dequantized(_sums(x, weight, stride, padding, dilation, call.groups), scale, None, None, bias, "FLOAT")
    return Loose(np.moveaxis(result.values, -1, 1), np.moveaxis(result.computed_slack(), -1, 1))


def _convolution_call(sample: Sample, is_blocked: bool) -> dict[str, Any]:
    by_words = sample.soc == "A5" and not is_blocked
    dtype = sample.choice("INT8", "FLOAT8_E4M3FN", "HIFLOAT8") if by_words else "INT8"
    axes, groups = (sample.choice(2, 3), sample.choice(1, 1, 2)) if by_words else (3, 1)
    format = "NCHW" if axes == 2 else "NCDHW"
    kernel, stride, dilation = (tuple(sample.integer(1, most) for _ in range(axes)) for most in (3, 2, 2))
    padding = tuple(sample.integer(0, 1) for _ in range(axes))
    sizes = tuple((size - 1) * step + sample.integer(1, 4) for size, step in zip(kernel, dilation, strict=True))
    batch, inputs, outputs = sample.integer(1, 2), sample.size(most=64), groups * sample.size(most=64)
    if not by_words:
        out = sample.choice("FLOAT16", "BF16")
        bias = sample.choice("FLOAT", out)
    else:
        bias, out = (
            ("INT32", "FLOAT16") if dtype == "INT8" else ("FLOAT", sample.choice("FLOAT16", "BF16", "FLOAT", dtype))
        )
    return {
        "x": sample.tensor((batch, groups * inputs, *sizes), dtype, format),
        "weight": sample.tensor((outputs, inputs, *kernel), dtype, "FRACTAL_Z_3D" if is_blocked else format),
        "bias": sample.tensor((outputs,), bias),
        "scale": sample.tensor((outputs,), sample.choice("INT64", "UINT64") if by_words else "FLOAT"),
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "transposed": False,
        "groups": groups,
        "xOffset": 0,
        "rounding": ("round" if out == "HIFLOAT8" else "rint") if by_words else None,
        "out": sample.tensor((batch, outputs, *slid(sizes, kernel, stride, padding, dilation)), out, format),
    }


_OUT_SIZES = "slid(x.shape[2:], weight.shape[2:], stride, padding, dilation)"
_PADDED = "prod(x.shape[:2]) * prod(size + 2 * max(padding) for size in x.shape[2:])"
_IS_SETTLED = "xOffset == 0 and offset is None"  # the page does not say what the offsets do
for _name, _is_blocked in (("QuantConvolution", False), ("QuantConvolutionWeightNz", True)):
    op(
        _name,
        "x weight bias? scale offset? stride:ints padding:ints dilation:ints transposed:bool outputPadding?:ints"
        " groups:int xOffset:int rounding?:str >out",
        _convolved,
        rules=[
            "x.rank in (4, 5)",
            "weight.rank == x.rank",
            "len(stride) == x.rank - 2",
            "len(dilation) == x.rank - 2",
            "len(padding) in (x.rank - 2, 2 * (x.rank - 2))",
            "all(s >= 1 for s in stride)",
            "all(p >= 0 for p in padding)",
            "all(d >= 1 for d in dilation)",
            "not transposed",
            "groups >= 1",
            "weight.shape[0] % groups == 0",
            "groups * weight.shape[1] == x.shape[1]",
            f"min({_OUT_SIZES}) >= 1",
            "bias.shape == weight.shape[:1]",
            "scale.shape == weight.shape[:1]",
        ],
        shapes=f"(x.shape[0], weight.shape[0]) + {_OUT_SIZES}",
        usual=_IS_SETTLED,
        computes=_IS_SETTLED,
        work=f"max({_PADDED}, x.shape[0] * prod(out.shape[2:]) * groups * prod(weight.shape[1:]))",
        samples=partial(_convolution_call, is_blocked=_is_blocked),
        data={"scale": product_scales},
        styles=data.SMALL,
    )
