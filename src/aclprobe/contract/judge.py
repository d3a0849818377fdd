"""The three-way judgement of a call: legal, illegal or unspecified."""

from itertools import compress
from operator import is_not
from typing import Literal

from msgspec import Struct

from aclprobe.acl.call import Argument, Call
from aclprobe.acl.kinds import POINTER_KINDS
from aclprobe.acl.statuses import PARAM_NULLPTR
from aclprobe.contract.model import ALWAYS, Contract, Rule, same_as
from aclprobe.rules.language import CompiledExpression, compile_expression, define, params_in, python_source

Verdict = Literal["legal", "illegal", "unspecified"]


class Judgement(Struct, frozen=True, omit_defaults=True):
    verdict: Verdict
    broken: tuple[Rule, ...] = ()  # these make it illegal; the first decides the status
    doubts: tuple[Rule, ...] = ()  # these are broken too, where the page leaves the outcome open

    @property
    def status(self) -> int | None:
        if self.broken:
            return self.broken[0].status
        return 0 if self.verdict == "legal" else None

    @property
    def statuses(self) -> frozenset[int]:
        """Every status that keeps the page's promise; empty where any refusal will do."""
        if self.status == PARAM_NULLPTR:
            return frozenset({PARAM_NULLPTR, *self.broken[0].also})
        return frozenset(status for rule in self.broken for status in (rule.status, *rule.also) if status)

    @property
    def meaningless(self) -> bool:
        """Whether the call lacks an argument or is outside the operator's definition, so that it has no result."""
        return bool(self.meaningless_doubts)

    @property
    def meaningless_doubts(self) -> list[Rule]:
        return [rule for rule in self.doubts if rule.origin == "definition" or rule.expression.demand.required_name]


LEGAL = Judgement("legal")


def implied_rules(contract: Contract, soc: str) -> list[Rule]:
    """Rules that make a call unspecified if it has a null or a strided tensor that the page does not mention."""
    expressions = []
    for param in contract.params:
        if param.kind in POINTER_KINDS and not param.optional:
            expressions.append(f"{param.name} is not None")
        if param.kind in ("tensor_list", "scalar_list") and not param.optional:
            expressions.append(f"all(member is not None for member in {param.name})")
        if param.kind == "tensor" and not param.strided:
            expressions.append(f"{param.name}.contiguous")
        if param.kind == "tensor_list" and not param.strided:
            expressions.append(f"all(member.contiguous for member in {param.name})")
    stated = [rule for rule in contract.rules if rule.applies_on(soc)]
    return [Rule(holds, unspecified_if=ALWAYS, origin="implied") for holds in expressions if not same_as(holds, stated)]


class Judge:
    """One contract's rules on one SoC, compiled once into one function."""

    def __init__(self, contract: Contract, soc: str) -> None:
        self.contract = contract
        self.soc = soc
        stated = [rule for rule in contract.rules if rule.applies_on(soc)]
        # Libraries check nulls first, then the other arguments, and run the tiling last. The statuses have that order.
        self.rules = (*sorted(stated, key=lambda rule: rule.status or 1 << 30), *implied_rules(contract, soc))
        # Each argument has a bit. Unless every rule is asked for, only those that read an asked argument are tested.
        self._bits = [1 << position for position in range(len(contract.params))]
        bit_of = dict(zip(contract.names, self._bits, strict=True))
        self._reads = [sum(map(bit_of.__getitem__, params_in(rule.holds, contract.params))) for rule in self.rules]
        body = ["failed = ()"]
        for number, rule in enumerate(self.rules):
            condition = python_source(rule.holds, contract.params)
            body += [f"if every or asked & {self._reads[number]}:", " try:"]
            body += [f"  if not {condition}: failed += ({number},)", " except NOT_APPLICABLE: pass"]
        self._failed = define(contract.params, [*body, "return failed"], ("*", "every=True", "asked=0"))
        self._unspecified_tests: dict[str, CompiledExpression] = {}

    def failed(self, args: tuple[Argument, ...]) -> tuple[int, ...]:
        """The positions in `rules` of all that these arguments break."""
        failed: tuple[int, ...] = self._failed(*args)
        return failed

    def failed_after_edit(
        self, args: tuple[Argument, ...], old: tuple[Argument, ...], old_failed: tuple[int, ...]
    ) -> tuple[int, ...]:
        """As `failed`, but quicker: only the rules that read a changed argument are tested again."""
        changed = sum(compress(self._bits, map(is_not, args, old)))
        failed: tuple[int, ...] = self._failed(*args, every=False, asked=changed)
        kept = [number for number in old_failed if not self._reads[number] & changed]
        return tuple(sorted([*kept, *failed])) if kept else failed

    def __call__(self, call: Call) -> Judgement:
        failed = self._failed(*call.args)
        if not failed:
            return LEGAL
        broken: list[Rule] = []
        doubts: list[Rule] = []
        for number in failed:
            rule = self.rules[number]
            (doubts if self._is_unspecified(rule, call) else broken).append(rule)
        return Judgement("illegal" if broken else "unspecified", tuple(broken), tuple(doubts))

    def _is_unspecified(self, rule: Rule, call: Call) -> bool:
        if rule.unspecified_if is None or rule.unspecified_if == ALWAYS:
            return rule.unspecified_if is not None
        if rule.unspecified_if not in self._unspecified_tests:
            self._unspecified_tests[rule.unspecified_if] = compile_expression(rule.unspecified_if, self.contract.params)
        return bool(self._unspecified_tests[rule.unspecified_if](*call.args))
