"""The two ways to follow a loop.

A loop whose iterations are independent is summarised: its body is followed once, for a symbolic index. Any other loop
is unrolled: its body is followed for one index after another, up to a limit.
"""

from collections.abc import Callable
from functools import partial

from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import is_natural
from aclprobe.source.symbolic.checks import Conditions, FailureExit, Fallible
from aclprobe.source.symbolic.interpreter.jumps import Jumps
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.platform import is_error_status
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.state.stores import NotSummarisable
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, all_of
from aclprobe.source.symbolic.values import Cell

MAX_UNCERTAIN_ITERATIONS = 9  # of a loop whose length depends on the call: one past the usual limit on rank
MAX_ITERATIONS = 64

LoopBody = Callable[[Value], bool]  # follows the iteration with this index


class Iteration:
    """Both methods say whether the code after the loop can be reached."""

    def __init__(self, state: PassState, walker: Walker, jumps: Jumps) -> None:
        self._path = state.path
        self._stack = state.stack
        self._cells = state.cells
        self._tensors = state.tensors
        self._recorder = state.recorder
        self._walker = walker
        self._jumps = jumps

    def summarise(self, first: Value, stop: Value, body: LoopBody) -> bool | None:
        """Each check in the body then fails if it fails for some index. None if the loop must be unrolled."""
        path, cells, recorder, frame = self._path, self._cells, self._recorder, self._stack.frame
        if cells.open_loops == terms.MAX_LOOP_NESTING:
            return None
        base = path.conditions
        saved = frame.scopes[:], path.passed, path.nearest_test, cells.open_loops
        crashes = {pointer: places[:] for pointer, places in recorder.crashes.items()}
        old_checks, old_fatal = len(recorder.checks), len(recorder.fatal)
        old_failures, old_jumps = len(frame.failures), len(frame.jumps)
        index = terms.loop_variable(cells.open_loops, is_natural(first))
        old_appended = len(cells.appended)
        cells.open_loops += 1
        try:
            body(index)
            jumps = [jump for jump in frame.jumps[old_jumps:] if jump.kind != "continue"]
            results = [jump.value for jump in jumps] + [failure.value for failure in frame.failures[old_failures:]]
            if any(jump.kind == "break" for jump in jumps) or terms.reads(tuple(results)) & index.reads:
                raise NotSummarisable
            lists = self._mapped_tensors(cells.appended[old_appended:], len(base), first, index)
        except NotSummarisable:
            del recorder.checks[old_checks:], recorder.fatal[old_fatal:]
            del frame.failures[old_failures:], frame.jumps[old_jumps:]
            return None
        finally:
            del cells.appended[old_appended:]
            path.conditions, frame.logged, recorder.crashes = base, None, crashes
            frame.scopes[:], path.passed, path.nearest_test, cells.open_loops = saved

        for cell, member in lists.items():
            cells.store(cell, terms.for_each(index, first, stop, True, member))

        def for_some_index(when: Conditions) -> Conditions:
            return (*base, terms.for_some(index, first, stop, all_of(when[len(base) :])))

        for check in recorder.checks[old_checks:]:
            check.when = for_some_index(check.when)
        frame.jumps[old_jumps:] = [jump._replace(when=for_some_index(jump.when)) for jump in jumps]
        return self._jumps.resume(base, old_jumps)

    def _mapped_tensors(
        self, appended: list[tuple[Cell, Conditions, Value]], depth: int, first: Value, index: SymbolicTerm
    ) -> dict[Cell, Value]:
        """The tensor that each iteration adds to each list. It must add exactly one."""
        lists = {}
        for cell in dict.fromkeys([cell for cell, _, _ in appended]):
            cases = [(all_of(when[depth:]), value) for each, when, value in appended if each is cell]
            if first != 0 or not _exactly_one_holds([test for test, _ in cases]):
                raise NotSummarisable
            member = cases[-1][1]
            for test, value in reversed(cases[:-1]):
                member = terms.choose(test, value, member)
            lists[cell] = self._tensors.as_member(member, index)
        return lists

    def unroll(self, goes_on: Callable[[int], Value], body: LoopBody, advance: Callable[[], None]) -> bool:
        path, frame = self._path, self._stack.frame
        base, passed = path.conditions, path.passed
        old_failures, old_jumps, old_writes = len(frame.failures), len(frame.jumps), len(self._cells.written)
        spent = 0
        for index in range(MAX_ITERATIONS + 1):
            test = path.decide(goes_on(index))
            if test is False:
                break
            spent += self._cost(test)
            path.assume(test)
            if spent > MAX_UNCERTAIN_ITERATIONS or index == MAX_ITERATIONS:
                returns = any(jump.kind == "return" for jump in frame.jumps[old_jumps:])
                self._skip_the_rest(base, self._cells.written[old_writes:], frame.failures[old_failures:], returns)
                break
            if not self._jumps.run_as_target(partial(body, index), "continue"):
                break
            advance()
        path.passed = passed
        return self._jumps.resume_as_target(base, old_jumps, "break")

    def _cost(self, test: Value) -> int:
        """How much of MAX_UNCERTAIN_ITERATIONS one iteration uses. A loop that may be long gets only one."""
        if self._walker.is_over_budget:
            return MAX_UNCERTAIN_ITERATIONS
        if test is True:
            return 0
        return 1 if _is_bounded_by_length(test) else MAX_UNCERTAIN_ITERATIONS

    def _skip_the_rest(self, base: Conditions, written: list[Cell], failures: list[FailureExit], returns: bool) -> None:
        """If the loop goes on past the iterations that were followed, all that it writes or checks is unknown."""
        tests = self._path.conditions[len(base) :]
        mask = terms.reads((tests, *[failure.check.own for failure in failures])) & terms.EVERYTHING
        if not terms.reads(tests):
            # Such a bound, as from sizeof, is often the length of a table. Later iterations read its other members.
            values = (cell.value for scope in self._stack.frame.scopes for cell in scope.values())
            mask |= terms.reads(tuple([value for value in values if type(value) is tuple])) & terms.EVERYTHING
        for cell in dict.fromkeys(written):
            if type(cell.value) is not Fallible and cell.depth <= len(base):
                self._cells.store(cell, terms.opaque(mask | terms.reads(cell.value)))
        statuses = {failure.value if type(failure.value) is not tuple else None for failure in failures}
        if not returns and len(statuses) == 1 and is_error_status(status := statuses.pop()):
            # Later iterations can only return the same status, and the caller decides what becomes of it.
            check = self._recorder.add((*self._path.conditions, terms.opaque(mask)))
            self._stack.frame.failures.append(FailureExit(check, status, check.site))
        elif returns or failures:
            self._recorder.add_unknown(mask)


def _exactly_one_holds(tests: list[Value], splits: int = 12) -> bool:
    """Whatever the values of the simple conditions in them."""
    simple = next((test for test in tests if type(test) is SymbolicTerm), None)
    if simple is None:
        return sum(tests) == 1
    while simple.op in ("and", "or"):
        simple = simple.args[0]
    if simple.op == "opaque" or not splits:
        return False
    return all(
        _exactly_one_holds([_given(test, simple, holds) for test in tests], splits - 1) for holds in (True, False)
    )


def _given(test: Value, simple: SymbolicTerm, holds: bool) -> Value:
    if type(test) is SymbolicTerm and test.op in ("and", "or"):
        return (all_of if test.op == "and" else terms.any_of)([_given(part, simple, holds) for part in test.args])
    return holds if test is simple else not holds if test is terms.negate(simple) else test


def _is_bounded_by_length(test: Value, depth: int = 4) -> bool:
    """Whether a loop's bound is a rank or a length, and so is small enough to unroll."""
    if type(test) is tuple and len(test) == 1:  # the shape of a tensor that was made from an array
        return _is_bounded_by_length(test[0], depth)
    if type(test) is not SymbolicTerm or not depth:
        return False
    if test.op in ("unsigned", "min", "prod"):
        depth += 1
    return test.op == "len" or any(_is_bounded_by_length(arg, depth - 1) for arg in test.args)
