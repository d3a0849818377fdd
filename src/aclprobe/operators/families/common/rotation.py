"""The rotation that every form of rotary position embedding shares."""

from typing import Any

import numpy as np

from aclprobe.operators import Loose, data
from aclprobe.operators.families.common.layers import rounding_of
from aclprobe.operators.families.common.rms import rms_normed

MODES = ("half", "interleave", "quarter", "interleave-half")
ANGLES = {"cos": data.between(-1, 1), "sin": data.between(-1, 1)}


def turned(x: Any, mode: str) -> Any:
    """Each pair (a, b) becomes (-b, a). The mode says how far apart a pair lies."""
    width = x.shape[-1]
    gap = {"interleave": 1, "quarter": width // 4}.get(mode, width // 2)
    pairs = x.reshape(*x.shape[:-1], width // max(2 * gap, 1), 2, gap)
    return np.stack([-pairs[..., 1, :], pairs[..., 0, :]], -2).reshape(x.shape)


def lane_order(width: int, mode: str) -> Any:
    return np.r_[0:width:2, 1:width:2] if mode == "interleave-half" else np.arange(width)


def rounded_sum(first: Any, second: Any, dtype: str) -> Loose:
    """A device may multiply and add in the tensors' own dtype."""
    return Loose(first + second, lambda: rounding_of(first**2 + second**2, dtype))


def rotated(x: Any, cos: Any, sin: Any, mode: str, dtype: str) -> Loose:
    x = x[..., lane_order(x.shape[-1], mode)] if mode == "interleave-half" else x
    return rounded_sum(x * cos, turned(x, mode) * sin, dtype)


def rotated_back(grad: Any, cos: Any, sin: Any, mode: str, dtype: str) -> Loose:
    """The gradient of `rotated`."""
    order = np.argsort(lane_order(grad.shape[-1], mode))
    return rounded_sum((grad * cos)[..., order], -turned(grad * sin, mode)[..., order], dtype)


def spliced(x: Any, part: Loose, start: int = 0) -> Loose:
    """`x`, with `part` in the place of some of its last axis."""

    def within(whole: Any, values: Any) -> Any:
        return np.concatenate([whole[..., :start], values, whole[..., start + values.shape[-1] :]], -1)

    return type(part)(within(x, part.values), lambda: within(np.zeros(x.shape), part.computed_slack()))


def rearranged(answer: Loose, move: Any) -> Loose:
    """The same move, such as a reshape, for the values and for their slack."""

    def slack() -> Any:
        return move(np.broadcast_to(answer.computed_slack(), answer.values.shape))

    return type(answer)(move(answer.values), slack)


def alternating_axes(lanes: Any, sections: Any) -> Any:
    """For each frequency, whether time (0), height or width gives its position. They take turns while they last."""
    return np.where(lanes // 3 < np.take(sections, lanes % 3), lanes % 3, 0)


def angles_from_table(table: Any, positions: Any, sections: Any) -> tuple[Any, Any]:
    """Cosines and sines for the mode "half". `positions` has a row for each axis."""
    half = table.shape[1] // 2
    lanes = np.tile(np.arange(half), 2)
    rows = positions[alternating_axes(lanes, sections or (0, 0, 0))].T
    return table[rows, lanes], table[rows, half + lanes]


def normed_and_rotated(x: Any, gamma: Any, cos: Any, sin: Any, eps: float, dtype: str) -> Loose:
    """For (token, head, size), with a row of angles for each token."""
    normed = rms_normed(x, np.ones(x.shape[-1], x.dtype), eps)[0].reshape(x.shape) * gamma
    return rotated(normed, cos[:, None], sin[:, None], "half", dtype)
