"""An activation with static or dynamic quantization after it."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data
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
from aclprobe.operators.families.common.curves import gelu
from aclprobe.operators.families.common.gating import gate_and_value, swiglu
from aclprobe.operators.families.common.quantizing import names_the_dtype
from aclprobe.operators.families.common.quantizing_calls import (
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
    group_ends,
    open_where,
    without_spare_rows,
)

_GELU_TAIL = -3


def _swiglu_quant(x: Any, smooth: Any, zero: Any, groups: Any, call: NamedCall, counts: int = 0, **_: Any) -> Any:
    x, ends = as_rows(x), ends_of(groups) if counts else groups
    factor = 1 if smooth is None else by_row(smooth, ends, len(x))
    zero = 0 if zero is None or call.mode != "static" else by_row(zero, ends, len(x))
    gate, value = gate_and_value(x, -1, call.gateFirst)
    levels, scales = levels_and_scales(swiglu(gate, value), factor, zero, call.mode != "static", call.out.dtype)
    # This operator gives the factor that it multiplies by.
    return without_spare_rows([levels, scales and Loose(1 / scales.values, scales.slack)], ends)


def _ends_or_counts(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    ends = group_ends(ROWS, spare_rows=True)(draw, tensor, call)
    return np.diff(ends, prepend=0) if getattr(call, "counts", 0) else ends


def _swiglu_quant_calls(sample: Sample, is_first_version: bool = False) -> dict[str, Any]:
    dtype = "INT8" if is_first_version else sample.choice("INT8", "INT4")
    *rows, half = shape = rows_shape(sample, step=2 if dtype == "INT4" else 1)
    groups = some_groups(sample, prod(rows), "INT32") if is_first_version or sample.chance(0.7) else None
    count, is_static = groups.numel if groups else 1, sample.chance()
    smooth = sample.tensor((count,) if is_static and sample.chance() else (count, half), "FLOAT")
    return row_outputs(sample, shape, dtype) | {
        "x": sample.tensor((*rows, 2 * half), sample.choice("FLOAT", *HALVES)),
        "smooth": smooth,
        "zero": smooth if is_static else None,
        "groups": groups,
        "gateFirst": sample.chance(),
        "mode": "static" if is_static else "dynamic",
        "counts": sample.integer(0, 1),
    }


for _name, _parameters in (("SwiGluQuant", ""), ("SwiGluQuantV2", "counts:int code:int")):
    activation_op(
        _name,
        f"x smooth? zero? groups? gateFirst:bool mode?:str {_parameters} >out >scale",
        _swiglu_quant,
        rules=[
            *GATE_RULES,
            "groups.rank == 1",
            MODE_RULE,
            "groups is None or smooth.shape[:1] == groups.shape",
            "smooth.shape[1:] in ((), (x.shape[-1] // 2,))",
            "mode != 'static' or zero.shape == smooth.shape",
            *(names_the_dtype("code", "INT8", "INT4") if _parameters else []),
        ],
        shapes={"out": HALF, "scale": "x.shape[:-1]"},
        # The pages give no formula without smoothing, or for a dynamic mode with one number for each group.
        computes=f"smooth is not None and smooth.shape[:1] == ({GROUP_COUNT},)"
        " and (mode == 'static' or smooth.rank == 2)",
        data=SCALES | {"groups": _ends_or_counts},
        samples=partial(_swiglu_quant_calls, is_first_version=not _parameters),
    )


def _gelu_quant(x: Any, smooth: Any, zero: Any, approximate: str, call: NamedCall, **_: Any) -> Any:
    opened, factor = gelu(x, approximate == "tanh"), 1 if smooth is None else smooth
    zero = 0 if zero is None else zero
    results = levels_and_scales(opened, factor, zero, call.mode == "dynamic", call.out.dtype, call.rounding)
    # A kernel's 1 + erf(x) has few digits left far below 0, and the levels of a float would show that.
    return open_where(results[0], (x < _GELU_TAIL) & (call.out.dtype != "INT8")), results[1]


def _gelu_quant_calls(sample: Sample) -> dict[str, Any]:
    dtype, is_static = sample.choice("INT8", *FLOAT8, "HIFLOAT8"), sample.chance()
    x = sample.tensor(rows_shape(sample), sample.choice("FLOAT", *HALVES))
    smooth = sample.tensor(sample.choice(x.shape[-1:], (1,)), sample.choice(x.dtype, "FLOAT"))
    return row_outputs(sample, x.shape, dtype) | {
        "x": x,
        "smooth": smooth if is_static or sample.chance() else None,
        "approximate": sample.choice("none", "tanh"),
        "mode": "static" if is_static else "dynamic",
        "rounding": some_rounding(sample, dtype),
        **({"zero": smooth, "scale": None} if is_static else {}),
    }


activation_op(
    "GeluQuant",
    "x smooth? zero? approximate:str mode:str rounding:str code:int >out >scale?",
    _gelu_quant,
    rules=[
        "x.rank >= 1",
        *(f"{name}.shape in ((1,), x.shape[-1:])" for name in ("smooth", "zero")),
        "approximate in ('none', 'tanh')",
        "mode in ('static', 'dynamic')",
        f"rounding in {tuple(ROUNDINGS)}",
        *names_the_dtype("code", "INT8", "HIFLOAT8", *FLOAT8),
    ],
    shapes={"out": "x.shape", "scale": "x.shape[:-1]"},
    data=SCALES,
    samples=_gelu_quant_calls,
)
