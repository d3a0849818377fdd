"""Writes terms in the rule language."""

import math
from collections.abc import Callable

from aclprobe.rules.language import MAX_DEPTH
from aclprobe.source.symbolic.arithmetic import is_natural, is_real
from aclprobe.source.symbolic.operations import OPERATIONS
from aclprobe.source.symbolic.platform import FOREIGN, FORMAT, PRIVATE, UNDEFINED, Enumerator
from aclprobe.source.symbolic.terms import LOOP, SymbolicTerm, Value, intern, is_op, negate, once_per_choice, opaque

MAX_NODES = 250
_MOST_NODES_UNNAMED = 3
_MOST_NODES_IN_LOOP = 1000
_ATOM = 9
_ARITHMETIC = frozenset({"+", "-", "*", "/", "%", "<", "<=", ">", ">=", "unsigned", "min", "max"})
_COMPARISONS = frozenset({"==", "!=", "in", "not in"})
_ENUMERATED = {"dtype": "dtype", "dtype named": "dtype", "promote": "dtype", "format": "format"}
_VARIABLES = ("i_", "j_", "k_")


class _NotExpressible(Exception):
    pass


class _TooDeep(Exception):
    """This says nothing about the parts of the term, so it is not remembered for them."""


def wording(term: Value) -> str | None:
    """None if the rule language cannot express a part of it, or it is too long to read."""
    try:
        return _Writer().write(term, 0)
    except (_NotExpressible, _TooDeep, RecursionError):
        return None


def wording_with_names(value: Value, name: Callable[[SymbolicTerm], str]) -> str | None:
    """Only the outermost operation is written out. Its operands are named, unless they are short."""
    writer = _NamingWriter(name)
    try:
        if _has_free_variable(value):
            return None
        return writer._term(value)[0] if type(value) is SymbolicTerm else writer.write(value, 0)
    except (_NotExpressible, _TooDeep, RecursionError):
        return None


@once_per_choice
def _has_free_variable(value: Value) -> bool:
    """The mask alone does not tell: an unknown value that was made in a loop has the loop's bit too."""
    if type(value) is not SymbolicTerm:
        return isinstance(value, tuple) and any(map(_has_free_variable, value))
    return value.reads >= LOOP and (value.op == "variable" or _has_free_variable(value.args))


@once_per_choice
def _kinds(value: Value) -> set[str]:
    """What a value or its members may be. A rule has names for dtypes and formats, where C++ has numbers."""
    if type(value) is Enumerator:
        return set() if value >= FOREIGN else {"format" if FORMAT.get(value.name) is value else "dtype"}
    if isinstance(value, tuple):
        return {kind for member in value for kind in _kinds(member)}
    if type(value) is not SymbolicTerm:
        return {"number"}
    if value.op in _ENUMERATED:
        return {_ENUMERATED[value.op]}
    if value.op == "lookup" and isinstance(value.args[0], tuple):
        return _kinds(tuple([pair[1] for pair in value.args[0]]))
    parts = {"if": value.args[1:], "index": value.args[:1], "append": value.args, "each": value.args[-1:]}
    return _kinds(parts[value.op]) if value.op in parts else {"number"}


@once_per_choice
def _as_number(value: Value) -> Value:
    if type(value) is Enumerator:
        return int(value)
    kinds = _kinds(value)
    if kinds <= {"number"}:
        return value
    if isinstance(value, tuple):
        return tuple(map(_as_number, value))
    if is_op(value, "if"):
        return intern("if", (value.args[0], *map(_as_number, value.args[1:])))
    return intern("code", (value,))


class _Writer:
    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self.nodes_left = MAX_NODES

    def write(self, value: Value, context: int) -> str:
        self.nodes_left -= 1
        if self.nodes_left < 0:
            raise _NotExpressible
        text, precedence = self._part(value) if type(value) is SymbolicTerm else (self._known(value), _ATOM)
        return f"({text})" if precedence < context else text

    def _part(self, term: SymbolicTerm) -> tuple[str, int]:
        """Terms share most of their parts, so each is written once."""
        if term.worded is None:
            if self.depth > MAX_DEPTH:
                raise _TooDeep
            writer = _Writer(self.depth + 1)
            try:
                term.worded = *writer._term(term), MAX_NODES - writer.nodes_left
            except _NotExpressible:
                term.worded = "", _ATOM, MAX_NODES
        text, precedence, nodes = term.worded
        self.nodes_left -= nodes
        if self.nodes_left < 0:
            raise _NotExpressible
        return text, precedence

    def _known(self, value: Value) -> str:
        if isinstance(value, tuple):
            members = [self.write(each, 1) for each in value if not (type(each) is Enumerator and each >= FOREIGN)]
            self.nodes_left += len(members)
            return f"({', '.join(members)}{',' * (len(members) == 1)})"
        if type(value) is Enumerator and value < FOREIGN:
            return value.name
        if isinstance(value, float) and math.isinf(value):
            return "inf" if value > 0 else "-inf"
        if isinstance(value, int | float | str | None):
            return repr(value)
        raise _NotExpressible

    def _term(self, term: SymbolicTerm) -> tuple[str, int]:
        op, args = term.op, term.args
        if special := self._idiom(op, args):
            return special
        if op in ("and", "or"):
            precedence = 2 if op == "and" else 1
            return f" {op} ".join([self.write(arg, precedence + 1) for arg in args]), precedence
        if op == "if":
            return f"{self.write(args[1], 1)} if {self.write(args[0], 1)} else {self.write(args[2], 1)}", 0
        if op in _ARITHMETIC or (op in _COMPARISONS and len(_kinds(args)) > 1):
            args = tuple(map(_as_number, args))
        elif op in ("can_cast", "promote", "bytes") and _kinds(args) != {"dtype"}:
            raise _NotExpressible
        if text := self._unlike_python(op, args, is_real(term)):
            return text
        operation = OPERATIONS.get(op)
        if operation is None or operation.wording is None:
            raise _NotExpressible
        template = "{} / {}" if op == "/" and is_real(term) else operation.wording
        contexts = [0 if template.endswith(")") and op != "append" else operation.precedence + 1] * len(args)
        if operation.precedence != 4 and template[0] == "{":
            contexts[0] = operation.precedence
        if template.endswith("]"):
            contexts[1] = 0
        return template.format(*map(self.write, args, contexts)), operation.precedence

    def _unlike_python(self, op: str, args: tuple[Value, ...], real: bool) -> tuple[str, int] | None:
        """Operations that the rule language has with another meaning, or only as a combination of others."""
        write = self.write
        if op in ("==", "!=") and is_op(args[0], "%") and args[1] == 0:  # the sign of the remainder does not matter
            return f"{write(args[0].args[0], 6)} % {write(args[0].args[1], 7)} {op} 0", 4
        if op in ("/", "%") and not real and not all(map(is_natural, args)):  # C++ rounds toward zero
            if op == "/":
                return f"trunc({write(args[0], 6)} / {write(args[1], 7)})", _ATOM
            return f"{write(args[0], 5)} - {write(args[1], 6)} * {write(intern('/', args), 7)}", 5
        if op in ("<<", ">>") and type(args[1]) is int and 0 <= args[1] < 64:
            return f"{write(args[0], 6)} {'*' if op == '<<' else '//'} {1 << args[1]}", 6
        if op == "&" and type(args[1]) is int and args[1] > 0 and not args[1] & args[1] + 1:
            return f"{write(args[0], 6)} % {args[1] + 1}", 6
        if op == "code":
            return f"code({write(args[0], 0)})", _ATOM
        if op == "strcmp":
            return f"{write(args[0], 5)} != {write(args[1], 5)}", 4
        if op == "resize":
            filler = f"full({write(args[1], 0)}, {write(args[2], 0)})"
            return filler if args[0] == () else f"({write(args[0], 5)} + {filler})[:{write(args[1], 0)}]", _ATOM
        if op == "unsqueeze" and type(args[1]) is int:
            return f"inserted({write(args[0], 0)}, {args[1]}, 1)", _ATOM
        if op == "lookup" and isinstance(args[0], tuple):
            found: Value = intern("index", ((), 0))  # has no value, as the lookup of a missing key has none
            for key, value in reversed(args[0]):
                found = intern("if", (intern("==", (args[1], key)), value, found))
            return write(found, 1), _ATOM
        return None

    def _idiom(self, op: str, args: tuple[Value, ...]) -> tuple[str, int] | None:
        if op == "param":
            return args[1], _ATOM
        if op == "storage":
            return "{0}.storage if private({0}) else {0}.shape".format(self.write(args[0], _ATOM)), 0
        if op == "variable":
            return _VARIABLES[args[0]], _ATOM
        if op == "any" or (op == "not" and is_op(args[0], "any")):
            variable, first, stop, test = args if op == "any" else args[0].args
            bounds = ", ".join([self.write(bound, 0) for bound in ((stop,) if first == 0 else (first, stop))])
            word, test = ("any", test) if op == "any" else ("all", negate(test))
            return f"{word}({self.write(test, 1)} for {self.write(variable, 0)} in range({bounds}))", _ATOM
        if op == "each" or (op in ("prod", "sum") and is_op(args[0], "each")):
            variable, first, stop, test, value = args if op == "each" else args[0].args
            bounds = ", ".join([self.write(bound, 0) for bound in ((stop,) if first == 0 else (first, stop))])
            loop = f"{self.write(value, 1)} for {self.write(variable, 0)} in range({bounds})"
            members = f"tuple({loop}{'' if test is True else f' if {self.write(test, 1)}'})"
            return members if op == "each" else f"{op}({members})", _ATOM
        if op in ("len", "prod") and is_op(args[0], "shape"):
            return f"{self.write(args[0].args[0], _ATOM)}.{'rank' if op == 'len' else 'numel'}", _ATOM
        if op in ("float", "pointer") or (op == "unsigned" and is_natural(args[0])):
            inner = args[0] if op == "pointer" else _as_number(args[0])
            return self._term(inner) if type(inner) is SymbolicTerm else None
        if op == "-" and args[0] == 0:
            return f"-{self.write(args[1], _ATOM)}", 7
        if op in ("in", "not in") and args[1] == PRIVATE and is_op(args[0], "format"):
            return f"{'not ' * (op != 'in')}private({self.write(args[0].args[0], 0)})", 3
        if op in ("==", "!=") and args[1] is UNDEFINED and is_op(args[0], "promote"):
            operands = ", ".join([self.write(arg, 0) for arg in args[0].args])
            return f"{'not ' * (op == '==')}promotable({operands})", 3
        return None


class _NamingWriter(_Writer):
    def __init__(self, name: Callable[[SymbolicTerm], str]) -> None:
        super().__init__()
        self._name = name
        self.nodes_left = _MOST_NODES_IN_LOOP

    def _idiom(self, op: str, args: tuple[Value, ...]) -> tuple[str, int] | None:
        if op == "store":  # `with_size` takes only what can be a size
            members, at, value = (self.write(arg, _ATOM) for arg in args)
            return f"{members}[:{at}] + ({value},) + {members}[{at} + 1:]", 5
        return super()._idiom(op, args)

    def _part(self, term: SymbolicTerm) -> tuple[str, int]:
        if _has_free_variable(term):  # it has no value outside its loop
            try:
                return self._term(term)
            except _NotExpressible:
                return self._name(opaque()), _ATOM
        if term.op != "if" and wording(term) and term.worded[2] <= _MOST_NODES_UNNAMED:
            return super()._part(term)
        return self._name(term), _ATOM
