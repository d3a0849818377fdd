"""Finds an operator's def file, and reads it by following the constructor of its OpDef class."""

import re
from dataclasses import dataclass, field
from functools import partial

from aclprobe.acl.socs import soc_named
from aclprobe.errors import InputError
from aclprobe.source.cpp.modules import Class, Project
from aclprobe.source.cpp.syntax import Type
from aclprobe.source.symbolic.checks import SourceLine
from aclprobe.source.symbolic.interpreter.machine import Machine
from aclprobe.source.symbolic.state.stack import CallStack, Frame
from aclprobe.source.symbolic.terms import Value
from aclprobe.source.symbolic.values import Native

_DEFINED = re.compile(r"class\s+(\w+)\s*:\s*public\s+(?:ops::)?OpDef")


@dataclass(eq=False)
class OpParam(Native):
    """An input, an output or an attribute."""

    name: str
    site: SourceLine
    settings: dict[str, Value] = field(default_factory=dict)

    def method(self, name: str, args: list[Value]) -> Value:
        value: Value = args[0] if args else True
        is_braced_list = type(value) is tuple and len(value) == 1 and type(value[0]) is tuple  # `DataType({dtypes})`
        self.settings[name] = value[0] if is_braced_list else value
        return self


@dataclass(eq=False)
class OpDef(Native):
    """An OpDef, or the OpAICoreConfig that overrides parts of it for one SoC."""

    stack: CallStack  # gives the line at which each parameter is declared
    slots: dict[str, dict[str, OpParam]] = field(default_factory=lambda: {"Input": {}, "Attr": {}, "Output": {}})
    configs: dict[str, "OpDef"] = field(default_factory=dict)
    keeps_formats: bool = False  # it asks the framework to match formats strictly

    def method(self, name: str, args: list[Value]) -> Value:
        if name == "FormatMatchMode":
            self.keeps_formats = args == ["STRICT"]
        if name in self.slots and args and isinstance(args[0], str):
            # A copy, since a config that was added before may hold the parameter too.
            known = self.slots[name].get(args[0]) or OpParam(args[0], self.stack.frame.site)
            self.slots[name][args[0]] = param = OpParam(known.name, known.site, dict(known.settings))
            return param
        if name == "AddConfig" and args and isinstance(args[0], str):
            given = args[1] if len(args) > 1 and isinstance(args[1], OpDef) else OpDef(self.stack)
            try:
                # The config is copied: a definition may change it and add it again for another SoC.
                slots = {kind: dict(params) for kind, params in given.slots.items()}
                self.configs[soc_named(args[0])] = OpDef(self.stack, slots)
            except InputError:
                return self  # a chip that no page describes
        return self

    def variant(self, soc: str) -> object:
        """Equal for SoCs that have the same inputs and outputs."""
        config = self.configs.get(soc)
        return config and [*config.slots["Input"].values(), *config.slots["Output"].values()]


def find_definition(project: Project, operator: str, folder: str) -> Class | None:
    tree = project.tree
    bare = re.sub(r"V\d+$", "", operator)
    declaring = re.compile(rf"class\s+({re.escape(operator)}|{re.escape(bare)})\s*:\s*public\s+(ops::)?OpDef", re.I)
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", operator).lower()
    elsewhere = tree.named(f"{snake}_def.cpp") or tree.mentioning(_DEFINED, "_def.").get(operator, [])
    for file in (*tree.of_operator(folder), *elsewhere):
        if "OpDef" in tree.text(file) and (found := declaring.search(tree.text(file))):
            return next(iter(project.module(file).declarations.classes.get(found[1], ())), None)
    return None


def read_definition(machine: Machine, own: Class) -> OpDef:
    state = machine.state
    definition = OpDef(state.stack)
    machine.natives["OpAICoreConfig"] = lambda _: OpDef(state.stack)
    methods = (*definition.slots, "AICore", "FormatMatchMode")
    machine.natives |= {name: partial(definition.method, name) for name in methods}
    with state.stack.entering(Frame(own.module)):
        state.path.conditions = ()
        machine.construction.construct(Type(own.name, scopes=own.scopes[:-1]), [own.name])
    machine.natives.clear()
    return definition
