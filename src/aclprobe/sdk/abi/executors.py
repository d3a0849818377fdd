"""The two phases of every operator, and the executor that passes between them."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Argument
from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.statuses import INNER_NULLPTR, PARAM_INVALID, PARAM_NULLPTR, RUNTIME_ERROR
from aclprobe.acl.storage import encode, is_decoded_in_place
from aclprobe.contract.model import Contract, Param
from aclprobe.sdk.abi.channel import Action, client
from aclprobe.sdk.abi.devices import Devices, Stream
from aclprobe.sdk.abi.exports import export
from aclprobe.sdk.abi.handles import Handles
from aclprobe.sdk.abi.memory import Memory
from aclprobe.sdk.abi.meta import DeviceTensor, Meta
from aclprobe.sdk.abi.plans import Operand, Plan, Plans
from aclprobe.sdk.abi.pointers import read_string, write
from aclprobe.targets.reference import NoKernel, Reference, Refusal
from aclprobe.targets.reference.prepared_call import cause_of

WORKSPACE_BYTES = 256  # never used, but asked for, so that the caller's handling of it is tested
LARGE_BYTES = 1 << 18  # from here on, copying a result costs more than checking that it need not be
_WORKSPACE_TERMS = struct.Struct("=QQQ")
_ONE = "aclOpExecutor* executor, size_t index, aclTensor* tensor, void* addr"
_MEMBER = "aclOpExecutor* executor, size_t irIndex, size_t relativeIndex, aclTensorList* tensors, void* addr"


@dataclass(slots=True)
class AbiExecutor:
    plan: Plan
    tensors: list[Any]  # per argument: a DeviceTensor, a tuple of them, or None
    repeatable: bool = False
    is_done: bool = False


class Executors:
    def __init__(self, reference: Reference, soc: str, devices: Devices, memory: Memory, meta: Meta) -> None:
        self._plans = Plans(reference, soc)
        self._adopts = not reference.catalog.sources.definitions  # a user's function may keep the array that it returns
        self._devices = devices
        self._memory = memory
        self._meta = meta
        self._executors = Handles[AbiExecutor]("aclOpExecutor", PARAM_INVALID, "was already used or destroyed")
        self._last_launch = (0, 0)  # its workspace and stream, which the next one is likely to have too
        self._approved: tuple[int, Stream, list[Any]] | None = None  # the executor, its stream and its views

    def plan(self, contract: Contract, *given: Any) -> None:
        """Phase 1. It looks at no device memory, which a caller may supply later."""
        *values, size_out, executor_out = given
        arguments: list[Argument] = []
        tensors = []
        for param, value in zip(contract.params, values, strict=True):
            held: Any = None
            if param.kind == "tensor":
                held = self._meta.tensor(value, param.name) if value else None
                arguments.append(held and held.tensor)
            elif param.kind == "tensor_list":
                held = self._meta.resolve(param.kind, value, param.name)
                arguments.append(held and tuple([member and member.tensor for member in held]))
            else:
                arguments.append(self._argument(param, value))
            tensors.append(held)
        plan = self._plans.of(contract.api, arguments)
        for position, tensor in plan.put_in_blocks.items():
            tensors[position].tensor, tensors[position].view_format = tensor, arguments[position].format
        executor = AbiExecutor(plan, tensors)
        if plan.works_in_phase1:
            with suppress(NoKernel):  # phase 2 tells of it, as for any operator
                self._compute(executor, self._views(executor))
                executor.is_done = True
        write("uint64_t", size_out, 0 if plan.works_in_phase1 else WORKSPACE_BYTES)
        handle = self._executors.add(executor)
        write("uintptr_t", executor_out, handle)
        self._approved = None
        if plan.has_run and not plan.works_in_phase1 and not plan.prepared.overlooked:
            self._approve(handle, executor)

    def _approve(self, handle: int, executor: AbiExecutor) -> None:
        """Makes the checks of phase 2 ahead, so that the client need not wait for it.

        The plan has run before, so only the data can make it fail, and that waits for the synchronize anyway.
        """
        workspace, stream_handle = self._last_launch
        try:
            block, at = self._memory.locate(workspace, 0, WORKSPACE_BYTES, "workspace", PARAM_INVALID)
            self._approved = handle, self._open_stream(stream_handle), self._views(executor)
        except (Refusal, MemoryError):
            return
        terms = _WORKSPACE_TERMS.pack(workspace - at, workspace - at + len(block) - WORKSPACE_BYTES, WORKSPACE_BYTES)
        client.tell(Action.APPROVE, handle, stream_handle, terms + executor.plan.prepared.call.api.encode() + b"\0")

    def launch_approved(self) -> None:
        """The client has made no other call since phase 1, and has already returned success."""
        assert self._approved is not None
        (handle, stream, arrays), self._approved = self._approved, None
        executor = self._executors.remove(handle, "executor")
        try:
            self._compute(executor, arrays)
        except Refusal as fault:
            stream.fail(Refusal(fault.status, fault.message))
        except Exception as error:
            stream.fail(NoKernel.of(executor.plan.prepared.call.api, cause_of(error)))

    def _argument(self, param: Param, value: Any) -> Any:
        if param.kind in self._meta.handles:
            return self._meta.resolve(param.kind, value, param.name)
        if param.kind == "string":
            return read_string(value) if value else None
        if param.kind == "dtype" and value not in DTYPE_BY_CODE:
            raise Refusal(PARAM_INVALID, f"{param.name} is {value}, which is not an aclDataType")
        return DTYPE_BY_CODE[value] if param.kind == "dtype" else value

    def launch(self, contract: Contract, workspace: int, size: int, handle: int, stream_handle: int) -> None:
        """Phase 2. The kernel runs before the next call, so memory may be freed before the synchronize."""
        executor = self._executors.get(handle, "executor")
        plan = executor.plan
        if plan.prepared.call.api != contract.api:
            raise Refusal(PARAM_INVALID, f"executor was made for {plan.prepared.call.api}")
        if not executor.repeatable:
            self._executors.remove(handle, "executor")
        if not plan.works_in_phase1:
            self._check_workspace(workspace, size)
        if executor.is_done:
            return
        stream, arrays = self._open_stream(stream_handle), self._views(executor)
        self._last_launch = workspace, stream_handle
        try:
            self._compute(executor, arrays)
        except NoKernel:
            raise
        except Refusal as fault:
            stream.fail(Refusal(fault.status, fault.message))

    def _views(self, executor: AbiExecutor) -> list[Any]:
        executor.plan.prepared.launch()
        return list(map(self._view, executor.tensors, executor.plan.operands))

    def _view(self, held: Any, operand: Any) -> Any:
        if held is None:
            return None
        if type(held) is tuple:
            return list(map(self._view, held, operand))
        if operand.is_empty:  # it needs no memory
            return operand.decode(None, 0)
        return operand.decode(*self._locate(held, operand))

    def _locate(self, held: DeviceTensor, operand: Operand) -> tuple[Array, int]:
        return self._memory.locate(held.address, operand.first, operand.stop, operand.name, PARAM_INVALID)

    def _compute(self, executor: AbiExecutor, arrays: list[Any]) -> None:
        plan, tensors = executor.plan, executor.tensors
        prepared = plan.prepared
        prepared.deliver = partial(self._adopt_large_results, tensors) if self._adopts and not plan.layouts else None
        prepared.new_shapes.clear()
        prepared.run(arrays)
        for position, member, operand in plan.copied_outputs:
            held, values = tensors[position], arrays[position]
            if member is not None:
                held, values = held[member], values[member]
            encode(operand.tensor, values, *self._locate(held, operand))
        for position, shape in prepared.new_shapes.items():
            if held := tensors[position]:
                held.tensor = replace(held.tensor, shape=shape, strides=None, storage_shape=None)
        plan.has_run = True

    def _adopt_large_results(self, tensors: list[Any], results: list[Any], arrays: list[Any]) -> None:
        """A copy would double the cost of an operator that is bound by memory."""
        for at, result in enumerate(results):
            if type(result) is np.ndarray and result.nbytes >= LARGE_BYTES and is_decoded_in_place(tensors[at].tensor):
                others = [*arrays, *results[:at], *results[at + 1 :]]
                if _can_stand_for(result, arrays[at], others) and self._memory.adopt(
                    tensors[at].address, arrays[at], result
                ):
                    results[at], arrays[at] = None, result

    def _check_workspace(self, workspace: int, size: int) -> None:
        if size and not workspace:
            raise Refusal(PARAM_NULLPTR, f"workspace is null, but workspaceSize is {size}")
        if size < WORKSPACE_BYTES:
            raise Refusal(PARAM_INVALID, f"workspaceSize is {size}, but phase 1 asked for {WORKSPACE_BYTES}")
        self._memory.locate(workspace, 0, WORKSPACE_BYTES, "workspace", PARAM_INVALID)

    def _open_stream(self, handle: int) -> Stream:
        try:
            stream = self._devices.stream(handle)
        except Refusal as refusal:
            raise Refusal(RUNTIME_ERROR, refusal.message) from None
        if error := stream.context.error:
            raise Refusal(RUNTIME_ERROR, f"stream stopped after an earlier failure: {error.message}")
        return stream

    @export("aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor)", null_status=INNER_NULLPTR)
    def make_repeatable(self, handle: int) -> None:
        self._executors.get(handle, "executor").repeatable = True

    @export("aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor)", null_status=INNER_NULLPTR)
    def destroy(self, handle: int) -> None:
        self._executors.remove(handle, "executor")

    @export(f"aclnnStatus aclSetTensorAddr({_ONE})", nullable="addr", null_status=INNER_NULLPTR)
    @export(f"aclnnStatus aclSetInputTensorAddr({_ONE})", nullable="addr", null_status=INNER_NULLPTR)
    @export(f"aclnnStatus aclSetOutputTensorAddr({_ONE})", nullable="addr", null_status=INNER_NULLPTR)
    def move_tensor(self, handle: int, _index: int, tensor: int, address: int) -> None:
        held, bound = self._meta.tensor(tensor), self._executors.get(handle, "executor").tensors
        if not any(member is held for each in bound for member in (each if type(each) is tuple else (each,))):
            raise Refusal(PARAM_INVALID, "tensor was not given to this executor's phase 1")
        held.address = address

    @export(f"aclnnStatus aclSetDynamicTensorAddr({_MEMBER})", nullable="addr", null_status=INNER_NULLPTR)
    @export(f"aclnnStatus aclSetDynamicInputTensorAddr({_MEMBER})", nullable="addr", null_status=INNER_NULLPTR)
    @export(f"aclnnStatus aclSetDynamicOutputTensorAddr({_MEMBER})", nullable="addr", null_status=INNER_NULLPTR)
    def move_member(self, handle: int, index: int, member: int, tensors: int, address: int) -> None:
        members = self._meta.handles["tensor_list"].get(tensors, "tensors")
        if member >= len(members):
            raise Refusal(PARAM_INVALID, f"relativeIndex is {member}, but tensors has {len(members)} members")
        self.move_tensor(handle, index, members[member], address)

    @export("aclnnStatus aclnnInit(const char* configPath)", nullable="configPath")
    @export("aclnnStatus aclnnFinalize()")
    def no_set_up(self, *_config: int) -> None:
        """The operators load themselves when they are first called."""


def _can_stand_for(result: Array, view: Array, others: list[Any]) -> bool:
    alike = result.shape == view.shape and result.flags.c_contiguous and view.flags.c_contiguous
    members = [member for other in others for member in (other if type(other) is list else [other])]
    shared = any(member is not None and np.may_share_memory(result, member) for member in members)
    return alike and result.flags.writeable and not shared
