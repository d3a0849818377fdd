"""The legal calls that violations start from. A check may be missing on one path only, so they must differ."""

from collections.abc import Hashable, Iterator

from aclprobe.acl.call import Tensor, tensors_of
from aclprobe.rules.functions.registry import Chance
from aclprobe.solver.draw.shapes import FLOAT_BLOCK, HALF_BLOCK, LARGE_BUDGET
from aclprobe.solver.model.draft import Draft
from aclprobe.solver.model.terms import Args
from aclprobe.solver.solver import SMALL_BUDGET, Solver

BASES = 16  # in a set
MEDIUM_BUDGET = LARGE_BUDGET + 4  # a few tiles
_BUDGETS = (SMALL_BUDGET, SMALL_BUDGET, MEDIUM_BUDGET, 70, 530)
_CANDIDATES = 6  # for each base
_MOST_ELEMENTS = 3 * LARGE_BUDGET
# Values from these upwards count as the same trait.
_MANY_MEMBERS, _LARGE_NUMBER, _LARGE_SIZE_CLASS = 3, 2, 6
LONG_ROW = 32


def varied_bases(solver: Solver, chance: Chance) -> Iterator[Args | None]:
    """Each base is chosen from a few candidates, as the one with the most traits that no earlier base had."""
    seen: set[Hashable] = set()
    for _ in range(BASES):
        drafts = (Draft(chance, _BUDGETS[number % len(_BUDGETS)]) for number in range(_CANDIDATES))
        drawn = filter(None, (solver.legal(draft, 1) for draft in drafts))
        candidates = {args: set(_traits(args)) for args in drawn if _is_ordinary(*solver.size(args))}
        best = max(candidates, key=lambda args: len(candidates[args] - seen), default=None)
        seen |= candidates[best] if best else set()
        yield best


def _is_ordinary(size: int, has_empty: bool) -> bool:
    return size <= _MOST_ELEMENTS and not has_empty


def _traits(args: Args) -> Iterator[Hashable]:
    """What phase 1 commonly branches on. Only the first tensor's sizes count, since the others mostly follow it."""
    first: Tensor | None = None
    for position, argument in enumerate(args):
        tensors = list(tensors_of(argument))
        if tensors:
            first = first or tensors[-1]
            yield position, tensors[-1].dtype if first is tensors[-1] else first.dtype == tensors[-1].dtype
            yield position, "members", min(len(tensors), _MANY_MEMBERS)
        elif type(argument) in (int, bool):
            yield position, max(-1, min(argument, _LARGE_NUMBER))
        else:
            yield position, argument is None
    if first:
        last, numel = first.shape[-1] if first.shape else 1, first.numel
        yield from (("rank", len(first.shape)), ("format", first.format))
        yield from (
            ("row", min(last, _LARGE_NUMBER)),
            ("aligned row", last % FLOAT_BLOCK == 0),
            ("long row", last > LONG_ROW),
        )
        yield "tail", min(numel % HALF_BLOCK, _LARGE_NUMBER)
        yield "size", min(numel.bit_length() // 2, _LARGE_SIZE_CLASS)  # each class is four times the last
