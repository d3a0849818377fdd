"""Quantizing the result of a norm, with given scales or with one that each row finds for itself."""

from typing import Any, NamedTuple

import numpy as np

from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import ROUNDED, NamedCall, Sample, data
from aclprobe.operators.families.common.norms import ROW, rows, standardized
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, dynamically, held_as, quantized
from aclprobe.operators.tolerance import noise_of

BYTE_LEVELS = ("INT8", "FLOAT8_E4M3FN", "FLOAT8_E5M2", "HIFLOAT8")
STEPS, ZEROS = data.between(0.1, 2), data.between(-8, 8)
# A row's scale is a peak over 127 or more, so the standard's `atol` would be a large part of it.
SMALL_SCALES = ROUNDED._replace(relative=True)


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
    y = y.times(flat(smooth))
    if not y.values.size:
        return None, None
    return by_row_peaks(y.values, y.error(call), held_as(dtype))


def by_row_peaks(values: Any, error: Any, dtype: str) -> tuple[Any, Any]:
    """The levels and the scales. A level has the error of its value and that of the row's peak."""
    sizes = np.abs(values)
    peaks, peak_error = sizes.max(-1, keepdims=True), error.max(-1, keepdims=True)
    levels, scales, _ = dynamically(values, dtype, np.nan_to_num(error / sizes) + peak_error / peaks)
    scales.slack = np.where(peaks > 0, scales.values * peak_error / peaks, np.inf)
    return levels, scales


def norm_call(sample: Sample, level_dtypes: tuple[str, ...] = ("INT8",), multiple: int = 1) -> dict[str, Any]:
    """The arguments that most quantized norms have, with one scale for each row among the outputs."""
    level_dtype, dtype = sample.choice(*level_dtypes), sample.choice("FLOAT16", "BF16")
    dtype = "FLOAT16" if sample.soc == "310P" else dtype
    multiple = max(multiple, {"INT32": 8}.get(level_dtype, 8 // DTYPES[level_dtype].bits))
    lead: tuple[int, ...]
    if sample.is_large:
        lead, width = (sample.integer(1, 4),), sample.choice(2048, 4096, 5120, 7168)
    else:
        lead, width = (
            tuple(sample.size(most=6) for _ in range(sample.integer(1, 2))),
            sample.size(multiple) * sample.choice(2, 3, 8),
        )
    x, row = sample.tensor((*lead, width), dtype), sample.tensor((width,), dtype)
    levels = sample.tensor((*lead, width // 8 if level_dtype == "INT32" else width), level_dtype)
    return {
        **dict.fromkeys(("x", "other", "total"), x),
        "gamma": row,
        "beta": row if sample.chance(0.7) else None,
        "smooth": row if sample.chance() else None,
        "out": levels,
        "out2": levels,
        "code": DTYPES[level_dtype].code,
        **dict.fromkeys(("outScale", "outScale2"), sample.tensor(lead, "FLOAT")),
        "rstd": sample.tensor((*lead, 1), "FLOAT"),
        "withRstd": sample.chance(),
        "eps": sample.choice(1e-6, 1e-5, 0.1),
        "divide": not sample.chance(),
    }
