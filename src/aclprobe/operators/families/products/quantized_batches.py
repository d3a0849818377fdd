"""Quantized products with a layout of their own: permuted or summed batches, and two levels of scales."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.dtypes import DTYPES
from aclprobe.operators import Loose, NamedCall, data, op
from aclprobe.operators.families.common.quantized_products import (
    column_scales,
    mx_group_rule,
    mx_restored,
    mx_shape,
    row_scales,
    summed,
)
from aclprobe.operators.families.common.quantizing import names_the_dtype
from aclprobe.operators.families.common.scales import MX_GROUP, dequantized, mx_scales, per_element, product_scales
from aclprobe.operators.families.common.weights import (
    flipped,
    float4_values,
    of_whole_matrix,
    product_sizes,
    shows_blocks,
)
from aclprobe.operators.families.products._quantized_calls import E2M1, E4M3, E5M2, E8M0, MX_GROUP_SIZE
from aclprobe.operators.samples import Sample

_WHOLE_MATRIX = f"not {shows_blocks('b')}"
_product = partial(op, by_name=True, styles=data.SMALL, usual=_WHOLE_MATRIX, computes=_WHOLE_MATRIX)
_FLIPPED = (0, 2, 1)
_OUTER_GROUP = 512


def _permuted(*, a: Any, b: Any, perRow: Any, scale: Any, permB: Any, call: NamedCall, **_: Any) -> Loose:
    a, flip = a.swapaxes(0, 1), tuple(permB) == _FLIPPED
    if call.scale.dtype == E8M0:
        result = summed(mx_restored(a, perRow.swapaxes(0, 1), False, -1), mx_restored(b, scale, flip, -2), None)
    else:
        result = dequantized(a @ flipped(b, flip), scale, None, perRow, None, "FLOAT")
    return Loose(result.values.swapaxes(0, 1), lambda: result.computed_slack().swapaxes(0, 1))


def _permuted_call(sample: Sample, format: str) -> dict[str, Any]:
    mode = sample.choice("mx", "token", "column") if format == "ND" else "mx"
    batch, flip = sample.integer(1, 2 if sample.is_large else 3), mode != "token" and sample.chance()
    rows, depth, columns = product_sizes(sample, 2 * MX_GROUP if mode == "mx" else 1)
    dtypes, out = (E4M3, E4M3), sample.choice("FLOAT16", "BF16")
    if mode == "mx":
        depth += 2 * MX_GROUP * (not sample.is_large and sample.chance())
        pairs = depth // (2 * MX_GROUP)
        per_row = sample.tensor((rows, batch, pairs, 2), E8M0)
        scale = sample.tensor((batch, columns, pairs, 2) if flip else (batch, pairs, columns, 2), E8M0)
    elif mode == "token":
        depth, columns, dtypes = 512, 128, (sample.choice(E4M3, E5M2), sample.choice(E4M3, E5M2))
        per_row, scale = sample.tensor((rows,), "FLOAT"), sample.tensor((columns,), "FLOAT")
    else:
        dtypes, out = ("HIFLOAT8", "HIFLOAT8"), sample.choice(out, "HIFLOAT8")
        per_row, scale = None, sample.tensor((columns,), sample.choice("UINT64", "INT64"))
    return {
        "a": sample.tensor((rows, batch, depth), dtypes[0]),
        "b": sample.tensor((batch, columns, depth) if flip else (batch, depth, columns), dtypes[1], format),
        "perRow": per_row,
        "scale": scale,
        "outDtype": DTYPES[out].code,
        "groupSize": sample.choice(MX_GROUP_SIZE, MX_GROUP) if mode == "mx" else 0,
        "permA": (1, 0, 2),
        "permB": _FLIPPED if flip else (0, 1, 2),
        "permOut": (1, 0, 2),
        "parts": 1,
        "out": sample.tensor((rows, batch, columns), out),
    }


_NOT_MX = f"scale.dtype != {E8M0}"
# The page does not say what the one scale of `a` does beside scales in words.
_IS_SETTLED = "perRow is None or is_float(scale)"
for _name, _format in (("TransposeQuantBatchMatMul", "ND"), ("TransposeQuantBatchMatMulWeightNz", "FRACTAL_NZ")):
    _product(
        _name,
        "a b bias? perRow? scale outDtype:int groupSize:int permA:ints permB:ints permOut:ints parts:int >out",
        _permuted,
        rules=[
            "a.rank == 3",
            "b.rank == 3",
            "permA == (1, 0, 2)",
            f"permB in ((0, 1, 2), {_FLIPPED})",
            "permOut == (1, 0, 2)",
            "b.shape[0] == a.shape[1]",
            "b.shape[permB[1]] == a.shape[2]",
            *names_the_dtype("outDtype", "FLOAT16", "BF16", "HIFLOAT8"),
            "perRow is not None or not is_float(scale)",
            f"{_NOT_MX} or perRow.shape == a.shape[:2] + (ceil_div(a.shape[2], {2 * MX_GROUP}), 2)",
            f"{_NOT_MX} or scale.shape == b.shape[:1] + {mx_shape('out.shape[2]', 'a.shape[2]', 'permB[1] == 1')}",
            f"{_NOT_MX} or ({mx_group_rule()})",
            f"scale.dtype == {E8M0} or scale.shape == out.shape[2:]",
            f"scale.dtype == {E8M0} or perRow.shape == (a.shape[:1] if is_float(scale) else (1,))",
        ],
        shapes="a.shape[:2] + (b.shape[permB[2]],)",
        usual=["bias is None", _IS_SETTLED],
        computes=f"bias is None and ({_IS_SETTLED})",
        samples=partial(_permuted_call, format=_format),
        data={"perRow": row_scales, "scale": column_scales},
    )


def _summed_batches(*, a: Any, b: Any, perRow: Any, scale: Any, **_: Any) -> Loose:
    """The products may be added up in the output's dtype, BF16."""
    products = (a.astype(np.float64) @ b.astype(np.float64)) * perRow[..., None] * scale
    return Loose(products.sum(0), lambda: 2.0**-8 * (np.abs(products) + np.abs(products.cumsum(0))).sum(0))


def _summed_call(sample: Sample) -> dict[str, Any]:
    batch, (rows, depth, columns) = sample.integer(1, 2 if sample.is_large else 8), product_sizes(sample)
    return {
        "a": sample.tensor((batch, rows, depth), "INT8"),
        "b": sample.tensor((batch, depth, columns), "INT8", "FRACTAL_NZ"),
        "perRow": sample.tensor((batch, rows), "FLOAT"),
        "scale": sample.tensor((columns,), "BF16"),
        **dict.fromkeys(("flipA", "flipB", "keepAxes"), False),
        "groupSize": 0,
        "axes": (0,),
        "out": sample.tensor((rows, columns), "BF16"),
    }


_product(
    "QuantMatmulReduceSumWeightNz",
    "a b perRow scale outScale? aOffset? offset? outOffset? bias? flipA:bool flipB:bool groupSize:int axes:ints"
    " keepAxes:bool >out",
    _summed_batches,
    rules=[
        "a.rank == 3",
        *of_whole_matrix("b", "b.shape == (a.shape[0], a.shape[2], out.shape[1])"),
        "perRow.shape == a.shape[:2]",
        "scale.rank == 1",
        "axes == (0,)",
        "not flipA",
        "not flipB",
    ],
    shapes="(a.shape[1], scale.shape[0])",
    samples=_summed_call,
    data={"perRow": row_scales, "scale": product_scales},
)


def _two_levels(*, a: Any, b: Any, outerA: Any, outerB: Any, innerA: Any, innerB: Any, bias: Any, **_: Any) -> Loose:
    if b.dtype == np.int8:
        b = float4_values(np.stack([b, b >> 4], -1).reshape(len(b), -1), a.dtype)
    a, b = mx_restored(a, innerA, False, -1), mx_restored(b, innerB, True, -2)
    a = a * per_element(outerA, a.shape, (1, _OUTER_GROUP))
    return summed(a, b * per_element(outerB, b.shape, (_OUTER_GROUP, 1)), bias)


def _two_level_call(sample: Sample) -> dict[str, Any]:
    rows, depth, columns = product_sizes(sample, 2)
    depth += 0 if sample.is_large else sample.choice(0, 2 * MX_GROUP, _OUTER_GROUP)
    groups, pairs = -(-depth // _OUTER_GROUP), -(-depth // (2 * MX_GROUP))
    return {
        "a": sample.tensor((rows, depth), E2M1),
        "b": sample.choice(
            sample.tensor((columns, depth // 2), "INT8", "FRACTAL_NZ"),
            sample.tensor((columns, depth), E2M1, "FRACTAL_NZ"),
        ),
        "outerA": sample.tensor((rows, groups), "FLOAT"),
        "outerB": sample.tensor((groups, columns), "FLOAT"),
        "innerA": sample.tensor((rows, pairs, 2), E8M0),
        "innerB": sample.tensor((columns, pairs, 2), E8M0),
        "bias": sample.tensor((columns,), "FLOAT") if sample.chance() else None,
        "flipA": False,
        "flipB": True,
        "outerGroup": _OUTER_GROUP,
        "innerGroup": MX_GROUP,
        "out": sample.tensor((rows, columns), sample.choice("FLOAT16", "BF16")),
    }


_OUTER_GROUPS = f"ceil_div(a.shape[1], {_OUTER_GROUP})"
_product(
    "DualLevelQuantMatmulWeightNz",
    "a b outerA outerB innerA innerB bias? flipA:bool flipB:bool outerGroup:int innerGroup:int >out",
    _two_levels,
    rules=[
        "a.rank == 2",
        "out.rank == 2",
        "not flipA",
        "flipB",
        f"outerGroup == {_OUTER_GROUP}",
        f"innerGroup == {MX_GROUP}",
        "a.shape[1] % 2 == 0",
        *of_whole_matrix("b", "b.shape == (out.shape[1], a.shape[1] // (2 if b.dtype == INT8 else 1))"),
        "out.shape[0] == a.shape[0]",
        f"outerA.shape == (a.shape[0], {_OUTER_GROUPS})",
        f"outerB.shape == ({_OUTER_GROUPS}, out.shape[1])",
        f"innerA.shape == {mx_shape('a.shape[0]', 'a.shape[1]', 'False')}",
        f"innerB.shape == {mx_shape('out.shape[1]', 'a.shape[1]', 'False')}",
        "bias.shape == out.shape[1:]",
    ],
    samples=_two_level_call,
    data={
        "b": lambda draw, tensor, call: (
            data.between(-128, 127)(draw, tensor, call) if tensor.dtype == "INT8" else draw.values(tensor)
        ),
        "outerA": row_scales,
        "outerB": data.between(0.05, 0.5),
        "innerA": mx_scales,
        "innerB": mx_scales,
    },
)
