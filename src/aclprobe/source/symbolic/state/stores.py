"""Reads and writes variables and the attributes of tensors. A write inside a branch holds only under its condition."""

from aclprobe.source.cpp.syntax import Type
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import convert
from aclprobe.source.symbolic.checks import Conditions, Fallible, choose_result
from aclprobe.source.symbolic.platform import PRIVATE
from aclprobe.source.symbolic.state.path import PathCondition
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, all_of, choose
from aclprobe.source.symbolic.values import AUTO, Address, Cell


class NotSummarisable(Exception):
    """An iteration of a loop depends on the iterations before it."""


def converted(value: Value, kind: Type) -> Value:
    """The value after C++'s implicit conversion to a number type. Other types leave it as it is."""
    if kind.pointer or kind.name == "auto":
        return value
    if type(value) is Fallible:
        return value.map(lambda known: convert(known, kind.name))
    return convert(value, kind.name)


class CellStore:
    def __init__(self, path: PathCondition) -> None:
        self._path = path
        self.written: list[Cell] = []  # one entry for each write, in order
        self.appended: list[tuple[Cell, Conditions, Value]] = []  # tensors, by the loops that are being summarised
        self.open_loops = 0  # how many loops are being summarised now

    def new(self, value: Value, kind: Type = AUTO) -> Cell:
        return Cell(self._path.for_variable(value), kind, len(self._path.conditions), self.open_loops)

    def load(self, cell: Cell) -> Value:
        """Its value, without the alternatives that the current conditions rule out."""
        value = cell.value
        while type(value) is SymbolicTerm and value.op == "if":
            answer = self._path.decide(value.args[0])
            if type(answer) is not bool:
                break
            value = value.args[1 if answer else 2]
        return value

    def store(self, cell: Cell, value: Value) -> None:
        if cell.loops < self.open_loops:
            raise NotSummarisable
        self.written.append(cell)
        since_declaration = all_of(self._path.conditions[cell.depth :])
        new, old = converted(self._path.for_variable(value), cell.type), cell.value
        if since_declaration is not True and SymbolicTerm in (type(new), type(old)):
            new, old = _as_term(new), _as_term(old)
        cell.value = choose_result(since_declaration, new, old)


def _as_term(value: Value) -> Value:
    """A pointer to a variable that holds a number, such as a default, may be one of several values."""
    is_number = type(value) is Address and isinstance(value.cell.value, int | float)
    return terms.pointer_to(value.cell.value) if is_number else value


def _index() -> SymbolicTerm:
    return terms.loop_variable(0, True)


def _any_member(tensor: SymbolicTerm) -> SymbolicTerm:
    """The key of what a loop has changed in all members of a list. They share one serial number."""
    return terms.intern("members", (tensor.args[4],))


def _differs(changed: Value, first: Value) -> Value:
    """The condition under which a setter has replaced the first value."""
    if changed is not first and terms.is_op(changed, "if"):
        return terms.any_of((changed.args[0], _differs(changed.args[2], first)))
    return changed is not first


class TensorStore:
    """A tensor is a term and cannot change, so what setters such as SetViewShape do is kept here."""

    def __init__(self, path: PathCondition) -> None:
        self._path = path
        self.changed: dict[tuple[SymbolicTerm, str], Value] = {}
        self._made_under: dict[SymbolicTerm, frozenset[Value]] = {}
        self.blocked = 0  # the mask of the parameters that may have a blocked format
        # Those that the page says so of. Tiling reads every size from the storage shape, so only these count there.
        self.documented_blocked = 0
        self.read_as_nd: tuple[Value, ...] = ()  # the formats that the code being followed gets as ND

    def attribute(self, tensor: Value, name: str) -> Value:
        """Beside those of terms: "storage" is the storage shape, and "data" the array that a tensor was made from."""
        if type(tensor) is SymbolicTerm:
            if (changed := self.changed.get((tensor, name))) is not None:
                return changed
            if (position := terms.given_attribute(tensor, "position")) is not None and (
                changed := self.changed.get((_any_member(tensor), name))
            ) is not None:
                return terms.substituted(changed, _index(), position)
            if (given := terms.given_attribute(tensor, name)) is not None:
                return given
            if tensor.op == "if":
                test, first, second = tensor.args
                if first is None or second is None:
                    return self.attribute(first or second, name)
                return choose(test, self.attribute(first, name), self.attribute(second, name))
            if tensor.op == "index":
                return self._of_some_member(tensor, name)
        return self._unchanged(tensor, name)

    def _of_some_member(self, tensor: SymbolicTerm, name: str) -> Value:
        """It may be a changed member of a list: its position is not known, or it comes from a copy of the list."""
        members, position = tensor.args
        value = self._unchanged(tensor, name)
        for (member, changed_name), changed in self.changed.items():
            if changed_name != name or member.op != "index":
                continue
            if member.args[0] is members:
                value = choose(terms.make("==", position, member.args[1]), changed, value)
            elif member.reads & terms.reads(members) and not terms.is_op(members, "param"):
                unknown = terms.opaque(terms.reads(value))
                value = choose(_differs(changed, self._unchanged(member, name)), unknown, value)
        return value

    def _unchanged(self, tensor: Value, name: str) -> Value:
        if name in ("view format", "original format"):  # "format" is that of the storage
            return self.attribute(tensor, "format")
        if name == "original shape":  # until the code sets it, it is taken to be that of the view
            return self.attribute(tensor, "shape")
        if name == "storage":
            shape, first_shape = self.attribute(tensor, "shape"), terms.attribute(tensor, "shape")
            if shape is first_shape or self.storage_of(first_shape) is first_shape:
                return self.storage_of(shape)
            is_blocked = terms.make("in", terms.attribute(tensor, "format"), PRIVATE)
            return choose(is_blocked, self.storage_of(first_shape), shape)  # a new view leaves the blocks as they are
        return terms.opaque() if name == "data" else terms.attribute(tensor, name)

    def storage_of(self, shape: Value) -> Value:
        """The storage shape that goes with a view's shape. They differ only in a blocked format."""
        if not terms.reads(shape) & self.blocked or not terms.is_op(shape, "shape"):
            return shape
        return terms.intern("storage", shape.args, shape.reads | terms.reads(terms.attribute(shape.args[0], "format")))

    def set_attribute(self, tensor: Value, name: str, value: Value, when: Value = True) -> None:
        if terms.is_op(tensor, "if"):
            test, first, second = tensor.args
            self.set_attribute(first, name, value, when if second is None else all_of((when, test)))
            self.set_attribute(second, name, value, when if first is None else all_of((when, terms.negate(test))))
        elif type(tensor) is SymbolicTerm and tensor.op != "opaque":
            key = _any_member(tensor) if terms.given_attribute(tensor, "position") is _index() else tensor
            if key.reads >= terms.LOOP and tensor not in self._made_under:
                raise NotSummarisable  # the change could not be found again by the tensor's position in its list
            # A tensor that phase 1 made exists only under the conditions that held there.
            implied = self._made_under.get(tensor, frozenset())
            since_made = [test for test in self._path.conditions if test not in implied or test.op == "opaque"]
            self.changed[key, name] = choose(all_of((*since_made, when)), value, self.attribute(tensor, name))

    def set_formats(self, tensor: Value, value: Value) -> None:
        """The view's and the original format follow that of the storage, unless the code has set them."""
        for name in sorted({"format"} | {name for _, name in self.changed if name.endswith(" format")}):
            self.set_attribute(tensor, name, value)

    def new(self, shape: Value, dtype: Value, format_: Value, missing: Value = False, **others: Value) -> Value:
        made = terms.tensor(shape, dtype, format_, missing, **others)
        self._made_under[made] = frozenset(self._path.conditions)
        return made

    def as_member(self, tensor: Value, index: SymbolicTerm) -> Value:
        """A tensor with the present attributes of this one, which stands for the member at any index of a new list."""
        shape, dtype, format_ = (self.attribute(tensor, name) for name in ("shape", "dtype", "format"))
        others = {name: self.attribute(tensor, name) for name in ("storage", "strides", "contiguous")}
        if others["storage"] is self.storage_of(shape):
            del others["storage"]
        return terms.tensor(shape, dtype, format_, terms.is_null(tensor), position=index, **others)
