"""Products of floats that are quantized on the way in or on the way out."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.storage import INT4_PER_INT32, from_nz_blocks
from aclprobe.operators import ROUNDED, Loose, NamedCall, data, op
from aclprobe.operators.families.common.blocks import blocks_along
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.microscaling import MX_BLOCK, MxMode, mx_quantized, mx_scale_shape
from aclprobe.operators.families.common.quantizing import (
    THROUGH_FLOAT16,
    dynamically,
    held_as,
    packed_shape,
    packing_rule,
    quantized,
)
from aclprobe.operators.families.common.scales import OFFSET, dequantized, product_scales, scale_words
from aclprobe.operators.families.common.weights import flipped, product_sizes
from aclprobe.operators.samples import Sample
from aclprobe.operators.tolerance import FLOAT32_NOISE, noise_of


def _quantized_last_call(sample: Sample) -> dict[str, Any]:
    (rows, depth, columns), flip_a, flip_b = product_sizes(sample), sample.chance(), sample.chance()
    return {
        "a": sample.tensor((depth, rows) if flip_a else (rows, depth), "FLOAT16"),
        "b": sample.tensor((columns, depth) if flip_b else (depth, columns), "FLOAT16"),
        "words": sample.tensor((sample.choice(columns + -columns % 16, 1),), "UINT64", "NC1HWC0"),
        "bias": sample.tensor((columns,), "FLOAT16") if sample.chance() else None,
        "flipA": flip_a,
        "flipB": flip_b,
        "out": sample.tensor((rows, columns), "INT8"),
    }


_A, _B = "transposed_if(a.shape, flipA)", "transposed_if(b.shape, flipB)"
op(
    "BatchMatmulQuant",
    "a b words bias? flipA:bool flipB:bool >out",
    lambda a, b, words, bias, flip_a, flip_b, *, call: dequantized(
        flipped(a, flip_a) @ flipped(b, flip_b), words[: call.out.shape[-1]], None, None, bias, "INT8"
    ),
    rules=[
        "a.rank >= 2",
        "b.rank >= 2",
        f"{_B}[-2] == {_A}[-1]",
        "broadcastable(a.shape[:-2], b.shape[:-2])",
        "words.shape in ((1,), (align(out.shape[-1], 16),))",
        "bias.shape == out.shape[-1:]",
    ],
    shapes=f"matmul_shape({_A}, {_B})",
    samples=_quantized_last_call,
    data={"words": lambda draw, tensor, _: scale_words(0.2 + draw.fractions(tensor.shape), OFFSET)},
    styles=data.TAME,
)


def _quantized_first(*, a: Any, b: Any, scale: Any, perRow: Any, smooth: Any, **_: Any) -> Loose:
    """A scale in words has the scale of `a` in it already."""
    a = a * given(smooth, 1)
    weight = (from_nz_blocks(b)[:, : a.shape[1]] if b.ndim == 4 else b).T.astype(np.float64)
    steps = np.abs(a).max(1, keepdims=True) / 127 if perRow is None else perRow[:, None]
    scaled = np.where(a == 0, 0, a / steps)
    levels = quantized(scaled, 2 * THROUGH_FLOAT16 * np.abs(scaled), "INT8")
    factors = scale * steps if scale.dtype.kind == "f" else scale.astype(np.uint32).view(np.float32)
    values = levels.values @ weight * factors
    return Loose(values, lambda: levels.computed_slack() @ np.abs(weight) * factors + THROUGH_FLOAT16 * np.abs(values))


def _quantizing_call(sample: Sample) -> dict[str, Any]:
    mode = sample.choice("dynamic", "pertoken", "pertensor", "words")
    rows, depth, columns = product_sizes(sample, 16, 16)
    blocks = -(-depth // 32), columns // 16, 16, 32  # this API takes them as the view
    per_row = sample.tensor((rows if mode == "pertoken" else 1,), "FLOAT16" if mode == "words" else "FLOAT")
    return {
        "a": sample.tensor((rows, depth), "FLOAT16"),
        "b": sample.choice(sample.tensor((columns, depth), "INT8"), Tensor(blocks, "INT8", "FRACTAL_NZ")),
        "scale": sample.tensor((columns,), "INT64" if mode == "words" else "FLOAT"),
        "perRow": None if mode == "dynamic" else per_row,
        "smooth": sample.tensor((depth,), "FLOAT16") if sample.chance() else None,
        "mode": "pertoken" if mode in ("dynamic", "pertoken") else "pertensor",
        "flipB": True,
        "out": sample.tensor((rows, columns), "FLOAT16"),
    }


def _plain_words(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Such a word holds the bits of a float32, and nothing else."""
    scales = product_scales(draw, tensor, call)
    return scales & 0xFFFFFFFF if tensor.dtype == "INT64" else scales


op(
    "QuantMatmulDequant",
    "a b scale bias? perRow? aOffset? smooth? mode:str flipB:bool >out",
    _quantized_first,
    by_name=True,
    rules=[
        "a.rank == 2",
        "scale.rank == 1",
        "flipB",
        "b.shape == (scale.shape[0], a.shape[1])"
        " or (private(b) and b.shape == (ceil_div(a.shape[1], 32), scale.shape[0] // 16, 16, 32))",
        "perRow.shape == (a.shape[0] if mode == 'pertoken' else 1,)",
        "perRow is not None or (mode == 'pertoken' and is_float(scale))",
        "smooth.shape == a.shape[1:]",
    ],
    shapes="(a.shape[0], scale.shape[0])",
    samples=_quantizing_call,
    data={"scale": _plain_words, "perRow": data.between(0.05, 0.2), "smooth": data.between(0.5, 1.2)},
    styles=data.TAME,
)


def _rotated(
    *, x: Any, rotation: Any, share: Any, rounding: Any, algorithm: int, largest: float, call: NamedCall, **_: Any
) -> tuple[Any, Any]:
    """The rotated values may be rounded to the dtype of `x` before they are quantized."""
    pieces = x.reshape(-1, x.shape[-1] // rotation.shape[-1], rotation.shape[-1]).swapaxes(0, 1)

    def rotate(left: Any, right: Any) -> Any:
        return (left @ right).swapaxes(0, 1).reshape(x.shape)

    y, noise = rotate(pieces, rotation), noise_of(ROUNDED, call.x.dtype)
    if share is not None and 0 < share[0] < 1:
        blocks = blocks_along(y.shape, -1, MX_BLOCK)
        limits = share[0] * blocks.spread(blocks.peaks(np.abs(y)))
        y = np.clip(y, -limits, limits)
    if "INT" in call.out.dtype:
        return dynamically(y, held_as(call.out.dtype), noise + THROUGH_FLOAT16)[:2]
    error = noise * np.abs(y) + FLOAT32_NOISE * rotate(np.abs(pieces), np.abs(rotation))
    return mx_quantized(y, MxMode(call.out.dtype, rounding, algorithm, largest), error)


def _rotating_call(sample: Sample) -> dict[str, Any]:
    is_mx = sample.soc == "A5"
    out = sample.choice("FLOAT8_E4M3FN", "FLOAT4_E2M1", "FLOAT8_E5M2") if is_mx else sample.choice("INT8", "INT32")
    size, dtype = sample.choice(32, 64, 128) if is_mx else sample.choice(16, 32, 128), sample.choice("FLOAT16", "BF16")
    rows, width, _ = product_sizes(sample, size if is_mx else 128)
    leading = sample.choice((rows,), (2, rows)) if is_mx else (rows,)
    is_float4 = out == "FLOAT4_E2M1"
    algorithm = sample.choice(0, 2 if is_float4 else 1) if is_mx else 0
    return {
        "x": sample.tensor((*leading, width), dtype),
        "rotation": sample.tensor((width // size, size, size) if is_mx and sample.chance() else (size, size), dtype),
        "share": sample.tensor((1,), "BF16") if is_mx and sample.chance() else None,
        "axis": sample.choice(-1, len(leading)),
        "rounding": sample.choice("rint", "round", "floor") if is_float4 else "rint",
        "algorithm": algorithm,
        "largest": sample.choice(6.0, 7.0, 9.5) if algorithm == 2 else 0.0,
        "flip": False,
        "out": sample.tensor((*leading, width // INT4_PER_INT32 if out == "INT32" else width), out),
        "scales": sample.tensor((*leading, -(-width // (2 * MX_BLOCK)), 2), "FLOAT8_E8M0")
        if is_mx
        else sample.tensor(leading, "FLOAT"),
    }


op(
    "RotateQuant",
    "x rotation share? axis:int rounding?:str algorithm:int largest:float flip:bool >out >scales",
    _rotated,
    by_name=True,
    rules=[
        "x.rank >= 1",
        "rotation.rank in (2, 3)",
        "rotation.shape[-1] >= 1",
        "rotation.shape[-2] == rotation.shape[-1]",
        "x.shape[-1] % rotation.shape[-1] == 0",
        "rotation.rank == 2 or rotation.shape[0] * rotation.shape[-1] == x.shape[-1]",
        "share.shape == (1,)",
        "axis in (-1, x.rank - 1)",
        packing_rule("x.shape"),
    ],
    shapes={
        "out": packed_shape("x.shape"),
        "scales": f"x.shape[:-1] if is_integer(out) else {mx_scale_shape('x.shape')}",
    },
    # The page gives no meaning to another rounding of integers.
    usual="is_float(out) or rounding is None or rounding == 'rint'",
    computes="is_float(out) or rounding is None or rounding == 'rint'",
    samples=_rotating_call,
    data={"rotation": data.between(-0.25, 0.25), "share": data.between(0.4, 1.2)},
    styles=data.TAME,
)
