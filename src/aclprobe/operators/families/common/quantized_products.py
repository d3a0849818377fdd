"""The product of two quantized matrices, in every mode. The dtypes and the ranks of the scales tell the mode.

`a` has the scale `perRow`, and `b` the scale `scale`.
"""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import CLOSE, Loose, NamedCall, Tolerance, data
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16
from aclprobe.operators.families.common.rounding import rounded
from aclprobe.operators.families.common.scales import (
    MX_GROUP,
    OFFSET,
    dequantized,
    mx_per_element,
    mx_scales,
    per_element,
    product_scales,
    scale_and_offset,
)
from aclprobe.operators.families.common.weights import any_packed, flipped, of_whole_matrix, unpacked, unpacked_shape
from aclprobe.operators.tolerance import FLOAT32_NOISE

BLOCK, INT4_GROUP = 128, 256  # this many values along an axis share a scale
_INT4 = ("INT4", "INT32")
_CENTRE = 8  # an INT8 is split into two INT4 values, and the lower one is moved by this much to make it signed
ROWS, COLUMNS = "out.shape[-2]", "out.shape[-1]"


def quantized_product(
    *,
    a: Any,
    b: Any,
    scale: Any,
    call: NamedCall,
    perRow: Any = None,
    offset: Any = None,
    bias: Any = None,
    outScale: Any = None,
    outOffset: Any = None,
    flipA: bool = False,
    flipB: bool = False,
    **_: Any,
) -> Loose:
    a, b = unpacked(a, call.a), unpacked(b, call.b)
    if call.scale.dtype == "FLOAT8_E8M0":
        return summed(mx_restored(a, perRow, flipA, -1), mx_restored(b, scale, flipB, -2), bias)
    a, b = flipped(a, flipA), flipped(b, flipB)
    if outScale is not None:
        # The matrix unit takes the restored weight in the dtype of the other operand.
        restored = rounded(b * per_element(flipped(scale, flipB), b.shape, (MX_GROUP, 1)), call.a.dtype)
        return summed(a, restored * scale_and_offset(outScale)[0], bias)
    if call.b.dtype in _INT4 and call.a.dtype == "INT8":
        return _int8_by_int4(a, _by_int4_group(b, scale, None), perRow, outOffset)
    if scale.ndim == 1:
        return dequantized(a @ b, scale, offset, perRow, bias, call.out.dtype)
    if call.b.dtype in _INT4:
        return summed(a * np.reshape(given(perRow, 1), (-1, 1)), _by_int4_group(b, scale, offset), bias)
    a = a * per_element(flipped(perRow, flipA), a.shape, (BLOCK, BLOCK))
    return summed(a, b * per_element(flipped(scale, flipB), b.shape, (BLOCK, BLOCK)), bias)


def mx_restored(levels: Any, scale: Any, flip: bool, axis: int) -> Any:
    """The matrix with its MX scales applied. `axis` is the summed one, after the flip."""
    stored_axis = -3 - axis if flip else axis
    return flipped(levels * mx_per_element(scale, levels.shape[stored_axis], stored_axis), flip)


def summed(a: Any, b: Any, bias: Any) -> Loose:
    """a @ b + bias, added up in float32."""
    return Loose(a @ b + given(bias, 0), lambda: FLOAT32_NOISE * (np.abs(a) @ np.abs(b)))


def _by_int4_group(b: Any, scale: Any, zero: Any) -> Any:
    def spread(values: Any) -> Any:
        return per_element(np.atleast_2d(values), b.shape, (INT4_GROUP, 1))

    return (b if zero is None else b - spread(zero)) * spread(scale_and_offset(scale)[0])


def _int8_by_int4(a: Any, weight: Any, per_row: Any, correction: Any) -> Loose:
    """The caller's `correction` undoes the move of the lower halves. Each half's product is rounded to FLOAT16."""
    per_row = np.reshape(given(per_row, 1), (-1, 1))
    values = ((a - _CENTRE) @ weight + given(correction, 0)) * per_row
    high = 16 * np.floor(a / 16)

    def slack() -> Any:
        total = 0
        for start in range(0, len(weight), INT4_GROUP):
            group = slice(start, start + INT4_GROUP)
            total += sum(np.abs(half[..., group] @ weight[group]) for half in (high, a - high - _CENTRE))
        return 2 * THROUGH_FLOAT16 * total * per_row

    return Loose(values, slack)


def packed_tolerance(call: NamedCall) -> Tolerance:
    """A FLOAT that holds packed values must not be moved, as that would change its first values altogether."""
    return CLOSE._replace(noise=0) if call.b.dtype == "FLOAT" else CLOSE


def row_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return (mx_scales if tensor.dtype == "FLOAT8_E8M0" else data.between(0.5, 2))(draw, tensor, call)


def column_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """With powers of two, a FLOAT4 weight is restored exactly."""
    is_exact = tensor.dtype == "FLOAT8_E8M0" or call.b.dtype in ("FLOAT4_E2M1", "FLOAT")
    return (mx_scales if is_exact else product_scales)(draw, tensor, call)


def _offsets(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return (data.between(-4, 4) if call.scale.shape[1:] else data.constant(OFFSET))(draw, tensor, call)


def _correction(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if call.a.dtype != "INT8" or call.b.dtype not in _INT4 or 0 in tensor.shape:
        return np.zeros(tensor.shape)
    weight = flipped(unpacked(draw.inputs["b"], call.b), call.flipB)
    return _CENTRE * _by_int4_group(weight, draw.inputs["scale"], None).sum(0)


def product_data(signature: str) -> dict[str, data.Maker]:
    """The makers for those inputs that the signature has."""
    makers: dict[str, data.Maker] = {
        "a": any_packed,
        "b": any_packed,
        "perRow": row_scales,
        "scale": column_scales,
        "offset": _offsets,
        "outScale": product_scales,
        "outOffset": _correction,
    }
    return {name: makers[name] for name in signature.replace("?", "").split() if name in makers}


def product_rules(flip_a: str = "flipA", flip_b: str = "flipB") -> list[str]:
    """Of the two matrices, the bias and the output."""
    a, b = (f"transposed_if({unpacked_shape(name)}, {flip})" for name, flip in (("a", flip_a), ("b", flip_b)))
    return [
        "a.rank >= 2",
        "b.rank >= 2",
        *of_whole_matrix(
            "b",
            f"{b}[-2] == {a}[-1]",
            "broadcastable(a.shape[:-2], b.shape[:-2])",
            f"out.shape == matmul_shape({a}, {b})",
        ),
        f"bias.shape in (({COLUMNS},), (1, {COLUMNS}))"
        f" or (out.rank == 3 and bias.shape == (out.shape[0], 1, {COLUMNS}))",
    ]


def mx_shape(length: str, depth: str, pairs_first: str) -> str:
    """An expression for the shape of one matrix's MX scales. `length` is the axis that is not summed."""
    return f"transposed_if(({length}, ceil_div({depth}, {2 * MX_GROUP})), {pairs_first}) + (2,)"


def mx_rules(depth: str) -> list[str]:
    """The scales have their matrix's batch, or none."""
    return [
        "perRow is not None",
        f"perRow.shape[-3:] == {mx_shape(ROWS, depth, 'flipA')}",
        f"scale.shape[-3:] == {mx_shape(COLUMNS, depth, 'not flipB')}",
        "perRow.shape[:-3] in ((), a.shape[:-2])",
        *of_whole_matrix("b", "scale.shape[:-3] in ((), b.shape[:-2])"),
    ]


def group_sizes(name: str = "groupSize") -> tuple[str, str, str]:
    """Expressions for the rows, the columns and the depth of a group. They share one integer, and 0 means "infer"."""
    return f"{name} // {1 << 32} % 65536", f"{name} // 65536 % 65536", f"{name} % 65536"


def mx_group_rule() -> str:
    rows, columns, depth = group_sizes()
    return f"{rows} <= 1 and {columns} <= 1 and {depth} in (0, {MX_GROUP})"
