"""Quantization as the pages state it, one block at a time, with tables of the values that each dtype holds."""

import math

import ml_dtypes
import numpy as np

from aclprobe.acl.dtypes import DTYPE_BY_CODE

ZERO_SCALE = 2.0**-127


def _of_every_byte(dtype):
    values = np.arange(128, dtype=np.uint8).view(dtype).astype(float)
    return values[np.isfinite(values)]


def _hifloat8():
    bits = {exponent: 3 if abs(exponent) < 4 else 2 if abs(exponent) < 8 else 1 for exponent in range(-15, 15)}
    normal = [2.0**exponent * (1 + step / 2**count) for exponent, count in bits.items() for step in range(2**count)]
    return [0, *2.0 ** np.arange(-22, -15), *normal, 32768]


# From 0 upwards, so that the place of a value is even where its last bit is 0.
MAGNITUDES = {
    "FLOAT8_E4M3FN": _of_every_byte(ml_dtypes.float8_e4m3fn),
    "FLOAT8_E5M2": _of_every_byte(ml_dtypes.float8_e5m2),
    "HIFLOAT8": np.array(_hifloat8()),
    "FLOAT4_E2M1": np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]),
    "FLOAT4_E1M2": np.arange(8) / 4,
    "INT8": np.arange(128.0),
    "INT4": np.arange(8.0),
}


def largest_of(dtype):
    return MAGNITUDES[DTYPE_BY_CODE.get(dtype, dtype)][-1]


def to_levels(values, dtype, mode=None):
    """`dtype` is a name or a code."""
    dtype = DTYPE_BY_CODE.get(dtype, dtype)
    table, values = MAGNITUDES[dtype], np.nan_to_num(values)
    if dtype.startswith("INT"):
        return np.clip(np.rint(values), -table[-1] - 1, table[-1])
    sizes = np.minimum(np.abs(values), table[-1])
    above = np.searchsorted(table, sizes)
    high, low = table[above], table[np.searchsorted(table, sizes, "right") - 1]
    if mode == "floor":
        return np.where(values < 0, -high, low)
    tie_goes_up = above % 2 == 0 if mode in (None, "rint") and dtype != "HIFLOAT8" else True
    return np.sign(values) * np.where(
        (high - sizes < sizes - low) | (high - sizes == sizes - low) & tie_goes_up, high, low
    )


def per_row(x, dtype, mode=None, largest=0):
    scales = np.abs(x).max(-1, keepdims=True, initial=0) / (largest or largest_of(dtype))
    return to_levels(x / scales, dtype, mode), scales[..., 0]


def mx_scale(block, dtype, algorithm=0, largest=0, least_peak=0):
    peak = max(np.abs(block).max(), least_peak)
    if not np.isfinite(peak):
        return np.nan
    if not peak:
        return ZERO_SCALE
    if algorithm == 0:
        return 2.0 ** max(math.floor(math.log2(peak)) - math.floor(math.log2(largest_of(dtype))), -127)
    return 2.0 ** max(math.ceil(math.log2(peak / (largest if algorithm == 2 and largest else largest_of(dtype)))), -127)


def row_blocks(length, size, ends=None, pair=1):
    """The rows of each block with the place of its scale, and the number of places."""
    if ends is None:
        blocks = [(slice(start, start + size), start // size) for start in range(0, length, size)]
        return blocks, pair * math.ceil(length / size / pair)
    blocks = []
    for group, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
        base = pair * (first // (size * pair) + group)
        blocks += [(slice(at, min(at + size, end)), base + (at - first) // size) for at in range(first, end, size)]
    return blocks, pair * (length // (size * pair) + len(ends))


def mx(x, dtype, mode=None, algorithm=0, largest=0, least_peak=0, axis=-1, size=32, ends=None):
    axis %= x.ndim
    blocks, places = row_blocks(x.shape[axis], size, ends, pair=2)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    scaled, scales = np.zeros(x.shape), np.full((*before, places // 2, *after, 2), ZERO_SCALE)
    for outer in np.ndindex(before):
        for inner in np.ndindex(after):
            for rows, place in blocks:
                block = x[(*outer, rows, *inner)]
                scale = mx_scale(block, dtype, algorithm, largest, least_peak)
                scaled[(*outer, rows, *inner)], scales[(*outer, place // 2, *inner, place % 2)] = block / scale, scale
    return to_levels(scaled, dtype, mode), scales


def both_axes(x, *mode, ends=None):
    return *mx(x, *mode), *mx(x, *mode, axis=-2, ends=ends)


def group_of_each_row(counts, rows, numbers=None):
    """The rows after the last group are given group 0."""
    groups = np.repeat(np.arange(len(counts)) if numbers is None else numbers, counts)
    return np.append(groups, np.zeros(rows - len(groups), int))


def in_words(levels):
    """Eight INT4 values in each INT32."""
    nibbles = levels.astype(np.int64).reshape(*levels.shape[:-1], -1, 8) % 16
    return (nibbles * 16 ** np.arange(8)).sum(-1).astype(np.uint32).view(np.int32)
