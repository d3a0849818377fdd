"""Judges calls by the page and by the code, and makes a claim of each kind of disagreement."""

import re
from collections.abc import Iterable, Sequence

from aclprobe.acl.statuses import PARAM_INVALID, PARAM_NULLPTR, describe_status, is_internal
from aclprobe.audit.compare.claims import Claim, Kind
from aclprobe.audit.compare.controls import Controls
from aclprobe.audit.compare.outcomes import Control, Outcome, holds
from aclprobe.audit.compare.probes import Hints, Variations
from aclprobe.audit.symbolic import terms
from aclprobe.audit.symbolic.program import Exit, Program
from aclprobe.audit.symbolic.values import Check, Site
from aclprobe.audit.symbolic.wording import wording
from aclprobe.contract.call import Call, tensors_of
from aclprobe.contract.judge import Judge, Judgement
from aclprobe.contract.language import params_in, topic_of
from aclprobe.contract.model import Contract, Rule

_UNCHECKED: dict[str, Kind] = {
    "null": "null-not-checked",
    "dtype": "undocumented-dtype-accepted",
    "format": "format-not-checked",
    "rank": "shape-not-checked",
    "shape": "shape-not-checked",
    "value": "value-not-checked",
}


def _sites(check: Check) -> tuple[Site, ...]:
    return (check.site, *check.callers[-2:])


def _is_empty(call: Call) -> bool:
    return any(0 in tensor.shape for argument in call.args for tensor in tensors_of(argument))


class Comparison:
    """One API's page and code, on SoCs where both are the same."""

    def __init__(self, judge: Judge, program: Program, entry: Site) -> None:
        self.judge = judge
        self.contract = judge.contract
        self.program = program
        self.entry = entry
        self.claims: dict[tuple[object, ...], Claim] = {}
        self.settled: set[Rule] = set()  # the page's rules whose fate in the code is known
        self.calls = 0
        self.tried: set[Rule] = set()
        self.accepted: set[tuple[str, str]] = set()  # the dtypes that the code lets through, by parameter
        self.stated = [rule for rule in judge.rules if rule.origin != "implied"]

    def run(self) -> None:
        controls = Controls(self.judge, self.program)
        first = controls.find()
        hints = Hints(self.judge, self.program)
        if first is None:
            control = controls.any_call()
            nulls = (call for call in Variations(self.judge, hints, control.call) if None in call.args)
            self._try(control, [call for call in nulls if call.args.count(None) > control.call.args.count(None)])
            return
        self._try(first, Variations(self.judge, hints, first.call))
        for rule in self.stated:
            if rule not in self.tried and rule.status and rule.unspecified_if != "True":
                call = controls.solver.solve(controls.random, broken=rule, near=first.call)
                self._try(first, [call] if call else [])

    @property
    def not_analysed(self) -> set[str]:
        return {rule.holds for rule in self.stated if rule not in self.settled and rule.unspecified_if != "True"}

    def names(self, mask: int) -> tuple[str, ...]:
        return tuple([param.name for at, param in enumerate(self.contract.params) if mask & terms.param_mask(at)])

    def _claim(self, claim: Claim, call: Call, *key: object) -> Claim:
        claim.call = call
        return self.claims.setdefault((claim.kind, claim.fault, claim.params, claim.cause, *key), claim)

    def _try(self, control: Control, calls: Iterable[Call]) -> None:
        for call in calls:
            outcome, judgement = control.vary(call), self.judge(call)
            self.calls += 1
            self.tried.update(judgement.broken)
            if outcome.crashed:
                self._crash(call, judgement, outcome)
            elif outcome.exit is not None and outcome.exit is control.outcome.exit:
                continue
            elif outcome.accepted:
                self._accepted(call, judgement, outcome)
            elif outcome.exit is not None and outcome.status is not None:
                if judgement.broken:
                    self._refused(call, judgement, outcome, outcome.exit, outcome.status)
                elif judgement.verdict == "legal" and control.outcome.accepted:
                    self._legal_refused(call, outcome, outcome.exit, outcome.status)

    def _could_give(self, doubts: Sequence[Exit], statuses: Iterable[int | None]) -> bool:
        wanted = set(statuses)
        return any(not isinstance(each.status, int) or each.status in wanted for each in doubts)

    def _crash(self, call: Call, judgement: Judgement, outcome: Outcome) -> None:
        assert outcome.exit is not None
        check = outcome.exit.check
        names = self.names(terms.reads(check.when[-1]) & outcome.changed)
        if not names or self._could_give(outcome.doubts, [PARAM_NULLPTR]):
            return
        name, param = names[0], self.contract.params[self.contract.position(names[0])]
        rules = tuple(rule for rule in judgement.broken if rule.holds == f"{name} is not None")
        self.settled.update(rules)
        promised = bool(rules and rules[0].status)
        if promised:
            expected = f"a null {name} gives {describe_status(rules[0].status or 0)}"
        else:
            expected = f"{name} may be null" if param.optional else f"{name} is required, so a null is refused"
        observed = f"{name} is dereferenced before any test for null"
        fault = promised or (param.optional and judgement.verdict == "legal")
        claim = Claim("null-not-checked", fault, names, expected, observed, "code", "crash", rules=rules)
        claim.sites, claim.page_line = _sites(check), _line(rules[0]) if rules else param.line
        claim.trigger = f"{name} is None"
        self._claim(claim, call)

    def _refused(self, call: Call, judgement: Judgement, outcome: Outcome, taken: Exit, status: int) -> None:
        if status in judgement.statuses or not judgement.statuses:
            self.settled.update(judgement.broken)
            return
        about = set(self.names(taken.reads & outcome.changed))
        nulls = [rule for rule in judgement.broken if rule.status == PARAM_NULLPTR]
        rules = [rule for rule in nulls or judgement.broken if about.intersection(self._params(rule))]
        if not rules or not all(rule.status for rule in rules) or self._could_give(outcome.doubts, judgement.statuses):
            return
        self.settled.update(rules)
        rule = rules[0]
        if not nulls and any(each.status == status for each in (*self.contract.unread, *self.contract.promises)):
            return  # a row that was not understood may be about this very mistake
        # A promise of an internal status is kept well enough by an earlier and clearer one.
        fault = not is_internal(rule.status or 0) and rule.origin != "definition"
        where = "tiling refuses it, and phase 1" if status == 561002 else "phase 1"
        claim = Claim(
            "wrong-status",
            fault,
            tuple(name for name in self._params(rule) if name in about),
            f"a call that breaks `{rule.holds}` gives {describe_status(rule.status or 0)}",
            f"{where} returns {describe_status(status)}",
            "either" if self.program.generated else "code",
            f"{rule.status}-{status}",
            rules=(rule, *filter(None, [taken.rule()])),
            page_line=_line(rule),
            sites=(taken.decided, *_sites(taken.check)),
        )
        self._claim(claim, call, rule.holds)

    def _params(self, rule: Rule) -> tuple[str, ...]:
        return params_in(rule.holds, self.contract.params)

    def _accepted(self, call: Call, judgement: Judgement, outcome: Outcome) -> None:
        for name in self.names(outcome.changed & terms.aspects_mask("dtype")):
            self.accepted.add((name, self._dtype(call, name)))
        ignored = [check for check in self.program.ignored if terms.reads(check.own) & outcome.changed]
        ignored = [check for check in ignored if holds(check, outcome.evaluation) is True]
        empty = _is_empty(call)
        for rule in judgement.broken:
            if not empty or "numel" in rule.holds:
                self._unchecked(call, rule, outcome, ignored)
        if ignored and not judgement.broken and not empty and not self._could_give(outcome.doubts, [161002]):
            self._ineffective(call, None, ignored[0], outcome)

    def _ineffective(self, call: Call, rule: Rule | None, check: Check, outcome: Outcome) -> None:
        succeeds = outcome.exit is not None and outcome.exit.check is check
        condition = wording(check.own)
        subject = f"the check of `{condition}`" if condition else "the check"
        claim = Claim(
            "ineffective-check",
            rule is not None or succeeds,
            self.names(terms.reads(check.own)),
            _expectation(rule) if rule else "a call for which an error is logged is refused",
            f"{subject} fails, and phase 1 " + ("returns success at once" if succeeds else "goes on"),
            "code",
            "+".join(self.names(terms.reads(check.own))),
            rules=(rule,) if rule else (),
            page_line=_line(rule) if rule else None,
            sites=_sites(check),
            trigger=condition,
        )
        self._claim(claim, call)

    def _unchecked(self, call: Call, rule: Rule, outcome: Outcome, ignored: list[Check]) -> None:
        topic = topic_of(rule.holds)
        names = self._params(rule)
        mask = sum(terms.param_mask(self.contract.position(name)) for name in names)
        promised = [status for status in (rule.status, *rule.also) if status]
        if self._could_give(outcome.doubts, promised or [161001, 161002]) or (
            self.program.generated and outcome.doubts
        ):
            return
        if promised or not outcome.doubts:
            self.settled.add(rule)
        related = [check for check in ignored if terms.reads(check.own) & mask]
        if related:
            self._ineffective(call, rule, related[0], outcome)
            return
        observed = "phase 1 has no check that refuses it"
        if outcome.doubts:
            statuses = " or ".join(sorted({str(each.status) for each in outcome.doubts}))
            observed = f"phase 1 passes it unchecked to kernels, where a failure would be {statuses}"
        fault = (
            bool(promised) and rule.origin != "definition" and not (topic == "format" and rule.holds.endswith("== ND"))
        )
        claim = Claim(_UNCHECKED[topic], fault, names, _expectation(rule), observed, "code", rules=(rule,))
        claim.page_line, claim.sites = _line(rule), (*nearest_check(self.program, self.contract, rule), self.entry)
        if topic == "dtype" and len(names) == 1 and re.fullmatch(r"(all\()?\w+\.dtype (in|==) .*", rule.holds):
            listed = claim.sites[0] != self.entry
            claim.change = "page" if listed else "either"
            claim.observed = "phase 1 also accepts" if listed else "phase 1 does not check the dtype, and so accepts"
            dtypes = self._claim(claim, call, listed).dtypes.setdefault(names[0], [])
            dtypes += {self._dtype(call, names[0])} - set(dtypes)
            return
        claim.cause = "" if topic in ("null", "format") else "+".join(names)
        self._claim(claim, call, rule.holds)

    def _dtype(self, call: Call, name: str) -> str:
        argument = call.args[self.contract.position(name)]
        first = argument[0] if type(argument) is tuple and argument else argument
        return str(getattr(first, "dtype", first))

    def _legal_refused(self, call: Call, outcome: Outcome, taken: Exit, status: int) -> None:
        own = terms.reads(taken.check.own) & terms.EVERYTHING
        names = self.names(own)
        rule = taken.rule()
        if len(names) != 1 or not own & outcome.changed or rule is None:
            return  # a relation between arguments is usually implied by the formula
        name = names[0]
        aspect = next(each for each in (*terms.ASPECTS[1:], "null") if own & outcome.changed & terms.aspects_mask(each))
        topics = {"shape": ("rank", "shape")}.get(aspect, (aspect,))
        stated = [each for each in self.stated if self._params(each) == names and topic_of(each.holds) in topics]
        unread = any(name in each.params or not each.params for each in self.contract.unread)
        conditional = any(
            terms.reads(test) & terms.aspects_mask("dtype", "value", "format") & ~own for test in taken.check.when
        )
        param = self.contract.params[self.contract.position(name)]
        claim = Claim(
            "undocumented-limit",
            False,
            names,
            f"the page allows this {name}" + (f": `{stated[0].holds}`" if stated else ""),
            f"phase 1 returns {describe_status(status)} unless `{wording(terms.negate(taken.check.own)) or rule.holds}`",
            "page",
            f"{name}-{aspect}",
            rules=(*stated[:1], rule),
            page_line=stated[0].line if stated else param.line,
            sites=_sites(taken.check),
        )
        if aspect == "dtype" and stated:
            claim.kind, claim.cause, claim.change = "documented-dtype-refused", "", "either"
            claim.fault, claim.observed = not conditional, f"phase 1 returns {describe_status(status)} for"
            dtypes = self._claim(claim, call).dtypes.setdefault(name, [])
            dtypes += {self._dtype(call, name)} - set(dtypes)
            return
        about_rank = ".rank" in claim.observed and ".shape" not in claim.observed
        explicit = (
            any(topic_of(each.holds) == "rank" for each in stated) if about_rank else aspect != "shape" and stated
        )
        claim.fault = bool(explicit) and not unread and not conditional
        self._claim(claim, call)


def nearest_check(program: Program, contract: Contract, rule: Rule) -> list[Site]:
    """Where a missing check would belong: at the first that looks at the same aspect of the same parameter."""
    topic = topic_of(rule.holds)
    positions = map(contract.position, params_in(rule.holds, contract.params))
    mask = sum(terms.param_mask(position, "shape" if topic == "rank" else topic) for position in positions)
    checks = (each.check for each in program.exits if each.status in (PARAM_NULLPTR, PARAM_INVALID))
    return [check.site for check in checks if terms.reads(check.own) & mask and not terms.is_op(check.own, "opaque")][
        :1
    ]


def _line(rule: Rule) -> int | None:
    return rule.status_line or rule.line


def _expectation(rule: Rule) -> str:
    outcome = f"gives {describe_status(rule.status)}" if rule.status else "is refused"
    return f"a call that breaks `{rule.holds}` {outcome}"
