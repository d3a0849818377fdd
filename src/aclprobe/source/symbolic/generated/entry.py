"""An entry point that the build generates: the def file decides nulls, dtypes and formats, and tiling the rest."""

import re
from functools import partial

from aclprobe.acl.statuses import INNER_TILING_ERROR
from aclprobe.source.cpp.modules import Class
from aclprobe.source.symbolic import platform, terms
from aclprobe.source.symbolic.arithmetic import binary
from aclprobe.source.symbolic.checks import Check, FailureExit, Fallible, Launch
from aclprobe.source.symbolic.generated.binaries import built_dtypes, matches_by_size
from aclprobe.source.symbolic.generated.contexts import TilingContext
from aclprobe.source.symbolic.generated.definition import OpParam, find_definition, read_definition
from aclprobe.source.symbolic.generated.framework import element_count, framework_checks, kernel_dtype_checks
from aclprobe.source.symbolic.generated.tiling import follow_tiling
from aclprobe.source.symbolic.interpreter.machine import Machine
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value, any_of, opaque

_ENTRY_NAME = re.compile(r"aclnn(?:Inner)?(\w+)GetWorkspaceSize")

_ARRAY_DTYPES = {"int_array": "INT64", "float_array": "FLOAT", "bool_array": "BOOL"}


class NotGenerated(Exception):
    """The def file does not describe this prototype on this SoC."""


def call_generated(machine: Machine, name: str, values: list[Value]) -> Value:
    """The status of a generated function that a written entry point calls. NotImplemented if no def file fits it."""
    operator = _ENTRY_NAME.fullmatch(name)
    own = operator and find_definition(machine.state.project, operator[1], machine.state.folder)
    try:
        return follow_generated(machine, own, operator[1], values[:-2]) if operator and own else NotImplemented
    except NotGenerated:
        return NotImplemented


def _as_tensor(state: PassState, value: Value) -> Value:
    """The framework turns an array that stands for an input into a tensor. An empty one may count as absent."""
    if not (terms.is_op(value, "param") and value.args[2] in _ARRAY_DTYPES):
        return value
    count = terms.length(value)
    missing = any_of((terms.is_null(value), terms.all_of((binary("==", count, 0), opaque(terms.reads(count))))))
    dtype = platform.DTYPE[_ARRAY_DTYPES[value.args[2]]]
    return state.tensors.new((count,), dtype, platform.FORMAT["ND"], missing, data=value)


def _or_default(slot: OpParam, value: Value) -> Value:
    """The framework gives an optional string that is null the value from the def file."""
    default = slot.settings.get("String")
    return terms.choose(terms.is_null(value), default, value) if isinstance(default, str) else value


def follow_generated(machine: Machine, own: Class, api: str, args: list[Value]) -> Value:
    """The status of the generated function. `api` has no "aclnn", and `args` no workspace size and executor."""
    state = machine.state
    definition = read_definition(machine, own)
    state.inner.append(own.name)
    soc = state.chips.socs[0]
    config = definition.configs.get(soc)
    version = int(api[len(own.name) + 1 :] or 0)
    inputs, attrs, outputs = (
        [slot for slot in slots.values() if (slot.settings.get("Version") or 0) in range(version + 1)]
        for slots in definition.slots.values()
    )
    outputs = [slot for slot in outputs if slot.name not in definition.slots["Input"]]
    state.chips.ask(definition.variant)
    if config is None or len(args) != len(inputs) + len(attrs) + len(outputs):
        raise NotGenerated
    given = dict(zip([slot.name for slot in (*inputs, *attrs, *outputs)], args, strict=False))
    given_attrs = args[len(inputs) : len(inputs) + len(attrs)]
    overrides = config.slots["Input"] | config.slots["Output"]
    tensors = [(overrides.get(slot.name, slot), given[slot.name]) for slot in (*inputs, *outputs)]
    failures = framework_checks(state, tensors, list(zip(attrs, given_attrs, strict=True)))

    def with_presence(kind: str) -> list[tuple[Value, Value]]:
        slots = definition.slots[kind].values()
        return [(_as_tensor(state, given.get(slot.name)), slot.settings.get("ParamType", "REQUIRED")) for slot in slots]

    defaulted = [_or_default(slot, value) for slot, value in zip(attrs, given_attrs, strict=True)]
    newer_attrs = [opaque()] * (len(definition.slots["Attr"]) - len(attrs))  # of later versions of the API
    context = TilingContext(own.name, with_presence("Input"), with_presence("Output"), defaulted + newer_attrs)
    base = state.path.conditions
    # The framework skips tiling when every output is empty.
    written = [element_count(value) for value, _ in context.outputs if value is not None]
    state.path.assume(any_of([binary("!=", count, 0) for count in written]) if written else True)
    state.tensors.read_as_nd = () if definition.keeps_formats else platform.LIKE_ND
    result = follow_tiling(machine, own, context)
    state.tensors.read_as_nd = ()
    if type(result) is Fallible:
        failures += [FailureExit(f.check, INNER_TILING_ERROR, f.check.site) for f in result.failures if f.value != 0]
        result = result.otherwise
    if result != 0:
        check = state.recorder.add((*state.path.conditions, opaque(terms.reads(result))))
        failures.append(FailureExit(check, INNER_TILING_ERROR, check.site))
    state.path.conditions = base
    return Fallible(failures, 0)


def configured_socs(machine: Machine, operator: str) -> set[str]:
    own = find_definition(machine.state.project, operator, machine.state.folder)
    return set(read_definition(machine, own).configs) if own else set()


def follow_launch(machine: Machine, launch: Launch) -> list[Check]:
    """The refusals in the tiling of a kernel that a written entry point launches.

    A thorough pass starts with the dtypes for which there is no kernel.
    """
    state = machine.state
    own = find_definition(state.project, launch.operator, state.folder)
    if own is None or own.name != launch.operator:
        return []
    definition = read_definition(machine, own)
    config = definition.configs.get(state.chips.socs[0])
    state.chips.ask(definition.variant)
    if config is None:
        return []

    def with_presence(kind: str) -> list[tuple[Value, Value]]:
        presence = [slot.settings.get("ParamType", "REQUIRED") for slot in definition.slots[kind].values()]
        return list(zip(launch.args.get(f"OP_{kind.upper()}", ()), presence, strict=False))

    state.tensors.changed = dict(launch.changed)
    context = TilingContext(
        own.name, with_presence("Input"), with_presence("Output"), list(launch.args.get("OP_ATTR", ()))
    )
    tensors = [
        (config.slots[kind].get(slot.name, slot), value)
        for kind in ("Input", "Output")
        for slot, value in zip(definition.slots[kind].values(), launch.args.get(f"OP_{kind.upper()}", ()), strict=False)
    ]
    failures: list[FailureExit] = []
    if state.thorough and not matches_by_size(state.project.tree, own):
        built = state.chips.ask(partial(built_dtypes, state.project.tree, own))
        failures = kernel_dtype_checks(state, tensors, built)
    result = follow_tiling(machine, own, context)
    failures += [*state.recorder.fatal, *(result.failures if type(result) is Fallible else ())]
    return [
        each.check for each in failures if each.value != 0 and not each.check.crash and False not in each.check.when
    ]
