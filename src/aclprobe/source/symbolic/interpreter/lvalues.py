"""Expressions that name storage, such as `*p`, `a[i]` and `s.field`: reads them and assigns to them."""

from collections.abc import Sequence
from typing import cast

from aclprobe.source.cpp import syntax
from aclprobe.source.cpp.syntax import Syntax
from aclprobe.source.symbolic import containers, terms
from aclprobe.source.symbolic.arithmetic import binary, signed
from aclprobe.source.symbolic.checks import Fallible
from aclprobe.source.symbolic.interpreter.conversions import Conversions
from aclprobe.source.symbolic.interpreter.iterators import is_inserter, sequence_behind
from aclprobe.source.symbolic.interpreter.names import Names
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, opaque, reads
from aclprobe.source.symbolic.values import Address, Cell, Instance, Native, Position, StructValue, TiedTuple


class Lvalues:
    def __init__(self, state: PassState, walker: Walker, conversions: Conversions, names: Names) -> None:
        self._path = state.path
        self._cells = state.cells
        self._recorder = state.recorder
        self._walker = walker
        self._conversions = conversions
        self._names = names
        walker.expressions |= {
            "*": self._star,
            "cell": self._cells.load,
            "&": self._address,
            "index": self._index,
            "member": self._member,
            "assign": self._assign,
            "step": self._step,
        }

    def cell(self, node: Syntax) -> Cell | None:
        """The cell that an expression names, if it names one."""
        if node[0] == "name":
            return self._names.cell(node[1], node[2])
        if node[0] == "cell":
            return cast(Cell, node[1])
        if node[0] == "cast":
            return self.cell(node[2])
        if node[0] == "call" and node[1][:3] == ("name", "std", "get") and node[2] and node[2][0][0] == "name":
            tied, position = self._walker.value(node[2][0]), self._walker.value(syntax.expression_in(node[1][3]))
            return tied.cell_at(signed(position)) if type(tied) is TiedTuple else None
        if node[0] in ("member", "*") and (node[1][0] != "call" or _is_getter(node[1][1])):
            owner = self._walker.value(node[1])
            if node[0] == "*":
                return owner.cell if type(owner) is Address else None
            owner = owner.cell.value if type(owner) is Address else owner
            return owner.fields.get(node[2]) if type(owner) is Instance else None
        return None

    def pointee(self, node: Syntax) -> Value:
        """What an expression points to, or its own value if it is no pointer. Records a crash if it may be null."""
        return self._dereferenced(self._walker.result(node))

    def receiver(self, node: Syntax) -> tuple[Value, Syntax]:
        """The object whose method is called, and an expression through which the method can change it."""
        value = self._walker.result(node)
        while node[0] == "call" and node[1][0] == "member" and node[1][2] == "AppendDim":  # it returns its object
            node = node[1][1]
            if node[0] != "call":
                value = self._walker.result(node)
        return self._dereferenced(value), ("cell", value.cell) if type(value) is Address else node

    def write(self, target: Syntax, value: Value) -> None:
        plain = self._path.plain
        if target[0] == "call" and target[1][:3] == ("name", "std", "tie"):
            for at, part in enumerate(target[2]):
                self.write(part, terms.member(plain(value), at))
        elif target[0] == "call" and target[1][:3] == ("name", "std", "get") and target[2] and not self.cell(target):
            position = self._walker.value(syntax.expression_in(target[1][3]))
            self.write(("index", target[2][0], ("constant", position)), value)
        elif target[0] in ("index", "*") and sequence_behind(target[1]):
            self.forget_members(target[1], [plain(value)])
        elif target[0] == "index":
            (members, owner), position = self.receiver(target[1]), signed(self._walker.value(target[2]))
            self.write(owner, containers.stored(members, position, plain(value)))
        elif (cell := self.cell(target)) is not None:
            self._cells.store(cell, self._conversions.convert(value, cell.type) if type(value) is tuple else value)
        elif target[0] == "member" and terms.is_op(whole := self._walker.value(target[1]), "opaque"):
            self.write(target[1], opaque(reads((whole, plain(value)))))  # an object of unknown type now holds it

    def forget_members(self, iterator: Syntax, sources: Sequence[Value]) -> None:
        """After a write through an iterator, the members of its sequence are unknown. Only an inserter adds any."""
        if (sequence := sequence_behind(iterator)) is None:
            return
        members, owner = self.receiver(sequence)
        unknown = opaque(reads((members, *sources)))
        keeps_length = (type(members) is tuple or terms.is_array(members)) and not is_inserter(iterator)
        self.write(owner, containers.padded((), terms.length(members), unknown) if keeps_length else unknown)

    def pass_to_unknown(self, values: Sequence[Value], nodes: Sequence[Syntax], owner: Value = None) -> Value:
        """The result of calling code that cannot be followed, with the arguments `nodes` whose values are `values`.

        The result, and each argument that the code may write, now depend on every argument and on `owner`.
        """
        unknown = opaque(reads((*values, owner)))
        for value, node in zip(values, nodes, strict=False):
            cell = value.cell if type(value) is Address else self.cell(node)
            if type(value) is Instance:
                cells = list(value.fields.values())
            else:
                cells = [] if cell is None or cell.type.const else [cell]
            for each in cells:
                if type(value) is Address or not (each.type.pointer or _is_handle(each.value)):
                    self._cells.store(each, opaque(unknown.reads | reads(each.value)))
        return unknown

    def _dereferenced(self, value: Value) -> Value:
        if type(value) is Fallible:
            value = value.otherwise
        if type(value) is Address:
            return self._path.plain(self._cells.load(value.cell))
        if (target := terms.pointed_to(value)) is not value:
            return target
        self._recorder.add_dereference(value)
        return value.target if type(value) is Position and value.found is not None else value

    def _star(self, operand: Syntax, line: int) -> Value:
        value = self.pointee(operand)
        return opaque(reads(value)) if type(value) is Position else value

    def _address(self, operand: Syntax, line: int) -> Value:
        cell = self.cell(operand)
        if cell is None or type(cell.value) is Instance or (cell.type.name == "aclTensor" and not cell.type.pointer):
            return self._walker.result(operand)  # an object and a pointer to it are one value
        return Address(cell)

    def _index(self, owner: Syntax, position: Syntax, line: int) -> Value:
        members, at = self._walker.result(owner), signed(self._walker.value(position))
        if type(members) is Fallible and type(members.otherwise) is tuple:  # the several outputs of a kernel
            return members.map(lambda each: containers.subscript(each, at))
        return containers.subscript(self._dereferenced(members), at)

    def _member(self, owner: Syntax, name: str, template: str, line: int) -> Value:
        value = self.pointee(owner)
        if type(value) is Instance and name in value.fields:
            return self._cells.load(value.fields[name])
        record = terms.member(value.args[0][0], 1) if terms.is_op(value, "lookup") and value.args[0] else value
        if type(record) is StructValue and name in record.names:
            return terms.member(value, record.names.index(name))
        if (isinstance(value, tuple) or terms.is_op(value, "lookup")) and name in ("first", "second"):
            return terms.member(value, int(name == "second"))
        return opaque(reads(value))

    def _assign(self, op: str, target: Syntax, source: Syntax) -> Value:
        walker = self._walker
        value = binary(op, walker.value(target), walker.value(source)) if op else walker.result(source)
        self.write(target, value)
        return value

    def _step(self, op: str, target: Syntax, postfix: bool) -> Value:
        before = self._walker.value(target)
        after = binary(op, before, 1)
        self.write(target, after)
        return before if postfix else after


def _is_getter(callee: Syntax) -> bool:
    """Such a call changes nothing, so it may be followed twice."""
    return bool(callee[0] == "member" and callee[2] == "GetOutputShape")


def _is_handle(value: Value) -> bool:
    """Whether it is a value such as a tensor pointer, which a function that gets it is unlikely to replace."""
    if type(value) is SymbolicTerm:
        return value.op in ("opaque", "param") or terms.is_pointer(value)
    return isinstance(value, Native | Fallible)
