"""The feed-forward layer of a transformer: two products with an activation between them, with experts or without."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.curves import gelu, swish
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, quantized
from aclprobe.operators.families.common.scales import scale_and_offset, scale_words
from aclprobe.operators.families.products._expert_products import STEEPEST, carried_error, for_weight, scaled_product
from aclprobe.operators.families.products._groups import (
    ENDS,
    SIZES,
    by_rows,
    of_expert,
    sampled_ends,
    spans_of,
)
from aclprobe.operators.families.products._weights import HALVES, expert_sizes
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of

_CURVES: dict[str, Callable[[Any], Any]] = {
    "gelu": partial(gelu, approximate=True),
    "fastgelu": partial(swish, beta=1.702),
    "relu": partial(np.maximum, 0),
    "silu": swish,
}
# The kernel applies the curve to the second half, and multiplies it by the first.
_GATES = {"geglu": "gelu", "swiglu": "silu", "reglu": "relu"}
_GELU_FORMS_DIFFER = 5e-4  # by at most this much; the page does not say which is meant
_LAYER = ("weight", "bias", "deqScale", "weightScale", "weightZero")


def _layer(x: Any, own: dict[str, Any], number: int, noise: float) -> tuple[Loose, Any]:
    """The product, and the weight as it acts on x."""
    weight, bias, scale, weight_scale, zero = (own[f"{name}{number}"] for name in _LAYER)
    if weight_scale is not None:
        weight = (weight + (0 if zero is None else for_weight(zero, weight))) * for_weight(weight_scale, weight)
    result = scaled_product(x, weight, scale, None, bias, noise=FLOAT32_NOISE if weight_scale is None else noise)
    return result, weight if scale is None else weight * scale_and_offset(scale)[0]


def _activated(first: Loose, activation: str, noise: float) -> Loose:
    curve = _GATES.get(activation, activation)
    factor, inner = np.split(first.values, 2, -1) if activation in _GATES else (1, first.values)
    bent = _CURVES[curve](inner)

    def slack() -> Any:
        error = first.computed_slack() + noise * np.abs(first.values)
        of_factor, of_inner = np.split(error, 2, -1) if activation in _GATES else (0, error)
        of_bent = STEEPEST * of_inner + noise * np.abs(bent) + _GELU_FORMS_DIFFER * (curve == "gelu")
        return of_bent * np.abs(factor) + of_factor * np.abs(bent)

    return Loose(bent * factor, slack)


def _one_expert(x: Any, own: dict[str, Any], call: NamedCall) -> Loose:
    noise = noise_of(ROUNDED, call.out.dtype)
    hidden = _activated(_layer(x, own, 1, noise)[0], call.activation, noise)
    if own["scale"] is not None:
        levels = hidden.values * own["scale"] + own["offset"]
        error = hidden.computed_slack() * np.abs(own["scale"]) + 2 * THROUGH_FLOAT16 * np.abs(levels)
        hidden = quantized(levels, error, "INT8")
    second, weight = _layer(hidden.values, own, 2, noise)

    def slack() -> Any:
        # Parts of the last sum may be added up in the output's dtype.
        error = hidden.computed_slack() + noise * np.abs(hidden.values)
        return second.computed_slack() + carried_error(error, weight) + noise * np.abs(given(own["bias2"], 0))

    return Loose(second.values, slack)


def _ffn(*, x: Any, groups: Any, call: NamedCall, areEnds: bool = False, **others: Any) -> Loose:
    names = ("scale", "offset", *(f"{name}{number}" for name in _LAYER for number in (1, 2)))
    tensors, rows = {name: others[name] for name in names}, x.reshape(-1, x.shape[-1])
    if groups is None:
        return _one_expert(rows, tensors, call)

    def product(expert: int, span: slice) -> Loose:
        return _one_expert(rows[span], {name: of_expert(each, expert) for name, each in tensors.items()}, call)

    return by_rows(spans_of(groups, ENDS if areEnds else SIZES), len(rows), product)


def _tokens(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return data.partition("prod(x.shape[:-1])", cumulative=call.areEnds)(draw, tensor, call)


def _weights(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """The sums stay where the curves bend, and far from the limit of FLOAT16."""
    if "INT" in tensor.dtype:
        return draw.values(tensor, "plain")
    return (draw.fractions(tensor.shape) * 2 - 1) / tensor.shape[-2] ** 0.5


def _scales_for(weight: str, size: float) -> data.Maker:
    def make(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
        scales = (0.5 + draw.fractions(tensor.shape)) * size / getattr(call, weight).shape[-2] ** 0.5
        return scale_words(scales, None) if "INT" in tensor.dtype else scales

    return make


def _sample(sample: Sample, groups_kind: str) -> dict[str, Any]:
    is_310p = sample.soc == "310P"
    mode = "plain" if is_310p else sample.choice("plain", "experts", "gated", "quantized", "INT8", "INT4", "groups")
    out = "FLOAT16" if is_310p or mode == "gated" else sample.choice(*HALVES)
    multiple = 32 if mode == "groups" else 16 if is_310p else 2 if mode == "INT4" else 1
    count, outer, inner = expert_sizes(sample, multiple, multiple)
    stack = (count,) if mode == "experts" or (mode not in ("plain", "gated") and sample.chance()) else ()
    batch = (sample.size(),) if is_310p or sample.chance(0.7) else (sample.integer(1, 3), sample.size())
    x = "INT8" if mode == "quantized" else out
    weight = {"quantized": "INT8", "INT8": "INT8", "INT4": "INT4", "groups": "INT4"}.get(mode, out)
    bias = "INT32" if mode == "quantized" else "FLOAT16" if out == "FLOAT16" else "FLOAT"
    are_ends, is_by_channel = groups_kind != "sizes" and sample.chance(), sample.chance()
    dequantizing = "BF16" if out == "BF16" else sample.choice("UINT64", "INT64", *["FLOAT"] * (not is_by_channel))
    call: dict[str, Any] = {
        "x": sample.tensor((*batch, outer), x),
        "out": sample.tensor((*batch, outer), out),
        "activation": sample.choice(*(_GATES if mode == "gated" else _CURVES)),
        "precise": 1 if is_310p or mode == "gated" else 0 if out == "BF16" else sample.choice(0, 1),
        "areEnds": are_ends,
    }
    for number, (depth, width) in enumerate([(outer, inner * (2 if mode == "gated" else 1)), (inner, outer)], 1):
        call[f"weight{number}"] = sample.tensor((*stack, depth, width), weight)
        call[f"bias{number}"] = sample.tensor((*stack, width), bias) if sample.chance() else None
        if mode == "quantized":
            call[f"deqScale{number}"] = sample.tensor((*stack, width), dequantizing)
        elif weight != x:
            shape = (*stack, depth // multiple, width) if mode == "groups" else (*stack, width)
            call[f"weightScale{number}"] = call[f"weightZero{number}"] = sample.tensor(shape, out)
    if mode == "quantized":
        call["offset"] = sample.tensor(stack or (1,), "FLOAT")
        call["scale"] = sample.tensor((*stack, inner), "FLOAT") if is_by_channel else call["offset"]
    if stack and groups_kind == "tensor":
        call["groups"] = sample.tensor(stack, "INT64")
    elif stack:
        ends = sampled_ends(sample, count, int(np.prod(batch)))
        call["groups"] = ends if are_ends else tuple(np.diff(ends, prepend=0).tolist())
    return call


def _rules_of_layer(number: int) -> list[str]:
    weight, scale, zero = (f"{name}{number}" for name in ("weight", "weightScale", "weightZero"))
    by_channel = f"{weight}.shape[:-2] + {weight}.shape[-1:]"
    is_restored = f"(x.dtype != INT8 and {weight}.dtype in (INT8, INT4))"
    return [
        f"{weight}.rank == (2 if groups is None else 3)",
        f"bias{number}.shape == {by_channel}",
        f"deqScale{number}.shape == {by_channel}",
        f"{scale}.shape == {by_channel} or ({scale}.rank == {weight}.rank"
        f" and {scale}.shape[:-2] + {scale}.shape[-1:] == {by_channel}"
        f" and {weight}.shape[-2] % max({scale}.shape[-2], 1) == 0)",
        f"{zero}.shape == {scale}.shape",
        f"(deqScale{number} is not None) == (x.dtype == INT8)",
        f"({scale} is not None) == {is_restored}",
        f"{zero} is None or {is_restored}",
        f"bias{number}.dtype == (INT32 if x.dtype == INT8 else FLOAT16 if x.dtype == FLOAT16 else FLOAT)",
        *(f"{name}.dtype == x.dtype" for name in (scale, zero)),
    ]


_EACH = "(weight1.shape[:-2] or (1,))"
_RULES = [
    "x.rank >= 2",
    f"activation in {(*_CURVES, *_GATES)}",
    "weight1.shape[-2] == x.shape[-1]",
    f"weight1.shape[-1] == weight2.shape[-2] * (2 if activation in {tuple(_GATES)} else 1)",
    "weight2.shape[-1] == x.shape[-1]",
    "weight2.shape[:-2] == weight1.shape[:-2]",
    "weight2.dtype == weight1.dtype",
    "weight1.dtype == x.dtype or (x.dtype != INT8 and weight1.dtype in (INT8, INT4))",
    "x.dtype == INT8 or out.dtype == x.dtype",
    *_rules_of_layer(1),
    *_rules_of_layer(2),
    *(f"({name} is not None) == (x.dtype == INT8)" for name in ("scale", "offset")),
    f"scale.shape in ({_EACH}, weight1.shape[:-2] + weight1.shape[-1:])",
    f"offset.shape == {_EACH}",
]
_USUAL = [
    *(f"{name}.numel > 0" for name in ("x", "weight1", "weight2")),
    *(f"(weightZero{number} is None) == (weightScale{number} is None)" for number in (1, 2)),
    "weightScale1.rank == weightScale2.rank",
    "weight1.dtype == INT4 or weightScale1.rank < weight1.rank",
]
_DATA = {
    "scale": data.between(4, 12),
    "offset": data.between(-8, 8),
    **{f"weight{number}": _weights for number in (1, 2)},
    **{f"weightZero{number}": data.between(-4, 4) for number in (1, 2)},
    **{f"weightScale{number}": _scales_for(f"weight{number}", 0.1) for number in (1, 2)},
    **{f"deqScale{number}": _scales_for(f"weight{number}", 0.02) for number in (1, 2)},
}
_SCALES = "bias1? bias2? scale? offset? deqScale1? deqScale2? weightScale1? weightScale2? weightZero1? weightZero2?"
_ROWS = "prod(x.shape[:-1])"
_SIZES_FIT = f"(min(groups) >= 0 and sum(groups) == {_ROWS})"
_ENDS_FIT = f"all(a <= b for a, b in zip((0,) + groups, groups)) and groups[-1] == {_ROWS}"
for _name, _groups, _flag, _group_rules in (
    ("FFN", "groups?:ints", "", ["len(groups) == weight1.shape[0]", _SIZES_FIT]),
    (
        "FFNV2",
        "groups?:ints",
        "areEnds:bool",
        ["len(groups) == weight1.shape[0]", f"areEnds or {_SIZES_FIT}", f"not areEnds or ({_ENDS_FIT})"],
    ),
    ("FFNV3", "groups?", "areEnds:bool", ["groups.shape == weight1.shape[:1]"]),
):
    _has_tensor = _groups == "groups?"
    op(
        _name,
        f"x weight1 weight2 {_groups} {_SCALES} activation:str precise:int {_flag} >out",
        _ffn,
        by_name=True,
        rules=[*_RULES, *_group_rules],
        shapes="x.shape",
        usual=_USUAL,
        samples=partial(_sample, groups_kind="tensor" if _has_tensor else "array" if _flag else "sizes"),
        work=f"{_ROWS} * weight1.shape[-1]",
        data=_DATA | ({"groups": _tokens} if _has_tensor else {}),
        styles=data.SMALL,
    )
