"""The open-end line: values on a side where the page sets no bound."""

from collections.abc import Iterator
from random import Random
from typing import Any

from aclprobe.acl.dtypes import DTYPES
from aclprobe.cases.draft import Draft
from aclprobe.cases.numbers import exact
from aclprobe.cases.solver import SMALL, Solver
from aclprobe.cases.terms import Args
from aclprobe.contract.call import Argument, Scalar
from aclprobe.contract.kinds import C_TYPES
from aclprobe.contract.trial import Case

_INTEGERS = (0, -1, -3, -(1 << 31) - 1, (1 << 31) + 1, 1 << 62)
_FLOATS = (0.0, -1.0, -3.5, 1e30)
_MOST = 48  # cases of one API


def open_ends(solver: Solver, rng: Random) -> list[Case]:
    """Only one value differs from the control, so no tensor grows. What the page forbids is left to the violations."""
    lines: list[list[Case]] = []
    for position, param in enumerate(solver.params):
        if param.direction == "out" or not (param.kind == "scalar" or C_TYPES[param.kind].dtype not in (None, "BOOL")):
            continue
        control = _control(solver, rng, position)
        if control is None:
            continue
        legal = solver.call(control, rng.getrandbits(31))
        lines.append([])
        for argument in _ends(control[position], C_TYPES[param.kind].dtype):
            call = legal.with_argument(position, argument)
            judgement = solver.judge(call)
            # A rule that also reads a shape is no bound: it breaks only because the shapes stay as they were.
            stated = [
                rule for rule in (*judgement.broken, *judgement.doubts) if rule.origin not in ("definition", "implied")
            ]
            if not any(_bounds(solver, rule.holds, position) for rule in stated):
                lines[-1].append(Case(call, judgement, "open-end", param.name, legal))
    share = max(3, _MOST // max(1, sum(map(bool, lines))))
    return [case for line in lines for case in line[:share]]


def _bounds(solver: Solver, holds: str, position: int) -> bool:
    term = solver.scope.term(holds)
    sizes = any(atom.aspect == "shape" for atom in term.reads)
    return position in term.slots and not (sizes and any(part.name in ("==", "%") for part in term.walk()))


def _control(solver: Solver, rng: Random, position: int) -> Args | None:
    """A small call with something in it: a kernel with one element to work on may never use the value."""
    drawn = [solver.legal(Draft(rng.random, 2 * SMALL, present=(position,))) for _ in range(4)]
    usable = [args for args in drawn if args is not None and args[position] not in (None, ())]
    return max(usable, key=lambda args: min(solver.size(args), SMALL), default=None)


def _ends(old: Argument, dtype: str | None) -> Iterator[Argument]:
    if type(old) is Scalar:
        yield from (Scalar(value, old.dtype) for value in _values(old.value, old.dtype))
    elif type(old) is tuple:
        for turn, value in enumerate(_values(None, str(dtype))):
            at = -turn % len(old)
            if old[at] != value:
                yield (*old[:at], value, *old[at + 1 :])
    else:
        yield from _values(old, str(dtype))


def _values(old: Any, dtype: str) -> list[Any]:
    ends = _INTEGERS if DTYPES[dtype].kind in ("integer", "bool") else _FLOATS
    return [value for value in dict.fromkeys([exact(end, dtype) for end in ends]) if value != old]
