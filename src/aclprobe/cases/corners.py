"""Corner cases: legal calls that chance alone might never draw, such as one at the last value inside a bound."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from random import Random
from typing import NamedTuple

from aclprobe.rules.expression import expression_of
from aclprobe.rules.functions.registry import Chance
from aclprobe.solver.draw.lookahead import rows_of
from aclprobe.solver.model.clauses import Clause
from aclprobe.solver.model.draft import Draft
from aclprobe.solver.model.edges import edges_of
from aclprobe.solver.model.terms import Args, Term
from aclprobe.solver.repair.search import Goals
from aclprobe.solver.solver import SMALL_BUDGET, Solver

_EARLY_ROUNDS = 2  # every corner gets this many turns; after that, only the rare ones do
# One legal call in this many is at a corner: early on, later, and later if there are few rare corners.
_EARLY_EVERY, _LATER_EVERY, _LATER_EVERY_IF_FEW = 4, 24, 64
_FEW_CORNERS = 3
_CORNER_AT = 3  # the remainder of such a call's number
# A corner is rare if it is met too seldom in a sample. The sample's first calls take each atom's values in turn.
_SAMPLE, _SAMPLE_BY_TURNS, _OFTEN = 24, 12, 3

_USUAL_SIZES = range(1 << 18)  # elements
_HUGE_SIZES = range(1 << 33)  # only in a corner's first turn, as such calls are slow
_FIRST_TURN_TRIES = 6
_TRIAL_EDITS, _DRAWS = 2, 3


class _Method(NamedTuple):
    """How calls at one corner are made."""

    make: Callable[[Chance], Args | None]
    is_huge: bool


class Corners:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self._methods: dict[Term, _Method | None] = {}

    def call(self, chance: Chance, number: int) -> Args | None:
        """The legal call of this number, if it is a corner's turn and the corner can be reached."""
        if number < _EARLY_EVERY * self._early_turns:
            corners, period = self._all, _EARLY_EVERY
        else:
            corners = self._rare
            period = _LATER_EVERY if len(corners) > _FEW_CORNERS else _LATER_EVERY_IF_FEW
        if number % period != _CORNER_AT or not corners:
            return None
        return self._at(chance, corners[number // period % len(corners)], self.is_first_round(number))

    def is_first_round(self, number: int) -> bool:
        return number < _EARLY_EVERY * len(self._all)

    def early_turns_before(self, number: int) -> int:
        return min(number // _EARLY_EVERY, self._early_turns)

    @cached_property
    def _early_turns(self) -> int:
        return _EARLY_ROUNDS * len(self._all)

    @cached_property
    def _all(self) -> list[Term]:
        """A settled clause needs none, since its values are taken in turn. But a bound on a length may be far away."""
        plan = self.solver.plan
        settled = plan.domains.settled
        return self._of(each for each in plan.clauses if each not in settled or "len" in each.fact.expression.functions)

    def _of(self, clauses: Iterable[Clause]) -> list[Term]:
        texts = [text for clause in clauses for text in _corners_of(clause)]
        return [self.solver.scope.term(text) for text in dict.fromkeys(texts)]

    @cached_property
    def _rare(self) -> list[Term]:
        """These include a settled clause's rank or value, if it is drawn but then always lost in a repair."""
        chance = Random(0).random
        drafts = (Draft(chance, SMALL_BUDGET, turn if turn < _SAMPLE_BY_TURNS else -1) for turn in range(_SAMPLE))
        sample = list(filter(None, (self.solver.legal(draft, 1) for draft in drafts)))
        rare = [corner for corner in self._all if sum(bool(corner.truth(args)) for args in sample) < _OFTEN]
        settled = [corner for corner in self._of(self.solver.plan.clauses) if corner not in self._all]
        return rare + [corner for corner in settled if not any(map(corner.truth, sample))]

    def _at(self, chance: Chance, corner: Term, is_first: bool) -> Args | None:
        if corner not in self._methods:
            self._methods[corner] = self._cheapest_method(corner)
        method = self._methods[corner]
        if method is None or (method.is_huge and not is_first):
            return None
        return next(filter(None, (method.make(chance) for _ in range(_FIRST_TURN_TRIES if is_first else 1))), None)

    def _cheapest_method(self, corner: Term) -> _Method | None:
        """Editing a legal call is cheapest. If that fails, the corner becomes a rule of a new solver."""
        same_for_every_seed = Random(corner.text).random
        for sizes in (_USUAL_SIZES, _HUGE_SIZES):
            edited = partial(reach, self.solver, corner=corner, sizes=sizes)
            if any(edited(same_for_every_seed) for _ in range(_TRIAL_EDITS)):
                return _Method(edited, sizes != _USUAL_SIZES)
        # It has no sampler: samples and their edits have just failed.
        solver = Solver(self.solver.constrained(corner.text).judge, self.solver.defined, scope=self.solver.scope)

        def drawn(chance: Chance) -> Args | None:
            args = solver.legal(Draft(chance, SMALL_BUDGET, present=corner.slots), _DRAWS)
            return args if args and corner.truth(args) and solver.size(args)[0] in _HUGE_SIZES else None

        example = drawn(same_for_every_seed)
        return _Method(drawn, solver.size(example)[0] not in _USUAL_SIZES) if example else None


def reach(solver: Solver, chance: Chance, corner: Term, sizes: range = _USUAL_SIZES) -> Args | None:
    """A sample that is at the corner. Else it draws a legal call, and edits it until it is there."""
    if sample := solver.sample_meeting(corner, chance):
        return sample
    start = solver.legal(Draft(chance, SMALL_BUDGET, present=corner.slots))
    if start is None:
        return None
    goals = Goals((), [corner], solver.plan.requirements)
    outcome = solver.edit(chance, start, goals, solver.effort // 2, (), sizes)
    return outcome.args if outcome and not outcome.failing else None


def _corners_of(clause: Clause) -> Iterator[str]:
    """Each alternative shape, each row of a table, and the last value inside a bound or else the condition."""
    sizes = {atom for atom in clause.fact.reads if atom.aspect == "shape"}
    alternatives = [clause.fact.scope.term(text) for text in clause.exceptions if not expression_of(text).is_empty_test]
    yield from (other.text for other in alternatives if other.reads & sizes)
    premise = f"not ({clause.exception.text})" if clause.exception else None
    for row in rows_of(clause.fact):
        yield " and ".join(filter(None, [premise, *(f"({cell.text})" for cell in row)]))
    edges = [edge.on for edge in edges_of(clause)]
    yield from edges or filter(None, [premise])
