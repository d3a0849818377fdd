"""The operands of matrix products, which may be transposed, packed or in blocks."""

from aclprobe.acl.call import Tensor
from aclprobe.acl.shapes import Shape
from aclprobe.acl.storage import INT4_PER_INT32, NZ_FORMATS
from aclprobe.rules.functions.registry import rule_function

_MOST_AXES = 3  # of a stack of matrices


@rule_function
def is_transposed(tensor: Tensor) -> bool:
    """Whether it is a view with the last two axes swapped. A single row can be that, and contiguous too."""
    return tensor.view_strides[-2:] == (1, tensor.shape[-2]) and tensor.shape[-2:] != (1, 1)


@rule_function
def matrices(tensor: Tensor) -> Shape:
    """The shape of a matrix or of a stack of them, as a product reads it.

    An INT32 holds eight 4-bit values, and so does a FLOAT in NZ format. An NZ view with more axes shows the blocks.
    """
    shape, is_nz = tensor.shape, tensor.format in NZ_FORMATS
    if is_nz and len(shape) > _MOST_AXES:
        shape = (*shape[:-4], shape[-3] * shape[-2], shape[-4] * shape[-1])
    if tensor.dtype != "INT32" and not (is_nz and tensor.dtype == "FLOAT"):
        return shape
    if is_transposed(tensor):
        return (*shape[:-2], shape[-2] * INT4_PER_INT32, shape[-1])
    return (*shape[:-1], shape[-1] * INT4_PER_INT32)
