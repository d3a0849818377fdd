"""Quantization with given scales or with scales taken from the data, and the way back."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.socs import SATURATING_SOCS
from aclprobe.acl.storage import unpack_int4
from aclprobe.operators import ROUNDED, Loose, NamedCall, Tolerance, data, op
from aclprobe.operators.families.common.layers import along, given, shaped
from aclprobe.operators.families.common.quantizing import (
    THROUGH_FLOAT16,
    any_nibbles,
    dynamically,
    held_as,
    packed_shape,
    packing_rule,
    quantized,
)
from aclprobe.operators.tolerance import noise_of

_SCALES = {"scale": data.between(0.1, 8), "zero": data.between(-8, 8)}
_static = partial(op, data=_SCALES, styles=data.SMALL)


def _names_the_dtype(code: str, *codes: int) -> list[str]:
    """The rules of an integer argument that gives the output's dtype by its code."""
    return [f"{code} in {codes}", *(f"{code} != {each} or out.dtype == {DTYPE_BY_CODE[each]}" for each in codes)]


def _laid(vector: Any, axis: int, x: Any) -> Any:
    if vector is None:
        return 0
    return vector.reshape(()) if vector.size == 1 else along(vector, axis, x.ndim)


def _levels(scaled: Any, zero: Any, dtype: str, rounding: str = "round") -> Loose:
    """Here "round" takes a half to the even level, except for HIFLOAT8."""
    rounding = "rint" if rounding == "round" and dtype != "HIFLOAT8" else rounding
    return quantized(scaled + zero, THROUGH_FLOAT16 * (np.abs(scaled) + np.abs(zero * 1.0)), dtype, rounding)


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
            "rounding in ('round', 'ceil', 'floor', 'trunc', 'hybrid')",
            "rounding != 'hybrid' or out.dtype == HIFLOAT8",
            *_names_the_dtype("code", 2, 3, 29, 34, 35, 36),
            packing_rule("x.shape"),
        ],
        usual=[
            "scale.rank in (1, x.rank)",
            f"scale.rank == 1 or scale.numel == scale.shape[{_axis}]",
            "zero.shape == scale.shape",
        ],
        shapes=packed_shape("x.shape"),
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
        *_names_the_dtype("code", 1, 27),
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

_LANES = {"pertoken": -1, "perchannel": -2, "pertensor": None}


def _dynamic(x: Any, smooth: Any, ends: Any, symmetric: bool, mode: str, call: NamedCall) -> tuple[Any, Any, Any]:
    """With `ends`, the rows up to each end take one row of `smooth`, and any further rows its last."""
    noise = THROUGH_FLOAT16
    # On the chips that saturate, the pages call the smoothing reserved.
    if smooth is not None and x.size and call.soc not in SATURATING_SOCS:
        noise += noise_of(ROUNDED, call.x.dtype)
        if ends is not None:
            smooth = smooth[np.searchsorted(ends[:-1], np.arange(x.size // x.shape[-1]), "right")].reshape(x.shape)
        x = x * (smooth[:, None] if mode == "perchannel" else smooth)
    return dynamically(x, held_as(call.out.dtype), noise, _LANES[mode], symmetric)


def _by_symmetry(call: NamedCall) -> Tolerance:
    """A symmetric scale is a maximum, and far smaller than the standard's `atol` in BF16."""
    return Tolerance(relative=getattr(call, "symmetric", getattr(call, "zero", None) is None))


def _smoothing_rules(width: str) -> list[str]:
    return [
        "ends is None or smooth is not None",
        "ends.rank == 1",
        "ends.numel >= 1",
        f"ends is not None or smooth.shape == ({width},)",
        "ends is None or smooth.shape == (ends.shape[0], x.shape[-1])",
        *_names_the_dtype("code", 2, 3, 29, 34, 35, 36),
    ]


_ROWS_RULES = ["x.rank >= 2", packing_rule("x.shape")]
_LEVELS_SHAPE = packed_shape("x.shape")
_grouped = partial(
    op,
    tolerance=_by_symmetry,
    usual="ends.numel <= prod(x.shape[:-1])",
    data={"ends": data.partition("prod(x.shape[:-1])", cumulative=True)},
    styles=data.SMALL,
)
op(
    "DynamicQuant",
    "x smooth? >out >scale",
    lambda x, smooth, *, call: _dynamic(x, smooth, None, True, "pertoken", call)[:2],
    rules=[*_ROWS_RULES, "smooth.shape == x.shape[-1:]"],
    shapes={"out": _LEVELS_SHAPE, "scale": "x.shape[:-1]"},
    styles=data.SMALL,
    tolerance=_by_symmetry,
)
_grouped(
    "DynamicQuantV2",
    "x smooth? ends? code:int >out >scale >zero?",
    lambda x, smooth, ends, _, *, call: _dynamic(x, smooth, ends, call.zero is None, "pertoken", call),
    rules=[*_ROWS_RULES, *_smoothing_rules("x.shape[-1]")],
    shapes={"out": _LEVELS_SHAPE, "scale": "x.shape[:-1]", "zero": "x.shape[:-1]"},
)
_PER_LANE = "x.shape[:-1] if mode == 'pertoken' else x.shape[:-2] + x.shape[-1:] if mode == 'perchannel' else (1,)"
_grouped(
    "DynamicQuantV3",
    "x smooth? ends? code:int symmetric:bool mode:str >out >scale >zero?",
    lambda x, smooth, ends, _, symmetric, mode, *, call: _dynamic(x, smooth, ends, symmetric, mode, call),
    rules=[
        *_ROWS_RULES,
        f"mode in {tuple(_LANES)}",
        "mode == 'pertoken' or ends is None",
        *_smoothing_rules("x.shape[-2 if mode == 'perchannel' else -1]"),
    ],
    shapes={"out": _LEVELS_SHAPE, "scale": _PER_LANE, "zero": _PER_LANE},
)
