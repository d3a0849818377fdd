"""What the operators share that quantize the rows of an activation, statically or dynamically."""

from functools import partial
from typing import Any

from aclprobe.operators import Sample, Tolerance, data, op
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, dynamically, shifted_levels
from aclprobe.operators.families.common.quantizing_calls import (
    code_of,
)

HALF = "halved(x.shape, -1)"
GROUP_COUNT = "(1 if groups is None else groups.shape[0])"
GATE_RULES = ["x.rank >= 2", "x.shape[-1] % 2 == 0", "groups.numel >= 1"]
MODE_RULE = "mode is None or mode in ('static', 'dynamic')"
SCALES = {"smooth": data.between(0.1, 4), "zero": data.between(-8, 8)}
activation_op = partial(op, by_name=True, styles=data.SMALL, tolerance=Tolerance(relative=True))


def levels_and_scales(x: Any, factor: Any, zero: Any, is_dynamic: bool, dtype: str, rounding: Any = None) -> Any:
    if is_dynamic:
        return dynamically(x * factor, dtype, THROUGH_FLOAT16, rounding=rounding or "rint")[:2]
    return shifted_levels(x * factor, zero, dtype, rounding or "rint"), None


def row_outputs(sample: Sample, shape: tuple[int, ...], dtype: str = "INT8") -> dict[str, Any]:
    return {"out": sample.tensor(shape, dtype), "scale": sample.tensor(shape[:-1], "FLOAT"), "code": code_of(dtype)}
