"""The parts of a rule's normal form as terms, which can be evaluated and know which atoms they read."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, Literal, NamedTuple, cast

from aclprobe.acl.call import Argument
from aclprobe.acl.kinds import INTEGER_KINDS, LIST_KINDS, Kind
from aclprobe.contract.model import Param
from aclprobe.rules.expression import Expression, expression_of
from aclprobe.rules.functions.registry import TRAITS, Traits, with_operands
from aclprobe.rules.language import CONSTANTS, NOT_APPLICABLE, define, python_source
from aclprobe.rules.operators import SYMBOLS

Args = tuple[Argument, ...]
Aspect = Literal["present", "length", "dtype", "format", "rank", "shape", "value", "layout"]


class Atom(NamedTuple):
    """One thing to decide about one argument. For a list of tensors or scalars, it stands for every member's."""

    position: int
    aspect: Aspect


_SORT_OF_KIND = dict.fromkeys(INTEGER_KINDS, "int") | {"double": "float"}
_SORT_OF_ATTRIBUTE = {"value": "number", "strides": "layout", "offset": "layout", "storage": "layout"}
_SORT_OF_MEMBER = {"shape": "size", "tensor_list": "tensor", "scalar_list": "scalar"}
_SORT_OF_MEMBER |= {"int_array": "int", "float_array": "float", "bool_array": "bool"}
_ASPECTS: dict[str, tuple[Aspect, ...]] = {
    "dtype": ("dtype",),
    "format": ("format",),
    "rank": ("rank",),
    "shape": ("rank", "shape"),
    "numel": ("rank", "shape"),
    "value": ("value",),
}
_NO_TRAITS = Traits()
# What is read of a whole tensor or scalar by a function that does not declare it.
_EVERYTHING: dict[str, tuple[Aspect, ...]] = {"tensor": ("format", "rank", "shape"), "scalar": ("value",)}


class Binding(NamedTuple):
    """A parameter, or a loop variable, whose value is appended to the arguments while the loop's body is worked on."""

    name: str
    sort: str | None
    owners: tuple[int, ...]  # the parameters that it is, or is a member of


class Scope:
    def __init__(self, slots: Sequence[Binding]) -> None:
        self.slots = tuple(slots)
        self.positions = {slot.name: position for position, slot in enumerate(slots)}
        self._terms: dict[str, Term] = {}

    @classmethod
    def of(cls, params: Sequence[Param]) -> "Scope":
        sorts = [_SORT_OF_KIND.get(param.kind, param.kind) for param in params]
        return cls([Binding(param.name, sorts[position], (position,)) for position, param in enumerate(params)])

    def term(self, text: str) -> "Term":
        """Its parts are those of the normal form. The whole is evaluated as it is written, as the judge does."""
        if text not in self._terms:
            self._terms[text] = Term(expression_of(text), self, text)
        return self._terms[text]


@lru_cache(maxsize=1 << 14)
def _compiled(text: str, slots: tuple[tuple[str, int], ...]) -> Callable[[Sequence[Argument]], Any]:
    # The contract has been checked already, so the kinds, which only decide the attributes allowed, are left open.
    source = python_source(text, [Param(name, cast(Kind, None)) for name, _ in slots])
    names = "".join(f"p_{name}, " for name, _ in slots)
    values = "".join(f"p_args[{position}], " for _, position in slots)
    return define([Param("args", "tensor")], [f"({names}) = ({values})", f"return {source}"])


class Term:
    """`op` is the kind of node, and `name` its operator, attribute or function."""

    def __init__(self, expression: Expression, scope: Scope, written: str | None = None) -> None:
        self.expression = expression
        self.scope = scope
        self._written = written
        node = expression.tree
        self.op, self.name, children = _taken_apart(node, scope)
        self.parts = tuple([Term(Expression(child), scope) for child in children])
        self.slots: frozenset[int] = frozenset().union(*[part.slots for part in self.parts])
        if self.op == "name":
            self.slots = frozenset({scope.positions[self.name]})
        elif isinstance(node, ast.GeneratorExp):
            self._enter(node)

    def _enter(self, node: ast.GeneratorExp) -> None:
        loop, over = node.generators[0], self.parts[0]
        names = [name.id for name in getattr(loop.target, "elts", [loop.target])]
        self.unpacks = isinstance(loop.target, ast.Tuple)
        zipped = self.unpacks and over.name == "zip" and len(over.parts) == len(names)
        self.sources = over.parts if zipped else () if self.unpacks else (over,)
        variables = [Binding(name, *source.members) for name, source in zip(names, self.sources, strict=False)]
        inner = Scope([*self.scope.slots, *(variables or [Binding(name, None, ()) for name in names])])
        self.body = Term(Expression(node.elt), inner)
        self.conditions = tuple([Term(Expression(condition), inner) for condition in loop.ifs])
        outer = range(len(self.scope.slots))
        self.slots |= {slot for term in (self.body, *self.conditions) for slot in term.slots if slot in outer}

    @property
    def text(self) -> str:
        return self.expression.text

    @property
    def traits(self) -> Traits:
        """What the function declares, if the term is a call."""
        return TRAITS[self.name] if self.op == "call" else _NO_TRAITS

    def with_operands(self, condition: str) -> str:
        """One of the conditions in `traits`, for this call."""
        return with_operands(condition, self.name, [part.text for part in self.parts])

    @cached_property
    def value(self) -> Callable[[Sequence[Argument]], Any]:
        """Raises one of NOT_APPLICABLE where there is none."""
        if self.op == "constant":
            node = self.expression.tree
            constant = node.value if isinstance(node, ast.Constant) else CONSTANTS[self.name]
            return lambda _: constant
        if self.op == "name":
            return itemgetter(self.scope.positions[self.name])
        if self.op == "tuple" and all(part.op == "constant" for part in self.parts):
            constants = tuple([part.value(()) for part in self.parts])
            return lambda _: constants
        slots = tuple([(self.scope.slots[slot].name, slot) for slot in sorted(self.slots)])
        return _compiled(self._written or self.text, slots)

    def truth(self, args: Sequence[Argument]) -> bool | None:
        try:
            return bool(self.value(args))
        except NOT_APPLICABLE:
            return None

    def value_or_none(self, args: Sequence[Argument]) -> Any:
        try:
            return self.value(args)
        except NOT_APPLICABLE:
            return None

    def bindings(self, args: Args) -> Iterator[tuple[int, Args]]:
        """For each turn of a loop that passes its conditions: the turn, and the arguments with its variables."""
        for turn, member in enumerate(self.parts[0].value(args)):
            inner = (*args, *member) if self.unpacks else (*args, member)
            if all(condition.value(inner) for condition in self.conditions):
                yield turn, inner

    def walk(self) -> Iterator["Term"]:
        yield self
        for part in (*self.parts, self.body, *self.conditions) if self.op == "loop" else self.parts:
            yield from part.walk()

    @cached_property
    def constants(self) -> tuple[Any, ...]:
        return tuple(dict.fromkeys([term.value(()) for term in self.walk() if term.op == "constant"]))

    @cached_property
    def sort(self) -> str | None:
        """What a place holds. A place is an argument or a part of one; a computed term has no sort."""
        if self.op == "name":
            return self.scope.slots[self.scope.positions[self.name]].sort
        whole = self.parts[0].sort if self.parts else None
        if whole is None:
            return None
        if self.op == "attribute":
            return _SORT_OF_ATTRIBUTE.get(self.name, self.name)
        if self.op == "index":
            return _SORT_OF_MEMBER.get(whole)
        if self.op == "call" and self.name == "len":
            return "rank" if whole == "shape" else "length"
        return whole if self.op == "slice" else None

    @cached_property
    def owners(self) -> tuple[int, ...]:
        """The parameters that a place is part of."""
        if self.op == "name":
            return self.scope.slots[self.scope.positions[self.name]].owners
        return self.parts[0].owners if self.sort else ()

    @property
    def members(self) -> tuple[str | None, tuple[int, ...]]:
        """The sort and the owners of a sequence's members."""
        if self.op == "tuple" and self.parts:
            return self.parts[0].sort, tuple([owner for part in self.parts for owner in part.owners])
        return _SORT_OF_MEMBER.get(self.sort or ""), self.owners

    @cached_property
    def atom(self) -> Atom | None:
        """The atom that a place belongs to."""
        if len(self.owners) != 1 or self.sort in ("tensor", "scalar", "tensor_list", "scalar_list"):
            return None
        if self.sort in ("size", "shape", "numel"):
            return Atom(self.owners[0], "shape")
        if self.sort in ("layout", "contiguous"):
            return Atom(self.owners[0], "layout")
        named = self.sort in ("format", "rank", "length") or (self.sort == "dtype" and self.op == "attribute")
        return Atom(self.owners[0], cast(Aspect, self.sort) if named else "value")

    @cached_property
    def reads(self) -> frozenset[Atom]:
        return frozenset(self._reads(None))

    def _reads(self, aspects: tuple[Aspect, ...] | None) -> Iterator[Atom]:
        """`aspects` is what the term around this one reads of it, if it is a tensor or a scalar."""
        if self.op == "name":
            yield from self._reads_of_name(aspects)
        elif self.op == "compare" and self.name in ("is", "is not") and self.parts[0].op == "name":
            yield from (Atom(owner, "present") for owner in self.parts[0].owners)
        elif self.op == "call" and self.name == "len" and self.parts[0].sort:
            sequence, *bounds = self.parts[0].parts if self.parts[0].op == "slice" else self.parts
            yield from (atom for atom in sequence._reads(()) if atom.aspect not in ("value", "shape"))
            yield from (atom for bound in bounds for atom in bound.reads)
        elif self.op == "loop":
            yield from self.parts[0]._reads(())
            for term in (self.body, *self.conditions):
                yield from term._reads(aspects)
        else:
            if self.op == "attribute":
                aspects = _ASPECTS.get(self.name, ("layout",))
            elif self.op == "call" and self.name != "zip":
                aspects = self.traits.reads
            for part in self.parts:
                yield from part._reads(aspects)

    def _reads_of_name(self, aspects: tuple[Aspect, ...] | None) -> Iterator[Atom]:
        sort = self.sort or ""
        everything = _EVERYTHING.get(sort.removesuffix("_list"))
        own: tuple[Aspect, ...] = () if sort == "size" else ("value",)
        if everything is not None:
            own = everything if aspects is None else aspects
        for owner in self.owners:
            yield from (Atom(owner, aspect) for aspect in ("present", *own))
            if sort in LIST_KINDS:
                yield Atom(owner, "length")


def _taken_apart(node: ast.expr, scope: Scope) -> tuple[str, str, Sequence[ast.expr]]:
    """A node's `op`, its `name` and its operands."""
    match node:
        case ast.Name(name):
            return "name" if name in scope.positions else "constant", name, ()
        case ast.Attribute(owner, name):
            return "attribute", name, (owner,)
        case ast.Compare(left, [op], [right]):
            return "compare", SYMBOLS[type(op)], (left, right)
        case ast.Tuple(members):
            return "tuple", "", members
        case ast.Subscript(whole, ast.Slice(lower, upper, step)):
            return "slice", "", (whole, *[part or ast.Constant(None) for part in (lower, upper, step)])
        case ast.Subscript(whole, index):
            return "index", "", (whole, index)
        case ast.Call(ast.Name(name), operands):
            return "call", name, operands
        case ast.BoolOp(op, operands):
            return SYMBOLS[type(op)], "", operands
        case ast.UnaryOp(op, operand):
            return "not" if isinstance(op, ast.Not) else "negative", "", (operand,)
        case ast.BinOp(left, op, right):
            return "arithmetic", SYMBOLS[type(op)], (left, right)
        case ast.IfExp(test, body, otherwise):
            return "if", "", (test, body, otherwise)
        case ast.GeneratorExp(_, [loop]):
            return "loop", "", (loop.iter,)
    return "constant", "", ()
