"""The violation strategy: calls that break one rule, each beside a legal control."""

from collections.abc import Iterator
from functools import cached_property
from random import Random
from typing import NamedTuple

from aclprobe.contract.model import ALWAYS, Rule
from aclprobe.results.trial import Case
from aclprobe.rules.functions.registry import Chance
from aclprobe.solver.draw.tensors import is_empty
from aclprobe.solver.model.clauses import Clause, clauses_of
from aclprobe.solver.model.draft import Draft
from aclprobe.solver.model.edges import edges_of
from aclprobe.solver.model.terms import Args, Term
from aclprobe.solver.repair.search import Goals, SearchResult
from aclprobe.solver.solver import SEED_BITS, SMALL_BUDGET, Solver

# Not empty, as a library may skip its checks then; and small, so that accepting the call harms nothing.
_HARMLESS = range(1, 1 << 18)
_OR_EMPTY = range(_HARMLESS.stop)
_ANY_BUT_EMPTY = range(1, 1 << 44)
_SIZES_BY_ATTEMPT = (_HARMLESS, _HARMLESS, _OR_EMPTY, _ANY_BUT_EMPTY, _ANY_BUT_EMPTY)

_PATIENCE = 5  # further edits, to break fewer other rules
_LONGER_SEARCHES = 3
_CONTROL_DRAWS, _CONSTRAINED_DRAWS = 3, 2
_PREMISE_EFFORT_DIVISOR = 3  # a control is useful even if it misses the clause's condition
# A case repeats a route from a new control. It may take twice the route's edits, and a few more.
_REPEATS, _SPARE_EDITS = 2, 6
# The routes that successive turns prefer. The usual route is taken if there is none of these.
_ROUTES_BY_TURN = (("consistent",), ("lone", "consistent"), ("one step", "consistent"), ("lone",))


class Route(NamedTuple):
    """How a first, thorough search broke a clause. Later cases repeat it from other controls."""

    control: Args
    outcome: SearchResult
    goals: Goals  # they ignore the other rules that this search could not keep
    sizes: range


class _ClauseBreaker:
    """Breaks a rule by one of its clauses, such as the lower of two bounds."""

    def __init__(self, solver: Solver, number: int, clause: Clause, alone: bool) -> None:
        self.solver = solver
        self.number = number
        self.clause = clause
        breaking = solver.breaking(solver.judge.rules[number])
        demands = [breaking] if alone else [solver.scope.term(f"not ({clause.term.text})"), breaking]
        # A page and a definition may state one rule twice, with different exceptions.
        self.own = solver.positions_of([solver.judge.rules[number]])
        self.goals = Goals(self.own, demands, patience=_PATIENCE)

    def routes(self, patience: int) -> Iterator[Route]:
        """Each starts from another control, and the later ones allow more sizes. They do not depend on the seed."""
        solver, chance, goals = self.solver, Random(self.number).random, self.goals._replace(patience=patience)
        rules = solver.judge.rules
        is_null_rule = rules[self.number].topic == "null"
        for attempt, sizes in enumerate(_SIZES_BY_ATTEMPT):
            control = self.control(chance, attempt == 0)
            outcome = None if control is None else solver.edit(chance, control, goals, solver.effort // 2, (), sizes)
            if control is None or outcome is None:
                continue
            if is_null_rule or not any(is_undocumented_null(rules[number]) for number in outcome.failing):
                yield Route(control, outcome, self.goals._replace(ignored={*self.own, *outcome.failing}), sizes)

    @cached_property
    def route(self) -> Route | None:
        """The better of the first two routes; None if there is none."""
        routes = self.routes(_PATIENCE)
        first = next(routes, None)
        if first is None or not first.outcome.failing or first.sizes != _HARMLESS:
            return first
        second = next(routes, first)
        is_better = second.sizes == _HARMLESS and len(second.outcome.failing) < len(first.outcome.failing)
        return second if is_better else first

    @cached_property
    def consistent_route(self) -> Route | None:
        """If the usual route also breaks a rule that relates two arguments: a route that keeps such rules.

        If `x` and `out` must share a supported dtype, a library that forgets the list accepts only a call in which
        both are unsupported.
        """
        solver, route = self.solver, self.route
        if route is None or not route.outcome.failing:
            return None
        rules = [solver.scope.term(rule.holds) for rule in solver.judge.rules]
        if len(rules[self.number].slots) > 1 or all(len(rules[number].slots) == 1 for number in route.outcome.failing):
            return None
        aspects = {atom.aspect for atom in self.clause.reads} - {"present"}
        similar = {
            number
            for number, rule in enumerate(rules)
            if len(rule.slots) == 1 and any(atom.aspect in aspects for atom in rule.reads)
        }
        goals = self.goals._replace(ignored=similar | self.own)
        outcome = solver.edit(Random(self.number).random, route.control, goals, solver.effort // 2, (), route.sizes)
        return Route(route.control, outcome, goals, route.sizes) if outcome and not outcome.failing else None

    @cached_property
    def lone_route(self) -> Route | None:
        """If the usual route breaks other rules too, whose checks would hide this one: a route that keeps them.

        It may make an output empty. It may have an empty input only if the usual route has one.
        """
        route, solver = self.route, self.solver
        if route is None or not route.outcome.failing:
            return None
        rules = enumerate(solver.judge.rules)
        unchecked = {number for number, rule in rules if rule.origin == "implied" and not is_undocumented_null(rule)}
        goals = self.goals._replace(ignored=unchecked | self.own, patience=solver.effort // 2)
        chance = Random(self.number).random
        for _ in range(_LONGER_SEARCHES):
            control = self.control(chance, False)
            outcome = None if control is None else solver.edit(chance, control, goals, solver.effort, (), _OR_EMPTY)
            if control is None or outcome is None or outcome.failing:
                continue
            if self._has_empty_input(outcome.args) <= self._has_empty_input(route.outcome.args):
                return Route(control, outcome, goals, _OR_EMPTY)
        return None

    @cached_property
    def one_step_routes(self) -> list[Route]:
        """For each bound, a route that goes exactly one step past it and breaks no other rule, unless `route` does."""
        usual = self.route.outcome.args if self.route and not self.route.outcome.failing else None
        steps = [self.solver.scope.term(edge.outside) for edge in edges_of(self.clause) if edge.outside]
        return list(filter(None, (self._route_to(step) for step in steps if not (usual and step.truth(usual)))))

    def _route_to(self, step: Term) -> Route | None:
        solver, chance = self.solver, Random(self.number).random
        goals = self.goals._replace(demands=[step, *self.goals.demands])

        def starts() -> Iterator[Args | None]:
            yield from (self.control(chance, attempt == 0) for attempt in range(_LONGER_SEARCHES))
            if not self.consistent_route:  # if there is one, the rule can hardly be broken alone
                drawing = solver.constrained(step.text, in_place_of=solver.judge.rules[self.number].holds)
                yield drawing.legal(Draft(chance, SMALL_BUDGET, present=step.slots), _CONSTRAINED_DRAWS)

        for start in filter(None, starts()):
            outcome = solver.edit(chance, start, goals, solver.effort // 2, (), _ANY_BUT_EMPTY)
            if outcome and not outcome.failing and not self._has_empty_input(outcome.args):
                control = solver.example if solver.judge.failed(start) else start
                return Route(control, outcome, goals, _ANY_BUT_EMPTY) if control else None
        return None

    def route_for(self, turn: int) -> Route | None:
        cycle, place = divmod(turn, len(_ROUTES_BY_TURN))
        kinds = _ROUTES_BY_TURN[place]
        if "one step" in kinds and self.one_step_routes:
            return self.one_step_routes[cycle % len(self.one_step_routes)]
        if "lone" in kinds and self.lone_route:
            return self.lone_route
        return (self.consistent_route if "consistent" in kinds else None) or self.route

    def _has_empty_input(self, args: Args) -> bool:
        params = self.solver.params
        return any(is_empty(one) for param, one in zip(params, args, strict=True) if param.direction != "out")

    def control(self, chance: Chance, plainest: bool, base: Args | None = None) -> Args | None:
        """A small legal call; if possible, one that meets the clause's condition."""
        solver, exception = self.solver, self.clause.exception
        needed, control = self.clause.term.slots, base
        if plainest or control is None or None in [control[position] for position in needed]:
            draft = Draft(chance, SMALL_BUDGET, 0 if plainest else -1, present=needed)
            control = solver.legal(draft, _CONTROL_DRAWS) or solver.example
        if control is None or exception is None or exception.truth(control) is False:
            return control
        premise = solver.scope.term(f"not ({exception.text})")
        if sample := solver.sample_meeting(premise, chance):
            return sample
        goals = Goals((), [premise], solver.plan.requirements)
        outcome = solver.edit(chance, control, goals, solver.effort // _PREMISE_EFFORT_DIVISOR, (), _HARMLESS)
        return outcome.args if outcome and not outcome.failing else control


class Violations:
    """The calls that break one of a solver's rules."""

    def __init__(self, solver: Solver, number: int) -> None:
        self.solver = solver
        self.number = number
        self.rule = solver.judge.rules[number]

    @cached_property
    def _breakers(self) -> list[_ClauseBreaker]:
        clauses = clauses_of(self.solver.scope, self.rule.holds)
        return [_ClauseBreaker(self.solver, self.number, clause, len(clauses) == 1) for clause in clauses]

    def example(self) -> Args | None:
        """The first call found that breaks the rule, whatever else it breaks."""
        return next((route.outcome.args for breaker in self._breakers for route in breaker.routes(0)), None)

    def case(self, rng: Random, turn: int, base: Args | None) -> Case | None:
        """Successive turns go through the rule's clauses. The first turn of each is just outside its bound.

        `base` is a small legal call to start from, if it suits the rule.
        """
        solver, chance = self.solver, rng.random
        turn, first = divmod(turn, len(self._breakers))
        routes = ((breaker, breaker.route_for(turn)) for breaker in (*self._breakers[first:], *self._breakers[:first]))
        found = next(((breaker, route) for breaker, route in routes if route), None)
        if found is None:
            return None
        breaker, (control, (args, _, effort), goals, sizes) = found
        effort = 2 * effort + _SPARE_EDITS
        for attempt in range(_REPEATS):
            start = breaker.control(chance, turn + attempt == 0, None if attempt else base)
            outcome = None if start is None else solver.edit(chance, start, goals, effort, (), sizes, turn)
            if start is not None and outcome and not outcome.failing:
                control, args = start, outcome.args
                break
        seed = rng.getrandbits(SEED_BITS)
        call = solver.call(args, seed)
        return Case(call, solver.judge(call), "violation", self.rule.holds, solver.call(control, seed))


def is_undocumented_null(rule: Rule) -> bool:
    """Whether it forbids a null that the page does not mention. Passing one may crash, and would prove nothing."""
    return not is_hard(rule) and rule.origin != "page" and rule.topic == "null" and not rule.expression.is_conditional


def is_hard(rule: Rule) -> bool:
    """Whether breaking the rule can make a call illegal."""
    return rule.unspecified_if != ALWAYS
