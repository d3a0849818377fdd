"""Functions of the operator libraries that have no phases: they run on the host, and return at once.

A function takes the SoC and its inputs, and returns a value for each output. An input array comes as a function
that reads a given number of elements, or as None for a null pointer.
"""

from collections.abc import Callable
from math import lcm, prod
from typing import Any, NamedTuple

import numpy as np

from aclprobe.acl import storage
from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Tensor
from aclprobe.acl.dtypes import DTYPE_BY_CODE, DTYPES
from aclprobe.acl.formats import CHANNELS_FIRST, FORMAT_BY_CODE, FORMATS, IMPLIED_RANK, PRIVATE_FORMATS, format_pairs
from aclprobe.acl.shapes import Shape
from aclprobe.acl.statuses import INNER_NULLPTR, PARAM_INVALID, PARAM_NULLPTR, RUNTIME_ERROR

ArrayReader = Callable[[int], Array]
_BLOCK = 16
_CAST_DTYPES = ("INT8", "UINT8", "FLOAT", "FLOAT16", "BF16", "INT32", "UINT32")
_NARROW_CAST_DTYPES = ("FLOAT8_E4M3FN", "HIFLOAT8", "FLOAT4_E2M1", "FLOAT4_E1M2")
# On A5, the dtypes of the other matrix for which a wide tensor of 4-bit values is laid out.
_OTHER_DTYPES = {
    "INT32": ("FLOAT16", "BF16", "INT8"),
    "FLOAT": ("FLOAT16", "BF16", "FLOAT8_E4M3FN", "HIFLOAT8", "UINT8"),
}


class BadArgument(Exception):
    def __init__(self, reason: str, status: int = PARAM_INVALID) -> None:
        super().__init__(reason)
        self.status = status


class HostFunction(NamedTuple):
    header: str
    name: str
    params: str  # as in C. A pointer that is neither const nor a handle is an output.
    function: Callable[..., Any]
    nullable: str = ""
    null_status: int = PARAM_NULLPTR


def _require(holds: bool, reason: str, status: int = PARAM_INVALID) -> None:
    if not holds:
        raise BadArgument(reason, status)


def _nz_elements(shape: Shape, dtype: str) -> int:
    """The library takes every dtype but the 16-bit floats as one of 8 bits."""
    return prod(storage.storage_shape(shape, dtype if dtype in ("FLOAT16", "BF16") else "INT8", "FRACTAL_NZ") or ())


def _matmul_weight_size(soc: str, shape: Shape) -> int:
    most = 6 if soc in ("A2", "A3") else 2
    _require(2 <= len(shape) <= most, f"tensorShape has {len(shape)} sizes, but takes at least 2 and at most {most}")
    _require(min(shape) >= 0, f"tensorShape has a negative size: {list(shape)}")
    return _nz_elements(shape, "FLOAT16")


def _matmul_weight_size_v2(soc: str, shape: Shape, dtype: str) -> int:
    _require(soc in ("A2", "A3", "A5", "310P"), f"not supported on {soc}", RUNTIME_ERROR)
    _require(2 <= len(shape) <= 6, f"tensorShape has {len(shape)} sizes, but takes at least 2 and at most 6")
    _require(min(shape) > 0, f"tensorShape has a size below 1: {list(shape)}")
    return _nz_elements(shape, dtype)


def _convolution_weight_size(soc: str, shape: Shape, transposed: bool, groups: int, dtype: str) -> int:
    _require(soc == "310P", f"not supported on {soc}")
    _require(len(shape) == 4 and min(shape) >= 0, f"tensorShape is {list(shape)}, which is not an NCHW shape")
    _require(not transposed, "transposed is true")
    _require(groups > 0, f"groups is {groups}")
    _require(dtype == "FLOAT16", f"dataType is {dtype}, and not FLOAT16")
    if 0 in shape:
        return 0
    _require(shape[0] % groups == 0, f"groups is {groups}, which does not divide {shape[0]} output channels")
    outputs, inputs = shape[0] // groups, shape[1]
    # As many groups share their blocks as it takes to fill them.
    merged = min(lcm(lcm(inputs, _BLOCK) // inputs, lcm(outputs, _BLOCK) // outputs), groups)
    blocks = storage.storage_shape((merged * outputs, merged * inputs, *shape[2:]), dtype, "FRACTAL_Z")
    return -(-groups // merged) * prod(blocks or ())


def _cast_size_and_format(soc: str, source: Tensor, format_code: int, dtype_code: int) -> tuple[Shape, int, int]:
    dtype, shape, format = source.dtype, source.shape, FORMAT_BY_CODE.get(format_code, "UNDEFINED")
    _require(soc in ("A2", "A3", "A5"), f"not supported on {soc}")
    _require(dtype in (*_CAST_DTYPES, *_NARROW_CAST_DTYPES), f"srcTensor has the dtype {dtype}")
    _require(0 not in shape, "srcTensor is empty", PARAM_INVALID if soc == "A5" else RUNTIME_ERROR)
    other = dtype if dtype_code == -1 else DTYPE_BY_CODE.get(dtype_code, "")
    _require(other in DTYPES, f"additionalDtype is {dtype_code}, which is not an aclDataType")
    is_from_nz = source.format in storage.NZ_FORMATS
    pair = (format, source.format) if source.format in PRIVATE_FORMATS else (source.format, format)
    is_known = pair in format_pairs(soc) + format_pairs("A2") and (format == "ND" or not is_from_nz)
    _require(is_known, f"it has no cast from {source.format} to {format}", RUNTIME_ERROR)
    if not is_from_nz and format not in storage.NZ_FORMATS:
        _require(len(shape) == IMPLIED_RANK[pair[0]], f"srcTensor has rank {len(shape)}", RUNTIME_ERROR)
    if pair[0] == format:
        return shape, len(shape), format_code
    _require(2 <= len(shape) <= 6, f"srcTensor has rank {len(shape)}")
    c0 = storage.usual_c0(other)
    if soc == "A5" and format == "FRACTAL_NZ":
        format, c0 = _nz_on_a5(source, other)
    elif format not in storage.NZ_FORMATS:
        shape = tuple(shape[axis] for axis in CHANNELS_FIRST.get(source.format, range(len(shape))))
    blocks = storage.storage_shape(shape, dtype, format, c0) or ()
    return blocks, len(blocks), FORMATS[format]


def _nz_on_a5(source: Tensor, other: str) -> tuple[str, int]:
    """The format and its C0, which suit the dtype of the other matrix."""
    dtype, shape = source.dtype, source.shape
    if other == dtype:
        _require(dtype not in ("INT32", "UINT32"), f"additionalDtype is {other}")
        _require(DTYPES[dtype].bits <= 8 or shape[-2] != 1, "srcTensor has only one row")
        return "FRACTAL_NZ", storage.usual_c0(dtype)
    _require(other in _OTHER_DTYPES.get(dtype, DTYPES), f"additionalDtype is {other}, for the dtype {dtype}")
    _require(len(shape) <= 3, f"srcTensor has rank {len(shape)}, and additionalDtype is not its dtype")
    # For any other dtype the library does not set actualFormat.
    _require(DTYPES[other].bits == 16 or other in ("INT8", "FLOAT8_E4M3FN"), f"additionalDtype {other} has no format")
    return f"FRACTAL_NZ_C0_{storage.usual_c0(other)}", storage.usual_c0(other)


def _quant_param(
    _soc: str, scale: ArrayReader | None, scales: int, offset: ArrayReader | None, offsets: int
) -> tuple[Array, int]:
    """Unlike the page, the library keeps all 32 bits of a scale."""
    _require(scale is not None and scales > 0, "scaleArray is null or empty")
    _require((offset is None) == (offsets == 0), f"offsetSize is {offsets}, which does not fit offsetArray")
    assert scale is not None
    count = max(scales, offsets)
    words = np.zeros(count if count == 1 else count + -count % _BLOCK, np.int64)
    words[:scales] = scale(scales).view(np.uint32).astype(np.int64) | 1 << 46
    if offset is not None:
        values = np.nan_to_num(offset(offsets).astype(np.float64))
        whole = np.clip(np.trunc(values + np.copysign(0.5, values)), -256, 255).astype(np.int64)
        words[:offsets] |= (whole & 0x1FF) << 37
    return words, len(words)


def _sparse_weight(_soc: str, weight: ArrayReader, shape: Shape) -> tuple[Any, ...]:
    """Two of each four values, and for each pair their places: the first among 0 to 2, the second among 1 to 3."""
    _require(len(shape) == 2 and min(shape) >= 0, f"shape is {list(shape)}, which is not that of a matrix")
    rows, columns = shape
    fours = np.pad(weight(rows * columns).reshape(shape), ((0, 0), (0, -columns % 8)))
    fours = fours.reshape(rows, fours.shape[1] // 4, 4)
    is_set = fours != 0
    _require(bool((is_set.sum(-1) <= 2).all()), "weight has four values in a row of which fewer than two are 0")
    first = is_set[..., :3].argmax(-1)
    is_later = is_set & (np.arange(4) > first[..., None])
    second = np.where(is_later.any(-1), is_later.argmax(-1), first + 1)
    kept = np.take_along_axis(fours, np.stack([first, second], -1), -1).reshape(rows, 2 * fours.shape[1])
    places = first | np.where(is_later.any(-1), second - 1, 0) << 2
    values = storage.to_nz_blocks(kept, 32)
    index = storage.to_nz_blocks((places[:, 0::2] | places[:, 1::2] << 4).astype(np.uint8), 8)
    return values, values.shape, values.ndim, index, index.shape, index.ndim


_SHAPE, _SIZE = "const aclIntArray* tensorShape", "uint64_t* weightTensorSize"
_LISTED = (
    HostFunction(
        "aclnn_trans_matmul_weight.h", "aclnnCalculateMatmulWeightSize", f"{_SHAPE}, {_SIZE}", _matmul_weight_size
    ),
    HostFunction(
        "aclnn_trans_matmul_weight.h",
        "aclnnCalculateMatmulWeightSizeV2",
        f"{_SHAPE}, aclDataType dataType, {_SIZE}",
        _matmul_weight_size_v2,
    ),
    HostFunction(
        "aclnn_trans_convolution_weight.h",
        "aclnnCalculateConvolutionWeightSize",
        f"{_SHAPE}, bool transposed, int64_t groups, aclDataType dataType, {_SIZE}",
        _convolution_weight_size,
    ),
    HostFunction(
        "aclnn_npu_format_cast.h",
        "aclnnNpuFormatCastCalculateSizeAndFormat",
        "const aclTensor* srcTensor, int dstFormat, int additionalDtype, int64_t** dstShape, uint64_t* dstShapeSize, "
        "int* actualFormat",
        _cast_size_and_format,
        null_status=PARAM_INVALID,
    ),
    HostFunction(
        "aclnn_trans_quant_param.h",
        "aclnnTransQuantParam",
        "const float* scaleArray, uint64_t scaleSize, const float* offsetArray, uint64_t offsetSize, "
        "uint64_t** quantParam, uint64_t* quantParamSize",
        _quant_param,
        nullable="scaleArray offsetArray",
    ),
    HostFunction(
        "aclnn_sparse4to2quant_matmul_weight_nz.h",
        "aclnnTransSparse4to2Para",
        "const int8_t* weight, aclIntArray* shape, int8_t** sparseWeight, int64_t** sparseWeightDims, "
        "uint64_t* sparseWeightDimsNum, uint8_t** index, int64_t** indexDims, uint64_t* indexDimsNum",
        _sparse_weight,
        null_status=INNER_NULLPTR,
    ),
)
HOST_FUNCTIONS = {listed.name: listed for listed in _LISTED}
