"""ScatterList: each tensor of a list takes a slice of new rows, as a cache does that is kept for each sequence."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import MOVED, NamedCall, Sample, data, op


def _scattered(caches: list[Any], places: Any, rows: Any, mask: Any, _: str | None, axis: int) -> list[Any]:
    """A place is a start, or a start and a length."""
    axis, results = axis % rows.ndim - 1, [cache.copy() for cache in caches]
    for at, (result, place) in enumerate(zip(results, places.reshape(len(caches), -1), strict=True)):
        if mask is None or mask[at]:
            new = np.moveaxis(rows[at], axis, 0)[: place[1] if len(place) == 2 else None]
            np.moveaxis(result, axis, 0)[place[0] : place[0] + len(new)] = new
    return results


def _places(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    axis = call.axis % len(call.rows.shape)
    length, room = call.rows.shape[axis], call.caches[0].shape[axis - 1]
    starts, lengths = (draw.fractions((2, tensor.shape[0])) * [[room - length + 1], [length]]).astype(np.int64)
    return starts if len(tensor.shape) == 1 else np.stack([starts, lengths + 1], 1)


def _call(sample: Sample) -> dict[str, Any]:
    dtype, count = sample.choice("FLOAT16", "BF16", "FLOAT", "INT8", "INT32"), sample.integer(1, 4)
    axis = sample.choice(-2, -1, 2)
    rows = [count, sample.integer(1, 3), sample.size(most=8), 128 if sample.is_large else sample.size(multiple=32)]
    cache = list(rows)
    cache[axis] += 32 * sample.integer(0, 1) if axis == -1 else sample.integer(0, 6)
    return {
        "caches": (sample.tensor(cache[1:], dtype),) * count,
        "places": sample.tensor((count, 2) if sample.chance() else (count,), sample.choice("INT32", "INT64")),
        "rows": sample.tensor(rows, dtype),
        "mask": sample.tensor((count,), "UINT8") if sample.chance() else None,
        "reduce": "update",
        "axis": axis,
    }


op(
    "ScatterList",
    "!caches:tensors places rows mask? reduce?:str axis:int",
    _scattered,
    rules=[
        "len(caches) >= 1",
        "all(cache.shape == caches[0].shape for cache in caches)",
        "rows.rank == caches[0].rank + 1",
        "rows.shape[0] == len(caches)",
        "is_axis(axis, rows.rank)",
        "wrap(axis, rows.rank) != 0",
        "all(new <= old if at == wrap(axis, rows.rank) else new == old"
        " for at, new, old in zip(range(1, rows.rank), rows.shape[1:], caches[0].shape))",
        "places.shape in ((len(caches),), (len(caches), 2))",
        "mask.shape == (len(caches),)",
    ],
    data={"places": _places, "mask": data.between(0, 1)},
    tolerance=MOVED,
    samples=_call,
)
