"""Matrix products in which only the weight is quantized."""

from functools import partial
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.quantized_products import COLUMNS, packed_tolerance
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16
from aclprobe.operators.families.common.scales import (
    MX_GROUP,
    OFFSET,
    mx_scales,
    per_element,
    product_result,
    product_scales,
    scale_and_offset,
)
from aclprobe.operators.families.common.weights import (
    any_packed,
    flipped,
    matrix,
    of_whole_matrix,
    packed_matrix,
    product_sizes,
    shows_blocks,
    unpacked,
    unpacked_shape,
)
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import noise_of

_INT4, _FLOAT4, _FLOAT8 = ("INT4", "INT32"), ("FLOAT4_E2M1", "FLOAT"), ("FLOAT8_E4M3FN", "HIFLOAT8")
_FEW_ROWS = 64  # up to here, the first version restores its weight in the matrix unit


def _with_restored(a: Any, weight: Any, bias: Any, dtype: str) -> Loose:
    """The weight is restored in this dtype."""
    noise = noise_of(ROUNDED, dtype)
    return Loose(a @ weight + given(bias, 0), lambda: noise * (np.abs(a) @ np.abs(weight) + np.abs(given(bias, 0))))


def _weight_quantized(
    *,
    a: Any,
    b: Any,
    scale: Any,
    zero: Any,
    outScale: Any,
    offset: Any,
    bias: Any,
    groupSize: int,
    call: NamedCall,
    isFast: int = 0,
) -> Loose:
    # On 310P, a weight in blocks has its columns first, and so have its scales.
    is_flipped = call.soc == "310P" and call.b.format != "ND"
    weight = flipped(unpacked(b, call.b), is_flipped)

    def spread(values: Any) -> Any:
        return per_element(flipped(values, is_flipped), weight.shape, (groupSize, 1)) if groupSize else values.ravel()

    weight = (weight + (0 if zero is None else spread(zero))) * spread(scale_and_offset(scale)[0])
    result = _with_restored(a, weight, bias, "BF16" if isFast else call.a.dtype)
    if outScale is None:
        return result
    factor, carried = scale_and_offset(outScale)
    error = (result.computed_slack() + THROUGH_FLOAT16 * np.abs(result.values)) * factor
    return product_result(result.values * factor + given(offset, carried), error, call.out.dtype)


def _weight_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if tensor.dtype == "FLOAT8_E8M0":
        return mx_scales(draw, tensor, call)
    return product_scales(draw, tensor, call) if "INT" in tensor.dtype else 0.02 + draw.fractions(tensor.shape) / 4


def _layout(sample: Sample, is_blocked: bool) -> tuple[str, int, bool]:
    """The weight's dtype, the size of its groups, and whether it is transposed."""
    on_a5 = sample.soc == "A5"
    others = (*_FLOAT4, *(() if is_blocked else _FLOAT8)) if on_a5 else ()
    dtype = "INT8" if sample.soc == "310P" else sample.choice("INT8", *_INT4, *others)
    if dtype in _FLOAT4:
        return dtype, MX_GROUP, not is_blocked and sample.chance()
    if sample.soc == "310P":
        return dtype, sample.choice(0, 32, 128), False
    if dtype in _FLOAT8 or (is_blocked and dtype == "INT8"):
        return dtype, 0, sample.chance()
    if is_blocked:
        group = sample.choice(0, 64, 128)
        return dtype, group, not group and not on_a5
    return dtype, sample.choice(0, 0, 32, 64, 128), sample.chance()


def _weight_quantized_call(sample: Sample, only_blocked: bool = False) -> dict[str, Any]:
    is_blocked = only_blocked or (sample.soc != "A5" and sample.chance(0.3))
    weight_dtype, group, is_transposed = _layout(sample, is_blocked)
    dtype = "FLOAT16" if sample.soc == "310P" else sample.choice("FLOAT16", "BF16")
    on_a2 = sample.soc in ("A2", "A3")
    is_int8_nd = on_a2 and weight_dtype == "INT8" and not is_blocked
    by_words = is_int8_nd and dtype == "FLOAT16" and is_transposed and not group and sample.chance()
    is_whole = by_words or (is_blocked and on_a2 and group > 0)
    step = 64 if is_whole else 8 if weight_dtype in (*_INT4, *_FLOAT4) else 1
    rows, depth, columns = product_sizes(sample, group if is_whole and group else step, step)
    # One word along a transposed axis would look contiguous.
    depth += 0 if sample.is_large else group * sample.integer(1, 2) or step

    shape: tuple[int, ...] = (-(-depth // group), columns) if group else sample.choice((columns,), (1, columns))
    if not (group or is_blocked or by_words or weight_dtype in _FLOAT8) and sample.chance(0.2):
        shape = sample.choice((1,), (1, 1))
    weight_shape = depth, columns
    if sample.soc == "310P":
        shape = (shape[::-1] if is_blocked else shape) if group else shape[::-1]
        weight_shape = weight_shape[::-1] if is_blocked else weight_shape

    def like_scale(scale_dtype: str) -> Tensor:
        return matrix(sample, shape, scale_dtype, transposed=is_transposed and len(shape) == 2)

    is_mx = weight_dtype in _FLOAT4 and (not is_blocked or sample.chance())
    c0 = 16 if sample.soc == "A5" and weight_dtype != "INT8" else 0
    format = "FRACTAL_NZ" if is_blocked else "ND"
    call = {
        "a": sample.tensor((rows, depth), dtype),
        "b": packed_matrix(sample, weight_shape, weight_dtype, format, is_transposed, c0),
        "scale": like_scale("FLOAT8_E8M0" if is_mx else "UINT64" if by_words else dtype),
        "groupSize": group,
        "isFast": int(on_a2 and is_blocked and group > 0 and rows <= 16 and sample.chance()),
        "out": sample.tensor((rows, columns), dtype),
    }
    if "INT" in weight_dtype and sample.chance():
        call["zero"] = like_scale("INT32" if by_words else dtype)
    if sample.chance():
        is_wide = dtype == "BF16" and "INT" in weight_dtype
        call["bias"] = sample.tensor(sample.choice((columns,), (1, columns)), "FLOAT" if is_wide else dtype)
    if is_int8_nd and not by_words and sample.chance(0.3):
        call["outScale"] = sample.tensor(sample.choice((columns,), (1, columns), (1,)), "UINT64")
        call["out"] = sample.tensor((rows, columns), "INT8")
    return call


_WHOLE_MATRIX = f"not {shows_blocks('b')}"
_PER_COLUMN = f"(1,), (1, 1), ({COLUMNS},), (1, {COLUMNS})"
_MATRIX, _GROUPS = f"(a.shape[-1], {COLUMNS})", f"(ceil_div(a.shape[-1], groupSize), {COLUMNS})"


def _either_way(shape: str, wanted: str) -> str:
    """Which way round a weight in blocks is given depends on the chip, so the contract says that."""
    return f"{shape} == {wanted} or (private(b) and {shape} == transposed_if({wanted}, True))"


_INPUTS = "a b scale zero? outScale? offset? bias? groupSize:int"
for _name, _signature in (
    ("WeightQuantBatchMatmulV2", f"{_INPUTS} >out"),
    ("WeightQuantBatchMatmulV3", f"{_INPUTS} isFast:int >out"),
    ("WeightQuantBatchMatmulNz", f"{_INPUTS} >out"),
):
    op(
        _name,
        _signature,
        _weight_quantized,
        by_name=True,
        rules=[
            "a.rank >= 2",
            "b.rank >= 2",
            *of_whole_matrix(
                "b",
                _either_way(f"{unpacked_shape('b')}[-2:]", _MATRIX),
                "broadcastable(a.shape[:-2], b.shape[:-2])",
                "out.shape[:-1] == broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1]",
            ),
            "groupSize >= 0",
            f"groupSize != 0 or scale.shape in ({_PER_COLUMN}, ({COLUMNS}, 1))",
            f"groupSize == 0 or {_either_way('scale.shape', _GROUPS)}",
            "zero.shape == scale.shape",
            f"outScale.shape in ({_PER_COLUMN})",
            "offset.shape == outScale.shape",
            f"bias.shape in (({COLUMNS},), (1, {COLUMNS}), out.shape[:-2] + (1, {COLUMNS}))",
        ],
        usual=[_WHOLE_MATRIX, "(outScale is not None) == (out.dtype == INT8)"],
        computes=_WHOLE_MATRIX,
        reads_transposed=True,
        samples=partial(_weight_quantized_call, only_blocked=_name.endswith("Nz")),
        data={
            "b": any_packed,
            "scale": _weight_scales,
            "zero": data.between(-8, 8),
            "outScale": product_scales,
            "offset": data.constant(OFFSET),
        },
        tolerance=packed_tolerance,
        styles=data.SMALL,
    )


def _first_version(a: Any, b: Any, _: Any, *rest: Any) -> Loose:
    """The caller gives the weight's scale and offset twice: for a few rows, and for more."""
    whole_zero, words, zero, scale, bias, flip_a, flip_b, first_scale, first_zero = rest
    a, b = flipped(a, flip_a), b.astype(a.dtype)
    if len(a) <= _FEW_ROWS:
        weight = (b + whole_zero) * scale_and_offset(words)[0]
    else:
        weight = ((b + first_zero) * first_scale + given(zero, 0)) * given(scale, 1)
    result = _with_restored(a, flipped(weight, flip_b), bias, "FLOAT16")
    # Each of up to three steps is rounded, and the first may cancel against the offset.
    steps = np.abs((b + first_zero) * first_scale * given(scale, 1)) if len(a) > _FEW_ROWS else 0 * b
    return Loose(result.values, lambda: result.slack() + THROUGH_FLOAT16 * np.abs(a) @ flipped(steps, flip_b))


def _first_version_call(sample: Sample) -> dict[str, Any]:
    rows, depth, columns = product_sizes(sample)
    rows += _FEW_ROWS * sample.chance(0.4)
    flip_a, flip_b = sample.chance(0.3), sample.chance()
    shape = sample.choice((columns, 1) if flip_b else (columns,), (1,))
    return {
        "a": sample.tensor((depth, rows) if flip_a else (rows, depth), "FLOAT16"),
        "b": sample.tensor((columns, depth) if flip_b else (depth, columns), "INT8"),
        "identity": sample.tensor((32, 32), "INT8"),
        "wholeZero": sample.tensor(shape, "INT32"),
        "words": sample.tensor(shape, "UINT64"),
        **{name: sample.tensor(shape, "FLOAT16") for name in ("zero", "scale") if sample.chance(0.7)},
        "bias": sample.tensor((columns,), "FLOAT") if sample.chance() else None,
        "flipA": flip_a,
        "flipB": flip_b,
        "firstScale": sample.choice(1.0, 0.5),
        "firstZero": sample.choice(0.0, 2.0),
        "out": sample.tensor((rows, columns), "FLOAT16"),
    }


_A, _B = "transposed_if(a.shape, flipA)", "transposed_if(b.shape, flipB)"
op(
    "WeightQuantBatchMatmul",
    "a b identity? wholeZero? words? zero? scale? bias? flipA:bool flipB:bool firstScale:float firstZero:float >out",
    _first_version,
    rules=[
        "a.rank == 2",
        "b.rank == 2",
        f"{_B}[0] == {_A}[1]",
        *(f"{_A}[0] > {_FEW_ROWS} or {name} is not None" for name in ("identity", "wholeZero", "words")),
        *(
            f"{name}.shape in ((1,), (1, 1)) or {name}.shape in ((({COLUMNS}, 1),) if flipB else ({_PER_COLUMN}))"
            for name in ("wholeZero", "words", "zero", "scale")
        ),
        f"bias.shape == ({COLUMNS},)",
    ],
    shapes=f"matmul_shape({_A}, {_B})",
    usual=["out.dtype == FLOAT16", "abs(firstScale) <= 16", "abs(firstZero) <= 128"],
    computes="out.dtype == FLOAT16",
    samples=_first_version_call,
    data={
        "identity": lambda _draw, tensor, _: np.eye(tensor.shape[0], tensor.shape[1]),
        "wholeZero": data.between(-8, 8),
        "words": product_scales,
        "zero": data.between(-8, 8),
        "scale": _weight_scales,
    },
    styles=data.SMALL,
)
