"""Quantizing new entries as they are written into a cache."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Levels, NamedCall, Sample, data, op
from aclprobe.operators.families.common.quantizing import shifted_levels
from aclprobe.operators.families.common.quantizing_calls import FLOAT8, some_rounding, with_size
from aclprobe.operators.families.common.rounding import ROUNDINGS


def _quant_scatter(
    cache: Any,
    starts: Any,
    new: Any,
    scale: Any,
    zero: Any,
    axis: int,
    call: NamedCall,
    rounding: str = "rint",
    **_: Any,
) -> Levels:
    """Each entry of `new` goes to its own batch, or to the one that is named before its start."""
    zero = 0 if zero is None else zero.reshape(-1)
    levels = shifted_levels(new / scale.reshape(-1), zero, call.cache.dtype, rounding)
    batches, starts = starts.T if starts.ndim == 2 else (np.arange(len(new)), starts)
    places = batches[:, None], starts[:, None] + np.arange(new.shape[axis])

    def written(target: Any, values: Any) -> Any:
        np.moveaxis(target, axis, 1)[places] = np.moveaxis(values, axis, 1)
        return target

    return Levels(written(cache.copy(), levels.values), lambda: written(np.zeros(cache.shape), levels.computed_slack()))


def _starts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    count, room = tensor.shape[0], call.cache.shape[call.axis] - call.new.shape[call.axis]
    starts = (draw.fractions((count,)) * room).astype(np.int64)
    return (
        np.stack([draw.rng.permutation(call.cache.shape[0])[:count], starts], 1) if len(tensor.shape) == 2 else starts
    )


def _calls(sample: Sample, is_first_version: bool) -> dict[str, Any]:
    dtype = "INT8" if is_first_version else sample.choice("INT8", *FLOAT8, "HIFLOAT8")
    rank = 3 if is_first_version else sample.choice(3, 4, 5)
    width = 128 if sample.is_large else sample.size(32 if is_first_version else 1, most=64)
    shape = (sample.integer(1, 4), *(sample.size(most=3) for _ in range(rank - 2)), width)
    axis = -2 if is_first_version else sample.integer(1, rank - 2) - rank * sample.chance()
    cache = with_size((shape[0] + sample.integer(0, 2), *shape[1:]), axis, shape[axis] + sample.size())
    is_bf16 = sample.soc != "310P" and sample.chance()
    new_dtype, scale_dtype, zero_dtype = ("BF16",) * 3 if is_bf16 else ("FLOAT16", "FLOAT", "INT32")
    has_pairs, per_channel = not is_first_version and sample.chance(), (1,) * (rank - 1) + (width,)
    return {
        "cache": sample.tensor(cache, dtype),
        "starts": sample.tensor((shape[0], 2) if has_pairs else shape[:1], sample.choice("INT32", "INT64")),
        "new": sample.tensor(shape, new_dtype),
        "scale": sample.tensor(per_channel, scale_dtype),
        "zero": None if is_first_version and sample.chance(0.3) else sample.tensor(per_channel, zero_dtype),
        "axis": axis,
        "scaleAxis": sample.choice(-1, rank - 1),
        "reduction": 1,
        "rounding": some_rounding(sample, dtype),
    }


for _name, _parameter in (("InplaceQuantScatter", ""), ("InplaceQuantScatterV2", "rounding:str")):
    op(
        _name,
        f"!cache starts new scale zero? axis:int scaleAxis:int reduction:int {_parameter}",
        _quant_scatter,
        by_name=True,
        rules=[
            "cache.rank >= 3",
            "new.rank == cache.rank",
            "is_axis(axis, cache.rank) and 0 < wrap(axis, cache.rank) < cache.rank - 1",
            "scaleAxis in (-1, new.rank - 1)",
            "reduction == 1",
            "starts.shape in (new.shape[:1], (new.shape[0], 2))",
            "new.shape[0] <= cache.shape[0]",
            "new.shape[axis] <= cache.shape[axis]",
            "new.shape[1:axis] == cache.shape[1:axis] and new.shape[axis:][1:] == cache.shape[axis:][1:]",
            "scale.numel == new.shape[-1]",
            "zero.numel == new.shape[-1]",
            *([f"rounding in {tuple(ROUNDINGS)}"] if _parameter else []),
        ],
        data={"starts": _starts, "scale": data.between(0.05, 2), "zero": data.between(-8, 8)},
        styles=data.TAME,
        samples=partial(_calls, is_first_version=not _parameter),
    )
