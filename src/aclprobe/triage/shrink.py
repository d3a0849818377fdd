"""Makes a failing call as simple as it can be, with the same standing and the same symptom."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from random import Random

from aclprobe.contract.call import Call
from aclprobe.triage.edits import Edit, applied, reductions, variations
from aclprobe.triage.ordering import complexity
from aclprobe.triage.quarry import Quarry


def mended(quarry: Quarry, call: Call, edit: Edit) -> Call | None:
    """The edited call, with what must follow from the edit changed too."""
    bench, stands, edited = quarry.bench, quarry.stands, applied(call, edit)
    if edited == call:
        return None
    if stands(edited):
        return edited
    # The generator does not follow the campaign's seed, so that every seed tends to the same minimal call.
    solved = bench.solver.mend(Random(0).random, edited, edit.keys(), quarry.broken)
    return solved if solved is not None and solved != call and stands(solved) else None


def shrink(
    quarry: Quarry,
    call: Call,
    fails: Callable[[Call], bool | None],
    *,
    shortcuts: Iterable[Call] = (),
    edits: int = 600,
) -> Call:
    """`fails` answers None once its budget is spent. At most `edits` edits are tried."""
    for shortcut in sorted(shortcuts, key=complexity):
        if complexity(shortcut) < complexity(call) and quarry.stands(shortcut) and fails(shortcut):
            call = shortcut
            break
    # After a success the walk goes on from the same place: the edits before it have just failed.
    place, improved = 0, False
    while edits > 0:
        for number, edit in _from(place, reductions(call, quarry.bench.contract.params)):
            if complexity(applied(call, edit)) >= complexity(call):
                continue
            edits -= 1
            candidate = mended(quarry, call, edit)
            verdict = candidate is not None and complexity(candidate) < complexity(call) and fails(candidate)
            if verdict and candidate is not None:
                call, place, improved = candidate, number, True
                break
            if verdict is None or edits <= 0:
                return call
        else:
            if not improved:
                break
            place, improved = 0, False
    return call


def _from(place: int, edits: Iterable[Edit]) -> Iterator[tuple[int, Edit]]:
    return ((number, edit) for number, edit in enumerate(edits) if number >= place and edit)


def neighbours(quarry: Quarry, call: Call) -> list[Call]:
    """Calls of the same standing that differ in one thing, and in what follows from it."""
    edits = filter(None, variations(call, quarry.bench.contract.params))
    return list(dict.fromkeys(filter(None, (mended(quarry, call, edit) for edit in islice(edits, 120)))))
