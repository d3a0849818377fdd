"""Solves for a call that the library's checks accept too. There are too many of those to solve for all at once."""

from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from aclprobe.acl.call import Call
from aclprobe.contract.enforced import EnforcedRule
from aclprobe.contract.judge import Judge
from aclprobe.contract.prediction import Predictor

_MOST_CHECKS_ADDED = 4


def accepted_too(
    call: Call | None, solve: Callable[[Judge], Call | None], predict: Predictor, judge: Judge | None = None
) -> Call | None:
    """Each check that refuses the last attempt is added to `judge` (by default the page's), and `solve` tries again."""
    judge = judge or predict.judge
    for added in range(_MOST_CHECKS_ADDED + 1):
        if call is None:
            break
        prediction = predict(call, predict.judge(call))
        if prediction.basis != "source" or prediction.check is None:
            return call
        if prediction.check.holds is None:  # too long to solve for
            break
        judge = _with_check(judge, prediction.check)
        call = solve(judge) if added < _MOST_CHECKS_ADDED else None
    return None


@lru_cache(maxsize=64)
def _with_check(judge: Judge, check: EnforcedRule) -> Judge:
    return Judge(replace(judge.contract, rules=(*judge.contract.rules, check.as_rule())), judge.soc)
