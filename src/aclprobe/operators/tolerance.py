"""How far a correct device may be from a golden value."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.acl.dtypes import DTYPES, integer_range
from aclprobe.acl.storage import float_limits

FLOAT32_NOISE = 2.0**-19  # some tens of float32 roundings


class Tolerance(NamedTuple):
    """What a definition allows on top of the precision standard."""

    noise: float | None = FLOAT32_NOISE  # relative error of the intermediates; None is that of the narrowest dtype
    terms: bool = False  # the result is a sum of products, so the function of the absolute inputs bounds its terms
    atol: float = 0  # for every output, integers too
    scale: float = 1  # times the standard
    exact: bool = False  # the standard applies only where the output's dtype cannot hold the result
    moves: bool = False  # no arithmetic at all, so the function can run in any dtype
    # With `terms`: past this size a partial sum may overflow. A mean of 2**100 may come from a sum that does.
    largest: float = 2.0**100
    relative: bool = False  # no terms cancel, so even a few small results are not given the standard's `atol`


MOVED = Tolerance(noise=0, exact=True, moves=True)
EXACT = Tolerance(noise=0, exact=True)
CLOSE = Tolerance()
ROUNDED = Tolerance(noise=None)
SUM = Tolerance(terms=True)

# (rtol, atol) of Ascend's published precision standard. It has no figures for DOUBLE, where we allow for an operator
# that narrows its scalars to FLOAT, nor for complex numbers, which follow their parts. FLOAT4, FLOAT6 and HIFLOAT8
# get half of their widest step, which is what rounding to the nearest value needs.
STANDARD = {
    "FLOAT8_E8M0": (1.0, 0.0),
    "FLOAT4_E2M1": (2.0**-2, 2.0**-2),
    "FLOAT4_E1M2": (2.0**-3, 2.0**-3),
    "FLOAT6_E3M2": (2.0**-3, 2.0**-5),
    "FLOAT6_E2M3": (2.0**-4, 2.0**-4),
    "HIFLOAT8": (2.0**-2, 2.0**-16),
    "FLOAT8_E5M2": (2.0**-1, 2.0**-3),
    "FLOAT8_E4M3FN": (2.0**-2, 2.0**-4),
    "BF16": (2.0**-6, 2.0**-6),
    "FLOAT16": (2.0**-9, 2.0**-9),
    "COMPLEX32": (2.0**-9, 2.0**-9),
    "FLOAT": (2.0**-10, 2.0**-16),
    "COMPLEX64": (2.0**-10, 2.0**-16),
    "DOUBLE": (2.0**-20, 2.0**-24),
    "COMPLEX128": (2.0**-20, 2.0**-24),
}
ROUNDING = {"BF16": 2.0**-7, "FLOAT16": 2.0**-10}
_LARGEST = {dtype: float_limits(dtype)[0] for dtype in STANDARD}
_LEAST_NORMAL = {dtype: float_limits(dtype)[1] for dtype in STANDARD}
_MANY_RESULTS, _ALL_BUT_ZERO, _SHARE_OF_LARGEST = 32, 2.0**-32, 2.0**-5


def least_precise(dtypes: Iterable[str]) -> str | None:
    """The floating-point dtype with the fewest digits, if there is one."""
    present = set(dtypes)
    return next((dtype for dtype in STANDARD if dtype in present), None)


def noise_of(tolerance: Tolerance, working_dtype: str | None) -> float:
    return ROUNDING.get(working_dtype or "", FLOAT32_NOISE) if tolerance.noise is None else tolerance.noise


def widened(values: Array) -> Array:
    """As float64 or complex128, in which differences are taken."""
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def standard_allowance(values: Array, dtype: str, scale: float) -> Array:
    rtol, atol = STANDARD[dtype]
    allowance: Array = np.abs(values) * (rtol * scale) + atol * scale
    return allowance


def scaled_allowance(values: Array, dtype: str, scale: float, relative: bool) -> Array:
    """The standard, with a lower `atol` for an output that is small throughout, such as a long softmax.

    The standard's would let zeros pass there. A few results may be small by chance, and results that are all but 0
    come from terms that cancel: both keep the errors of their larger terms, and so keep the standard.
    """
    rtol, atol = STANDARD[dtype]
    sizes = np.abs(values)
    largest = sizes.max(initial=0, where=np.isfinite(sizes)) if relative or sizes.size >= _MANY_RESULTS else 0
    if largest > _ALL_BUT_ZERO:
        atol = min(atol, max(largest * _SHARE_OF_LARGEST, _LEAST_NORMAL[dtype]))
    allowance: Array = sizes * (rtol * scale) + atol * scale
    return allowance


def distance(first: Array, second: Array) -> Array:
    """Zero between equal values, NaNs among them, and infinite between a non-finite value and any other."""
    if first.dtype.kind in "iub" and second.dtype.kind in "iub":
        # float64 cannot tell large integers apart.
        return np.where(first == second, 0.0, np.maximum(np.abs(widened(first) - widened(second)), 1))
    first, second = widened(first), widened(second)
    gap = np.abs(first - second)
    return np.where((first == second) | (np.isnan(first) & np.isnan(second)), 0.0, np.where(gap == gap, gap, np.inf))


def out_of_range(values: Array, margin: Array, dtype: str) -> Array:
    """Where a value, give or take the margin, overflows the dtype or has no defined cast to it."""
    result: Array
    if DTYPES[dtype].kind == "bool" or values.dtype == bool:
        return np.zeros(values.shape, bool)
    if DTYPES[dtype].kind == "integer":
        least, greatest = integer_range(dtype)
        if values.dtype.kind in "iub":
            held = np.iinfo(values.dtype)
            result = (values < max(least, held.min)) | (values > min(greatest, held.max))
            result |= (margin > 0) & ((values - margin < least) | (values + margin > greatest))
        else:
            result = ~((values.real - margin > least - 1) & (values.real + margin < greatest + 1))
        return result
    size = np.abs(widened(values))
    result = np.where(
        np.isfinite(size), size + margin > _LARGEST[dtype], dtype not in HOLDING_NON_FINITE or values.dtype.kind == "c"
    )
    return result


# Complex arithmetic on infinities differs between libraries, and FLOAT8 casts may saturate.
HOLDING_NON_FINITE = ("BF16", "FLOAT16", "FLOAT", "DOUBLE")
