"""The rows that go with a failing legal call: its twin, controls, variants and siblings."""

from collections.abc import Sequence

from aclprobe.contract.call import Call
from aclprobe.contract.finding import Row
from aclprobe.contract.trial import Case, Trial
from aclprobe.operators import STYLES
from aclprobe.triage import matrix
from aclprobe.triage.bench import Budget, passed
from aclprobe.triage.expressions import is_guard, negated
from aclprobe.triage.quarry import PLAIN, Quarry, with_style
from aclprobe.triage.shrink import neighbours
from aclprobe.triage.trigger import Trigger

_MOST_VARIANTS = 2


def rows_of(quarry: Quarry, trigger: Trigger, failing: Trial) -> list[Row]:
    bench, first = quarry.bench, failing.case.call
    call = matrix.without_values(first)
    near = matrix.nearest_first(bench, call, neighbours(quarry, call))
    controls = _controls(quarry, trigger, call, near)
    rows = [matrix.row(bench, "failing", failing)]
    if failing.case.twin is not None:
        twin = failing.case.twin
        alone = bench.runner.run([Case(twin, bench.catalog.judge(twin), "legal")])[0]
        rows.append(matrix.row(bench, "twin", alone, first))
    rows += [matrix.row(bench, "control", trial, first) for trial in controls]
    if not quarry.costly and quarry.symptom.severity == "fault":
        # Those that change different arguments show best what does not matter.
        inside = [other for other in near if bench.holds(trigger.text, other)]
        varied = {matrix.changed(bench, call, other)[:1]: other for other in reversed(inside)}
        cases = [quarry.case(other) for other in sorted(varied.values(), key=near.index)[:_MOST_VARIANTS]]
        rows += [matrix.row(bench, "variant", trial, first) for trial in bench.run(cases, Budget(100, 1))]
    return rows + (matrix.sibling_rows(bench, first) if quarry.symptom.kind != "hang" else [])


def _controls(quarry: Quarry, trigger: Trigger, call: Call, near: list[Call]) -> list[Trial]:
    """One passing call for each part of the trigger, which it alone fails to meet."""
    bench = quarry.bench
    budget = Budget(300, 3)
    style = quarry.style and PLAIN

    def passing(calls: Sequence[Call], style: str | None) -> Trial | None:
        cases = (bench.legal_case(with_style(bench, c, style)) for c in calls)
        return matrix.first_passing(bench, cases, budget, launched=quarry.launch)

    found: list[Trial | None] = []
    if quarry.symptom.phase == "result" and not trigger.test.exact:
        # The same call on other values, if it passes, shows that they matter.
        found += [
            next(filter(None, (passing([call], other) for other in (PLAIN, *STYLES) if other != quarry.style)), None)
        ]
    for part in sorted(trigger.parts, key=is_guard):
        flipped = [*(other for other in trigger.parts if other != part), negated(part)]
        calls = [other for other in near if all(bench.holds(text, other) for text in flipped)]
        found.append(passing(calls[:3] or list(quarry.solve("control", 1, flipped, near=call)), quarry.style))
    if not any(found):
        seen = [other for other, (_, failed) in quarry.history.items() if not failed]
        found.append(passing(matrix.nearest_first(bench, call, seen or near)[:20], style))
    controls = list({trial.case.call: trial for trial in found if trial}.values())
    for number, control in enumerate(controls):
        kept = matrix.with_values(bench, control.case)
        if passed(kept):
            return [kept, *controls[number + 1 :]]
    return []
