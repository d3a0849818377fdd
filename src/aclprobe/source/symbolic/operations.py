"""What each operation of a term means on known values, and how a rule writes it. It raises if it has no result."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.rules.functions import FUNCTIONS
from aclprobe.source.symbolic import platform

MAX_SEQUENCE = 4096


class Operation(NamedTuple):
    apply: Callable[..., Any]
    wording: str | None = None  # None where the rule language cannot say it
    precedence: int = 9


def _divide(dividend: Any, divisor: Any) -> Any:
    if isinstance(dividend, float) or isinstance(divisor, float):
        return dividend / divisor
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


def _checked(position: int, stop: int) -> int:
    if not 0 <= position < stop:
        raise IndexError(position)
    return position


def _store(members: tuple[Any, ...], position: int, value: Any) -> tuple[Any, ...]:
    return (*members[: _checked(position, len(members))], value, *members[position + 1 :])


def _resize(members: tuple[Any, ...], length: int, filler: Any) -> tuple[Any, ...]:
    return members[: _checked(length, MAX_SEQUENCE)] + (filler,) * (length - len(members))


def _multiply(first: Any, second: Any) -> Any:
    product = +first * +second
    _checked(abs(product), 1 << 128)
    return product


def _add(first: Any, second: Any) -> Any:
    total = first + second
    if isinstance(total, str | tuple):
        _checked(len(total), MAX_SEQUENCE)
    return total


def _unsqueeze(shape: tuple[int, ...], axes: int | tuple[int, ...]) -> tuple[int, ...]:
    listed = axes if isinstance(axes, tuple) else (axes,)
    rank = _checked(len(shape) + len(listed), 9)
    added = {_checked(axis + rank * (axis < 0), rank) for axis in listed}
    _checked(len(listed), len(added) + 1)
    sizes = list(shape)
    return tuple([1 if axis in added else sizes.pop(0) for axis in range(rank)])


def _lookup(pairs: tuple[tuple[Any, Any], ...], key: Any) -> Any:
    return dict(pairs)[key]


def _not_evaluated(value: Any) -> Any:
    raise ValueError("how the toolkit prints a value is not modelled")


OPERATIONS = {
    "==": Operation(operator.eq, "{} == {}", 4),
    "!=": Operation(operator.ne, "{} != {}", 4),
    "<": Operation(operator.lt, "{} < {}", 4),
    "<=": Operation(operator.le, "{} <= {}", 4),
    ">": Operation(operator.gt, "{} > {}", 4),
    ">=": Operation(operator.ge, "{} >= {}", 4),
    "in": Operation(lambda member, members: member in members, "{} in {}", 4),
    "not in": Operation(lambda member, members: member not in members, "{} not in {}", 4),
    "null": Operation(lambda pointer: pointer is None, "{} is None", 4),
    "not null": Operation(lambda pointer: pointer is not None, "{} is not None", 4),
    "not": Operation(operator.not_, "not {}", 3),
    "+": Operation(_add, "{} + {}", 5),
    "-": Operation(operator.sub, "{} - {}", 5),
    "*": Operation(_multiply, "{} * {}", 6),
    "/": Operation(_divide, "{} // {}", 6),
    "%": Operation(lambda dividend, divisor: dividend - divisor * _divide(dividend, divisor), "{} % {}", 6),
    "&": Operation(operator.and_),
    "|": Operation(operator.or_),
    "^": Operation(operator.xor),
    "<<": Operation(lambda value, bits: _multiply(value, 1 << _checked(bits, 64))),
    ">>": Operation(operator.rshift),
    "unsigned": Operation(lambda value, modulus: int(value) % modulus, "{} % {}", 6),
    "float": Operation(float, "{}"),
    "trunc": Operation(math.trunc, "trunc({})"),
    "floor": Operation(lambda value: float(math.floor(value)), "floor({})"),
    "ceil": Operation(lambda value: float(math.ceil(value)), "ceil({})"),
    "abs": Operation(abs, "abs({})"),
    "min": Operation(min, "min({}, {})"),
    "max": Operation(max, "max({}, {})"),
    "finite": Operation(math.isfinite, "finite({})"),
    "shape": Operation(operator.attrgetter("shape"), "{}.shape"),
    "storage": Operation(lambda tensor: tensor.storage if tensor.format in PRIVATE_FORMATS else tensor.shape),
    "dtype": Operation(lambda tensor: platform.DTYPE[tensor.dtype], "{}.dtype"),
    "format": Operation(lambda tensor: platform.FORMAT[tensor.format], "{}.format"),
    "value": Operation(operator.attrgetter("value"), "{}.value"),
    "strides": Operation(operator.attrgetter("view_strides"), "{}.strides"),
    "offset": Operation(operator.attrgetter("offset"), "{}.offset"),
    "contiguous": Operation(operator.attrgetter("contiguous"), "{}.contiguous"),
    "dtype named": Operation(platform.DTYPE.__getitem__, "{}"),
    "len": Operation(len, "len({})"),
    "prod": Operation(math.prod, "prod({})"),
    "index": Operation(lambda members, position: members[_checked(position, len(members))], "{}[{}]"),
    "first": Operation(lambda members, length: members[: _checked(length, len(members) + 1)], "{}[:{}]"),
    "append": Operation(lambda members, member: _add(members, (member,)), "{} + ({},)", 5),
    "tuple": Operation(lambda *members: members),
    "varied": Operation(lambda tensors: len({tensor.dtype for tensor in tensors}) > 1),
    "unsqueeze": Operation(_unsqueeze),
    "store": Operation(_store, "with_size({}, {}, {})"),
    "resize": Operation(_resize),
    "lookup": Operation(_lookup),
    "broadcastable": Operation(FUNCTIONS["broadcastable"], "broadcastable({}, {})"),
    "broadcast": Operation(FUNCTIONS["broadcast"], "broadcast({}, {})"),
    "reduced": Operation(FUNCTIONS["reduced"], "reduced({}, {}, {})"),
    "permuted": Operation(FUNCTIONS["permuted"], "permuted({}, {})"),
    "text": Operation(_not_evaluated),
    "pointer": Operation(lambda target: target, "{}"),
    "upper": Operation(str.upper, "upper({})"),
    "lower": Operation(str.lower, "lower({})"),
    "dense strides": Operation(
        lambda shape: tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))]),
        "tuple(prod(({0})[s_ + 1:]) for s_ in range(len({0})))",
    ),
    "position": Operation(str.find),
    "place": Operation(tuple.index),
    "sum": Operation(sum, "sum({})"),
    "joined": Operation(_add, "{} + {}", 5),
    "after": Operation(lambda members, count: members[_checked(count, MAX_SEQUENCE) :], "{}[{}:]"),
    "promote": Operation(platform.promote, "promote({}, {})"),
    "can_cast": Operation(platform.can_cast, "can_cast({}, {})"),
    "bytes": Operation(platform.dtype_bytes, "bits({}) // 8", 6),
}
