"""Passes each syntax node to its handler. A part follows the children of a node through here."""

from collections.abc import Callable

from aclprobe.source.cpp.syntax import Syntax
from aclprobe.source.symbolic.checks import Fallible
from aclprobe.source.symbolic.state.stack import LimitReached
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value

# Statements. After these, calls are no longer entered and loops no longer unrolled.
STEP_BUDGET = 1500
THOROUGH_STEP_BUDGET = 120_000
MAX_OVERRUN = 13500


class Walker:
    """A handler is registered under the node's first member. It gets the other members, without a statement's line."""

    def __init__(self, state: PassState) -> None:
        self.expressions: dict[str, Callable[..., Value]] = {}
        self.statements: dict[str, Callable[..., bool]] = {}
        self._path = state.path
        self._stack = state.stack
        self._steps_left = THOROUGH_STEP_BUDGET if state.thorough else STEP_BUDGET

    @property
    def is_over_budget(self) -> bool:
        return self._steps_left < 0

    def result(self, node: Syntax) -> Value:
        """The value of an expression, which is a Fallible if it comes from a function that has checks."""
        return self.expressions[node[0]](*node[1:])

    def value(self, node: Syntax) -> Value:
        """The value of an expression, with a Fallible merged into one term."""
        value = self.expressions[node[0]](*node[1:])
        return value.as_term(self._path.conditions) if type(value) is Fallible else value

    def run(self, node: Syntax) -> bool:
        """Follows a statement, and says whether the statement after it can be reached."""
        self._steps_left -= 1
        if self._steps_left < -MAX_OVERRUN:
            raise LimitReached
        frame = self._stack.frame
        frame.line = node[-1] or frame.line
        return self.statements[node[0]](*node[1:-1])
