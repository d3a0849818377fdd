"""The weights of experts and their scales: how they are read, what they hold, and which ones are sampled."""

from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor, tensors_of
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.storage import INT4_PER_INT32, NZ_FORMATS, dense_tensor, from_nz_blocks, storage_shape, unpack_int4
from aclprobe.operators import NamedCall, Sample, data
from aclprobe.operators.families.common.scales import MX_GROUP, mx_scales, per_element, scale_and_offset, scale_words
from aclprobe.rules.functions.matrices import is_transposed

MX_PAIR = 2 * MX_GROUP  # the elements that one pair of MX scales covers
E8M0, NZ = "FLOAT8_E8M0", "FRACTAL_NZ"
HALVES = ("FLOAT16", "BF16")
FLOAT8 = ("FLOAT8_E4M3FN", "FLOAT8_E5M2")
LOW_HALF_SHIFT = 8  # the low four bits of an INT8 are lowered by this much, to make them an INT4
_REAL_EXPERT_COUNTS = (8, 16, 32, 64, 128, 256)
_REAL_HIDDEN_SIZES = (2048, 4096, 5120, 7168)


def matrices_of(values: Any, tensor: Tensor) -> Any:
    """The values, with INT4 unpacked and with a view of NZ blocks as plain matrices."""
    if tensor.format in NZ_FORMATS and values.ndim > 3:
        values = from_nz_blocks(values)
    if tensor.dtype != "INT32":
        return values
    return unpack_int4(values.swapaxes(-1, -2)).swapaxes(-1, -2) if is_transposed(tensor) else unpack_int4(values)


def holds_int4(tensor: Tensor) -> bool:
    return tensor.dtype in ("INT4", "INT32")


# Contents.


def _weight_beside(draw: data.Draw, name: str, call: NamedCall) -> tuple[Any, int]:
    """The weight that belongs to the tensor being made, and its place in its list."""
    place = len(draw.inputs.get(name, ()))
    weights = draw.inputs["weight"]
    values = weights[place] if isinstance(weights, list) else weights
    return matrices_of(values, list(tensors_of(call.weight))[place]), place


def _plain_scales(draw: data.Draw, shape: tuple[int, ...]) -> Any:
    return 0.002 + draw.fractions(shape) / 50


def _int4_scales(weight: Any, shape: tuple[int, ...]) -> Any:
    """They follow from the weight, so that the maker of an earlier argument can know them."""
    return scale_words(_plain_scales(data.Draw(abs(int(weight.sum())), "", {}), shape), None)


def weight_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    if tensor.dtype == E8M0:
        return mx_scales(draw, tensor, call)
    if DTYPES[tensor.dtype].kind == "float":
        return _plain_scales(draw, tensor.shape)
    if holds_int4(next(tensors_of(call.weight))):
        return _int4_scales(_weight_beside(draw, "scale", call)[0], tensor.shape)
    # Only some pages scale an INT32 result.
    is_unscaled = next(tensors_of(call.out)).dtype == "INT32"
    return scale_words(np.ones(tensor.shape) if is_unscaled else _plain_scales(draw, tensor.shape), None)


def row_scales(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    return (mx_scales if tensor.dtype == E8M0 else data.between(0.5, 2))(draw, tensor, call)


def biases(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    """With INT4 weights and scales in words, the bias must make up for the shift of x: some kernels never read it."""
    scales = list(tensors_of(call.scale))
    if not (scales and DTYPES[scales[0].dtype].kind == "integer" and holds_int4(next(tensors_of(call.weight)))):
        return draw.values(tensor)
    weight, place = _weight_beside(draw, "bias", call)
    factors = scale_and_offset(_int4_scales(weight, scales[place].shape))[0]
    factors = per_element(factors.reshape(*weight.shape[:-2], -1, weight.shape[-1]), weight.shape)
    return LOW_HALF_SHIFT * (weight * factors.astype(np.float64)).sum(-2)


# Samples.


def expert_sizes(sample: Sample, depth: int = 1, width: int = 1, fewest: int = 1) -> tuple[int, int, int]:
    """The number of experts, and the rows and columns of one weight as multiples of `depth` and `width`."""
    if not sample.is_large:
        return sample.integer(fewest, 4), sample.size(depth), sample.size(width)
    if sample.chance():
        return 2, sample.choice(*_REAL_HIDDEN_SIZES) // depth * depth, sample.size(width, most=max(width, 64))
    count = min(sample.choice(*_REAL_EXPERT_COUNTS), max(2, sample.budget // (depth * width)))
    return count, sample.size(depth, most=max(depth, 64)), sample.size(width, most=max(width, 64))


def swapped(sizes: tuple[int, ...], axis: int = -2) -> tuple[int, ...]:
    """With this axis and the next exchanged."""
    axis %= len(sizes)
    return (*sizes[:axis], sizes[axis + 1], sizes[axis], *sizes[axis + 2 :])


def transposed_view(shape: tuple[int, ...], dtype: str, format: str = "ND", axis: int = -2) -> Tensor:
    """A view of this shape on a dense tensor that has this axis and the next exchanged."""
    base = dense_tensor(swapped(shape, axis), dtype, format)
    return Tensor(shape, dtype, format, swapped(base.view_strides, axis), 0, base.storage)


def matrix_tensor(shape: tuple[int, ...], dtype: str, format: str = "ND", transposed: bool = False) -> Tensor:
    """A tensor that holds matrices of this shape, packed along its inner axis if it is INT32."""
    inner = swapped(shape) if transposed else shape
    if dtype == "INT32":
        inner = (*inner[:-1], inner[-1] // INT4_PER_INT32)
    return transposed_view(swapped(inner), dtype, format) if transposed else dense_tensor(inner, dtype, format)


def block_view(shape: tuple[int, ...], dtype: str) -> Tensor:
    """Matrices of this shape in NZ format, described by the shape of their blocks."""
    return Tensor(storage_shape(matrix_tensor(shape, dtype).shape, dtype, NZ) or (), dtype, NZ)


def mx_pairs(depth: int) -> int:
    return -(-depth // MX_PAIR)


def mx_weight_scale(shape: tuple[int, ...], transposed: bool) -> Tensor:
    """The MX scales of weights of this shape. They are transposed if the weights are."""
    shape = (*shape[:-2], mx_pairs(shape[-2]), shape[-1], 2)
    return transposed_view(shape, E8M0, axis=-3) if transposed else dense_tensor(shape, E8M0, "ND")
