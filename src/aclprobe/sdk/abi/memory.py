"""Device memory. As on a device, the host cannot follow its pointers; unlike there, no address is ever reused."""

import os
import threading
from bisect import bisect_left, bisect_right

import numpy as np

from aclprobe.acl.arrays import Array
from aclprobe.sdk.abi.devices import RT_PARAM_INVALID, Devices
from aclprobe.sdk.abi.exports import INVALID_PARAM, export
from aclprobe.sdk.abi.pointers import bytes_at, write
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


class Memory:
    def __init__(self, devices: Devices) -> None:
        self._devices = devices
        self._starts: list[int] = []  # ascending
        self._blocks: dict[int, Array] = {}
        self._host_blocks: dict[int, Array] = {}
        self._next = FIRST_ADDRESS
        self._lock = threading.Lock()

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
        with self._lock:
            block = self._blocks.get(address)
            if block is None or len(block) != view.nbytes or not np.may_share_memory(block, view):
                return False
            self._blocks[address] = result.reshape(-1).view(np.uint8)
        return True

    def _containing(self, address: int, name: str, status: int) -> tuple[int, Array]:
        with self._lock:
            if not FIRST_ADDRESS <= address < self._next:
                raise Refusal(status, f"{name} {'is not in memory from aclrtMalloc' if address else 'has no memory'}")
            if position := bisect_right(self._starts, address):
                start = self._starts[position - 1]
                if address < start + len(self._blocks[start]) + _SPACING:
                    return start, self._blocks[start]
        raise Refusal(status, f"{name} is in memory that was freed")

    def _bytes(self, address: int, count: int, name: str) -> Array:
        if not address:
            raise Refusal(INVALID_PARAM, f"{name} is null")
        if address >> 54 != FIRST_ADDRESS >> 54:
            return np.frombuffer(bytes_at(address, count), np.uint8)
        block, at = self.locate(address, 0, count, name, RT_PARAM_INVALID)
        return block[at : at + count]

    @export("aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy)")
    @export("aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy)")
    def allocate(self, pointer: int, size: int, _policy: int) -> None:
        block = self._new_block(size)
        with self._lock:
            start = self._next
            self._next += (size // _SPACING + 2) * _SPACING
            self._starts.append(start)
            self._blocks[start] = block
        write("uintptr_t", pointer, start)

    @export("aclError aclrtFree(void* devPtr)")
    def free(self, address: int) -> None:
        with self._lock:
            if self._blocks.pop(address, None) is not None:
                del self._starts[bisect_left(self._starts, address)]
                return
        self._containing(address, "devPtr", RT_PARAM_INVALID)
        raise Refusal(RT_PARAM_INVALID, "devPtr is not the start of its allocation")

    @export("aclError aclrtMallocHost(void** hostPtr, size_t size)")
    def allocate_host(self, pointer: int, size: int) -> None:
        block = self._new_block(size, spare=63)
        start = (block.ctypes.data + 63) // 64 * 64
        self._host_blocks[start] = block
        write("uintptr_t", pointer, start)

    @export("aclError aclrtFreeHost(void* hostPtr)")
    def free_host(self, address: int) -> None:
        if self._host_blocks.pop(address, None) is None:
            raise Refusal(RT_PARAM_INVALID, "hostPtr was already freed, or is not from aclrtMallocHost")

    def _new_block(self, size: int, spare: int = 0) -> Array:
        if not size:
            raise Refusal(INVALID_PARAM, "size is 0")
        self._devices.context()
        try:
            if size > _CAPACITY:
                raise MemoryError
            block = np.empty(size + spare, np.uint8)
        except MemoryError:
            raise Refusal(NO_MEMORY, f"size is {size}, which is more than this machine has") from None
        block[:_LARGEST_FILLED] = _JUNK
        return block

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
            self._bytes(target, count, "dst")[:] = self._bytes(source, count, "src")

    @export(f"aclError aclrtMemset({_SET})", nullable="devPtr")
    @export(f"aclError aclrtMemsetAsync({_SET}, aclrtStream stream)", nullable="devPtr")
    def fill(self, target: int, room: int, value: int, count: int, stream: int = 0) -> None:
        if self._has_work(count, room, stream):
            self._bytes(target, count, "devPtr")[:] = value & 0xFF

    def _has_work(self, count: int, room: int, stream: int) -> bool:
        if count > room:
            raise Refusal(RT_PARAM_INVALID, f"count is {count}, but the destination has room for {room}")
        if count and stream:
            self._devices.stream(stream)
        return count > 0
