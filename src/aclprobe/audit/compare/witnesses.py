"""Judges calls by the page and by the code, and makes a claim of each kind of disagreement."""

from collections.abc import Iterable

from msgspec.structs import replace

from aclprobe.audit.compare.controls import Controls
from aclprobe.audit.compare.outcomes import Control
from aclprobe.audit.compare.probes import Hints, Variations
from aclprobe.audit.compare.refusals import crashed, over_refused, unusable_dtypes, wrongly_refused
from aclprobe.audit.compare.setting import Probe, Setting
from aclprobe.audit.compare.unchecked import accepted
from aclprobe.audit.symbolic import terms
from aclprobe.contract.call import Call
from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.model import Rule


class Witnesses:
    """Compares one API's page and code, one setting after another. Calls that were hard to find are kept."""

    def __init__(self) -> None:
        self._control: Call | None = None
        self._breaking: dict[str, Call | None] = {}

    def compare(self, setting: Setting) -> None:
        hints = Hints(setting.judge, setting.program)
        controls = Controls(setting.judge, setting.program, hints)
        control = controls.find(self._control)
        setting.solver = lambda: controls.solver
        self._control = control.call
        tried = _try(setting, control, Variations(setting.judge, hints, control.call))
        unusable_dtypes(setting)
        for rule in setting.stated if controls.is_sound(control) else ():
            if rule not in tried and rule.status and rule.unspecified_if != ALWAYS and rule.origin != "definition":
                if rule.holds not in self._breaking:
                    self._breaking[rule.holds] = controls.solver.solve(controls.random, broken=rule, near=control.call)
                if call := self._breaking[rule.holds]:
                    _try(setting, control, [replace(call, soc=setting.judge.soc)])


def _try(setting: Setting, control: Control, calls: Iterable[Call]) -> set[Rule]:
    """The rules that the calls broke. What the control itself breaks counts for nothing."""
    judge = setting.judge
    excused = {judge.rules[number] for number in judge.failed(control.call.args)}
    tried: set[Rule] = set()
    for call in calls:
        outcome, judgement = control.vary(call), judge(call)
        broken, doubts = judgement.broken, judgement.doubts
        if excused:
            broken, doubts = (tuple([rule for rule in rules if rule not in excused]) for rules in (broken, doubts))
        passed = not any(outcome.exit is None or each.check.order < outcome.exit.check.order for each in control.waived)
        probe = Probe(call, broken, doubts, outcome, control, sound=passed and not excused, reached=passed)
        setting.calls += 1
        tried.update(broken)
        if outcome.changed & terms.aspects_mask("dtype"):
            setting.note_dtypes(probe)
        if outcome.crashed:
            crashed(setting, probe)
        elif outcome.accepted:
            accepted(setting, probe)
        elif outcome.exit is not None and outcome.status is not None:
            wrongly_refused(setting, probe, outcome.exit, outcome.status)
            over_refused(setting, probe, outcome.exit, outcome.status)
    return tried
