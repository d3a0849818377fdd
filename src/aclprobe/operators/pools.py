"""Test values. Each style and dtype has one fixed pool, and a tensor is a slice of it: seeding a generator for each
call would cost more than the call."""

from functools import cache

import numpy as np

from aclprobe.acl.arrays import NUMPY_DTYPES, Array
from aclprobe.acl.call import STYLES
from aclprobe.acl.dtypes import DTYPES, integer_range
from aclprobe.acl.storage import float_limits, rounded

LENGTH = 8191  # a prime, so that the rows of a larger tensor do not repeat in step with a tile


def take(pool: Array, start: int, shape: tuple[int, ...], size: int) -> Array:
    start %= LENGTH
    if size <= LENGTH:
        return pool[start : start + size].reshape(shape).copy()
    return np.tile(pool[start : start + LENGTH], size // LENGTH + 1)[:size].reshape(shape)


def spoilt(values: Array, choice: int) -> Array:
    """A copy with inf, -inf or NaN in one to three places. One is often the last, where a kernel's tail code runs."""
    values = values.copy()
    specials = (np.nan, np.inf, np.nan, -np.inf)
    fractions = take(uniform_pool(0, 1, "DOUBLE"), choice, (3,), 3)
    for number in range(min(1 + choice % 3, values.size)):
        is_last = number == 0 and choice // 3 % 3 == 0
        values.flat[-1 if is_last else int(fractions[number] * values.size)] = specials[(choice // 9 + number) % 4]
    return values


@cache
def styled_pool(style: str, dtype: str) -> Array:
    kind = DTYPES[dtype].kind
    # RandomState's streams are frozen, so a seed means the same values under every NumPy release.
    random = np.random.RandomState(STYLES.index(style))
    values: Array
    if kind == "bool":
        values = random.rand(LENGTH) < {"positive": 0.97, "ties": 0.05}.get(style, 0.5)
        values = np.arange(LENGTH) % 2 == 0 if style == "counting" else values
    elif kind == "integer":
        values = _integers(random, style, dtype)
    elif kind == "complex":
        style = style if style in STYLES[:4] else "plain"
        values = _floats(random, style, "FLOAT") + 1j * np.roll(_floats(random, style, "FLOAT"), 1)
    else:
        values = _floats(random, style, dtype)
    return _doubled(values, dtype)


@cache
def uniform_pool(low: float, high: float, dtype: str, signed: bool = False) -> Array:
    random = np.random.RandomState(len(STYLES))
    values: Array = random.uniform(low, high, LENGTH)
    if DTYPES[dtype].kind in ("integer", "bool"):
        least, greatest = integer_range(dtype)
        first = min(max(int(np.ceil(low)), least), greatest)
        values = random.randint(first, max(first, min(int(high), greatest)) + 1, LENGTH)
        signed &= least < 0
    return _doubled(values * random.choice([-1, 1], LENGTH) if signed else values, dtype)


def _doubled(values: Array, dtype: str) -> Array:
    """Twice over, so that a slice can start anywhere."""
    return np.tile(rounded(values, dtype), 2)


def _sprinkle(random: "np.random.RandomState", values: Array, special: Array, share: float) -> Array:
    return np.where(random.rand(LENGTH) < share, random.choice(special, LENGTH), values)


def _integers(random: "np.random.RandomState", style: str, dtype: str) -> Array:
    least, greatest = integer_range(dtype)
    numpy_dtype = NUMPY_DTYPES[dtype]
    if style == "counting":
        return np.arange(LENGTH) % min(61, greatest) + 1
    if style == "large":
        # Every width of number, so that each narrower intermediate overflows somewhere.
        values = random.randint(least, greatest, LENGTH, numpy_dtype)
        shifted: Array = values >> random.randint(1, DTYPES[dtype].bits * 3 // 4, LENGTH).astype(numpy_dtype)
        return shifted
    low, high = {"ties": (-2, 2), "positive": (1, 100)}.get(style, (-20, 20))
    values = random.randint(max(low, least), min(high, greatest) + 1, LENGTH).astype(numpy_dtype)
    if style == "extreme":
        return _sprinkle(random, values, np.array([least, least + 1, 0, 1, greatest - 1, greatest], numpy_dtype), 0.4)
    return values


def _floats(random: "np.random.RandomState", style: str, dtype: str) -> Array:
    largest, smallest = float_limits("FLOAT" if dtype == "DOUBLE" else dtype)
    if dtype == "FLOAT8_E8M0":
        powers: Array = 2.0 ** random.randint(-4, 5, LENGTH)
        return powers
    if DTYPES[dtype].bits < 8 and style != "ties":  # the ranges of the styles would leave most at the largest value
        return random.uniform(0.25 if style in ("counting", "positive") else -largest, largest, LENGTH)
    if style == "counting":
        return np.arange(LENGTH) % 61 + 1.0
    if style == "ties":
        return random.randint(-4, 5, LENGTH) / 2
    if style == "positive":
        return random.uniform(0.5, 4, LENGTH)
    if style == "large":
        # Mostly of one sign, so that the sum of a few leaves FLOAT16's range.
        top = min(largest * 0.9, 2.0**20)
        return top * random.uniform(0.1, 1, LENGTH) ** 3 * np.where(random.rand(LENGTH) < 0.8, 1, -1)
    values = random.uniform(-5, 5, LENGTH)
    values[np.abs(values) < 0.02] = 0  # never a denormal, which a device may flush
    if style == "extreme":
        special = np.array([0, 1, 20, 100, largest, largest / 4, smallest * 4, 2.0**-6])
        return _sprinkle(random, values, np.concatenate([special, -special[1:]]), 0.4)
    if style == "nonfinite" and DTYPES[dtype].bits > 8:
        return _sprinkle(random, values, np.array([np.inf, -np.inf, np.nan, 0, -0.0]), 0.15)
    return values
