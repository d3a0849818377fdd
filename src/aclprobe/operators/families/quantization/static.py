"""Quantization with given scales, and the way back."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.storage import unpack_int4
from aclprobe.operators import EXACT, ROUNDED, Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.layers import along, given, shaped
from aclprobe.operators.families.common.quantizing import (
    THROUGH_FLOAT16,
    any_nibbles,
    held_as,
    names_the_dtype,
    packed_shape,
    packing_rule,
    quantized,
    shifted_levels,
)
from aclprobe.operators.families.common.quantizing_calls import (
    FLOAT8,
    HALVES,
    code_of,
    rows_shape,
    some_groups,
    some_rounding,
    with_size,
)
from aclprobe.operators.families.common.rounding import ROUNDINGS
from aclprobe.operators.families.common.row_groups import by_row, group_ends
from aclprobe.operators.families.common.scales import scale_words
from aclprobe.operators.tolerance import FLOAT32_NOISE

_SCALES = {"scale": data.between(0.1, 8), "zero": data.between(-8, 8)}
_INTEGER_ROUNDINGS = ("round", "ceil", "floor", "trunc")
_static = partial(op, data=_SCALES, styles=data.SMALL)


def _laid(vector: Any, axis: int, x: Any) -> Any:
    if vector is None:
        return 0
    return vector.reshape(()) if vector.size == 1 else along(vector, axis, x.ndim)


def _levels(scaled: Any, zero: Any, dtype: str, rounding: str = "round") -> Loose:
    """Here "round" takes a half to the even level, except for HIFLOAT8."""
    rounding = "rint" if rounding == "round" and dtype != "HIFLOAT8" else rounding
    return shifted_levels(scaled, zero, dtype, rounding)


def _ascend_quant(
    x: Any, scale: Any, zero: Any, twice: bool, rounding: str, _: int, axis: int = -1, *, call: Any
) -> Any:
    factor = _laid(scale * scale if twice else scale, axis, x)
    return _levels(x * factor, _laid(zero, axis, x), held_as(call.out.dtype), rounding)


def _anti_quant(x: Any, scale: Any, zero: Any, _: int, twice: bool, *, call: NamedCall) -> Any:
    x = unpack_int4(x) if call.x.dtype == "INT32" else x
    if scale.ndim == 1:
        axis = -1 if x.shape[-1:] == scale.shape else -2
        scale, zero = _laid(scale, axis, x), _laid(zero, axis, x)
    return (x + given(zero, 0)) * (scale * scale if twice else scale)


def _ascend_quant_calls(sample: Sample, has_axis: bool) -> dict[str, Any]:
    floats = (*FLOAT8, "HIFLOAT8") if sample.soc == "A5" else ()
    dtype = "INT8" if sample.soc == "310P" else sample.choice("INT8", "INT32", "INT4", *floats)
    shape = rows_shape(sample, (2, 1, 3, 4), {"INT32": 8, "INT4": 2}.get(dtype, 1))
    x = sample.tensor(shape, sample.choice("FLOAT16", "FLOAT", *([] if sample.soc == "310P" else ["BF16"])))
    axis = -2 if has_axis and len(shape) > 1 and sample.soc != "310P" and sample.chance(0.3) else -1
    scale = sample.tensor(sample.choice((shape[axis],), (1,), with_size((1,) * len(shape), axis, shape[axis])), x.dtype)
    modes = ("round", "hybrid") if dtype == "HIFLOAT8" else ("round",) if dtype in FLOAT8 else _INTEGER_ROUNDINGS
    return {
        "x": x,
        "scale": scale,
        "zero": scale if sample.chance() else None,
        "twice": sample.chance(),
        "rounding": sample.choice(*modes),
        "code": code_of(dtype),
        "axis": axis + len(shape) * sample.chance(),
        "out": sample.tensor(with_size(shape, -1, shape[-1] // 8) if dtype == "INT32" else shape, dtype),
    }


def _per_axis_rules(axis: str) -> list[str]:
    return [f"scale.numel == 1 or scale.numel == x.shape[{axis}]", "zero.numel == scale.numel"]


for _name, _parameter, _axis in (("AscendQuant", "", "-1"), ("AscendQuantV3", "axis:int", "axis")):
    _static(
        _name,
        f"x scale zero? twice:bool rounding:str code:int {_parameter} >out",
        _ascend_quant,
        rules=[
            f"is_axis({_axis}, x.rank)",
            *_per_axis_rules(_axis),
            f"rounding in {(*_INTEGER_ROUNDINGS, 'hybrid')}",
            "rounding != 'hybrid' or out.dtype == HIFLOAT8",
            *names_the_dtype("code", "INT8", "INT32", "INT4", "HIFLOAT8", *FLOAT8),
            packing_rule("x.shape"),
        ],
        usual=[
            "scale.rank in (1, x.rank)",
            f"scale.rank == 1 or scale.numel == scale.shape[{_axis}]",
            "zero.shape == scale.shape",
        ],
        shapes=packed_shape("x.shape"),
        computes="not private(x)",  # the pages do not give the size of the blocks
        samples=partial(_ascend_quant_calls, has_axis=bool(_parameter)),
    )
_static(
    "Quantize",
    "x scale zero? dtype:dtype axis:int >out",
    lambda x, scale, zero, dtype, axis: _levels(x / _laid(scale, axis, x), _laid(zero, axis, x), dtype),
    rules=["scale.numel == 1 or is_axis(axis, x.rank)", *_per_axis_rules("axis"), "out.dtype == dtype"],
    usual="is_axis(axis, x.rank)",
    shapes="x.shape",
)
_UNPACKED = "(x.shape[:-1] + (x.shape[-1] * 8,) if x.dtype == INT32 else x.shape)"
_static(
    "AscendAntiQuant",
    "x scale zero? code:int twice:bool >out",
    _anti_quant,
    rules=[
        "x.dtype != INT32 or x.rank >= 1",
        f"scale.rank != 1 or scale.shape[0] in (1,) + {_UNPACKED}[-2:]",
        f"scale.rank == 1 or broadcasts_to(scale.shape, {_UNPACKED})",
        "zero.shape == scale.shape",
        *names_the_dtype("code", *HALVES),
    ],
    usual=f"scale.shape in ((1,), {_UNPACKED}[-1:])",
    shapes=_UNPACKED,
    data=_SCALES | {"x": any_nibbles},
    tolerance=ROUNDED,
)


def _fake(x: Any, scale: Any, zero: Any, axis: int, least: int, greatest: int) -> tuple[Loose, Loose]:
    scale, zero = _laid(scale, axis, x), _laid(zero, axis, x)

    def formula(error: float) -> tuple[Any, Any]:
        level = np.rint(x / scale * (1 + error)) + zero
        return (np.fmin(np.fmax(level, least), greatest) - zero) * scale, (level >= least) & (level <= greatest)

    (out, inside), (low, low_inside), (high, high_inside) = map(formula, (0, -THROUGH_FLOAT16, THROUGH_FLOAT16))
    return Loose(out, high - low), Loose(inside, (inside != low_inside) | (inside != high_inside))


_fake_quant = partial(_static, shapes="x.shape")
_fake_quant(
    "FakeQuantPerTensorAffineCachemask",
    "x scale zero enabled:float least:int greatest:int >out >mask",
    lambda x, scale, zero, enabled, *bounds: _fake(x, scale, zero, 0, *bounds) if enabled >= 1 else (x, True),
    rules=["scale.numel == 1", "zero.numel == 1", "least <= greatest"],
)
_fake_quant(
    "FakeQuantPerChannelAffineCachemask",
    "x scale zero axis:int least:int greatest:int >out >mask",
    _fake,
    rules=["x.rank >= 1", "is_axis(axis, x.rank)", *shaped("(x.shape[axis],)", "scale zero"), "least <= greatest"],
)


def _group_quant(x: Any, scale: Any, ends: Any, zero: Any, _: int, *, call: NamedCall) -> Loose:
    return shifted_levels(x * by_row(scale, ends, len(x)), _laid(zero, 0, x), held_as(call.out.dtype))


def _group_quant_calls(sample: Sample) -> dict[str, Any]:
    dtype = sample.choice("INT8", "INT32", "INT4")
    rows, width = rows_shape(sample, (2,), {"INT8": 1, "INT4": 2, "INT32": 8}[dtype])
    ends, scale_dtype = some_groups(sample, rows, sample.choice("INT32", "INT64")), sample.choice("FLOAT", *HALVES)
    return {
        "x": sample.tensor((rows, width), sample.choice("FLOAT", *HALVES)),
        "scale": sample.tensor((ends.numel, width), scale_dtype),
        "ends": ends,
        "zero": sample.tensor((1,), scale_dtype) if sample.chance() else None,
        "code": code_of(dtype),
        "out": sample.tensor((rows, width // 8 if dtype == "INT32" else width), dtype),
    }


_static(
    "GroupQuant",
    "x scale ends zero? code:int >out",
    _group_quant,
    rules=[
        "x.rank == 2",
        "ends.rank == 1",
        "ends.numel >= 1",
        "scale.shape == (ends.numel, x.shape[1])",
        "zero.numel == 1",
        *names_the_dtype("code", "INT8", "INT32", "INT4"),
        packing_rule("x.shape"),
    ],
    shapes=packed_shape("x.shape"),
    data=_SCALES | {"ends": group_ends("x.shape[0]")},
    samples=_group_quant_calls,
)


def _with_peaks(x: Any, scale: Any, rounding: str, call: NamedCall, ends: Any = None, **_: Any) -> tuple[Any, Any]:
    if not x.size:
        return None, None
    rows = x.reshape(len(x), -1)
    scaled = rows * by_row(scale, ends, len(x))
    starts = np.zeros(1, int) if ends is None else np.append(0, ends[:-1])
    peaks = np.maximum.reduceat(np.abs(rows).max(1), np.minimum(starts, len(x) - 1))
    return quantized(scaled, FLOAT32_NOISE * np.abs(scaled), call.out.dtype, rounding), peaks


def _with_peaks_calls(sample: Sample, grouped: bool) -> dict[str, Any]:
    dtype = sample.choice(*FLOAT8, "HIFLOAT8")
    x = sample.tensor(rows_shape(sample, (2, 3, 4) if grouped else (2, 1, 4)), sample.choice("FLOAT", *HALVES))
    ends = some_groups(sample, x.shape[0] if grouped else 1)
    scales = {"scale": sample.tensor(ends.shape, "FLOAT"), "peak": sample.tensor(ends.shape, x.dtype)}
    mode = {"rounding": some_rounding(sample, dtype), "code": code_of(dtype)}
    return {"x": x, "ends": ends, "out": sample.tensor(x.shape, dtype), **scales, **mode}


for _name, _ends, _count in (("QuantMax", "", "(1,)"), ("GroupedQuantMax", "ends", "ends.shape")):
    op(
        _name,
        f"x scale {_ends} rounding:str code:int >out >peak",
        _with_peaks,
        by_name=True,
        rules=[
            "x.rank >= 1",
            f"scale.shape == {_count}",
            "scale.numel >= 1",
            f"rounding in {tuple(ROUNDINGS)}",
            *names_the_dtype("code", "HIFLOAT8", *FLOAT8),
        ],
        usual=["ends.numel <= x.shape[0]"] if _ends else [],
        shapes={"out": "x.shape", "peak": _count},
        data={"scale": data.POSITIVE} | ({"ends": group_ends("x.shape[0]", empty_groups=False)} if _ends else {}),
        styles=data.TAME,
        tolerance=EXACT,
        samples=partial(_with_peaks_calls, grouped=bool(_ends)),
    )


def _dequant_bias(x: Any, scale: Any, row_scale: Any, bias: Any, _: int) -> Any:
    if bias is not None and bias.dtype.kind == "i":
        x, bias = x + bias, None
    return x * scale * given(along(row_scale, 0, 2), 1) + given(bias, 0)


op(
    "DequantBias",
    "x scale rowScale? bias? code:int >out",
    _dequant_bias,
    rules=[
        "x.rank == 2",
        *shaped("x.shape[1:]", "scale bias"),
        "rowScale.shape == x.shape[:1]",
        *names_the_dtype("code", *HALVES),
    ],
    shapes="x.shape",
    styles=data.SMALL,
)


def _rounded_scale_words(scale: Any, offset: Any, rounds: int) -> Any:
    """The 13 bits that a word drops are cut off, or rounded with a half going to the even side."""
    bits = scale.astype(np.float32).view(np.uint32)
    return scale_words((bits + 0xFFF + (bits >> 13 & 1) if rounds else bits).view(np.float32), offset)


def _offsets(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Some are past the nine bits that a word has for them. The page does not say which way a half is rounded."""
    return np.rint(draw.fractions(tensor.shape) * 600 - 300) + 0.25


op(
    "TransQuantParamV3",
    "scale offset? rounds:int >out",
    _rounded_scale_words,
    rules=[
        "broadcastable(scale.shape, offset.shape)",
        "scale.rank < 2 or broadcasts_to(offset.shape, scale.shape)",
        "rounds in (0, 1)",
    ],
    usual="offset.numel in (1, scale.numel)",
    shapes="scale.shape if offset is None or scale.rank > 1 else (max(scale.numel, offset.numel),)",
    tolerance=EXACT,
    data={"offset": _offsets},
    styles=data.FINITE,  # the page rules out inf and NaN
)
