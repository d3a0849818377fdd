"""Operators that copy a tensor into another shape, order or dtype."""

from typing import Any

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import EXACT, MOVED, Loose, NamedCall, converted, op
from aclprobe.operators.families.common.filling import filled
from aclprobe.rules.functions.shapes import expanded


def moved(name: str, signature: str, function: Any, shape: str, *rules: str, **options: Any) -> None:
    op(name, signature, function, shapes=shape, rules=rules, tolerance=MOVED, **options)


def to_dtype(x: Array, dtype: str, *, call: NamedCall) -> Any:
    if call.out.dtype != dtype:
        return Loose(converted(x, dtype), True)  # the page does not say what two dtypes mean
    source = call.self.dtype
    if DTYPES[source].kind == "float" and DTYPES[dtype].kind == "integer":
        x = np.where(x != x, 0, x)
    # The casts that the page does not vouch for.
    if dtype == "UINT8" and source in ("DOUBLE", "COMPLEX64", "COMPLEX128"):
        return Loose(x, lambda: x.real < 0)
    if call.soc == "310P" and {source, dtype} == {"INT64", "FLOAT"}:
        return Loose(x, lambda: np.abs(x * 1.0) > 2147483582)
    return x


def transposed(x: Array, order: Any, shape: Any, transpose_first: bool) -> Array:
    return x.transpose(order) if transpose_first else x.reshape(shape).transpose(order)


def shuffled(x: Array, groups: int) -> Array:
    return x.reshape(len(x), groups, x.shape[1] // groups, -1).swapaxes(1, 2)


def triangle(x: Array, diagonal: int, lower: bool) -> Array:
    rows, columns = x.shape[-2:]
    diagonal = min(max(diagonal, -rows), columns)
    kept = np.tri(rows, columns, diagonal, bool) if lower else ~np.tri(rows, columns, diagonal - 1, bool)
    return kept & x if x.dtype == bool else np.where(kept, x, np.zeros((), x.dtype))


def filled_diagonal(x: Array, value: Any, wrap: bool, *, call: NamedCall) -> Loose:
    mask = np.zeros(x.shape, bool)
    np.fill_diagonal(mask, True, wrap)
    return filled(x, mask, value, call=call)


def repeated(x: Array, repeats: tuple[int, ...]) -> Any:
    if not x.size or 0 in repeats:
        return None
    if not x.ndim or x.shape[-1] < 64:
        return np.tile(x, repeats)
    # One pass, where np.tile makes one for each axis; but its inner loop is the last axis, which must be long.
    sizes = (1,) * (len(repeats) - x.ndim) + x.shape
    spread = x.reshape([each for size in sizes for each in (1, size)])
    return np.broadcast_to(spread, [each for pair in zip(repeats, sizes, strict=True) for each in pair]).copy()


op(
    "Repeat",
    "self repeats:ints >out",
    repeated,
    # With nothing to write, a device does not look at the output's shape.
    rules=[
        "len(repeats) >= self.rank",
        "all(count >= 0 for count in repeats)",
        "out.numel == 0 or self.numel == 0 or 0 in repeats or out.shape == tiled(self.shape, repeats)",
    ],
    usual="out.shape == tiled(self.shape, repeats)",
    tolerance=MOVED,
)
op("Cast", "self dtype:dtype >out", to_dtype, shapes="self.shape", usual="out.dtype == dtype", tolerance=EXACT)
op("InplaceCopy", "!self source", lambda _, x: x, rules="broadcasts_to(source.shape, self.shape)", tolerance=EXACT)

moved(
    "Permute",
    "self dims:ints >out",
    np.transpose,
    "permuted(self.shape, dims)",
    "len(dims) == self.rank",
    "are_axes(dims, self.rank)",
)
moved(
    "ConfusionTranspose",
    "x order:ints shape:ints transposeFirst:bool >out",
    transposed,
    "shape if transposeFirst else permuted(shape, order)",
    "len(order) == (x.rank if transposeFirst else len(shape))",
    "are_axes(order, len(order))",
    "prod(shape) == x.numel",
)
moved(
    "Flip",
    "self dims:ints >out",
    lambda x, dims: np.flip(x, dims) if x.ndim else x,
    "self.shape",
    "are_axes(dims, self.rank)",
)
moved(
    "Roll",
    "x shifts:ints dims?:ints >out",
    lambda x, shifts, dims: np.roll(x, [shift % x.size for shift in shifts], dims or None) if x.ndim else x,
    "x.shape",
    "x.rank == 0 or len(shifts) == (len(dims) if dims else 1)",
    "all(is_axis(dim, x.rank) for dim in dims)",
)
moved(
    "Expand",
    "self size:ints >out",
    lambda x, size: np.broadcast_to(x, expanded(x.shape, size)),
    "expanded(self.shape, size)",
    "len(size) >= self.rank",
    "broadcasts_to(self.shape, expanded(self.shape, size))",
)
moved(
    "Flatten",
    "self axis:int >out",
    lambda x, _: x,
    "(prod(self.shape[:axis]), prod(self.shape[axis:]))",
    "-max(self.rank, 1) <= axis <= self.rank",
)
moved(
    "ChannelShuffle",
    "self groups:int >out",
    shuffled,
    "self.shape",
    "self.rank >= 2",
    "groups > 0",
    "self.shape[1] % groups == 0",
)
for name, lower in (("Tril", True), ("Triu", False)):
    moved(
        name,
        "self diagonal:int >out",
        lambda x, diagonal, lower=lower: triangle(x, diagonal, lower),
        "self.shape",
        "self.rank >= 2",
        inplace=True,
    )
moved(
    "Diag",
    "self diagonal:int >out",
    np.diag,
    "full(2, self.numel + abs(diagonal)) if self.rank == 1 else (diagonal_length(self.shape, diagonal),)",
    "self.rank in (1, 2)",
)
moved("DiagFlat", "self diagonal:int >out", np.diagflat, "full(2, self.numel + abs(diagonal))")
op(
    "InplaceFillDiagonal",
    "!self value:scalar wrap:bool",
    filled_diagonal,
    rules=["self.rank >= 2", "self.rank == 2 or same(self.shape)"],
    tolerance=EXACT,
)
