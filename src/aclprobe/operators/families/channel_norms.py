"""Batch, group and instance norms, and their gradients."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.contract.call import Tensor
from aclprobe.contract.functions.layers import channels_last
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families._curves import swish
from aclprobe.operators.families._layers import along, each_if_finite, given, if_finite, mask_rules, masked, shaped
from aclprobe.operators.families._norms import (
    Axes,
    affine,
    conditioned,
    moments,
    saved_statistics,
    standardized,
    through_standardizing,
)

# These are often composed of several kernels, which pass values on in the tensor's own dtype.
_norm = partial(op, tolerance=ROUNDED, styles=data.TAME)
_SAVES_RSTD = ("A5",)  # the other chips save the variance in its place
_PER_CHANNEL = "(channels(x),)"


def _channel_layout(tensor: Tensor, *vectors: Any) -> tuple[Any, ...]:
    """All axes but the channels', and then each vector laid along the channels."""
    rank = len(tensor.shape)
    axis = rank - 1 if channels_last(tensor) else 1
    return tuple(at for at in range(rank) if at != axis), *(along(vector, axis, rank) for vector in vectors)


def _batch_norm(x: Any, *arguments: Any, call: NamedCall) -> Any:
    *vectors, training, momentum, eps = arguments
    axes, weight, bias, old_mean, old_variance = _channel_layout(call.x, *vectors)
    if not training:
        out = affine((x - given(old_mean, 0)) / np.sqrt(given(old_variance, 1) + eps), weight, bias)
        return old_mean, old_variance, if_finite(out), None, None

    def formula(error: float) -> list[Any]:
        mean, variance = moments(x, axes, error)
        rstd = 1 / np.sqrt(variance + eps)
        saved = rstd if call.soc in _SAVES_RSTD else variance
        return [affine((x - mean) * rstd, weight, bias), mean, saved]

    mean, variance = moments(x, axes)
    count = np.float32(x.size // max(mean.size, 1))
    # The page does not say whether the running variance takes the unbiased estimate, as in torch.
    correction = momentum * variance / (count - 1)
    running_mean = None if old_mean is None else if_finite(old_mean + momentum * (mean - old_mean))
    running_variance = None
    if old_variance is not None:
        biased = old_variance + momentum * (variance - old_variance)
        running_variance = Loose(biased + correction, np.where(np.isfinite(correction), correction, np.inf))
    return running_mean, running_variance, *conditioned(formula)


def _batch_norm_backward(grad: Any, x: Any, *arguments: Any, call: NamedCall) -> Any:
    training, eps, mask = arguments[5:8]
    axes, weight, old_mean, old_variance, mean, saved = _channel_layout(call.x, *arguments[:5])
    if not x.size:
        return None, None, None

    def gradients(mean: Any, rstd: Any) -> list[Any]:
        normed, scaled = (x - mean) * rstd, affine(grad, weight, None)
        of_input = through_standardizing(scaled, normed, rstd, axes) if training else scaled * rstd
        return [of_input, (grad * normed).sum(axes), grad.sum(axes)]

    if not training:
        return masked(mask, each_if_finite(*gradients(given(old_mean, 0), 1 / np.sqrt(given(old_variance, 1) + eps))))
    # The page calls the saved value a variance in its formula, and a reciprocal deviation in its table.
    readings = [gradients(mean, rstd) for rstd in (1 / np.sqrt(saved + eps), saved)]
    pairs = zip(*readings[:: -1 if call.soc in _SAVES_RSTD else 1], strict=True)
    return masked(mask, [Loose(result, other - result) for result, other in pairs])


def _where_both_readings_agree(_: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """The value v for which 1 / sqrt(v + eps) is v again."""
    return np.full(tensor.shape, np.roots([1, call.eps, 0, -1]).real.max())


_BATCH_STATISTICS = saved_statistics(lambda made, call: (made["x"], *_channel_layout(call.x)))
_BATCH_RULES = ["x.rank >= 2", "eps >= 0", *shaped(_PER_CHANNEL, "weight runningMean runningVariance")]
_SAVED_RULES = [f"not training or {name}.shape == {_PER_CHANNEL}" for name in ("mean", "saved")]
_norm(
    "BatchNorm",
    "x weight? bias? !runningMean? !runningVariance? training:bool momentum:float eps:float >out >mean? >saved?",
    _batch_norm,
    rules=[*_BATCH_RULES, *_SAVED_RULES, *shaped(_PER_CHANNEL, "bias")],
    usual=["0 <= momentum <= 1", "training or runningMean is not None", "training or runningVariance is not None"],
    shapes={"out": "x.shape"},
    data={"runningVariance": data.POSITIVE},
)
for _name, _version in (("BatchNormBackward", ""), ("FastBatchNormBackward", "version:int")):
    _norm(
        _name,
        "grad x weight? runningMean? runningVariance? mean? saved? training:bool eps:float outputMask:bools"
        f" {_version} >gradInput? >gradWeight? >gradBias?",
        _batch_norm_backward,
        rules=[
            "grad.shape == x.shape",
            *_BATCH_RULES,
            *_SAVED_RULES,
            *(f"not training or {name} is not None" for name in ("mean", "saved")),
            *mask_rules(gradInput="x.shape", gradWeight=_PER_CHANNEL, gradBias=_PER_CHANNEL),
        ],
        usual=["training or runningMean is not None", "training or runningVariance is not None"],
        data={"runningVariance": data.POSITIVE, "mean": _BATCH_STATISTICS["mean"], "saved": _where_both_readings_agree},
    )


def _batch_norm_elements(x: Any, *arguments: Any, call: NamedCall) -> Any:
    _, weight, bias, mean, rstd = _channel_layout(call.x, *arguments[:4])
    return affine((x - mean) * rstd, weight, bias)


def _batch_norm_elements_backward(grad: Any, x: Any, *arguments: Any, call: NamedCall) -> Any:
    _, mean, rstd, weight, grad_sum, moment_sum = _channel_layout(call.x, *arguments[:5])
    count = arguments[5].sum().astype(x.dtype)
    centred = grad - grad_sum / count - (x - mean) * rstd * rstd * moment_sum / count
    return if_finite(affine(centred * rstd, weight, None))


def _batch_norm_sums(grad: Any, x: Any, mean: Any, rstd: Any, _: Any, *wanted: bool, call: NamedCall) -> Any:
    axes, mean = _channel_layout(call.x, mean)
    grad_sum, moment_sum = grad.sum(axes), (grad * (x - mean)).sum(axes)
    return masked(
        [x.size and flag for flag in (wanted[0], *wanted)], [grad_sum, moment_sum, moment_sum * rstd, grad_sum]
    )


def _other_than_second(x: Any) -> Axes:
    return (0, *range(2, x.ndim))


_norm(
    "BatchNormElemt",
    "x weight? bias? mean rstd eps:float >out",
    _batch_norm_elements,
    rules=["x.rank >= 2", *shaped(_PER_CHANNEL, "weight bias mean rstd")],
    shapes="x.shape",
    data=_BATCH_STATISTICS,
)
_norm(
    "BatchNormElemtBackward",
    "grad x mean rstd weight? gradSum momentSum counts >out",
    _batch_norm_elements_backward,
    rules=["x.rank >= 2", "grad.shape == x.shape", *shaped(_PER_CHANNEL, "mean rstd weight gradSum momentSum")],
    # The formula divides by one count, which torch takes as the sum over all devices.
    usual="counts.numel == 1",
    shapes="x.shape",
    data=_BATCH_STATISTICS | {"counts": data.between(8, 64)},
)
_SWITCHED = {"gradSum": "ofInput", "momentSum": "ofInput", "gradWeight": "ofWeight", "gradBias": "ofBias"}
_norm(
    "BatchNormReduceBackward",
    "grad x mean rstd weight? ofInput:bool ofWeight:bool ofBias:bool >gradSum? >momentSum? >gradWeight? >gradBias?",
    _batch_norm_sums,
    rules=[
        "x.rank >= 2",
        "grad.shape == x.shape",
        *shaped(_PER_CHANNEL, "mean rstd weight"),
        *(f"not {flag} or x.numel == 0 or {name}.shape == {_PER_CHANNEL}" for name, flag in _SWITCHED.items()),
    ],
    data=_BATCH_STATISTICS,
)
op(
    "BatchNormReduce",
    "x >total >squares",
    lambda x: (x.sum(_other_than_second(x)), np.square(x).sum(_other_than_second(x))),
    rules="x.rank >= 2",
    shapes="(x.shape[1],)",
)
op(
    "BatchNormStats",
    "x eps:float >mean >rstd",
    lambda x, eps: conditioned(lambda error: standardized(x, _other_than_second(x), eps, error)[1:]),
    rules=["x.rank >= 2", "eps >= 0"],
    shapes="(x.shape[1],)",
)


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


_GROUP_RULES = [
    "x.rank >= 2",
    "groups >= 1",
    "x.shape[1] % groups == 0",
    "eps >= 0",
    *(f"{name}.numel == x.shape[1]" for name in ("gamma", "beta")),
]
_PER_GROUP = "(x.shape[0], groups)"
_grouped = partial(_norm, rules=_GROUP_RULES, shapes={"out": "x.shape", "mean": _PER_GROUP, "rstd": _PER_GROUP})
_grouped(
    "GroupNorm",
    "x gamma? beta? count:int width:int area:int groups:int eps:float >out >mean >rstd",
    lambda x, gamma, beta, *sizes: _group_norm(x, gamma, beta, *sizes[3:]),
    rules=[*_GROUP_RULES, "count == x.shape[0]", "width == x.shape[1]", "area == prod(x.shape[2:])"],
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
    lambda *arguments: _group_norm(*arguments[:-1], 1 if arguments[-1] else None),
)
_grouped(
    "GroupNormSwish",
    "x gamma beta groups:int layout?:str eps:float activate:bool scale:float >out >mean >rstd",
    lambda x, gamma, beta, groups, _, eps, on, scale: _group_norm(x, gamma, beta, groups, eps, scale if on else None),
    rules=[*_GROUP_RULES, "layout is None or layout == 'NCHW'"],
)
_norm(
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


def _instance_norm(x: Any, gamma: Any, beta: Any, layout: str, eps: float) -> Any:
    axis, axes = (3, (1, 2)) if layout == "NHWC" else (1, (2, 3))

    def formula(error: float) -> list[Any]:
        normed = standardized(x, axes, eps, error)[0]
        return [affine(normed, along(gamma, axis, 4), along(beta, axis, 4)), *moments(x, axes, error)]

    return conditioned(formula)


_CHANNELS = "x.shape[3 if layout == 'NHWC' else 1]"
_norm(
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
