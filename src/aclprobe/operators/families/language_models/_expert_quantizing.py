"""The ways in which tokens are quantized on the way to their experts, by the number of the mode."""

from typing import Any

import numpy as np

from aclprobe.operators import Levels, NamedCall
from aclprobe.operators.families.common.blocks import blocks_along
from aclprobe.operators.families.common.microscaling import ZERO_SCALE, MxMode, mx_blocks, mx_quantized
from aclprobe.operators.families.common.quantizing import (
    THROUGH_FLOAT16,
    by_blocks,
    dynamically,
    quantized,
    shifted_levels,
)
from aclprobe.operators.tolerance import FLOAT32_NOISE

UNQUANTIZED, STATIC, DYNAMIC, DYNAMIC_INT4 = -1, 0, 1, 13
CAST, PER_TENSOR, PER_TOKEN = 6, 7, 8  # to HIFLOAT8
MXFP8, MXFP4 = (2, 3, 16, 17), 9
GROUPS, BLOCKS = (4, 5, 14, 15), (11, 12)  # of 128 elements; a group's scale is a power of two
MODE_DTYPES = {
    **dict.fromkeys((STATIC, DYNAMIC), "INT8"),
    **dict.fromkeys((2, 4, 11, 14, 16), "FLOAT8_E5M2"),
    **dict.fromkeys((3, 5, 12, 15, 17), "FLOAT8_E4M3FN"),
    **dict.fromkeys((CAST, PER_TENSOR, PER_TOKEN), "HIFLOAT8"),
    MXFP4: "FLOAT4_E2M1",
    DYNAMIC_INT4: "INT4",
}
_LEAST_PEAKS = dict.fromkeys((14, 15, 16, 17), 1e-4)
_GROUP = 128
_BF16_TRUNCATION = 2.0**-7


def expanded(x: Any, tokens: Any, experts: Any, scale: Any, offset: Any, call: NamedCall) -> tuple[Any, Any]:
    """Each token's row as its expert gets it, and the row's scales."""
    mode, dtype, rows = call.quantMode, call.out.dtype, x[tokens]
    if mode == UNQUANTIZED:
        return Levels(rows, 0) if x.size else None, None if scale is None else Levels(scale[tokens], 0)
    if not x.size:
        return None, None
    if mode == STATIC:
        return shifted_levels(rows * scale, offset, dtype), None
    if mode in (DYNAMIC, DYNAMIC_INT4):
        return dynamically(rows * (1 if scale is None else scale[experts % len(scale)]), dtype, THROUGH_FLOAT16)[:2]
    if mode == PER_TOKEN:
        return dynamically(rows, dtype, FLOAT32_NOISE, rounding="round")[:2]
    if mode in (CAST, PER_TENSOR):
        rows = rows if mode == CAST else rows * scale
        return quantized(rows, FLOAT32_NOISE * np.abs(rows), dtype, "round"), None
    return by_blocks_of_rows(rows, mode, call.x.dtype) if rows.size else (None, None)


def by_blocks_of_rows(rows: Any, mode: int, source: str) -> tuple[Any, Any]:
    """The kernels round an exponent up for FLOAT8 and down for FLOAT4. For MX they may cut FLOAT16 to BF16 first."""
    dtype = MODE_DTYPES[mode]
    if mode in BLOCKS:
        return by_blocks(rows, dtype, FLOAT32_NOISE, [blocks_along(rows.shape, -1, _GROUP, multiple=2)])
    rule = MxMode(dtype, algorithm=int(mode != MXFP4), least_peak=_LEAST_PEAKS.get(mode, 0))
    if mode not in GROUPS:
        return mx_quantized(rows, rule, _BF16_TRUNCATION * np.abs(rows) if source == "FLOAT16" else 0)
    levels, scales = mx_blocks(rows, rule, 0, [blocks_along(rows.shape, -1, _GROUP)])
    return levels, Levels(scales.values, lambda: np.where(scales.values == ZERO_SCALE, np.inf, scales.computed_slack()))


def row_scales_shape(mode: int, width: int) -> tuple[int, ...]:
    if mode in MXFP8 or mode == MXFP4:
        return (-(-width // 64), 2) if mode == MXFP4 else (2 * -(-width // 64),)
    return (-(-width // _GROUP),) if mode in GROUPS else (-(-width // (2 * _GROUP)), 2) if mode in BLOCKS else ()


def row_scales_rules(scales: str, rows: str) -> list[str]:
    """The same shapes, for the modes that have several scales in a row."""
    shapes = {
        MXFP8: "2 * ceil_div(x.shape[1], 64)",
        (MXFP4,): "ceil_div(x.shape[1], 64), 2",
        GROUPS: f"ceil_div(x.shape[1], {_GROUP})",
        BLOCKS: f"ceil_div(x.shape[1], {2 * _GROUP}), 2",
    }
    return [f"quantMode not in {modes} or {scales}.shape == ({rows}, {shape})" for modes, shape in shapes.items()]
