"""Mixtures of experts: sending tokens to their experts, and the products and sums over each expert's rows."""

from typing import Any

import numpy as np

from aclprobe.contract.call import Tensor
from aclprobe.operators import SUM, Leading, Loose, NamedCall, data, op
from aclprobe.operators.families._quantizing import THROUGH_FLOAT16, dynamically

_COUNTS, _PAIRS = 1, 2
_UNQUANTIZED, _DYNAMIC = -1, 1


def _head(answer: Any, shape: tuple[int, ...]) -> Loose:
    """Only the first rows of an output are defined."""
    values, slack = np.zeros(shape, answer.values.dtype), np.full(shape, np.inf)
    count = len(answer.values)
    values[:count] = answer.values.reshape(count, *shape[1:])
    extra = answer.slack() if callable(answer.slack) else answer.slack
    slack[:count] = np.where(extra, np.inf, 0).reshape(count, *shape[1:]) if extra.dtype == bool else extra
    return Loose(values, slack)


def _route(x: Any, experts: Any, scale: Any, *_: Any, call: NamedCall) -> tuple[Any, ...]:
    first, stop = call.active or (0, call.experts)
    flat = experts.reshape(-1)
    order = np.argsort(flat, kind="stable")
    order = order[(flat[order] >= first) & (flat[order] < stop)]
    tokens = order // experts.shape[1]

    places = np.full(flat.size, -1)
    places[order] = np.arange(order.size)
    counts = np.bincount(flat[order] - first, minlength=stop - first)
    if call.countType == _PAIRS:
        counts = np.stack([np.flatnonzero(counts) + first, counts[counts > 0]], 1)
    indices, counted = Leading(order) if call.scatter else places, Leading(counts) if call.counted else None

    if call.quantMode == _UNQUANTIZED:
        return Leading(x[tokens]), indices, counted, None if scale is None else Leading(scale[tokens])
    if not order.size or not x.size:
        return None, indices, counted, None
    smoothed = x[tokens] * (1 if scale is None else scale[flat[order] - first])
    levels, scales = dynamically(smoothed, "INT8", THROUGH_FLOAT16)[:2]
    return _head(levels, call.out.shape), indices, counted, _head(scales, call.outScale.shape)


_ACTIVE = "(active[1] - active[0] if active else experts)"
op(
    "MoeInitRoutingV3",
    "x chosen scale? offset? activeRows:int capacity:int experts:int dropPad:int countType:int counted:bool"
    " quantMode:int active?:ints scatter:int >out >places >counts >outScale",
    _route,
    rules=[
        "x.rank == 2",
        "chosen.rank == 2",
        "chosen.shape[0] == x.shape[0]",
        "experts >= 1",
        "dropPad == 0",
        f"countType in ({_COUNTS}, {_PAIRS})",
        f"quantMode in ({_UNQUANTIZED}, {_DYNAMIC})",
        "scatter in (0, 1)",
        "len(active) in (0, 2)",
        "0 <= active[0] < active[1] <= experts",
        f"scale.shape == (({_ACTIVE}, x.shape[1]) if quantMode == {_DYNAMIC} else x.shape[:1])",
        f"quantMode != {_DYNAMIC} or x.dtype != INT8",
    ],
    usual=[
        "activeRows == chosen.numel",
        "offset is None",
        "counted",
        f"out.dtype == (INT8 if quantMode == {_DYNAMIC} else x.dtype)",
        "experts <= 5120",
        "active is not None",
        "len(active) == 2",
    ],
    shapes={
        "out": "(chosen.numel, x.shape[1])",
        "places": "(chosen.numel,)",
        "counts": f"(experts, 2) if countType == {_PAIRS} else ({_ACTIVE},)",
        "outScale": "(chosen.numel,)",
    },
    data={"chosen": data.indices("experts"), "scale": data.POSITIVE},
    styles=data.TAME,
)


def _group_sums(grad: Any, groups: Any, are_sizes: bool = False) -> Any:
    if groups is None:
        return grad.sum(1)
    ends = np.cumsum(groups) if are_sizes else groups
    return np.stack([part.sum(0) for part in np.split(grad, ends)[:-1]])


def _groups(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return data.partition("grad.shape[0]", cumulative=not getattr(call, "areSizes", 0))(draw, tensor, call)


_RANKS = ["grad.rank == (3 if groups is None else 2)", "groups.rank == 1"]
for _name, _option, _rules in (
    ("GroupedBiasAddGrad", "", _RANKS),
    ("GroupedBiasAddGradV2", "areSizes:int", [*_RANKS, "areSizes in (0, 1)"]),
):
    op(
        _name,
        f"grad groups? {_option} >out",
        _group_sums,
        rules=_rules,
        shapes="(grad.shape[0] if groups is None else groups.shape[0], grad.shape[-1])",
        data={"groups": _groups},
        tolerance=SUM,
    )
