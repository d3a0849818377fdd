"""A very large elementwise call, cut into blocks whose results are still in the cache when they are copied out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor

if TYPE_CHECKING:
    from aclprobe.operators import Values

BLOCK = 1 << 18  # elements
LEAST_BLOCKS = 32  # below this, a whole result is as quick


def can_be_cut(arrays: "Values") -> bool:
    """Whether the tensors are large, dense and alike in shape, and any two that overlap are the same."""
    for array in arrays:
        if array is not None and (type(array) is not np.ndarray or array.size < BLOCK * LEAST_BLOCKS):
            return False
    views = [array for array in arrays if array is not None]
    return all(view.flags.c_contiguous and view.shape == views[0].shape for view in views) and all(
        (one.ctypes.data, one.nbytes) == (other.ctypes.data, other.nbytes) or not np.may_share_memory(one, other)
        for one in views
        for other in views
    )


def blocks(call: Call, arrays: "Values") -> Iterator[tuple[Call, "Values"]]:
    flat = [None if array is None else array.reshape(-1) for array in arrays]
    size = next(len(array) for array in flat if array is not None)
    for start in range(0, size, BLOCK):
        shape = (min(BLOCK, size - start),)
        args = (Tensor(shape, each.dtype, each.format) if type(each) is Tensor else each for each in call.args)
        yield replace(call, args=tuple(args)), [None if a is None else a[start : start + BLOCK] for a in flat]
