"""Keeps default values out of stored files."""

from typing import TypeVar

import msgspec

Stored = TypeVar("Stored", bound=msgspec.Struct)


def with_own_defaults(data: Stored) -> Stored:
    """An equal copy. msgspec omits a default only if it is the same object, which it is not in data from a worker."""
    return msgspec.convert(msgspec.to_builtins(data), type(data))
