"""Norms over the last axes, and their gradients."""

from functools import partial
from math import prod
from typing import Any

from aclprobe.operators import CLOSE, ROUNDED, Loose, NamedCall, Tolerance, data, op
from aclprobe.operators.families.common.layers import given, mask_rules, masked, of_nothing, rounding_of, shaped
from aclprobe.operators.families.common.norms import (
    ROW,
    affine,
    composed_norm,
    conditioned,
    norm_gradient,
    one_per_row,
    rows,
    saved_statistics,
    saves_statistics,
    standardized,
    through_standardizing,
    trailing,
)
from aclprobe.operators.tolerance import noise_of

_NORMALIZED = [
    "1 <= len(normalized) <= x.rank",
    "normalized == x.shape[x.rank - len(normalized):]",
    *shaped("normalized", "weight bias"),
]
_ROW_STATISTICS = shaped("per_row(x.shape, len(normalized))", "mean rstd")
_GAMMA_STATISTICS = shaped("per_row(x.shape, gamma.rank)", "mean rstd")
_SIZED_STATISTICS = [f"{name}.numel == prod(x.shape[:x.rank - len(normalized)])" for name in ("mean", "rstd")]


def _layer_norm(x: Any, length: int, weight: Any, bias: Any, eps: float, error: float) -> list[Any]:
    if not x.size:
        return [None] * 3
    normed, mean, rstd = standardized(rows(x, length), ROW, eps, error)
    return [affine(normed, rows(weight, length), rows(bias, length)), mean, rstd]


def _gradients(grad: Any, x: Any, length: int, mean: Any, rstd: Any, weight: Any) -> list[Any]:
    """Of the input, the weight and the bias."""
    if not x.size:
        return [None, of_nothing(), of_nothing()]
    grad, rstd = rows(grad, length), rows(rstd, 1)
    normed = (rows(x, length) - rows(mean, 1)) * rstd
    scaled = affine(grad, rows(weight, length), None)
    return [through_standardizing(scaled, normed, rstd, ROW), (grad * normed).sum(0), grad.sum(0)]


def _forward(x: Any, normalized: Any, weight: Any, bias: Any, eps: float, *_: Any) -> Any:
    return conditioned(partial(_layer_norm, x, prod(normalized), weight, bias, eps))


def _by_mode(call: NamedCall) -> Tolerance:
    """The page warns that the other modes lose precision."""
    return Tolerance(noise=2.0**-8, scale=8) if call.mode else CLOSE


_SIGNATURE = "x normalized:ints weight? bias? eps:float >out >mean? >rstd?"
_plain = partial(
    op,
    nonfinite="contained",
    rules=[*_NORMALIZED, *_SIZED_STATISTICS],
    usual=[*_ROW_STATISTICS, "eps >= 0"],
    shapes={"out": "x.shape"},
)
_plain("FastLayerNorm", _SIGNATURE, _forward)
_plain(
    "LayerNorm",
    _SIGNATURE,
    _forward,
    siblings={"FastLayerNorm": "x, normalized, weight, bias, eps, out, mean, rstd"},
)
_plain("LayerNormWithImplMode", f"{_SIGNATURE} mode:int", _forward, tolerance=_by_mode, styles=data.SMALL)
norm_gradient(
    "LayerNormBackward",
    "grad x normalized:ints mean rstd weight? bias? outputMask:bools >gradInput? >gradWeight? >gradBias?",
    lambda grad, x, normalized, mean, rstd, weight, _, mask: masked(
        mask, _gradients(grad, x, prod(normalized), mean, rstd, weight)
    ),
    rules=[
        "grad.shape == x.shape",
        *_NORMALIZED,
        *_SIZED_STATISTICS,
        *mask_rules(gradInput="x.shape", gradWeight="normalized", gradBias="normalized"),
    ],
    usual=_ROW_STATISTICS,
    data=saved_statistics(lambda made, call: (rows(made["x"], prod(call.normalized)), ROW)),
)


def _norm_of_sum(terms: list[Any], gamma: Any, beta: Any, eps: float, call: NamedCall) -> list[Any]:
    """The sum may be rounded to the input's dtype, which shows where little is left of it without its mean."""
    out, mean, rstd = conditioned(partial(_layer_norm, sum(terms), gamma.size, gamma, beta, eps))
    if out is None or rstd is None:
        return [None] * 3

    def slack() -> Any:
        size = rows(sum(map(abs, terms)), gamma.size) * rstd.values * abs(gamma.reshape(-1))
        return out.slack() + noise_of(ROUNDED, call.x.dtype) * size

    return [Loose(out.values, slack), mean, rstd]


def _add_layer_norm(x: Any, other: Any, gamma: Any, beta: Any, bias: Any, eps: float, keep: bool, *, call: Any) -> Any:
    terms = [x, other, given(bias, 0)]
    out, *statistics = _norm_of_sum(terms, gamma, beta, eps, call)
    total = Loose(sum(terms), lambda: rounding_of(sum(term * term for term in terms), call.x.dtype))
    return out, *(y if saves_statistics(call) else None for y in statistics), total if keep else None


def _add_layer_norm_backward(grad: Any, x: Any, other: Any, rstd: Any, mean: Any, gamma: Any, more: Any) -> Any:
    of_sum, *of_affine = _gradients(grad, x + other, gamma.size, mean, rstd, gamma)
    return of_sum if more is None or of_sum is None else of_sum + rows(more, gamma.size), *of_affine


def _deep_norm(x: Any, other: Any, beta: Any, gamma: Any, alpha: float, eps: float, *, call: NamedCall) -> Any:
    out, mean, rstd = _norm_of_sum([alpha * x, other], gamma, beta, eps, call)
    return mean, rstd, out


def _deep_norm_backward(grad: Any, x: Any, other: Any, gamma: Any, mean: Any, rstd: Any, alpha: float) -> Any:
    of_sum, of_gamma, of_beta = _gradients(grad, alpha * x + other, gamma.size, mean, rstd, gamma)
    return None if of_sum is None else alpha * of_sum, of_sum, of_beta, of_gamma


def _summed_input(made: dict[str, Any], call: NamedCall) -> Any:
    total = getattr(call, "alpha", 1) * made["x"].astype(float) + made["other"].astype(float)
    return rows(total, call.gamma.numel), ROW


_SUM_RULES = ["other.shape == x.shape", *trailing("gamma"), *one_per_row("mean rstd")]
_sum_gradient = partial(
    norm_gradient,
    rules=[*_SUM_RULES, "grad.shape == x.shape", "mean.numel > 0 or x.numel == 0", "rstd.numel == mean.numel"],
    usual=_GAMMA_STATISTICS,
    data=saved_statistics(_summed_input),
)
composed_norm(
    "AddLayerNorm",
    "x other gamma beta bias? eps:float keepSum:bool >out >mean >rstd >total",
    _add_layer_norm,
    rules=[
        *_SUM_RULES,
        "beta.shape == gamma.shape",
        "broadcasts_to(bias.shape, x.shape)",
        "not keepSum or total.shape == x.shape",
        "eps >= 0",
    ],
    usual=[*_GAMMA_STATISTICS, "total.shape == x.shape", "bias.shape in (gamma.shape, x.shape)"],
    shapes={"out": "x.shape"},
)
_sum_gradient(
    "AddLayerNormGrad",
    "grad x other rstd mean gamma more? >gradInput >gradGamma >gradBeta",
    _add_layer_norm_backward,
    rules=[*_sum_gradient.keywords["rules"], "more.shape == x.shape"],
    shapes={"gradInput": "x.shape", "gradGamma": "gamma.shape", "gradBeta": "gamma.shape"},
)
composed_norm(
    "DeepNorm",
    "x other beta gamma alpha:float eps:float >mean >rstd >out",
    _deep_norm,
    rules=[*_SUM_RULES, "beta.shape == gamma.shape", "eps >= 0"],
    usual=_GAMMA_STATISTICS,
    shapes={"out": "x.shape"},
)
_sum_gradient(
    "DeepNormGrad",
    "grad x other gamma mean rstd alpha:float >gradInput >gradOther >gradBeta >gradGamma",
    _deep_norm_backward,
    shapes={"gradInput": "x.shape", "gradOther": "x.shape", "gradBeta": "gamma.shape", "gradGamma": "gamma.shape"},
)
