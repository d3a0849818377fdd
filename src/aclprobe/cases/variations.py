"""Legal calls of the kinds that a definition's samples leave out, such as a high rank or a tail of one element."""

from collections.abc import Iterator
from functools import cached_property
from random import Random

from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.cases.bases import LONG_ROW
from aclprobe.cases.corners import reach
from aclprobe.rules.functions.registry import Chance
from aclprobe.solver.draw.numbers import pick
from aclprobe.solver.draw.shapes import FLOAT_BLOCK, HALF_BLOCK, LARGE_BUDGET
from aclprobe.solver.model.terms import Args, Atom, Term
from aclprobe.solver.solver import Solver

_RARE = 0.1  # a share of the samples
_TRIALS = 3  # searches, before a variation is given up


class VariedSamples:
    """The solver's own draws have all of these kinds, so only an API with samples needs them."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver

    def call(self, chance: Chance) -> Args | None:
        return reach(self.solver, chance, pick(chance, self._wanted)) if self._wanted else None

    @cached_property
    def _wanted(self) -> list[Term]:
        """Those that are rare among the samples, and can be reached. They do not depend on the seed."""
        solver, chance = self.solver, Random(0).random
        if solver.samples is None:
            return []
        rare = [term for term in map(solver.scope.term, self._conditions()) if solver.samples.share_of(term) < _RARE]
        return [term for term in rare if any(reach(solver, chance, term) for _ in range(_TRIALS))]

    def _conditions(self) -> Iterator[str]:
        solver = self.solver
        assert solver.samples
        for param in solver.params:
            if param.kind == "bool":
                yield from (param.name, f"not {param.name}")
            elif param.optional:
                yield f"{param.name} is None"
                # An argument that no sample has may belong to a mode that the rules do not describe.
                if solver.samples.share_of(given := solver.scope.term(f"{param.name} is not None")):
                    yield given.text
        required = (at for at, param in enumerate(solver.params) if param.kind in TENSOR_KINDS and not param.optional)
        if (first := next(required, None)) is not None:
            yield from self._of_tensor(first)

    def _of_tensor(self, position: int) -> Iterator[str]:
        """Only the first tensor is varied, since the others mostly follow it."""
        param, options = self.solver.params[position], self.solver.plan.domains.options
        x = f"{param.name}[-1]" if param.kind == "tensor_list" else param.name
        for aspect in ("dtype", "rank"):
            yield from (f"{x}.{aspect} == {one}" for one in dict.fromkeys(options[Atom(position, aspect)]))
        yield from (f"{x}.shape[-1] == 1", f"{x}.shape[-1] > {LONG_ROW}", f"{x}.numel > {LARGE_BUDGET}")
        yield from (f"{x}.numel % {FLOAT_BLOCK} != 0", f"{x}.numel % {HALF_BLOCK} == 1")
