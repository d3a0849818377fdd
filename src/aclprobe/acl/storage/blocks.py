"""Cutting values into the blocks of a format, and joining them again. Padding is zeros."""

from typing import TYPE_CHECKING, Any

from aclprobe.acl.shapes import Shape
from aclprobe.acl.storage.layout import BLOCK_ROWS, NZ_FORMATS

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


def _cuts(shape: Shape, format: str, c0: int) -> tuple[Shape, Shape, Shape]:
    """The shape with its padding, that shape with each blocked axis split in two, and their order in memory."""
    if format in NZ_FORMATS:
        row = len(shape) - 2
        block_of, axes = {row: BLOCK_ROWS, row + 1: c0}, (*range(row), row + 2, row, row + 1, row + 3)
    else:
        block_of, axes = {0: BLOCK_ROWS, 1: c0} if format.startswith("FRACTAL") else {1: c0}, _AXES[format]
    padded = tuple(size + -size % block_of.get(at, 1) for at, size in enumerate(shape))
    parts = [(size // block_of[at], block_of[at]) if at in block_of else (size,) for at, size in enumerate(padded)]
    return padded, sum(parts, ()), axes
