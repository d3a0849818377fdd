"""What a name means: a local variable, a field of `this`, a global, an enumerator or a constant of the toolkit."""

from collections.abc import Callable

from aclprobe.source.cpp import syntax
from aclprobe.source.cpp.modules import Module
from aclprobe.source.cpp.syntax import Variable
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import binary
from aclprobe.source.symbolic.interpreter.conversions import Conversions
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.platform import toolkit_constant
from aclprobe.source.symbolic.state.stack import Frame
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value, is_known, opaque
from aclprobe.source.symbolic.values import AUTO, Cell, FunctionPointer, Instance


class Names:
    def __init__(
        self, state: PassState, walker: Walker, conversions: Conversions, initial_value: Callable[[Variable], Value]
    ) -> None:
        """`initial_value` follows the initialiser of a global."""
        self._state = state
        self._stack = state.stack
        self._cells = state.cells
        self._walker = walker
        self._conversions = conversions
        self._initial_value = initial_value
        self._globals: dict[str, Cell] = {}  # those that the code may write
        walker.expressions["name"] = self._name

    def local_cell(self, name: str) -> Cell | None:
        """The cell of a local variable or of a field of `this`."""
        frame = self._stack.frame
        for scope in reversed(frame.scopes):
            if name in scope:
                return scope[name]
        return frame.this.fields.get(name) if frame.this else None

    def cell(self, scope: str, name: str) -> Cell | None:
        """The cell of any variable that can be written."""
        cell = self.local_cell(name)
        if cell is None:
            self._nonlocal(scope, name)  # a global gets its cell when it is first read
        return cell or self._globals.get(name)

    def define(self, variable: Variable, value: Value) -> None:
        """Adds a variable to the innermost scope."""
        scope, kind = self._stack.frame.scopes[-1], variable.type
        if isinstance(variable.name, tuple):
            whole = self._state.path.plain(value)
            parts = tuple(cell.value for cell in whole.fields.values()) if type(whole) is Instance else whole
            for at, name in enumerate(variable.name):
                scope[name] = self._cells.new(terms.member(parts, at))
        elif variable.length:
            scope[variable.name] = self._cells.new(value, kind._replace(name="auto", pointer=False))
        else:
            scope[variable.name] = self._cells.new(self._conversions.convert(value, kind), kind)

    def define_reference(self, name: str, cell: Cell) -> None:
        self._stack.frame.scopes[-1][name] = cell

    def _name(self, scope: str, name: str, template: str) -> Value:
        cell = None if scope else self.local_cell(name)
        if cell is not None:
            return self._cells.load(cell)
        if name == "this":
            return self._stack.frame.this
        return self._nonlocal(scope, name)

    def _nonlocal(self, scope: str, name: str) -> Value:
        frame = self._stack.frame
        module = frame.module
        key = f"{scope or frame.owner}::{name}"
        if key in module.constants:
            return module.constants[key]
        is_toolkit_enumerator = scope and name.startswith(("DT_", "ASCEND"))
        if not is_toolkit_enumerator:
            # A nearer header may have the bare name in another enum or class.
            for label in (key, name, f"enum::{name}"):
                for declarations in self._state.project.visible(name, module):
                    if label in declarations.variables or label in declarations.enumerators:
                        value = self._global(declarations.module, label)
                        if is_known(value) and label in declarations.module.constants:
                            module.constants[key] = value
                        return value
        try:
            module.constants[key] = toolkit_constant(name)
        except KeyError:
            if functions := self._state.project.functions(name, module):
                return FunctionPointer(functions)
            if frame.this is None:
                return opaque()
            # In a method it may be a field of a base class that was not found, and such a field may hold anything.
            return opaque(self._state.all_params if name.endswith("_") else frame.this.hidden)
        return module.constants[key]

    def _global(self, module: Module, label: str) -> Value:
        """A constant is kept for later passes, unless it depends on the SoC."""
        if label not in module.constants:
            declarations, chips = module.declarations, self._state.chips
            questions = chips.questions
            with self._stack.entering(Frame(module, syntax.parts_of(label)[:-1])):
                if label in declarations.variables:
                    variable = syntax.variable(*declarations.variables[label])
                    if variable.type.pointer or not variable.type.const:
                        return self._cells.load(self._global_cell(variable))
                    value = self._state.path.plain(self._initial_value(variable))
                else:
                    written, offset = declarations.enumerators[label]
                    value = binary("+", self._walker.value(syntax.expression(written)) if written else 0, offset)
            if not is_known(value) or questions != chips.questions:
                return value
            module.constants[label] = value
        return module.constants[label]

    def _global_cell(self, variable: Variable) -> Cell:
        name = str(variable.name)
        if name not in self._globals:
            # It is initialised before the entry point runs, and so outside every branch and loop.
            path, cells = self._state.path, self._cells
            saved = path.conditions, cells.open_loops
            path.conditions, cells.open_loops = (), 0
            self._globals[name] = Cell(self._initial_value(variable), AUTO if variable.length else variable.type)
            path.conditions, cells.open_loops = saved
        return self._globals[name]
