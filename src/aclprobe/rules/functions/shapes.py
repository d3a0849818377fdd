"""Axes and output shapes. `axes` is one axis, an array of them, or null or empty for all."""

from collections.abc import Sequence
from math import prod
from typing import Any

from aclprobe.acl.shapes import Shape, broadcast_shapes
from aclprobe.rules.functions.registry import Chance, Traits, bounded, rule_function

SomeAxes = int | Sequence[int] | None

TAKES_AN_AXIS = Traits(needs_axes=("axis", "len({shape})"), total=True)
_TAKES_AXES = Traits(needs_axes=("axes", "len({shape})"), total=True)


@rule_function(Traits(topic="shape", pairwise="broadcastable"))
def broadcastable(*shapes: Shape) -> bool:
    return broadcast_shapes(*shapes) is not None


@rule_function(Traits(topic="shape", pairwise="broadcastable", total=True, passes_on="any operand"))
def broadcast(*shapes: Shape) -> Shape:
    result = broadcast_shapes(*shapes)
    if result is None:
        raise ValueError("the shapes do not broadcast")
    return result


@rule_function(Traits(implies=("len({shape}) <= len({target})",)))
def broadcasts_to(shape: Shape, target: Shape) -> bool:
    return broadcast_shapes(shape, target) == target


@rule_function
def is_axis(axis: int, rank: int) -> bool:
    """Rank 0 counts as rank 1, as it does in the operators."""
    return -(rank or 1) <= axis < (rank or 1)


def _in_either_sign(wanted: int, chance: Chance, axis: int, rank: int) -> int:
    return wanted - (rank or 1) * (1 - int(2 * chance()))


@rule_function(Traits(needs_axes=("axis", "{rank}"), total=True, inverse=_in_either_sign))
def wrap(axis: int, rank: int) -> int:
    if not is_axis(axis, rank):
        raise IndexError("no such axis")
    return axis % (rank or 1)


def axes_of(shape: Shape, axes: SomeAxes) -> set[int]:
    if isinstance(axes, int):
        return {wrap(axes, len(shape))}
    return {wrap(axis, len(shape)) for axis in axes} if axes else set(range(len(shape)))


@rule_function(_TAKES_AXES)
def reduced(shape: Shape, axes: SomeAxes, keep: bool) -> Shape:
    gone = axes_of(shape, axes)
    return tuple([1 if axis in gone else size for axis, size in enumerate(shape) if keep or axis not in gone])


@rule_function(_TAKES_AXES)
def reduced_size(shape: Shape, axes: SomeAxes) -> int:
    """How many elements make one element of the result."""
    gone = axes_of(shape, axes)
    return prod([size for axis, size in enumerate(shape) if axis in gone])


@rule_function
def tiled(shape: Shape, repeats: Sequence[int]) -> Shape:
    padded = (1,) * (len(repeats) - len(shape)) + shape
    if min(repeats, default=0) < 0:
        raise ValueError("a negative count")
    return tuple([size * times for size, times in zip(padded, repeats, strict=True)])


_EACH_IS_AN_AXIS = "all(is_axis(axis_, {rank}) for axis_ in {axes})"
_NO_AXIS_TWICE = "distinct(wrap(axis_, {rank}) for axis_ in {axes})"


@rule_function(Traits(means=(_EACH_IS_AN_AXIS, _NO_AXIS_TWICE)))
def are_axes(axes: Sequence[int] | None, rank: int) -> bool:
    """Whether each is an axis, and none is named twice in either sign."""
    axes = axes or ()
    return all(is_axis(axis, rank) for axis in axes) and len({axis % (rank or 1) for axis in axes}) == len(axes)


def _with_size_of(wanted: int, chance: Chance, shape: Shape, axis: int) -> Shape:
    return with_size(shape or (1,), axis, wanted)


@rule_function(TAKES_AN_AXIS._replace(inverse=_with_size_of))
def size_of(shape: Shape, axis: int) -> int:
    return (shape or (1,))[wrap(axis, len(shape))]


@rule_function(TAKES_AN_AXIS)
def spliced(shape: Shape, axis: int, sizes: Sequence[int]) -> Shape:
    """With `sizes` in place of one axis."""
    at = wrap(axis, len(shape))
    return (*shape[:at], *sizes, *shape[at + 1 :])


@rule_function(TAKES_AN_AXIS)
def with_size(shape: Shape, axis: int, size: int) -> Shape:
    """With another size along one axis. Rank 0 stays rank 0 if the size is 1."""
    if size < 0:
        raise ValueError("a negative size")
    return spliced(shape, axis, (size,)) if shape or size != 1 else ()


@rule_function
def inserted(shape: Shape, axis: int, size: int) -> Shape:
    at = wrap(axis, len(shape) + 1)
    return (*shape[:at], size, *shape[at:])


@rule_function(_TAKES_AXES._replace(needs=("len({axes}) == len({shape})",)))
def permuted(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple([shape[axis] for axis in axes])


@rule_function
def expanded(shape: Shape, sizes: Sequence[int]) -> Shape:
    """A size of -1 keeps the axis as it is."""
    padded = (-1,) * (len(sizes) - len(shape)) + shape
    return tuple([old if size == -1 else size for old, size in zip(padded, sizes, strict=True)])


@rule_function
def broadcast_all(shapes: Sequence[Shape]) -> Shape:
    return broadcast((), *shapes)


@rule_function
def all_broadcastable(shapes: Sequence[Shape]) -> bool:
    return broadcastable((), *shapes)


def _joined(shapes: Sequence[Shape]) -> Sequence[Shape]:
    """As in torch, an empty vector may stand beside tensors of any shape."""
    return [shape for shape in shapes if shape != (0,)] or shapes


@rule_function
def joinable(shapes: Sequence[Shape], axis: int) -> bool:
    return len({(len(shape), spliced(shape, axis, ())) for shape in _joined(shapes)}) == 1


@rule_function
def joined(shapes: Sequence[Shape], axis: int) -> Shape:
    shapes = _joined(shapes)
    return with_size(shapes[0], axis, sum([shape[axis] for shape in shapes]))


@rule_function
def pieces(size: int, piece: int) -> Shape:
    """The sizes of the pieces into which an axis is cut; the last may be smaller."""
    if size == 0:
        return (0,)
    return (piece,) * bounded(size // piece) + ((size % piece,) if size % piece else ())


@rule_function
def sliced(
    shape: Shape, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int], steps: Sequence[int]
) -> Shape:
    sizes = list(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        sizes[axis] = len(range(shape[axis])[start:end:step])
    return tuple(sizes)


def masked_slices(begin: Sequence[int], end: Sequence[int], steps: Sequence[int], masks: Sequence[int]) -> list[Any]:
    """TensorFlow's strided slice as an index. The masks are begin, end, ellipsis, new axis and shrink."""
    index: list[Any] = []
    for at, (first, last, step) in enumerate(zip(begin, end, steps, strict=True)):
        from_edge, to_edge, ellipsis, new_axis, shrink = (mask >> at & 1 for mask in masks)
        if ellipsis or new_axis:
            index.append(... if ellipsis else None)
        else:
            index.append(first if shrink else slice(None if from_edge else first, None if to_edge else last, step))
    return index if ... in index else [*index, ...]


def _mask_sliced(shape: Shape, index: list[Any]) -> Shape | None:
    skipped = len(shape) - sum(part is not None and part is not ... for part in index)
    if skipped < 0 or index.count(...) > 1:
        return None
    remaining = iter(shape)
    sizes: list[int] = []
    for part in index:
        if part is None or part is ...:
            sizes += [1] if part is None else [next(remaining) for _ in range(skipped)]
        elif isinstance(part, slice):
            sizes.append(len(range(next(remaining))[part]))
        elif not -(size := next(remaining)) <= part < size:
            return None
    return tuple(sizes)


@rule_function
def mask_sliceable(shape: Shape, begin: Shape, end: Shape, steps: Shape, masks: Sequence[int]) -> bool:
    return _mask_sliced(shape, masked_slices(begin, end, steps, masks)) is not None


@rule_function
def mask_sliced(shape: Shape, begin: Shape, end: Shape, steps: Shape, masks: Sequence[int]) -> Shape:
    result = _mask_sliced(shape, masked_slices(begin, end, steps, masks))
    if result is None:
        raise ValueError("the slice does not fit the shape")
    return result


@rule_function
def diagonal_length(shape: Shape, offset: int) -> int:
    return max(0, min(shape[0] + min(offset, 0), shape[1] - max(offset, 0)))
