"""Finds the page's rules that a message points to: those that it proves broken, and those that it may be about."""

from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.statuses import PARAM_INVALID, PARAM_NULLPTR, is_internal
from aclprobe.contract.model import ALWAYS, Contract, Rule
from aclprobe.explain.answer import Breach
from aclprobe.explain.breaches import cited, params_of
from aclprobe.explain.logs.clues import Clue, names_a_property
from aclprobe.explain.logs.known import LoggedFacts, PartialCall, dtypes_allowed, facts_text
from aclprobe.explain.logs.properties import is_about, may_be_about
from aclprobe.rules.expression import Expression, expression_of
from aclprobe.rules.language import rename

MOST_RULES = 3
_EVERYDAY_NUMBERS = frozenset({0, 1})


class PageRules:
    """Those of one contract on one chip."""

    def __init__(self, contract: Contract, soc: str) -> None:
        self._contract = contract
        self._soc = soc
        self._rules = [rule for rule in contract.rules if rule.applies_on(soc)]

    def broken_by(self, facts: LoggedFacts, clue: Clue) -> Breach | None:
        """The plainest rule that the facts break. It must be about what the message is about."""
        broken = [
            rule
            for rule in PartialCall(self._contract, facts).broken(self._soc)
            if not clue.params or not rule.expression.names.isdisjoint(clue.params)
            if not clue.topics or rule.topic in clue.topics or (rule.topic, clue.topics[0]) == ("shape", "format")
        ]
        if not broken:
            return None
        # An output's dtype or shape mostly follows from an input's, so the input is the one to change.
        outputs = {param.name for param in self._contract.params if param.direction == "out"}
        rule = min(broken, key=lambda rule: (rule.expression.names <= outputs, len(rule.holds)))
        read = {key: value for key, value in facts.items() if key[0] in rule.expression.names}
        breach = cited(rule, self._contract)
        breach.params = tuple(name for name in breach.params if any(key[0] == name for key in read))
        breach.given = facts_text(read)
        if len(read) == 1 and rule.topic == "dtype" and rule.expression.is_conditional:
            allowed = dtypes_allowed(breach.params[0], self._contract, self._soc)
            breach.allowed = f"{breach.params[0]}.dtype in ({', '.join(each for each in DTYPES if each in allowed)})"
        known = PartialCall(self._contract, read)
        if rule.topic == "dtype":
            breach.other_socs = tuple(soc for soc in self._contract.socs if not known.broken(soc))
        return breach

    def named_by(self, clue: Clue) -> list[Breach]:
        """A message that names just the parameters of one rule, and the same property, comes from that rule's check."""
        if clue.rule:
            quoted = [rule for rule in self._contract.rules if rule.holds == clue.rule and rule.applies_on(self._soc)]
            return [cited(rule, self._contract) for rule in quoted[:1]]
        rules = [rule for rule in self._undecided(clue) if rule.unspecified_if != ALWAYS and self._fits(rule, clue)]
        if clue.is_indirect:
            return []
        ranks = [rule for rule in rules if rule.topic == "rank"]
        if not clue.params and clue.topics[:1] == ("rank",) and len(set(map(self._for_any_argument, ranks))) == 1:
            return [cited(rule, self._contract) for rule in ranks[:MOST_RULES]]
        if clue.function:
            rules = [
                r for r in rules if r.expression.function == clue.function and r.expression.names >= set(clue.params)
            ]
        else:
            rules = [rule for rule in rules if rule.expression.names == set(clue.params)]
            rules = [rule for rule in rules if rule.topic in clue.topics[:1]]
            is_guess = self._names_tensors(clue) and not names_a_property(clue.wording)
            if is_guess or not all(is_about(clue.wording, rule.expression) for rule in rules):
                return []
        # A list of dtypes or values differs between releases, so only a given value proves it broken.
        # And a null that a message mentions in passing may be the library's own.
        is_sure = (
            len(rules) == 1
            and rules[0].topic != "null"
            and (rules[0].topic == "rank" or not rules[0].expression.demand.choices)
        )
        return [cited(rules[0], self._contract)] if is_sure else []

    def likeliest(self, clue: Clue, status: int | None) -> list[Breach]:
        """At most a few. If nothing tells a few from the rest, none."""
        rules = [rule for rule in self._undecided(clue) if _may_give(rule, status, clue)]
        if clue.params:
            fewest = min(len(clue.params), 2)
            rules = [rule for rule in rules if len(rule.expression.names & set(clue.params)) >= fewest]
        else:
            rules = [rule for rule in rules if rule.unspecified_if != ALWAYS]
        if clue.topics:
            rules = [rule for rule in rules if self._fits(rule, clue)]
        if clue.function == "broadcastable":
            rules = [rule for rule in rules if any("broadcast" in name for name in rule.expression.functions)] or rules
        rules = list({rule.holds: rule for rule in rules}.values())

        def merit(rule: Rule) -> tuple[int, ...]:
            names = rule.expression.names
            return (
                len(names & {*clue.params, *clue.conditions}),
                -len(names),
                rule.topic in clue.topics[:1],
                params_of(rule, self._contract)[:1] == clue.params[:1],
                -len(rule.holds),
            )

        ranked = sorted(rules, key=merit, reverse=True) if clue.params else rules if len(rules) <= MOST_RULES else []
        return [cited(rule, self._contract) for rule in ranked[:MOST_RULES]]

    def surely_takes(self, name: str, dtype: str) -> bool:
        """Whether the page lists the dtype, and no other argument decides which list applies."""
        known = PartialCall(self._contract, {(name, "dtype"): dtype})
        allowed = dtypes_allowed(name, self._contract, self._soc)
        depends = any(
            rule.topic == "dtype" and rule.expression.is_conditional and name in rule.expression.names
            for rule in self._rules
            if rule.unspecified_if != ALWAYS and known.truth(rule.holds) is None
        )
        return self._soc in self._contract.socs and dtype in allowed and allowed != set(DTYPES) and not depends

    def _fits(self, rule: Rule, clue: Clue) -> bool:
        """Whether the message may be the wording of the rule."""
        is_about_numbers = bool(clue.params) and not self._names_tensors(clue) and clue.topics[:1] == ("value",)
        if rule.topic not in (("value",) if is_about_numbers else clue.topics):
            return False
        if not may_be_about(clue.wording, rule.expression):
            return False
        demand = rule.expression.demand
        is_bound = bool(demand.comparisons) and all(test.operator[0] in "<>" for test in demand.comparisons)
        if is_bound and rule.topic != "rank" and not clue.is_about_bound:
            return False
        # A check of a limit prints that limit. So a message with numbers is not about a rule that has only others.
        limits = {abs(each) for each in demand.constants if type(each) in (int, float)} - _EVERYDAY_NUMBERS
        if is_bound and not limits and not demand.has_index and len(demand.names) == 1 and clue.numbers:
            return not clue.numbers.isdisjoint(demand.constants)
        return not limits or not clue.numbers or demand.has_index or not limits.isdisjoint(clue.numbers)

    def _names_tensors(self, clue: Clue) -> bool:
        return any(param.kind in TENSOR_KINDS for param in self._contract.params if param.name in clue.params)

    def _undecided(self, clue: Clue) -> list[Rule]:
        known = PartialCall(self._contract, clue.facts)
        return [rule for rule in self._rules if known.truth(rule.holds) is not True]

    def _for_any_argument(self, rule: Rule) -> Expression:
        """Equal for rules that demand the same of different arguments."""
        return expression_of(rename(rule.holds, dict.fromkeys(self._contract.names, "argument")))


def _may_give(rule: Rule, status: int | None, clue: Clue) -> bool:
    if status == PARAM_NULLPTR or (rule.topic == "null" and "null" not in clue.topics):
        return status == PARAM_NULLPTR and rule.topic == "null"
    if status is None or is_internal(status):
        # A tiling refuses with an internal status, whatever the page promises. But so does much else that goes wrong.
        return bool(clue.params or clue.topics) or (status is not None and status in (rule.status, *rule.also))
    return status in (PARAM_INVALID, rule.status, *rule.also)
