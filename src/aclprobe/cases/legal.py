"""The legal strategy: every dtype, rank and option, edge sizes, views, and each boundary from inside."""

from functools import cached_property
from itertools import chain
from random import Random

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.cases.bases import MEDIUM_BUDGET
from aclprobe.cases.corners import Corners, reach
from aclprobe.cases.opacity import Opacity
from aclprobe.cases.variations import VariedSamples
from aclprobe.rules.expression import LAYOUT_ATTRIBUTES, LAYOUT_FUNCTIONS
from aclprobe.rules.functions.registry import Chance
from aclprobe.solver.draw.tensors import viewed
from aclprobe.solver.model.draft import Draft
from aclprobe.solver.model.terms import Args
from aclprobe.solver.solver import SEED_BITS, Solver

_BUDGETS = (6, 12, 20, 20, 36, 36, 36, 70, 70, 70, 70, 140, 140, 140, 140, 270, 270, 270, 530, 530, 1100, 2200)
_LARGE_BITS = (13, 17, 14, 17, 15, 13, 17, 14, 18, 16, 13, 19, 14, 15, 20)  # successive large budgets, as powers of two
_SHORT_COUNT = 1 << 16  # the most elements that a 16-bit counter can tell apart
_LONG_OUTPUT_BUDGET, _LONG_OUTPUT_DRAWS, _DRAWS_EACH = 4 * _SHORT_COUNT, 6, 2
_WIDE_SIZES = range(1 << 22)  # an input may have a whole row for each element of a long output

# Special calls come at fixed places: the call whose number leaves the remainder `_AT` when divided by `_EVERY`.
_MEDIUM_EVERY, _MEDIUM_AT = 6, 5  # often enough to meet each dtype, rank and layout
_VARIED_EVERY, _VARIED_AT = 4, 1  # unless it is medium or large
_LARGE_EVERY, _LARGE_AT = 60, 41
_EMPTY_EVERY_IF_ALLOWED, _EMPTY_EVERY, _EMPTY_AT = 17, 47, 13  # primes, to fall on every other kind of call in time
_BY_TURNS = 24  # the first calls take each atom's values in turn

_VIEWS_CHANCE = 0.45  # that a call has views
_FURTHER_VIEW_CHANCE = 0.7  # for each tensor but one, which is always a view
_OPAQUE_SHARE, _OPAQUE_REDRAWS = 0.04, 8  # after the first of each kind, few calls have results that cannot be checked


class LegalCalls:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        params = solver.params
        self._strided = [at for at, param in enumerate(params) if param.strided and param.kind in TENSOR_KINDS]
        self._empty_every = _EMPTY_EVERY_IF_ALLOWED if any(param.empty for param in params) else _EMPTY_EVERY
        self._corners = Corners(solver)
        self._variations = VariedSamples(solver)
        stated = [rule.expression for rule in solver.judge.contract.rules]
        self._layout_matters = any(
            one.attributes & LAYOUT_ATTRIBUTES or one.functions & LAYOUT_FUNCTIONS for one in stated
        )

    def call(self, rng: Random, number: int, as_view: bool = False) -> Call | None:
        chance, opacity = rng.random, self._opacity
        args, is_first = self._draw(chance, number)
        for _ in range(_OPAQUE_REDRAWS if opacity.positions and not is_first else 0):
            if args is None or not opacity.hides(args) or chance() < _OPAQUE_SHARE:
                break
            args = self.solver.legal(Draft(chance, _budget(chance, number))) or args
        if args is None:
            return None
        if self._strided and number and (as_view or chance() < _VIEWS_CHANCE):
            args = self._with_views(chance, args)
        return self.solver.call(args, rng.getrandbits(SEED_BITS) if number else 0)

    def _draw(self, chance: Chance, number: int) -> tuple[Args | None, bool]:
        """Also whether this is the first turn of some corner, dtype or format."""
        solver, corners = self.solver, self._corners
        if args := corners.call(chance, number):
            return args, corners.is_first_round(number)
        if _is_varied(number) and (args := self._variations.call(chance)):
            return args, False
        budget = _budget(chance, number)
        turn = number - corners.early_turns_before(number)
        empty = number % self._empty_every == _EMPTY_AT
        args = solver.legal(Draft(chance, budget, turn if turn < _BY_TURNS else -1, empty)) or solver.example
        if args and budget > _SHORT_COUNT:
            args = self._with_a_long_output(chance, args, number // _LARGE_EVERY)
        return args, turn < self._opacity.turns

    @cached_property
    def _opacity(self) -> Opacity:
        return Opacity(self.solver.plan.domains)

    def _with_a_long_output(self, chance: Chance, args: Args, turn: int) -> Args:
        """A large input may still give a short output, as in a reduction."""
        outputs = [at for at, param in enumerate(self.solver.params) if param.direction != "in" and args[at]]
        if not outputs:
            return args
        position = outputs[turn % len(outputs)]
        name = self.solver.params[position].name + ("" if type(args[position]) is Tensor else "[-1]")
        corner = self.solver.scope.term(f"{name}.numel > {_SHORT_COUNT}")
        redrawn = (
            self.solver.legal(Draft(chance, _LONG_OUTPUT_BUDGET), _DRAWS_EACH) for _ in range(_LONG_OUTPUT_DRAWS)
        )
        found = next((one for one in chain([args], redrawn) if one and corner.truth(one)), None)
        return found or reach(self.solver, chance, corner) or reach(self.solver, chance, corner, _WIDE_SIZES) or args

    def _with_views(self, chance: Chance, args: Args) -> Args:
        views = list(args)
        surely = self._strided[int(chance() * len(self._strided))]
        for position in self._strided:
            tensor = args[position]
            if tensor is not None and (position == surely or chance() < _FURTHER_VIEW_CHANCE):
                is_list = type(tensor) is not Tensor
                views[position] = tuple([viewed(chance, one) for one in tensor]) if is_list else viewed(chance, tensor)
        return args if self._layout_matters and self.solver.judge.failed(tuple(views)) else tuple(views)


def _is_varied(number: int) -> bool:
    return number > 2 * _BY_TURNS and number % _VARIED_EVERY == _VARIED_AT and number % _MEDIUM_EVERY != _MEDIUM_AT


def _budget(chance: Chance, number: int) -> int:
    turn, place = divmod(number, _LARGE_EVERY)
    if place == _LARGE_AT:
        return 1 << _LARGE_BITS[turn % len(_LARGE_BITS)]
    is_medium = number > 2 * _BY_TURNS and number % _MEDIUM_EVERY == _MEDIUM_AT
    return MEDIUM_BUDGET if is_medium else _BUDGETS[int(chance() * len(_BUDGETS))]
