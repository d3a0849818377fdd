"""Clamped gates, and activations with quantization. The gradients are torch's, of the pages' forward formulas."""

import math

import numpy as np

from tests.operators.oracles.oracle import DRAWN, NumpyOracle
from tests.operators.oracles.quantizing import (
    both_axes,
    group_of_each_row,
    largest_of,
    mx,
    mx_scale,
    per_row,
    to_levels,
)
from tests.operators.oracles.torch_tools import F, torch


def of_arrays(function):
    return lambda x, *rest, **options: function(torch.tensor(x), *rest, **options).numpy()


def gradient(function, grad, x, *rest, **options):
    x = torch.tensor(x, requires_grad=True)
    out = function(x, *rest, **options)
    return torch.autograd.grad(out, x, torch.tensor(grad).reshape(out.shape))[0].numpy()


def halves(x, left, dim=-1):
    half = x.shape[dim] // 2
    return x.narrow(dim, 0 if left else half, half), x.narrow(dim, half if left else 0, half)


def swiglu(x, left=True, variant=0, limit=math.inf, alpha=1.0, shift=0.0, dim=-1):
    gate, value = (x[..., 0::2], x[..., 1::2]) if variant == 1 else halves(x, left, dim)
    if variant == 0:
        return F.silu(gate) * value
    if variant == 3:
        return F.silu(gate).clamp(max=limit) * value.clamp(-limit, limit)
    gate = gate.clamp(max=limit)
    return gate * torch.sigmoid(alpha * gate) * (value.clamp(-limit, limit) + shift)


def situ(x, beta, value_beta, left, dim=-1):
    gate, value = halves(x, left, dim)
    value = value_beta * torch.tanh(value / value_beta) if value_beta > 0 else value
    return beta * torch.tanh(gate / beta) * torch.sigmoid(gate) * value


def used(rows, counts):
    return rows if counts is None else rows[: counts.sum()]


def clipped(x, counts, dim, alpha, limit, shift, interleaved, clamps_last):
    rows = used(x.reshape(math.prod(x.shape[:dim]), -1), counts)
    if interleaved:
        rows = np.concatenate([rows[:, 0::2], rows[:, 1::2]], 1)
    return of_arrays(swiglu)(rows, True, 3 if clamps_last else 2, limit, alpha, shift)


def zeros_after(rows, counts):
    rows[len(used(rows, counts)) :] = 0
    return rows


def clipped_gradient(grad, x, counts, dim, alpha, limit, shift, interleaved):
    rows = x.reshape(math.prod(x.shape[:dim]), -1)
    return zeros_after(gradient(swiglu, grad, rows, True, 1 if interleaved else 2, limit, alpha, shift), counts)


def weighted(x, weight, limit):
    out = swiglu(x.reshape(-1, x.shape[-1]), True, 2 if limit > 0 else 0, limit)
    return out if weight is None else out * torch.tensor(weight).reshape(-1, 1)


def weighted_gradient(masks_weight):
    def function(grad, x, weight, saved, counts, limit):
        rows = x.reshape(-1, x.shape[-1])
        of_x = gradient(weighted, grad, rows, weight, limit)
        gate, value = np.split(rows, 2, 1)
        of_x[np.concatenate([gate, np.abs(value)], 1) == (limit if limit > 0 else np.nan)] = 0  # unlike torch's clamp
        of_weight = None if weight is None else (grad * saved).sum(-1).reshape(-1)
        return zeros_after(of_x, counts), of_weight if weight is None or not masks_weight else zeros_after(
            of_weight, counts
        )

    return function


def dequantizing(activation, x, weight, row_scale, bias, smooth, zero, groups, is_dynamic, code=2, mode=None):
    x = x.reshape(-1, x.shape[-1])
    groups = np.array([len(x)]) if groups is None else groups
    group = (
        group_of_each_row(groups, len(x)) if groups.ndim == 1 else group_of_each_row(groups[:, 1], len(x), groups[:, 0])
    )

    def rows(values, default):
        return default if values is None else values.reshape(len(groups), -1)[group]

    if x.dtype.kind == "i":
        factor = rows(weight, 1) * (1 if row_scale is None else row_scale.reshape(-1, 1))
        is_early = bias is not None and bias.dtype.kind == "i"
        x = (x + rows(bias, 0)) * factor if is_early else x * factor + rows(bias, 0)
    out = activation(torch.tensor(x)).numpy()
    if is_dynamic:
        return per_row(out * rows(smooth, 1), code, mode)
    return to_levels(out / rows(smooth, 1) + rows(zero, 0), code, mode)


def dequant_swiglu(*arguments):
    left, quantization, *later = arguments[7:]
    code, mode, _, *curve = later or (2, None, -1)
    return dequantizing(lambda x: swiglu(x, left, *curve), *arguments[:7], quantization == "dynamic", code, mode)


def dequant_situ(*arguments):
    return dequantizing(lambda x: situ(x, *arguments[7:10]), *arguments[:7], arguments[10] != "static")


def swiglu_quant(x, smooth, zero, groups, left, mode, are_counts=0, code=2):
    out = of_arrays(swiglu)(x.reshape(-1, x.shape[-1]), left)
    counts = [len(out)] if groups is None else groups if are_counts else np.diff(groups, prepend=0)
    group = group_of_each_row(counts, len(out))
    out = out * smooth[group].reshape(len(out), -1)
    if mode == "static":
        return to_levels(out + (0 if zero is None else zero[group].reshape(len(out), -1)), code)
    factor = largest_of(code) / np.abs(out).max(1)
    return to_levels(out * factor[:, None], code), factor


def gelu_quant(x, smooth, zero, approximate, quantization, mode, code):
    out = of_arrays(F.gelu)(x, approximate=approximate) * (1 if smooth is None else smooth)
    return to_levels(out + zero, code, mode) if quantization == "static" else per_row(out, code, mode)


def swiglu_mx(x, _, dim, left, variant, limit, alpha, shift, __, axis, code, mode, algorithm, ___):
    return mx(of_arrays(swiglu)(x, left, variant, limit, alpha, shift, dim), code, mode, algorithm, axis=axis)


def swiglu_group_quant(x, weight, counts, factor, code, mode, _, powers_of_two, limit, largest, keeps):
    out = of_arrays(weighted)(x, weight, limit)
    if mode == 1:
        return mx(out, code) if code >= 40 else mx(out, code, None, 1, 0, 1e-4)
    if mode == 0:
        blocks = out.reshape(-1, 128)
        scales = np.maximum(np.abs(blocks).max(1), 1e-4) / largest_of(code)
        scales = np.array([mx_scale(block, code, 1, 0, 1e-4) for block in blocks]) if powers_of_two else scales
        return to_levels(blocks / scales[:, None], code), scales
    counts, scales = [len(out)] if counts is None else counts, None
    if mode == 3:
        parts = np.split(out, np.cumsum(counts))[:-1]
        scales = np.array([np.abs(part).max(initial=1e-8) for part in parts]) / largest
        factor = 1 / scales
    levels = to_levels(out * factor[group_of_each_row(counts, len(out))][:, None], "HIFLOAT8")
    return levels, scales, out if keeps else None


DRAWING = {
    "ClippedSwigluV2": clipped,
    "ClippedSwigluGrad": clipped_gradient,
    "SwigluGroup": lambda x, weight, counts, limit: used(of_arrays(weighted)(x, weight, limit), counts),
    "SwigluGroupGrad": weighted_gradient(masks_weight=False),
    "SwigluGroupQuantGrad": weighted_gradient(masks_weight=True),
    "SituGlu": lambda x, dim, *curve: of_arrays(situ)(x, *curve, dim),
    "SituGluGrad": lambda grad, x, dim, *curve: gradient(situ, grad, x, *curve, dim),
    "DequantSwigluQuant DequantSwigluQuantV2": dequant_swiglu,
    "DequantSituQuant": dequant_situ,
    "SwiGluQuant SwiGluQuantV2": swiglu_quant,
    "GeluQuant": gelu_quant,
    "SwigluMxQuant": swiglu_mx,
    "SwigluMxQuantWithDualAxis": lambda x, ends, left, mode, algorithm, code, _: both_axes(
        of_arrays(swiglu)(x, left), code, mode, algorithm, ends=ends
    ),
    "SwigluBackwardMxQuantWithDualAxis": lambda x, grad, ends, left, mode, algorithm, code, _: both_axes(
        gradient(swiglu, grad, x, left), code, mode, algorithm, ends=ends
    ),
    "SituMxQuant": lambda x, beta, value_beta, left, _, code, __: mx(of_arrays(situ)(x, beta, value_beta, left), code),
    "SwigluGroupQuant": swiglu_group_quant,
}
ORACLES = [
    *(NumpyOracle(name, DRAWN, function) for names, function in DRAWING.items() for name in names.split()),
    *(NumpyOracle(name, DRAWN, dequant_swiglu, soc="A5") for name in ("DequantSwigluQuant", "DequantSwigluQuantV2")),
]
