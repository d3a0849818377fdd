"""A contract's rules compiled into steps that draw a call, atom by atom, from what the earlier atoms leave."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, partial

from aclprobe.acl.call import Argument
from aclprobe.acl.formats import IMPLIED_RANK
from aclprobe.contract.judge import Judge
from aclprobe.solver.draw.domains import Domains
from aclprobe.solver.draw.lookahead import merged_equalities, table_prefixes
from aclprobe.solver.draw.ordering import last_of, order_atoms
from aclprobe.solver.draw.placement import Placement
from aclprobe.solver.draw.step_builder import StepBuilder
from aclprobe.solver.model.clauses import Clause, clauses_of
from aclprobe.solver.model.draft import Draft, Step
from aclprobe.solver.model.implications import follows_from_implications, implications, requirements
from aclprobe.solver.model.limits import limits_of
from aclprobe.solver.model.terms import Args, Atom, Scope

_RETRIES = 6  # in one draw


class DrawPlan:
    def __init__(self, judge: Judge, scope: Scope, defined: bool, pinned: Collection[int] = ()) -> None:
        self.params = params = judge.contract.params
        # A drawn call has no required null and no view, so it meets these implied rules anyway.
        rules = [
            rule
            for rule in judge.rules
            if not (
                rule.origin == "implied"
                and (rule.expression.required_name or rule.expression.attribute == "contiguous")
            )
        ]
        self.clauses = [clause for rule in rules for clause in clauses_of(scope, rule.holds)]
        needs = _distinct(need for clause in self.clauses for need in requirements(clause, params))
        stated = [clause.without_empty_exceptions() for clause in self.clauses]
        implied = [implication for clause in stated for implication in implications(clause)]
        clauses = _distinct([*stated, *implied, *(need for need in needs if not follows_from_implications(need))])
        self.domains = Domains(params, clauses, defined)
        fits = list(self._formats_fit(scope))
        self.requirements = [*needs, *fits]  # a legal call meets these too, although no rule says so
        limits = {clause: list(limits_of(clause)) for clause in clauses if clause not in self.domains.settled}
        self.order = order_atoms(
            params, self.domains.options, [one for some in limits.values() for one in some], pinned
        )
        merged = merged_equalities(clauses, self.order, params)
        limits |= {clause: list(limits_of(clause)) for clause in merged}
        prefixes = [prefix for clause in clauses for prefix in table_prefixes(clause, self.order)]
        placement = Placement(self.domains, self.order)
        for clause in (*limits, *prefixes, *fits):
            placement.attach(clause, limits.get(clause, ()))
        placement.share_limits()
        builder = StepBuilder(placement)
        self.steps = builder.steps(pinned)
        self.blanks = builder.blanks
        self._runs = [step.run for step in self.steps.values()]
        self._steps_at: list[list[tuple[str, Step]]] = [[] for _ in params]
        for atom, step in self.steps.items():
            if atom.aspect != "present":
                self._steps_at[atom.position].append((atom.aspect, step))
        self.last_of = cache(partial(last_of, order=self.order))

    def draw(self, draft: Draft, pinned: Mapping[int, Argument] | None = None) -> list[Argument]:
        args, draft.retries = self.blanks.copy(), _RETRIES
        if pinned:
            for position, argument in pinned.items():
                args[position] = argument
        for run in self._runs:
            run(args, draft)
        return args

    def redraw(self, args: Args, position: int, draft: Draft, aspects: Collection[str] = ()) -> Argument:
        """Draws one argument again to suit the others: some aspects of it, or all. It is never null."""
        drawn = list(args[: len(self.params)])
        if not aspects or drawn[position] is None:
            drawn[position], aspects = self.blanks[position], ()
        for aspect, step in self._steps_at[position]:
            if not aspects or aspect in aspects:
                step.run(drawn, draft)
        return drawn[position]

    def _formats_fit(self, scope: Scope) -> Iterator[Clause]:
        """A format such as NCHW goes with one rank."""
        for (position, aspect), formats in self.domains.options.items():
            if aspect == "format":
                name, ranks = self.params[position].name, self.domains.options[Atom(position, "rank")]
                named = [format for format in dict.fromkeys(formats) if IMPLIED_RANK.get(format) in ranks]
                if named:
                    is_list = self.params[position].kind == "tensor_list"
                    tensor = "member" if is_list else name
                    fit = " and ".join(
                        f"({tensor}.format != {one} or {tensor}.rank == {IMPLIED_RANK[one]})" for one in named
                    )
                    yield Clause(scope, (), f"all({fit} for member in {name})" if is_list else fit)


def _distinct(clauses: Iterable[Clause]) -> list[Clause]:
    return list({(clause.exceptions, clause.fact.text): clause for clause in clauses}.values())
