"""Static, dynamic, block and MX quantization, from the pages' formulas."""

import struct

import numpy as np

from tests.operators.calls import holding, tensor
from tests.operators.oracles.oracle import DRAWN, HALVES, NumpyOracle, floats
from tests.operators.oracles.quantizing import (
    ZERO_SCALE,
    both_axes,
    group_of_each_row,
    in_words,
    largest_of,
    mx,
    mx_scale,
    per_row,
    row_blocks,
    to_levels,
)


def mx_quant(x, axis, mode, code, size, algorithm, largest=0, least_peak=0):
    return mx(x, code, mode, algorithm, largest, least_peak, axis, size)


def grouped_mx(x, ends, mode, code, size, algorithm=0, largest=0):
    return mx(x, code, mode, algorithm, largest, axis=0, size=size, ends=ends)


def for_both_axes(scale_of, shape):
    """`scale_of` takes the index of a square block. Gives each element's scale, and the two tensors of scales."""
    *batch, rows, columns = shape
    each = np.zeros(shape)
    along = np.full((*batch, rows, -(-columns // 64), 2), ZERO_SCALE)
    down = np.full((*batch, -(-rows // 64), columns, 2), ZERO_SCALE)
    for matrix in np.ndindex(*batch):
        for high, i in row_blocks(rows, 32)[0]:
            for wide, j in row_blocks(columns, 32)[0]:
                scale = each[(*matrix, high, wide)] = scale_of((*matrix, high, wide))
                along[(*matrix, high, j // 2, j % 2)] = down[(*matrix, i // 2, wide, i % 2)] = scale
    return each, along, down


def square_mx(x, mode, code, algorithm, largest):
    each, *scales = for_both_axes(lambda at: mx_scale(x[at], code, algorithm, largest), x.shape)
    return to_levels(x / each, code, mode), *scales


def scale_of_each(x, scales, axis):
    each, axis = np.zeros(x.shape), axis % x.ndim
    for at in range(x.shape[axis]):
        np.moveaxis(each, axis, 0)[at : at + 1] = np.moveaxis(scales, axis, 0)[at // 64, ..., at // 32 % 2]
    return each


def to_square_mx(offset):
    def function(x, scales, code):
        given = scale_of_each(x, scales, -1)
        each, *scales = for_both_axes(lambda at: given[at].max() / 2**offset, x.shape)
        return to_levels(x * given / each, code), *scales

    return function


def two_levels(x, smooth, mode, outer, _):
    x = x * (1 if smooth is None else smooth)
    parts = np.split(x, range(outer, x.shape[-1], outer), -1)
    scales = [np.abs(part).max(-1, keepdims=True) / 6 for part in parts]
    scaled = np.concatenate([part / np.where(scale, scale, 1) for part, scale in zip(parts, scales, strict=True)], -1)
    levels, inner = mx(scaled, "FLOAT4_E2M1", mode)
    return levels, np.concatenate(scales, -1), inner


def block_quant(x, least, mode, code, height, width, largest=0, ends=None):
    (highs, places), (wides, count) = row_blocks(x.shape[-2], height, ends), row_blocks(x.shape[-1], width)
    scaled, scales = np.zeros(x.shape), np.ones((*x.shape[:-2], places, count))
    for matrix in np.ndindex(x.shape[:-2]):
        for high, i in highs:
            for wide, j in wides:
                scale = np.abs(x[matrix][high, wide]).max() / (largest if largest and code == 34 else largest_of(code))
                scale = scales[matrix][i, j] = min(scale, 1 / least) if least else scale
                scaled[matrix][high, wide] = x[matrix][high, wide] / scale
    return to_levels(scaled, code, mode), scales


def grouped_block_quant(x, ends, least, mode, code, height, width, _, largest=0):
    return block_quant(x, least, mode, code, height, width, largest, ends)


def dynamic(x, smooth, _, code, symmetric, mode, largest):
    x, axis = x * (1 if smooth is None else smooth), {"pertoken": -1, "perchannel": -2, "pertensor": None}[mode]
    top = largest if largest and code == 34 else largest_of(code)
    if symmetric:
        scale = np.abs(x).max(axis, keepdims=True) / top
        return to_levels(x / scale, code), scale
    scale = (x.max(axis, keepdims=True) - x.min(axis, keepdims=True)) / (2 * top + (code in (2, 29)))
    zero = top - x.max(axis, keepdims=True) / scale
    return to_levels(x / scale + zero, code), scale, zero


def dynamic_call(dtype, code, symmetric, mode, largest=0.0):
    scale = tensor(*{"pertoken": (5,), "perchannel": (12,), "pertensor": (1,)}[mode])
    inputs = [floats(5, 12), floats(12) if mode == "pertoken" else None, None, code, symmetric, mode, largest]
    return [*inputs, tensor(5, 12, dtype=dtype), scale, None if symmetric else scale]


def ascend_quant(x, scale, zero, twice, mode, code, axis):
    along = [-1 if at == axis % x.ndim else 1 for at in range(x.ndim)]
    scaled = x * scale.reshape(along) ** (1 + twice) + (0 if zero is None else zero.reshape(along))
    if code >= 34:
        return to_levels(scaled, code)
    whole = getattr(np, mode)(scaled)
    return in_words(to_levels(whole, "INT4")) if code == 3 else to_levels(whole, code)


def group_quant(x, scale, ends, zero, code):
    scaled = x * scale[group_of_each_row(np.diff(ends, prepend=0), len(x))] + (0 if zero is None else zero)
    return in_words(to_levels(scaled, "INT4")) if code == 3 else to_levels(scaled, code)


def with_peaks(x, scale, ends, mode, code):
    groups = np.split(x, ends[:-1])
    scaled = np.concatenate([group * factor for group, factor in zip(groups, scale, strict=True)])
    return to_levels(scaled, code, mode), np.array([np.abs(group).max() for group in groups])


def dequant_bias(x, scale, row_scale, bias, _):
    factor = np.outer(np.ones(len(x)) if row_scale is None else row_scale, scale)
    if bias is None:
        return x * factor
    return (x + bias) * factor if bias.dtype.kind == "i" else x * factor + bias


def scale_words(scale, offset, rounds):
    def word(scale, offset):
        (bits,) = struct.unpack("I", struct.pack("f", scale))
        kept = (round(bits / 8192) if rounds else bits // 8192) * 8192
        return kept + 2**46 + max(min(round(offset), 255), -256) % 512 * 2**37

    return np.vectorize(word, [np.int64])(scale, 0 if offset is None else offset)


def quant_scatter(cache, starts, new, scale, zero, axis, _, __, mode="rint", dtype="INT8"):
    cache = cache.copy()
    levels = to_levels(new / scale.ravel() + (0 if zero is None else zero.ravel()), dtype, mode)
    for at, start in enumerate(starts):
        batch, start = start if starts.ndim == 2 else (at, start)
        for step in range(new.shape[axis]):
            np.moveaxis(cache, axis, 1)[batch, start + step] = levels.take(step, axis)[at]
    return cache


def scatter_oracle(dtype, mode, starts, axis):
    new = tensor(*((2, 3, 2, 8) if axis == 1 else (2, 6, 1, 8)), dtype="FLOAT16")
    tensors = [tensor(3, 6, 2 if axis == 1 else 5, 8, dtype=dtype), tensor(*starts, dtype="INT32"), new, tensor(8)]
    arguments = [*tensors, tensor(8, dtype="INT32"), axis, -1, 1, mode]
    return NumpyOracle("InplaceQuantScatterV2", arguments, lambda *given: quant_scatter(*given, dtype), ["FLOAT"], "A5")


def flat(x, left, right, clip):
    tokens = np.einsum("ij,tjk,kl->til", left, x, right).reshape(len(x), -1)
    return per_row(tokens, "INT4", largest=7 / clip)


def flat_mx(x, left, right, _, largest=0):
    tokens = np.einsum("ij,tjk,kl->til", left, x, right if right.size else np.eye(x.shape[2])).reshape(len(x), -1)
    return mx(tokens, "FLOAT4_E2M1", None, 2 if largest else 0, largest)


def flat_in_words(x, left, right, _, clip, *__):
    levels, scales = flat(x, left, right, clip)
    return in_words(levels), scales


FLAT = [floats(4, 9, 16), floats(9, 9), floats(16, 16)]
FLAT_MX = [tensor(4, 144, dtype="FLOAT4_E2M1"), tensor(4, 3, 2, dtype="FLOAT8_E8M0")]
FLAT_WORDS = [tensor(4, 9, 2, dtype="INT32"), tensor(4)]


def to_square_call(given, dtype, code):
    scales = tensor(64, 2, 2, dtype="FLOAT8_E8M0")
    outputs = [tensor(64, 70, dtype=dtype), scales, tensor(1, 70, 2, dtype="FLOAT8_E8M0")]
    return [tensor(64, 70, dtype=given), scales, code, *outputs]


DRAWING = {
    "DynamicMxQuant DynamicMxQuantV2 DynamicMxQuantV3": mx_quant,
    "GroupedDynamicMxQuant GroupedDynamicMxQuantV2": grouped_mx,
    "DynamicMxQuantWithDualAxis DynamicMxQuantWithDualAxisV2": lambda x, mode, code, *rest: both_axes(
        x, code, mode, *rest
    ),
    "GroupedDynamicMxQuantWithDualAxis": lambda x, ends, mode, algorithm, code, _: both_axes(
        x, code, mode, algorithm, ends=ends
    ),
    "DynamicBlockMxQuant": square_mx,
    "AntiMxQuant": lambda x, scales, axis, _: x * scale_of_each(x, scales, axis),
    "DynamicDualLevelMxQuant": two_levels,
    "DynamicBlockQuant DynamicBlockQuantV2": block_quant,
    "GroupedDynamicBlockQuant GroupedDynamicBlockQuantV2": grouped_block_quant,
    "AscendQuantV3": ascend_quant,
    "GroupQuant": group_quant,
    "QuantMax": lambda x, scale, mode, code: with_peaks(x, scale, [len(x)], mode, code),
    "GroupedQuantMax": with_peaks,
    "DequantBias": dequant_bias,
    "TransQuantParamV3": scale_words,
    "InplaceQuantScatter": quant_scatter,
}
ORACLES = [
    *(NumpyOracle(name, DRAWN, function, soc="A5") for names, function in DRAWING.items() for name in names.split()),
    *(
        NumpyOracle("MxToBlockMxQuant", to_square_call(*dtypes), to_square_mx(offset), ["FLOAT"], "A5")
        for *dtypes, offset in (
            ("FLOAT4_E2M1", "FLOAT8_E5M2", 35, 13),
            ("FLOAT4_E1M2", "FLOAT8_E5M2", 35, 15),
            ("FLOAT4_E2M1", "FLOAT8_E4M3FN", 36, 6),
            ("FLOAT4_E1M2", "FLOAT8_E4M3FN", 36, 8),
        )
    ),
    *(
        NumpyOracle("DynamicQuantV4", dynamic_call(*mode), dynamic, HALVES, "A5")
        for mode in (
            ("INT4", 29, False, "pertoken"),
            ("HIFLOAT8", 34, True, "perchannel", 15.0),
            ("HIFLOAT8", 34, False, "pertoken", 224.0),
            ("FLOAT8_E4M3FN", 36, True, "pertensor", 15.0),
        )
    ),
    scatter_oracle("FLOAT8_E5M2", "rint", (2, 2), 1),
    scatter_oracle("HIFLOAT8", "round", (2,), -2),
    NumpyOracle("FlatQuant", [*FLAT, 0.8, tensor(4, 9, 16, dtype="INT4"), tensor(4)], flat, HALVES),
    NumpyOracle("FlatQuant", [*FLAT, 1.0, *FLAT_MX], flat_mx, HALVES, "A5"),
    NumpyOracle("FlatQuantV2", [*FLAT[:2], floats(0, 0), 1.0, 7.0, *FLAT_MX], flat_mx, HALVES, "A5"),
    NumpyOracle(
        "FlatQuantV3", [*FLAT, holding([1, 2], dtype="INT64"), 1.0, 0.0, 1, *FLAT_WORDS], flat_in_words, HALVES
    ),
]
