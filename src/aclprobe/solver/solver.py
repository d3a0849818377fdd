"""One solver for cases, controls, shrinking, the nearest legal call and audit witnesses."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from math import prod
from random import Random
from types import MappingProxyType
from typing import TYPE_CHECKING

from msgspec.structs import replace

from aclprobe.acl.call import Argument, Call, Tensor
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import ALWAYS, Rule, same_as
from aclprobe.errors import InputError, did_you_mean
from aclprobe.messages import Message
from aclprobe.rules.expression import says_the_same
from aclprobe.rules.functions.registry import Chance
from aclprobe.rules.language import parenthesized, python_source
from aclprobe.solver.draw.plan import DrawPlan
from aclprobe.solver.draw.tensors import greatest_numel, is_empty
from aclprobe.solver.model.draft import Draft
from aclprobe.solver.model.terms import Args, Scope, Term
from aclprobe.solver.repair.distance import distance
from aclprobe.solver.repair.editor import Editor
from aclprobe.solver.repair.search import Goals, Search, SearchResult
from aclprobe.solver.sampled import Samples

if TYPE_CHECKING:
    from aclprobe.operators.samples import Sampler

# How many elements an edit may leave a tensor with. The engine allocates nothing for a call above its memory cap.
ANY_SIZE = range(1 << 62)
_LEGAL_SIZE = range(1 << 28)
SMALL_BUDGET = 24  # the budget of a call that is only a starting point
_LEAST_BUDGET = 4
_OVERSHOOT = 512  # a tensor may have twice the budget, and this many elements more
_MOST_OVERSIZED = 3  # draws, after which the smallest is taken
_BUDGET_CUT = 3  # after an oversized draw, the budget is divided by at least this
SEED_BITS = 31  # of a call's seed

# How many edits a search may try.
_LEAST_EFFORT, _EFFORT_PER_PARAM, _MOST_EXTRA_EFFORT = 24, 2, 40
_DRAWS, _DRAWS_FOR_EXAMPLE, _DRAWS_FOR_START = 8, 16, 2
_SAMPLES = 12  # of a definition, for one legal call
_SEARCHES = 6  # for one `solve`
_NEAR_CANDIDATES = 4  # to choose the nearest from


class Solver:
    """`defined` says that the operator has a definition, so that any value which the rules allow has a meaning.

    With a `sampler`, legal calls are those that the definition builds, as long as the rules accept them.
    Solvers for the same parameters may share a `scope`, which keeps the terms that they have compiled.
    """

    def __init__(
        self, judge: Judge, defined: bool = False, sampler: "Sampler | None" = None, scope: Scope | None = None
    ) -> None:
        self.judge = judge
        self.defined = defined
        self.sampler = sampler
        self.sizes = ANY_SIZE  # for `solve`
        self.params = judge.contract.params
        self.scope = scope or Scope.of(self.params)
        self.effort = _LEAST_EFFORT + min(_EFFORT_PER_PARAM * len(self.params), _MOST_EXTRA_EFFORT)
        self.samples = Samples(sampler, judge, SMALL_BUDGET) if sampler else None
        self._search = Search(judge, self.scope)
        self._tensors = [position for position, param in enumerate(self.params) if param.kind in TENSOR_KINDS]
        self._plans: dict[frozenset[int], DrawPlan] = {}

    @cached_property
    def plan(self) -> DrawPlan:
        return DrawPlan(self.judge, self.scope, self.defined)

    @cached_property
    def example(self) -> Args | None:
        """One legal call's arguments, from a long search; None if it finds none."""
        return self.legal(Draft(Random(0).random, SMALL_BUDGET), _DRAWS_FOR_EXAMPLE)

    def solve(
        self,
        rng: Random,
        *,
        pinned: Mapping[str, Argument] = MappingProxyType({}),
        broken: Rule | None = None,
        near: Call | None = None,
        also: Sequence[str] = (),
        ignoring: Collection[Rule] = (),
    ) -> Call | None:
        """A call that breaks no rule, or None if none is found.

        `pinned` arguments are used as they are, and the expressions in `also` are true of the call. It breaks
        `broken` and as few other rules as possible, and may break those in `ignoring`. It differs little from `near`.
        """
        fixed = {self._position(name): argument for name, argument in pinned.items()}
        for expression in also:
            python_source(expression, self.params)
        demands = [self.scope.term(expression) for expression in also]
        ignored = self.positions_of([*ignoring, broken] if broken else ignoring)
        goals = Goals(ignored, [*demands, self.breaking(broken)] if broken else demands, self.plan.requirements)
        found = self._candidates(rng, goals, fixed, near, broken is not None)
        if not found:
            return None
        best = min(found, key=lambda one: (len(one.failing), distance(self.params, near.args, one.args) if near else 0))
        if near is None:
            return self.call(best.args, rng.getrandbits(SEED_BITS))
        return self.call(self._restored(best, near.args, fixed, goals), near.seed)

    def _candidates(
        self, rng: Random, goals: Goals, fixed: Mapping[int, Argument], near: Call | None, breaks: bool
    ) -> list[SearchResult]:
        """The results of a few searches. If the call `breaks` a rule on purpose, it may break others too."""
        found: list[SearchResult] = []
        for attempt in range(_SEARCHES):
            start = tuple([fixed.get(at, old) for at, old in enumerate(near.args)]) if near else self._start(rng, fixed)
            # A broken rule may leave an output without a shape.
            attempted = goals._replace(requirements=()) if breaks or (goals.ignored and attempt) else goals
            outcome = self.edit(rng.random, start, attempted, self.effort * (2 if attempt else 1), fixed, self.sizes)
            if outcome and (breaks or not outcome.failing):
                found.append(outcome)
                is_enough = near is None or len(found) >= _NEAR_CANDIDATES or self._same_inputs(start, outcome.args)
                if is_enough and not outcome.failing:
                    break
            elif near and attempt > 1 and not found:
                break
        return found

    def adjust(self, chance: Chance, call: Call, pinned: Collection[int], broken: Sequence[Rule] = ()) -> Call | None:
        """Changes what must follow from the arguments at `pinned`, such as output shapes, and searches no further.

        The call breaks the first rule of `broken`, and may break the others. The caller must judge it.
        """
        goals = Goals((), (), self.plan.requirements)
        if broken:
            goals = Goals({*map(self.judge.rules.index, broken)}, [self.breaking(broken[0])])
        outcome = self.edit(chance, call.args, goals, len(call.args) + 1, pinned)
        return self.call(outcome.args, call.seed) if outcome else None

    def constrained(self, condition: str, in_place_of: str | None = None) -> "Solver":
        """A solver that has this rule too. It costs as much as a hundred calls, but draws what edits cannot reach."""
        replaced = same_as(in_place_of, self.judge.contract.rules) if in_place_of else []
        kept = [rule for rule in self.judge.contract.rules if rule not in replaced]
        return self.with_rules([*kept, Rule(condition)])

    def with_rules(self, rules: Iterable[Rule]) -> "Solver":
        judge = Judge(replace(self.judge.contract, rules=tuple(rules)), self.judge.soc)
        return Solver(judge, self.defined, self.sampler, self.scope)

    def positions_of(self, rules: Collection[Rule]) -> set[int]:
        """Where these rules stand among the judge's, in any spelling."""
        known = enumerate(self.judge.rules)
        return {at for at, rule in known if any(says_the_same(rule.holds, other.holds) for other in rules)}

    def call(self, args: Args, seed: int) -> Call:
        return Call(self.judge.contract.api, self.judge.soc, args, seed)

    def breaking(self, rule: Rule) -> Term:
        """True of a call that breaks the rule. If the rule can make a call illegal, it is true only of such calls."""
        excuses = [rule.unspecified_if] if rule.unspecified_if and rule.unspecified_if != ALWAYS else []
        return self.scope.term(" and ".join(f"not {parenthesized(text)}" for text in (*excuses, rule.holds)))

    def edit(
        self,
        chance: Chance,
        start: Args,
        goals: Goals,
        effort: int,
        pinned: Collection[int] = (),
        sizes: range = ANY_SIZE,
        turn: int = -1,
    ) -> SearchResult | None:
        editor = Editor(self.plan, chance, pinned, sizes)
        editor.turn, editor.goes_far = turn, turn > 0
        return self._search.run(editor, start, goals, effort)

    def legal(self, draft: Draft, attempts: int = _DRAWS) -> Args | None:
        """Legal arguments for a draft. If the outputs are too large, it draws again with a smaller budget."""
        if self.sampler and (sampled := self._sampled(self.sampler, draft)):
            return sampled
        ceiling, may_be_empty = 2 * draft.budget + _OVERSHOOT, draft.empty
        best, least, oversized = None, (True, _LEGAL_SIZE.stop), 0
        for _ in range(attempts):
            args = self._draw(draft)
            if args is None:
                draft.budget, draft.turn, draft.empty = (
                    max(draft.budget // 2, min(draft.budget, SMALL_BUDGET)),
                    -1,
                    False,
                )
                continue
            size, has_empty = self.size(args)
            is_wrongly_empty = has_empty and not may_be_empty
            if size <= ceiling and not is_wrongly_empty:
                return args
            if size < _LEGAL_SIZE.stop and (is_wrongly_empty, size) < least:
                best, least = args, (is_wrongly_empty, size)
            # A padding or an offset of 0 is an everyday value, but a count of 0 leaves nothing to compute.
            draft.zeros = not is_wrongly_empty or not draft.zeros
            if size > ceiling:
                oversized += 1
                if oversized == _MOST_OVERSIZED:
                    break
                draft.budget = max(_LEAST_BUDGET, min(draft.budget // _BUDGET_CUT, draft.budget * ceiling // size))
        return best

    def sample_meeting(self, condition: Term, chance: Chance) -> Args | None:
        """A small legal call of which the condition is true, if the definition builds such calls."""
        return self.samples.meeting(condition, chance) if self.samples else None

    def _sampled(self, sampler: "Sampler", draft: Draft) -> Args | None:
        """A legal sample, if possible with the optional arguments that are wished for. Else one that was repaired."""
        from aclprobe.operators import Sample  # only a definition has a sampler, so this is loaded already

        legal = last = None
        for attempt in range(_SAMPLES):
            turn, empty = (-1, False) if attempt else (draft.turn, draft.empty)
            args = sampler(Sample(draft.chance, self.judge.soc, draft.budget, turn, empty))
            if args is None:
                continue
            is_complete = all(argument is not None or at not in draft.present for at, argument in enumerate(args))
            if self.judge.failed(args):
                last = args
            elif is_complete:
                return args
            else:
                legal = args
        return legal or (last and self._repaired(last, draft))

    def _draw(self, draft: Draft) -> Args | None:
        draft.needs_check = False
        args = tuple(self.plan.draw(draft))
        return self._repaired(args, draft) if draft.needs_check or self.judge.failed(args) else args

    def _repaired(self, args: Args, draft: Draft) -> Args | None:
        outcome = self.edit(draft.chance, args, Goals((), (), self.plan.requirements), self.effort, (), _LEGAL_SIZE)
        return outcome.args if outcome and not outcome.failing else None

    def size(self, args: Args) -> tuple[int, bool]:
        """The elements of the largest tensor, and whether any is empty."""
        size, has_empty = 0, False
        for position in self._tensors:
            tensor = args[position]
            numel = prod(tensor.shape) if type(tensor) is Tensor else 0
            if not numel and tensor:
                numel = greatest_numel(tensor)
                has_empty = has_empty or is_empty(tensor)
            if numel > size:
                size = numel
        return size, has_empty

    def _same_inputs(self, first: Args, second: Args) -> bool:
        return all(a == b or param.direction == "out" for param, a, b in zip(self.params, first, second, strict=True))

    def _position(self, name: str) -> int:
        if name not in self.scope.positions:
            api, hint = self.judge.contract.api, did_you_mean(name, self.scope.positions)
            raise InputError(Message("solver_error.unknown_parameter", api=api, name=repr(name), hint=hint))
        return self.scope.positions[name]

    def _start(self, rng: Random, fixed: Mapping[int, Argument]) -> Args:
        draft = Draft(rng.random, SMALL_BUDGET)
        if not fixed:
            return self.legal(draft, _DRAWS_FOR_START) or tuple(self.plan.draw(draft))
        key = frozenset(fixed)
        if key not in self._plans:
            self._plans[key] = DrawPlan(self.judge, self.scope, self.defined, key)
        return tuple(self._plans[key].draw(draft, fixed))

    def _restored(self, outcome: SearchResult, near: Args, fixed: Collection[int], goals: Goals) -> Args:
        """Takes back each edit that turned out not to be needed."""
        args = outcome.args
        allowed = {*goals.ignored, *outcome.failing}
        needed = [clause for clause in goals.requirements if clause.holds(args)]
        for position, old in enumerate(near):
            if position not in fixed and args[position] is not old:
                trial = (*args[:position], old, *args[position + 1 :])
                if self._search.meets(trial, Goals(allowed, goals.demands, needed)):
                    args = trial
        return args
