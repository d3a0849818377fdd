"""Batch norm, its steps across devices, and their gradients."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import (
    along,
    each_if_finite,
    given,
    if_finite,
    mask_rules,
    masked,
    shaped,
)
from aclprobe.operators.families.common.norms import (
    NormAxes,
    affine,
    composed_norm,
    conditioned,
    moments,
    norm_gradient,
    saved_statistics,
    standardized,
    through_standardizing,
)
from aclprobe.operators.families.common.quantized_norms import Normed
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, quantized
from aclprobe.operators.tolerance import FLOAT32_NOISE
from aclprobe.rules.functions.layers import channels_last

_SAVES_RSTD = ("A5",)  # the other chips save the variance in its place
_PER_CHANNEL = "(channels(x),)"


def _channel_layout(tensor: Tensor, *vectors: Any) -> tuple[Any, ...]:
    """All axes but the channels', and then each vector laid along the channels."""
    rank = len(tensor.shape)
    axis = rank - 1 if channels_last(tensor) else 1
    return tuple(at for at in range(rank) if at != axis), *(along(vector, axis, rank) for vector in vectors)


def _running(
    old_mean: Any, old_variance: Any, mean: Any, variance: Any, count: Any, momentum: float
) -> tuple[Any, Any]:
    """Most pages do not say whether the running variance takes the unbiased estimate, as in torch."""
    correction = momentum * variance / (count - 1)
    running_mean = None if old_mean is None else if_finite(old_mean + momentum * (mean - old_mean))
    if old_variance is None:
        return running_mean, None
    biased = old_variance + momentum * (variance - old_variance)
    return running_mean, Loose(biased + correction, np.where(np.isfinite(correction), correction, np.inf))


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
        return [affine((x - mean * (1 + error)) * rstd, weight, bias), mean, saved]

    mean, variance = moments(x, axes)
    count = np.float32(x.size // max(mean.size, 1))
    return *_running(old_mean, old_variance, mean, variance, count, momentum), *conditioned(formula)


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
composed_norm(
    "BatchNorm",
    "x weight? bias? !runningMean? !runningVariance? training:bool momentum:float eps:float >out >mean? >saved?",
    _batch_norm,
    rules=[*_BATCH_RULES, *_SAVED_RULES, *shaped(_PER_CHANNEL, "bias")],
    usual=["0 <= momentum <= 1", "training or runningMean is not None", "training or runningVariance is not None"],
    shapes={"out": "x.shape"},
    data={"runningVariance": data.POSITIVE},
)
for _name, _version in (("BatchNormBackward", ""), ("FastBatchNormBackward", "version:int")):
    norm_gradient(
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
        usual=["training or runningMean is not None", "training or runningVariance is not None"]
        + (["version in (0, 1)"] if _version else []),
        data={"runningVariance": data.POSITIVE, "mean": _BATCH_STATISTICS["mean"], "saved": _where_both_readings_agree},
    )


def _batch_norm_elements(x: Any, *arguments: Any) -> Any:
    weight, bias, mean, rstd = (along(vector, 1, x.ndim) for vector in arguments[:4])
    return affine((x - mean) * rstd, weight, bias)


def _batch_norm_elements_backward(grad: Any, x: Any, *arguments: Any) -> Any:
    mean, rstd, weight, grad_sum, moment_sum = (along(vector, 1, x.ndim) for vector in arguments[:5])
    count = arguments[5].sum().astype(x.dtype)  # each device gives its own
    centred = grad - grad_sum / count - (x - mean) * rstd * rstd * moment_sum / count
    return if_finite(affine(centred * rstd, weight, None))


def _batch_norm_sums(grad: Any, x: Any, mean: Any, rstd: Any, _: Any, *wanted: bool) -> Any:
    axes, mean = _other_than_second(x), along(mean, 1, x.ndim)
    grad_sum, moment_sum = grad.sum(axes), (grad * (x - mean)).sum(axes)
    return masked(
        [x.size and flag for flag in (wanted[0], *wanted)], [grad_sum, moment_sum, moment_sum * rstd, grad_sum]
    )


def _other_than_second(x: Any) -> NormAxes:
    return (0, *range(2, x.ndim))


# The steps of a norm across devices keep the channels second, whatever the format.
_ON_SECOND_AXIS = "(x.shape[1],)"
_SYNCED_STATISTICS = saved_statistics(lambda made, _: (made["x"], _other_than_second(made["x"])))
composed_norm(
    "BatchNormElemt",
    "x weight? bias? mean rstd eps:float >out",
    _batch_norm_elements,
    rules=["x.rank >= 2", *shaped(_ON_SECOND_AXIS, "weight bias mean rstd")],
    shapes="x.shape",
    data=_SYNCED_STATISTICS,
)
composed_norm(
    "BatchNormElemtBackward",
    "grad x mean rstd weight? gradSum momentSum counts >out",
    _batch_norm_elements_backward,
    rules=["x.rank >= 2", "grad.shape == x.shape", *shaped(_ON_SECOND_AXIS, "mean rstd weight gradSum momentSum")],
    usual=["counts.rank == 1", "counts.numel >= 1"],
    shapes="x.shape",
    data=_SYNCED_STATISTICS | {"counts": data.between(8, 64)},
)
_SWITCHED = {"gradSum": "ofInput", "momentSum": "ofInput", "gradWeight": "ofWeight", "gradBias": "ofBias"}
composed_norm(
    "BatchNormReduceBackward",
    "grad x mean rstd weight? ofInput:bool ofWeight:bool ofBias:bool >gradSum? >momentSum? >gradWeight? >gradBias?",
    _batch_norm_sums,
    rules=[
        "x.rank >= 2",
        "grad.shape == x.shape",
        *shaped(_ON_SECOND_AXIS, "mean rstd weight"),
        *(f"not {flag} or x.numel == 0 or {name}.shape == {_ON_SECOND_AXIS}" for name, flag in _SWITCHED.items()),
    ],
    data=_SYNCED_STATISTICS,
)
op(
    "BatchNormReduce",
    "x >total >squares",
    lambda x, *, call: [y.sum(*_channel_layout(call.x)) for y in (x, x * x)],
    rules="x.rank >= 2",
    shapes=_PER_CHANNEL,
)
op(
    "BatchNormStats",
    "x eps:float >mean >rstd",
    lambda x, eps: conditioned(lambda error: standardized(x, _other_than_second(x), eps, error)[1:]),
    rules=["x.rank >= 2", "eps >= 0"],
    shapes="(x.shape[1],)",
)


def _gathered(
    _: Any, means: Any, rstds: Any, old_mean: Any, old_variance: Any, momentum: float, eps: float, counts: Any
) -> Any:
    shares = counts / counts.sum()
    mean = shares @ means
    variance = shares @ (rstds**-2 - eps + (means - mean) ** 2)
    return *_running(old_mean, old_variance, mean, variance, counts.sum(), momentum), mean, 1 / np.sqrt(variance + eps)


def _gathered_sums(
    sums: Any, squares: Any, counts: Any, old_mean: Any, old_variance: Any, momentum: float, eps: float
) -> Any:
    count = counts.astype(sums.dtype).sum()
    mean = sums.sum(0) / count
    variance = squares.sum(0) / count - mean * mean
    running_mean, running_variance = _running(old_mean, old_variance, mean, variance, count, momentum)
    # This page does name the unbiased estimate.
    return running_mean, if_finite(running_variance.values), mean, if_finite(1 / np.sqrt(variance + eps))


def _quantized(x: Any, mean: Any, variance: Any, *arguments: Any, call: NamedCall) -> Any:
    scale, zero, new_scale, new_zero, weight, bias, eps = arguments
    _, mean, variance, weight, bias = _channel_layout(call.x, mean, variance, weight, bias)
    x = x.astype(mean.dtype)
    y = Normed(x, np.abs(x)).plus(-zero).times(scale).plus(-mean).times(1 / np.sqrt(variance + eps))
    y = y.times(weight).plus(bias).times(1 / new_scale).plus(new_zero)
    error = FLOAT32_NOISE * y.size + (call.out.dtype != "INT32") * THROUGH_FLOAT16 * np.abs(y.values)
    return quantized(y.values, error, call.out.dtype)


def _counts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return 2 + data.indices(6)(draw, tensor, call)


_GATHERING = ["0 <= momentum <= 1", "0 <= eps <= 0.01"]
composed_norm(
    "BatchNormGatherStatsWithCounts",
    "x means rstds !runningMean? !runningVariance? momentum:float eps:float counts >mean >rstd",
    _gathered,
    rules=[
        "x.rank >= 2",
        "counts.rank == 1",
        *shaped("(counts.numel, x.shape[1])", "means rstds"),
        *shaped("x.shape[1:2]", "runningMean runningVariance"),
    ],
    usual=_GATHERING,
    shapes="x.shape[1:2]",
    data={
        "rstds": data.between(0.25, 2),
        "runningMean": data.POSITIVE,  # else the page promises no precision
        "runningVariance": data.POSITIVE,
        "counts": _counts,
    },
)
composed_norm(
    "SyncBatchNormGatherStats",
    "sums squares counts !runningMean !runningVariance momentum:float eps:float >mean >rstd",
    _gathered_sums,
    rules=[
        "sums.rank == 2",
        "squares.shape == sums.shape",
        "counts.shape == sums.shape[:1]",
        *shaped("sums.shape[1:]", "runningMean runningVariance"),
    ],
    usual=_GATHERING,
    shapes="sums.shape[1:]",
    # With these ranges the variance is positive.
    data={"sums": data.OrNonFinite(data.between(-5, 5)), "squares": data.between(20, 60), "counts": _counts},
)
op(
    "QuantizedBatchNorm",
    "x mean variance scale:scalar zero:scalar newScale:scalar newZero:scalar weight? bias? eps:float >out",
    _quantized,
    rules=["x.rank >= 2", *shaped(_PER_CHANNEL, "mean variance weight bias"), "newScale.value != 0", "eps >= 0"],
    usual=[
        *(f"0.01 <= {name}.value <= 100" for name in ("scale", "newScale")),
        *(f"(0 if x.dtype == UINT8 else -128) <= {name}.value <= 127" for name in ("zero", "newZero")),
    ],
    shapes="x.shape",
    data={"variance": data.POSITIVE},
    styles=data.TAME,
)
