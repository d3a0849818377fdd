"""The functions of a toolkit by their C names, each of which turns its exceptions into a status."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from aclprobe.errors import TargetError
from aclprobe.messages import Message
from aclprobe.messages.phrasebook import default_language
from aclprobe.sdk.abi.aclop import Aclop
from aclprobe.sdk.abi.devices import Devices
from aclprobe.sdk.abi.executors import Executors
from aclprobe.sdk.abi.exports import Export, exports_of
from aclprobe.sdk.abi.host_calls import call_on_host, export_of, host_functions
from aclprobe.sdk.abi.memory import Memory
from aclprobe.sdk.abi.meta import Meta
from aclprobe.sdk.abi.process import Process
from aclprobe.sdk.abi.unsupported import Undeclared, Unsupported
from aclprobe.sdk.prototypes import PHASE_1, CPrototype, phases
from aclprobe.sdk.settings import Settings
from aclprobe.targets.reference import Refusal
from aclprobe.targets.reference.predicted import reference_of
from aclprobe.targets.reference.prepared_call import cause_of

RUNTIME_PARTS = (Process, Devices, Memory, Unsupported)
UNDECLARED_PARTS = (Aclop, Undeclared)  # for torch_npu, which has headers of its own
META_PARTS = (Meta, Executors)


def prototypes_of(parts: tuple[type, ...]) -> list[CPrototype]:
    return [exported.prototype for part in parts for _, exported in exports_of(part)]


class Functions:
    """Every function of one toolkit, by its C name."""

    def __init__(self, settings: Settings) -> None:
        self._catalog = settings.catalog()
        devices, meta = Devices(), Meta()
        self._process = Process(settings, devices)
        self._soc, self.meta = settings.soc, meta
        memory = Memory(devices)
        reference = reference_of(
            self._catalog, settings.faults, strict=settings.strict, goes_on=settings.goes_on, warn=_print_warning
        )
        self.executors = Executors(reference, settings.soc, devices, memory, meta)
        parts = (self._process, devices, memory, meta, self.executors, Aclop(memory), Unsupported(), Undeclared())
        self._fixed = {
            exported.prototype.name: (exported, getattr(part, method))
            for part in parts
            for method, exported in exports_of(type(part))
        }

    def function(self, name: str, signature: str) -> Callable[..., Any]:
        """`signature` is the one that the stub was compiled with."""
        try:
            exported, method = self._fixed.get(name) or self._host_function(name) or self._phase(name)
            if exported.prototype.signature != signature:
                raise TargetError(Message("sdk_library.prototype_changed"))
        except Exception as error:
            return self._guarded(Export(CPrototype("aclnnStatus", name, ())), partial(_raise, error))
        return self._guarded(exported, partial(method, *exported.bound) if exported.bound else method)

    def _host_function(self, name: str) -> tuple[Export, Callable[..., None]] | None:
        function = host_functions().get(name)
        if function is None or name in self._catalog.apis:
            return None
        return export_of(function), partial(call_on_host, function, self._soc, self.meta)

    def _phase(self, name: str) -> tuple[Export, Callable[..., None]]:
        contract = self._catalog.contract(name.removesuffix(PHASE_1))
        first, second = phases(contract)
        if name == first.name:
            return Export(first, contract.names, bound=(contract,)), self.executors.plan
        return Export(second, ("workspace",), bound=(contract,)), self.executors.launch

    def _guarded(self, exported: Export, method: Callable[..., Any]) -> Callable[..., Any]:
        """No exception may reach C: each becomes a status, and a message for aclGetRecentErrMsg."""
        prototype = exported.prototype
        required = [
            (place, name)
            for place, (c_type, name) in enumerate(prototype.params)
            if c_type.endswith("*") and name not in exported.nullable
        ]
        subject = prototype.name.removesuffix(PHASE_1) + ": "

        def guarded(*arguments: Any) -> Any:
            try:
                for place, name in required:
                    if not arguments[place]:
                        raise Refusal(exported.null_status, f"{name} is null")
                result = method(*arguments)
                return 0 if result is None else result
            except Refusal as refusal:
                status, message = refusal.status, refusal.message
                refusal.__traceback__ = None  # a plan may keep it, and raise it again and again
            except Exception as error:
                status, message = prototype.failure, cause_of(error)
            self._process.record(status, subject + message.removeprefix(subject))
            return status if prototype.failure else 0

        return guarded


def _raise(error: Exception, *_arguments: Any) -> None:
    raise error


def _print_warning(message: Message) -> None:
    print(f"aclprobe: {message.worded(default_language())}", file=sys.stderr, flush=True)
