"""Sorting, selection by rank, searching and counting."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.contract.call import Tensor
from aclprobe.operators import EXACT, SUM, Indices, Leading, Loose, NamedCall, Unordered, data, op
from aclprobe.operators.families._axes import AXIS, FILLED, ONE_ELEMENT, REDUCED
from aclprobe.operators.tolerance import FLOAT32_NOISE, ROUNDING

# No page says where NaN sorts.
ORDERED: dict[str, Any] = {"tolerance": EXACT, "styles": (*data.FINITE, "extreme")}
ONE_OF_EACH: dict[str, Any] = {"shapes": REDUCED, "rules": [AXIS, FILLED], **ORDERED}
PICK = "self dim:int keepdim:bool"


def stable_order(x: Array, dim: int, descending: bool = False) -> Array:
    x = np.atleast_1d(x)
    if not descending:
        return np.argsort(x, dim, kind="stable")
    order: Array = x.shape[dim] - 1 - np.flip(np.argsort(np.flip(x, dim), dim, kind="stable"), dim)
    return order


def picked(x: Array, places: Array, dim: int) -> tuple[Array, Indices]:
    return np.take_along_axis(np.atleast_1d(x), places, dim), Indices(places, x, dim)


def sort(x: Array, stable: bool, dim: int, descending: bool) -> tuple[Array, Any]:
    values, places = picked(x, stable_order(x, dim, descending), dim)
    return values, places.values if stable else places


def top(x: Array, k: int, dim: int, largest: bool, in_order: bool) -> tuple[Any, Indices]:
    values, places = picked(x, np.take(stable_order(x, dim, largest), np.arange(k), dim), dim)
    places.ordered = in_order
    return (values if in_order else Unordered(values, dim)), places


def extreme(x: Array, dim: int, search: Any) -> tuple[Array, Indices]:
    return picked(x, search(np.atleast_1d(x), dim, keepdims=True), dim)


def median(x: Array, dim: int, skip_nan: bool) -> tuple[Array, Indices]:
    """The lower of the two middle values."""
    x = np.atleast_1d(x)
    numbers = (x == x).sum(dim, keepdims=True)
    rank = np.maximum(numbers - 1, 0) // 2
    if not skip_nan:
        rank = np.where(numbers < x.shape[dim], numbers, rank)
    return picked(x, np.take_along_axis(stable_order(x, dim), rank, dim), dim)


def running_extreme(x: Array, dim: int, function: np.ufunc) -> tuple[Array, Loose]:
    x = np.atleast_1d(x)
    values = function.accumulate(x, dim)
    places = np.arange(x.shape[dim]).reshape(-1, *[1] * (x.ndim - 1 - dim % x.ndim))
    last = np.maximum.accumulate(np.where((x == values) | (x != x), places, 0), dim)
    # Of equal extremes, any from the first on will do.
    changes = np.where(values != np.roll(values, 1, dim), places, 0)
    return values, Loose(last, lambda: last - np.maximum.accumulate(changes, dim))


def insertion_points(sequence: Array, x: Array, right: bool, sorter: Array | None = None) -> Array:
    if sorter is not None:
        sequence = np.take_along_axis(sequence, sorter, -1)
    side: Any = "right" if right else "left"
    if sequence.ndim == 1 or not sequence.size:
        return np.asarray(np.searchsorted(sequence.reshape(-1), x, side))
    rows = sequence.reshape(-1, sequence.shape[-1])
    return np.array([np.searchsorted(*pair, side) for pair in zip(rows, x.reshape(len(rows), -1), strict=True)])


def sequence_for_sorter(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Array:
    return data.ascending(draw, tensor, call) if call.sorter is None else draw.values(tensor)


def increasing(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Array:
    return np.arange(tensor.numel) - (0 if tensor.dtype.startswith("U") else min(tensor.numel // 2, 100))


def histogram(x: Array, bins: int, low: float, high: float, *, call: NamedCall) -> Any:
    x = x.astype(np.float64).reshape(-1)
    if low == high and x.size:
        low, high = x.min(), x.max()
    if low == high:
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
    return Loose(counts(np.where(x == high, bins, (x - low) * scale)), near_an_edge)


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


def repeating(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Array:
    """Few different values and no zero, since a device may tell the two zeros apart."""
    return (draw.fractions(tensor.shape) * (3 if draw.style == "ties" else 12)).astype(np.int64) + 1


SAME_SHAPE: dict[str, Any] = {"shapes": "self.shape", "rules": AXIS}
op("Sort", "self stable:bool dim:int descending:bool >values >places", sort, **SAME_SHAPE, **ORDERED)
op(
    "Argsort",
    "self dim:int descending:bool >out",
    lambda x, dim, descending: Indices(stable_order(x, dim, descending), x, dim),
    **SAME_SHAPE,
    **ORDERED,
)
op(
    "Topk",
    "self k:int dim:int largest:bool sorted:bool >values >places",
    top,
    shapes="with_size(self.shape, dim, k)",
    rules=[AXIS, "0 <= k <= size_of(self.shape, dim)"],
    **ORDERED,
)
op(
    "Kthvalue",
    "self k:int dim:int keepdim:bool >values >places",
    lambda x, k, dim, _: picked(x, np.take(stable_order(x, dim), [k - 1], dim), dim),
    shapes=REDUCED,
    rules=[AXIS, "1 <= k <= size_of(self.shape, dim)"],
    **ORDERED,
)
op("ArgMax", f"{PICK} >out", lambda x, dim, _: extreme(x, dim, np.argmax)[1], **ONE_OF_EACH)
op("ArgMin", f"{PICK} >out", lambda x, dim, _: extreme(x, dim, np.argmin)[1], **ONE_OF_EACH)
op("MaxDim", f"{PICK} >values >places", lambda x, dim, _: extreme(x, dim, np.argmax), **ONE_OF_EACH)
op("MinDim", f"{PICK} >values >places", lambda x, dim, _: extreme(x, dim, np.argmin), **ONE_OF_EACH)
op("MedianDim", f"{PICK} >values >places", lambda x, dim, _: median(x, dim, False), **ONE_OF_EACH)
op(
    "NanMedianDim",
    f"{PICK} >values >places",
    lambda x, dim, _: median(x, dim, True),
    **ONE_OF_EACH | {"styles": data.STYLES},
)
for name, skip_nan in (("Median", False), ("NanMedian", True)):
    op(
        name,
        "self >out",
        lambda x, skip_nan=skip_nan: median(x.reshape(-1), 0, skip_nan)[0] if x.size else Loose(np.nan, True),
        rules="out.numel == 1",
        usual=ONE_ELEMENT,
        **ORDERED | ({"styles": data.STYLES} if skip_nan else {}),
    )
RUNNING = "self dim:int >values >places"
op("Cummax", RUNNING, lambda x, dim: running_extreme(x, dim, np.maximum), **SAME_SHAPE, **ORDERED)
op(
    "Cummin",
    RUNNING,
    lambda x, dim: running_extreme(x, dim, np.minimum),
    data={"self": data.small_integers},  # as its page demands
    **SAME_SHAPE,
    **ORDERED,
)

SEARCH: dict[str, Any] = {
    "tolerance": EXACT,
    "styles": data.FINITE,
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
    **SEARCH,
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
    data={"boundaries": increasing},
    tolerance=EXACT,
    styles=data.FINITE,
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
    rules=["self.rank == 1", "weights.shape == self.shape", "out.rank == 1"],
    usual=["out.numel >= minlength", "out.numel <= max(minlength, 128)", "self.numel > 0 or out.numel == minlength"],
    data={"self": bin_numbers},
    tolerance=SUM,
    styles=data.TAME,
)

# The outputs are allocated for the case in which no value repeats.
UNIQUE: dict[str, Any] = {"data": {"self": repeating}, "tolerance": EXACT}
op(
    "Unique",
    "self sorted:bool wantPlaces:bool >values >places",
    lambda *arguments: unique(*arguments)[:2],
    rules="not wantPlaces or places.shape == self.shape",
    usual=["values.shape == (self.numel,)", "places.shape == self.shape"],
    **UNIQUE,
)
op(
    "Unique2",
    "self sorted:bool wantPlaces:bool wantCounts:bool >values >places >counts",
    unique,
    rules="not wantPlaces or places.shape == self.shape",
    usual=["values.shape == (self.numel,)", "places.shape == self.shape", "counts.shape == values.shape"],
    **UNIQUE,
)
op(
    "UniqueConsecutive",
    "self wantPlaces:bool wantCounts:bool dim:int >values >places >counts",
    lambda x, *rest: unique_consecutive(x, *rest) if x.size else (None, None, None),
    rules=f"dim == 1000 or {AXIS}",
    usual=[f"{name}.shape == self.shape" for name in ("values", "places", "counts")],
    **UNIQUE,
)
