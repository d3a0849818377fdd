"""Cutting an axis into blocks that each share one scale."""

from typing import Any, NamedTuple

import numpy as np


class AxisBlocks(NamedTuple):
    axis: int  # counted from the end
    starts: Any
    sizes: Any
    places: Any  # where each block's scale goes along that axis of the tensor of scales
    place_count: int

    def peaks(self, magnitudes: Any) -> Any:
        """The largest value of each block."""
        return np.maximum.reduceat(magnitudes, self.starts, self.axis)

    def spread(self, scales: Any) -> Any:
        """Each block's scale at each of its elements."""
        return np.repeat(scales, self.sizes, self.axis)

    def placed(self, scales: Any, filler: float) -> Any:
        """The scales at their places, with `filler` where no block has its place."""
        scales = np.moveaxis(scales, self.axis, 0)
        result = np.full((self.place_count, *scales.shape[1:]), filler, np.float64)
        result[self.places] = scales
        return np.moveaxis(result, 0, self.axis)


def blocks_along(shape: tuple[int, ...], axis: int, size: int, ends: Any = None, multiple: int = 1) -> AxisBlocks:
    """The last block may be shorter. The number of places is a multiple of `multiple`.

    With `ends`, the axis is first cut into groups, and the last of them ends where the axis does. Each group's scales
    begin at a place that does not depend on how the elements before it are grouped, which leaves gaps.
    """
    length, axis, span = shape[axis], axis % len(shape) - len(shape), size * multiple
    if ends is None:
        starts = np.arange(0, length, size)
        places, place_count = np.arange(starts.size), -(-length // span) * multiple
    else:
        firsts = np.append(0, ends[:-1]).astype(np.int64)
        counts = -(-np.diff(firsts, append=length) // size)
        group = np.repeat(np.arange(ends.size), counts)
        within = np.arange(group.size) - (np.cumsum(counts) - counts)[group]
        starts = firsts[group] + within * size
        places, place_count = (
            (firsts[group] // span + group) * multiple + within,
            (length // span + ends.size) * multiple,
        )
    return AxisBlocks(axis, starts, np.diff(starts, append=length), places, place_count)


def peaks_of(magnitudes: Any, cuts: list[AxisBlocks]) -> Any:
    """The largest value of each block, where several axes are cut."""
    for blocks in cuts:
        magnitudes = blocks.peaks(magnitudes)
    return magnitudes


def spread_over(scales: Any, cuts: list[AxisBlocks]) -> Any:
    for blocks in cuts:
        scales = blocks.spread(scales)
    return scales
