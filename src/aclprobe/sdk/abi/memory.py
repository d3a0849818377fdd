"""Device memory. As on a device, the host cannot follow its pointers; unlike there, no address is ever reused."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.sdk.abi import pointers
from aclprobe.sdk.abi.channel import client
from aclprobe.sdk.abi.devices import RT_PARAM_INVALID, Devices
from aclprobe.sdk.abi.exports import INVALID_PARAM, export
from aclprobe.sdk.abi.pointers import write
from aclprobe.targets.reference import Refusal

NO_MEMORY = 207001
FIRST_ADDRESS = 1 << 54  # no process maps this bit, and aarch64 does not ignore it as it does the top byte
COPY_KINDS = (
    "HOST_TO_HOST",
    "HOST_TO_DEVICE",
    "DEVICE_TO_HOST",
    "DEVICE_TO_DEVICE",
    "DEFAULT",
    "HOST_TO_BUF_TO_DEVICE",
    "INNER_DEVICE_TO_DEVICE",
    "INTER_DEVICE_TO_DEVICE",
)
_SPACING = 1 << 16  # at least this much lies between two allocations, so a small overrun is not the neighbour's
_CAPACITY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
_JUNK = 0x5A  # fresh memory is not zero on a device either
_LARGEST_FILLED = 64 << 20
_COPY = "void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind"
_SET = "void* devPtr, size_t maxCount, int32_t value, size_t count"
_Block = TypeVar("_Block")


class Memory:
    def __init__(self, devices: Devices) -> None:
        self._devices = devices
        self._starts: list[int] = []  # ascending
        self._blocks: dict[int, Array] = {}
        self._host_blocks: set[int] = set()
        # A forked client must not take its parent's memory for its own.
        self._first = self._next = FIRST_ADDRESS + (client.forks % 16 << 50)

    def locate(self, address: int, first: int, stop: int, name: str, status: int) -> tuple[Array, int]:
        """The allocation that holds the bytes from `address + first` to `address + stop`, and `address` within it."""
        start, block = address, self._blocks.get(address)
        if block is None:
            start, block = self._containing(address, name, status)
        at = address - start
        if at + first < 0 or at + stop > len(block):
            reach = f"bytes {at + first} to {at + stop} of {len(block)}"
            raise Refusal(status, f"{name} leaves its allocation: it takes {reach}")
        return block, at

    def adopt(self, address: int, view: Array, result: Array) -> bool:
        """Makes `result` the allocation, if `view` is all of it. The caller's pointers stay as they are."""
        block = self._blocks.get(address)
        if block is None or len(block) != view.nbytes or not np.may_share_memory(block, view):
            return False
        self._blocks[address] = result.reshape(-1).view(np.uint8)
        return True

    def _containing(self, address: int, name: str, status: int) -> tuple[int, Array]:
        if not self._first <= address < self._next:
            raise Refusal(status, f"{name} {'is not in memory from aclrtMalloc' if address else 'has no memory'}")
        if position := bisect_right(self._starts, address):
            start = self._starts[position - 1]
            block = self._blocks[start]
            if address < start + len(block) + _SPACING:
                return start, block
        raise Refusal(status, f"{name} is in memory that was freed")

    def _bytes(self, address: int, count: int, name: str) -> Array | None:
        """None for the host's memory."""
        if not address:
            raise Refusal(INVALID_PARAM, f"{name} is null")
        if address >> 54 != FIRST_ADDRESS >> 54:
            return None
        block, at = self.locate(address, 0, count, name, RT_PARAM_INVALID)
        return block[at : at + count]

    @export("aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy)")
    @export("aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy)")
    def allocate(self, pointer: int, size: int, _policy: int) -> None:
        block = self._new_block(size, partial(np.empty, dtype=np.uint8))
        block[:_LARGEST_FILLED] = _JUNK
        start = self._next
        self._next += (size // _SPACING + 2) * _SPACING
        self._starts.append(start)
        self._blocks[start] = block
        write("uintptr_t", pointer, start)

    @export("aclError aclrtFree(void* devPtr)")
    def free(self, address: int) -> None:
        if self._blocks.pop(address, None) is not None:
            del self._starts[bisect_left(self._starts, address)]
            return
        self._containing(address, "devPtr", RT_PARAM_INVALID)
        raise Refusal(RT_PARAM_INVALID, "devPtr is not the start of its allocation")

    @export("aclError aclrtMallocHost(void** hostPtr, size_t size)")
    def allocate_host(self, pointer: int, size: int) -> None:
        start = self._new_block(size, pointers.allocate)
        pointers.fill(start, _JUNK, min(size, _LARGEST_FILLED))
        self._host_blocks.add(start)
        write("uintptr_t", pointer, start)

    @export("aclError aclrtFreeHost(void* hostPtr)")
    def free_host(self, address: int) -> None:
        if address not in self._host_blocks:
            raise Refusal(RT_PARAM_INVALID, "hostPtr was already freed, or is not from aclrtMallocHost")
        self._host_blocks.remove(address)
        pointers.free(address)

    def _new_block(self, size: int, allocate: Callable[[int], _Block]) -> _Block:
        if not size:
            raise Refusal(INVALID_PARAM, "size is 0")
        self._devices.context()
        try:
            if size > _CAPACITY:
                raise MemoryError
            return allocate(size)
        except MemoryError:
            raise Refusal(NO_MEMORY, f"size is {size}, which is more than this machine has") from None

    @export("aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* free, size_t* total)")
    def usage(self, _kind: int, free: int, total: int) -> None:
        write("size_t", free, max(0, _CAPACITY - sum(map(len, list(self._blocks.values())))))
        write("size_t", total, _CAPACITY)

    @export(f"aclError aclrtMemcpy({_COPY})", nullable="dst src")
    @export(f"aclError aclrtMemcpyAsync({_COPY}, aclrtStream stream)", nullable="dst src")
    def copy(self, target: int, room: int, source: int, count: int, kind: int, stream: int = 0) -> None:
        if self._has_work(count, room, stream):
            if not 0 <= kind < len(COPY_KINDS):
                raise Refusal(INVALID_PARAM, f"kind is {kind}, which is not an aclrtMemcpyKind")
            self._copy(target, source, count)

    def _copy(self, target: int, source: int, count: int) -> None:
        data, block = self._bytes(source, count, "src"), self._bytes(target, count, "dst")
        if block is None and data is None:
            pointers.copy(target, source, count)
        elif block is None:
            pointers.write_bytes(target, data)
        elif data is None:
            pointers.read_into(block, source)
        else:
            block[:] = data

    @export(f"aclError aclrtMemset({_SET})", nullable="devPtr")
    @export(f"aclError aclrtMemsetAsync({_SET}, aclrtStream stream)", nullable="devPtr")
    def fill(self, target: int, room: int, value: int, count: int, stream: int = 0) -> None:
        if self._has_work(count, room, stream):
            if (block := self._bytes(target, count, "devPtr")) is None:
                pointers.fill(target, value & 0xFF, count)
            else:
                block[:] = value & 0xFF

    def _has_work(self, count: int, room: int, stream: int) -> bool:
        if count > room:
            raise Refusal(RT_PARAM_INVALID, f"count is {count}, but the destination has room for {room}")
        if count and stream:
            self._devices.stream(stream)
        return count > 0
