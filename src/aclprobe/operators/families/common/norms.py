"""Standardizing along some axes, its gradient, and the statistics that a forward pass saves for it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import given, mean_over

NormAxes = tuple[int, ...]
ROW = (1,)
# Relative to the mean, where the variance is taken as E[x²] - E[x]² and the result as x * rstd - mean * rstd.
_CANCELLATION = 2.0**-21
_SAVED_EPS = 0.01

# For a norm of several steps, which may pass values on in the tensors' own dtype, where large ones would overflow.
composed_norm = partial(op, tolerance=ROUNDED, styles=data.SMALL)
# Over a single element the terms of a gradient cancel wholly, which moving the inputs does not show.
norm_gradient = partial(composed_norm, tolerance=ROUNDED._replace(atol=2.0**-12))


def moments(x: Any, axes: NormAxes, error: float = 0) -> tuple[Any, Any]:
    mean = mean_over(x, axes)
    return mean, mean_over(np.square(x - mean), axes) + error * mean * mean


def standardized(x: Any, axes: NormAxes, eps: float, error: float = 0) -> tuple[Any, Any, Any]:
    """With its mean and the reciprocal of its standard deviation."""
    mean, variance = moments(x, axes, error)
    rstd = 1 / np.sqrt(variance + eps)
    return (x - mean * (1 + error)) * rstd, mean, rstd


def through_standardizing(grad: Any, normed: Any, rstd: Any, axes: NormAxes) -> Any:
    return (grad - mean_over(grad, axes) - normed * mean_over(grad * normed, axes)) * rstd


def affine(x: Any, weight: Any, bias: Any) -> Any:
    return x * given(weight, 1) + given(bias, 0)


def conditioned(formula: Callable[[float], Sequence[Any]]) -> list[Loose | None]:
    """The results of a formula that takes the error of its variance. Where it divides by zero, anything will do."""
    results = formula(0)
    moved = cache(partial(formula, _CANCELLATION))

    def slack(number: int) -> Any:
        return np.where(np.isfinite(results[number]), 2 * np.abs(moved()[number] - results[number]), np.inf)

    return [None if result is None else Loose(result, partial(slack, at)) for at, result in enumerate(results)]


def rows(x: Any, length: int) -> Any:
    """A matrix whose rows are what is normalized together."""
    return None if x is None else x.reshape(x.size // max(length, 1), length)


def saved_statistics(arranged: Callable[[dict[str, Any], NamedCall], tuple[Any, NormAxes]]) -> dict[str, data.Maker]:
    """Makers of `mean` and `rstd`, from a function that gives the forward input and the axes that were reduced."""

    def make(number: int, draw: data.Draw, _: Any, call: NamedCall) -> Any:
        x, axes = arranged(draw.inputs, call)
        eps = max(getattr(call, "eps", 0), _SAVED_EPS)  # with less than the call's own, the variance could be negative
        return np.nan_to_num(standardized(x.astype(np.float64), axes, eps)[number]) if x.size else 1

    return {"mean": partial(make, 1), "rstd": partial(make, 2)}


def saves_statistics(call: NamedCall) -> bool:
    """Whether a norm of a sum writes its mean and rstd. On the inference chip the pages call them invalid."""
    return bool(call.soc != "310P")


def trailing(weight: str, tensor: str = "x") -> list[str]:
    """Rules that make a weight as large as the last axes of a tensor."""
    return [
        f"1 <= {weight}.rank <= {tensor}.rank",
        f"{weight}.shape == {tensor}.shape[{tensor}.rank - {weight}.rank:]",
    ]


def one_per_row(names: str, weight: str = "gamma") -> list[str]:
    """Callers give a statistic many shapes, and an empty tensor where they have no use for it."""
    return [f"{name}.numel * {weight}.numel in (0, x.numel)" for name in names.split()]


def vector_norm(x: Any, p: float) -> Any:
    """The p-norm along the last axis."""
    sizes = np.abs(x)
    if np.isinf(p):
        return sizes.max(-1, initial=0) if p > 0 else sizes.min(-1, initial=np.inf)
    return (sizes != 0).sum(-1) if p == 0 else (sizes**p).sum(-1) ** (1 / p)
