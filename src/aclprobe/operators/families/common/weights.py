"""How the matrices of a product are described: packed, transposed, or in blocks.

An INT32 tensor holds eight INT4 values in each element, and a FLOAT tensor eight FLOAT4_E2M1 values. They are packed
along the axis that is the last in memory.
"""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.storage import INT4_PER_INT32, numpy_dtype, storage_shape, unpack_int4
from aclprobe.acl.storage.layout import last_two_swapped
from aclprobe.operators import NamedCall, data
from aclprobe.operators.families.common.quantizing import any_nibbles
from aclprobe.operators.samples import Sample

PACKED = ("INT32", "FLOAT")
_HIDDEN_SIZES = (4096, 7168, 5120, 2048, 3584, 8192)
_TOP_EXPONENT_BIT, _EXPONENT_BITS = 1 << 30, 0x7F800000  # of a float32


def shows_blocks(name: str) -> str:
    """An expression: whether the view is the shape of the blocks. That does not tell the sizes of the matrix."""
    return f"(private({name}) and {name}.rank >= 4 and {name}.storage == {name}.shape)"


def of_whole_matrix(name: str, *rules: str) -> list[str]:
    """The rules, for a weight whose view is the matrix."""
    return [f"{shows_blocks(name)} or ({rule})" for rule in rules]


def unpacked_shape(name: str) -> str:
    """An expression for the shape of the values that a tensor holds."""
    rows, columns = f"{name}.shape[-2]", f"{name}.shape[-1]"
    is_transposed = f"{name}.strides[-2] == 1 and not {name}.contiguous"
    matrix = f"({rows} * {INT4_PER_INT32}, {columns}) if {is_transposed} else ({rows}, {columns} * {INT4_PER_INT32})"
    return f"({name}.shape[:-2] + ({matrix}) if {name}.dtype in (INT32, FLOAT) else {name}.shape)"


def flipped(values: Any, flip: bool) -> Any:
    return values.swapaxes(-1, -2) if flip else values


def float4_values(codes: Any, dtype: Any) -> Any:
    """The FLOAT4_E2M1 values in the low bits of these bytes."""
    return (codes & 0xF).view(numpy_dtype("FLOAT4_E2M1")).astype(dtype)


def unpacked(values: Any, tensor: Tensor) -> Any:
    """The values as floats. Integers become float64, in which their sums are exact."""
    if tensor.dtype in PACKED:
        is_transposed = tensor.view_strides[-2] == 1 and not tensor.contiguous
        words = flipped(values, is_transposed)
        if tensor.dtype == "INT32":
            nibbles = unpack_int4(words)
        else:
            nibbles = float4_values(unpack_int4(words.astype(np.float32).view(np.int32)), words.dtype)
        values = flipped(nibbles, is_transposed)
    return values if values.dtype.kind == "f" else values.astype(np.float64)


def any_packed(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Any values, packed or not. No FLOAT word reads as NaN, whose bits would not survive a cast."""
    if tensor.dtype != "FLOAT":
        return any_nibbles(draw, tensor, call)
    words = any_nibbles(draw, Tensor(tensor.shape, "INT32", tensor.format), call)
    return np.where(words & _EXPONENT_BITS == _EXPONENT_BITS, words ^ _TOP_EXPONENT_BIT, words).view(np.float32)


def product_sizes(sample: Sample, depth_step: int = 1, column_step: int = 1) -> tuple[int, int, int]:
    """The rows, the summed axis and the columns of a product. No axis of the weight is 1, which blocks rule out."""
    if not sample.is_large:
        depth, columns = (sample.size(step) for step in (depth_step, column_step))
        return sample.size(), depth + (depth == 1), columns + (columns == 1)
    depth = sample.choice(*(size for size in _HIDDEN_SIZES if size % depth_step == 0))
    columns = max(sample.budget // depth, 2)
    return sample.choice(1, 7, 16, 33), depth, columns + -columns % column_step


def matrix(
    sample: Sample, shape: tuple[int, ...], dtype: str, format: str = "ND", transposed: bool = False, c0: int = 0
) -> Tensor:
    """A tensor whose view has this shape. With `transposed`, its transpose lies in memory."""
    stored = last_two_swapped(shape) if transposed else shape
    tensor = sample.tensor(stored, dtype, format)
    blocks = storage_shape(stored, dtype, format, c0)
    if not transposed:
        return Tensor(shape, dtype, format, None, 0, blocks)
    return Tensor(shape, dtype, format, last_two_swapped(tensor.view_strides), 0, blocks or stored)


def packed_matrix(
    sample: Sample, shape: tuple[int, ...], dtype: str, format: str = "ND", transposed: bool = False, c0: int = 0
) -> Tensor:
    """Like `matrix`, where `shape` and `c0` count the values, which may be packed."""
    if dtype in PACKED:
        *batch, rows, columns = shape
        shape = (*batch, rows // INT4_PER_INT32, columns) if transposed else (*batch, rows, columns // INT4_PER_INT32)
        c0 //= INT4_PER_INT32
    return matrix(sample, shape, dtype, format, transposed, c0)
