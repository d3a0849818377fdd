"""Grouped matrix products: one weight for each expert."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families.common.curves import gelu, swish
from aclprobe.operators.families.common.quantizing import any_nibbles
from aclprobe.operators.families.common.scales import mx_scales
from aclprobe.operators.families.products import _grouped_rules as rules
from aclprobe.operators.families.products._expert_products import (
    STEEPEST,
    depth_products,
    for_weight,
    int4_product,
    scaled_product,
)
from aclprobe.operators.families.products._grouped_rules import BY_DEPTH, UNSPLIT, GroupedVersion
from aclprobe.operators.families.products._grouped_samples import grouped_call
from aclprobe.operators.families.products._groups import (
    ENDS,
    Spans,
    as_group_list,
    by_rows,
    drawn_group_list,
    joined,
    of_expert,
    spans_of,
)
from aclprobe.operators.families.products._weights import (
    E8M0,
    biases,
    holds_int4,
    matrices_of,
    row_scales,
    weight_scales,
)
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of

_ACTIVATIONS: dict[int, Callable[[Any], Any]] = {
    1: lambda y: np.maximum(y, 0),
    2: lambda y: gelu(y, approximate=True),
    4: lambda y: swish(y, 1.702),
    5: swish,
}
_PER_WEIGHT = ("bias", "scale", "offset", "weightScale", "weightZero")


def _product(x: Any, weight: Any, per_row: Any, own: dict[str, Any], call: NamedCall) -> Loose:
    """`own` holds the arguments of one expert."""
    scale, bias, noise = own["scale"], own["bias"], FLOAT32_NOISE
    if own["weightScale"] is not None:
        if own["weightZero"] is not None:
            weight = weight + for_weight(own["weightZero"], weight)
        weight = weight * for_weight(own["weightScale"], weight)
        if call.weightScale[0].dtype == call.x[0].dtype:
            noise = noise_of(ROUNDED, call.x[0].dtype)  # the weight is restored in that dtype
    elif holds_int4(call.weight[0]):
        return int4_product(x, weight, scale, per_row, bias, own["offset"])
    result = scaled_product(x, weight, scale, per_row, bias, call.out[0].dtype, noise)
    if activation := getattr(call, "activation", 0):
        return Loose(_ACTIVATIONS[activation](result.values), lambda: result.computed_slack() * STEEPEST)
    return result


def _stacks_or_lists(arguments: dict[str, Any], is_stacked: bool) -> dict[str, Any]:
    """Each list as something that an expert's number indexes. An empty tensor stands for a list that is not given."""
    lists = {name: arguments[name] if arguments[name] and arguments[name][0].size else None for name in _PER_WEIGHT}
    return {name: tensors[0] if tensors and is_stacked else tensors for name, tensors in lists.items()}


def _by_depth(x: Any, weights: list[Any], spans: Spans | None, scale: Any, per_row: Any) -> list[Loose]:
    if len(weights) == 1 and spans:
        return [depth_products(x, weights[0], spans, scale, per_row)]
    parts = spans_of(np.cumsum([len(weight) for weight in weights]), ENDS)
    return [scaled_product(x[:, part], weights[group], None, None, None) for group, part in parts]


def _grouped(*, x: Any, weight: Any, groups: Any, call: NamedCall, perRow: Any = None, **others: Any) -> Any:
    xs, weights = list(map(matrices_of, x, call.x)), list(map(matrices_of, weight, call.weight))
    spans = None if groups is None else spans_of(groups, others.get("listType", ENDS))
    per_row = perRow[0] if perRow and perRow[0].size else None
    is_stacked = weights[0].ndim == 3
    if others.get("groupType") == BY_DEPTH:
        return _by_depth(xs[0], weights, spans, _stacks_or_lists(others, True)["scale"], per_row)
    lists, weights = _stacks_or_lists(others, is_stacked), weights[0] if is_stacked else weights

    def product(expert: int, rows: Any, row_scale: Any = None) -> Loose:
        own = {name: of_expert(tensors, expert) for name, tensors in lists.items()}
        return _product(rows, weights[expert], row_scale, own, call)

    def product_of_span(expert: int, span: slice) -> Loose:
        if per_row is None:
            return product(expert, xs[0][span])
        has_groups = per_row.ndim > 1 and (lists["scale"] is None or lists["scale"][expert].ndim > 1)
        is_by_row = has_groups or per_row.shape == xs[0].shape[:1]
        return product(expert, xs[0][span], per_row[span] if is_by_row else per_row[expert])

    if len(xs) > 1 or spans is None or others.get("groupType") == UNSPLIT:
        parts = [product(expert, rows) for expert, rows in enumerate(xs)]
        return parts if len(call.out) == len(parts) else [joined(parts, call.out[0].shape[0])]
    if len(call.out) > 1:
        return [product_of_span(*span) for span in spans]
    return [by_rows(spans, len(xs[0]), product_of_span)]


def _with_unused_outputs(*, call: NamedCall, **arguments: Any) -> tuple[Any, None, None]:
    return _grouped(call=call, **arguments), None, None


def _group_list(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    separate = call.weight if call.groupType == BY_DEPTH else call.x
    if len(separate) > 1:
        return as_group_list([each.shape[0] for each in separate], getattr(call, "listType", ENDS))
    return drawn_group_list(draw, tensor, call, call.x[0].shape[1 if call.groupType == BY_DEPTH else 0])


def _restoring_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if tensor.dtype == E8M0:
        return mx_scales(draw, tensor, call)
    if call.x[0].dtype == "INT8":  # the weight is restored as INT8, and no page says how it is rounded
        return np.ceil(draw.fractions(tensor.shape) * 15)
    return data.UNIT(draw, tensor, call)


@data.OrNonFinite
def _factors(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return any_nibbles(draw, tensor, call)


_LISTS = (
    "x:tensors weight:tensors bias?:tensors scale?:tensors offset?:tensors weightScale?:tensors weightZero?:tensors"
)
_SINCE_V4 = (
    "perRow?:tensors groups? unused1?:tensors unused2?:tensors unused3?:tensors"
    " split:int groupType:int listType:int activation:int"
)
_VERSIONS = {
    "GroupedMatmul": (GroupedVersion(1), "groups?:ints split:int"),
    "GroupedMatmulV2": (GroupedVersion(2), "groups?:ints split:int groupType:int"),
    "GroupedMatmulV3": (GroupedVersion(3), "groups? split:int groupType:int"),
    "GroupedMatmulV4": (GroupedVersion(4), _SINCE_V4),
    "GroupedMatmulV5": (GroupedVersion(5), f"{_SINCE_V4} tuning?:ints"),
    "GroupedMatmulWeightNz": (GroupedVersion(5, is_nz=True), f"{_SINCE_V4} tuning?:ints groupSize:int"),
}
for _name, (_version, _options) in _VERSIONS.items():
    _is_full = _version.number >= 4
    _data: dict[str, data.Maker] = {"x": _factors, "weight": _factors, "bias": biases, "scale": weight_scales}
    _data |= {"weightScale": _restoring_scales, "offset": data.between(-0.05, 0.05)}
    _data |= {"groups": _group_list} if _version.number >= 3 else {}
    _data |= {"perRow": row_scales} if _is_full else {}
    op(
        _name,
        f"{_LISTS} {_options} >out:tensors" + (" >unused4?:tensors >unused5?:tensors" if _is_full else ""),
        _with_unused_outputs if _is_full else _grouped,
        by_name=True,
        rules=rules.meaning(_version),
        usual=rules.usual(_version),
        computes=" and ".join(f"({rule})" for rule in rules.computed(_version)),
        samples=partial(grouped_call, _version),
        data=_data,
        styles=data.SMALL,
    )
