"""The conditions under which the current statement is reached."""

from aclprobe.source.symbolic.checks import Conditions, Fallible
from aclprobe.source.symbolic.terms import SymbolicTerm, Value, conjuncts


class PathCondition:
    """A pass follows both arms of a branch, one after the other, each with its test added to `conditions`."""

    def __init__(self) -> None:
        self.conditions: Conditions = ()
        self.passed: Conditions = ()  # also true here, because the checks so far did not fail
        self.nearest_test: Value = True  # of the innermost `if`

    def assume(self, test: Value) -> None:
        self.conditions += conjuncts(test)

    def decide(self, test: Value) -> Value:
        """True or False where the conditions settle the test, and otherwise the test itself."""
        if type(test) is not SymbolicTerm or test.op == "opaque":
            return test
        conditions = self.conditions
        if test.negation in conditions:
            return False
        if test.op != "and":
            return test in conditions or test
        # An opaque test and its negation are one term, so finding it among the conditions proves nothing.
        return all(part.op != "opaque" and part in conditions for part in test.args) or test

    def plain(self, value: Value) -> Value:
        """The value, with a Fallible merged into one term."""
        return value.as_term(self.conditions) if type(value) is Fallible else value

    def for_variable(self, value: Value) -> Value:
        """A `false` that logs no error is only an answer. It stays in the variable, whoever returns because of it."""
        is_answer = type(value) is Fallible and all(
            type(each.value) is bool and each.check.message is None for each in value.failures
        )
        return self.plain(value) if is_answer else value
