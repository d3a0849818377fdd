"""The open-end strategy: values on a side where the page sets no bound."""

from collections.abc import Iterator
from random import Random
from typing import Any

from aclprobe.acl.call import Argument, Call, Scalar
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.kinds import C_TYPES
from aclprobe.contract.model import Param
from aclprobe.results.trial import Case
from aclprobe.solver.draw.numbers import exact
from aclprobe.solver.model.draft import Draft
from aclprobe.solver.model.terms import Args, Atom, Term
from aclprobe.solver.solver import SEED_BITS, SMALL_BUDGET, Solver

_INTEGERS = (0, -1, -3, -(1 << 31) - 1, (1 << 31) + 1, 1 << 62)  # the huge ones are past 32 bits
_FLOATS = (0.0, -1.0, -3.5, 1e30)
_HUGE = 1 << 16
_MOST_CASES, _LEAST_PER_PARAM = 48, 3
_CONTROL_DRAWS = 4


def open_ends(solver: Solver, rng: Random) -> list[Case]:
    """Only one value differs from the control, so no tensor grows. What the page forbids is left to the violations."""
    by_param: list[list[Case]] = []
    for position, param in enumerate(solver.params):
        control = _control(solver, rng, position) if may_be_open(param) else None
        if control is None:
            continue
        legal = solver.call(control, rng.getrandbits(SEED_BITS))
        tries = [
            (value, legal.with_argument(position, argument)) for value, argument in _ends(control[position], param)
        ]
        by_param.append(
            [Case(call, solver.judge(call), "open-end", param.name, legal) for call in _open(solver, position, tries)]
        )
    share = max(_LEAST_PER_PARAM, _MOST_CASES // max(1, sum(map(bool, by_param))))
    return [case for cases in by_param for case in cases[:share]]


def may_be_open(param: Param) -> bool:
    """Whether it is an input that holds numbers."""
    return param.direction != "out" and (param.kind == "scalar" or C_TYPES[param.kind].dtype not in (None, "BOOL"))


def _open(solver: Solver, position: int, tries: list[tuple[Any, Call]]) -> Iterator[Call]:
    """The calls whose value lies on a side that the page leaves open."""
    rules, scope = solver.judge.rules, solver.scope
    failed = [[rules[number] for number in solver.judge.failed(call.args)] for _, call in tries]
    stated = [
        [scope.term(rule.holds) for rule in some if rule.origin not in ("definition", "implied")] for some in failed
    ]
    closed = {
        value > 0
        for (value, _), terms in zip(tries, stated, strict=True)
        if any(_bounds(term, position) for term in terms)
    }
    outputs = {Atom(at, "shape") for at, param in enumerate(solver.params) if param.direction == "out"}
    for (value, call), some in zip(tries, failed, strict=True):
        # A library might size its work by a huge value that an output's shape depends on.
        harmful = abs(value) > _HUGE and any(scope.term(rule.holds).reads & outputs for rule in some)
        if (value > 0) not in closed and not harmful:
            yield call


def _bounds(rule: Term, position: int) -> bool:
    """Whether the rule bounds this argument. An equation with a size only fails because no shape was adjusted."""
    reads_sizes = any(atom.aspect == "shape" for atom in rule.reads)
    return position in rule.slots and not (reads_sizes and any(part.name == "==" for part in rule.walk()))


def _control(solver: Solver, rng: Random, position: int) -> Args | None:
    """A small call with several elements: a kernel with one element to work on may never use the value."""
    drawn = [solver.legal(Draft(rng.random, 2 * SMALL_BUDGET, present=(position,))) for _ in range(_CONTROL_DRAWS)]
    usable = [args for args in drawn if args is not None and args[position] not in (None, ())]
    return max(usable, key=lambda args: min(solver.size(args)[0], SMALL_BUDGET), default=None)


def _ends(old: Argument, param: Param) -> Iterator[tuple[Any, Argument]]:
    """Each value to try, and the argument that holds it."""
    dtype = str(C_TYPES[param.kind].dtype)
    if type(old) is Scalar:
        yield from ((value, Scalar(value, old.dtype)) for value in _values(old.value, old.dtype))
    elif type(old) is tuple:
        for turn, value in enumerate(_values(None, dtype)):
            at = -turn % len(old)
            if old[at] != value:
                yield value, (*old[:at], value, *old[at + 1 :])
    else:
        yield from ((value, value) for value in _values(old, dtype))


def _values(old: Any, dtype: str) -> list[Any]:
    ends = _INTEGERS if DTYPES[dtype].kind in ("integer", "bool") else _FLOATS
    return [value for value in dict.fromkeys([exact(end, dtype) for end in ends]) if value != old]
