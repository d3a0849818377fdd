"""The scales of quantized products: by tensor, channel, token, group or block, and MX scales.

A scale may come in a 64-bit word that carries an offset too.
"""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor, tensors_of
from aclprobe.operators import Loose, NamedCall, data
from aclprobe.operators.families.common.layers import given
from aclprobe.operators.families.common.quantizing import THROUGH_FLOAT16, quantized

_SCALE_BITS = 0xFFFFE000  # of a float32
_OFFSET_SHIFT, _SIGNED_BIT = 37, 1 << 46
OFFSET = 3
MX_GROUP = 32  # elements share one MX scale, and the scales come in pairs


def scale_words(scale: Any, offset: Any) -> Any:
    words = (np.asarray(scale, np.float32).view(np.uint32) & _SCALE_BITS).astype(np.int64) | _SIGNED_BIT
    return words | (np.clip(np.rint(given(offset, 0)), -256, 255).astype(np.int64) & 0x1FF) << _OFFSET_SHIFT


def scale_and_offset(scale: Any) -> tuple[Any, Any]:
    if scale.dtype.kind == "f":
        return scale, 0
    words = scale.astype(np.int64)
    return (words & _SCALE_BITS).astype(np.uint32).view(np.float32), ((words >> _OFFSET_SHIFT & 0x1FF) ^ 256) - 256


def per_element(scale: Any, shape: tuple[int, ...], block: tuple[int, int] = (0, 0)) -> Any:
    """Scales by group or by block, repeated so that they broadcast to matrices of this shape.

    `block` holds the rows and the columns that share a scale. With 0, the scales divide that axis evenly.
    """
    for axis, length in zip((-2, -1), block, strict=True):
        if scale.shape[axis] not in (1, shape[axis]):
            scale = scale.take(np.arange(shape[axis]) // (length or -(-shape[axis] // scale.shape[axis])), axis)
    return scale


def mx_per_element(scale: Any, depth: int, axis: int) -> Any:
    """MX scales for each element of a matrix whose summed axis has `depth` elements.

    With axis -1 they come as (..., rows, pairs, 2), and with axis -2 as (..., pairs, columns, 2).
    """
    groups = np.arange(depth) // MX_GROUP
    if axis == -1:
        return scale[..., groups // 2, groups % 2]
    return scale.swapaxes(-1, -2)[..., groups // 2, groups % 2, :]


def mx_scales(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    """Powers of two from 1/8 to 2."""
    return np.exp2(np.floor(draw.fractions(tensor.shape) * 5) - 3)


def product_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """Only some pages scale an INT32 result, and an offset may be in the word or beside it. Neither matters here."""
    out = next(tensors_of(call.out))
    scales = np.ones(tensor.shape) if out.dtype == "INT32" else 0.002 + draw.fractions(tensor.shape) / 50
    offset = None if getattr(call, "offset", None) is None else OFFSET
    return scale_words(scales, offset) if "INT" in tensor.dtype else scales


def product_result(values: Any, error: Any, dtype: str) -> Loose:
    return quantized(values, error, dtype) if "INT" in dtype else Loose(values, error)


def dequantized(sums: Any, scale: Any, offset: Any, per_row: Any, bias: Any, dtype: str) -> Loose:
    """An integer bias is added before the scale, as is any bias where the scale is a word. Others come after it."""
    if bias is not None and (bias.dtype.kind == "i" or scale.dtype.kind != "f"):
        sums, bias = sums + bias, None
    if dtype == "INT32":
        return quantized(sums, 0, dtype)
    factor, carried = scale_and_offset(scale)
    scaled = sums * factor[: sums.shape[-1]] * (1 if per_row is None else per_row[:, None])
    addend = given(bias, 0) + (given(offset, carried) if dtype == "INT8" else 0)
    # A scale may be cut to the 19 bits of a word.
    error = 2 * THROUGH_FLOAT16 * (np.abs(scaled) + np.abs(addend))
    return product_result(scaled + addend, error, dtype)
