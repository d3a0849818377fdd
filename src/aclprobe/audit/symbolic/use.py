"""One use of a library function or method, as its model sees it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from aclprobe.audit.cpp.syntax import Syntax
from aclprobe.audit.symbolic.terms import Value

if TYPE_CHECKING:
    from aclprobe.audit.symbolic.machine import Machine


class Use(NamedTuple):
    machine: "Machine"
    name: str
    template: str
    values: list[Value]  # a method's object comes first
    nodes: Sequence[Syntax]

    def write(self, position: int, value: Value) -> None:
        self.machine.write(self.nodes[position], value)


Model = Callable[[Use], Value]  # gives NotImplemented for an overload that it does not know


def taking(count: int, function: Callable[..., Value]) -> Model:
    return lambda use: function(*use.values) if len(use.values) == count else NotImplemented
