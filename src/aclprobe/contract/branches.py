"""Runs the enforced checks on a call. An API may have thousands, so each is compiled only when a call reaches it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from aclprobe.acl.call import Argument
from aclprobe.contract.enforced import EnforcedRule
from aclprobe.contract.model import Param
from aclprobe.rules.language import NOT_APPLICABLE, CompiledExpression, compile_condition


class CheckBranch:
    """Consecutive checks, each with its position, whose paths start with the same `depth` conditions."""

    def __init__(self, checks: Sequence[tuple[int, EnforcedRule]], params: Sequence[Param], depth: int = 0) -> None:
        self._checks = checks
        self._params = params
        self._depth = depth

    @cached_property
    def _steps(self) -> "list[tuple[CompiledExpression, int | CheckBranch]]":
        """A check with its position, or a condition with the branch that it leads to."""
        depth, params = self._depth, self._params
        steps: list[tuple[CompiledExpression, int | CheckBranch]] = []
        for condition, checks in groupby(self._checks, key=lambda each: each[1].path[depth : depth + 1]):
            if condition:
                steps.append((compile_condition(condition[0], params), CheckBranch(list(checks), params, depth + 1)))
            else:
                steps += [(compile_condition(str(check.holds), params), position) for position, check in checks]
        return steps

    def first_failure(self, args: tuple[Argument, ...], unanswered: list[int]) -> int | None:
        """The position of the first check that fails. Those before it that have no answer are added to `unanswered`."""
        for test, step in self._steps:
            try:
                is_true = test(args)
            except NOT_APPLICABLE:
                if isinstance(step, int):
                    unanswered.append(step)
                continue
            if isinstance(step, int):
                if not is_true:
                    return step
            elif is_true and (position := step.first_failure(args, unanswered)) is not None:
                return position
        return None
