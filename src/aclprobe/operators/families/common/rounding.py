"""The values that a dtype of 8 bits or fewer can hold, and the ways of rounding to them."""

from typing import Any, NamedTuple

import numpy as np

from aclprobe.acl.dtypes import integer_range


class _NarrowFloat(NamedTuple):
    largest: float
    fraction_bits: int
    least_exponent: int  # below this power of two the steps stay the same


NARROW_FLOATS = {
    "FLOAT8_E5M2": _NarrowFloat(57344, 2, -14),
    "FLOAT8_E4M3FN": _NarrowFloat(448, 3, -6),
    "HIFLOAT8": _NarrowFloat(32768, 3, -22),
    "FLOAT6_E3M2": _NarrowFloat(28, 2, -2),
    "FLOAT6_E2M3": _NarrowFloat(7.5, 3, 0),
    "FLOAT4_E2M1": _NarrowFloat(6, 1, 0),
    "FLOAT4_E1M2": _NarrowFloat(1.75, 2, 0),
}
_HIFLOAT8_BIT_LOSSES = (4, 8, 16)  # from each of these sizes of the exponent on, there is one fraction bit less


def _half_away_from_zero(values: Any) -> Any:
    whole = np.trunc(values)
    return whole + np.trunc(2 * (values - whole))


# "hybrid" is for HIFLOAT8: like "round" where all fraction bits are there, and either way elsewhere.
ROUNDINGS: dict[str, Any] = {
    "rint": np.rint,
    "round": _half_away_from_zero,
    "hybrid": _half_away_from_zero,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
}


def value_range(dtype: str) -> tuple[float, float]:
    if dtype in NARROW_FLOATS:
        return -NARROW_FLOATS[dtype].largest, NARROW_FLOATS[dtype].largest
    return integer_range(dtype)


def floor_log2(values: Any) -> Any:
    """Exact, also just below a power of two."""
    return np.frexp(values)[1] - 1


def rounded(values: Any, dtype: str, rounding: str = "rint") -> Any:
    """Rounded and saturated, but still as wide floats. NaN becomes 0."""
    least, greatest = value_range(dtype)
    values = np.where(values == values, np.clip(values, least, greatest), 0)
    if dtype not in NARROW_FLOATS:
        return ROUNDINGS[rounding](values.astype(np.float64))
    _, bits, least_exponent = NARROW_FLOATS[dtype]
    exponent = np.maximum(floor_log2(values), least_exponent)
    step = exponent - bits
    if dtype == "HIFLOAT8":
        step = step + np.searchsorted(_HIFLOAT8_BIT_LOSSES, np.abs(exponent), "right").astype(step.dtype)
    return np.ldexp(ROUNDINGS[rounding](np.ldexp(values, -step)), step)


def rounded_range(low: Any, high: Any, dtype: str, rounding: str) -> tuple[Any, Any]:
    """The least and the greatest result of rounding a value between `low` and `high`."""

    def bound(values: Any, outwards: str) -> Any:
        result = rounded(values, dtype, rounding)
        if rounding != "hybrid":
            return result
        return np.where(np.abs(floor_log2(values)) < _HIFLOAT8_BIT_LOSSES[0], result, rounded(values, dtype, outwards))

    return bound(low, "floor"), bound(high, "ceil")
