"""Picks the mutants. Nothing here knows whether `check` finds one."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.socs import DEFAULT_SOC
from aclprobe.acl.statuses import INNER_NULLPTR, PARAM_INVALID, PARAM_NULLPTR, RUNTIME_ERROR, is_internal
from aclprobe.catalog import Catalog
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import ALWAYS
from aclprobe.operators import Definition
from aclprobe.operators.tolerance import Tolerance
from aclprobe.solver import Solver
from aclprobe.targets.reference import Reference
from mutants.corners import AXIS_NAMES, draw_corner
from mutants.library import Mutant
from mutants.shifts import shifts_of
from mutants.witnesses import has_witness

# How many conditions a corner has, by chance. A shifted bound is a corner in itself, and so is a single rule.
_OF_A_KERNEL = (0,) * 3 + (1,) * 13 + (2,) * 4
_OF_A_RULE = (0, 0, 1)
KINDS = {
    "wrong-axis": _OF_A_KERNEL,
    "low-precision": _OF_A_KERNEL,
    "overflow": _OF_A_KERNEL,
    "lax-check": (0,),
    "strict-check": (0,),
    "dropped-tail": _OF_A_KERNEL,
    "ignored-strides": _OF_A_KERNEL,
    "ignored-offset": _OF_A_KERNEL,
    "write-past-end": _OF_A_KERNEL,
    "clobbered-input": _OF_A_KERNEL,
    "missing-check": _OF_A_RULE,
    "wrong-status": _OF_A_RULE,
    "hang": (1,),
}
_HANG_EVERY = 60  # each costs the whole timeout, several times over
_TAILS = ("element", "8 bytes", "16 bytes", "32 bytes", "32 bytes a row")


class Choice(NamedTuple):
    mutants: list[Mutant]  # each in an API of its own
    unproven: Counter[str]  # by kind, how many more were drawn but had no witness
    unplanted: list[str]  # the kinds that should have a mutant, and have none


def can_be_mutated(catalog: Catalog, api: str) -> bool:
    return catalog.definition(api) is not None and DEFAULT_SOC in catalog.contract(api).socs


def choose(catalog: Catalog, count: int, seed: int, kinds: list[str], apis: Sequence[str]) -> Choice:
    rng, reference = Random(seed), Reference(catalog)
    free = [api for api in dict.fromkeys(apis) if can_be_mutated(catalog, api)]
    hangs = ["hang"] * (count // _HANG_EVERY) if "hang" in kinds else []
    others = [kind for kind in kinds if kind != "hang"] or ["hang"]
    wanted = Counter(hangs + [others[number % len(others)] for number in range(count - len(hangs))])
    mutants: list[Mutant] = []
    unproven: Counter[str] = Counter()
    for kind in KINDS:
        for api in rng.sample(free, len(free)):
            if not wanted[kind]:
                break
            judge = catalog.judge_of(api, DEFAULT_SOC)
            mutant = _draw(Random(f"{seed} {api} {kind}"), kind, judge, catalog.definition(api))
            if mutant and has_witness(mutant, reference, Solver(judge, True, catalog.definition(api).sampler)):
                mutants.append(mutant)
                free.remove(api)
                wanted[kind] -= 1
            elif mutant:
                unproven[kind] += 1
    planted = {mutant.kind for mutant in mutants}
    return Choice(mutants, unproven, [kind for kind in wanted if kind not in planted])


def _draw(rng: Random, kind: str, judge: Judge, definition: Definition) -> Mutant | None:
    sites = _rule_sites(kind, judge) if kind.endswith(("-check", "-status")) else _kernel_sites(kind, judge, definition)
    if not sites:
        return None
    subject, way = rng.choice(sites)
    parts = 0 if way == "count" else rng.choice(KINDS[kind])  # a count overflows only in a corner of its own
    return Mutant(judge.contract.api, kind, subject, way, draw_corner(rng, judge, parts))


def _rule_sites(kind: str, judge: Judge) -> list[tuple[str, str]]:
    rules = [rule for rule in judge.rules if rule.unspecified_if != ALWAYS]
    if kind == "missing-check":
        return [(rule.holds, "") for rule in rules]
    if kind == "wrong-status":
        # A parameter error where the page promises an internal one is an improvement, and no fault.
        return [
            (rule.holds, str(status))
            for rule in rules
            if rule.status
            for status in (
                INNER_NULLPTR,
                RUNTIME_ERROR,
                *(() if is_internal(rule.status) else (PARAM_NULLPTR, PARAM_INVALID)),
            )
            if status not in (rule.status, *rule.also)
        ]
    shifts = [(rule.holds, shift) for rule in rules for shift in shifts_of(rule.holds)]
    return [(holds, shift.lax if kind == "lax-check" else shift.strict) for holds, shift in shifts]


def _kernel_sites(kind: str, judge: Judge, definition: Definition) -> list[tuple[str, str]]:
    params, spec = judge.contract.params, definition.evaluator.spec
    tensors = [param for param in params if param.kind in TENSOR_KINDS]
    outputs = [param.name for param in tensors if param.direction != "in"]
    # Other draws than the reference's are as right as its own.
    inputs = [] if definition.random else [param.name for param in tensors if param.direction != "out"]
    match kind:
        case "dropped-tail":
            return [(name, way) for name in outputs for way in _TAILS]
        case "ignored-strides" | "ignored-offset":
            return [(param.name, "") for param in tensors if param.strided and param.name in inputs + outputs]
        case "overflow":
            return [(name, "values") for name in inputs[:1] * 3] + [(name, "count") for name in outputs[:1]]
        case "low-precision":
            is_sum = not isinstance(spec.tolerance, Tolerance) or spec.tolerance.terms
            if not is_sum and (spec.promotes or spec.tolerance.exact):
                return []
            place = "accumulator" if is_sum else "operand"
            return [(name, f"{place} {dtype}") for name in inputs[:1] for dtype in ("FLOAT16", "BF16")]
        case "wrong-axis":
            axes = [param.name for param in params if param.name in AXIS_NAMES and param.kind not in TENSOR_KINDS]
            return [] if spec.promotes else [(name, (axes or [""])[0]) for name in inputs[:1]]
        case "write-past-end":
            return [(name, way) for name in outputs for way in ("element", "block")]
        case "clobbered-input":
            return [(param.name, "") for param in tensors if param.direction == "in"]
    return [(name, "") for name in outputs[:1]]
