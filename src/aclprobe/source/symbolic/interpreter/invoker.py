"""Enters a function or a lambda: passes its arguments, follows its body and puts its result together."""

from collections.abc import Callable, Sequence

from aclprobe.source.cpp.modules import Function
from aclprobe.source.cpp.syntax import UNREAD, Syntax, Variable
from aclprobe.source.symbolic.checks import Conditions, Fallible
from aclprobe.source.symbolic.interpreter.iterators import sequence_behind
from aclprobe.source.symbolic.interpreter.lvalues import Lvalues
from aclprobe.source.symbolic.interpreter.names import Names
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.state.stack import Frame, Jump
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value, all_of, choose, opaque
from aclprobe.source.symbolic.values import Cell, Closure, Instance


class Invoker:
    """`values` are the arguments, and `nodes` are their expressions, through which a reference parameter writes."""

    def __init__(self, state: PassState, walker: Walker, names: Names, lvalues: Lvalues) -> None:
        self._project = state.project
        self._path = state.path
        self._stack = state.stack
        self._cells = state.cells
        self._walker = walker
        self._names = names
        self._lvalues = lvalues

    def invoke(
        self,
        function: Function,
        values: list[Value],
        nodes: Sequence[Syntax] = (),
        this: Instance | None = None,
        before_body: Callable[[], None] | None = None,
    ) -> Value:
        """`before_body` runs once the parameters are defined."""
        if self._walker.is_over_budget or self._stack.is_recursion(function, len(values)):
            given = [*map(self._path.plain, values), this]
            return self._lvalues.pass_to_unknown(given, (*nodes[: len(values)], UNREAD))
        frame = Frame(function.module, function.scopes, this, function.returns, function, len(values))
        return self._enter(frame, function, values, nodes, before_body)

    def invoke_lambda(self, closure: Closure, values: list[Value], nodes: Sequence[Syntax] = ()) -> Value:
        frame = Frame(closure.module, closure.within, closure.this, scopes=[*closure.scopes, {}])
        return self._enter(frame, closure, values, nodes, None)

    def _enter(
        self,
        frame: Frame,
        callee: Function | Closure,
        values: list[Value],
        nodes: Sequence[Syntax],
        before_body: Callable[[], None] | None,
    ) -> Value:
        body = callee.body
        references = self._references(callee.params, values, nodes)
        with self._stack.entering(frame):
            for at, param in enumerate(callee.params):
                if param.is_pack:
                    self._names.define(param, tuple(map(self._path.plain, values[at:])))
                elif (cell := references.get(at)) is not None:
                    self._names.define_reference(str(param.name), cell)
                else:
                    self._names.define(param, values[at] if at < len(values) else self._default(frame.function, at))
            pointers = [
                (node, frame.scopes[-1][str(param.name)])
                for param, node in zip(callee.params, nodes, strict=False)
                if param.type.pointer and not param.type.const and sequence_behind(node)
            ]
            writes = len(self._cells.written)
            if before_body is not None:
                before_body()
            self._walker.run(body)
        for node, cell in pointers:  # such as `sizes.data()`, of which the function has written a copy
            if cell in self._cells.written[writes:]:
                self._lvalues.forget_members(node, [cell.value])
        return _result(frame, self._path.conditions)

    def _references(
        self, params: Sequence[Variable], values: list[Value], nodes: Sequence[Syntax]
    ) -> dict[int, Cell | None]:
        """The caller's cells that the function may write, by position."""
        cells = {}
        for at, (param, node) in enumerate(zip(params, nodes, strict=False)):
            kind = param.type
            is_array = kind.pointer and type(values[at]) is tuple
            if param.length or kind.is_writable_reference or (is_array and not kind.const):
                cells[at] = self._lvalues.cell(node)
        return cells

    def _default(self, function: Function | None, position: int) -> Value:
        """A default argument, which is written in the definition or in a prototype."""
        if function is None:
            return opaque()
        visible = self._project.visible(function.name, function.module)
        for each in (function, *(found for seen in visible for found in seen.prototypes.get(function.name, ()))):
            if len(each.params) == len(function.params) and (given := each.params[position].value):
                return self._walker.result(given)
        return opaque()


def _result(frame: Frame, at_call: Conditions) -> Value:
    returns = [jump for jump in frame.jumps if jump.kind == "return"]
    if not frame.failures:
        return _merged(returns, at_call) if returns else None
    if frame.returns.name == "void" and not frame.returns.pointer:
        return None
    return Fallible(frame.failures, _merged(returns, at_call) if returns else frame.failures[-1].value)


def _merged(returns: Sequence[Jump], at_call: Conditions) -> Value:
    """The value of the first `return` whose conditions hold."""
    value = returns[-1].value
    for jump in reversed(returns[:-1]):
        value = choose(all_of(jump.when[len(at_call) :]), jump.value, value)
    return value
