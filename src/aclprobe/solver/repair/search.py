"""Bounded best-first search for arguments that meet every goal, a few edits away from a start."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import NamedTuple

from aclprobe.contract.judge import Judge
from aclprobe.rules.language import NOT_APPLICABLE
from aclprobe.solver.model.clauses import Clause
from aclprobe.solver.model.terms import Args, Atom, Scope, Term
from aclprobe.solver.repair.editor import Editor

# The cost of a candidate is one for each broken rule, plus these.
_DEMAND = 2.5  # an unmet demand is worse than two broken rules
_PER_EDIT = 0.1  # fewer edits win a tie
_PER_RETRY = 0.45  # after three failed edits, a candidate with one more broken rule gets its turn
_TRIES_PER_TERM = 2
_ENDLESS = 1 << 30


class Goals(NamedTuple):
    ignored: Collection[int] = ()  # positions of the judge's rules that may go either way
    demands: Sequence[Term] = ()  # must be true
    requirements: Sequence[Clause] = ()
    patience: int = _ENDLESS  # how many edits to try for fewer broken rules, once everything else is met


class SearchResult(NamedTuple):
    args: Args
    failing: tuple[int, ...]  # the rules still broken; every demand and requirement is met
    effort: int


@dataclass(slots=True)
class _Candidate:
    args: Args
    failing: tuple[int, ...]
    unmet: list[Term]
    touched: set[Atom]
    todo: Sequence[Term] = ()  # worked out when it is first edited


class Search:
    def __init__(self, judge: Judge, scope: Scope) -> None:
        self.judge = judge
        self.scope = scope

    def run(self, editor: Editor, start: Args, goals: Goals, effort: int) -> SearchResult | None:
        """The first arguments found that break no rule, or else those that break the fewest."""
        failing, unmet = self._faults(start, goals, self.judge.failed(start))
        if not failing and not unmet:
            return SearchResult(start, (), 0)
        best = None if unmet else SearchResult(start, failing, 0)
        seen = {start}
        # A node is its cost, its age, the edits tried from it, the edits that led to it, and the candidate.
        nodes = [(self._cost(failing, unmet), 0, 0, 0, _Candidate(start, failing, unmet, editor.touched))]
        for spent in range(1, effort + 1):
            if best and spent > best.effort + goals.patience + min(goals.patience, len(best.failing)):
                break
            cost, _, tries, edits, candidate = heappop(nodes)
            args = candidate.args
            todo = candidate.todo = candidate.todo or self._todo(editor, goals, candidate.failing, candidate.unmet)
            editor.touched, editor.is_retry = candidate.touched.copy(), tries > 0
            try:
                edited = editor.make(todo[tries // _TRIES_PER_TERM % len(todo)], args, True)
            except NOT_APPLICABLE:
                edited = args
            if edited is args or edited in seen:
                heappush(nodes, (cost + _PER_RETRY, spent, tries + 1, edits, candidate))
                continue
            failing, unmet = self._faults(edited, goals, self.judge.failed_after_edit(edited, args, candidate.failing))
            seen.add(edited)
            if not unmet:
                if not failing:
                    return SearchResult(edited, (), spent)
                if best is None or len(failing) < len(best.failing):
                    best = SearchResult(edited, failing, spent)
            new_cost = self._cost(failing, unmet) + _PER_EDIT * edits
            # The first edit may break many rules that are easily repaired, so it is followed up at any cost.
            cost = max(cost, new_cost) if not edits and not tries else cost
            heappush(nodes, (cost + _PER_RETRY, spent, tries + 1, edits, candidate))
            heappush(nodes, (new_cost, -spent, 0, edits + 1, _Candidate(edited, failing, unmet, editor.touched)))
        return best

    def meets(self, args: Args, goals: Goals) -> bool:
        return not any(self._faults(args, goals, self.judge.failed(args)))

    def _faults(self, args: Args, goals: Goals, failing: tuple[int, ...]) -> tuple[tuple[int, ...], list[Term]]:
        if failing and goals.ignored:
            failing = tuple([number for number in failing if number not in goals.ignored])
        unmet = [demand for demand in goals.demands if not demand.truth(args)]
        if goals.requirements:
            unmet += [clause.term for clause in goals.requirements if not clause.holds(args)]
        return failing, unmet

    @staticmethod
    def _cost(failing: tuple[int, ...], unmet: list[Term]) -> float:
        return len(failing) + _DEMAND * len(unmet)

    def _todo(self, editor: Editor, goals: Goals, failing: tuple[int, ...], unmet: list[Term]) -> list[Term]:
        """What depends on early atoms comes first, as repairing it may undo the rest."""
        terms = [self.scope.term(self.judge.rules[number].holds) for number in failing]
        if len(terms) > 1:
            # A tensor's storage follows from its shape, so a rule on it often holds again once the others do.
            terms.sort(key=lambda term: ("storage" in term.expression.attributes, editor.plan.last_of(term.reads)))
        # Requirements come last: a broken rule usually names the same cause more exactly.
        demands = [term for term in unmet if term in goals.demands]
        return demands + terms + unmet[len(demands) :]
