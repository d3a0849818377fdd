"""The violation line: calls that break one rule, each beside a legal control."""

from functools import cached_property
from random import Random
from typing import NamedTuple

from aclprobe.cases.clauses import clauses_of
from aclprobe.cases.draft import Chance, Draft
from aclprobe.cases.search import Goals, Outcome
from aclprobe.cases.solver import MOST_ELEMENTS, SMALL, Solver
from aclprobe.cases.terms import Args
from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.model import Rule
from aclprobe.contract.trial import Case

_HARMLESS = 1 << 16  # elements


class Route(NamedTuple):
    """What a first, thorough search learnt of how a rule is broken."""

    control: Args
    outcome: Outcome
    most_elements: int


class Violations:
    """The calls that break one of a solver's rules."""

    def __init__(self, solver: Solver, number: int) -> None:
        self.solver = solver
        self.number = number
        self.rule: Rule = solver.judge.rules[number]

    @cached_property
    def _goals(self) -> Goals:
        return Goals({self.number}, [self.solver.breaking(self.rule)])

    @cached_property
    def _premises(self) -> list[Goals]:
        """For each condition within the rule, the goals of a control that meets it."""
        scope, requirements = self.solver.scope, self.solver.plan.requirements
        escapes = dict.fromkeys(clause.escape for clause in clauses_of(scope, self.rule.holds))
        return [Goals((), [scope.term(f"not ({escape.text})")] if escape else (), requirements) for escape in escapes]

    @cached_property
    def route(self) -> Route | None:
        """None if no call was found that breaks the rule. The same whatever the seed."""
        chance, best = Random(self.number).random, None
        for attempt in range(6):
            control = self._control(chance, attempt)
            most = _HARMLESS if attempt < 2 or best else MOST_ELEMENTS
            outcome = control and self.solver.edit(chance, control, self._goals, self.solver.effort // 2, (), most)
            if outcome and any(is_unspoken_null(self.solver.judge.rules[number]) for number in outcome.failing):
                continue
            if control and outcome and (best is None or len(outcome.failing) < len(best.outcome.failing)):
                best = Route(control, outcome, most)
            if best and (not best.outcome.failing or attempt >= 2):
                break
        return best

    @cached_property
    def _routine(self) -> Goals:
        """The rules that fell with this one in the thorough search are not fought for again."""
        assert self.route is not None
        return self._goals._replace(ignored={self.number, *self.route.outcome.failing})

    def case(self, rng: Random, turn: int) -> Case | None:
        """Successive turns go through the ways to break the rule, the nearest first."""
        route, solver, chance = self.route, self.solver, rng.random
        if route is None:
            return None
        control, args = route.control, route.outcome.args
        for attempt in range(2):
            start = self._control(chance, turn + attempt)
            effort = 6 + 2 * route.outcome.effort
            outcome = start and solver.edit(chance, start, self._routine, effort, (), route.most_elements, turn)
            if start and outcome and not outcome.failing:
                control, args = start, outcome.args
                break
        seed = rng.getrandbits(31)
        call = solver.call(args, seed)
        return Case(call, solver.judge(call), "violation", self.rule.holds, solver.call(control, seed))

    def _control(self, chance: Chance, turn: int) -> Args | None:
        solver = self.solver
        control = solver.legal(
            Draft(chance, SMALL, 0 if turn == 0 else -1, present=solver.scope.term(self.rule.holds).slots)
        )
        premise = self._premises[turn % len(self._premises)]
        if control is None or not premise.demands or premise.demands[0].truth(control):
            return control
        outcome = solver.edit(chance, control, premise, solver.effort // 2, (), _HARMLESS)
        return outcome.args if outcome and not outcome.failing else control


def is_unspoken_null(rule: Rule) -> bool:
    """A null that no rule of the page speaks of may well crash, and would prove nothing."""
    return not is_hard(rule) and rule.origin != "page" and "is not None" in rule.holds and " or " not in rule.holds


def is_hard(rule: Rule) -> bool:
    """Whether breaking the rule can make a call illegal."""
    return rule.unspecified_if != ALWAYS
