"""The values of each dtype: how NumPy holds them, how a number is rounded to one, and their bits."""

from functools import cache
from math import inf, nan
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# NumPy cannot compute with these dtypes, so a wider one holds their values.
WIDENED_DTYPES = {"INT4": "int8", "FLOAT4_E1M2": "float32", "HIFLOAT8": "float32", "COMPLEX32": "complex64"}
# The dtypes whose values the host can hold, with their names in NumPy or ml_dtypes.
REPRESENTABLE_DTYPES = {
    "FLOAT": "float32",
    "FLOAT16": "float16",
    "BF16": "bfloat16",
    "DOUBLE": "float64",
    "INT8": "int8",
    "INT16": "int16",
    "INT32": "int32",
    "INT64": "int64",
    "UINT8": "uint8",
    "UINT16": "uint16",
    "UINT32": "uint32",
    "UINT64": "uint64",
    "BOOL": "bool",
    "COMPLEX64": "complex64",
    "COMPLEX128": "complex128",
    "FLOAT8_E5M2": "float8_e5m2",
    "FLOAT8_E4M3FN": "float8_e4m3fn",
    "FLOAT8_E8M0": "float8_e8m0fnu",
    "FLOAT6_E3M2": "float6_e3m2fn",
    "FLOAT6_E2M3": "float6_e2m3fn",
    "FLOAT4_E2M1": "float4_e2m1fn",
    **WIDENED_DTYPES,
}
# A complex element is stored as its real part and then its imaginary part.
COMPLEX_PARTS = {"COMPLEX32": "FLOAT16", "COMPLEX64": "FLOAT", "COMPLEX128": "DOUBLE"}
WIDEST_ELEMENT_BYTES = 16

_LIMITS = {"FLOAT4_E1M2": (1.75, 1.0), "HIFLOAT8": (2.0**15, 2.0**-15)}
# HIFLOAT8: the bits after the sign start with a prefix, which says how many bits of exponent follow it.
_HIFLOAT8_PREFIXES = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}
_HIFLOAT8_INF, _HIFLOAT8_NAN = 0x6F, 0x80


@cache
def numpy_dtype(dtype: str) -> "np.dtype[Any]":
    import ml_dtypes  # noqa: F401  # it adds its names to NumPy's
    import numpy as np

    return np.dtype(REPRESENTABLE_DTYPES[dtype])


@cache
def float_limits(dtype: str) -> tuple[float, float]:
    """The largest finite value and the least normal one. For a complex dtype, those of its parts."""
    import ml_dtypes

    if dtype in _LIMITS:
        return _LIMITS[dtype]
    limits = ml_dtypes.finfo(numpy_dtype(COMPLEX_PARTS.get(dtype, dtype)))
    return float(limits.max), float(limits.smallest_normal)


def rounded(values: "NDArray[Any]", dtype: str) -> "NDArray[Any]":
    """Each number as the nearest value of a dtype.

    Integers wrap. FLOAT4 and FLOAT6 saturate. A tie goes to the even value, but in HIFLOAT8 away from zero.
    """
    if dtype in WIDENED_DTYPES:
        return values_of_codes(codes_of(values, dtype), dtype)
    return values.astype(numpy_dtype(dtype), copy=False)


def codes_of(values: "NDArray[Any]", dtype: str) -> "NDArray[Any]":
    """The bits of each value, as unsigned integers or bytes. An element of fewer than 8 bits gets a whole byte."""
    import numpy as np

    if dtype == "INT4":
        return np.asarray(
            np.bitwise_and(values.astype(np.uint8 if values.dtype.kind in "iu" else np.int64), 0xF), np.uint8
        )
    if dtype == "COMPLEX32":
        with np.errstate(over="ignore"):
            return np.stack([values.real, values.imag], -1).astype("<f2", order="C").view("<u4")[..., 0]
    if dtype in WIDENED_DTYPES:
        return _nearest_codes(values.astype(np.float64), dtype)
    values = rounded(values, dtype)
    return values.view(code_dtype(dtype))


def values_of_codes(codes: "NDArray[Any]", dtype: str) -> "NDArray[Any]":
    import numpy as np

    if dtype == "COMPLEX32":
        parts = codes[..., None].copy().view("<f2").astype(np.float32)
        return parts.view(np.complex64)[..., 0]
    if dtype in WIDENED_DTYPES:
        return np.asarray(value_table(dtype)[codes])
    return codes.view(numpy_dtype(dtype))


def code_dtype(dtype: str) -> str:
    width = 4 if dtype == "COMPLEX32" else 1 if dtype in WIDENED_DTYPES else numpy_dtype(dtype).itemsize
    return f"<u{width}" if width <= 8 else f"V{width}"


@cache
def value_table(dtype: str) -> "NDArray[Any]":
    """The value of each code of INT4, FLOAT4_E1M2 or HIFLOAT8."""
    import numpy as np

    if dtype == "INT4":
        return np.array([*range(8), *range(-8, 0)], np.int8)
    sizes = [code / 4 for code in range(8)] if dtype == "FLOAT4_E1M2" else list(map(_hifloat8_size, range(128)))
    table = np.array([*sizes, *(-size for size in sizes)], np.float32)
    if dtype == "HIFLOAT8":
        table[[_HIFLOAT8_INF, _HIFLOAT8_NAN, _HIFLOAT8_INF | 0x80]] = inf, nan, -inf
    return table


def _hifloat8_size(code: int) -> float:
    digits = f"{code:07b}"
    for prefix, width in _HIFLOAT8_PREFIXES.items():
        if digits.startswith(prefix):
            exponent, fraction = digits[len(prefix) :][:width], digits[len(prefix) + width :]
            # The exponent is a sign and a size, whose leading 1 is not stored.
            power = int("1" + exponent[1:], 2) * (-1 if exponent[0] == "1" else 1) if width else 0
            return int("1" + fraction, 2) * 2.0 ** (power - len(fraction))
    return 2.0 ** (code - 23) if code else 0.0


def _nearest_codes(values: "NDArray[Any]", dtype: str) -> "NDArray[Any]":
    import numpy as np

    if dtype == "FLOAT4_E1M2":
        quarters = np.rint(np.fmin(np.abs(values), _LIMITS[dtype][0]) * 4)
        return np.asarray(quarters + 8 * (np.signbit(values) & (values == values)), np.uint8)
    order, midpoints = _hifloat8_steps()
    codes = order[np.searchsorted(midpoints, np.abs(values), "right")]
    signed = np.where((values < 0) & (codes > 0), codes | 0x80, codes)
    return np.where(values == values, signed, np.uint8(_HIFLOAT8_NAN))


@cache
def _hifloat8_steps() -> tuple["NDArray[Any]", "NDArray[Any]"]:
    """The codes by size, and the sizes halfway between them. Infinity has the code after the largest number."""
    import numpy as np

    sizes = np.array(list(map(_hifloat8_size, range(128))))
    order = np.argsort(sizes)
    return order.astype(np.uint8), (sizes[order][:-1] + sizes[order][1:]) / 2
