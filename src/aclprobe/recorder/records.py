"""Reads the files that shim/records.c writes, also while they grow."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from aclprobe.recorder.build import RECORDS_PREFIX

_HEADER = struct.Struct("<IIQQQIi")


class RecordType(IntEnum):
    CALL = 1
    UNDECODED = 2  # only the name of an API or of an aclop operator
    FAILURE = 3
    PYTHON_STACK = 4
    CODE_ADDRESS = 5


class ShimRecord(NamedTuple):
    type: int
    key: int  # a hash of the payload, so it is the same in every process
    where: int
    calls: int
    running: int
    status: int
    payload: bytes


class Payload:
    """Takes a record's values in the order in which they were appended."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def __bool__(self) -> bool:
        return self._position < len(self._data)

    def take(self, letter: str) -> Any:
        """The letter is one of the struct module's."""
        (value,) = struct.unpack_from(f"<{letter}", self._data, self._position)
        self._position += struct.calcsize(f"<{letter}")
        return value

    def sized(self) -> bytes | None:
        size = self.take("q")
        return None if size < 0 else bytes(self.take(f"{size}s"))

    def text(self) -> str | None:
        data = self.sized()
        return None if data is None else data.decode(errors="replace")

    def members(self, letter: str) -> tuple[Any, ...] | None:
        data = self.sized()
        return None if data is None else struct.unpack(f"<{len(data) // struct.calcsize(letter)}{letter}", data)


class RecordReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._positions: dict[Path, int] = {}

    def new_records(self) -> Iterator[ShimRecord]:
        """Those added since the last time, with their counts as they are now."""
        for path in sorted(self._folder.glob(f"{RECORDS_PREFIX}*")):
            try:
                yield from self._new_in(path)
            except FileNotFoundError:  # the shim found no room for it
                continue

    def _new_in(self, path: Path) -> Iterator[ShimRecord]:
        with path.open("rb", buffering=0) as file:  # a buffer could hold a payload from before its size was set
            file.seek(position := self._positions.get(path, 0))
            while size := int.from_bytes(file.read(4), "little"):
                length = (_HEADER.size + size + 7) // 8 * 8
                data = bytes(4) + file.read(length - 4)
                if len(data) < length:
                    return
                self._positions[path] = position = position + length
                yield ShimRecord._make((*_HEADER.unpack_from(data)[1:], data[_HEADER.size :][:size]))
