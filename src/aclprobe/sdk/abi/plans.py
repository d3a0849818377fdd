"""What phase 1 works out from the descriptions of its arguments. Programs repeat their calls, so it is kept."""

from functools import cached_property
from typing import Any

import msgspec

from aclprobe.acl.call import Argument, Call, Tensor
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.acl.shapes import view_span
from aclprobe.acl.statuses import INNER_NULLPTR
from aclprobe.acl.storage import byte_span, decoder_of, is_decoded_in_place, is_in_blocks, transposed_strides, view_fits
from aclprobe.contract.model import Param
from aclprobe.targets.reference import PreparedCall, Reference, Refusal

_MOST_PLANS = 1 << 13


class Operand:
    """How one tensor of a call lies in memory."""

    def __init__(self, tensor: Tensor, name: str) -> None:
        self.tensor = tensor
        self.name = name
        self.is_empty = 0 in tensor.shape
        self.first, self.stop = byte_span(tensor)
        self.decode = decoder_of(tensor)


class Plan:
    def __init__(self, prepared: PreparedCall) -> None:
        self.prepared = prepared
        self.works_in_phase1 = prepared.definition is not None and prepared.definition.works_in_phase1
        self.has_run = False
        self._given = prepared.call.args
        self.layouts = prepared.layouts()
        prepared.use_layouts(self.layouts)

    @cached_property
    def put_in_blocks(self) -> dict[int, Tensor]:
        """By position. These tensors keep their new descriptions, as they do in the real library."""
        return {at: new for at, new in self.layouts.items() if is_in_blocks(new) and not is_in_blocks(self._given[at])}

    @cached_property
    def operands(self) -> list[Any]:
        """As the kernel reads them. Per argument: an Operand, a list of them, or None."""
        arguments = zip(self.prepared.contract.params, self._given, self.prepared.call.args, strict=True)
        return [
            _operand(given if param.direction == "inout" else new, param.name) if param.kind in TENSOR_KINDS else None
            for param, given, new in arguments
        ]

    @cached_property
    def copied_outputs(self) -> list[tuple[int, int | None, Operand]]:
        """The kernel writes into a copy of each output that is in blocks, or that NumPy holds in another way."""
        definition, names = self.prepared.definition, self.prepared.contract.names
        assert definition is not None
        return [
            (position, member, Operand(tensor, names[position]))
            for position, member, tensor in definition.evaluator.outputs(self.prepared.call)
            if tensor.numel and not is_decoded_in_place(tensor)
        ]


class Plans:
    def __init__(self, reference: Reference, soc: str) -> None:
        self._reference = reference
        self._soc = soc
        self._kept: dict[tuple[str, bytes], Plan] = {}  # the oldest first
        # Equal arguments need not be the same, as 0.0 and -0.0 show, so their encoding is the key.
        self._encode = msgspec.msgpack.Encoder(enc_hook=repr).encode

    def of(self, api: str, arguments: list[Argument]) -> Plan:
        """Raises Refusal."""
        key = api, self._encode(arguments)
        plan = self._kept.get(key)
        if plan is None:
            prepared = self._reference.plan(Call(api, self._soc, tuple(arguments)))
            for param, argument in zip(prepared.contract.params, arguments, strict=True):
                if not _is_read_in_place(argument, param, prepared):
                    _check_storage(argument, param.name)
            plan = self._kept[key] = Plan(prepared)
            if len(self._kept) > _MOST_PLANS:
                del self._kept[next(iter(self._kept))]
        return plan


def _operand(argument: Argument, name: str) -> Any:
    if type(argument) is tuple:
        return [_operand(member, f"{name}[{place}]") for place, member in enumerate(argument)]
    return argument and Operand(argument, name)


def _is_read_in_place(argument: Argument, param: Param, prepared: PreparedCall) -> bool:
    """A matrix product reads a transposed input as it lies. Only a copy would check the storage shape."""
    if prepared.definition is None or not prepared.definition.reads_transposed or param.direction != "in":
        return False
    if type(argument) is not Tensor or len(argument.shape) < 2:
        return False
    return argument.strides == transposed_strides(argument.shape)


def _check_storage(argument: Argument, name: str) -> None:
    """Upstream checks only a non-contiguous view against its storage shape, and so does this."""
    if type(argument) is tuple and argument and type(argument[0]) is Tensor:
        for place, member in enumerate(argument):
            _check_storage(member, f"{name}[{place}]")
    elif type(argument) is Tensor and not argument.contiguous and not view_fits(argument):
        first, stop = view_span(argument.shape, argument.view_strides, argument.offset)
        reach = f"elements {first} to {stop} of {list(argument.storage)}"
        raise Refusal(INNER_NULLPTR, f"{name} leaves its storage shape: it takes {reach}")
