"""Grouped products whose rows are weighted and added up by token, together with the output of a shared expert."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import Loose, NamedCall, Sample, data, op
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.quantizing import any_nibbles
from aclprobe.operators.families.products._expert_products import routed_product
from aclprobe.operators.families.products._groups import ENDS, SIZES, group_list, spans_of
from aclprobe.operators.families.products._weights import (
    E8M0,
    FLOAT8,
    MX_PAIR,
    NZ,
    biases,
    expert_sizes,
    matrices_of,
    matrix_tensor,
    mx_pairs,
    row_scales,
    swapped,
    weight_scales,
)


def _finalized(*, x: Any, weight: Any, scale: Any, groups: Any, call: NamedCall, **others: Any) -> Loose:
    weight = matrices_of(weight, call.weight)
    if call.flipWeight:
        weight, scale = weight.swapaxes(1, 2), scale.swapaxes(1, 2) if scale.ndim == 4 else scale
    if scale.ndim == 3 and scale.dtype.kind == "f":
        scale = scale[:, 0]
    spans = spans_of(groups, call.listType)
    used = slice(spans[-1][1].stop)
    product = routed_product(x, weight, spans, scale, others["perRow"], others["bias"], others.get("offset"))
    chances = given(others["logit"], np.ones(len(x)))[used, None]

    def by_token(rows: Any, factors: Any) -> Any:
        sums = np.zeros(call.out.shape, rows.dtype)
        np.add.at(sums, others["tokens"][used], rows[used] * factors)
        return sums

    values, shared = by_token(product.values, chances), others["shared"]
    if shared is not None:
        values[call.sharedOffset : call.sharedOffset + len(shared)] += call.sharedWeight * shared
    return Loose(values, lambda: by_token(product.computed_slack(), np.abs(chances)))


def _sample(sample: Sample, modes: Mapping[str, Sequence[str]], is_nz: bool, has_options: bool) -> dict[str, Any]:
    is_a5 = sample.soc == "A5"
    mode = sample.choice(*modes["A5" if is_a5 else "A2"])
    is_int4, is_mx = mode.startswith("A8W4"), mode.startswith("MX")
    multiples = (64, 64) if is_int4 else (32, 32) if is_nz else (sample.choice(40, 72), 2)
    count, depth, width = expert_sizes(sample, *multiples)
    if not is_a5:  # the least sizes that phase 1 takes
        depth, width = (max(depth, 192), max(width, 128)) if is_int4 else (depth, max(width, 256))
        count = min(count, 16)
    batch = count * sample.integer(1, 3)
    rows, flip = batch * sample.integer(1, 3), mode == "MXA8W4" or (is_a5 and sample.chance(0.3))
    x, weight = {
        "MXFP8": (sample.choice(*FLOAT8), sample.choice(*FLOAT8)),
        "MXFP4": ("FLOAT4_E2M1",) * 2,
        "MXA8W4": (FLOAT8[0], "FLOAT4_E2M1"),
    }.get(mode, ("INT8", sample.choice("INT4", "INT32")) if is_int4 else (mode, mode))
    shape, by_channel = (count, depth, width), (count, 1, width)
    mx_shape = (count, mx_pairs(depth), width, 2)
    if is_mx:
        scale = sample.tensor(swapped(mx_shape, 1) if flip else mx_shape, E8M0)
    else:
        scale = sample.tensor(by_channel if has_options or is_int4 else (count, width), "INT64" if is_int4 else "FLOAT")
    format = "FRACTAL_NZ_C0_32" if mode == "MXA8W4" else NZ if is_nz else "ND"
    shared_rows = sample.integer(1, batch // count)
    has_bias = is_int4 or (is_a5 and sample.chance())
    return {
        "x": sample.tensor((rows, depth), x),
        "weight": matrix_tensor(swapped(shape) if flip else shape, weight, format),
        "scale": scale,
        "bias": sample.tensor((count, width), "FLOAT" if is_int4 else "BF16") if has_bias else None,
        "offset": sample.tensor(by_channel, "FLOAT") if mode == "A8W4 with offset" else None,
        "perRow": sample.tensor((rows, mx_pairs(depth), 2), E8M0) if is_mx else sample.tensor((rows,), "FLOAT"),
        "groups": sample.tensor((count,), "INT64"),
        "shared": None if is_a5 and sample.chance() else sample.tensor((shared_rows, width), "BF16"),
        "logit": sample.tensor((rows,), "FLOAT"),
        "tokens": sample.tensor((rows,), "INT64"),
        "dtype": 0,
        "sharedWeight": sample.choice(1.0, 0.5, -2.0),
        "sharedOffset": sample.integer(0, batch - shared_rows),
        "flipX": False,
        "flipWeight": flip,
        "listType": sample.choice(SIZES, ENDS),
        "tuning": (rows // count,) if not is_a5 and sample.chance() else None,
        "out": sample.tensor((batch, width), "FLOAT"),
    }


_WEIGHT = "transposed_if(matrices(weight), flipWeight)"
_COUNT, _WIDTH, _PAIRS = "weight.shape[0]", f"{_WEIGHT}[2]", f"ceil_div(x.shape[1], {MX_PAIR})"
_RULES = [
    *(f"{name} is not None" for name in ("scale", "groups", "tokens")),
    "x.rank == 2",
    "not flipX",
    "len(matrices(weight)) == 3",
    f"{_WEIGHT}[1] == x.shape[1]",
    f"scale.dtype == FLOAT8_E8M0 or scale.shape in (({_COUNT}, {_WIDTH}), ({_COUNT}, 1, {_WIDTH}))",
    "scale.dtype != FLOAT8_E8M0"
    f" or scale.shape in (({_COUNT}, {_PAIRS}, {_WIDTH}, 2), ({_COUNT}, {_WIDTH}, {_PAIRS}, 2))",
    "(scale.dtype == INT64) == (weight.dtype in (INT4, INT32))",
    "scale.dtype != INT64 or bias is not None",
    "scale.dtype != FLOAT8_E8M0 or perRow is not None",
    f"bias.shape == ({_COUNT}, {_WIDTH})",
    f"perRow.shape == ((x.shape[0], {_PAIRS}, 2) if scale.dtype == FLOAT8_E8M0 else x.shape[:1])",
    f"groups.shape == ({_COUNT},)",
    "logit.shape == x.shape[:1]",
    "tokens.shape == x.shape[:1]",
    "out.rank == 2",
    f"out.shape[1] == {_WIDTH}",
    "shared.shape[1:] == out.shape[1:]",
    "shared is None or sharedOffset >= 0",
    "sharedOffset + shared.shape[0] <= out.shape[0]",
    f"listType in ({ENDS}, {SIZES})",
]
_USUAL = [
    *(f"{name}.numel > 0" for name in ("x", "weight", "out", "shared")),
    "logit is not None",
    "perRow is not None",
    "out.shape[0] <= x.shape[0]",
    "0 <= sharedOffset <= out.shape[0]",
    "abs(sharedWeight) <= 1000",
    "weight.rank == 3",
    f"scale.rank < 4 or scale.shape[1] == ({_WIDTH} if flipWeight else {_PAIRS})",
]
_DATA = {
    "weight": any_nibbles,
    "scale": weight_scales,
    "bias": biases,
    "perRow": row_scales,
    "groups": group_list("x.shape[0]"),
    "logit": data.UNIT,
    "tokens": data.indices("out.shape[0]"),
}
_A8W4 = ("A8W4", "A8W4 with offset")
_OFFSETS = "offset? unused1? unused2?"
for _name, _offsets, _tuning, _modes in (
    ("GroupedMatmulFinalizeRouting", "", "", {"A2": _A8W4[:1]}),
    ("GroupedMatmulFinalizeRoutingV2", _OFFSETS, "", {"A2": _A8W4}),
    ("GroupedMatmulFinalizeRoutingV3", _OFFSETS, "tuning?:ints", {"A2": _A8W4, "A5": ("MXFP8", "MXFP4")}),
    ("GroupedMatmulFinalizeRoutingWeightNz", "", "", {"A2": ("INT8",)}),
    (
        "GroupedMatmulFinalizeRoutingWeightNzV2",
        _OFFSETS,
        "tuning?:ints",
        {"A2": ("INT8", *_A8W4), "A5": ("INT8", FLOAT8[0], "HIFLOAT8", "MXA8W4")},
    ),
):
    _offset_rules = [f"offset.shape == ({_COUNT}, 1, {_WIDTH})", "offset is None or scale.dtype == INT64"]
    op(
        _name,
        f"x weight scale? bias? {_offsets} perRow? groups? shared? logit? tokens? dtype:int sharedWeight:float"
        f" sharedOffset:int flipX:bool flipWeight:bool listType:int {_tuning} >out",
        _finalized,
        by_name=True,
        rules=_RULES + (_offset_rules if _offsets else []),
        usual=_USUAL + (["0 <= tuning[0] <= x.shape[0]", "len(tuning) == 1"] if _tuning else []),
        samples=partial(_sample, modes=_modes, is_nz="Nz" in _name, has_options=bool(_offsets)),
        work="x.shape[0] * out.shape[1]",
        data=_DATA | ({"offset": data.between(-0.05, 0.05)} if _offsets else {}),
        styles=data.SMALL,
    )
