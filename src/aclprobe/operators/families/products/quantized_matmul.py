"""Matrix products of two quantized operands."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.operators import EXACT, ROUNDED, Loose, data, op
from aclprobe.operators.families.common.curves import gelu, gelu_slope
from aclprobe.operators.families.common.microscaling import MxMode, mx_quantized, mx_scale_shape
from aclprobe.operators.families.common.quantized_products import (
    BLOCK,
    COLUMNS,
    INT4_GROUP,
    ROWS,
    group_sizes,
    mx_group_rule,
    mx_rules,
    packed_tolerance,
    product_data,
    product_rules,
    quantized_product,
)
from aclprobe.operators.families.common.scales import MX_GROUP, dequantized, scale_words
from aclprobe.operators.families.common.weights import shows_blocks, unpacked_shape
from aclprobe.operators.families.products import _quantized_calls as calls
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of

_WHOLE_MATRIX = f"not {shows_blocks('b')}"
_GELUS = ("gelu_erf", "gelu_tanh")
_BEND = 5


def _options(signature: str, *usual: str) -> dict[str, Any]:
    """What all these definitions have in common."""
    return {
        "by_name": True,
        "styles": data.SMALL,
        "data": product_data(signature),
        "tolerance": packed_tolerance,
        "usual": [_WHOLE_MATRIX, *usual],
        "computes": _WHOLE_MATRIX,
    }


def _in_mode(mode: str, *rules: str) -> list[str]:
    return [f"not ({mode}) or ({rule})" for rule in rules]


_BY_COLUMN = [f"{name}.shape in ((1,), ({COLUMNS},))" for name in ("scale", "offset")]
_BY_TOKEN = f"perRow.shape == ({ROWS},)"

_SIGNATURE = "a b scale offset? perRow? bias? flipA:bool flipB:bool >out"
op(
    "QuantMatmulV4",
    _SIGNATURE,
    quantized_product,
    rules=[*product_rules(), *_BY_COLUMN, _BY_TOKEN],
    samples=partial(calls.call_in_any_mode, modes=calls.V4_MODES, format=None),
    **_options(_SIGNATURE),
)
_SIGNATURE = "a b scale offset? bias? flipA:bool flipB:bool >out"
op(
    "QuantMatmulV3",
    _SIGNATURE,
    quantized_product,
    rules=[*product_rules(), *_BY_COLUMN],
    samples=partial(calls.call_in_any_mode, modes=calls.V3_MODES, format=None),
    siblings={"QuantMatmulV4": "a, b, scale, offset, None, bias, flipA, flipB, out"},
    **_options(_SIGNATURE),
)
_SIGNATURE = "a b bias? scale flipA:bool flipB:bool >out"
op(
    "QuantMatmulV2",
    _SIGNATURE,
    quantized_product,
    rules=[*product_rules(), f"scale.shape in ((1,), (align({COLUMNS}, 16),))"],
    **_options(_SIGNATURE),
)
op(
    "QuantMatmul",
    "a b bias? scale:float >out",
    lambda a, b, bias, scale, *, call: dequantized(
        a.astype(np.float64) @ b, np.array([scale]), None, None, bias, call.out.dtype
    ),
    rules=[
        "a.rank in (2, 3)",
        "b.rank == a.rank",
        "b.shape[-2] == a.shape[-1]",
        "b.rank < 3 or b.shape[0] == a.shape[0]",
        "bias.shape == b.shape[-1:]",
    ],
    shapes="matmul_shape(a.shape, b.shape)",
    styles=data.SMALL,
)

_DEPTH = f"{unpacked_shape('a')}[-2 if flipA else -1]"
_MX, _GROUPED = "scale.dtype == FLOAT8_E8M0", "scale.dtype != FLOAT8_E8M0 and scale.rank > 1"
_INT4_GROUPS = f"{_GROUPED} and b.dtype in (INT4, INT32)"
_FLOAT4_GROUPS = "scale.dtype != FLOAT8_E8M0 and b.dtype in (FLOAT4_E2M1, FLOAT)"
_BLOCKS = f"{_GROUPED} and b.dtype not in (INT4, INT32, FLOAT4_E2M1, FLOAT)"
_DEPTH_BLOCKS = f"ceil_div({_DEPTH}, {BLOCK})"
_ROW_BLOCKS = "transposed_if(perRow.shape, flipA)"
_GROUP_ROWS, _GROUP_COLUMNS, _GROUP_DEPTH = group_sizes()
_EVERY_MODE = [
    *product_rules(),
    *_in_mode("scale.rank == 1", *_BY_COLUMN, f"perRow.shape in ((1,), ({ROWS},))"),
    "scale.rank >= 1",
    *_in_mode(_MX, *mx_rules(_DEPTH), mx_group_rule()),
    *_in_mode(
        _INT4_GROUPS,
        f"scale.shape in ((ceil_div({_DEPTH}, {INT4_GROUP}), {COLUMNS}), (1, {COLUMNS}))",
        f"perRow.shape in (({ROWS}, 1), ({ROWS},))",
        "offset.shape == scale.shape",
        f"{_GROUP_DEPTH} in (0, {INT4_GROUP})",
    ),
    *_in_mode(
        _FLOAT4_GROUPS,
        f"scale.shape == transposed_if((ceil_div({_DEPTH}, {MX_GROUP}), {COLUMNS}), flipB)",
        "outScale is not None",
        mx_group_rule(),
    ),
    f"outScale is None or ({_FLOAT4_GROUPS})",
    f"outScale.shape == (1, {COLUMNS})",
    f"outOffset.numel == 0 or outOffset.shape == ({COLUMNS},)",
    *_in_mode(
        "a.dtype == INT8 and b.dtype in (INT4, INT32)", "outOffset is not None", f"b.rank == 2 or {shows_blocks('b')}"
    ),
    *_in_mode(
        _BLOCKS,
        "perRow is not None",
        "perRow.rank >= 2",
        f"{_ROW_BLOCKS}[-2:] in (({ROWS}, {_DEPTH_BLOCKS}), (ceil_div({ROWS}, {BLOCK}), {_DEPTH_BLOCKS}))",
        f"transposed_if(scale.shape, flipB)[-2:] == ({_DEPTH_BLOCKS}, ceil_div({COLUMNS}, {BLOCK}))",
        "perRow.shape[:-2] in ((), a.shape[:-2])",
        f"{shows_blocks('b')} or scale.shape[:-2] in ((), b.shape[:-2])",
        f"{_GROUP_ROWS} == 0"
        f" or ({_GROUP_ROWS} in (1, {BLOCK}) and {_ROW_BLOCKS}[-2] == ceil_div({ROWS}, {_GROUP_ROWS}))",
        f"{_GROUP_COLUMNS} == {BLOCK} or ({_GROUP_COLUMNS} == 0 and {COLUMNS} % {BLOCK} == 0)",
        f"{_GROUP_DEPTH} == {BLOCK} or ({_GROUP_DEPTH} == 0 and {_DEPTH} % {BLOCK} == 0)",
    ),
]
_SIGNATURE = "a b perRow? scale outScale? aOffset? offset? outOffset? bias? flipA:bool flipB:bool groupSize:int >out"
for _name, _modes, _format in (
    ("QuantMatmulV5", calls.V5_MODES, None),
    ("QuantMatmulWeightNz", calls.NZ_MODES, "FRACTAL_NZ"),
):
    op(
        _name,
        _SIGNATURE,
        quantized_product,
        rules=_EVERY_MODE,
        samples=partial(calls.call_in_any_mode, modes=_modes, format=_format),
        **_options(
            _SIGNATURE, "scale.rank > 1 or groupSize == 0", "offset is None or out.dtype == INT8 or scale.rank > 1"
        ),
    )


def _accumulated(*, out: Any, **product: Any) -> Loose:
    result = quantized_product(**product)
    return Loose(result.values + out, result.slack)


def _accumulating_call(sample: Sample) -> dict[str, Any]:
    mode = sample.choice(
        calls.mx_mode(calls.E4M3, calls.E4M3),
        calls.mx_mode(calls.E5M2, calls.E4M3),
        calls.ProductMode("HIFLOAT8", "HIFLOAT8", ("FLOAT",), (), ()),
    )
    call = calls.product_call(sample, mode._replace(outs=("FLOAT",)), flips=(True, False), has_batch=False)
    return call if mode.scaling == "mx" else call | dict.fromkeys(("perRow", "scale"), sample.tensor((1,), "FLOAT"))


_SIGNATURE = "a b perRow scale !out flipA:bool flipB:bool groupSize:int"
op(
    "QuantBatchMatmulInplaceAdd",
    _SIGNATURE,
    _accumulated,
    rules=[
        *product_rules()[:-1],
        *_in_mode(_MX, *mx_rules(_DEPTH)[1:], mx_group_rule()),
        *_in_mode(f"not {_MX}", "perRow.shape == (1,)", "scale.shape == (1,)", "groupSize == 0"),
    ],
    samples=_accumulating_call,
    **_options(_SIGNATURE),
)


def _activated(*, activation: str, **product: Any) -> Loose:
    """The product may be rounded to 16 bits before the activation."""
    result, is_tanh = quantized_product(**product), activation == "gelu_tanh"
    sums, noise = result.values, noise_of(ROUNDED, "FLOAT16" if product["call"].out.dtype == "FLOAT16" else "BF16")

    def slack() -> Any:
        moved = result.computed_slack() + noise * np.abs(sums)
        error = np.abs(gelu_slope(sums, is_tanh)) * moved + FLOAT32_NOISE * np.abs(sums)
        # The slope says little where the curve bends, which is near 0.
        return np.where(np.isfinite(sums), error + np.where(np.abs(sums) - moved < _BEND, moved * moved, 0), 0)

    return Loose(gelu(sums, is_tanh), slack)


def _fused_call(sample: Sample, format: str) -> dict[str, Any]:
    call = calls.product_call(sample, sample.choice(*calls.BY_TOKEN), format, flips=(False, False))
    return call | {"activation": sample.choice(*_GELUS)}


_SIGNATURE = "a b perRow scale outScale? aOffset? offset? outOffset? bias? other? activation:str groupSize:int >out"
for _name, _format in (("FusedQuantMatmul", "ND"), ("FusedQuantMatmulWeightNz", "FRACTAL_NZ")):
    op(
        _name,
        _SIGNATURE,
        _activated,
        rules=[
            *product_rules("False", "False"),
            _BY_COLUMN[0],
            _BY_TOKEN,
            f"activation in {_GELUS}",
            *(f"{name} is None" for name in ("outScale", "offset", "outOffset")),
        ],
        samples=partial(_fused_call, format=_format),
        **_options(_SIGNATURE, "groupSize == 0"),
    )


def _requantized(*, rounding: str | None, algorithm: int, **product: Any) -> tuple[Any, Any]:
    result = _activated(**product)
    error = result.computed_slack() + noise_of(ROUNDED, "BF16") * np.abs(result.values)
    return mx_quantized(result.values, MxMode(product["call"].out.dtype, rounding, algorithm), error)


def _requantizing_call(sample: Sample) -> dict[str, Any]:
    mode = calls.mx_mode(sample.choice(calls.E4M3, calls.E5M2), calls.E4M3, (calls.E4M3, calls.E5M2))
    call = calls.product_call(sample, mode, "FRACTAL_NZ")
    *leading, columns = call["out"].shape
    return call | {
        "activation": sample.choice(*_GELUS),
        "quantMode": "mx",
        "rounding": "rint",
        "algorithm": sample.choice(0, 1),
        "largest": 0.0,
        "outScales": sample.tensor((*leading, -(-columns // (2 * MX_GROUP)), 2), calls.E8M0),
    }


_SIGNATURE = (
    "a b perRow? scale bias? flipA:bool flipB:bool groupSize:int activation:str quantMode:str rounding?:str"
    " algorithm:int largest:float >out >outScales"
)
op(
    "QuantMatmulActivationQuantWeightNz",
    _SIGNATURE,
    _requantized,
    rules=[
        *product_rules(),
        *mx_rules(_DEPTH),
        mx_group_rule(),
        f"activation in {_GELUS}",
        "rounding is None or rounding == 'rint'",
        "algorithm in (0, 1)",
    ],
    shapes={"outScales": mx_scale_shape("out.shape")},
    samples=_requantizing_call,
    **_options(_SIGNATURE, "largest == 0"),
)
op(
    "TransQuantParamV2",
    "scale offset? >out",
    scale_words,
    rules=["broadcastable(scale.shape, offset.shape)", "scale.rank < 2 or broadcasts_to(offset.shape, scale.shape)"],
    usual="offset.numel in (1, scale.numel)",
    shapes="scale.shape if offset is None or scale.rank > 1 else (max(scale.numel, offset.numel),)",
    tolerance=EXACT,
    # Whole offsets, since the page does not say which way a half is rounded.
    data={"offset": lambda draw, tensor, _: np.rint(draw.fractions(tensor.shape) * 600 - 300)},
    styles=data.FINITE,  # the page rules out inf and NaN
)
