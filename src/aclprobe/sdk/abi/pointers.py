"""Reading and writing the calling program's memory."""

import os
import struct
from pathlib import Path
from typing import Any

from aclprobe.sdk.abi.channel import SHARED_BYTES, WORD, Action, client

_ALIGNMENT = 64
_LARGEST_IN_MESSAGE = 4096  # bytes; more go through shared memory
_LARGEST_ARRAY = 1 << 32  # bytes; a count that gives more is a mistake
_CODES = {
    **{f"int{bits}_t": code for bits, code in zip((8, 16, 32, 64), "bhiq", strict=True)},
    **{f"uint{bits}_t": code for bits, code in zip((8, 16, 32, 64), "BHIQ", strict=True)},
    "int": "i",
    "size_t": "Q",
    "uintptr_t": "Q",
    "float": "f",
    "double": "d",
    "bool": "?",
    "_Bool": "?",
}
_ONE = {c_type: struct.Struct(code) for c_type, code in _CODES.items()}


def size_of(c_type: str) -> int:
    return _ONE[c_type].size


def unpack(c_type: str, data: bytes | bytearray) -> tuple[Any, ...]:
    return struct.unpack(f"={len(data) // size_of(c_type)}{_CODES[c_type]}", data)


def read(c_type: str, address: int, count: int) -> tuple[Any, ...]:
    return unpack(c_type, read_bytes(address, count * size_of(c_type))) if address else ()


def read_bytes(address: int, count: int) -> bytearray:
    if count > _LARGEST_ARRAY:
        raise MemoryError(f"an array of {count} bytes")
    data = bytearray(count)
    read_into(data, address)
    return data


def read_into(buffer: Any, address: int) -> None:
    """Fills a flat buffer of bytes."""
    target = memoryview(buffer)
    for start in range(0, len(target), SHARED_BYTES):
        count = min(SHARED_BYTES, len(target) - start)
        client.ask(Action.TO_SHARED, address + start, count)
        target[start : start + count] = client.shared[:count]


def read_string(address: int) -> str:
    return _read_text(address).decode(errors="replace")


def read_path(address: int) -> Path:
    """The program may have changed its working folder since it started the server."""
    path = Path(os.fsdecode(_read_text(address)))
    return path if path.is_absolute() else Path(f"/proc/{client.pid}/cwd").resolve() / path


def _read_text(address: int) -> bytes:
    return bytes(read_bytes(address, client.ask(Action.MEASURE, address)))


def write(c_type: str, address: int, value: float) -> None:
    client.tell(Action.WRITE, address, 0, _ONE[c_type].pack(value))


def write_bytes(address: int, buffer: Any) -> None:
    """From a flat buffer of bytes."""
    source = memoryview(buffer)
    if len(source) <= _LARGEST_IN_MESSAGE:
        client.tell(Action.WRITE, address, 0, bytes(source))
        return
    for start in range(0, len(source), SHARED_BYTES):
        count = min(SHARED_BYTES, len(source) - start)
        client.shared[:count] = source[start : start + count]
        client.ask(Action.FROM_SHARED, address + start, count)


def fill(address: int, byte: int, count: int) -> None:
    client.tell(Action.FILL, address, count, bytes([byte]))


def copy(target: int, source: int, count: int) -> None:
    client.tell(Action.COPY, target, count, WORD.pack(source))


def allocate(size: int) -> int:
    """Memory of the program's own heap."""
    if address := client.ask(Action.ALLOCATE, _ALIGNMENT, size):
        return address
    raise MemoryError(f"{size} bytes")


def free(address: int) -> None:
    client.tell(Action.FREE, address)


def new_array(data: bytes) -> int:
    """The address of a copy, which the calling program frees."""
    address = allocate(len(data) + 1)
    write_bytes(address, data)
    return address


class CString:
    """A text for the program. It is copied there when its address is first needed, and stays until it is freed."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._address = 0

    @property
    def address(self) -> int:
        self._address = self._address or new_array(self._text.encode(errors="replace") + b"\0")
        return self._address

    def free(self) -> None:
        if self._address:
            free(self._address)
        self._address = 0
