"""Searching, histograms and unique values."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Tensor
from aclprobe.operators import EXACT, SUM, Leading, Loose, NamedCall, Unordered, data, op
from aclprobe.operators.families.common.axes import AXIS, ONE_ELEMENT
from aclprobe.operators.families.reductions.order import stable_order
from aclprobe.operators.tolerance import FLOAT32_NOISE, ROUNDING


def insertion_points(sequence: Array, x: Array, right: bool, sorter: Array | None = None) -> Array:
    if sorter is not None:
        sequence = np.take_along_axis(sequence, sorter, -1)
    side: Any = "right" if right else "left"
    if sequence.ndim == 1 or not sequence.size:
        return np.asarray(np.searchsorted(sequence.reshape(-1), x, side))
    rows = sequence.reshape(-1, sequence.shape[-1])
    return np.array([np.searchsorted(*pair, side) for pair in zip(rows, x.reshape(len(rows), -1), strict=True)])


def sequence_for_sorter(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Array:
    return data.ascending(draw, tensor, call) if call.sorter is None else data.finite(draw, tensor, call)


def increasing(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Array:
    return np.arange(tensor.numel) - (0 if tensor.dtype.startswith("U") else min(tensor.numel // 2, 100))


def histogram(x: Array, bins: int, low: float, high: float, *, call: NamedCall) -> Any:
    x = x.astype(np.float64).reshape(-1)
    # The bounds may be cast to an integer dtype first, and equal ones stand for the data's own.
    unsettled = "INT" in call.self.dtype and low != high and np.trunc(low) == np.trunc(high)
    if low == high and x.size:
        low, high = x.min(), x.max()
    if low == high:
        unsettled = x.size > 0  # the page has no bin for them; this is torch's
        low, high = low - 1, high + 1
    scale = np.float64(bins) / (high - low)
    if not 0 < scale < 1e30 or max(abs(low), abs(high)) > 1e30:
        return Loose(np.zeros(bins), True)

    def counts(places: Array) -> Array:
        inside = places[(places >= 0) & (places <= bins)]
        return np.bincount(np.minimum(inside.astype(np.int64), bins - 1), minlength=bins)

    def near_an_edge() -> Array:
        """A value that rounding can move over an edge may count on either side."""
        rounding = ROUNDING.get(call.self.dtype, FLOAT32_NOISE)
        blur = (np.abs(x) + abs(low) + abs(high)) * rounding * scale + (scale if x.size and rounding_to_whole else 0)
        places = (x - low) * scale
        first, last = (np.floor(np.clip(places + side * blur, -1, bins)).astype(np.int64) for side in (-1, 1))
        first, last = first[first != last], last[first != last]
        steps = np.bincount(first + 1, minlength=bins + 3) - np.bincount(last + 2, minlength=bins + 3)
        return np.cumsum(steps)[1 : bins + 1]

    rounding_to_whole = "INT" in call.self.dtype and (low % 1 or high % 1)
    return Loose(counts(np.where(x == high, bins, (x - low) * scale)), bool(unsettled) or near_an_edge)


def bin_count(x: Array, weights: Array | None, _: int, *, call: NamedCall) -> Array:
    length = call.out.numel
    return np.bincount(x.astype(np.int64), None if weights is None else weights.astype(np.float64), length)[:length]


def bin_numbers(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Array:
    """The output's length is one more than the greatest of them."""
    numbers = np.array(data.indices("out.numel")(draw, tensor, call))
    numbers.flat[-1] = call.out.numel - 1 if call.out.numel > call.minlength else numbers.flat[-1]
    return numbers


def unique(x: Array, in_order: bool, want_places: bool, want_counts: bool = False) -> tuple[Any, Any, Any]:
    values, places, counts = np.unique(x, return_inverse=True, return_counts=True)
    if not in_order:
        either = Loose(places, True) if want_places else None
        return Unordered(values, 0), either, Unordered(counts, 0) if want_counts else None
    return Leading(values), places if want_places else None, Leading(counts) if want_counts else None


def unique_consecutive(x: Array, want_places: bool, want_counts: bool, dim: int) -> tuple[Any, Any, Any]:
    x, dim = (x.reshape(-1), 0) if dim == 1000 or not x.ndim else (x, dim)
    slices = np.moveaxis(x, dim, 0).reshape(x.shape[dim], -1)
    starts = np.append(True, (slices[1:] != slices[:-1]).any(1))
    counts = np.diff(np.flatnonzero(np.append(starts, True)))
    places = Leading(np.cumsum(starts) - 1) if want_places else None
    return Leading(np.compress(starts, x, dim)), places, Leading(counts) if want_counts else None


def unique_slices(x: Array, in_order: bool, want_places: bool, dim: int) -> tuple[Any, Any, Any]:
    if not x.size:
        return None, None, None
    values, places, counts = np.unique(x, return_inverse=True, return_counts=True, axis=dim)
    if not in_order:
        return Unordered(values, None), Loose(places, True) if want_places else None, Unordered(counts, 0)
    return Leading(values), Leading(places) if want_places else None, Leading(counts)


def repeating(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Array:
    """Few different values and no zero, since a device may tell the two zeros apart."""
    return (draw.fractions(tensor.shape) * (3 if draw.style == "ties" else 12)).astype(np.int64) + 1


INFINITE = {"self": data.only_nonfinite(np.inf, -np.inf)}  # no page says where NaN sorts
SEARCH: dict[str, Any] = {
    "tolerance": EXACT,
    "styles": data.MODERATE,
    "nonfinite": "exact",
    "promotes": True,
    "raw": "sorter",
    "data": {
        "sequence": sequence_for_sorter,
        "sorter": lambda draw, *_: stable_order(draw.inputs["sequence"].astype(np.float64), -1),
    },
}
op(
    "SearchSorted",
    "sequence self narrow:bool right:bool sorter? >out",
    lambda sequence, x, _, right, sorter: insertion_points(sequence, x, right, sorter),
    shapes="self.shape",
    rules=[
        "sequence.rank >= 1",
        "sequence.rank == 1 or self.shape[:-1] == sequence.shape[:-1]",
        "sorter.shape == sequence.shape",
    ],
    **SEARCH | {"data": SEARCH["data"] | INFINITE},
)
op(
    "SearchSorteds",
    "sequence self:scalar narrow:bool right:bool sorter? >out",
    lambda sequence, x, _, right, sorter: Loose(insertion_points(sequence, x, right, sorter), x != x),
    rules=["sequence.rank == 1", "sorter.shape == sequence.shape", "out.numel == 1"],
    usual=ONE_ELEMENT,
    **SEARCH,
)
op(
    "Bucketize",
    "self boundaries narrow:bool right:bool >out",
    lambda x, boundaries, _, right: Loose(
        insertion_points(boundaries, x, right), lambda: (boundaries[1:] <= boundaries[:-1]).any()
    ),
    shapes="self.shape",
    rules="boundaries.rank == 1",
    data={"boundaries": increasing} | INFINITE,
    nonfinite="exact",
    tolerance=EXACT,
    styles=data.MODERATE,
    promotes=True,
)
op(
    "Histc",
    "self bins:int low:scalar high:scalar >out",
    histogram,
    shapes="(bins,)",
    rules=["bins >= 1", "low.value <= high.value"],
    tolerance=EXACT,
    styles=data.TAME,
)
op(
    "Bincount",
    "self weights? minlength:int >out",
    bin_count,
    rules=["self.rank == 1", "weights.shape == self.shape", "minlength >= 0", "out.rank == 1"],
    usual=[
        "out.numel >= minlength",
        "out.numel <= max(minlength, 128)",
        "out.numel >= 1 if self.numel > 0 else out.numel == minlength",
    ],
    data={"self": bin_numbers},
    tolerance=SUM,
    styles=data.SMALL,
)

# The outputs are allocated for the case in which no value repeats.
UNIQUE: dict[str, Any] = {"data": {"self": repeating}, "tolerance": EXACT}
op(
    "Unique",
    "self sorted:bool wantPlaces:bool >values >places",
    lambda *arguments: unique(*arguments)[:2],
    rules="not wantPlaces or places.shape == self.shape",
    usual=["values.shape == (self.numel,)", "places.shape == self.shape"],
    resizes="values",
    **UNIQUE,
)
op(
    "Unique2",
    "self sorted:bool wantPlaces:bool wantCounts:bool >values >places >counts",
    unique,
    rules="not wantPlaces or places.shape == self.shape",
    usual=["values.shape == (self.numel,)", "places.shape == self.shape", "counts.shape == values.shape"],
    resizes=["values", "counts"],
    **UNIQUE,
)
op(
    "UniqueConsecutive",
    "self wantPlaces:bool wantCounts:bool dim:int >values >places >counts",
    lambda x, *rest: unique_consecutive(x, *rest) if x.size else (None, None, None),
    rules=f"dim == 1000 or {AXIS}",
    usual=[f"{name}.shape == self.shape" for name in ("values", "places", "counts")],
    resizes=["values", "counts"],
    **UNIQUE,
)
op(
    "UniqueDim",
    "self sorted:bool wantPlaces:bool dim:int >values >places >counts",
    unique_slices,
    rules=["self.rank >= 1", AXIS],
    usual=["values.shape == self.shape", "places.shape == (self.shape[dim],)", "counts.shape == places.shape"],
    resizes=["values", "counts"],
    **UNIQUE,
)
