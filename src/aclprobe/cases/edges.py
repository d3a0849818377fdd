"""The last value inside a bound, where a check that is off by one refuses a legal call."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from aclprobe.cases.clauses import Clause
from aclprobe.cases.terms import Term

_INWARD = {"<=": "-", "<": "-", ">=": "+", ">": "+"}


class Edge(NamedTuple):
    on: str  # true of a call that has the last value
    within: str  # true of one that stops a step short of it
    values: tuple[float, ...] = ()  # those two, where the bound is a constant


def edges_of(clause: Clause) -> Iterator[Edge]:
    fact, before, after = clause.fact, "", ""
    if fact.name == "all" and isinstance(loop := fact.parts[0].node, ast.GeneratorExp):
        fact, before, after = fact.parts[0].body, "any(", f"{ast.unparse(loop.generators[0])})"
    premise = f"not ({clause.escape.text}) and " if clause.escape else ""
    for edge in _edges(fact):
        on, within = (f"{before}{text}{after}" for text in edge[:2])
        yield Edge(premise + on, f"{premise}{within} and not ({on})", edge.values)


def _edges(fact: Term) -> Iterator[Edge]:
    if fact.op == "call" and fact.name == "is_axis":
        axis, rank = (f"({part.text})" for part in fact.parts)
        yield Edge(f"{axis} == -max({rank}, 1)", f"{axis} == 1 - {rank}")
        yield Edge(f"{axis} == max({rank}, 1) - 1", f"{axis} == {rank} - 2")
    elif fact.op == "compare" and fact.name in _INWARD:
        left, right = (f"({part.text})" for part in fact.parts)
        inward, is_closed = _INWARD[fact.name], len(fact.name) == 2
        if not {part.sort for part in fact.parts} & {"float", "number"}:
            last = right if is_closed else f"{right} {inward} 1"
            yield Edge(f"{left} == {last}", f"{left} == {right} {inward} {2 - is_closed}", _values(fact, 1))
        elif is_closed:  # an open bound on a real number has no last value
            yield Edge(f"{left} == {right}", f"{left} {fact.name[0]} {right}", _values(fact, 0))


def _values(comparison: Term, step: int) -> tuple[float, ...]:
    for side, inward in zip(
        comparison.parts, (step, -step) if comparison.name[0] == "<" else (-step, step), strict=True
    ):
        if not side.slots:
            last = side.value(()) + inward * (len(comparison.name) == 1)
            return last, last + inward
    return ()
