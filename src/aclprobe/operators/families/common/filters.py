"""Resampling to other spatial sizes, with a bound on what a rounded coordinate changes."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from aclprobe.operators import Loose
from aclprobe.operators.families.common.taps import Taps, gathered, scattered

_COORDINATE_ERROR = 2.0**-21  # relative: a few roundings in float32


class Filter(NamedTuple):
    weight: Callable[[Any], Any]  # of the distance from an element to the sampled coordinate
    radius: int
    offset: float  # where in its cell an output is sampled, unless the corners are aligned
    picks: bool = False  # it takes one element, whose cell holds the coordinate
    antialias: bool = False


def _box(distance: Any) -> Any:
    return (distance >= 0) & (distance < 1)


def _triangle(distance: Any) -> Any:
    return np.maximum(1 - np.abs(distance), 0)


def _cubic(a: float) -> Callable[[Any], Any]:
    def weight(distance: Any) -> Any:
        d = np.minimum(np.abs(distance), 2)
        return np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))

    return weight


NEAREST = Filter(_box, 1, 0, picks=True)
NEAREST_EXACT = Filter(_box, 1, 0.5, picks=True)
LINEAR = Filter(_triangle, 1, 0.5)
CUBIC = Filter(_cubic(-0.75), 2, 0.5)
LINEAR_ANTIALIASED = Filter(_triangle, 1, 0.5, antialias=True)
CUBIC_ANTIALIASED = Filter(_cubic(-0.5), 2, 0.5, antialias=True)


class Axis(NamedTuple):
    size: int
    new_size: int
    scale: float  # new_size / size as the caller gives it; 0 or less where the sizes decide
    aligned: bool  # the corner elements coincide
    may_ignore_scale: bool = False

    @property
    def step(self) -> float:
        if self.aligned:
            return (self.size - 1) / (self.new_size - 1) if self.new_size > 1 else 0
        return 1 / self.scale if self.scale > 0 else self.size / self.new_size

    @property
    def consistent(self) -> bool:
        """Whether the scale gives the size, as the pages require; a scale in float32 may just fall short of it."""
        products = (self.size * self.scale * (1 + error) for error in (0, _COORDINATE_ERROR))
        return self.scale <= 0 or any(self.new_size <= product < self.new_size + 1 for product in products)


def _centres(how: Filter, axis: Axis) -> Any:
    """Where each result is sampled. The kernels work this out in float32, whatever the tensor's dtype."""
    places, step = np.arange(axis.new_size, dtype=np.float32)[:, None], np.float32(axis.step)
    if axis.aligned and not how.antialias:
        centres = places * step
    else:
        centres = (places + np.float32(how.offset)) * step - np.float32(0 if how.picks else 0.5)
    return centres.astype(np.float64)


def _taps(how: Filter, axis: Axis, error: float = 0, spare: int = 0) -> Taps:
    step = axis.step
    centres = _centres(how, axis)
    stretch = max(step, 1) if how.antialias else 1
    reach = min(ceil(how.radius * stretch), axis.size + 2) + spare
    sources = np.floor(centres).astype(np.int64) + np.arange(1 - reach, reach + 1 - how.picks + spare)
    exact = how.picks and float(np.float32(step)) == step
    weights = how.weight((centres + (0 if exact else error) * (np.abs(centres) + 1) - sources) / stretch)
    if how.antialias:
        weights = weights * ((sources >= 0) & (sources < axis.size))
        total = weights.sum(1, keepdims=True)
        weights = weights / np.where(total == 0, 1, total)
    return Taps(axis.size, np.clip(sources, 0, axis.size - 1), weights * 1.0)


def _doubt(apply: Callable[[Any, list[Taps]], Any], x: Any, how: Filter, axes: Sequence[Axis]) -> Any:
    """The most by which coordinates that are off by a rounding can change each result."""
    least, most = [], []
    for axis in axes:
        taps, *moved = (_taps(how, axis, error * _COORDINATE_ERROR, spare=1) for error in (0, 1, -1))
        change = np.maximum(*(np.abs(other.weights - taps.weights) for other in moved))
        least.append(taps._replace(weights=np.abs(taps.weights)))
        most.append(taps._replace(weights=np.abs(taps.weights) + change))
    return apply(np.abs(x), most) - apply(np.abs(x), least)


def resample(x: Any, positions: Sequence[int], how: Filter, axes: Sequence[Axis], backward: bool) -> Loose:
    def apply(values: Any, maps: list[Taps]) -> Any:
        return (scattered if backward else gathered)(values, positions, maps)

    def with_axes(axes: Sequence[Axis]) -> Any:
        return apply(x, [_taps(how, axis) for axis in axes])

    result = with_axes(axes)

    def slack() -> Any:
        if not all(axis.consistent for axis in axes):
            return True
        # The formulas of the picking filters use the sizes, and torch the scale; torch copies an axis of equal sizes.
        others = [a._replace(scale=0) if how.picks or a.may_ignore_scale or a.size == a.new_size else a for a in axes]
        doubt = _doubt(apply, x, how, axes)
        if [axis.step for axis in others] == [axis.step for axis in axes]:
            return doubt
        return doubt + np.abs(with_axes(others) - result * 1.0) + _doubt(apply, x, how, others)

    return Loose(result, slack)
