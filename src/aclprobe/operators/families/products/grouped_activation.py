"""Grouped products that are followed by an activation and are quantized again."""

import re
from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import tensors_of
from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import ROUNDED, Loose, NamedCall, Sample, Tolerance, data, op
from aclprobe.operators.families.common.curves import gelu, swish
from aclprobe.operators.families.common.microscaling import MxMode, mx_quantized, mx_scale_shape
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, any_nibbles, quantized, value_range
from aclprobe.operators.families.products._expert_products import STEEPEST, routed_product
from aclprobe.operators.families.products._groups import ENDS, SIZES, Spans, group_list, spans_of
from aclprobe.operators.families.products._weights import (
    E8M0,
    FLOAT8,
    HALVES,
    MX_PAIR,
    NZ,
    biases,
    block_view,
    expert_sizes,
    matrices_of,
    matrix_tensor,
    mx_pairs,
    mx_weight_scale,
    row_scales,
    weight_scales,
)
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of

_BY_CHANNEL, _BY_GROUP, _MX = 0, 1, 2  # the values of dequantMode and quantMode
_BF16_NOISE = noise_of(ROUNDED, "BF16")


def _by_expert(operand: Any, is_stacked: bool) -> Any:
    return operand[0] if isinstance(operand, list) and is_stacked else operand


def _product(x: Any, weight: Any, scale: Any, per_row: Any, bias: Any, spans: Spans, call: NamedCall) -> Loose:
    x = matrices_of(x, call.x)
    weights = list(map(matrices_of, weight if isinstance(weight, list) else [weight], tensors_of(call.weight)))
    is_stacked = weights[0].ndim == 3
    depth, width = x.shape[1], call.out.shape[1] * (1 if hasattr(call, "activation") else 2)
    scale = _by_expert(scale, is_stacked)
    if next(tensors_of(call.weight)).shape[3:] and scale[0].ndim == 3 and scale[0].shape[1] != width:
        weights = [each.swapaxes(-1, -2) for each in weights]  # only the scales tell that these blocks are transposed
    weights = [each[..., :depth, :width] for each in weights]  # without the padding of blocks
    return routed_product(x, _by_expert(weights, is_stacked), spans, scale, per_row, _by_expert(bias, is_stacked))


def _by_token(values: Any, error: Any, dtype: str) -> tuple[Loose, Loose]:
    greatest = value_range(dtype)[1]
    sizes = np.abs(values)
    peak = sizes.max(1, keepdims=True)
    peak_error = np.maximum((sizes + error).max(1, keepdims=True) - peak, peak - (sizes - error).max(1, keepdims=True))
    levels = values * greatest / peak
    of_levels = (error * greatest + np.abs(levels) * peak_error) / peak + THROUGH_FLOAT16 * np.abs(levels)
    return quantized(levels, of_levels, dtype), Loose(peak / greatest, peak_error / greatest)


def _mx(values: Any, error: Any, mode: MxMode, rows: int) -> tuple[Any, Any]:
    """The kernel rounds to BF16 first. Rows after the last group may hold anything."""
    error = np.where(np.isfinite(error), error, 0) + _BF16_NOISE * np.abs(values)
    is_spare = np.arange(len(values)) >= rows

    def opened(result: Any) -> Any:
        spare = is_spare.reshape(-1, *[1] * (result.values.ndim - 1))
        return type(result)(result.values, lambda: np.where(spare, np.inf, result.computed_slack()))

    levels, scales = mx_quantized(values, mode, error)
    return opened(levels), opened(scales)


def _swiglu_quant(
    *, x: Any, weight: Any, scale: Any, perRow: Any, groups: Any, bias: Any, call: NamedCall, **others: Any
) -> tuple[Any, ...]:
    spans = spans_of(groups, others.get("listType", ENDS))
    product = _product(x, weight, scale, perRow, bias or None if isinstance(bias, list) else bias, spans, call)
    error = product.computed_slack()
    if others.get("sumDtype") == DTYPES["BF16"].code and call.soc == "A5":
        error = error + _BF16_NOISE * np.abs(product.values)
    (inner, gate), (of_inner, of_gate) = np.split(product.values, 2, 1), np.split(error, 2, 1)
    bent = swish(inner)
    values, error = bent * gate, STEEPEST * of_inner * (np.abs(gate) + of_gate) + of_gate * np.abs(bent)
    if others.get("smooth") is not None:
        for expert, rows in spans:
            values[rows] *= others["smooth"][expert]
            error[rows] *= np.abs(others["smooth"][expert])
    if call.outScale.dtype == E8M0:
        return _mx(values, error, MxMode(call.out.dtype), spans[-1][1].stop)
    return *_by_token(values, error, call.out.dtype), *[None] * hasattr(call, "outOffset")


def _gelu_quant(
    *, x: Any, weight: Any, scale: Any, perRow: Any, groups: Any, call: NamedCall, **_: Any
) -> tuple[Any, Any]:
    spans = spans_of(groups, call.listType)
    product = _product(x, weight, scale, perRow, None, spans, call)
    mode = MxMode(call.out.dtype, algorithm=call.algorithm)
    return _mx(gelu(product.values, approximate=True), STEEPEST * product.computed_slack(), mode, spans[-1][1].stop)


def _integer_sample(sample: Sample, has_lists: bool, is_nz: bool) -> dict[str, Any]:
    mode = sample.choice("A8W8", "A8W4", *["A4W4"] * has_lists)
    is_list, groups = has_lists and sample.chance(0.3), mode != "A8W8" and sample.chance()
    count, depth, width = expert_sizes(sample, *((16, 64) if mode == "A8W8" else (64, 64)), fewest=2)
    rows, stack = sample.size(), () if is_list else (count,)
    dtype = "INT8" if mode == "A8W8" else sample.choice("INT4", "INT32")
    is_in_blocks = is_nz or mode == "A8W8" or sample.chance()
    scale_dtype = sample.choice("FLOAT", *HALVES) if mode == "A8W8" else "UINT64"
    per_weight = {
        "weight": (block_view if is_in_blocks else matrix_tensor)((*stack, depth, width), dtype),
        "scale": sample.tensor((*stack, depth // 32, width) if groups else (*stack, width), scale_dtype),
        "bias": sample.tensor((*stack, width), "FLOAT") if mode == "A8W4" else None,
    }
    smooth = sample.choice(None, (count,), (count, width // 2)) if mode == "A4W4" else None
    return {
        **{
            name: each and (each,) * (count if is_list else 1) if has_lists else each
            for name, each in per_weight.items()
        },
        "x": matrix_tensor((rows, depth), dtype if mode == "A4W4" else "INT8"),
        "perRow": sample.tensor((rows,), "FLOAT"),
        "smooth": smooth and sample.tensor(smooth, "FLOAT"),
        "groups": sample.tensor((count,), "INT64"),
        "out": sample.tensor((rows, width // 2), "INT8"),
        "outScale": sample.tensor((rows,), "FLOAT"),
        "dequantMode": _BY_GROUP if groups else _BY_CHANNEL,
        "sumDtype": 0,
        "quantMode": _BY_CHANNEL,
        "listType": sample.choice(ENDS, SIZES),
    }


def _mx_sample(sample: Sample, dtypes: tuple[str, str, str], is_nz: bool, parts: int) -> dict[str, Any]:
    """The output has one of `parts` columns of the product."""
    x, weight, out = dtypes
    width_multiple = 8 if not is_nz else 128 if DTYPES[weight].bits == 4 else 64
    count, depth, width = expert_sizes(sample, 32 if is_nz else sample.choice(40, 72), width_multiple)
    rows, transposed = sample.size(), DTYPES[x].bits != DTYPES[weight].bits or sample.chance(0.3)
    return {
        "x": sample.tensor((rows, depth), x),
        "weight": (matrix_tensor((count, depth, width), weight, NZ if is_nz else "ND", transposed),),
        "scale": (mx_weight_scale((count, depth, width), transposed),),
        "perRow": sample.tensor((rows, mx_pairs(depth), 2), E8M0),
        "groups": sample.tensor((count,), "INT64"),
        "out": sample.tensor((rows, width // parts), out),
        "outScale": sample.tensor((rows, mx_pairs(width // parts), 2), E8M0),
        "listType": sample.choice(ENDS, SIZES),
    }


def _swiglu_sample(sample: Sample, has_lists: bool, is_nz: bool) -> dict[str, Any]:
    if sample.soc != "A5":
        return _integer_sample(sample, has_lists, is_nz)
    mode = sample.choice("MXFP8", "MXFP4", *(["MXA8W4"] if is_nz else ["FLOAT8", "INT8", "HIFLOAT8"]))
    float8, float4 = partial(sample.choice, *FLOAT8[: 1 if is_nz else 2]), "FLOAT4_E2M1"
    dtypes = {
        "MXFP4": (float4, float4, sample.choice(float8(), float4)),
        "MXA8W4": (float8(), float4, float8()),
        "INT8": (mode, mode, mode),
        "HIFLOAT8": (mode, mode, mode),
    }.get(mode, (float8(), float8(), float8()))
    call = _mx_sample(sample, dtypes, is_nz, 2)
    call.update(dequantMode=_MX, sumDtype=0, quantMode=_MX)
    if mode.startswith("MX"):
        return call
    by_token, (count, _, width) = sample.tensor(call["x"].shape[:1], "FLOAT"), call["weight"][0].shape
    scale = sample.tensor((count, width), sample.choice("FLOAT", "BF16"))
    modes = {"dequantMode": _BY_CHANNEL, "quantMode": _BY_CHANNEL}
    return call | modes | {"scale": (scale,), "perRow": by_token, "outScale": by_token}


def _gelu_sample(sample: Sample) -> dict[str, Any]:
    call = _mx_sample(sample, (sample.choice(*FLOAT8), FLOAT8[0], sample.choice(*FLOAT8)), True, 1)
    options = {"quantMode": sample.choice("mx", None), "rounding": sample.choice("rint", None)}
    return call | options | {"activation": "gelu_tanh", "algorithm": sample.choice(0, 1), "largest": 0.0}


def _rules(has_lists: bool, parts: int) -> list[str]:
    def for_each(name: str, condition: str) -> str:
        if has_lists:
            return f"all({condition} for w, t in zip(weight, {name}))"
        return re.sub(r"\bt\b", name, re.sub(r"\bw\b", "weight", condition))

    first = "weight[0]" if has_lists else "weight"
    depth, width, stack = "matrices(x)[1]", f"{parts} * out.shape[1]", "matrices(w)[:-2]"
    pairs = f"ceil_div({depth}, {MX_PAIR})"
    experts = f"matrices({first})[0]"
    if has_lists:
        experts = f"({experts} if len(matrices({first})) == 3 else len(weight))"
    # Blocks are padded, and the blocks of MX weights may be those of the transposed matrix.
    in_blocks = f"(align({depth}, 16), {width})"
    flipped, is_flipped = f"({width}, align({depth}, w.shape[-1]))", f"perRow.rank == 3 and t.shape[-2] != {width}"
    no_blocks = "w.rank < 4 or is_transposed(w)"  # a transposed view of blocks is neither judged nor computed
    rules = [
        "x.rank == 2",
        "out.rank == 2",
        "out.shape[0] == x.shape[0]",
        for_each("weight", f"w.rank > 3 or matrices(w)[-2:] == ({depth}, {width})"),
        for_each("weight", f"{no_blocks} or (w.shape[-2] == 16 and w.shape[-1] * bits(w.dtype) in (128, 256))"),
        for_each("scale", f"{no_blocks} or matrices(w)[-2:] == ({flipped} if {is_flipped} else {in_blocks})"),
        f"groups.shape == ({experts},)",
        for_each(
            "scale",
            f"perRow.rank == 3 or t.shape == {stack} + ({width},) or (w.dtype in (INT4, INT32)"
            f" and t.shape == {stack} + (t.shape[-2], {width}) and {depth} % max(1, t.shape[-2]) == 0)",
        ),
        for_each(
            "scale",
            f"perRow.rank != 3 or t.shape in ({stack} + ({pairs}, {width}, 2), {stack} + ({width}, {pairs}, 2))",
        ),
        f"perRow.shape == ((x.shape[0], {pairs}, 2) if perRow.dtype == FLOAT8_E8M0 else x.shape[:1])",
        f"outScale.shape == ({mx_scale_shape('out.shape')} if outScale.dtype == FLOAT8_E8M0 else x.shape[:1])",
    ]
    if has_lists:
        rules += [
            "len(scale) == len(weight)",
            "all(len(matrices(w)) == 2 for w in weight) or (len(weight) == 1 and len(matrices(weight[0])) == 3)",
            f"listType in ({ENDS}, {SIZES})",
        ]
    else:
        rules.append("len(matrices(weight)) == 3")
    if parts == 2:
        is_a8w4 = f"(x.dtype == INT8 and {first}.dtype in (INT4, INT32))"
        rules += [
            for_each("bias", f"t.shape == {stack} + ({width},)"),
            f"(bias is not None) == {is_a8w4}",
            for_each("scale", "(w.dtype in (INT4, INT32)) == (t.dtype in (UINT64, INT64))"),
        ]
    return rules


_DATA: dict[str, data.Maker] = {"x": any_nibbles, "weight": any_nibbles, "scale": weight_scales, "perRow": row_scales}
_DATA["groups"] = group_list("x.shape[0]")
# The scales of a FLOAT8 output are far below the standard's atol.
_fused = partial(op, by_name=True, styles=data.TAME, tolerance=Tolerance(noise=FLOAT32_NOISE, relative=True))
_NOT_EMPTY = ["x.numel > 0", "out.numel > 0"]
_NO_TRANSPOSED_BLOCKS = "all(w.rank < 4 or not is_transposed(w) for w in weight)"
_LISTS_USUAL = [
    *_NOT_EMPTY,
    "x.contiguous",
    "perRow.contiguous",
    "all(w.contiguous or (w.rank < 4 and w.dtype not in (INT4, INT32) and is_transposed(w)) for w in weight)",
    "all(t.rank < 3 or (t.contiguous and w.contiguous) or (t.strides[-3:] == (2, 2 * t.shape[-3], 1)"
    " and is_transposed(w)) for w, t in zip(weight, scale))",
]
for _name, _is_nz in (("GroupedMatmulSwigluQuant", False), ("GroupedMatmulSwigluQuantWeightNZ", True)):
    _fused(
        _name,
        "x weight bias? offset? scale perRow groups >out >outScale >outOffset?",
        _swiglu_quant,
        rules=_rules(has_lists=False, parts=2),
        usual=[
            *_NOT_EMPTY,
            "weight.numel > 0",
            "weight.rank == (5 if private(weight) else 3)",
            "not is_transposed(weight)",
        ],
        computes="offset is None and not is_transposed(weight)",
        samples=partial(_swiglu_sample, has_lists=False, is_nz=_is_nz),
        data=_DATA | {"bias": biases},
    )
for _name, _is_nz in (("GroupedMatmulSwigluQuantV2", False), ("GroupedMatmulSwigluQuantWeightNzV2", True)):
    _fused(
        _name,
        "x weight:tensors scale:tensors bias?:tensors unused? perRow smooth? groups dequantMode:int sumDtype:int"
        " quantMode:int listType:int tuning?:ints >out >outScale",
        _swiglu_quant,
        rules=[
            *_rules(has_lists=True, parts=2),
            "len(bias) == len(weight)",
            "smooth.shape in (groups.shape, groups.shape + out.shape[1:])",
        ],
        usual=[
            *_LISTS_USUAL,
            f"dequantMode == ({_MX} if perRow.rank == 3"
            f" else {_BY_GROUP} if scale[0].rank == len(matrices(weight[0])) else {_BY_CHANNEL})",
            f"quantMode == ({_MX} if perRow.rank == 3 else {_BY_CHANNEL})",
            "tuning is None",
            "is_float(x.dtype) or all(w.rank > 3 for w in weight if private(w))",
        ],
        # The page and the kernel give FLOAT4_E1M2 different ranges.
        computes=f"unused is None and out.dtype != FLOAT4_E1M2 and {_NO_TRANSPOSED_BLOCKS}",
        samples=partial(_swiglu_sample, has_lists=True, is_nz=_is_nz),
        data=_DATA | {"bias": biases, "smooth": data.between(0.5, 2)},
    )
_fused(
    "GroupedMatmulActivationQuantWeightNz",
    "x groups weight:tensors scale:tensors unused?:tensors perRow? activation:str listType:int tuning?:ints"
    " quantMode?:str rounding?:str algorithm:int largest:float >out >outScale",
    _gelu_quant,
    rules=[*_rules(has_lists=True, parts=1), "perRow is not None", "activation == 'gelu_tanh'", "algorithm in (0, 1)"],
    usual=[*_LISTS_USUAL, "unused is None"],
    computes=_NO_TRANSPOSED_BLOCKS,
    samples=_gelu_sample,
    data=_DATA,
)
