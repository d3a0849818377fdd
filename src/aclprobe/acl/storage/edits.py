"""Changing a tensor. Use these and not `replace`: the storage shape depends on the shape, the dtype and the format."""

from typing import Any

from aclprobe.acl.call import Tensor
from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.acl.shapes import Shape, contiguous_strides, view_span
from aclprobe.acl.storage.layout import NZ_FORMATS, last_two_swapped, storage_shape


def dense(tensor: Tensor, shape: Shape | None = None) -> Tensor:
    """The tensor, or one of another shape, with no gaps and no offset."""
    return _rebuilt(tensor, tensor.shape if shape is None else shape, tensor.dtype, tensor.format)


def with_dtype(tensor: Tensor, dtype: str) -> Tensor:
    if dtype == tensor.dtype:
        return tensor
    if tensor.format in PRIVATE_FORMATS:
        return _in_blocks(tensor, tensor.shape, dtype)
    data = _lasting_data(tensor)
    return Tensor(tensor.shape, dtype, tensor.format, tensor.strides, tensor.offset, tensor.storage_shape, data)


def with_format(tensor: Tensor, format: str) -> Tensor:
    if format == tensor.format:
        return tensor
    if format in PRIVATE_FORMATS or tensor.format in PRIVATE_FORMATS:
        return _rebuilt(tensor, tensor.shape, tensor.dtype, format)
    return Tensor(tensor.shape, tensor.dtype, format, tensor.strides, tensor.offset, tensor.storage_shape, tensor.data)


def with_view(tensor: Tensor, shape: Shape, strides: Shape | None, offset: int) -> Tensor:
    """Another view, on the least storage that holds it. A blocked tensor takes only the shape."""
    if tensor.format in PRIVATE_FORMATS:
        return _in_blocks(tensor, shape, tensor.dtype)
    if strides is not None:  # a negative stride reaches back from the offset
        offset = max(offset, -view_span(shape, strides, 0)[0])
    data = tensor.data if shape == tensor.shape else _lasting_data(tensor)
    return Tensor(shape, tensor.dtype, tensor.format, strides, offset, None, data)


def _rebuilt(tensor: Tensor, shape: Shape, dtype: str, format: str) -> Tensor:
    data = tensor.data if shape == tensor.shape and dtype == tensor.dtype else _lasting_data(tensor)
    return Tensor(shape, dtype, format, None, 0, storage_shape(shape, dtype, format), data)


def _lasting_data(tensor: Tensor) -> Any:
    """A recipe serves any shape and dtype, and listed values do not."""
    return None if type(tensor.data) is tuple else tensor.data


def _in_blocks(tensor: Tensor, shape: Shape, dtype: str) -> Tensor:
    """A transposed NZ matrix stays transposed. Its blocks are those of the matrix before it was transposed."""
    changed = _rebuilt(tensor, shape, dtype, tensor.format)
    is_transposed = tensor.format in NZ_FORMATS and tensor.strides == transposed_strides(tensor.shape)
    if not is_transposed or tensor.contiguous or len(shape) < 2:
        return changed
    blocks = storage_shape(last_two_swapped(shape), dtype, tensor.format)
    return Tensor(shape, dtype, tensor.format, transposed_strides(shape), 0, blocks, changed.data)


def transposed_strides(shape: Shape) -> Shape:
    return last_two_swapped(contiguous_strides(last_two_swapped(shape)))
