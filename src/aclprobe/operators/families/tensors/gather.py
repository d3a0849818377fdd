"""Reading by index or mask."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Tensor
from aclprobe.operators import EXACT, MOVED, SUM, Leading, NamedCall, data, op
from aclprobe.operators.families.common.axes import AXIS
from aclprobe.operators.families.tensors.layout import moved
from aclprobe.rules.functions.indexing import MASK_DTYPES, is_skipped, usual_count

ALONG_DIM = data.indices("size_of(self.shape, dim)")
SOMETHING_THERE = "index.numel == 0 or size_of(self.shape, dim) > 0"
SAME_RANK = "max(index.rank, 1) == max(self.rank, 1)"
NOT_WIDER = "all(index.shape[axis] <= self.shape[axis] for axis in range(self.rank) if axis != wrap(dim, self.rank))"
COORDINATES = ["index.rank >= 1", "1 <= index.shape[-1] <= self.rank", "index.numel == 0 or self.numel > 0"]
INDEX_LIST = ["1 <= len(indices) <= max(self.rank, 1)", "indexable(self.shape, indices)"]
NO_MASKS = f"all(member.dtype not in ({', '.join(MASK_DTYPES)}) for member in indices)"


def along_axis(index: Array, dim: int) -> tuple[Array, ...]:
    """The coordinates that an index tensor stands for in gather and scatter."""
    places: list[Array] = [*np.indices(index.shape, sparse=True)]
    places[dim] = index
    return tuple(places)


def gather(x: Array, dim: int, index: Array) -> Array:
    x = np.atleast_1d(x)
    values: Array = x[along_axis(np.atleast_1d(index), dim)]
    return values


def select(x: Array, dim: int, index: Array, batch_axes: int = 0, _: int = 0) -> Array:
    if not batch_axes:
        return np.asarray(np.take(np.atleast_1d(x), index, dim))
    dim = dim % x.ndim - batch_axes
    return np.array([np.take(x[batch], index[batch], dim) for batch in np.ndindex(x.shape[:batch_axes])], x.dtype)


def coordinates(unique: bool = False) -> data.Maker:
    """Rows of coordinates into the first axes of `self`."""

    def make(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Array:
        sizes = call.self.shape[: tensor.shape[-1]]
        flat = data.indices(int(np.prod(sizes)), unique=unique)(draw, Tensor(tensor.shape[:-1], "INT64", "ND"), call)
        return np.stack(np.unravel_index(flat, sizes), -1)

    return make


def signed_coordinates(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Where the call allows it, half of them count from the end."""
    from_the_end = (draw.rng.random(tensor.shape) < 0.5) & bool(call.negative)
    return coordinates()(draw, tensor, call) - from_the_end * call.self.shape[: tensor.shape[-1]]


def index_list(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Array:
    """The next member of `indices`."""
    before = call.indices[: len(draw.inputs["indices"])]
    if tensor.dtype in MASK_DTYPES:
        return draw.rng.permutation(tensor.numel) < usual_count(call.indices)
    axis = sum(len(member.shape) if member.dtype in MASK_DTYPES else 1 for member in before)
    values: Array = data.indices((call.self.shape or (1,))[axis], unique=True)(draw, tensor, call)
    return values


def as_index(indices: list[Array]) -> tuple[Any, ...]:
    return tuple(
        slice(None) if is_skipped(member.shape, len(indices)) else member != 0 if member.itemsize == 1 else member
        for member in indices
    )


def repeat_counts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """They add up to the output's length."""
    if tensor.numel == 1:
        return call.length // max(
            call.evaluate("size_of(self.shape, dim)") if "dim" in vars(call) else call.self.numel, 1
        )
    return data.partition("length")(draw, tensor, call)


def sum_of_repeats(grad: Array, repeats: Array, dim: int) -> Array:
    rows = np.moveaxis(np.atleast_1d(grad), dim, 0)
    counts = repeats.reshape(-1) if repeats.size > 1 else np.full(len(rows) // repeats.item(), repeats.item())
    sums = np.zeros((len(counts), *rows.shape[1:]), rows.dtype)
    np.add.at(sums, np.repeat(np.arange(len(counts)), counts), rows)
    return np.moveaxis(sums, 0, dim)


moved(
    "Gather",
    "self dim:int index >out",
    gather,
    "index.shape",
    AXIS,
    f"index.numel == 0 or {SAME_RANK}",
    f"index.numel == 0 or {NOT_WIDER}",
    SOMETHING_THERE,
    data={"index": ALONG_DIM},
)
SELECTED: dict[str, Any] = {"data": {"index": ALONG_DIM}}
moved(
    "GatherV2",
    "self dim:int index >out",
    select,
    "spliced(self.shape, dim, index.shape)",
    AXIS,
    SOMETHING_THERE,
    **SELECTED,
)
moved(
    "GatherV3",
    "self dim:int index batch:int mode:int >out",
    select,
    "spliced(self.shape, dim, index.shape[batch:])",
    AXIS,
    "0 <= batch <= min(wrap(dim, self.rank), index.rank)",
    "index.shape[:batch] == self.shape[:batch]",
    SOMETHING_THERE,
    **SELECTED,
)
moved(
    "IndexSelect",
    "self dim:int index >out",
    select,
    "with_size(self.shape, dim, index.numel)",
    AXIS,
    "index.rank <= 1",
    SOMETHING_THERE,
    siblings={"GatherV2": "(self, dim, index, out) if index.rank == 1 and self.rank >= 1 else None"},
    **SELECTED,
)
moved(
    "GatherNd",
    "self index negative:bool >out",
    lambda x, index, _: x[tuple(np.moveaxis(index, -1, 0))],
    "index.shape[:-1] + self.shape[index.shape[-1] :]",
    *COORDINATES,
    data={"index": signed_coordinates},
)
moved(
    "Take",
    "self index >out",
    np.take,
    "index.shape",
    "index.numel == 0 or self.numel > 0",
    data={"index": data.indices("self.numel")},
)
moved(
    "Embedding",
    "weight index >out",
    lambda weight, index: np.take(weight, index, 0),
    "index.shape + weight.shape[1:]",
    "weight.rank >= 1",
    "index.numel == 0 or weight.shape[0] > 0",
    data={"index": data.indices("weight.shape[0]")},
)
op(
    "Index",
    "self indices:tensors >out",
    lambda x, indices: np.atleast_1d(x)[as_index(indices)],
    rules=[*INDEX_LIST, f"not {NO_MASKS} or out.shape == indexed(self.shape, indices)"],
    usual=["usually_indexable(self.shape, indices)", "out.shape == indexed(self.shape, indices)"],
    data={"indices": index_list},
    tolerance=MOVED,
)

# These outputs are allocated for the case in which every element is chosen.
op(
    "MaskedSelect",
    "self mask >out",
    lambda x, mask: Leading(np.extract(*np.broadcast_arrays(mask, x))),
    rules="broadcastable(self.shape, mask.shape)",
    usual="out.shape == (prod(broadcast(self.shape, mask.shape)),)",
    data={"mask": data.indices(2)},
    tolerance=MOVED,
    resizes="out",
)
SPARSE: dict[str, Any] = {"resizes": "out", "tolerance": EXACT, "styles": ["ties", "counting", "extreme", "nonfinite"]}
op("Nonzero", "self >out", lambda x: Leading(np.argwhere(x)), usual="out.shape == (self.numel, self.rank)", **SPARSE)
op(
    "NonzeroV2",
    "self >out",
    lambda x: Leading(np.argwhere(x).T),
    usual="out.shape == (self.rank, self.numel)",
    **SPARSE,
)


def define_repeats(name: str, signature: str, size: str, shape: str, *rules: str) -> None:
    """`size` is that of the axis whose elements are repeated."""
    if "repeats:int" in signature:
        rules, makers = (*rules, "repeats >= 0", f"length == repeats * {size}"), {}
    else:
        whole = f"length % {size} == 0 if {size} > 0 else length == 0"
        counts = f"repeats.numel in (1, {size})", f"repeats.numel > 1 or ({whole})"
        rules, makers = (*rules, "repeats.rank <= 1", "length >= 0", *counts), {"repeats": repeat_counts}
    moved(name, signature, lambda x, counts, *rest: np.repeat(x, counts, *rest[:-1]), shape, *rules, data=makers)


FLAT = "self.numel", "(length,)"
BY_DIM = "size_of(self.shape, dim)", "with_size(self.shape, dim, length)", "self.rank >= 1", AXIS
define_repeats("RepeatInterleave", "self repeats length:int >out", *FLAT)
define_repeats("RepeatInterleaveInt", "self repeats:int length:int >out", *FLAT)
define_repeats("RepeatInterleaveWithDim", "self repeats dim:int length:int >out", *BY_DIM)
define_repeats("RepeatInterleaveIntWithDim", "self repeats:int dim:int length:int >out", *BY_DIM)
moved(
    "RepeatInterleaveTensor",
    "repeats length:int >out",
    lambda repeats, _: np.repeat(np.arange(repeats.size), repeats),
    "(length,)",
    "repeats.rank <= 1",
    "length >= 0",
    "repeats.numel > 0 or length == 0",
    data={"repeats": data.partition("length")},
)
op(
    "RepeatInterleaveGrad",
    "self repeats dim:int >out",
    sum_of_repeats,
    rules=[AXIS, "repeats.rank <= 1", "repeats.numel >= 1"],
    usual="out.shape == with_size(self.shape, dim, repeats.numel)",
    data={"repeats": data.partition("size_of(self.shape, dim)")},
    computes="self.numel > 0",
    tolerance=SUM,
)
