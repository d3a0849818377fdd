"""The windows of pooling, and the search for each window's maximum."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from aclprobe.operators.families.common.taps import Taps, in_blocks
from aclprobe.rules.functions.windows import padding_pairs, per_axis, slid

WindowSizes = Sequence[int]
SOME_OUTPUT = "all(s >= 1 for s in size)"


def sliding_windows(
    sizes: WindowSizes,
    kernel: WindowSizes,
    stride: WindowSizes,
    padding: WindowSizes,
    dilation: WindowSizes,
    ceil_mode: bool,
) -> list[Taps]:
    """A weight is 1 on an element and 0 on the padding."""
    axes = len(sizes)
    lengths, steps, gaps = (per_axis(values, axes) for values in (kernel, stride or kernel, dilation))
    windows = []
    for axis, count in enumerate(slid(sizes, kernel, stride, padding, dilation, ceil_mode)):
        starts = np.arange(count)[:, None] * steps[axis] - padding_pairs(padding, axes)[axis][0]
        # A window far wider than the tensor is listed from its first element on.
        skipped = np.maximum(-(starts // gaps[axis]), 0)
        taps = skipped + np.arange(min(lengths[axis], sizes[axis]))
        sources = starts + taps * gaps[axis]
        inside = (taps < lengths[axis]) & (sources < sizes[axis])
        windows.append(_window(sizes[axis], sources, inside))
    return windows


def adaptive_windows(sizes: WindowSizes, counts: WindowSizes) -> list[Taps]:
    windows = []
    for size, count in zip(sizes, counts, strict=True):
        places = np.arange(count)[:, None]
        starts, stops = places * size // count, -(-(places + 1) * size // count)
        sources = starts + np.arange((stops - starts).max(initial=1))
        windows.append(_window(size, sources, sources < stops))
    return windows


def _window(size: int, sources: Any, inside: Any) -> Taps:
    """A tap that is not inside repeats the window's first, so it changes no maximum."""
    return Taps(size, np.minimum(np.where(inside, sources, sources[:, :1]), size - 1), inside)


def maxima(x: Any, axes: Sequence[int], windows: Sequence[Taps], last: bool = False) -> tuple[Any, Any]:
    """Each window's maximum, and the flat spatial position of its first occurrence, or of its last."""
    positions = np.arange(x.size).reshape(x.shape)  # of each maximum so far, in the flat tensor
    values, flat = x, x.reshape(-1)
    for axis, window in reversed(list(zip(axes, windows, strict=True))):
        sources = np.sort(window.sources)[:, ::-1] if last else window.sources
        blocks = in_blocks(window, values.swapaxes(0, axis))
        chosen = np.concatenate([_best_sources(values, sources[block], axis) for block in blocks], axis)
        positions = _taken(positions, chosen, axis)
        values = flat.take(positions)
    plane = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    return values, np.broadcast_to(np.arange(prod(plane)).reshape(plane), x.shape).ravel().take(positions)


def _best_sources(x: Any, sources: Any, axis: int) -> Any:
    """As argmax would choose, which is slow over many short windows: the first maximum, or the first NaN."""
    count, width = sources.shape
    after = (1,) * (x.ndim - axis - 1)
    taps = x.take(sources.T, axis)
    is_best = (taps == taps.max(axis, keepdims=True)) | (taps != taps)
    countdown = np.arange(width, 0, -1, dtype=np.min_scalar_type(width)).reshape(width, 1, *after)
    ends = np.arange(width, (count + 1) * width, width).reshape(count, *after)
    return sources.ravel().take(ends - (is_best * countdown).max(axis))


def _taken(x: Any, chosen: Any, axis: int) -> Any:
    """`np.take_along_axis`, through flat indices, which are several times quicker."""
    starts = np.arange(prod(x.shape[:axis])).reshape(x.shape[:axis] + (1,) * (x.ndim - axis)) * x.shape[axis]
    step = prod(x.shape[axis + 1 :])
    return x.take((starts + chosen) * step + np.arange(step).reshape(x.shape[axis + 1 :]))


def window_rules(axes: int, dilation: str = "dilation") -> list[str]:
    """For the parameters self, kernel, stride, padding and ceilMode."""
    rules = [
        *plane_rules(axes),
        f"len(kernel) in (1, {axes})",
        f"len(stride) in (0, 1, {axes})",
        f"len(padding) in (1, {axes})",
        "all(k >= 1 for k in kernel)",
        "all(s >= 1 for s in stride)",
        "all(p >= 0 for p in padding)",
        f"all(2 * p <= k for p, k in zip(per_axis(padding, {axes}), per_axis(kernel, {axes})))",
        f"min({pooled_sizes(axes, dilation)}) >= 1",
    ]
    if dilation.isidentifier():
        rules += [f"len({dilation}) in (1, {axes})", f"all(d >= 1 for d in {dilation})"]
    return rules


def plane_rules(axes: int) -> list[str]:
    return [f"self.rank in ({axes + 1}, {axes + 2})", f"min(spatial(self, {axes})) >= 1"]


def pooled_sizes(axes: int, dilation: str = "dilation") -> str:
    return f"slid(spatial(self, {axes}), kernel, stride, padding, {dilation}, ceilMode)"


def adaptive_rules(axes: int) -> list[str]:
    return [*plane_rules(axes), f"len(size) == {axes}", "all(s >= 0 for s in size)"]


def adaptive_gradient_rules(axes: int) -> list[str]:
    return [
        *plane_rules(axes),
        "grad.rank == self.rank",
        f"min(spatial(grad, {axes})) >= 1",
        "grad.shape[0] == self.shape[0]",
        f"self.rank < {axes + 2} or channels(grad) == channels(self)",
        "channels_last(grad) == channels_last(self)",
        f"grad.shape == resized(self, spatial(grad, {axes}))",
    ]
