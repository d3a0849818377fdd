"""The two phases of every operator, and the executor that passes between them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from aclprobe.acl.arrays import Array
from aclprobe.acl.call import Argument, Call, Tensor
from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.shapes import view_span
from aclprobe.acl.statuses import INNER_NULLPTR, PARAM_INVALID, PARAM_NULLPTR, RUNTIME_ERROR
from aclprobe.acl.storage import byte_span, decode, encode, is_decoded_in_place, is_in_blocks, view_fits
from aclprobe.contract.model import Contract, Param
from aclprobe.sdk.abi.devices import Devices, Stream
from aclprobe.sdk.abi.exports import export
from aclprobe.sdk.abi.handles import Handles
from aclprobe.sdk.abi.memory import Memory
from aclprobe.sdk.abi.meta import DeviceTensor, Meta
from aclprobe.sdk.abi.pointers import read_string, write
from aclprobe.targets.reference import NoKernel, PreparedCall, Reference, Refusal

WORKSPACE_BYTES = 256  # never used, but asked for, so that the caller's handling of it is tested
LARGE_BYTES = 1 << 18  # from here on, copying a result costs more than checking that it need not be
_ONE = "aclOpExecutor* executor, size_t index, aclTensor* tensor, void* addr"
_MEMBER = "aclOpExecutor* executor, size_t irIndex, size_t relativeIndex, aclTensorList* tensors, void* addr"


@dataclass(slots=True)
class AbiExecutor:
    plan: PreparedCall
    tensors: list[Any]  # per argument: a DeviceTensor, a tuple of them, or None
    read_as: tuple[Argument, ...]  # `plan.call` has the descriptions by which they are written
    repeatable: bool = False
    is_done: bool = False


class Executors:
    def __init__(self, reference: Reference, soc: str, devices: Devices, memory: Memory, meta: Meta) -> None:
        self._reference = reference
        self._soc = soc
        self._devices = devices
        self._memory = memory
        self._meta = meta
        self._executors = Handles[AbiExecutor]("aclOpExecutor", PARAM_INVALID, "was already used or destroyed")

    def plan(self, contract: Contract, *given: Any) -> None:
        """Phase 1. It looks at no device memory, which a caller may supply later."""
        *values, size_out, executor_out = given
        arguments = []
        tensors = []
        for param, value in zip(contract.params, values, strict=True):
            held = self._argument(param, value)
            is_tensor = param.kind in TENSOR_KINDS
            arguments.append(_description(held) if is_tensor else held)
            tensors.append(held if is_tensor else None)
        plan = self._reference.plan(Call(contract.api, self._soc, tuple(arguments)))
        for param, argument in zip(contract.params, arguments, strict=True):
            _check_storage(argument, param.name)
        if not self._reference.catalog.sources.definitions:  # a user's function may keep the array that it returns
            plan.deliver = partial(self._adopt_large_results, tensors)
        executor = AbiExecutor(plan, tensors, plan.call.args)
        if layouts := plan.layouts():
            _use_layouts(executor, layouts)
            plan.deliver = None
        if is_early := _works_in_phase1(plan):
            with suppress(NoKernel):  # phase 2 tells of it, as for any operator
                self._run(executor, None)
                executor.is_done = True
        write("uint64_t", size_out, 0 if is_early else WORKSPACE_BYTES)
        write("uintptr_t", executor_out, self._executors.add(executor))

    def _argument(self, param: Param, value: Any) -> Any:
        if param.kind in self._meta.handles:
            return self._meta.resolve(param.kind, value, param.name)
        if param.kind == "string":
            return read_string(value) if value else None
        if param.kind == "dtype" and value not in DTYPE_BY_CODE:
            raise Refusal(PARAM_INVALID, f"{param.name} is {value}, which is not an aclDataType")
        return DTYPE_BY_CODE[value] if param.kind == "dtype" else value

    def launch(self, contract: Contract, workspace: int, size: int, handle: int, stream_handle: int) -> None:
        """Phase 2. The kernel runs at once, so memory that is freed before the synchronize does no harm."""
        executor = self._executors.get(handle, "executor")
        plan = executor.plan
        if plan.call.api != contract.api:
            raise Refusal(PARAM_INVALID, f"executor was made for {plan.call.api}")
        if not executor.repeatable:
            self._executors.remove(handle, "executor")
        if not _works_in_phase1(plan):
            self._check_workspace(workspace, size)
        if not executor.is_done:
            self._run(executor, self._open_stream(stream_handle))

    def _run(self, executor: AbiExecutor, stream: Stream | None) -> None:
        plan = executor.plan
        contract = plan.contract
        plan.launch()
        bound = zip(contract.params, executor.tensors, executor.read_as, strict=True)
        arrays = [self._view(held, argument, param.name) for param, held, argument in bound]
        try:
            plan.run(arrays)
        except NoKernel:
            raise
        except Refusal as fault:
            if stream is None:
                raise
            stream.fail(Refusal(fault.status, fault.message))
            return
        for param, held, argument, values in zip(
            contract.params, executor.tensors, plan.call.args, arrays, strict=True
        ):
            if held is not None and param.direction != "in":
                self._write_back(held, argument, values, param.name)
        for position, shape in plan.new_shapes.items():
            if held := executor.tensors[position]:
                held.tensor = replace(held.tensor, shape=shape, strides=None, storage_shape=None)

    def _write_back(self, held: Any, tensor: Any, values: Any, name: str) -> None:
        """The kernel wrote into a copy of each output that is in blocks, or that NumPy holds in another way."""
        if type(held) is tuple:
            for member in zip(held, tensor, values, strict=True):
                self._write_back(*member, name)
        elif held is not None and values.size and not is_decoded_in_place(tensor):
            encode(tensor, values, *self._memory.locate(held.address, *byte_span(tensor), name, PARAM_INVALID))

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

    def _view(self, held: Any, tensor: Any, name: str) -> Array | list[Any] | None:
        if held is None:
            return None
        if type(held) is tuple:
            return [self._view(member, tensor[i], f"{name}[{i}]") for i, member in enumerate(held)]
        if 0 in tensor.shape:  # it needs no memory
            return decode(tensor, None, 0)
        return decode(tensor, *self._memory.locate(held.address, *byte_span(tensor), name, PARAM_INVALID))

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


def _works_in_phase1(plan: PreparedCall) -> bool:
    return plan.definition is not None and plan.definition.works_in_phase1


def _use_layouts(executor: AbiExecutor, layouts: dict[int, Tensor]) -> None:
    """A tensor that the operator puts into blocks keeps its new description, as it does in the real library."""
    plan, given = executor.plan, executor.read_as
    plan.use_layouts(layouts)
    arguments = zip(plan.contract.params, given, plan.call.args, strict=True)
    executor.read_as = tuple(old if param.direction == "inout" else new for param, old, new in arguments)
    for position, tensor in layouts.items():
        held = executor.tensors[position]
        if is_in_blocks(tensor) and not is_in_blocks(held.tensor):
            held.tensor, held.view_format = tensor, held.tensor.format


def _description(held: DeviceTensor | tuple[Any, ...] | None) -> Argument:
    if isinstance(held, tuple):
        return tuple(map(_description, held))
    return held and held.tensor


def _can_stand_for(result: Array, view: Array, others: list[Any]) -> bool:
    alike = result.shape == view.shape and result.flags.c_contiguous and view.flags.c_contiguous
    members = [member for other in others for member in (other if type(other) is list else [other])]
    shared = any(member is not None and np.may_share_memory(result, member) for member in members)
    return alike and result.flags.writeable and not shared


def _check_storage(argument: Argument, name: str) -> None:
    """Upstream checks only a non-contiguous view against its storage shape, and so does this."""
    if type(argument) is tuple and argument and type(argument[0]) is Tensor:
        for place, member in enumerate(argument):
            _check_storage(member, f"{name}[{place}]")
    elif type(argument) is Tensor and not argument.contiguous and not view_fits(argument):
        first, stop = view_span(argument.shape, argument.view_strides, argument.offset)
        reach = f"elements {first} to {stop} of {list(argument.storage)}"
        raise Refusal(INNER_NULLPTR, f"{name} leaves its storage shape: it takes {reach}")
