"""Quantized, adaptive and gathered norms: torch's norm, and then the page's formula."""

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES
from tests.operators.calls import scalar, tensor
from tests.operators.oracles.oracle import HALVES, OUT, Oracle, floats
from tests.operators.oracles.torch_tools import F, gradients, in_float32, torch

X, ROW, WIDE_ROW, ONE, EPS = floats(2, 3, 40), floats(40), tensor(40), floats(1), 0.01
LEVELS, WIDE, PER_SEQUENCE, STATISTIC = tensor(2, 3, 40, dtype="INT8"), tensor(), floats(2, 40), floats(2, 3, 1)
SCALES = tensor(2, 3)


def static(y, scale, zero, divide=True, limits=(-128, 127)):
    if scale is None:
        return None
    return ((y / scale if divide else y * scale) + (0 if zero is None else zero)).round().clamp(*limits).nan_to_num()


def dynamic(y, smooth, greatest=127):
    y = y if smooth is None else y * smooth
    scale = y.abs().amax(-1) / greatest
    return (y / scale[..., None]).round().nan_to_num(), scale


def rms_norm(x, gamma, beta, eps):
    return F.rms_norm(x, gamma.shape, gamma, eps) + (0 if beta is None else beta)


def rstd_of(x, eps):
    return (x.square().mean(-1, keepdim=True) + eps).rsqrt()


def add_rms_static(x, other, gamma, scale, scale2, zero, zero2, beta, _, eps, divide):
    y = rms_norm(x + other, gamma, beta, eps)
    return (
        static(y, scale, zero, divide),
        static(y, scale2, zero2, divide),
        x + other,
        rms_norm(x + other, gamma, None, eps),
    )


def add_rms_dynamic(x, other, gamma, smooth, smooth2, beta, eps, mask):
    y = rms_norm(x + other, gamma, beta, eps)
    first, second = dynamic(y, smooth) if mask is None or mask[0] else (None, None), dynamic(y, smooth2)
    return first[0], second[0], x + other, first[1], second[1]


def rms_gradient(grad, x, _rstd, gamma, scale, zero, _mode, divide):
    of_input, of_gamma = gradients(lambda x, gamma: rms_norm(x, gamma, None, EPS), grad, x, gamma)
    return static(of_input, scale, zero, divide), of_gamma


def microscaled(x, gamma, beta, eps, algorithm, *_):
    """To FLOAT8_E4M3FN. Each row has a whole block and a part of one."""
    blocks = F.pad(rms_norm(x, gamma, beta, eps), (0, 24)).unflatten(-1, (2, 32))
    peaks = blocks.abs().amax(-1, keepdim=True)
    scales = 2 ** ((peaks / 448).log2().ceil() if algorithm else peaks.log2().floor() - 8)
    levels = (blocks / scales).clamp(-448, 448).flatten(-2)[..., :40].numpy().astype(NUMPY_DTYPES["FLOAT8_E4M3FN"])
    return levels.astype(np.float32), torch.where(peaks.isfinite(), scales, torch.nan), rstd_of(x, eps)


def add_microscaled(x, other, *rest):
    levels, *others = microscaled(x + other, *rest)
    return levels, x + other, *others


def layer_norm(x, gamma, beta, eps):
    return F.layer_norm(
        x, x.shape[-1:], None if gamma is None else gamma.flatten(), None if beta is None else beta.flatten(), eps
    )


def add_layer_norm(x, other, gamma, beta, bias, scale, scale2, zero, zero2, mode, eps, keep, divide):
    y, total = layer_norm(x + other + bias, gamma, beta, eps), x + other + bias if keep else None
    if mode == "static":
        return static(y, scale, zero, divide), static(y, scale2, zero2, divide), total, *([] if keep else [y])
    first, second = dynamic(y, scale), dynamic(y, scale2)
    return first[0], second[0], total, first[1], second[1]


def adaptive(x, scale, shift, weight, bias, eps=EPS):
    return layer_norm(x, weight, bias, eps) * (1 + scale[:, None]) + shift[:, None]


def adaptive_with_statistics(x, *rest):
    return adaptive(x, *rest), x.mean(-1, keepdim=True), (x.var(-1, correction=0, keepdim=True) + rest[-1]).rsqrt()


def swish_gradient(grad, mean, rstd, x, gamma, beta, groups, _layout, scale, *_):
    """The statistics are given, so torch's own gradient of a group norm takes over after the curve."""
    normed = ((x.reshape(len(x), groups, -1) - mean[..., None]) * rstd[..., None]).reshape(x.shape)
    (grad,) = gradients(lambda y: y * torch.sigmoid(scale * y), grad, normed * gamma[:, None] + beta[:, None])
    return torch.ops.aten.native_group_norm_backward(grad, x, mean, rstd, gamma, *x.shape, groups, (True,) * 3)


def silu_quantized(x, gamma, beta, scale, groups, eps, _):
    y, mean, rstd = torch.ops.aten.native_group_norm(x, gamma, beta, *x.shape, groups, eps)
    return static(F.silu(y), scale[:, None], None), mean, rstd


def gathered(_, means, rstds, old_mean, old_variance, momentum, eps, counts):
    return gathered_sums(
        counts[:, None] * means,
        counts[:, None] * (rstds**-2 - eps + means**2),
        counts,
        old_mean,
        old_variance,
        momentum,
        eps,
    )


def gathered_sums(sums, squares, counts, old_mean, old_variance, momentum, eps):
    total = counts.sum()
    mean = sums.sum(0) / total
    variance = (squares.sum(0) - total * mean**2) / total
    running = old_mean.lerp(mean, momentum), old_variance.lerp(variance * total / (total - 1), momentum)
    return *running, mean, (variance + eps).rsqrt()


def quantized_batch_norm(x, mean, variance, scale, zero, new_scale, new_zero, weight, bias, eps):
    y = F.batch_norm((x.float() - zero) * scale, mean, variance, weight, bias, eps=eps)
    return static(y, new_scale, new_zero, limits=(torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max))


def case(name, arguments, function, soc="A5"):
    return Oracle(name, arguments, in_float32(function), HALVES, soc)


FLOAT8, MX_SCALES = tensor(2, 3, 40, dtype="FLOAT8_E4M3FN"), tensor(2, 3, 1, 2, dtype="FLOAT8_E8M0")
ONE_ROW, GROUPED, CHANNEL, PER_GROUP, DEVICES = floats(1, 40), floats(2, 6, 5), floats(6), floats(2, 3), floats(4, 6)
ORACLES = [
    case("AddRmsNormQuantV2", [X, X, *[ROW] * 6, -1, EPS, True, LEVELS, LEVELS, OUT, OUT], add_rms_static),
    case(
        "AddRmsNormQuantV2",
        [X, X, ROW, WIDE_ROW, *[None] * 4, -1, EPS, False, LEVELS, LEVELS, OUT, None],
        add_rms_static,
    ),
    case(
        "AddRmsNormDynamicQuantV2", [X, X, *[ROW] * 4, EPS, None, LEVELS, LEVELS, OUT, SCALES, SCALES], add_rms_dynamic
    ),
    case(
        "AddRmsNormDynamicQuantV2",
        [X, X, ROW, None, None, None, EPS, (False, True), tensor(1, dtype="INT8"), LEVELS, OUT, tensor(1), SCALES],
        add_rms_dynamic,
    ),
    case(
        "RmsNormDynamicQuant",
        [X, ROW, ROW, ROW, EPS, 2, LEVELS, SCALES],
        lambda x, gamma, smooth, beta, eps, _: dynamic(rms_norm(x, gamma, beta, eps), smooth),
    ),
    *(
        case(
            "RmsNormQuantV3",
            [X, ROW, scale, scale, ROW, EPS, divide, True, LEVELS, WIDE],
            lambda x, gamma, scale, zero, beta, eps, divide, _: (
                static(rms_norm(x, gamma, beta, eps), scale, zero, divide),
                rstd_of(x, eps),
            ),
        )
        for scale, divide in ((ONE, True), (ROW, False))
    ),
    *(
        case(
            "RmsNormGradQuant",
            [X, X, SCALES, ROW, ONE, tensor(1, dtype="INT32"), "static", divide, LEVELS, WIDE],
            rms_gradient,
        )
        for divide in (True, False)
    ),
    *(
        case("RmsNormDynamicMxQuant", [X, ROW, ROW, EPS, n, "rint", 36, True, FLOAT8, MX_SCALES, WIDE], microscaled)
        for n in (0, 1)
    ),
    case(
        "AddRmsNormDynamicMxQuant",
        [X, X, ROW, None, EPS, 0, "rint", 36, True, FLOAT8, OUT, MX_SCALES, WIDE],
        add_microscaled,
    ),
    case(
        "LayerNormQuant",
        [X, ONE_ROW, ONE_ROW, ONE, tensor(1, dtype="INT8"), 0, EPS, LEVELS, SCALES],
        lambda x, gamma, beta, scale, zero, _, eps: static(layer_norm(x, gamma, beta, eps), scale, zero),
    ),
    *(
        case(
            "AddLayerNormQuant",
            [X, X, *[ROW] * 5, zero, zero, mode, EPS, True, True, LEVELS, LEVELS, X, SCALES, SCALES],
            add_layer_norm,
        )
        for zero, mode in ((ROW, "static"), (None, "dynamic"))
    ),
    case(
        "AddLayerNormQuantV2",
        [
            X,
            X,
            ONE_ROW,
            ONE_ROW,
            X,
            ONE,
            None,
            ONE,
            None,
            "static",
            EPS,
            False,
            False,
            LEVELS,
            LEVELS,
            X,
            X,
            SCALES,
            SCALES,
        ],
        add_layer_norm,
        "A2",
    ),
    case("AdaLayerNormV2", [X, PER_SEQUENCE, PER_SEQUENCE, ROW, ROW, EPS, OUT, OUT, OUT], adaptive_with_statistics),
    case(
        "AdaLayerNormQuant",
        [X, PER_SEQUENCE, PER_SEQUENCE, ROW, ROW, ROW, EPS, "dynamic", LEVELS, SCALES, None],
        lambda *all: dynamic(adaptive(*all[:5]), all[5]),
    ),
    case(
        "AdaLayerNormBackward",
        [X, X, (40,), STATISTIC, STATISTIC, PER_SEQUENCE, PER_SEQUENCE, ROW, ROW, *[OUT] * 5],
        lambda grad, x, *rest: gradients(adaptive, grad, x, *rest[3:]),
    ),
    case(
        "GroupNormSwishGrad",
        [GROUPED, PER_GROUP, PER_GROUP, GROUPED, CHANNEL, CHANNEL, 3, "NCHW", 0.5, True, True, OUT, OUT, OUT],
        swish_gradient,
    ),
    case(
        "GroupNormSiluQuant",
        [GROUPED, CHANNEL, CHANNEL, tensor(6), 3, EPS, True, tensor(dtype="INT8"), OUT, OUT],
        silu_quantized,
    ),
    case(
        "BatchNormGatherStatsWithCounts",
        [GROUPED, DEVICES, DEVICES, CHANNEL, CHANNEL, 0.25, EPS, floats(4), OUT, OUT],
        gathered,
    ),
    case(
        "SyncBatchNormGatherStats",
        [DEVICES, DEVICES, tensor(4, dtype="INT32"), CHANNEL, CHANNEL, 0.25, EPS, OUT, OUT],
        gathered_sums,
    ),
    Oracle(
        "QuantizedBatchNorm",
        [
            floats(2, 6, 3, 4),
            tensor(6),
            tensor(6),
            scalar(0.5),
            scalar(3, "INT32"),
            scalar(0.75),
            scalar(9, "INT32"),
            tensor(6),
            tensor(6),
            EPS,
            OUT,
        ],
        quantized_batch_norm,
        ("INT8", "UINT8", "INT32"),
    ),
]
