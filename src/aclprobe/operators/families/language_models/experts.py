"""Mixtures of experts: sending tokens to their experts, in a stable order."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import MOVED, Leading, Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import numbered_by_column
from aclprobe.operators.families.common.quantizing import shifted_levels
from aclprobe.operators.families.language_models._expert_quantizing import (
    BLOCKS,
    DYNAMIC,
    DYNAMIC_INT4,
    GROUPS,
    MODE_DTYPES,
    MXFP4,
    MXFP8,
    PER_TENSOR,
    STATIC,
    UNQUANTIZED,
    expanded,
    row_scales_rules,
    row_scales_shape,
)
from aclprobe.operators.families.language_models._expert_rows import float_dtype, mixture_sizes
from aclprobe.operators.samples import Sample

_SUMS, _COUNTS, _PAIRS = 0, 1, 2
_RUNNING_SUMS = 1  # in the second version, where 2 means counts
_MOST_EXPERTS = 5120
_SOME_TOKENS = ["x.numel > 0", "chosen.numel > 0"]


def _placed(answer: Loose, rows: Any, shape: tuple[int, ...], count: int, elsewhere: float) -> Loose:
    """Puts values in some of an output's `count` rows. The others hold zeros, with the tolerance `elsewhere`."""

    def among(values: Any, filler: float) -> Any:
        whole = np.full(shape, filler, values.dtype).reshape(count, -1)
        whole[rows] = values.reshape(len(rows), whole.shape[1])
        return whole.reshape(shape)

    def slack() -> Any:
        extra = np.broadcast_to(answer.computed_slack(), answer.values.shape)
        return among(np.where(extra, np.inf, 0) if extra.dtype == bool else extra.astype(float), elsewhere)

    return type(answer)(among(answer.values, 0), slack)


def _dispatched(
    x: Any, order: Any, experts: Any, rows: Any, scale: Any, offset: Any, call: NamedCall
) -> tuple[Any, Any]:
    """The rows that pad an expert's queue hold zeros. Those past the last active token are undefined."""
    row_count = prod(call.out.shape[:-1])
    if not row_count:
        return None, None
    out, scales = expanded(x, order // call.chosen.shape[1], experts, scale, offset, call)
    out = out and _placed(out, rows, call.out.shape, row_count, 0 if call.dropPad else np.inf)
    scale_rows = call.outScale.numel // max(prod(scales.values.shape[1:]), 1) if scales and call.outScale else 0
    return out, _placed(scales, rows, call.outScale.shape, scale_rows, np.inf) if scale_rows >= row_count else None


def _counted(counts: Any, first: int, call: NamedCall) -> Leading | Loose:
    if call.countType != _PAIRS:
        return Leading(np.cumsum(counts) if call.countType == _SUMS else counts)
    # Zeros end the list for the operators that read it. The page does not promise them.
    busy = np.flatnonzero(counts)
    pairs = np.zeros((call.experts, 2), np.int64)
    pairs[: len(busy)] = np.stack([busy + first, counts[busy]], 1)
    return Loose(pairs, pairs[:, 1:] == 0)


def _route(x: Any, chosen: Any, scale: Any, offset: Any, call: NamedCall, **more: Any) -> tuple[Any, ...]:
    first, stop = call.active or (0, call.experts)
    flat = chosen.reshape(-1)
    order = np.argsort(flat, kind="stable")
    order = order[(flat[order] >= first) & (flat[order] < stop)]
    counts = np.bincount(flat[order] - first, minlength=stop - first)
    rows = np.arange(order.size)
    if call.dropPad:
        in_queue = rows - (np.cumsum(counts) - counts)[flat[order] - first]
        order, rows = (each[in_queue < call.capacity] for each in (order, flat[order] * call.capacity + in_queue))
    places = np.full(flat.size, -1)
    places[order] = rows
    indices = Leading(order) if call.scatter else places
    counted = _counted(counts, first, call) if call.counted else None
    row_count = prod(call.out.shape[:-1])
    limit = more.get("limit")
    is_active = rows < (row_count if limit is None or call.dropPad else min(limit.item() or row_count, row_count))
    order, rows = order[is_active], rows[is_active]
    out, scales = _dispatched(x, order, flat[order] - first, rows, scale, offset, call)
    if "weights" not in more:
        return out, indices, counted, scales
    weights = None if more["weights"] is None or not row_count else Loose(more["weights"].reshape(-1)[order], 0)
    weights = weights and _placed(weights, rows, call.outWeights.shape, row_count, 0 if call.dropPad else np.inf)
    return out, indices, counted, scales, weights


def _routing_call(sample: Sample, is_second_version: bool = False) -> dict[str, Any]:
    is_a5 = sample.soc == "A5" and not is_second_version
    modes = (UNQUANTIZED, DYNAMIC, STATIC, UNQUANTIZED, *(MODE_DTYPES if is_a5 else ()))
    mode = sample.choice(*(modes[1:3] if is_second_version else modes))
    tokens, experts, per_token, width = mixture_sizes(sample)
    is_plain = mode in (UNQUANTIZED, STATIC, DYNAMIC)
    dtype = float_dtype(sample) if is_plain else "BF16" if mode == DYNAMIC_INT4 else sample.choice("BF16", "FLOAT16")
    if not is_plain and not sample.is_large:
        width = 2 * width + sample.choice(0, 64, 256)
    drops = (mode == UNQUANTIZED or not is_a5) and not sample.chance(0.65)
    first = 0 if drops or is_second_version else sample.integer(0, experts // 2)
    stop = experts if drops or is_second_version else sample.integer(first + 1, experts)
    count_type, capacity = (
        _COUNTS if drops else sample.choice(_COUNTS, _SUMS, _PAIRS),
        sample.integer(1, min(tokens, 4)),
    )
    total = tokens * per_token
    active = total if is_a5 or sample.chance(0.7) else sample.integer(1, total)
    scale_shapes = {UNQUANTIZED: (tokens,), DYNAMIC: (stop - first, width), DYNAMIC_INT4: (1, width)}
    scale = sample.tensor(scale_shapes[mode], "FLOAT") if mode in scale_shapes and sample.chance() else None
    one, lead = sample.tensor((1,), "FLOAT"), (experts, capacity) if drops else (active,)
    scale_dtype, per_row = "FLOAT8_E8M0" if mode in (*MXFP8, MXFP4) else "FLOAT", row_scales_shape(mode, width)
    if mode == UNQUANTIZED and is_a5 and not drops and sample.chance(0.3):
        dtype, width = sample.choice(*_MX_DTYPES), 2 * width
        scale_dtype, per_row = "FLOAT8_E8M0", row_scales_shape(MXFP4, width)
        scale = sample.tensor((tokens, *per_row), scale_dtype)
    elif mode == UNQUANTIZED and sample.chance(0.25):
        dtype = "INT8"
    out_dtype = MODE_DTYPES.get(mode, dtype)
    if is_second_version and mode == DYNAMIC and sample.soc != "A5" and not drops and sample.chance(0.3):
        out_dtype, width = "INT4", 2 * width
        scale = scale and sample.tensor((1, width), "FLOAT")
    counts = (experts, 2) if count_type == _PAIRS and not is_second_version else (stop - first,)
    has_weights = sample.chance()
    return {
        "x": sample.tensor((tokens, width), dtype),
        "chosen": sample.tensor((tokens, per_token), "INT32"),
        "scale": one if mode in (STATIC, PER_TENSOR) else scale,
        "offset": one if mode == STATIC else None,
        "limit": sample.tensor((1,), "INT64") if sample.chance() else None,
        "weights": sample.tensor((tokens, per_token), "FLOAT") if has_weights else None,
        "activeRows": active,
        "capacity": capacity,
        "experts": experts,
        "active": (first, stop),
        "quantMode": mode,
        "dropPad": int(drops),
        "countType": count_type,
        "counted": sample.soc == "A5" or not sample.chance(0.2),
        "countsAll": drops,
        "scatter": 0 if drops else sample.choice(0, 1),
        "out": sample.tensor((*lead, width), out_dtype),
        "places": sample.tensor((total,), "INT32"),
        "counts": sample.tensor(counts, "INT32" if is_second_version else "INT64"),
        "allCounts": sample.tensor((experts,), "INT32"),
        "outScale": sample.tensor((prod(lead), *per_row), scale_dtype),
        "outWeights": sample.tensor((prod(lead), 1), "FLOAT") if has_weights else None,
    }


_ACTIVE = "(active[1] - active[0] if active else experts)"
_ACTIVE_ROWS = "(activeRows if 0 < activeRows < chosen.numel else chosen.numel)"
_MX_DTYPES = ("FLOAT8_E4M3FN", "FLOAT8_E5M2", "FLOAT4_E2M1")
_FROM_HALVES = tuple(mode for mode in MODE_DTYPES if mode not in (STATIC, DYNAMIC, DYNAMIC_INT4))
_IS_MX = f"x.dtype in ({', '.join(_MX_DTYPES)})"
_STATIC_RULES = [f"quantMode != {STATIC} or {name}.shape == (1,)" for name in ("scale", "offset")]
_GIVEN_SCALES = [f"quantMode != {STATIC} or {name} is not None" for name in ("scale", "offset")]
_COMPUTED = [
    f"quantMode in {(UNQUANTIZED, *MODE_DTYPES)}",
    f"quantMode == {UNQUANTIZED} or x.dtype in (FLOAT, FLOAT16, BF16)",
    *_GIVEN_SCALES,
    f"quantMode != {PER_TENSOR} or scale is not None",
    f"dropPad == 0 or not counted or countType == {_COUNTS}",
    "dropPad == 0 or scatter == 0",
]
_ROUTING_RULES = [
    "x.rank == 2",
    "chosen.rank == 2",
    "chosen.shape[0] == x.shape[0]",
    "dropPad in (0, 1)",
    f"countType in ({_SUMS}, {_COUNTS}, {_PAIRS})",
    "scatter in (0, 1)",
    "len(active) in (0, 2)",
    "active[0] <= active[1]",
    "all(v >= 0 for v in active)",
    "active[1] <= experts",
    "experts >= 0",
    f"quantMode != {UNQUANTIZED} or scale.dtype != FLOAT or scale.shape == x.shape[:1]",
    f"quantMode != {UNQUANTIZED} or scale.dtype == FLOAT or scale.shape == (x.shape[0], ceil_div(x.shape[1], 64), 2)",
    f"quantMode != {UNQUANTIZED} or scale.dtype == FLOAT or outScale.shape[1:] == scale.shape[1:]",
    *_STATIC_RULES,
    f"quantMode != {PER_TENSOR} or scale.shape == (1,)",
    f"quantMode != {DYNAMIC} or scale.shape in (({_ACTIVE}, x.shape[1]), (1, x.shape[1]))",
    f"quantMode != {DYNAMIC_INT4} or scale.shape == (1, x.shape[1])",
    *row_scales_rules("outScale", "chosen.numel"),
    "dropPad != 0 or out.shape[-1] == x.shape[1]",
    "dropPad != 1 or out.shape == (experts, capacity, x.shape[1])",
    "dropPad != 1 or active[0] == 0",
    "dropPad != 1 or active[1] == experts",
    f"not counted or counts.shape == ((experts, 2) if countType == {_PAIRS} else ({_ACTIVE},))",
]
_USUAL_ROUTING = [
    *_SOME_TOKENS,
    *_COMPUTED,
    "dropPad != 1 or 1 <= capacity <= x.shape[0]",
    f"quantMode == {STATIC} or offset is None",
    f"quantMode != {DYNAMIC} or scale.shape == ({_ACTIVE}, x.shape[1])",
    f"scale.dtype == (FLOAT8_E8M0 if {_IS_MX} else FLOAT)",
    f"outScale.dtype == (FLOAT8_E8M0 if {_IS_MX} or quantMode in {(*MXFP8, MXFP4)} else FLOAT)",
    f"{_IS_MX} or quantMode in {(*MXFP8, MXFP4, *GROUPS, *BLOCKS)} or outScale.rank == 1",
    "outScale.shape[0] in (prod(out.shape[:-1]), chosen.numel)",
    f"quantMode != {UNQUANTIZED} or out.dtype == x.dtype",
    f"quantMode not in ({STATIC}, {DYNAMIC}) or out.dtype == INT8",
    f"experts <= {_MOST_EXPERTS}",
    f"quantMode not in {_FROM_HALVES} or x.dtype != FLOAT",
    "active is not None",
    "len(active) == 2",
    # The page allows a range without experts, which upstream's tiling refuses.
    "experts >= 1",
    "active[0] < active[1]",
]
_OPTIONS = (
    "capacity:int experts:int dropPad:int countType:int counted:bool quantMode:int active?:ints scatter:int"
    " >out >places >counts >outScale"
)
_DATA = {"chosen": data.indices("max(experts, 1)"), "scale": data.POSITIVE}
_routing = partial(
    op,
    by_name=True,
    computes=" and ".join(f"({rule})" for rule in _COMPUTED),
    shapes={"places": "(chosen.numel,)"},
    styles=data.TAME,  # the page rules out inf and NaN
    samples=_routing_call,
)
_routing(
    "MoeInitRoutingV3",
    f"x chosen scale? offset? activeRows:int {_OPTIONS}",
    _route,
    rules=[*_ROUTING_RULES, f"dropPad != 0 or out.shape[0] in ({_ACTIVE_ROWS}, chosen.numel)"],
    usual=[*_USUAL_ROUTING, "activeRows >= -1", f"dropPad != 0 or out.shape == ({_ACTIVE_ROWS}, x.shape[1])"],
    data=_DATA,
)
_routing(
    "MoeInitRoutingV4",
    f"x chosen scale? offset? limit? weights? {_OPTIONS} >outWeights?",
    _route,
    rules=[
        *_ROUTING_RULES,
        "dropPad != 0 or out.rank == 2",
        "dropPad != 0 or out.shape[0] <= chosen.numel",
        "dropPad != 0 or limit is not None or out.shape[0] == chosen.numel",
        "limit.numel == 1",
        "weights.shape == chosen.shape",
        "(weights is None) == (outWeights is None)",
        "outWeights.shape == (prod(out.shape[:-1]), 1)",
    ],
    usual=[*_USUAL_ROUTING, "out.numel > 0"],
    data={
        **_DATA,
        "limit": lambda _, tensor, call: np.full(
            tensor.shape, call.chosen.numel if call.dropPad else call.out.shape[0]
        ),
    },
)


def _chosen(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Where no count of experts is given, any number from 0 will do."""
    return data.indices(min(getattr(call, "experts", 0), _MOST_EXPERTS) or 8)(draw, tensor, call)


def _route_by_rows(x: Any, rows: Any, chosen: Any, _: int, *, call: NamedCall) -> tuple[Any, ...]:
    order = np.argsort(chosen, None, kind="stable")
    sources = rows.reshape(-1)[order]
    return x[sources[: call.out.shape[0]] % len(x)], np.argsort(sources), chosen.reshape(-1)[order]


def _quantize_by_rows(x: Any, rows: Any, chosen: Any, _: int, scale: float, offset: float, *, call: NamedCall) -> Any:
    out, *indices = _route_by_rows(x, rows, chosen, 0, call=call)
    return shifted_levels(out * scale, offset, "INT8"), *indices


_TOKENS = ["x.rank == 2", "chosen.shape[0] == x.shape[0]"]
_by_rows = partial(
    op,
    rules=[*_TOKENS, "chosen.rank == 2", "rows.shape == chosen.shape", "activeRows >= 0"],
    usual=[*_SOME_TOKENS, "activeRows >= 1"],
    shapes={
        "out": "(min(x.shape[0], activeRows) * chosen.shape[1], x.shape[1])",
        "places": "(chosen.numel,)",
        "sorted": "(chosen.numel,)",
    },
    data={"rows": lambda _, tensor, __: numbered_by_column(tensor.shape), "chosen": _chosen},
)
_by_rows("MoeInitRouting", "x rows chosen activeRows:int >out >places >sorted", _route_by_rows, tolerance=MOVED)
_by_rows(
    "MoeInitRoutingQuant",
    "x rows chosen activeRows:int scale:float offset:float >out >places >sorted",
    _quantize_by_rows,
    usual=[*_SOME_TOKENS, "activeRows >= 1", "abs(scale) <= 1000", "abs(offset) <= 1000"],
    styles=data.TAME,
)


def _route_with_capacity(x: Any, chosen: Any, call: NamedCall, **more: Any) -> tuple[Any, ...]:
    flat = chosen.reshape(-1)
    places = np.argsort(np.argsort(flat, kind="stable"))
    counts: Any = np.bincount(flat, minlength=call.experts) if call.dropPad or call.countType else None
    totals: tuple[Any, Any]
    if call.dropPad:
        in_queue = places - (np.cumsum(counts) - counts)[flat]
        places = np.where(in_queue < call.capacity, flat * call.capacity + in_queue, -1)
        totals = None, counts if call.countsAll else None
    else:
        totals = np.cumsum(counts) if call.countType == _RUNNING_SUMS else counts, None
    row_count = prod(call.out.shape[:-1])
    kept = np.flatnonzero((places >= 0) & (places < row_count))
    if "quantMode" in more:
        out, scales = _dispatched(x, kept, flat[kept], places[kept], more["scale"], more["offset"], call)
        return out, places, *totals, scales
    out = np.zeros((row_count, x.shape[1]), x.dtype)
    out[places[kept]] = x[kept // max(flat.size // max(len(x), 1), 1)]
    return out, places, *totals


_CAPACITY = "activeRows:int capacity:int experts:int dropPad:int countType:int countsAll:bool"
_CAPACITY_RULES = [
    *_TOKENS,
    "chosen.rank in (1, 2)",
    "activeRows >= 0",
    "experts >= 0",
    "dropPad in (0, 1)",
    "countType in (0, 1, 2)",
    "countType == 0 or experts >= 1",
    "dropPad != 1 or experts >= 1",
    "dropPad != 1 or 1 <= capacity <= x.shape[0]",
    "dropPad != 0 or out.shape == (min(activeRows or chosen.numel, chosen.numel), x.shape[1])",
    "dropPad != 1 or out.shape == (experts, capacity, x.shape[1])",
    "dropPad != 0 or countType == 0 or counts is not None",
    "dropPad != 0 or countType == 0 or counts.shape == (experts,)",
    "dropPad != 1 or not countsAll or allCounts is not None",
    "dropPad != 1 or not countsAll or allCounts.shape == (experts,)",
]
_with_capacity = partial(
    op,
    by_name=True,
    usual=[*_SOME_TOKENS, f"experts <= {_MOST_EXPERTS}", "counts.shape == (experts,)", "allCounts.shape == (experts,)"],
    shapes={"places": "(chosen.numel,)"},
)
_with_capacity(
    "MoeInitRoutingV2",
    f"x chosen {_CAPACITY} >out >places >counts? >allCounts?",
    _route_with_capacity,
    rules=_CAPACITY_RULES,
    data={"chosen": _chosen},
    tolerance=MOVED,
)
_with_capacity(
    "MoeInitRoutingQuantV2",
    f"x chosen scale? offset? {_CAPACITY} quantMode:int >out >places >counts? >allCounts? >outScale?",
    _route_with_capacity,
    rules=[
        *_CAPACITY_RULES,
        *_GIVEN_SCALES,
        *_STATIC_RULES,
        f"quantMode != {DYNAMIC} or scale.shape in ((max(experts, 1), x.shape[1]), (1, x.shape[1]))",
        f"quantMode != {DYNAMIC} or outScale.shape == (prod(out.shape[:-1]),)",
    ],
    data={"chosen": _chosen, "scale": data.POSITIVE},
    styles=data.TAME,
    samples=partial(_routing_call, is_second_version=True),
)
op(
    "MoeComputeExpertTokens",
    "sorted experts:int >out",
    lambda chosen, experts: np.searchsorted(chosen, np.arange(experts), "right"),
    rules=["sorted.rank == 1", "experts >= 1"],
    usual="sorted.numel > 0",
    shapes="(experts,)",
    data={"sorted": lambda draw, tensor, call: np.sort(_chosen(draw, tensor, call), None)},
    tolerance=MOVED,
)
