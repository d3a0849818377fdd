"""Dtypes as NumPy sees them. Kept apart so that judging a call never imports NumPy."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Only dtypes whose elements NumPy stores exactly as a device does. The rest travel as raw bytes.
NUMPY_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(scalar_type)
    for name, scalar_type in {
        "FLOAT": np.float32,
        "FLOAT16": np.float16,
        "BF16": ml_dtypes.bfloat16,
        "DOUBLE": np.float64,
        "INT8": np.int8,
        "INT16": np.int16,
        "INT32": np.int32,
        "INT64": np.int64,
        "UINT8": np.uint8,
        "UINT16": np.uint16,
        "UINT32": np.uint32,
        "UINT64": np.uint64,
        "BOOL": np.bool_,
        "COMPLEX64": np.complex64,
        "COMPLEX128": np.complex128,
        "FLOAT8_E5M2": ml_dtypes.float8_e5m2,
        "FLOAT8_E4M3FN": ml_dtypes.float8_e4m3fn,
        "FLOAT8_E8M0": ml_dtypes.float8_e8m0fnu,
    }.items()
}
DTYPE_OF_NUMPY = {numpy_dtype: name for name, numpy_dtype in NUMPY_DTYPES.items()}


def scalar_bytes(value: complex, dtype: str) -> bytes:
    """A number as aclCreateScalar reads it. A dtype that NumPy cannot hold gets zeros."""
    if dtype == "COMPLEX32":
        return scalar_bytes(value.real, "FLOAT16") + scalar_bytes(value.imag, "FLOAT16")
    if dtype not in NUMPY_DTYPES:
        return bytes(16)
    with np.errstate(all="ignore"):
        return np.array(value if dtype.startswith("COMPLEX") else value.real).astype(NUMPY_DTYPES[dtype]).tobytes()
