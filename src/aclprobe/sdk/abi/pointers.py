"""Reading and writing the calling program's memory."""

from functools import cache
from typing import Any

from cffi import FFI

ffi = FFI()


def read(c_type: str, address: int, count: int) -> tuple[Any, ...]:
    return tuple(ffi.unpack(ffi.cast(f"{c_type}*", address), count)) if address and count else ()


def bytes_at(address: int, count: int) -> Any:
    """A writable buffer, not a copy."""
    return ffi.buffer(ffi.cast("char*", address), count)


def read_string(address: int) -> str:
    return bytes(ffi.string(ffi.cast("char*", address))).decode(errors="replace")  # type: ignore[arg-type]


def write(c_type: str, address: int, value: float) -> None:
    ffi.cast(f"{c_type}*", address)[0] = value


def address_of(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def new_array(data: bytes) -> int:
    """The address of a copy, which the calling program frees."""
    address = address_of(_libc().malloc(len(data) + 1))
    bytes_at(address, len(data))[:] = data
    return address


@cache
def _libc() -> Any:
    ffi.cdef("void* malloc(size_t);", override=True)
    return ffi.dlopen(None)


def new_string(text: str) -> Any:
    """A C string that lasts as long as the object returned."""
    return ffi.new("char[]", text.encode(errors="replace"))
