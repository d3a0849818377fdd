"""Broadcasting and memory layout."""

from collections.abc import Sequence

Shape = tuple[int, ...]
MAX_RANK = 25  # the framework's own limit; most operators stop at 8


def broadcast_shapes(*shapes: Sequence[int]) -> Shape | None:
    """NumPy's rule, or None where the shapes do not fit."""
    rank = max(map(len, shapes))
    result = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size != 1 and size != result[axis]:
                return None
    return tuple(result)


def contiguous_strides(shape: Sequence[int]) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * (shape[axis] or 1)
    return tuple(strides)


def view_span(shape: Sequence[int], strides: Sequence[int], offset: int) -> tuple[int, int]:
    """The first element that a view touches, and one past the last."""
    if 0 in shape:
        return offset, offset
    first = last = offset
    for size, stride in zip(shape, strides, strict=True):
        if stride < 0:
            first += (size - 1) * stride
        else:
            last += (size - 1) * stride
    return first, last + 1
