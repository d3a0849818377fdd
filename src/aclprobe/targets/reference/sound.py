"""Phase 1 of every API, from its contract."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from aclprobe.acl.call import Call, tensors_of
from aclprobe.acl.shapes import MAX_RANK
from aclprobe.acl.statuses import PARAM_INVALID, PARAM_NULLPTR
from aclprobe.catalog import Catalog
from aclprobe.contract.judge import Judgement
from aclprobe.contract.model import Contract, Rule
from aclprobe.targets.reference.messages import broken_rule_message
from aclprobe.targets.reference.prepared_call import PreparedCall, Refusal

if TYPE_CHECKING:
    from aclprobe.operators import Definition


class SoundReference:
    """The reference with no fault planted."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._definitions: dict[str, Definition | None] = {}

    def sound_plan(self, call: Call, ignoring: Callable[[Rule], bool] | None = None) -> PreparedCall:
        """Phase 1 without faults, or with the checks that `ignoring` selects left out."""
        judge = self.catalog.judge_of(call.api, call.soc)
        contract = judge.contract
        if call.soc not in contract.socs:
            supported = ", ".join(contract.socs) or "none"
            raise Refusal(PARAM_INVALID, f"{call.api}: not supported on {call.soc} (its SoCs: {supported})")
        judgement = judge(call)
        if judgement.verdict != "legal":
            _enforce(_without(judgement, ignoring) if ignoring else judgement, call, contract)
        return self.accepted_plan(call, judgement)

    def accepted_plan(self, call: Call, judgement: Judgement) -> PreparedCall:
        contract = self.catalog.contract(call.api)
        _refuse_impossible_shapes(call, contract)
        if call.api not in self._definitions:
            self._definitions[call.api] = self.catalog.definition(call.api)
        return PreparedCall(call, contract, self._definitions[call.api], legal=judgement.verdict == "legal")


def _without(judgement: Judgement, ignoring: Callable[[Rule], bool]) -> Judgement:
    broken, doubts = (tuple(r for r in rules if not ignoring(r)) for rules in (judgement.broken, judgement.doubts))
    return Judgement("illegal" if broken else "unspecified", broken, doubts)


def _enforce(judgement: Judgement, call: Call, contract: Contract) -> None:
    if judgement.broken:
        rule = judgement.broken[0]
        raise Refusal(rule.status or PARAM_INVALID, broken_rule_message(rule, call, contract))
    meaningless = judgement.meaningless_doubts
    missing = [rule for rule in judgement.doubts if _is_missing_pointer(rule, meaningless)]
    for status, rules in ((PARAM_NULLPTR, missing), (PARAM_INVALID, meaningless)):
        if rules:
            raise Refusal(status, broken_rule_message(rules[0], call, contract))


def _is_missing_pointer(rule: Rule, meaningless: list[Rule]) -> bool:
    return any(test.operator == "is not" for test in rule.expression.comparisons) and (
        rule.origin == "implied" or rule in meaningless
    )


def _refuse_impossible_shapes(call: Call, contract: Contract) -> None:
    for param, argument in zip(contract.params, call.args, strict=True):
        for tensor in tensors_of(argument):
            if len(tensor.shape) > MAX_RANK:
                raise Refusal(PARAM_INVALID, f"{call.api}: {param.name} has rank {len(tensor.shape)}, past {MAX_RANK}")
            if tensor.shape and min(tensor.shape) < 0:
                raise Refusal(PARAM_INVALID, f"{call.api}: {param.name} has a negative size: {list(tensor.shape)}")
