"""Follows `return`, and carries a failed check from the function that has it up to the entry point."""

from aclprobe.source.cpp.syntax import Syntax
from aclprobe.source.symbolic.checks import Check, FailureExit, Fallible, extra_condition
from aclprobe.source.symbolic.interpreter.conversions import Conversions
from aclprobe.source.symbolic.interpreter.error_logs import ErrorLogs
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.platform import is_error_status
from aclprobe.source.symbolic.state.stack import Jump
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, conjuncts, intern, negate

# What a passed check proves is used only to rule out null pointers, so it is kept only for simple checks.
MAX_SIMPLE_CHECK_CONDITIONS = 2
MAX_FACTS_PER_CHECK = 4


class Returns:
    def __init__(self, state: PassState, walker: Walker, conversions: Conversions, logs: ErrorLogs) -> None:
        self._logs = logs
        self._path = state.path
        self._stack = state.stack
        self._recorder = state.recorder
        self._walker = walker
        self._conversions = conversions
        walker.statements["return"] = self._return

    def _returned(self, node: Syntax) -> Value:
        return self._conversions.convert(self._walker.result(node), self._stack.frame.returns)

    def _return(self, node: Syntax) -> bool:
        """It is a failure if it follows a logged error, or gives false, a null pointer or an error status."""
        frame = self._stack.frame
        result = self._returned(node)
        if type(result) is Fallible:
            for failure in result.unhandled():
                failure.handled[0] = True
                if node[0] == "name":  # the code may have tested it since, and return it only in some cases
                    self._add_path(failure.check)
                frame.failures.append(FailureExit(failure.check, failure.value, failure.decided))
            result = result.otherwise
        conditions = self._path.conditions
        logged = frame.logged if frame.logged and frame.logged.when == conditions else None
        is_null = result is None and (frame.returns.pointer or frame.returns.name == "auto")
        if logged or result is False or is_null or is_error_status(result):
            frame.failures.append(FailureExit(logged or self._recorder.add(conditions), result, frame.site))
            frame.logged = None
        else:
            frame.jumps.append(Jump("return", conditions, result))
        return False

    def _add_path(self, check: Check) -> None:
        check.when += tuple(part for part in self._path.conditions if part not in check.when)

    def passes_status_on(self, condition: Syntax, then: Syntax) -> bool:
        """Whether an `if` has the form `if (status != SUCCESS) return status;`."""
        differs = "!="
        if condition[:2] == ("unary", "!"):
            condition, differs = condition[2], "=="
        if condition[:2] != ("binary", differs) or (statement := _sole_return(then)) is None:
            return False
        success = condition[3]
        is_success = success == ("constant", 0) or (success[0] == "name" and success[2].endswith("_SUCCESS"))
        return bool(is_success and statement[1] == condition[2] and self._stack.frame.returns.name.endswith("Status"))

    def fail_in(self, arm: Syntax) -> bool:
        """Follows an arm whose `return` is a failure, although its status is not known."""
        frame = self._stack.frame
        frame.logged = self._recorder.add(self._path.conditions)
        start = len(frame.failures)
        reached = self._walker.run(arm)
        for failure in frame.failures[start:]:
            if type(failure.value) is SymbolicTerm:
                failure.value = intern("not zero", (failure.value,))
        return reached

    def propagate_failures(self, test: Fallible, then: Syntax, otherwise: Syntax) -> Value:
        """Handles code like `if (!Check(x)) { return status; }`, and gives the test that remains for the `if`.

        Each failure in `test` that leads to an arm which only returns becomes a failure of the current function,
        with the value that this arm returns.
        """
        path, frame = self._path, self._stack.frame
        statements = {True: _sole_return(then), False: _sole_return(otherwise)}
        results: dict[bool, tuple[Value, dict[int, FailureExit]]] = {}
        remaining: list[FailureExit] = []
        for failure in test.unhandled():
            statement = statements[failure.value] if type(failure.value) is bool else None
            if statement is None:
                remaining.append(failure)
                continue
            _, expression, line = statement
            if failure.value not in results:
                result = self._returned(expression)
                # In `if (status != 0) return status;` the result has the same failures as the test.
                shared = {id(each.handled): each for each in result.failures} if type(result) is Fallible else {}
                results[failure.value] = result, shared
            result, shared = results[failure.value]
            check = failure.check
            self._logs.describe_by_caller(check, then if failure.value else otherwise)
            self._add_path(check)
            for earlier in remaining:
                check.when += (negate(extra_condition(earlier.check.when, path.conditions)),)
            failure.handled[0] = True
            if same := shared.get(id(failure.handled)):
                frame.failures.append(FailureExit(check, same.value, same.decided))
            else:
                frame.failures.append(FailureExit(check, path.plain(result), frame.site._replace(line=line)))
            if len(check.when) <= MAX_SIMPLE_CHECK_CONDITIONS:
                path.passed += conjuncts(negate(extra_condition(check.when, path.conditions)))[:MAX_FACTS_PER_CHECK]
        return Fallible(remaining, test.otherwise).as_term(path.conditions)


def _sole_return(arm: Syntax) -> Syntax | None:
    """The `return` of an arm that has no other control flow, unless it returns the result of a call."""
    if arm[0] != "block" or not arm[1]:
        return arm if arm[0] == "return" and arm[1][0] != "call" else None
    return _sole_return(arm[1][-1]) if all(each[0] in ("do", "declare") for each in arm[1][:-1]) else None
