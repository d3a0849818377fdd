"""What a campaign did not get to check. If that is everything, it has not done its job."""

from collections import Counter
from collections.abc import Iterator, Sequence

from aclprobe.campaign.checkpoints import ApiState
from aclprobe.campaign.rounds import Rounds
from aclprobe.errors import InputError, TargetError

_MOST_REASONS = 5
_WHY_SKIPPED = {
    "no-symbol": "no library of the toolkit exports it",
    "not-on-soc": "its page does not support this SoC",
    "collective": "it is a collective operator, which needs a live communicator",
    "no-legal-call": "no call keeps all its rules",
    "out-of-time": "the time ran out before its turn",
}


def require_something(states: Sequence[ApiState]) -> None:
    if any(state.findings for state in states):
        return
    if all(state.summary.skipped for state in states):
        raise InputError(f"nothing was checked. {'; '.join(map(_why_skipped, states[:_MOST_REASONS]))}")
    troubles = sum((Counter(state.summary.troubles) for state in states), Counter[str]())
    del troubles["above-memory-cap"], troubles["golden-failed"]  # phase 1 was checked
    if troubles.total() >= sum(tally.run for state in states for tally in state.summary.lines.values()) > 0:
        notices = [notice for state in states for notice in state.notices]
        raise TargetError(f"nothing was checked: every call met trouble. {'; '.join(notices[:_MOST_REASONS])}")


def _why_skipped(state: ApiState) -> str:
    api, why = state.summary.api, state.summary.skipped or ""
    return state.notices[-1] if why == "failed" else f"{api}: {_WHY_SKIPPED.get(why, why)}"


def time_notices(apis: Sequence[Rounds]) -> Iterator[str]:
    if short := sum(rounds.has_cases and rounds.limit is not None for rounds in apis):
        yield f"time ran out before the last cases of {short} APIs; --resume runs them"
    if risky := sum(rounds.has_risky_calls for rounds in apis):
        yield f"time ran out before the open ends and accepted illegal calls of {risky} APIs; --resume runs them"
