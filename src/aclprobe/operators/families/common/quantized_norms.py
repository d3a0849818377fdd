"""Quantizing the result of a norm, with given scales or with one that each row finds for itself."""

from typing import Any, NamedTuple

import numpy as np

from aclprobe.operators import ROUNDED, NamedCall, data
from aclprobe.operators.families.common.norms import ROW, rows, standardized
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, dynamically, held_as, quantized
from aclprobe.operators.tolerance import noise_of

STEPS, ZEROS = data.between(0.1, 2), data.between(-8, 8)


class Normed(NamedTuple):
    values: Any
    size: Any  # of the terms that made each value: its rounding errors are relative to this

    def times(self, factor: Any) -> "Normed":
        return self if factor is None else Normed(self.values * factor, self.size * np.abs(factor))

    def plus(self, term: Any) -> "Normed":
        return self if term is None else Normed(self.values + term, self.size + np.abs(term * 1.0))

    def error(self, call: NamedCall) -> Any:
        """A sum before the norm, and the norm, may each be rounded to the input's dtype."""
        return (2 * noise_of(ROUNDED, call.x.dtype) + THROUGH_FLOAT16) * self.size


def flat(x: Any) -> Any:
    return None if x is None else x.reshape(-1)


def layer_normed(terms: list[Any], length: int, gamma: Any, beta: Any, eps: float) -> Normed:
    """The layer norm of a sum, as rows."""
    normed, mean, rstd = standardized(rows(sum(terms), length), ROW, eps)
    size = (rows(sum(map(np.abs, terms)), length) + np.abs(mean)) * rstd
    return Normed(normed, size).times(flat(gamma)).plus(flat(beta))


def by_given_scale(y: Normed, scale: Any, zero: Any, divide: bool, call: NamedCall) -> Any:
    if scale is None:
        return None
    y = y.times(flat(1 / scale if divide else scale)).plus(flat(zero))
    return quantized(y.values, y.error(call), held_as(call.out.dtype))


def by_own_scale(y: Normed, smooth: Any, dtype: str, call: NamedCall) -> tuple[Any, Any]:
    """The levels and the scales. A level has the error of its value and that of the row's peak."""
    y = y.times(flat(smooth))
    if not y.values.size:
        return None, None
    sizes, error = np.abs(y.values), y.error(call)
    peaks, peak_error = sizes.max(-1, keepdims=True), error.max(-1, keepdims=True)
    levels, scales, _ = dynamically(y.values, held_as(dtype), np.nan_to_num(error / sizes) + peak_error / peaks)
    scales.slack = np.where(peaks > 0, scales.values * peak_error / peaks, np.inf)
    return levels, scales
