"""Opaque handles. None is ever reused, so a stale one is always noticed."""

from itertools import count
from typing import Generic, TypeVar

from aclprobe.acl.kinds import C_TYPES
from aclprobe.sdk.abi.channel import client
from aclprobe.targets.reference import Refusal

_Held = TypeVar("_Held")
RANGE_BITS = 44  # each type of handle has a range of its own
HANDLE_STEP = 16
MADE_BY_CLIENT = 1 << 43  # the client numbers the handles whose creation it does not wait for
FIRST_RANGE = 0x200  # past every address that a process can map, and below the device's
_FORK_BITS = 39  # a forked client must not take its parent's handles for its own
_ranges = count(FIRST_RANGE + len(C_TYPES))  # those before are for the kinds of argument


class Handles(Generic[_Held]):
    def __init__(self, c_type: str, status: int, gone: str = "was already destroyed", range: int = 0) -> None:
        self._c_type = c_type
        self._status = status
        self._gone = gone
        self._range = range or next(_ranges)
        self._numbers = count(self._range << RANGE_BITS | client.forks % 16 << _FORK_BITS, HANDLE_STEP)
        self.live: dict[int, _Held] = {}

    def add(self, value: _Held) -> int:
        handle = next(self._numbers)
        self.live[handle] = value
        return handle

    def get(self, handle: int, name: str) -> _Held:
        try:
            return self.live[handle]
        except KeyError:
            raise self._refusal(handle, name) from None

    def remove(self, handle: int, name: str) -> _Held:
        try:
            return self.live.pop(handle)
        except KeyError:
            raise self._refusal(handle, name) from None

    def _refusal(self, handle: int, name: str) -> Refusal:
        is_ours = handle >> RANGE_BITS == self._range
        return Refusal(self._status, f"{name} {self._gone if is_ours else f'is not an {self._c_type}'}")
