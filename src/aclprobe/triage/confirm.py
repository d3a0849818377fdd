"""Whether a failure is real: it must recur, and a hang must outlast the whole timeout."""

from collections.abc import Callable

from aclprobe.contract.trial import Case, Symptom, Trial
from aclprobe.triage.bench import Bench, loss

_FRESH_TRIES = 5
_WARM_TRIES = 24


def recurrence(bench: Bench, case: Case, shows: Callable[[Trial], bool | None], symptom: Symptom) -> tuple[int, int]:
    """Failures and tries, each in a process of its own. One try is enough if it fails."""
    launch = symptom.phase != "phase1"
    if shows(bench.runner.run([case], fresh=True, launch=launch)[0]):
        return 1, 1
    more = 1 if symptom.kind == "hang" else _FRESH_TRIES - 1
    return sum(bool(shows(trial)) for trial in bench.runner.run([case] * more, fresh=True, launch=launch)), more + 1


def recurs_in_a_series(bench: Bench, case: Case, symptom: Symptom) -> bool:
    """A fault that needs state left by earlier calls never shows in a fresh process."""
    trials = bench.runner.run([case] * (_WARM_TRIES // (1 + 2 * loss(symptom))), launch=symptom.phase != "phase1")
    return any(trial.symptom == symptom for trial in trials)


def outlasts_timeout(bench: Bench, case: Case, symptom: Symptom) -> bool:
    trial = bench.runner.run([case], fresh=True, patient=True, launch=symptom.phase != "phase1")[0]
    return trial.symptom is not None and trial.symptom.kind == "hang"
