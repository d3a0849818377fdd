"""Picks calls that meet a condition from those that a definition builds."""

from collections.abc import Iterator
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING

from aclprobe.contract.judge import Judge
from aclprobe.rules.functions.registry import Chance
from aclprobe.solver.draw.numbers import pick
from aclprobe.solver.model.terms import Args, Term

if TYPE_CHECKING:
    from aclprobe.operators.samples import Sampler

_KEPT = 96  # samples, enough to hold each mode of a large operator
_BY_TURNS = 24  # the first of them take the modes in turn
_FRESH = 8  # samples that are tried before a kept one is used again


class Samples:
    """Edits seldom reach another mode of an operator, since many arguments must change together. Samples do."""

    def __init__(self, sampler: "Sampler", judge: Judge, budget: int) -> None:
        self._sampler = sampler
        self._judge = judge
        self._budget = budget
        self._meeting: dict[Term, list[Args]] = {}

    def meeting(self, condition: Term, chance: Chance) -> Args | None:
        """A legal sample of which the condition is true. None if samples seldom or never meet it."""
        if not (kept := self._kept_meeting(condition)):
            return None
        fresh = (args for args in self._drawn(chance, _FRESH) if condition.truth(args) and not self._judge.failed(args))
        return next(fresh, None) or pick(chance, kept)

    def share_of(self, condition: Term) -> float:
        """How many of the samples meet it, from 0 to 1."""
        return len(self._kept_meeting(condition)) / _KEPT

    def _kept_meeting(self, condition: Term) -> list[Args]:
        if condition not in self._meeting:
            self._meeting[condition] = [args for args in self._kept if condition.truth(args)]
        return self._meeting[condition]

    @cached_property
    def _kept(self) -> list[Args]:
        """They do not depend on the seed."""
        return [args for args in self._drawn(Random(0).random, _KEPT, _BY_TURNS) if not self._judge.failed(args)]

    def _drawn(self, chance: Chance, count: int, by_turns: int = 0) -> Iterator[Args]:
        from aclprobe.operators import Sample  # only a definition has a sampler, so this is loaded already

        turns = (turn if turn < by_turns else -1 for turn in range(count))
        return filter(None, (self._sampler(Sample(chance, self._judge.soc, self._budget, turn)) for turn in turns))
