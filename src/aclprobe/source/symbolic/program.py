"""An entry point's checks on some SoCs, in order, each with the status that reaches the caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.acl.socs import SOCS
from aclprobe.acl.statuses import INNER_NULLPTR
from aclprobe.contract.model import Contract, Param, Rule
from aclprobe.rules.language import NOT_APPLICABLE
from aclprobe.source.cpp.modules import Class, Function, Project
from aclprobe.source.cpp.tree import operator_folder
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import binary
from aclprobe.source.symbolic.checks import Check, FailureExit, Fallible, Launch, SourceLine
from aclprobe.source.symbolic.generated.entry import (
    NotGenerated,
    call_generated,
    configured_socs,
    follow_generated,
    follow_launch,
)
from aclprobe.source.symbolic.generated.shape_inference import infer_shape
from aclprobe.source.symbolic.interpreter.machine import Machine
from aclprobe.source.symbolic.state.stack import LimitReached
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value, all_of, conjuncts, negate
from aclprobe.source.symbolic.wording import wording

# The code need not compile, so a model may get arguments of any type and raise an error.
_CANNOT_FOLLOW = (LimitReached, NotGenerated, RecursionError, *NOT_APPLICABLE)
_BLOCKED = frozenset(PRIVATE_FORMATS)


@dataclass(eq=False)
class Exit:
    """A check that ends phase 1, and the status that the caller then gets."""

    check: Check
    status: Value  # a term where it is passed on from code that was not followed; None for a crash
    decided: SourceLine

    @cached_property
    def reads(self) -> int:
        return terms.reads(self.check.when)

    def rule(self, socs: Sequence[str] = ()) -> Rule | None:
        """The rule that the check enforces. None if the rule language cannot express it."""
        holds = wording(negate(all_of(self.check.when)))
        status = int(self.status) if isinstance(self.status, int) else None
        return Rule(holds, status, socs=tuple(socs), origin="source", line=self.check.site.line) if holds else None


@dataclass(eq=False)
class Program:
    """What phase 1 does on a group of SoCs."""

    socs: list[str]
    exits: list[Exit] = field(default_factory=list)
    ignored: list[Check] = field(default_factory=list)  # they log an error, and phase 1 goes on or succeeds
    generated: bool = False
    followed: bool = True
    retypes: bool = False  # it changes the dtype of a tensor, which other pointers to it may not show here
    launches: list[Launch] = field(default_factory=list)
    inner: list[str] = field(default_factory=list)  # the operators whose generated entry points it calls
    tiling: Callable[[Launch, str], list[Check]] = lambda launch, soc: []  # on a SoC; followed when first asked for

    @property
    def rules(self) -> list[Rule]:
        refusals = [each.rule(self.socs) for each in self.exits if isinstance(each.status, int) and each.status]
        return [rule for rule in refusals if rule]

    @cached_property
    def tests(self) -> set[tuple[Value, Value]]:
        """The condition and the status of each check, without the failures of kernels."""
        exits = (each for each in self.exits if each.status != INNER_NULLPTR or each.check.message is not None)
        return {(each.check.own, each.status) for each in exits if not terms.is_op(each.check.own, "opaque")}

    @cached_property
    def signature(self) -> tuple[Value, ...]:
        return tuple([(each.check.when, each.status, each.check.site) for each in self.exits])


def recover(
    project: Project, entry: Function | Class, contract: Contract, socs: Sequence[str], *, thorough: bool = True
) -> list[Program]:
    """One program for each group of SoCs that the code treats alike.

    A thorough pass is for predicting what the library does. It also follows the l0op functions of other operators,
    shape inference, the dtypes of launched kernels and the values in messages, and has a larger budget of statements.
    """
    programs: list[Program] = []
    waiting = list(socs)
    new_machine = partial(_machine, project, entry, contract, thorough)
    while waiting:
        program = _follow(new_machine(waiting), entry, contract)
        program.tiling = _tiling(new_machine)
        waiting = [soc for soc in waiting if soc not in program.socs]
        same = next((each for each in programs if each.signature == program.signature), None)
        if same is None:
            programs.append(program)
        else:
            same.socs += program.socs
            same.launches += program.launches
    return programs


def supported_socs(project: Project, entry: Function | Class, contract: Contract) -> tuple[str, ...] | None:
    """The SoCs for which the source builds the API's own kernel, whatever its page says. None if it names none.

    A SoC that is missing may still be supported: the toolkit has kernels whose source is not public.
    """
    new_machine = partial(_machine, project, entry, contract, False)
    found: set[str] = set()
    try:
        for program in [] if isinstance(entry, Class) else recover(project, entry, contract, SOCS, thorough=False):
            for operator in {*program.inner, *(launch.operator for launch in program.launches)}:
                found |= configured_socs(new_machine(program.socs), operator) & set(program.socs)
        if isinstance(entry, Class):
            found = configured_socs(new_machine(list(SOCS)), entry.name)
    except _CANNOT_FOLLOW:
        return None
    return tuple([soc for soc in SOCS if soc in found]) or None


def _machine(project: Project, entry: Function | Class, contract: Contract, thorough: bool, socs: list[str]) -> Machine:
    state = PassState(project, socs, operator_folder(entry.module.file), len(contract.params), thorough=thorough)
    machine = Machine(state)
    machine.calls.entry_without_source = partial(call_generated, machine)
    if thorough:
        machine.calls.models["INFER_SHAPE"] = partial(infer_shape, machine)
    state.tensors.blocked = state.all_params if thorough else 0
    blocked = [rule.expression for rule in contract.rules if not _BLOCKED.isdisjoint(rule.expression.constants)]
    for position, name in enumerate(contract.names):
        if any(name in expression.names for expression in blocked):
            state.tensors.documented_blocked |= terms.param_mask(position)
    state.tensors.blocked |= state.tensors.documented_blocked
    return machine


def _argument(position: int, param: Param) -> Value:
    argument = terms.param(position, param.name, param.kind)
    return terms.make("dtype named", argument) if param.kind == "dtype" else argument


def _follow(machine: Machine, entry: Function | Class, contract: Contract) -> Program:
    state = machine.state
    args = [_argument(position, param) for position, param in enumerate(contract.params)]
    try:
        if isinstance(entry, Class):
            result = follow_generated(machine, entry, contract.api.removeprefix("aclnn"), args)
        else:
            result = machine.invoker.invoke(entry, [*args, *[terms.pointer_to(terms.opaque())] * 2])
    except _CANNOT_FOLLOW:
        return Program(state.chips.socs, followed=False)
    failures = list(state.recorder.fatal)
    if type(result) is Fallible:
        failures += result.failures
        result = result.otherwise
    if (refused := binary("!=", result, 0)) is not False:
        check = state.recorder.add(conjuncts(refused))
        check.site = SourceLine(entry.module.file, entry.line)
        failures.append(FailureExit(check, result, check.site))
    first = {failure.check: failure for failure in reversed(failures) if False not in failure.check.when}
    exits = [Exit(each.check, each.value, each.decided) for each in first.values()]
    exits.sort(key=lambda each: each.check.order)
    retypes = any(name == "dtype" for _, name in state.tensors.changed)
    refusing = {each.check for each in exits if each.status != 0}
    ignored = [
        check
        for check in state.recorder.checks
        if check not in refusing and False not in check.when and (check.message is not None or check in first)
    ]
    program = Program(state.chips.socs, exits, ignored, isinstance(entry, Class), retypes=retypes)
    program.launches, program.inner = state.launches, state.inner
    return program


def _tiling(new_machine: Callable[[list[str]], Machine]) -> Callable[[Launch, str], list[Check]]:
    found: dict[tuple[Launch, str], list[Check]] = {}

    def refusals(launch: Launch, soc: str) -> list[Check]:
        if (launch, soc) not in found:
            machine = new_machine([soc, *[each for each in launch.socs if each != soc and (launch, each) not in found]])
            try:
                checks = follow_launch(machine, launch)
            except _CANNOT_FOLLOW:
                checks = [machine.state.recorder.add((terms.opaque(machine.state.all_params),))]
            found.update({(launch, each): checks for each in machine.state.chips.socs})
        return found[launch, soc]

    return refusals
