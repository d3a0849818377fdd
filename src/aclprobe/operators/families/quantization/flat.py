"""FlatQuant: each token is a matrix, which is multiplied from both sides before it is quantized to 4 bits."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.storage import INT4_PER_INT32
from aclprobe.operators import ROUNDED, Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.microscaling import MxMode, mx_quantized, mx_scale_shape
from aclprobe.operators.families.common.quantizing import held_as, packed_shape, packing_rule, quantized, value_range
from aclprobe.operators.families.common.quantizing_calls import HALVES, mx_scales, some_groups
from aclprobe.operators.families.common.row_groups import group_counts, numbered_counts, without_spare_rows
from aclprobe.operators.tolerance import noise_of

_ENDS, _COUNTS, _PAIRS = range(3)
_FLATTENED = "(x.shape[0], x.shape[1] * x.shape[2])"


def _flat_quant(x: Any, left: Any, right: Any, clip: float, call: NamedCall, **later: Any) -> Any:
    inner = x @ right if right.size else x
    tokens = (left @ inner).reshape(len(x), -1)
    # Each of the two products is rounded to the dtype of x.
    spread = np.sqrt(left**2 @ inner**2).reshape(tokens.shape)
    error = noise_of(ROUNDED, call.x.dtype) * (spread + np.abs(tokens))
    if call.out.dtype == "FLOAT4_E2M1":
        largest = later.get("largest", 0)
        return mx_quantized(tokens, MxMode(call.out.dtype, None, 2 if largest else 0, largest), error)
    peaks, peak_error = np.abs(tokens).max(1, keepdims=True), error.max(1, keepdims=True)
    scales = peaks * clip / value_range("INT4")[1]
    error = (error + np.abs(tokens) * peak_error / peaks) / scales
    levels = quantized(tokens / scales, error, held_as(call.out.dtype))
    if call.out.dtype == "INT32":
        words = levels
        levels = Loose(words.values.reshape(len(x), -1), lambda: words.computed_slack().reshape(len(x), -1))
    groups = later.get("groups")
    if groups is not None and call.listType != _ENDS:
        groups = np.cumsum(groups[:, 1] if call.listType == _PAIRS else groups)
    return without_spare_rows([levels, Loose(scales, scales * peak_error / peaks)], groups)


def _groups(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    counts = group_counts("x.shape[0]")(draw, tensor, call)
    return {_ENDS: np.cumsum(counts), _COUNTS: counts, _PAIRS: numbered_counts(counts, draw)}[call.listType]


def _calls(sample: Sample) -> dict[str, Any]:
    is_a5 = sample.soc == "A5"
    dtype = sample.choice("INT32", "INT4", *(["FLOAT4_E2M1"] if is_a5 else []))
    if sample.is_large:
        tokens, (height, width) = sample.integer(1, 8), sample.choice((64, 64), (56, 128), (128, 128))
    else:
        tokens, height, width = sample.size(most=8), sample.size(), sample.size(8 if dtype == "INT32" else 2)
    x, list_type = sample.tensor((tokens, height, width), sample.choice(*HALVES)), sample.integer(_ENDS, _PAIRS)
    groups = sample.tensor(some_groups(sample, tokens).shape + (2,) * (list_type == _PAIRS), "INT64")
    call = {
        "x": x,
        "left": sample.tensor((height, height), x.dtype),
        "right": sample.tensor((width, width), x.dtype),
        "groups": groups if not is_a5 and sample.chance() else None,
        "clip": sample.choice(1.0, 0.9, 0.5),
        "largest": 0.0,
        "listType": list_type,
        "out": sample.tensor((tokens, height, width // INT4_PER_INT32 if dtype == "INT32" else width), dtype),
        "scale": sample.tensor((tokens,), "FLOAT"),
    }
    if dtype != "FLOAT4_E2M1":
        return call
    return call | {
        "right": sample.tensor((0, 0), x.dtype) if sample.chance(0.2) else call["right"],
        "largest": sample.choice(0.0, 6.0, 7.0, 9.0),
        "out": sample.tensor((tokens, height * width), dtype),
        "scale": mx_scales(sample, (tokens, height * width)),
    }


_RULES = [
    "x.rank == 3",
    "x.numel > 0",
    "left.shape == (x.shape[1], x.shape[1])",
    "right.shape == (x.shape[2], x.shape[2]) or right.shape == (0, 0) and out.dtype == FLOAT4_E2M1",
    "clip > 0",
    packing_rule("x.shape"),
    "scale.dtype == (FLOAT8_E8M0 if out.dtype == FLOAT4_E2M1 else FLOAT)",
]
# The products stay within FLOAT16, to which upstream's golden rounds them for BF16 too.
_FACTOR = data.between(0.02, 0.5, signed=True)
_FACTORS: dict[str, data.Maker] = {"x": data.OrNonFinite(data.finite), "left": _FACTOR, "right": _FACTOR}
_flat = partial(
    op,
    by_name=True,
    rules=_RULES,
    shapes={
        "out": f"{_FLATTENED} if out.dtype == FLOAT4_E2M1 else {packed_shape('x.shape')}",
        "scale": f"{mx_scale_shape(_FLATTENED)} if out.dtype == FLOAT4_E2M1 else x.shape[:1]",
    },
    usual="clip >= 0.01",
    data=_FACTORS,
    styles=data.SMALL,
    tolerance=Tolerance(relative=True),
    samples=_calls,
)
_flat("FlatQuant", "x left right clip:float >out >scale", _flat_quant)
_flat("FlatQuantV2", "x left right clip:float largest:float >out >scale", _flat_quant)
_flat(
    "FlatQuantV3",
    "x left right groups? clip:float largest:float listType:int >out >scale",
    _flat_quant,
    rules=[
        *_RULES,
        "groups is None or listType in (0, 1, 2)",
        "groups.numel >= 1",
        f"groups.shape == (groups.shape[0], 2) if listType == {_PAIRS} else groups.rank == 1",
    ],
    data=_FACTORS | {"groups": _groups},
)
