"""MX quantization along one axis, both axes, in groups or in square blocks, and the way back."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import EXACT, ROUNDED, Levels, Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.blocks import AxisBlocks, blocks_along
from aclprobe.operators.families.common.microscaling import (
    MX_BLOCK,
    ZERO_SCALE,
    both_axes_shapes,
    in_pairs,
    mx_along_both_axes,
    mx_blocks,
    mx_dequantized,
    mx_mode,
    mx_quantized,
    mx_rules,
    mx_scale_shape,
)
from aclprobe.operators.families.common.quantizing import names_the_dtype, value_range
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
    some_rounding,
    with_outliers,
)
from aclprobe.operators.families.common.rounding import floor_log2, rounded
from aclprobe.operators.families.common.row_groups import group_ends
from aclprobe.operators.tolerance import noise_of

# As in upstream's goldens, the scale of a block with inf or NaN must be NaN.
_mx = partial(op, by_name=True, tolerance=EXACT, styles=data.MODERATE, nonfinite="exact", data={"x": with_outliers})
_RULES = mx_rules(*MX_DTYPES)
_LATER_RULES = [*mx_rules(*MX_DTYPES, algorithms=(0, 1, 2)), "largest >= 0"]
_GROUPS_RULES = ["x.rank == 2", "ends.rank == 1", "ends.numel >= 1"]
_GROUPS_DATA: dict[str, data.Maker] = {"x": with_outliers, "ends": group_ends("x.shape[0]")}


def _step(dtype: str) -> int:
    """Two FLOAT4 values share a byte, and a row ends with a byte."""
    return 2 if dtype in FLOAT4 else 1


def _one_axis(x: Any, block: int, call: NamedCall, axis: int = 0, ends: Any = None, **_: Any) -> Any:
    return mx_quantized(x, mx_mode(call), 0, axis, block, ends)


def _one_axis_calls(sample: Sample, last_algorithm: int = 2) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample, last_algorithm=last_algorithm)
    is_down = sample.chance(0.4)
    shape = rows_shape(sample, (2, 3) if is_down else (2, 1, 3, 4), _step(dtype), is_down)
    if is_down and sample.chance(0.3) and not sample.is_large:
        shape = (*shape[:-1], sample.integer(1, 3), shape[-1] // 6 * 2 + 2)
        axis = -3
    else:
        axis = -1 - is_down
    block = sample.choice(64, 96, 256, 1024) if mode["algorithm"] != 2 and sample.chance(0.3) else MX_BLOCK
    takes_float = block == MX_BLOCK <= shape[axis]
    return mode | {
        "x": sample.tensor(shape, "FLOAT" if takes_float and sample.chance(0.3) else sample.choice(*HALVES)),
        "axis": axis + len(shape) * sample.chance(),
        "block": block,
        "least_peak": sample.choice(0.0, 1e-4, 5.0) if mode["algorithm"] == 1 else 0.0,
        "out": sample.tensor(shape, dtype),
        "scale": mx_scales(sample, shape, axis, block),
    }


for _name, _parameters in (
    ("DynamicMxQuant", ""),
    ("DynamicMxQuantV2", "largest:float"),
    ("DynamicMxQuantV3", "largest:float least_peak:float"),
):
    _mx(
        _name,
        f"x axis:int rounding?:str code:int block:int algorithm:int {_parameters} >out >scale",
        _one_axis,
        rules=["x.rank >= 1", "is_axis(axis, x.rank)", "block >= 1", *(_LATER_RULES if _parameters else _RULES)],
        usual=["least_peak <= 1e30"] if "least_peak" in _parameters else [],
        shapes={"out": "x.shape", "scale": mx_scale_shape("x.shape", "axis", "block")},
        samples=partial(_one_axis_calls, last_algorithm=2 if _parameters else 1),
    )


def _grouped_calls(sample: Sample, dtypes: tuple[str, ...]) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample, dtypes, 2)
    if dtype == "FLOAT4_E1M2" and sample.chance():
        mode |= {"algorithm": 2, "largest": sample.choice(0.0, 1.875, 3.0)}
    shape = rows_shape(sample, (2,), _step(dtype), tall=True)
    ends = some_groups(sample, shape[0], "INT32")
    outputs = {"out": sample.tensor(shape, dtype), "scale": mx_scales(sample, shape, 0, groups=ends)}
    return {"x": sample.tensor(shape, sample.choice(*HALVES)), "ends": ends, "block": MX_BLOCK, **mode, **outputs}


for _name, _parameters in (("GroupedDynamicMxQuant", ""), ("GroupedDynamicMxQuantV2", "algorithm:int largest:float")):
    _mx(
        _name,
        f"x ends rounding:str code:int block:int {_parameters} >out >scale",
        _one_axis,
        rules=[*_GROUPS_RULES, "block >= 1", *(_LATER_RULES if _parameters else mx_rules(*FLOAT8, algorithms=()))],
        shapes={"out": "x.shape", "scale": mx_scale_shape("x.shape", "-2", "block", "ends")},
        data=_GROUPS_DATA,
        samples=partial(_grouped_calls, dtypes=MX_DTYPES if _parameters else FLOAT8),
    )


def _both_axes(x: Any, call: NamedCall, ends: Any = None, **_: Any) -> Any:
    return mx_along_both_axes(x, mx_mode(call), 0, ends)


def _both_axes_calls(sample: Sample, last_algorithm: int = 2) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample, last_algorithm=last_algorithm)
    shape = rows_shape(sample, step=_step(dtype), tall=True)
    return {"x": sample.tensor(shape, sample.choice(*HALVES)), **mode, **both_axes_outputs(sample, shape, dtype)}


def _grouped_both_axes_calls(sample: Sample) -> dict[str, Any]:
    dtype, mode = mx_arguments(sample, FLOAT8)
    shape = rows_shape(sample, (2,), 64, tall=True)
    x, ends = sample.tensor(shape, sample.choice(*HALVES)), some_groups(sample, shape[0])
    return {"x": x, "ends": ends, **mode, "algorithm": 1, **both_axes_outputs(sample, shape, dtype, ends)}


_ONE_DTYPE = "outDown.dtype == out.dtype"
for _name, _parameters in (("DynamicMxQuantWithDualAxis", ""), ("DynamicMxQuantWithDualAxisV2", "largest:float")):
    _mx(
        _name,
        f"x rounding?:str code:int algorithm:int {_parameters} >out >scale >outDown >scaleDown",
        _both_axes,
        rules=["x.rank >= 2", _ONE_DTYPE, *(_LATER_RULES if _parameters else _RULES)],
        shapes=both_axes_shapes("x.shape"),
        samples=partial(_both_axes_calls, last_algorithm=2 if _parameters else 1),
    )
_mx(
    "GroupedDynamicMxQuantWithDualAxis",
    "x ends rounding?:str algorithm:int code:int largest:float >out >scale >outDown >scaleDown",
    _both_axes,
    rules=[*_GROUPS_RULES, _ONE_DTYPE, *mx_rules(*FLOAT8)],
    shapes=both_axes_shapes("x.shape", "ends"),
    data=_GROUPS_DATA,
    samples=_grouped_both_axes_calls,
)


def _square_cuts(shape: tuple[int, ...]) -> list[AxisBlocks]:
    return [blocks_along(shape, axis, MX_BLOCK, multiple=2) for axis in (-2, -1)]


def _for_both_axes(scales: Levels, down: AxisBlocks, across: AxisBlocks) -> list[Levels]:
    """The scale of each square block, repeated for its rows and for its columns."""

    def repeated(blocks: AxisBlocks) -> Levels:
        return Levels(blocks.spread(scales.values), lambda: blocks.spread(scales.computed_slack()))

    return [in_pairs(repeated(down), across), in_pairs(repeated(across), down)]


def _square_blocks(x: Any, call: NamedCall, **_: Any) -> Any:
    cuts = _square_cuts(x.shape)
    levels, scales = mx_blocks(x, mx_mode(call), 0, cuts)
    return levels, *_for_both_axes(scales, *cuts)


def _square_calls(sample: Sample) -> dict[str, Any]:
    call = _both_axes_calls(sample)
    if call["algorithm"] != 2:
        return call | {"algorithm": 0}
    return call | {"largest": sample.choice(0.0, 6.0, 7.0)}


_SQUARE_SHAPES = {name: shape for name, shape in both_axes_shapes("x.shape").items() if name != "outDown"}
_mx(
    "DynamicBlockMxQuant",
    "x rounding?:str code:int algorithm:int largest:float >out >scale >scaleDown",
    _square_blocks,
    rules=["x.rank >= 2", "x.numel > 0", *_LATER_RULES],
    shapes=_SQUARE_SHAPES,
    samples=_square_calls,
)


def _to_square_blocks(x: Any, given: Any, _: int, *, call: NamedCall) -> Any:
    """Each block's largest scale is lowered as far as the wider dtype has more powers of two."""
    down, across = _square_cuts(x.shape)
    room = floor_log2(value_range(call.out.dtype)[1]) - floor_log2(value_range(call.x.dtype)[1])
    scales = np.ldexp(down.peaks(given.reshape(*x.shape[:-1], -1)).astype(np.float64), -room)
    used = scales[..., : across.starts.size]
    levels = rounded(mx_dequantized(x, given) / across.spread(down.spread(used)), call.out.dtype)
    along, downwards = _for_both_axes(Levels(np.maximum(used, ZERO_SCALE), np.zeros(used.shape)), down, across)
    return Levels(levels, 0), along, downwards


def _given_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Powers of two, with the padding that quantization leaves."""
    axis = getattr(call, "axis", -1) % len(call.x.shape)
    scales = 2.0 ** np.floor(draw.fractions(tensor.shape) * 12 - 14)
    if -(-call.x.shape[axis] // MX_BLOCK) % 2:
        np.moveaxis(scales, axis, 0)[-1, ..., 1] = ZERO_SCALE
    return scales


def _to_square_calls(sample: Sample) -> dict[str, Any]:
    dtype = sample.choice(*FLOAT8)
    *batch, rows, width = rows_shape(sample, step=2, tall=True)
    shape = (*batch, -(-rows // 64) * 64, width)
    inputs = {"x": sample.tensor(shape, sample.choice(*FLOAT4)), "given": mx_scales(sample, shape)}
    return {**inputs, "code": code_of(dtype), **both_axes_outputs(sample, shape, dtype)}


op(
    "MxToBlockMxQuant",
    "x given code:int >out >scale >scaleDown",
    _to_square_blocks,
    rules=[
        "x.rank >= 2",
        "x.numel > 0",
        f"given.shape == {mx_scale_shape('x.shape')}",
        *names_the_dtype("code", *FLOAT8),
    ],
    shapes=_SQUARE_SHAPES,
    data={"given": _given_scales},
    styles=data.TAME,
    tolerance=EXACT,
    samples=_to_square_calls,
)


def _dequantizing_calls(sample: Sample) -> dict[str, Any]:
    call, dtype = _one_axis_calls(sample), sample.choice("FLOAT", *HALVES)
    x = call["out"]
    scales = mx_scales(sample, x.shape, call["axis"])
    return call | {"x": x, "given": scales, "code": code_of(dtype), "out": sample.tensor(x.shape, dtype)}


op(
    "AntiMxQuant",
    "x given axis:int code:int >out",
    lambda x, given, axis, _: mx_dequantized(x, given, axis),
    rules=[
        "x.rank >= 1",
        "is_axis(axis, x.rank)",
        f"given.shape == {mx_scale_shape('x.shape', 'axis')}",
        *names_the_dtype("code", "FLOAT", *HALVES),
    ],
    shapes="x.shape",
    data={"given": _given_scales},
    styles=data.TAME,
    tolerance=EXACT,
    samples=_dequantizing_calls,
)


def _two_levels(x: Any, smooth: Any, outer: int, block: int, call: NamedCall, **_: Any) -> Any:
    """A FLOAT scale for each outer block comes first. The result of each step is held in the dtype of x."""
    noise = noise_of(ROUNDED, call.x.dtype)
    x, noise = (x, noise / 2) if smooth is None else (x * smooth, 2 * noise)
    blocks = blocks_along(x.shape, -1, outer)
    scales = blocks.peaks(np.abs(x)) / value_range(call.out.dtype)[1]
    x = x / blocks.spread(np.where(scales == 0, 1, scales))
    levels, inner_scales = mx_quantized(x, mx_mode(call), noise * np.abs(x), -1, block)
    return levels, Loose(scales, scales == 0), inner_scales


def _two_level_calls(sample: Sample) -> dict[str, Any]:
    *rows, width = rows_shape(sample, (2, 1, 3), 2)
    shape = (*rows, width + 512 * sample.integer(0, 1))
    x = sample.tensor(shape, sample.choice(*HALVES))
    return {
        "x": x,
        "smooth": sample.tensor(shape[-1:], x.dtype) if sample.chance() else None,
        "rounding": some_rounding(sample, "FLOAT4_E2M1"),
        "outer": 512,
        "block": MX_BLOCK,
        "out": sample.tensor(shape, "FLOAT4_E2M1"),
        "outerScale": sample.tensor((*rows, -(-shape[-1] // 512)), "FLOAT"),
        "scale": mx_scales(sample, shape),
    }


_mx(
    "DynamicDualLevelMxQuant",
    "x smooth? rounding?:str outer:int block:int >out >outerScale >scale",
    _two_levels,
    rules=["x.rank >= 1", "x.numel > 0", "smooth.shape == x.shape[-1:]", "outer >= 1", "block >= 1", _RULES[0]],
    shapes={
        "out": "x.shape",
        "outerScale": "x.shape[:-1] + (ceil_div(x.shape[-1], outer),)",
        "scale": mx_scale_shape("x.shape", block="block"),
    },
    data={"x": with_outliers, "smooth": data.between(0.25, 2)},
    styles=data.TAME,
    nonfinite="spreading",
    tolerance=Tolerance(relative=True),
    samples=_two_level_calls,
)
