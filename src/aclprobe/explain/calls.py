"""The answer for a whole call."""

from functools import partial

from aclprobe.acl.call import Call
from aclprobe.catalog import Catalog
from aclprobe.contract.enforced import EnforcedRule
from aclprobe.contract.judge import Judge, Judgement
from aclprobe.contract.model import Contract, Rule
from aclprobe.explain.answer import Answer, Blame, Breach, blame_of_status
from aclprobe.explain.breaches import breach_of, cited_check, params_of, with_values
from aclprobe.explain.nearest import nearest_legal
from aclprobe.solver.accepted import accepted_too


class CallExplainer:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._checks: dict[tuple[str, EnforcedRule], Breach] = {}
        self._params: dict[tuple[str, str], tuple[str, ...]] = {}

    def verdict(self, call: Call, returned: int | None = None, inferred: tuple[str, ...] = ()) -> Answer:
        """The short answer, which is quick."""
        judge = self._catalog.judge_of(call.api, call.soc)
        contract, judgement = judge.contract, judge(call)
        rules = judgement.broken or judgement.doubts
        params = list(dict.fromkeys([name for rule in rules for name in self._params_of(rule, contract)]))
        answer = Answer(judgement.verdict, judgement.status, params, [rule.holds for rule in rules], call.api, call.soc)
        if call.soc not in contract.socs:
            answer.gaps = ("not-on-soc",)
            if not judgement.broken:
                answer.verdict, answer.status = "unspecified", None
        elif (judgement.verdict == "legal" and contract.unread_on(call.soc)) or (
            judgement.verdict == "unspecified" and contract.has_unread_about(params, call.soc)
        ):
            answer.gaps = ("unread",)
        elif returned is not None and judgement.statuses and returned not in judgement.statuses:
            answer.gaps = () if blame_of_status(returned) else ("other-status",)
        self._add_prediction(answer, call, judgement)
        if inferred:
            answer.outputs = {name: call.args[contract.position(name)] for name in inferred}
        answer.returned, answer.blame = returned, _blame(answer, judgement, returned)
        return answer

    def _add_prediction(self, answer: Answer, call: Call, judgement: Judgement) -> None:
        prediction = self._catalog.predictor(call.api, call.soc)(call, judgement)
        answer.predicted, answer.basis, answer.crashes = prediction.status, prediction.basis, prediction.crashes
        if prediction.check is not None:
            key = call.api, prediction.check
            if key not in self._checks:
                self._checks[key] = cited_check(prediction.check, call.api, self._catalog)
            answer.check = self._checks[key]
            if prediction.basis == "source":
                answer.params = list(dict.fromkeys([*answer.params, *answer.check.params]))

    def in_full(self, answer: Answer, call: Call) -> None:
        """Adds what each broken rule was given and allows, and the nearest legal call."""
        judge = self._catalog.judge_of(call.api, call.soc)
        judgement = judge(call)
        answer.breaches = tuple(breach_of(rule, call, self._catalog) for rule in judgement.broken or judgement.doubts)
        if answer.check and answer.basis == "source":
            answer.check = with_values(answer.check, call, judge.contract)
        if (answer.breaches or answer.predicted != 0) and "not-on-soc" not in answer.gaps:
            answer.nearest = self._nearest_accepted(call, judge)
        if answer.nearest:
            pairs = zip(judge.contract.names, call.args, answer.nearest.args, strict=True)
            answer.changes = tuple(name for name, old, new in pairs if old is not new and old != new)

    def _nearest_accepted(self, call: Call, judge: Judge) -> Call | None:
        nearest = call if judge(call).verdict == "legal" else nearest_legal(call, judge)
        return accepted_too(nearest, partial(nearest_legal, call), self._catalog.predictor(call.api, call.soc))

    def _params_of(self, rule: Rule, contract: Contract) -> tuple[str, ...]:
        key = contract.api, rule.holds
        if key not in self._params:
            self._params[key] = params_of(rule, contract)
        return self._params[key]


def _blame(answer: Answer, judgement: Judgement, returned: int | None) -> Blame | None:
    if answer.predicted == 0 and not returned:
        return None  # nothing has failed, and nothing is expected to
    if judgement.broken or "not-on-soc" in answer.gaps:
        return "caller"
    if not returned:
        return None
    if judgement.meaningless:
        return "caller"
    return blame_of_status(returned) or ("library" if answer.verdict == "legal" and not answer.gaps else "unknown")
