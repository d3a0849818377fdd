"""Finds an operator's tiling function, in any folder, and follows it."""

import re
from functools import partial
from os.path import basename

from aclprobe.source.cpp.modules import Class, Function, Module, Project
from aclprobe.source.cpp.syntax import type_named
from aclprobe.source.cpp.tree import operator_folder
from aclprobe.source.symbolic import platform
from aclprobe.source.symbolic.generated.contexts import TilingContext
from aclprobe.source.symbolic.generated.tiling_classes import TilingClass, is_for_soc, registered_classes, registries
from aclprobe.source.symbolic.interpreter.machine import Machine
from aclprobe.source.symbolic.interpreter.overloads import best_overload
from aclprobe.source.symbolic.state.stack import Frame
from aclprobe.source.symbolic.terms import Value, opaque
from aclprobe.source.symbolic.values import Instance

_REGISTERED = re.compile(r'(?:_OP_OPTILING|_TILING_TEMPLATE\w*)\(\s*"?(\w+)')
_SET_TILING = re.compile(r"\.\s*SetTiling\(\s*([\w:]+)")
_TILING = re.compile(r"\.\s*Tiling\(\s*([\w:]+)")
_PARSE = re.compile(r"\.\s*TilingParse<\s*([\w:]+)\s*>\(\s*([\w:]+)")
_ONLY_950 = re.compile(r"arch35|regbase")
_ARCH = re.compile(r"arch(\d\d)")


def _files_for(files: list[str], soc: str) -> list[str]:
    """Those for the SoC's own architecture first. Tiling for the 950 has arch35 or regbase in its path."""
    own = str(platform.NPU_ARCH[soc])[:2]
    usable = [file for file in files if soc == "A5" or not _ONLY_950.search(file)]
    return sorted(usable, key=lambda file: 1 if not (archs := _ARCH.findall(file)) else 0 if own in archs else 2)


def _registering_modules(machine: Machine, folder: str, operator: str) -> list[Module]:
    tree = machine.state.project.tree
    own = [file for file in tree.of_operator(folder) if operator in _REGISTERED.findall(tree.text(file))]
    files = list(dict.fromkeys(own + tree.mentioning(_REGISTERED, "tiling").get(operator, [])))
    project, usable = machine.state.project, machine.state.chips.ask(lambda soc: _files_for(files, soc))
    return list(map(project.module, usable or [file for file in files if _hands_over(project, file)]))


def _classes(machine: Machine, folder: str, operator: str) -> list[TilingClass]:
    modules = _registering_modules(machine, folder, operator)
    classes = [each for module in modules for each in registered_classes(machine, operator, module)]
    return list(machine.state.chips.ask(lambda soc: [each for each in classes if is_for_soc(each, soc)]))


def _hands_over(project: Project, file: str) -> bool:
    """Whether a file for the 950 starts by passing the other chips' calls on, to tiling that is in the clone too."""
    siblings = project.tree.of_operator(operator_folder(file))
    if not any("tiling" in basename(each) and not _ONLY_950.search(each) for each in siblings):
        return False
    code = project.module(file).code
    starts = (rf"\b{name}\([^()]*\)\s*\{{\s*if\s*\(\s*![\w:]*IsReg[bB]ase" for name in _TILING.findall(code)[:1])
    return any(re.search(start, code) for start in starts)


def _function(name: str, module: Module, context: TilingContext) -> Function | None:
    return best_overload(module.project.functions(name.rpartition("::")[2], module), [context])


def follow_tiling(machine: Machine, definition: Class, context: TilingContext) -> Value:
    state, operator = machine.state, definition.name
    folder = operator_folder(definition.module.file)
    modules = _registering_modules(machine, folder, operator)
    registration = re.compile(rf"\bIMPL_OP_OPTILING\(\s*{re.escape(operator)}\s*\)[^;]*")
    candidates = [(module, text, _TILING) for module in modules for text in registration.findall(module.code)]
    for module, text, pattern in (*candidates, (definition.module, definition.module.code, _SET_TILING)):
        if (found := pattern.search(text)) and (function := _function(found[1], module, context)):
            machine.natives |= registries(machine, operator, partial(_classes, machine, folder))
            state.chips.versions = platform.TILING_SOC_VERSION
            blocked, state.tensors.blocked = state.tensors.blocked, state.tensors.documented_blocked
            if parse := _PARSE.search(text):
                _fill_compile_info(machine, context, module, parse[1], parse[2])
            earlier = len(state.recorder.fatal)
            result = machine.invoker.invoke(function, [context])
            # A crash is not predicted: another tiling class may have taken the call.
            for crash in state.recorder.fatal[earlier:] if state.thorough else ():
                crash.check.when += (opaque(),) * crash.check.crash
            state.chips.versions = platform.SOC_VERSION
            state.tensors.blocked = blocked
            machine.natives.clear()
            return result
    return opaque(context.reads())


def _fill_compile_info(machine: Machine, context: TilingContext, module: Module, kind: str, parser: str) -> None:
    """Tiling often learns the chip from there. A field that the parser is not seen to write is unknown."""
    state = machine.state
    with state.stack.entering(Frame(module, ("optiling",))), state.recorder.discarding():
        info = machine.construction.construct(type_named(kind), [])
        if type(info) is Instance and (function := _function(parser, module, context)):
            for cell in info.fields.values():
                cell.value = opaque()
            machine.invoker.invoke(function, [TilingContext(context.operator, [], [], [], info)])
            context.compile_info = info
