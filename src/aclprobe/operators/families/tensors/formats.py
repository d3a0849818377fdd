"""Operators that put a weight into blocks, or take it out of them.

Storage does most of the work: a tensor in blocks arrives as its logical values, so most of these are plain copies.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aclprobe.acl import storage
from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Argument, Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.formats import CHANNELS_FIRST, IMPLIED_RANK, PRIVATE_FORMATS, format_pairs
from aclprobe.acl.shapes import Shape, contiguous_strides
from aclprobe.operators import EXACT, MOVED, NamedCall, Sample, data, op

_MX_GROUP = 32
_FLOAT4_BITS = 0xFFC00000  # of a float32: the sign, the exponent and one bit of the fraction


def _c0_of(tensor: Tensor) -> int:
    return tensor.storage[-1]


def _in_blocks(tensor: Tensor, format: str, c0: int | None = None) -> Tensor:
    blocks = storage.storage_shape(tensor.shape, tensor.dtype, format, c0)
    return Tensor(tensor.shape, tensor.dtype, format, tensor.strides, tensor.offset, blocks)


def _as_it_lies(tensor: Tensor) -> Tensor:
    return Tensor(tensor.storage, tensor.dtype, tensor.format)


# NpuFormatCast.


def _plain_and_blocked(call: NamedCall) -> tuple[Tensor, Tensor]:
    return (call.out, call.x) if call.x.format in PRIVATE_FORMATS else (call.x, call.out)


def _channels_first(plain: Tensor, blocked: Tensor) -> Shape:
    """The order of the plain tensor's axes in which the blocks are cut."""
    in_order = tuple(range(len(plain.shape)))
    return in_order if blocked.format in storage.NZ_FORMATS else CHANNELS_FIRST.get(plain.format, in_order)


def _format_cast(x: Array, *, call: NamedCall) -> Array:
    plain, blocked = _plain_and_blocked(call)
    if storage.is_in_blocks(blocked):
        return x
    order = _channels_first(plain, blocked)
    if blocked is call.out:
        return storage.to_blocks(x.transpose(order), blocked.format, _c0_of(blocked))
    shape = tuple(plain.shape[axis] for axis in order)
    return storage.from_blocks(x, shape, blocked.format, _c0_of(blocked)).transpose(np.argsort(order))


def _is_cast(call: NamedCall) -> bool:
    plain, blocked = _plain_and_blocked(call)
    if (plain.format, blocked.format) not in format_pairs(call.soc) or plain.dtype != blocked.dtype:
        return False
    if len(plain.shape) != IMPLIED_RANK.get(plain.format, len(plain.shape)) or not blocked.storage:
        return False
    if storage.is_in_blocks(blocked) and (plain.format in CHANNELS_FIRST or blocked.shape != plain.shape):
        return False
    shape = tuple(plain.shape[axis] for axis in _channels_first(plain, blocked))
    is_wide = call.soc != "A5" and DTYPES[plain.dtype].bits == 32 and _c0_of(blocked) == 16
    blocks = storage.storage_shape(shape, plain.dtype, blocked.format, 16 if is_wide else None)
    return blocked.storage == blocks and plain.contiguous and blocked.contiguous


def _cast_layouts(call: NamedCall) -> Mapping[str, Tensor]:
    """The library takes the order of the axes, and the view of a blocked output, from the plain tensor."""
    plain, blocked = _plain_and_blocked(call)
    if plain.format in CHANNELS_FIRST:
        return {"out" if blocked is call.out else "x": _as_it_lies(blocked)} if blocked.contiguous else {}
    if blocked is call.out and blocked.shape == blocked.storage:
        return {"out": Tensor(plain.shape, blocked.dtype, blocked.format, None, blocked.offset, blocked.storage)}
    return {}


def _cast_call(sample: Sample) -> Mapping[str, Argument]:
    plain_format, format = sample.choice(*format_pairs(sample.soc))
    dtypes = ["FLOAT16", "BF16", "INT8", "UINT8", "FLOAT", "INT32", "UINT32"]
    to_blocks = not sample.chance()
    if sample.soc == "A5":
        dtypes = ["FLOAT16", "BF16", "INT8", "FLOAT8_E4M3FN", "FLOAT4_E2M1"]
        dtypes += ["HIFLOAT8", "FLOAT4_E1M2"] if to_blocks else ["UINT8", "FLOAT", "INT32"]
        if format != "FRACTAL_NZ":
            dtypes = ["FLOAT", "INT32"]
            to_blocks &= format == "FRACTAL_NZ_C0_16"
    dtype, rank = sample.choice(*dtypes), IMPLIED_RANK.get(plain_format) or sample.choice(2, 2, 3)
    wide = (0, 1) if format.startswith("FRACTAL_Z") else (1,) if format.startswith("N") else (rank - 2, rank - 1)
    shape = [sample.integer(1, 3) for _ in range(rank)]
    for axis in wide:  # more than one block, and mostly with padding
        shape[axis] = sample.choice(4096, 1536) // 8 if sample.is_large else 2 * sample.integer(1, 36)
    blocked = sample.tensor(shape, dtype, format)
    order = np.argsort(CHANNELS_FIRST.get(plain_format, range(rank)))
    plain = sample.tensor([shape[axis] for axis in order], dtype, plain_format)
    if plain_format in CHANNELS_FIRST:
        blocked = _as_it_lies(blocked)
    return {"x": plain, "out": blocked} if to_blocks else {"x": blocked, "out": plain}


def _holds(blocked: str, plain: str) -> str:
    return f"private({blocked}) and {blocked}.rank >= 4 and {blocked}.numel >= {plain}.numel"


op(
    "NpuFormatCast",
    "x >out",
    _format_cast,
    rules=f"out.shape == x.shape or {_holds('out', 'x')} or {_holds('x', 'out')}",
    usual=["out.dtype == x.dtype", "x.numel > 0"],
    computes=_is_cast,
    layouts=_cast_layouts,
    samples=_cast_call,
    tolerance=MOVED,
)


# TransMatmulWeight and TransConvolutionWeight write blocks into memory that the caller described as plain. Seen
# through that description, the result is the blocks in their order, and it fits only if they have no padding.


def _written_in_blocks(x: Array, out: Tensor, format: str) -> Array:
    return x if out.format == format else storage.to_blocks(x, format, _c0_of(_in_blocks(out, format)))


def _has_room(out: Tensor, format: str) -> bool:
    blocked = _in_blocks(out, format)
    if blocked.storage_shape is None or not out.contiguous or out.offset:
        return False
    return out.format == format or storage.storage_bytes(blocked) == storage.byte_size(out.dtype, out.numel)


def _matmul_weight_call(sample: Sample) -> Mapping[str, Argument]:
    dtype = sample.choice("FLOAT16", "INT8", "BF16")
    batch = [sample.integer(1, 2) for _ in range(sample.choice(0, 0, 1, 2, 3, 4))]
    matrix = (
        (sample.choice(1024, 896), 512) if sample.is_large else (16 * sample.integer(1, 3), 32 * sample.integer(1, 3))
    )
    return {"weight": sample.tensor((*batch[: 0 if sample.is_large else None], *matrix), dtype)}


op(
    "TransMatmulWeight",
    "!weight",
    lambda weight, *, call: _written_in_blocks(weight, call.weight, "FRACTAL_NZ"),
    computes=lambda call: _has_room(call.weight, "FRACTAL_NZ"),
    layouts=lambda call: {"weight": _in_blocks(call.weight, "FRACTAL_NZ")},
    samples=_matmul_weight_call,
    tolerance=MOVED,
)


def _convolution_weight_call(sample: Sample) -> Mapping[str, Argument]:
    shape = (16 * sample.integer(1, 3), 16 * sample.integer(1, 2), sample.choice(3, 1, 2), sample.choice(3, 1))
    weight = sample.tensor(shape, sample.choice("FLOAT16", "FLOAT"), "NCHW")
    return {"weight": weight, "transposed": False, "groups": 1, "out": sample.tensor(shape, "FLOAT16", "NCHW")}


op(
    "TransConvolutionWeight",
    "weight transposed:bool groups:int >out",
    lambda weight, *_, call: _written_in_blocks(weight, call.out, "FRACTAL_Z"),
    shapes="weight.shape",
    # Groups share blocks in a way that a tensor's description does not tell.
    computes=lambda call: call.groups == 1 and _has_room(call.out, "FRACTAL_Z"),
    layouts=lambda call: {"out": _in_blocks(call.out, "FRACTAL_Z")},
    samples=_convolution_weight_call,
    tolerance=EXACT,
)


# ConvertWeightToINT4Pack.

_FOUR_BITS = {"INT32": "INT4", "FLOAT": "FLOAT4_E2M1"}


def _packed(weight: Array, *, call: NamedCall) -> Array:
    dtype = _FOUR_BITS[call.weight.dtype]
    if dtype != "INT4":  # the library looks the leading bits up, and takes what it does not find as 0
        leading = (weight.astype(np.float32).view(np.uint32) & _FLOAT4_BITS).view(np.float32)
        weight = np.where(storage.rounded(leading, dtype) == leading, leading, 0)
    if call.out.dtype == dtype:
        return storage.rounded(weight, dtype)
    return storage.pack_int4(storage.codes_of(weight, dtype)).view(storage.numpy_dtype(call.out.dtype))


def _packed_c0(soc: str, dtype: str) -> tuple[int, ...]:
    """The sizes that the last axis of the blocks may have."""
    elements = ((16, 32) if dtype == "INT4" else (16,)) if soc == "A5" else (64,)
    return tuple(count // storage.INT4_PER_INT32 if dtype in _FOUR_BITS else count for count in elements)


def _can_pack(call: NamedCall) -> bool:
    if call.out.dtype not in (call.weight.dtype, _FOUR_BITS.get(call.weight.dtype)) or call.weight.offset:
        return False
    return not call.out.offset and (call.out.format == "ND" or _c0_of(call.out) in _packed_c0(call.soc, call.out.dtype))


def _pack_call(sample: Sample) -> Mapping[str, Argument]:
    format = sample.choice("ND", "FRACTAL_NZ")
    wide = sample.choice("INT32", "FLOAT") if sample.soc == "A5" else "INT32"
    dtype = sample.choice(_FOUR_BITS[wide], wide)
    rows, columns = (512, 1024) if sample.is_large else (sample.integer(1, 40), 8 * sample.integer(1, 18))
    batch = (sample.integer(1, 3),) if sample.chance(0.3) else ()
    out = sample.tensor((*batch, rows, columns // storage.INT4_PER_INT32 if dtype == wide else columns), dtype)
    if format != "ND":
        out = _in_blocks(out, format, sample.choice(*_packed_c0(sample.soc, dtype)))
    return {"weight": sample.tensor((*batch, rows, columns), wide), "out": out}


def _four_bit_values(draw: data.Draw, tensor: Tensor, _: NamedCall) -> Any:
    spread = draw.fractions(tensor.shape)
    return np.floor(16 * spread) - 8 if tensor.dtype == "INT32" else storage.rounded(12 * spread - 6, "FLOAT4_E2M1")


op(
    "ConvertWeightToINT4Pack",
    "weight >out",
    _packed,
    rules=["weight.rank >= 1", "weight.shape[-1] % (8 if bits(out.dtype) == 32 else 2) == 0"],
    shapes="weight.shape[:-1] + (weight.shape[-1] // (8 if bits(out.dtype) == 32 else 1),)",
    computes=_can_pack,
    works_in_phase1=True,
    samples=_pack_call,
    data={"weight": _four_bit_values},
    tolerance=MOVED,
)


# WeightQuantPreprocess. Its weight and scale are views of tensors that have N before K.


def _swapped(shape: Shape, axis: int) -> tuple[Shape, Shape]:
    """The strides and the storage shape of a view in which `axis` and the next one have changed places."""
    order = list(range(len(shape)))
    order[axis], order[axis + 1] = order[axis + 1], order[axis]
    stored = tuple(shape[at] for at in order)
    return tuple(contiguous_strides(stored)[at] for at in order), stored


def _transposed_blocks(out: Tensor) -> Tensor:
    return Tensor(out.shape, out.dtype, out.format, _swapped(out.shape, -2)[0], out.offset, out.storage_shape)


def _preprocess_call(sample: Sample) -> Mapping[str, Argument]:
    experts = (sample.integer(1, 3),) if sample.chance() else ()
    k, n = (1024, 512) if sample.is_large else (_MX_GROUP * sample.integer(1, 4), sample.integer(2, 40))
    shape, scales = (*experts, k, n), (*experts, -(-k // (2 * _MX_GROUP)), n, 2)
    (strides, stored), (scale_strides, stored_scales) = _swapped(shape, -2), _swapped(scales, -3)
    blocks = storage.storage_shape(stored, "FLOAT4_E2M1", "FRACTAL_NZ_C0_32")
    scale = Tensor(scales, "FLOAT8_E8M0", "ND", scale_strides, 0, stored_scales)
    bias = sample.tensor((*experts, n), sample.choice("FLOAT16", "BF16")) if sample.chance() else None
    return {
        "weight": Tensor(shape, "FLOAT4_E2M1", "ND", strides, 0, stored),
        "outWeight": Tensor(shape, "FLOAT4_E2M1", "FRACTAL_NZ_C0_32", strides, 0, blocks),
        "scale": scale,
        "outScale": scale,
        "bias": bias,
        "outBias": bias,
        "xDtype": "FLOAT8_E4M3FN",
        "xScaleDtype": "FLOAT8_E8M0",
        "groupSize": _MX_GROUP,
    }


def _is_preprocessed(call: NamedCall) -> bool:
    """The library copies the memory of the scale, so both views of it must be alike."""
    scales = [
        [stride for size, stride in zip(scale.shape, scale.view_strides, strict=True) if size > 1]
        for scale in (call.scale, call.outScale)
    ]
    return scales[0] == scales[1] and call.outWeight.strides == _transposed_blocks(call.outWeight).strides


op(
    "WeightQuantPreprocess",
    "weight scale offset? bias? xDtype:dtype xScaleDtype:dtype groupSize:int "
    ">outWeight >outScale >outOffset? >outBias?",
    lambda weight, scale, _offset, bias, *_: (weight, scale, None, bias),
    rules=[
        "weight.rank >= 2",
        f"scale.shape == weight.shape[:-2] + (ceil_div(weight.shape[-2], {2 * _MX_GROUP}), weight.shape[-1], 2)",
        "bias.shape == weight.shape[:-2] + weight.shape[-1:] "
        "or weight.rank == 2 and bias.shape == (1, weight.shape[1])",
        "bias is None or outBias.shape == bias.shape",
    ],
    shapes={"outWeight": "weight.shape", "outScale": "scale.shape"},
    computes=_is_preprocessed,
    # It writes the blocks of the transposed weight, whatever strides the output has.
    layouts=lambda call: {"outWeight": _transposed_blocks(call.outWeight)},
    samples=_preprocess_call,
    tolerance=MOVED,
)
