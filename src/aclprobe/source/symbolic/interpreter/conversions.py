"""Finds what a type name means, and converts values to declared types."""

from collections.abc import Callable

from aclprobe.source.cpp.modules import Class
from aclprobe.source.cpp.syntax import Syntax, Type, type_named
from aclprobe.source.symbolic import containers
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.state.stores import converted
from aclprobe.source.symbolic.terms import Value
from aclprobe.source.symbolic.values import MapValue, StructValue, TiedTuple


class Conversions:
    def __init__(self, state: PassState, walker: Walker, construct: Callable[[Type, list[Value]], Value]) -> None:
        """`construct` builds an object of a class from the members of a braced list."""
        self._project = state.project
        self._stack = state.stack
        self._cells = state.cells
        self._walker = walker
        self._construct = construct
        walker.expressions["cast"] = self._cast

    def convert(self, value: Value, kind: Type) -> Value:
        """The value as a variable of this type holds it."""
        if kind.pointer or kind.name == "auto":
            return value
        kind = self.unaliased(kind)
        if type(value) is TiedTuple:
            return self._copied(value, kind.references)
        if type(value) is tuple and not kind.pointer:
            if "map" in kind.name:
                return MapValue(self._with_records(value, type_named(kind.arguments.partition(",")[2])))
            if containers.is_scalar(kind.name):
                value = value[0] if value else 0
            elif kind.name == "array":
                return containers.padded(value, self.template_size(kind))
            elif kind.name in ("vector", "initializer_list", "FVector"):
                return self.convert_members(value, type_named(kind.arguments.partition(",")[0]))
            elif not containers.is_sequence(kind.name) and self.class_of(kind):
                return self._construct(kind, list(value))
        return converted(value, kind)

    def _copied(self, tied: TiedTuple, references: tuple[bool, ...]) -> TiedTuple:
        """Only the members that are declared as references still name the tied variables."""
        values = [self._cells.load(cell) for cell in tied.cells]
        is_shared = references if len(references) == len(tied) else (False,) * len(tied)
        members = zip(tied.cells, values, is_shared, strict=True)
        return TiedTuple.of(values, [cell if shared else self._cells.new(value) for cell, value, shared in members])

    def convert_members(self, members: Value, kind: Type) -> Value:
        """In a list of objects, each braced list becomes an object."""
        if type(members) is tuple and tuple in map(type, members) and self.class_of(self.unaliased(kind)):
            return tuple([self.convert(member, kind) for member in members])
        return members

    def _with_records(self, pairs: tuple[Value, ...], kind: Type) -> list[Value]:
        """Where a map holds plain structs, their members get the names of the fields."""
        own = None if kind.pointer or not kind.name else self.class_of(self.unaliased(kind))
        if own is None or own.bases or self._project.members(own, own.name, own.module):
            return list(pairs)
        names, found = tuple([str(field.name) for field in own.fields]), []
        for pair in pairs:
            if type(pair) is tuple and len(pair) == 2 and type(pair[1]) is tuple and len(pair[1]) == len(names):
                record = StructValue(pair[1])
                record.names = names
                pair = pair[0], record
            found.append(pair)
        return found

    def unaliased(self, kind: Type) -> Type:
        if not (containers.is_scalar(kind.name) or containers.is_sequence(kind.name)):
            for declarations in self._project.visible(kind.name, self._stack.frame.module):
                if kind.name in declarations.aliases:
                    return declarations.aliases[kind.name]
        return kind

    def class_of(self, kind: Type) -> Class | None:
        frame = self._stack.frame
        return self._project.class_of(kind, frame.module, frame.within)

    def template_size(self, kind: Type) -> Value:
        """The N of std::array<T, N> or std::bitset<N>."""
        spelling = kind.arguments.rpartition(",")[2].strip()
        if spelling.isdecimal():
            return int(spelling)
        return self._walker.result(("name", "", spelling.rpartition("::")[2], ""))

    def _cast(self, kind: Type, operand: Syntax) -> Value:
        return self.convert(self._walker.result(operand), kind)
