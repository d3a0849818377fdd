"""The functions that are being followed, from the entry point to the current one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from aclprobe.source.cpp.modules import Function, Module
from aclprobe.source.cpp.syntax import Type
from aclprobe.source.symbolic.checks import Check, Conditions, FailureExit, SourceLine
from aclprobe.source.symbolic.state.path import PathCondition
from aclprobe.source.symbolic.terms import Value
from aclprobe.source.symbolic.values import AUTO, Instance, Variables

MAX_CALL_DEPTH = 24


class LimitReached(Exception):
    """The code is longer or deeper than the audit follows."""


class Jump(NamedTuple):
    kind: str  # return, break or continue
    when: Conditions
    value: Value = None


@dataclass(eq=False)
class Frame:
    """One call of a function, or the place in which a global or a field is initialised."""

    module: Module
    within: tuple[str, ...] = ()  # namespaces and classes
    this: Instance | None = None
    returns: Type = AUTO
    function: Function | None = None
    argument_count: int = 0
    scopes: list[Variables] = field(default_factory=lambda: [{}])
    line: int = 0
    jumps: list[Jump] = field(default_factory=list)  # those whose target has not been reached yet
    failures: list[FailureExit] = field(default_factory=list)  # the returns that report a failure
    logged: Check | None = None  # an error that was logged, and that no return has followed yet

    @property
    def owner(self) -> str:
        """The innermost class or namespace."""
        return "".join(self.within[-1:])

    @property
    def site(self) -> SourceLine:
        return SourceLine(self.module.file, self.line)


class CallStack:
    def __init__(self, bottom: Frame, path: PathCondition) -> None:
        self.frame = bottom  # the current one
        self.frames = [bottom]
        self._path = path

    def is_recursion(self, function: Function, argument_count: int) -> bool:
        """It is not followed. A variadic template that calls itself with fewer arguments is another function."""
        counts = [frame.argument_count for frame in self.frames if frame.function is function]
        return bool(counts) and not (function.is_variadic and argument_count < counts[-1])

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        """Afterwards the caller goes on under the conditions that it had before."""
        if len(self.frames) > MAX_CALL_DEPTH:
            raise LimitReached
        path = self._path
        saved = self.frame, path.conditions, path.passed, path.nearest_test
        self.frame = frame
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()
            self.frame, path.conditions, path.passed, path.nearest_test = saved
