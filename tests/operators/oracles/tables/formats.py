"""Blocks and packed words, with the place of each element worked out by the formats' formulas."""

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.storage import dense_tensor
from tests.operators.oracles.oracle import NumpyOracle


def plain(*shape, dtype="FLOAT16", format="ND"):
    return Tensor(shape, dtype, format)


def placed(x, shape, place):
    blocks = np.zeros(shape, x.dtype)
    for index in np.ndindex(x.shape):
        blocks[place(*index)] = x[index]
    return blocks


def as_nz(x, c0=16):
    shape = (-(-x.shape[1] // c0), -(-x.shape[0] // 16), 16, c0)
    return placed(x, shape, lambda row, column: (column // c0, row // 16, row % 16, column % c0))


def nhwc_as_5hd(x):
    return placed(x, (2, 2, 3, 2, 16), lambda n, h, w, c: (n, c // 16, h, w, c % 16))


def nchw_as_z(x, *_):
    shape = (x.shape[1] // 16, *x.shape[2:], x.shape[0] // 16, 16, 16)
    return placed(x, shape, lambda n, c, h, w: (c // 16, h, w, n // 16, n % 16, c % 16)).reshape(x.shape)


def words(x):
    total = sum((x[:, at::8].astype(np.int64) % 16) << 4 * at for at in range(8))
    return total.astype(np.uint32).view(np.int32)


WEIGHT = Tensor((64, 20), "FLOAT4_E2M1", "ND", (1, 64), 0, (20, 64))
BLOCKS = Tensor((64, 20), "FLOAT4_E2M1", "FRACTAL_NZ_C0_32", (1, 64), 0, (2, 2, 16, 32))
SCALE, BIAS = Tensor((1, 20, 2), "FLOAT8_E8M0", "ND", (2, 2, 1), 0, (20, 1, 2)), plain(20)
FILTERS = plain(32, 32, 2, 3, format="NCHW")
ONCE = {"dtypes": ["FLOAT16"]}

ORACLES = [
    NumpyOracle("NpuFormatCast", [plain(20, 40), plain(3, 2, 16, 16, format="FRACTAL_NZ")], as_nz, **ONCE),
    NumpyOracle("NpuFormatCast", [dense_tensor((20, 40), "FLOAT16", "FRACTAL_NZ"), plain(20, 40)], np.copy, **ONCE),
    NumpyOracle(
        "NpuFormatCast",
        [plain(2, 3, 2, 20, format="NHWC"), plain(2, 2, 3, 2, 16, format="NC1HWC0")],
        nhwc_as_5hd,
        **ONCE,
    ),
    NumpyOracle("TransMatmulWeight", [plain(32, 64, dtype="INT8")], lambda x: as_nz(x, 32).reshape(x.shape), **ONCE),
    NumpyOracle("TransConvolutionWeight", [FILTERS, False, 1, FILTERS], nchw_as_z, soc="310P", **ONCE),
    NumpyOracle("ConvertWeightToINT4Pack", [plain(5, 16, dtype="INT32"), plain(5, 2, dtype="INT32")], words, **ONCE),
    NumpyOracle("ConvertWeightToINT4Pack", [plain(5, 6, dtype="INT32"), plain(5, 6, dtype="INT4")], np.copy, **ONCE),
    NumpyOracle(
        "WeightQuantPreprocess",
        [WEIGHT, SCALE, None, BIAS, "FLOAT8_E4M3FN", "FLOAT8_E8M0", 32, BLOCKS, SCALE, None, BIAS],
        lambda weight, scale, _offset, bias, *_: (weight, scale, None, bias),
        soc="A5",
        **ONCE,
    ),
]
