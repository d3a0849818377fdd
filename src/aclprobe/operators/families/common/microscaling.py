"""MX quantization: each block of values shares a power of two as its scale, which is held as FLOAT8_E8M0.

The scales of two neighbouring blocks lie side by side on a new last axis. So along an axis that is not the last, the
rows of scales are interleaved in pairs.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from aclprobe.operators import Levels, NamedCall
from aclprobe.operators.families.common.blocks import AxisBlocks, blocks_along, peaks_of, spread_over
from aclprobe.operators.families.common.quantizing import names_the_dtype
from aclprobe.operators.families.common.rounding import NARROW_FLOATS, floor_log2, rounded, rounded_range

MX_BLOCK = 32
_EXPONENT_LIMIT = 127
ZERO_SCALE = 2.0**-_EXPONENT_LIMIT  # all its bits are 0: the scale of a block of zeros, and the padding
# By algorithm, how far a device's peak may be below and above. It multiplies by a rounded reciprocal of the largest
# value, and for algorithm 2 it may cut the peak to BF16 first.
_PEAK_NOISE = ((0, 0), (2.0**-22, 2.0**-22), (2.0**-7, 2.0**-22))


class MxMode(NamedTuple):
    dtype: str
    rounding: str | None = None  # None is "rint"
    # 0 rounds the exponent down, as the OCP standard does, so a block's peak may saturate. 1 and 2 round it up.
    algorithm: int = 0
    largest: float = 0  # for algorithm 2: what the peak is scaled to at most; 0 is the dtype's largest value
    least_peak: float = 0  # for algorithm 1: a lower peak counts as this


def mx_mode(call: NamedCall) -> MxMode:
    """From the arguments that have the names of its fields. Older versions of an operator lack some."""
    options: dict[str, Any] = {name: getattr(call, name, default) for name, default in MxMode._field_defaults.items()}
    return MxMode(call.out.dtype, **options)


def mx_rules(*dtypes: str, algorithms: tuple[int, ...] = (0, 1)) -> list[str]:
    """What such a mode needs to have a meaning."""
    rules = ["rounding is None or rounding in ('rint', 'floor', 'round')", *names_the_dtype("code", *dtypes)]
    return [*rules, f"algorithm in {algorithms}"] if algorithms else rules


def mx_scale_shape(shape: str, axis: str = "-1", block: str | int = MX_BLOCK, groups: str | None = None) -> str:
    """An expression for the shape of the scales. `groups` names the tensor of group ends along the axis."""
    span = 2 * block if isinstance(block, int) else f"2 * {block}"
    pairs = f"{shape}[{axis}] // ({span}) + {groups}.numel" if groups else f"ceil_div({shape}[{axis}], {span})"
    after = {"-1": "", "-2": f" + {shape}[-1:]"}.get(axis, f" + {shape}[{axis}:][1:]")
    return f"({shape}[:{axis}] + ({pairs},){after} + (2,))"


def mx_quantized(
    x: Any, mode: MxMode, error: Any = 0, axis: int = -1, block: int = MX_BLOCK, ends: Any = None
) -> tuple[Any, Any]:
    """The levels and the scales. `error` is how far a device's `x` may be from this one, and `ends` are of groups."""
    if not x.size:
        return None, None
    blocks = blocks_along(x.shape, axis, block, ends, multiple=2)
    levels, scales = mx_blocks(x, mode, error, [blocks])
    return levels, in_pairs(scales, blocks)


def mx_along_both_axes(x: Any, mode: MxMode, error: Any = 0, ends: Any = None) -> tuple[Any, ...]:
    """The levels and scales for blocks along the rows, and then for blocks down the columns, where the groups count."""
    return *mx_quantized(x, mode, error), *mx_quantized(x, mode, error, -2, ends=ends)


def both_axes_shapes(shape: str, groups: str | None = None) -> dict[str, str]:
    """Expressions for the shapes of those four results. The tensor that `groups` names may be null."""
    down = mx_scale_shape(shape, "-2")
    if groups:
        down = f"{down} if {groups} is None else {mx_scale_shape(shape, '-2', groups=groups)}"
    return {"out": shape, "scale": mx_scale_shape(shape), "outDown": shape, "scaleDown": down}


def mx_blocks(x: Any, mode: MxMode, error: Any, cuts: list[AxisBlocks]) -> tuple[Levels, Levels]:
    """The levels, and one scale for each block. A block that holds inf or NaN has the scale NaN, and any levels."""
    rounding = mode.rounding or "rint"
    peaks = peaks_of(np.abs(x), cuts)
    exponents, is_finite = _shared_exponents(peaks, mode), np.isfinite(peaks)
    levels = rounded(np.ldexp(x, -spread_over(exponents, cuts)), mode.dtype, rounding)

    @cache
    def exponent_range() -> list[Any]:
        below, above = _PEAK_NOISE[mode.algorithm]
        low, high = peaks_of(np.maximum(np.abs(x) - error, 0), cuts), peaks_of(np.abs(x) + error, cuts)
        return [_shared_exponents(each, mode) for each in (low * (1 - below), high * (1 + above))]

    def slack_of_levels() -> Any:
        slack = np.where(spread_over(is_finite, cuts), 0, np.inf)
        for each in exponent_range():
            shift = -spread_over(each, cuts)
            low, high = rounded_range(np.ldexp(x - error, shift), np.ldexp(x + error, shift), mode.dtype, rounding)
            slack = np.maximum(slack, np.maximum(high - levels, levels - low))
        return slack

    def slack_of_scales() -> Any:
        low, high = exponent_range()
        return np.where(is_finite, np.maximum(2.0**high - 2.0**exponents, 2.0**exponents - 2.0**low), 0)

    return Levels(levels, slack_of_levels), Levels(np.where(is_finite, 2.0**exponents, np.nan), slack_of_scales)


def _shared_exponents(peaks: Any, mode: MxMode) -> Any:
    largest = NARROW_FLOATS[mode.dtype].largest
    if mode.algorithm == 0:
        exponents = floor_log2(peaks) - floor_log2(largest)
    else:
        peaks = np.maximum(peaks.astype(np.float64), mode.least_peak if mode.algorithm == 1 else 0)
        fraction, exponents = np.frexp(peaks / (mode.largest if mode.algorithm == 2 and mode.largest else largest))
        exponents = exponents - (fraction == 0.5)
    return np.clip(np.where(peaks == 0, -_EXPONENT_LIMIT, exponents), -_EXPONENT_LIMIT, _EXPONENT_LIMIT)


def in_pairs(scales: Levels, blocks: AxisBlocks) -> Levels:
    """One scale for each block, as a tensor holds them. The pairs in the gaps between groups may hold anything."""

    def paired(values: Any, filler: float) -> Any:
        rows = np.moveaxis(blocks.placed(values, filler), blocks.axis, -1)
        return np.moveaxis(rows.reshape(*rows.shape[:-1], -1, 2), -2, blocks.axis - 1)

    def slack() -> Any:
        is_used = paired(np.ones(scales.values.shape), 0).any(-1, keepdims=True)
        return np.where(is_used, paired(scales.computed_slack(), 0), np.inf)

    return Levels(paired(scales.values, ZERO_SCALE), slack)


def mx_dequantized(levels: Any, scales: Any, axis: int = -1, block: int = MX_BLOCK) -> Any:
    """The values that levels and their scales, in pairs, stand for."""
    axis %= levels.ndim
    rows = np.moveaxis(scales, -1, axis + 1).reshape(*levels.shape[:axis], -1, *levels.shape[axis + 1 :])
    return levels * rows.take(np.arange(levels.shape[axis]) // block, axis)
