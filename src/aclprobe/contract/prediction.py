"""What the library will do with a call: by its source where that was understood, and else by the page's promise."""

from functools import cache
from typing import Literal

from msgspec import Struct

from aclprobe.acl.call import Call
from aclprobe.acl.statuses import INNER_NULLPTR, PARAM_INVALID, PARAM_NULLPTR, RUNTIME_ERROR
from aclprobe.contract.branches import CheckBranch
from aclprobe.contract.enforced import UNKNOWN, EnforcedRule, Enforcement, reads_of
from aclprobe.contract.judge import Judge, Judgement
from aclprobe.contract.model import Contract, Rule, same_as
from aclprobe.contract.shared_terms import SharedTerms
from aclprobe.rules.expression import expression_of
from aclprobe.rules.language import compile_expression

Basis = Literal["source", "page", "confirmed"]


class Prediction(Struct, frozen=True):
    status: int | None  # from phase 1; None for a crash, or where it cannot be told
    basis: Basis
    check: EnforcedRule | None = None  # that refuses the call; with a `promise`, one that may do so
    promise: Rule | None = None  # that decides, or that stands in for source that was not understood

    @property
    def crashes(self) -> bool:
        return self.basis == "source" and self.check is not None and self.check.crashes


_ACCEPTED = Prediction(0, "source")


class Predictor:
    """Both sides of one contract on one SoC."""

    def __init__(self, judge: Judge, enforcement: Enforcement | None) -> None:
        self.judge = judge
        self.is_followed = enforcement is not None and judge.soc in enforcement.socs
        self.is_supported = judge.soc in judge.contract.socs or _may_run_on(judge.soc, judge.contract, enforcement)
        self.checks = [rule for rule in enforcement.rules if rule.applies_on(judge.soc)] if enforcement else []
        self._confirmed = {rule for holds in judge.contract.confirmed for rule in same_as(holds, judge.rules)}
        self._confirmed |= {rule for rule in judge.rules if rule.origin == "user"}
        sure = [(at, check) for at, check in enumerate(self.checks) if check.is_sure and check.fails_if is None]
        self._sure = CheckBranch(sure, judge.contract.params)
        self._terms = SharedTerms(enforcement.terms if enforcement else (), judge.contract.params)
        self._by_term = [(at, check.fails_if) for at, check in enumerate(self.checks) if check.fails_if is not None]
        # A generated entry point converts a DOUBLE scalar, so tiling does not see the caller's dtype.
        in_def = {name for check in self.checks if check.stage == "def" for name in check.params}
        self._converted_scalars = in_def & {
            p.name for p in judge.contract.params if p.kind in ("scalar", "scalar_list")
        }
        self._suspects_of = cache(self._suspects)

    def __call__(self, call: Call, judgement: Judgement) -> Prediction:
        prediction = self.by_source(call, judgement) if self.is_followed else _by_page(judgement)
        if self._confirmed and prediction.status != PARAM_NULLPTR:
            for rule in (*judgement.broken, *judgement.meaningless_doubts):
                if rule in self._confirmed:
                    return Prediction(_promised(rule), "confirmed", promise=rule)
        # On a chip that has no kernel, the checks still run. What follows them cannot be told.
        return prediction if self.is_supported or prediction.status else Prediction(None, "page")

    def _first_failure(self, call: Call, unanswered: list[int]) -> int | None:
        position = self._sure.first_failure(call.args, unanswered)
        if self._by_term:
            truth = self._terms.for_call(call.args)
            for at, term in self._by_term:
                if position is not None and at > position:
                    break
                if fails := truth(term):
                    return at
                if fails is None:
                    unanswered.append(at)
        return position

    def by_source(self, call: Call, judgement: Judgement) -> Prediction:
        unanswered: list[int] = []
        position = self._first_failure(call, unanswered)
        position, failed = (len(self.checks), None) if position is None else (position, self.checks[position])
        for rule in judgement.broken:
            for earlier in self._suspects_of(rule):
                check = self.checks[earlier]
                if earlier >= position or (failed and failed.status and check.status in (None, failed.status)):
                    continue
                if check.fails_if is not None and earlier not in unanswered:
                    continue  # its term is false
                if (check.fails_if is None and earlier in unanswered) or self._may_fail(check, call):
                    return Prediction(check.status or _promised(rule), "page", check, rule)
        return _ACCEPTED if failed is None or failed.status == 0 else Prediction(failed.status, "source", failed)

    def _suspects(self, rule: Rule) -> list[int]:
        """The positions of the checks that may enforce a promised rule, beyond what was understood of them."""
        names, aspect = rule.expression.names, "shape" if rule.topic == "rank" else rule.topic
        demanded = rule.expression.demand.names
        reads = reads_of(names, aspect)
        checks = ((at, check) for at, check in enumerate(self.checks) if not reads.isdisjoint(check.reads))
        related = [(at, check) for at, check in checks if demanded.issubset(check.params)]
        if aspect == "format":
            # Tiling that was not understood is taken to read all of an argument, but it seldom looks at a format.
            formats = {f"{name}.format" for name in names}
            related = [(at, check) for at, check in related if check.stage != "tiling" or formats & set(check.reads)]
        if aspect == "dtype" and demanded <= self._converted_scalars:
            related = [(at, check) for at, check in related if check.stage != "tiling"]
        # An understood check with this very subject is the library's own version of the rule. A wider one is not.
        has_own_version = any(_is_version_of(rule, check) for _, check in related)
        # The failure of a kernel is no check of an argument, and a null status is the check of a null.
        other_statuses = {0, INNER_NULLPTR} | ({RUNTIME_ERROR} - {rule.status})
        other_statuses |= set() if aspect == "null" else {PARAM_NULLPTR}
        return [
            at
            for at, check in related
            if check.status not in other_statuses and not check.crashes
            if not has_own_version or names == set(check.params)
        ]

    def _may_fail(self, check: EnforcedRule, call: Call) -> bool:
        if check.may_fail_if in (None, UNKNOWN):
            return check.may_fail_if is not None
        return compile_expression(check.may_fail_if, self.judge.contract.params)(*call.args) is not False


def _may_run_on(soc: str, contract: Contract, enforcement: Enforcement | None) -> bool:
    """For a chip that the page's product table denies. The toolkit also has kernels whose source is not public."""
    if enforcement is None or soc not in enforcement.socs:
        return False
    has_kernels_elsewhere = not set(contract.socs) <= set(enforcement.supported)
    checks = (check for check in enforcement.rules if check.stage == "phase1" and check.status == PARAM_INVALID)
    has_own_checks = any(soc in check.socs and check.reads for check in checks)
    return soc in enforcement.supported or has_kernels_elsewhere or has_own_checks


def _is_version_of(rule: Rule, check: EnforcedRule) -> bool:
    if check.stage == "def" and rule.topic == "dtype" and rule.expression.names == set(check.params):
        return True  # the def file decides an argument's dtypes, before any tiling
    if check.holds is None or check.may_fail_if is not None or not check.status:
        return False
    return rule.expression.names == set(check.params) and expression_of(check.holds).topic == rule.topic


def _promised(rule: Rule) -> int:
    return rule.status or (PARAM_NULLPTR if rule.topic == "null" else PARAM_INVALID)


def _by_page(judgement: Judgement) -> Prediction:
    rules = judgement.broken or judgement.meaningless_doubts
    return Prediction(_promised(rules[0]), "page", promise=rules[0]) if rules else Prediction(0, "page")
