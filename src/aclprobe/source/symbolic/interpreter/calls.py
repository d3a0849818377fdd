"""Decides what a call means: a function of the project, a model of a library, a constructor, or unknown code."""

from collections.abc import Callable, Sequence

from aclprobe.source.cpp import syntax
from aclprobe.source.cpp.modules import Function
from aclprobe.source.cpp.syntax import UNREAD, Syntax, Type
from aclprobe.source.cpp.tree import is_under
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.interpreter.construction import Construction, Natives
from aclprobe.source.symbolic.interpreter.idioms import IDIOMS
from aclprobe.source.symbolic.interpreter.invoker import Invoker
from aclprobe.source.symbolic.interpreter.iterators import written_by
from aclprobe.source.symbolic.interpreter.lvalues import Lvalues
from aclprobe.source.symbolic.interpreter.names import Names
from aclprobe.source.symbolic.interpreter.overloads import best_overload
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.models import lookup
from aclprobe.source.symbolic.models.call import CallingCode, LibraryCall, LibraryModel
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, opaque
from aclprobe.source.symbolic.values import Address, Closure, FunctionPointer, Instance, Native


class Calls:
    def __init__(
        self,
        state: PassState,
        walker: Walker,
        names: Names,
        lvalues: Lvalues,
        invoker: Invoker,
        construction: Construction,
        natives: Natives,
    ) -> None:
        self._state = state
        self._walker = walker
        self._names = names
        self._lvalues = lvalues
        self._invoker = invoker
        self._construction = construction
        self._natives = natives
        self._caller = CallingCode(walker.value, lvalues.cell, lvalues.write, invoker.invoke_lambda)
        # Gives the result of an aclnn entry point that has no source, or NotImplemented.
        self.entry_without_source: Callable[[str, list[Value]], Value] = lambda name, values: NotImplemented
        self.models: dict[str, LibraryModel] = {}  # those that follow source themselves, and so need the machine
        walker.expressions["call"] = self._call

    def _call(self, callee: Syntax, args: Sequence[Syntax], line: int) -> Value:
        if args and args[-1][0] == "expansion":
            args = (*args[:-1], *self._expanded(args[-1][1]))
        if callee[0] == "member":
            return self._call_method(*self._lvalues.receiver(callee[1]), callee[2], args)
        if callee[0] == "name" and (callee[1] or not self._names.local_cell(callee[2])):
            return self._call_function(callee[1], callee[2], callee[3], args)
        return self._call_value(self._walker.value(callee), args)

    def _expanded(self, pattern: Syntax) -> Sequence[Syntax]:
        """The arguments that `pattern...` stands for."""
        pack = self._walker.value(pattern) if pattern[0] == "name" else None
        return [("constant", member) for member in pack] if type(pack) is tuple else [UNREAD]

    def _call_value(self, target: Value, args: Sequence[Syntax]) -> Value:
        if type(target) is FunctionPointer:
            return self._call_defined(target.overloads, args)
        values = list(map(self._walker.value, args))
        if type(target) is Closure:
            return self._invoker.invoke_lambda(target, values, args)
        return self._lvalues.pass_to_unknown(values, args, target)

    def _call_function(self, scope: str, name: str, template: str, args: Sequence[Syntax]) -> Value:
        model = self.models.get(name) or lookup.function_model(scope, name)
        if not (model or scope == "std" or name in self._natives) and (functions := self._definitions(scope, name)):
            return self._call_defined(functions, args, template)
        values = list(map(self._walker.value, args))
        has_own_model = model is not None
        if model := model or lookup.fallback_model(name) or IDIOMS.get(name):
            result = model(LibraryCall(name, template, values, args, self._state, self._caller))
            if result is not NotImplemented:
                return result
        if has_own_model and scope != "std" and (functions := self._definitions(scope, name)):
            return self._call_defined(functions, args)  # an overload that the model does not know
        if name.startswith("aclnn") and "Get" in name:
            result = self.entry_without_source(name, values)
        elif name in ("make_shared", "make_unique"):
            result = self._construction.construct(syntax.type_named(template), values, args)
        else:
            result = self._construction.construct(Type(name, template, scopes=syntax.parts_of(scope)), values, args)
        if result is not NotImplemented:
            return result
        for iterator in written_by(name, args):
            self._lvalues.forget_members(iterator, values)
        # A method whose body was not found can read the whole object.
        this = self._state.stack.frame.this
        owner = this if this and _may_be_method(this, scope, name) else None
        return self._lvalues.pass_to_unknown(values, () if scope == "l0op" else args, owner)

    def _call_defined(self, functions: list[Function], args: Sequence[Syntax], template: str = "") -> Value:
        values = list(map(self._walker.result, args))
        function = best_overload(functions, values)
        if function is None:
            return self._lvalues.pass_to_unknown(list(map(self._state.path.plain, values)), args)
        this = self._state.stack.frame.this
        this = this if this and any(each.name == function.owner for each in this.classes) else None
        if any(function.template_params):
            return self._invoker.invoke(function, values, args, this, self._template_values(function, template))
        if this:
            return self._construction.invoke_on(this, function, values, args)
        return self._invoker.invoke(function, values, args)

    def _template_values(self, function: Function, template: str) -> Callable[[], None]:
        """What defines the template's parameters that are values. One that the compiler deduces is unknown."""
        given = [self._walker.value(syntax.expression_in(each)) for each in template.split(",") if each]
        if "<" in template or "(" in template:  # a comma may then be inside an argument
            given = [opaque()] * len(function.template_params)

        def define() -> None:
            for at, param in enumerate(function.template_params):
                if param:
                    default = self._walker.value(param.value) if param.value else opaque()
                    self._names.define(param, given[at] if at < len(given) else default)

        return define

    def _definitions(self, scope: str, name: str) -> list[Function]:
        frame = self._state.stack.frame
        if frame.this is not None and (methods := self._methods(frame.this, name, scope)):
            return methods
        found = self._state.project.functions(name, frame.module)
        kernels = [each for each in found if each.owner == "l0op"]
        if scope == "l0op" or (found and len(kernels) == len(found)):
            # The checks in another operator's l0op function are audited with that operator.
            state = self._state
            return [each for each in kernels if state.thorough or is_under(each.module.file, state.folder)]
        found = [each for each in found if each.name != each.owner]
        in_scope = [each for each in found if each.owner == (scope or frame.owner)]
        return in_scope or ([] if scope and lookup.fallback_model(name) else found)

    def _methods(self, instance: Instance, name: str, scope: str = "") -> list[Function]:
        """The overloads in the most derived class that has any, starting from the class `scope` if it is given."""
        class_names = [each.name for each in instance.classes]
        if scope and scope not in class_names:
            return []
        project, module = self._state.project, self._state.stack.frame.module
        for each in instance.classes[class_names.index(scope) if scope else 0 :]:
            if name in each.module.words and (found := project.members(each, name, module)):
                return found
        return []

    def _call_method(self, target: Value, owner: Syntax, name: str, args: Sequence[Syntax]) -> Value:
        if type(target) is Instance and name in target.fields:
            return self._call_value(self._state.cells.load(target.fields[name]), args)
        if type(target) is Instance:
            values = list(map(self._walker.result, args))
            function = best_overload(self._methods(target, name), values)
            if function is not None:
                return self._construction.invoke_on(target, function, values, args)
            return self._call_undefined_method(target, name, list(map(self._state.path.plain, values)), args)
        values = list(map(self._walker.value, args))
        if isinstance(target, Native):
            return target.method(name, values)
        call = LibraryCall(name, "", [target, *values], (owner, *args), self._state, self._caller)
        model = lookup.method_model(name)
        if model and (result := model(call)) is not NotImplemented:
            return result
        if name.startswith(("set_", "Set")) and Address not in map(type, values):  # it changes only its object
            return self._lvalues.pass_to_unknown(call.values, call.nodes[:1])
        is_pointer = type(target) is SymbolicTerm and terms.is_pointer(target)
        if is_pointer or name.startswith(("Get", "Is", "To", "get")):  # the object is taken to stay as it is
            return self._lvalues.pass_to_unknown(values, args, target)
        return self._lvalues.pass_to_unknown(call.values, call.nodes)

    def _call_undefined_method(
        self, instance: Instance, name: str, values: list[Value], nodes: Sequence[Syntax]
    ) -> Value:
        if name == "get":  # of a smart pointer
            return instance
        if name in self._natives:
            return self._natives[name](values)
        # The toolkit's macros for tiling data generate these methods.
        field = instance.fields.get(name[len("get_") :])
        if field is not None and name.startswith("get_"):
            return self._state.cells.load(field)
        if field is not None and name.startswith("set_") and values:
            self._state.cells.store(field, values[0])
            return None
        if name in ("SaveToBuffer", "GetDataSize"):
            return opaque()
        return self._lvalues.pass_to_unknown([instance, *values], (UNREAD, *nodes))


def _may_be_method(instance: Instance, scope: str, name: str) -> bool:
    return any(each.declares(name) for each in instance.classes) or (bool(instance.hidden) and not scope)
