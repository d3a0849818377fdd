"""Linear maps that work on one axis at a time, such as pooling and resampling. The gradient is the transposed map."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aclprobe.contract.call import Tensor
from aclprobe.contract.functions.layers import channels_last


class Taps(NamedTuple):
    """Along one axis, result `i` is the sum over `k` of `weights[i, k]` times element `sources[i, k]`."""

    size: int  # of the axis before the map
    sources: Any
    weights: Any


def spatial_axes(tensor: Tensor, count: int) -> range:
    end = len(tensor.shape) - channels_last(tensor)
    return range(end - count, end)


def _weights(taps: Taps, x: Any) -> Any:
    dtype = x.dtype if x.dtype.kind in "fc" else np.float64
    return taps.weights.astype(dtype).reshape(taps.weights.shape + (1,) * (x.ndim - 1))


def gathered(x: Any, axes: Sequence[int], maps: Sequence[Taps]) -> Any:
    # The axes that shrink go first, so that no step is larger than both the input and the result.
    for axis, taps in sorted(zip(axes, maps, strict=True), key=lambda step: len(step[1].sources) / step[1].size):
        x = x.swapaxes(0, axis)
        x = (x[taps.sources] * _weights(taps, x)).sum(1).swapaxes(0, axis)
    return x


def scattered(grad: Any, axes: Sequence[int], maps: Sequence[Taps]) -> Any:
    for axis, taps in sorted(zip(axes, maps, strict=True), key=lambda step: -len(step[1].sources) / step[1].size):
        grad = grad.swapaxes(0, axis)
        shares = grad[:, None] * _weights(taps, grad)
        total = np.zeros((taps.size, *grad.shape[1:]), shares.dtype)
        np.add.at(total, taps.sources, shares)
        grad = total.swapaxes(0, axis)
    return grad
