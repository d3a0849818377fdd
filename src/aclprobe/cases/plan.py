"""A contract's rules compiled into steps that draw a call, atom by atom, from what the earlier atoms leave."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from aclprobe.acl.formats import IMPLIED_RANK
from aclprobe.cases.atoms import blank, reader, writer
from aclprobe.cases.choice_step import ChoiceStep
from aclprobe.cases.clauses import Clause, clauses_of, implications, is_foreseen, requirements
from aclprobe.cases.domains import Domains
from aclprobe.cases.draft import Draft, Run, Step
from aclprobe.cases.limits import Limit, limits_of
from aclprobe.cases.lookahead import merged_equalities, table_prefixes
from aclprobe.cases.ordering import last_of, order_atoms
from aclprobe.cases.shape_step import ShapeStep
from aclprobe.cases.terms import Args, Atom, Scope
from aclprobe.cases.value_step import ValueStep
from aclprobe.contract.call import Argument
from aclprobe.contract.judge import Judge
from aclprobe.contract.kinds import TENSOR_KINDS

# How often an atom takes the value of an earlier one of its kind, as in most real calls.
_LIKENESS = {"dtype": 0.55, "format": 0.95, "rank": 0.6, "length": 0.6}
_UNTIED_DTYPES = 0.8  # a page that is silent on two dtypes often means them to agree
_RETRIES = 6
_BROADCASTS = ("broadcastable", "broadcasts_to")


class Plan:
    def __init__(self, judge: Judge, scope: Scope, defined: bool, pinned: Collection[int] = ()) -> None:
        self.params = params = judge.contract.params
        self.defined = defined
        # What the judge implies of nulls and views holds of every draft.
        rules = [
            rule
            for rule in judge.rules
            if not (rule.origin == "implied" and rule.holds.endswith((".contiguous", " is not None")))
        ]
        self.clauses = [clause for rule in rules for clause in clauses_of(scope, rule.holds)]
        needs = _distinct(need for clause in self.clauses for need in requirements(clause, params))
        stated = [clause.even_if_empty() for clause in self.clauses]
        implied = [implication for clause in stated for implication in implications(clause)]
        clauses = _distinct([*stated, *implied, *(need for need in needs if not is_foreseen(need))])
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
        self._limits: dict[Atom, list[Limit]] = defaultdict(list)
        self._checks: dict[Atom, list[Clause]] = defaultdict(list)
        for clause in (*limits, *prefixes, *fits):
            self._attach(clause, limits.get(clause, ()))
        self._share_limits()
        self.blanks = [blank(param.kind) for param in params]
        steps = {atom: self._step(atom) for atom in self.order if atom.position not in pinned}
        self.steps = {atom: step for atom, step in steps.items() if step}
        self._runs: list[Run] = [step.run for step in self.steps.values()]
        numbers = {atom: number for number, atom in enumerate(self.steps)}
        for atom, step in self.steps.items():
            if isinstance(step, ChoiceStep):
                causes = {numbers[one] for clause in step.clauses for one in clause.reads if one in numbers}
                earlier = sorted(causes - {numbers[atom]})[-2:]
                step.ways_back = [self._runs[number : numbers[atom]] for number in earlier]

    def draw(self, draft: Draft, pinned: Mapping[int, Argument] | None = None) -> list[Argument]:
        args, draft.retries = self.blanks.copy(), _RETRIES
        if pinned:
            for position, argument in pinned.items():
                args[position] = argument
        for run in self._runs:
            run(args, draft)
        return args

    def redraw(self, args: Args, position: int, draft: Draft, aspects: Collection[str] = ()) -> Argument:
        """One argument anew, to suit the others: some aspects of it, or all. It is never null."""
        drawn = list(args[: len(self.params)])
        if not aspects or drawn[position] is None:
            drawn[position], aspects = self.blanks[position], ()
        for atom, step in self.steps.items():
            if atom.position == position and atom.aspect != "present" and (not aspects or atom.aspect in aspects):
                step.run(drawn, draft)
        return drawn[position]

    def last_of(self, atoms: Iterable[Atom]) -> int:
        return last_of(atoms, self.order)

    def _formats_fit(self, scope: Scope) -> Iterator[Clause]:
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

    def _attach(self, clause: Clause, limits: Iterable[Limit]) -> None:
        """Gives a clause to the last atom that it reads."""
        reads = [atom for atom in clause.reads if atom in self.order]
        if not reads:
            return
        last = max(reads, key=self.order.__getitem__)
        usable = [limit for limit in limits if limit.atom == last and last not in self.domains.options]
        # One size may limit another of the same tensor, which is not drawn any earlier.
        limit = next((limit for limit in usable if last not in limit.needs), None)
        if limit is None or limit.reserve:
            self._checks[last].append(clause)
        if limit is not None:
            self._limits[last].append(limit)

    def _share_limits(self) -> None:
        """Where a size or a number must equal an earlier one, the earlier one gets its constant limits."""
        for atom in reversed(self.order):
            if self.params[atom.position].optional:
                continue
            constant = [limit for limit in self._limits[atom] if limit.constant]
            for link in self._limits[atom]:
                other = link.other
                if link.relation != "==" or link.escape or link.reserve or other.atom is None or other.op == "slice":
                    continue
                if link.part == "whole" and other.atom.aspect == atom.aspect:
                    self._limits[other.atom] += [limit._replace(atom=other.atom) for limit in constant]
                elif link.part == "at" and link.at and other.atom != atom:
                    index = other.parts[1] if other.op == "index" else None
                    if other.sort == "int" or (other.sort == "size" and other.parts[0].op == "attribute"):
                        self._limits[other.atom] += [
                            limit._replace(atom=other.atom, part="at" if index else "each", at=index)
                            for limit in constant
                            if limit.part == "each" or (limit.at and limit.at.text == link.at.text)
                        ]

    def _step(self, atom: Atom) -> Step | None:
        if atom in self.domains.options:
            return self._choice_step(atom)
        if atom.aspect == "shape":
            return self._shape_step(atom)
        step = ValueStep(
            atom.position, self.params[atom.position], self._limits[atom], self._checks[atom], self.defined
        )
        guards = [
            clause.escape for clause in self.domains.clauses[atom] if clause.escape and atom in clause.escape.reads
        ]
        step.mentioned = tuple([n for guard in guards for n in guard.constants if type(n) is int and abs(n) <= 128])
        return step

    def _choice_step(self, atom: Atom) -> Step | None:
        position, aspect = atom
        kind, options, clauses = self.params[position].kind, self.domains.options[atom], self._checks[atom]
        if aspect == "present":
            if not self.params[position].optional:
                return None
            return self._filtered(
                ChoiceStep(atom, lambda _, given: self.blanks[position] if given else None, options), atom
            )
        write = writer(aspect, kind)
        if len(set(options)) == 1 and (aspect != "length" or not kind.endswith("_list")):
            self.blanks[position] = write(self.blanks[position], options[0])
            return None
        if aspect == "rank" and self._is_computed(atom):
            return None
        step = ChoiceStep(atom, write, options)
        aspect = "dtype" if kind == "dtype" else aspect
        models = [one for clause in clauses for one in clause.reads if one.aspect == aspect and one != atom]
        models = models or [one for one in self.order if one.aspect == aspect and self.order[one] < self.order[atom]]
        models = [one for one in models if self.params[one.position].kind.endswith("_array") == kind.endswith("_array")]
        if models and aspect in _LIKENESS:
            model = min(models, key=self.order.__getitem__)
            step.model, step.likeness = reader(model, self.params[model.position].kind), _LIKENESS[aspect]
            if aspect == "dtype" and not clauses:
                step.likeness = _UNTIED_DTYPES
        if atom in self.domains.unspoken:
            if step.model is None:
                return None
            step.likeness = 1.0
        return self._filtered(step, atom)

    def _filtered(self, step: ChoiceStep, atom: Atom) -> ChoiceStep:
        for clause in self._checks[atom]:
            (step.clauses if all(one in self.domains.options for one in clause.reads) else step.live).append(clause)
        keys = {one for clause in step.clauses for one in clause.reads} - {atom}
        keys -= {one for one in keys if one.aspect == "present" and not self.params[one.position].optional}
        step.keys = [reader(one, self.params[one.position].kind) for one in sorted(keys)]
        return step

    def _is_computed(self, rank: Atom) -> bool:
        """Whether a rule always gives the whole shape, and nothing before it asks for the rank."""
        shape = Atom(rank.position, "shape")
        definers = [
            limit
            for limit in self._limits[shape]
            if limit.part == "whole" and limit.relation == "==" and not (limit.escape or limit.reserve)
        ]
        certain = [
            limit
            for limit in definers
            if not any(self.params[slot].optional for slot in limit.other.slots) or limit.other.op == "call"
        ]
        askers = [
            clause
            for clause in self.domains.clauses[rank]
            if self.order[rank] < self.last_of(clause.reads) < self.order[shape]
        ]
        return bool(certain) and not askers and not any(rank in limit.needs for limit in definers)

    def _shape_step(self, atom: Atom) -> Step:
        limits, checks = self._limits[atom], self._checks[atom]
        step = ShapeStep(atom.position, limits, checks)
        read = sorted(
            {one for clause in checks for one in clause.reads if one in self.order} - {atom}, key=self.order.__getitem__
        )
        related = [one.position for one in read if one.aspect == "shape"]
        step.axis = next((one.position for one in read if one.aspect == "value"), None)
        if any(clause.fact.name in _BROADCASTS for clause in checks) and related:
            step.model, step.styles = related[0], ("same", "broadcast")
        elif related and all(self.params[at].kind == "tensor_list" for at in (atom.position, related[0])):
            step.model, step.styles = related[0], ("same",)
        elif related or (checks and self.params[atom.position].kind == "tensor_list"):
            step.model, step.styles = (
                next(iter(related), None),
                ("same", "free", "free", "one axis", "one axis", "smaller"),
            )
        elif not any(limit.other.slots for limit in limits) and not self.defined:
            # No rule ties it to another tensor, so the sentence that does may be unread.
            earlier = [one for one in self.order if one.aspect == "shape" and self.order[one] < self.order[atom]]
            if earlier and self.params[earlier[0].position].kind in TENSOR_KINDS:
                step.model, step.styles = earlier[0].position, ("same", "same", "same", "free")
        return step


def _distinct(clauses: Iterable[Clause]) -> list[Clause]:
    return list({(clause.escapes, clause.fact.text): clause for clause in clauses}.values())
