"""Dequantization, a gated activation and quantization, as between the two products of an expert."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import NamedCall, Sample, data
from aclprobe.operators.families.common.activation_quant import (
    GATE_RULES,
    GROUP_COUNT,
    HALF,
    MODE_RULE,
    SCALES,
    activation_op,
    levels_and_scales,
    row_outputs,
)
from aclprobe.operators.families.common.gating import gate_and_value, situ, swiglu, swiglu_clamped_last
from aclprobe.operators.families.common.quantizing import names_the_dtype
from aclprobe.operators.families.common.quantizing_calls import (
    FLOAT4,
    FLOAT8,
    HALVES,
    rows_shape,
    some_groups,
    some_rounding,
)
from aclprobe.operators.families.common.rounding import ROUNDINGS
from aclprobe.operators.families.common.row_groups import (
    ROWS,
    as_rows,
    by_row,
    ends_of,
    group_counts,
    numbered_counts,
    without_spare_rows,
)


def _dequantizing(activation: Any, default_mode: str, call: NamedCall, **inputs: Any) -> list[Any]:
    """A static scale divides, and a dynamic mode's smoothing multiplies."""
    x, groups, bias = as_rows(inputs["x"]), inputs["groups"], inputs["bias"]
    order, ends = (groups[:, 0], ends_of(groups[:, 1])) if np.ndim(groups) == 2 else (None, ends_of(groups))

    def per_row(name: str, default: float) -> Any:
        values = inputs[name]
        if values is None:
            return default
        return by_row(values if order is None else values.reshape(order.size, -1)[order], ends, len(x))

    if x.dtype.kind == "i":
        before, after = (per_row("bias", 0), 0) if bias is None or bias.dtype.kind == "i" else (0, per_row("bias", 0))
        row_scale = 1.0 if inputs["rowScale"] is None else inputs["rowScale"].reshape(-1, 1)
        weight = per_row("weight", 1.0)
        x = (x.astype(np.result_type(weight, np.float32)) + before) * weight * row_scale + after
    is_dynamic = (call.mode or default_mode) == "dynamic"
    factor = per_row("smooth", 1) if is_dynamic else 1 / per_row("smooth", 1)
    rounding = inputs.get("rounding")
    results = levels_and_scales(activation(x), factor, per_row("zero", 0), is_dynamic, call.out.dtype, rounding)
    return without_spare_rows(results, ends)


def _dequant_swiglu(call: NamedCall, variant: int = 0, **inputs: Any) -> list[Any]:
    def activation(x: Any) -> Any:
        gate, value = gate_and_value(x, -1, call.gateFirst, interleaved=variant == 1)
        if variant == 3:
            return swiglu_clamped_last(gate, value, call.limit)
        return swiglu(gate, value, call.limit, call.alpha, call.shift) if variant else swiglu(gate, value)

    return _dequantizing(activation, "static", call, **inputs)


def _dequant_situ(call: NamedCall, **inputs: Any) -> list[Any]:
    def activation(x: Any) -> Any:
        gate, value = gate_and_value(x, -1, call.gateFirst)
        return situ(gate, value, call.beta, call.valueBeta)

    return _dequantizing(activation, "dynamic", call, **inputs)


def _counts_or_pairs(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    counts = group_counts(ROWS)(draw, tensor, call)
    return numbered_counts(counts, draw) if len(tensor.shape) == 2 else counts


def _dequant_swiglu_calls(sample: Sample, is_first_version: bool = False) -> dict[str, Any]:
    is_a5 = sample.soc == "A5"
    is_narrow = not (is_a5 or is_first_version)  # two axes, and always groups
    dtype = sample.choice("INT8", *FLOAT8, "HIFLOAT8", *FLOAT4) if is_a5 and not is_first_version else "INT8"
    *rows, half = shape = rows_shape(sample, (2,) if is_narrow else (2, 3), 32 if is_narrow else 2)
    half = min(half, 2048)
    x = sample.tensor((*rows, 2 * half), sample.choice("INT32", "BF16", "INT32", "BF16" if is_narrow else "FLOAT16"))
    groups = some_groups(sample, prod(rows)) if is_narrow or sample.chance() else None
    lead = () if groups is None else groups.shape
    is_static = not (is_a5 and is_first_version) and (is_narrow or groups is None) and sample.chance(0.3)
    smooth = sample.tensor((lead or (1,)) if is_static and not (lead and sample.chance()) else (*lead, half), "FLOAT")
    if groups is not None and is_a5 and not is_first_version and sample.chance(0.3):
        groups = sample.tensor((*lead, 2), "INT64")
    variant = sample.choice(0, 1) if is_a5 else sample.choice(0, 1, 2, 3)
    call = row_outputs(sample, (*shape[:-1], half), dtype) | {
        "x": x,
        "smooth": smooth if is_static or sample.chance(0.7) else None,
        "zero": smooth if is_static else None,
        "groups": groups,
        "gateFirst": variant == 1 or sample.chance(),
        "mode": "static" if is_static else "dynamic",
        "rounding": "round" if dtype == "HIFLOAT8" else some_rounding(sample, dtype),
        "axis": -1,
        "variant": variant,
        "limit": sample.choice(7.0, 1.5),
        "alpha": sample.choice(1.702, 1.0),
        "shift": sample.choice(1.0, 0.0),
    }
    if x.dtype != "INT32":
        return call
    row_scale = sample.tensor((*rows, 1) if is_first_version and not is_a5 else rows, "FLOAT")
    bias = sample.tensor((*lead, 2 * half), sample.choice("FLOAT", "INT32", *HALVES))
    return call | {
        "weight": sample.tensor((*lead, 2 * half), "FLOAT"),
        "rowScale": row_scale if sample.chance(0.7) else None,
        "bias": bias if sample.chance() else None,
    }


_DEQUANTIZING = "x weight? rowScale? bias? smooth? zero? groups?"
_DEQUANTIZING_DATA = SCALES | {
    "weight": data.between(0.02, 0.3),
    "rowScale": data.between(0.25, 2),
    "bias": data.between(-4, 4),
    "groups": _counts_or_pairs,
}
_DEQUANT_SWIGLU_RULES = [
    "groups.numel >= 1",
    MODE_RULE,
    "x.dtype != INT32 or weight is not None",
    *(f"x.dtype != INT32 or {name}.numel == {GROUP_COUNT} * x.shape[-1]" for name in ("weight", "bias")),
    f"x.dtype != INT32 or rowScale.numel == {ROWS}",
    f"smooth.numel in ({GROUP_COUNT}, {GROUP_COUNT} * out.shape[-1])",
    "mode == 'dynamic' or zero.shape == smooth.shape",
]
# The pages do not say what a single number does in the place of the smoothing.
_SCALE_IS_CLEAR = (
    f"(smooth is None or smooth.numel == {GROUP_COUNT} * out.shape[-1]) if mode == 'dynamic' else smooth is not None"
)
activation_op(
    "DequantSwigluQuant",
    f"{_DEQUANTIZING} gateFirst:bool mode?:str >out >scale",
    _dequant_swiglu,
    rules=[*GATE_RULES, "groups.rank == 1", *_DEQUANT_SWIGLU_RULES],
    shapes={"out": HALF},
    usual=["scale.shape == x.shape[:-1]", "x.shape[-1] > 0"],
    # Without groups, the kernels multiply by a single number, and leave out a static scale that is null.
    computes=f"scale.numel == {ROWS} and (({_SCALE_IS_CLEAR}) or groups is None and zero is None)",
    data=_DEQUANTIZING_DATA,
    samples=partial(_dequant_swiglu_calls, is_first_version=True),
)
activation_op(
    "DequantSwigluQuantV2",
    f"{_DEQUANTIZING} gateFirst:bool mode?:str code:int rounding?:str axis:int variant:int limit:float alpha:float"
    " shift:float >out >scale",
    _dequant_swiglu,
    rules=[
        "x.rank >= 2",
        "is_axis(axis, x.rank)",
        "x.shape[axis] % 2 == 0",
        "groups.shape[1:] in ((), (2,))",
        "groups.rank >= 1",
        *_DEQUANT_SWIGLU_RULES,
        "variant in (0, 1, 2, 3)",
        f"rounding is None or rounding in {tuple(ROUNDINGS)}",
        *names_the_dtype("code", "INT8", "HIFLOAT8", *FLOAT8, *FLOAT4),
        "mode != 'dynamic' or scale.shape == out.shape[:-1]",
    ],
    shapes={"out": "halved(x.shape, axis)"},
    usual="x.shape[-1] > 0",
    # For another axis the page allows only the static mode, but the kernel for it has only the dynamic one.
    computes=f"axis in (-1, x.rank - 1) and ({_SCALE_IS_CLEAR})",
    data=_DEQUANTIZING_DATA,
    samples=_dequant_swiglu_calls,
)


def _dequant_situ_calls(sample: Sample) -> dict[str, Any]:
    dtype = sample.choice("INT8", "INT32", *HALVES)
    *rows, half = shape = rows_shape(sample, (2, 3) if dtype == "INT8" else (2,))
    is_static = dtype == "INT8" and sample.chance()
    groups = some_groups(sample, prod(rows)) if dtype == "INT32" and sample.chance() else None
    weight = sample.tensor((*(groups.shape if groups else ()), 2 * half), "FLOAT")
    smooth = sample.tensor((1 if is_static and sample.chance() else half,), "FLOAT")
    return row_outputs(sample, shape) | {
        "x": sample.tensor((*rows, 2 * half), dtype),
        "weight": None if dtype in HALVES else weight,
        "rowScale": sample.tensor(rows, "FLOAT") if dtype == "INT32" else None,
        "bias": weight if dtype not in HALVES and sample.chance() else None,
        "smooth": smooth if is_static or (dtype == "INT8" and sample.chance()) else None,
        "zero": smooth if is_static and sample.chance() else None,
        "groups": groups,
        "beta": sample.choice(4.0, 1.0),
        "valueBeta": sample.choice(25.0, 0.0, 2.0),
        "gateFirst": sample.chance(),
        "mode": "static" if is_static else "dynamic",
    }


activation_op(
    "DequantSituQuant",
    f"{_DEQUANTIZING} beta:float valueBeta:float gateFirst:bool mode?:str >out >scale",
    _dequant_situ,
    rules=[
        *GATE_RULES,
        "groups.rank == 1",
        MODE_RULE,
        "beta != 0",
        "not is_integer(x.dtype) or weight is not None",
        *(f"{name}.numel in ({GROUP_COUNT}, {GROUP_COUNT} * x.shape[-1])" for name in ("weight", "bias")),
        f"rowScale.numel in (1, {ROWS})",
        *(f"{name}.numel in (1, x.shape[-1] // 2)" for name in ("smooth", "zero")),
    ],
    shapes={"out": HALF, "scale": "x.shape[:-1]"},
    # The page says both that floats may have groups, and that they use none of the optional inputs.
    computes="(x.dtype == INT32 or groups is None) and (mode != 'static' or x.dtype == INT8)"
    " and (smooth is None or x.dtype == INT8 and (mode == 'static' or smooth.numel == out.shape[-1]))",
    data=_DEQUANTIZING_DATA,
    samples=_dequant_situ_calls,
)
