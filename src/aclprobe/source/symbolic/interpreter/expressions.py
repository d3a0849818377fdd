"""Expressions that only compute a value: literals, lists, lambdas and operators."""

import re
from collections.abc import Sequence

from aclprobe.source.cpp.syntax import Syntax, Variable
from aclprobe.source.symbolic.arithmetic import binary, unary
from aclprobe.source.symbolic.checks import FailureExit, Fallible, choose_result, extra_condition, map_result
from aclprobe.source.symbolic.interpreter.walker import Walker
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import (
    SymbolicTerm,
    Value,
    all_of,
    any_of,
    choose,
    conjuncts,
    is_known,
    negate,
    opaque,
    truth,
)
from aclprobe.source.symbolic.values import Closure


class Expressions:
    def __init__(self, state: PassState, walker: Walker) -> None:
        self._path = state.path
        self._stack = state.stack
        self._walker = walker
        walker.expressions |= {
            "constant": lambda value: value,
            "unread": lambda: opaque(state.all_params),
            "list": lambda members: tuple(map(walker.value, members)),
            "designated": lambda field, node: walker.value(node),
            "sizeof": self._size_of,
            "member count": self._member_count,
            "expansion": lambda pattern: opaque(state.all_params),  # only a call's last argument is expanded
            "comma": self._comma,
            "lambda": self._lambda,
            "unary": self._unary,
            "binary": self._binary,
            "choice": self._choice,
        }

    def _comma(self, first: Syntax, second: Syntax) -> Value:
        self._walker.result(first)
        return self._walker.result(second)

    def _size_of(self, name: str) -> Value:
        if bits := re.fullmatch(r"u?int(\d+)_t", name):
            return int(bits[1]) // 8
        text = self._walker.value(("name", "", name, "")) if name.isupper() else None
        return len(text) + 1 if isinstance(text, str) else {"float": 4, "double": 8}.get(name) or opaque()

    def _member_count(self, name: str, otherwise: Syntax) -> Value:
        members = self._walker.value(("name", "", name, ""))
        return len(members) if type(members) is tuple else self._walker.value(otherwise)

    def _lambda(self, params: tuple[Variable, ...], body: Syntax) -> Value:
        frame = self._stack.frame
        return Closure(params, body, frame.module, frame.within, frame.this, frame.scopes[:])

    def _unary(self, op: str, operand: Syntax) -> Value:
        return map_result(lambda value: unary(op, value), self._walker.result(operand))

    def _binary(self, op: str, left: Syntax, right: Syntax) -> Value:
        if op in ("&&", "||"):
            return self._short_circuit(op == "&&", (left, right))
        first, second = self._walker.result(left), self._walker.result(right)
        if type(first) is Fallible and is_known(second):
            return first.map(lambda value: binary(op, value, second))
        if type(second) is Fallible and is_known(first):
            return second.map(lambda value: binary(op, first, value))
        return binary(op, self._path.plain(first), self._path.plain(second))

    def _short_circuit(self, is_and: bool, operands: Sequence[Syntax]) -> Value:
        """`&&` or `||`. Where a failed check in one operand decides the result, it stays a failure of the result."""
        path = self._path
        failures: list[FailureExit] = []
        tests = []
        base, passed = path.conditions, path.passed
        for node in operands:
            if failures:  # the right side is reached only if the left did not fail
                path.passed += conjuncts(all_of([negate(extra_condition(each.check.when, base)) for each in failures]))
            test = map_result(truth, self._walker.result(node))
            if type(test) is Fallible and all(each.value is not is_and for each in test.unhandled()):
                failures += test.unhandled()
                test = test.otherwise
            test = path.decide(path.plain(test))
            tests.append(test)
            if test is (not is_and):
                break
            path.assume(test if is_and else negate(test))
        path.conditions, path.passed = base, passed
        result = all_of(tests) if is_and else any_of(tests)
        return Fallible(failures, result) if failures else result

    def _choice(self, condition: Syntax, then: Syntax, otherwise: Syntax) -> Value:
        """`condition ? then : otherwise`."""
        path, walker = self._path, self._walker
        test = map_result(truth, walker.result(condition))
        if type(test) is Fallible and {then[0], otherwise[0]} <= {"name", "constant"}:
            arms = walker.value(then), walker.value(otherwise)
            return test.map(lambda known: choose(known, *arms))
        test = path.decide(path.plain(test))
        if type(test) is not SymbolicTerm:
            return walker.result(then if test else otherwise)
        base = path.conditions
        path.assume(test)
        first = walker.result(then)
        path.conditions = base + conjuncts(negate(test))
        second = walker.result(otherwise)
        path.conditions = base
        return choose_result(test, first, second)
