"""C++'s operators and conversions on terms. Unsigned types matter: they turn `axis < rank` into a lower bound too."""

import re

from aclprobe.source.symbolic.platform import Enumerator
from aclprobe.source.symbolic.terms import (
    SymbolicTerm,
    Value,
    all_of,
    any_of,
    choose,
    intern,
    is_array,
    is_boolean,
    is_known,
    is_null,
    is_op,
    length,
    make,
    member,
    negate,
    opaque,
    pointed_to,
    reads,
    truth,
)
from aclprobe.source.symbolic.values import Position

WORD = 1 << 64
_LONGEST_CHAIN = 24
_ORDERINGS = frozenset({"<", "<=", ">", ">="})
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_SIGNED = re.compile(r"int(\d+_t)?|long(long)?(int)?|short|ssize_t")
_UNSIGNED = {"size_t": WORD, "uint64_t": WORD, "uint32_t": 1 << 32, "unsigned": 1 << 32, "unsignedint": 1 << 32}
_NOT_NUMBERS = (tuple, str, Position, type(None))
_NEVER_NEGATIVE = frozenset({"len", "abs", "unsigned", "bytes", "dtype", "format"})


class Size(int):
    """A constant of a 64-bit unsigned type."""


def is_natural(value: Value, depth: int = 3) -> bool:
    """Whether it is certainly an integer that is not negative."""
    if type(value) is not SymbolicTerm:
        return isinstance(value, int) and value >= 0
    if value.op == "prod" and is_op(value.args[0], "each"):
        return is_natural(value.args[0].args[-1], depth)
    if value.op == "prod":
        return True
    if value.op == "index":
        return is_op(value.args[0], "shape") or is_op(value.args[0], "storage")
    if value.op == "variable":
        return bool(value.args[1])
    if value.op in ("+", "*", "/"):
        return depth > 0 and is_natural(value.args[0], depth - 1) and is_natural(value.args[1], depth - 1)
    return value.op in _NEVER_NEGATIVE


def unsigned(value: Value, modulus: int = WORD) -> Value:
    value = signed(value)
    if type(value) is int and modulus == WORD:
        return Size(value % WORD)
    return make("unsigned", value, modulus)


def signed(value: Value) -> Value:
    if type(value) is not SymbolicTerm:
        return int(value) - (WORD if value >= WORD // 2 else 0) if type(value) is Size else value
    if value.op == "if" and (_is_size(value.args[1]) or _is_size(value.args[2])):
        return choose(value.args[0], *map(signed, value.args[1:]))
    return value.args[0] if value.op == "unsigned" and value.args[1] == WORD else value


def size(members: Value) -> Value:
    return unsigned(length(members))


def _is_size(value: Value) -> bool:
    return value.op == "unsigned" and value.args[1] == WORD if type(value) is SymbolicTerm else type(value) is Size


def is_real(value: Value, depth: int = 3) -> bool:
    """Whether it has a floating-point type."""
    if type(value) is not SymbolicTerm:
        return type(value) is float
    if value.op == "param":
        return value.args[2] in ("float", "double")
    if value.op in ("+", "-", "*", "/", "if", "min", "max", "abs"):
        return depth > 0 and any(is_real(arg, depth - 1) for arg in value.args)
    return value.op in ("float", "floor", "ceil")


def convert(value: Value, type_name: str) -> Value:
    """Converts to a C++ type. Only conversions between number types change the value."""
    if type_name == "bool":
        return truth(value)
    if type_name == "string":
        return pointed_to(value)
    if isinstance(value, _NOT_NUMBERS) or type(value) is Enumerator:
        return value
    if is_op(value, "param") and is_array(value) and (type_name in _UNSIGNED or _SIGNED.fullmatch(type_name)):
        value = member(value, 0)  # from `*data`
    if type_name in ("float", "double"):
        return value if is_real(value) else make("float", signed(value))
    if type_name in _UNSIGNED:
        return unsigned(value, _UNSIGNED[type_name])
    if _SIGNED.fullmatch(type_name):
        return make("trunc", value) if is_real(value) else signed(value)
    return value


def _without_cast(value: Value) -> Value:
    """The value without its conversion to unsigned, where it cannot be negative anyway."""
    if type(value) is SymbolicTerm:
        return value.args[0] if value.op == "unsigned" and is_natural(value.args[0]) else value
    return int(value) if type(value) is Size else value


def _is_choice_of_constants(value: Value) -> bool:
    """Such as an enumerator that a chain of `if` has set. Its last alternative may be unknown."""
    for _ in range(_LONGEST_CHAIN):
        if not is_op(value, "if"):
            return _is_constant(value) or is_op(value, "opaque")
        _, first, second = value.args
        if not (_is_constant(first) or _is_constant(second)):
            return False
        value = second if _is_constant(first) else first
    return False


def _is_constant(value: Value) -> bool:
    return is_known(value.args[0] if is_op(value, "lookup") else value)


def _compare(op: str, left: Value, right: Value) -> Value:
    if left is None or right is None:
        if isinstance(left, int) or isinstance(right, int):  # from a function that was taken to return nothing
            return opaque()
        missing = is_null(right if left is None else left)
        return missing if op == "==" else negate(missing)
    if type(left) is Position and type(right) is Position and op in ("==", "!="):
        found = left.found if left.found is not None else right.found
        if found is not None and (left.at_end or right.at_end):
            return negate(found) if op == "==" else found
    if is_op(left, "param") and is_array(left) and not is_array(right):  # from `*data`
        left = member(left, 0)
    if is_op(left, "not zero") and right == 0 and op in ("==", "!="):  # an error status that is not known
        return op == "!="
    if left is right and is_op(left, "dtype"):
        return op in ("==", "<=", ">=")
    if is_known(left) and not is_known(right):
        op, left, right = _MIRRORED[op], right, left
    if is_op(left, "if") and is_known(right) and _is_choice_of_constants(left):
        return choose(left.args[0], *(_compare(op, arm, right) for arm in left.args[1:]))
    if is_op(left, "strcmp") and right == 0 and op in ("==", "!="):
        return make(op, *left.args)
    if is_op(left, "position") and right == -1 and op in ("==", "!="):
        return make("not in" if op == "==" else "in", left.args[1], left.args[0])
    if op not in _ORDERINGS:
        left, right = signed(left), signed(right)
    elif (_is_size(left) or _is_size(right)) and not (is_real(left) or is_real(right)):
        left, right = unsigned(left), unsigned(right)
    return make(op, _without_cast(left), _without_cast(right))


def is_text(value: Value) -> bool:
    """Whether it is a literal string, a printed value, or a sum of these."""
    return type(value) is str or is_op(value, "text") or (is_op(value, "+") and is_text(value.args[1]))


def as_text(value: Value) -> Value:
    """The value as it is printed. An unknown one stays apart from the text around it, so a message keeps its words."""
    if is_text(value):
        return value
    return intern("text", (value if type(value) is SymbolicTerm or is_known(value) else opaque(),))


def compare_strings(left: Value, right: Value) -> Value:
    return int(left != right) if is_known((left, right)) else intern("strcmp", (left, right))


def binary(op: str, left: Value, right: Value) -> Value:
    if op in _MIRRORED:
        return _compare(op, left, right)
    if op == "+" and (is_text(left) or is_text(right)) and not is_known((left, right)):
        return intern("+", (as_text(left), as_text(right)))
    if op == "<<" and is_text(left):  # a string stream
        return binary("+", left, as_text(right))
    if op in ("&", "|") and is_boolean(left) and is_boolean(right):
        return (all_of if op == "&" else any_of)((left, right))
    if op == "+" and is_op(left, "param") and is_array(left):  # the end of a range that starts at the array
        return Position(make("first", left, signed(right)), at_end=True)
    if op not in "+-*/%&|^<<>>" or isinstance(left, tuple) or (is_op(left, "param") and left.args[2].endswith("array")):
        return opaque(reads((left, right)))
    if (_is_size(left) or _is_size(right)) and not (is_real(left) or is_real(right)):
        return unsigned(make(op, signed(left), signed(right)))
    return make(op, _without_cast(left), _without_cast(right))


def unary(op: str, value: Value) -> Value:
    if op == "!":
        return negate(binary("!=", value, 0) if is_op(value, "strcmp") else truth(value))
    if op == "~":
        return binary("-", -1, value)
    return binary("-", 0, value) if op == "-" else value
