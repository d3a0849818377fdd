"""Phase 1 as the real library is predicted to answer, for programs that call it as they would on a device."""

from collections.abc import Callable

from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.statuses import PARAM_INVALID, PARAM_NULLPTR
from aclprobe.catalog import Catalog
from aclprobe.contract.judge import Judgement
from aclprobe.contract.model import Rule
from aclprobe.contract.prediction import Prediction
from aclprobe.messages import Message
from aclprobe.rules.expression import expression_of
from aclprobe.targets.reference.library import Reference
from aclprobe.targets.reference.messages import broken_rule_message, failed_check_message
from aclprobe.targets.reference.open_results import rule_that_leaves_result_open
from aclprobe.targets.reference.prepared_call import NoKernel, PreparedCall, Refusal


def reference_of(
    catalog: Catalog, faults: str | None, *, strict: bool, warn: Callable[[Message], None], goes_on: bool = False
) -> Reference:
    if goes_on:
        return LenientReference(catalog, faults, warn)
    return Reference(catalog, faults) if strict else PredictedReference(catalog, faults, warn)


class PredictedReference(Reference):
    """It refuses what the library would. `warn` is told once of each rule that only the page has."""

    def __init__(self, catalog: Catalog, faults: str | None, warn: Callable[[Message], None]) -> None:
        super().__init__(catalog, faults)
        self._warn = warn
        self._warned: set[tuple[str, str]] = set()

    def plan(self, call: Call) -> PreparedCall:
        if call.api in self.faults:
            return super().plan(call)
        predictor = self.catalog.predictor(call.api, call.soc)
        if not (predictor.is_followed and predictor.is_supported):
            return self.sound_plan(call)
        judgement = predictor.judge(call)
        if (prediction := predictor(call, judgement)).status != 0:
            raise self._refusal(call, judgement, prediction)
        plan = self.accepted_plan(call, judgement)
        plan.must_fill_outputs = bool(judgement.broken)
        for rule in judgement.broken:
            self._warn_once(call, rule)
        open_by = rule_that_leaves_result_open(call, judgement, plan.contract, plan.definition)
        if open_by and not self._is_defined_with_scalar_outputs(plan):
            plan.launch_error = NoKernel.of(call.api, f"it breaks `{open_by}`, so its result is not defined")
        return plan

    def _is_defined_with_scalar_outputs(self, plan: PreparedCall) -> bool:
        """An output of one element holds a scalar result, whatever its rank."""
        call = plan.call
        for position, (param, argument) in enumerate(zip(plan.contract.params, call.args, strict=True)):
            if param.direction == "out" and type(argument) is Tensor and argument.numel == 1:
                call = call.with_argument(position, Tensor((), argument.dtype, argument.format))
        return not rule_that_leaves_result_open(call, self.catalog.judge(call), plan.contract, plan.definition)

    def _refusal(self, call: Call, judgement: Judgement, prediction: Prediction) -> Refusal:
        """Where the library would crash, the caller gets the status that it should have got."""
        contract, enforcement = self.catalog.contract(call.api), self.catalog.enforced(call.api)
        status = prediction.status or (PARAM_NULLPTR if prediction.crashes else PARAM_INVALID)
        if prediction.promise is not None:
            return Refusal(status, broken_rule_message(prediction.promise, call, contract))
        assert prediction.check is not None and enforcement is not None
        checked = prediction.check.holds and expression_of(prediction.check.holds).topic
        # The page's rule is the easier to read, where it is about the very same thing.
        for rule in judgement.broken:
            if rule.expression.names == set(prediction.check.params) and rule.topic == checked:
                return Refusal(status, broken_rule_message(rule, call, contract))
        return Refusal(status, failed_check_message(prediction.check, call, contract, enforcement))

    def _warn_once(self, call: Call, rule: Rule) -> None:
        if (call.api, rule.holds) not in self._warned:
            self._warned.add((call.api, rule.holds))
            self._warn(Message("sdk_library.only_the_page_forbids", api=call.api, rule=rule.holds))


class LenientReference(PredictedReference):
    """It computes a call that would be refused, if it can, so that one run of a program meets all such calls."""

    def plan(self, call: Call) -> PreparedCall:
        try:
            return super().plan(call)
        except Refusal as refusal:
            plan = self.accepted_plan(call, self.catalog.judge(call))
            if plan.why_no_kernel() or not self._has_result(plan):
                raise
            plan.legal, plan.must_fill_outputs = False, True
            plan.overlooked = Refusal(refusal.status, refusal.message)
            return plan

    def _has_result(self, plan: PreparedCall) -> bool:
        """What only this SoC forbids has the result that it has on the others."""
        calls = (replace(plan.call, soc=soc) for soc in dict.fromkeys((plan.call.soc, *plan.contract.socs)))
        return any(
            rule_that_leaves_result_open(call, self.catalog.judge(call), plan.contract, plan.definition) is None
            for call in calls
        )

    def _warn_once(self, call: Call, rule: Rule) -> None:
        """Whoever asked to go on judges the calls afterwards."""
