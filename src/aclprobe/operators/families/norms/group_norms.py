"""Group and instance norms, and their gradients."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import NamedCall, data
from aclprobe.operators.families.common.curves import swish, swish_slope
from aclprobe.operators.families.common.layers import along, mask_rules, masked, shaped
from aclprobe.operators.families.common.norms import (
    affine,
    composed_norm,
    conditioned,
    moments,
    norm_gradient,
    saved_statistics,
    standardized,
    through_standardizing,
)
from aclprobe.operators.families.common.quantized_norms import Normed, layer_normed
from aclprobe.operators.families.common.quantizing import quantized


def _by_group(x: Any, count: int, groups: int, channels: int) -> Any:
    return x.reshape(count, groups, channels // groups, x.size // max(count * channels, 1))


def _group_norm(x: Any, gamma: Any, beta: Any, groups: int, eps: float, swish_scale: float | None = None) -> Any:
    gamma, beta = (None if y is None or not y.size else y.reshape(groups, -1, 1) for y in (gamma, beta))

    def formula(error: float) -> list[Any]:
        normed, mean, rstd = standardized(_by_group(x, len(x), groups, x.shape[1]), (2, 3), eps, error)
        out = affine(normed, gamma, beta)
        return [out if swish_scale is None else swish(out, swish_scale), mean, rstd]

    return conditioned(formula)


def _group_norm_backward(grad: Any, x: Any, mean: Any, rstd: Any, gamma: Any, *sizes: Any) -> Any:
    count, channels, _, groups, mask = sizes
    if not x.size:
        return None, None, None
    grad, x = (_by_group(y, count, groups, channels) for y in (grad, x))
    mean, rstd = (y.reshape(count, groups, 1, 1) for y in (mean, rstd))
    normed, scaled = (x - mean) * rstd, grad if gamma is None else grad * gamma.reshape(groups, -1, 1)
    of_input = through_standardizing(scaled, normed, rstd, (2, 3))
    return masked(mask, [of_input, (grad * normed).sum((0, 3)), grad.sum((0, 3))])


_CHANNEL_RULES = [
    "x.rank >= 2",
    "groups >= 1",
    "x.shape[1] % groups == 0",
    *(f"{name}.numel == x.shape[1]" for name in ("gamma", "beta")),
]
_GROUP_RULES = [*_CHANNEL_RULES, "eps >= 0"]
_CHANNELS_SECOND = "layout is None or layout == 'NCHW'"  # which the page only recommends
_PER_GROUP = "(x.shape[0], groups)"
_grouped = partial(composed_norm, rules=_GROUP_RULES, shapes={"out": "x.shape", "mean": _PER_GROUP, "rstd": _PER_GROUP})
_grouped(
    "GroupNorm",
    "x gamma? beta? count:int width:int area:int groups:int eps:float >out >mean >rstd",
    lambda x, gamma, beta, *sizes: _group_norm(x, gamma, beta, *sizes[3:]),
    rules=[*_GROUP_RULES, "count == x.shape[0]", "width == x.shape[1]", "area == prod(x.shape[2:])"],
    usual="eps >= 1e-5",  # below it, the page promises no precision
)
_grouped(
    "GroupNormSilu",
    "x gamma? beta? groups:int eps:float >out >mean >rstd",
    partial(_group_norm, swish_scale=1),
    siblings={"GroupNormSiluV2": "x, gamma, beta, groups, eps, True, out, mean, rstd"},
)
_grouped(
    "GroupNormSiluV2",
    "x gamma? beta? groups:int eps:float activate:bool >out >mean >rstd",
    lambda x, gamma, beta, groups, eps, on: _group_norm(x, gamma, beta, groups, eps, 1 if on else None),
)
_grouped(
    "GroupNormSwish",
    "x gamma beta groups:int layout?:str eps:float activate:bool scale:float >out >mean >rstd",
    lambda x, gamma, beta, groups, _, eps, on, scale: _group_norm(x, gamma, beta, groups, eps, scale if on else None),
    usual=_CHANNELS_SECOND,
    computes=_CHANNELS_SECOND,
)
norm_gradient(
    "GroupNormBackward",
    "grad x mean rstd gamma? count:int width:int area:int groups:int outputMask:bools"
    " >gradInput? >gradGamma? >gradBeta?",
    _group_norm_backward,
    rules=[
        "groups >= 1",
        "width % groups == 0",
        "x.numel == count * width * area",
        "grad.numel == x.numel",
        "mean.numel == count * groups",
        "rstd.numel == count * groups",
        "gamma.numel == width",
        *mask_rules(gradInput="x.shape", gradGamma="(width,)", gradBeta="(width,)"),
    ],
    usual=[
        "x.rank >= 2",
        "count == x.shape[0]",
        "width == x.shape[1]",
        "area == prod(x.shape[2:])",
        "grad.shape == x.shape",
        "gamma.shape == (width,)",
        *shaped("(count, groups)", "mean rstd"),
    ],
    data=saved_statistics(lambda made, call: (_by_group(made["x"], call.count, call.groups, call.width), (2, 3))),
)


def _swish_backward(grad: Any, mean: Any, rstd: Any, x: Any, gamma: Any, beta: Any, groups: int, *settings: Any) -> Any:
    _, scale, *wanted = settings
    normed = (x.reshape(len(x), groups, -1) - mean[..., None]) * rstd[..., None]
    opened = affine(normed.reshape(x.shape), along(gamma, 1, x.ndim), along(beta, 1, x.ndim))
    sizes = len(x), x.shape[1], None, groups, (True, *wanted)
    return _group_norm_backward(grad * swish_slope(opened, scale), x, mean, rstd, gamma, *sizes)


def _silu_quantized(
    x: Any, gamma: Any, beta: Any, scale: Any, groups: int, eps: float, _: bool, *, call: NamedCall
) -> Any:
    if not x.size:
        return None, 0.0, np.nan  # as the page says
    y = layer_normed([x], x[0].size // groups, None, None, eps)
    y = Normed(*(each.reshape(x.shape) for each in y)).times(along(gamma, 1, x.ndim)).plus(along(beta, 1, x.ndim))
    y = Normed(swish(y.values), y.size).times(1 / along(scale, 1, x.ndim))
    return quantized(y.values, y.error(call), call.out.dtype), *_group_norm(x, gamma, beta, groups, eps)[1:]


norm_gradient(
    "GroupNormSwishGrad",
    "grad mean rstd x gamma beta groups:int layout?:str scale:float withGamma:bool withBeta:bool"
    " >out >gradGamma >gradBeta",
    _swish_backward,
    rules=[
        *_CHANNEL_RULES,
        "x.numel > 0",
        "grad.shape == x.shape",
        *shaped(_PER_GROUP, "mean rstd"),
        "not withGamma or gradGamma.numel == x.shape[1]",
        "not withBeta or gradBeta.numel == x.shape[1]",
    ],
    usual=[_CHANNELS_SECOND, "abs(scale) <= 16"],
    computes=_CHANNELS_SECOND,
    shapes={"out": "x.shape"},
    data={"mean": data.between(-1, 1), "rstd": data.between(0.2, 1)},  # they come before x, so are not made from it
)
_grouped(
    "GroupNormSiluQuant",
    "x gamma? beta? scale groups:int eps:float activate:bool >out >mean >rstd",
    _silu_quantized,
    rules=[*_GROUP_RULES, "scale.numel in (1, x.shape[1])"],
    computes="activate",
    data={"scale": data.between(0.05, 0.5)},
)


def _instance_norm(x: Any, gamma: Any, beta: Any, layout: str, eps: float) -> Any:
    axis, axes = (3, (1, 2)) if layout == "NHWC" else (1, (2, 3))

    def formula(error: float) -> list[Any]:
        normed = standardized(x, axes, eps, error)[0]
        return [affine(normed, along(gamma, axis, 4), along(beta, axis, 4)), *moments(x, axes, error)]

    return conditioned(formula)


_CHANNELS = "x.shape[3 if layout == 'NHWC' else 1]"
composed_norm(
    "InstanceNorm",
    "x gamma beta layout:str eps:float >out >mean >variance",
    _instance_norm,
    rules=[
        "x.rank == 4",
        "layout in ('NCHW', 'NHWC')",
        "eps >= 0",
        *shaped(f"({_CHANNELS},)", "gamma beta"),
        *(f"{name}.numel == x.shape[0] * {_CHANNELS}" for name in ("mean", "variance")),
    ],
    usual=shaped("(per_row(x.shape, 2) if layout == 'NCHW' else (x.shape[0], 1, 1, x.shape[3]))", "mean variance"),
    shapes={"out": "x.shape"},
)
