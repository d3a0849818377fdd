"""Axes and output shapes. `axes` is one axis, an array of them, or null or empty for all."""

from collections.abc import Sequence
from math import prod

from aclprobe.acl.shapes import Shape, broadcast_shapes
from aclprobe.contract.functions.registry import rule_function

Axes = int | Sequence[int] | None


@rule_function
def broadcastable(*shapes: Shape) -> bool:
    return broadcast_shapes(*shapes) is not None


@rule_function
def broadcast(*shapes: Shape) -> Shape:
    result = broadcast_shapes(*shapes)
    if result is None:
        raise ValueError("the shapes do not broadcast")
    return result


@rule_function
def broadcasts_to(shape: Shape, target: Shape) -> bool:
    return broadcast_shapes(shape, target) == target


@rule_function
def is_axis(axis: int, rank: int) -> bool:
    """Rank 0 counts as rank 1, as it does in the operators."""
    return -(rank or 1) <= axis < (rank or 1)


@rule_function
def wrap(axis: int, rank: int) -> int:
    if not is_axis(axis, rank):
        raise IndexError("no such axis")
    return axis % (rank or 1)


def axes_of(shape: Shape, axes: Axes) -> set[int]:
    if isinstance(axes, int):
        return {wrap(axes, len(shape))}
    return {wrap(axis, len(shape)) for axis in axes} if axes else set(range(len(shape)))


@rule_function
def reduced(shape: Shape, axes: Axes, keep: bool) -> Shape:
    gone = axes_of(shape, axes)
    return tuple([1 if axis in gone else size for axis, size in enumerate(shape) if keep or axis not in gone])


@rule_function
def reduced_size(shape: Shape, axes: Axes) -> int:
    """How many elements make one element of the result."""
    gone = axes_of(shape, axes)
    return prod([size for axis, size in enumerate(shape) if axis in gone])


@rule_function
def tiled(shape: Shape, repeats: Sequence[int]) -> Shape:
    padded = (1,) * (len(repeats) - len(shape)) + shape
    if min(repeats, default=0) < 0:
        raise ValueError("a negative count")
    return tuple([size * times for size, times in zip(padded, repeats, strict=True)])
