"""All the tensors of one call in one block of memory, with guard bytes around each, so that one copy moves them."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from aclprobe.acl import storage
from aclprobe.acl.call import Call, Tensor
from aclprobe.contract.model import Contract

ALIGNMENT = 64  # as aclrtMalloc gives
GUARD = 256
GUARD_BYTE = b"\xc3"
BLOCK = 32  # aclrtMalloc rounds a size up to this many bytes
_LEAST_ROOM = 64 << 10


class Slot(NamedTuple):
    position: int  # of the argument
    member: int | None  # in a tensor list
    tensor: Tensor
    direction: str
    start: int  # the data pointer, from the start of the arena
    stop: int  # the end of the storage
    padding: slice  # the bytes after the storage that a kernel may write
    touched: slice  # the bytes of the arena from the view's first element to its last


class NotLaunchable(Exception):
    """The host cannot lay out this tensor's contents."""


def spare_bytes(soc: str) -> int:
    """What aclrtMalloc adds to a size after rounding it up."""
    return 0 if soc == "A5" else BLOCK


def _padded(size: int, soc: str) -> int:
    """The size with the padding of aclrtMalloc. It refuses a size of 0, so an empty storage has no padding."""
    return size and -(-size // BLOCK) * BLOCK + spare_bytes(soc)


def ample_room(*calls: Call | None) -> int:
    """Enough bytes per tensor that a kernel stays inside them, even if it uses another tensor's shape or dtype."""
    sizes = [prod(max(size, 1) for size in tensor.storage) for call in calls if call for tensor in call.tensors()]
    return max(_LEAST_ROOM, 2 * storage.WIDEST_ELEMENT_BYTES * max(sizes, default=0))


class Arena:
    """`room` is the least memory behind each data pointer, for calls that a kernel may misread."""

    def __init__(self, contract: Contract, call: Call, room: int = 0) -> None:
        self.slots: list[Slot] = []
        self.size = GUARD
        self._room = room
        self._arguments = call.args
        self._soc = call.soc
        for position, argument in enumerate(call.args):
            if type(argument) is Tensor:
                self._place(position, None, argument, contract.params[position].direction)
            elif type(argument) is tuple and contract.params[position].kind == "tensor_list":
                for member, tensor in enumerate(argument):
                    if tensor is not None:
                        self._place(position, member, tensor, contract.params[position].direction)

    def _place(self, position: int, member: int | None, tensor: Tensor, direction: str) -> None:
        if not storage.can_lay_out(tensor):
            raise NotLaunchable
        start, (first, last) = self.size, storage.byte_span(tensor)
        stop = start + storage.storage_bytes(tensor)
        padding, touched = slice(stop, start + _padded(stop - start, self._soc)), slice(start + first, start + last)
        self.slots.append(Slot(position, member, tensor, direction, start, stop, padding, touched))
        self.size = (max(padding.stop, start + self._room) + GUARD + ALIGNMENT - 1) & -ALIGNMENT

    def image(self, inputs: list[Any], sentinel: int) -> bytearray:
        """The arena before the launch: inputs in their views, the sentinel in the outputs, guard bytes elsewhere."""
        image = bytearray(GUARD_BYTE) * self.size
        for slot in self.slots:
            if slot.direction == "out":
                _fill_view(slot, image, sentinel)
                continue
            if self._room > slot.stop - slot.start:  # zeros do no harm if a kernel reads them as indices or sizes
                image[slot.start : slot.start + self._room] = bytes(self._room)
            values = inputs[slot.position] if slot.member is None else inputs[slot.position][slot.member]
            if values is not None:
                storage.encode(slot.tensor, values, image, slot.start)
        return image

    def views(self, image: bytearray, *, outputs_only: bool = False) -> list[Any]:
        """One entry per argument: an array, a list of them, or None. Changes to them need `write_back`."""
        views: list[Any] = [None] * len(self._arguments)
        for slot in self.slots:
            if outputs_only and slot.direction == "in":
                continue
            view = storage.decode(slot.tensor, image, slot.start)
            if slot.member is None:
                views[slot.position] = view
            else:
                views[slot.position] = views[slot.position] or [None] * len(self._arguments[slot.position])
                views[slot.position][slot.member] = view
        return views

    def write_back(self, views: list[Any], image: bytearray) -> None:
        """Writes the outputs whose arrays are copies, not views of the image."""
        for slot in self.slots:
            if slot.direction != "in" and not storage.is_decoded_in_place(slot.tensor):
                values = views[slot.position] if slot.member is None else views[slot.position][slot.member]
                storage.encode(slot.tensor, values, image, slot.start)

    def damage(self, before: bytearray, after: bytearray) -> tuple[list[int], list[int]]:
        """The arguments with a write outside their view and padding, and the inputs that changed.

        It overwrites `before`.
        """
        for slot in self.slots:
            before[slot.padding] = after[slot.padding]
            if slot.direction != "in":
                storage.copy_view(slot.tensor, after, before, slot.start)
        if before == after:
            return [], []
        modified = [slot.position for slot in self.slots if _copy_view(slot, after, before)]
        changed = np.flatnonzero(np.frombuffer(before, np.uint8) != np.frombuffer(after, np.uint8))
        if not changed.size:
            return [], list(dict.fromkeys(modified))
        # A long overrun may reach an input. That is not reported as a second fault.
        first = int(changed[0])
        nearest = min(self.slots, key=lambda s: (max(s.start - first, first - s.stop, 0), s.direction == "in"))
        return [nearest.position], []


def _fill_view(slot: Slot, image: bytearray, byte: int) -> None:
    if slot.tensor.strides is None and not slot.tensor.offset:
        image[slot.touched] = bytes((byte,)) * (slot.touched.stop - slot.touched.start)
    else:
        storage.copy_view(slot.tensor, bytes((byte,)) * slot.stop, image, slot.start)


def _copy_view(slot: Slot, source: bytearray, destination: bytearray) -> bool:
    """Whether that changed anything."""
    was = destination[slot.touched]
    storage.copy_view(slot.tensor, source, destination, slot.start)
    return was != destination[slot.touched]
