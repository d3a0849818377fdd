"""Quantization with FLOAT scales that are taken from the data: for each row, column, tensor or block."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.socs import SATURATING_SOCS
from aclprobe.operators import ROUNDED, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.blocks import blocks_along
from aclprobe.operators.families.common.quantizing import (
    THROUGH_FLOAT16,
    by_blocks,
    dynamically,
    held_as,
    names_the_dtype,
    packed_shape,
    packing_rule,
)
from aclprobe.operators.families.common.quantizing_calls import (
    FLOAT8,
    HALVES,
    code_of,
    rows_shape,
    some_groups,
    some_rounding,
    with_outliers,
)
from aclprobe.operators.families.common.rounding import ROUNDINGS
from aclprobe.operators.families.common.row_groups import ROWS, as_rows, by_row, group_ends
from aclprobe.operators.tolerance import noise_of

_LANES = {"pertoken": -1, "perchannel": -2, "pertensor": None}


def _largest(call: NamedCall) -> float:
    """Only HIFLOAT8 may be held to a part of its range, where its steps are finer."""
    return getattr(call, "largest", 0) if call.out.dtype == "HIFLOAT8" else 0


def _is_symmetric(call: NamedCall) -> bool:
    return getattr(call, "symmetric", getattr(call, "zero", None) is None)


def _dynamic(x: Any, smooth: Any, call: NamedCall, ends: Any = None, mode: str = "pertoken", **_: Any) -> Any:
    """With `ends`, the rows up to each end take one row of `smooth`, and any further rows its last."""
    noise = THROUGH_FLOAT16
    # On the chips that saturate, the pages call the smoothing reserved.
    if smooth is not None and x.size and call.soc not in SATURATING_SOCS:
        noise += noise_of(ROUNDED, call.x.dtype)
        if ends is not None:
            smooth = by_row(smooth, ends, len(as_rows(x))).reshape(x.shape)
        x = x * (smooth[:, None] if mode == "perchannel" else smooth)
    return dynamically(x, held_as(call.out.dtype), noise, _LANES[mode], _is_symmetric(call), _largest(call))


def _by_symmetry(call: NamedCall) -> Tolerance:
    """A symmetric scale is a maximum, and far smaller than the standard's `atol` in BF16."""
    return Tolerance(relative=_is_symmetric(call))


def _smoothing_rules(width: str) -> list[str]:
    return [
        "ends is None or smooth is not None",
        "ends.rank == 1",
        "ends.numel >= 1",
        f"ends is not None or smooth.shape == ({width},)",
        "ends is None or smooth.shape == (ends.shape[0], x.shape[-1])",
        *names_the_dtype("code", "INT8", "INT32", "INT4", "HIFLOAT8", *FLOAT8),
    ]


_ROWS_RULES = ["x.rank >= 2", packing_rule("x.shape")]
_LEVELS_SHAPE = packed_shape("x.shape")
_grouped = partial(
    op,
    by_name=True,
    tolerance=_by_symmetry,
    usual=f"ends.numel <= {ROWS}",
    data={"ends": data.partition(ROWS, cumulative=True)},
    styles=data.SMALL,
)
op(
    "DynamicQuant",
    "x smooth? >out >scale",
    lambda x, smooth, *, call: _dynamic(x, smooth, call)[:2],
    rules=[*_ROWS_RULES, "smooth.shape == x.shape[-1:]"],
    shapes={"out": _LEVELS_SHAPE, "scale": "x.shape[:-1]"},
    styles=data.SMALL,
    tolerance=_by_symmetry,
)
_grouped(
    "DynamicQuantV2",
    "x smooth? ends? code:int >out >scale >zero?",
    _dynamic,
    rules=[*_ROWS_RULES, *_smoothing_rules("x.shape[-1]")],
    shapes={"out": _LEVELS_SHAPE, "scale": "x.shape[:-1]", "zero": "x.shape[:-1]"},
)
_PER_LANE = "x.shape[:-1] if mode == 'pertoken' else x.shape[:-2] + x.shape[-1:] if mode == 'perchannel' else (1,)"
for _name, _parameter in (("DynamicQuantV3", ""), ("DynamicQuantV4", "largest:float")):
    _grouped(
        _name,
        f"x smooth? ends? code:int symmetric:bool mode:str {_parameter} >out >scale >zero?",
        _dynamic,
        rules=[
            *_ROWS_RULES,
            f"mode in {tuple(_LANES)}",
            "mode == 'pertoken' or ends is None",
            *_smoothing_rules("x.shape[-2 if mode == 'perchannel' else -1]"),
        ],
        shapes={"out": _LEVELS_SHAPE, "scale": _PER_LANE, "zero": _PER_LANE},
    )


def _block_quant(x: Any, minScale: float, rounding: Any, call: NamedCall, ends: Any = None, **_: Any) -> Any:
    """`minScale` bounds the factor that the values are multiplied by, so it is an upper bound of the scales."""
    cuts = [blocks_along(x.shape, -2, call.height, ends), blocks_along(x.shape, -1, call.width)]
    bounds = 0, 1 / minScale if minScale > 0 else np.inf
    return by_blocks(x, call.out.dtype, THROUGH_FLOAT16, cuts, rounding or "rint", _largest(call), bounds)


def _block_calls(sample: Sample, grouped: bool) -> dict[str, Any]:
    has_floats = sample.soc == "A5"
    dtype = sample.choice(*FLOAT8, "HIFLOAT8", *([] if grouped else ["INT8"])) if has_floats else "INT8"
    height, width = (sample.choice(1, 128, 256, 512), sample.choice(128, 64, 192, 256)) if has_floats else (1, 128)
    *batch, rows, columns = shape = rows_shape(sample, tall=height > 1)
    ends = some_groups(sample, rows, "INT32")
    scale_rows = rows // height + ends.numel if grouped else -(-rows // height)
    return {
        "x": sample.tensor(shape, sample.choice(*HALVES, *(["FLOAT"] if has_floats and not grouped else []))),
        "ends": ends,
        "minScale": sample.choice(0.0, 0.0, 0.125, 20.0),
        "rounding": "round" if dtype == "HIFLOAT8" and not grouped else some_rounding(sample, dtype),
        "code": code_of(dtype),
        "height": height,
        "width": width,
        "listType": 0,
        "largest": sample.choice(0.0, 15.0, 56.0, 224.0, 32768.0) if dtype == "HIFLOAT8" else 0.0,
        "out": sample.tensor(shape, dtype),
        "scale": sample.tensor((*batch, scale_rows, -(-columns // width)), "FLOAT"),
    }


def _block_version(name: str, grouped: bool, last: str = "") -> None:
    ends, list_type = ("ends", "listType:int") if grouped else ("", "")
    scale_rows = "x.shape[-2] // height + ends.numel" if grouped else "ceil_div(x.shape[-2], height)"
    op(
        name,
        f"x {ends} minScale:float rounding?:str code:int height:int width:int {list_type} {last} >out >scale",
        _block_quant,
        by_name=True,
        rules=[
            "x.rank >= 2",
            "height >= 1",
            "width >= 1",
            f"rounding is None or rounding in {tuple(ROUNDINGS)}",
            *names_the_dtype("code", "HIFLOAT8", *FLOAT8, *([] if grouped else ["INT8"])),
            *(["ends.rank == 1", "ends.numel >= 1", "listType == 0"] if grouped else []),
        ],
        usual="minScale <= 1e6",
        shapes={"out": "x.shape", "scale": f"x.shape[:-2] + ({scale_rows}, ceil_div(x.shape[-1], width))"},
        data={"x": with_outliers} | ({"ends": group_ends("x.shape[-2]")} if grouped else {}),
        styles=data.FINITE,  # the pages do not say what a block with inf or NaN gets
        tolerance=Tolerance(relative=True),
        samples=partial(_block_calls, grouped=grouped),
    )


_block_version("DynamicBlockQuant", False)
_block_version("DynamicBlockQuantV2", False, "largest:float")
_block_version("GroupedDynamicBlockQuant", True)
_block_version("GroupedDynamicBlockQuantV2", True, "largest:float")
