"""Arguments as a definition's function takes them, and its results as arrays."""

from functools import lru_cache
from typing import Any, Literal

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES, Array
from aclprobe.acl.call import Scalar
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.promotion import promote_tensors, promote_with_scalar
from aclprobe.acl.storage import WIDENED_DTYPES, rounded
from aclprobe.operators.lazy_torch import torch

# One entry per argument: an array for a tensor, a list of arrays for a tensor list, and otherwise None.
Values = list[Any]
# Golden values are computed in 64 bits; the reference computes as a device does, in float32 at least; and a device may
# also stay in its operands' own dtype.
Precision = Literal["golden", "device", "narrow"]

_FLOATS = [NUMPY_DTYPES[name] for name in NUMPY_DTYPES if DTYPES[name].kind == "float"]
_FLOAT32, _FLOAT64 = NUMPY_DTYPES["FLOAT"], NUMPY_DTYPES["DOUBLE"]
WORKING_FLOATS: dict[Precision, dict["np.dtype[Any]", "np.dtype[Any]"]] = {
    "golden": dict.fromkeys(_FLOATS, _FLOAT64) | {NUMPY_DTYPES["COMPLEX64"]: NUMPY_DTYPES["COMPLEX128"]},
    "device": {dtype: _FLOAT32 for dtype in _FLOATS if dtype != _FLOAT64},
    "narrow": {dtype: _FLOAT32 for dtype in _FLOATS if dtype.itemsize == 1},
}
INEXACT = frozenset({*_FLOATS, NUMPY_DTYPES["COMPLEX64"], NUMPY_DTYPES["COMPLEX128"]})


def cast(values: Array, dtype: "np.dtype[Any]") -> Array:
    """As C casts: integers wrap, and a complex number loses its imaginary part."""
    if values.dtype == dtype:
        return values
    if values.dtype.kind == "c" and dtype.kind not in "cb":
        values = values.real
    if values.dtype in WORKING_FLOATS["device"] and dtype.itemsize == 1 and values.dtype != _FLOAT32:
        values = values.astype(_FLOAT32)  # ml_dtypes does not cast between all of its own types
    return values.astype(dtype)


def cast_to(values: Array, dtype: str) -> Array:
    """As `cast`, and also rounded to a dtype that NumPy holds in a wider one."""
    if dtype not in WIDENED_DTYPES:
        return cast(values, NUMPY_DTYPES[dtype])
    return rounded(values.real if values.dtype.kind == "c" and dtype != "COMPLEX32" else values, dtype)


def converted(values: Any, dtype: str) -> Array:
    """For a function whose formula has a cast in it: rounded to a dtype, but still in the working precision."""
    values = np.asarray(values)
    result = cast_to(values, dtype)
    if result is values:
        return values
    precision: Precision = "device" if values.dtype in (_FLOAT32, NUMPY_DTYPES["COMPLEX64"]) else "golden"
    return cast(result, WORKING_FLOATS[precision].get(result.dtype, result.dtype))


@lru_cache(maxsize=1 << 12, typed=True)
def _held(value: Any, dtype: str) -> Any:
    return cast_to(np.array(value), dtype).item()


def number(scalar: Scalar) -> Any:
    """The value that the scalar's dtype really holds."""
    return _held(scalar.value, scalar.dtype) if scalar.value else _held.__wrapped__(scalar.value, scalar.dtype)


@lru_cache(maxsize=1 << 12)
def common_dtype(tensors: tuple[str, ...], scalars: tuple[str, ...], floating: bool) -> str:
    if not tensors:
        tensors, scalars = scalars, ()
    result = tensors[0]
    for dtype in tensors[1:]:
        result = promote_tensors(result, dtype) or _wider(result, dtype)
    for dtype in scalars:
        if dtype in ("FLOAT16", "BF16") and DTYPES[result].kind in ("bool", "integer"):
            result = dtype  # the narrowest that any chip takes
            continue
        result = promote_with_scalar(result, dtype) or _wider(result, dtype)
    if floating and DTYPES[result].kind in ("bool", "integer"):
        return "FLOAT"
    return result


def _wider(first: str, second: str) -> str:
    """For the pairs that the promotion table leaves out and that some operators take all the same."""
    inexact = [dtype for dtype in (first, second) if DTYPES[dtype].kind in ("float", "complex")]
    if len(inexact) == 2:
        return "COMPLEX128" if "complex" in (DTYPES[first].kind, DTYPES[second].kind) else "FLOAT"
    return inexact[0] if inexact else "INT64"


@lru_cache(maxsize=1 << 8)
def working_dtype(common: str, precision: Precision) -> "np.dtype[Any]":
    dtype = NUMPY_DTYPES[common]
    if dtype in INEXACT:
        return WORKING_FLOATS[precision].get(dtype, dtype)
    if precision == "golden" and common != "UINT64":
        return NUMPY_DTYPES["INT64"]
    return NUMPY_DTYPES["INT8"] if common == "BOOL" else dtype


def to_torch(value: Any) -> Any:
    if type(value) is list:
        return [to_torch(member) for member in value]
    # A copy, since torch can neither view every layout nor be kept from writing.
    return torch.from_numpy(np.array(value, order="C")) if isinstance(value, np.ndarray) else value


def to_array(value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "detach"):
        value = value.detach().resolve_conj().resolve_neg()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    return np.asarray(value)
