"""The tiling classes that an operator registers. They are tried by priority, until one takes the call."""

import re
from collections.abc import Callable
from typing import NamedTuple

from aclprobe.source.cpp import syntax
from aclprobe.source.cpp.modules import Module
from aclprobe.source.cpp.syntax import Syntax
from aclprobe.source.symbolic import platform, terms
from aclprobe.source.symbolic.arithmetic import binary
from aclprobe.source.symbolic.checks import Conditions, FailureExit, Fallible, extra_condition
from aclprobe.source.symbolic.interpreter.construction import Natives
from aclprobe.source.symbolic.interpreter.machine import Machine
from aclprobe.source.symbolic.interpreter.overloads import best_overload
from aclprobe.source.symbolic.state.stack import Frame
from aclprobe.source.symbolic.terms import Value, all_of, any_of, conjuncts, negate, opaque, reads
from aclprobe.source.symbolic.values import Instance, Native

_REGISTRATION = re.compile(r"^[ \t]*((?:\w*MM_)?)(REGISTER_\w*TILING_TEMPLATE\w*\([^;]*);", re.M)


class TilingClass(NamedTuple):
    priority: Value
    name: str
    module: Module
    chips: Value  # the architectures or SoC versions that it is for; None for all
    is_matmul: bool  # whether it is in the registry that matrix products have for themselves


def registered_classes(machine: Machine, operator: str, module: Module) -> list[TilingClass]:
    """A registration is (operator, class, priority), or (operator, class, chips, priority)."""
    classes = []
    with machine.state.stack.entering(Frame(module, ("optiling",))):
        for prefix, registration in _REGISTRATION.findall(module.code):
            call = syntax.expression_in(registration)
            args: list[Syntax] = list(call[2]) if call[0] == "call" else []
            if len(args) in (3, 4) and operator in args[0][1:3] and args[1][0] == "name":
                chips = machine.walker.value(args[2]) if len(args) == 4 else None
                classes.append(TilingClass(machine.walker.value(args[-1]), args[1][2], module, chips, bool(prefix)))
    return classes


def is_for_soc(tiling_class: TilingClass, soc: str) -> bool:
    chips = tiling_class.chips
    if chips is None or not terms.is_known(chips):
        return True
    listed = chips if isinstance(chips, tuple) else (chips,)
    return platform.NPU_ARCH[soc] in listed or platform.TILING_SOC_VERSION[soc] in listed


def registries(machine: Machine, operator: str, classes_of: Callable[[str], list[TilingClass]]) -> Natives:
    """What GetInstance gives for each registry. One whose name is not known here has all but the matmul classes."""
    running: list[TilingClass] = []

    def registry(kind: type[TilingRegistry], has: Callable[[TilingClass], bool]) -> Callable[[list[Value]], Value]:
        made = kind(machine, operator, lambda name: list(filter(has, classes_of(name))), running)
        return lambda _: made

    by_chip = registry(TilingRegistry, lambda each: not each.is_matmul and each.chips is not None)
    matmul = registry(MatmulRegistry, lambda each: each.is_matmul)
    return {
        "GetInstance": registry(TilingRegistry, lambda each: not each.is_matmul),
        "TilingRegistry::GetInstance": registry(TilingRegistry, lambda each: each.chips is None),
        "TilingRegistryArch::GetInstance": by_chip,
        "TilingRegistryNew::GetInstance": by_chip,
        "MMTilingRegistry::GetInstance": matmul,
        "Mc2MMTilingRegistry::GetInstance": matmul,
    }


def _by_priority(classes: list[TilingClass], priorities: Value) -> list[TilingClass]:
    """All of them if `priorities` is None. None of them if the order is not known."""
    if not all(isinstance(each.priority, int) and terms.is_known(each.chips) for each in classes):
        return []
    if priorities is None:
        return sorted(classes, key=lambda each: each.priority)
    is_known = isinstance(priorities, tuple) and terms.is_known(priorities)
    return [each for priority in priorities for each in classes if each.priority == priority] if is_known else []


class _Attempts(NamedTuple):
    classes: list[TilingClass]  # in the order in which they are tried
    for_constructor: list[Value]
    for_tiling: list[Value]


class TilingRegistry(Native):
    def __init__(
        self,
        machine: Machine,
        operator: str,
        classes_of: Callable[[str], list[TilingClass]],
        running: list[TilingClass],
    ) -> None:
        self._machine = machine
        self._state = machine.state
        self._operator = operator
        self._classes_of = classes_of
        self._running = running  # shared by all registries, since a class may call any of them

    def method(self, name: str, args: list[Value]) -> Value:
        attempts = self._attempts(args) if name == "DoTilingImpl" and args else None
        if not attempts or not attempts.classes or any(each in self._running for each in attempts.classes):
            return opaque(reads(tuple(args)))
        return self._in_turn([self._tile(each, attempts) for each in attempts.classes])

    def _attempts(self, args: list[Value]) -> _Attempts | None:
        """The context, and then an object for each class, or the priorities to try and perhaps the architecture."""
        context, *rest = args
        classes = self._classes_of(self._operator)
        if not rest or type(rest[0]) is Instance or rest[0] is None:
            return _Attempts(_by_priority(classes, None), [context], rest) if len(rest) < 2 else None
        return _Attempts(_by_priority(classes, rest[0]), [context], []) if all(map(self._is_own, rest[1:])) else None

    def _is_own(self, architecture: Value) -> bool:
        is_known = isinstance(architecture, int)
        return is_known and bool(self._state.chips.ask(lambda soc: platform.NPU_ARCH[soc] == int(architecture)))

    def _declines(self, status: Value) -> Value:
        """Whether a class that returns this leaves the call to the next one."""
        return binary("==", status, platform.GRAPH_PARAM_INVALID)

    def _tile(self, tiling_class: TilingClass, attempts: _Attempts) -> Fallible:
        machine, project, module = self._machine, self._state.project, tiling_class.module
        result: Value = opaque(reads((*attempts.for_constructor, *attempts.for_tiling)))
        self._running.append(tiling_class)
        with self._state.stack.entering(Frame(module, ("optiling",))):
            tiler = machine.construction.construct(syntax.Type(tiling_class.name), attempts.for_constructor)
            if type(tiler) is Instance:
                tiler.fields.setdefault("context_", self._state.cells.new(attempts.for_constructor[0]))
                own = [found for each in tiler.classes for found in project.members(each, "DoTiling", module)]
                if driver := best_overload(own, attempts.for_tiling):
                    result = machine.invoker.invoke(driver, attempts.for_tiling, (), tiler)
                elif not attempts.for_tiling:
                    result = machine.invoker.invoke(project.functions("aclprobe_tile", module)[0], [tiler])
        self._running.pop()
        return result if type(result) is Fallible else Fallible([], result)

    def _in_turn(self, results: list[Fallible]) -> Value:
        """A class refuses only a call that those before it have declined, and that it has not declined itself.

        A call that fails one check in every class is refused, whichever class takes it.
        """
        base = self._state.path.conditions
        everywhere = set.intersection(*({failure.check.when for failure in each.unhandled()} for each in results))
        failures: list[FailureExit] = []
        reached: Value = True
        status: Value = 0
        for result in results:
            declined: Value = False
            for failure in result.unhandled():
                check, declines = failure.check, self._declines(failure.value)
                own: Conditions = check.when
                # That no class takes the call is not claimed: a class may be registered in a way that is not read.
                is_silent = declines is True and check.message is None
                if own in everywhere and not is_silent and not terms.is_op(check.own, "opaque"):
                    if result is results[0]:
                        failures.append(FailureExit(check, platform.GRAPH_FAILED, failure.decided))
                    else:
                        check.when = (False,)
                    continue
                taken = (
                    reached,
                    negate(declined),
                    True if result is results[-1] and not is_silent else negate(declines),
                )
                if all_of(taken) is False:
                    check.when = (False,)
                else:
                    check.when = (*base, *conjuncts(all_of(taken)), *own[len(base) :])
                    failures.append(failure)
                declined = any_of((declined, all_of((extra_condition(own, base), declines))))
            declined = any_of((declined, self._declines(result.otherwise)))
            status = status if result.otherwise == 0 else opaque(reads((status, result.otherwise)))
            reached = all_of((reached, declined))
        return Fallible(failures, status)


class MatmulRegistry(TilingRegistry):
    """It tries the next class after any failure, so a call is refused only if every class fails."""

    def _attempts(self, args: list[Value]) -> _Attempts | None:
        """The context, an object for each class, and one that names the operator, the architecture and priorities."""
        if len(args) != 3 or type(args[2]) is not Instance or len(args[2].fields) != 3:
            return None
        operator, architecture, priorities = map(self._state.cells.load, args[2].fields.values())
        if not (isinstance(operator, str | None) and self._is_own(architecture)):
            return None
        classes = _by_priority(self._classes_of(operator or self._operator), priorities or None)
        # A class that was not found may take any call.
        return _Attempts(classes, args[:2], []) if classes and len(classes) >= len(priorities or ()) else None

    def _declines(self, status: Value) -> Value:
        return binary("!=", status, 0)
