"""Cutting values into the blocks of a format, and joining them again. Padding is zeros."""

from typing import TYPE_CHECKING, Any

from aclprobe.acl.call import Tensor
from aclprobe.acl.shapes import Shape, contiguous_strides
from aclprobe.acl.storage.layout import BLOCK_ROWS, NZ_FORMATS, blocks_of, is_in_blocks, last_two_swapped

if TYPE_CHECKING:
    from numpy.typing import NDArray

# With N split into N1 and N0 (in the FRACTAL formats) and C into C1 and C0: the order of those axes in memory.
_AXES = {
    "NC1HWC0": (0, 1, 3, 4, 2),
    "NDC1HWC0": (0, 3, 1, 4, 5, 2),
    "FRACTAL_Z": (2, 4, 5, 0, 1, 3),
    "FRACTAL_Z_3D": (4, 2, 5, 6, 0, 1, 3),
}


def to_nz_blocks(matrix: "NDArray[Any]", c0: int) -> "NDArray[Any]":
    """(..., rows, columns) as (..., columns / c0, rows / 16, 16, c0)."""
    return to_blocks(matrix, "FRACTAL_NZ", c0)


def from_nz_blocks(blocks: "NDArray[Any]") -> "NDArray[Any]":
    """Undoes `to_nz_blocks`. The matrix keeps its padding."""
    *batch, across, down, rows, c0 = blocks.shape
    return blocks.swapaxes(-4, -3).swapaxes(-3, -2).reshape(*batch, down * rows, across * c0)


def to_blocks(values: "NDArray[Any]", format: str, c0: int) -> "NDArray[Any]":
    """The values in the order of memory. The axes that a FRACTAL_Z storage shape merges stay apart."""
    import numpy as np

    padded, split, axes = _cuts(values.shape, format, c0)
    if padded != values.shape:
        values, given = np.zeros(padded, values.dtype), values
        values[tuple(map(slice, given.shape))] = given
    return np.ascontiguousarray(values.reshape(split).transpose(axes))


def from_blocks(stored: "NDArray[Any]", shape: Shape, format: str, c0: int) -> "NDArray[Any]":
    """The values of a view of this shape, from those in memory."""
    padded, split, axes = _cuts(shape, format, c0)
    joined = stored.reshape([split[axis] for axis in axes]).transpose([axes.index(at) for at in range(len(axes))])
    return joined.reshape(padded)[tuple(map(slice, shape))]


def block_steps(tensor: Tensor) -> list[tuple[int, int, int]]:
    """For each axis of a view: the size of its blocks, the stride between them, and the stride within one.

    Empty for a tensor that is not in blocks.
    """
    blocks = blocks_of(tensor) if is_in_blocks(tensor) else None
    if blocks is None:
        return []
    shape, c0 = last_two_swapped(tensor.shape) if blocks.transposed else tensor.shape, blocks.shape[-1]
    _, split, axes = _cuts(shape, tensor.format, c0)
    in_memory = contiguous_strides([split[axis] for axis in axes])
    strides = (in_memory[axes.index(at)] for at in range(len(axes)))
    sizes = _block_sizes(len(shape), tensor.format, c0)
    steps = [(sizes.get(at, 1), next(strides), next(strides) if at in sizes else 0) for at in range(len(shape))]
    return [*steps[:-2], steps[-1], steps[-2]] if blocks.transposed else steps


def _block_sizes(rank: int, format: str, c0: int) -> dict[int, int]:
    if format in NZ_FORMATS:
        return {rank - 2: BLOCK_ROWS, rank - 1: c0}
    return {0: BLOCK_ROWS, 1: c0} if format.startswith("FRACTAL") else {1: c0}


def _cuts(shape: Shape, format: str, c0: int) -> tuple[Shape, Shape, Shape]:
    """The shape with its padding, that shape with each blocked axis split in two, and their order in memory."""
    block_of, row = _block_sizes(len(shape), format, c0), len(shape) - 2
    axes = (*range(row), row + 2, row, row + 1, row + 3) if format in NZ_FORMATS else _AXES[format]
    padded = tuple(size + -size % block_of.get(at, 1) for at, size in enumerate(shape))
    parts = [(size // block_of[at], block_of[at]) if at in block_of else (size,) for at, size in enumerate(padded)]
    return padded, sum(parts, ()), axes
