"""Symbolic values. A known value is a plain number, string, None or tuple; anything else about a call is a term.

Equal terms are one object. A term's `reads` is a mask: it has one bit for each aspect (null, dtype, format, shape or
value) of each parameter that the term depends on. An "opaque" term is a value of which only the mask is known.
"""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, wraps
from itertools import count
from typing import Any, TypeVar, cast

from aclprobe.acl.kinds import POINTER_KINDS
from aclprobe.rules.language import NOT_APPLICABLE
from aclprobe.source.symbolic.operations import OPERATIONS

Value = Any
MAX_PARAMS = 96
ASPECTS = ("null", "dtype", "format", "shape", "value")
_EVERY = {name: sum(1 << at * len(ASPECTS) + bit for at in range(MAX_PARAMS)) for bit, name in enumerate(ASPECTS)}
EVERYTHING = sum(_EVERY.values())
LOOP = EVERYTHING + 1  # and the bits above it, for the variables of nested loops
MAX_LOOP_NESTING = 2  # of loops that have a symbolic index

_KNOWN = (int, float, str, type(None))
_OPPOSITE = {"==": "!=", "<": ">=", ">": "<=", "in": "not in", "null": "not null"}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}
_BOOLEAN = frozenset({*_OPPOSITE, "not", "and", "or", "any", "can_cast", "broadcastable", "contiguous", "finite"}) | {
    "small part"
}
_SEQUENCE = frozenset({"shape", "storage", "first", "append", "store", "resize", "each", "joined"})
_FOLDED_INTO_TABLES = frozenset({"==", "!=", "in", "not in", "len", "lookup", "place"})
_ASPECT_OF = {"strides": "shape", "offset": "shape", "contiguous": "shape"}


class SymbolicTerm:
    __slots__ = ("args", "negation", "op", "reads", "worded")

    def __init__(self, op: str, args: tuple[Value, ...], reads: int) -> None:
        self.op = op
        self.args = args
        self.reads = reads
        self.negation: Value = None
        self.worded: Any = None  # kept by `wording`


class Composite:
    """A value that only exists while the code is followed, such as an object."""

    def reads(self) -> int:
        return 0


_terms: dict[tuple[Any, ...], SymbolicTerm] = {}
_answers: dict[tuple[Any, ...], Value] = {}
_serial = count()
_Function = TypeVar("_Function", bound=Callable[..., Any])


def forget_terms() -> None:
    _terms.clear()
    _answers.clear()


def once_per_choice(function: _Function) -> _Function:
    """For a function that goes into both arms of a choice. Arms share parts, which would take exponential time."""

    @wraps(function)
    def remembering(value: Value, *rest: Value) -> Value:
        if type(value) is not SymbolicTerm or value.op != "if":
            return function(value, *rest)
        key = function, value, *rest
        if key not in _answers:
            _answers[key] = function(value, *rest)
        return _answers[key]

    return cast(_Function, remembering)


@cache
def param_mask(position: int, aspect: str | None = None) -> int:
    every = (1 << len(ASPECTS)) - 1 << position * len(ASPECTS)
    return every & _EVERY[aspect] if aspect else every


def all_params(count: int) -> int:
    return (1 << count * len(ASPECTS)) - 1


@lru_cache(maxsize=1 << 12)
def positions(mask: int) -> tuple[int, ...]:
    """The positions of the parameters that have a bit in the mask."""
    stop = (mask & EVERYTHING).bit_length() // len(ASPECTS) + 1
    return tuple([position for position in range(min(stop, MAX_PARAMS)) if mask & param_mask(position)])


@cache
def aspects_mask(*aspects: str) -> int:
    return sum(_EVERY[aspect] for aspect in aspects)


def reads(value: Value) -> int:
    """The mask of what a value depends on."""
    if type(value) is SymbolicTerm:
        return value.reads
    mask = 0
    if isinstance(value, tuple):
        for member in value:
            if type(member) is not int:
                mask |= member.reads if type(member) is SymbolicTerm else reads(member)
    return value.reads() if isinstance(value, Composite) else mask


def is_known(value: Value) -> bool:
    if type(value) is SymbolicTerm:
        return False
    return isinstance(value, _KNOWN) or (isinstance(value, tuple) and all(map(is_known, value)))


def is_op(value: Value, op: str) -> bool:
    return type(value) is SymbolicTerm and value.op == op


def intern(op: str, args: tuple[Value, ...], mask: int | None = None) -> SymbolicTerm:
    key = (op, args, *map(type, args))
    term = _terms.get(key)
    if term is None:
        term = _terms[key] = SymbolicTerm(op, args, reads(args) if mask is None else mask)
    return term


def opaque(mask: int = 0) -> SymbolicTerm:
    """An unknown value that depends on `mask`, such as the result of code that was not followed."""
    return intern("opaque", (mask,), mask)


def param(position: int, name: str, kind: str) -> SymbolicTerm:
    return intern("param", (position, name, kind), param_mask(position, None if kind in POINTER_KINDS else "value"))


def tensor(shape: Value, dtype: Value, format_: Value, missing: Value = False, **others: Value) -> SymbolicTerm:
    """A tensor that phase 1 made. Each is distinct, because it may be changed later."""
    return intern("tensor", (shape, dtype, format_, missing, next(_serial), tuple(others.items())))


def given_attribute(owner: Value, name: str) -> Value:
    """One of the other attributes with which a tensor was made, or None."""
    return dict(owner.args[5]).get(name) if is_op(owner, "tensor") else None


def make(op: str, *args: Value) -> Value:
    """Applies an operation: computes it if all arguments are known, and otherwise gives a term."""
    known = True
    for arg in args:
        if arg.op == "opaque" if type(arg) is SymbolicTerm else isinstance(arg, Composite):
            return opaque(reads(args))
        known = known and type(arg) is not SymbolicTerm and is_known(arg)
    if not known:
        if all(_is_by_part(arg) or isinstance(arg, int) for arg in args):
            return by_part(*(make(op, *[arg.args[at] if _is_by_part(arg) else arg for arg in args]) for at in (1, 2)))
        return _through_table(op, args) if op in _FOLDED_INTO_TABLES else intern(op, args)
    try:
        return OPERATIONS[op].apply(*args)
    except NOT_APPLICABLE:
        return opaque()


def _through_table(op: str, args: tuple[Value, ...], depth: int = 3) -> Value:
    """An operation on what is looked up in a constant map becomes one lookup, of the results for each key."""
    [at, *others] = [at for at, arg in enumerate(args) if not is_known(arg)]
    operand = args[at]
    if others or not _is_looked_up(operand, depth):
        return intern(op, args)

    def applied(value: Value) -> Value:
        return make(op, *args[:at], value, *args[at + 1 :])

    if operand.op == "if":
        return choose(operand.args[0], *map(applied, operand.args[1:]))
    pairs, key = operand.args
    results = tuple([(each, result) for each, value in pairs if is_known(result := applied(value))])
    if op in _BOOLEAN:
        keys = tuple([each for each, result in results if result])
        return bool(keys) and make("in", key, keys)
    return make("lookup", results, key)


def _is_looked_up(value: Value, depth: int) -> bool:
    if is_op(value, "if"):
        return depth > 0 and any(_is_looked_up(arm, depth - 1) for arm in value.args[1:])
    return is_op(value, "lookup") and isinstance(value.args[0], tuple) and is_known(value.args[0])


def by_part(smallest: Value, largest: Value) -> Value:
    """A number that differs between the parts of one SoC. A test of it is known where it is the same at both ends."""
    return choose(intern("small part", ()), smallest, largest)


def _is_by_part(value: Value) -> bool:
    return is_op(value, "if") and value.args[0].op == "small part" and is_known(value.args[1:])


def _root(value: Value) -> SymbolicTerm | None:
    """The parameter that the value is, or is a member of."""
    while is_op(value, "index"):
        value = value.args[0]
    return value if is_op(value, "param") else None


def _reading_aspect(op: str, owner: Value, aspect: str) -> Value:
    """An operation that reads one aspect of a parameter or of a member of one."""
    root = _root(owner)
    if root is None and is_op(owner, "index"):
        return intern(op, (owner,))
    if root is None:
        return opaque(reads(owner) & ~(0 if aspect == "null" else EVERYTHING ^ aspects_mask(aspect, "value")))
    return intern(op, (owner,), owner.reads & ~root.reads | root.reads & _EVERY[aspect])


@once_per_choice
def attribute(owner: Value, name: str) -> Value:
    if is_op(owner, "if"):
        test, first, second = owner.args
        if first is None or second is None:
            return attribute(first or second, name)
        return choose(test, attribute(first, name), attribute(second, name))
    if is_op(owner, "tensor") and name in ("shape", "dtype", "format"):
        return owner.args[("shape", "dtype", "format").index(name)]
    if is_op(owner, "tensor") and name == "contiguous":
        return True
    return _reading_aspect(name, owner, _ASPECT_OF.get(name, name))


@once_per_choice
def _is_choice_of_tuples(value: Value) -> bool:
    return is_op(value, "if") and any(isinstance(arm, tuple) or _is_choice_of_tuples(arm) for arm in value.args[1:])


@once_per_choice
def length(members: Value) -> Value:
    if isinstance(members, tuple | str):
        return len(members)
    if _is_choice_of_tuples(members) or (is_op(members, "if") and is_tensor_list(members)):
        test, first, second = members.args
        return length(first or second) if None in (first, second) else choose(test, length(first), length(second))
    if is_op(members, "resize") or is_op(members, "first"):
        return members.args[1]
    if (
        is_op(members, "each")
        and members.args[1] == 0
        and members.args[3] is True
        and (is_op(members.args[2], "len") or is_tensor_list(members))
    ):
        return members.args[2]
    if is_op(members, "store"):
        return length(members.args[0])
    return _reading_aspect("len", members, "value") if is_op(members, "param") else make("len", members)


@once_per_choice
def _holds_tensors(value: Value) -> bool:
    if is_op(value, "if"):
        return _holds_tensors(value.args[2] if is_op(value.args[1], "opaque") else value.args[1] or value.args[2])
    return is_op(value, "tensor") or (type(value) is tuple and any(map(_holds_tensors, value[:1])))


def is_tensor_list(value: Value) -> bool:
    if is_op(value, "if"):
        return is_tensor_list(value.args[1] or value.args[2])
    if is_op(value, "each"):
        return is_op(value.args[-1], "tensor")
    return is_op(value, "param") and value.args[2] == "tensor_list"


@once_per_choice
def is_array(value: Value) -> bool:
    """Whether it is certainly a sequence."""
    if is_op(value, "if"):
        return is_array(value.args[1]) or is_array(value.args[2])
    if is_op(value, "param"):
        return bool(value.args[2].endswith("_array"))
    return type(value) is tuple or (type(value) is SymbolicTerm and value.op in _SEQUENCE)


@once_per_choice
def member(members: Value, position: Value) -> Value:
    if isinstance(members, tuple) and isinstance(position, int):
        return members[position] if 0 <= position < len(members) else opaque(reads(members))
    if _is_choice_of_tuples(members) and (isinstance(position, int) or _holds_tensors(members)):
        return choose(members.args[0], *(member(arm, position) for arm in members.args[1:]))
    if type(members) is tuple and _holds_tensors(members):
        # A tensor that phase 1 made has attributes, but no value that could be looked up later.
        found: Value = opaque(reads(members))
        for at in reversed(range(len(members))):
            found = choose(make("==", position, at), members[at], found)
        return found
    if is_op(members, "if") and is_tensor_list(members):
        test, first, second = members.args
        return choose(test, *(None if arm is None else member(arm, position) for arm in (first, second)))
    if is_op(members, "lookup") and isinstance(members.args[0], tuple) and isinstance(position, int):
        pairs, key = members.args
        return make("lookup", tuple([(member(pair, 0), member(member(pair, 1), position)) for pair in pairs]), key)
    if is_op(members, "each") and is_op(members.args[-1], "tensor"):
        return substituted(members.args[-1], members.args[0], position)
    if is_op(members, "first") or (is_op(members, "resize") and _holds_tensors(members.args[0])):
        return member(members.args[0], position)
    if is_op(members, "store") and isinstance(position, int) and isinstance(members.args[1], int):
        return members.args[2] if members.args[1] == position else member(members.args[0], position)
    if is_op(members, "param") and members.args[2].endswith("_array") and not is_op(position, "opaque"):
        return intern("index", (members, position), members.reads & _EVERY["value"] | reads(position))
    return make("index", members, position)


@once_per_choice
def is_null(pointer: Value) -> Value:
    if type(pointer) is not SymbolicTerm:
        return pointer is None
    if pointer.op == "if":
        return choose(pointer.args[0], is_null(pointer.args[1]), is_null(pointer.args[2]))
    if pointer.op == "tensor":
        return pointer.args[3]
    if pointer.op == "param" and not is_pointer(pointer):
        return False
    if _root(pointer) or pointer.op in ("opaque", "index"):
        return _reading_aspect("null", pointer, "null")
    return False


def pointer_to(value: Value) -> SymbolicTerm:
    """A pointer that is not null, and through which nothing is written."""
    return intern("pointer", (value,))


@once_per_choice
def pointed_to(value: Value) -> Value:
    """What a "pointer" term points to, where it is not null. Any other value stays as it is."""
    if is_op(value, "if") and is_pointer(value):
        test, first, second = value.args
        targets = pointed_to(first), pointed_to(second)
        if targets[0] is not first or targets[1] is not second:
            return targets[first is None] if first is None or second is None else choose(test, *targets)
    return value.args[0] if is_op(value, "pointer") else value


@once_per_choice
def is_pointer(term: SymbolicTerm) -> bool:
    if term.op == "if":
        return any(arm is None or (type(arm) is SymbolicTerm and is_pointer(arm)) for arm in term.args[1:])
    root = _root(term)
    if root is None:
        return term.op in ("tensor", "pointer")
    kind: str = root.args[2]
    return kind.endswith("_list") or (root is term and kind in POINTER_KINDS)


def is_boolean(value: Value) -> bool:
    return type(value) is bool or (type(value) is SymbolicTerm and value.op in _BOOLEAN)


def truth(value: Value) -> Value:
    """The value as a C++ condition."""
    if type(value) is not SymbolicTerm:
        return bool(value) if isinstance(value, int | float) else value is not None
    if value.op in _BOOLEAN or value.op == "opaque" or (value.op == "param" and value.args[2] == "bool"):
        return value
    if value.op == "if":
        return choose(value.args[0], truth(value.args[1]), truth(value.args[2]))
    return negate(is_null(value)) if is_pointer(value) else make("!=", value, 0)


def negate(test: Value) -> Value:
    if type(test) is not SymbolicTerm:
        return not test
    if test.negation is None:
        if test.op in _OPPOSITE:
            test.negation = intern(_OPPOSITE[test.op], test.args, test.reads)
        elif test.op in ("and", "or"):
            test.negation = intern("or" if test.op == "and" else "and", tuple(map(negate, test.args)), test.reads)
        else:
            # One opaque term stands for all unknown values with its mask, so `a && !a` must not simplify to false.
            test.negation = test if test.op == "opaque" else intern("not", (test,))
        test.negation.negation = test
    return test.negation


def _junction(op: str, decisive: bool, tests: Iterable[Value]) -> Value:
    members: dict[SymbolicTerm, None] = {}
    for test in tests:
        if type(test) is not SymbolicTerm:
            if bool(test) is decisive:
                return decisive
        elif test.op == op:
            members |= dict.fromkeys(test.args)
        else:
            members[test] = None
    if len(members) < 2:
        return next(iter(members), not decisive)
    if any(test.negation in members and test.op in _OPPOSITE for test in members):
        return decisive
    return intern(op, tuple(members))


def all_of(tests: Iterable[Value]) -> Value:
    return _junction("and", False, tests)


def any_of(tests: Iterable[Value]) -> Value:
    return _junction("or", True, tests)


def conjuncts(test: Value) -> tuple[Value, ...]:
    return test.args if is_op(test, "and") else () if test is True else (test,)


def choose(test: Value, first: Value, second: Value) -> Value:
    """`first if test else second`, simplified."""
    if type(test) is not SymbolicTerm:
        return first if test else second
    if is_op(second, "if") and second.args[0].op != "opaque" and second.args[0] in (test, test.negation):
        second = second.args[2 if second.args[0] is test else 1]
    if first is second or (is_known(first) and type(first) is type(second) and first == second):
        return first
    if type(first) is bool and (type(second) is bool or (type(second) is SymbolicTerm and second.op in _BOOLEAN)):
        return any_of((test, second)) if first else all_of((negate(test), second))
    if type(second) is bool and type(first) is SymbolicTerm and first.op in _BOOLEAN:
        return choose(negate(test), second, first)
    if isinstance(first, Composite) or isinstance(second, Composite):
        # A term cannot hold an object. Between an object and null, keep the object: later code uses only that.
        return first or second if first is None or second is None else opaque(reads((test, first, second)))
    if type(first) is type(second) is tuple and len(first) == len(second) and not is_known((first, second)):
        return tuple([choose(test, *pair) for pair in zip(first, second, strict=True)])
    return intern("if", (test, first, second))


def loop_variable(nesting: int, is_natural: bool) -> SymbolicTerm:
    """The index of a loop that is inside `nesting` others."""
    return intern("variable", (nesting, is_natural), LOOP << nesting)


def for_some(index: SymbolicTerm, first: Value, stop: Value, test: Value) -> SymbolicTerm:
    """Whether the test holds for any index in range(first, stop)."""
    return intern("any", (index, first, stop, test), reads((first, stop, test)) & ~index.reads)


def for_each(index: SymbolicTerm, first: Value, stop: Value, test: Value, value: Value) -> SymbolicTerm:
    """The sequence of the values for those indexes in range(first, stop) for which the test holds."""
    return intern("each", (index, first, stop, test, value), reads((first, stop, test, value)) & ~index.reads)


def substituted(term: Value, index: SymbolicTerm, value: Value) -> Value:
    """The term, with a value in place of the index of a loop."""
    done: dict[SymbolicTerm, Value] = {index: value}

    def replace(part: Value) -> Value:
        if not reads(part) & index.reads:
            return part
        if type(part) is not SymbolicTerm:
            return tuple(map(replace, part)) if isinstance(part, tuple) else opaque(reads(part) & ~index.reads)
        if part not in done:
            mask = part.reads & ~index.reads | reads(value)
            done[part] = opaque(mask) if part.op == "opaque" else intern(part.op, tuple(map(replace, part.args)), mask)
        return done[part]

    return replace(term)
