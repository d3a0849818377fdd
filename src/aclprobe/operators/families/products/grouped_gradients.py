"""Products that split the summed axis and add each part to its own matrix, as the gradients of experts' weights do."""

from functools import partial
from typing import Any

from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.products._expert_products import depth_products
from aclprobe.operators.families.products._groups import ENDS, SIZES, group_list, spans_of
from aclprobe.operators.families.products._weights import (
    E8M0,
    FLOAT8,
    HALVES,
    MX_PAIR,
    expert_sizes,
    row_scales,
    transposed_view,
    weight_scales,
)

_BY_DEPTH = 2


def _added(*, x: Any, weight: Any, groups: Any, out: Any, call: NamedCall, **others: Any) -> Loose:
    spans = spans_of(groups, others.get("listType", ENDS))
    x = x.T if others.get("flipX") else x
    products = depth_products(x, weight, spans, others.get("scale"), others.get("perRow"))
    return Loose(products.values.reshape(out.shape) + out, products.slack)


def _sample(sample: Sample, may_be_flat: bool) -> dict[str, Any]:
    dtype = sample.choice(*HALVES)
    (count, rows, width), depth = expert_sizes(sample), sample.size()
    is_flat = may_be_flat and sample.soc != "A5" and sample.chance(0.3)
    return {
        "x": sample.tensor((depth, rows), dtype),
        "weight": sample.tensor((depth, width), dtype),
        "groups": sample.tensor((count,), "INT64"),
        "out": sample.tensor((count * rows, width) if is_flat else (count, rows, width), "FLOAT"),
        "flipX": True,
        "flipWeight": False,
        "groupType": _BY_DEPTH,
        "listType": sample.choice(ENDS, SIZES),
    }


def _quantized_sample(sample: Sample) -> dict[str, Any]:
    is_mx = sample.choice(False, True)
    (count, rows, width), depth = expert_sizes(sample, 2, 2), sample.size(sample.choice(72, 2) if is_mx else 2)
    x, weight = (sample.choice(*FLOAT8), sample.choice(*FLOAT8)) if is_mx else ("HIFLOAT8", "HIFLOAT8")
    if is_mx:
        pairs = depth // MX_PAIR + count
        scale, per_row = sample.tensor((pairs, width, 2), E8M0), transposed_view((rows, pairs, 2), E8M0, axis=0)
    else:
        scale = sample.tensor(sample.choice((count, width), (count, 1), (count,)), "FLOAT")
        per_row = sample.tensor(sample.choice((count,), (count, 1)), "FLOAT")
    return {
        "x": transposed_view((rows, depth), x),
        "weight": sample.tensor((depth, width), weight),
        "perRow": per_row,
        "scale": scale,
        "groups": sample.tensor((count,), "INT64"),
        "out": sample.tensor((count, rows, width), "FLOAT"),
        "listType": sample.choice(ENDS, SIZES),
        "groupSize": 0,
    }


_RANKS = ["x.rank == 2", "weight.rank == 2", "groups.rank == 1"]
_NOT_EMPTY = [f"{name}.numel > 0" for name in ("x", "weight", "groups")]
_LIST_TYPES = f"listType in ({ENDS}, {SIZES})"
_COUNT, _WIDTH = "groups.shape[0]", "weight.shape[1]"
for _name, _list_type in (("GroupedMatmulAdd", ""), ("GroupedMatmulAddV2", "listType:int")):
    op(
        _name,
        f"x weight groups !out flipX:bool flipWeight:bool groupType:int {_list_type}",
        _added,
        by_name=True,
        rules=[
            *_RANKS,
            "flipX",
            "not flipWeight",
            "weight.shape[0] == x.shape[0]",
            f"out.shape in (({_COUNT}, x.shape[1], {_WIDTH}), ({_COUNT} * x.shape[1], {_WIDTH}))",
            *([_LIST_TYPES] if _list_type else []),
        ],
        usual=_NOT_EMPTY,
        samples=partial(_sample, may_be_flat=not _list_type),
        data={"groups": group_list("x.shape[0]")},
        styles=data.SMALL,
    )

# The page gives the shapes as they lie in memory. Phase 1 takes x and its MX scales as transposed views.
_PAIRS = f"x.shape[1] // {MX_PAIR} + {_COUNT}"
_EACH = f"({_COUNT},), ({_COUNT}, 1)"
op(
    "QuantGroupedMatmulInplaceAdd",
    "x weight perRow? scale groups !out listType:int groupSize:int",
    _added,
    by_name=True,
    rules=[
        *_RANKS,
        _LIST_TYPES,
        "perRow is not None",
        "weight.shape[0] == x.shape[1]",
        f"scale.dtype != FLOAT8_E8M0 or scale.shape == ({_PAIRS}, {_WIDTH}, 2)",
        f"scale.dtype != FLOAT8_E8M0 or perRow.shape == (x.shape[0], {_PAIRS}, 2)",
        f"scale.dtype == FLOAT8_E8M0 or scale.shape in ({_EACH}, ({_COUNT}, {_WIDTH}))",
        f"scale.dtype == FLOAT8_E8M0 or perRow.shape in ({_EACH})",
        f"out.shape == ({_COUNT}, x.shape[0], {_WIDTH})",
    ],
    usual=[
        *_NOT_EMPTY,
        "is_transposed(x)",
        "not is_transposed(weight)",
        "perRow.rank < 3 or (perRow.strides == (2, 2 * x.shape[0], 1) and scale.contiguous)",
    ],
    samples=_quantized_sample,
    data={"groups": group_list("x.shape[1]"), "scale": weight_scales, "perRow": row_scales},
    styles=data.SMALL,
)
