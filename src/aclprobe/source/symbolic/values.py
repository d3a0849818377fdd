"""The variables, pointers and objects of the code that is followed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from aclprobe.source.cpp.modules import Class, Function, Module
from aclprobe.source.cpp.syntax import Syntax, Type, Variable
from aclprobe.source.symbolic.terms import Composite, Value, reads

AUTO = Type("auto")
THREAD = 1  # the id of the one thread that makes a call


@dataclass(eq=False, slots=True)
class Cell:
    """The storage of one variable or field."""

    value: Value
    type: Type = AUTO
    depth: int = 0  # how many conditions the path had where it was declared
    loops: int = 0  # how many summarised loops were open there


Variables = dict[str, Cell]


@dataclass(eq=False)
class Address(Composite):
    """A pointer to a variable."""

    cell: Cell

    def reads(self) -> int:
        return 0 if isinstance(self.cell.value, Address) else reads(self.cell.value)


@dataclass(eq=False)
class Instance(Composite):
    """An object of a class that the project defines."""

    classes: list[Class]  # its own, then its bases
    fields: dict[str, Cell] = field(default_factory=dict)
    hidden: int = 0  # the mask of what was passed to a constructor or a base class whose source was not found
    _visiting: bool = False  # objects may point to each other

    def reads(self) -> int:
        if self._visiting:
            return 0
        self._visiting = True
        mask = reads(tuple([cell.value for cell in self.fields.values()]))
        self._visiting = False
        return mask | self.hidden


@dataclass(eq=False)
class Closure(Composite):
    """A lambda, with all that was visible where it was written."""

    params: tuple[Variable, ...]
    body: Syntax
    module: Module
    within: tuple[str, ...]  # namespaces and classes
    this: Instance | None
    scopes: list[Variables]

    def reads(self) -> int:
        values = [cell.value for scope in self.scopes for cell in scope.values()]
        return reads(tuple([value for value in values if not isinstance(value, Closure)]))


@dataclass(eq=False)
class FunctionPointer(Composite):
    overloads: list[Function]


@dataclass(eq=False)
class Position(Composite):
    """A C++ iterator: the start or the end of a sequence, or the result of a search in it."""

    members: Value
    at_end: bool = False
    found: Value = None  # of a search: whether it succeeded
    target: Value = None  # of a search: the member that it points to

    def reads(self) -> int:
        return reads((self.members, self.found))


class Native(Composite):
    """An object of the toolkit whose methods are modelled in Python."""

    def method(self, name: str, args: list[Value]) -> Value:
        raise NotImplementedError


class StructValue(tuple[Value, ...]):
    """A plain struct in a constant map. Unlike an object, it can be part of a term."""

    names: tuple[str, ...]


class TiedTuple(tuple[Value, ...]):
    """What std::tie makes. std::get reads and writes its cells; the members are what they held when it was made."""

    cells: tuple[Cell, ...]

    @classmethod
    def of(cls, values: Iterable[Value], cells: Iterable[Cell]) -> "TiedTuple":
        tied = cls(values)
        tied.cells = tuple(cells)
        return tied

    def cell_at(self, position: Value) -> Cell | None:
        return self.cells[position] if isinstance(position, int) and 0 <= position < len(self) else None


class MapValue(tuple[Value, ...]):
    """The pairs of a std::map."""
