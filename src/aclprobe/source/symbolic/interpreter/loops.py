"""Reads the loop statements: finds their variable and bounds, and leaves the iterations to `Iteration`."""

from collections.abc import Callable
from functools import partial

from aclprobe.source.cpp.syntax import UNREAD, Syntax, Variable
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import signed
from aclprobe.source.symbolic.interpreter.accumulation import Accumulation
from aclprobe.source.symbolic.interpreter.idioms import case_given_by, in_case
from aclprobe.source.symbolic.interpreter.iteration import Iteration
from aclprobe.source.symbolic.interpreter.jumps import Jumps
from aclprobe.source.symbolic.interpreter.lvalues import Lvalues
from aclprobe.source.symbolic.interpreter.names import Names
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value, is_known, truth


class Loops:
    def __init__(self, state: PassState, walker: Walker, names: Names, lvalues: Lvalues, jumps: Jumps) -> None:
        self._path = state.path
        self._stack = state.stack
        self._walker = walker
        self._names = names
        self._jumps = jumps
        self._iteration = Iteration(state, walker, jumps)
        self._accumulation = Accumulation(walker, lvalues, self._iteration)
        walker.statements |= {"for": self._for, "each": self._range_for, "once": self._once}

    def _once(self, body: Syntax) -> bool:
        """`do { ... } while (0)`."""
        return self._jumps.run_as_target(lambda: self._walker.run(body), "break", "continue")

    def _for(self, start: Syntax, condition: Syntax, step: Syntax | None, body: Syntax) -> bool:
        """Also `while`, which has no start and no step."""
        walker, scopes = self._walker, self._stack.frame.scopes

        def advance() -> None:
            if step is not None:
                # The counter is read only if the loop goes on, so its new value needs no condition.
                for cell in scopes[-1].values():
                    cell.depth = len(self._path.conditions)
                walker.result(step)

        scopes.append({})
        reached = walker.run(start) and self._summarise_counting(start, condition, step, body)
        if reached is None:
            reached = self._iteration.unroll(
                lambda _: truth(walker.value(condition)), lambda _: walker.run(body), advance
            )
        scopes.pop()
        return reached

    def _summarise_counting(self, start: Syntax, condition: Syntax, step: Syntax | None, body: Syntax) -> bool | None:
        """For `for (T i = first; i < stop; i++)` with a bound that depends on the call. None for any other loop."""
        if not (start[0] == "declare" and step and step[:2] == ("step", "+") and condition[:2] == ("binary", "<")):
            return None
        counter = start[1][0]
        name = ("name", "", counter.name, "")
        stop = signed(self._walker.value(condition[3])) if step[2] == name == condition[2] else None
        first = signed(self._walker.value(name))
        if stop is None or is_known((first, stop)):
            return None
        if self._accumulation.follow(first, stop, body, partial(self._within, counter)):
            return True
        return self._iteration.summarise(first, stop, partial(self._run_body, body, counter))

    def _range_for(self, variable: Variable, source: Syntax, body: Syntax) -> bool:
        members = self._walker.value(source)
        if variable.type.reference and _assigns(body, variable.name) and (case := case_given_by(body, variable.name)):
            self._walker.result(("assign", "", source, ("constant", in_case(case, members))))
            return True
        count = terms.length(members)

        def run_body(index: Value) -> bool:
            return self._run_body(body, variable, terms.member(members, index))

        def within(index: Value, action: Callable[[], bool]) -> bool:
            return self._within(variable, terms.member(members, index), action)

        if not is_known(count) and self._accumulation.follow(0, count, body, within):
            return True
        reached = None if is_known(count) else self._iteration.summarise(0, count, run_body)
        if reached is None:
            reached = self._iteration.unroll(lambda index: terms.make("<", index, count), run_body, lambda: None)
        if variable.type.reference and not variable.type.const and _assigns(body, variable.name):
            self._walker.result(("assign", "", source, UNREAD))  # writes through the reference are not followed
        return reached

    def _run_body(self, body: Syntax, variable: Variable, value: Value) -> bool:
        return self._within(variable, value, partial(self._walker.run, body))

    def _within(self, variable: Variable, value: Value, action: Callable[[], bool]) -> bool:
        scopes = self._stack.frame.scopes
        scopes.append({})
        self._names.define(variable, value)
        reached = action()
        scopes.pop()
        return reached


def _assigns(node: object, name: object) -> bool:
    if type(node) is not tuple:
        return False
    if node[:1] in (("assign",), ("step",)) and node[2][:3] == ("name", "", name):
        return True
    return any(_assigns(child, name) for child in node)
