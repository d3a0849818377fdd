"""The product of one expert's weight with its rows, under each kind of scale."""

from typing import Any

import numpy as np

from aclprobe.operators import Loose
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16
from aclprobe.operators.families.common.scales import dequantized, mx_per_element, per_element, scale_and_offset
from aclprobe.operators.families.products._groups import Spans, by_rows, joined, of_expert
from aclprobe.operators.families.products._weights import LOW_HALF_SHIFT, MX_PAIR, mx_pairs
from aclprobe.operators.tolerance import FLOAT32_NOISE

BLOCK = 128  # the side of a block of FLOAT8 weights that share a scale
STEEPEST = 1.13  # the greatest slope of ReLU, GELU and SiLU
_DEVIATIONS = 4  # times the root of the summed squares of bounds, which is more than six standard deviations


def for_weight(scale: Any, weight: Any, block: int = 0) -> Any:
    """One weight's scales by tensor, channel, group or block, or its MX scales, so that they broadcast to it."""
    if scale.ndim < 2:
        return scale.reshape(-1)
    if scale.ndim == 2:
        return per_element(scale, weight.shape, (block, block))
    # The scales of a transposed weight may come in the order of memory.
    is_in_order = scale.shape[1] == weight.shape[1] and scale.shape[0] == mx_pairs(len(weight))
    return mx_per_element(scale if is_in_order else scale.swapaxes(0, 1), len(weight), -2)


def scaled_product(
    x: Any, weight: Any, scale: Any, per_row: Any, bias: Any, dtype: str = "FLOAT", noise: float = FLOAT32_NOISE
) -> Loose:
    """`noise` is the relative error of each term. Scales that change along the summed axis go into the factors."""
    is_whole = x.dtype.kind == "i"
    if is_whole:
        x = x.astype(np.float64)
    if per_row is not None and per_row.ndim > 1:
        depth = x.shape[1]
        x = x * (mx_per_element(per_row, depth, -1) if per_row.ndim == 3 else per_element(per_row, x.shape, (1, BLOCK)))
        per_row = None
    if scale is not None and scale.ndim > 1:
        weight, scale = weight * for_weight(scale, weight, BLOCK), None
    weight = weight.astype(x.dtype, copy=False)
    if scale is None and not is_whole:
        return Loose(x @ weight + given(bias, 0), lambda: noise * (np.abs(x) @ np.abs(weight)))
    scale = given(scale, np.ones(1)).reshape(-1)
    per_row = None if per_row is None else per_row.reshape(-1)
    result = dequantized(x @ weight, scale, None, per_row, bias, dtype)
    if is_whole:
        return result

    def slack() -> Any:
        terms = dequantized(np.abs(x) @ np.abs(weight), scale, None, per_row, None, dtype).values
        return result.computed_slack() + noise * np.abs(terms)

    return Loose(result.values, slack)


def int4_product(x: Any, weight: Any, scale: Any, per_row: Any, bias: Any, offset: Any) -> Loose:
    """With a bias, x is INT8 and is multiplied as two INT4 halves. The bias makes up for the shift of the low one."""
    factors = scale_and_offset(scale)[0].reshape(-1, weight.shape[1]).astype(np.float64)
    weight = weight * per_element(factors, weight.shape)
    halves = [x] if bias is None else [x & ~15, (x & 15) - LOW_HALF_SHIFT]
    values = sum(half.astype(np.float64) for half in halves) @ weight + given(bias, 0)
    if offset is not None:
        values = values + x.sum(1, np.float64, keepdims=True) * offset.reshape(-1)
    row_factors = 1 if per_row is None else per_row[:, None]

    def slack() -> Any:
        """The sum of each group is rounded to FLOAT16."""
        groups = weight.reshape(len(factors), -1, weight.shape[1])
        sums = (half.reshape(len(x), *groups.shape[:2]).swapaxes(0, 1).astype(np.float64) @ groups for half in halves)
        return 2 * THROUGH_FLOAT16 * (sum(np.abs(each).sum(0) for each in sums) + np.abs(values)) * np.abs(row_factors)

    return Loose(values * row_factors, slack)


def routed_product(
    x: Any, weight: Any, spans: Spans, scale: Any, per_row: Any, bias: Any = None, offset: Any = None
) -> Loose:
    """Each row times the weight of its expert, dequantized. Only INT4 weights have their scales in words."""

    def product(expert: int, rows: slice) -> Loose:
        operands = x[rows], weight[expert], scale[expert], of_rows(per_row, rows), of_expert(bias, expert)
        if scale[expert].dtype.kind != "f":
            return int4_product(*operands, of_expert(offset, expert))
        return scaled_product(*operands)

    return by_rows(spans, len(x), product)


def of_rows(per_row: Any, rows: slice) -> Any:
    return None if per_row is None else per_row[rows]


def depth_products(x: Any, weight: Any, spans: Spans, scale: Any = None, per_row: Any = None) -> Loose:
    """One product for each part of the summed axis. The matrices stand one below another."""
    blocks = len(weight) // BLOCK + len(spans)
    is_mx = scale is not None and scale.ndim == 3
    is_blocked = scale is not None and scale.shape == (blocks, -(-weight.shape[1] // BLOCK))
    is_blocked = is_blocked and per_row is not None and per_row.shape == (len(x), blocks)

    def product(group: int, part: slice) -> Loose:
        if not is_mx and not is_blocked:
            return scaled_product(x[:, part], weight[part], of_expert(scale, group), of_expert(per_row, group), None)
        # Each group's scales begin at a place that does not depend on how the elements before it are grouped.
        length = MX_PAIR if is_mx else BLOCK
        first = part.start // length + group
        places = slice(first, first - (part.start - part.stop) // length)
        return scaled_product(x[:, part], weight[part], scale[places], per_row[:, places], None)

    return joined([product(*span) for span in spans], len(spans) * len(x))


def carried_error(error: Any, weight: Any) -> Any:
    """The error of a product whose left factor has these errors. They are roundings, so they mostly cancel."""
    weight = np.abs(weight.astype(np.float64))
    return np.minimum(error @ weight, _DEVIATIONS * np.sqrt(np.square(error) @ np.square(weight)))
