"""Products with blocked or quantized operands, from the pages' formulas. Groups are summed one by one."""

import math
from itertools import product

import ml_dtypes
import numpy as np

from aclprobe.acl.call import Scalar, Tensor
from aclprobe.acl.storage import dense_tensor
from tests.operators.oracles.oracle import HALVES, OUT, NumpyOracle, Oracle, floats
from tests.operators.oracles.torch_tools import torch

E4M3, E5M2, E2M1, E8M0, HIF8 = "FLOAT8_E4M3FN", "FLOAT8_E5M2", "FLOAT4_E2M1", "FLOAT8_E8M0", "HIFLOAT8"
FLOAT16, BF16 = ("FLOAT16",), ("BF16",)
FLOAT4_VALUES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
MX = 4295032864


def nd(dtype, *shape):
    return Tensor(shape, dtype, "ND")


def nz(dtype, *shape):
    return dense_tensor(shape, dtype, "FRACTAL_NZ")


def transposed(dtype, rows, columns):
    return Tensor((rows, columns), dtype, "ND", (1, rows), 0, (columns, rows))


def wide(values):
    return np.asarray(values).astype(np.float64)


def nibbles(words):
    """The eight codes in each 32-bit word, along the last axis."""
    bits = words.astype(np.int64)[..., None] >> np.arange(0, 32, 4)
    return (bits & 15).reshape(*words.shape[:-1], -1)


def int4(words):
    codes = nibbles(words)
    return np.where(codes < 8, codes, codes - 16).astype(float)


def float4(words):
    codes = nibbles(words.astype(np.float32).view(np.int32))
    return np.take(FLOAT4_VALUES, codes % 8) * np.where(codes < 8, 1, -1)


def of_words(words):
    return wide((words.astype(np.uint64) & np.uint64(0xFFFFE000)).astype(np.uint32).view(np.float32))


def by_groups(a, b, size, scales):
    """The sum over groups of the summed axis. `scales` gives the factors of one group's product."""
    a, b = wide(a), wide(b)
    return sum(a[:, at : at + size] @ b[at : at + size] * scales(at // size) for at in range(0, len(b), size))


def mx(a, b, of_a, of_b):
    """With scales of the shapes (rows, pairs, 2) and (pairs, columns, 2)."""
    return by_groups(a, b, 32, lambda at: np.outer(wide(of_a)[:, at // 2, at % 2], wide(of_b)[at // 2, :, at % 2]))


def by_blocks(a, b, of_a, of_b, height):
    rows, columns = np.arange(len(a)) // height, np.arange(b.shape[1]) // 128
    return by_groups(a, b, 128, lambda at: np.outer(of_a[rows, at], of_b[at, columns]))


def mx_levels(values, dtype, top_exponent, largest):
    """The levels and the scales, by the first algorithm of the pages. A row is whole pairs of blocks."""
    blocks = values.reshape(len(values), -1, 32)
    scales = 2.0 ** np.maximum(np.floor(np.log2(np.abs(blocks).max(-1, keepdims=True))) - top_exponent, -127)
    levels = np.clip(blocks / scales, -largest, largest).astype(dtype).reshape(values.shape)
    return wide(levels), scales.reshape(len(values), -1, 2)


def gelu(x, kind):
    if kind == "gelu_erf":
        return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def quant_matmul(a, b, of_a, of_b, function, *, flips=(False, False), size=0, soc="A5", dtypes=HALVES, **others):
    """The same call of QuantMatmulV5, or of its twin if the weight is in blocks."""
    optional = [others.get(name) for name in ("of_out", "a_offset", "offset", "out_offset", "bias")]
    return NumpyOracle(
        "QuantMatmulV5" if b.format == "ND" else "QuantMatmulWeightNz",
        [a, b, of_a, of_b, *optional, *flips, size, OUT],
        lambda *given: function(*(each for each in given[:9] if each is not None)),
        dtypes,
        soc,
    )


def by_token(a, b, of_a, of_b):
    return wide(a) @ wide(b) * of_b * of_a[:, None]


def quant_matmuls(weight):
    """Both layouts of the weight have these modes."""
    return [
        quant_matmul(
            nd("INT8", 5, 40),
            weight("INT8", 24, 40),
            nd("FLOAT", 5),
            nd("FLOAT", 24),
            lambda a, b, of_a, of_b, bias: by_token(a, b.T, of_a, of_b) + bias,
            flips=(False, True),
            bias=nd("FLOAT", 24),
        ),
        quant_matmul(nd("INT4", 5, 40), weight("INT4", 40, 24), nd("FLOAT", 5), nd("FLOAT", 24), by_token, soc="A2"),
        quant_matmul(
            nd(HIF8, 5, 40),
            weight(HIF8, 40, 24),
            None,
            nd("UINT64", 24),
            lambda a, b, words, bias: (wide(a) @ wide(b) + bias) * of_words(words),
            bias=nd("FLOAT", 24),
        ),
        *(
            quant_matmul(
                nd(dtype, 4, 96),
                weight(dtype, 96, 6),
                nd(E8M0, 4, 2, 2),
                nd(E8M0, 2, 6, 2),
                lambda a, b, of_a, of_b, bias: mx(a, b, of_a, of_b) + bias,
                size=MX,
                bias=nd("FLOAT", 6),
            )
            for dtype in (E4M3, E2M1)
        ),
        *(
            quant_matmul(
                nd(E4M3, 130, 200),
                weight(E4M3, 140, 200),
                nd("FLOAT", -(-130 // height), 2),
                nd("FLOAT", 2, 2),
                lambda a, b, of_a, of_b, height=height: by_blocks(a, b.T, of_a, of_b.T, height),
                flips=(False, True),
                size=height << 32 | 128 << 16 | 128,
            )
            for height in (1, 128)
        ),
        quant_matmul(
            nd("INT8", 3, 512),
            weight("INT32", 512, 2),
            nd("FLOAT", 3, 1),
            nd("UINT64", 2, 16),
            # The offset is the one that the page tells the caller to work out, so it leaves the plain product.
            lambda a, b, of_a, words, _: by_groups(a, int4(b), 256, lambda at: of_words(words[at])) * of_a,
            size=256,
            soc="A2",
            out_offset=nd("FLOAT", 16),
        ),
    ]


def weight_quant(name, weight, scale, size, restore, soc="A2", has_zero=True):
    def function(x, levels, scales, zeros, _scale, _offset, bias, *_):
        levels, scales = restore(levels), wide(scales).reshape(-1, len(bias))
        zeros = np.zeros(scales.shape) if zeros is None else zeros.reshape(scales.shape)
        rows = [(row + zeros[at // (size or 64)]) * scales[at // (size or 64)] for at, row in enumerate(levels)]
        return x @ np.array(rows) + bias

    mode = [size, 0] if name == "V3" else [size]
    arguments = [floats(5, 64), weight, scale, scale if has_zero else None, None, None, floats(16), *mode, OUT]
    return NumpyOracle(f"WeightQuantBatchMatmul{name}", arguments, function, HALVES, soc)


def first_weight_quant(x, levels, _, whole_zero, words, zero, scale, bias, *attributes):
    first_scale, first_zero = attributes[2:]
    if len(x) <= 64:
        return x @ ((levels + whole_zero) * of_words(words)) + bias
    return x @ (((levels + first_zero) * first_scale + zero) * scale) + bias


def permuted(name, a, b, of_a, of_b, perm, size, one_batch):
    def function(a, b, _, of_a, of_b, *__):
        return np.stack([one_batch(a[:, at], b[at], of_a, of_b, at) for at in range(len(b))], 1)

    arguments = [a, b, None, of_a, of_b, 1, size, (1, 0, 2), perm, (1, 0, 2), 1, OUT]
    return NumpyOracle(name, arguments, function, FLOAT16, "A5")


def two_levels(a, b, outer_a, outer_b, inner_a, inner_b, bias, *_):
    total, b = bias, float4(b.view(np.float32)) if b.dtype == np.int8 else b
    for at in range(2):
        group, pairs = slice(512 * at, 512 * at + 512), slice(8 * at, 8 * at + 8)
        inner = mx(a[:, group], b.T[group], inner_a[:, pairs], inner_b[:, pairs].swapaxes(0, 1))
        total = total + np.outer(outer_a[:, at], outer_b[at]) * inner
    return total


def quantizing(x, weight, of_weight, _bias, of_x, _offset, smooth, *_):
    x = x if smooth is None else x * smooth
    steps = np.abs(x).max(1) / 127 if of_x is None else of_x
    sums = np.clip(np.rint(x / steps[:, None]), -128, 127) @ wide(weight).T
    if of_weight.dtype == np.int64:
        return sums * of_weight.astype(np.int32).view(np.float32)
    return sums * of_weight * steps[:, None]


def rotated_to_int8(x, rotation, *_):
    y = (x.reshape(-1, len(rotation)) @ rotation).reshape(x.shape)
    scales = np.abs(y).max(1) / 127
    return np.rint(y / scales[:, None]), scales


def rotated_to_mx(x, rotations, share, *_):
    y = np.einsum("rbi,bij->rbj", x.reshape(len(x), -1, 32), rotations)
    limits = np.abs(y).max(-1, keepdims=True) * min(share[0], 1)
    return mx_levels(y.clip(-limits, limits).reshape(x.shape), ml_dtypes.float4_e2m1fn, 2, 6)


def max_and_sum(x, weight, target, start, end):
    logits = (x.float() @ weight.float().T).to(x.dtype).float()
    peaks, is_outside = logits.max(1).values, (target < start) | (target >= end)
    places = (target - start).masked_fill(is_outside, 0)
    predicted = (logits.gather(1, places[:, None])[:, 0] - peaks).masked_fill(is_outside, 0)
    mask = (is_outside.reshape(-1, 8) * 2 ** torch.arange(8)).sum(1)
    return peaks, (logits - peaks[:, None]).exp().sum(1), predicted, mask, places, logits


def loss_gradients(grad, x, weight, mask, places, _, peaks, sums, softmax):
    slopes = np.exp(x @ weight.T - peaks[:, None]) / sums[:, None] if softmax is None else softmax.copy()
    for token, place in enumerate(places):
        slopes[token, place] -= 1 - (int(mask[token // 8]) >> token % 8 & 1)
    slopes *= grad[:, None]
    return slopes @ weight, slopes.T @ x


def add_lora(y, x, up, adapters, down, layer, scale, start, width):
    y = y.copy()
    for token, adapter in enumerate(adapters):
        narrow = x[token] if down is None else down[adapter, layer] @ x[token]
        y[token, start : start + width] += up[adapter, layer] @ narrow * scale
    return y, None


def convolved(x, weight, bias, scale, _, stride, padding, dilation, _transposed, _extra, groups, *__):
    convolve = torch.nn.functional.conv2d if x.ndim == 4 else torch.nn.functional.conv3d
    sums = convolve(x.double(), weight.double(), None, stride, padding, dilation, groups).movedim(1, -1)
    if scale.is_floating_point():
        return (sums * scale + bias).movedim(-1, 1)
    return ((sums + bias) * torch.from_numpy(of_words(scale.numpy()))).movedim(-1, 1)


def convolution(name, x, weight, bias, scale, groups):
    window = [(2, 1, 1)[: len(x.shape) - 2], (1, 0, 1)[: len(x.shape) - 2], (1, 2, 1)[: len(x.shape) - 2]]
    out = Tensor((), "FLOAT16", x.format)
    arguments = [x, weight, nd(bias, 6), nd(scale, 6), None, *window, False, None, groups, 0, None, out]
    return Oracle(name, arguments, convolved, FLOAT16)


FUSED = [nd("FLOAT", 5), nd("FLOAT", 24), *[None] * 4, nd("FLOAT", 24), None]
VOLUME = Tensor((2, 3, 4, 5, 6), "INT8", "NCDHW")
PER_TOKEN = nd("FLOAT", 16)
ORACLES = [
    Oracle("MatmulWeightNz", [nd("BF16", 5, 40), nz("BF16", 40, 24), OUT, 0], lambda a, b, _: a @ b, BF16),
    Oracle(
        "BatchMatMulWeightNz", [nd("BF16", 2, 5, 40), nz("BF16", 2, 40, 24), OUT, 0], lambda a, b, _: a.bmm(b), BF16
    ),
    Oracle(
        "AddmmWeightNz",
        [nd("BF16", 24), nd("BF16", 5, 40), nz("BF16", 40, 24), Scalar(0.5, "FLOAT"), Scalar(2.0, "FLOAT"), OUT, 0],
        lambda c, a, b, beta, alpha, _: torch.addmm(c, a, b, beta=beta, alpha=alpha),
        BF16,
    ),
    Oracle(
        "TransposeBatchMatMulWeightNz",
        [nd("BF16", 5, 2, 32), nz("BF16", 2, 32, 16), None, None, (1, 0, 2), (0, 1, 2), (1, 0, 2), 0, 1, OUT],
        lambda a, b, *_: torch.einsum("mbk,bkn->mbn", a, b),
        BF16,
    ),
    Oracle(
        "MatmulEmuSplitWeight",
        [nd("BF16", 5, 40), nd("BF16", 40, 7), nd("BF16", 40, 7), OUT, 1 / 256, 0],
        lambda x, high, low, *_: x.float() @ (high.float() + low.float() / 256),
        ("FLOAT",),
        "A5",
    ),
    *quant_matmuls(nd),
    *quant_matmuls(nz),
    quant_matmul(
        nd("INT32", 5, 4),
        transposed("INT32", 4, 24),
        nd("FLOAT", 5),
        nd("FLOAT", 1),
        lambda a, b, *scales: by_token(int4(a), int4(b.T).T, *scales),
        soc="A2",
    ),
    quant_matmul(
        nd(E5M2, 96, 4),
        nd(E4M3, 6, 96),
        nd(E8M0, 2, 4, 2),
        nd(E8M0, 6, 2, 2),
        lambda a, b, of_a, of_b: mx(a.T, b.T, of_a.swapaxes(0, 1), of_b.swapaxes(0, 1)),
        flips=(True, True),
        size=MX,
    ),
    quant_matmul(
        nd("INT4", 3, 1024),
        nd("INT4", 8, 1024),
        nd("FLOAT", 3, 1),
        nd("FLOAT", 4, 8),
        lambda a, b, of_a, of_b, zeros: by_groups(a, b.T - zeros.repeat(256, 0), 256, lambda at: of_b[at]) * of_a,
        flips=(False, True),
        size=256,
        offset=nd("FLOAT16", 4, 8),
    ),
    quant_matmul(
        nd(E4M3, 3, 64),
        nz("FLOAT", 64, 2),
        None,
        floats(2, 16),
        lambda a, b, of_b, words: by_groups(a, float4(b), 32, lambda at: of_b[at]) * of_words(words),
        size=32,
        of_out=nd("UINT64", 1, 16),
    ),
    NumpyOracle(
        "QuantBatchMatmulInplaceAdd",
        [nd(E4M3, 96, 4), nd(E5M2, 96, 6), nd(E8M0, 2, 4, 2), nd(E8M0, 2, 6, 2), floats(4, 6), True, False, 32],
        lambda a, b, of_a, of_b, y, *_: y + mx(a.T, b, of_a.swapaxes(0, 1), of_b),
        ("FLOAT",),
        "A5",
    ),
    NumpyOracle(
        "QuantBatchMatmulInplaceAdd",
        [nd(HIF8, 40, 4), nd(HIF8, 40, 6), floats(1), floats(1), floats(4, 6), True, False, 0],
        lambda a, b, of_a, of_b, y, *_: y + wide(a).T @ wide(b) * of_a * of_b,
        ("FLOAT",),
        "A5",
    ),
    *(
        NumpyOracle(
            name,
            [nd("INT8", 5, 40), weight("INT8", 40, 24), *FUSED, kind, 0, OUT],
            lambda *given: gelu(by_token(*given[:4]) + given[8], given[10]),
            HALVES,
        )
        for (name, weight), kind in product(
            (("FusedQuantMatmul", nd), ("FusedQuantMatmulWeightNz", nz)), ("gelu_erf", "gelu_tanh")
        )
    ),
    NumpyOracle(
        "QuantMatmulActivationQuantWeightNz",
        [
            *(nd(E4M3, 4, 96), nz(E4M3, 96, 64), nd(E8M0, 4, 2, 2), nd(E8M0, 2, 64, 2), None, False, False, MX),
            *("gelu_tanh", "mx", "rint", 0, 0.0, nd(E4M3), nd(E8M0)),
        ],
        lambda *given: mx_levels(gelu(mx(*given[:4]), "gelu_tanh"), ml_dtypes.float8_e4m3fn, 8, 448),
        FLOAT16,
        "A5",
    ),
    weight_quant("V2", nd("INT4", 64, 16), floats(16), 0, wide),
    weight_quant("V2", nd("INT32", 64, 2), floats(2, 16), 32, int4),
    weight_quant("V2", nd("FLOAT", 64, 2), nd(E8M0, 2, 16), 32, float4, "A5", has_zero=False),
    weight_quant("V3", transposed("INT32", 8, 16), floats(1, 16), 0, lambda words: int4(words.T).T),
    weight_quant("V3", nd(HIF8, 64, 16), floats(16), 0, wide, "A5", has_zero=False),
    weight_quant("Nz", nz("INT8", 64, 16), floats(16), 0, wide, "A5"),
    weight_quant("Nz", nz(E2M1, 64, 16), floats(2, 16), 32, wide, "A5", has_zero=False),
    NumpyOracle(
        "WeightQuantBatchMatmulV2",
        [floats(2, 5, 64), nz("INT8", 7, 64), floats(7, 2), None, None, None, None, 32, OUT],
        lambda x, weight, scales, *_: x @ (weight * scales.repeat(32, 1)).T,
        FLOAT16,
        "310P",
    ),
    *(
        NumpyOracle(
            "WeightQuantBatchMatmul",
            [
                *(floats(rows, 40), nd("INT8", 40, 7), nd("INT8", 32, 32), nd("INT32", 7), nd("UINT64", 7)),
                *(floats(7), floats(7), nd("FLOAT", 7), False, False, 0.5, 2.0, OUT),
            ],
            first_weight_quant,
            FLOAT16,
        )
        for rows in (64, 65)
    ),
    permuted(
        "TransposeQuantBatchMatMul",
        *(nd(E4M3, 3, 2, 512), nd(E5M2, 2, 512, 128), nd("FLOAT", 3), nd("FLOAT", 128), (0, 1, 2), 0),
        lambda a, b, of_a, of_b, _: by_token(a, b, of_a, of_b),
    ),
    permuted(
        "TransposeQuantBatchMatMul",
        *(nd(HIF8, 3, 2, 40), nd(HIF8, 2, 7, 40), None, nd("UINT64", 7), (0, 2, 1), 0),
        lambda a, b, _, words, __: wide(a) @ wide(b).T * of_words(words),
    ),
    permuted(
        "TransposeQuantBatchMatMul",
        *(nd(E4M3, 3, 2, 128), nd(E4M3, 2, 7, 128), nd(E8M0, 3, 2, 2, 2), nd(E8M0, 2, 7, 2, 2), (0, 2, 1), 32),
        lambda a, b, of_a, of_b, at: mx(a, b.T, of_a[:, at], of_b[at].swapaxes(0, 1)),
    ),
    permuted(
        "TransposeQuantBatchMatMulWeightNz",
        *(nd(E4M3, 3, 2, 128), nz(E4M3, 2, 128, 7), nd(E8M0, 3, 2, 2, 2), nd(E8M0, 2, 2, 7, 2), (0, 1, 2), 32),
        lambda a, b, of_a, of_b, at: mx(a, b, of_a[:, at], of_b[at]),
    ),
    NumpyOracle(
        "QuantMatmulReduceSumWeightNz",
        [
            *(nd("INT8", 3, 5, 40), nz("INT8", 3, 40, 7), nd("FLOAT", 3, 5), floats(7), *[None] * 5),
            *(False, False, 0, (0,), False, OUT),
        ],
        lambda a, b, of_a, of_b, *_: sum(by_token(a[at], b[at], of_a[at], of_b) for at in range(3)),
        BF16,
    ),
    *(
        NumpyOracle(
            "DualLevelQuantMatmulWeightNz",
            [
                *(nd(E2M1, 3, 640), weight, nd("FLOAT", 3, 2), nd("FLOAT", 2, 6)),
                *(nd(E8M0, 3, 10, 2), nd(E8M0, 6, 10, 2), nd("FLOAT", 6), False, True, 512, 32, OUT),
            ],
            two_levels,
            HALVES,
            "A5",
        )
        for weight in (nz(E2M1, 6, 640), nz("INT8", 6, 320))
    ),
    NumpyOracle(
        "BatchMatmulQuant",
        [floats(5, 9), floats(7, 9), Tensor((16,), "UINT64", "NC1HWC0"), floats(7), False, True, nd("INT8")],
        lambda a, b, words, bias, *_: np.rint(
            (a @ b.T + bias) * of_words(words[:7]) + (words[:7].astype(np.int64) >> 37 & 511)
        ).clip(-128, 127),
        FLOAT16,
    ),
    *(
        NumpyOracle(
            "QuantMatmulDequant",
            [floats(5, 48), weight, nd(scale, 16), None, of_x, None, smooth, mode, True, OUT],
            quantizing,
            FLOAT16,
            "310P",
        )
        for weight, scale, of_x, smooth, mode in (
            (nd("INT8", 16, 48), "FLOAT", None, floats(48), "pertoken"),
            (nz("INT8", 16, 48), "FLOAT", nd("FLOAT", 5), None, "pertoken"),
            (nd("INT8", 16, 48), "INT64", floats(1), None, "pertensor"),
        )
    ),
    NumpyOracle(
        "RotateQuant",
        [floats(3, 128), floats(16, 16), None, -1, None, 0, 0.0, False, nd("INT8"), nd("FLOAT")],
        rotated_to_int8,
        HALVES,
    ),
    NumpyOracle(
        "RotateQuant",
        [floats(3, 128), floats(4, 32, 32), nd("BF16", 1), -1, "rint", 0, 0.0, False, nd(E2M1), nd(E8M0)],
        rotated_to_mx,
        HALVES,
        "A5",
    ),
    Oracle(
        "FusedLinearOnlineMaxSum",
        [floats(16, 40), floats(9, 40), nd("INT64", 16), 9, 17, *[nd("FLOAT")] * 3, nd("UINT8"), nd("INT64"), OUT],
        max_and_sum,
        HALVES,
    ),
    *(
        NumpyOracle(
            "FusedLinearCrossEntropyLossGrad",
            [PER_TOKEN, floats(16, 24), floats(130, 24), nd("UINT8", 2), nd("INT32", 16), 0.0, *saved, OUT, OUT],
            loss_gradients,
            HALVES,
        )
        for saved in ((PER_TOKEN, PER_TOKEN, None), (None, None, nd("FLOAT", 16, 130)))
    ),
    *(
        NumpyOracle(
            "AddLora",
            [floats(5, 64), x, floats(3, 2, 32, 16), nd("INT32", 5), down, 1, 2.0, 16, 32, floats(5, 64)],
            add_lora,
            FLOAT16,
        )
        for x, down in ((floats(5, 48), floats(3, 2, 16, 48)), (floats(5, 16), None))
    ),
    convolution("QuantConvolution", VOLUME, Tensor((6, 3, 2, 2, 3), "INT8", "NCDHW"), "FLOAT", "FLOAT", 1),
    convolution(
        "QuantConvolution",
        Tensor((2, 4, 5, 6), "INT8", "NCHW"),
        Tensor((6, 2, 3, 2), "INT8", "NCHW"),
        "INT32",
        "INT64",
        2,
    ),
    convolution(
        "QuantConvolutionWeightNz", VOLUME, dense_tensor((6, 3, 2, 2, 3), "INT8", "FRACTAL_Z_3D"), "FLOAT", "FLOAT", 1
    ),
]
