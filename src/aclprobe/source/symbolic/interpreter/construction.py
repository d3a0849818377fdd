"""Gives a new variable its first value, and runs constructors."""

from collections.abc import Callable, Sequence
from functools import partial

from aclprobe.source.cpp.modules import Class, Function
from aclprobe.source.cpp.syntax import Syntax, Type, Variable, type_named
from aclprobe.source.symbolic import containers
from aclprobe.source.symbolic.arithmetic import is_text
from aclprobe.source.symbolic.interpreter.conversions import Conversions
from aclprobe.source.symbolic.interpreter.invoker import Invoker
from aclprobe.source.symbolic.interpreter.overloads import best_overload
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.state.stack import Frame
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.state.stores import converted
from aclprobe.source.symbolic.terms import Value, opaque, reads
from aclprobe.source.symbolic.values import THREAD, Instance, MapValue, Native

# Toolkit classes and functions that exist only while a def file or a tiling function is followed, by name.
Natives = dict[str, Callable[[list[Value]], Value]]


class Construction:
    def __init__(
        self, state: PassState, walker: Walker, conversions: Conversions, invoker: Invoker, natives: Natives
    ) -> None:
        self._project = state.project
        self._stack = state.stack
        self._cells = state.cells
        self._walker = walker
        self._conversions = conversions
        self._invoker = invoker
        self._natives = natives

    def initial_value(self, variable: Variable) -> Value:
        walker, kind, given = self._walker, variable.type, variable.value
        if variable.length:
            members = self._conversions.convert_members(walker.value(given), kind) if given else ()
            if kind.name == "char" and not kind.pointer and type(members) is tuple:
                # `char name[]{"text"}` is a string. A buffer that is filled letter by letter is not followed.
                return members[0] if len(members) == 1 and is_text(members[0]) else opaque(reads(members))
            count = walker.value(variable.length)
            return containers.padded(members, count, 0 if given else opaque()) if count != 0 else members
        if given:
            if given[0] == "list" and given[1] and given[1][0][0] == "designated":
                return self._from_designated(kind, given[1])
            return self._conversions.convert(walker.result(given), kind)
        nodes = variable.arguments or ()
        values = list(map(walker.value, nodes))
        built = NotImplemented if kind.pointer else self.construct(kind, values, nodes)
        return opaque(reads(tuple(values))) if built is NotImplemented else built

    def construct(self, kind: Type, values: list[Value], nodes: Sequence[Syntax] = ()) -> Value:
        """NotImplemented where the type is not known."""
        kind = self._conversions.unaliased(kind)
        if native := self._natives.get("::".join((*kind.scopes[-1:], kind.name))) or self._natives.get(kind.name):
            return native(values)
        if kind.name == "map" and kind.arguments.startswith("pthread_t") and not values:  # one object for each thread
            own_object = self.construct(type_named(kind.arguments.partition(",")[2].strip()), [])
            return opaque() if own_object is NotImplemented else MapValue([(THREAD, own_object)])
        if kind.name.endswith("stringstream") and not values:
            return ""
        if kind.name == "tuple" and not values:
            return (opaque(),) * (kind.arguments.count(",") + 1)
        if containers.is_scalar(kind.name):
            return converted(values[0], kind) if values else "" if kind.name == "string" else opaque()
        if kind.name in ("array", "bitset") and not values:
            return containers.padded((), self._conversions.template_size(kind))
        if containers.is_sequence(kind.name):
            return containers.built(kind.name, values)
        own = self._conversions.class_of(kind)
        return NotImplemented if own is None else self._construct_instance(own, values, nodes)

    def invoke_on(self, instance: Instance, function: Function, values: list[Value], nodes: Sequence[Syntax]) -> Value:
        """Calls a member function. A constructor first runs its initialiser list."""
        initialise = partial(self._run_initialisers, instance, function) if function.name == function.owner else None
        return self._invoker.invoke(function, values, nodes, instance, initialise)

    def _from_designated(self, kind: Type, members: Sequence[Syntax]) -> Value:
        """`{.field = value}`."""
        built = self.construct(kind, [])
        if type(built) is not Instance:
            return opaque(reads(self._walker.result(("list", members))))
        for member in members:
            if member[0] == "designated" and member[1] in built.fields:
                built.fields[member[1]].value = self._walker.result(member)
        return built

    def _construct_instance(self, own: Class, values: list[Value], nodes: Sequence[Syntax]) -> Value:
        if len(values) == 1 and type(values[0]) is Instance and own in values[0].classes:
            return values[0]
        instance = self._with_default_fields(own)
        if self._run_constructor(instance, own, values, nodes) or not values:
            return instance
        first = next(iter(instance.fields.values()), None)
        if (
            len(values) == 1
            and type(values[0]) is tuple
            and first is not None
            and _takes_no_list(first.type, values[0])
        ):
            values = list(values[0])  # `Params params({a, b})`
        if len(values) > len(instance.fields) or own.bases or own.declares(own.name):
            _make_unknown(instance, values)
        else:  # a plain struct: the values are its fields, in order
            with self._stack.entering(Frame(own.module, own.scopes)):
                for cell, value in zip(instance.fields.values(), values, strict=False):
                    cell.value = self._conversions.convert(value, cell.type)
        return instance

    def _with_default_fields(self, own: Class) -> Instance:
        instance = Instance([own])
        for each in instance.classes:
            bases = [self._project.class_of(base, each.module, each.scopes[:-1]) for base in each.bases]
            instance.classes += [base for base in bases if base and base not in instance.classes]
        for each in reversed(instance.classes):
            with self._stack.entering(Frame(each.module, each.scopes, instance)):
                for variable in each.fields:
                    kind = variable.type._replace(name="auto") if variable.length else variable.type
                    instance.fields[str(variable.name)] = self._cells.new(self.initial_value(variable), kind)
        return instance

    def _run_constructor(self, instance: Instance, own: Class, values: list[Value], nodes: Sequence[Syntax]) -> bool:
        """Whether a constructor for these values was found."""
        constructor = best_overload(self._project.members(own, own.name, self._stack.frame.module), values)
        if constructor is not None:
            self.invoke_on(instance, constructor, values, nodes)
            return True
        # It may inherit its constructors with `using Base::Base;`.
        names = [base.name for base in own.bases]
        bases = [each for each in instance.classes if each.name in names and each is not own]
        with self._stack.entering(Frame(own.module, own.scopes)):
            return any(self._run_constructor(instance, base, values, nodes) for base in bases)

    def _run_initialisers(self, instance: Instance, constructor: Function) -> None:
        conversions = self._conversions
        for name, nodes in constructor.initializers:
            values = list(map(self._walker.value, nodes))
            base = next((each for each in instance.classes if each.name == name), None)
            if name in instance.fields:
                cell = instance.fields[name]
                is_copied = len(values) == 1 and (cell.type.pointer or not conversions.class_of(cell.type))
                built = values[0] if is_copied else self.construct(cell.type, values, nodes)
                is_unknown = built is NotImplemented
                cell.value = opaque(reads(tuple(values))) if is_unknown else conversions.convert(built, cell.type)
            elif base is not None:
                if not self._run_constructor(instance, base, values, nodes) and values:
                    _make_unknown(instance, values)
            elif values and isinstance(values[0], Native):
                # The toolkit's base of tiling classes keeps the context in this field.
                instance.fields["context_"] = self._cells.new(values[0])
            else:
                instance.hidden |= reads(tuple(values))


def _takes_no_list(kind: Type, members: tuple[Value, ...]) -> bool:
    """Whether these members cannot be the value of one field of this type. A plain pointer may hold an array."""
    is_single = kind.name == "aclTensor" if kind.pointer else containers.is_scalar(kind.name)
    return len(members) > 1 and is_single


def _make_unknown(instance: Instance, values: list[Value]) -> None:
    """After a constructor that was not found, any field may hold any of its arguments."""
    instance.hidden |= reads(tuple(values))
    for cell in instance.fields.values():
        cell.value = opaque(instance.hidden)
