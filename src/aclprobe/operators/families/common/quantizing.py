"""Rounding to a narrow dtype. In these operators an INT32 tensor holds packed INT4 values."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.storage import INT4_PER_INT32, pack_int4
from aclprobe.operators import Levels, Loose, NamedCall, data
from aclprobe.operators.families.common import rounding as narrow
from aclprobe.operators.families.common.blocks import AxisBlocks, peaks_of, spread_over

PACKED_INT4 = "INT4 in INT32"  # in the place of a dtype
THROUGH_FLOAT16 = 2.0**-10  # the cast to an 8-bit integer may go by way of FLOAT16


def packed_shape(shape: str, out: str = "out") -> str:
    return f"({shape}[:-1] + ({shape}[-1] // {INT4_PER_INT32},) if {out}.dtype == INT32 else {shape})"


def packing_rule(shape: str, out: str = "out") -> str:
    return f"{out}.dtype != INT32 or {shape}[-1] % {INT4_PER_INT32} == 0"


def value_range(dtype: str) -> tuple[float, float]:
    return narrow.value_range("INT4" if dtype == PACKED_INT4 else dtype)


def names_the_dtype(code: str, *dtypes: str, out: str = "out") -> list[str]:
    """The rules of an integer argument that gives an output's dtype by its code."""
    codes = tuple(DTYPES[dtype].code for dtype in dtypes)
    return [f"{code} in {codes}", *(f"{code} != {DTYPES[dtype].code} or {out}.dtype == {dtype}" for dtype in dtypes)]


def any_nibbles(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Small numbers would leave most of the eight INT4 values in an INT32 at 0 or -1."""
    if tensor.dtype != "INT32":
        return draw.values(tensor)
    return (draw.fractions(tensor.shape) * 2.0**32 - 2.0**31).astype(np.int32)


def quantized(values: Any, error: Any, dtype: str, rounding: str = "rint") -> Loose:
    """Rounded and saturated. A value within `error` of a step may land on either side; a NaN, anywhere.

    So may a value past the range of an 8-bit float, whose cast need not saturate.
    """
    if dtype == PACKED_INT4:
        nibbles = quantized(values, error, "INT4", rounding)
        words = pack_int4(nibbles.values.reshape(-1))
        return Loose(words, lambda: nibbles.computed_slack().reshape(-1, INT4_PER_INT32).any(1))
    levels, is_float = narrow.rounded(values, dtype, rounding), dtype in narrow.NARROW_FLOATS

    def slack() -> Any:
        low, high = narrow.rounded_range(values - error, values + error, dtype, rounding)
        is_defined = np.isfinite(values + error)
        if is_float and DTYPES[dtype].bits == 8:
            is_defined &= np.abs(values) - error <= value_range(dtype)[1]
        return np.where(is_defined, np.maximum(high - levels, levels - low), np.inf)

    return Levels(levels if is_float else levels.astype(np.int64), slack)


def shifted_levels(scaled: Any, zero: Any, dtype: str, rounding: str = "rint") -> Loose:
    """The last step of static quantization."""
    return quantized(scaled + zero, THROUGH_FLOAT16 * (np.abs(scaled) + np.abs(zero * 1.0)), dtype, rounding)


def held_as(dtype: str) -> str:
    """What to quantize to, for a tensor where INT32 stands for INT4."""
    return PACKED_INT4 if dtype == "INT32" else dtype


def dynamically(
    x: Any, dtype: str, noise: float, axis: Any = -1, symmetric: bool = True, largest: float = 0, rounding: str = "rint"
) -> tuple[Any, Any, Any]:
    """The levels, scales and offsets that spread each lane along `axis` over the dtype's range, or up to `largest`."""
    least, greatest = (-largest, largest) if largest else value_range(dtype)
    if not x.size:
        return None, None, None
    if symmetric:
        scale, offset = np.abs(x).max(axis, keepdims=True) / greatest, 0
    else:
        scale = np.ptp(x, axis, keepdims=True) / (greatest - least)
        offset = greatest - x.max(axis, keepdims=True) / scale
    levels = quantized(x / scale + offset, noise * (np.abs(x / scale) + np.abs(offset)), dtype, rounding)
    # The pages do not say what a lane without any spread gets.
    return levels, Loose(scale, scale == 0), None if symmetric else Loose(offset, scale == 0)


def by_blocks(
    x: Any,
    dtype: str,
    noise: float,
    cuts: list[AxisBlocks],
    rounding: str = "rint",
    largest: float = 0,
    scale_range: tuple[float, float] = (0, np.inf),
) -> tuple[Any, Any]:
    """Like `dynamically` with symmetry, for each block. The places between groups of scales may hold anything."""
    if not x.size:
        return None, None
    peaks = peaks_of(np.abs(x), cuts)
    scales = np.clip(peaks / (largest or value_range(dtype)[1]), *scale_range)
    scaled = x / spread_over(scales, cuts)
    is_open = (scales == 0) | ~np.isfinite(peaks)  # some kernels leave inf and NaN out of the peak
    for blocks in cuts:
        scales, is_open = blocks.placed(scales, 0), blocks.placed(is_open, 1) != 0
    return quantized(scaled, noise * np.abs(scaled), dtype, rounding), Loose(scales, is_open)
