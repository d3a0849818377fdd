"""A gated activation, or its gradient, with MX or block quantization after it."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from aclprobe.operators import EXACT, ROUNDED, Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.blocks import blocks_along
from aclprobe.operators.families.common.gating import (
    gate_and_value,
    joined,
    limit_if_positive,
    situ,
    swiglu,
    swiglu_gradients,
)
from aclprobe.operators.families.common.microscaling import (
    MxMode,
    both_axes_shapes,
    mx_along_both_axes,
    mx_blocks,
    mx_mode,
    mx_quantized,
    mx_rules,
    mx_scale_shape,
)
from aclprobe.operators.families.common.quantizing import (
    THROUGH_FLOAT16,
    by_blocks,
    names_the_dtype,
    quantized,
    value_range,
)
from aclprobe.operators.families.common.quantizing_calls import (
    FLOAT4,
    FLOAT8,
    HALVES,
    MX_DTYPES,
    both_axes_outputs,
    code_of,
    mx_arguments,
    mx_scales,
    rows_shape,
    some_groups,
    with_size,
)
from aclprobe.operators.families.common.row_groups import (
    ROWS,
    as_rows,
    by_row,
    ends_of,
    group_counts,
    group_ends,
    without_spare_rows,
)
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of

_HALF = "halved(x.shape, -1)"
_EVEN = ["x.numel > 0", "x.shape[-1] % 2 == 0"]
_GROUPS_RULES = ["groups.rank == 1", "groups.numel >= 1"]
_LEAST_FLOAT16 = 2.0**-24
_gated = partial(op, by_name=True, styles=data.SMALL, tolerance=EXACT)


def _error(values: Any, call: NamedCall) -> Any:
    """A kernel may round the activation to the dtype of x before it quantizes it."""
    return noise_of(ROUNDED, call.x.dtype) / 2 * np.abs(values) + _LEAST_FLOAT16 * (call.x.dtype == "FLOAT16")


def _doubled(sample: Sample, shape: tuple[int, ...], axis: int = -1) -> Any:
    return sample.tensor(with_size(shape, axis, 2 * shape[axis]), sample.choice(*HALVES))


def _swiglu_mx(x: Any, groups: Any, gateAxis: int, variant: int, axis: int, call: NamedCall, **_: Any) -> Any:
    gate, value = gate_and_value(x, gateAxis, call.gateFirst, interleaved=variant == 1)
    opened = swiglu(gate, value, call.limit, call.alpha, call.shift) if variant else swiglu(gate, value)
    if groups is not None:
        opened, axis = as_rows(opened), -1
    return without_spare_rows(mx_quantized(opened, mx_mode(call), _error(opened, call), axis), ends_of(groups))


def _swiglu_mx_calls(sample: Sample) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample)
    gate_axis, axis = sample.choice(-1, -1, -2), sample.choice(-1, -1, -2)
    shape = rows_shape(sample, step=2, tall=axis == -2)
    has_groups = gate_axis == axis == -1 and sample.chance()
    return mode | {
        "x": _doubled(sample, shape, gate_axis),
        "groups": some_groups(sample, prod(shape[:-1])) if has_groups else None,
        "gateAxis": gate_axis + len(shape) * sample.chance(),
        "gateFirst": sample.chance(),
        "variant": sample.integer(0, 1) if gate_axis == -1 else 0,
        "limit": sample.choice(7.0, 1.5),
        "alpha": sample.choice(1.702, 1.0),
        "shift": sample.choice(1.0, 0.0),
        "groupMode": 0,
        "axis": axis + len(shape) * sample.chance(),
        "out": sample.tensor(shape, dtype),
        "scale": mx_scales(sample, shape, axis),
    }


_GATED = "halved(x.shape, gateAxis)"
_gated(
    "SwigluMxQuant",
    "x groups? gateAxis:int gateFirst:bool variant:int limit:float alpha:float shift:float groupMode:int axis:int"
    " code:int rounding?:str algorithm:int largest:float >out >scale",
    _swiglu_mx,
    rules=[
        "x.rank >= 2",
        *(f"{axis} in (-1, -2, x.rank - 1, x.rank - 2)" for axis in ("gateAxis", "axis")),
        "x.shape[gateAxis] % 2 == 0",
        "variant == 0 or variant == 1 and gateAxis in (-1, x.rank - 1)",
        *_GROUPS_RULES,
        *mx_rules(*MX_DTYPES),
    ],
    shapes={
        "out": _GATED,
        "scale": f"{mx_scale_shape(_GATED, 'axis')} if groups is None or axis in (-1, x.rank - 1)"
        f" else {mx_scale_shape(_GATED, '-2', groups='groups')}",
    },
    # The kernel reads the groups as counts in either mode, and the page does not say where their scales lie.
    computes="groups is None or groupMode == 0 and axis in (-1, x.rank - 1) and gateAxis in (-1, x.rank - 1)",
    data={"groups": group_counts(ROWS, empty_groups=False)},
    samples=_swiglu_mx_calls,
)


def _both_axes(x: Any, groups: Any, gateFirst: bool, call: NamedCall, grad: Any = None, **_: Any) -> Any:
    gate, value = gate_and_value(x, -1, gateFirst)
    if grad is None:
        result = swiglu(gate, value)
        return mx_along_both_axes(result, mx_mode(call), _error(result, call), groups)
    of_gate, of_value = swiglu_gradients(grad, gate, value)
    result = joined(of_gate, of_value, -1, gateFirst)
    cancelled = joined(FLOAT32_NOISE * np.abs(grad * value), 0 * grad, -1, gateFirst)  # the slope passes through 0
    return mx_along_both_axes(result, mx_mode(call), _error(result, call) + cancelled, groups)


def _both_axes_calls(sample: Sample) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample)
    shape = rows_shape(sample, (2,), 2, tall=True)
    groups = some_groups(sample, shape[0]) if sample.chance() else None
    inputs = {"x": _doubled(sample, shape), "groups": groups, "gateFirst": sample.chance()}
    return {**inputs, **mode, **both_axes_outputs(sample, shape, dtype, groups)}


def _gradient_calls(sample: Sample) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample, ("FLOAT8_E4M3FN",))
    shape = rows_shape(sample, step=32, tall=True)
    x = _doubled(sample, shape)
    groups = some_groups(sample, shape[0]) if len(shape) == 2 and sample.chance() else None
    inputs = {"x": x, "grad": sample.tensor(shape, x.dtype), "groups": groups, "gateFirst": sample.chance()}
    return {**inputs, **mode, "algorithm": 1, **both_axes_outputs(sample, x.shape, dtype, groups)}


_BOTH_AXES = "groups? gateFirst:bool rounding?:str algorithm:int code:int largest:float >out >scale >outDown >scaleDown"
_BOTH_AXES_RULES = ["x.rank >= 2", *_EVEN, *_GROUPS_RULES, "outDown.dtype == out.dtype"]
_ENDS = {"groups": group_ends("x.shape[-2]", empty_groups=False)}
_gated(
    "SwigluMxQuantWithDualAxis",
    f"x {_BOTH_AXES}",
    _both_axes,
    rules=[*_BOTH_AXES_RULES, *mx_rules(*MX_DTYPES)],
    shapes=both_axes_shapes(_HALF, "groups"),
    data=_ENDS,
    samples=_both_axes_calls,
)
_gated(
    "SwigluBackwardMxQuantWithDualAxis",
    f"x grad {_BOTH_AXES}",
    _both_axes,
    rules=[*_BOTH_AXES_RULES, f"grad.shape == {_HALF}", *mx_rules("FLOAT8_E4M3FN")],
    shapes=both_axes_shapes("x.shape", "groups"),
    computes="groups is None or x.rank == 2",
    data=_ENDS,
    samples=_gradient_calls,
)


def _situ_mx(x: Any, beta: float, valueBeta: float, gateFirst: bool, call: NamedCall, **_: Any) -> Any:
    gate, value = gate_and_value(x, -1, gateFirst)
    opened = situ(gate, value, beta, valueBeta)
    return mx_quantized(opened, mx_mode(call), _error(opened, call))


def _situ_mx_calls(sample: Sample) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample, FLOAT8)
    shape = rows_shape(sample, (2, 1, 3))
    curve = {"beta": sample.choice(1.0, 4.0), "valueBeta": sample.choice(0.0, 25.0, 2.0), "gateFirst": sample.chance()}
    outputs = {"out": sample.tensor(shape, dtype), "scale": mx_scales(sample, shape)}
    return {"x": _doubled(sample, shape), "axis": -1, **curve, **mode, **outputs}


_gated(
    "SituMxQuant",
    "x beta:float valueBeta:float gateFirst:bool axis:int code:int rounding?:str >out >scale",
    _situ_mx,
    rules=["x.rank >= 1", *_EVEN, "beta != 0", "axis in (-1, x.rank - 1)", *mx_rules(*FLOAT8, algorithms=())],
    shapes={"out": _HALF, "scale": mx_scale_shape(_HALF)},
    samples=_situ_mx_calls,
)

_BY_BLOCK, _MX, _STATIC, _BY_GROUP = range(4)
_BLOCK = 128
_LEAST_PEAK, _LEAST_GROUP_PEAK = 1e-4, 1e-8


def _in_blocks(x: Any, call: NamedCall) -> Any:
    dtype, cuts = call.out.dtype, [blocks_along(x.shape, -1, _BLOCK)]
    rounding_up = MxMode(dtype, algorithm=1, least_peak=_LEAST_PEAK)
    if call.mode == _MX:
        return mx_quantized(x, MxMode(dtype) if dtype in FLOAT4 else rounding_up, _error(x, call))
    if call.powersOfTwo:
        return mx_blocks(x, rounding_up, _error(x, call), cuts)
    return by_blocks(x, dtype, THROUGH_FLOAT16, cuts, scale_range=(_LEAST_PEAK / value_range(dtype)[1], np.inf))


def _to_hifloat8(x: Any, ends: Any, factor: Any, call: NamedCall) -> tuple[Any, Any]:
    scales = None
    if call.mode == _BY_GROUP:
        groups = np.split(np.abs(x).max(1), [len(x)] if ends is None else ends)[:-1]
        peaks = np.array([group.max(initial=_LEAST_GROUP_PEAK) for group in groups])
        factor = call.largest / peaks
        scales = Loose(1 / factor, np.array([not group.size for group in groups]))
    scaled = x * by_row(factor, ends, len(x))
    return quantized(scaled, THROUGH_FLOAT16 * np.abs(scaled), "HIFLOAT8", "round"), scales


def _swiglu_group(x: Any, weight: Any, groups: Any, factor: Any, limit: float, call: NamedCall, **_: Any) -> Any:
    gate, value = gate_and_value(as_rows(x))
    opened = swiglu(gate, value, limit_if_positive(limit)) * (1 if weight is None else weight.reshape(-1, 1))
    # The page does not say whether the activation that is kept has its weight.
    ends, kept = ends_of(groups), opened if call.keeps and weight is None else None
    if call.mode in (_BY_BLOCK, _MX):
        return without_spare_rows([*_in_blocks(opened, call), kept], ends)
    levels, scales = _to_hifloat8(opened, ends, factor, call)
    levels, kept = without_spare_rows([levels, kept], ends)
    return levels, scales, kept


def _swiglu_group_calls(sample: Sample) -> dict[str, Any]:
    mode = sample.choice(_BY_BLOCK, _MX, _STATIC, _BY_GROUP)
    dtype = {_BY_BLOCK: sample.choice(*FLOAT8), _MX: sample.choice(*MX_DTYPES)}.get(mode, "HIFLOAT8")
    *rows, half = rows_shape(sample, step=_BLOCK)
    if dtype == "HIFLOAT8":
        rows, half = (rows, sample.choice(1536, 2048, 4096)) if sample.is_large else ([sample.integer(1, 6)], 512)
    x = sample.tensor((*rows, 2 * half), sample.choice(*HALVES, *(["FLOAT"] if dtype == "HIFLOAT8" else [])))
    groups = some_groups(sample, prod(rows)) if sample.chance() else None
    per_group = sample.tensor(groups.shape if groups else (1,), "FLOAT")
    scales = {_BY_BLOCK: sample.tensor((*rows, half // _BLOCK), "FLOAT"), _MX: mx_scales(sample, (*rows, half))}
    return {
        "x": x,
        "weight": sample.tensor(sample.choice(rows, (*rows, 1)), "FLOAT") if sample.chance() else None,
        "groups": groups,
        "factor": per_group if mode == _STATIC else None,
        "code": code_of(FLOAT8[0] if dtype == "HIFLOAT8" else dtype),
        "mode": mode,
        "block": sample.choice(0, {_BY_BLOCK: _BLOCK, _MX: 32}.get(mode, 0)),
        "powersOfTwo": mode == _MX or sample.chance(),
        "limit": sample.choice(-1.0, 7.0, 1.5),
        "largest": sample.choice(15.0, 56.0, 224.0, 32768.0),
        "keeps": dtype == "HIFLOAT8" and sample.chance(0.7),
        "out": sample.tensor((*rows, half), dtype),
        "scale": scales.get(mode, per_group),
        "kept": sample.tensor((*rows, half), x.dtype),
    }


_PER_GROUP = "((1,) if groups is None else groups.shape)"
_gated(
    "SwigluGroupQuant",
    "x weight? groups? factor? code:int mode:int block:int powersOfTwo:bool limit:float largest:float keeps:bool"
    " >out >scale >kept",
    _swiglu_group,
    rules=[
        "x.rank >= 1",
        *_EVEN,
        *_GROUPS_RULES,
        f"weight.numel == {ROWS}",
        "mode in (0, 1, 2, 3)",
        *(f"mode >= {_STATIC} or {rule}" for rule in names_the_dtype("code", *MX_DTYPES)),
        f"mode < {_STATIC} or out.dtype == HIFLOAT8",
        f"mode != {_STATIC} or factor is not None",
        f"mode != {_STATIC} or factor.shape == {_PER_GROUP}",
        f"mode != {_BY_BLOCK} or scale.shape == x.shape[:-1] + (ceil_div(x.shape[-1], {2 * _BLOCK}),)",
        f"mode != {_MX} or scale.shape == {mx_scale_shape(_HALF)}",
        f"mode != {_BY_GROUP} or scale.shape == {_PER_GROUP}",
        f"mode != {_BY_GROUP} or largest > 0",
    ],
    shapes={"out": _HALF, "kept": _HALF},
    data={"weight": data.between(0.05, 1), "factor": data.POSITIVE, "groups": group_counts(ROWS)},
    styles=data.TAME,
    tolerance=Tolerance(relative=True),
    samples=_swiglu_group_calls,
)
