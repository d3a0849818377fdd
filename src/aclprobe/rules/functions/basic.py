"""Numbers and sequences."""

import math
from collections.abc import Iterable, Sequence
from string import ascii_lowercase
from typing import Any

from aclprobe.rules.functions.registry import Chance, Traits, bounded, register, rule_function

_LARGEST_PRODUCT = 512  # bytes of a Python integer


def _with_one_member(wanted: float, chance: Chance, values: Sequence[float]) -> tuple[float, ...]:
    members = list(values)
    members[int(chance() * len(members))] = wanted
    return tuple(members)


def _with_sum(wanted: float, chance: Chance, values: Sequence[float]) -> tuple[float, ...]:
    members = list(values)
    members[int(chance() * len(members))] += wanted - sum(members)
    return tuple(members)


_ROUNDING = Traits(passes_on="first operand")
_EXTREME = Traits(total=True, passes_on="any operand", inverse=_with_one_member)  # the inverse is for one sequence

register("all", all)
register("any", any)
register("finite", math.isfinite)
register("lower", str.lower)
register("upper", str.upper)
register("len", len, Traits(reads=(), total=True))
register("tuple", tuple, Traits(total=True, passes_on="first operand"))
register("abs", abs, Traits(passes_on="first operand"))
register("max", max, _EXTREME)
register("min", min, _EXTREME)
register("ceil", math.ceil, _ROUNDING)
register("floor", math.floor, _ROUNDING)
register("trunc", math.trunc, _ROUNDING)


@rule_function(Traits(inverse=_with_sum))
def sum_(values: Iterable[float]) -> float:
    return sum(values)


@rule_function(Traits(total=True))
def prod(values: Iterable[float]) -> float:
    product: float = 1
    for value in values:
        product *= +value  # the plus refuses a tuple, which would be repeated
        if product.__sizeof__() > _LARGEST_PRODUCT:
            raise OverflowError
    return product


@rule_function
def count(conditions: Iterable[object]) -> int:
    return sum(map(bool, conditions))


@rule_function(Traits(total=True))
def range_(first: int, stop: int | None = None) -> tuple[int, ...]:
    members = range(first) if stop is None else range(first, stop)
    bounded(len(members))
    return tuple(members)


@rule_function(Traits(total=True))
def zip_(*sequences: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
    return tuple(zip(*sequences, strict=False))


@rule_function
def full(length: int, value: float) -> tuple[float, ...]:
    return (+value,) * bounded(length)


@rule_function
def distinct(values: Sequence[Any]) -> bool:
    return len(set(values)) == len(values)


@rule_function
def same(values: Sequence[Any]) -> bool:
    return len(set(values)) <= 1


@rule_function(Traits(inverse=lambda wanted, chance, dividend, divisor: wanted * divisor))
def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


@rule_function(_ROUNDING)
def align(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


@rule_function
def lettered(equation: str) -> str:
    """An einsum equation with its letters renamed a, b, c and so on, in the order in which they first stand."""
    letters = "".join(dict.fromkeys(filter(str.isalpha, equation)))
    return equation.translate(str.maketrans(letters, ascii_lowercase[: len(letters)]))
