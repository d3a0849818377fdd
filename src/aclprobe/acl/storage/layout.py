"""Where a tensor's elements lie: storage shapes, blocks, and sizes in bytes."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from aclprobe.acl.call import Scalar, Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.acl.shapes import Shape, view_span
from aclprobe.acl.storage.elements import REPRESENTABLE_DTYPES

BLOCK_ROWS = 16
_BLOCK_ROW_BITS = 256  # the elements in one row of a block are called C0
_NAMED_C0 = {f"FRACTAL_NZ_C0_{c0}": c0 for c0 in (2, 4, 8, 16, 32)}
NZ_FORMATS = frozenset({"FRACTAL_NZ", *_NAMED_C0})
UNREPRESENTABLE = frozenset(DTYPES.keys() - REPRESENTABLE_DTYPES.keys())
_LEAST_BLOCK_RANK = 4


class Blocks(NamedTuple):
    """How a view is cut up."""

    shape: Shape
    transposed: bool = False  # the view is the transpose of the matrix in the blocks


def usual_c0(dtype: str) -> int:
    return _BLOCK_ROW_BITS // DTYPES[dtype].bits


def storage_shape(shape: Shape, dtype: str, format: str, c0: int | None = None) -> Shape | None:
    """The blocks that hold a view of this shape, as aclnnNpuFormatCastCalculateSizeAndFormat gives them.

    None where the format has no blocks, or none for this rank. A view with channels is taken as NCHW or NCDHW.
    """
    if format not in PRIVATE_FORMATS:
        return None
    c0 = c0 or _NAMED_C0.get(format) or usual_c0(dtype)
    match format, shape:
        case _, (*batch, rows, columns) if format in NZ_FORMATS:
            return (*batch, _count(columns, c0), _count(rows, BLOCK_ROWS), BLOCK_ROWS, c0)
        case "NC1HWC0", (n, c, h, w):
            return n, _count(c, c0), h, w, c0
        case "NDC1HWC0", (n, c, d, h, w):
            return n, d, _count(c, c0), h, w, c0
        case ("FRACTAL_Z", (n, c, _, _)) | ("FRACTAL_Z_3D", (n, c, _, _, _)):
            return _count(c, c0) * prod(shape[2:]), _count(n, BLOCK_ROWS), BLOCK_ROWS, c0
    return None


def blocked_formats(tensor: Tensor) -> list[str]:
    """The common blocked formats that can hold it. FRACTAL_NZ is always there: callers try it at any rank."""
    others = ("NC1HWC0", "NDC1HWC0", "FRACTAL_Z", "FRACTAL_Z_3D")
    return ["FRACTAL_NZ", *(name for name in others if storage_shape(tensor.shape, tensor.dtype, name))]


def _count(size: int, block: int) -> int:
    return -(-size // block)


def dense_tensor(shape: Shape, dtype: str, format: str) -> Tensor:
    """A tensor with no gaps and no offset."""
    return Tensor(shape, dtype, format, None, 0, storage_shape(shape, dtype, format))


def allows_gaps(tensor: Tensor) -> bool:
    """Whether strides and an offset can pick out single elements. They cannot in blocks, or within a byte."""
    return tensor.format not in PRIVATE_FORMATS and DTYPES[tensor.dtype].bits >= 8


def view_fits(tensor: Tensor) -> bool:
    """Whether no size is negative, and every element of the view is inside the storage."""
    if tensor.strides is None and not tensor.offset and tensor.storage_shape is None:
        return not tensor.shape or min(tensor.shape) >= 0
    storage = tensor.storage
    if min((*tensor.shape, *storage), default=0) < 0:
        return False
    first, stop = view_span(tensor.shape, tensor.view_strides, tensor.offset)
    return first == stop or (first >= 0 and stop <= prod(storage))


def last_two_swapped(sizes: Shape) -> Shape:
    return sizes[:-2] + sizes[-2:][::-1]


def is_in_blocks(tensor: Tensor) -> bool:
    """Whether its view is not what lies in memory. Some callers give the shape of the blocks as the view."""
    if tensor.format not in PRIVATE_FORMATS or storage_shape(tensor.shape, "INT8", tensor.format) is None:
        return False
    rank, stored = len(tensor.shape), tensor.storage
    if rank < _LEAST_BLOCK_RANK:
        return True
    return (
        len(stored) > rank
        if tensor.format in NZ_FORMATS
        else len(stored) >= _LEAST_BLOCK_RANK and stored != tensor.shape
    )


def blocks_of(tensor: Tensor) -> Blocks | None:
    """The blocks of a tensor that `is_in_blocks`, or None if its view and its storage shape do not agree."""
    return _blocks_of(Tensor(tensor.shape, tensor.dtype, tensor.format, tensor.strides, tensor.offset, tensor.storage))


@lru_cache(maxsize=1 << 8)
def _blocks_of(tensor: Tensor) -> Blocks | None:
    if tensor.offset or min(tensor.shape) < 0:
        return None
    swapped = Tensor(last_two_swapped(tensor.shape), "", "", last_two_swapped(tensor.view_strides))
    # With a size of 1, the strides fit both ways.
    readings = [(tensor.shape, False)] * tensor.contiguous
    readings += [(swapped.shape, True)] * (tensor.format in NZ_FORMATS and swapped.contiguous)
    stored = tensor.storage
    names_blocks = len(stored) >= _LEAST_BLOCK_RANK
    for shape, transposed in readings:
        blocks = storage_shape(shape, tensor.dtype, tensor.format, max(stored[-1], 0) if names_blocks else None)
        assert blocks is not None
        agrees = not names_blocks or blocks[-_LEAST_BLOCK_RANK:] == stored[-_LEAST_BLOCK_RANK:]
        if agrees and prod(blocks) <= prod(stored):
            return Blocks(blocks, transposed)
    return None


def byte_size(dtype: str, elements: int) -> int:
    """Elements of fewer than 8 bits are packed."""
    return (DTYPES[dtype].bits * elements + 7) // 8


def storage_bytes(tensor: Tensor) -> int:
    return byte_size(tensor.dtype, prod(tensor.storage))


def byte_span(tensor: Tensor) -> tuple[int, int]:
    """The first byte that a representable view touches and one past the last, counted from the data pointer."""
    bits = DTYPES[tensor.dtype].bits
    if 0 in tensor.shape:
        return 0, 0
    if tensor.format in PRIVATE_FORMATS and is_in_blocks(tensor) and (blocks := blocks_of(tensor)):
        first, stop = 0, prod(blocks.shape)
    elif tensor.strides is None:
        first, stop = tensor.offset, tensor.offset + prod(tensor.shape)
    else:
        first, stop = view_span(tensor.shape, tensor.strides, tensor.offset)
    return first * bits // 8, (stop * bits + 7) // 8


def is_representable(operand: Tensor | Scalar) -> bool:
    """Whether the host can hold its values. If not, they are neither computed nor compared."""
    if operand.dtype in UNREPRESENTABLE:
        return False
    if not isinstance(operand, Tensor) or operand.format not in PRIVATE_FORMATS:
        return True
    return 0 in operand.shape or not is_in_blocks(operand) or blocks_of(operand) is not None


def can_lay_out(tensor: Tensor) -> bool:
    """Whether the host can write the tensor's storage before a launch, and read it afterwards."""
    return is_representable(tensor) and view_fits(tensor)
