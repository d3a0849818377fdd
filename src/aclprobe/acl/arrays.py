"""Dtypes as NumPy sees them, for arithmetic. Kept apart so that judging a call never imports NumPy."""

from typing import Any

from numpy.typing import NDArray

from aclprobe.acl.storage import REPRESENTABLE_DTYPES, WIDENED_DTYPES, numpy_dtype

Array = NDArray[Any]

# INT4, FLOAT4_E1M2, HIFLOAT8 and COMPLEX32 are held in a wider dtype, so `astype` does not round to them.
NUMPY_DTYPES = {name: numpy_dtype(name) for name in REPRESENTABLE_DTYPES}
DTYPE_OF_NUMPY = {dtype: name for name, dtype in NUMPY_DTYPES.items() if name not in WIDENED_DTYPES}
